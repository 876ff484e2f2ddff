//! Why a grant does not cover a Build: every rule that is broken, each with what the owner would have to add.

use serde::Serialize;
use serde_json::json;

use super::BudgetKind;
use crate::{Amount, Asset, Code, Error};

/// A batch of 64 payments can break one rule 64 times.
const BREACHES_PER_RULE: usize = 8;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Breach {
    /// The grant's own field, such as `recipients` or `budgets[0].perWindow`, or `findings`.
    pub rule: String,
    pub message: String,
    #[serde(flatten)]
    pub budget: Option<Shortfall>,
}

/// In base units.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Shortfall {
    pub asset: Asset,
    #[serde(skip_serializing_if = "BudgetKind::is_spend")]
    pub kind: BudgetKind,
    pub needed: Amount,
    pub left: Amount,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Breaches {
    listed: Vec<Breach>,
    unlisted: usize,
}

impl Breaches {
    pub fn add(&mut self, rule: &str, message: String) {
        self.push(Breach { rule: rule.to_owned(), message, budget: None });
    }

    pub fn push(&mut self, breach: Breach) {
        let of_rule = self.listed.iter().filter(|listed| listed.rule == breach.rule).count();
        match self.listed.contains(&breach) {
            true => {}
            false if of_rule < BREACHES_PER_RULE => self.listed.push(breach),
            false => self.unlisted += 1,
        }
    }

    pub fn first(&self) -> Option<&Breach> {
        self.listed.first()
    }

    pub fn includes(&self, rule: &str) -> bool {
        self.listed.iter().any(|breach| breach.rule == rule)
    }

    /// How far the grant is from covering the Build: by the rules other than a budget's size, and then by all.
    pub fn distance(&self) -> (usize, usize) {
        let others = self.listed.iter().filter(|breach| !breach.rule.starts_with("budgets["));
        (others.count(), self.listed.len())
    }

    pub fn reason(&self, between: &str) -> String {
        let sentences = self.listed.iter().enumerate().map(|(index, breach)| match index {
            0 => breach.message.clone(),
            _ => format!("Also the rule {}: {}", breach.rule, breach.message),
        });
        let rest = (self.unlisted > 0).then(|| format!("And {} more like these", self.unlisted));
        Vec::from_iter(sentences.chain(rest)).join(between)
    }

    /// Passes if there is none.
    pub fn refuse(self, grant: &str) -> Result<(), Error> {
        if self.listed.is_empty() { Ok(()) } else { Err(self.into_error(grant)) }
    }

    pub fn into_error(self, grant: &str) -> Error {
        let rule = self.first().map_or("", |first| &first.rule);
        let budget = self.first().and_then(|first| first.budget.as_ref());
        let mut details = budget.map_or(json!({}), |budget| json!(budget));
        (details["grant"], details["rule"]) = (json!(grant), json!(rule));
        details["broken"] = json!(self.listed);
        let message =
            format!("the rule {rule} of the grant {grant} refuses it: {}", self.reason(". "));
        Code::PolicyDenied.because(message).with_details(details)
    }
}
