//! An Action as callers see it, and what it offers them.

use super::{Action, ActionRecord, ActionResult, Execution, Leg, Request};
use crate::Timestamp;

impl ActionRecord {
    /// What callers see.
    pub fn action(&self) -> Action {
        let (signer_failure, send_failure) = match &self.execution {
            Execution::WalletSends { .. } => (&None, &None),
            Execution::WalletSigns { send_failure, .. } => (&None, send_failure),
            Execution::Hosted { signer_failure, send_failure, .. } => {
                (signer_failure, send_failure)
            }
            Execution::Venue { signer_failure, .. } => (signer_failure, &None),
        };
        Action {
            id: self.id().clone(),
            revision: self.revision,
            state: self.state,
            request: Request::of(self, |_| true),
            result: self.result(),
            created_at: self.terms.created_at,
            expires_at: self.expires_at,
            digest: self.digest().clone(),
            wallet: self.wallet(),
            references: self.references().clone(),
            proposed_by: self.proposer().cloned(),
            decisions: self.decisions.clone(),
            repeats: self.terms.repeats.clone(),
            review_url: None,
            queued: self.is_queued(),
            held: self.held(),
            waits_for: self.waits_for(),
            signer_failure: signer_failure.clone(),
            send_failure: send_failure.clone(),
            outcome: self.outcome.clone(),
            continuing: self.due_route().is_some(),
            continuation: self.continuation.clone(),
        }
    }

    fn result(&self) -> Option<ActionResult> {
        match (&self.halts.rejected, &self.execution) {
            (Some(reason), _) => Some(ActionResult::Rejected { reason: reason.clone() }),
            (_, Execution::WalletSigns { outputs, .. }) => {
                (!outputs.is_empty()).then(|| ActionResult::Signed { outputs: outputs.clone() })
            }
            _ => {
                let legs = self.followed_legs().iter().filter_map(|leg| leg.report.clone());
                let legs = Vec::from_iter(legs);
                (!legs.is_empty()).then_some(ActionResult::Submitted { legs })
            }
        }
    }

    /// Whether the key holder has something to do now.
    pub fn is_on_offer(&self, now: Timestamp) -> bool {
        // Once a leg has overtaken another, the Action can only fail.
        let is_in_order = self.legs.iter().map(|leg| leg.report.is_none()).is_sorted();
        self.is_for_key_holder()
            && self.has_something_to_sign()
            && !self.is_queued()
            && now < self.expires_at
            && is_in_order
            && !self.legs.iter().any(Leg::has_gone_wrong)
    }

    /// The request without any leg that was already reported, while it is on offer.
    pub fn open_request(&self, now: Timestamp) -> Option<Request> {
        self.is_on_offer(now).then(|| Request::of(self, |leg| leg.report.is_none()))
    }
}
