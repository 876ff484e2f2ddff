//! The chain's head, and a realistic header for the block after it.
//!
//! A head that is older than the review, or than a receipt that we have seen, is a lagging node's and is not used.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use alloy_primitives::{Address, B256, U64, U128, U256, keccak256};
use lockgate_core::{Chain, Clock, Error, Result, evidence::ChainReport};
use lockgate_rpc::{Call, Floor, Reply};
use parking_lot::Mutex;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::json;

use crate::{
    bookkeeping::BATCH_POSTER,
    engine::Block,
    fork::{self, Hardfork, Marks, Rules},
    network::Network,
    profile::{EngineKind, FeeModel, OSAKA_GAS_CAP},
    trail::Link,
};

const LONGEST_TRUST: Duration = Duration::from_secs(1);
/// A head is reused for this many times as long as it took to read, so a near node gives fresher answers.
const TRUST_PER_LATENCY: u32 = 20;
/// A fork need not change the header, so the node's rules are asked again this often.
const RULES_TRUST: Duration = Duration::from_secs(300);
/// And this soon, when it would not show them.
const RULES_RETRY: Duration = Duration::from_secs(10);
/// Behind a balancer, each reading may reach a node that lags.
const READINGS: usize = 4;
/// On a chain with a steady pace, a head this old means a node that has lost the chain.
const STALE_SECONDS: u64 = 600;
/// For a chain whose only limit is a far larger block.
const DEFAULT_GAS_CAP: u64 = 60_000_000;
/// New state is paid for beyond Osaka's cap, and a new pool takes twice that. Nodes simulate 50 million by default.
const AMSTERDAM_GAS_CAP: u64 = 45_000_000;

