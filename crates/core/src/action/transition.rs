//! Every way in which an Action changes, but for a [wallet's report](super::report) and the [owner's word](super::intervene).

use std::ops::Deref;

use super::{
    Action, ActionRecord, ActionState, Actual, Continuation, Execution, Intervention, LegCall,
    LegReport, MeasuredBlock, Offer, ReportedStatus, RouteState, Sighting, SignedOutput, funds,
    leg_id,
};
use crate::{
    Amount, Awaited, Result, Timestamp, TokenId,
    clearance::Signature,
    evidence::{Effects, Evidence},
    policy::Authority,
    stages::{Committed, Fresh},
    submission::{Decoded, DecodedBatch, Reception, Signed, Submission},
    svm::Base64,
};

const REFUSED: &str = "the node refused the transaction";
pub(super) const UNRAISED: &str = "its fee is not raised";

/// A record on its way to its next state. It reads as that state.
#[derive(Debug, Clone)]
pub struct Transition<'a> {
    pub(super) from: &'a ActionRecord,
    pub(super) to: ActionRecord,
    pub(super) events: Vec<Event>,
}

/// What the audit log is told.
#[derive(Debug, Clone, PartialEq)]
pub enum Event {
    Approved,
    /// With no transaction id, it is a message or a transaction for a venue.
    Signed(Option<String>),
    Intervened(Intervention),
    SignedCancellation(String),
    Ended(Option<String>),
}

/// The next state with its events, to be stored together.
#[derive(Debug, Clone)]
pub struct Change {
    pub record: ActionRecord,
    pub events: Vec<Event>,
}

impl Deref for Transition<'_> {
    type Target = ActionRecord;

    fn deref(&self) -> &ActionRecord {
        &self.to
    }
}

impl ActionRecord {
    pub fn transition(&self) -> Transition<'_> {
        Transition { from: self, to: self.clone(), events: vec![] }
    }
}

impl<'a> Transition<'a> {
    pub fn changes_anything(&self) -> bool {
        self.to != *self.from
    }

    /// The revision rises only if callers would see a difference. A wallet's next report must not be refused just
    /// because the node has noticed its last.
    pub fn finish(self) -> Change {
        let Self { from, mut to, mut events } = self;
        let told = |record: &ActionRecord| {
            let lasting = record.awaited.filter(|awaited| *awaited != Awaited::Outage);
            (Action { waits_for: None, ..record.action() }, lasting)
        };
        to.revision += u64::from(!events.is_empty() || told(&to) != told(from));
        if to.state != from.state && !to.state.is_open() {
            let outcome = to.outcome.as_ref().filter(|_| to.state != ActionState::Completed);
            events.push(Event::Ended(outcome.and_then(|outcome| outcome.reason.clone())));
        }
        Change { record: to, events }
    }

    /// Names who does this, for the audit log.
    pub fn by(mut self, actor: &TokenId) -> Self {
        self.to.actor.clone_from(actor);
        self
    }

    /// Weighs the declines of a report that has just been taken. One proves nothing if it follows a wallet's `failed`,
    /// or if it is not the committer's, whose wallet has the request too.
    pub fn reported_by(mut self, token: &TokenId) -> Self {
        let is_another = self.halts.taken_from.as_ref().unwrap_or(&self.actor) != token;
        let is_in_doubt = self.from.legs.iter().zip(&self.legs).any(|(before, now)| {
            now.is_declined() && !before.is_declined() && (is_another || before.report.is_some())
        });
        if is_in_doubt {
            self.to.halts.is_decline_in_doubt = true;
            self.to.tell_outcome();
        }
        let is_rejected = self.from.halts.rejected.is_none() && self.halts.rejected.is_some();
        if is_rejected { self.by(token) } else { self }
    }

