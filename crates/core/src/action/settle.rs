//! An Action's state, derived from its legs and the time.

use super::{
    ActionRecord, ActionState, Execution, Inclusion, Leg, LegReport, LegStatus, ReportedStatus,
    Seen, Sighting, intervene::GIVEN_UP, leg_id,
};
use crate::{Awaited, Timestamp};

impl ActionRecord {
    pub(super) fn take_sightings(&mut self, sightings: Vec<Sighting>) {
        let before = Vec::from_iter(self.legs.iter().map(|leg| leg.sightings.clone()));
        for sighting in sightings {
            let mut known =
                self.legs.get_mut(sighting.leg).into_iter().flat_map(|leg| &mut leg.sightings);
            if let Some(known) = known.find(|known| known.reported_id == sighting.reported_id) {
                *known = sighting;
            }
        }
        self.part_twins();
        if matches!(self.execution, Execution::Hosted { .. }) {
            self.carry_on_after_failure();
        }
        // On an Action that has ended, it stays to say why the transaction never landed.
        if !self.legs.iter().any(Leg::is_untaken) {
            self.execution.send_failure().map(Option::take);
        }
        if self.legs.iter().map(|leg| &leg.sightings).ne(&before) {
            self.actual = None;
        }
    }

    /// Two equal legs can share a transaction only if it was reported for both, as a batch is. One that merely
    /// took a leg's place was sent for the other leg.
    fn part_twins(&mut self) {
        let all: Vec<Sighting> = self.legs.iter().flat_map(|leg| leg.sightings.clone()).collect();
        let call = |leg: &Leg| leg.call.evm().map(|call| (call.to, call.value, call.data.clone()));
        let calls = Vec::from_iter(self.legs.iter().map(call));
        for sighting in self.legs.iter_mut().flat_map(|leg| &mut leg.sightings) {
            let Seen::Included(Inclusion { is_final, .. }) = sighting.seen else { continue };
            let has_first_claim =
                |other: &&Sighting| other.replaced_by.is_none() || other.leg < sighting.leg;
            let is_taken = sighting.replaced_by.is_some()
                && all.iter().filter(has_first_claim).any(|other| {
                    other.current_id() == sighting.current_id()
                        && calls.get(other.leg) == calls.get(sighting.leg)
                        && !all.iter().any(|own| {
                            own.leg == sighting.leg && own.reported_id == other.reported_id
                        })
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

    /// A leg that another of ours displaced is signed anew. After any other that failed, the rest is skipped.
    fn carry_on_after_failure(&mut self) {
        let (is_withdrawn, is_batch) = (self.is_withdrawn(), self.batch().is_some());
        let mut legs = self.legs.iter_mut().enumerate();
        let Some((wrong, leg)) = legs.find(|(_, leg)| leg.has_gone_wrong()) else { return };
        let later = Vec::from_iter(legs);
        let is_last_sent = is_batch || later.iter().all(|(_, leg)| leg.report.is_none());
        if leg.is_displaced() && is_last_sent && !is_withdrawn {
            leg.displaced.extend(leg.signed.drain(..).map(|signed| signed.id));
            for leg in later.into_iter().map(|(_, leg)| leg).chain([leg]) {
                (leg.report, leg.asked, leg.sightings) = (None, None, vec![]);
            }
        } else if !leg.is_in_flight() {
            let reason = format!("skipped, as {} did not succeed", leg_id(wrong));
            for (index, leg) in later {
                let skipped =
                    || LegReport::new(index, ReportedStatus::Skipped, Some(reason.clone()));
                leg.report.get_or_insert_with(skipped);
            }
        }
    }

    pub(super) fn settle(&mut self, now: Timestamp) {
        self.state = self.state_at(now);
        let is_unobserved = self.state.is_open() && self.awaited == Some(Awaited::Outage);
        if self.leg_to_sign().is_none() && !is_unobserved {
            self.awaited = None;
        }
        self.tell_outcome();
    }

    fn state_at(&self, now: Timestamp) -> ActionState {
        let reports = || self.legs.iter().filter_map(|leg| leg.report.as_ref());
        if self.halts.abandoned.is_some() || self.is_given_up() {
            ActionState::Failed
        } else if self.halts.rejected.is_some() {
            ActionState::Rejected
        } else if !self.handed_out().is_empty() {
            ActionState::Completed
        } else if self.is_in_flight() || self.awaits_measurement() {
            ActionState::Submitted
        } else if self.legs.iter().any(Leg::has_gone_wrong) {
            let has_failed = reports().any(|report| report.status == ReportedStatus::Failed);
            if self.is_signed() || has_failed { ActionState::Failed } else { ActionState::Rejected }
        } else if self.legs.iter().all(|leg| leg.status() == LegStatus::Succeeded) {
            let mined = self.legs.iter().filter_map(Leg::inclusion);
            let is_in_order = mined.map(|mined| (mined.block, mined.index)).is_sorted();
            if is_in_order { ActionState::Completed } else { ActionState::Failed }
        } else if self.is_withdrawn() {
            ActionState::Failed
        } else if self.baseline.is_some() && now >= self.expires_at {
            ActionState::Expired
        } else if self.is_signed() {
            ActionState::Submitted
        } else {
            ActionState::Pending
        }
    }

    /// Why it is in its state, where the state alone does not say.
    pub(super) fn cause(&self) -> Option<String> {
        let halts = &self.halts;
        let withdrawal = halts.withdrawn.clone();
        let withdrawal = withdrawal.filter(|_| self.legs.iter().any(|leg| leg.report.is_none()));
        let wrong = self.legs.iter().enumerate().find(|(_, leg)| leg.has_gone_wrong());
        let wrong = wrong.and_then(|(index, leg)| {
            let reason = self.outcome_of(index, leg).reason?;
            Some(if self.batch().is_some() {
                reason
            } else {
                format!("{}: {reason}", leg_id(index))
            })
        });
        match self.state {
            ActionState::Pending | ActionState::Completed => None,
            ActionState::Submitted => withdrawal,
            ActionState::Expired => Some("not every leg was sent in time".to_owned()),
            ActionState::Failed if self.is_given_up() => Some(GIVEN_UP.to_owned()),
            ActionState::Rejected if self.is_stopped_by_owner() => halts.withdrawn.clone(),
            ActionState::Rejected if halts.rejected.is_some() => Some("it was rejected".to_owned()),
            ActionState::Rejected | ActionState::Failed => (halts.abandoned.clone().or(wrong))
                .or(withdrawal)
                .or_else(|| Some("the legs were mined out of order".to_owned())),
        }
    }
}
