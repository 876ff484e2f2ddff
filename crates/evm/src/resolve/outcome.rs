//! Measures what mined transactions really did, with the evidence code that simulation uses.

use std::collections::{BTreeMap, BTreeSet};

use alloy_primitives::{Address, B256, Log, U256};
use alloy_sol_types::SolEvent;
use lockgate_core::{
    Asset, Result,
    action::{Actual, Leg, MeasuredBlock},
    drift::{self, Difference},
    evidence::{BalanceChange, Effects, step_number},
    family::Watch,
};
use lockgate_rpc::Call;
use serde_json::json;

use super::{Block, Receipt, bundle::BundleGas, neighbours::Neighbours};
use crate::{
    abi::interfaces::EntryPoint::UserOperationEvent,
    bookkeeping::Noted,
    engine::{self, Replay, Tx},
    evidence::{FeePaid, Leads, Scene, Sight},
    evm_address,
    head::Freshness,
    network::Network,
    probe::{self, Readings},
    smart::operation::ENTRY_POINT,
    trace::{self, Frame, NodeTrace, Overrides, Trace, TracedCall},
};

const PAYMENT_GAS: u64 = 21_000;

/// A state to read: a block's, with some values put otherwise.
struct State {
    block: B256,
    overrides: Overrides,
    readings: Readings,
}

/// One of our transactions.
struct Mined {
    legs: Vec<usize>,
    receipt: Receipt,
    /// It did nothing for the wallet but cost a fee.
    has_reverted: bool,
    trace: Option<NodeTrace>,
    /// What it read, where it is the wallet's own call and no plain one.
    prestate: Option<Overrides>,
}

/// Transactions of one block that are measured as one.
struct Unit<'a> {
    network: &'a Network,
    watch: Watch<'a>,
    wallet: Address,
    block: &'a Block,
    mined: &'a [Mined],
    /// The measurement takes in the block's other transactions too.
    is_shared: bool,
    /// It takes in others' operations in the same transaction.
    is_crowded: bool,
}

impl Mined {
    /// Of a batch that someone else put in a transaction: whether that may have done more.
    fn holds_others(&self, watch: Watch<'_>) -> bool {
        let mut inclusions = self.legs.iter().filter_map(|leg| watch.legs.get(*leg)?.inclusion());
        let is_operation =
            |log: &&Log| log.address == ENTRY_POINT && UserOperationEvent::decode_log(log).is_ok();
        let is_alone = match self.receipt.to {
            Some(ENTRY_POINT) => self.receipt.logs.iter().filter(is_operation).count() == 1,
            to => to == watch.wallet.evm(),
        };
        !is_alone && inclusions.any(|mined| mined.within.is_some())
    }
}

/// A block is measured once. One that could not be gets another try when the Action is about to end.
pub async fn measure(
    network: &Network,
    watch: Watch<'_>,
    known: &[MeasuredBlock],
    is_ending: bool,
) -> Result<Vec<MeasuredBlock>> {
    let mut by_block = BTreeMap::<_, BTreeMap<&str, Vec<usize>>>::new();
    for (index, leg) in watch.legs.iter().enumerate() {
        if let Some((inclusion, sighting)) = leg.inclusion().zip(leg.best()) {
            let block = by_block.entry((inclusion.block, &inclusion.block_hash)).or_default();
            block.entry(sighting.transaction_id()).or_default().push(index);
        }
    }
    let mut blocks = vec![];
    for ((_, hash), legs) in by_block {
        let known = known.iter().find(|known| {
            Some(&known.hash) == hash.as_ref()
                && known.transactions.iter().eq(legs.keys())
                && !(is_ending && known.actual == Actual::Unverifiable)
        });
        match known {
            Some(known) => blocks.push(known.clone()),
            None if hash.is_none() && !is_ending => {}
            None => blocks.push(measure_block(network, watch, legs).await?),
        }
    }
    Ok(blocks)
}

