//! What Lockgate asks of a node, and that the quirks of hosted nodes change no evidence.

use crate::harness::*;

/// Calls that tell the head and the price of gas. Any other reads state.
const STATELESS: [&str; 6] = [
    "eth_blockNumber",
    "eth_chainId",
    "eth_feeHistory",
    "eth_gasPrice",
    "eth_getBlockByNumber",
    "eth_maxPriorityFeePerGas",
];

#[test]
fn a_warm_build_makes_no_state_request() {
    for hidden in ["nothing", "debug_"] {
        let (evm, proxy) = Evm::proxied();
        proxy.hide(hidden);
        let calls = evm.uniswap().approve_and_swap(ether(100), evm.me());
        let state_requests = || {
            let mut calls = proxy.take_traffic().calls;
            calls.retain(|method, _| !STATELESS.contains(&method.as_str()));
            calls
        };

        let cold = evm.build(&calls);
        assert!(!state_requests().is_empty());
        let warm = evm.build(&calls);

        assert_eq!(state_requests(), [].into());
        assert_eq!(changes(&warm), changes(&cold));
    }
}

#[test]
fn a_cold_build_fetches_state_in_batches() {
    // The swap touches 6 accounts and 11 slots, which one by one take 29 calls.
    for (hidden, most) in [("nothing", 8), ("debug_", 20)] {
        let (evm, proxy) = Evm::proxied();
        proxy.hide(hidden);
        let calls = evm.uniswap().approve_and_swap(ether(100), evm.me());
        evm.build(&[payment(1)]);
        proxy.take_traffic();

        assert_passed(&evm.build(&calls));
        let traffic = proxy.take_traffic();
        assert!(traffic.round_trips <= most, "hiding {hidden}: {traffic:?}");
    }
}

#[test]
fn a_node_without_tracing_that_caps_and_reorders_batches_gives_the_same_evidence() {
    let (evm, proxy) = Evm::proxied();
    proxy.hide("debug_");
    proxy.hide("eth_createAccessList");
    proxy.hide("eth_simulateV1");
    proxy.cap_batches(3);
    proxy.reverse_batches();
    let dex = evm.uniswap();

    let build = evm.build(&dex.approve_and_swap(ether(100), evm.me()));
    evm.complete(&evm.commit_build(&build));

    let gained = evm.node.token_balance(dex.bought, evm.me());
    assert_eq!(changes(&build), [inflow(2, dex.bought, gained), outflow(2, dex.sold, ether(100))]);
}

#[test]
fn a_build_after_a_completed_action_sees_its_effects() {
    let evm = Evm::dev();
    let most = [Call::payment(fresh_address(), ether(60))];
    evm.complete(&evm.commit(&most));

    assert_failed(&evm.api.build(&batch(&most)).ok());
}

#[test]
fn another_block_at_the_same_height_is_not_served_from_the_cache() {
    let evm = Evm::dev();
    let shop = Shop::deploy(&evm.node);
    let fork = evm.node.rpc("evm_snapshot", json!([]));
    evm.node.mine(1);
    let build = evm.build(&[shop.buy()]);

    evm.node.rpc("evm_revert", json!([fork]));
    shop.stop_delivering(&evm.node);

    assert_eq!(evm.node.head(), simulated_block(&build, 31337));
    evm.api.commit(&build).refused("simulation_drift");
}

#[test]
fn code_that_changes_between_blocks_is_read_again() {
    let evm = Evm::dev();
    let call = [payment(1)];
    let (stop, revert) = ([0x00], [0x60, 0x00, 0x80, 0xfd]);

    evm.node.set_code(call[0].to, &stop.into());
    assert_passed(&evm.build(&call));
    evm.node.set_code(call[0].to, &revert.into());
    assert_failed(&evm.build(&call));
}
