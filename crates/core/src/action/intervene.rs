//! What an owner can do about an Action that is not getting anywhere. None of it decides a payment that is signed: a
//! cancellation or a higher fee competes for the same place, and the chain takes one version.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{ActionRecord, ActionResult, Event, Execution, Leg, LegStatus, Transition};
use crate::{Code, Result, Timestamp, TokenId, limits, policy::Authority, submission::Signed};

pub(super) const CANCELLED: &str = "the owner cancelled it";
pub(super) const GIVEN_UP: &str = "the owner gave up waiting for it";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Intervention {
    Cancel,
    SpeedUp,
    GiveUp,
}

impl Leg {
    /// We have signed it, it has not landed, and another transaction can take its place.
    pub fn is_replaceable(&self) -> bool {
        let is_taken = self.sightings.iter().any(|sighting| sighting.replaced_by.is_some());
        self.status() == LegStatus::Submitted && self.place().is_some() && !is_taken
    }

    /// The owner wants it not to land, so it is never sent again.
    pub fn is_being_cancelled(&self) -> bool {
        self.asked == Some(Intervention::Cancel) || !self.cancellations.is_empty()
    }

    /// All that we have signed for its place, oldest first. Each pays more than the one before it.
    pub fn bids(&self) -> impl DoubleEndedIterator<Item = &Signed> {
        self.signed.iter().chain(&self.cancellations)
    }

    /// What to hand to a node, newest first. The older ones matter when it will not take the newest.
    pub fn to_send(&self) -> Vec<&Signed> {
        match self.is_being_cancelled() {
            true => self.cancellations.iter().rev().filter(|_| self.is_replaceable()).collect(),
            false => self.missing_at_node().collect(),
        }
    }

    /// It was reported, and the chain has not shown what it did.
    fn is_unconfirmed(&self) -> bool {
        matches!(self.status(), LegStatus::Submitted | LegStatus::Unverified)
    }
}

