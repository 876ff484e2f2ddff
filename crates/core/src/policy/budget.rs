//! Budgets: how much of an asset may leave or be borrowed, and what is left of that.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    Cost, Grant, Ledger, Rule, Spend, Totals,
    denial::{Breach, Breaches, Shortfall},
};
use crate::{
    ActionId, Amount, Asset, Chain, ChainName, Whole, evidence::TokenLabel, json::or_default,
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Budget {
    pub chain: ChainName,
    /// For debt, what is owed. A market's or a debt token's address confines it to that one.
    pub asset: Asset,
    #[serde(
        default,
        deserialize_with = "or_default",
        skip_serializing_if = "BudgetKind::is_spend"
    )]
    pub kind: BudgetKind,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub per_commit: Option<Amount>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub per_window: Option<Amount>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub window_seconds: Option<Whole>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum BudgetKind {
    /// What leaves, and what others are allowed to take.
    #[default]
    Spend,
    /// What is borrowed, and what others are allowed to borrow in the wallet's name.
    Debt,
}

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
    pub spend: &'a Spend,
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

impl BudgetKind {
    pub fn is_spend(&self) -> bool {
        *self == Self::Spend
    }
}

impl Budget {
    pub fn covers(&self, chain: Chain, cost: Cost) -> bool {
        self.chain == chain.into()
            && match (self.kind, cost) {
                (BudgetKind::Spend, Cost::Asset(asset)) => self.asset == asset,
                (BudgetKind::Debt, Cost::Debt { asset, market }) => {
                    [asset, Asset::Token(market)].contains(&self.asset)
                }
                _ => false,
            }
    }
}

impl Charged {
    /// What is left of a budget's window, if it has one.
    pub fn left(&self, budget: &Budget) -> Option<Amount> {
        self.left_by(&self.ledger, budget)
    }

    fn left_by(&self, ledger: &Ledger, budget: &Budget) -> Option<Amount> {
        let earlier = self.before_window.get(&budget.window_seconds?.0);
        Some(budget.per_window?.saturating_sub(ledger.charged(budget, earlier)))
    }
}

impl Claim<'_> {
    fn show(&self, chain: Chain, cost: Cost, amount: Amount) -> String {
        let (label, asset) = ((self.label)(chain, cost), cost.asset());
        match amount.0.bit_len() {
            0..=254 => label.show(amount, asset),
            _ => format!("an unlimited amount of {}", label.called(asset)),
        }
    }

    /// `left` is `None` where there is no budget.
    fn breach(
        &self,
        rule: Rule,
        (chain, cost): (Chain, Cost),
        needed: Amount,
        left: Option<Amount>,
    ) -> Breach {
        let (show, asset) = (|amount| self.show(chain, cost, amount), cost.asset());
        let (kind, what, of_kind) = match cost {
            Cost::Asset(Asset::Native) => (BudgetKind::Spend, ", the fee cap included,", ""),
            Cost::Asset(_) => (BudgetKind::Spend, ",", ""),
            Cost::Debt { .. } => (BudgetKind::Debt, " as new debt,", " of the kind debt"),
        };
        let fix = match left {
            Some(left) => {
                format!("{} is left; add {}", show(left), show(needed.saturating_sub(left)))
            }
            None => format!("has no budget for that; add one{of_kind} for {asset}"),
        };
        let message = format!("it needs {} on {chain}{what} and {fix}", show(needed));
        let left = left.unwrap_or_default();
        Breach { rule, message, budget: Some(Shortfall { asset, kind, needed, left }) }
    }
}

impl Grant {
    /// Whether the budgets have room for the claim.
    pub(super) fn check_budgets(&self, claim: &Claim, broken: &mut Breaches) {
        let (own, others): (Vec<_>, Vec<_>) =
            self.charged.of_build.iter().partition(|charge| Some(&charge.action) == claim.action);
        let mut ledger = self.charged.ledger.clone();
        ledger.release(&own.into_iter().filter(|charge| charge.is_reserved).collect());
        let costs = &claim.spend.0;
        for (&(chain, cost), &alone) in costs {
            let budgets = self.terms.budgets.iter().enumerate();
            let mut budgets = budgets.filter(|(_, budget)| budget.covers(chain, cost)).peekable();
            if budgets.peek().is_none() {
                broken.push(claim.breach(Rule::Budgets, (chain, cost), alone, None));
            }
            for (index, budget) in budgets {
                // One budget for debt can cover several markets.
                let covered =
                    costs.iter().filter(|((chain, cost), _)| budget.covers(*chain, *cost));
                let needed: Amount = covered.map(|(_, amount)| *amount).sum();
                let same_build = others.iter().filter(|one| budget.covers(one.chain, one.cost));
                let same_build: Amount = same_build.map(|charge| charge.amount).sum();
                for (rule, left) in [
                    (
                        Rule::PerCommit(index),
                        budget.per_commit.map(|most| most.saturating_sub(same_build)),
                    ),
                    (Rule::PerWindow(index), self.charged.left_by(&ledger, budget)),
                ] {
                    if left.is_some_and(|left| needed > left) {
                        broken.push(claim.breach(rule, (chain, cost), needed, left));
                    }
                }
            }
        }
    }
}
