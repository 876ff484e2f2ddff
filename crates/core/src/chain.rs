//! Chain families and the chains in them.

use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Family {
    Evm,
    Svm,
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Cluster {
    #[serde(alias = "mainnet", alias = "solana:mainnet", alias = "solana:mainnet-beta")]
    MainnetBeta,
    #[serde(alias = "solana:devnet")]
    Devnet,
    #[serde(alias = "solana:testnet")]
    Testnet,
    #[serde(alias = "solana:localnet")]
    Localnet,
}

/// Flattened into an object, this is its `chainId` or its `cluster`.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema,
)]
pub enum Chain {
    #[serde(rename = "chainId")]
    Evm(u64),
    #[serde(rename = "cluster")]
    Svm(Cluster),
}

/// A chain as a bare value: its id or its cluster's name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(untagged, expecting = "expected a chain id, or a cluster such as \"mainnet-beta\"")]
pub enum ChainName {
    Evm(crate::Whole),
    Svm(Cluster),
}

impl Family {
    pub fn not_configured(self) -> crate::Error {
        crate::Code::UnsupportedChain.because(format!("this server has no {self} chain configured"))
    }
}

impl Chain {
    /// Its id, or its cluster.
    pub fn name(self) -> String {
        match self {
            Self::Evm(id) => id.to_string(),
            Self::Svm(cluster) => cluster.to_string(),
        }
    }

    pub fn family(self) -> Family {
        match self {
            Self::Evm(_) => Family::Evm,
            Self::Svm(_) => Family::Svm,
        }
    }
}

impl From<Chain> for ChainName {
    fn from(chain: Chain) -> Self {
        match chain {
            Chain::Evm(id) => Self::Evm(crate::Whole(id)),
            Chain::Svm(cluster) => Self::Svm(cluster),
        }
    }
}

impl From<ChainName> for Chain {
    fn from(name: ChainName) -> Self {
        match name {
            ChainName::Evm(id) => Self::Evm(id.0),
            ChainName::Svm(cluster) => Self::Svm(cluster),
        }
    }
}

impl fmt::Display for Family {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Cluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Chain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Evm(id) => write!(f, "chain {id}"),
            Self::Svm(cluster) => write!(f, "cluster {cluster}"),
        }
    }
}
