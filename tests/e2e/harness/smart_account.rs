//! ERC-4337's EntryPoint 0.8 and its EIP-7702 account, from their published bytecode.

use alloy_eips::eip7702::Authorization;
use alloy_primitives::{Address, B256, Bytes, U256, address};
use alloy_signer::SignerSync;
use serde_json::json;

use super::{Call, EvmPeer, Json, OPERATOR, Wallet, call, published};

/// The account's code trusts this address alone.
const ENTRY_POINT: Address = address!("4337084D9E255Ff0702461CF8895CE9E3b5Ff108");
const USER_OPERATION: &str = "(address,uint256,bytes,bytes,bytes32,uint256,bytes32,bytes,bytes)";

/// A wallet that has delegated to `Simple7702Account`, and so can batch calls.
pub struct SmartAccount<'a> {
    node: &'a EvmPeer,
    wallet: &'a Wallet,
}

impl<'a> SmartAccount<'a> {
    pub fn upgrade(node: &'a EvmPeer, wallet: &'a Wallet) -> Self {
        let deploy = |name: &str| {
            node.deploy(
                published(&format!("@account-abstraction/contracts/artifacts/{name}.json")),
                &[],
            )
        };
        node.copy_code(deploy("EntryPoint"), ENTRY_POINT);

        let authorization = Authorization {
            chain_id: U256::from(node.chain_id),
            address: deploy("Simple7702Account"),
            nonce: node
                .rpc("eth_getTransactionCount", json!([wallet.address, "latest"]))
                .amount()
                .to(),
        };
        let signature = wallet.key.sign_hash_sync(&authorization.signature_hash()).unwrap();
        node.operate(
            json!({ "to": OPERATOR, "authorizationList": [authorization.into_signed(signature)] }),
        );
        Self { node, wallet }
    }

    /// One transaction from the wallet to itself.
    pub fn send_batch(&self, calls: &[Call]) -> B256 {
        self.wallet.send(self.node, &self.batch(calls))
    }

    /// One transaction from a bundler, which succeeds even if the calls fail.
    pub fn send_user_operation(&self, calls: &[Call]) -> B256 {
        let (node, sender) = (self.node, self.wallet.address);
        let nonce = node.read(&call!(ENTRY_POINT, "getNonce(address,uint192)", sender, 0));
        let pair = |high: u128, low: u128| B256::from((U256::from(high) << 128) | U256::from(low));
        let (limits, fees) = (pair(200_000, 1_000_000), pair(1_000_000_000, 5_000_000_000));
        let data = self.batch(calls).data;
        let operation = |signature: Bytes| {
            format!("({sender},{nonce},0x,{data},{limits},50000,{fees},0x,{signature})")
        };

        let hash = node.read(&call!(
            ENTRY_POINT,
            &format!("getUserOpHash({USER_OPERATION})"),
            operation(Bytes::new())
        ));
        let signature = self.wallet.key.sign_hash_sync(&hash.into()).unwrap();
        let bundle = format!("[{}]", operation(signature.as_bytes().into()));
        node.transact(&call!(
            ENTRY_POINT,
            &format!("handleOps({USER_OPERATION}[],address)"),
            bundle,
            OPERATOR
        ))
    }

    fn batch(&self, calls: &[Call]) -> Call {
        let calls: Vec<_> =
            calls.iter().map(|c| format!("({},{},{})", c.to, c.value, c.data)).collect();
        call!(
            self.wallet.address,
            "executeBatch((address,uint256,bytes)[])",
            format!("[{}]", calls.join(","))
        )
    }
}
