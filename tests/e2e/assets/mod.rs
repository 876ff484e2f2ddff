//! Evidence about assets and rights, judged by what the node does with the same transactions.

mod collectibles;
mod exchanges;
mod fungible;
mod judge;
mod labels;
mod native;
mod random_batches;
mod rights;
mod untraced;

use crate::harness::*;

fn deploy(node: &EvmPeer, name: &str) -> Address {
    node.deploy(compiled(name), &[])
}

/// A test token of which the wallet has been minted 1,000.
fn held_token(evm: &Evm, name: &str) -> Address {
    let token = deploy(&evm.node, name);
    evm.node.transact(&call!(token, "mint(address,uint256)", evm.me(), ether(1_000)));
    token
}

fn approve(token: Address, spender: Address, amount: U256) -> Call {
    call!(token, "approve(address,uint256)", spender, amount)
}

#[track_caller]
fn assert_findings(build: &Value, codes: &[&str]) {
    assert_eq!(findings(build), codes, "{:#}", build["report"]["findings"]);
}
