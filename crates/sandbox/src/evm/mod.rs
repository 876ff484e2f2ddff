//! An in-memory EVM chain under Osaka rules that mines each transaction at once, in its own block.

mod block;
mod call;
mod chain;
mod execute;
mod methods;

use std::{path::Path, sync::Arc};

use alloy_primitives::{Address, Bytes, U256, uint};
use parking_lot::RwLock;

use self::chain::Chain;
use crate::{StartError, jsonrpc::Server};

pub const CHAIN_ID: u64 = 31337;
/// 10,000 ether, as anvil gives its accounts.
pub const FUNDS: U256 = uint!(10_000_000_000_000_000_000_000_U256);

/// A running chain. It stops when dropped.
pub struct Node {
    server: Server,
    chain: Arc<RwLock<Chain>>,
}

impl Node {
    /// Starts a chain on which each of `funded` has [`FUNDS`].
    ///
    /// With a `journal`, the chain is saved there as it grows, and a later start rebuilds the same
    /// blocks from it. Only the first start reads `funded`.
    pub async fn start(funded: &[Address], journal: Option<&Path>) -> Result<Self, StartError> {
        let chain = Arc::new(RwLock::new(match journal {
            Some(path) => Chain::restore(funded, path)
                .map_err(|source| StartError::Journal { path: path.to_owned(), source })?,
            None => Chain::in_memory(funded),
        }));
        let served = Arc::clone(&chain);
        let server = Server::start(move |call| methods::dispatch(&served, call)).await;
        server.map(|server| Self { server, chain }).map_err(StartError::Listen)
    }

    /// As one who outbids it would, this signed transaction gets in ahead of the next that is sent.
    pub fn mine_before_the_next(&self, transaction: Bytes) {
        self.chain.write().cutting_in = Some(transaction);
    }

    pub fn url(&self) -> &str {
        &self.server.url
    }
}
