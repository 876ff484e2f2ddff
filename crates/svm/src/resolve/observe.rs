//! What the cluster shows now for each reported signature.

use lockgate_core::{
    Code, Result,
    action::{Inclusion, Seen, Sighting},
    family::Watch,
    svm::{Commitment, SvmTransaction},
};
use serde::Deserialize;
use solana_transaction_error::TransactionError;

use super::{
    Landed, expiry,
    history::{self, Absence},
    matching, order,
    statuses::Status,
};
use crate::{cluster::Network, simulate::describe_failure};

pub async fn observe(network: &Network, watch: Watch<'_>) -> Result<Vec<Sighting>> {
    let known: Vec<_> = watch.legs.iter().flat_map(|leg| &leg.sightings).collect();
    // No node's later word undoes what is final.
    let is_final = |seen: &Seen| matches!(seen, Seen::Included(Inclusion { is_final: true, .. }));
    let open = known.iter().filter(|known| !is_final(&known.seen));
    let open: Vec<_> = open.map(|known| known.reported_id.clone()).collect();
    let polled = network.statuses.of(network, &open).await?;

    let mut sightings: Vec<Sighting> = vec![];
    for known in known {
        let requested = watch.legs.get(known.leg).and_then(|leg| leg.call.svm());
        let requested = requested.ok_or_else(|| Code::Internal.because("a sighting has no leg"))?;
        let is_taken = sightings.iter().any(|other| {
            other.reported_id == known.reported_id && matches!(other.seen, Seen::Included(_))
        });
        let look = Look { network, watch, requested, known };
        let seen = match polled.get(&known.reported_id).filter(|_| !is_final(&known.seen)) {
            _ if is_taken => Seen::Mismatch("it already stands for another leg".to_owned()),
            None => known.seen.clone(),
            Some(None) => look.missing().await?,
            Some(Some(status)) => look.found(*status).await?,
        };
        if let Seen::Included(inclusion) = &seen {
            network.caches.saw_landing(inclusion.block);
            network.floor.raise(inclusion.block);
        }
        sightings.push(Sighting { seen, ..known.clone() });
    }
    order::place(network, &mut sightings).await?;
    Ok(sightings)
}

/// One look at one signature.
struct Look<'a> {
    network: &'a Network,
    watch: Watch<'a>,
    requested: &'a SvmTransaction,
    known: &'a Sighting,
}

impl Look<'_> {
    async fn found(&self, status: Status) -> Result<Seen> {
        let Self { network, watch, requested, known } = *self;
        let commitment =
            if watch.needs_finalized { Commitment::Finalized } else { network.commitment };
        let is_final = status.reached() >= commitment;
        if let Seen::Included(inclusion) = &known.seen
            && inclusion.block == status.slot
        {
            return Ok(Seen::Included(Inclusion { is_final, ..inclusion.clone() }));
        }
        if status.reached() == Commitment::Processed {
            return Ok(self.unconfirmed());
        }
        // The node that gives the transaction may lag, or have it on another fork.
        let landed = Landed::fetch(network, std::slice::from_ref(&known.reported_id)).await?;
        let landed = landed.into_iter().flatten().find(|landed| landed.slot == status.slot);
        Ok(landed.map_or_else(
            || self.unconfirmed(),
            |landed| judge(watch, known, requested, &landed, is_final),
        ))
    }

    /// A confirmed block is not undone, so a node that does not show it lags or has lost it.
    fn unconfirmed(&self) -> Seen {
        match &self.known.seen {
            seen @ Seen::Included(_) => seen.clone(),
            _ => Seen::Unseen,
        }
    }

    /// A node does not know the signature.
    async fn missing(&self) -> Result<Seen> {
        let Self { network, watch, requested, known } = *self;
        let undecided = match &known.seen {
            Seen::Included(_) | Seen::Cancelled(_) => return Ok(known.seen.clone()),
            Seen::Unverified(_) => known.seen.clone(),
            _ => Seen::Unseen,
        };
        let id = &known.reported_id;
        let Some(slot) = expiry::run_out_by(network, watch, requested, id).await? else {
            return Ok(undecided);
        };
        Ok(match history::absence(network, watch, id, slot).await? {
            Absence::Proven => Seen::Cancelled("its blockhash expired before it landed".to_owned()),
            Absence::Undecided => undecided,
            Absence::Pruned => Seen::Unverified(
                "it can no longer land, but the node's history does not reach back to tell whether it did; use a node whose history does".to_owned(),
            ),
        })
    }
}

fn judge(
    watch: Watch<'_>,
    known: &Sighting,
    requested: &SvmTransaction,
    landed: &Landed,
    is_final: bool,
) -> Seen {
    let baseline = watch.baseline;
    let is_older =
        landed.slot < baseline.block || baseline.earlier_ids.contains(&known.reported_id);
    let simulated_fee = watch.legs.get(known.leg).map(|leg| leg.expected_fee).unwrap_or_default();
    let mismatch = matching::difference(requested, &landed.accounts, &landed.instructions)
        .or_else(|| is_older.then(|| "it is older than this Action".to_owned()))
        .or_else(|| matching::excessive_fee(landed.meta.fee, simulated_fee));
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
        within: None,
        has_reverted: landed.meta.err.is_some(),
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
