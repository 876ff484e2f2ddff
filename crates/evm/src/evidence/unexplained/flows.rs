//! What a measured movement of funds is: the proceeds of redeeming, a loan, a mint or a receipt.

use alloy_primitives::U256;
use lockgate_core::{
    Address, Amount, Asset,
    evidence::{BalanceChange, DebtKind, Direction},
};

use super::{Inquiry, Written};
use crate::{
    abi::interfaces::Erc4626,
    evidence::{ROUNDING, assets::sum, honesty::claimed},
    insight::holds,
    probe::Query,
    trace::TracedCall,
};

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
        self.gives_up_token(loss.account) && !spends_a_record() || self.borrows(loss)
    }

    /// As much of a vault's loss as the redeemed shares were worth, where it tells. It may lend too, and have another
    /// contract keep the debt. Its price may lag by a hundredth.
    pub(super) fn within_shares(&self, loss: &BalanceChange) -> Amount {
        let worth = loss.account.evm().and_then(|vault| {
            let (shares, before) = (self.own_change(vault)?.amount.0, self.scene.before);
            let asset = before.address(&Query::glance(vault, &Erc4626::assetCall {}));
            let worth =
                before.word(&Query::call(vault, &Erc4626::convertToAssetsCall { shares }))?;
            let is_priced =
                loss.asset == Asset::Native || loss.asset == Asset::Token(asset?.into());
            Some(if is_priced {
                worth.saturating_add(ROUNDING.max(worth / U256::from(100)))
            } else {
                U256::ZERO
            })
        });
        worth.map_or(loss.amount, |worth| loss.amount.min(Amount(worth)))
    }

    pub(super) fn is_chosen(&self, account: Address) -> bool {
        account.evm().is_some_and(|account| holds(&self.sight.call.input, account))
    }

    /// Whether more of an asset passes both in and out of this contract than the wallet pays. No balance shows that.
    pub(super) fn turns_over(&self, contract: alloy_primitives::Address) -> bool {
        let coin = |side: fn(&TracedCall) -> alloy_primitives::Address| {
            sum(self
                .sight
                .inner_calls
                .iter()
                .filter(|call| side(call) == contract)
                .map(|call| call.value))
        };
        let tokens = self.scene.leads.contracts.iter();
        let tokens = tokens.map(|(token, leads)| {
            (Asset::Token((*token).into()), claimed(&leads.logged, contract))
        });
        let mut flows =
            tokens.chain([(Asset::Native, [coin(|call| call.to), coin(|call| call.from)])]);
        flows.any(|(asset, [gross_in, gross_out])| {
            let paid = self.effects.outflows(self.wallet).filter(|paid| {
                self.may_become(paid.asset, asset)
                    || paid.asset == Asset::Native && self.wraps(asset)
            });
            // A buyer may send a little too much, and get it back.
            let paid = sum(paid.map(|paid| paid.amount.0));
            gross_in.min(gross_out) > paid.saturating_add(paid / U256::from(4))
        })
    }

    fn wraps(&self, token: Asset) -> bool {
        matches!(token, Asset::Token(token) if !self.effects.gained(token, Asset::Native).is_zero())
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
            (Asset::Token(token), Asset::Native) => self.effects.unwraps(token),
            _ => paid == arriving,
        }
    }

    pub(super) fn gains_anything(&self, account: Address) -> bool {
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