async fn measure_block(
    network: &Network,
    watch: Watch<'_>,
    legs_by_id: BTreeMap<&str, Vec<usize>>,
) -> Result<MeasuredBlock> {
    let (rpc, mut mined) = (&network.rpc, vec![]);
    let transactions = legs_by_id.keys().map(|id| (*id).to_owned()).collect();
    for (id, legs) in legs_by_id {
        let hash = super::hash(id)?;
        let receipt: Receipt = rpc.call("eth_getTransactionReceipt", json!([hash])).await?;
        let is_doubtful = |leg: &usize| {
            let sent = watch.legs.get(*leg).and_then(|leg| leg.call.evm());
            sent.is_some_and(|sent| sent.call().plain_asset.is_none())
        };
        let is_replayed = receipt.from == watch.wallet.evm() && legs.iter().any(is_doubtful);
        let is_undone = |leg: &usize| {
            watch.legs.get(*leg).and_then(Leg::inclusion).is_some_and(|mined| mined.has_reverted)
        };
        let has_reverted =
            receipt.status.is_zero() || watch.is_sent_by_us && legs.iter().all(is_undone);
        let (trace, prestate) = match bare_payment(watch, &legs, &receipt) {
            _ if has_reverted => (None, None),
            Some(root) => (with_diff(network, hash, root).await, None),
            None => traces(network, hash, is_replayed).await.unwrap_or_default(),
        };
        mined.push(Mined { legs, receipt, has_reverted, trace, prestate });
    }
    mined.sort_by_key(|mined| mined.receipt.transaction_index);
    let hash = mined.first().map(|first| first.receipt.block_hash).unwrap_or_default();
    if mined.iter().any(|mined| mined.receipt.block_hash != hash) {
        return Err(rpc.unavailable("its receipts have moved to other blocks"));
    }
    let block: Block = rpc.call("eth_getBlockByHash", json!([hash, false])).await?;
    let has_reverted = |mined: &Mined| mined.has_reverted;
    // A trace tells one transaction from the rest of its block. Without one, the block is measured whole.
    let is_traced = mined.iter().all(|mined| mined.trace.is_some() || has_reverted(mined));
    let is_crowded = watch.is_sent_by_us
        && mined.iter().any(|mined| !mined.has_reverted && mined.holds_others(watch));
    let is_shared = is_crowded || !is_traced && block.transactions.len() > mined.len();
    let measured =
        |actual| MeasuredBlock { hash: hash.to_string(), transactions, actual, is_shared };
    let (wallet, mut parts) = (evm_address(watch.wallet)?, vec![]);
    for mined in mined.chunks(if is_traced { 1 } else { mined.len() }) {
        // A transaction that reverted did nothing but pay its fee.
        if !mined.iter().all(has_reverted) {
            let unit = Unit { network, watch, wallet, block: &block, mined, is_shared, is_crowded };
            let Some(effects) = unit.measure().await? else {
                return Ok(measured(Actual::Unverifiable));
            };
            parts.push(effects);
        }
    }
    Ok(measured(Actual::Measured(Effects::net(&parts))))
}

/// The one frame of a payment that used only the gas of sending it, and so ran no code.
fn bare_payment(watch: Watch<'_>, legs: &[usize], receipt: &Receipt) -> Option<Frame> {
    let ([leg], from) = (legs, receipt.from?) else { return None };
    let sent = watch.legs.get(*leg)?.call.evm()?;
    let is_bare = Some(from) == watch.wallet.evm()
        && sent.data.is_empty()
        && receipt.gas_used.to::<u64>() == PAYMENT_GAS;
    let (to, value) = (sent.to.evm(), Some(sent.value.0));
    is_bare.then(|| Frame { kind: "CALL".into(), from, to, value, ..Frame::default() })
}

async fn with_diff(network: &Network, hash: B256, root: Frame) -> Option<NodeTrace> {
    let [_, tracer] = trace::tracers();
    let call = Call::new("debug_traceTransaction", json!([hash, tracer]));
    let [diff] = network.rpc.optional([call]).await.ok()?;
    Some(NodeTrace { root, diff: diff.read().ok()? })
}

