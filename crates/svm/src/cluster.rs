//! One configured cluster: its nodes and its caches.

use std::{path::PathBuf, sync::Arc, time::Duration};

use lockgate_core::{Chain, Cluster, Error, Result, svm::Commitment};
use lockgate_rpc::{Floor, Identity, Rpc, Workers};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    accounts::KeysPerCall,
    priority::{self, Bids},
    resolve::{Finality, Statuses},
    sendings::Sendings,
    simulate::Caches,
};

const GENESIS_HASHES: [(Cluster, &str); 3] = [
    (Cluster::MainnetBeta, "5eykt4UsFv8P8NJdTREpY1vzqKqZKvdpKuc147dw2N9d"),
    (Cluster::Devnet, "EtWTRABZaYq6iMfeYKouRu166VU2xqa1wcaWoxPkrZBG"),
    (Cluster::Testnet, "4uhcVJyU9pJkvQyS88uRDiswHXSCkY3zQawwpjk2NsNY"),
];

/// How long a start waits for the cluster's features.
const START_PATIENCE: Duration = Duration::from_secs(3);

/// One `[[svm]]` table of the configuration file. This holds URLs, so it has no `Debug`.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ClusterConfig {
    pub cluster: Cluster,
    /// In order of preference.
    #[serde(deserialize_with = "lockgate_rpc::one_or_many")]
    pub rpc: Vec<String>,
    /// When a transaction counts as final: `confirmed` or, by default, `finalized`.
    pub commitment: Option<Commitment>,
    #[serde(default)]
    pub engine: EngineKind,
    /// Anchor IDLs, each in a file named after its program's address.
    pub idl_dir: Option<PathBuf>,
    /// The most that we bid for one compute unit where the caller names no price. With 0 we never bid.
    pub max_priority_microlamports: Option<u64>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum EngineKind {
    #[default]
    Litesvm,
    Rpc,
}

impl ClusterConfig {
    pub const PUBLIC: [(Cluster, &str); 3] = GENESIS_HASHES;

    pub fn new(cluster: Cluster, rpc: Vec<String>) -> Self {
        Self {
            cluster,
            rpc,
            commitment: None,
            engine: EngineKind::default(),
            idl_dir: None,
            max_priority_microlamports: None,
        }
    }
}

pub struct Network {
    pub cluster: Cluster,
    pub rpc: Rpc,
    pub commitment: Commitment,
    pub engine: EngineKind,
    pub caches: Caches,
    /// A confirmed slot.
    pub floor: Floor,
    pub keys_per_call: KeysPerCall,
    pub bids: Bids,
    pub statuses: Statuses,
    pub finality: Finality,
    pub sendings: Sendings,
    pub workers: Workers,
}

/// A result that tells which slot it is of.
#[derive(Debug, Deserialize)]
pub struct InContext<T> {
    pub context: Context,
    pub value: T,
}

#[derive(Debug, Deserialize)]
pub struct Context {
    pub slot: u64,
}

/// State is always read at this commitment: a `processed` slot may be on a fork that dies.
pub fn confirmed() -> Value {
    json!({ "commitment": "confirmed" })
}

impl Network {
    /// Fails if a node serves another cluster, but not for an outage: no node is used before it has told its cluster.
    pub async fn connect(config: ClusterConfig) -> Result<Arc<Self>> {
        let network = Arc::new(Self::new(config)?);
        match network.rpc.check_identity().await {
            Err(outage) if outage.code.may_pass() => return Ok(network),
            checked => checked?,
        }
        // So that the first Build does not wait for them. Should this fail, that Build reads them.
        let warming = Arc::clone(&network);
        let features = tokio::spawn(async move { warming.caches.machine(&warming).await.is_ok() });
        drop(tokio::time::timeout(START_PATIENCE, features).await);
        Ok(network)
    }

    /// Fails unless a node answers and all that do serve the cluster. Nothing else is read.
    pub async fn identified(config: ClusterConfig) -> Result<Self> {
        let network = Self::new(config)?;
        network.rpc.check_identity().await.map(|()| network)
    }

    fn new(config: ClusterConfig) -> Result<Self> {
        let cluster = config.cluster;
        if config.commitment == Some(Commitment::Processed) {
            return Err(Error::invalid(
                format!("commitment of {cluster}"),
                "a processed transaction can still vanish; use confirmed or finalized",
            ));
        }
        // Every local validator has a genesis of its own, so `localnet` is whatever is not public.
        let describe = |hash: &str| {
            let public = GENESIS_HASHES.iter().find(|(_, known)| *known == hash);
            format!(
                "{} (by its genesis hash)",
                public.map_or(Cluster::Localnet, |(cluster, _)| *cluster)
            )
        };
        let expected = GENESIS_HASHES
            .iter()
            .find(|(known, _)| *known == cluster)
            .map_or("", |(_, hash)| hash)
            .to_owned();
        let rpc = Rpc::new(
            Chain::Svm(cluster).to_string(),
            &config.rpc,
            Some(Identity { method: "getGenesisHash", expected, describe }),
        )?;
        Ok(Self {
            cluster,
            rpc,
            commitment: config.commitment.unwrap_or(Commitment::Finalized),
            engine: config.engine,
            caches: Caches::default(),
            floor: Floor::default(),
            keys_per_call: KeysPerCall::default(),
            bids: Bids::up_to(config.max_priority_microlamports.unwrap_or(priority::DEFAULT_CAP)),
            statuses: Statuses::default(),
            finality: Finality::default(),
            sendings: Sendings::default(),
            workers: Workers::default(),
        })
    }

    /// Takes an answer of `slot` for an outage if it had to be of `floor` or later. Not every node heeds `minContextSlot`.
    pub fn require_reached(&self, slot: u64, floor: u64) -> Result<()> {
        match slot < floor {
            true => Err(self.rpc.unavailable(format!("it is at slot {slot}, behind {floor}"))),
            false => Ok(()),
        }
    }

    pub fn chain(&self) -> Chain {
        Chain::Svm(self.cluster)
    }

    pub async fn slot(&self) -> Result<u64> {
        self.rpc.call("getSlot", json!([confirmed()])).await
    }
}
