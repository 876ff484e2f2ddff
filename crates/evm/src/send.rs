//! Nonces and fees for the transactions that we sign and send.

use alloy_primitives::{Bytes, U64, U256};
use lockgate_core::{
    Address, Amount, Code, Result, Timestamp,
    action::ActionRecord,
    build::{BuildAction, EvmTransaction},
    evidence::{Evidence, FeeKind},
    family::{Reception, SimulationJob},
    limits::IDS_PER_LEG,
    signing::{Envelope, Signed, Unsigned},
};
use lockgate_rpc::Call;
use serde_json::json;

use crate::{
    engine::Block,
    head::{Freshness, Head},
    limits,
    network::Network,
    tip,
};

/// A transaction that could be mined and has not been for this long gets a higher tip.
const PATIENCE_SECONDS: u64 = 45;

/// A transaction of ours whose nonce a block has not used.
pub struct Unmined<'a> {
    pub transaction: &'a EvmTransaction,
    pub envelope: Envelope,
}

async fn next_nonce(network: &Network, head: &Head, wallet: Address) -> Result<u64> {
    let params = json!([wallet, { "blockHash": head.hash }]);
    Ok(network.rpc.call::<U64>("eth_getTransactionCount", params).await?.to())
}

/// The wallet's nonce at `head`, and our transactions from that nonce on, in order.
pub async fn unmined<'a>(
    network: &Network,
    head: &Head,
    job: &SimulationJob<'a>,
) -> Result<(u64, Vec<Unmined<'a>>)> {
    let mined = next_nonce(network, head, job.plan.wallet).await?;
    let legs =
        job.in_flight.iter().flat_map(|record| record.evm_transactions().iter().zip(&record.legs));
    let mut unmined: Vec<_> = legs
        .filter_map(|(transaction, leg)| {
            Some(Unmined { transaction, envelope: leg.signed.last()?.envelope? })
        })
        .collect();
    unmined.retain(|ours| ours.envelope.nonce >= mined);
    unmined.sort_by_key(|ours| ours.envelope.nonce);
    Ok((mined, unmined))
}

/// Room for the base fee to rise for two blocks.
fn comfortable(block: &Block) -> U256 {
    block.cost(1) + U256::from(block.base_fee.unwrap_or(0)) * U256::from(27) / U256::from(100)
}

fn envelope(block: &Block, nonce: u64, max_fee: U256, tip: U256) -> Envelope {
    Envelope {
        nonce,
        max_fee: Amount(max_fee),
        tip: block.base_fee.map(|base_fee| Amount(tip::never_zero(tip, base_fee).min(max_fee))),
    }
}

/// What a leg's cap leaves for each unit of gas, after the fees that rollups add. A node would refuse more than
/// [`limits::FEE_WEI`], and the nonce would be stuck.
fn most_per_gas(
    record: &ActionRecord,
    leg: usize,
    extras: Amount,
    transaction: &EvmTransaction,
) -> U256 {
    let cap = record.fee_caps.get(leg).copied().unwrap_or_default();
    cap.saturating_sub(extras)
        .min(limits::FEE_WEI.into())
        .0
        .checked_div(transaction.gas.unwrap_or_default().0)
        .unwrap_or_default()
}

fn extras(fees: &[lockgate_core::evidence::Fee]) -> Amount {
    fees.iter().filter(|fee| fee.kind != FeeKind::Network).map(|fee| fee.amount).sum()
}

