//! Sending for a plain key: one transaction for each call, under the wallet's next nonce.

use std::{sync::Arc, time::Duration};

use alloy_consensus::SignableTransaction;
use alloy_primitives::{Bytes, U64, U256};
use async_trait::async_trait;
use lockgate_core::{
    Address, Amount, Awaited, Code, Hindrance, Result, Timestamp,
    action::{Leg, LegStatus},
    build::{BuildAction, EvmTransaction},
    evidence::{Carriage, Carrier, Fee, FeeKind},
    family::{Order, Pace, Sender, SimulationJob},
    submission::{Decoded, Reception, Signed, Submission},
};
use lockgate_rpc::Call;
use serde_json::json;

use crate::{
    Envelope, PlainKey,
    engine::Block,
    envelope, evm_address,
    head::{Freshness, Head},
    limits,
    network::Network,
    replace,
    smart::operation,
    tip,
};

/// A transaction that could be mined and has not been for this long gets a higher tip.
pub const PATIENCE_SECONDS: u64 = 45;
/// Until a block is noticed, and the leg that waited for it is taken up.
pub const NOTICING: Duration = Duration::from_secs(1);
/// A user operation never expires, and must not hold up the wallet for ever. Its bounds still hold when it lands.
const OPERATION_WAIT_SECONDS: u64 = 120;

/// A transaction of ours whose nonce a block has not used.
pub struct Unmined<'a> {
    pub transaction: &'a EvmTransaction,
    pub envelope: Envelope,
    latest: &'a Signed,
    /// Of its first version.
    signed_at: Timestamp,
    /// A simulation can run on top of it: it is its leg's own call, and nothing is out to replace it.
    is_foreseeable: bool,
}

impl Unmined<'_> {
    fn is_priced_out(&self, head: &Head) -> bool {
        self.envelope.max_fee < head.next.cost(1)
    }

    fn is_overdue(&self, now: Timestamp) -> bool {
        now >= self.signed_at + PATIENCE_SECONDS
    }

    fn holds_up(&self) -> Hindrance {
        Hindrance::Wait(Awaited::StuckNonce(self.envelope.nonce))
    }
}

pub async fn next_nonce(network: &Network, head: &Head, wallet: Address) -> Result<u64> {
    let params = json!([wallet, { "blockHash": head.hash }]);
    Ok(network.rpc.call::<U64>("eth_getTransactionCount", params).await?.to())
}

/// Our transactions from the wallet's nonce on, in order.
fn from_nonce(mined: u64, sent: &[Leg]) -> Vec<Unmined<'_>> {
    let mut unmined = Vec::from_iter(sent.iter().filter_map(|leg| {
        let (transaction, latest) = (leg.call.evm()?, leg.signed.last()?);
        let sent =
            envelope::call_in(latest, transaction).filter(|_| !envelope::is_delegation(latest));
        let is_own_call =
            sent.is_some_and(|sent| (sent.to, &sent.data) == (transaction.to, &transaction.data));
        Some(Unmined {
            transaction,
            envelope: Envelope::of(latest)?,
            latest,
            signed_at: leg.signed.first()?.at,
            is_foreseeable: is_own_call && !leg.is_being_cancelled(),
        })
    }));
    unmined.retain(|ours| ours.envelope.nonce >= mined);
    unmined.sort_by_key(|ours| ours.envelope.nonce);
    unmined
}

/// The unmined transactions that the job's steps would follow, unless they must wait for those. A `batch`
/// always does: geth pools one transaction at a time from a wallet that has delegated.
pub async fn unmined_ahead<'a>(
    network: &Network,
    head: &Head,
    job: &SimulationJob<'a>,
    batch: Option<Carriage>,
) -> Result<Vec<Unmined<'a>>, Hindrance> {
    if job.ahead.is_empty() || batch.is_some_and(|batch| batch.kind == Carrier::Safe) {
        return Ok(vec![]);
    }
    let unlanded = job.ahead.iter().filter(|leg| leg.status() == LegStatus::Submitted);
    let mut recent = unlanded
        .filter_map(|leg| leg.signed.first())
        .filter(|first| job.now < first.at + OPERATION_WAIT_SECONDS);
    if recent.any(operation::is_one) {
        return Err(Hindrance::Wait(Awaited::OwnTransactions));
    }
    let sender = batch.map_or(job.plan.wallet, |batch| batch.key);
    let unmined = from_nonce(next_nonce(network, head, sender).await?, job.ahead);
    if let Some(stuck) = unmined.iter().find(|ours| ours.is_priced_out(head)) {
        return Err(stuck.holds_up());
    }
    // Nobody knows yet what would come before the steps.
    let is_contested = unmined.iter().any(|ours| !ours.is_foreseeable || batch.is_some());
    match is_contested || unmined.len() > limits::UNMINED {
        true => Err(wait_behind(&unmined, job.now)),
        false => Ok(unmined),
    }
}

