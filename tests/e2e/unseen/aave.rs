//! Aave V3: loans, credit delegation, and tokens that log their interest late.

use super::*;
use crate::client::shell::Shell;

on_both_engines!(
    a_loan_needs_a_debt_budget_and_a_repayment_does_not,
    a_credit_delegation_is_judged_as_an_approval,
    months_of_interest_raise_no_warning,
);

/// The wallet has supplied 50,000 of the collateral, and holds 1,000 dollars.
fn market(scene: &Scene) -> Aave {
    let aave = Aave::deploy(&scene.node);
    aave.gold.mint(&scene.node, scene.me, dollars(50_000));
    aave.usdc.mint(&scene.node, scene.me, dollars(1_000));
    scene.by_hand(&aave.supply(aave.gold, dollars(50_000), scene.me));
    aave
}

fn with_loans(scene: &Scene, terms: &Value, asset: Address, amount: U256) -> Value {
    let loans = scene.budget(asset, amount).with("/kind", "debt");
    terms.with("/budgets", [&[loans][..], terms["budgets"].items()].concat())
}

fn a_loan_needs_a_debt_budget_and_a_repayment_does_not(engine: Engine) {
    let scene = Scene::start(engine);
    let (aave, me) = (market(&scene), scene.me);
    let terms = scene.naming(&[aave.usdc.asset, aave.pool], dollars(500));
    scene.grant(&terms);
    let loan = scene.build(&[aave.borrow(dollars(15_000), me)]);
    assert_warns(&loan, &[]);
    assert_eq!(title(&loan), "Borrow 15000 USDC");
    assert_eq!(changes(&loan), [inflow(1, aave.usdc.asset, dollars(15_000))]);
    let refusal = scene.agent.commit(&loan).refused("policy_denied");
    assert_eq!([&refusal["details"]["rule"], &refusal["details"]["kind"]], ["budgets", "debt"]);
    assert!(mentions(&refusal["message"], "15000 USDC"), "{refusal}");
    let tool = |name: &str, arguments: Value| {
        scene.agent.post(&format!("/v1/pipeline/apps/default/operations/{name}"), &arguments).ok()
    };
    tool("evm_stage_tx", aave.borrow(dollars(15_000), me).action());
    let told = &tool("evm_simulate", json!({}))["debts"][0];
    assert_eq!([&told["kind"], &told["amount"]], ["borrow", "15000 USDC"]);

    scene.grant(&with_loans(&scene, &terms, aave.usdc.asset, dollars(20_000)));
    let loan = scene.build(&[aave.borrow(dollars(15_000), me)]);
    let action = scene.lands(&loan);
    let owed = scene.node.token_balance(aave.usdc.debt_token, me);
    for debts in [&loan["report"]["debts"], &action["outcome"]["actual"]["debts"]] {
        let [debt] = debts.items() else { panic!("{debts}") };
        assert_eq!((debt["kind"].text(), debt["asset"].address()), ("borrow", aave.usdc.asset));
        assert!(debt["amount"].amount().abs_diff(owed) <= U256::ONE);
    }
    assert!(scene.left(0).abs_diff(dollars(20_000) - owed) <= U256::ONE);
    let shown = Shell::new(&scene.owner)
        .run(&format!("lockgate actions show {}", action["id"].text()))
        .ok();
    assert!(shown.contains("borrows 15000 USDC, and then owes 15000 USDC"), "{shown}");
    let again = scene.agent.commit(&scene.build(&[aave.borrow(dollars(6_000), me)]));
    assert_eq!(broken(again), ["budgets[0].perWindow"]);

    let spent =
        [aave.borrow(dollars(90), me), transfer(aave.usdc.asset, fresh_address(), dollars(90))];
    scene.lands_quietly(&spent);
    assert_eq!(scene.left(1), dollars(410));

    scene.grant(&terms);
    assert!(title(&scene.lands_quietly(&aave.repay(dollars(100), me))).starts_with("Repay "));
    assert_eq!(scene.left(0), dollars(400));
    scene.grant(&terms.with("/recipients", [aave.usdc.a_token]));
    assert_eq!(
        broken(scene.agent.commit(&scene.build(&aave.repay(dollars(1), OPERATOR)))),
        ["recipients"]
    );
}

