//! The way from a Build to a signature, as types. Their fields are private, so holding one proves that its checks were made.
//!
//! ```text
//! a caller's JSON ─▶ Verified ─▶ Reviewed ─▶ Fresh<Reviewed> ─▶ Authorised ─▶ the store
//!       the store ─▶ Committed ────────────▶ Fresh<Committed> ─▶ Cleared ───▶ the signer
//! ```
//!
//! An [`Authorised`] Build cannot be written down:
//!
//! ```compile_fail,E0451
//! # use lockgate_core::{policy::Authority, stages::{Authorised, Fresh, Reviewed}};
//! fn forge(fresh: Fresh<Reviewed>) -> Authorised {
//!     Authorised { fresh, authority: Authority::Owner, proposer: Default::default() }
//! }
//! ```
//!
//! Nor can a stage be skipped:
//!
//! ```compile_fail,E0599
//! # use lockgate_core::{Caller, Timestamp, policy::Policy, stages::Verified};
//! fn skip(verified: Verified, policy: &Policy, caller: &Caller, now: Timestamp) {
//!     verified.authorise(policy, caller, now);
//! }
//! ```

#[cfg(test)]
mod tests;

use std::{ops::Range, sync::Arc};

use async_trait::async_trait;
use serde_json::{Value, json};

use crate::{
    Caller, Code, Family, Hindrance, Result, Timestamp, Who,
    action::{ActionRecord, Leg},
    attest::{KeyUse, Keyring},
    build::{Build, Plan},
    drift,
    evidence::{Carrier, Evidence, GuardStatus, SimulationStatus, step_number},
    family::{Purpose, SimulationJob},
    policy::{Authority, Policy},
    price::Revalued,
    submission::EvmCall,
};

/// Simulates steps, and lets their App's guards judge the result.
#[async_trait]
pub trait Examiner: Sync {
    async fn examine(&self, job: SimulationJob<'_>) -> Result<Evidence, Hindrance>;
}

/// A Build that this server attested, unchanged, in the hands of its owner.
#[derive(Debug, Clone)]
pub struct Verified {
    build: Arc<Build>,
    key_use: KeyUse,
}

/// An attested Build whose simulation passed.
#[derive(Debug, Clone)]
pub struct Reviewed(Arc<Build>);

/// A stored Action beside its Build, whose attestation was verified as it was loaded.
#[derive(Debug, Clone)]
pub struct Committed<'a> {
    reviewed: Reviewed,
    record: &'a ActionRecord,
}

/// Steps that were simulated just now, before their deadline, and still do what was reviewed.
#[derive(Debug, Clone)]
pub struct Fresh<Stage> {
    stage: Stage,
    steps: Range<usize>,
    evidence: Arc<Evidence>,
}

/// A Build that the wallet's policy lets through.
#[derive(Debug, Clone)]
pub struct Authorised {
    fresh: Fresh<Reviewed>,
    authority: Authority,
    proposer: Who,
}

impl Verified {
    pub fn new(keyring: &Keyring, build: Value, caller: &Caller, family: Family) -> Result<Self> {
        let verified = Self::open(keyring, build)?;
        let plan = &verified.build.plan;
        if plan.owner != caller.account {
            return Err(Code::BuildInvalid.at("build", "it belongs to another account"));
        }
        if plan.chain_family != family {
            let cause = format!("it is an {0} Build; send it to the {0} route", plan.chain_family);
            return Err(Code::BuildInvalid.at("build", cause));
        }
        if !caller.sees_wallet(plan.wallet) || !caller.sees_app(&plan.origin.app) {
            return Err(
                Code::PolicyDenied.at("build", "this token is confined to other wallets or Apps")
            );
        }
        Ok(verified)
    }

    fn open(keyring: &Keyring, build: Value) -> Result<Self> {
        keyring.open(build).map(|(build, key_use)| Self { build: Arc::new(build), key_use })
    }

    pub fn build(&self) -> &Build {
        &self.build
    }

    /// The plan, unless it has expired or is from before a restore.
    pub fn live_plan(&self, now: Timestamp) -> Result<&Plan> {
        self.require_unrestored()?;
        let plan = &self.build.plan;
        if now >= plan.expires_at {
            return Err(Code::BuildExpired.at(
                "build",
                format!(
                    "it expired at {}. Make a new Build only if no commit of this one went through",
                    plan.expires_at
                ),
            ));
        }
        Ok(plan)
    }

    /// Not `build_expired`, which tells a client that the Build never ran.
    fn require_unrestored(&self) -> Result<()> {
        if self.key_use == KeyUse::Restored {
            let cause = "the database was restored from a backup since it was made, and it may \
                         have run before that; look at the chain before you pay again";
            return Err(Code::IdempotencyConflict.at("build", cause));
        }
        Ok(())
    }

