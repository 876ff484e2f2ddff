//! Stake accounts that the wallet alone commands. What it puts there is still its own.

use lockgate_core::{
    Asset,
    evidence::{Position, PositionKind, Size},
};
use solana_account::Account;
use solana_address::Address as Key;

use super::{Reading, Scene, control, label, native_label};
use crate::address;

const DELEGATED: u8 = 2;
const VALIDATOR_AT: usize = 124;
const DEACTIVATION: std::ops::Range<usize> = 172..180;

/// Its vote account, and whether the delegation has been ended.
fn delegation(account: &Account) -> Option<(Key, bool)> {
    let data = Some(&account.data).filter(|data| data.first() == Some(&DELEGATED))?;
    let validator = Key::new_from_array(*data.get(VALIDATOR_AT..)?.first_chunk()?);
    Some((validator, data.get(DEACTIVATION)? != u64::MAX.to_le_bytes()))
}

pub fn positions(scene: &Scene, reading: &mut Reading) {
    let now = scene
        .other(&label::CLOCK)
        .and_then(|clock| wincode::deserialize(&clock.data).ok())
        .unwrap_or_default();
    let is_own = |account: &&Account| control::is_wholly_staked_by(scene.wallet, account, &now);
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
