//! Changes of control: of the wallet's own account, and of every account over which the wallet has an authority.

use lockgate_core::evidence::ControlChange;
use solana_account::Account;
use solana_address::Address as Key;
use solana_address_lookup_table_interface::state::ProgramState;
use solana_loader_v3_interface::state::UpgradeableLoaderState as Loader;

use super::{Reading, Scene, label, stake, tokens};
use crate::{address, wire::LOOKUP_TABLE_PROGRAM};

pub const UPGRADEABLE_LOADER: Key =
    Key::from_str_const("BPFLoaderUpgradeab1e11111111111111111111111");
pub const SYSTEM: Key = Key::new_from_array([0; 32]);
pub const STAKE: Key = solana_stake_interface::program::ID;
const VOTE: Key = Key::from_str_const("Vote111111111111111111111111111111111111111");
/// Where a Token-2022 mint's extensions begin.
pub const EXTENSIONS_AT: usize = 166;
const CODE_AT: usize = Loader::size_of_programdata_metadata();

/// Who holds each authority over an account of one of the cluster's own programs.
fn authorities(account: &Account) -> Vec<(&'static str, Option<Key>)> {
    let data = account.data.as_slice();
    let at = |offset: usize| data.get(offset..)?.first_chunk().copied().map(Key::new_from_array);
    if let Some(held) = tokens::holding(account) {
        return vec![("owner", Some(held.base.owner)), ("close authority", Some(held.closer()))];
    }
    if let Some(mint) = tokens::mint(account) {
        return vec![
            ("mint authority", mint.base.mint_authority.into()),
            ("freeze authority", mint.base.freeze_authority.into()),
        ];
    }
    if let Some(meta) = stake::meta(account) {
        return vec![
            ("withdraw authority", Some(meta.authorized.withdrawer)),
            ("stake authority", Some(meta.authorized.staker)),
            ("lockup custodian", Some(meta.lockup.custodian)),
        ];
    }
    let only = match account.owner {
        // Read by offset, since a blank account of a nonce's size counts too.
        SYSTEM if data.len() >= 80 => ("nonce authority", at(8)),
        VOTE if matches!(data, [1..=u8::MAX, ..]) => ("withdraw authority", at(36)),
        UPGRADEABLE_LOADER => match wincode::deserialize(data) {
            Ok(Loader::Buffer { authority_address }) => ("buffer authority", authority_address),
            Ok(Loader::ProgramData { upgrade_authority_address, .. }) => {
                ("upgrade authority", upgrade_authority_address)
            }
            _ => return vec![],
        },
        LOOKUP_TABLE_PROGRAM
            if let Ok(ProgramState::LookupTable(table)) = bincode::deserialize(data) =>
        {
            ("table authority", table.authority)
        }
        _ => return vec![],
    };
    vec![only]
}

/// Whether the account's lamports are the wallet's to take. The first authority is the one that can.
pub fn holds_funds_of(wallet: Key, account: &Account) -> bool {
    tokens::mint(account).is_none()
        && authorities(account).first().is_some_and(|(_, holder)| *holder == Some(wallet))
}

pub fn has_authority_over(wallet: Key, account: &Account) -> bool {
    authorities(account).iter().any(|(_, holder)| *holder == Some(wallet))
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
    if is_new && stake::lockup_end(after).is_some_and(|end| end != (0, 0)) {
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
    if holds_funds_of(wallet, before) {
        let is_frozen = |held: tokens::Holding| held.base.is_frozen();
        let holds_code = before.owner == UPGRADEABLE_LOADER
            && matches!(wincode::deserialize(&before.data), Ok(Loader::ProgramData { .. }));
        if holds_code && before.data.get(CODE_AT..) != after.data.get(CODE_AT..) {
            found.push(("code", "its present program".into(), "another".into()));
        } else if stake::lockup_end(before).is_some_and(|end| Some(end) != stake::lockup_end(after))
        {
            found.push(("lockup", "its present end".into(), "another".into()));
        } else if held_after.is_some_and(is_frozen)
            && !tokens::holding(before).is_some_and(is_frozen)
        {
            found.push(("state", "usable".into(), "frozen".into()));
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
