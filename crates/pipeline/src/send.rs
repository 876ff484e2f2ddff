//! Hosted sending: sign the next leg, store it, send it, and keep sending the same bytes until the chain answers.
//!
//! ```text
//! first in line ─▶ simulate on what is in flight ─▶ drift, policy, budget ─▶ sign ─▶ store ─▶ send
//!                                                                                      │
//!                            the policy is asked again here; a "no" discards the signature unsent
//! ```

use lockgate_core::{
    Code, Result,
    action::ActionRecord,
    family::{Reception, SimulationJob},
    policy::Policy,
    signing::Cleared,
    stages,
};
use lockgate_store::StoredAction;

use crate::{Pipeline, clock};

/// What came of attending to an Action.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Progress {
    Saved,
    /// It waits for the chain.
    Unchanged,
    /// It waits for its turn, and is woken then.
    InLine,
}

impl Pipeline {
    /// Does the next thing, if there is one for us to do, for an Action that was just observed.
    pub(crate) async fn send(&self, stored: &StoredAction) -> Result<Progress> {
        let sent = self.send_missing(&stored.record).await?;
        // What the node said stops nothing: a higher fee may be just what it wants.
        let progress = self.sign_what_is_due(stored).await;
        if progress == Ok(Progress::Saved) || sent == stored.record {
            return progress;
        }
        if let Some(failure) = &sent.action.send_failure {
            tracing::warn!(failure, action = sent.action.id, "will send again");
        }
        self.save(stored, sent, None).await?.map_or(progress, |_| Ok(Progress::Saved))
    }

    /// Sends what the node lacks, and returns the record with what came of that.
    async fn send_missing(&self, record: &ActionRecord) -> Result<ActionRecord> {
        let mut told = None;
        'legs: for (_, leg) in record.legs_to_send() {
            for (age, signed) in leg.missing_at_node().enumerate() {
                let family = self.family(record.chain.family())?;
                let reception = family.broadcast(record.chain, signed).await;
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
        Ok(told.map_or_else(|| record.clone(), |reception| record.sent(&reception)))
    }

    async fn sign_what_is_due(&self, stored: &StoredAction) -> Result<Progress> {
        let record = &stored.record;
        for (index, _) in record.legs_to_send() {
            match self.raise_fee(stored, index).await {
                Ok(Progress::Saved) => return Ok(Progress::Saved),
                // Without authority the fee stays as it is, and the same bytes go on being sent.
                Err(error) if error.code != Code::PolicyDenied => return Err(error),
                _ => {}
            }
        }
        let signed = if record.awaits_signer_for_venue() {
            self.signed_for_venue(stored).await
        } else if record.awaits_signer() {
            self.signed_next(stored).await
        } else {
            Ok(Progress::Unchanged)
        };
        match signed {
            Err(error) if error.code == Code::RateLimited => Ok(Progress::Unchanged),
            Err(error) if !error.code.may_pass() => {
                let stopped = record.stopped(error.message, clock::now());
                let saved = self.save(stored, stopped, None).await?;
                Ok(saved.map_or(Progress::Unchanged, |_| Progress::Saved))
            }
            other => other,
        }
    }

    async fn signed_next(&self, stored: &StoredAction) -> Result<Progress> {
        let record = &stored.record;
        let is_first = self.store.is_first_in_line(record).await?;
        // The budgets of those behind the first are too costly to add up at every look.
        if is_first {
            self.policy_of(stored).await?.confirm(record, clock::now())?;
        }
        let Some(leg) = record.leg_to_sign().filter(|_| clock::now() < record.action.expires_at)
        else {
            return Ok(Progress::Unchanged);
        };
        if !is_first {
            return Ok(Progress::InLine);
        }
        let in_flight: Vec<ActionRecord> = self
            .store
            .others_in_flight(record)
            .await?
            .into_iter()
            .chain([record.clone()])
            .collect();
        let build = self.store.committed_build(&record.action.digest).await?;
        let reviewed = build
            .evidence
            .as_ref()
            .ok_or_else(|| Code::BuildNotSimulated.because("no evidence"))?;
        let steps = record.steps.start + leg..record.steps.end;
        let job = SimulationJob {
            on_node: false,
            plan: &build.plan,
            steps: steps.clone(),
            reviewed: Some(reviewed),
            in_flight: &in_flight,
        };
        let fresh = self.evidence(job.clone()).await?;
        stages::require_as_reviewed(&build.plan, steps, reviewed, &fresh)?;
        let Some(unsigned) =
            self.family(record.chain.family())?.unsigned(record, job, &fresh).await?
        else {
            return Ok(Progress::Unchanged);
        };
        let cleared = Cleared::next_leg(
            &build,
            record,
            &fresh,
            unsigned,
            &self.policy_of(stored).await?,
            clock::now(),
        )?;
        self.sign_and_send(stored, cleared).await
    }

    async fn raise_fee(&self, stored: &StoredAction, leg: usize) -> Result<Progress> {
        let (record, now) = (&stored.record, clock::now());
        let Some(envelope) = self.family(record.chain.family())?.bump(record, leg, now).await?
        else {
            return Ok(Progress::Unchanged);
        };
        self.sign_and_send(
            stored,
            Cleared::replacement(record, leg, envelope, &self.policy_of(stored).await?, now)?,
        )
        .await
    }

    /// Stops an Action whose grant was revoked or whose wallet has left `auto`. It asks no node.
    pub(crate) async fn stopped_without_authority(
        &self,
        stored: &StoredAction,
    ) -> Result<Option<ActionRecord>> {
        let (record, now) = (&stored.record, clock::now());
        if !record.awaits_signer() || !self.store.has_lost_authority(stored).await? {
            return Ok(None);
        }
        let refusal = self.policy_of(stored).await?.confirm(record, now).err();
        Ok(refusal.map(|refusal| record.stopped(refusal.message, now)))
    }

    pub(crate) async fn policy_of(&self, stored: &StoredAction) -> Result<Policy> {
        self.store.policy(&stored.account, stored.record.action.wallet, clock::now()).await
    }

    /// Bytes that were not stored are never sent, so a crash or a lost race here costs nothing.
    async fn sign_and_send(&self, stored: &StoredAction, cleared: Cleared) -> Result<Progress> {
        let bytes = self.signers.ask(cleared.wallet(), |signer| signer.sign(&cleared)).await?;
        let (next, signed) = cleared.signed(bytes, clock::now());
        if self.save(stored, next, None).await?.is_none() {
            return Ok(Progress::Unchanged);
        }
        // The Action is due again at once. If the node then lacks the transaction, it is sent again and the reason noted.
        let chain = stored.record.chain;
        drop(self.family(chain.family())?.broadcast(chain, &signed).await);
        Ok(Progress::Saved)
    }
}
