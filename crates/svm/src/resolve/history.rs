//! What a node's silence about a transaction proves.
//!
//! A node says `null` of a transaction that never landed, of one that it has yet to reach and of one that it has
//! pruned, and each call may go to another node. So the answer that lacks the transaction must itself show both
//! ends of its history: by its slot, and by a witness, a transaction of the block at which the Action was released.
//! A list of the wallet's transactions names no slot, so it counts only if it leads to the wallet's present balance.

use lockgate_core::{
    Address, Result,
    action::{Baseline, Leg},
    family::Watch,
    svm::Commitment,
};
use lockgate_rpc::{Call, Reply};
use serde::Deserialize;
use serde_json::json;

use super::{Landed, order, statuses};
use crate::cluster::{InContext, Network};

/// How far back we look through a wallet's transactions.
const LISTED: usize = 100;
/// Several, since an archive may leave out votes.
const WITNESSES: usize = 16;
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

/// The calls that [`Listing::read`] takes.
fn list(wallet: Address, commitment: Commitment, from_slot: u64) -> [Call; 2] {
    let at = json!({ "commitment": commitment, "minContextSlot": from_slot });
    let options = json!({ "commitment": commitment, "limit": LISTED, "minContextSlot": from_slot });
    [
        Call::new("getBalance", json!([wallet, at])),
        Call::new("getSignaturesForAddress", json!([wallet, options])),
    ]
}

/// A wallet's latest transactions, newest first, and its balance at a slot.
struct Listing {
    slot: u64,
    balance: u64,
    listed: Vec<Listed>,
}

impl Listing {
    fn read([balance, listed]: [Reply; 2]) -> Result<Self> {
        let InContext { context, value: balance } = balance.read()?;
        Ok(Self { slot: context.slot, balance, listed: listed.read()? })
    }

    /// Whether it has every transaction up to the slot `until`. One that is missing shows by its fee.
    async fn reaches(&self, network: &Network, watch: Watch<'_>, until: u64) -> Result<bool> {
        if self.slot < until {
            return Ok(false);
        }
        let baseline = watch.baseline;
        let is_idle = self.listed.iter().all(|listed| listed.is_before(baseline));
        if is_idle && baseline.balance == Some(self.balance.into()) {
            return Ok(true);
        }
        let newest = self.listed.chunk_by(|one, next| one.slot == next.slot).take(1).flatten();
        let newest = Vec::from_iter(newest.map(|listed| listed.signature.clone()));
        let mut landed = Landed::fetch(network, &newest).await?.into_iter().flatten();
        Ok(landed.any(|landed| landed.left_with(watch.wallet) == Some(self.balance)))
    }
}

impl Listed {
    fn is_before(&self, baseline: &Baseline) -> bool {
        self.slot < baseline.block || baseline.earlier_ids.contains(&self.signature)
    }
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
    let floor = network.floor.get();
    let replies = network.rpc.together(list(wallet, Commitment::Confirmed, floor)).await?;
    let Listing { slot, balance, listed } = Listing::read(replies)?;
    network.require_reached(slot, floor)?;
    let in_head = listed.iter().take_while(|listed| listed.slot >= slot).count();
    let earlier = listed.into_iter().take(in_head.max(1));
    Ok(Baseline {
        block: slot,
        place: None,
        earlier_ids: earlier.map(|listed| listed.signature).collect(),
        balance: Some(balance.into()),
    })
}

/// Whether the transaction `id` is missing from all slots between the Action's release and `until`, which is final.
pub async fn absence(network: &Network, watch: Watch<'_>, id: &str, until: u64) -> Result<Absence> {
    let baseline = watch.baseline;
    let [first] = network.rpc.each([first_block()]).await?;
    let first = first.read()?;
    if !reaches_back(first, baseline.block) {
        return Ok(Absence::Pruned);
    }
    let [block] = network.rpc.optional([order::ask_block(baseline.block.max(first))]).await?;
    let in_block = match block.error() {
        Some(error) if BLOCK_IS_GONE.contains(&error.code) => None,
        Some(error) if error.is_unsupported() => Some(vec![]),
        _ => block.read::<Option<order::Block>>()?.map(|block| block.signatures),
    };
    let Some(in_block) = in_block else { return Ok(Absence::Pruned) };
    let sample = in_block.iter().step_by(in_block.len().div_ceil(WITNESSES).max(1));
    // An older witness shows only that the node has some history.
    let older = baseline.earlier_ids.first().filter(|_| in_block.is_empty());
    let ids = Vec::from_iter([id.to_owned()].into_iter().chain(sample.chain(older).cloned()));

    // The list is asked as well since it fails where an archive is out of reach, and a status is then `null`.
    let [balance, listed] = list(watch.wallet, Commitment::Finalized, until);
    let [first, statuses, listing @ ..] =
        network.rpc.together([first_block(), statuses::ask(&ids), balance, listed]).await?;
    let InContext::<Vec<Option<statuses::Status>>> { context, value } = statuses.read()?;
    let listing = Listing::read(listing)?;
    let is_listed = listing.listed.iter().any(|listed| listed.signature == id);
    let witnesses = match value.as_slice() {
        [None, witnesses @ ..]
            if !is_listed && context.slot >= until && value.len() == ids.len() =>
        {
            witnesses
        }
        _ => return Ok(Absence::Undecided),
    };
    let is_whole = reaches_back(first.read()?, baseline.block)
        && (witnesses.is_empty() || witnesses.iter().any(Option::is_some))
        && (!in_block.is_empty() || listing.reaches(network, watch, until).await?);
    Ok(if is_whole { Absence::Proven } else { Absence::Pruned })
}

/// The wallet's transactions from the Action's release to the slot `until` that were reported for none of its legs.
/// `None` if there are too many to be sure of, or the node's history lacks some of that time.
pub async fn unreported(
    network: &Network,
    watch: Watch<'_>,
    until: u64,
) -> Result<Option<Vec<Landed>>> {
    let baseline = watch.baseline;
    let [balance, listed] = list(watch.wallet, Commitment::Confirmed, until);
    let [first, listing @ ..] = network.rpc.together([first_block(), balance, listed]).await?;
    let listing = Listing::read(listing)?;
    let listed = &listing.listed;
    // A wallet in which nothing had happened has no witness.
    let has_its_start = listed.iter().any(|listed| listed.is_before(baseline))
        || baseline.earlier_ids.is_empty()
            && listed.len() < LISTED
            && reaches_back(first.read()?, baseline.block);
    if !has_its_start || !listing.reaches(network, watch, until).await? {
        return Ok(None);
    }
    let reported = Vec::from_iter(watch.legs.iter().flat_map(Leg::claimed_ids));
    let later = listed.iter().filter(|listed| !listed.is_before(baseline));
    let mut later: Vec<_> = later.map(|listed| listed.signature.clone()).collect();
    later.retain(|id| !reported.contains(&id.as_str()));
    Ok(Landed::fetch(network, &later).await?.into_iter().collect())
}