    pub fn reviewed(&self, now: Timestamp) -> Result<Reviewed> {
        require_pass(reviewed_evidence(&self.build)?, "its simulation failed")?;
        self.live_plan(now)?;
        Ok(Reviewed(Arc::clone(&self.build)))
    }
}

fn reviewed_evidence(build: &Build) -> Result<&Evidence> {
    build.evidence.as_ref().ok_or_else(|| {
        Code::BuildNotSimulated.at("build", "it is only staged; simulate it and commit the result")
    })
}

impl Reviewed {
    /// Simulates every step again.
    pub async fn recheck(self, examiner: &dyn Examiner, now: Timestamp) -> Result<Fresh<Self>> {
        let build = Arc::clone(&self.0);
        let job = SimulationJob { purpose: Purpose::Commit, ..SimulationJob::of(&build.plan, now) };
        Ok(Fresh::new(self, &build, job, examiner).await?)
    }
}

impl<'a> Committed<'a> {
    /// `build` is the JSON that was stored with the record. Whoever changed either since is refused here.
    pub fn load(keyring: &Keyring, build: Value, record: &'a ActionRecord) -> Result<Self> {
        let unattested = |_| {
            let cause = "its stored Build was changed, or the key that attested it is retired";
            Code::BuildInvalid.because(cause)
        };
        let verified = Verified::open(keyring, build).map_err(unattested)?;
        verified.require_unrestored()?;
        let Build { plan, digest, .. } = verified.build();
        let is_its_group = |(steps, step): &(Range<usize>, crate::build::Step)| {
            (steps, step.chain) == (&record.steps(), record.chain())
        };
        if (digest, plan.wallet) != (record.digest(), record.wallet())
            || !plan.step_groups().iter().any(is_its_group)
        {
            return Err(Code::BuildInvalid.because("it is not an Action of its stored Build"));
        }
        require_pass(reviewed_evidence(&verified.build)?, "its simulation failed")?;
        Ok(Self { reviewed: Reviewed(verified.build), record })
    }

    pub fn build(&self) -> &Build {
        &self.reviewed.0
    }

    pub fn plan(&self) -> &Plan {
        &self.reviewed.0.plan
    }

    /// Refuses if one of the Action's unreported steps is past its own deadline.
    pub fn require_in_time(&self, now: Timestamp) -> Result<()> {
        require_before_deadline(self.plan(), self.record.unreported_steps(), now)
    }

    /// Its steps within their reviewed bounds, if its key holder's wallet may send them as one.
    pub fn wallet_batch(&self) -> Option<Vec<EvmCall>> {
        let batch =
            self.reviewed.0.evidence.as_ref()?.report.batch_of(self.record.steps().start)?;
        batch.calls(self.plan()).filter(|_| batch.carriage.kind == Carrier::Eip5792)
    }

    /// Simulates `steps` again, behind the wallet's legs that are `ahead` of them.
    pub async fn recheck(
        self,
        steps: Range<usize>,
        ahead: &[Leg],
        examiner: &dyn Examiner,
        now: Timestamp,
    ) -> Result<Fresh<Self>, Hindrance> {
        let build = Arc::clone(&self.reviewed.0);
        let released_at = self.record.watch().map(|watch| watch.baseline.block);
        let job = SimulationJob {
            purpose: Purpose::Action,
            steps,
            ahead,
            released_at,
            ..SimulationJob::of(&build.plan, now)
        };
        Fresh::new(self, &build, job, examiner).await
    }
}

impl<Stage> Fresh<Stage> {
    /// The one recheck, which comes before every commit, release, approval and signature.
    async fn new(
        stage: Stage,
        build: &Build,
        job: SimulationJob<'_>,
        examiner: &dyn Examiner,
    ) -> Result<Self, Hindrance> {
        let (plan, reviewed, steps) = (&build.plan, reviewed_evidence(build)?, job.steps.clone());
        require_before_deadline(plan, steps.clone(), job.now)?;
        let evidence = examiner.examine(SimulationJob { reviewed: Some(reviewed), ..job }).await?;
        require_no_worse(plan, steps.clone(), reviewed, &evidence).map_err(|refusal| {
            // Where the node shows less than it did, that may be the only cause.
            let findings = evidence.report.findings.iter();
            let mut blind = findings.filter(|finding| finding.code.is_blindness());
            match blind.find(|finding| !reviewed.report.findings.contains(finding)) {
                Some(finding) if evidence.failure().is_none() => finding.as_outage(),
                _ => refusal,
            }
        })?;
        Ok(Self { stage, steps, evidence: Arc::new(evidence) })
    }

