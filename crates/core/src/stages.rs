//! The stages of a commit as types. Their fields are private, so holding one proves that its checks were made.
//!
//! An [`Authorised`] Build cannot be written down:
//!
//! ```compile_fail,E0451
//! # use lockgate_core::{policy::Authority, stages::{Authorised, Rechecked}};
//! fn forge(rechecked: Rechecked) -> Authorised {
//!     Authorised { rechecked, authority: Authority::Owner, token: String::new() }
//! }
//! ```
//!
//! Nor can a stage be skipped:
//!
//! ```compile_fail,E0599
//! # use lockgate_core::{Caller, policy::Policy, stages::Verified};
//! fn skip(verified: Verified, policy: &Policy, caller: &Caller) {
//!     verified.authorise(policy, caller, 0);
//! }
//! ```

use std::ops::Range;

use serde_json::{Value, json};

use crate::{
    Caller, Code, Family, Result, Timestamp,
    attest::{KeyUse, Keyring},
    build::{Build, Plan},
    drift,
    evidence::{Evidence, GuardStatus, SimulationStatus},
    policy::{Authority, Policy},
};

/// A Build that this server attested, unchanged, in the hands of its owner.
#[derive(Debug, Clone)]
pub struct Verified {
    build: Build,
    key_use: KeyUse,
}

/// A verified Build whose simulation passed and which has not expired.
#[derive(Debug, Clone)]
pub struct Reviewed {
    build: Build,
    evidence: Evidence,
}

/// A reviewed Build that still does what was reviewed.
#[derive(Debug, Clone)]
pub struct Rechecked {
    build: Build,
    fresh: Evidence,
}

/// A Build that the wallet's policy lets through.
#[derive(Debug, Clone)]
pub struct Authorised {
    rechecked: Rechecked,
    authority: Authority,
    token: String,
}

impl Verified {
    pub fn new(keyring: &Keyring, build: Value, caller: &Caller, family: Family) -> Result<Self> {
        let (build, key_use) = keyring.open(build)?;
        let plan = &build.plan;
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
        Ok(Self { build, key_use })
    }

    pub fn build(&self) -> &Build {
        &self.build
    }

    /// The plan, to be simulated, unless it has expired or is from before a restore.
    pub fn live_plan(&self, now: Timestamp) -> Result<&Plan> {
        let plan = &self.build.plan;
        // Not `build_expired`, which tells a client that the Build never ran.
        if self.key_use == KeyUse::Restored {
            let cause = "the database was restored from a backup since it was made, and it may \
                         have run before that; look at the chain before you pay again";
            return Err(Code::IdempotencyConflict.at("build", cause));
        }
        if now >= plan.expires_at {
            return Err(Code::BuildExpired
                .at("build", format!("it expired at {}; make a new Build", plan.expires_at)));
        }
        Ok(plan)
    }

    pub fn reviewed(self, now: Timestamp) -> Result<Reviewed> {
        let Some(evidence) = self.build.evidence.clone() else {
            return Err(Code::BuildNotSimulated
                .at("build", "it is only staged; simulate it and commit the result"));
        };
        require_pass(&evidence, "its simulation failed")?;
        self.live_plan(now)?;
        Ok(Reviewed { build: self.build, evidence })
    }
}

impl Reviewed {
    pub fn plan(&self) -> &Plan {
        &self.build.plan
    }

    pub fn evidence(&self) -> &Evidence {
        &self.evidence
    }

    /// `fresh` is the evidence of simulating every step again, on a head read just now.
    pub fn recheck(self, fresh: Evidence) -> Result<Rechecked> {
        require_as_reviewed(self.plan(), self.plan().all_steps(), &self.evidence, &fresh)?;
        Ok(Rechecked { build: self.build, fresh })
    }
}

impl Rechecked {
    pub fn plan(&self) -> &Plan {
        &self.build.plan
    }

    pub fn authorise(self, policy: &Policy, caller: &Caller, now: Timestamp) -> Result<Authorised> {
        let authority = policy.decide(self.plan(), &self.fresh, caller, now)?;
        Ok(Authorised { rechecked: self, authority, token: caller.token.clone() })
    }
}

impl Authorised {
    pub fn authority(&self) -> &Authority {
        &self.authority
    }

    /// The id of the token that commits.
    pub fn token(&self) -> &str {
        &self.token
    }

    /// The Build as it was reviewed.
    pub fn build(&self) -> &Build {
        &self.rechecked.build
    }

    /// The evidence of the simulation at commit.
    pub fn fresh(&self) -> &Evidence {
        &self.rechecked.fresh
    }
}

/// Refuses `steps` unless a fresh simulation of them passed and is no worse than what was reviewed. Where the node
/// shows less than it did, the refusal is `chain_unavailable`, since that may be its only cause.
pub fn require_as_reviewed(
    plan: &Plan,
    steps: Range<usize>,
    reviewed: &Evidence,
    fresh: &Evidence,
) -> Result<()> {
    require_no_worse(plan, steps, reviewed, fresh).map_err(|refusal| {
        let mut blind = fresh.report.findings.iter().filter(|finding| finding.code.is_blindness());
        match blind.find(|finding| !reviewed.report.findings.contains(finding)) {
            Some(finding) if fresh.failure().is_none() => finding.as_outage(),
            _ => refusal,
        }
    })
}

fn require_no_worse(
    plan: &Plan,
    steps: Range<usize>,
    reviewed: &Evidence,
    fresh: &Evidence,
) -> Result<()> {
    require_pass(fresh, "it no longer passes simulation")?;
    if steps.clone().any(|index| fresh.step(index).is_none()) {
        return Err(Code::Internal.because("the fresh simulation left out a step"));
    }
    let differences = drift::worse(plan, steps, reviewed, fresh);
    let Some(first) = differences.first() else { return Ok(()) };
    let message = format!(
        "the chain has changed since the simulation: in step {}, {}; simulate and review again",
        first.step.unwrap_or(1),
        first.message.trim_end_matches('.')
    );
    Err(Code::SimulationDrift.because(message).with_details(json!({ "differences": differences })))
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
