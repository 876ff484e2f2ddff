//! What has been charged to a grant's budgets, and whether they have room for more.

use std::collections::BTreeMap;

use super::{
    Budget, BudgetKind, Cost, Grant, Ledger, Rule, Spend, Totals, Unit,
    budget::Limit,
    denial::{Breach, Breaches, Shortfall},
};
use crate::{
    ActionId, Amount, Asset, Chain,
    evidence::TokenLabel,
    price::{Prices, Usd},
};

/// What one Action has reserved or spent of one asset.
#[derive(Debug, Clone, PartialEq)]
pub struct Charge {
    pub action: ActionId,
    pub chain: Chain,
    pub cost: Cost,
    pub amount: Amount,
    pub is_reserved: bool,
}

/// What has been charged to a grant, at the moment when it was read.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Charged {
    pub ledger: Ledger,
    /// By the length of a window, what was spent before it began. Without an entry, all that was spent counts.
    pub before_window: BTreeMap<u64, Totals>,
    /// The charges of the Build that is to be signed, which count together towards `perCommit`.
    pub of_build: Vec<Charge>,
}

/// What a Build or an Action asks of the budgets.
pub(super) struct Claim<'a> {
    /// With its dollars.
    pub spend: &'a Spend,
    pub prices: &'a Prices,
    /// An Action claims in the place of what it has reserved.
    pub action: Option<&'a ActionId>,
    pub label: &'a dyn Fn(Chain, Cost) -> TokenLabel,
}

impl<'a> FromIterator<&'a Charge> for Spend {
    fn from_iter<I: IntoIterator<Item = &'a Charge>>(charges: I) -> Self {
        let mut spend = Self::default();
        charges.into_iter().for_each(|one| spend.add(one.chain, one.cost, one.amount));
        spend
    }
}

impl Charged {
    /// What is left of a budget's window, if it has one.
    pub fn left(&self, budget: &Budget) -> Option<Amount> {
        self.left_by(&self.ledger, budget)
    }

    /// What has been spent under a budget within its window.
    pub fn spent_within(&self, budget: &Budget) -> Vec<(Chain, Cost)> {
        let earlier = budget.window_seconds.and_then(|window| self.before_window.get(&window.0));
        self.ledger
            .spent_since(earlier)
            .filter(|(chain, cost)| budget.covers(*chain, *cost))
            .collect()
    }

    fn left_by(&self, ledger: &Ledger, budget: &Budget) -> Option<Amount> {
        let earlier = self.before_window.get(&budget.window_seconds?.0);
        Some(budget.per_window?.saturating_sub(ledger.charged(budget, earlier)))
    }
}

/// No supply is this large, and no sum of dollars but that of an unlimited allowance.
fn is_unlimited(amount: Amount, cost: Cost) -> bool {
    amount.0.bit_len() > if matches!(cost, Cost::Dollars(_)) { 140 } else { 254 }
}

