//! How a grant's budget is reserved, settled and renewed.

use super::*;

on_both_families!(a_budget_settles_to_what_left_the_wallet, a_window_rolls);

fn a_budget_settles_to_what_left_the_wallet(scene: Scene) {
    assert_eq!(scene.grant(&scene.terms(5))["budgets"][0]["left"].amount(), scene.coins(5));
    let before = scene.balance(&scene.wallet);
    scene.lands(scene.pay(3));
    let left = scene.coins(5) - (before - scene.balance(&scene.wallet));
    assert_eq!(scene.left(0), left);
    let error = scene.pay(2).refused("policy_denied");
    assert_eq!(error["details"]["left"].amount(), left);
    let in_coins = lockgate_core::Amount(left).in_units(if scene.is_evm() { 18 } else { 9 });
    assert!(
        mentions(&error["message"], in_coins)
            && mentions(&error["message"], "budgets[0].perWindow")
    );
}

fn a_window_rolls(scene: Scene) {
    const WINDOW: u64 = 8;
    scene.grant(&scene.terms(5).with("/budgets/0/windowSeconds", WINDOW));
    let second = scene.build(&scene.payment(&scene.payee, 4, None));
    let start = now();
    scene.lands(scene.pay(3));
    scene.denied(scene.agent.commit(&second), "budgets[0].perWindow");
    eventually("the window to roll", || (scene.left(0) == scene.coins(5)).then_some(()));
    assert!(now() > start + WINDOW);
    scene.lands(scene.agent.commit_anew(&second));
    assert_eq!(scene.balance(&scene.payee), scene.coins(7));
}

#[test]
fn a_reservation_does_not_roll_out_of_its_window() {
    let scene = Scene::evm();
    scene.grant(&scene.terms(5).with("/budgets/0/windowSeconds", 1));
    scene.anvil().pause_mining();
    scene.pay(3).ok();
    sleep_past(now() + 2);
    scene.denied(scene.pay(3), "budgets[0].perWindow");
}

#[test]
fn a_grant_posted_twice_under_one_key_is_one_grant() {
    let scene = Scene::evm();
    let (path, terms) = (scene.path("/grants"), scene.terms(5));
    let replies = at_once(4, |_| scene.owner.post_with_key(&path, "k", &terms).ok());
    assert!(replies.iter().all(|grant| *grant == replies[0]));
    scene.owner.post_with_key(&path, "k", &scene.terms(6)).refused("idempotency_conflict");
    scene.owner.post(&path, &terms.with("/recipient", [&scene.payee])).invalid("recipient");
    assert_eq!(scene.grants(), replies[..1]);
}
