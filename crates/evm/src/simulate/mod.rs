//! Simulates a Build's steps, each chain's on one pinned block, in order and on shared state.

mod batches;
mod delegation;
mod environment;
mod fees;
mod gas;
mod measure;
mod precompiles;
mod rehearsal;
mod report;

use std::{collections::BTreeMap, sync::Arc};

use alloy_primitives::{Address, U256};
use lockgate_core::{
    Chain, Code, Error, Hindrance, Result,
    action::Leg,
    build::{Broadcaster, BuildAction, EvmTransaction},
    evidence::{ChainReport, Effects, MeasuredStep, Measurement, Preference},
    family::SimulationJob,
};

pub use precompiles::is_native_to_base;
pub use rehearsal::{Rehearsal, rehearse};

use crate::{
    Evm,
    abi::Decoder,
    engine::{Engine, Local, Node, Tracing, Tx},
    evm_address,
    head::{Freshness, Head},
    network::Network,
    profile::{EngineKind, FeeModel},
    send,
    smart::choice::Signs,
    state,
};

/// The steps that run on one chain.
struct Batch {
    network: Arc<Network>,
    head: Arc<Head>,
    /// Whose effects are measured.
    wallet: Address,
    /// Whose transactions they are. It is another only where they carry the wallet's batches.
    sender: Address,
    steps: Vec<Planned>,
    /// The node has been asked what they touch.
    is_traced: bool,
    funding: Funding,
    looks_for_assertions: bool,
    /// A contract's slot, and the value that it is taken to have.
    pretended: Option<(Address, U256, U256)>,
}

/// Where the gas comes from.
#[derive(Clone, Copy, PartialEq)]
enum Funding {
    /// From the sender, unless that is a contract: whoever executes for it pays then.
    Sender,
    /// The same, but a sender that has delegated will batch the steps, and the batch's fee is found apart.
    Batch,
    /// The sender's balance is made up.
    MadeUp,
}

struct Planned {
    /// In the Build, or `usize::MAX` for a transaction in flight that the steps run on top of.
    index: usize,
    /// Its gas is the caller's limit, or else the chain's cap.
    tx: Tx,
    has_own_limit: bool,
    reviewed_limit: Option<u64>,
    decoder: Decoder,
    /// Where it carries a batch, what the steps of that did.
    of_steps: Option<Effects>,
}

/// A batch with the engine that runs it.
struct Simulation<'a> {
    batch: &'a Batch,
    engine: &'a dyn Engine,
    kind: EngineKind,
}

/// What one engine made of a batch.
struct Found {
    kind: EngineKind,
    settled: gas::Settled,
    steps: Vec<MeasuredStep>,
}

struct Ran {
    chain: ChainReport,
    steps: Vec<MeasuredStep>,
    signs: Signs,
}

pub async fn simulate(evm: &Evm, job: SimulationJob<'_>) -> Result<Measurement, Hindrance> {
    let mut by_chain = BTreeMap::<u64, Vec<_>>::new();
    for (index, action) in
        job.plan.actions.iter().enumerate().filter(|(index, _)| job.steps.contains(index))
    {
        let BuildAction::Evm(transaction) = action else {
            return Err(Code::Internal.because("a step is no EVM transaction").into());
        };
        by_chain.entry(transaction.chain_id).or_default().push((index, transaction));
    }
    let job = &job;
    let runs = by_chain.into_iter().map(|(id, transactions)| async move {
        on_chain(evm.network(Chain::Evm(id))?, job, transactions).await
    });
    let mut whole = Measurement::default();
    for Measurement { chains, steps, batches } in futures::future::try_join_all(runs).await? {
        whole.chains.extend(chains);
        whole.steps.extend(steps);
        whole.batches.extend(batches);
    }
    whole.steps.sort_by_key(|step| step.report.step);
    if let Some(failed) = whole.steps.iter().position(|step| !step.report.success) {
        whole.steps.truncate(failed + 1);
        whole.batches.clear();
    }
    Ok(whole)
}