    pub fn steps(&self) -> Range<usize> {
        self.steps.clone()
    }

    pub fn evidence(&self) -> &Evidence {
        &self.evidence
    }
}

impl Fresh<Reviewed> {
    pub fn authorise(
        &self,
        policy: &Policy,
        caller: &Caller,
        now: Timestamp,
    ) -> Result<Authorised> {
        let authority = policy.decide(&self.stage.0.plan, &self.evidence, caller, now)?;
        Ok(Authorised { fresh: self.clone(), authority, proposer: caller.who() })
    }
}

impl<'a> Fresh<Committed<'a>> {
    pub fn plan(&self) -> &Plan {
        self.stage.plan()
    }

    pub fn record(&self) -> &'a ActionRecord {
        self.stage.record
    }

    /// For those who decide on a trade by the loss that its review shows: amounts can stay while their prices move.
    pub fn revalued(&self) -> Option<Revalued> {
        let reviewed = &self.stage.build().evidence.as_ref()?.report.trades;
        self.evidence.trades(self.plan()).iter().filter_map(|now| now.beside(reviewed)).max()
    }
}

impl Authorised {
    pub fn authority(&self) -> &Authority {
        &self.authority
    }

    /// The token that commits.
    pub fn proposer(&self) -> &Who {
        &self.proposer
    }

    /// The Build as it was reviewed.
    pub fn build(&self) -> &Build {
        &self.fresh.stage.0
    }

    /// The evidence of the simulation at commit.
    pub fn fresh(&self) -> &Evidence {
        &self.fresh.evidence
    }
}

/// Refuses steps of which one is past the `expires_at` that its caller gave it.
pub(crate) fn require_before_deadline(
    plan: &Plan,
    steps: Range<usize>,
    now: Timestamp,
) -> Result<()> {
    match plan.deadline(steps) {
        Some(deadline) if now >= deadline => {
            Err(Code::BuildExpired.because(format!("its action expired at {deadline}")))
        }
        _ => Ok(()),
    }
}

pub(crate) fn require_no_worse(
    plan: &Plan,
    steps: Range<usize>,
    reviewed: &Evidence,
    fresh: &Evidence,
) -> Result<()> {
    require_pass(fresh, "it no longer passes simulation")?;
    if steps.clone().any(|index| fresh.step(index).is_none()) {
        return Err(Code::Internal.because("the fresh simulation left out a step"));
    }
    let differences = drift::worse(plan, steps.clone(), reviewed, fresh);
    let Some(first) = differences.first() else {
        return require_same_batches(steps, reviewed, fresh);
    };
    let message = format!(
        "the chain has changed since the simulation: in step {}, {}; simulate and review again",
        first.step.unwrap_or(1),
        first.message.trim_end_matches('.')
    );
    Err(Code::SimulationDrift.because(message).with_details(json!({ "differences": differences })))
}

/// What was reviewed as enforced is never sent otherwise, nor within other bounds.
fn require_same_batches(
    mut steps: Range<usize>,
    reviewed: &Evidence,
    fresh: &Evidence,
) -> Result<()> {
    let first = step_number(steps.start);
    let is_kept = |index| match (reviewed.report.batch_of(index), fresh.report.batch_of(index)) {
        // It was only on offer, and its key holder has begun to send its steps one by one.
        (Some(offer), _) if offer.carriage.kind == Carrier::Eip5792 && offer.first_step < first => {
            true
        }
        (Some(reviewed), Some(fresh)) => reviewed.is_kept_in(fresh),
        (reviewed, fresh) => reviewed.is_none() && fresh.is_none(),
    };
    let cause = "it can no longer be sent in the way that was reviewed; simulate and review again";
    steps.all(is_kept).then_some(()).ok_or_else(|| Code::SimulationDrift.because(cause))
}

/// Refuses evidence in which a guard or a step failed.
pub fn require_pass(evidence: &Evidence, cause: &str) -> Result<()> {
    if let Some(guard) =
        evidence.simulation.guards.iter().find(|guard| guard.status == GuardStatus::Failed)
    {
        let why = guard.message.as_deref().unwrap_or("no reason was given");
        return Err(
            Code::GuardFailed.at("build", format!("the guard {} refuses it: {why}", guard.name))
        );
    }
    if evidence.simulation.status != SimulationStatus::Passed {
        return Err(Code::SimulationFailed
            .at("build", format!("{cause}. {}", evidence.failure().unwrap_or_default())));
    }
    Ok(())
}
