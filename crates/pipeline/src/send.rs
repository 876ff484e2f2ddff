//! All that our signer signs: a hosted Action's next leg, a higher fee or a cancellation for one that is stuck, and a
//! venue's legs. A cancellation makes no call, so it begins at "prepare".
//!
//! ```text
//! verify the stored Build ─▶ simulate again, drift ─▶ prepare ─▶ clear ─▶ sign ─▶ record ─▶ send
//!                                                                                   │
//!                            the policy is asked again here; a "no" discards the signature unseen
//! ```
//!
//! Bytes that were not recorded reach nobody, so a crash or a lost race before that costs nothing. After it, only
//! those same bytes are sent again, until the chain answers.

use std::time::Instant;

use lockgate_core::{
    Awaited, Code, Hindrance, Result,
    action::{ActionRecord, Intervention, Leg, LegCall, Transition},
    clearance::Cleared,
    family::{Order, Sender},
    policy::Policy,
    stages::Committed,
    submission::Reception,
};
use lockgate_store::{PlaceInLine, StoredAction};

use crate::Pipeline;

/// What came of attending to an Action.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Progress {
    Saved,
    /// There is nothing for us to do until the chain or a wallet has moved.
    Idle,
    /// What is due could not be done just now.
    Hindered,
    BehindOwnTransactions,
    /// It waits for its turn, and is woken then.
    InLine,
}

impl Pipeline {
    /// Does the next thing, if there is one for us to do, for an Action that was just observed.
    pub(crate) async fn send(
        &self,
        stored: &StoredAction,
        place: Option<PlaceInLine>,
    ) -> Result<Progress> {
        let sent = self.send_missing(&stored.record).await?;
        // What the node said stops nothing: a higher fee may be just what it wants.
        let progress = self.sign_what_is_due(stored, place).await;
        if progress == Ok(Progress::Saved) || !sent.changes_anything() {
            return progress;
        }
        if let Some(failure) = sent.action().send_failure {
            tracing::warn!(failure, action = sent.id().as_str(), "will send again");
        }
        self.save(stored, sent, None).await?.map_or(progress, |_| Ok(Progress::Saved))
    }

