//! Simulates a Build's transactions in order, on the accounts of one slot.

mod code;
mod failure;
mod floors;
mod load;
mod machine;
mod node;
mod report;
mod runtime;
pub mod sysvars;
mod trial;

use std::sync::Arc;

use lockgate_core::{
    Code, Result,
    evidence::{ChainReport, Measurement},
    family::SimulationJob,
};
use lockgate_rpc::Share;
use sha2::{Digest, Sha256};
use solana_address::Address as Key;

pub use failure::{describe as describe_failure, is_the_nodes};
pub use load::Caches;
use load::State;
pub use machine::program_data_of;
use node::Node;
pub use trial::plain_payment;

use crate::{
    accounts::Accounts,
    assemble::{Assembled, Compute, Draft},
    cluster::{EngineKind, Network},
    evidence::Deeds,
    key, limits,
};

/// What one transaction did.
#[derive(Default)]
pub struct Execution {
    /// Why it failed, as a sentence.
    pub error: Option<String>,
    pub logs: Vec<String>,
    pub compute_units: u64,
    pub fee: u64,
    /// Of its inner instructions.
    pub inner: Deeds,
    /// Its writable accounts before and after. Both are empty if it failed.
    pub before: Accounts,
    pub after: Accounts,
}

/// What is wanted of a run beyond its verdict.
#[derive(Clone, Copy, PartialEq)]
enum Taken {
    Nothing,
    /// Its accounts, while the state stays as it was.
    Accounts,
    /// Those, and the next run follows it.
    State,
}

trait Engine {
    /// Runs a transaction on the state that the earlier ones left.
    fn run(&mut self, transaction: &Assembled, taken: Taken) -> Result<Execution>;
}

#[derive(Clone)]
struct Planned {
    /// In the Build.
    index: usize,
    draft: Draft,
    reviewed_limit: Option<u32>,
    /// Added to a compute limit that we choose. Two equal transfers under one blockhash would otherwise be one.
    salt: u8,
    floors: Option<floors::Wanted>,
}

struct Batch {
    network: Arc<Network>,
    wallet: Key,
    steps: Vec<Planned>,
    on_node: bool,
    is_recheck: bool,
    /// The slot of the review, or of what the wallet has done since. An earlier state could fail what is sound.
    floor: u64,
    committed_at: Option<u64>,
}

pub async fn simulate(
    network: &Arc<Network>,
    share: Share,
    job: SimulationJob<'_>,
) -> Result<Measurement> {
    let salt = Sha256::digest(&job.plan.id)[0];
    let plan = |(index, draft): (usize, Draft)| Planned {
        index,
        floors: floors::wanted(&job, index, &draft),
        draft,
        reviewed_limit: job
            .reviewed
            .and_then(|reviewed| Some(reviewed.step(index)?.gas_limit?.0.saturating_to())),
        salt: salt.wrapping_add(index as u8),
    };
    let steps = job.steps.clone().zip(Draft::of(job.plan, job.steps.clone())?).map(plan).collect();
    let reviewed = job.reviewed.iter().flat_map(|reviewed| &reviewed.report.chains);
    let relied_on = (reviewed.filter_map(|chain| chain.slot))
        .chain(job.ahead.iter().filter_map(|leg| Some(leg.inclusion()?.block)))
        .chain(job.released_at);
    let batch = Batch {
        network: network.clone(),
        wallet: key(job.plan.wallet),
        steps,
        on_node: job.on_node,
        is_recheck: job.reviewed.is_some(),
        floor: relied_on.fold(network.floor.get(), u64::max),
        committed_at: job.released_at,
    };
    network.workers.run((&job).into(), move || batch.run(share)).await
}

