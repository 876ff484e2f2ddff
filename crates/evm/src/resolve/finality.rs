//! Whether a block is on the chain, and whether it is final.
//!
//! Two calls may reach two nodes, and one of them may be on a branch that lost. So a block is final only when one
//! node, in one answer, shows both that block and a finality that has passed it.

use alloy_primitives::{B256, U64};
use lockgate_core::Result;
use lockgate_rpc::{Call, Reply};
use serde_json::json;

use super::Block;
use crate::{
    network::Network,
    profile::{Finality, FinalityTag},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    /// The node has no block of that number.
    Unreached,
    /// Another block has taken its place.
    Lost,
    Mined,
    Final,
}

pub struct Judge<'a> {
    network: &'a Network,
    /// Only says which blocks are worth asking about.
    final_block: Option<u64>,
}

impl<'a> Judge<'a> {
    pub async fn new(network: &'a Network) -> Result<Self> {
        network.identify_client().await?;
        let [reply] = network.rpc.each([question(network)]).await?;
        Ok(Self { network, final_block: final_block(network, &reply)? })
    }

    pub async fn standing(&self, number: u64, hash: B256) -> Result<Standing> {
        let network = self.network;
        let block = Call::new("eth_getBlockByNumber", json!([U64::from(number), false]));
        let (is_final, block) = if Some(number) <= self.final_block {
            let [finality, block] = network.rpc.together([question(network), block]).await?;
            (Some(number) <= final_block(network, &finality)?, block)
        } else {
            let [block] = network.rpc.each([block]).await?;
            (false, block)
        };
        Ok(match block.read::<Option<Block>>()? {
            None => Standing::Unreached,
            Some(block) if block.hash != hash => Standing::Lost,
            Some(_) if is_final => Standing::Final,
            Some(_) => Standing::Mined,
        })
    }
}

pub fn question(network: &Network) -> Call {
    let tag = match network.profile().finality {
        Finality::Confirmations(_) => return Call::new("eth_blockNumber", json!([])),
        Finality::Tag(FinalityTag::Safe) => "safe",
        Finality::Tag(FinalityTag::Finalized) => "finalized",
    };
    Call::new("eth_getBlockByNumber", json!([tag, false]))
}

/// The highest block that is final, from the reply to [`question`].
fn final_block(network: &Network, reply: &Reply) -> Result<Option<u64>> {
    Ok(match network.profile().finality {
        Finality::Confirmations(blocks) => {
            reply.read::<U64>()?.to::<u64>().saturating_add(1).checked_sub(blocks)
        }
        Finality::Tag(_) => reply.read::<Option<Block>>()?.map(|block| block.number.to()),
    })
}
