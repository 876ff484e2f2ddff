//! The order of legs that landed in one slot.

use lockgate_core::{
    Result,
    action::{Seen, Sighting},
};
use lockgate_rpc::Call;
use serde::Deserialize;
use serde_json::json;

use crate::cluster::Network;

#[derive(Deserialize)]
pub struct Block {
    #[serde(default)]
    pub signatures: Vec<String>,
}

pub fn ask_block(slot: u64) -> Call {
    let options = json!({
        "commitment": "confirmed",
        "transactionDetails": "signatures",
        "rewards": false,
        "maxSupportedTransactionVersion": 1,
    });
    Call::new("getBlock", json!([slot, options]))
}

/// Gives each transaction that shares its slot with another its place in the block.
pub async fn place(network: &Network, sightings: &mut [Sighting]) -> Result<()> {
    let included = sightings.iter_mut().filter_map(|sighting| match &mut sighting.seen {
        Seen::Included(inclusion) => Some((&sighting.reported_id, inclusion)),
        _ => None,
    });
    let mut included: Vec<_> = included.collect();
    included.sort_by_key(|(_, inclusion)| inclusion.block);
    for neighbours in included.chunk_by_mut(|(_, one), (_, other)| one.block == other.block) {
        // Until all are final their order decides nothing, and the block is large.
        if neighbours.len() == 1
            || neighbours.iter().any(|(_, inclusion)| !inclusion.is_final)
            || neighbours.iter().all(|(_, inclusion)| inclusion.index.is_some())
        {
            continue;
        }
        let [block] = network.rpc.each([ask_block(neighbours[0].1.block)]).await?;
        let block: Option<Block> = block.read()?;
        let listed = block.map(|block| block.signatures).unwrap_or_default();
        for (id, inclusion) in neighbours {
            let index = listed.iter().position(|listed| listed == *id);
            let missing = || network.rpc.unavailable("its block lacks a transaction of that slot");
            inclusion.index = Some(index.ok_or_else(missing)? as u64);
        }
    }
    Ok(())
}
