//! Transactions that the command sends with a key of its own, outside the pipeline: to deploy contracts, and to set up
//! the chains of `dev` and `demo`.

use std::time::Duration;

use alloy_consensus::{SignableTransaction, TxEip1559, TxEip7702, TxEnvelope, TypedTransaction};
use alloy_eips::{Encodable2718, eip7702::Authorization};
use alloy_primitives::{Address, B256, Bytes, TxKind, U64, U128, U256};
use alloy_signer::SignerSync;
use alloy_signer_local::PrivateKeySigner;
use anyhow::{Context, Result, bail, ensure};
use lockgate_core::submission::Reception;
use lockgate_rpc::{Call, Rpc};
use serde::Deserialize;
use serde_json::json;

const POLL: Duration = Duration::from_millis(250);
const PATIENCE: Duration = Duration::from_secs(10 * 60);
/// No node estimates an authorization before it is signed.
const DELEGATION_GAS: u64 = 400_000;

pub struct Sender<'a> {
    pub rpc: &'a Rpc,
    pub chain_id: u64,
    pub key: &'a PrivateKeySigner,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Receipt {
    pub transaction_hash: B256,
    pub gas_used: U64,
    pub contract_address: Option<Address>,
    status: U64,
}

impl Sender<'_> {
    pub async fn send(&self, to: TxKind, value: U256, input: Bytes) -> Result<Receipt> {
        self.land(self.signed(to, value, input).await?).await
    }

    pub async fn signed(&self, to: TxKind, value: U256, input: Bytes) -> Result<Bytes> {
        let call =
            json!({ "from": self.key.address(), "to": to.to(), "value": value, "data": input });
        let gas = self.rpc.call::<U64>("eth_estimateGas", json!([call])).await?.to::<u64>();
        self.sign(
            TxEip1559 { gas_limit: gas + gas / 4, to, value, input, ..self.blank().await? }.into(),
        )
    }

    /// Has the key's own account delegate to this code, by EIP-7702.
    pub async fn delegate_to(&self, address: Address) -> Result<Receipt> {
        let TxEip1559 { chain_id, nonce, max_fee_per_gas, max_priority_fee_per_gas, .. } =
            self.blank().await?;
        let authorization =
            Authorization { chain_id: U256::from(chain_id), address, nonce: nonce + 1 };
        let signature = self.key.sign_hash_sync(&authorization.signature_hash())?;
        let transaction = TxEip7702 {
            chain_id,
            nonce,
            gas_limit: DELEGATION_GAS,
            max_fee_per_gas,
            max_priority_fee_per_gas,
            to: self.key.address(),
            authorization_list: vec![authorization.into_signed(signature)],
            ..TxEip7702::default()
        };
        self.land(self.sign(transaction.into())?).await
    }

    async fn blank(&self) -> Result<TxEip1559> {
        let nonce: U64 = self
            .rpc
            .call("eth_getTransactionCount", json!([self.key.address(), "pending"]))
            .await?;
        let price: U128 = self.rpc.call("eth_gasPrice", json!([])).await?;
        let tip: U128 = self.rpc.call("eth_maxPriorityFeePerGas", json!([])).await?;
        Ok(TxEip1559 {
            chain_id: self.chain_id,
            nonce: nonce.to(),
            max_fee_per_gas: price.max(tip).to::<u128>().saturating_mul(2),
            max_priority_fee_per_gas: tip.to(),
            ..TxEip1559::default()
        })
    }

    fn sign(&self, transaction: TypedTransaction) -> Result<Bytes> {
        let signature = self.key.sign_hash_sync(&transaction.signature_hash())?;
        Ok(TxEnvelope::new_unhashed(transaction, signature).encoded_2718().into())
    }

    async fn land(&self, signed: Bytes) -> Result<Receipt> {
        let hash = alloy_primitives::keccak256(&signed);
        let sent = self
            .rpc
            .send(Call::new("eth_sendRawTransaction", json!([signed])), &["already known"])
            .await?;
        if let Reception::Refused(reason) = sent {
            bail!("the node refused the transaction of {}: {reason}", self.key.address());
        }
        let mined = async {
            loop {
                // geth answers with an error while it indexes.
                match self
                    .rpc
                    .call::<Option<Receipt>>("eth_getTransactionReceipt", json!([hash]))
                    .await
                {
                    Ok(Some(receipt)) => return receipt,
                    _ => tokio::time::sleep(POLL).await,
                }
            }
        };
        let receipt = tokio::time::timeout(PATIENCE, mined)
            .await
            .with_context(|| format!("the transaction {hash} is not mined yet"))?;
        ensure!(receipt.status == U64::ONE, "the transaction {hash} reverted");
        Ok(receipt)
    }
}
