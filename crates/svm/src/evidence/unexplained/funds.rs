//! Funds of others that move on the wallet's signature. No balance of the wallet shows them.

use lockgate_core::{
    Amount,
    evidence::{BalanceChange, Finding, FindingCode, Position, PositionKind},
};

use super::{Foreign, Inquiry, holds, is_opaque};
use crate::{address, evidence::Deed, key};

impl Inquiry<'_> {
    /// Whether the instruction is given an account that names the wallet, as a multisig names its members.
    fn has_standing(&self, foreign: &Foreign) -> bool {
        let accounts = foreign.instruction.accounts.iter().filter_map(|named| {
            let named = key(named.pubkey);
            self.scene.before.get(&named).map_or(self.scene.other(&named), Option::as_ref)
        });
        accounts
            .filter(|account| is_opaque(account))
            .any(|account| holds(&account.data, self.scene.wallet))
    }

    /// The wallet signs as a delegate, or has standing with a program.
    pub(super) fn funds(&self, positions: &mut Vec<Position>) -> Option<Finding> {
        let (wallet, step) = (self.scene.wallet, self.scene.step);
        let as_delegate = self.scene.deeds.iter().any(|(_, deed)| match deed {
            Deed::Pays { source, authorities, .. } => {
                authorities.contains(&wallet)
                    && self.owner_of(*source).is_some_and(|owner| owner != wallet)
            }
            Deed::Frees { .. } => false,
        });
        let stands =
            |pays: bool| self.foreign.iter().any(|one| one.pays == pays && self.has_standing(one));
        let surplus = self.effects.surplus(address(wallet));
        let passed = self.losses().find_map(|loss| Some((loss, surplus.of(loss, Amount::ZERO)?)));
        let (account, words) = match (passed, self.drawn()) {
            (Some((loss, gain)), _) => {
                let what =
                    BalanceChange { amount: loss.amount.min(gain.amount), ..loss.clone() }.shown();
                let words = format!(
                    "{what} goes from {} to {}, on the wallet's signature.",
                    loss.account, gain.account
                );
                if as_delegate || stands(false) {
                    return Some(FindingCode::ControlledFundsLeave.at(step, words));
                }
                Some((loss.account, words))
                    .filter(|_| stands(true) || self.foreign.iter().any(|one| !one.pays))?
            }
            (None, gain) if as_delegate || gain.is_some() && stands(false) => {
                let loss = self.losses().next()?;
                let words = format!(
                    "The wallet draws {} from {}, whose funds it commands.",
                    loss.shown(),
                    loss.account
                );
                (loss.account, words)
            }
            _ => return None,
        };
        if positions.iter().all(|position| position.kind != PositionKind::Unmeasured) {
            positions.push(self.position(PositionKind::Unmeasured, key(account), words));
        }
        None
    }
}
