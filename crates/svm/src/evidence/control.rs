//! Changes of control: of the wallet's own account, and of every account over which the wallet has an authority.

use lockgate_core::evidence::ControlChange;
use solana_account::Account;
use solana_address::Address as Key;
use solana_clock::Clock;

use super::{Reading, Scene, label, tokens};
use crate::{address, wire::LOOKUP_TABLE_PROGRAM};

pub const UPGRADEABLE_LOADER: Key =
    Key::from_str_const("BPFLoaderUpgradeab1e11111111111111111111111");
pub const SYSTEM: Key = Key::new_from_array([0; 32]);
pub const STAKE: Key = Key::from_str_const("Stake11111111111111111111111111111111111111");
const VOTE: Key = Key::from_str_const("Vote111111111111111111111111111111111111111");
/// Where a Token-2022 mint's extensions begin.
pub const EXTENSIONS_AT: usize = 166;
const PROGRAM_DATA: u8 = 3;
/// The time and the epoch until which a stake is locked.
const LOCKUP: std::ops::Range<usize> = 76..92;

/// Who holds each authority over an account of one of the cluster's own programs.
fn authorities(account: &Account) -> Vec<(&'static str, Option<Key>)> {
    let data = account.data.as_slice();
    let at = |offset: usize| data.get(offset..)?.first_chunk().copied().map(Key::new_from_array);
    let optional = |offset: usize| at(offset + 1).filter(|_| data[offset] == 1);
    if let Some(held) = tokens::holding(account) {
        // With no close authority of its own, an account is its owner's to close.
        let closer = Option::from(held.base.close_authority).unwrap_or(held.base.owner);
        return vec![("owner", Some(held.base.owner)), ("close authority", Some(closer))];
    }
    if let Some(mint) = tokens::mint(account) {
        return vec![
            ("mint authority", mint.base.mint_authority.into()),
            ("freeze authority", mint.base.freeze_authority.into()),
        ];
    }
    match (account.owner, data.first()) {
        (SYSTEM, _) if data.len() >= 80 => vec![("nonce authority", at(8))],
        (STAKE, Some(1 | 2)) => vec![
            ("withdraw authority", at(44)),
            ("stake authority", at(12)),
            ("lockup custodian", at(92)),
        ],
        (VOTE, Some(1..)) => vec![("withdraw authority", at(36))],
        (UPGRADEABLE_LOADER, Some(1)) => vec![("buffer authority", optional(4))],
        (UPGRADEABLE_LOADER, Some(&PROGRAM_DATA)) => vec![("upgrade authority", optional(12))],
        (LOOKUP_TABLE_PROGRAM, Some(1)) => vec![("table authority", optional(21))],
        _ => vec![],
    }
}

/// Whether the account's lamports are the wallet's to take. The first authority is the one that can.
pub fn holds_funds_of(wallet: Key, account: &Account) -> bool {
    tokens::mint(account).is_none()
        && authorities(account).first().is_some_and(|(_, holder)| *holder == Some(wallet))
}

pub fn has_authority_over(wallet: Key, account: &Account) -> bool {
    authorities(account).iter().any(|(_, holder)| *holder == Some(wallet))
}

/// Anyone can open a stake in the wallet's name, and keep it from the wallet by a lockup or by delegating it for ever.
pub fn is_wholly_staked_by(wallet: Key, account: &Account, now: &Clock) -> bool {
    let end = account.data.get(LOCKUP).and_then(|end| wincode::deserialize::<(i64, u64)>(end).ok());
    let is_unlocked =
        end.is_some_and(|(time, epoch)| time <= now.unix_timestamp && epoch <= now.epoch);
    let holders = authorities(account);
    let is_own = |(what, holder): &(&str, Option<Key>)| {
        *holder == Some(wallet) || *what == "lockup custodian" && is_unlocked
    };
    account.owner == STAKE && !holders.is_empty() && holders.iter().all(is_own)
}

