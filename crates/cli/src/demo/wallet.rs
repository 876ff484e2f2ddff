//! The demo's own dealings with the EVM node: setting the scene, and checking Lockgate's word.

use alloy_consensus::{SignableTransaction, TxEip1559, TxEnvelope};
use alloy_eips::Encodable2718;
use alloy_primitives::{Address, B256, Bytes, TxKind, U64, U128, hex};
use alloy_signer::SignerSync;
use alloy_sol_types::{SolCall, SolConstructor};
use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::json;

use crate::dev::EvmSandbox;

const SET_UP_GAS: u64 = 2_000_000;

pub struct Wallet<'a>(pub &'a EvmSandbox);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Receipt {
    pub gas_used: U64,
    status: U64,
    contract_address: Option<Address>,
}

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
        let receipt = self.send(TxKind::Create, input.into()).await?;
        receipt.contract_address.context("no contract was created")
    }

    pub async fn transact(&self, to: Address, call: impl SolCall) -> Result<Receipt> {
        self.send(to.into(), call.abi_encode().into()).await
    }

    pub async fn read<C: SolCall>(&self, to: Address, call: &C) -> Result<C::Return> {
        let request = json!({ "to": to, "data": Bytes::from(call.abi_encode()) });
        let output: Bytes = self.0.rpc.call("eth_call", json!([request, "latest"])).await?;
        Ok(C::abi_decode_returns(&output)?)
    }

    async fn send(&self, to: TxKind, input: Bytes) -> Result<Receipt> {
        let node = &self.0.rpc;
        let nonce: U64 =
            node.call("eth_getTransactionCount", json!([self.address(), "pending"])).await?;
        let price: U128 = node.call("eth_gasPrice", json!([])).await?;
        let tip: U128 = node.call("eth_maxPriorityFeePerGas", json!([])).await?;
        let transaction = TxEip1559 {
            chain_id: self.0.chain_id,
            nonce: nonce.to(),
            max_fee_per_gas: price.to(),
            max_priority_fee_per_gas: tip.to(),
            gas_limit: SET_UP_GAS,
            to,
            input,
            ..TxEip1559::default()
        };
        let signature = self.0.key.sign_hash_sync(&transaction.signature_hash())?;
        let signed =
            Bytes::from(TxEnvelope::from(transaction.into_signed(signature)).encoded_2718());
        let hash: B256 = node.call("eth_sendRawTransaction", json!([signed])).await?;
        // The embedded chain has mined a transaction by the time it answers.
        let receipt = self.receipt(&hash.to_string()).await?;
        ensure!(receipt.status == U64::ONE, "the transaction {hash} reverted");
        Ok(receipt)
    }
}
