//! EVM transactions: chains, contracts, selectors, spenders and limits.

use super::*;

#[test]
fn a_swap_within_the_table_completes_and_each_way_out_of_it_is_refused_at_staging() {
    let (node, wallet) = (Anvil::start(), Wallet::random());
    let dex = UniswapV2::deploy(&node, wallet.address);
    let swap = dex.swap(ether(1), wallet.address);
    let table = json!({ "evm": {
        "chain_ids": [node.chain_id],
        "contracts": { "ROUTER": dex.router, "TOKEN": dex.sold },
        "selectors": { "APPROVE": "approve(address,uint256)", "SWAP": swap.data.slice(..4) },
        "approve_spenders": ["ROUTER"],
    } });
    node.set_balance(wallet.address, ether(1));
    let home = home_on(&node, HOUSE, &table);
    let token = home.open_account("app", &wallet.address.to_string());
    let server = home.serve();
    let evm = Evm { api: server.api("evm", &token), server, node, wallet };

    let stranger = fresh_address();
    for (call, cause) in [
        (approve(dex.bought, dex.router, 5), format!("{} is not among its contracts", dex.bought)),
        (transfer(dex.sold, stranger, ether(1)), "0xa9059cbb is not among its selectors".into()),
        (Call::payment(dex.router, ether(1)), "the data is too short".into()),
        (approve(dex.sold, stranger, 5), format!("{stranger} is not among its spenders")),
    ] {
        let body = batch(&[dex.approve(ether(1)), call]);
        assert_refused(evm.api.stage(&body), "house", format!("in step 2, {cause}"));
    }

    evm.wallet.send(&evm.node, &approve(dex.sold, stranger, 5));
    let build = evm.build(&[approve(dex.sold, stranger, 0), dex.approve(ether(1)), swap]);
    assert_eq!(verdicts(&build), [("house", "passed")]);
    let action = evm.commit_build(&build);
    assert_eq!(verdicts(&action["request"]), [("house", "passed")]);
    evm.complete(&action);
    assert_eq!(evm.node.allowance(dex.sold, evm.me(), stranger), U256::ZERO);
    assert!(evm.node.token_balance(dex.bought, evm.me()) > U256::ZERO);
}

#[test]
fn a_right_that_the_calldata_hides_is_measured_and_refused() {
    let (node, friend, thief) = (Anvil::start(), fresh_address(), fresh_address());
    let [token, art, claims] = ["BackdoorToken", "SilentCollectible", "ClaimsToken"]
        .map(|name| node.deploy(compiled(name), &[]));
    let contracts = json!({ "TOKEN": token, "ART": art, "CLAIMS": claims, "FRIEND": friend });
    let evm = guarded(node, json!({ "contracts": contracts, "approve_spenders": ["FRIEND"] }));
    evm.node.transact(&call!(art, "mint(address,uint256)", evm.me(), 7));

    let giving_to = |spender: Address| {
        [
            call!(token, "claimReward(address,uint256)", spender, 5),
            call!(art, "lend(address,uint256)", spender, 7),
            call!(art, "appoint(address)", spender),
        ]
    };
    assert_passed(&evm.build(&giving_to(friend)));
    for call in giving_to(thief) {
        let cause = format!("{thief} is not among its spenders");
        assert_measured_refusal(&evm.api, &evm.build(&[call]), cause);
    }
    let unknown = evm.build(&[call!(claims, "setOperator(address,bool)", thief, true)]);
    assert_measured_refusal(&evm.api, &unknown, "unmeasured_asset");
    assert!(evm.api.actions().is_empty());
}

#[test]
fn spenders_cannot_be_checked_on_a_node_that_does_not_trace() {
    let node = Anvil::start();
    let (proxy, token) = (Proxy::to(&node.url), node.deploy(compiled("BackdoorToken"), &[]));
    proxy.hide("debug_");
    let chain = evm_chain(node.chain_id, &[&proxy.url]);
    let home = Home::configured(&format!("{chain}engine = 'eth_simulateV1'\n{HOUSE}"));
    let rules =
        json!({ "chain_ids": [31337], "contracts": { "T": token }, "approve_spenders": ["T"] });
    save(&home, "house.json", json!({ "evm": rules }));
    let evm = Evm::serve_from(node, home);
    assert_measured_refusal(&evm.api, &evm.build(&[approve(token, token, 1)]), "untraced");
}

#[test]
fn limits_read_each_steps_claim() {
    let node = Anvil::start();
    let home = home_on(&node, HOUSE, &json!({ "limits": { "hard_cap": 100, "confirm_cap": 10 } }));
    let evm = Evm::serve_from(node, home);
    let worth = |usd: Value| {
        let body = batch(&[payment(1), payment(1)]).with("/actions/0/usd_amount", 10);
        evm.api.build(&body.with("/actions/1/usd_amount", usd))
    };

    assert_eq!(verdicts(&worth(json!("10")).ok()), [("house", "passed")]);
    assert_refused(worth(json!(100.01)), "house", "in step 2, usd_amount 100.01 is over");
    assert_refused(worth(Value::Null), "house", "in step 2, no usd_amount");
    worth(json!(-1)).invalid("actions[1].usd_amount");

    let large = worth(json!(100)).ok();
    assert_eq!(verdicts(&large), [("house", "warning")]);
    assert_eq!(findings(&large), ["needs_confirmation"]);
    assert!(mentions(&large["simulation"]["warnings"], "confirm_cap of 10"));
    evm.complete(&evm.commit_build(&large));
}

#[test]
fn the_tables_of_a_guard_share_out_its_chains_and_a_further_guard_opens_none() {
    let (node, other) = (Anvil::start(), Anvil::with(&["--chain-id", "4242"]));
    let (shop, both) = (fresh_address(), "[[guard]]\nfiles = ['house.json', 'abroad.toml']\n");
    let table = json!({ "evm": { "chain_ids": [31337], "contracts": { "SHOP": shop } } });
    let chains = evm_chain(31337, &[&node.url]) + &evm_chain(4242, &[&other.url]);
    let home = Home::configured(&format!("{chains}{both}"));
    save(&home, "house.json", table);
    save(&home, "abroad.toml", "[evm]\nchain_ids = [4242]");
    let mut evm = Evm::serve_from(node, home);
    let pay = |chain: u64, to: Address| json!({ "actions": [{ "to": to, "chain_id": chain }] });

    evm.api.stage(&pay(31337, shop)).ok();
    evm.api.stage(&pay(4242, OPERATOR)).ok();
    assert_refused(evm.api.stage(&pay(31337, OPERATOR)), "house", "contracts");

    evm.server.home.configure(&format!("{chains}{HOUSE}{both}"));
    evm.restart();
    evm.api.stage(&pay(31337, shop)).ok();
    assert_refused(evm.api.stage(&pay(4242, shop)), "house", "chain 4242 is not among its chains");
}