#[derive(Debug, Clone)]
pub struct Head {
    pub number: u64,
    pub hash: B256,
    pub timestamp: u64,
    pub next: Block,
    pub hardfork: Hardfork,
    /// Why revm cannot run, if the node's word is all that it lacks.
    pub rules_withheld: Option<Error>,
    /// Its header has a field that the hardfork does not explain.
    pub is_strange: bool,
    /// The chain runs Arbitrum's Nitro, which counts L1 data as gas.
    pub is_nitro: bool,
    pub gas_cap: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Freshness {
    /// At most a second old, and not older than a receipt that we have seen.
    Recent,
    /// Read after this call began. Every simulation needs this: its caller may have seen a block that we have not.
    Now,
}

#[derive(Default)]
pub struct Heads {
    last: Mutex<Option<Reading>>,
    /// The node's rules, and until when they stand. Held while reading, so that concurrent callers share one request.
    rules: tokio::sync::Mutex<Option<(Rules, Instant)>>,
    /// Since the head was last read.
    highest_receipt: AtomicU64,
    /// The block of the highest recent receipt.
    floor: Floor,
    fees: Mutex<Option<Fees>>,
}

/// What a node said of the block after this one.
#[derive(Clone)]
struct Fees {
    after: B256,
    /// In Unix seconds. From then on the head has probably changed, and they are asked for along with it.
    next_block_at: u64,
    replies: [Reply; 3],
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
    slot_number: Option<U64>,
    #[serde(flatten)]
    others: BTreeMap<String, Option<IgnoredAny>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct FeeHistory {
    /// Ends with the next block's.
    base_fee_per_gas: Vec<U64>,
}

impl Head {
    pub fn report(&self, chain: Chain, engine: &str) -> ChainReport {
        ChainReport {
            chain,
            engine: engine.into(),
            block: Some(self.number),
            block_hash: Some(self.hash.to_string()),
            slot: None,
            hardfork: None,
            gas_price: None,
        }
    }
}

impl Heads {
    pub fn saw_receipt(&self, block: u64) {
        self.highest_receipt.fetch_max(block, Relaxed);
        // A receipt that is seen again must not keep a reorganised chain waiting.
        if block > self.floor.get() {
            self.floor.raise(block);
        }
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

impl Header {
    fn age(&self) -> u64 {
        unix_time().saturating_sub(self.timestamp.to())
    }

    fn marks(&self) -> Marks {
        let keys =
            self.others.iter().filter(|(key, value)| value.is_some() && fork::is_new_key(key));
        Marks {
            has_base_fee: self.base_fee_per_gas.is_some(),
            has_difficulty: !self.difficulty.is_zero(),
            has_slot: self.slot_number.is_some(),
            new_keys: keys.map(|(key, _)| key.clone()).collect(),
        }
    }
}

pub fn unix_time() -> u64 {
    Clock::system().now().0
}

impl Network {
    pub async fn head(&self, freshness: Freshness) -> Result<Arc<Head>> {
        let (heads, asked) = (&self.heads, Instant::now());
        if let Some(head) = heads.usable(asked, freshness) {
            return head;
        }
        let mut rules = heads.rules.lock().await;
        if let Some(head) = heads.usable(asked, freshness) {
            return head;
        }
        // After a reorganisation the chain may be shorter than a receipt that we saw. The head
        // that the receipt outdated goes first, or others would take it while we read.
        if heads.highest_receipt.load(Relaxed) > 0 {
            let mut last = heads.last.lock();
            *last = None;
            heads.highest_receipt.store(0, Relaxed);
        }
        let began = Instant::now();
        heads.keep(began, self.read_head(&mut rules).await.map(Arc::new))
    }

    /// A head that is no older than `block`, nor than a recent receipt. On a node that lags, a step can fail for want
    /// of what has already happened. A development node does not lag, and may be rewound.
    pub async fn head_since(&self, block: u64, freshness: Freshness) -> Result<Arc<Head>> {
        let (block, mut freshness) = (block.max(self.heads.floor.get()), freshness);
        for _ in 0..READINGS {
            let head = self.head(freshness).await?;
            if head.number >= block || self.is_dev_node() {
                return Ok(head);
            }
            self.turn_to_node_with(block).await?;
            freshness = Freshness::Now;
        }
        Err(self.rpc.unavailable(format!("it has yet to reach block {block}")))
    }

    /// A node refuses to read a block that it lacks, and the client then waits for it or moves to the next URL.
    async fn turn_to_node_with(&self, block: u64) -> Result<()> {
        let params = json!([Address::ZERO, U64::from(block)]);
        self.rpc.each([Call::new("eth_getTransactionCount", params)]).await.map(drop)
    }

    /// What the operator should know about the node's rules.
    pub async fn notice(&self) -> Option<String> {
        self.notice_of(&self.heads.rules.lock().await.as_ref()?.0)
    }

    fn notice_of(&self, rules: &Rules) -> Option<String> {
        rules.notice(self.pinned_hardfork).filter(|_| self.profile().engine == EngineKind::Local)
    }

    async fn read_head(&self, known: &mut Option<(Rules, Instant)>) -> Result<Head> {
        self.identify_client().await?;
        let (latest, fees) = self.read_latest().await?;
        let hash =
            latest.hash.ok_or_else(|| self.rpc.unavailable("its latest block has no hash"))?;
        let (number, timestamp) = (latest.number, latest.timestamp);
        self.trail.saw_head(Link { number, hash, parent_hash: B256::ZERO, timestamp });
        let rules = self.rules(hash, latest.marks(), known).await?;
        let hardfork = self.pinned_hardfork.unwrap_or(rules.hardfork);
        let is_nitro = self.profile().fee_model == FeeModel::Arbitrum
            || latest.others.contains_key("sendRoot");
        let mut next = self.next_block(&latest, hash, fees)?;
        if is_nitro {
            // Nitro takes no tip, and charges for L1 data only in a block that is its sequencer's.
            (next.tip, next.coinbase) = (0, BATCH_POSTER);
        }
        let fork_cap = match hardfork {
            Hardfork::Amsterdam => AMSTERDAM_GAS_CAP,
            Hardfork::Osaka | Hardfork::Unknown => OSAKA_GAS_CAP,
            _ => DEFAULT_GAS_CAP,
        };
        Ok(Head {
            number: latest.number.to(),
            hash,
            timestamp: latest.timestamp.to(),
            hardfork,
            rules_withheld: rules.withheld.clone().filter(|_| {
                hardfork == Hardfork::Unknown && self.profile().engine == EngineKind::Local
            }),
            is_strange: self.pinned_hardfork.is_none() && rules.strange_keys().next().is_some(),
            is_nitro,
            gas_cap: self.profile().gas_cap.unwrap_or(fork_cap).min(next.gas_limit),
            next,
        })
    }

    /// The latest header, and the replies that [`Self::next_block`] takes.
    async fn read_latest(&self) -> Result<(Header, [Reply; 3])> {
        let ask_latest = || Call::new("eth_getBlockByNumber", json!(["latest", false]));
        let kept = self.heads.fees.lock().clone();
        if let Some(kept) = kept.filter(|kept| unix_time() < kept.next_block_at) {
            let latest: Header = self.rpc.each([ask_latest()]).await?[0].read()?;
            if latest.hash == Some(kept.after) {
                return Ok((latest, kept.replies));
            }
        }
        let read = async || -> Result<_> {
            // A development node's clock and fees can be set at will, and its pending block shows them.
            let outlook = match self.is_dev_node() {
                true => Call::new("eth_getBlockByNumber", json!(["pending", false])),
                false => Call::new("eth_feeHistory", json!(["0x1", "latest", []])),
            };
            let calls = [
                ask_latest(),
                outlook,
                Call::new("eth_maxPriorityFeePerGas", json!([])),
                Call::new("eth_gasPrice", json!([])),
            ];
            let [latest, fees @ ..] = self.rpc.each(calls).await?;
            Ok((latest.read::<Header>()?, fees))
        };
        let is_stale = |header: &Header| {
            self.profile().block_seconds.is_some() && header.age() > STALE_SECONDS
        };
        let (mut latest, mut fees) = read().await?;
        let following = latest.number.to::<u64>().saturating_add(1);
        if is_stale(&latest) && self.turn_to_node_with(following).await.is_ok() {
            (latest, fees) = read().await?;
        }
        if is_stale(&latest) {
            let cause = format!("its latest block is {} seconds old", latest.age());
            return Err(self.rpc.unavailable(cause));
        }
        // A development node's fees change without a block.
        let may_keep = !self.is_dev_node() && fees.iter().all(|reply| reply.error().is_none());
        let kept = latest.hash.zip(self.trail.block_time()).filter(|_| may_keep);
        *self.heads.fees.lock() = kept.map(|(after, block_time)| Fees {
            after,
            next_block_at: unix_time().min(latest.timestamp.to()) + block_time.as_secs(),
            replies: fees.clone(),
        });
        Ok((latest, fees))
    }

    async fn rules<'a>(
        &self,
        block: B256,
        marks: Marks,
        known: &'a mut Option<(Rules, Instant)>,
    ) -> Result<&'a Rules> {
        let earlier = known.clone().filter(|(rules, _)| rules.marks == marks);
        let (rules, until) = match earlier {
            Some((rules, until)) if Instant::now() < until => (rules, until),
            earlier => match Rules::ask(&self.rpc, block, marks).await? {
                rules if rules.withheld.is_none() => (rules, Instant::now() + RULES_TRUST),
                unknown => {
                    (earlier.map_or(unknown, |(rules, _)| rules), Instant::now() + RULES_RETRY)
                }
            },
        };
        if known.as_ref().is_none_or(|(known, _)| *known != rules)
            && let Some(notice) = self.notice_of(&rules)
        {
            tracing::warn!(chain = self.id, "{notice}");
        }
        Ok(&known.insert((rules, until)).0)
    }

    fn next_block(&self, latest: &Header, hash: B256, fees: [Reply; 3]) -> Result<Block> {
        let [outlook, tip, gas_price] = fees;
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
        // Several blocks may share a second, but no node simulates such a one, and gas must suffice once time has moved.
        let pace = self.profile().block_seconds.unwrap_or(1);
        let earliest = latest.timestamp.to::<u64>().saturating_add(pace);
        let time = pending.as_ref().map_or_else(unix_time, |pending| pending.timestamp.to());
        Ok(Block {
            number: latest.number.to::<u64>().saturating_add(1),
            slot: latest.slot_number.map_or(0, |slot| slot.to::<u64>().saturating_add(1)),
            timestamp: time.max(earliest),
            coinbase: pending
                .and_then(|pending| pending.miner)
                .or(latest.miner)
                .unwrap_or_default(),
            // Nobody knows it yet; all that matters is that it looks like one.
            prevrandao: keccak256(hash),
            difficulty: latest.difficulty,
            gas_limit: latest.gas_limit.to(),
            base_fee,
            tip,
            blob_fee: None,
        })
    }
}
