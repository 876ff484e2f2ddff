//! Ending an Action whose token was revoked or whose wallet was locked. No node is needed for that.

use super::{ActionRecord, Leg, ReportedStatus};
use crate::{Timestamp, policy::Authority};

const DOUBT: &str = "a wallet that had read the request may still send it, so look at its history before you pay again";

impl ActionRecord {
    /// Whether anyone could yet sign a part of it.
    pub fn has_something_to_sign(&self) -> bool {
        let is_unreported = |leg: &Leg| leg.report.is_none();
        self.action.state.is_open()
            && (self.legs.is_empty() || self.legs.iter().any(is_unreported))
            && !self.legs.iter().any(Leg::has_gone_wrong)
    }

    /// Nothing more of it is signed or offered. What is signed is still followed, and so is a wallet's late report.
    pub fn withdrawn(&self, cause: &str, now: Timestamp) -> Self {
        let record = Self { is_withdrawn: true, ..self.clone() };
        if record.has_something_to_sign() { record.ended(cause, now) } else { record }
    }

    fn ended(&self, cause: &str, now: Timestamp) -> Self {
        match &self.authority {
            _ if self.action.queued => self.abandoned(format!("skipped: {cause}")),
            Authority::Held { .. } => self.abandoned(format!("not signed: {cause}")),
            Authority::Grant { .. } | Authority::Owner => self.stopped(cause.to_owned(), now),
            Authority::KeyHolder if self.legs.is_empty() => {
                self.abandoned(format!("{cause}; {DOUBT}"))
            }
            Authority::KeyHolder => {
                let mut next = self.clone();
                // On each, so that a late report of one leg does not put the next on offer.
                for index in (0..self.legs.len()).filter(|index| self.legs[*index].report.is_none())
                {
                    next.write_report(
                        index,
                        ReportedStatus::Failed,
                        None,
                        Some(format!("{cause}; {DOUBT}")),
                    );
                }
                next.observed(vec![], now)
            }
        }
    }
}
