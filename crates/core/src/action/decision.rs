//! Who proposed an Action, and what people have decided about it.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{ActionRecord, Event, Execution, Transition};
use crate::{
    Person, Timestamp, Who,
    policy::{Authority, Quorum},
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Decision {
    pub kind: DecisionKind,
    pub by: Who,
    pub at: Timestamp,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum DecisionKind {
    Approved,
    /// An approval that no longer counts: its person's own token ended while the Action was held.
    Lapsed,
    /// While it was held.
    Rejected,
    Cancelled,
}

impl ActionRecord {
    /// An earlier release recorded none.
    pub fn proposer(&self) -> Option<&Who> {
        self.terms.proposer.as_ref()
    }

    pub fn approvers(&self) -> impl Iterator<Item = &Who> {
        let approvals = self.decisions.iter().filter(|one| one.kind == DecisionKind::Approved);
        approvals.map(|approval| &approval.by)
    }

    /// Its [actor](Self::actor), if that has proposed it or decided on it.
    pub fn known_actor(&self) -> Option<&Who> {
        let mut known = self.decisions.iter().map(|one| &one.by).chain(self.proposer());
        known.find(|who| who.token == self.actor)
    }
}

impl Transition<'_> {
    /// Each person's approval is kept once, and of the other kinds only the first.
    pub fn decided(mut self, kind: DecisionKind, by: Who, at: Timestamp) -> Self {
        let is_approval = kind == DecisionKind::Approved;
        self.events.extend(is_approval.then_some(Event::Approved));
        self = self.by(&by.token);
        let repeats =
            |one: &Decision| one.kind == kind && (!is_approval || one.by.is_same_person(&by));
        if !self.decisions.iter().any(repeats) {
            self.to.decisions.push(Decision { kind, by, at });
        }
        self
    }

    /// Keeps in force only the approvals of those who are still `able` to give one.
    pub fn lapsing(mut self, able: &[Person]) -> Self {
        for decision in &mut self.to.decisions {
            if decision.kind == DecisionKind::Approved && !decision.by.is_among(able) {
                decision.kind = DecisionKind::Lapsed;
            }
        }
        self
    }

    /// Shows how many people a held Action needs now.
    pub fn needing(mut self, needed: Quorum) -> Self {
        if let Execution::Hosted { authority, .. } | Execution::Venue { authority, .. } =
            &mut self.to.execution
            && let Authority::Held { approvals, .. } = authority
        {
            *approvals = needed;
        }
        self
    }
}
