//! ERC-4337's EntryPoint 0.8 and its EIP-7702 account, from their published bytecode.

use alloy_eips::eip7702::Authorization;
use alloy_primitives::{Address, B256, Bytes, U256, address};
use alloy_signer::SignerSync;
use serde_json::json;

use super::{Call, EvmPeer, Json, OPERATOR, Wallet, call, published};

const USER_OPERATION: &str = "(address,uint256,bytes,bytes,bytes32,uint256,bytes32,bytes,bytes)";

/// A wallet that has delegated to `Simple7702Account`, and so can batch calls.
pub struct SmartAccount<'a> {
    node: &'a EvmPeer,
    wallet: &'a Wallet,
}

impl<'a> SmartAccount<'a> {
    /// The account's code trusts this address alone.
    pub const ENTRY_POINT: Address = address!("4337084D9E255Ff0702461CF8895CE9E3b5Ff108");

    pub fn upgrade(node: &'a EvmPeer, wallet: &'a Wallet) -> Self {
        let deploy = |name: &str| {
            node.deploy(
                published(&format!("@account-abstraction/contracts/artifacts/{name}.json")),
                &[],
            )
        };
        node.copy_code(deploy("EntryPoint"), Self::ENTRY_POINT);
        Self::delegate(node, wallet, deploy("Simple7702Account"));
        Self { node, wallet }
    }

    /// The operator sends the wallet's authorization of this code.
    pub fn delegate(node: &EvmPeer, wallet: &Wallet, address: Address) {
        let authorization = Authorization {
            chain_id: U256::from(node.chain_id),
            address,
            nonce: node
                .rpc("eth_getTransactionCount", json!([wallet.address, "latest"]))
                .amount()
                .to(),
        };
        let signature = wallet.key.sign_hash_sync(&authorization.signature_hash()).unwrap();
        node.operate(
            json!({ "to": OPERATOR, "authorizationList": [authorization.into_signed(signature)] }),
        );
    }

    /// One transaction from the wallet to itself.
    pub fn send_batch(&self, calls: &[Call]) -> B256 {
        self.wallet.send(self.node, &Self::batch_of(self.wallet.address, calls))
    }

    /// One transaction from a bundler, which succeeds even if the calls fail.
    pub fn send_user_operation(&self, calls: &[Call]) -> B256 {
        let (node, sender) = (self.node, self.wallet.address);
        let nonce = node.read(&call!(Self::ENTRY_POINT, "getNonce(address,uint192)", sender, 0));
        let pair = |high: u128, low: u128| B256::from((U256::from(high) << 128) | U256::from(low));
        let (limits, fees) = (pair(200_000, 1_000_000), pair(1_000_000_000, 5_000_000_000));
        let data = Self::batch_of(self.wallet.address, calls).data;
        let operation = |signature: Bytes| {
            format!("({sender},{nonce},0x,{data},{limits},50000,{fees},0x,{signature})")
        };

        let hash = node.read(&call!(
            Self::ENTRY_POINT,
            &format!("getUserOpHash({USER_OPERATION})"),
            operation(Bytes::new())
        ));
        let signature = self.wallet.key.sign_hash_sync(&hash.into()).unwrap();
        let bundle = format!("[{}]", operation(signature.as_bytes().into()));
        node.transact(&call!(
            Self::ENTRY_POINT,
            &format!("handleOps({USER_OPERATION}[],address)"),
            bundle,
            OPERATOR
        ))
    }

    pub fn batch_of(account: Address, calls: &[Call]) -> Call {
        let calls: Vec<_> =
            calls.iter().map(|c| format!("({},{},{})", c.to, c.value, c.data)).collect();
        call!(account, "executeBatch((address,uint256,bytes)[])", format!("[{}]", calls.join(",")))
    }
}
