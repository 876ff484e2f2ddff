//! Permit2, from its published runtime code.

use alloy_primitives::{Address, address};

use super::EvmPeer;
use super::npm::installed;

const PERMIT2: Address = address!("000000000022D473030F116dDEE9F6B43aC78BA3");

/// Puts Permit2 at the address that it has on every chain.
pub fn install_permit2(node: &EvmPeer) -> Address {
    assert_ne!(node.chain_id, 31337, "this code caches a wrong domain separator for chain 31337");
    let script = installed("@uniswap/v4-periphery/lib/permit2/test/utils/DeployPermit2.sol");
    let script = std::fs::read_to_string(script).unwrap();
    let (code, _) = script.split_once("hex\"").unwrap().1.split_once('"').unwrap();
    node.set_code(PERMIT2, &code.parse().unwrap());
    PERMIT2
}
