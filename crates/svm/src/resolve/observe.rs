//! What the cluster shows now for each reported signature.

use lockgate_core::{
    Code, Result,
    action::{ActionRecord, Inclusion, Seen, Sighting},
    svm::{Commitment, SvmTransaction},
};
use lockgate_rpc::Call;
use serde::Deserialize;
use serde_json::json;
use solana_transaction_error::TransactionError;

use super::{Landed, expiry, matching, order};
use crate::{
    cluster::{InContext, Network},
    simulate::describe_failure,
};

/// `getSignatureStatuses` takes no more.
const SIGNATURES_PER_CALL: usize = 256;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    confirmation_status: Option<Commitment>,
}

pub async fn observe(network: &Network, record: &ActionRecord) -> Result<Vec<Sighting>> {
    let known: Vec<_> = record.legs.iter().flat_map(|leg| &leg.sightings).collect();
    let ids: Vec<_> = known.iter().map(|sighting| sighting.reported_id.clone()).collect();
    let (statuses, landed) =
        tokio::try_join!(statuses(network, &ids), Landed::fetch(network, &ids))?;
    let commitment =
        if record.needs_finalized { Commitment::Finalized } else { network.commitment };

    let mut sightings: Vec<Sighting> = vec![];
    for ((known, status), landed) in known.into_iter().zip(statuses).zip(landed) {
        let requested = record
            .svm_transactions()
            .get(known.leg)
            .ok_or_else(|| Code::Internal.because("a sighting has no leg"))?;
        let is_taken = sightings.iter().any(|other| {
            other.reported_id == known.reported_id && matches!(other.seen, Seen::Included(_))
        });
        let seen = match (landed, status) {
            _ if is_taken => Seen::Mismatch("it already stands for another leg".to_owned()),
            (Some(landed), status) => {
                network.caches.saw_landing(landed.slot);
                let reached = status
                    .and_then(|status| status.confirmation_status)
                    .map_or(Commitment::Confirmed, |reached| reached.max(Commitment::Confirmed));
                judge(record, known, requested, &landed, reached >= commitment)
            }
            (None, None) if is_lost(network, record, requested, &known.reported_id).await? => {
                Seen::Cancelled("its blockhash expired before it landed".to_owned())
            }
            (None, _) => Seen::Unseen,
        };
        sightings.push(Sighting { seen, ..known.clone() });
    }
    order::place(network, &mut sightings).await?;
    Ok(sightings)
}

fn ask_statuses(ids: &[String]) -> Call {
    Call::new("getSignatureStatuses", json!([ids, { "searchTransactionHistory": true }]))
}

async fn statuses(network: &Network, ids: &[String]) -> Result<Vec<Option<Status>>> {
    let calls: Vec<_> = ids.chunks(SIGNATURES_PER_CALL).map(ask_statuses).collect();
    let mut statuses = vec![];
    for reply in network.rpc.batch(&calls).await? {
        statuses.extend(reply.read::<InContext<Vec<Option<Status>>>>()?.value);
    }
    if statuses.len() == ids.len() {
        Ok(statuses)
    } else {
        Err(network.rpc.unavailable("it left out statuses"))
    }
}

/// History is read again afterwards: what it lacks once the blockhash has run out can no longer land. The answer
/// may come from another node, and one that has not reached that slot proves nothing.
async fn is_lost(
    network: &Network,
    record: &ActionRecord,
    requested: &SvmTransaction,
    id: &str,
) -> Result<bool> {
    let Some(slot) = expiry::run_out_by(network, record, requested, id).await? else {
        return Ok(false);
    };
    let [reply] = network.rpc.each([ask_statuses(&[id.to_owned()])]).await?;
    let history: InContext<[Option<Status>; 1]> = reply.read()?;
    Ok(history.context.slot >= slot && matches!(history.value, [None]))
}

fn judge(
    record: &ActionRecord,
    known: &Sighting,
    requested: &SvmTransaction,
    landed: &Landed,
    is_final: bool,
) -> Seen {
    let is_older = record.baseline.as_ref().is_none_or(|baseline| {
        landed.slot < baseline.block || baseline.earlier_ids.contains(&known.reported_id)
    });
    let simulated_fee = record.expected_fees.get(known.leg).copied().unwrap_or_default();
    let mismatch = matching::difference(requested, landed)
        .or_else(|| is_older.then(|| "it is older than this Action".to_owned()))
        .or_else(|| matching::excessive_fee(landed, simulated_fee));
    if let Some(cause) = mismatch {
        return Seen::Mismatch(cause);
    }
    let failure =
        landed.meta.err.as_ref().map(|error| match TransactionError::deserialize(error) {
            Ok(error) => describe_failure(
                &error,
                &landed.accounts,
                &landed.instructions,
                landed.meta.log_messages.as_deref().unwrap_or_default(),
            ),
            Err(_) => "it failed".to_owned(),
        });
    Seen::Included(Inclusion {
        block_hash: None,
        block: landed.slot,
        index: None,
        is_final,
        failure,
        gas_used: landed.meta.compute_units_consumed.map(Into::into),
        fee: Some(landed.meta.fee.into()),
        note: matching::additions(requested, landed),
    })
}
