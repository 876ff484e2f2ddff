//! What the token programs do that is no change of a balance.

use lockgate_core::evidence::{Position, PositionKind};
use solana_account::Account;
use spl_token_2022_interface::extension::BaseStateWithExtensions;

use super::{Inquiry, holds};
use crate::evidence::{control, label, tokens};

const CONFIDENTIAL_BALANCE: u16 = 5;

impl<'a> Inquiry<'a> {
    pub(super) fn confidential(&self) -> impl Iterator<Item = Position> {
        let hidden = |account: Option<&'a Account>| {
            label::extension(account?.data.get(control::EXTENSIONS_AT..)?, CONFIDENTIAL_BALANCE)
        };
        let changed = self.scene.accounts().filter(move |(key, before, after)| {
            hidden(*before).is_some_and(|balance| Some(balance) != hidden(*after))
                && self.owner_of(*key) == Some(self.scene.wallet)
        });
        changed.map(|(key, ..)| {
            let words = format!("The confidential balance of the wallet's token account {key} changes, and cannot be read.");
            self.position(PositionKind::Unmeasured, key, words)
        })
    }

    /// What the wallet does as a mint's authority, other than minting: freezing a holder, or changing the token's terms.
    pub(super) fn administered(&self) -> impl Iterator<Item = Position> {
        let wallet = self.scene.wallet;
        self.scene.accounts().filter_map(move |(key, before, after)| {
            let after = after.filter(|_| !self.changes_control(key))?;
            let words = match tokens::holding(after) {
                Some(is) => {
                    let was = before.and_then(tokens::holding);
                    let was_frozen = was.is_some_and(|was| was.base.is_frozen());
                    let mint = tokens::mint(self.scene.other(&is.base.mint)?)?;
                    let is_freezer = Option::from(mint.base.freeze_authority) == Some(wallet);
                    if was_frozen == is.base.is_frozen() || !is_freezer {
                        return None;
                    }
                    format!("The token account {key} is frozen or thawed, on the wallet's authority.")
                }
                None => {
                    let before = before.filter(|before| holds(&before.data, wallet))?;
                    if tokens::mint(before)?.get_tlv_data() == tokens::mint(after)?.get_tlv_data() {
                        return None;
                    }
                    format!("The terms of the token {key} change, and the wallet is one of its authorities.")
                }
            };
            Some(self.position(PositionKind::Unmeasured, key, words))
        })
    }
}
