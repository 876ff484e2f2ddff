//! Which of the wallet's transactions are too old to answer a request that is released now.

use std::collections::BTreeMap;

use alloy_primitives::{Address, U64};
use lockgate_core::{Result, action::Baseline, submission::Place};
use lockgate_rpc::{Call, Share};
use serde::Deserialize;
use serde_json::json;

use super::{Block, Transaction};
use crate::network::Network;

#[derive(Deserialize)]
struct Pool {
    pending: BTreeMap<String, Transaction>,
}

pub async fn baseline(network: &Network, wallet: Address) -> Result<Baseline> {
    network.baselines.read(wallet, Share::BegunLater, read(network, wallet)).await
}

/// A wallet may send our leg in place of a stuck transaction, so a nonce that is only in the pool is still
/// usable, provided that the node can name what holds it now.
async fn read(network: &Network, wallet: Address) -> Result<Baseline> {
    let count = |tag| Call::new("eth_getTransactionCount", json!([wallet, tag]));
    let [block, mined, next] = network
        .rpc
        .together([Call::new("eth_blockNumber", json!([])), count("latest"), count("pending")])
        .await?;
    let (block, mined, next) = (
        block.read::<U64>()?.to(),
        mined.read::<U64>()?.to::<u64>(),
        next.read::<U64>()?.to::<u64>(),
    );
    let mut waiting = if next > mined { in_pool(network, wallet).await } else { vec![] };
    waiting.retain(|tx| tx.from == Some(wallet) && (mined..next).contains(&tx.nonce.to()));
    let nonce = if mined + waiting.len() as u64 >= next { mined } else { next };
    Ok(Baseline {
        block,
        place: Some(Place(nonce)),
        earlier_ids: waiting.iter().map(|tx| tx.hash.to_string()).collect(),
        balance: None,
    })
}

async fn in_pool(network: &Network, wallet: Address) -> Vec<Transaction> {
    let pool = network.rpc.attempt(Call::new("txpool_contentFrom", json!([wallet]))).await;
    if let Some(pool) = pool.and_then(|reply| reply.read::<Pool>().ok()) {
        return pool.pending.into_values().collect();
    }
    let block =
        network.rpc.attempt(Call::new("eth_getBlockByNumber", json!(["pending", true]))).await;
    block
        .and_then(|reply| reply.read::<Block<Transaction>>().ok())
        .map(|block| block.transactions)
        .unwrap_or_default()
}