impl ActionRecord {
    /// `is_last` says that no Action of its Build comes after it.
    pub fn intervene(
        &self,
        asked: Intervention,
        is_last: bool,
        now: Timestamp,
    ) -> Result<Transition<'_>> {
        let done = match asked {
            _ if !self.state.is_open() => Err(format!("this Action has ended as {}", self.state)),
            Intervention::Cancel => self.cancel(is_last, now),
            Intervention::SpeedUp => self.speed_up(),
            Intervention::GiveUp => self.give_up(now),
        };
        let mut next = done.map_err(|cause| Code::ResultMismatch.at("id", cause))?;
        next.events.insert(0, Event::Intervened(asked));
        Ok(next)
    }

    fn cancel(&self, is_last: bool, now: Timestamp) -> Result<Transition<'_>, String> {
        // Once it can no longer be sped up, nothing else frees the wallet's line.
        if self.terms.changes_delegate && self.speed_up().is_ok() {
            return Err("its authorization is signed, and anyone could still apply that after a cancellation; \
                        speed it up, and then change it back".into());
        }
        let next = match self.ask_signer(Intervention::Cancel) {
            Err(_) if self.has_something_to_sign() || !is_last || self.route.is_some() => {
                self.transition()
            }
            asked => asked?,
        };
        Ok(next.stop_for_owner(CANCELLED, now))
    }

    fn speed_up(&self) -> Result<Transition<'_>, String> {
        match self.withdrawal() {
            Some(cause) => Err(format!("it is not sped up, since {cause}")),
            None if *self.authority() == Authority::SafeOwners => {
                Err("it waits for the Safe's owners, and whoever executes it sets its fee"
                    .to_owned())
            }
            None => self.ask_signer(Intervention::SpeedUp),
        }
    }

    fn ask_signer(&self, asked: Intervention) -> Result<Transition<'_>, String> {
        let is_hosted = matches!(self.execution, Execution::Hosted { .. });
        // A cancellation's versions are counted apart, so that a leg which was often raised can still be cancelled.
        let versions = |leg: &Leg| match asked {
            Intervention::Cancel => leg.cancellations.len(),
            _ => leg.signed.len(),
        };
        let mut next = self.transition();
        for leg in next.to.legs.iter_mut().filter(|leg| is_hosted && leg.is_replaceable()) {
            if versions(leg) >= limits::IDS_PER_LEG {
                return Err(format!("it has had {} versions, which is the limit", versions(leg)));
            }
            leg.asked = Some(asked);
        }
        match is_hosted && self.legs.iter().any(Leg::is_replaceable) {
            true => Ok(next.note_signer(None)),
            false => Err(self.why_irreplaceable().to_owned()),
        }
    }

    fn why_irreplaceable(&self) -> &'static str {
        match self.legs.iter().find(|leg| leg.status() == LegStatus::Submitted) {
            None if self.is_in_flight() || self.awaits_measurement() => "it is in a block already",
            None => "no transaction of it waits to be mined",
            Some(_) if !self.is_sent_by_us() => {
                "the wallet sent it, so only the wallet can replace it. If it never lands, the owner can give up on it"
            }
            Some(leg) if leg.place().is_none() => {
                "a Solana transaction cannot be replaced: it lands, or expires with its blockhash"
            }
            Some(_) => {
                "another transaction has taken its nonce, and the Action ends when that is final"
            }
        }
    }

    fn give_up(&self, now: Timestamp) -> Result<Transition<'_>, String> {
        // To cancel a document takes the same paymaster, or the same owners, that it waits for.
        if self.is_sent_by_us() && self.document().is_none() {
            return Err("this server sends it, and follows it to its end; cancel it instead".into());
        }
        if !self.legs.iter().any(Leg::is_unconfirmed) {
            return Err("no transaction that was reported for it is waiting to land".into());
        }
        let mut next = self.transition();
        next.to.halts.given_up_at = Some(now);
        Ok(next.stop_for_owner(GIVEN_UP, now).settle(now))
    }

    /// The part of a token's report that counts. Once the owner has stopped the Action, only the committer's decline
    /// does: another's would put its funds in doubt for good. What was sent is always heard.
    pub fn heard_from(&self, token: &TokenId, result: ActionResult) -> Result<ActionResult> {
        let Some(committer) = self.halts.taken_from.as_ref().filter(|one| *one != token) else {
            return Ok(result);
        };
        result.without_declines().ok_or_else(|| {
            let cause = format!(
                "the owner has stopped this Action, and only the token that committed it, {committer}, can say that its wallet declined"
            );
            Code::ResultMismatch.at("result", cause)
        })
    }

    /// Whatever the chain makes of it, nothing may follow from it.
    pub fn is_stopped_by_owner(&self) -> bool {
        self.halts.taken_from.is_some()
    }

    /// The owner waits no longer, and nothing of it is about to be final.
    pub(super) fn is_given_up(&self) -> bool {
        self.halts.given_up_at.is_some()
            && self.legs.iter().any(Leg::is_unconfirmed)
            && !self.legs.iter().any(|leg| leg.status() == LegStatus::Mined)
    }

    /// It has ended, and is still looked for on chain.
    pub fn may_land_late(&self, now: Timestamp) -> bool {
        let is_in_time = |at| now < at + limits::GIVEN_UP_SECONDS;
        self.is_given_up() && self.halts.given_up_at.is_some_and(is_in_time)
    }
}

impl Transition<'_> {
    fn stop_for_owner(mut self, cause: &str, now: Timestamp) -> Self {
        self.to.halts.taken_from.get_or_insert_with(|| self.from.actor.clone());
        self.withdraw(cause, now)
    }

    pub(crate) fn add_cancellation(mut self, index: usize, signed: Signed) -> Self {
        let Some(leg) = self.to.legs.get_mut(index) else { return self };
        self.events.push(Event::SignedCancellation(signed.id.clone()));
        leg.cancellations.push(signed);
        leg.asked = None;
        self.after_signing()
    }

    /// Says why the signer will not do what the owner asked. A leg that was to be cancelled is still not sent again.
    pub fn refuse_intervention(mut self, index: usize, cause: &str) -> Self {
        let Some(leg) = self.to.legs.get_mut(index) else { return self };
        let undone = match leg.asked.take_if(|asked| *asked == Intervention::SpeedUp) {
            Some(_) => super::transition::UNRAISED,
            None => "it is not cancelled yet",
        };
        self.note_signer(Some(format!("{undone}: {cause}")))
    }
}
