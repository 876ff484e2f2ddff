//! One configured cluster: its nodes and its caches.

use std::path::PathBuf;

use lockgate_core::{Chain, Cluster, Error, Result, svm::Commitment};
use lockgate_rpc::{Identity, Rpc};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::simulate::Caches;

const GENESIS_HASHES: [(Cluster, &str); 3] = [
    (Cluster::MainnetBeta, "5eykt4UsFv8P8NJdTREpY1vzqKqZKvdpKuc147dw2N9d"),
    (Cluster::Devnet, "EtWTRABZaYq6iMfeYKouRu166VU2xqa1wcaWoxPkrZBG"),
    (Cluster::Testnet, "4uhcVJyU9pJkvQyS88uRDiswHXSCkY3zQawwpjk2NsNY"),
];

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
        Self { cluster, rpc, commitment: None, engine: EngineKind::default(), idl_dir: None }
    }
}

pub struct Network {
    pub cluster: Cluster,
    pub rpc: Rpc,
    pub commitment: Commitment,
    pub engine: EngineKind,
    pub caches: Caches,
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
    pub async fn connect(config: ClusterConfig) -> Result<Self> {
        let network = Self::identified(config).await?;
        network.caches.machine(&network).await?;
        Ok(network)
    }

    /// Its nodes are known to serve the cluster, and nothing else has been read.
    pub async fn identified(config: ClusterConfig) -> Result<Self> {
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
        rpc.check_identity().await?;
        let commitment = config.commitment.unwrap_or(Commitment::Finalized);
        Ok(Self { cluster, rpc, commitment, engine: config.engine, caches: Caches::default() })
    }

    pub fn chain(&self) -> Chain {
        Chain::Svm(self.cluster)
    }

    pub async fn slot(&self) -> Result<u64> {
        self.rpc.call("getSlot", json!([confirmed()])).await
    }
}
