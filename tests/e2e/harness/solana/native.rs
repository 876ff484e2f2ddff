//! Instructions of the cluster's own programs: System, Compute Budget, Stake and lookup tables.

use solana_message::AddressLookupTableAccount;

use super::{
    Instruction, Key, Keypair, SOL, Signer, Surfpool, SvmWallet, authority, funder, instruction,
    readonly, writable,
};

pub const SYSTEM: Key = Key::new_from_array([0; 32]);
const COMPUTE_BUDGET: Key = Key::from_str_const("ComputeBudget111111111111111111111111111111");
pub const STAKE: Key = Key::from_str_const("Stake11111111111111111111111111111111111111");
pub const TABLES: Key = Key::from_str_const("AddressLookupTab1e1111111111111111111111111");
const CLOCK: Key = Key::from_str_const("SysvarC1ock11111111111111111111111111111111");
const RENT: Key = Key::from_str_const("SysvarRent111111111111111111111111111111111");
const BLOCKHASHES: Key = Key::from_str_const("SysvarRecentB1ockHashes11111111111111111111");
const STAKE_CONFIG: Key = Key::from_str_const("StakeConfig11111111111111111111111111111111");
const VOTE: Key = Key::from_str_const("Vote111111111111111111111111111111111111111");
const STAKE_HISTORY: Key = Key::from_str_const("SysvarStakeHistory1111111111111111111111111");

fn tag(variant: u32) -> [u8; 4] {
    variant.to_le_bytes()
}

pub fn transfer(from: Key, to: Key, lamports: u64) -> Instruction {
    instruction(SYSTEM, &[funder(from), writable(to)], &[&tag(2), &lamports.to_le_bytes()])
}

pub fn assign(account: Key, program: Key) -> Instruction {
    instruction(SYSTEM, &[funder(account)], &[&tag(1), program.as_ref()])
}

pub fn create(payer: Key, new: Key, lamports: u64, bytes: usize, program: Key) -> Instruction {
    let (lamports, bytes) = (lamports.to_le_bytes(), (bytes as u64).to_le_bytes());
    let data: [&[u8]; 4] = [&tag(0), &lamports, &bytes, program.as_ref()];
    instruction(SYSTEM, &[funder(payer), funder(new)], &data)
}

pub fn compute_limit(units: u32) -> Instruction {
    instruction(COMPUTE_BUDGET, &[], &[&[2], &units.to_le_bytes()])
}

pub fn compute_price(microlamports: u64) -> Instruction {
    instruction(COMPUTE_BUDGET, &[], &[&[3], &microlamports.to_le_bytes()])
}

/// Sets the rent as a feature of SIMD-0437 does when it activates.
pub fn set_rent(node: &Surfpool, lamports_per_byte: u64) {
    let data = [&lamports_per_byte.to_le_bytes()[..], &1_f64.to_le_bytes(), &node.data(RENT)[16..]];
    node.set_account(
        RENT,
        node.account(RENT)["owner"].as_str().unwrap().parse().unwrap(),
        &data.concat(),
    );
    node.advance();
}

/// A durable-nonce account under the wallet's authority.
pub fn open_nonce(node: &Surfpool, wallet: &SvmWallet) -> Key {
    let (key, me) = (Keypair::new(), wallet.address);
    let accounts = [writable(key.pubkey()), readonly(BLOCKHASHES), readonly(RENT)];
    let initialize = instruction(SYSTEM, &accounts, &[&tag(6), me.as_ref()]);
    wallet.send(node, &[create(me, key.pubkey(), node.rent(80), 80, SYSTEM), initialize], &[&key]);
    key.pubkey()
}

pub fn advance_nonce(nonce: Key, holder: Key) -> Instruction {
    instruction(SYSTEM, &[writable(nonce), readonly(BLOCKHASHES), authority(holder)], &[&tag(4)])
}

pub fn authorize_nonce(nonce: Key, holder: Key, successor: Key) -> Instruction {
    instruction(SYSTEM, &[writable(nonce), authority(holder)], &[&tag(7), successor.as_ref()])
}

/// A stake account with 5 SOL, not delegated, under the wallet's authority.
pub fn open_stake(node: &Surfpool, wallet: &SvmWallet) -> Key {
    let (key, me) = (Keypair::new(), wallet.address);
    let no_lockup = [0; 48];
    let data: [&[u8]; 4] = [&tag(0), me.as_ref(), me.as_ref(), &no_lockup];
    let initialize = instruction(STAKE, &[writable(key.pubkey()), readonly(RENT)], &data);
    wallet.send(node, &[create(me, key.pubkey(), 5 * SOL, 200, STAKE), initialize], &[&key]);
    key.pubkey()
}

