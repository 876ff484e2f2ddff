//! Budgets: how much of an asset may leave or be borrowed, and what is left of that.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    Cost, Grant, Rule, Spend,
    denial::{Breach, Breaches, Shortfall},
};
use crate::{
    ActionId, Amount, Asset, Chain, ChainName, Digest, Timestamp, Whole, evidence::TokenLabel,
    json::or_default,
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
    pub digest: Digest,
    pub chain: Chain,
    pub cost: Cost,
    pub amount: Amount,
    /// `None` while it is reserved. A reservation never rolls out of a window.
    pub settled_at: Option<Timestamp>,
}

/// What a Build or an Action asks of the budgets.
pub(super) struct Claim<'a> {
    pub spend: &'a Spend,
    /// Of its Build once that is committed, whose other charges count towards `perCommit`.
    pub digest: Option<&'a Digest>,
    pub label: &'a dyn Fn(Chain, Cost) -> TokenLabel,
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

    /// What is left of its window, if it has one.
    pub fn left<'a>(
        &self,
        charges: impl IntoIterator<Item = &'a Charge>,
        now: Timestamp,
    ) -> Option<Amount> {
        let window = self.window_seconds?.0;
        // Times are whole seconds, so a charge counts through the window's last one.
        let counts = |charge: &&Charge| {
            self.covers(charge.chain, charge.cost)
                && charge.settled_at.is_none_or(|at| now <= at + window)
        };
        let charged = charges.into_iter().filter(counts).map(|charge| charge.amount).sum();
        Some(self.per_window?.saturating_sub(charged))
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
    /// Whether the budgets have room for the claim, beside the other `charges`.
    pub(super) fn check_budgets(
        &self,
        claim: &Claim,
        charges: &[&Charge],
        now: Timestamp,
        broken: &mut Breaches,
    ) {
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
                let same_build = charges.iter().filter(|charge| {
                    Some(&charge.digest) == claim.digest && budget.covers(charge.chain, charge.cost)
                });
                let same_build: Amount = same_build.map(|charge| charge.amount).sum();
                for (rule, left) in [
                    (
                        Rule::PerCommit(index),
                        budget.per_commit.map(|most| most.saturating_sub(same_build)),
                    ),
                    (Rule::PerWindow(index), budget.left(charges.iter().copied(), now)),
                ] {
                    if left.is_some_and(|left| needed > left) {
                        broken.push(claim.breach(rule, (chain, cost), needed, left));
                    }
                }
            }
        }
    }
}