    /// Releases a queued Action under the authority of the one `before` it: an approval is of the whole Build.
    pub fn release(
        fresh: &Fresh<Committed<'a>>,
        before: &ActionRecord,
        offer: Offer,
        now: Timestamp,
    ) -> Self {
        let mut next = Self::offer(fresh, before.authority().clone(), offer, now);
        next.to.decisions.clone_from(&before.decisions);
        next
    }

    /// Lets a held Action go on its owners' word, which uses no budget. The policy counts their [decisions](Self::decided).
    pub fn approve(fresh: &Fresh<Committed<'a>>, offer: Offer, now: Timestamp) -> Self {
        Self::offer(fresh, Authority::Owner, offer, now)
    }

    fn offer(fresh: &Fresh<Committed<'a>>, by: Authority, offer: Offer, now: Timestamp) -> Self {
        let evidence = fresh.evidence();
        let mut next = fresh.record().transition().renew(offer.calls).expect_from(0, evidence);
        let (steps, to) = (next.steps(), &mut next.to);
        // A grant reserved the caps of the commit, so those stay.
        if by == Authority::Owner {
            to.cap_fees(evidence);
        }
        if let Execution::Hosted { authority, .. } | Execution::Venue { authority, .. } =
            &mut to.execution
        {
            *authority = by;
        }
        if let Execution::WalletSends { simulation } | Execution::Hosted { simulation, .. } =
            &mut to.execution
        {
            *simulation = evidence.simulation_of(&steps);
        }
        to.baseline = offer.baseline;
        to.start_waiting(offer.seconds, now);
        next
    }

    /// Offers the same steps as these calls, which differ in their gas or their blockhashes.
    pub fn renew(mut self, calls: Vec<LegCall>) -> Self {
        self.to.legs.iter_mut().zip(calls).for_each(|(leg, call)| leg.call = call);
        self
    }

    /// Takes in what a simulation of the legs from `first` on showed, since that is what a budget must cover.
    pub(crate) fn expect_from(mut self, first: usize, fresh: &Evidence) -> Self {
        self.to.expect_from(first, fresh);
        self
    }

    pub(crate) fn raise_fee_cap(mut self, index: usize, fee: Amount) -> Self {
        self.to.legs.get_mut(index).into_iter().for_each(|leg| leg.fee_cap = fee);
        self
    }

    pub(crate) fn show_as_submitted(
        mut self,
        index: usize,
        submission: &Submission,
        decoded: Decoded,
    ) -> Self {
        match (self.to.legs.get_mut(index).map(|leg| &mut leg.call), decoded) {
            (
                Some(LegCall::Evm(shown)),
                Decoded::Evm { gas, .. } | Decoded::EvmBatch(DecodedBatch { gas, .. }),
            ) => shown.gas = Some(gas),
            (Some(LegCall::Svm(shown)), Decoded::Svm { instructions, blockhash, .. }) => {
                shown.unsigned_transaction_base64 = Base64(submission.bytes.clone());
                shown.recent_blockhash = Some(blockhash);
                shown.last_valid_block_height = submission.last_valid_block_height;
                *shown = shown.clone().listing(instructions);
            }
            _ => {}
        }
        self
    }

    /// Adds a transaction for us to send. That of a batch is reported for every leg.
    pub(crate) fn add_version(mut self, index: usize, signed: Signed) -> Self {
        let (id, count) = (signed.id.clone(), self.batch().map_or(1, |_| self.legs.len()));
        for (index, leg) in self.to.legs.iter_mut().enumerate().skip(index).take(count) {
            leg.sightings
                .push(Sighting { place: signed.place, ..Sighting::unseen(index, id.clone()) });
            leg.report = Some(LegReport {
                transaction_id: Some(id.clone()),
                ..LegReport::new(index, ReportedStatus::Submitted, None)
            });
        }
        let Some(leg) = self.to.legs.get_mut(index) else { return self };
        leg.signed.push(signed);
        leg.asked = None;
        self.events.push(Event::Signed(Some(id)));
        self.after_signing()
    }

