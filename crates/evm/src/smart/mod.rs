//! Smart accounts: wallets that run a Build's steps as one batch, which the assertion contract holds to its review.
//!
//! | Kind | Sent as | By |
//! |---|---|---|
//! | EIP-7702, a Safe's module | a transaction | [`transaction`] |
//! | ERC-4337 | a user operation | [`operation`] |
//! | A Safe with its owners | a proposal | [`proposal`] |

pub mod assertions;
mod bundler;
pub mod checks;
pub mod choice;
pub mod delegate;
mod document;
mod old_rights;
pub mod operation;
mod payer;
pub mod pins;
pub mod proposal;
pub mod safe;
mod safe_service;
#[cfg(test)]
mod tests;
pub mod transaction;

use std::collections::BTreeMap;

use alloy_primitives::Address;
use lockgate_core::{
    Awaited, Code, Error, Hindrance, Result, evidence::Batch, family::Order, submission::EvmCall,
};

use crate::{ChainConfig, evm_address};

/// What the operator has set up on one chain.
pub struct Smart {
    delegates: Vec<Address>,
    interfaces: delegate::Interfaces,
    searches: old_rights::Searches,
    pub bundler: Option<bundler::Bundler>,
    /// Our key for each Safe.
    pub safes: BTreeMap<Address, Address>,
    pub safe_service: Option<safe_service::SafeService>,
}

impl Smart {
    pub fn new(config: &ChainConfig) -> Result<Self> {
        let of_evm = |key: &str, address: lockgate_core::Address| {
            address.evm().filter(|address| !address.is_zero()).ok_or_else(|| {
                Error::invalid(
                    format!("{key} of chain {}", config.id),
                    format!("{address} is no contract's or key's address on EVM"),
                )
            })
        };
        let mut safes = BTreeMap::new();
        for safe in &config.safe {
            if safes.insert(of_evm("safe", safe.address)?, of_evm("safe.key", safe.key)?).is_some()
            {
                let cause = format!("{} is listed twice", safe.address);
                return Err(Error::invalid(format!("safe of chain {}", config.id), cause));
            }
        }
        let delegates = config.delegates.iter().map(|delegate| of_evm("delegates", *delegate));
        Ok(Self {
            delegates: delegates.collect::<Result<_>>()?,
            interfaces: Default::default(),
            searches: Default::default(),
            bundler: bundler::Bundler::new(config)?,
            safes,
            safe_service: safe_service::SafeService::new(config)?,
        })
    }

    /// Something here needs the assertion contract.
    pub fn is_in_use(&self) -> bool {
        !self.delegates.is_empty() || !self.safes.is_empty() || self.bundler.is_some()
    }
}

/// What an order for a batch comes to.
struct Ordered<'a> {
    batch: &'a Batch,
    wallet: Address,
    calls: Vec<EvmCall>,
    gas: u64,
}

impl<'a> Ordered<'a> {
    fn new(Order { plan, step, fresh, .. }: Order<'a>) -> Result<Self> {
        let fault = || Code::Internal.because("a leg is no simulated batch");
        let batch = fresh.report.batch_of(step).ok_or_else(fault)?;
        let gas = fresh.step(step).and_then(|step| step.gas_limit).ok_or_else(fault)?;
        let calls = batch.calls(plan).ok_or_else(fault)?;
        Ok(Self { batch, wallet: evm_address(plan.wallet)?, calls, gas: gas.0.saturating_to() })
    }
}

/// So that the Action does not blame the node for a service that is down.
fn waiting_for_service(error: Error) -> Hindrance {
    if error.code != Code::ChainUnavailable {
        return error.into();
    }
    tracing::warn!(%error, "will ask again");
    Hindrance::Wait(Awaited::Service)
}

/// For a wallet whose Builds cannot go the way that they must.
fn unfit(wallet: Address, cause: impl std::fmt::Display) -> Error {
    Code::SimulationFailed.at("wallet", format!("{wallet} {cause}"))
}
