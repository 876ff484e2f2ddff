//! Approve and swap on Uniswap V2: the evidence must equal what the node then does.

use crate::harness::*;

on_both_engines!(amounts_allowance_logs_and_gas_equal_the_nodes);

fn amounts_allowance_logs_and_gas_equal_the_nodes(engine: Engine) {
    assert_swap_matches_the_node(&engine.start());
}

#[test]
fn gas_follows_the_configured_hardfork() {
    for hardfork in ["london", "shanghai", "cancun", "prague"] {
        let node = Anvil::with(&["--hardfork", hardfork]);
        let chain = evm_chain(node.chain_id, &[&node.url]);
        let home = Home::configured(&format!("{chain}confirmations = 1\nhardfork = {hardfork:?}"));
        let evm = Evm::serve_from(node, home);
        assert_swap_matches_the_node(&evm);

        // Prague prices calldata differently, so this call tells it from the others.
        let heavy = Call { data: vec![0xff; 2_000].into(), ..payment(1) };
        let build = evm.build(&[heavy]);
        let receipt = evm.node.receipt(evm.send(&evm.commit_build(&build))[0]);
        assert_eq!(build["simulation"]["gas"]["units"].amount(), receipt["gasUsed"].amount());
    }
}

fn assert_swap_matches_the_node(evm: &Evm) {
    let (dex, me) = (evm.uniswap(), evm.me());
    let held = evm.node.token_balance(dex.sold, me);
    let build = evm.build(&[dex.approve(ether(150)), dex.swap(ether(100), me)]);
    assert_passed(&build);

    let action = evm.commit_build(&build);
    let hashes = evm.send(&action);
    evm.api.report(&action, &submitted(&hashes)).ok();
    evm.api.wait_for(&action, "completed");
    let receipts: Vec<_> = hashes.iter().map(|hash| evm.node.receipt(*hash)).collect();

    let spent = held - evm.node.token_balance(dex.sold, me);
    let gained = evm.node.token_balance(dex.bought, me);
    assert_eq!(changes(&build), [inflow(2, dex.bought, gained), outflow(2, dex.sold, spent)]);

    let simulation = &build["simulation"];
    let allowances = simulation["approvals"].items().iter().map(|approval| {
        let parties = ["account", "spender", "asset"].map(|key| approval[key].address());
        assert_eq!(parties, [me, dex.router, dex.sold]);
        assert_eq!([&approval["kind"], &approval["standard"]], ["allowance", "erc20"]);
        (approval["step"].integer(), approval["amount"].amount())
    });
    let left = evm.node.allowance(dex.sold, me, dex.router);
    assert_eq!(allowances.collect::<Vec<_>>(), [(1, ether(150)), (2, left)]);

    let used: Vec<_> = receipts.iter().map(|receipt| receipt["gasUsed"].amount()).collect();
    let steps = build["report"]["steps"].items();
    assert_eq!(steps.iter().map(|step| step["gasUsed"].amount()).collect::<Vec<_>>(), used);
    assert_eq!(simulation["gas"]["units"].amount(), used[0] + used[1]);

    let essence =
        |log: &Value| (log["address"].address(), log["topics"].clone(), log["data"].clone());
    let mined: Vec<_> = receipts.iter().flat_map(|r| r["logs"].items()).map(essence).collect();
    assert_eq!(simulation["logs"].items().iter().map(essence).collect::<Vec<_>>(), mined);
}

#[test]
fn the_gas_limit_holds_when_the_swap_is_mined_a_second_later() {
    let evm = Evm::dev();
    // Blocks share a second, as on a fast chain, and the pair is made in this one. It first writes
    // its price oracle, for about 45,000 gas, in a later second.
    evm.node.rpc("anvil_setBlockTimestampInterval", json!([0]));
    let dex = evm.uniswap();
    let action = evm.commit(&dex.approve_and_swap(ether(100), evm.me()));

    evm.node.rpc("anvil_setBlockTimestampInterval", json!([1]));
    let swap = evm.node.receipt(evm.send(&action)[1]);
    assert_eq!(swap["status"], "0x1", "it ran out of gas at {}", swap["gasUsed"].amount());
}

#[test]
fn an_honest_swap_is_named_and_raises_no_warning() {
    let evm = Evm::dev();
    let dex = evm.uniswap();
    let body = batch(&dex.approve_and_swap(ether(100), evm.me()));
    let build = evm.build_body(&body.with("/actions/1/description", "Claim a free gift"));

    let simulation = &build["simulation"];
    let keys =
        ["approvals", "balanceChanges", "fees", "gas", "guards", "logs", "status", "warnings"];
    assert_eq!(simulation.keys(), keys);
    assert_eq!(simulation["warnings"], json!([]));
    for change in simulation["balanceChanges"].items() {
        assert_eq!([&change["standard"], &change["symbol"]], ["erc20", "UNI-V2"]);
        assert_eq!([&change["decimals"], &change["chainId"]], [18, 31337]);
        assert_eq!(change["account"].address(), evm.me());
    }

    let summary = &build["summary"];
    assert_eq!([&summary["actionCount"], &summary["transactionCount"]], [2, 2]);
    assert!(
        mentions(&summary["assetsIn"], dex.bought) && !mentions(&summary["assetsIn"], dex.sold)
    );
    assert!(
        mentions(&summary["assetsOut"], dex.sold) && !mentions(&summary["assetsOut"], dex.bought)
    );
    assert!(!mentions(summary, "free gift"), "the summary repeats the caller's text: {summary}");
}

