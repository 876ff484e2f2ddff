//! The heads that a chain was seen to have, and the blocks that observations rest on.
//!
//! One reading serves every Action of the chain, and only says which of them are worth observing again.

use std::{collections::BTreeSet, time::Duration};

use alloy_primitives::{B256, U64};
use lockgate_core::{
    Result,
    family::{News, Watcher},
};
use lockgate_rpc::Call;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::json;

use crate::{
    network::Network,
    profile::Finality,
    resolve::{block_at, final_block, finality_question},
};

/// A header's time is in whole seconds, so quicker blocks cannot be told apart.
const QUICKEST: Duration = Duration::from_millis(250);
/// Ethereum's. A longer pause is a chain that mines on demand, and its next block may come at any time.
const SLOWEST: Duration = Duration::from_secs(12);
const UNCHECKED_BLOCKS: usize = 256;

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Link {
    pub number: U64,
    pub hash: B256,
    #[serde(default)]
    pub parent_hash: B256,
    pub timestamp: U64,
}

#[derive(Default)]
pub struct Trail(Mutex<Seen>);

#[derive(Default)]
struct Seen {
    head: Option<Link>,
    heads: u64,
    reorganisations: u64,
    /// The last two times from one block to the next. The shorter counts, since a slot may be missed.
    intervals: [Option<Duration>; 2],
    /// The next reading checks these. Its head then stands for them all.
    relied_on: BTreeSet<(u64, B256)>,
}

impl Seen {
    fn note_interval(&mut self, earlier: Link, later: Link) {
        let blocks = later.number.saturating_sub(earlier.number).saturating_to();
        let time = Duration::from_secs(later.timestamp.saturating_sub(earlier.timestamp).to());
        if let Some(interval) = time.checked_div(blocks) {
            self.intervals = [self.intervals[1], Some(interval.clamp(QUICKEST, SLOWEST))];
        }
    }
}

impl Trail {
    pub fn saw_head(&self, head: Link) {
        let mut seen = self.0.lock();
        let last = seen.head.replace(head);
        seen.heads += u64::from(last.is_none_or(|last| last.hash != head.hash));
        last.into_iter().for_each(|last| seen.note_interval(last, head));
    }

    /// Should this block leave the chain, the news will say so.
    pub fn rely_on(&self, number: u64, hash: B256) {
        let mut seen = self.0.lock();
        seen.relied_on.insert((number, hash));
        if seen.relied_on.len() > UNCHECKED_BLOCKS {
            seen.relied_on.pop_first();
        }
    }

    /// `None` until two blocks have been seen.
    pub fn block_time(&self) -> Option<Duration> {
        self.0.lock().intervals.into_iter().flatten().min()
    }
}

impl Network {
    pub async fn block_time(&self) -> Result<Duration> {
        if let Some(time) = self.trail.block_time() {
            return Ok(time);
        }
        // The time of a genesis block says nothing.
        let head = self.trail.0.lock().head.filter(|head| head.number > U64::ONE);
        let Some(head) = head else { return Ok(QUICKEST) };
        let [parent] = self.rpc.each([block_at(head.number.to::<u64>() - 1)]).await?;
        if let Some(parent) = parent.read()? {
            self.trail.0.lock().note_interval(parent, head);
        }
        Ok(self.trail.block_time().unwrap_or(QUICKEST))
    }

    /// Whether all of these blocks are still the chain's. A node that has yet to reach one says nothing against it.
    async fn still_has(&self, head: Link, blocks: &BTreeSet<(u64, B256)>) -> Result<bool> {
        let doubtful =
            blocks.iter().filter(|(_, hash)| ![head.hash, head.parent_hash].contains(hash));
        let calls = Vec::from_iter(doubtful.clone().map(|(number, _)| block_at(*number)));
        for ((_, hash), reply) in doubtful.zip(self.rpc.batch(&calls).await?) {
            match reply.read::<Option<Link>>()? {
                Some(block) if block.hash != *hash => return Ok(false),
                // A development node does not lag, and may be rewound.
                None if self.is_dev_node() => return Ok(false),
                _ => {}
            }
        }
        Ok(true)
    }
}

#[async_trait::async_trait]
impl Watcher for Network {
    fn last_news(&self) -> News {
        let block_time = self.trail.block_time().unwrap_or(QUICKEST);
        let Seen { heads, reorganisations, .. } = *self.trail.0.lock();
        News { heads, reorganisations, final_block: None, block_time }
    }

    async fn read_news(&self, is_finality_wanted: bool) -> Result<News> {
        self.identify_client().await?;
        let (relied_on, finality) =
            (self.trail.0.lock().relied_on.clone(), self.profile().finality);
        let mut calls = vec![Call::new("eth_getBlockByNumber", json!(["latest", false]))];
        if is_finality_wanted && matches!(finality, Finality::Tag(_)) {
            calls.push(finality_question(self));
        }
        let replies = self.rpc.batch(&calls).await?;
        let head: Link = replies[0].read()?;
        let final_block = match replies.get(1) {
            Some(reply) => final_block(self, reply)?,
            None => finality.reached_at(head.number.to()),
        };
        self.trail.saw_head(head);
        self.block_time().await?;

        let stands = self.still_has(head, &relied_on).await?;
        let mut seen = self.trail.0.lock();
        seen.reorganisations += u64::from(!stands);
        let is_ahead = |number: u64| stands && U64::from(number) > head.number;
        seen.relied_on.retain(|block| !relied_on.contains(block) || is_ahead(block.0));
        if stands && !relied_on.is_empty() {
            seen.relied_on.insert((head.number.to(), head.hash));
        }
        drop(seen);
        Ok(News { final_block, ..self.last_news() })
    }
}
