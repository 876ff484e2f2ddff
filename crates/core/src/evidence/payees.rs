//! Who ends up with the funds, where the wallet's own changes would name only a pool, or nobody.

use std::collections::BTreeSet;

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

/// What others gain over these steps, unless the wallet only sends it: the proceeds of a swap or of an unwrapping, or a
/// payment beside one. A fee that is smaller than the wallet's own share makes no payee.
pub fn payees(wallet: Address, steps: &[Effects]) -> Vec<BalanceChange> {
    if steps.iter().all(|step| step.bare_gains(wallet).next().is_none()) {
        return vec![];
    }
    let net = Effects::net(steps);
    let (exchanges, payments): (Vec<_>, Vec<_>) =
        steps.iter().partition(|step| step.returns_something(wallet));
    let payments = payments.into_iter().filter(|step| step.outflows(wallet).next().is_some());
    let paid = BTreeSet::from_iter(
        payments.flat_map(|step| step.bare_gains(wallet)).map(BalanceChange::holding),
    );
    let passed_on = BTreeSet::from_iter(net.passed_on(wallet).map(BalanceChange::holding));
    let is_payee = |gain: &&BalanceChange| {
        let own = net.changes.iter().filter(|own| {
            (own.account, own.chain, own.asset.unwrapped())
                == (wallet, gain.chain, gain.asset.unwrapped())
        });
        let outweighs = own.into_iter().all(|own| own.amount < gain.amount);
        let is_only_sent = exchanges.is_empty() && !outweighs;
        !net.is_own_stake(gain.account)
            && (paid.contains(&gain.holding()) && !is_only_sent
                || passed_on.contains(&gain.holding()) && outweighs)
    };
    net.bare_gains(wallet).filter(is_payee).cloned().collect()
}
