//! One configured chain: its nodes, its profile and its caches.

use std::sync::Arc;

use alloy_primitives::Address;
use lockgate_core::{Chain, Result, action::Baseline};
use lockgate_rpc::{Call, Flights, Identity, Rpc};
use serde_json::json;

use crate::{
    ChainConfig,
    fork::Hardfork,
    head::{Freshness, Heads},
    profile::Profile,
    state::StateCache,
    tools::Abis,
};

pub struct Network {
    pub id: u64,
    pub rpc: Arc<Rpc>,
    pub profile: Profile,
    /// The operator's choice, which overrides what the node shows.
    pub pinned_hardfork: Option<Hardfork>,
    /// anvil, Hardhat or our embedded chain.
    pub is_dev_node: bool,
    pub heads: Heads,
    pub state: StateCache,
    pub baselines: Flights<Address, Baseline>,
    pub abis: Abis,
}

impl Network {
    pub async fn connect(config: ChainConfig) -> Result<Self> {
        let rpc = identified_node(config.id, &config.rpc).await?;
        let [client] = rpc.each([Call::new("web3_clientVersion", json!([]))]).await?;
        let client = client.read::<String>().unwrap_or_default().to_lowercase();
        let is_dev_node =
            ["anvil", "hardhat", "lockgate"].iter().any(|name| client.starts_with(name));
        let network = Self {
            id: config.id,
            rpc: Arc::new(rpc),
            profile: Profile::new(&config, is_dev_node)?,
            pinned_hardfork: config.hardfork,
            is_dev_node,
            heads: Heads::default(),
            state: StateCache::default(),
            baselines: Flights::default(),
            abis: Abis::open(&config)?,
        };
        network.head(Freshness::Now).await?;
        Ok(network)
    }

    pub fn chain(&self) -> Chain {
        Chain::Evm(self.id)
    }
}

/// Nodes that have answered with this chain id.
pub async fn identified_node(id: u64, urls: &[String]) -> Result<Rpc> {
    let describe = |answer: &str| match u64::from_str_radix(answer.trim_start_matches("0x"), 16) {
        Ok(id) => format!("chain id {id}"),
        Err(_) => "no valid chain id".to_owned(),
    };
    let identity = Identity { method: "eth_chainId", expected: format!("{:#x}", id), describe };
    let rpc = Rpc::new(Chain::Evm(id).to_string(), urls, Some(identity))?;
    rpc.check_identity().await?;
    Ok(rpc)
}
