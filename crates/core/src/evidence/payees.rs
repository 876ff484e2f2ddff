//! Who ends up with the funds, where the wallet's own changes would name only a pool, or nobody.

use std::collections::{BTreeMap, BTreeSet};

use alloy_primitives::U256;

use super::{BalanceChange, Direction, Effects};
use crate::{Address, Amount, Asset};

/// A gain of up to a tenth of a trade passes for its fee.
const FEE_DIVISOR: U256 = U256::from_limbs([10, 0, 0, 0]);

/// For each asset, what others gain beyond what the wallet pays them, and the largest of their gains.
pub struct Surplus<'a>(BTreeMap<(Asset, Option<Amount>), (Amount, &'a BalanceChange)>);

impl<'a> Surplus<'a> {
    /// The largest gain in the asset that is lost, if the surplus of it is over `slack`.
    pub fn of(&self, loss: &BalanceChange, slack: Amount) -> Option<&'a BalanceChange> {
        self.0.get(&kind(loss)).filter(|(surplus, _)| *surplus > slack).map(|(_, gain)| *gain)
    }
}

fn kind(change: &BalanceChange) -> (Asset, Option<Amount>) {
    (change.asset.unwrapped(), change.token_id)
}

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
        let mut lost = Vec::from_iter(losses.map(|loss| (loss.chain, loss.asset.unwrapped())));
        lost.sort_unstable();
        self.bare_gains(wallet)
            .filter(move |gain| lost.binary_search(&(gain.chain, gain.asset.unwrapped())).is_ok())
    }

    /// The gains of all who end up with funds: what the wallet loses, or what is passed on.
    pub fn receivers(&self, wallet: Address) -> impl Iterator<Item = &BalanceChange> {
        let direct = BTreeSet::from_iter(self.recipients(wallet).map(BalanceChange::holding));
        self.recipients(wallet)
            .chain(self.passed_on(wallet).filter(move |gain| !direct.contains(&gain.holding())))
    }

    /// Rent that comes back can be paid on in the same step, with no loss of SOL for the wallet to show.
    pub fn gains_beside_refund(&self, wallet: Address) -> impl Iterator<Item = &BalanceChange> {
        self.gains_of_others(wallet)
            .filter(|gain| !self.refunds.is_empty() && gain.asset.unwrapped() == Asset::Native)
    }

    pub fn surplus(&self, wallet: Address) -> Surplus<'_> {
        let mut totals = BTreeMap::<_, (Amount, &BalanceChange)>::new();
        for gain in self.gains_of_others(wallet) {
            let (total, largest) = totals.entry(kind(gain)).or_insert((Amount::ZERO, gain));
            *total = total.saturating_add(gain.amount);
            *largest = if gain.amount >= largest.amount { gain } else { largest };
        }
        let mut rent: Amount = self.rent.iter().map(|rent| rent.amount).sum();
        for loss in self.outflows(wallet) {
            let mut paid = loss.amount;
            if loss.asset.unwrapped() == Asset::Native {
                (paid, rent) = (paid.saturating_sub(rent), rent.saturating_sub(paid));
            }
            totals.entry(kind(loss)).and_modify(|(total, _)| *total = total.saturating_sub(paid));
        }
        Surplus(totals)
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

    /// The bare gains that the wallet pays for. Beside a trade, one that is small is only a fee.
    pub(crate) fn payments(&self, wallet: Address) -> Vec<&BalanceChange> {
        let lost = BTreeSet::from_iter(self.outflows(wallet).map(|loss| loss.asset.unwrapped()));
        let bare = self.bare_gains(wallet).filter(|_| !lost.is_empty());
        if !self.returns_something(wallet) {
            return bare.collect();
        }
        let bare = BTreeSet::from_iter(bare.map(|gain| gain.account));
        let gains = self.changes.iter().filter(|one| one.direction == Direction::In);
        // A vault or a wrapped coin gives its own token, which no balance of its own shows.
        let issued = BTreeSet::from_iter(gains.clone().map(|gain| gain.asset));
        let own = BTreeSet::from_iter(self.inflows(wallet).map(|gain| gain.asset));
        let (mut paid, taken): (Vec<_>, Vec<_>) =
            gains.filter(|gain| lost.contains(&gain.asset.unwrapped())).partition(|gain| {
                bare.contains(&gain.account) && !issued.contains(&Asset::Token(gain.account))
            });
        // Where nobody trades with the wallet, those who gain keep its deposit.
        let trades = |gain: &&BalanceChange| {
            !bare.contains(&gain.account) || own.contains(&Asset::Token(gain.account))
        };
        if !taken.iter().any(trades) {
            return vec![];
        }
        let mut traded = BTreeMap::<_, Amount>::new();
        for gain in taken.iter().filter(|gain| gain.account != wallet) {
            let total = traded.entry(gain.asset.unwrapped()).or_default();
            *total = total.saturating_add(gain.amount);
        }
        paid.retain(|gain| {
            traded
                .get(&gain.asset.unwrapped())
                .is_none_or(|trade| gain.amount.0 > trade.0 / FEE_DIVISOR)
        });
        paid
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
    let refunded: Amount = net.refunds.iter().map(|refund| refund.amount).sum();
    let is_payee = |gain: &&BalanceChange| {
        let mut alike = own.iter().filter(|own| {
            (own.chain, own.asset.unwrapped()) == (gain.chain, gain.asset.unwrapped())
        });
        let slack = |own: &BalanceChange| match own.direction {
            Direction::In => Amount::ZERO,
            // The pool gets more SOL than the wallet loses, by the rent that the swap frees.
            Direction::Out if exchanges && own.asset.unwrapped() == Asset::Native => {
                refunded.max(Amount::from(2_u64))
            }
            // A token that keeps shares may credit a unit or two more than it debits.
            Direction::Out => Amount::from(2_u64),
        };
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

    fn payees_of(changes: &[BalanceChange]) -> Vec<Address> {
        let step = Effects { changes: BalanceChange::net(changes), ..Effects::default() };
        Vec::from_iter(payees(WALLET, &[step]).iter().map(|gain| gain.account))
    }

    fn paid(to: Address, token: u8, amount: i64) -> [BalanceChange; 2] {
        [change(WALLET, token, -amount), change(to, token, amount)]
    }

    #[test]
    fn a_gain_beside_a_swap_or_a_deposit_is_a_payment_unless_it_is_a_small_fee() {
        let (stranger, vault) = (address(7), 5);
        let deposit = [&paid(address(vault), 1, 100)[..], &[change(WALLET, vault, 90)]].concat();
        for trade in [swap(100, 7).changes, deposit] {
            let beside =
                |token, amount| payees_of(&[&trade[..], &paid(stranger, token, amount)].concat());
            assert_eq!(beside(1, 10), []);
            assert_eq!(beside(1, 11), [stranger]);
            assert_eq!(beside(3, 2), [stranger]);
        }
    }

    #[test]
    fn rent_that_a_swap_from_sol_frees_makes_no_payee_of_its_pool() {
        let (closed, taker, giver) = (address(6), address(7), address(8));
        let of = |asset, account, amount| BalanceChange { asset, ..change(account, 1, amount) };
        let refund =
            super::super::Rent { account: closed, amount: 20_u64.into(), closer: None, step: 1 };
        for (taken, expected) in [(1000, vec![]), (1001, vec![taker])] {
            let changes = vec![
                of(Asset::Native, WALLET, -980),
                of(Asset::Native, closed, 980 - taken),
                of(Asset::Token(crate::svm::WRAPPED_SOL), taker, taken),
                change(giver, 2, -5),
                change(WALLET, 2, 5),
            ];
            let step = Effects { changes, refunds: vec![refund.clone()], ..Effects::default() };
            let payees = payees(WALLET, &[step]);
            assert_eq!(Vec::from_iter(payees.iter().map(|gain| gain.account)), expected);
        }
    }

    #[test]
    fn a_wrapper_on_the_route_is_no_payee_and_makes_none_of_a_pool() {
        let (wrapper, pool, nft) = (5, address(8), 6);
        let wrapping = [&paid(address(wrapper), 1, 70)[..], &[change(pool, wrapper, 70)]].concat();
        let second_swap = [change(pool, 2, -5), change(WALLET, 2, 5)];
        assert_eq!(payees_of(&[&wrapping[..], &second_swap, &swap(30, 2).changes].concat()), []);
        let liquidity = [&paid(pool, 2, 40)[..], &[change(WALLET, nft, 1)]].concat();
        assert_eq!(payees_of(&[wrapping, liquidity].concat()), []);
    }
}