/// In one request, since a node that is slow to trace is slow for each.
async fn traces(
    network: &Network,
    hash: B256,
    with_prestate: bool,
) -> Result<(Option<NodeTrace>, Option<Overrides>)> {
    let ask = |tracer| Call::new("debug_traceTransaction", json!([hash, tracer]));
    let [calls, diff] = trace::tracers().map(ask);
    if !with_prestate {
        return Ok((NodeTrace::read(&network.rpc.optional([calls, diff]).await?), None));
    }
    let [calls, diff, prestate] =
        network.rpc.optional([calls, diff, ask(trace::prestate_tracer())]).await?;
    Ok((NodeTrace::read(&[calls, diff]), prestate.read().ok()))
}

impl Unit<'_> {
    fn traced(&self) -> Option<&NodeTrace> {
        if let [Mined { trace, .. }] = self.mined { trace.as_ref() } else { None }
    }

    /// The node's trace, with what revm adds to it, and the call that it is of.
    async fn followed(&self) -> Result<Option<(Trace, TracedCall)>> {
        let [Mined { trace: Some(traced), prestate, receipt, .. }] = self.mined else {
            return Ok(None);
        };
        let (call, mut trace) = (traced.root.call(), traced.trace());
        let Some(prestate) = prestate.clone() else { return Ok(Some((trace, call))) };
        let (head, mined) = (self.network.head(Freshness::Recent).await?, self.block);
        let block = engine::Block {
            number: mined.number.to(),
            timestamp: mined.timestamp.to(),
            coinbase: mined.miner.unwrap_or_default(),
            prevrandao: mined.mix_hash.unwrap_or_default(),
            base_fee: mined.base_fee_per_gas.map(|fee| fee.saturating_to()),
            ..head.next.clone()
        };
        // It succeeded, so any limit that is ample will do.
        let gas = receipt.gas_used.to::<u64>().saturating_mul(4).max(head.gas_cap);
        let tx = Tx { to: call.to, value: call.value, data: call.input.clone(), gas };
        Replay::new((self.network.id, &head), block, (self.wallet, tx), prestate)
            .complete(&mut trace);
        Ok(Some((trace, call)))
    }

    /// `None` if the node cannot show what happened, or cannot show that it was our doing.
    async fn measure(&self) -> Result<Option<Effects>> {
        let block = self.block;
        let state = |block, overrides| State { block, overrides, readings: Readings::default() };
        let mut states = match self.traced() {
            Some(traced) => traced.diff.sides().map(|overrides| state(block.hash, overrides)),
            None => [block.parent_hash, block.hash].map(|hash| state(hash, Overrides::new())),
        };
        let Some(effects) = self.read(&mut states, &Neighbours::default()).await? else {
            return Ok(None);
        };
        let legs = self.mined.iter().flat_map(|mined| &mined.legs);
        let expected =
            Effects::net(legs.filter_map(|leg| Some(&self.watch.legs.get(*leg)?.expected)));
        let wallet = self.watch.wallet;
        if self.is_crowded {
            // The chain has held it to its bounds. Where the amounts are not just those, they may be others' doing.
            let holdings = BTreeSet::from_iter(expected.changes.iter().map(BalanceChange::holding));
            let mut ours = effects;
            ours.changes
                .retain(|change| change.account == wallet || holdings.contains(&change.holding()));
            return Ok(drift::compare(wallet, &expected, &ours, 0).is_empty().then_some(ours));
        }
        if !self.is_shared || drift::compare(wallet, &expected, &effects, 0).is_empty() {
            return Ok(Some(effects));
        }

        let ours = Vec::from_iter(self.mined.iter().map(|mined| mined.receipt.transaction_hash));
        let Some(neighbours) = Neighbours::read(self.network, block.hash, &ours).await? else {
            return Ok(None);
        };
        Ok(self.read(&mut states, &neighbours).await?.filter(|effects| {
            let differences = drift::compare(wallet, &expected, effects, self.watch.tolerance_bps);
            differences.is_empty()
                || !neighbours.include_one_from(self.wallet) && are_our_doing(&differences, wallet)
        }))
    }

    async fn read(&self, states: &mut [State; 2], others: &Neighbours) -> Result<Option<Effects>> {
        let Self { network, watch, wallet, block, mined, .. } = *self;
        let (traced, receipts) = (self.traced(), || mined.iter().map(|mined| &mined.receipt));
        let mut logs: Vec<_> = receipts().flat_map(|receipt| receipt.logs.clone()).collect();
        let noted = Noted::take_from(&mut logs);
        let followed = self.followed().await?;
        let trace = followed.as_ref().map(|(trace, _)| trace);
        let mut leads = Leads::new(wallet, None, &logs, trace);
        leads.paid.extend(&noted.paid);
        watch.legs.iter().for_each(|leg| leads.follow_effects(&leg.expected));

        let own = || receipts().filter(|receipt| receipt.from == Some(wallet));
        let tip = |receipt: &Receipt| {
            let base_fee = block.base_fee_per_gas.unwrap_or_default();
            U256::from(receipt.gas_used)
                .saturating_mul(receipt.effective_gas_price.saturating_sub(base_fee))
        };
        let tipped = network.profile().tipped(&noted, block.miner.unwrap_or_default());
        let bundle = traced.and_then(|traced| BundleGas::of(wallet, &traced.root, &logs));
        let prefund = bundle.as_ref().map_or(U256::ZERO, |bundle| bundle.prefund);
        let senders = receipts().filter_map(|receipt| Some((receipt.from?, receipt.fee())));
        let fee = &FeePaid {
            paid: senders.chain([(wallet, prefund)]).collect(),
            tip: Some((tipped, receipts().map(tip).fold(U256::ZERO, U256::saturating_add))),
            // A rollup may charge more than its receipts tell.
            has_extras: traced.is_some() && own().any(|receipt| receipt.l1_fee.is_some()),
        };
        let first = mined.iter().flat_map(|mined| &mined.legs).min().unwrap_or(&0);
        let (chain, step) = (watch.chain, step_number(watch.first_step + first));
        let (native, leads) = (&network.profile().native_label(), &leads);

        let replay = trace.and_then(|trace| trace.replay.as_deref());
        for _ in 0..crate::limits::PROBE_ROUNDS {
            let mut effects = Replay::with_sources(replay, |sources| {
                let [before, after] = &others.taken_out([&states[0].readings, &states[1].readings]);
                let sight = followed.as_ref().zip(sources).and_then(|((trace, call), sources)| {
                    let (insight, inner_calls) = (trace.insight.as_deref()?, &trace.calls[..]);
                    let now = [block.timestamp.to(), block.number.to()];
                    Some(Sight { call, is_plain: false, now, inner_calls, insight, sources })
                });
                let scene = Scene { chain, step, wallet, native, leads, fee, before, after, sight };
                scene.read().effects
            });
            let [before, after] = &mut *states;
            match tokio::try_join!(before.answer(network), after.answer(network))? {
                (Some(0), Some(0)) => {
                    if let Some(bundle) = bundle {
                        effects.changes.retain(|change| !bundle.explains(change));
                    }
                    return Ok(Some(effects));
                }
                (Some(_), Some(_)) => {}
                _ => break,
            }
        }
        Ok(None)
    }
}

/// Receipts hide the coin that contracts pass on, to the wallet too, and what a payee's spenders take.
fn are_our_doing(differences: &[Difference], wallet: lockgate_core::Address) -> bool {
    let of_wallet = || {
        differences.iter().filter(|one| one.amounts.as_ref().is_none_or(|of| of.account == wallet))
    };
    let is_in_coin =
        |one: &Difference| one.amounts.as_ref().is_some_and(|of| of.asset == Asset::Native);
    of_wallet().any(|one| one.kind.is_worse())
        || of_wallet().next().is_some() && !of_wallet().any(is_in_coin)
}

impl State {
    /// How many open questions it answered, or `None` if the node cannot, as when it has pruned the block.
    async fn answer(&mut self, network: &Network) -> Result<Option<usize>> {
        let Ok(queries) = self.readings.take_wanted() else { return Ok(None) };
        let replies = network
            .rpc
            .batch(&probe::node_calls(&queries, self.block, self.overrides.clone()))
            .await?;
        let Ok(answers) = probe::answers(&queries, replies.iter().map(|reply| reply.read().ok()))
        else {
            return Ok(None);
        };
        let count = queries.len();
        self.readings.learn(queries, answers);
        Ok(Some(count))
    }
}