async fn on_chain(
    network: &Arc<Network>,
    job: &SimulationJob<'_>,
    transactions: Vec<(usize, &EvmTransaction)>,
) -> Result<Measurement, Hindrance> {
    let wallet = evm_address(job.plan.wallet)?;
    let calls = transactions.iter().map(|(_, transaction)| call(transaction, 0));
    let calls = calls.collect::<Result<Vec<_>>>()?;
    let trace = async {
        let is_local = network.profile().engine == EngineKind::Local;
        Ok(is_local && state::learn_ahead(network, wallet, &calls).await)
    };
    let head = network.head_since(highest_block(job, network.chain()), Freshness::Now);
    let (head, is_traced) = tokio::try_join!(head, trace)?;
    let head = network.priced_for(transactions.iter().map(|step| step.1), head).await?;

    let reviewed = job.reviewed.zip(transactions.first());
    let carriage = reviewed.and_then(|(reviewed, (index, _))| reviewed.report.carriage_of(*index));
    let ahead = send::unmined_ahead(network, &head, job, carriage).await?;
    if let Some(delegate) = job.plan.delegate.map(evm_address).transpose()? {
        return Ok(delegation::measure(network, &head, job, (wallet, delegate)).await?);
    }
    let is_hosted = transactions.iter().all(|(_, step)| step.broadcaster == Broadcaster::Hosted);
    let may_batch = match job.reviewed {
        Some(_) => carriage.is_some(),
        None => is_hosted && job.plan.execution != Some(Preference::PlainKey),
    };
    let plan = |index, transaction: &EvmTransaction| {
        Ok(Planned {
            has_own_limit: transaction.gas.is_some(),
            reviewed_limit: reviewed_limit(job, index).filter(|_| !may_batch),
            decoder: Decoder::new(job.plan.notes.get(index).map_or(&[], |note| &note.abi)),
            ..Planned::new(index, call(transaction, head.gas_cap)?)
        })
    };
    let own = transactions.into_iter().map(|(index, transaction)| plan(index, transaction));
    let steps = ahead.iter().map(|ours| plan(usize::MAX, ours.transaction)).chain(own);
    let funding = if may_batch { Funding::Batch } else { Funding::Sender };
    let batch = Batch::new(network, &head, wallet, steps.collect::<Result<_>>()?);
    let looks_for_assertions = !is_hosted && job.reviewed.is_none();
    let batch = Batch { is_traced, funding, looks_for_assertions, ..batch };

    let wait = || Err(send::wait_behind(&ahead, job.now));
    let Ran { chain, mut steps, signs } =
        match network.workers.run(job.into(), move || batch.run()).await {
            // What would follow a transaction that now fails is known only once it is mined.
            Ok(ran) if ran.steps.len() <= ahead.len() && !ahead.is_empty() => return wait(),
            Err(error)
                if matches!(error.code, Code::TooLarge | Code::RateLimited)
                    && !ahead.is_empty() =>
            {
                return wait();
            }
            Err(error) if job.reviewed.is_some() => return Err(as_passing_fault(error).into()),
            ran => ran?,
        };
    let mut steps = steps.split_off(ahead.len());
    let batches = match steps.iter().all(|step| step.report.success) {
        true => {
            let batching = batches::Batching { network, head: &head, job, wallet, is_hosted };
            Box::pin(batching.run(&mut steps, signs)).await?
        }
        false => vec![],
    };
    Ok(Measurement { chains: vec![chain], steps, batches })
}

fn reviewed_limit(job: &SimulationJob, index: usize) -> Option<u64> {
    Some(job.reviewed?.step(index)?.gas_limit?.0.saturating_to())
}

/// The latest block that the job already knows of.
fn highest_block(job: &SimulationJob, chain: Chain) -> u64 {
    let reviewed = job.reviewed.iter().flat_map(|reviewed| &reviewed.report.chains);
    let reviewed = reviewed.filter(|run| run.chain == chain).filter_map(|run| run.block);
    let mined = job.ahead.iter().filter_map(Leg::inclusion);
    reviewed.chain(mined.map(|inclusion| inclusion.block)).max().unwrap_or(0)
}

/// A batch that was reviewed has been simulated before. If that cannot be done now, the fault is this node's or this
/// moment's, and must not end a payment.
fn as_passing_fault(error: Error) -> Error {
    match error.code {
        Code::UnsupportedChain | Code::SimulationFailed | Code::TooLarge => {
            Code::ChainUnavailable.because(format!("it cannot be simulated again for now: {error}"))
        }
        _ => error,
    }
}

fn call(transaction: &EvmTransaction, gas_cap: u64) -> Result<Tx> {
    Ok(Tx {
        to: evm_address(transaction.to)?,
        value: transaction.value.0,
        data: transaction.data.clone(),
        gas: transaction.gas.map_or(gas_cap, |gas| gas.0.saturating_to()),
    })
}

impl Planned {
    fn new(index: usize, tx: Tx) -> Self {
        Self {
            index,
            tx,
            has_own_limit: false,
            reviewed_limit: None,
            decoder: Decoder::new(&[]),
            of_steps: None,
        }
    }

    fn is_in_flight(&self) -> bool {
        self.index == usize::MAX
    }
}

