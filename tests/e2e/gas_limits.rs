//! The gas limit that simulation chooses must give the same effects on the node.

use alloy_primitives::Bytes;

use crate::harness::*;

on_both_engines!(
    the_chosen_limit_gets_all_of_the_work_done,
    a_callers_own_limit_is_simulated_as_given,
    work_past_the_chains_cap_fails,
    sending_the_whole_balance_fails_and_names_the_shortfall,
);

/// EIP-7825.
const CAP: u64 = 1 << 24;

fn with_traps(engine: Engine) -> (Evm, Address) {
    let evm = engine.start_on(Anvil::with(&["--hardfork", "osaka"]), "");
    let traps = evm.node.deploy(compiled("GasTraps"), &[]);
    (evm, traps)
}

fn the_chosen_limit_gets_all_of_the_work_done(engine: Engine) {
    let (evm, traps) = with_traps(engine);
    evm.node.transact(&call!(traps, "fill(uint256,uint256)", 0, 50));
    for call in [
        call!(traps, "descend(uint256,address)", 100, evm.me()),
        call!(traps, "clear(uint256,uint256)", 0, 50),
        call!(traps, "tryCostly(uint256)", 40),
        call!(traps, "tryWithReserve(uint256)", 1_000_000),
        call!(traps, "swallow(bytes)", Bytes::from(vec![0xff; 10_000])),
        // With the usual headroom, this would pass the cap.
        call!(traps, "fill(uint256,uint256)", 5_000, 700),
    ] {
        let is_payable = call.data[..4] != call!(traps, "fill(uint256,uint256)", 0, 0).data[..4];
        let build = evm.build(&[call.paying(U256::from(is_payable))]);
        assert_passed(&build);
        assert!(!findings(&build).contains(&"environment_dependent"), "{build:#}");
        assert!(build["report"]["steps"][0]["gasLimit"].amount() <= U256::from(CAP));
        assert_eq!(evm.send_and_compare(&build), U256::ZERO, "the value was not refunded");
    }
}

fn a_callers_own_limit_is_simulated_as_given(engine: Engine) {
    let (evm, traps) = with_traps(engine);
    let with_limit = |call: Call, gas: u64| {
        evm.build_body(&batch(&[call.paying(ether(1))]).with("/actions/0/gas_limit", gas))
    };

    let starved = with_limit(call!(traps, "tryCostly(uint256)", 40), 400_000);
    assert_eq!(evm.send_and_compare(&starved), ether(1));

    let short = with_limit(call!(traps, "clear(uint256,uint256)", 0, 50), 50_000);
    assert!(failure_reason(&short).contains("gas limit of 50000"), "{short:#}");
    let over = with_limit(payment(0), CAP + 1);
    assert!(failure_reason(&over).contains(&format!("cap of {CAP}")), "{over:#}");
}

fn work_past_the_chains_cap_fails(engine: Engine) {
    let (evm, traps) = with_traps(engine);
    let fill = call!(traps, "fill(uint256,uint256)", 0, 800);

    let build = evm.build(std::slice::from_ref(&fill));
    assert!(failure_reason(&build).contains(&format!("gas limit of {CAP}")), "{build:#}");
    let hash = broadcast(&evm.node, &evm.wallet.sign(&evm.node, &fill, CAP));
    assert_eq!(evm.node.receipt(hash)["status"], "0x0");
}

fn sending_the_whole_balance_fails_and_names_the_shortfall(engine: Engine) {
    let evm = engine.start();
    let held = evm.node.balance(evm.me());
    let pay = |amount| evm.build(&[Call::payment(fresh_address(), amount)]);
    let price = evm.node.rpc("eth_getBlockByNumber", json!(["pending", false]))["baseFeePerGas"]
        .amount()
        + evm.node.rpc("eth_maxPriorityFeePerGas", json!([])).amount();
    let fee = price * U256::from(21_000);

    assert!(failure_reason(&pay(held)).contains(&format!("({fee} wei)")));
    assert!(failure_reason(&pay(held - fee + U256::ONE)).contains("(1 wei)"));
    assert_passed(&pay(held - fee));
}
