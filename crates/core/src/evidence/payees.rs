//! Who ends up with the funds, where the wallet's own changes would name only a pool, or nobody.

use super::{BalanceChange, Direction, Effects};
use crate::Address;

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
}

/// What others gain over these steps in assets that the wallet does not lose: the proceeds of a swap or of an
/// unwrapping. A fee that is smaller than the wallet's own share makes no payee.
pub fn payees(wallet: Address, steps: &[Effects]) -> Vec<BalanceChange> {
    if steps.iter().all(|step| step.bare_gains(wallet).next().is_none()) {
        return vec![];
    }
    let net = Effects::net(steps);
    let paid = steps.iter().filter(|step| !step.returns_something(wallet));
    let paid = Vec::from_iter(paid.flat_map(|step| step.bare_gains(wallet)));
    let passed_on = Vec::from_iter(net.passed_on(wallet));
    let is_payee = |gain: &&BalanceChange| {
        let is_like = |own: &&BalanceChange| {
            (own.chain, own.asset.unwrapped()) == (gain.chain, gain.asset.unwrapped())
        };
        let outweighs = || net.inflows(wallet).filter(is_like).all(|own| own.amount < gain.amount);
        !net.outflows(wallet).any(|own| is_like(&own))
            && !net.is_own_stake(gain.account)
            && (paid.iter().any(|paid| paid.holding() == gain.holding())
                || passed_on.contains(gain) && outweighs())
    };
    net.bare_gains(wallet).filter(is_payee).cloned().collect()
}
