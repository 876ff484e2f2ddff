//! An outside wallet: it holds a key, signs what it is asked to and sends it to the node.

use alloy_consensus::{SignableTransaction, TxEip1559, TxEnvelope};
use alloy_eips::Encodable2718;
use alloy_primitives::{Address, B256, Bytes, U256};
use alloy_signer::SignerSync;
use alloy_signer_local::PrivateKeySigner;
use serde_json::{Value, json};

use super::{Call, EvmPeer, Json};

pub struct Wallet {
    pub address: Address,
    pub key: PrivateKeySigner,
}

impl Wallet {
    pub fn random() -> Self {
        Self::from_key(B256::from(rand::random::<[u8; 32]>()))
    }

    pub fn from_key(key: B256) -> Self {
        let key = PrivateKeySigner::from_bytes(&key).unwrap();
        Self { address: key.address(), key }
    }

    /// Sends every transaction of an `execute_evm` request, in order.
    pub fn execute(&self, node: &EvmPeer, request: &Value) -> Vec<B256> {
        assert_eq!(request["type"], "execute_evm", "{request}");
        request["transactions"].items().iter().map(|leg| self.send_leg(node, leg)).collect()
    }

    /// Sends one transaction of a request, with the gas limit that Lockgate chose.
    pub fn send_leg(&self, node: &EvmPeer, leg: &Value) -> B256 {
        broadcast(node, &self.sign_leg(node, leg))
    }

    pub fn sign_leg(&self, node: &EvmPeer, leg: &Value) -> Bytes {
        assert_eq!(leg["from"].address(), self.address);
        assert_eq!(leg["chain_id"], node.chain_id);
        let value = leg.get("value").map_or(U256::ZERO, Json::amount);
        let call =
            Call { to: leg["to"].address(), data: leg["data"].text().parse().unwrap(), value };
        self.sign(node, &call, leg["gas"].amount().to())
    }

    /// Sends a call of the wallet's own, which Lockgate did not ask for.
    pub fn send(&self, node: &EvmPeer, call: &Call) -> B256 {
        broadcast(node, &self.sign(node, call, 2_000_000))
    }

    /// Sends `call` under the wallet's first nonce, for a far higher fee.
    pub fn replace_first(&self, node: &EvmPeer, call: &Call) -> B256 {
        let envelope = TxEip1559 {
            chain_id: node.chain_id,
            gas_limit: 100_000,
            max_fee_per_gas: 100_000_000_000,
            max_priority_fee_per_gas: 50_000_000_000,
            ..TxEip1559::default()
        };
        broadcast(node, &self.sign_in(envelope, call))
    }

    pub fn sign(&self, node: &EvmPeer, call: &Call, gas_limit: u64) -> Bytes {
        let nonce = node.rpc("eth_getTransactionCount", json!([self.address, "pending"]));
        let envelope = TxEip1559 {
            chain_id: node.chain_id,
            nonce: nonce.amount().to(),
            gas_limit,
            max_fee_per_gas: node.rpc("eth_gasPrice", json!([])).amount().to::<u128>() * 2,
            max_priority_fee_per_gas: node.rpc("eth_maxPriorityFeePerGas", json!([])).amount().to(),
            ..TxEip1559::default()
        };
        self.sign_in(envelope, call)
    }

    fn sign_in(&self, envelope: TxEip1559, call: &Call) -> Bytes {
        let (to, value, input) = (call.to.into(), call.value, call.data.clone());
        let transaction = TxEip1559 { to, value, input, ..envelope };
        let signature = self.key.sign_hash_sync(&transaction.signature_hash()).unwrap();
        TxEnvelope::from(transaction.into_signed(signature)).encoded_2718().into()
    }
}

/// Hands signed bytes to the node and, unless mining is paused, waits until they are mined.
pub fn broadcast(node: &EvmPeer, signed: &Bytes) -> B256 {
    let hash = node.rpc("eth_sendRawTransaction", json!([signed])).text().parse().unwrap();
    if node.mines_by_itself() {
        node.receipt(hash);
    }
    hash
}