pub(super) fn changes(scene: &Scene, reading: &mut Reading) {
    let (chain, step, wallet) = (scene.chain, scene.step, scene.wallet);
    for (key, before, after) in scene.accounts() {
        let Some(after) = after else { continue };
        let found = if key == wallet {
            of_wallet(before, after)
        } else {
            of_account(wallet, before, after)
        };
        let change = |(what, before, after): Change| ControlChange {
            account: address(key),
            what: what.into(),
            before,
            after,
            chain,
            step,
        };
        reading.effects.controls.extend(found.into_iter().map(change));
    }
}

/// What changed, from what, to what.
type Change = (&'static str, String, String);

fn shown(holder: Option<Key>) -> String {
    holder.map_or_else(|| "nobody".to_owned(), |holder| holder.to_string())
}

/// Another owner can take its SOL, and with data in it the wallet can no longer pay a fee.
fn of_wallet(before: Option<&Account>, after: &Account) -> Vec<Change> {
    let (owner, size) = before.map_or((SYSTEM, 0), |before| (before.owner, before.data.len()));
    let owner = (owner != after.owner)
        .then(|| ("owning program", owner.to_string(), after.owner.to_string()));
    let size = (size != after.data.len())
        .then(|| ("data size", size.to_string(), after.data.len().to_string()));
    owner.into_iter().chain(size).collect()
}

fn of_account(wallet: Key, before: Option<&Account>, after: &Account) -> Vec<Change> {
    let (was, now) = (before.map(authorities).unwrap_or_default(), authorities(after));
    let held_after = tokens::holding(after).filter(|held| held.base.owner == wallet);
    // A token account of the wallet's, a stake or a nonce that this transaction sets up starts as wholly the wallet's.
    let is_new = was.is_empty() && (held_after.is_some() || [STAKE, SYSTEM].contains(&after.owner));
    let start = |(what, holder): &(&'static str, Option<Key>)| {
        (
            *what,
            if *holder == Some(SYSTEM) && *what == "lockup custodian" {
                *holder
            } else {
                Some(wallet)
            },
        )
    };
    let was = if is_new { now.iter().map(start).collect() } else { was };
    let mut found = vec![];
    if is_new && after.owner == STAKE && after.data.get(LOCKUP).is_some_and(|end| end != [0; 16]) {
        found.push(("lockup", "none".into(), "one with an end date".into()));
    }
    if was.iter().any(|(_, holder)| *holder == Some(wallet)) {
        for (what, holder) in &was {
            let successor =
                now.iter().find(|(name, _)| name == what).and_then(|(_, successor)| *successor);
            // A new owner takes the close authority along, which is no second change.
            let follows_owner = *what == "close authority"
                && !found.is_empty()
                && successor == now.first().and_then(|(_, owner)| *owner);
            if successor != *holder && successor != Some(wallet) && !follows_owner {
                found.push((*what, shown(*holder), shown(successor)));
            }
        }
    }
    let Some(before) = before else { return found };
    let differs =
        |range: std::ops::Range<usize>| before.data.get(range.clone()) != after.data.get(range);
    if holds_funds_of(wallet, before) {
        match (before.owner, before.data.first()) {
            (UPGRADEABLE_LOADER, Some(&PROGRAM_DATA))
                if before.data.get(45..) != after.data.get(45..) =>
            {
                found.push(("code", "its present program".into(), "another".into()))
            }
            (STAKE, _) if differs(LOCKUP) => {
                found.push(("lockup", "its present end".into(), "another".into()))
            }
            _ if held_after.is_some_and(|held| held.base.is_frozen()) && differs(108..109) => {
                found.push(("state", "usable".into(), "frozen".into()))
            }
            _ => {}
        }
    }
    // Extensions keep their authorities as plain addresses, at the start of each one's bytes.
    let places = |mint: &Account| -> Vec<_> {
        let extensions = label::extensions(mint.data.get(EXTENSIONS_AT..).unwrap_or_default());
        let slots = extensions.flat_map(|(kind, value)| {
            (0..).zip(value.chunks(32).take(2)).map(move |(slot, holder)| (kind, slot, holder))
        });
        slots
            .filter(|(.., holder)| *holder == wallet.as_ref())
            .map(|(kind, slot, _)| (kind, slot))
            .collect()
    };
    if tokens::mint(before).is_some()
        && places(before).iter().any(|place| !places(after).contains(place))
    {
        found.push(("extension authority", wallet.to_string(), "another or nobody".into()));
    }
    found
}
