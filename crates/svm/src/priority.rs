//! The price that a transaction bids for its compute units, when its caller names none.

use std::{
    collections::{BTreeSet, HashMap},
    time::{Duration, Instant},
};

use lockgate_core::Address;
use lockgate_rpc::Call;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::json;

use crate::cluster::Network;

/// In microlamports: one lamport a unit, so 0.0014 SOL for the largest transaction.
pub const DEFAULT_CAP: u64 = 1_000_000;
/// A node tells the lowest price that landed in each slot, which is often nothing even in a full one.
const LEAST_BID: u64 = 10_000;
/// `getRecentPrioritizationFees` takes no more.
const KEYS_PER_CALL: usize = 128;
/// The node's figures are of its last 150 slots, so they move slowly.
const TRUST: Duration = Duration::from_secs(10);
const REMEMBERED: usize = 1024;

pub struct Bids {
    cap: u64,
    recent: Mutex<HashMap<Vec<Address>, (Instant, u64)>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Paid {
    prioritization_fee: u64,
}

impl Bids {
    pub fn up_to(cap: u64) -> Self {
        Self { cap, recent: Mutex::default() }
    }

    /// The bid, in microlamports, for transactions that write these accounts.
    pub async fn for_writing(&self, network: &Network, written: BTreeSet<Address>) -> u64 {
        if self.cap == 0 || written.is_empty() {
            return 0;
        }
        let keys: Vec<_> = written.into_iter().take(KEYS_PER_CALL).collect();
        let known = self.recent.lock().get(&keys).copied();
        if let Some((_, bid)) = known.filter(|(read_at, _)| read_at.elapsed() < TRUST) {
            return bid;
        }
        let asked = Call::new("getRecentPrioritizationFees", json!([keys]));
        let paid = network.rpc.optional([asked]).await.and_then(|[reply]| reply.read());
        let bid = paid.map_or(LEAST_BID, enough).min(self.cap);
        let mut recent = self.recent.lock();
        if recent.len() >= REMEMBERED {
            recent.clear();
        }
        recent.insert(keys, (Instant::now(), bid));
        bid
    }
}

/// What would have landed in three slots of four. A chain that tells of no slot has nobody to outbid.
fn enough(mut slots: Vec<Paid>) -> u64 {
    slots.sort_unstable_by_key(|paid| paid.prioritization_fee);
    slots.get(slots.len() * 3 / 4).map_or(0, |paid| paid.prioritization_fee.max(LEAST_BID))
}