    pub(super) fn after_signing(mut self) -> Self {
        self.to.execution.send_failure().map(Option::take);
        self.note_signer(None)
    }

    /// A Build that was begun is not cut short by the time that it waited in line. Raising a fee adds no time.
    pub(crate) fn give_time_after(mut self, signed: usize, until: Timestamp) -> Self {
        if let Some([leg, _next, ..]) = self.submitted_legs().get(signed..)
            && leg.signed.len() == 1
        {
            self.to.expires_at = self.expires_at.max(until);
        }
        self
    }

    /// Keeps what our signer signed for a venue.
    pub(crate) fn withhold(mut self, signatures: Vec<Signature>) -> Self {
        let Execution::Venue { withheld, .. } = &mut self.to.execution else { return self };
        for (number, signature) in (1..).zip(signatures) {
            let (signature, signed_transaction_base64) = match signature {
                Signature::Message(signature) => (Some(signature), None),
                Signature::Transaction { bytes, .. } => (None, Some(Base64(bytes).to_string())),
            };
            let id = format!("payload_{number}");
            withheld.push(SignedOutput { id, signature, signed_transaction_base64 });
            self.events.push(Event::Signed(None));
        }
        self.note_signer(None)
    }

    /// Shows why our signer gives no signature, or that nothing is wrong with it.
    pub fn note_signer(mut self, failure: Option<String>) -> Self {
        if let Execution::Hosted { signer_failure, .. } | Execution::Venue { signer_failure, .. } =
            &mut self.to.execution
        {
            *signer_failure = failure;
        }
        self.to.awaited = None;
        self
    }

    /// Shows what keeps our signer from the next leg. Waiting its turn is the usual thing, and worth no write.
    pub fn note_wait(mut self, awaited: Awaited) -> Self {
        if self.leg_to_sign().is_some() {
            self.to.awaited = Some(awaited).filter(|awaited| *awaited != Awaited::OwnTransactions);
        }
        self
    }

    /// Shows that its transactions cannot be looked for, until they next have been.
    pub fn note_unobserved(mut self) -> Self {
        if self.state.is_open() && self.leg_to_sign().is_none() {
            self.to.awaited = Some(Awaited::Outage);
        }
        self
    }

    /// Shows why a stuck leg gets no higher fee. The first cause stays, as causes quote numbers that keep changing.
    pub fn note_unraised(self, cause: &str) -> Self {
        let is_noted = matches!(
            &self.execution,
            Execution::Hosted { signer_failure: Some(shown), .. } if shown.starts_with(UNRAISED)
        );
        match is_noted {
            true => self,
            false => self.note_signer(Some(format!("{UNRAISED}: {cause}"))),
        }
    }

    /// Notes what came of sending a leg's latest version. The first reason stays, since reasons quote numbers that
    /// change with each block and every change is a revision. Only an outage gives way, to a refusal.
    pub fn note_sending(mut self, reception: &Result<Reception>) -> Self {
        let Some(shown) = self.to.execution.send_failure() else { return self };
        match reception {
            Ok(Reception::Taken) => *shown = None,
            Ok(Reception::Refused(reason)) => {
                shown.take_if(|shown| !shown.starts_with(REFUSED));
                shown.get_or_insert_with(|| format!("{REFUSED}: {reason}"));
            }
            Err(outage) => {
                shown.get_or_insert_with(|| outage.message.replace("; try again", ""));
            }
        }
        self
    }

    /// Notes which legs of an Action that is ending a wallet was asked for, with no answer.
    pub fn note_prompts(mut self, legs: &[String]) -> Self {
        for (index, leg) in self.to.legs.iter_mut().enumerate() {
            leg.is_unanswered = leg.sightings.is_empty() && legs.contains(&leg_id(index));
        }
        self.to.tell_outcome();
        self
    }