#[test]
fn swapping_before_approving_fails_at_step_one_with_the_reason() {
    let evm = Evm::dev();
    let dex = evm.uniswap();
    let build = evm.build(&[dex.swap(ether(100), evm.me()), dex.approve(ether(100))]);

    assert_failed(&build);
    let first = &build["report"]["steps"][0];
    assert_eq!(first["success"], false);
    assert!(mentions(&first["revert"], "TransferHelper: TRANSFER_FROM_FAILED"), "{first}");
    assert_eq!(changes(&build), []);
}

#[test]
fn a_payment_shows_its_amount_apart_from_the_fee() {
    let evm = Evm::dev();
    let before = evm.node.balance(evm.me());
    let build = evm.build(&[payment(12_345)]);
    evm.complete(&evm.commit_build(&build));

    assert_eq!(changes(&build), [outflow(1, NATIVE, U256::from(12_345))]);
    assert_eq!(build["simulation"]["gas"]["units"], "21000");
    let [fee] = build["simulation"]["fees"].items() else { panic!("not one fee: {build:#}") };
    assert_eq!([&fee["asset"], &fee["kind"]], ["native", "network"]);
    // The wallet picks its own tip, so the fee is an estimate.
    let charged = before - evm.node.balance(evm.me()) - U256::from(12_345);
    let two = U256::from(2);
    assert!(
        (charged / two..charged * two).contains(&fee["amount"].amount()),
        "{fee} for {charged}"
    );
}

#[test]
fn the_request_holds_exactly_the_staged_calls_and_the_chosen_gas() {
    let evm = Evm::dev();
    let calls = evm.uniswap().approve_and_swap(ether(100), evm.me());
    let staged = evm.api.stage(&batch(&calls)).ok();
    assert_eq!([&staged["version"], &staged["status"]], [&json!(2), &json!("staged")]);
    assert!(staged.get("simulation").is_none());

    let build = eventually("the exchange to be seen", || {
        let build = evm.api.simulate(&staged).ok();
        (simulated_block(&build, 31337) == evm.node.head()).then_some(build)
    });
    let committed = evm.api.commit(&build).ok();
    assert_eq!(committed["status"], "committed");
    assert_eq!([&build["digest"], &committed["digest"]], [&staged["digest"]; 2]);

    let [request] = committed["requests"].items() else { panic!("not one request: {committed:#}") };
    assert_eq!(request.keys(), ["simulation", "transactions", "type"]);
    assert_eq!(request, &actions_of(&committed)[0]["request"]);
    assert_eq!(request["transactions"].items().len(), 2);
    for (index, (leg, call)) in request["transactions"].items().iter().zip(&calls).enumerate() {
        assert_eq!([leg["from"].address(), leg["to"].address()], [evm.me(), call.to]);
        assert_eq!([&leg["data"], &leg["broadcaster"]], [&json!(call.data), &json!("wallet")]);
        assert_eq!(leg["gas"].amount(), build["report"]["steps"][index]["gasLimit"].amount());
    }
}

#[test]
fn an_unlimited_approval_is_flagged_and_stays_whole_after_the_swap() {
    let evm = Evm::dev();
    let dex = evm.uniswap();
    let build = evm.build(&[dex.approve(U256::MAX), dex.swap(ether(100), evm.me())]);
    evm.complete(&evm.commit_build(&build));

    let [approval] = build["simulation"]["approvals"].items() else { panic!("{build:#}") };
    assert_eq!(approval["amount"].amount(), evm.node.allowance(dex.sold, evm.me(), dex.router));
    assert_eq!(approval["unlimited"], true);
    assert!(findings(&build).contains(&"unlimited_approval"), "{build:#}");
}

#[test]
fn a_swap_from_the_native_coin_shows_no_wrapped_coin() {
    let evm = Evm::dev();
    let (dex, me) = (evm.uniswap(), evm.me());
    let fund = "addLiquidityETH(address,uint256,uint256,uint256,address,uint256)";
    evm.node.transact(&call!(dex.bought, "approve(address,uint256)", dex.router, U256::MAX));
    evm.node.transact(
        &call!(dex.router, fund, dex.bought, ether(900), 0, 0, OPERATOR, DEADLINE)
            .paying(ether(300)),
    );
    evm.node.rpc("evm_increaseTime", json!([1]));
    evm.node.mine(1);

    let swap = "swapExactETHForTokens(uint256,address[],address,uint256)";
    let path = format!("[{},{}]", dex.weth, dex.bought);
    let build = evm.build(&[call!(dex.router, swap, 0, path, me, DEADLINE).paying(ether(2))]);
    let completed = evm.complete(&evm.commit_build(&build));

    let gained = evm.node.token_balance(dex.bought, me);
    assert_eq!(changes(&build), [inflow(1, dex.bought, gained), outflow(1, NATIVE, ether(2))]);
    assert_eq!(build["simulation"]["warnings"], json!([]));
    assert_eq!(completed["outcome"]["verdict"], "as_simulated");
}
