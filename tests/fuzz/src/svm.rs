//! Solana's transactions, accounts and IDLs.

use lockgate_svm::parsers::{
    Encode, Idl, Loaded, accounts, base_fee, companions, compute_limit, decode, holds_funds_of,
    instructions, label, table,
};
use solana_account::Account;
use solana_address::Address as Key;

use crate::{assert_inert, headed, read};

const WALLET: Key = Key::new_from_array([2; 32]);
const SUBJECT: Key = Key::new_from_array([3; 32]);
/// The programs whose accounts we read.
const OWNERS: [Key; 8] = [
    Key::from_str_const("11111111111111111111111111111111"),
    Key::from_str_const("TokenkegQfeZyiNwAJbNbGKPFXCWuBvf9Ss623VQ5DA"),
    Key::from_str_const("TokenzQdBNbLqP5VEhdkAS6EPFLC1PHnBqCXEpPxuEb"),
    Key::from_str_const("Stake11111111111111111111111111111111111111"),
    Key::from_str_const("Vote111111111111111111111111111111111111111"),
    Key::from_str_const("BPFLoaderUpgradeab1e11111111111111111111111"),
    Key::from_str_const("AddressLookupTab1e1111111111111111111111111"),
    Key::from_str_const("metaqbxxUerdq28cj1RbAWkYQm3ybzjb6a8bt518x1s"),
];

pub fn transaction(input: &[u8]) -> Option<()> {
    let message = decode(input).ok()?.message;
    let mut loaded = Loaded::default();
    for lookup in message.address_table_lookups().unwrap_or_default() {
        loaded.writable.extend(lookup.writable_indexes.iter().map(|_| SUBJECT));
        loaded.readonly.extend(lookup.readonly_indexes.iter().map(|_| SUBJECT));
    }
    let accounts = accounts(&message, &loaded);
    assert!(accounts[0].is_signer && accounts[0].is_writable, "it has no payer");
    let listed = instructions(&message, &accounts);
    assert!(listed.is_some(), "an instruction names an account that is not there");
    listed.map(|listed| (compute_limit(&message, &listed), base_fee(&message, &listed))).map(drop)
}

/// A byte that picks the owner, and then the data.
pub fn account(input: &[u8]) -> Option<()> {
    let (&choice, data) = input.split_first()?;
    let owner = OWNERS[usize::from(choice) % OWNERS.len()];
    let account = Account { lamports: 1, data: data.to_vec(), owner, ..Account::default() };
    let is_known = holds_funds_of(WALLET, &account) | !companions(&SUBJECT, &account).is_empty();
    let read = [SUBJECT, label::metadata_address(&SUBJECT)].map(|key| (key, Some(account.clone())));
    let read = read.into();
    let label = label::among(&read, SUBJECT);
    label.name.iter().chain(&label.symbol).for_each(|text| assert_inert(text));
    (table(SUBJECT, &read).is_ok() || is_known || label.name.is_some()).then_some(())
}

/// A line with an instruction's `encode`, and then the IDL.
pub fn idl(input: &[u8]) -> Option<()> {
    let (call, text) = headed(input)?;
    let idl = Idl::parse(text).ok()?;
    for name in idl.instruction_names() {
        assert_inert(&name);
        drop(idl.excerpt(Some(&name)));
    }
    let call: Encode = read(call.as_bytes())?;
    call.encode("encode", &idl, SUBJECT, WALLET, vec![]).ok().map(drop)
}
