//! The demo's own dealings with the EVM node: setting the scene, and checking Lockgate's word.

use alloy_primitives::{Address, Bytes, TxKind, U256, hex};
use alloy_sol_types::{SolCall, SolConstructor};
use anyhow::{Context, Result};
use serde_json::json;

use crate::{dev::EvmSandbox, transact::Receipt};

pub struct Wallet<'a>(pub &'a EvmSandbox);

impl Wallet<'_> {
    pub fn address(&self) -> Address {
        self.0.key.address()
    }

    pub async fn receipt(&self, hash: &str) -> Result<Receipt> {
        Ok(self.0.rpc.call("eth_getTransactionReceipt", json!([hash])).await?)
    }

    /// `code` is in hex.
    pub async fn deploy(&self, code: &str, arguments: impl SolConstructor) -> Result<Address> {
        let input = [hex::decode(code)?, arguments.abi_encode()].concat();
        let receipt = self.0.sender().send(TxKind::Create, U256::ZERO, input.into()).await?;
        receipt.contract_address.context("no contract was created")
    }

    pub async fn transact(&self, to: Address, call: impl SolCall) -> Result<Receipt> {
        self.0.sender().send(to.into(), U256::ZERO, call.abi_encode().into()).await
    }

    pub async fn read<C: SolCall>(&self, to: Address, call: &C) -> Result<C::Return> {
        let request = json!({ "to": to, "data": Bytes::from(call.abi_encode()) });
        let output: Bytes = self.0.rpc.call("eth_call", json!([request, "latest"])).await?;
        Ok(C::abi_decode_returns(&output)?)
    }
}
