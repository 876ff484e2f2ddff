//! The table of modes and broadcasters.

use super::*;

on_both_families!(
    the_key_holder_answers_for_a_manual_or_client_auto_wallet,
    a_commit_cannot_choose_who_signs,
    the_signer_signs_only_what_is_hosted_and_granted,
    nothing_is_committed_for_a_denied_or_unlinked_wallet,
);

/// A stage body for each column that the family has, and then a message.
fn every_kind(scene: &Scene) -> Vec<Value> {
    let broadcasters =
        ["wallet", "hosted", "venue"].into_iter().take(if scene.is_evm() { 2 } else { 3 });
    broadcasters
        .map(|name| scene.payment(&scene.payee, 1, Some(name)))
        .chain([scene.message()])
        .collect()
}

fn the_key_holder_answers_for_a_manual_or_client_auto_wallet(scene: Scene) {
    let execute = format!("execute_{}", scene.agent.family);
    // A grant gives nothing while the wallet is not auto.
    scene.grant(&scene.terms(50));
    for mode in ["manual", "client_auto"] {
        scene.set_mode(mode);
        let complete = |body: &Value, request: &str| {
            let committed = scene.commit(body).ok();
            let action = &actions_of(&committed)[0];
            assert_eq!(committed["requests"], json!([action["request"]]));
            assert_eq!(action["request"]["type"], request);
            scene.agent.report(action, &scene.answer(action)).ok();
            scene.agent.wait_for(action, "completed")
        };
        let pay = |broadcaster, request| {
            let payee = scene.fresh_account();
            complete(&scene.payment(&payee, 1, broadcaster), request);
            scene.balance(&payee)
        };
        assert_eq!(pay(None, &execute), scene.coins(1));
        assert_eq!(pay(Some("wallet"), &execute), scene.coins(1));
        complete(&scene.message(), "sign");
        if scene.is_evm() {
            scene
                .commit(&scene.payment(&scene.payee, 1, Some("hosted")))
                .refused("broadcaster_conflict");
            scene
                .agent
                .build(&scene.payment(&scene.payee, 1, Some("venue")))
                .refused("broadcaster_conflict");
        } else {
            assert_eq!(pay(Some("venue"), "sign"), U256::ZERO);
            assert_eq!(pay(Some("hosted"), "sign"), scene.coins(1));
        }
    }
    assert_eq!(scene.left(0), scene.coins(50));
}

fn a_commit_cannot_choose_who_signs(scene: Scene) {
    // The server holds the key, and the grant would cover both payments.
    scene.grant(&scene.terms(50));
    scene.set_mode("manual");
    let (api, wish) = (&scene.owner, json!({ "mode": "auto", "broadcaster": "hosted" }));
    let build = scene.build(&scene.payment(&scene.payee, 1, None));
    let committed =
        api.post_with_key(&api.route("commit"), "key", &wish.with("/build", build)).ok();
    let action = &actions_of(&committed)[0];
    assert_eq!(committed["requests"], json!([action["request"]]));

    let tool = |name: &str, arguments: Value| {
        let path = format!("/v1/pipeline/apps/default/operations/{}_{name}", api.family);
        api.post(&path, &arguments)
    };
    let body = scene.payment(&scene.payee, 2, None);
    match scene.is_evm() {
        true => tool("stage_tx", body["actions"][0].clone()).ok(),
        false => tool("stage_ix", body["instructions"][0].clone()).ok(),
    };
    tool("simulate", json!({})).ok();
    tool("commit_txs", wish).invalid("broadcaster");
    let build = tool("commit_txs", json!({ "mode": "auto" })).ok()["build"].take();
    assert_eq!(api.commit(&build).ok()["requests"].items().len(), 1);
    api.assert_stays(action, "pending");
    assert_eq!([scene.balance(&scene.payee), scene.left(0)], [U256::ZERO, scene.coins(50)]);
}

fn the_signer_signs_only_what_is_hosted_and_granted(scene: Scene) {
    scene.set_mode("auto");
    scene.denied(scene.pay(1), "grants");
    let kinds = every_kind(&scene);
    let only_hosted_goes_on = || {
        scene.commit(&kinds[0]).refused("broadcaster_conflict");
        kinds[2..].iter().for_each(|body| drop(scene.denied(scene.commit(body), "venue")));
    };
    only_hosted_goes_on();
    scene.grant(&scene.terms(50).with("/otherwise", "ask"));
    only_hosted_goes_on();
    assert!(scene.agent.actions().is_empty());

    scene.lands(scene.commit(&kinds[1]));
    scene.lands(scene.pay(2));
    scene.lands(scene.commit(&scene.payment(&scene.payee, 3, Some("aomi"))));
    assert_eq!(scene.balance(&scene.payee), scene.coins(6));
}

fn nothing_is_committed_for_a_denied_or_unlinked_wallet(scene: Scene) {
    scene.grant(&scene.terms(50));
    let builds: Vec<_> = every_kind(&scene).iter().map(|body| scene.build(body)).collect();
    let all_are_denied =
        || builds.iter().for_each(|build| drop(scene.denied(scene.agent.commit(build), "mode")));
    scene.set_mode("denied");
    all_are_denied();
    scene.set_mode("auto");
    scene.owner.delete(&scene.path("")).ok();
    all_are_denied();
    assert!(scene.agent.actions().is_empty());
}

#[test]
fn an_auto_wallet_without_a_signer_is_refused_and_reserves_nothing() {
    let scene = Scene::evm();
    let other = fresh_address();
    scene.anvil().set_balance(other, ether(10));
    scene.server.home.json(&format!("wallet link --account dev {other} --mode auto"));
    let scene = Scene { wallet: other.to_string(), ..scene };
    scene.grant(&scene.terms(5));
    let error = scene
        .commit(&scene.payment(&scene.payee, 1, None).with("/wallet", other))
        .refused("policy_denied");
    assert!(mentions(&error, "no signer"), "{error}");
    assert_eq!(error["details"]["rule"], "signer");
    assert_eq!(scene.left(0), ether(5));
}
