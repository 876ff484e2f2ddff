//! Simulating an open Action again for whoever is about to decide on it. Nothing is written, and nothing rests on it.

use lockgate_core::{
    Caller, Code, Error, Hindrance, Result,
    action::Leg,
    evidence::Evidence,
    family::{Purpose, SimulationJob},
    price::Revalued,
    review::Review,
    stages::Examiner,
};
use parking_lot::Mutex;
use serde::Serialize;
use utoipa::ToSchema;

use crate::{Pipeline, READ_SCOPES};

#[derive(Debug, Clone, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Afresh {
    pub verdict: FreshVerdict,
    /// Why, unless it stands.
    pub reason: Option<String>,
    /// What its remaining steps would do now, if they were simulated.
    pub review: Option<Review>,
    /// Until the blockhash of the next transaction that a Solana wallet is to sign runs out. Reading the Action then renews it.
    pub blocks_left: Option<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum FreshVerdict {
    /// It still does what was reviewed, within its tolerance.
    Stands,
    /// It passes, but is worse than that.
    Worse,
    /// Its amounts stand, but a price by which its loss was reviewed has become unknown.
    Unvalued,
    /// A step or a guard fails, or a step's own time is up.
    Fails,
    /// It is held, and the server could not sign it if it were approved.
    Unsignable,
    /// Nothing of it is to be decided now, or an earlier leg has yet to be mined.
    NotDue,
}

/// Keeps what it saw, since a recheck that fails gives only its cause.
struct Witness<'a>(&'a Pipeline, Mutex<Option<Evidence>>);

#[async_trait::async_trait]
impl Examiner for Witness<'_> {
    async fn examine(&self, job: SimulationJob<'_>) -> Result<Evidence, Hindrance> {
        // Any reader may ask, so it must not take a signer's place among the simulators.
        let evidence = self.0.examine(SimulationJob { purpose: Purpose::Preview, ..job }).await?;
        *self.1.lock() = Some(evidence.clone());
        Ok(evidence)
    }
}

impl Pipeline {
    /// For an Action that is held, or on offer to its wallet.
    pub async fn afresh(&self, caller: &Caller, id: &str) -> Result<Afresh> {
        caller.require_any(&READ_SCOPES)?;
        let stored = self.current(caller, id).await?;
        let (record, unsimulated) = (&stored.record, |verdict, reason| {
            Ok(Afresh { verdict, reason: Some(reason), review: None, blocks_left: None })
        });
        let is_held = record.held().is_some();
        if !is_held && !self.is_offered(&stored).await? {
            return unsimulated(FreshVerdict::NotDue, "it waits for no decision".into());
        }
        let committed = self.committed(record).await?;
        if let Err(late) = committed.require_in_time(self.now()) {
            return unsimulated(FreshVerdict::Fails, late.message);
        }
        if !record.reported_legs().all(Leg::has_succeeded) {
            return unsimulated(FreshVerdict::NotDue, "an earlier step has yet to be mined".into());
        }
        let steps = match is_held {
            true => committed.plan().all_steps(),
            false => record.unreported_steps(),
        };
        if is_held {
            match self.require_signable(&stored, committed.plan()).await {
                Err(refusal) if !refusal.code.may_pass() => {
                    return unsimulated(FreshVerdict::Unsignable, refusal.message);
                }
                checked => checked?,
            };
        }
        let (build, witness) = (committed.build().clone(), Witness(self, Mutex::default()));
        let checked = committed.recheck(steps.clone(), &[], &witness, self.now()).await;
        let (verdict, reason) = match checked.map(|fresh| fresh.revalued()).map_err(Error::from) {
            Ok(None) => (FreshVerdict::Stands, None),
            Ok(Some(Revalued::Unknown(cause))) => (FreshVerdict::Unvalued, Some(cause)),
            Ok(Some(Revalued::Worse(cause))) => (FreshVerdict::Worse, Some(cause)),
            Err(outage) if outage.code.may_pass() => return Err(outage),
            Err(Error { code: Code::SimulationDrift, message, .. }) => {
                (FreshVerdict::Worse, Some(message))
            }
            Err(Error { message, .. }) => (FreshVerdict::Fails, Some(message)),
        };
        let names = self.names(caller).await?;
        let review =
            witness.1.into_inner().map(|now| Review::afresh(&build, now, &steps).named(&names));
        let blocks_left = match record.legs().iter().find(|leg| !is_held && leg.report.is_none()) {
            Some(next) => {
                self.family(record.chain().family())?
                    .blocks_left(record.chain(), &next.call)
                    .await?
            }
            None => None,
        };
        Ok(Afresh { verdict, reason, review, blocks_left })
    }
}
