//! The transactions that we send. Solana has no nonce to order them, so a wallet has one in flight at a time.

use std::time::{Duration, Instant};

use async_trait::async_trait;
use lockgate_core::{
    Address, Awaited, Code, Hindrance, Result, Timestamp,
    action::{Leg, LegStatus},
    family::{Order, Pace, Sender, SimulationJob},
    submission::{Decoded, Reception, Signed, Submission},
    svm::{Base64, Commitment, SvmTransaction},
};
use lockgate_rpc::Call;
use serde_json::json;
use solana_transaction::versioned::VersionedTransaction;

use crate::{
    PlainKey, accounts, address, assemble::Assembled, budget, cluster::Network, progress::Head,
    request, wire,
};

/// A blockhash lasts 150 blocks. As many again allow for one that came from a node ahead of ours.
const LONGEST_LIFE: u64 = 300;

/// A transaction with a durable nonce never expires, and must not hold up the wallet for ever.
const DURABLE_WAIT_SECONDS: u64 = 120;

/// Until a transaction is seen to be confirmed, and the next may be simulated.
const LANDING: Duration = Duration::from_millis(1500);

/// What has not landed cannot be simulated on.
pub fn wait_for_those_in_flight(job: &SimulationJob) -> Result<(), Hindrance> {
    let unlanded = job.ahead.iter().filter(|leg| leg.status() == LegStatus::Submitted);
    if unlanded.flat_map(|leg| &leg.signed).any(|signed| is_awaited(signed, job.now)) {
        return Err(Hindrance::Wait(Awaited::OwnTransactions));
    }
    Ok(())
}

fn is_awaited(signed: &Signed, now: Timestamp) -> bool {
    signed.last_valid_block_height.is_some() || now < signed.at + DURABLE_WAIT_SECONDS
}

/// A height that no blockhash known by now outlives.
async fn latest_end(network: &Network) -> Result<u64> {
    let head = Head::read(network, Commitment::Confirmed).await?;
    Ok(head.most_height_at(network.floor.get()) + LONGEST_LIFE)
}

#[async_trait]
impl Sender for PlainKey<'_> {
    async fn pace(&self) -> Result<Pace> {
        Ok(Pace { first_leg: LANDING, further_leg: LANDING })
    }

    async fn prepare(
        &self,
        Order { plan, step, fresh, .. }: Order<'_>,
    ) -> Result<Submission, Hindrance> {
        let made = request::transactions(self.network, self.issued, plan, step..step + 1, fresh);
        let made = made.await?.pop().ok_or_else(|| Code::Internal.because("a step is missing"))?;
        let bytes = made.unsigned_transaction_base64.0;
        let is_durable = wire::decode(&bytes).is_ok_and(|decoded| decoded.uses_durable_nonce());
        let last_valid_block_height = match made.preserve_blockhash && !is_durable {
            true => Some(latest_end(self.network).await?),
            false => made.last_valid_block_height,
        };
        Ok(Submission { bytes, last_valid_block_height })
    }

    async fn decode(&self, bytes: &[u8]) -> Result<Decoded> {
        let fault = |cause| Code::Internal.because(cause);
        let read = wire::decode(bytes).map_err(fault)?;
        let tables = accounts::fetch(self.network, &wire::table_keys(&read.message)).await?;
        let assembled = Assembled::new(read, &tables).map_err(fault)?;
        let payer = address(assembled.payer());
        let Assembled { mut transaction, instructions, .. } = assembled;
        let most_fee = budget::most_fee(&transaction.message, &instructions).into();
        let blockhash = transaction.message.recent_blockhash().to_string();
        transaction.message.set_recent_blockhash(Default::default());
        let without_blockhash = wire::encode(&transaction);
        Ok(Decoded::Svm { payer, instructions, blockhash, without_blockhash, most_fee })
    }

    /// With another fee it would be another transaction, and both could land.
    async fn is_underpriced(&self, _: Address, _: &Leg, _: Timestamp) -> Result<bool> {
        Ok(false)
    }

    async fn broadcast(&self, signed: &Signed) -> Result<Reception> {
        let Network { rpc, sendings, .. } = self.network;
        if let Some(last) = sendings.too_soon(&signed.id, Instant::now()) {
            return Ok(last);
        }
        // With preflight, a transaction that has come to fail is not forwarded and burns no fee.
        let options = json!({ "encoding": "base64", "preflightCommitment": "confirmed" });
        let call = Call::new("sendTransaction", json!([signed.bytes, options]));
        let reception = rpc.send(call, &["already been processed", "alreadyprocessed"]).await?;
        sendings.note(&signed.id, reception.clone(), Instant::now());
        Ok(reception)
    }
}

/// What a key holder signed for us to send. It may have chosen another blockhash than was `requested`.
pub async fn sendable(
    network: &Network,
    requested: &SvmTransaction,
    signed: &VersionedTransaction,
    at: Timestamp,
) -> Result<Signed> {
    let is_ours = requested.recent_blockhash == Some(signed.message.recent_blockhash().to_string());
    let last_valid_block_height = match requested.last_valid_block_height.filter(|_| is_ours) {
        None if !signed.uses_durable_nonce() => Some(latest_end(network).await?),
        known => known,
    };
    let id = signed.signatures.first().map(ToString::to_string).unwrap_or_default();
    Ok(Signed { id, bytes: Base64(wire::encode(signed)), at, place: None, last_valid_block_height })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_transaction_that_never_expires_holds_its_wallet_up_for_two_minutes() {
        let at = Timestamp(1000);
        let (id, bytes) = (String::new(), Base64(vec![]));
        let durable = Signed { id, bytes, at, place: None, last_valid_block_height: None };
        assert!(is_awaited(&durable, at + 119) && !is_awaited(&durable, at + 120));
        assert!(is_awaited(&Signed { last_valid_block_height: Some(1), ..durable }, at + 86_400));
    }
}
