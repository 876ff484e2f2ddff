//! Simulates a Build's transactions in order, on the accounts of one slot.

mod failure;
mod load;
mod machine;
mod node;
mod report;
mod sysvars;

use std::sync::Arc;

use lockgate_core::{
    Code, Result,
    evidence::{ChainReport, Measurement},
    family::SimulationJob,
};
use lockgate_rpc::{Share, Workers};
use sha2::{Digest, Sha256};
use solana_address::Address as Key;

pub use failure::describe as describe_failure;
pub use load::Caches;

use crate::{
    accounts::Accounts,
    assemble::{Assembled, Compute, Draft},
    cluster::{EngineKind, Network},
    key, limits,
};

/// What one transaction did.
pub struct Execution {
    /// Why it failed, as a sentence.
    pub error: Option<String>,
    pub logs: Vec<String>,
    pub compute_units: u64,
    pub fee: u64,
    /// Its writable accounts before and after. Both are empty if it failed.
    pub before: Accounts,
    pub after: Accounts,
}

trait Engine {
    /// Runs a transaction on the state that the kept ones left.
    fn run(&mut self, transaction: &Assembled, keep: bool) -> Result<Execution>;
}

struct Planned {
    /// In the Build.
    index: usize,
    draft: Draft,
    reviewed_limit: Option<u32>,
    /// Added to a compute limit that we choose. Two equal transfers under one blockhash would otherwise be one.
    salt: u8,
}

struct Batch {
    network: Arc<Network>,
    wallet: Key,
    steps: Vec<Planned>,
    on_node: bool,
}

pub async fn simulate(
    network: &Arc<Network>,
    workers: &Workers,
    share: Share,
    job: SimulationJob<'_>,
) -> Result<Measurement> {
    let salt = Sha256::digest(&job.plan.id)[0];
    let plan = |(index, draft): (usize, Draft)| Planned {
        index,
        draft,
        reviewed_limit: job
            .reviewed
            .and_then(|reviewed| Some(reviewed.step(index)?.gas_limit?.0.saturating_to())),
        salt: salt.wrapping_add(index as u8),
    };
    let steps = job.steps.clone().zip(Draft::of(job.plan, job.steps.clone())?).map(plan).collect();
    let batch = Batch {
        network: network.clone(),
        wallet: key(job.plan.wallet),
        steps,
        on_node: job.on_node,
    };
    let is_recheck = job.reviewed.is_some();
    workers.run(move || batch.run(is_recheck, share)).await
}

impl Batch {
    fn run(&self, is_recheck: bool, share: Share) -> Result<Measurement> {
        let network = &*self.network;
        let drafts: Vec<_> = self.steps.iter().map(|step| &step.draft).collect();
        let state = lockgate_rpc::wait(load::load(network, &drafts, share))?;
        let local = match network.engine {
            _ if self.on_node => Err("the mode \"rpc\" was asked for".to_owned()),
            EngineKind::Litesvm => network.caches.local_engine(&state),
            EngineKind::Rpc => Err("this server is set to the engine \"rpc\"".to_owned()),
        };
        // Only what LiteSVM cannot load goes to the node. A program's failure is a result, whichever engine gives it.
        let (mut engine, name): (Box<dyn Engine>, _) = match local {
            Ok(local) => (Box::new(local), "litesvm"),
            Err(_) if self.steps.len() == 1 => (Box::new(node::Node(network)), "rpc"),
            Err(cause) => {
                let fix =
                    "the node can simulate only one transaction at a time; make a Build of each";
                return Err(
                    Code::UnsupportedChain.at("instructions", format!("{cause}, and {fix}"))
                );
            }
        };

        let (mut steps, mut accounts) = (vec![], state.accounts.clone());
        for step in &self.steps {
            let (assembled, mut execution) = step.run(&mut *engine, &accounts)?;
            if is_recheck && steps.is_empty() && execution.error.is_none() {
                node::confirm(network, step, &assembled, &mut execution)?;
            }
            accounts.extend(execution.after.clone());
            let failed = execution.error.is_some();
            steps.push(report::step(self, step, &assembled, execution, &state, &accounts)?);
            if failed {
                break;
            }
        }
        Ok(Measurement {
            chains: vec![ChainReport::of_slot(network.chain(), name, state.slot)],
            steps,
        })
    }
}

impl Planned {
    fn run(&self, engine: &mut dyn Engine, tables: &Accounts) -> Result<(Assembled, Execution)> {
        let assemble = |compute| {
            self.draft.assemble(compute, tables).map_err(|cause| {
                Code::SimulationFailed.at(format!("step {}", self.index + 1), cause)
            })
        };
        let mut limit = limits::COMPUTE_UNITS;
        if self.draft.needs_sizing() {
            let sizing = assemble(Compute::Sizing)?;
            let ample = engine.run(&sizing, false)?;
            if ample.error.is_some() {
                return Ok((sizing, ample));
            }
            let used = u32::try_from(ample.compute_units).unwrap_or(limit).min(limit);
            let with_headroom = (used + used / 5 + 100 + u32::from(self.salt)).min(limit);
            limit =
                self.reviewed_limit.filter(|reviewed| *reviewed >= used).unwrap_or(with_headroom);
        }
        let assembled = assemble(Compute::Limit(limit))?;
        let execution = engine.run(&assembled, true)?;
        Ok((assembled, execution))
    }
}
