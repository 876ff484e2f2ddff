//! An Action's state and outcome, derived from what the chain shows.

use serde::{Deserialize, Serialize};

use super::{
    ActionRecord, ActionResult, ActionState, Leg, LegOutcome, LegStatus, ReportedStatus, leg_id,
    record::Actual,
};
use crate::{Amount, Timestamp, evidence::Effects};

/// What the chain shows for one transaction id that was reported for one leg.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Sighting {
    pub leg: usize,
    pub reported_id: String,
    /// The transaction that took its nonce.
    pub replaced_by: Option<String>,
    /// Remembered, since a node forgets a transaction that was replaced.
    pub nonce: Option<u64>,
    pub seen: Seen,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Seen {
    Unseen,
    /// It is not this leg.
    Mismatch(String),
    /// It waits to be mined.
    Pending,
    /// It was mined and may hold the leg, but the node cannot show that.
    Unverified(String),
    /// It can never land.
    Cancelled(String),
    Included(Inclusion),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Inclusion {
    pub block: u64,
    /// While this block stands, so does the verdict. `None` where it must be made anew.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub block_hash: Option<String>,
    /// Its place in the block, where the node tells.
    pub index: Option<u64>,
    pub is_final: bool,
    pub failure: Option<String>,
    /// The chain undid it. Any other failure is only a contract's word, and funds may have moved all the same.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_reverted: bool,
    pub gas_used: Option<Amount>,
    pub fee: Option<Amount>,
    /// What the wallet changed, within what is allowed.
    pub note: Option<String>,
}

impl Sighting {
    pub fn unseen(leg: usize, reported_id: String) -> Self {
        Self { leg, reported_id, replaced_by: None, nonce: None, seen: Seen::Unseen }
    }

    pub fn current_id(&self) -> &str {
        self.replaced_by.as_deref().unwrap_or(&self.reported_id)
    }
}

impl Seen {
    /// Whatever may still land outweighs what cannot.
    pub(super) fn weight(&self) -> u8 {
        match self {
            Self::Mismatch(_) => 0,
            Self::Cancelled(_) => 1,
            Self::Unseen => 2,
            Self::Included(Inclusion { failure: Some(_), .. }) => 3,
            Self::Pending => 4,
            Self::Unverified(_) => 5,
            Self::Included(_) => 6,
        }
    }
}

impl Leg {
    pub fn inclusion(&self) -> Option<&Inclusion> {
        match &self.best()?.seen {
            Seen::Included(inclusion) => Some(inclusion),
            _ => None,
        }
    }

    pub fn status(&self) -> LegStatus {
        match self.best().map(|sighting| &sighting.seen) {
            None if self
                .report
                .as_ref()
                .is_some_and(|report| report.status == ReportedStatus::Skipped) =>
            {
                LegStatus::Skipped
            }
            None if self.report.is_some() => LegStatus::NotSent,
            None => LegStatus::Waiting,
            Some(Seen::Unseen | Seen::Pending) => LegStatus::Submitted,
            Some(Seen::Mismatch(_)) => LegStatus::Mismatch,
            Some(Seen::Unverified(_)) => LegStatus::Unverified,
            Some(Seen::Cancelled(_)) => LegStatus::Cancelled,
            Some(Seen::Included(Inclusion { is_final: false, .. })) => LegStatus::Mined,
            Some(Seen::Included(Inclusion { failure: Some(_), .. })) => LegStatus::Failed,
            Some(Seen::Included(_)) => LegStatus::Succeeded,
        }
    }

    pub(super) fn is_in_flight(&self) -> bool {
        matches!(self.status(), LegStatus::Submitted | LegStatus::Mined | LegStatus::Unverified)
    }

    pub(super) fn has_gone_wrong(&self) -> bool {
        matches!(
            self.status(),
            LegStatus::Skipped | LegStatus::NotSent | LegStatus::Mismatch | LegStatus::Cancelled
        ) || self.inclusion().is_some_and(|inclusion| inclusion.failure.is_some())
    }

    fn outcome(&self, index: usize) -> LegOutcome {
        let reason = match self.best().map(|sighting| &sighting.seen) {
            Some(Seen::Mismatch(reason) | Seen::Unverified(reason) | Seen::Cancelled(reason)) => {
                Some(reason.clone())
            }
            Some(Seen::Included(inclusion)) => inclusion.failure.clone(),
            Some(Seen::Unseen | Seen::Pending) => None,
            None => self.report.as_ref().map(|report| match &report.reason {
                Some(reason) => format!("not sent: {}", crate::text::inert(reason, 1000)),
                None => "the wallet did not send it".to_owned(),
            }),
        };
        let inclusion = self.inclusion();
        let attempts: Vec<_> = self
            .displaced
            .iter()
            .chain(self.sightings.iter().map(|sighting| &sighting.reported_id))
            .cloned()
            .collect();
        LegOutcome {
            id: leg_id(index),
            attempts: if attempts.len() > 1 || !self.displaced.is_empty() {
                attempts
            } else {
                vec![]
            },
            status: self.status(),
            transaction_id: self.best().map(|sighting| sighting.current_id().to_owned()),
            block: inclusion.map(|inclusion| inclusion.block),
            gas_used: inclusion.and_then(|inclusion| inclusion.gas_used),
            fee: inclusion.and_then(|inclusion| inclusion.fee),
            note: inclusion.and_then(|inclusion| inclusion.note.clone()),
            reason,
        }
    }
}

impl ActionRecord {
    /// The record after these sightings and at this time. With no sightings, this is how an Action expires.
    pub fn observed(&self, sightings: Vec<Sighting>, now: Timestamp) -> Self {
        let mut next = self.clone();
        for sighting in sightings {
            let mut known =
                next.legs.get_mut(sighting.leg).into_iter().flat_map(|leg| &mut leg.sightings);
            if let Some(known) = known.find(|known| known.reported_id == sighting.reported_id) {
                *known = sighting;
            }
        }
        next.part_twins();
        next.carry_on();
        if next.legs != self.legs {
            next.actual = None;
        }
        next.settled(now)
    }

    /// Two equal legs can share a transaction only if it was reported for both, as a batch is. One that merely
    /// took a leg's nonce was sent for the other leg.
    fn part_twins(&mut self) {
        let all: Vec<Sighting> = self.legs.iter().flat_map(|leg| leg.sightings.clone()).collect();
        for sighting in self.legs.iter_mut().flat_map(|leg| &mut leg.sightings) {
            let Seen::Included(Inclusion { is_final, .. }) = sighting.seen else { continue };
            let has_first_claim =
                |other: &&Sighting| other.replaced_by.is_none() || other.leg < sighting.leg;
            let is_taken = sighting.replaced_by.is_some()
                && all.iter().filter(has_first_claim).any(|other| {
                    other.leg != sighting.leg
                        && other.reported_id != sighting.reported_id
                        && other.current_id() == sighting.current_id()
                        && !all.iter().any(|own| {
                            own.leg == sighting.leg && own.reported_id == other.reported_id
                        })
                        && self.action.request.are_twins(sighting.leg, other.leg)
                });
            if is_taken {
                sighting.seen = if is_final {
                    Seen::Cancelled("another leg was sent under its nonce".to_owned())
                } else {
                    Seen::Unseen
                };
            }
        }
    }

    /// Whether the mined legs are final and must be [`measured`](Self::measured) before the Action can end.
    pub fn awaits_measurement(&self) -> bool {
        self.actual.is_none()
            && !self.is_in_flight()
            && self.legs.iter().any(|leg| leg.inclusion().is_some())
    }

    /// `actual` is `None` when the node cannot show the effects.
    pub fn measured(mut self, actual: Option<Effects>, now: Timestamp) -> Self {
        self.actual = Some(actual.map_or(Actual::Unverifiable, Actual::Measured));
        self.settled(now)
    }

    fn settled(mut self, now: Timestamp) -> Self {
        if self.abandoned.is_some() {
            return self;
        }
        let legs: Vec<_> =
            self.legs.iter().enumerate().map(|(index, leg)| leg.outcome(index)).collect();
        let (state, reason) = self.state(&legs, now);
        self.action.state = state;
        self.action.queued &= state.is_open();
        self.action.held = self.action.held.filter(|_| state.is_open());
        self.action.signer_failure.take_if(|_| state == ActionState::Completed);
        let has_news =
            self.legs.iter().any(|leg| leg.report.is_some()) || state == ActionState::Failed;
        self.action.outcome = has_news.then(|| self.outcome(legs, reason));
        self
    }

    fn state(&self, legs: &[LegOutcome], now: Timestamp) -> (ActionState, Option<String>) {
        match self.action.result {
            Some(ActionResult::Rejected { .. }) => return (ActionState::Rejected, None),
            Some(ActionResult::Signed { .. }) if !self.is_hosted => {
                return (ActionState::Completed, None);
            }
            _ if !self.withheld.is_empty() => return (ActionState::Completed, None),
            _ if self.is_in_flight() || self.awaits_measurement() => {
                return (ActionState::Submitted, self.doubt());
            }
            _ => {}
        }
        if let Some(wrong) = self.legs.iter().position(Leg::has_gone_wrong) {
            let wallet_failed = self
                .legs
                .iter()
                .flat_map(|leg| &leg.report)
                .any(|report| report.status == ReportedStatus::Failed);
            let state = if self.is_signed() || wallet_failed {
                ActionState::Failed
            } else {
                ActionState::Rejected
            };
            return (
                state,
                legs[wrong].reason.as_ref().map(|reason| format!("{}: {reason}", legs[wrong].id)),
            );
        }
        if !legs.is_empty() && legs.iter().all(|leg| leg.status == LegStatus::Succeeded) {
            let places = self
                .legs
                .iter()
                .filter_map(Leg::inclusion)
                .map(|inclusion| (inclusion.block, inclusion.index));
            return if places.is_sorted() {
                (ActionState::Completed, None)
            } else {
                (ActionState::Failed, Some("the legs were mined out of order".to_owned()))
            };
        }
        if let Some(doubt) = self.doubt() {
            return (ActionState::Failed, Some(doubt));
        }
        if !self.action.queued && now >= self.action.expires_at {
            return (ActionState::Expired, Some("not every leg was sent in time".to_owned()));
        }
        (if self.is_signed() { ActionState::Submitted } else { ActionState::Pending }, None)
    }
}
