//! A Safe 1.4.1 with one owner, from its published bytecode.

use alloy_primitives::{Address, Bytes, U256};

use super::{Call, EvmPeer, OPERATOR, abi_encode, call, published};

const NOBODY: Address = Address::ZERO;

pub struct Safe {
    pub address: Address,
    owner: Address,
}

impl Safe {
    /// With the fallback handler that answers EIP-1271.
    pub fn deploy(node: &EvmPeer, owner: Address) -> Self {
        let deploy = |folder: &str, name: &str, arguments: &[u8]| {
            let contracts = "@safe-global/safe-contracts/build/artifacts/contracts";
            node.deploy(
                published(&format!("{contracts}/{folder}/{name}.sol/{name}.json")),
                arguments,
            )
        };
        let singleton = deploy(".", "Safe", &[]);
        let handler = deploy("handler", "CompatibilityFallbackHandler", &[]);
        let address = deploy("proxies", "SafeProxy", &abi_encode!("(address)", singleton));
        let setup = "setup(address[],uint256,address,bytes,address,address,uint256,address)";
        node.transact(&call!(
            address,
            setup,
            format!("[{owner}]"),
            1,
            NOBODY,
            "0x",
            handler,
            NOBODY,
            0,
            NOBODY
        ));
        Self { address, owner }
    }

    /// The operator's, which `module` can have make any call.
    pub fn with_module(node: &EvmPeer, module: Address) -> Self {
        let safe = Self::deploy(node, OPERATOR);
        node.transact(&safe.call(&call!(safe.address, "enableModule(address)", module)));
        safe
    }

    pub fn by_module(&self, inner: &Call) -> Call {
        let signature = "execTransactionFromModule(address,uint256,bytes,uint8)";
        call!(self.address, signature, inner.to, inner.value, inner.data, 0)
    }

    /// What the owner sends to have the Safe make `inner`. It succeeds even if `inner` fails.
    pub fn call(&self, inner: &Call) -> Call {
        self.execute(inner, 0)
    }

    pub fn delegate_call(&self, inner: &Call) -> Call {
        self.execute(inner, 1)
    }

    fn execute(&self, inner: &Call, operation: u8) -> Call {
        // A signature whose `v` is 1 stands for "the sender is this owner".
        let approval = Bytes::from([self.owner.into_word().as_slice(), &[0; 32], &[1]].concat());
        // With no `safeTxGas`, the Safe would revert when the inner call does.
        let inner_gas = U256::from(200_000);
        let signature = "execTransaction(address,uint256,bytes,uint8,uint256,uint256,uint256,address,address,bytes)";
        let Call { to, data, value } = inner;
        call!(
            self.address,
            signature,
            to,
            value,
            data,
            operation,
            inner_gas,
            0,
            0,
            NOBODY,
            NOBODY,
            approval
        )
    }
}
