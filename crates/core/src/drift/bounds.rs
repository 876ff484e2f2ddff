//! Drift's own limits as bounds for a chain to enforce. Each step may be off by the tolerance, so their slacks add up.

use std::collections::{BTreeMap, BTreeSet};

use alloy_primitives::{I256, U256};

use super::{comparable, payees};
use crate::{
    Address, Amount, Asset,
    evidence::{
        ApprovalKind, BalanceChange, Bound, BoundRule, Bounded, DebtKind, Direction, Effects,
        Standard,
    },
};

/// One step of a batch.
pub struct BoundedStep<'a> {
    pub effects: &'a Effects,
    /// It names its amounts itself, so the wallet's paying less would only mean that a payment was left out.
    pub is_plain: bool,
}

/// An account, an asset and, for ERC-1155, an id. NFTs of one collection are counted together.
type Stock = (Address, Asset, Option<Amount>);

#[derive(Clone, Copy, Default)]
struct Total {
    expected: I256,
    slack: Amount,
    may_share: bool,
}

/// `pinned` are assets that the wallet must not lose, even if no step moves them. The coin always is one.
pub fn bounds(
    wallet: Address,
    steps: &[BoundedStep],
    pinned: &[Asset],
    tolerance_bps: u16,
) -> Vec<Bound> {
    let totals = totals(wallet, steps, pinned, tolerance_bps);
    let bound = |rule, (&(account, asset, id), total): (&Stock, &Total)| Bound {
        rule,
        account,
        asset,
        value: id.map_or(Bounded::Balance, |id| Bounded::Units { id }),
        expected: total.expected,
        slack: total.slack,
    };
    let (own, others): (Vec<_>, Vec<_>) = totals.iter().partition(|(stock, _)| stock.0 == wallet);
    let is_share = |&(&(_, asset, id), total): &(&Stock, &Total)| {
        let paid = totals.get(&(wallet, asset, id));
        total.may_share && paid.is_some_and(|paid| paid.expected.is_negative())
    };
    let (shares, floors): (Vec<_>, Vec<_>) = others.into_iter().partition(is_share);

    let mut bounds = vec![];
    for (stock, total) in own {
        bounds.push(bound(BoundRule::Floor, (stock, total)));
        let of_it = shares.iter().filter(|((_, asset, id), _)| (*asset, *id) == (stock.1, stock.2));
        bounds.extend(of_it.map(|share| bound(BoundRule::Share, *share)));
    }
    bounds.extend(floors.into_iter().map(|floor| bound(BoundRule::Floor, floor)));
    bounds.extend(owners(wallet, steps));
    bounds.extend(allowances(wallet, steps, tolerance_bps));
    bounds.extend(debts(wallet, steps, tolerance_bps));
    bounds
}

fn signed(amount: Amount) -> I256 {
    I256::try_from(amount.0).unwrap_or(I256::MAX)
}

fn stock(change: &BalanceChange) -> Stock {
    let id = change.token_id.filter(|_| change.standard != Some(Standard::Erc721));
    (change.account, change.asset, id)
}

impl Total {
    fn add(&mut self, amount: Amount, is_gain: bool, tolerance_bps: u16) {
        let change = if is_gain { signed(amount) } else { -signed(amount) };
        self.expected = self.expected.saturating_add(change);
        self.slack = self.slack.saturating_add(amount.share(tolerance_bps));
    }
}

/// Of the wallet, and of each payee who only gains: drift does not limit what others lose.
fn totals(
    wallet: Address,
    steps: &[BoundedStep],
    pinned: &[Asset],
    tolerance_bps: u16,
) -> BTreeMap<Stock, Total> {
    let pinned = pinned.iter().chain([&Asset::Native]);
    let mut totals: BTreeMap<_, _> =
        pinned.map(|asset| ((wallet, *asset, None), Total::default())).collect();
    let mut givers = BTreeSet::new();
    for step in steps {
        let effects = comparable(step.effects);
        let own = effects.changes.iter().filter(|change| change.account == wallet);
        for change in own.chain(payees(wallet, &effects)) {
            let total = totals.entry(stock(change)).or_default();
            total.add(change.amount, change.direction == Direction::In, tolerance_bps);
            total.may_share |= !step.is_plain;
        }
        givers.extend(effects.losses_of_others(wallet).map(stock));
    }
    totals.retain(|stock, _| !givers.contains(stock));
    totals
}

/// A count would let one NFT pass for another.
fn owners(wallet: Address, steps: &[BoundedStep]) -> Vec<Bound> {
    let steps = Vec::from_iter(steps.iter().map(|step| comparable(step.effects)));
    let net = Effects::net(&steps);
    let gains = net.inflows(wallet).chain(payees(wallet, &net));
    let owned = |gain: &BalanceChange| {
        let id = gain.token_id.filter(|_| gain.standard == Some(Standard::Erc721))?;
        Some(Bound {
            rule: BoundRule::Exact,
            account: gain.account,
            asset: gain.asset,
            value: Bounded::Owner { id },
            expected: I256::from_raw(U256::from_be_bytes(gain.account.evm()?.into_word().0)),
            slack: Amount::ZERO,
        })
    };
    gains.filter_map(owned).collect()
}

/// What a step set stands at most, since a later one may use less of it than was simulated.
fn allowances(wallet: Address, steps: &[BoundedStep], tolerance_bps: u16) -> Vec<Bound> {
    let set = steps.iter().flat_map(|step| &step.effects.rights).filter(|right| {
        (right.kind, right.standard, right.borrows)
            == (ApprovalKind::Allowance, Standard::Erc20, None)
            && (right.is_set || right.is_raised())
    });
    let last =
        BTreeMap::from_iter(set.map(|right| ((right.asset, right.spender, right.via), right)));
    let limited = last.into_values().filter(|right| !right.unlimited);
    let capped = limited.map(|right| Bound {
        rule: BoundRule::Cap,
        account: wallet,
        asset: right.asset,
        value: match right.via {
            None => Bounded::Allowance { spender: right.spender },
            Some(_) => Bounded::Permit2Allowance { spender: right.spender },
        },
        expected: signed(right.after),
        slack: right.after.share(tolerance_bps),
    });
    capped.collect()
}

fn debts(wallet: Address, steps: &[BoundedStep], tolerance_bps: u16) -> Vec<Bound> {
    let mut totals = BTreeMap::<Address, Total>::new();
    for debt in steps.iter().flat_map(|step| &step.effects.debts) {
        let total = totals.entry(debt.market).or_default();
        total.add(debt.amount, debt.kind == DebtKind::Borrow, tolerance_bps);
    }
    let ceiling = |(market, Total { expected, slack, .. })| {
        let (rule, asset, value) = (BoundRule::Ceiling, Asset::Token(market), Bounded::Debt);
        Bound { rule, account: wallet, asset, value, expected, slack }
    };
    totals.into_iter().map(ceiling).collect()
}