fn a_credit_delegation_is_judged_as_an_approval(engine: Engine) {
    let scene = Scene::start(engine);
    let (aave, stranger) = (market(&scene), deploy_weth(&scene.node));
    let terms = scene.terms(&[]).with("/targets", [aave.usdc.debt_token]);
    scene.grant(&terms);
    let unlimited = scene.build(&[aave.delegate(stranger, U256::MAX)]);
    assert_warns(&unlimited, &["unlimited_approval"]);
    assert_eq!(
        title(&unlimited),
        format!("Allow {stranger} to take any loan of USDC in the wallet's name")
    );
    assert_eq!(broken(scene.agent.commit(&unlimited)), ["spenders", "budgets"]);
    assert_warns(&scene.build(&[aave.delegate(fresh_address(), dollars(1))]), &["spender_is_eoa"]);

    scene.grant(
        &with_loans(&scene, &terms, aave.usdc.asset, dollars(500)).with("/spenders", [stranger]),
    );
    let limited = scene.lands_quietly(&[aave.delegate(stranger, dollars(300))]);
    let allowed = scene.node.read(&call!(
        aave.usdc.debt_token,
        "borrowAllowance(address,address)",
        scene.me,
        stranger
    ));
    assert_eq!(limited["simulation"]["approvals"][0]["amount"].amount(), allowed);
    assert_eq!(scene.left(0), dollars(500) - allowed);
}

fn months_of_interest_raise_no_warning(engine: Engine) {
    let scene = Scene::start(engine);
    let (aave, me, friend) = (market(&scene), scene.me, fresh_address());
    let usdc = aave.usdc;
    usdc.mint(&scene.node, me, dollars(100_000));
    scene.by_hand(
        &[&aave.supply(usdc, dollars(100_000), me)[..], &[aave.borrow(dollars(30_000), me)]]
            .concat(),
    );
    scene.grant(&scene.naming(&[usdc.a_token, usdc.asset, aave.pool], dollars(500)));
    for calls in [
        &aave.supply(usdc, dollars(10), me)[..],
        &[transfer(usdc.a_token, friend, dollars(10))],
        &[aave.withdraw(usdc, dollars(10), me)],
        &[aave.withdraw(usdc, dollars(10), friend)],
        &aave.repay(dollars(10), me),
    ] {
        scene.let_days_pass(90);
        let build = scene.lands_quietly(calls);
        assert!(
            changes(&build)
                .iter()
                .all(|change| change.amount.abs_diff(dollars(10)) <= U256::from(2))
        );
    }
    assert_eq!(scene.node.token_balance(usdc.asset, friend), dollars(10));
    assert!(scene.left(0).abs_diff(dollars(470)) <= U256::from(6));
}

#[test]
fn geth_bears_out_a_loan_on_both_engines() {
    for engine in [Engine::Revm, Engine::Node] {
        let scene = Scene::on(Geth::on(Fork::Osaka).run(), engine);
        let aave = market(&scene);
        let terms = scene.naming(&[aave.usdc.asset, aave.pool], dollars(500));
        scene.grant(&with_loans(&scene, &terms, aave.usdc.debt_token, dollars(500)));
        assert_eq!(
            title(&scene.lands_quietly(&[aave.borrow(dollars(200), scene.me)])),
            "Borrow 200 USDC"
        );
        scene.lands_quietly(&aave.supply(aave.usdc, dollars(50), scene.me));
        let mode = scene.build(&[call!(
            aave.pool,
            "setUserUseReserveAsCollateral(address,bool)",
            aave.usdc.asset,
            false
        )]);
        assert_warns(&mode, &["unmeasured_position"]);
    }
}
