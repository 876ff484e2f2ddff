//! The accounts that programs can read without naming them.

use solana_address::Address as Key;

use crate::{assemble::Draft, budget, evidence, key};

pub const CLOCK: Key = Key::from_str_const("SysvarC1ock11111111111111111111111111111111");
pub const ALL: [Key; 8] = [
    Key::from_str_const("SysvarRent111111111111111111111111111111111"),
    Key::from_str_const("SysvarEpochSchedu1e111111111111111111111111"),
    Key::from_str_const("SysvarEpochRewards1111111111111111111111111"),
    Key::from_str_const("SysvarLastRestartS1ot1111111111111111111111"),
    CLOCK,
    Key::from_str_const("SysvarRecentB1ockHashes11111111111111111111"),
    Key::from_str_const("SysvarStakeHistory1111111111111111111111111"),
    Key::from_str_const("SysvarS1otHashes111111111111111111111111111"),
];
/// The last three are histories, of 43 kB together.
const SMALL: usize = 5;

/// These read no history unless their instruction names it, and call no program that does. Token-2022 is not
/// one of them, since it calls hooks.
const BLIND_TO_HISTORY: [Key; 5] = [
    evidence::SYSTEM,
    budget::PROGRAM,
    evidence::tokens::PROGRAMS[0],
    evidence::tokens::ASSOCIATED,
    Key::from_str_const("MemoSq4gqABAXKb96qnH8TysNcWxMyWCqXgDLGmfcHr"),
];

pub fn within_reach_of(drafts: &[&Draft]) -> &'static [Key] {
    let mut instructions = drafts.iter().flat_map(|draft| draft.instructions());
    // SlotHashes tells whether a lookup table that was deactivated still resolves.
    let has_tables = drafts.iter().any(|draft| draft.tables().next().is_some());
    if !has_tables
        && instructions.all(|instruction| BLIND_TO_HISTORY.contains(&key(instruction.program_id)))
    {
        &ALL[..SMALL]
    } else {
        &ALL
    }
}