    /// Takes in these sightings and the time. With no sightings, this is how an Action expires.
    pub fn observe(mut self, sightings: Vec<Sighting>, now: Timestamp) -> Self {
        if !sightings.is_empty() && self.leg_to_sign().is_none() {
            self.to.awaited = None;
        }
        self.to.take_sightings(sightings);
        self.settle(now)
    }

    /// Takes in what the mined legs did. Once they are final, that ends the Action.
    pub fn measure(mut self, blocks: Vec<MeasuredBlock>, now: Timestamp) -> Self {
        self.to.blocks = blocks;
        if !self.awaits_measurement() {
            return self;
        }
        let parts: Option<Vec<_>> =
            self.blocks.iter().map(|block| block.actual.measured()).collect();
        self.to.actual =
            Some(parts.map(Effects::net).map_or(Actual::Unverifiable, Actual::Measured));
        self.settle(now)
    }

    /// Ends an Action of which nothing was signed.
    pub fn abandon(mut self, reason: String, now: Timestamp) -> Self {
        self.to.halts.abandoned = Some(reason);
        self.settle(now)
    }

    /// Our signer signs no further leg. Those in flight are still followed.
    pub fn stop(mut self, reason: String, now: Timestamp) -> Self {
        if !self.is_sent_by_us() {
            return self.abandon(format!("not signed: {reason}"), now);
        }
        let mut legs = self.to.legs.iter_mut().enumerate();
        if let Some((index, leg)) = legs.find(|(_, leg)| leg.report.is_none()) {
            leg.report = Some(LegReport::new(index, ReportedStatus::Failed, Some(reason)));
        }
        self.observe(vec![], now)
    }

    /// Nothing more of it is signed or offered. What is signed is still followed, and so is a wallet's late report.
    pub fn withdraw(mut self, cause: &str, now: Timestamp) -> Self {
        let had_something_to_sign = self.has_something_to_sign();
        self.to.halts.withdrawn.get_or_insert_with(|| cause.to_owned());
        match self.authority() {
            _ if !had_something_to_sign => self,
            _ if self.is_queued() => self.abandon(format!("skipped: {cause}"), now),
            Authority::Held { .. } => self.abandon(format!("not signed: {cause}"), now),
            Authority::Grant { .. } | Authority::Owner | Authority::SafeOwners => {
                self.stop(cause.to_owned(), now)
            }
            // Its legs stay unreported, since only the wallet knows what became of them.
            Authority::KeyHolder => self.observe(vec![], now),
        }
    }

    /// For a record out of a backup. Transactions that it knows are still followed, and sent again as the same bytes.
    pub fn restore(mut self, now: Timestamp) -> Self {
        // Its route then ends as `unknown`, like one whose process died.
        self.to.route = self.route.map(|_| RouteState::Running { alive_until: now });
        if !self.state.is_open() {
            return self;
        }
        self.to.halts.is_restored = true;
        match self.is_signed() {
            true => self.withdraw(funds::RESTORED, now),
            false => self.abandon(funds::RESTORED.to_owned(), now),
        }
    }

    /// Claims its route, or keeps the claim, until then.
    pub fn run_route(mut self, alive_until: Timestamp) -> Self {
        self.to.route = self.route.map(|_| RouteState::Running { alive_until });
        self
    }

    pub fn end_route(mut self, continuation: Continuation) -> Self {
        (self.to.route, self.to.continuation) = (None, Some(continuation));
        self
    }

    pub(super) fn settle(mut self, now: Timestamp) -> Self {
        self.to.settle(now);
        if self.state == ActionState::Completed { self.note_signer(None) } else { self }
    }
}

impl Execution {
    pub(super) fn send_failure(&mut self) -> Option<&mut Option<String>> {
        match self {
            Self::WalletSigns { send_failure, .. } | Self::Hosted { send_failure, .. } => {
                Some(send_failure)
            }
            Self::WalletSends { .. } | Self::Venue { .. } => None,
        }
    }
}
