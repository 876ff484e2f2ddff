//! Simulates a Build's steps, each chain's on one pinned block, in order and on shared state.

mod environment;
mod fees;
mod gas;
mod measure;
mod precompiles;
mod report;

use std::{collections::BTreeMap, sync::Arc, time::Instant};

use alloy_primitives::Address;
use lockgate_core::{
    Chain, Code, Result,
    build::{BuildAction, EvmTransaction},
    evidence::{ChainReport, MeasuredStep, Measurement},
    family::SimulationJob,
};

pub use precompiles::is_native_to_base;

use crate::{
    Evm,
    abi::Decoder,
    engine::{Engine, Local, Node, Tx},
    evm_address,
    head::Head,
    limits,
    network::Network,
    profile::{EngineKind, FeeModel},
    send, state,
};

/// The steps that run on one chain.
struct Batch {
    network: Arc<Network>,
    head: Arc<Head>,
    wallet: Address,
    steps: Vec<Planned>,
    /// The node has been asked what they touch.
    is_traced: bool,
}

struct Planned {
    /// In the Build, or `usize::MAX` for a transaction in flight that the steps run on top of.
    index: usize,
    /// Its gas is the caller's limit, or else the chain's cap.
    tx: Tx,
    has_own_limit: bool,
    reviewed_limit: Option<u64>,
    decoder: Decoder,
}

/// A batch with the engine that runs it.
struct Simulation<'a> {
    batch: &'a Batch,
    engine: &'a dyn Engine,
    kind: EngineKind,
}

pub async fn simulate(evm: &Evm, job: SimulationJob<'_>) -> Result<Measurement> {
    let mut by_chain = BTreeMap::<u64, Vec<_>>::new();
    for (index, action) in
        job.plan.actions.iter().enumerate().filter(|(index, _)| job.steps.contains(index))
    {
        let BuildAction::Evm(transaction) = action else {
            return Err(Code::Internal.because("a step is no EVM transaction"));
        };
        by_chain.entry(transaction.chain_id).or_default().push((index, transaction));
    }
    let job = &job;
    let runs = by_chain.into_iter().map(|(id, transactions)| async move {
        let network = evm.network(Chain::Evm(id))?.clone();
        let wallet = evm_address(job.plan.wallet)?;
        let calls = transactions.iter().map(|(_, transaction)| call(transaction, 0));
        let calls = calls.collect::<Result<Vec<_>>>()?;
        let trace = async {
            let is_local = network.profile.engine == EngineKind::Local;
            Ok(is_local && state::learn_ahead(&network, wallet, &calls).await)
        };
        let freshness = evm.freshness(job);
        let (head, is_traced) = tokio::try_join!(network.head(freshness), trace)?;
        let plan = |index, transaction: &EvmTransaction| {
            Ok(Planned {
                index,
                tx: call(transaction, head.gas_cap)?,
                has_own_limit: transaction.gas.is_some(),
                reviewed_limit: job
                    .reviewed
                    .and_then(|reviewed| Some(reviewed.step(index)?.gas_limit?.0.saturating_to())),
                decoder: Decoder::new(job.plan.notes.get(index).map_or(&[], |note| &note.abi)),
            })
        };
        let ahead = if job.in_flight.is_empty() {
            vec![]
        } else {
            send::unmined(&network, &head, job).await?.1
        };
        let wait =
            || Code::RateLimited.because("the wallet's transactions in flight must land first");
        if ahead.len() > limits::UNMINED {
            return Err(wait());
        }
        let own = transactions.into_iter().map(|(index, transaction)| plan(index, transaction));
        let steps = ahead
            .iter()
            .map(|ours| plan(usize::MAX, ours.transaction))
            .chain(own)
            .collect::<Result<_>>()?;
        let batch = Batch { network, head, wallet, steps, is_traced };
        let workers = if job.reviewed.is_some() { &evm.rechecks } else { &evm.workers };
        match workers.run(move || batch.run()).await {
            // What would follow a transaction that now fails is known only once it is mined.
            Ok((_, steps)) if steps.len() <= ahead.len() && !ahead.is_empty() => Err(wait()),
            Err(error) if error.code == Code::TooLarge && !ahead.is_empty() => Err(wait()),
            outcome => outcome.map(|(chain, mut steps)| (chain, steps.split_off(ahead.len()))),
        }
    });
    let (chains, steps): (Vec<_>, Vec<_>) =
        futures::future::try_join_all(runs).await?.into_iter().unzip();
    let mut steps: Vec<MeasuredStep> = steps.into_iter().flatten().collect();
    steps.sort_by_key(|step| step.report.step);
    if let Some(failed) = steps.iter().position(|step| !step.report.success) {
        steps.truncate(failed + 1);
    }
    Ok(Measurement { chains, steps })
}

fn call(transaction: &EvmTransaction, gas_cap: u64) -> Result<Tx> {
    Ok(Tx {
        to: evm_address(transaction.to)?,
        value: transaction.value.0,
        data: transaction.data.clone(),
        gas: transaction.gas.map_or(gas_cap, |gas| gas.0.saturating_to()),
    })
}

impl Batch {
    fn run(&self) -> Result<(ChainReport, Vec<MeasuredStep>)> {
        let (network, head, wallet) = (&*self.network, &*self.head, self.wallet);
        let deadline = Instant::now() + limits::DEADLINE;
        if let Some(spec) =
            head.hardfork.spec().filter(|_| network.profile.engine == EngineKind::Local)
        {
            let txs: Vec<_> = self.steps.iter().map(|step| step.tx.clone()).collect();
            let steps = state::on_real_state(
                network,
                head,
                (wallet, &txs),
                self.is_traced,
                deadline,
                |view| {
                    let engine = Local::new(view, head, (network.id, spec), wallet, deadline);
                    Simulation { batch: self, engine: &engine, kind: EngineKind::Local }.run()
                },
            )?;
            if let Some(steps) = steps {
                return Ok((self.report("revm", Some(head.hardfork.to_string())), steps));
            }
        }
        let engine = Node::new(network, head, wallet, deadline)?;
        let steps = Simulation { batch: self, engine: &engine, kind: EngineKind::Node }.run()?;
        Ok((self.report("eth_simulateV1", None), steps.unwrap_or_default()))
    }

    fn report(&self, engine: &str, hardfork: Option<String>) -> ChainReport {
        let head = &self.head;
        let gas_price = Some(lockgate_core::Amount(head.next.cost(1)));
        ChainReport {
            chain: self.network.chain(),
            engine: engine.into(),
            block: Some(head.number),
            block_hash: Some(head.hash.to_string()),
            slot: None,
            hardfork,
            gas_price,
        }
    }
}

impl Simulation<'_> {
    /// `None` when revm met something that only the chain's own node can run.
    fn run(&self) -> Result<Option<Vec<MeasuredStep>>> {
        let settled = gas::settle(self)?;
        if self.kind == EngineKind::Local
            && settled.precompiles.iter().any(|address| self.batch.has_own_precompile_at(*address))
        {
            return Ok(None);
        }
        let mut measured = measure::measure(self, &settled.script, &settled.executions, None)?;
        environment::check(self, &settled, &mut measured)?;
        report::steps(self, settled, measured.readings).map(Some)
    }

    /// A node of an OP-stack chain takes the L1 fee from the wallet as it simulates. revm does not.
    fn charges_extra_fees(&self) -> bool {
        self.kind == EngineKind::Node && self.batch.network.profile.fee_model == FeeModel::OpStack
    }
}
