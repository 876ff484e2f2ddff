//! The transactions that we send. Solana has no nonce to order them, so a wallet has one in flight at a time.

use std::time::{Instant, SystemTime};

use lockgate_core::{
    Code, Result, Timestamp,
    action::{ActionRecord, Request, SignedOutput},
    evidence::Evidence,
    family::{Reception, SimulationJob},
    signing::{Signed, Unsigned},
    svm::{Base64, Commitment},
};
use lockgate_rpc::Call;
use serde_json::json;

use crate::{blockhash::Issued, cluster::Network, progress::Head, request, resolve, wire};

/// A blockhash lasts 150 blocks. As many again allow for one that came from a node ahead of ours.
const LONGEST_LIFE: u64 = 300;

/// A transaction with a durable nonce never expires, and must not hold up the wallet for ever.
const DURABLE_WAIT_SECONDS: u64 = 120;

/// What has not landed cannot be simulated on.
pub fn wait_for_those_in_flight(job: &SimulationJob) -> Result<()> {
    let now = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_secs());
    let is_awaited = |signed: &Signed| {
        signed.last_valid_block_height.is_some() || now < signed.at + DURABLE_WAIT_SECONDS
    };
    let unlanded = job.in_flight.iter().flat_map(ActionRecord::legs_to_send);
    if unlanded.flat_map(|(_, leg)| &leg.signed).any(is_awaited) {
        return Err(Code::RateLimited.because("another transaction of the wallet has yet to land"));
    }
    Ok(())
}

/// A height that no blockhash known by now outlives.
async fn latest_end(network: &Network) -> Result<u64> {
    let head = Head::read(network, Commitment::Confirmed).await?;
    Ok(head.most_height_at(network.floor.get()) + LONGEST_LIFE)
}

pub async fn unsigned(
    network: &Network,
    issued: &Issued,
    job: SimulationJob<'_>,
    fresh: &Evidence,
) -> Result<Option<Unsigned>> {
    let index = job.steps.start;
    let Request::ExecuteSvm { mut transactions, .. } =
        request::request(network, issued, job.plan, index..index + 1, fresh).await?
    else {
        return Ok(None);
    };
    let Some(mut transaction) = transactions.pop() else { return Ok(None) };
    let is_durable = wire::decode(&transaction.unsigned_transaction_base64.0)
        .is_ok_and(|decoded| decoded.uses_durable_nonce());
    if transaction.preserve_blockhash && !is_durable {
        transaction.last_valid_block_height = Some(latest_end(network).await?);
    }
    Ok(Some(Unsigned::Svm(transaction)))
}

pub async fn sendable(
    network: &Network,
    record: &ActionRecord,
    outputs: &[SignedOutput],
    now: Timestamp,
) -> Result<Vec<Signed>> {
    let mut sendable = vec![];
    let pairs = record.svm_transactions().iter().zip(outputs).filter(|_| record.is_hosted);
    for (index, (requested, output)) in pairs.enumerate() {
        let signed = resolve::signed_transaction(network, record, index, output).await?;
        let is_ours =
            requested.recent_blockhash == Some(signed.message.recent_blockhash().to_string());
        let last_valid_block_height = match requested.last_valid_block_height.filter(|_| is_ours) {
            None if !signed.uses_durable_nonce() => Some(latest_end(network).await?),
            known => known,
        };
        let id = signed.signatures.first().map(ToString::to_string).unwrap_or_default();
        sendable.push(Signed {
            id,
            bytes: Base64(wire::encode(&signed)),
            at: now,
            envelope: None,
            last_valid_block_height,
        });
    }
    Ok(sendable)
}

pub async fn broadcast(network: &Network, signed: &Signed) -> Result<Reception> {
    if let Some(last) = network.sendings.too_soon(&signed.id, Instant::now()) {
        return Ok(last);
    }
    // With preflight, a transaction that has come to fail is not forwarded and burns no fee.
    let options = json!({ "encoding": "base64", "preflightCommitment": "confirmed" });
    let call = Call::new("sendTransaction", json!([signed.bytes, options]));
    let reception = network.rpc.send(call, &["already been processed", "alreadyprocessed"]).await?;
    network.sendings.note(&signed.id, reception.clone(), Instant::now());
    Ok(reception)
}
