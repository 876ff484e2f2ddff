//! One configured chain: its nodes, its profile and its caches.

use std::sync::{Arc, OnceLock};

use alloy_primitives::{Address, Bytes};
use lockgate_core::{Chain, Result, action::Baseline};
use lockgate_rpc::{Call, Flights, Identity, Rpc, Workers};
use serde_json::json;

use crate::{
    ChainConfig,
    fork::Hardfork,
    head::{Freshness, Heads},
    profile::{FeeModel, GAS_PRICE_ORACLE, Profile},
    resolve::{Scans, Searches, Standings},
    smart::Smart,
    state::StateCache,
    tools::Abis,
    trail::Trail,
};

/// The id of `geth --dev`.
const GETH_DEV_CHAIN: u64 = 1_337;

pub struct Network {
    pub id: u64,
    pub rpc: Arc<Rpc>,
    /// The operator's choice, which overrides what the node shows.
    pub pinned_hardfork: Option<Hardfork>,
    pub heads: Heads,
    pub trail: Trail,
    pub state: StateCache,
    pub workers: Workers,
    pub standings: Standings,
    pub baselines: Flights<Address, Baseline>,
    pub searches: Searches,
    pub scans: Scans,
    pub smart: Smart,
    pub abis: Abis,
    /// Empty until a node has answered.
    identified: OnceLock<Identified>,
    in_production: Profile,
    in_development: Profile,
    lacks_fee_model: bool,
}

struct Identified {
    is_dev_node: bool,
    profile: Profile,
}

impl Network {
    /// Checks the configuration. No node is asked.
    pub fn new(config: &ChainConfig) -> Result<Self> {
        Ok(Self {
            id: config.id,
            rpc: Arc::new(nodes_of(config.id, &config.rpc)?),
            pinned_hardfork: config.hardfork,
            heads: Heads::default(),
            trail: Trail::default(),
            state: StateCache::default(),
            workers: Workers::default(),
            standings: Standings::default(),
            baselines: Flights::default(),
            searches: Searches::default(),
            scans: Scans::default(),
            smart: Smart::new(config)?,
            abis: Abis::open(config)?,
            identified: OnceLock::new(),
            lacks_fee_model: Profile::lacks_fee_model(config),
            in_production: Profile::new(config, false)?,
            in_development: Profile::new(config, true)?,
        })
    }

    /// Fails if a node serves another chain, or with `chain_unavailable` if none gives its head.
    pub async fn reach(&self) -> Result<()> {
        self.rpc.check_identity().await?;
        self.head(Freshness::Now).await.map(drop)
    }

    pub fn chain(&self) -> Chain {
        Chain::Evm(self.id)
    }

    /// anvil, Hardhat, `geth --dev` or our embedded chain. `false` until [`Self::identify_client`] has answered.
    pub fn is_dev_node(&self) -> bool {
        self.identified.get().is_some_and(|node| node.is_dev_node)
    }

    pub fn profile(&self) -> &Profile {
        self.identified.get().map_or(&self.in_production, |node| &node.profile)
    }

    /// Asks the node, once, what it is.
    pub async fn identify_client(&self) -> Result<()> {
        if self.identified.get().is_some() {
            return Ok(());
        }
        let [client] = self.rpc.each([Call::new("web3_clientVersion", json!([]))]).await?;
        let client = client.read::<String>().unwrap_or_default().to_lowercase();
        let is_dev_node =
            ["anvil", "hardhat", "lockgate"].iter().any(|name| client.starts_with(name))
                || client.starts_with("geth") && self.id == GETH_DEV_CHAIN;
        let mut profile =
            if is_dev_node { &self.in_development } else { &self.in_production }.clone();
        // A rollup that was taken for Ethereum would show no L1 fee, and charge no grant for it.
        if self.lacks_fee_model && !is_dev_node {
            let oracle: Bytes =
                self.rpc.call("eth_getCode", json!([GAS_PRICE_ORACLE, "latest"])).await?;
            profile.fee_model =
                if oracle.is_empty() { FeeModel::Ethereum } else { FeeModel::OpStack };
        }
        self.identified.get_or_init(|| Identified { is_dev_node, profile });
        Ok(())
    }
}

/// Nodes that have answered with this chain id.
pub async fn identified_node(id: u64, urls: &[String]) -> Result<Rpc> {
    let rpc = nodes_of(id, urls)?;
    rpc.check_identity().await.map(|()| rpc)
}

/// None of them is used before it has answered with this chain id.
fn nodes_of(id: u64, urls: &[String]) -> Result<Rpc> {
    let describe = |answer: &str| match u64::from_str_radix(answer.trim_start_matches("0x"), 16) {
        Ok(id) => format!("chain id {id}"),
        Err(_) => "no valid chain id".to_owned(),
    };
    let identity = Identity { method: "eth_chainId", expected: format!("{:#x}", id), describe };
    Rpc::new(Chain::Evm(id).to_string(), urls, Some(identity))
}
