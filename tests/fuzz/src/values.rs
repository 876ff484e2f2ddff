//! What both chain families read.

use std::{fmt, str::FromStr, sync::LazyLock};

use lockgate_core::{
    Address, Amount, Asset, Quantity, Timestamp, Whole, arguments,
    attest::{AttestationKey, Keyring, digest},
    build::Build,
    json,
    policy::GrantTerms,
    review::Review,
    svm::Base64,
    text,
};
use lockgate_evm::parsers::NodeTrace;
use lockgate_svm::parsers::NodeAccount;
use serde_json::json;

use crate::{assert_inert, read};

static KEYRING: LazyLock<Keyring> =
    LazyLock::new(|| Keyring::from(AttestationKey::from_seed(&[7; 32])));

/// What is accepted reads the same once it has been written out.
fn round_trip<T: FromStr + fmt::Display + fmt::Debug + PartialEq>(typed: &str) -> Option<T> {
    let value: T = typed.parse().ok()?;
    assert_eq!(value.to_string().parse().ok().as_ref(), Some(&value));
    Some(value)
}

pub fn json(input: &[u8]) -> Option<()> {
    let value = json::parse(input).ok()?;
    let plain = serde_json::from_slice(input.strip_prefix(b"\xef\xbb\xbf").unwrap_or(input));
    assert_eq!(plain.ok().as_ref(), Some(&value));
    let rewritten = json::parse(format!("{value:#}").as_bytes());
    assert_eq!(rewritten.and_then(|value| digest(&value)), digest(&value));
    drop(arguments::list(&value));
    Some(())
}

/// A byte for a token's decimals, and then the number.
pub fn amount(input: &[u8]) -> Option<()> {
    let (&decimals, number) = input.split_first()?;
    let typed = str::from_utf8(number).ok()?;
    if let Some(Whole(whole)) = read(number) {
        assert!(read::<Amount>(number).is_none_or(|amount| amount == Amount::from(whole)));
    }
    let in_base_units = |quantity: Quantity| quantity.in_base_units(decimals).ok();
    let amount = round_trip::<Amount>(typed).or(round_trip(typed).and_then(in_base_units))?;
    assert_eq!(amount.in_units(decimals).parse().ok().and_then(in_base_units), Some(amount));
    Some(())
}

pub fn address(input: &[u8]) -> Option<()> {
    let typed = str::from_utf8(input).ok()?;
    round_trip::<Base64>(typed);
    round_trip::<Address>(typed);
    round_trip::<Asset>(typed).map(drop)
}

pub fn text(input: &[u8]) -> Option<()> {
    let decoded = text::decode(input).ok()?;
    let shown = text::inert(&decoded, 20);
    assert_inert(&shown);
    assert!(shown.chars().count() <= 20 && !decoded.contains('\0'));
    assert!(text::label(&decoded, 20).is_none_or(|label| !label.contains(['<', '>'])));
    Some(())
}

pub fn grant(input: &[u8]) -> Option<()> {
    let terms: GrantTerms = read(input)?;
    assert_eq!(json::read(&json!(terms)).as_ref(), Ok(&terms));
    let wallets = [Address::Evm([1; 20].into()), Address::Svm([1; 32])];
    wallets.into_iter().find_map(|wallet| terms.validate(wallet, Timestamp(1_800_000_000)).ok())
}

/// Attests whatever the input reads as. The input opens under that attestation only if it is that Build exactly.
pub fn build(input: &[u8]) -> Option<()> {
    let (keys, mut sent) = (KEYRING.jwks(), json::parse(input).ok()?);
    assert!(keys.open(sent.clone()).is_err(), "it opened under another key's attestation");
    let Build { plan, evidence, .. } = json::read(&sent).ok()?;
    let attested = KEYRING.attest(plan, evidence).ok()?;
    let genuine = json!(attested);
    for field in ["digest", "attestation"] {
        sent[field] = genuine[field].clone();
    }
    let is_genuine = digest(&sent) == digest(&genuine);
    let opened = keys.open(sent).ok()?;
    assert!(is_genuine, "a changed Build opened");
    drop(Review::of_build(&opened));
    Some(())
}

/// A node's error, a Solana account, or a pair of `callTracer` and `prestateTracer` results.
pub fn node_reply(input: &[u8]) -> Option<()> {
    if let Ok(account) = serde_json::from_slice::<NodeAccount>(input) {
        return account.into_account().map(drop);
    }
    if let Ok((root, diff)) = serde_json::from_slice(input) {
        let writes = NodeTrace { root, diff }.trace().writes;
        assert!(writes.iter().all(|write| write.before != write.after));
        return Some(());
    }
    let error = lockgate_rpc::parsers::node_error(input)?;
    assert!(!error.message.contains(char::is_control) && !error.message.contains("api-key"));
    let digits = error.output.as_deref().map_or("", |output| &output[2..]);
    assert!(digits.bytes().all(|digit| digit.is_ascii_hexdigit()), "it may quote the node's URL");
    Some(())
}

pub fn payment_list(input: &[u8]) -> Option<()> {
    let list = lockgate_client::pay::list::read(input, None).ok()?;
    let faulty = Vec::from_iter(list.faults.0.iter().map(|fault| fault.line));
    assert!(list.entries.is_sorted_by(|one, next| one.line < next.line));
    assert!(list.entries.iter().all(|entry| !faulty.contains(&entry.line)));
    assert!(!(list.entries.is_empty() && faulty.is_empty()), "its rows are gone without a word");
    faulty.is_empty().then_some(())
}