impl Claim<'_> {
    fn unbudgeted(&self, (chain, cost): (Chain, Cost), needed: Amount) -> Breach {
        let (asset, label) = (cost.asset(), (self.label)(chain, cost));
        let kind = if let Cost::Debt { .. } = cost { BudgetKind::Debt } else { BudgetKind::Spend };
        let of_kind = if kind.is_spend() { "" } else { " of the kind debt" };
        let needs = self.needs((chain, cost), needed, &|amount| label.show(amount, asset));
        let message = format!("{needs} and has no budget for that; add one{of_kind} for {asset}");
        let [needed, left] = [needed, Amount::ZERO].map(Limit::Whole);
        let budget = Some(Shortfall { asset: Unit::Asset(asset), kind, needed, left });
        Breach { rule: Rule::Budgets, message, budget }
    }

    fn over(
        &self,
        (rule, budget): (Rule, &Budget),
        (chain, cost): (Chain, Cost),
        [needed, left]: [Amount; 2],
    ) -> Breach {
        let label = (self.label)(chain, cost);
        let (asset, kind) = match cost {
            Cost::Asset(asset) => (Unit::Asset(asset), BudgetKind::Spend),
            Cost::Debt { asset, .. } => (Unit::Asset(asset), BudgetKind::Debt),
            Cost::Dollars(_) => (Unit::Usd, BudgetKind::Spend),
        };
        let show = |amount| match asset {
            Unit::Asset(asset) => label.show(amount, asset),
            Unit::Usd => budget.show(amount, &label),
        };
        let up = |amount| if asset == Unit::Usd { Usd(amount).as_needed().0 } else { amount };
        let fix = match is_unlimited(needed, cost) {
            true => "allow only what it uses".to_owned(),
            false => format!("add {}", show(up(needed.saturating_sub(left)))),
        };
        let needs = self.needs((chain, cost), up(needed), &show);
        let message = format!("{needs} and {} is left; {fix}", show(left));
        let [needed, left] = [needed, left].map(|amount| budget.written(amount));
        Breach { rule, message, budget: Some(Shortfall { asset, kind, needed, left }) }
    }

    fn needs(
        &self,
        (chain, cost): (Chain, Cost),
        needed: Amount,
        show: &dyn Fn(Amount) -> String,
    ) -> String {
        let amount = match cost {
            _ if !is_unlimited(needed, cost) => show(needed),
            Cost::Dollars(_) => "an unlimited amount".to_owned(),
            _ => {
                format!("an unlimited amount of {}", (self.label)(chain, cost).called(cost.asset()))
            }
        };
        match cost {
            Cost::Asset(Asset::Native) => {
                format!("it needs {amount} on {chain}, the fee cap included,")
            }
            Cost::Asset(_) => format!("it needs {amount} on {chain},"),
            Cost::Debt { .. } => format!("it needs {amount} on {chain} as new debt,"),
            Cost::Dollars(Asset::Native) => format!("it needs {amount}, the fee cap included,"),
            Cost::Dollars(_) => format!("it needs {amount},"),
        }
    }

    /// Why a budget of dollars cannot count some of it.
    fn unpriced<'a>(&'a self, budget: &'a Budget) -> impl Iterator<Item = String> + 'a {
        self.spend.0.iter().filter_map(|(&(chain, cost), amount)| {
            let Cost::Asset(asset) = cost else { return None };
            let is_counted = budget.covers(chain, Cost::Dollars(asset));
            is_counted.then(|| self.prices.value(chain, asset, *amount).err())?
        })
    }
}

impl Grant {
    /// Whether the budgets have room for the claim.
    pub(super) fn check_budgets(&self, claim: &Claim, broken: &mut Breaches) {
        let (own, others): (Vec<_>, Vec<_>) =
            self.charged.of_build.iter().partition(|charge| Some(&charge.action) == claim.action);
        let mut ledger = self.charged.ledger.clone();
        ledger.release(&own.into_iter().filter(|charge| charge.is_reserved).collect());
        let (costs, budgets) = (&claim.spend.0, &self.terms.budgets);
        for (&(chain, cost), &needed) in costs {
            if !matches!(cost, Cost::Dollars(_)) && !self.terms.allows(chain, cost) {
                broken.push(claim.unbudgeted((chain, cost), needed));
            }
        }
        for (index, budget) in budgets.iter().enumerate() {
            if !self.check_priced((index, budget), claim, broken) {
                continue;
            }
            // A budget for debt can cover several markets, and one of dollars several assets.
            let covered = costs.iter().filter(|((chain, cost), _)| budget.covers(*chain, *cost));
            let Some((&first, _)) = covered.clone().min_by_key(|((_, cost), _)| *cost) else {
                continue;
            };
            let needed: Amount = covered.map(|(_, amount)| *amount).sum();
            let same_build = others.iter().filter(|one| budget.covers(one.chain, one.cost));
            let same_build: Amount = same_build.map(|charge| charge.amount).sum();
            let of_commit = budget.per_commit.map(|most| most.saturating_sub(same_build));
            for (rule, left) in [
                (Rule::PerCommit(index), of_commit),
                (Rule::PerWindow(index), self.charged.left_by(&ledger, budget)),
            ] {
                if let Some(left) = left.filter(|left| needed > *left) {
                    broken.push(claim.over((rule, budget), first, [needed, left]));
                }
            }
        }
    }

    /// Returns whether every price that the budget needs is known.
    pub(super) fn check_priced(
        &self,
        (index, budget): (usize, &Budget),
        claim: &Claim,
        broken: &mut Breaches,
    ) -> bool {
        let mut is_priced = true;
        for cause in claim.unpriced(budget) {
            broken.add(Rule::Price(index), format!("it counts dollars, and {cause}"));
            is_priced = false;
        }
        is_priced
    }
}
