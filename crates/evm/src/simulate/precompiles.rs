//! What a chain's own node runs natively, and revm would take for an empty account or price otherwise.

use alloy_primitives::Address;

use super::Batch;
use crate::{fork::Hardfork, profile::FeeModel};

/// anvil's, Hardhat's and our embedded chain's, which have Ethereum's precompiles only.
const LOCAL_CHAIN: u64 = 31_337;
const P256_VERIFY: u16 = 0x100;
/// The pairings and multi-scalar multiplications, whose input the OP stack limits.
const LIMITED_ON_OP_STACK: [u16; 4] = [0x08, 0x0c, 0x0e, 0x0f];

/// Base's B20 tokens, their factory and its registries, and EIP-8130's nonces and context.
pub fn is_native_to_base(address: Address) -> bool {
    matches!(address[..4], [0xb2, 0x00 | 0x0f, 0, 0] | [0x84, 0x53, 0, 0] | [0x81, 0x30, 0, 0])
}

impl Batch {
    /// For an address that a trace lists among its precompiles.
    pub(super) fn has_own_precompile_at(&self, address: Address) -> bool {
        let fee_model = self.network.profile().fee_model;
        match u16::from_be_bytes([address[18], address[19]]) {
            _ if is_native_to_base(address) => fee_model == FeeModel::OpStack,
            _ if self.network.is_dev_node() && self.network.id == LOCAL_CHAIN => false,
            P256_VERIFY => fee_model != FeeModel::Ethereum || self.head.hardfork < Hardfork::Osaka,
            number if LIMITED_ON_OP_STACK.contains(&number) => fee_model == FeeModel::OpStack,
            number => (0x12..0x1000).contains(&number),
        }
    }
}