/// Names the first that is long unmined, if one is.
pub fn wait_behind(unmined: &[Unmined<'_>], now: Timestamp) -> Hindrance {
    let stuck = unmined.iter().find(|ours| ours.is_overdue(now));
    stuck.map_or(Hindrance::Wait(Awaited::OwnTransactions), Unmined::holds_up)
}

/// Takes no new nonce behind one that is stuck: priced out, long unmined, or not taken by the node, which counts up
/// to `pending`. What is signed cannot be taken back, and could land long after its expiry or its grant's end.
async fn require_moving(
    key: &PlainKey<'_>,
    (head, now): (&Head, Timestamp),
    unmined: &[Unmined<'_>],
    pending: u64,
) -> Result<(), Hindrance> {
    let is_stuck = |ours: &&Unmined| ours.is_priced_out(head) || ours.is_overdue(now);
    if let Some(stuck) = unmined.iter().find(is_stuck) {
        return Err(stuck.holds_up());
    }
    // A node with no pool of its own counts none of them, so only its answer to the bytes tells.
    let mut uncounted = unmined.iter().filter(|ours| ours.envelope.nonce >= pending);
    for ours in [uncounted.next(), uncounted.next_back()].into_iter().flatten() {
        if key.broadcast(ours.latest).await != Ok(Reception::Taken) {
            return Err(ours.holds_up());
        }
    }
    Ok(())
}

/// Room for the base fee to rise for two blocks.
pub fn comfortable(block: &Block) -> U256 {
    block.cost(1) + U256::from(block.base_fee.unwrap_or(0)) * U256::from(27) / U256::from(100)
}

pub fn priced(block: &Block, nonce: u64, max_fee: U256, tip: U256) -> Envelope {
    let tip = block.base_fee.map(|base_fee| tip::never_zero(tip, base_fee).min(max_fee));
    Envelope { nonce, max_fee, tip }
}

/// What a fee of `most` leaves for each unit of gas. A node would refuse more than [`limits::FEE_WEI`], and the nonce
/// would be stuck.
pub fn most_per_gas(most: Amount, transaction: &EvmTransaction) -> U256 {
    let most = most.min(limits::FEE_WEI.into());
    most.0.checked_div(transaction.gas.unwrap_or_default().0).unwrap_or_default()
}

fn extras(fees: &[Fee]) -> Amount {
    fees.iter().filter(|fee| fee.kind != FeeKind::Network).map(|fee| fee.amount).sum()
}

#[async_trait]
impl Sender for PlainKey<'_> {
    /// A block takes a pool's worth of first legs. A further leg waits for the block of the one before it.
    async fn pace(&self) -> Result<Pace> {
        let block = self.0.block_time().await?;
        Ok(Pace { first_leg: block / (limits::UNMINED as u32 + 1), further_leg: block + NOTICING })
    }

    async fn prepare(&self, order: Order<'_>) -> Result<Submission, Hindrance> {
        let Order { plan, step, fresh, .. } = order;
        let (Some(BuildAction::Evm(staged)), Some(step)) =
            (plan.actions.get(step), fresh.step(step))
        else {
            return Err(Code::Internal.because("a leg is no simulated EVM transaction").into());
        };
        prepare(self.0, order, &EvmTransaction { gas: step.gas_limit, ..staged.clone() }).await
    }

    async fn decode(&self, bytes: &[u8]) -> Result<Decoded> {
        envelope::decode(bytes).ok_or_else(|| Code::Internal.because("it is no plain transaction"))
    }

    async fn is_underpriced(&self, wallet: Address, leg: &Leg, now: Timestamp) -> Result<bool> {
        replace::is_underpriced(self.0, wallet, leg, now).await
    }

    async fn prepare_cancellation(&self, leg: &Leg) -> Result<Submission, Hindrance> {
        replace::cancellation(self.0, leg).await
    }

    async fn broadcast(&self, signed: &Signed) -> Result<Reception> {
        // Sending again draws these as a matter of course. Observing tells whose transaction used a nonce.
        let routine = [
            "already known",
            "alreadyknown",
            "known transaction",
            "already imported",
            "already exists",
            "already in",
            "nonce too low",
            "nonce is too low",
            "oldnonce",
        ];
        let bytes = Bytes::from(signed.bytes.0.clone());
        self.0.rpc.send(Call::new("eth_sendRawTransaction", json!([bytes])), &routine).await
    }
}

pub async fn one_each_block(network: &Network) -> Result<Pace> {
    let turn = network.block_time().await? + NOTICING;
    Ok(Pace { first_leg: turn, further_leg: turn })
}

/// No older than the order's simulation.
pub async fn head_for(network: &Network, order: Order<'_>) -> Result<Arc<Head>> {
    let simulated = order.fresh.report.chains.iter().filter_map(|run| run.block).max();
    network.head_since(simulated.unwrap_or(0), Freshness::Recent).await
}

/// Puts a nonce and fees around the transaction that carries an order.
pub async fn prepare(
    network: &Network,
    order: Order<'_>,
    transaction: &EvmTransaction,
) -> Result<Submission, Hindrance> {
    let Order { plan, step, fresh, leg, .. } = order;
    let head =
        network.priced_for([transaction].into_iter(), head_for(network, order).await?).await?;
    let extras = fresh.step(step).map(|step| extras(&step.fees)).unwrap_or_default();
    let envelope = match leg.signed.last().and_then(Envelope::of) {
        Some(sent) => replace::envelope(network, &head, (leg, sent), transaction, extras).await?,
        None => next_envelope(network, &head, order, transaction, extras).await?,
    };
    let unsigned = match plan.delegate.map(evm_address).transpose()? {
        Some(delegate) => envelope.delegating(transaction, delegate),
        None => envelope.around(transaction),
    };
    let unsigned = unsigned.ok_or_else(|| {
        Code::SimulationFailed.because("no transaction of this chain can hold it")
    })?;
    Ok(Submission { bytes: unsigned.encoded_for_signing(), last_valid_block_height: None })
}

/// The nonce after our own transactions, and a fee that the wallet can pay beside theirs.
async fn next_envelope(
    network: &Network,
    head: &Head,
    Order { leg, ahead, now, .. }: Order<'_>,
    transaction: &EvmTransaction,
    extras: Amount,
) -> Result<Envelope, Hindrance> {
    let wallet = transaction.from;
    let at_head = |method| Call::new(method, json!([wallet, { "blockHash": head.hash }]));
    let calls = [
        at_head("eth_getTransactionCount"),
        Call::new("eth_getTransactionCount", json!([wallet, "pending"])),
        at_head("eth_getBalance"),
    ];
    let [mined, pending, balance] = network.rpc.each(calls).await?;
    let (mined, pending) = (mined.read::<U64>()?.to(), pending.read::<U64>()?.to());
    let unmined = from_nonce(mined, ahead);
    require_moving(&PlainKey(network), (head, now), &unmined, pending).await?;
    // geth pools one transaction at a time from an account that has delegated by EIP-7702.
    if !unmined.is_empty()
        && !network.rpc.each([at_head("eth_getCode")]).await?[0].read::<Bytes>()?.is_empty()
    {
        return Err(Hindrance::Wait(Awaited::OwnTransactions));
    }

    let nonce = mined + unmined.len() as u64;
    // A hole is a node that lags. A longer pool is the same key in use elsewhere: we neither replace that
    // transaction nor build on it, since it may be dropped.
    if !unmined.iter().map(|ours| ours.envelope.nonce).eq(mined..nonce) || pending > nonce {
        return Err(Hindrance::Wait(Awaited::Node));
    }
    // Nodes want the balance to cover every waiting transaction at its highest fee.
    let cost = |ours: &Unmined| {
        ours.transaction
            .gas
            .unwrap_or_default()
            .0
            .saturating_mul(ours.envelope.max_fee)
            .saturating_add(ours.transaction.value.0)
    };
    let spoken_for = unmined
        .iter()
        .map(cost)
        .fold(transaction.value.0.saturating_add(extras.0), U256::saturating_add);
    let affordable = balance
        .read::<U256>()?
        .saturating_sub(spoken_for)
        .checked_div(transaction.gas.unwrap_or_default().0)
        .unwrap_or_default();
    let max_fee = comfortable(&head.next)
        .min(affordable)
        .min(most_per_gas(leg.fee_cap.saturating_sub(extras), transaction));
    if max_fee < head.next.cost(1) {
        return Err(Hindrance::Wait(Awaited::LowerFees));
    }
    Ok(priced(&head.next, nonce, max_fee, U256::from(head.next.tip)))
}
