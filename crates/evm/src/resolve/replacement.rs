//! Finds the transaction that took a nonce, after a wallet sped up or cancelled.

use std::collections::HashMap;

use alloy_primitives::{Address, B256, U64};
use lockgate_core::{Result, Timestamp};
use lockgate_rpc::Call;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{Block, Transaction};
use crate::network::Network;

/// Whole blocks that one look reads, where the node has no state for them.
const BLOCKS_A_LOOK: u64 = 32;
const KEPT_SEARCHES: usize = 1_024;
/// How far a chain's clock may be behind ours.
const CLOCK_SECONDS: u64 = 600;

pub struct Replacement {
    /// Its number and hash.
    pub block: (u64, B256),
    /// `None` when an EIP-7702 authorisation used the nonce.
    pub hash: Option<B256>,
}

/// For each wallet and nonce, the block at which a search goes on. Losing one only starts it over.
#[derive(Default)]
pub struct Searches(Mutex<HashMap<(Address, u64), u64>>);

pub struct Search<'a> {
    pub network: &'a Network,
    pub wallet: Address,
    pub nonce: u64,
    /// A block and a time at which the nonce was unused.
    pub since: (u64, Timestamp),
}

impl Search<'_> {
    pub async fn head_if_used(&self) -> Result<Option<u64>> {
        let head = self.network.rpc.call::<U64>("eth_blockNumber", json!([])).await?;
        Ok((self.is_used(json!(head)).await? == Some(true)).then(|| head.to()))
    }

    /// `None` while it has not been found.
    pub async fn back_from(&self, mut used_at: u64) -> Result<Option<Replacement>> {
        let begun = self.network.searches.0.lock().get(&(self.wallet, self.nonce)).copied();
        if let Some(block) = begun {
            return self.read_blocks_back_from(block).await;
        }
        // In growing strides, since most nodes keep only recent state.
        let (mut unused_at, mut stride) = (self.since.0.min(used_at.saturating_sub(1)), 1);
        while used_at - unused_at > 1 {
            let block = used_at - stride.min((used_at - unused_at) / 2);
            match self.is_used(json!(U64::from(block))).await? {
                Some(true) => used_at = block,
                Some(false) => unused_at = block,
                None => return self.read_blocks_back_from(used_at).await,
            }
            stride = stride.saturating_mul(2);
        }
        let block = self.block(used_at).await?;
        if let Some(found) = self.found_in(&block) {
            return Ok(Some(found));
        }
        // Asked by hash, so that neither a reorganisation nor another node's branch can pass for a cancellation.
        let is_used_in = async |hash| self.is_used(json!({ "blockHash": hash })).await;
        let is_authorisation = block.transactions.iter().any(Transaction::has_authorisations)
            && block.transactions.iter().all(|tx| tx.from.is_some())
            && is_used_in(block.parent_hash).await? == Some(false)
            && is_used_in(block.hash).await? == Some(true);
        Ok(is_authorisation.then_some(Replacement { block: (used_at, block.hash), hash: None }))
    }

    /// Nodes keep blocks far longer than states.
    async fn read_blocks_back_from(&self, from: u64) -> Result<Option<Replacement>> {
        let (searches, key) = (&self.network.searches.0, (self.wallet, self.nonce));
        if searches.lock().len() >= KEPT_SEARCHES {
            searches.lock().clear();
        }
        for number in (from.saturating_sub(BLOCKS_A_LOOK)..=from).rev() {
            searches.lock().insert(key, number);
            let block = self.block(number).await?;
            let found = self.found_in(&block);
            let is_too_old = number <= self.since.0
                || block.timestamp.to::<u64>().saturating_add(CLOCK_SECONDS) < self.since.1.0;
            // A search that found nothing starts over, since a reorganisation may have moved the transaction.
            if found.is_some() || is_too_old {
                searches.lock().remove(&key);
                return Ok(found);
            }
        }
        Ok(None)
    }

    fn found_in(&self, block: &Block<Transaction>) -> Option<Replacement> {
        let tx = block.transactions.iter().find(|tx| tx.has_nonce(self.wallet, self.nonce))?;
        Some(Replacement { block: (block.number.to(), block.hash), hash: Some(tx.hash) })
    }

    async fn block(&self, number: u64) -> Result<Block<Transaction>> {
        self.network.rpc.call("eth_getBlockByNumber", json!([U64::from(number), true])).await
    }

    /// `None` where the node no longer has the block's state.
    async fn is_used(&self, block: Value) -> Result<Option<bool>> {
        let call = Call::new("eth_getTransactionCount", json!([self.wallet, block]));
        let [reply] = self.network.rpc.each([call]).await?;
        if reply.error().is_some_and(|error| error.is_pruned()) {
            return Ok(None);
        }
        Ok(Some(reply.read::<U64>()?.to::<u64>() > self.nonce))
    }
}