impl Batch {
    fn run(&self, share: Share) -> Result<Measurement> {
        let network = &*self.network;
        let drafts: Vec<_> = self.steps.iter().map(|step| &step.draft).collect();
        let state = lockgate_rpc::wait(load::load(network, &drafts, self.floor, share))?;
        if self.is_recheck {
            network.floor.raise(state.slot);
        }
        let local = match network.engine {
            _ if self.on_node => Err("the mode \"rpc\" was asked for".to_owned()),
            EngineKind::Litesvm => network.caches.local_engine(&state),
            EngineKind::Rpc => Err("this server is set to the engine \"rpc\"".to_owned()),
        };
        let first_on_node = || self.measure(&mut self.node(&state), "rpc", 1, &state);
        let local = match local {
            Ok(mut local) => self.measure(&mut local, "litesvm", self.steps.len(), &state)?,
            Err(cause) => return self.require_one_step(&cause).and_then(|()| first_on_node()),
        };
        // A program's failure is a result, unless it may come of a rule that the cluster has and LiteSVM lacks.
        if passes_first(&local) || !network.caches.cluster_may_be_newer() {
            return Ok(local);
        }
        match first_on_node() {
            Ok(on_node) if passes_first(&on_node) => {
                let cause = "the cluster runs a newer release, which passes what LiteSVM fails";
                self.require_one_step(cause).map(|()| on_node)
            }
            Err(error) if error.code.may_pass() => Err(error),
            _ => Ok(local),
        }
    }

    fn node(&self, state: &State) -> Node<'_> {
        Node { network: &self.network, floor: state.slot, committed_at: self.committed_at }
    }

    /// `cause` is why the node must simulate.
    fn require_one_step(&self, cause: &str) -> Result<()> {
        if self.steps.len() == 1 {
            return Ok(());
        }
        let fix = "the node can simulate only one transaction at a time; make a Build of each";
        Err(Code::UnsupportedChain.at("instructions", format!("{cause}, and {fix}")))
    }

    /// Runs the first `count` steps, up to one that fails.
    fn measure(
        &self,
        engine: &mut dyn Engine,
        name: &str,
        count: usize,
        state: &State,
    ) -> Result<Measurement> {
        let (mut steps, mut batches, mut accounts) = (vec![], vec![], state.accounts.clone());
        for step in self.steps.iter().take(count) {
            let (floored, batch) = floors::floored(self, step, engine, (state, &accounts))?.unzip();
            let step = floored.as_ref().unwrap_or(step);
            let (assembled, mut execution) = step.run(engine, &accounts, Taken::State)?;
            if let Some(error) = execution.error.as_mut().filter(|_| batch.is_some()) {
                *error += ". It passes without the floors on the wallet's balances, which the execution \"plain_key\" leaves out";
            }
            if self.is_recheck && steps.is_empty() && execution.error.is_none() {
                self.node(state).confirm(step, &assembled, &mut execution)?;
            }
            accounts.extend(execution.after.clone());
            let failed = execution.error.is_some();
            steps.push(report::step(self, step, &assembled, execution, state, &accounts)?);
            if failed {
                break;
            }
            batches.extend(batch);
        }
        let chains = vec![ChainReport::of_slot(self.network.chain(), name, state.slot)];
        Ok(Measurement { chains, steps, batches })
    }
}

fn passes_first(measurement: &Measurement) -> bool {
    measurement.steps.first().is_some_and(|step| step.report.success)
}

impl Planned {
    fn run(
        &self,
        engine: &mut dyn Engine,
        tables: &Accounts,
        taken: Taken,
    ) -> Result<(Assembled, Execution)> {
        let assemble = |compute| {
            self.draft.assemble(compute, tables).map_err(|cause| {
                Code::SimulationFailed.at(format!("step {}", self.index + 1), cause)
            })
        };
        let mut limit = limits::COMPUTE_UNITS;
        if self.draft.needs_sizing() {
            let sizing = assemble(Compute::Sizing)?;
            let ample = engine.run(&sizing, Taken::Nothing)?;
            if ample.error.is_some() {
                return Ok((sizing, ample));
            }
            let used = u32::try_from(ample.compute_units).unwrap_or(limit).min(limit);
            let with_headroom = (used + used / 5 + 100 + u32::from(self.salt)).min(limit);
            limit =
                self.reviewed_limit.filter(|reviewed| *reviewed >= used).unwrap_or(with_headroom);
        }
        let assembled = assemble(Compute::Limit(limit))?;
        let execution = engine.run(&assembled, taken)?;
        Ok((assembled, execution))
    }
}
