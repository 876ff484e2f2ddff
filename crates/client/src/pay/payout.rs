//! A row with its reference, and where it stands.

use std::fmt;

use lockgate_core::{
    action::{Action, Funds, Verdict},
    reference::Reference,
};
use serde::Serialize;

use super::rows::Row;
use crate::show;

#[derive(Clone)]
pub struct Payout {
    pub row: Row,
    pub reference: Reference,
    /// Its number among the list's payments to its payee, from 1. Those are committed in that order.
    pub number: usize,
    pub standing: Standing,
}

#[derive(Clone)]
pub enum Standing {
    Due,
    /// This run did not commit it, and says why.
    Refused(String),
    /// A commit may have been recorded.
    InDoubt(String),
    /// An earlier run committed it.
    Earlier(Box<Action>),
    Committed(Box<Action>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Paid,
    PaidBefore,
    Open,
    Held,
    Unpaid,
    Unknown,
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

pub fn funds(action: &Action) -> Option<Funds> {
    action.outcome.as_ref()?.funds
}

impl Payout {
    pub fn is_due(&self) -> bool {
        matches!(self.standing, Standing::Due)
    }

    pub fn action(&self) -> Option<&Action> {
        match &self.standing {
            Standing::Earlier(action) | Standing::Committed(action) => Some(action),
            _ => None,
        }
    }

    pub fn status(&self) -> Status {
        let action = match &self.standing {
            Standing::Due | Standing::Refused(_) => return Status::Unpaid,
            Standing::InDoubt(_) => return Status::Unknown,
            Standing::Earlier(action) | Standing::Committed(action) => action,
        };
        match funds(action) {
            _ if action.state.is_open() && action.held.is_some() => Status::Held,
            _ if action.state.is_open() => Status::Open,
            Some(Funds::Moved) if matches!(self.standing, Standing::Earlier(_)) => {
                Status::PaidBefore
            }
            Some(Funds::Moved) => Status::Paid,
            Some(Funds::NotMoved) => Status::Unpaid,
            _ => Status::Unknown,
        }
    }

    /// It was paid, and not as simulated.
    pub fn differs(&self) -> bool {
        let outcome = self.action().and_then(|action| action.outcome.as_ref());
        outcome.is_some_and(|one| {
            one.funds == Some(Funds::Moved) && one.verdict == Some(Verdict::Differs)
        })
    }

    /// Why it is not simply paid.
    pub fn note(&self) -> Option<String> {
        if let Standing::Refused(cause) | Standing::InDoubt(cause) = &self.standing {
            return Some(cause.clone());
        }
        let action = self.action()?;
        match self.status() {
            Status::Held => Some(action.held.as_ref()?.reason.replace('\n', "; ")),
            Status::Open => Some(show::awaited(action)),
            Status::Unpaid | Status::Unknown => action.outcome.as_ref()?.reason.clone(),
            _ if self.differs() => Some(format!(
                "not as simulated: {}",
                action.outcome.as_ref()?.differences.join("; ")
            )),
            Status::Paid | Status::PaidBefore => None,
        }
    }
}
