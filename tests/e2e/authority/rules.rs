//! Each rule of a grant refuses by its own name.

use super::{scene::Side, *};
use crate::harness::solana::{Token, fresh_key, instruction_lane, native};

on_both_families!(
    each_rule_refuses_by_name,
    an_expired_grant_says_so_and_is_no_longer_listed,
    one_grant_must_cover_the_whole_build
);

fn each_rule_refuses_by_name(scene: Scene) {
    let (terms, stranger) = (scene.terms(5), scene.fresh_account());
    let elsewhere = if scene.is_evm() { json!(8453) } else { json!("devnet") };
    let build = scene.build(&scene.payment(&scene.payee, 2, Some("hosted")));
    let (one, none) = (Some(scene.coins(1)), Some(U256::ZERO));
    for (rule, terms, left) in [
        ("chains", terms.with("/chains/0", &elsewhere).with("/budgets/0/chain", &elsewhere), None),
        ("apps", terms.with("/apps", ["shop"]), None),
        ("targets", terms.with("/targets", [&stranger]), None),
        ("recipients", terms.with("/recipients", [&stranger]), None),
        ("recipients", terms.with("/recipients", json!([])), None),
        ("budgets", terms.with("/budgets/0/asset", &stranger), none),
        ("budgets[0].perCommit", terms.with("/budgets/0/perCommit", scene.coins(1)), one),
        ("budgets[0].perWindow", scene.terms(1), one),
        // The fee cap counts too.
        ("budgets[0].perWindow", scene.terms(2), Some(scene.coins(2))),
    ] {
        let grant = scene.grant(&terms);
        let details = scene.denied(scene.agent.commit_anew(&build), rule);
        assert_eq!(details["grant"], grant["id"]);
        assert_eq!(details.get("left").map(Json::amount), left, "{rule}");
        assert!(left.is_none() || details["needed"].amount() > scene.coins(2));
    }
    assert!(scene.agent.actions().is_empty());

    let target = if scene.is_evm() { scene.payee.clone() } else { native::SYSTEM.to_string() };
    let terms = terms
        .with("/apps", ["default"])
        .with("/targets", [target])
        .with("/recipients", [&scene.payee]);
    scene.grant(&terms.with("/budgets/0/perCommit", scene.coins(3)));
    scene.lands(scene.agent.commit_anew(&build));
    assert_eq!(scene.balance(&scene.payee), scene.coins(2));
}

fn an_expired_grant_says_so_and_is_no_longer_listed(scene: Scene) {
    scene.set_mode("auto");
    let end = now() + 3;
    let terms = scene.terms(5).with("/expiresAt", end).with("/otherwise", "ask");
    scene.owner.post(&scene.path("/grants"), &terms).ok();
    sleep_past(end);
    scene.denied(scene.pay(1), "expiresAt");
    assert!(scene.grants().is_empty());
}

fn one_grant_must_cover_the_whole_build(scene: Scene) {
    scene.grant(&scene.terms(3));
    scene.owner.post(&scene.path("/grants"), &scene.terms(5)).ok();
    scene.denied(scene.pay(6), "budgets[0].perWindow");
    scene.lands(scene.pay(4));
    assert_eq!(scene.left(0), scene.coins(3));
    assert!(scene.grants()[1]["budgets"][0]["left"].amount() < scene.coins(1));
}

#[test]
fn a_swap_needs_its_spender_its_pool_and_a_budget_for_its_token() {
    let scene = Scene::evm();
    let me = scene.wallet.parse().unwrap();
    let market = UniswapV2::deploy(scene.anvil(), me);
    let swap = batch(&market.approve_and_swap(ether(100), me));
    let targets = [market.sold, market.router];
    let terms = scene.token_terms(market.sold, ether(150)).with("/targets", targets);
    scene.grant(&terms);
    scene.denied(scene.commit(&swap), "spenders");
    scene.grant(&scene.terms(1).with("/spenders", [market.router]).with("/targets", targets));
    assert_eq!(scene.denied(scene.commit(&swap), "budgets")["asset"].address(), market.sold);
    let terms = terms.with("/spenders", [market.router]);
    scene.grant(&terms.with("/recipients", [market.router]));
    scene.denied(scene.commit(&swap), "recipients");

    scene.grant(&terms.with("/recipients", [market.pair]));
    scene.lands(scene.commit(&swap));
    // The allowance and its use are one spend.
    assert_eq!(scene.left(1), ether(50));
    let details =
        scene.denied(scene.commit(&batch(&[market.approve(ether(51))])), "budgets[1].perWindow");
    assert_eq!([details["needed"].amount(), details["left"].amount()], [ether(51), ether(50)]);
}

#[test]
fn no_grant_covers_a_critical_finding() {
    let scene = Scene::evm();
    let market = UniswapV2::deploy(scene.anvil(), scene.wallet.parse().unwrap());
    scene.grant(&scene.token_terms(market.sold, 100));
    let into_the_token = batch(&[transfer(market.sold, market.sold, U256::from(1))]);
    scene.denied(scene.commit(&into_the_token), "findings");
}

#[test]
fn on_solana_the_recipient_is_the_owner_and_rent_is_spent_to_nobody() {
    let scene = Scene::svm();
    let Side::Svm(node, wallet) = &scene.side else { unreachable!() };
    let (me, payee) = (wallet.address, fresh_key());
    let token = Token::issue(node, me, 1000, None);
    let pay = instruction_lane(&[&[token.open(me, payee), token.transfer(me, payee, 30)]]);
    let terms = scene.token_terms(token.mint, 100);
    scene.grant(&terms.with("/recipients", [token.account(payee).to_string()]));
    scene.denied(scene.commit(&pay), "recipients");

    scene.grant(&terms.with("/recipients", [payee.to_string()]));
    scene.denied(scene.commit(&instruction_lane(&[&[token.hand_over(me, payee)]])), "findings");
    scene.denied(
        scene.commit(&instruction_lane(&[&[token.approve(me, token.mint, 1)]])),
        "spenders",
    );
    let before = scene.balance(&scene.wallet);
    scene.lands(scene.commit(&pay));
    assert_eq!(token.balance(node, payee), 30);
    assert_eq!(scene.left(1), U256::from(70));
    assert_eq!(scene.coins(10) - scene.left(0), before - scene.balance(&scene.wallet));
}
