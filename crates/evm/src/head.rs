//! The chain's head, and a realistic header for the block after it.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant, SystemTime},
};

use alloy_primitives::{Address, B256, U64, U128, U256, keccak256};
use lockgate_core::Result;
use lockgate_rpc::Call;
use parking_lot::Mutex;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::json;

use crate::{
    engine::Block,
    fork::{self, Hardfork},
    network::Network,
    profile::OSAKA_GAS_CAP,
};

const LONGEST_TRUST: Duration = Duration::from_secs(1);
/// A head is reused for this many times as long as it took to read, so a near node gives fresher answers.
const TRUST_PER_LATENCY: u32 = 20;
/// A fork need not change the header, so the node's rules are asked again this often.
const FORK_TRUST: Duration = Duration::from_secs(300);
/// On a chain with a steady pace, a head this old means a node that has lost the chain.
const STALE_SECONDS: u64 = 600;
/// For a chain whose only limit is a far larger block.
const DEFAULT_GAS_CAP: u64 = 60_000_000;

#[derive(Debug)]
pub struct Head {
    pub number: u64,
    pub hash: B256,
    pub next: Block,
    pub hardfork: Hardfork,
    pub gas_cap: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Freshness {
    /// At most a second old, and not older than a receipt that we have seen.
    Recent,
    /// Read after this call began.
    Now,
}

#[derive(Default)]
pub struct Heads {
    last: Mutex<Option<Reading>>,
    /// The node's rules, and when it was asked. Held while reading, so that concurrent callers share one request.
    fork: tokio::sync::Mutex<Option<(Instant, Option<Hardfork>)>>,
    highest_receipt: AtomicU64,
}

struct Reading {
    began: Instant,
    ended: Instant,
    head: Result<Arc<Head>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Header {
    number: U64,
    hash: Option<B256>,
    timestamp: U64,
    miner: Option<Address>,
    gas_limit: U64,
    #[serde(default)]
    difficulty: U256,
    base_fee_per_gas: Option<U64>,
    #[serde(flatten)]
    others: BTreeMap<String, Option<IgnoredAny>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct FeeHistory {
    /// Ends with the next block's.
    base_fee_per_gas: Vec<U64>,
}

impl Heads {
    pub fn saw_receipt(&self, block: u64) {
        self.highest_receipt.fetch_max(block, Relaxed);
    }

    fn usable(&self, asked: Instant, freshness: Freshness) -> Option<Result<Arc<Head>>> {
        let last = self.last.lock();
        let Reading { began, ended, head } = last.as_ref()?;
        let trust = ((*ended - *began) * TRUST_PER_LATENCY).min(LONGEST_TRUST);
        let is_usable = match head {
            Ok(_) if *began >= asked => true,
            Ok(head) => {
                freshness == Freshness::Recent
                    && asked < *began + trust
                    && head.number >= self.highest_receipt.load(Relaxed)
            }
            // Those who waited for a read that failed share its failure instead of each waiting for their own.
            Err(_) => *ended >= asked,
        };
        is_usable.then(|| head.clone())
    }

    fn keep(&self, began: Instant, head: Result<Arc<Head>>) -> Result<Arc<Head>> {
        self.last.lock().insert(Reading { began, ended: Instant::now(), head }).head.clone()
    }
}

impl Network {
    pub async fn head(&self, freshness: Freshness) -> Result<Arc<Head>> {
        let (heads, asked) = (&self.heads, Instant::now());
        if let Some(head) = heads.usable(asked, freshness) {
            return head;
        }
        let mut fork = heads.fork.lock().await;
        if let Some(head) = heads.usable(asked, freshness) {
            return head;
        }
        if self.pinned_hardfork.is_none() && fork.is_none_or(|(at, _)| at.elapsed() > FORK_TRUST) {
            match fork::detect(&self.rpc).await {
                Ok(detected) => *fork = Some((Instant::now(), detected)),
                Err(error) => return heads.keep(asked, Err(error)),
            }
        }
        // After a reorganisation the chain may be shorter than a receipt that we saw. The head
        // that the receipt outdated goes first, or others would take it while we read.
        if heads.highest_receipt.load(Relaxed) > 0 {
            let mut last = heads.last.lock();
            *last = None;
            heads.highest_receipt.store(0, Relaxed);
        }
        let began = Instant::now();
        heads.keep(began, self.read_head(fork.and_then(|(_, fork)| fork)).await.map(Arc::new))
    }

    async fn read_head(&self, detected: Option<Hardfork>) -> Result<Head> {
        // A development node's clock and fees can be set at will, and its pending block shows them.
        let outlook = match self.is_dev_node {
            true => Call::new("eth_getBlockByNumber", json!(["pending", false])),
            false => Call::new("eth_feeHistory", json!(["0x1", "latest", []])),
        };
        let calls = [
            Call::new("eth_getBlockByNumber", json!(["latest", false])),
            outlook,
            Call::new("eth_maxPriorityFeePerGas", json!([])),
            Call::new("eth_gasPrice", json!([])),
        ];
        let [latest, outlook, tip, gas_price] = self.rpc.each(calls).await?;
        let latest: Header = latest.read()?;
        let hash =
            latest.hash.ok_or_else(|| self.rpc.unavailable("its latest block has no hash"))?;
        let (number, timestamp) = (latest.number.to::<u64>(), latest.timestamp.to::<u64>());
        let now = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_secs());
        let age = now.saturating_sub(timestamp);
        if self.profile.block_seconds.is_some() && age > STALE_SECONDS {
            return Err(self.rpc.unavailable(format!("its latest block is {age} seconds old")));
        }

        let pending =
            outlook.read::<Header>().ok().filter(|pending| pending.number > latest.number);
        let next_base_fee = match &pending {
            Some(pending) => pending.base_fee_per_gas,
            None => outlook
                .read::<FeeHistory>()
                .ok()
                .and_then(|history| history.base_fee_per_gas.last().copied()),
        };
        let base_fee =
            latest.base_fee_per_gas.map(|base_fee| next_base_fee.unwrap_or(base_fee).to::<u64>());
        let tip = match (base_fee, tip.read::<U128>()) {
            (Some(_), Ok(tip)) => tip.to(),
            _ => {
                gas_price.read::<U128>()?.to::<u128>().saturating_sub(base_fee.unwrap_or(0).into())
            }
        };
        let next = Block {
            number: number.saturating_add(1),
            timestamp: match &pending {
                // Such a node may mine twice in a second, but gas must also suffice once time has moved.
                Some(pending) => pending.timestamp.to::<u64>().max(timestamp.saturating_add(1)),
                None => now.max(timestamp.saturating_add(self.profile.block_seconds.unwrap_or(1))),
            },
            coinbase: pending
                .as_ref()
                .and_then(|pending| pending.miner)
                .or(latest.miner)
                .unwrap_or_default(),
            // Nobody knows it yet; all that matters is that it looks like one.
            prevrandao: keccak256(hash),
            difficulty: latest.difficulty,
            gas_limit: latest.gas_limit.to(),
            base_fee,
            tip,
        };
        let hardfork = self.hardfork(&latest, detected);
        let fork_cap = if hardfork >= Hardfork::Osaka { OSAKA_GAS_CAP } else { DEFAULT_GAS_CAP };
        let gas_cap = self.profile.gas_cap.unwrap_or(fork_cap).min(next.gas_limit);
        Ok(Head { number, hash, next, hardfork, gas_cap })
    }

    fn hardfork(&self, header: &Header, detected: Option<Hardfork>) -> Hardfork {
        let by_header = match header.base_fee_per_gas {
            _ if header
                .others
                .iter()
                .any(|(key, value)| value.is_some() && !fork::is_known_header_key(key)) =>
            {
                return Hardfork::Unknown;
            }
            None => Hardfork::Berlin,
            Some(_) if header.difficulty.is_zero() => Hardfork::Paris,
            Some(_) => Hardfork::London,
        };
        self.pinned_hardfork.or(detected.max(self.profile.hardfork)).unwrap_or(by_header)
    }
}
