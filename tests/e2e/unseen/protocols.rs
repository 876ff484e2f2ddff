//! Honest use of other protocols stays quiet, and a grant that names them covers it.

use alloy_primitives::Bytes;

use super::*;

on_both_engines!(
    a_vault_and_wrapped_ether_are_covered,
    a_compound_market_shows_its_loans_and_its_error_codes,
    a_farm_shows_its_stake_and_needs_functions_named_once_it_pays_rewards,
    a_v3_position_pays_only_the_wallet,
    a_v4_position_pays_only_the_wallet,
);

fn a_vault_and_wrapped_ether_are_covered(engine: Engine) {
    let scene = Scene::start(engine);
    let (weth, me, stranger) = (deploy_weth(&scene.node), scene.me, fresh_address());
    let vault = scene.node.deploy(compiled("Vault"), &abi_encode!("(address)", weth));
    scene.grant(&scene.naming(&[weth, vault], ether(10)).with("/recipients", [weth, vault]));
    let redeem = |to: Address| call!(vault, "redeem(uint256,address,address)", ether(1), to, me);
    let build = scene.lands_quietly(&[
        call!(weth, "deposit()").paying(ether(5)),
        approve(weth, vault, ether(3)),
        call!(vault, "deposit(uint256,address)", ether(3), me),
        redeem(me),
        call!(weth, "withdraw(uint256)", ether(1)),
    ]);
    assert_eq!(findings(&build), [""; 0]);
    assert_eq!(scene.node.token_balance(vault, me), ether(2));
    let given_away = scene.build(&[redeem(stranger)]);
    assert!(
        title(&given_away).starts_with(&format!("Pay 1 WETH to {stranger}")),
        "{}",
        title(&given_away)
    );
    assert_eq!(broken(scene.agent.commit(&given_away)), ["recipients"]);
}

fn a_compound_market_shows_its_loans_and_its_error_codes(engine: Engine) {
    let scene = Scene::start(engine);
    let token = scene.token();
    let market = scene.node.deploy(compiled("CompoundMarket"), &abi_encode!("(address)", token));
    let owed = || scene.node.read(&call!(market, "borrowBalanceStored(address)", scene.me));
    scene.grant(&scene.naming(&[token, market], ether(600)));
    scene.lands_quietly(&[
        approve(token, market, ether(500)),
        call!(market, "mint(uint256)", ether(500)),
    ]);
    scene.by_hand(&[call!(market, "borrow(uint256)", ether(100))]);

    scene.let_days_pass(365);
    let redeemed = scene.lands_quietly(&[call!(market, "redeem(uint256)", ether(50))]);
    assert_eq!((redeemed["report"].get("debts"), owed() > ether(109)), (None, true));
    scene.let_days_pass(365);
    let loan = scene.build(&[call!(market, "borrow(uint256)", ether(7))]);
    assert!(loan["report"]["debts"][0]["amount"].amount().abs_diff(ether(7)) <= U256::from(2));
    assert_eq!(broken(scene.agent.commit(&loan)), ["budgets"]);
    let repaid = scene.lands_quietly(&[
        approve(token, market, ether(1)),
        call!(market, "repayBorrow(uint256)", ether(1)),
    ]);
    assert!(
        repaid["report"]["debts"][0]["owed"].amount().abs_diff(owed())
            < ether(1) / U256::from(1_000)
    );

    let too_much = scene.build(&[call!(market, "redeem(uint256)", ether(1_000_000))]);
    assert!(failure_reason(&too_much).contains("the error 9"), "{too_much:#}");
}

fn a_farm_shows_its_stake_and_needs_functions_named_once_it_pays_rewards(engine: Engine) {
    let scene = Scene::start(engine);
    let token = scene.token();
    let farm = scene.node.deploy(
        published("@uniswap/liquidity-staker/build/StakingRewards.json"),
        &abi_encode!("(address,address,address)", OPERATOR, token, token),
    );
    scene.grant(&scene.naming(&[token, farm], ether(500)));
    scene.lands_quietly(&[
        approve(token, farm, ether(300)),
        call!(farm, "stake(uint256)", ether(300)),
    ]);
    let exit = scene.lands_quietly(&[call!(farm, "withdraw(uint256)", ether(100))]);
    let left = ether(300) - exit["summary"]["assetsOut"][0]["amount"].amount();
    assert_eq!(left, scene.node.token_balance(farm, scene.me));

    scene.node.transact(&call!(token, "mint(address,uint256)", farm, ether(10_000_000)));
    scene.node.transact(&call!(farm, "notifyRewardAmount(uint256)", ether(10_000_000)));
    scene.node.rpc("evm_increaseTime", json!([3_000]));
    scene.node.mine(1);
    let exit = scene.build(&[call!(farm, "exit()")]);
    assert_warns(&exit, &["unmeasured_position"]);
    let named = json!([{ "address": farm, "functions": ["exit()"] }]);
    scene.grant(&scene.naming(&[farm], ether(500)).with("/targets", named));
    assert_eq!(scene.ended(&scene.agent.commit_one(&exit))["state"], "completed");
    assert_eq!(scene.node.token_balance(farm, scene.me), U256::ZERO);
}

