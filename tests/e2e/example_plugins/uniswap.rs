//! The Uniswap V3 example, against Uniswap's own contracts.

use super::*;

#[test]
fn a_swap_completes_for_a_manual_wallet_and_under_a_grant() {
    let scene = Scene::with_plugin("evm", "uniswap_v3", None);
    let (node, me) = (scene.anvil(), scene.wallet.parse().unwrap());
    let dex = UniswapV3::deploy(node, me);
    let order = json!({
        "router": dex.router, "token_in": dex.sold, "token_out": dex.bought, "fee": 3000,
        "amount_in": ether(100).to_string(), "min_amount_out": ether(99).to_string(),
    });
    let swap = |commit: &dyn Fn(&Value) -> Value| {
        let before = node.token_balance(dex.bought, me);
        let build = scene.operate("uniswap-v3", "swap", order.clone());
        let result = scene.continued(&commit(&build));

        let gained = node.token_balance(dex.bought, me) - before;
        let measured = [inflow(2, dex.bought, gained), outflow(2, dex.sold, ether(100))];
        assert_eq!(changes(&build), measured);
        let receipt = node.receipt(result["transaction_hash"].text().parse().unwrap());
        assert_eq!((receipt["to"].address(), &receipt["status"]), (dex.router, &json!("0x1")));
        assert_eq!(result["sold"], order["amount_in"]);
    };

    swap(&|build| {
        let action = scene.agent.commit_one(build);
        scene.agent.report(&action, &scene.answer(&action)).ok();
        action
    });

    let terms = scene.token_terms(dex.sold, ether(150)).with("/spenders", [dex.router]);
    scene.grant(&terms.with("/apps", ["uniswap-v3"]).with("/targets", [dex.sold, dex.router]));
    swap(&|build| scene.delegate(build));
    assert_eq!([scene.left(1), node.token_balance(dex.sold, me)], [ether(50), ether(800)]);

    let greedy = order.with("/min_amount_out", ether(101).to_string());
    let path = "/v1/pipeline/apps/uniswap-v3/operations/swap";
    let build = scene.agent.post(path, &greedy).ok()["build"].take();
    assert!(mentions(&build["report"]["steps"][1]["revert"], "Too little received"), "{build:#}");
    scene.agent.commit(&build).refused("simulation_failed");
}
