//! Stake accounts that the wallet alone commands. What it puts there is still its own.

use lockgate_core::{
    Asset,
    evidence::{Position, PositionKind, Size},
};
use solana_account::Account;
use solana_address::Address as Key;
use solana_clock::Clock;
use solana_stake_interface::state::{Authorized, Meta, StakeStateV2};

use super::{Reading, Scene, control, native_label};
use crate::address;
use crate::simulate::sysvars::CLOCK;

fn state(account: &Account) -> Option<StakeStateV2> {
    (account.owner == control::STAKE).then(|| bincode::deserialize(&account.data).ok())?
}

pub fn meta(account: &Account) -> Option<Meta> {
    state(account)?.meta()
}

/// The time and the epoch until which a stake is locked.
pub fn lockup_end(account: &Account) -> Option<(i64, u64)> {
    meta(account).map(|meta| (meta.lockup.unix_timestamp, meta.lockup.epoch))
}

/// Its vote account, and whether the delegation has been ended.
fn delegation(account: &Account) -> Option<(Key, bool)> {
    let delegation = state(account)?.delegation()?;
    Some((delegation.voter_pubkey, delegation.deactivation_epoch != u64::MAX))
}

/// Anyone can open a stake in the wallet's name, and keep it from the wallet by a lockup or by delegating it for ever.
fn is_wholly_staked_by(wallet: Key, account: &Account, now: &Clock) -> bool {
    meta(account).is_some_and(|Meta { authorized, lockup, .. }| {
        authorized == Authorized::auto(&wallet) && !lockup.is_in_force(now, Some(&wallet))
    })
}

pub fn positions(scene: &Scene, reading: &mut Reading) {
    let now = scene
        .other(&CLOCK)
        .and_then(|clock| wincode::deserialize(&clock.data).ok())
        .unwrap_or_default();
    let is_own = |account: &&Account| is_wholly_staked_by(scene.wallet, account, &now);
    for (key, before, after) in scene.accounts() {
        let sides = [before, after].map(|account| account.filter(is_own));
        if sides[0] == sides[1] {
            let [was, is] = [before, after].map(|account| account.and_then(delegation));
            let is_shared = |account: &Account| {
                account.owner == control::STAKE
                    && control::has_authority_over(scene.wallet, account)
            };
            if was != is && before.is_some_and(is_shared) {
                let words = format!(
                    "The delegation of the stake account {key} changes. Someone else has a say over it too."
                );
                reading.effects.positions.push(Position::new(
                    PositionKind::Unmeasured,
                    address(key),
                    words,
                    (scene.chain, scene.step),
                ));
            }
            continue;
        }
        let [before, after] = sides.map(|own| own.map_or(0, |own| own.lamports).into());
        let [was, is] = [before, after].map(|amount| native_label().show(amount, Asset::Native));
        let holds =
            if was == is { format!("holds {is}") } else { format!("goes from {was} to {is}") };
        let state = match sides[1].map(delegation) {
            Some(Some((validator, false))) => format!(", and is delegated to {validator}"),
            Some(Some((_, true))) => ", and is deactivated".to_owned(),
            Some(None) => ", and is not delegated".to_owned(),
            None => String::new(),
        };
        let words = format!("The wallet's stake account {key} {holds}{state}.");
        let position =
            Position::new(PositionKind::Stake, address(key), words, (scene.chain, scene.step));
        reading.effects.positions.push(Position { size: Some(Size { before, after }), ..position });
    }
}
