//! What differs from chain to chain. `docs/chains.md` gives the source of each value.

use alloy_primitives::{Address, address};
use lockgate_core::{Error, Result, evidence::TokenLabel};
use serde::Deserialize;

use crate::{
    ChainConfig,
    bookkeeping::{BNB_FEE_HOLDER, Noted},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
pub enum EngineKind {
    /// In process. Right only for a chain that is EVM-equivalent.
    #[serde(rename = "revm")]
    Local,
    #[serde(rename = "eth_simulateV1", alias = "node")]
    Node,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FeeModel {
    /// EIP-1559 where headers have a base fee, and a plain gas price where they do not.
    Ethereum,
    /// Adds an L1 data fee and an operator fee.
    OpStack,
    /// Charges for L1 data in extra gas.
    Arbitrum,
    /// Asks each transaction for a tip of its own, by its data.
    Linea,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FinalityTag {
    Safe,
    Finalized,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Finality {
    Confirmations(u64),
    Tag(FinalityTag),
}

impl Finality {
    /// The highest block that is final, where the number of the head tells that.
    pub fn reached_at(self, head: u64) -> Option<u64> {
        let Self::Confirmations(blocks) = self else { return None };
        head.saturating_add(1).checked_sub(blocks)
    }
}

#[derive(Debug, Clone)]
pub struct Profile {
    pub engine: EngineKind,
    /// The most gas that one transaction may ask for, where the chain has a limit of its own.
    pub gas_cap: Option<u64>,
    pub fee_model: FeeModel,
    /// Who gets the tips, where that is not the block's coinbase.
    pub tip_holder: Option<Address>,
    pub finality: Finality,
    /// Seconds between blocks, at least one; `None` for a chain that may stand still.
    pub block_seconds: Option<u64>,
    pub native_symbol: String,
}

/// Every chain of the OP stack has it.
pub const GAS_PRICE_ORACLE: Address = address!("0x420000000000000000000000000000000000000F");

/// EIP-7825.
pub const OSAKA_GAS_CAP: u64 = 1 << 24;

impl Profile {
    fn built_in(id: u64) -> Option<Self> {
        use {EngineKind::*, FeeModel::*, FinalityTag::*};
        let (engine, gas_cap, fee_model, finality, seconds, symbol) = match id {
            1 | 11_155_111 => (Local, None, Ethereum, Finalized, 12, "ETH"),
            10 => (Local, Some(OSAKA_GAS_CAP), OpStack, Safe, 2, "ETH"),
            8453 => (Local, Some(OSAKA_GAS_CAP), OpStack, Safe, 1, "ETH"),
            42_161 => (Node, Some(32_000_000), Arbitrum, Safe, 1, "ETH"),
            137 => (Node, Some(1 << 25), Ethereum, Finalized, 1, "POL"),
            56 => (Node, Some(OSAKA_GAS_CAP), Ethereum, Finalized, 1, "BNB"),
            59_144 => (Node, Some(OSAKA_GAS_CAP), Linea, Finalized, 1, "ETH"),
            _ => return None,
        };
        Some(Self {
            engine,
            gas_cap,
            fee_model,
            tip_holder: (id == 56).then_some(BNB_FEE_HOLDER),
            finality: Finality::Tag(finality),
            block_seconds: Some(seconds),
            native_symbol: symbol.into(),
        })
    }

    /// Whether only the chain itself can tell how it charges.
    pub fn lacks_fee_model(config: &ChainConfig) -> bool {
        config.fee_model.is_none() && Self::built_in(config.id).is_none()
    }

    /// A development node runs Ethereum's rules and mines on demand, whichever chain id it has.
    pub fn new(config: &ChainConfig, is_dev_node: bool) -> Result<Self> {
        let mut profile = Self::built_in(config.id).unwrap_or_else(|| Self {
            // Nothing says that an unknown chain is EVM-equivalent.
            engine: if is_dev_node { EngineKind::Local } else { EngineKind::Node },
            gas_cap: None,
            fee_model: FeeModel::Ethereum,
            tip_holder: None,
            finality: Finality::Tag(FinalityTag::Finalized),
            block_seconds: None,
            // Nor that its coin is ether.
            native_symbol: if is_dev_node { "ETH" } else { "NATIVE" }.into(),
        });
        if is_dev_node {
            profile = Self {
                tip_holder: None,
                block_seconds: None,
                finality: Finality::Confirmations(1),
                ..profile
            };
        }
        let field = |name| format!("{name} of chain {}", config.id);
        let finality = match (config.confirmations, config.finality) {
            (Some(_), Some(_)) => {
                return Err(Error::invalid(
                    field("finality"),
                    "give confirmations or finality, not both",
                ));
            }
            (Some(0), _) => {
                return Err(Error::invalid(field("confirmations"), "must be at least 1"));
            }
            (Some(blocks), _) => Finality::Confirmations(blocks),
            (_, tag) => tag.map_or(profile.finality, Finality::Tag),
        };
        if config.gas_cap.is_some_and(|cap| !(21_000..=crate::limits::BATCH_GAS).contains(&cap)) {
            return Err(Error::invalid(
                field("gas_cap"),
                format!("must be from 21000 to {}", crate::limits::BATCH_GAS),
            ));
        }
        Ok(Self {
            engine: config.engine.unwrap_or(profile.engine),
            gas_cap: config.gas_cap.or(profile.gas_cap),
            fee_model: config.fee_model.unwrap_or(profile.fee_model),
            native_symbol: config.native_symbol.clone().unwrap_or(profile.native_symbol),
            finality,
            ..profile
        })
    }

    /// Who gets a transaction's tip, given what its node noted.
    pub fn tipped(&self, noted: &Noted, coinbase: Address) -> Address {
        noted.tipped.or(self.tip_holder).unwrap_or(coinbase)
    }

    pub fn native_label(&self) -> TokenLabel {
        TokenLabel::of_coin(&self.native_symbol, 18)
    }
}
