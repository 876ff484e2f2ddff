//! One `[[evm]]` table of the configuration file.

use std::path::PathBuf;

use lockgate_core::Address;
use serde::Deserialize;

use crate::{
    fork::Hardfork,
    profile::{EngineKind, FeeModel, FinalityTag},
};

/// Whatever is left out comes from the chain's built-in profile. This holds URLs, so it has no `Debug`.
#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ChainConfig {
    pub id: u64,
    /// In order of preference.
    #[serde(deserialize_with = "lockgate_rpc::one_or_many")]
    pub rpc: Vec<String>,
    /// Blocks, counting the transaction's own, after which it is final.
    pub confirmations: Option<u64>,
    pub finality: Option<FinalityTag>,
    pub engine: Option<EngineKind>,
    pub hardfork: Option<Hardfork>,
    pub gas_cap: Option<u64>,
    pub fee_model: Option<FeeModel>,
    pub native_symbol: Option<String>,
    /// ABIs, each in a file named after its contract's address.
    pub abi_dir: Option<PathBuf>,
    /// A server with Sourcify's API, asked for the ABIs that `abi_dir` lacks.
    pub sourcify_url: Option<String>,
    /// The code that a hosted wallet may delegate to by EIP-7702. An upgrade takes the first.
    #[serde(default)]
    pub delegates: Vec<Address>,
    /// Of ERC-4337.
    pub bundler: Option<String>,
    /// Of ERC-7677.
    pub paymaster: Option<String>,
    /// What the paymaster wants to be told, such as a policy's id.
    #[serde(default)]
    pub paymaster_context: serde_json::Map<String, serde_json::Value>,
    /// Safe's Transaction Service.
    pub safe_service: Option<String>,
    pub safe_service_key: Option<String>,
    #[serde(default)]
    pub safe: Vec<SafeConfig>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SafeConfig {
    pub address: Address,
    /// The address of the `[[signer]]` that proposes to its owners, or is its module.
    pub key: Address,
}

impl ChainConfig {
    pub fn new(id: u64, rpc: Vec<String>) -> Self {
        Self { id, rpc, ..Self::default() }
    }

    /// By their keys, the values beside `rpc` that may name environment variables.
    pub fn secrets(&mut self) -> impl Iterator<Item = (&'static str, &mut String)> {
        let all = [
            ("sourcify_url", &mut self.sourcify_url),
            ("bundler", &mut self.bundler),
            ("paymaster", &mut self.paymaster),
            ("safe_service", &mut self.safe_service),
            ("safe_service_key", &mut self.safe_service_key),
        ];
        all.into_iter().filter_map(|(key, value)| Some((key, value.as_mut()?)))
    }
}
