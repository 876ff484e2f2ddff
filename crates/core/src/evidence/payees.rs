//! Who ends up with the funds, where the wallet's own changes would name only a pool, or nobody.

use std::collections::{BTreeMap, BTreeSet};

use super::{BalanceChange, Direction, Effects};
use crate::{Address, Amount, Asset};

impl Effects {
    /// The gains of others who give nothing.
    pub fn bare_gains(&self, wallet: Address) -> impl Iterator<Item = &BalanceChange> {
        let losses = self.changes.iter().filter(|change| change.direction == Direction::Out);
        let mut givers = Vec::from_iter(losses.map(|loss| loss.account));
        givers.sort_unstable();
        self.changes.iter().filter(move |gain| {
            gain.account != wallet && givers.binary_search(&gain.account).is_err()
        })
    }

    /// Those of them that are in an asset which someone other than the wallet loses.
    pub fn passed_on(&self, wallet: Address) -> impl Iterator<Item = &BalanceChange> {
        let losses = self.losses_of_others(wallet);
        let mut lost = Vec::from_iter(losses.map(|loss| (loss.chain, loss.asset)));
        lost.sort_unstable();
        self.bare_gains(wallet)
            .filter(move |gain| lost.binary_search(&(gain.chain, gain.asset)).is_ok())
    }

    /// The gains of all who end up with funds: what the wallet loses, or what is passed on.
    pub fn receivers(&self, wallet: Address) -> impl Iterator<Item = &BalanceChange> {
        let direct = BTreeSet::from_iter(self.recipients(wallet).map(BalanceChange::holding));
        self.recipients(wallet)
            .chain(self.passed_on(wallet).filter(move |gain| !direct.contains(&gain.holding())))
    }

    /// The largest gain of someone else in the asset that is lost, if together they gain more of it than the wallet
    /// pays, by over `slack`.
    pub fn gain_beyond_payment(
        &self,
        wallet: Address,
        loss: &BalanceChange,
        slack: Amount,
    ) -> Option<&BalanceChange> {
        let is_alike = |one: &&BalanceChange| {
            (one.asset.unwrapped(), one.token_id) == (loss.asset.unwrapped(), loss.token_id)
        };
        let gains = self.changes.iter().filter(is_alike);
        let gains = gains.filter(|one| one.direction == Direction::In && one.account != wallet);
        let paid: Amount = self.outflows(wallet).filter(is_alike).map(|one| one.amount).sum();
        let rent = self
            .rent
            .iter()
            .map(|rent| rent.amount)
            .filter(|_| loss.asset.unwrapped() == Asset::Native);
        let gained: Amount = gains.clone().map(|gain| gain.amount).sum();
        gains
            .max_by_key(|gain| gain.amount)
            .filter(|_| gained.saturating_sub(paid.saturating_sub(rent.sum())) > slack)
    }

    pub fn losses_of_others(&self, wallet: Address) -> impl Iterator<Item = &BalanceChange> {
        self.changes
            .iter()
            .filter(move |change| change.account != wallet && change.direction == Direction::Out)
    }

    /// Whether the wallet gets anything that was measured: an asset, a larger position or a smaller debt.
    fn returns_something(&self, wallet: Address) -> bool {
        self.inflows(wallet).next().is_some()
            || self.positions.iter().any(|position| !position.gain().is_zero())
            || self.debts.iter().any(|debt| debt.kind == super::DebtKind::Repay)
    }

    /// The bare gains that the wallet pays for. Beside a trade, one that is smaller than the trade is only a fee.
    fn payments(&self, wallet: Address) -> Vec<&BalanceChange> {
        let lost = BTreeSet::from_iter(self.outflows(wallet).map(|loss| loss.asset.unwrapped()));
        let bare = self.bare_gains(wallet).filter(|_| !lost.is_empty());
        if !self.returns_something(wallet) {
            return bare.collect();
        }
        let bare = BTreeMap::from_iter(bare.map(|gain| (gain.holding(), gain)));
        let mut traded = BTreeMap::<_, Amount>::new();
        for gain in self.changes.iter().filter(|one| one.direction == Direction::In) {
            if lost.contains(&gain.asset.unwrapped()) && !bare.contains_key(&gain.holding()) {
                // Wrapping is a trade too, but has no fee.
                let total = traded.entry(gain.asset.unwrapped()).or_default();
                if gain.account != wallet {
                    *total = total.saturating_add(gain.amount);
                }
            }
        }
        let is_payment = |gain: &&BalanceChange| {
            let asset = gain.asset.unwrapped();
            lost.contains(&asset) && gain.amount > traded.get(&asset).copied().unwrap_or_default()
        };
        // Where nobody trades, those who gain are a vault or a pool that takes a deposit.
        bare.into_values().filter(|_| !traded.is_empty()).filter(is_payment).collect()
    }
}

/// What others gain over these steps, unless the wallet only sends it: the proceeds of a swap or of an unwrapping, or a
/// payment beside one. A fee that is smaller than the wallet's own share makes no payee.
pub fn payees(wallet: Address, steps: &[Effects]) -> Vec<BalanceChange> {
    if steps.iter().all(|step| step.bare_gains(wallet).next().is_none()) {
        return vec![];
    }
    let net = Effects::net(steps);
    let exchanges = steps.iter().any(|step| step.returns_something(wallet));
    let payments = steps.iter().flat_map(|step| step.payments(wallet));
    let paid = BTreeSet::from_iter(payments.map(BalanceChange::holding));
    let passed_on = BTreeSet::from_iter(net.passed_on(wallet).map(BalanceChange::holding));
    let own = Vec::from_iter(net.changes.iter().filter(|change| change.account == wallet));
    let is_payee = |gain: &&BalanceChange| {
        let mut alike = own.iter().filter(|own| {
            (own.chain, own.asset.unwrapped()) == (gain.chain, gain.asset.unwrapped())
        });
        // A token that keeps shares may credit a unit or two more than it debits.
        let slack =
            |own: &BalanceChange| Amount::from(2 * u64::from(own.direction == Direction::Out));
        let outweighs = alike.all(|own| own.amount.saturating_add(slack(own)) < gain.amount);
        let is_only_sent = !exchanges && !outweighs;
        !net.is_own_stake(gain.account)
            && (paid.contains(&gain.holding()) && !is_only_sent
                || passed_on.contains(&gain.holding()) && outweighs)
    };
    net.bare_gains(wallet).filter(is_payee).cloned().collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{WALLET, address, change, swap};

    #[test]
    fn a_gain_beside_a_swap_is_a_payment_once_it_is_more_than_the_trade() {
        let (stranger, sold, other) = (address(7), 1, 3);
        let payees_of = |token, amount: i64| {
            let mut all = swap(100, 7).changes;
            all.extend([change(WALLET, token, -amount), change(stranger, token, amount)]);
            let step = Effects { changes: BalanceChange::net(&all), ..Effects::default() };
            Vec::from_iter(payees(WALLET, &[step]).iter().map(|gain| gain.account))
        };
        assert_eq!(payees_of(sold, 2), []);
        assert_eq!(payees_of(sold, 101), [stranger]);
        assert_eq!(payees_of(other, 2), [stranger]);
    }
}
