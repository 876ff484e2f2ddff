//! `"otherwise":"ask"`: an Action outside the grant waits for the owner.

use super::*;

on_both_families!(
    the_owner_releases_a_held_action_and_it_uses_no_budget,
    a_rejected_action_cannot_be_approved
);

#[track_caller]
fn hold(scene: &Scene, body: &Value) -> Value {
    scene.grant(&scene.terms(1).with("/otherwise", "ask"));
    let committed = scene.commit(body).ok();
    assert_eq!(committed["requests"], json!([]));
    actions_of(&committed)[0].clone()
}

fn the_owner_releases_a_held_action_and_it_uses_no_budget(scene: Scene) {
    let action = hold(&scene, &scene.payment(&scene.payee, 3, None));
    assert_eq!(action["held"]["rule"], "budgets[0].perWindow");
    assert_eq!(action["expires_at"].integer() - action["created_at"].integer(), 24 * 60 * 60);
    scene.approve(&scene.agent, &action).refused("insufficient_scope");
    scene.approve(&scene.owner, &action.with("/revision", 7)).refused("revision_conflict");
    scene.owner.post(&format!("{}/approve", action_path(&action)), &json!({})).invalid("revision");
    scene.set_mode("manual");
    scene.approve(&scene.owner, &action).refused("policy_denied");
    scene.set_mode("auto");
    scene.agent.assert_stays(&action, "pending");
    assert_eq!([scene.balance(&scene.payee), scene.left(0)], [U256::ZERO, scene.coins(1)]);

    let approvals = at_once(3, |_| scene.approve(&scene.owner, &action).status);
    assert_eq!(approvals.iter().filter(|status| **status == 200).count(), 1, "{approvals:?}");
    let done = scene.agent.wait_for(&action, "completed");
    assert_eq!(done.get("held"), None);
    scene.approve(&scene.owner, &done).refused("result_mismatch");
    assert_eq!([scene.balance(&scene.payee), scene.left(0)], [scene.coins(3), scene.coins(1)]);

    let log = scene.audit();
    let of_kind = |kind: &str| log.iter().find(|entry| entry["kind"] == kind).unwrap();
    assert_eq!(of_kind("commit")["authority"]["rule"], "budgets[0].perWindow");
    assert_eq!(of_kind("refusal")["action"], action["id"]);
    assert_eq!(of_kind("approval")["actor"], of_kind("grant_created")["actor"]);
    assert_eq!(of_kind("signature")["authority"]["by"], "owner");
}

fn a_rejected_action_cannot_be_approved(scene: Scene) {
    let action = hold(&scene, &scene.payment(&scene.payee, 3, None));
    let rejected = scene.owner.report(&action, &rejected()).ok()["action"].take();
    assert_eq!((&rejected["state"], rejected.get("held")), (&json!("rejected"), None));
    scene.approve(&scene.owner, &rejected).refused("result_mismatch");
    scene.agent.assert_stays(&action, "rejected");
    assert_eq!(scene.balance(&scene.payee), U256::ZERO);

    let log = scene.audit();
    let actor = |kind: &str| &log.iter().find(|entry| entry["kind"] == kind).unwrap()["actor"];
    assert_eq!(actor("outcome"), actor("grant_created"));
    assert_ne!(actor("outcome"), actor("commit"));
}

#[test]
fn approval_simulates_again_and_refuses_drift_and_failure() {
    let scene = Scene::evm();
    let shop = Shop::deploy(scene.anvil());
    let action = hold(&scene, &batch(&[shop.buy()]));
    shop.stop_delivering(scene.anvil());
    scene.approve(&scene.owner, &action).refused("simulation_drift");
    shop.close(scene.anvil());
    scene.approve(&scene.owner, &action).refused("simulation_failed");
    assert_eq!(scene.agent.refresh(&action), action);
    assert_eq!(scene.balance(&scene.wallet), ether(100));
}

#[test]
fn a_held_action_does_not_block_those_within_the_grant() {
    let scene = Scene::evm();
    scene.grant(&scene.terms(2).with("/otherwise", "ask"));
    let held = actions_of(&scene.pay(3).ok())[0].clone();
    scene.lands(scene.pay(1));
    scene.approve(&scene.owner, &held).ok();
    scene.agent.wait_for(&held, "completed");
    assert_eq!(scene.balance(&scene.payee), ether(4));
}
