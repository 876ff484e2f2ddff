//! Morpho Blue has no tokens, keeps debts in shares, and knows a market by the hash of its terms.

use super::*;

on_both_engines!(deposits_are_quiet_and_a_loan_needs_its_function_named);

const TERMS: &str = "(address,address,address,address,uint256)";

fn deposits_are_quiet_and_a_loan_needs_its_function_named(engine: Engine) {
    let scene =
        Scene::on(Anvil::with(&["--chain-id", "1337", "--disable-code-size-limit"]), engine);
    let (node, me, lent, pledged) = (&scene.node, scene.me, scene.token(), scene.token());
    let [morpho, rates, oracle, raiser] =
        ["MorphoBlue", "MorphoRates", "MorphoOracle", "CashRaiser"]
            .map(|name| node.deploy(compiled(name), &[]));
    let vault = node.deploy(compiled("Vault"), &abi_encode!("(address)", lent));
    let ratio = ether(8) / U256::from(10);
    let market = format!("({lent},{pledged},{oracle},{rates},{ratio})");
    let rigged = format!("({lent},{},{},{rates},{ratio})", fresh_address(), fresh_address());
    for call in [
        call!(oracle, "setPrice(uint256)", ether(1) * ether(1)),
        call!(morpho, "enableIrm(address)", rates),
        call!(morpho, "enableLltv(uint256)", ratio),
        call!(morpho, &format!("createMarket({TERMS})"), market),
        call!(morpho, &format!("createMarket({TERMS})"), rigged),
    ] {
        node.transact(&call);
    }
    let terms = scene.naming(&[lent, pledged, morpho, vault, raiser], ether(1_000));
    scene.grant(&terms);
    let supply = format!("supply({TERMS},uint256,uint256,address,bytes)");
    let pledge = format!("supplyCollateral({TERMS},uint256,address,bytes)");
    for _ in 0..2 {
        scene.lands_quietly(&[
            approve(lent, morpho, ether(400)),
            call!(morpho, &supply, market, ether(400), 0, me, "0x"),
            approve(pledged, morpho, ether(400)),
            call!(morpho, &pledge, market, ether(400), me, "0x"),
        ]);
    }

    let allow = call!(morpho, "setAuthorization(address,bool)", raiser, true);
    assert_warns(&scene.build(std::slice::from_ref(&allow)), &["unmeasured_right"]);
    scene.by_hand(&[
        allow,
        approve(lent, vault, ether(1)),
        call!(vault, "deposit(uint256,address)", ether(1), me),
        approve(vault, raiser, U256::ONE),
        approve(lent, raiser, U256::ONE),
    ]);
    let raise = format!("raise(address,uint256,address,{TERMS},uint256)");
    let borrow = format!("borrow({TERMS},uint256,uint256,address,address)");
    let relend = format!("relend(address,{TERMS},{TERMS},uint256)");
    let [relent, disguised, loan] = [
        call!(raiser, &relend, morpho, market, rigged, ether(500)),
        call!(raiser, &raise, vault, 1, morpho, market, ether(500)),
        call!(morpho, &borrow, market, ether(500), 0, me, me),
    ]
    .map(|call| scene.build(&[call]));
    for build in [&relent, &disguised, &loan] {
        assert_warns(build, &["unmeasured_position"]);
        assert_eq!(broken(scene.agent.commit(build)), ["findings"]);
    }
    scene.grant(&terms.with("/targets", json!([{ "address": morpho, "functions": [borrow] }])));
    scene.lands(&scene.agent.simulate(&loan).ok());
    assert_eq!(node.token_balance(lent, me), ether(699));
}
