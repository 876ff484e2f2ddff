//! The `Shop` contract, whose owner can change what a purchase does.

use alloy_primitives::Address;

use super::{
    Call, EvmPeer, abi_encode, call, compiled, deploy_token, ether, fresh_address, transfer,
};

pub struct Shop {
    pub address: Address,
    pub goods: Address,
}

impl Shop {
    pub fn deploy(node: &EvmPeer) -> Self {
        let goods = deploy_token(node);
        let arguments = abi_encode!("(address,address)", goods, fresh_address());
        let address = node.deploy(compiled("Shop"), &arguments);
        node.transact(&transfer(goods, address, ether(1_000)));
        Self { address, goods }
    }

    /// One coin for one token.
    pub fn buy(&self) -> Call {
        call!(self.address, "buy()").paying(ether(1))
    }

    /// From now on a purchase succeeds and delivers nothing.
    pub fn stop_delivering(&self, node: &EvmPeer) {
        node.transact(&call!(self.address, "setDelivering(bool)", false));
    }

    /// From now on a purchase reverts.
    pub fn close(&self, node: &EvmPeer) {
        node.transact(&call!(self.address, "setOpen(bool)", false));
    }

    pub fn divert_payments(&self, node: &EvmPeer, till: Address) {
        node.transact(&call!(self.address, "setTill(address)", till));
    }
}
