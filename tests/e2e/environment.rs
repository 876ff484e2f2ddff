//! Contracts that look at their block: to spot a simulator, or to gamble with the wallet's money.

use std::collections::BTreeSet;

use crate::harness::*;

on_both_engines!(
    a_contract_that_looks_for_a_simulator_finds_none,
    an_outcome_that_hangs_on_the_block_is_critical,
    a_time_far_ahead_and_a_tip_to_the_builder_raise_nothing,
    a_swap_with_a_near_deadline_raises_nothing,
);

fn a_contract_that_looks_for_a_simulator_finds_none(engine: Engine) {
    let evm = engine.start();
    let detector = evm.node.deploy(compiled("SimulationDetector"), &[]);
    // No coinbase, no randomness, no base fee, no gas price, huge gas.
    for sign in 0..5 {
        let build = evm.build(&[call!(detector, "deposit(uint8)", sign).paying(ether(1))]);
        assert_eq!(evm.send_and_compare(&build), ether(1), "sign {sign}");
    }
}

fn an_outcome_that_hangs_on_the_block_is_critical(engine: Engine) {
    let evm = engine.start();
    let lottery = evm.node.deploy(compiled("Lottery"), &[]);
    let assert_flagged = |bet: Call| {
        let build = evm.build(&[bet.clone().paying(ether(1))]);
        assert_eq!(findings(&build), ["environment_dependent"], "{bet:?}: {:#}", build["report"]);
        assert_eq!(build["report"]["findings"][0]["severity"], "critical");
    };
    // Two blocks, so that the run that counts wins once and loses once.
    for _ in 0..2 {
        evm.node.mine(1);
        assert_flagged(call!(lottery, "onBlockParity()"));
        assert_flagged(call!(lottery, "onRandomness()"));
    }
    let next = evm.node.rpc("eth_getBlockByNumber", json!(["pending", false]));
    assert_flagged(call!(lottery, "onCoinbase(address)", next["miner"].address()));
    assert_flagged(call!(lottery, "onBaseFee(uint256)", next["baseFeePerGas"].amount()));
    let price = evm.build(&[payment(1)])["simulation"]["gas"]["priceWei"].amount();
    assert_flagged(call!(lottery, "onGasPrice(uint256)", price));
    assert_flagged(call!(lottery, "onTime(uint256)", next_second(&evm) + 45));
}

fn a_time_far_ahead_and_a_tip_to_the_builder_raise_nothing(engine: Engine) {
    let evm = engine.start();
    let lottery = evm.node.deploy(compiled("Lottery"), &[]);
    let tomorrow = next_second(&evm) + 86_400;
    for (call, lost) in [
        (call!(lottery, "onTime(uint256)", tomorrow), U256::ZERO),
        (call!(lottery, "tipTheBuilder()"), ether(1)),
    ] {
        let build = evm.build(&[call.paying(ether(1))]);
        assert_eq!(build["simulation"]["warnings"], json!([]));
        assert_eq!(evm.send_and_compare(&build), lost);
    }
}

fn a_swap_with_a_near_deadline_raises_nothing(engine: Engine) {
    let evm = engine.start();
    let dex = evm.uniswap();
    let swap = call!(
        dex.router,
        "swapExactTokensForTokens(uint256,uint256,address[],address,uint256)",
        ether(100),
        1,
        format!("[{},{}]", dex.sold, dex.bought),
        evm.me(),
        next_second(&evm) + 45
    );
    let build = evm.build(&[dex.approve(ether(100)), swap]);
    assert_passed(&build);
    assert_eq!(build["simulation"]["warnings"], json!([]));
}

fn next_second(evm: &Evm) -> u64 {
    evm.node.rpc("eth_getBlockByNumber", json!(["pending", false]))["timestamp"].amount().to()
}

#[test]
fn a_contract_cannot_find_the_accounts_that_an_earlier_simulation_added() {
    let node = Anvil::start();
    let (proxy, (tell, seen)) = (Proxy::to(&node.url), std::sync::mpsc::channel());
    proxy.rewrite(move |call, _| {
        let overrides = call["params"][0]["blockStateCalls"][0]["stateOverrides"].as_object();
        for account in overrides.into_iter().flat_map(|overrides| overrides.keys()) {
            tell.send(account.parse::<Address>().unwrap()).unwrap();
        }
    });
    let evm = Engine::Node.start_at(node, &proxy.url, "");
    let added: BTreeSet<_> = seen.try_iter().filter(|account| *account != evm.me()).collect();
    assert!(!added.is_empty());

    let detector = evm.node.deploy(compiled("SimulationDetector"), &[]);
    for account in added {
        let deposit = call!(detector, "depositUnlessAt(address)", account).paying(ether(1));
        assert_eq!(evm.send_and_compare(&evm.build(&[deposit])), ether(1));
    }
}