impl Batch {
    /// Of the wallet's own transactions.
    fn new(network: &Arc<Network>, head: &Arc<Head>, wallet: Address, steps: Vec<Planned>) -> Self {
        Self {
            network: Arc::clone(network),
            head: Arc::clone(head),
            wallet,
            sender: wallet,
            steps,
            is_traced: false,
            funding: Funding::Sender,
            looks_for_assertions: false,
            pretended: None,
        }
    }

    fn node(&self) -> Result<Node<'_>> {
        Node::new(&self.network, &self.head, self.sender, self.pretended)
    }

    fn run(&self) -> Result<Ran> {
        let found = match self.on_revm()? {
            Some(found) if self.head.is_strange => self.checked_by_node(found)?,
            Some(found) => found,
            None => self.in_revms_place()?,
        };
        Ok(Ran { chain: self.report(found.kind), steps: found.steps, signs: found.settled.signs })
    }

    /// `None` for a chain, a fork or a batch that only the chain's own node can run.
    fn on_revm(&self) -> Result<Option<Found>> {
        let (network, head, sender) = (&*self.network, &*self.head, self.sender);
        let kind = network.profile().engine;
        let Some(spec) = head.hardfork.spec().filter(|_| kind == EngineKind::Local) else {
            return Ok(None);
        };
        let txs: Vec<_> = self.steps.iter().map(|step| step.tx.clone()).collect();
        state::on_real_state(network, head, (sender, &txs), self.is_traced, |view, deadline| {
            self.pretended.into_iter().for_each(|slot| view.pretend(slot));
            let engine = Local::new(view, head, (network.id, spec), sender, deadline);
            let simulation = Simulation { batch: self, engine: &engine, kind };
            let settled = gas::settle(&simulation)?;
            if settled.precompiles.iter().any(|address| self.has_own_precompile_at(*address)) {
                return Ok(None);
            }
            simulation.examine(settled).map(Some)
        })
    }

    /// A node that cannot do this is no dead end while it has yet to show its rules: revm may have them.
    fn in_revms_place(&self) -> Result<Found> {
        let found = self.on_node(&self.node()?);
        found.map_err(|error| match &self.head.rules_withheld {
            Some(outage) if error.code == Code::UnsupportedChain => outage.clone(),
            _ => error,
        })
    }

    fn on_node(&self, engine: &Node) -> Result<Found> {
        let simulation = Simulation { batch: self, engine, kind: EngineKind::Node };
        simulation.examine(gas::settle(&simulation)?)
    }

    /// The node's own finding, unless it runs every step as revm did. If it will not say, revm's stands: the node did
    /// run the sample of code alike.
    fn checked_by_node(&self, found: Found) -> Result<Found> {
        let (node, ours) = (self.node()?, &found.settled);
        if ours.failure.is_some() {
            return Ok(self.on_node(&node).unwrap_or(found));
        }
        let differs = match node.run(&ours.script, &[], Tracing::IfCheap) {
            Ok(run) => run.executions.iter().zip(&ours.executions).any(|(a, b)| !a.is_like(b)),
            Err(error) => error.code == Code::SimulationFailed,
        };
        if differs { self.on_node(&node) } else { Ok(found) }
    }

    fn report(&self, kind: EngineKind) -> ChainReport {
        let head = &self.head;
        let (engine, hardfork) = match kind {
            EngineKind::Local => ("revm", Some(head.hardfork.to_string())),
            EngineKind::Node => ("eth_simulateV1", None),
        };
        let gas_price = Some(lockgate_core::Amount(head.next.cost(1)));
        ChainReport { hardfork, gas_price, ..head.report(self.network.chain(), engine) }
    }
}

impl Simulation<'_> {
    fn examine(&self, settled: gas::Settled) -> Result<Found> {
        let mut measured = measure::measure(self, &settled.script, &settled.executions, None)?;
        // A batch's steps have had this check.
        if self.batch.steps.iter().all(|step| step.of_steps.is_none()) {
            environment::check(self, &settled, &mut measured)?;
        }
        let steps = report::steps(self, &settled, measured.readings)?;
        Ok(Found { kind: self.kind, settled, steps })
    }

    /// As it simulates an OP-stack chain, op-geth takes the L1 fee from the wallet. reth and revm do not.
    fn may_charge_extra_fees(&self) -> bool {
        self.kind == EngineKind::Node && self.batch.network.profile().fee_model == FeeModel::OpStack
    }

    /// Nitro's simulation adds the gas for L1 data, which hangs on the transaction's bytes and so on its limit.
    fn counts_l1_gas(&self) -> bool {
        self.kind == EngineKind::Node && self.batch.head.is_nitro
    }
}
