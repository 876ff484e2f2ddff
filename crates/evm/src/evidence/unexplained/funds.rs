//! Funds that pass between others on the wallet's authority. No balance of the wallet shows them.

use std::collections::BTreeSet;

use alloy_primitives::U256;
use lockgate_core::{
    Address, Amount, Asset,
    evidence::{BalanceChange, DebtKind, Direction, FindingCode, PositionKind},
};

use super::{Found, Inquiry, Written};
use crate::{
    abi::interfaces::Erc4626,
    evidence::{ROUNDING, honesty::claimed},
    insight::holds,
    probe::Query,
};

pub fn check(inquiry: &Inquiry, written: &[Written], found: &mut Found) {
    let (effects, wallet) = (inquiry.effects, inquiry.wallet);
    let step = inquiry.scene.step;
    let bare = BTreeSet::from_iter(effects.bare_gains(wallet).map(BalanceChange::holding));
    for loss in effects.losses_of_others(wallet).filter(|loss| !inquiry.accounts_for(loss, written))
    {
        let slack = match (loss.asset, inquiry.reading.wrapped) {
            _ if loss.token_id.is_some() => Amount::ZERO,
            (Asset::Native, Some((_, wrapped))) => wrapped.saturating_add(Amount(ROUNDING)),
            _ => Amount(ROUNDING),
        };
        let Some(gain) = effects.gain_beyond_payment(wallet, loss, slack) else { continue };
        let (source, what) = (
            loss.account,
            BalanceChange { amount: loss.amount.min(gain.amount), ..loss.clone() }.shown(),
        );
        // Pools along a route each gain one asset and lose another.
        let is_one_way = bare.contains(&gain.holding()) || !inquiry.gains_anything(source);
        if inquiry.has_standing(|one| is_one_way || source == one.contract.into()) {
            let message = format!(
                "{what} goes from {source} to {}, on the wallet's authority.",
                gain.account
            );
            found.findings.push(FindingCode::ControlledFundsLeave.at(step, message));
        } else if !inquiry.gives_up || inquiry.has_standing(|_| true) {
            let words = format!(
                "{what} goes from {source} to {}, and nothing that was measured accounts for that.",
                gain.account
            );
            found.add(inquiry.position(PositionKind::Unmeasured, inquiry.sight.call.to, words));
        }
    }
    for gain in effects
        .bare_gains(wallet)
        .filter(|gain| inquiry.is_minted(gain) && !inquiry.is_receipt(gain))
    {
        let is_chosen = gain.account.evm().is_some_and(|to| holds(&inquiry.sight.call.input, to));
        if (is_chosen || !inquiry.gives_up)
            && found.findings.is_empty()
            && inquiry.has_standing(|_| true)
        {
            let message = format!(
                "{} is minted for {}, on the wallet's authority.",
                gain.shown(),
                gain.account
            );
            found.findings.push(FindingCode::ControlledFundsLeave.at(step, message));
        }
    }
}

impl Inquiry<'_> {
    /// Whether a budget counts what this account loses: the wallet redeems that account's own token, or borrows it.
    pub(super) fn accounts_for(&self, loss: &BalanceChange, written: &[Written]) -> bool {
        let spends_a_record = || {
            written.iter().any(|one| {
                loss.account == one.write.contract.into()
                    && one.rise().is_none()
                    && one.path.is_derived()
                    && self.is_record(one)
            })
        };
        self.gives_up_token(loss.account) && !spends_a_record() && !self.pays_beyond_shares(loss)
            || self.borrows(loss)
    }

    /// A vault may lend too, and have another contract keep the debt. Its own price may lag by a hundredth.
    fn pays_beyond_shares(&self, loss: &BalanceChange) -> bool {
        let worth = loss.account.evm().and_then(|vault| {
            let shares = self.own_change(vault)?.amount.0;
            self.scene.before.word(&Query::call(vault, &Erc4626::convertToAssetsCall { shares }))
        });
        worth.is_some_and(|worth| {
            loss.amount.0.saturating_sub(worth) > ROUNDING.max(worth / U256::from(100))
        })
    }

    /// Whether more of a token passes both in and out of this contract than the wallet pays. No balance shows that.
    pub(super) fn turns_over(&self, contract: alloy_primitives::Address) -> bool {
        self.scene.leads.contracts.iter().any(|(token, leads)| {
            let token = Asset::Token((*token).into());
            let [gross_in, gross_out] = claimed(&leads.logged, contract);
            let paid = self.effects.outflows(self.wallet).filter(|paid| {
                paid.asset == token || paid.asset == Asset::Native && self.wraps(token)
            });
            gross_in.min(gross_out) > paid.map(|paid| paid.amount).sum::<Amount>().0
        })
    }

    fn wraps(&self, token: Asset) -> bool {
        matches!(token, Asset::Token(token) if self.effects.inflows(token).any(|gain| gain.asset == Asset::Native))
    }

    /// Whether this is a measured loan on its way.
    pub(super) fn borrows(&self, change: &BalanceChange) -> bool {
        let mut loans = self.effects.debts.iter().filter(|debt| debt.kind == DebtKind::Borrow);
        loans.any(|loan| {
            loan.amount.0.abs_diff(change.amount.0) <= ROUNDING
                && self.may_become(loan.asset, change.asset)
        })
    }

    /// A payout arrives as it is, or unwrapped.
    pub(super) fn may_become(&self, paid: Asset, arriving: Asset) -> bool {
        match (paid, arriving) {
            (Asset::Token(token), Asset::Native) => {
                self.effects.outflows(token).any(|loss| loss.asset == Asset::Native)
            }
            _ => paid == arriving,
        }
    }

    fn gains_anything(&self, account: Address) -> bool {
        self.effects.inflows(account).next().is_some()
    }

    pub(super) fn is_minted(&self, gain: &BalanceChange) -> bool {
        let is_source = |one: &BalanceChange| {
            (one.asset, one.token_id, one.direction) == (gain.asset, gain.token_id, Direction::Out)
        };
        gain.asset != Asset::Native && !self.effects.changes.iter().any(is_source)
    }

    /// A token whose own contract takes the funds in, as a vault's share or a wrapped coin.
    pub(super) fn is_receipt(&self, gain: &BalanceChange) -> bool {
        matches!(gain.asset, Asset::Token(token) if self.gains_anything(token))
    }
}