pub async fn unsigned(
    network: &Network,
    record: &ActionRecord,
    job: SimulationJob<'_>,
    fresh: &Evidence,
) -> Result<Option<Unsigned>> {
    let (index, wallet) = (job.steps.start, job.plan.wallet);
    let (Some(BuildAction::Evm(staged)), Some(step)) =
        (job.plan.actions.get(index), fresh.step(index))
    else {
        return Err(Code::Internal.because("a hosted leg is no simulated EVM transaction"));
    };
    let transaction = EvmTransaction { gas: step.gas_limit, ..staged.clone() };
    let simulated = fresh.report.chains.iter().filter_map(|run| run.block).max().unwrap_or(0);
    let head = network.head_since(simulated, Freshness::Recent).await?;
    let head = network.priced_for([staged].into_iter(), head).await?;
    let (mined, unmined) = unmined(network, &head, &job).await?;
    // geth pools one transaction at a time from an account that has delegated by EIP-7702.
    let at_head = json!([wallet, { "blockHash": head.hash }]);
    if !unmined.is_empty()
        && !network.rpc.call::<Bytes>("eth_getCode", at_head.clone()).await?.is_empty()
    {
        return Ok(None);
    }
    let calls = [
        Call::new("eth_getTransactionCount", json!([wallet, "pending"])),
        Call::new("eth_getBalance", at_head),
    ];
    let [pending, balance] = network.rpc.each(calls).await?;

    let nonce = mined + unmined.len() as u64;
    // A hole is a node that lags. A longer pool is the same key in use elsewhere: we neither replace that
    // transaction nor build on it, since it may be dropped.
    if !unmined.iter().map(|ours| ours.envelope.nonce).eq(mined..nonce)
        || pending.read::<U64>()?.to::<u64>() > nonce
    {
        return Ok(None);
    }
    // Nodes want the balance to cover every waiting transaction at its highest fee.
    let cost = |ours: &Unmined| {
        ours.transaction
            .gas
            .unwrap_or_default()
            .0
            .saturating_mul(ours.envelope.max_fee.0)
            .saturating_add(ours.transaction.value.0)
    };
    let spoken_for = unmined
        .iter()
        .map(cost)
        .fold(transaction.value.0.saturating_add(extras(&step.fees).0), U256::saturating_add);
    let affordable = balance
        .read::<U256>()?
        .saturating_sub(spoken_for)
        .checked_div(transaction.gas.unwrap_or_default().0)
        .unwrap_or_default();
    let max_fee = comfortable(&head.next).min(affordable).min(most_per_gas(
        record,
        index - record.steps.start,
        extras(&step.fees),
        &transaction,
    ));
    if max_fee < head.next.cost(1) {
        return Ok(None);
    }
    Ok(Some(Unsigned::Evm {
        transaction,
        envelope: envelope(&head.next, nonce, max_fee, U256::from(head.next.tip)),
    }))
}

pub async fn bump(
    network: &Network,
    record: &ActionRecord,
    leg: usize,
    now: Timestamp,
) -> Result<Option<Envelope>> {
    let signed = &record.legs[leg].signed;
    let Some((Signed { envelope: Some(sent), at, .. }, transaction)) =
        signed.last().zip(record.evm_transactions().get(leg))
    else {
        return Ok(None);
    };
    let head = network.head(Freshness::Recent).await?;
    let is_priced_out = sent.max_fee.0 < head.next.cost(1);
    if signed.len() >= IDS_PER_LEG || !(is_priced_out || now >= at + PATIENCE_SECONDS) {
        return Ok(None);
    }
    // Behind an earlier transaction it waits for that one, whatever its tip.
    if !is_priced_out && next_nonce(network, &head, record.action.wallet).await? != sent.nonce {
        return Ok(None);
    }
    let block = &network.priced_for([transaction].into_iter(), head).await?.next;
    // geth takes a replacement only if both of its fees are a tenth higher.
    let raised = |fee: Amount| fee.0 + fee.0 / U256::from(10) + U256::ONE;
    let request_fees = match &record.action.request {
        lockgate_core::action::Request::ExecuteEvm { simulation, .. } => extras(&simulation.fees),
        _ => Amount::ZERO,
    };
    let most = most_per_gas(record, leg, request_fees, transaction);
    let max_fee = comfortable(block).max(raised(sent.max_fee)).min(most);
    let tip = raised(sent.tip.unwrap_or_default()).max(U256::from(block.tip));
    let would_help =
        max_fee >= raised(sent.max_fee) && max_fee >= U256::from(block.base_fee.unwrap_or(0));
    Ok(would_help.then(|| envelope(block, sent.nonce, max_fee, tip)))
}

pub async fn broadcast(network: &Network, signed: &Signed) -> Result<Reception> {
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
    network.rpc.send(Call::new("eth_sendRawTransaction", json!([bytes])), &routine).await
}
