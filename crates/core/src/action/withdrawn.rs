//! Ending an Action whose token was revoked or whose wallet was locked. No node is needed for that.

use super::ActionRecord;
use crate::{Timestamp, policy::Authority};

const DOUBT: &str = "a wallet that had read the request may have sent it, or may still; look at its history before you pay again";

impl ActionRecord {
    /// Whether anyone could yet sign a part of it. A leg that has gone wrong may come right with a reorganisation.
    pub fn has_something_to_sign(&self) -> bool {
        self.action.state.is_open() && self.withdrawn.is_none() && self.has_unreported_part()
    }

    fn has_unreported_part(&self) -> bool {
        self.legs.is_empty() || self.legs.iter().any(|leg| leg.report.is_none())
    }

    /// Nothing more of it is signed or offered. What is signed is still followed, and so is a wallet's late report.
    pub fn withdrawn(&self, cause: &str, now: Timestamp) -> Self {
        let withdrawn = self.withdrawn.clone().or_else(|| Some(cause.to_owned()));
        let record = Self { withdrawn, ..self.clone() };
        match &self.authority {
            _ if !self.has_something_to_sign() => record,
            _ if self.action.queued => record.abandoned(format!("skipped: {cause}")),
            Authority::Held { .. } => record.abandoned(format!("not signed: {cause}")),
            Authority::Grant { .. } | Authority::Owner => record.stopped(cause.to_owned(), now),
            // Its legs stay unreported, since only the wallet knows what became of them.
            Authority::KeyHolder => record.observed(vec![], now),
        }
    }

    /// Why a withdrawn Action ends with a part that its wallet has not reported.
    pub(super) fn doubt(&self) -> Option<String> {
        let cause = self.withdrawn.as_ref().filter(|_| self.has_unreported_part());
        cause.map(|cause| format!("{cause}; {DOUBT}"))
    }
}
