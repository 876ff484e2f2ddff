//! Why a grant does not cover a Build: every rule that is broken, each with what the owner would have to add.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::json;

use super::{BudgetKind, Limit, Unit};
use crate::{Address, Code, Error};

/// A batch of 64 payments can break one rule 64 times.
const BREACHES_PER_RULE: usize = 8;

/// What refuses a Build. Most are named after a field of the grant, and a number is a place in that field's list.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rule {
    Mode,
    Link,
    Venue,
    Signer,
    Grants,
    Approvals,
    ExpiresAt,
    Tokens,
    Chains,
    Apps,
    MaxToleranceBps,
    MaxLossBps,
    Enforced,
    Findings,
    Messages,
    Unmetered(usize),
    Targets,
    Spenders,
    Recipients,
    Budgets,
    PerCommit(usize),
    PerWindow(usize),
    /// A budget of dollars lacks a price.
    Price(usize),
}

impl std::fmt::Display for Rule {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Unmetered(entry) => write!(f, "messages[{entry}].unmetered"),
            Self::PerCommit(entry) => write!(f, "budgets[{entry}].perCommit"),
            Self::PerWindow(entry) => write!(f, "budgets[{entry}].perWindow"),
            Self::Price(entry) => write!(f, "budgets[{entry}].assets"),
            Self::MaxLossBps => f.write_str("maxLossBps"),
            Self::ExpiresAt => f.write_str("expiresAt"),
            Self::MaxToleranceBps => f.write_str("maxToleranceBps"),
            one_word => f.write_str(&format!("{one_word:?}").to_lowercase()),
        }
    }
}

impl Serialize for Rule {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl Rule {
    /// A refusal for the state of the wallet, which no grant's terms decide.
    pub fn denies(self, wallet: Address, cause: &str) -> Error {
        Code::PolicyDenied
            .because(format!("wallet: {wallet} {cause}"))
            .with_details(json!({ "field": "wallet", "rule": self }))
    }
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Breach {
    pub rule: Rule,
    pub message: String,
    #[serde(flatten)]
    pub budget: Option<Shortfall>,
}

/// In base units, or in dollars.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Shortfall {
    pub asset: Unit,
    #[serde(skip_serializing_if = "BudgetKind::is_spend")]
    pub kind: BudgetKind,
    pub needed: Limit,
    pub left: Limit,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Breaches {
    listed: Vec<Breach>,
    /// The messages of the others.
    unlisted: BTreeSet<String>,
}

impl Breaches {
    pub fn add(&mut self, rule: Rule, message: String) {
        self.push(Breach { rule, message, budget: None });
    }

    pub fn push(&mut self, breach: Breach) {
        let of_rule = self.listed.iter().filter(|listed| listed.rule == breach.rule).count();
        match self.listed.contains(&breach) {
            true => {}
            false if of_rule < BREACHES_PER_RULE => self.listed.push(breach),
            false => _ = self.unlisted.insert(breach.message),
        }
    }

    pub fn first(&self) -> Option<&Breach> {
        self.listed.first()
    }

    pub fn includes(&self, rule: Rule) -> bool {
        self.listed.iter().any(|breach| breach.rule == rule)
    }

    /// How far the grant is from covering the Build: by the rules other than a budget's size, and then by all.
    pub fn distance(&self) -> (usize, usize) {
        let others = self
            .listed
            .iter()
            .filter(|breach| !matches!(breach.rule, Rule::PerCommit(_) | Rule::PerWindow(_)));
        (others.count(), self.listed.len())
    }

    pub fn reason(&self, between: &str) -> String {
        let sentences = self.listed.iter().enumerate().map(|(index, breach)| match index {
            0 => breach.message.clone(),
            _ => format!("Also the rule {}: {}", breach.rule, breach.message),
        });
        let rest = (!self.unlisted.is_empty())
            .then(|| format!("And {} more like these", self.unlisted.len()));
        Vec::from_iter(sentences.chain(rest)).join(between)
    }

    /// Passes if there is none.
    pub fn refuse(self, grant: &str) -> Result<(), Error> {
        if self.listed.is_empty() { Ok(()) } else { Err(self.into_error(grant)) }
    }

    pub fn into_error(self, grant: &str) -> Error {
        let rule = self.first().map_or(Rule::Grants, |first| first.rule);
        let budget = self.first().and_then(|first| first.budget.as_ref());
        let mut details = budget.map_or(json!({}), |budget| json!(budget));
        (details["grant"], details["rule"]) = (json!(grant), json!(rule));
        details["broken"] = json!(self.listed);
        let message =
            format!("the rule {rule} of the grant {grant} refuses it: {}", self.reason(". "));
        Code::PolicyDenied.because(message).with_details(details)
    }
}
