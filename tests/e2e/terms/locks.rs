//! One command locks every wallet of the account, and one gives each its mode back.

use super::*;

#[test]
fn on_evm_and_sqlite() {
    lock_and_unlock(&Scene::<EvmMarket>::start());
}

#[test]
fn on_solana_and_postgres() {
    lock_and_unlock(&Scene::<SvmMarket>::on_postgres());
}

fn lock_and_unlock<M: Market>(scene: &Scene<M>) {
    let (owner, home, shell) = (&scene.treasurer, &scene.server.home, Shell::new(&scene.treasurer));
    let policy = |wallet: &String| format!("/v1/wallets/{wallet}/policy");
    let others = ["manual", "client_auto", "denied"].map(|mode| {
        let wallet = M::fresh_address();
        home.json(&format!("wallet link --account firm {wallet}"));
        in_force(send(owner, Method::PUT, &policy(&wallet), &json!({ "mode": mode })));
        wallet
    });
    let wallets = [&[scene.market.wallet()], &others[..]].concat();
    let each = |field: &str| {
        Value::from_iter(wallets.iter().map(|one| owner.get(&policy(one)).ok()[field].take()))
    };
    let pay =
        |tokens| scene.build(&scene.market.payment(Usdc, tokens).with("/wallet", &wallets[0]));
    let stranger = owner.with_token(&home.open_account("stranger", &others[0]));
    let (modes, grant) = (each("mode"), scene.grant("--budget usd=500/1d --ask"));
    let (build, action) = (pay("1"), held(scene.agent.commit(&pay("600")), OVER_BUDGET));

    Shell::new(&scene.director).refused("lockgate wallets lock --all", 3);
    assert_eq!(shell.json("lockgate wallets lock --all")["locked"].items().len(), 3);
    assert_eq!(shell.json("lockgate wallets lock --all")["locked"], json!([]));
    assert_eq!(each("mode"), json!(vec!["denied"; 4]));
    assert_eq!(each("lockedFrom"), json!(["auto", "manual", "client_auto", "manual"]));
    assert_eq!(stranger.get(&policy(&others[0])).ok()["mode"], "manual");
    denied(scene.agent.commit(&build), "mode");
    assert_eq!(scene.ended(&action)["outcome"]["funds"], "not_moved");

    assert_eq!(shell.json("lockgate wallets unlock --all")["unlocked"].items().len(), 3);
    assert_eq!(each("mode"), modes);
    approve(&scene.auditor, &action).refused("result_mismatch");
    scene.lands(scene.agent.commit(&pay("2")));

    // One wallet needs a second person, and another is locked by itself in the meantime.
    shell.json(&format!("lockgate wallets approvals {} 2", wallets[0]));
    shell.json("lockgate wallets lock --all");
    shell.json(&format!("lockgate wallets lock {}", others[1]));
    let by_link = scene.link_session().post("/v1/wallets/unlock", &json!({})).ok();
    assert_eq!(by_link["stillLocked"], json!([wallets[0]]));
    let error = shell.refused("lockgate wallets unlock --all", 11);
    assert_eq!(each("mode"), json!(["denied", "manual", "denied", "denied"]));
    approve_change(&scene.auditor, &error["details"]["pendingChanges"][0]).ok();
    shell.json(&format!("lockgate wallets unlock {}", others[1]));
    assert_eq!(each("mode"), modes);
    assert_eq!(scene.grants()[0]["id"], grant["id"]);
    scene.assert_paid(Usdc, "2");

    // Neither a mistake beside a lock nor a slow request from before it keeps it from holding.
    let seen = scene.policy()["locks"].take();
    scene.set_policy(&json!({ "mode": "denied", "approvals": 4 })).invalid("approvals");
    scene.set_policy(&json!({ "mode": "manual", "ifLocks": seen })).refused("revision_conflict");
    scene.set_policy(&json!({ "mode": "manual", "ifMode": "auto" })).refused("revision_conflict");
    let lock_all = || scene.treasurer.post("/v1/wallets/lock", &json!({})).ok();
    lock_all();
    let seen =
        scene.treasurer.get(&format!("/v1/wallets/{}/policy", others[1])).ok()["locks"].take();
    lock_all();
    let late = json!({ "wallets": [{ "address": others[1], "ifLocks": seen }] });
    let answer = scene.treasurer.post("/v1/wallets/unlock", &late).ok();
    assert_eq!((&answer["unlocked"], &answer["stillLocked"]), (&json!([]), &json!([others[1]])));
    assert_eq!(scene.policy()["mode"], "denied");
}