fn a_v3_position_pays_only_the_wallet(engine: Engine) {
    let scene = Scene::start(engine);
    let (node, me, stranger) = (&scene.node, scene.me, fresh_address());
    let dex = UniswapV3::deploy(node, me);
    let (manager, [low, high]) =
        (dex.positions, [dex.sold.min(dex.bought), dex.sold.max(dex.bought)]);
    scene.grant(&scene.naming(&[low, high, dex.router, manager], ether(500)));
    scene.lands_quietly(&dex.approve_and_swap(ether(200), me));
    let mint = "mint((address,address,uint24,int24,int24,uint256,uint256,uint256,uint256,address,uint256))";
    let range = format!("({low},{high},3000,-600,600,{0},{0},0,0,{me},{DEADLINE})", ether(50));
    let increase = |amount: U256| {
        let more = format!("(2,{amount},{amount},0,0,{DEADLINE})");
        call!(manager, "increaseLiquidity((uint256,uint256,uint256,uint256,uint256,uint256))", more)
    };
    let [one, other] = [low, high].map(|token| approve(token, manager, ether(100)));
    scene.lands_quietly(&[one, other, call!(manager, mint, range), increase(ether(10))]);

    let decrease = call!(
        manager,
        "decreaseLiquidity((uint256,uint128,uint256,uint256,uint256))",
        format!("(2,{},0,0,{DEADLINE})", ether(100))
    );
    let collect = |to: Address| {
        call!(
            manager,
            "collect((uint256,address,uint128,uint128))",
            format!("(2,{to},{0},{0})", u128::MAX)
        )
    };
    let together = |calls: &[Call]| {
        call!(
            manager,
            "multicall(bytes[])",
            format!("{:?}", Vec::from_iter(calls.iter().map(|call| &call.data)))
        )
    };
    for disguise in [vec![], vec![increase(U256::from(1_000))]] {
        let theft = scene
            .build(&[together(&[disguise, vec![decrease.clone(), collect(stranger)]].concat())]);
        assert!(warnings(&theft).contains(&"controlled_funds_leave"), "{:#}", theft["report"]);
    }
    let pool = node.read_address(&call!(
        node.read_address(&call!(manager, "factory()")),
        "getPool(address,address,uint24)",
        low,
        high,
        3_000
    ));
    assert_warns(
        &scene.build(&[together(&[decrease.clone(), collect(pool)])]),
        &["unmeasured_position"],
    );
    let exit = scene.lands_quietly(&[decrease, collect(me)]);
    let size = &exit["report"]["positions"][0]["size"];
    assert_eq!(size["before"].amount() - size["after"].amount(), ether(100));

    let rest = format!("(2,{},0,0,{DEADLINE})", size["after"].amount());
    let rest = call!(manager, "decreaseLiquidity((uint256,uint128,uint256,uint256,uint256))", rest);
    scene.lands_quietly(&[together(&[rest, collect(me)])]);
    let burn = scene.lands_quietly(&[call!(manager, "burn(uint256)", 2)]);
    assert_eq!(title(&burn), "Burn 1 UNI-V3-POS (token 2)");
}