    /// Sends the recorded bytes that the node lacks, and notes what came of that.
    async fn send_missing<'a>(&self, record: &'a ActionRecord) -> Result<Transition<'a>> {
        if self.watchlist.is_quiet(record, self.clock().millis()) {
            return Ok(record.transition());
        }
        let mut told = None;
        'legs: for (_, leg) in record.legs_to_send() {
            for (age, signed) in leg.to_send().into_iter().enumerate() {
                let reception = self.account_kind(record)?.broadcast(signed).await;
                let is_outage = reception.is_err();
                // A node that has a leg's latest version refuses the earlier ones as a matter of course.
                if age == 0 && matches!(told, None | Some(Ok(Reception::Taken))) {
                    told = Some(reception);
                }
                if is_outage {
                    break 'legs;
                }
            }
        }
        Ok(told.iter().fold(record.transition(), Transition::note_sending))
    }

    async fn sign_what_is_due(
        &self,
        stored: &StoredAction,
        place: Option<PlaceInLine>,
    ) -> Result<Progress> {
        let record = &stored.record;
        for (index, leg) in record.legs_to_send() {
            match self.replace(stored, index, leg).await {
                Ok(Progress::Saved) => return Ok(Progress::Saved),
                Err(Hindrance::Error(error)) if error.code.may_pass() => return Err(error),
                // The version that was sent may still land, so it goes on being sent.
                Err(Hindrance::Error(refusal)) => {
                    let noted = match leg.asked {
                        Some(_) => record.transition().refuse_intervention(index, &refusal.message),
                        None => record.transition().note_unraised(&refusal.message),
                    };
                    if noted.changes_anything() {
                        tracing::warn!(%refusal, action = noted.id().as_str(), "a leg is not replaced");
                        return self.save_progress(stored, noted).await;
                    }
                }
                _ => {}
            }
        }
        match self.sign_next(stored, place).await {
            Ok(progress) => Ok(progress),
            Err(Hindrance::Wait(awaited)) => {
                let told = record.transition().note_wait(awaited);
                match awaited {
                    _ if told.changes_anything() => self.save_progress(stored, told).await,
                    Awaited::OwnTransactions | Awaited::StuckNonce(_) => {
                        Ok(Progress::BehindOwnTransactions)
                    }
                    Awaited::Node | Awaited::Outage | Awaited::Service | Awaited::LowerFees => {
                        Ok(Progress::Hindered)
                    }
                }
            }
            Err(Hindrance::Error(error)) if error.code.may_pass() => Err(error),
            Err(Hindrance::Error(refusal)) => {
                let stopped = record.transition().stop(refusal.message, self.now());
                self.save_progress(stored, stopped).await
            }
        }
    }

    async fn save_progress(&self, stored: &StoredAction, next: Transition<'_>) -> Result<Progress> {
        Ok(self.save(stored, next, None).await?.map_or(Progress::Hindered, |_| Progress::Saved))
    }

    /// Signs another transaction for the place of a leg that has not landed, if the owner has asked or its fee is too low.
    async fn replace(
        &self,
        stored: &StoredAction,
        index: usize,
        leg: &Leg,
    ) -> Result<Progress, Hindrance> {
        let (record, now) = (&stored.record, self.now());
        let account = self.account_kind(record)?;
        match leg.asked {
            Some(_) if !leg.is_replaceable() => return Ok(Progress::Idle),
            Some(Intervention::Cancel) => {
                let submission = account.prepare_cancellation(leg).await?;
                let policy = self.policy_of(stored).await?;
                let family = self.family(record.chain().family())?;
                let cleared = Cleared::cancellation(
                    (record, index),
                    submission,
                    (&*account, family),
                    &policy,
                )
                .await?;
                return Ok(self.sign_and_send(stored, index, cleared, &*account).await?);
            }
            Some(_) => {}
            None if leg.is_being_cancelled() => return Ok(Progress::Idle),
            None if account.is_underpriced(record.wallet(), leg, now).await? => {}
            None => return Ok(Progress::Idle),
        }
        if let Some(cause) = record.withdrawal() {
            return Err(Code::PolicyDenied.because(cause).into());
        }
        self.policy_of(stored).await?.confirm(record, now)?;
        let mut ahead = self.sent_legs(record).await?;
        ahead.retain(|other| other.place() < leg.place());
        Box::pin(self.sign(stored, index, &ahead)).await
    }

    /// `place` is given for an Action that awaits our signer.
    async fn sign_next(
        &self,
        stored: &StoredAction,
        place: Option<PlaceInLine>,
    ) -> Result<Progress, Hindrance> {
        let record = &stored.record;
        match record.leg_to_sign().zip(place).filter(|_| self.now() < record.expires_at()) {
            None => Ok(Progress::Idle),
            Some((_, PlaceInLine { is_first: false, .. })) => Ok(Progress::InLine),
            Some((index, _)) => {
                let (began, ahead) = (Instant::now(), self.sent_legs(record).await?);
                let progress = Box::pin(self.sign(stored, index, &ahead)).await?;
                self.signers.note_time(record.wallet(), began.elapsed());
                Ok(progress)
            }
        }
    }

    /// Signs the leg at `index`, and for a venue the later ones too.
    async fn sign(
        &self,
        stored: &StoredAction,
        index: usize,
        ahead: &[Leg],
    ) -> Result<Progress, Hindrance> {
        let record = &stored.record;
        let steps = record.steps().start + index..record.steps().end;
        let committed = self.committed(record).await?;
        let fresh = committed.recheck(steps.clone(), ahead, self, self.now()).await?;

        let (family, account) = (self.family(record.chain().family())?, self.account_kind(record)?);
        let count = if record.is_sent_by_us() { 1 } else { steps.len() };
        let mut submissions = vec![];
        for (step, leg) in steps.zip(record.legs().iter().skip(index)).take(count) {
            if !matches!(leg.call, LegCall::Message(_)) {
                let (plan, now) = (fresh.plan(), self.now());
                let order = Order { plan, step, fresh: fresh.evidence(), leg, ahead, now };
                submissions.push(account.prepare(order).await?);
            }
        }

        let policy = self.policy_of(stored).await?;
        let cleared =
            Cleared::new(&fresh, submissions, (&*account, family), &policy, self.now()).await?;
        Ok(self.sign_and_send(stored, index, cleared, &*account).await?)
    }

    /// The only call of a signer.
    async fn sign_and_send(
        &self,
        stored: &StoredAction,
        index: usize,
        cleared: Cleared<'_>,
        sender: &dyn Sender,
    ) -> Result<Progress> {
        let signatures = self.signers.ask(cleared.wallet(), |signer| signer.sign(&cleared)).await?;
        let signed = cleared.signed(signatures, self.lifetimes.action_seconds, self.now())?;
        let Some(saved) = Box::pin(self.store.record_signature(stored, signed)).await? else {
            return Ok(Progress::Hindered);
        };
        self.publish(stored, &saved);

        self.send_first_time(&saved, index, sender).await;
        Ok(Progress::Saved)
    }

    /// Unless a node takes the bytes, the Action is due again soon. They are then sent again, and the reason noted.
    async fn send_first_time(&self, saved: &StoredAction, index: usize, sender: &dyn Sender) {
        let record = &saved.record;
        let Some(recorded) = record.legs().get(index).and_then(|leg| leg.bids().next_back()) else {
            return;
        };
        let known = self.last_news(record.chain());
        let (Ok(Reception::Taken), Some(known)) = (sender.broadcast(recorded).await, known) else {
            return;
        };
        let now = self.clock().millis();
        self.watchlist.note_taken(record, known, now);
        if let Some(time) = self.watchlist.next_look(record, now) {
            // The store has logged its error.
            drop(self.store.rest_until(saved, time).await);
        }
    }

    pub(crate) async fn committed<'a>(&self, record: &'a ActionRecord) -> Result<Committed<'a>> {
        let (build, keyring) =
            tokio::try_join!(self.store.stored_build(record.digest()), self.current_keyring())?;
        Committed::load(&keyring, build, record)
    }

    /// The legs that we have sent for the record, and for its wallet's other Actions in flight on its chain.
    async fn sent_legs(&self, record: &ActionRecord) -> Result<Vec<Leg>> {
        if !record.is_sent_by_us() {
            return Ok(vec![]);
        }
        let others = self.store.others_ahead(record).await?;
        let legs = others.iter().chain([record]).flat_map(ActionRecord::legs);
        Ok(legs.filter(|leg| !leg.signed.is_empty()).cloned().collect())
    }

    pub(crate) async fn policy_of(&self, stored: &StoredAction) -> Result<Policy> {
        self.store.policy_of(stored, self.now()).await
    }
}
