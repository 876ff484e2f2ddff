//! What a node's silence about a transaction proves.
//!
//! A node says `null` of a transaction that never landed, of one that it has yet to reach and of one that it has
//! pruned, and each call may go to another node. So the answer that lacks the transaction must itself show both
//! ends of its history: by its slot, and by a witness, a transaction that is older than the Action.

use lockgate_core::{
    Address, Result,
    action::{ActionRecord, Baseline},
    svm::Commitment,
};
use lockgate_rpc::Call;
use serde::Deserialize;
use serde_json::json;

use super::{Landed, order, statuses};
use crate::cluster::{InContext, Network};

/// How far back we look through a wallet's transactions.
const LISTED: usize = 100;
/// Agave's errors for a block that was cleaned up, that a restart jumped over, or that its archive lacks.
const BLOCK_IS_GONE: [i64; 3] = [-32001, -32007, -32009];

#[derive(Deserialize)]
struct Listed {
    signature: String,
    slot: u64,
}

pub enum Absence {
    Proven,
    /// A later answer may tell.
    Undecided,
    /// The node's history does not reach back to the Action.
    Pruned,
}

fn list(wallet: Address, commitment: Commitment, from_slot: u64) -> Call {
    let options = json!({ "commitment": commitment, "limit": LISTED, "minContextSlot": from_slot });
    Call::new("getSignaturesForAddress", json!([wallet, options]))
}

pub fn first_block() -> Call {
    Call::new("getFirstAvailableBlock", json!([]))
}

/// Whether a history that begins at `first` has every slot that was still to come at the slot `released`.
fn reaches_back(first: u64, released: u64) -> bool {
    first <= released + 1
}

/// A slot holds many transactions, so those of the wallet that are already in the head's are noted too. So is its
/// latest, however old, as a witness.
pub async fn baseline(network: &Network, wallet: Address) -> Result<Baseline> {
    let floor = network.floor.slot();
    let head =
        Call::new("getSlot", json!([{ "commitment": "confirmed", "minContextSlot": floor }]));
    let [slot, listed] =
        network.rpc.together([head, list(wallet, Commitment::Confirmed, floor)]).await?;
    let (slot, listed) = (slot.read()?, listed.read::<Vec<Listed>>()?);
    network.require_reached(slot, floor)?;
    let in_head = listed.iter().take_while(|listed| listed.slot >= slot).count();
    let earlier = listed.into_iter().take(in_head.max(1));
    Ok(Baseline {
        block: slot,
        nonce: None,
        earlier_ids: earlier.map(|listed| listed.signature).collect(),
    })
}

/// Whether the transaction `id` is missing from all slots between the Action's release and `until`, which is final.
pub async fn absence(
    network: &Network,
    record: &ActionRecord,
    id: &str,
    until: u64,
) -> Result<Absence> {
    let Some(baseline) = &record.baseline else { return Ok(Absence::Undecided) };
    let [first] = network.rpc.each([first_block()]).await?;
    let first = first.read()?;
    if !reaches_back(first, baseline.block) {
        return Ok(Absence::Pruned);
    }
    let [block] = network.rpc.each([order::ask_block(baseline.block.max(first))]).await?;
    let in_block = match block.error() {
        Some(error) if BLOCK_IS_GONE.contains(&error.code) => None,
        Some(error) if error.is_unsupported() => Some(vec![]),
        _ => block.read::<Option<order::Block>>()?.map(|block| block.signatures),
    };
    let Some(in_block) = in_block else { return Ok(Absence::Pruned) };
    // Any one will do, since an archive may leave out votes.
    let witnesses = [in_block.first(), in_block.last(), baseline.earlier_ids.first()];
    let ids: Vec<_> =
        [id.to_owned()].into_iter().chain(witnesses.into_iter().flatten().cloned()).collect();

    // The list is asked as well since it fails where an archive is out of reach, and a status is then `null`.
    let listing = list(record.action.wallet, Commitment::Finalized, until);
    let [first, statuses, listed] =
        network.rpc.together([first_block(), statuses::ask(&ids), listing]).await?;
    let InContext::<Vec<Option<statuses::Status>>> { context, value } = statuses.read()?;
    let is_listed = listed.read::<Vec<Listed>>()?.iter().any(|listed| listed.signature == id);
    let is_whole = reaches_back(first.read()?, baseline.block);
    Ok(match value.as_slice() {
        _ if is_listed || context.slot < until || value.len() != ids.len() => Absence::Undecided,
        [None] if is_whole => Absence::Proven,
        [None, witnesses @ ..] if is_whole && witnesses.iter().any(Option::is_some) => {
            Absence::Proven
        }
        [None, ..] => Absence::Pruned,
        _ => Absence::Undecided,
    })
}

/// The wallet's transactions from the Action's release to the slot `until` that were reported for none of its legs.
/// `None` if there are too many to be sure of, or the node's history does not reach back.
pub async fn unreported(
    network: &Network,
    record: &ActionRecord,
    until: u64,
) -> Result<Option<Vec<Landed>>> {
    let Baseline { block, earlier_ids, .. } = record.baseline.clone().unwrap_or_default();
    let listing = list(record.action.wallet, Commitment::Confirmed, until);
    let [first, listed] = network.rpc.together([first_block(), listing]).await?;
    let listed: Vec<Listed> = listed.read()?;
    let is_earlier =
        |listed: &Listed| listed.slot < block || earlier_ids.contains(&listed.signature);
    // A wallet in which nothing had happened has no witness.
    let is_whole = listed.iter().any(is_earlier)
        || (earlier_ids.is_empty() && listed.len() < LISTED && reaches_back(first.read()?, block));
    if !is_whole {
        return Ok(None);
    }
    let reported = record.claimed_ids();
    let later = listed.iter().filter(|listed| !is_earlier(listed));
    let mut later: Vec<_> = later.map(|listed| listed.signature.clone()).collect();
    later.retain(|id| !reported.contains(&id.as_str()));
    Ok(Landed::fetch(network, &later).await?.into_iter().collect())
}
