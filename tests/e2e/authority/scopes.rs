//! No token widens what it was not given.

use super::*;

on_both_families!(committing_under_a_grant_needs_custody_delegate);

fn committing_under_a_grant_needs_custody_delegate(scene: Scene) {
    scene.grant(&scene.terms(2).with("/otherwise", "ask"));
    let plain = scene.owner.narrowed(&json!({ "scopes": ["pipeline:execute", "wallet:admin"] }));
    for coins in [1, 3] {
        let build = scene.build(&scene.payment(&scene.payee, coins, None));
        assert!(mentions(&plain.commit(&build).refused("insufficient_scope"), "custody:delegate"));
    }
    assert!(scene.agent.actions().is_empty());
}

/// Tries to change the mode, to grant, to revoke `grant` and to unlink, and sees that nothing changed.
#[track_caller]
fn assert_changes_nothing(scene: &Scene, api: &Api, grant: &Value, code: &str) {
    let state = || (scene.owner.get("/v1/wallets").ok(), scene.grants());
    let before = state();
    put(api, &scene.path("/policy"), &json!({ "mode": "manual" })).refused(code);
    api.post(&scene.path("/grants"), &scene.terms(99).with("/apps", ["default"])).refused(code);
    api.delete(&format!("/v1/grants/{}", grant["id"].text())).refused(code);
    api.delete(&scene.path("")).refused(code);
    assert_eq!(state(), before);
}

#[test]
fn a_token_without_wallet_admin_changes_no_policy() {
    let scene = Scene::evm();
    let (agent, grant) = (&scene.agent, scene.grant(&scene.terms(1)));
    assert_changes_nothing(&scene, agent, &grant, "insufficient_scope");
    let request = json!({ "address": scene.wallet });
    agent.post("/v1/wallets/challenges", &request).refused("insufficient_scope");
    let challenge = scene.owner.post("/v1/wallets/challenges", &request).ok();
    let link = json!({ "challenge": challenge["id"], "signature": scene.sign(challenge["message"].text()) });
    agent.post("/v1/wallets", &link).refused("insufficient_scope");
    agent.issue_token(&json!({ "scopes": ["wallet:admin"] })).refused("insufficient_scope");
    agent.get("/v1/audit").refused("insufficient_scope");
    agent.get("/v1/audit/export").refused("insufficient_scope");
}

#[test]
fn an_admin_of_another_wallet_or_account_finds_nothing() {
    let scene = Scene::evm();
    let (home, grant) = (&scene.server.home, scene.grant(&scene.terms(1)));
    let confined =
        scene.owner.narrowed(&json!({ "scopes": ["wallet:admin"], "wallets": [scene.payee] }));
    home.json("account create other");
    let outsider = home.json("token create --account other --scope wallet:admin");
    for api in [&confined, &scene.owner.with_token(outsider["token"].text())] {
        assert_changes_nothing(&scene, api, &grant, "not_found");
        api.get(&scene.path("/grants")).refused("not_found");
        assert!(!mentions(&api.get("/v1/audit").ok(), &scene.wallet));
    }
    confined
        .post("/v1/wallets/challenges", &json!({ "address": scene.wallet }))
        .refused("insufficient_scope");
}

#[test]
fn an_admin_of_some_apps_grants_only_for_those() {
    let scene = Scene::evm();
    let for_every_app = scene.grant(&scene.terms(1));
    let shop = scene.owner.narrowed(&json!({ "scopes": ["wallet:admin"], "apps": ["shop"] }));
    assert_changes_nothing(&scene, &shop, &for_every_app, "insufficient_scope");
    shop.post("/v1/wallets/challenges", &json!({ "address": scene.payee }))
        .refused("insufficient_scope");

    let for_default = scene.grant(&scene.terms(1).with("/apps", ["default"]));
    let own = shop.post(&scene.path("/grants"), &scene.terms(50)).ok();
    assert_eq!(own["apps"], json!(["shop"]));
    scene.pay(2).refused("policy_denied");
    assert_eq!(shop.get(&scene.path("/grants")).ok()["grants"], json!([own]));
    shop.delete(&format!("/v1/grants/{}", for_default["id"].text())).refused("not_found");
    shop.delete(&format!("/v1/grants/{}", own["id"].text())).ok();
    assert_eq!(scene.grants(), [for_default]);
}
