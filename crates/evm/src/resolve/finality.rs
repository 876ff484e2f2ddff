//! Whether a block is on the chain, and whether it is final.
//!
//! Two calls may reach two nodes, and one of them may be on a branch that lost. So a block is final only when one
//! node, in one answer, shows both that block and a finality that has passed it. A plan without batches has no such
//! answer, so before a budget comes back or a leg is signed again, hashes must lead from a final block to that one.

use alloy_primitives::{B256, U64};
use lockgate_core::Result;
use lockgate_rpc::{Call, Flights, Reply, Share};
use serde_json::json;
use tokio::sync::OnceCell;

use super::Block;
use crate::{
    network::Network,
    profile::{Finality, FinalityTag},
};

/// Enough for all but a fast rollup, or a long pause. A free plan could not give many more blocks in time.
const LONGEST_LINK: u64 = 256;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    /// The node has no block of that number.
    Unreached,
    /// Another block has taken its place.
    Lost,
    Mined,
    Final,
}

/// Lets the Actions of one block, which are woken together, ask about it together.
#[derive(Default)]
pub struct Standings {
    final_block: Flights<(), Option<u64>>,
    blocks: Flights<(u64, B256), Standing>,
}

pub struct Judge<'a> {
    network: &'a Network,
    final_block: OnceCell<Option<u64>>,
}

impl<'a> Judge<'a> {
    pub async fn new(network: &'a Network) -> Result<Self> {
        network.identify_client().await?;
        Ok(Self { network, final_block: OnceCell::new() })
    }

    /// Only says whether a block's finality is worth asking about.
    pub async fn may_be_final(&self, number: u64) -> Result<bool> {
        let network = self.network;
        let ask = async { final_block(network, &network.rpc.each([question(network)]).await?[0]) };
        let shared = || network.standings.final_block.read((), Share::BegunLater, ask);
        Ok(Some(number) <= *self.final_block.get_or_try_init(shared).await?)
    }

    pub async fn standing(&self, number: u64, hash: B256) -> Result<Standing> {
        let read = self.read_standing(number, hash, self.may_be_final(number).await?);
        let blocks = &self.network.standings.blocks;
        let standing = blocks.read((number, hash), Share::BegunLater, read).await?;
        if matches!(standing, Standing::Mined | Standing::Unreached) {
            self.network.trail.rely_on(number, hash);
        }
        Ok(standing)
    }

    async fn read_standing(&self, number: u64, hash: B256, may_be_final: bool) -> Result<Standing> {
        let network = self.network;
        let block = block_at(number);
        let (is_final, block) = if may_be_final {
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

    /// Whether a block that [stands](Self::standing) as final is an ancestor of what makes it so.
    pub async fn is_linked(&self, number: u64, hash: B256) -> Result<bool> {
        let (network, rpc) = (self.network, &self.network.rpc);
        let top = match network.profile().finality {
            Finality::Confirmations(blocks) => block_at(number.saturating_add(blocks - 1)),
            Finality::Tag(_) => question(network),
        };
        let [top] = rpc.each([top]).await?;
        let Some(top) = top.read::<Option<Block>>()? else { return Ok(false) };
        let between = number.saturating_add(1)..top.number.to();
        if between.end.saturating_sub(number) > LONGEST_LINK {
            return Ok(true);
        }
        let mut ancestor = if between.end == number { top.hash } else { top.parent_hash };
        for reply in rpc.batch(&Vec::from_iter(between.rev().map(block_at))).await? {
            match reply.read::<Option<Block>>()? {
                Some(block) if block.hash == ancestor => ancestor = block.parent_hash,
                _ => return Ok(false),
            }
        }
        Ok(ancestor == hash)
    }
}

pub fn block_at(number: u64) -> Call {
    Call::new("eth_getBlockByNumber", json!([U64::from(number), false]))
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
pub fn final_block(network: &Network, reply: &Reply) -> Result<Option<u64>> {
    Ok(match network.profile().finality {
        by_count @ Finality::Confirmations(_) => by_count.reached_at(reply.read::<U64>()?.to()),
        Finality::Tag(_) => reply.read::<Option<Block>>()?.map(|block| block.number.to()),
    })
}