/// An account that is derived from the wallet and from a number, and that number as an instruction gives it.
fn seeded(me: Key, number: u64, program: Key) -> (Key, Vec<u8>) {
    let seed = number.to_string();
    let written = [me.as_ref(), &(seed.len() as u64).to_le_bytes(), seed.as_bytes()].concat();
    (Key::create_with_seed(&me, &seed, &program).unwrap(), written)
}

/// Its lamports are its seed.
pub fn create_from_seed(me: Key, lamports: u64, bytes: u64, program: Key) -> (Key, Instruction) {
    let (account, seed) = seeded(me, lamports, program);
    let data: [&[u8]; 5] =
        [&tag(3), &seed, &lamports.to_le_bytes(), &bytes.to_le_bytes(), program.as_ref()];
    (account, instruction(SYSTEM, &[funder(me), writable(account)], &data))
}

pub fn allocate_from_seed(me: Key, number: u64, bytes: u64, program: Key) -> Instruction {
    let (account, seed) = seeded(me, number, program);
    instruction(
        SYSTEM,
        &[writable(account), authority(me)],
        &[&tag(9), &seed, &bytes.to_le_bytes(), program.as_ref()],
    )
}

/// The address of a stake account that needs no key of its own, and the instructions that open it.
pub fn stake_from_seed(me: Key, lamports: u64) -> (Key, Vec<Instruction>) {
    let (stake, create) = create_from_seed(me, lamports, 200, STAKE);
    let data: [&[u8]; 4] = [&tag(0), me.as_ref(), me.as_ref(), &[0; 48]];
    (stake, vec![create, instruction(STAKE, &[writable(stake), readonly(RENT)], &data)])
}

/// A validator's, made by the Vote program itself.
pub fn open_vote_account(node: &Surfpool) -> Key {
    let (validator, key, bytes) = (SvmWallet::funded(node), Keypair::new(), 3762);
    let (me, vote) = (validator.address, key.pubkey());
    let accounts = [writable(vote), readonly(RENT), readonly(CLOCK), authority(me)];
    let initialize =
        instruction(VOTE, &accounts, &[&tag(0), me.as_ref(), me.as_ref(), me.as_ref(), &[5]]);
    validator.send(node, &[create(me, vote, node.rent(bytes), bytes, VOTE), initialize], &[&key]);
    vote
}

pub fn delegate_stake(stake: Key, holder: Key, vote: Key) -> Instruction {
    let read = [vote, CLOCK, STAKE_HISTORY, STAKE_CONFIG].map(readonly);
    instruction(STAKE, &[&[writable(stake)], &read[..], &[authority(holder)]].concat(), &[&tag(2)])
}

pub fn deactivate_stake(stake: Key, holder: Key) -> Instruction {
    instruction(STAKE, &[writable(stake), readonly(CLOCK), authority(holder)], &[&tag(5)])
}

pub fn authorize_withdrawer(stake: Key, holder: Key, successor: Key) -> Instruction {
    let accounts = [writable(stake), readonly(CLOCK), authority(holder)];
    instruction(STAKE, &accounts, &[&tag(1), successor.as_ref(), &tag(1)])
}

pub fn withdraw_stake(stake: Key, holder: Key, to: Key, lamports: u64) -> Instruction {
    let (clock, history) = (readonly(CLOCK), readonly(STAKE_HISTORY));
    let accounts = [writable(stake), writable(to), clock, history, authority(holder)];
    instruction(STAKE, &accounts, &[&tag(4), &lamports.to_le_bytes()])
}

/// Writes an active lookup table with no authority, or replaces its addresses.
pub fn set_table(node: &Surfpool, key: Key, addresses: &[Key]) -> AddressLookupTableAccount {
    let never_deactivated = u64::MAX.to_le_bytes();
    let mut data = [&tag(1)[..], &never_deactivated, &[0; 44]].concat();
    data.extend(addresses.iter().flat_map(Key::to_bytes));
    node.set_account(key, TABLES, &data);
    node.advance();
    AddressLookupTableAccount { key, addresses: addresses.to_vec() }
}

pub fn extend_table(table: Key, holder: Key, address: Key) -> Instruction {
    let accounts = [writable(table), authority(holder)];
    instruction(TABLES, &accounts, &[&tag(2), &1_u64.to_le_bytes(), address.as_ref()])
}

/// Makes a blank account of the Stake program's, and returns the instruction that sets it up.
pub fn initialize_stake(
    node: &Surfpool,
    stake: Key,
    staker: Key,
    withdrawer: Key,
    locked_until: i64,
) -> Instruction {
    node.set_account(stake, STAKE, &[0; 200]);
    let data: [&[u8]; 5] =
        [&tag(0), staker.as_ref(), withdrawer.as_ref(), &locked_until.to_le_bytes(), &[0; 40]];
    instruction(STAKE, &[writable(stake), readonly(RENT)], &data)
}
