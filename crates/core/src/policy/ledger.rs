//! A grant's running totals, from which any window is read by one subtraction, however many charges it holds.

use std::collections::BTreeMap;

use alloy_primitives::U512;
use serde::{Deserialize, Serialize};

use super::{Budget, Cost, Spend};
use crate::{Amount, Chain, Timestamp};

/// Wider than an amount, so that adding loses nothing and can be undone.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(into = "Written", try_from = "Written")]
pub struct Totals(BTreeMap<(Chain, Cost), U512>);

type Written = Vec<(Chain, String, U512)>;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Ledger {
    /// By open Actions. A reservation never rolls out of a window.
    reserved: Totals,
    /// By all Actions that have ended.
    spent: Totals,
    settled_at: Timestamp,
}

/// What had been spent before a settlement. The first mark in a window tells what lies outside it.
#[derive(Debug, Clone, PartialEq)]
pub struct Mark {
    pub at: Timestamp,
    pub spent_before: Totals,
}

impl Totals {
    fn change(&mut self, by: &Spend, operation: fn(U512, U512) -> U512) {
        for (key, amount) in &by.0 {
            let total = self.0.entry(*key).or_default();
            *total = operation(*total, U512::from(amount.0));
        }
        self.0.retain(|_, total| !total.is_zero());
    }

    fn under(&self, budget: &Budget) -> U512 {
        let covered = self.0.iter().filter(|((chain, cost), _)| budget.covers(*chain, *cost));
        covered.map(|(_, total)| *total).fold(U512::ZERO, U512::saturating_add)
    }
}

impl From<Totals> for Written {
    fn from(Totals(totals): Totals) -> Self {
        totals.into_iter().map(|((chain, cost), total)| (chain, cost.to_string(), total)).collect()
    }
}

impl TryFrom<Written> for Totals {
    type Error = String;

    fn try_from(written: Written) -> Result<Self, String> {
        let read =
            |(chain, cost, total): (Chain, String, U512)| Ok(((chain, cost.parse()?), total));
        written.into_iter().map(read).collect::<Result<_, String>>().map(Self)
    }
}

impl Ledger {
    pub fn reserve(&mut self, spend: &Spend) {
        self.reserved.change(spend, U512::saturating_add);
    }

    pub fn release(&mut self, spend: &Spend) {
        self.reserved.change(spend, U512::saturating_sub);
    }

    /// Marks must be in the order of their times, so a clock that went back settles as of the last time.
    pub fn settle(&mut self, spend: &Spend, now: Timestamp) -> Mark {
        self.settled_at = self.settled_at.max(now);
        let mark = Mark { at: self.settled_at, spent_before: self.spent.clone() };
        self.spent.change(spend, U512::saturating_add);
        mark
    }

    /// All that was ever spent, unless some of it was settled at `start` or later.
    pub fn spent_before(&self, start: Timestamp) -> Option<&Totals> {
        (self.settled_at < start || self.spent.0.is_empty()).then_some(&self.spent)
    }

    pub(super) fn spent_since<'a>(
        &'a self,
        earlier: Option<&'a Totals>,
    ) -> impl Iterator<Item = (Chain, Cost)> + 'a {
        let has_grown = move |(key, total): &(&_, &U512)| {
            earlier.and_then(|earlier| earlier.0.get(*key)) != Some(*total)
        };
        self.spent.0.iter().filter(has_grown).map(|(key, _)| *key)
    }

    /// What is reserved under a budget, and what was spent beyond `earlier`.
    pub(super) fn charged(&self, budget: &Budget, earlier: Option<&Totals>) -> Amount {
        let earlier = earlier.map_or(U512::ZERO, |earlier| earlier.under(budget));
        let spent = self.spent.under(budget).saturating_sub(earlier);
        Amount(spent.saturating_add(self.reserved.under(budget)).saturating_to())
    }
}