fn a_v4_position_pays_only_the_wallet(engine: Engine) {
    let node = Anvil::with(&["--chain-id", "1337", "--disable-code-size-limit"]);
    let scene = Scene::on(node, engine);
    let (node, me, stranger, nobody) = (&scene.node, scene.me, fresh_address(), Address::ZERO);
    let code = |name: &str, profile: &str| {
        published(&format!("@uniswap/v4-periphery/foundry-out/{name}.sol/{name}{profile}.json"))
    };
    let (permit2, token, weth) = (install_permit2(node), scene.token(), deploy_weth(node));
    let pools = node.deploy(code("PoolManager", ".default"), &abi_encode!("(address)", OPERATOR));
    let router = node.deploy(code("MockV4Router", ""), &abi_encode!("(address)", pools));
    let arguments = abi_encode!(
        "(address,address,uint256,address,address)",
        pools,
        permit2,
        100_000,
        nobody,
        weth
    );
    let manager = node.deploy(code("PositionManager", ""), &arguments);
    let (key_type, key) =
        ("(address,address,uint24,int24,address)", format!("({nobody},{token},3000,60,{nobody})"));
    node.transact(&call!(pools, &format!("initialize({key_type},uint160)"), key, 1_u128 << 96));
    let plan = |actions: &[(u8, Vec<u8>)]| {
        let codes = Bytes::from_iter(actions.iter().map(|(code, _)| *code));
        let arguments = Vec::from_iter(actions.iter().map(|(_, bytes)| Bytes::from(bytes.clone())));
        Bytes::from(abi_encode!("(bytes,bytes[])", codes, format!("{arguments:?}")))
    };
    let modify = |actions: &[(u8, Vec<u8>)]| {
        call!(manager, "modifyLiquidities(bytes,uint256)", plan(actions), DEADLINE)
    };
    let most = u128::MAX;
    let mint = |owner: Address, size: U256| {
        let types = format!("({key_type},int24,int24,uint256,uint128,uint128,address,bytes)");
        (0x02, abi_encode!(&types, key, -600, 600, size, most, most, owner, "0x"))
    };
    let decrease =
        (0x01, abi_encode!("(uint256,uint256,uint128,uint128,bytes)", 1, ether(10), 0, 0, "0x"));
    let take = |to: Address| (0x11, abi_encode!("(address,address,address)", nobody, token, to));
    let settle = (0x0d, abi_encode!("(address,address)", nobody, token));
    let sweep = (0x14, abi_encode!("(address,address)", nobody, me));

    scene.grant(&scene.naming(&[token, permit2, router, manager], ether(500)));
    scene.lands_quietly(&[
        approve(token, permit2, ether(10)),
        call!(
            permit2,
            "approve(address,address,uint160,uint48)",
            token,
            manager,
            ether(10),
            DEADLINE
        ),
        modify(&[mint(me, ether(100)), settle, sweep]).paying(ether(4)),
    ]);
    let order = format!("({key},false,{},0,0x)", ether(1));
    let swap = [
        (0x06, abi_encode!(&format!("(({key_type},bool,uint128,uint128,bytes))"), order)),
        (0x0c, abi_encode!("(address,uint256)", token, most)),
        (0x0f, abi_encode!("(address,uint256)", nobody, 0)),
    ];
    scene.lands_quietly(&[
        approve(token, router, ether(1)),
        call!(router, "executeActions(bytes)", plan(&swap)),
    ]);

    let back_to_pool = (0x0e, abi_encode!("(address,address,uint256)", token, pools, 0));
    let forfeit = (0x13, abi_encode!("(address,uint256)", token, most));
    let all = U256::ONE << 255_usize;
    let take_coin = |to: Address| (0x0e, abi_encode!("(address,address,uint256)", nobody, to, 0));
    let wrapped_for = |to: Address| {
        let (wrap, sweep) =
            (abi_encode!("(uint256)", all), abi_encode!("(address,address)", weth, to));
        vec![decrease.clone(), take_coin(manager), take(me), (0x15, wrap), (0x14, sweep)]
    };
    let look_alike = node.deploy(compiled("FalseWrapper"), &[]);
    for (actions, finding) in [
        (wrapped_for(stranger), "controlled_funds_leave"),
        (vec![decrease.clone(), take_coin(look_alike), take(me)], "controlled_funds_leave"),
        (vec![decrease.clone(), take(stranger)], "controlled_funds_leave"),
        (vec![decrease.clone(), mint(stranger, ether(9)), take(me)], "controlled_funds_leave"),
        (vec![decrease.clone(), back_to_pool, take(me)], "unmeasured_position"),
        (vec![decrease.clone(), forfeit, take(me)], "unmeasured_position"),
    ] {
        let build = scene.build(&[modify(&actions)]);
        assert!(warnings(&build).contains(&finding), "{:#}", build["report"]);
        assert_eq!(broken(scene.agent.commit(&build))[0], "findings");
    }
    let wrapped = scene.lands_quietly(&[modify(&wrapped_for(me))]);
    let weth_gained =
        wrapped["summary"]["assetsIn"].items().iter().find(|one| one["symbol"] == "WETH");
    assert_eq!(weth_gained.unwrap()["amount"].amount(), node.token_balance(weth, me));
    let exit = scene.lands_quietly(&[modify(&[decrease, take(me)])]);
    let size = node.read(&call!(manager, "getPositionLiquidity(uint256)", 1));
    assert_eq!(exit["report"]["positions"][0]["size"]["after"].amount(), size);
}
