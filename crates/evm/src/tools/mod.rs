//! The tools that Apps get on EVM chains. `docs/connect-a-model.md` describes them for users.

mod abis;
mod account;
mod call;
mod contract;
mod sourcify;
mod steps;
mod tokens;
mod transfer;

use alloy_primitives::Address as EvmAddress;
use async_trait::async_trait;
use lockgate_core::{
    Address, Chain, Code, Error, Family, Result, Whole,
    arguments::{read, read_filled},
    text,
    tools::{FamilyTools, ToolContext, ToolOutput, ToolSpec},
};
use serde_json::Value;

pub use abis::Abis;

use crate::{Evm, network::Network, stage};

#[async_trait]
impl FamilyTools for Evm {
    fn family(&self) -> Family {
        Family::Evm
    }

    fn specs(&self) -> Vec<ToolSpec> {
        vec![
            ToolSpec::of::<account::OnChain>(
                "evm_get_context",
                "The time, the wallet, the configured EVM chains, and one chain's latest block and fees.",
            ),
            ToolSpec::of::<account::OnChain>(
                "evm_sync_chain",
                "Reads a chain's latest block afresh. It selects nothing: give later calls their own chain_id.",
            ),
            ToolSpec::of::<account::Account>(
                "evm_get_account_info",
                "An address's native balance and nonce, and whether it is a contract.",
            ),
            ToolSpec::of::<account::Account>(
                "evm_get_balance",
                "An address's balance of the chain's native coin.",
            ),
            ToolSpec::of::<tokens::One>(
                "evm_get_token_balance",
                "An address's balance of one ERC-20 token, with its symbol and decimals.",
            ),
            ToolSpec::of::<tokens::Several>(
                "evm_get_token_holdings",
                "An address's balances of the ERC-20 tokens that you name. A node cannot list the tokens that an address holds.",
            ),
            ToolSpec::of::<contract::Contract>(
                "evm_get_contract",
                "A contract's ABI as signatures, where the server knows it, and its implementation if it is a proxy.",
            ),
            ToolSpec::of::<call::Read>(
                "evm_call",
                "Calls a contract's function on the latest block and returns its result, or why it reverted. It sends and changes nothing.",
            ),
            steps::transaction_spec(),
            ToolSpec::of::<steps::Message>(
                "evm_commit_message",
                "Asks for the wallet's signature on EIP-712 typed data or on a plain message.",
            ),
            ToolSpec::of::<transfer::Transfer>(
                "evm_transfer",
                "Stages a transfer of the native coin or an ERC-20 token, with the amount in whole tokens. Nothing is signed until it is simulated and committed.",
            ),
            ToolSpec::of::<transfer::Approve>(
                "evm_approve",
                "Stages an ERC-20 approval, with the amount in whole tokens. Nothing is signed until it is simulated and committed.",
            ),
        ]
    }

    async fn call(&self, name: &str, given: &Value, context: ToolContext) -> Result<ToolOutput> {
        let scope = &Scope { evm: self, context };
        let value = match name {
            "evm_get_context" => account::context(scope, read_filled(given)?).await,
            "evm_sync_chain" => account::sync(scope, read_filled(given)?).await,
            "evm_get_account_info" => account::info(scope, read_filled(given)?).await,
            "evm_get_balance" => account::balance(scope, read_filled(given)?).await,
            "evm_get_token_balance" => tokens::one(scope, read_filled(given)?).await,
            "evm_get_token_holdings" => tokens::several(scope, read_filled(given)?).await,
            "evm_get_contract" => contract::describe(scope, read_filled(given)?).await,
            "evm_call" => call::call(scope, read_filled(given)?).await,
            "evm_stage_tx" => return steps::transaction(scope, given),
            "evm_commit_message" => return steps::message(scope, given),
            "evm_transfer" => return transfer::transfer(scope, read(given)?).await,
            "evm_approve" => return transfer::approve(scope, read(given)?).await,
            _ => Err(Code::NotFound.because(format!("{} is no EVM tool", text::quoted(name)))),
        };
        Ok(ToolOutput { value: value?, step: None })
    }
}

/// What one call's arguments default to.
struct Scope<'a> {
    evm: &'a Evm,
    context: ToolContext,
}

impl Scope<'_> {
    fn chosen(&self, named: Option<Whole>) -> Option<Whole> {
        match self.context.chain {
            Some(Chain::Evm(id)) => named.or(Some(Whole(id))),
            _ => named,
        }
    }

    fn network(&self, named: Option<Whole>) -> Result<&Network> {
        let id = stage::chain_id(self.evm, "chain_id", self.chosen(named))?;
        Ok(self.evm.network(Chain::Evm(id))?)
    }

    fn or_wallet(&self, field: &str, named: Option<Address>) -> Result<EvmAddress> {
        address(field, self.context.or_wallet(field, named)?)
    }
}

pub fn address(field: &str, given: Address) -> Result<EvmAddress> {
    given.evm().ok_or_else(|| {
        Error::invalid(field, "is not an EVM address: expected 0x and 40 hex digits")
    })
}

fn no_contract(field: &str, address: EvmAddress, network: &Network) -> Error {
    Error::invalid(field, format!("there is no contract at {address} on {}", network.chain()))
}
