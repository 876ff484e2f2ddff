//! Simulate: measure what a plan does and attest the evidence. Nothing is written.

use std::time::Instant;

use lockgate_core::{
    Asset, Caller, Chain, Code, Error, Family, Hindrance, Result, Scope,
    build::{Broadcaster, Build, Plan},
    evidence::{Evidence, SimulationStatus},
    family::{Guarded, SimulationJob},
    limits::BUILD_BYTES,
    stages::{Examiner, Verified},
};
use serde_json::Value;

use crate::{Pipeline, Proposal};

impl Pipeline {
    pub async fn simulate(&self, caller: &Caller, family: Family, build: Value) -> Result<Build> {
        caller.require(Scope::PipelineExecute)?;
        let verified = Verified::new(&*self.current_keyring().await?, build, caller, family)?;
        let plan = verified.live_plan(self.now())?;
        self.usable(caller, plan.wallet).await?;
        self.simulated(plan.clone(), false).await
    }

    /// Stages a caller's own actions and simulates them, in one call.
    pub async fn build(&self, caller: &Caller, family: Family, body: Value) -> Result<Build> {
        caller.require(Scope::PipelineExecute)?;
        self.propose(caller, Proposal::explicit(family, body)?).await
    }

    pub async fn propose(&self, caller: &Caller, proposal: Proposal) -> Result<Build> {
        let on_node = proposal.on_node;
        let plan = self.plan(caller, proposal).await?;
        check_size(&plan)?;
        self.simulated(plan, on_node).await
    }

    pub(crate) async fn simulated(&self, plan: Plan, on_node: bool) -> Result<Build> {
        let budgeted = &self.budgeted(&plan).await?;
        let listed = &Vec::from_iter(
            self.assets.iter().map(|one| (one.chain.into(), Asset::Token(one.address))),
        );
        let job = SimulationJob {
            on_node,
            guarded: Guarded { budgeted, listed },
            ..SimulationJob::of(&plan, self.now())
        };
        let evidence = self.examine(job).await?;
        self.current_keyring().await?.attest(plan, Some(evidence))
    }

    /// What the wallet's grants let leave it. They apply only to what we send.
    async fn budgeted(&self, plan: &Plan) -> Result<Vec<(Chain, Asset)>> {
        if plan.steps().iter().all(|step| step.broadcaster != Broadcaster::Hosted) {
            return Ok(vec![]);
        }
        let grants = self.store.grants(&plan.owner, plan.wallet, self.now()).await?;
        Ok(grants
            .iter()
            .flat_map(|grant| &grant.terms.budgets)
            .flat_map(|budget| budget.assets())
            .map(|one| (one.chain.into(), one.asset))
            .collect())
    }

    async fn judge(&self, job: SimulationJob<'_>) -> Result<Evidence, Hindrance> {
        let (plan, reviewed) = (job.plan, job.reviewed);
        let rules = self.rulebook.of(&plan.origin.app)?;
        let measurement = self.family(plan.chain_family)?.simulate(job).await?;
        let mut evidence = Evidence::assemble(plan, measurement);
        let prices = self.prices_for(&evidence, reviewed).await?;
        evidence.take_prices(plan, prices, reviewed);
        rules.guards.judge(plan, &mut evidence, &self.sources);
        Ok(evidence)
    }
}

#[async_trait::async_trait]
impl Examiner for Pipeline {
    async fn examine(&self, job: SimulationJob<'_>) -> Result<Evidence, Hindrance> {
        let (family, began) = (job.plan.chain_family.to_string(), Instant::now());
        let judged = self.judge(job).await;
        let outcome = match judged.as_ref().map(|evidence| evidence.simulation.status) {
            Ok(SimulationStatus::Passed) => "passed".to_owned(),
            Ok(SimulationStatus::Failed) => "failed".to_owned(),
            Err(hindrance) => Error::from(hindrance.clone()).code.to_string(),
        };
        metrics::histogram!("lockgate_simulation_duration_seconds", "family" => family.clone())
            .record(began.elapsed());
        metrics::counter!("lockgate_simulations_total", "family" => family, "outcome" => outcome)
            .increment(1);
        judged
    }
}

/// Attesting would refuse it too, but only after the simulation. A request can encode to many times its own size.
fn check_size(plan: &Plan) -> Result<()> {
    let size = serde_json::to_vec(plan).map_or(0, |written| written.len());
    if size > BUILD_BYTES {
        let cause =
            format!("they come to {size} bytes, over a Build's {BUILD_BYTES}; split the batch");
        return Err(Code::TooLarge.at("actions", cause));
    }
    Ok(())
}
