//! Whether a reported transaction that the cluster lacks can still land.

use std::time::{Duration, Instant};

use lockgate_core::{
    Result,
    family::Watch,
    svm::{Commitment, SvmTransaction},
};
use serde_json::json;
use solana_hash::Hash;
use solana_signature::Signature;
use tokio::sync::Mutex;

use crate::{
    blockhash::SLOTS_AHEAD,
    cluster::{InContext, Network},
    key,
    progress::Head,
    wire,
};

/// An old reading only delays an expiry, and spares the node a call at every look.
const FINALITY_TRUST: Duration = Duration::from_secs(1);

/// The finalized head as it was last read.
#[derive(Default)]
pub struct Finality(Mutex<Option<(Instant, Head)>>);

impl Finality {
    async fn head(&self, network: &Network) -> Result<Head> {
        let mut last = self.0.lock().await;
        if let Some((_, head)) = last.filter(|(read_at, _)| read_at.elapsed() < FINALITY_TRUST) {
            return Ok(head);
        }
        let head = Head::read(network, Commitment::Finalized).await?;
        *last = Some((Instant::now(), head));
        Ok(head)
    }
}

/// A finalized slot by which its blockhash had run out, if there is one.
pub async fn run_out_by(
    network: &Network,
    watch: Watch<'_>,
    requested: &SvmTransaction,
    id: &str,
) -> Result<Option<u64>> {
    let Some((blockhash, last_height)) = lifetime(watch, requested, id) else { return Ok(None) };
    let head = network.finality.head(network).await?;
    let from = match last_height {
        Some(last) => head.slot_past(last),
        // To slots before its own, a blockhash is unknown for being too new.
        None => Some(watch.baseline.block + SLOTS_AHEAD).filter(|slot| *slot <= head.slot),
    };
    let Some(from) = from else { return Ok(None) };
    // A last height may be a guess, for a blockhash that a wallet chose, so the node must agree in any case.
    let asked = json!([blockhash.to_string(), { "commitment": "finalized" }]);
    let InContext::<bool> { context, value: is_valid } =
        network.rpc.call("isBlockhashValid", asked).await?;
    Ok((!is_valid && context.slot >= from).then_some(context.slot))
}

/// The transaction's blockhash, and its last height if that is known. `None` if it may never run out: only a
/// signature of our own bytes tells which blockhash a transaction has, since a wallet may have set another.
fn lifetime(watch: Watch<'_>, requested: &SvmTransaction, id: &str) -> Option<(Hash, Option<u64>)> {
    if let Some(ours) = watch.legs.iter().flat_map(|leg| &leg.signed).find(|ours| ours.id == id) {
        let blockhash = *wire::decode(&ours.bytes.0).ok()?.message.recent_blockhash();
        return Some((blockhash, Some(ours.last_valid_block_height?)));
    }
    let transaction = wire::decode(&requested.unsigned_transaction_base64.0).ok()?;
    let (message, signature) = (&transaction.message, id.parse::<Signature>().ok()?);
    let is_durable = transaction.uses_durable_nonce() && requested.preserve_blockhash;
    (!is_durable && signature.verify(key(requested.payer).as_ref(), &message.serialize()))
        .then(|| (*message.recent_blockhash(), requested.last_valid_block_height))
}
