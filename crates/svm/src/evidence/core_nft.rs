//! Metaplex Core, whose NFT is one account that names its owner.

use lockgate_core::{Asset, evidence::TokenLabel};
use solana_account::Account;
use solana_address::Address as Key;

use super::{Reading, Scene, label};
use crate::address;

pub const PROGRAM: Key = Key::from_str_const("CoREENxT6tW1HoK8ypY1SxRMZTcVPm7R94rH4PZNhX7d");
const ASSET: u8 = 1;

/// Its owner, and the bytes after that.
fn asset(account: &Account) -> Option<(Key, &[u8])> {
    let data = account.data.strip_prefix(&[ASSET]).filter(|_| account.owner == PROGRAM)?;
    let (owner, rest) = data.split_first_chunk()?;
    Some((Key::new_from_array(*owner), rest))
}

/// The name comes after the update authority, which is a tag and, unless that is 0, an address.
fn name(rest: &[u8]) -> Option<String> {
    label::take_text(&mut rest.get(if *rest.first()? == 0 { 1 } else { 33 }..)?, 32)
}

pub fn changes_hands(before: Option<&Account>, after: Option<&Account>) -> bool {
    let [before, after] = [before, after].map(|account| Some(asset(account?)?.0));
    before != after
}

pub(super) fn changes(scene: &Scene, reading: &mut Reading) {
    for (key, before, after) in
        scene.accounts().filter(|(_, before, after)| changes_hands(*before, *after))
    {
        for (account, gain) in [(before, -1), (after, 1)] {
            let Some((owner, rest)) = account.and_then(asset) else { continue };
            let label =
                TokenLabel { symbol: name(rest), decimals: Some(0), ..TokenLabel::default() };
            reading.effects.changes.extend(scene.change(
                owner,
                Asset::Token(address(key)),
                label,
                gain,
            ));
        }
    }
}
