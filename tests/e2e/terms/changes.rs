//! What people have agreed to counts only while the policy, and they themselves, still stand.

use super::*;
use crate::operations::doctor::Report;

on_both_markets!(a_higher_number_holds_at_once_and_a_revoked_person_counts_no_more);

fn a_higher_number_holds_at_once_and_a_revoked_person_counts_no_more<M: Market>() {
    let scene = Scene::<M>::start();
    let Scene { treasurer, auditor, director, .. } = &scene;
    scene.grant("--budget usd=50/1d --ask");
    let hold = |tokens| held(scene.pay(Usdt, tokens), OVER_BUDGET);
    let need = |people: u8| scene.set_policy(&json!({ "approvals": people }));

    let (ahead, unsigned) = (scene.stall_signing(), hold("100"));
    assert!(approve(treasurer, &unsigned).ok()["action"]["held"].is_null());
    in_force(need(2));
    scene.proxy.recover();
    scene.complete(&ahead);
    assert_says(&scene.ended(&unsigned)["outcome"]["reason"], "now needs 2 approvals");

    let terms = scene.terms("1");
    let (action, change) = (hold("200"), waiting(treasurer.post(&scene.path("/grants"), &terms)));
    approve(treasurer, &action).ok();
    need(4).invalid("approvals");
    in_force(need(3));
    assert_eq!(waiting(treasurer.post(&scene.path("/grants"), &terms))["approvals"], 3);
    assert_eq!(approve(auditor, &action).ok()["action"]["held"]["approvals"], 3);
    approve_change(auditor, &change).ok();
    assert_eq!(scene.grants().len(), 1);
    scene.assert_paid(Usdt, "0");
    let made = approve_change(director, &change).ok();
    assert_eq!(json!([made["state"], made["pendingChange"]["approvals"]]), json!(["made", 3]));
    approve_change(director, &change).refused("not_found");
    approve(director, &action).ok();
    scene.complete(&action);
    assert_eq!(scene.grants().len(), 2);

    let lower = waiting(need(2));
    approve_change(auditor, &lower).ok();
    approve_change(director, &lower).ok();
    let deputy = "token create --account firm --name deputy --scope wallet:approve,tokens:issue";
    let deputy = auditor.with_token(scene.server.home.json(deputy)["token"].text());
    let action = hold("250");
    approve(&deputy, &action).ok();
    deputy.delete(&format!("/v1/tokens/{}", id_of(&deputy))).ok();
    approve(director, &action);
    assert_unreleased(&director.refresh(&action));

    let (action, change) = (hold("300"), waiting(need(1)));
    approve(treasurer, &action).ok();
    scene.server.home.json(&format!("token revoke {}", id_of(treasurer)));
    approve_change(auditor, &change);
    approve(auditor, &action);
    assert_eq!(auditor.get(&scene.path("/policy")).ok()["approvals"], 2);
    assert_unreleased(&auditor.refresh(&action));
    scene.assert_paid(Usdt, "200");
}

#[track_caller]
fn assert_unreleased(action: &Value) {
    assert!(action["held"].is_object() || action["outcome"]["funds"] == "not_moved", "{action:#}");
}

fn new_deputy(scene: &Scene<EvmMarket>) -> Api {
    let create = "token create --account firm --name deputy --scope wallet:admin";
    scene.auditor.with_token(scene.server.home.json(create)["token"].text())
}

#[test]
fn a_change_shows_an_expired_asker_as_lapsed_and_still_ends_when_they_are_revoked() {
    let scene = Scene::<EvmMarket>::on_postgres();
    let Scene { auditor, director, .. } = &scene;
    scene.grant("--budget usd=50/1d --approvals 2");
    let deputy = new_deputy(&scene);
    let ask = |dollars| waiting(deputy.post(&scene.path("/grants"), &scene.terms(dollars)));
    let (declined, approved, id) = (ask("60"), ask("70"), id_of(&deputy));
    scene.expire(&deputy);

    let listed = || auditor.get("/v1/policy-changes").ok()["pendingChanges"].take();
    let assert_agreed = |change: &Value, names: &[&str]| {
        let agreed = change["approvedBy"].items().iter().map(|who| who["name"].text());
        assert_eq!(Vec::from_iter(agreed), names);
        assert_eq!([&change["askedBy"]["name"], &change["lapsed"][0]["name"]], ["deputy"; 2]);
    };
    assert_agreed(&listed()[0], &[]);
    let shown = Shell::new(auditor).run("lockgate changes list").ok();
    let shown = json!(Vec::from_iter(shown.split_whitespace()).join(" "));
    assert_says(&shown, "From deputy");
    assert_says(&shown, "deputy had agreed, but their token has ended");
    let path = format!("/v1/policy-changes/{}", declined["id"].text());
    assert_agreed(&auditor.delete(&path).ok()["pendingChange"], &[]);
    approve_change(auditor, &approved).ok();
    assert_agreed(&listed()[0], &["auditor"]);

    scene.server.home.json(&format!("token revoke {id}"));
    approve_change(director, &approved).refused("not_found");
    assert_eq!(scene.grants().len(), 1);
}

#[test]
fn a_lower_number_ends_what_waits_so_that_asking_again_makes_one_grant() {
    let scene = Scene::<EvmMarket>::on_postgres();
    scene.grant("--budget usd=50/1d --approvals 2");
    let terms = scene.terms("60");
    let ask = || scene.treasurer.post(&scene.path("/grants"), &terms);
    let change = waiting(ask());
    denied(approve_change(&scene.link_session(), &change), "approvals");

    let wallet = scene.market.wallet();
    scene.server.home.json(&format!("wallet link --account firm {wallet} --approvals 1"));
    in_force(ask());
    approve_change(&scene.auditor, &change).refused("not_found");
    assert_eq!(scene.grants().len(), 2);
}

#[test]
fn an_approver_whose_token_has_expired_leaves_every_count_of_an_action() {
    let scene = Scene::<EvmMarket>::on_postgres();
    let Scene { treasurer, auditor, director, .. } = &scene;
    let home = &scene.server.home;
    let kinds = |action: &Value| {
        Value::from_iter(action["decisions"].items().iter().map(|one| one["kind"].clone()))
    };
    scene.grant("--budget usd=50/1d --approvals 2");
    let (ahead, deputy) = (scene.stall_signing(), new_deputy(&scene));
    let action = held(scene.pay(Usdt, "100"), OVER_BUDGET);
    approve(&deputy, &action).ok();
    scene.expire(&deputy);

    assert_says(&auditor.refresh(&action)["waitsFor"], "(0 so far)");
    let action = approve(auditor, &action).ok()["action"].take();
    assert_eq!(kinds(&action), json!(["lapsed", "approved"]));
    assert_says(&action["waitsFor"], "(1 so far)");
    assert!(approve(director, &action).ok()["action"]["held"].is_null());
    // Three have approved it, but the number is held against the two who counted.
    in_force(scene.set_policy(&json!({ "approvals": 3 })));
    scene.proxy.recover();
    scene.complete(&ahead);
    assert_says(&scene.ended(&action)["outcome"]["reason"], "now needs 3 approvals");
    scene.assert_paid(Usdt, "0");

    let wallet = format!("wallet {}", scene.market.wallet());
    assert!(!Report::of(home).subjects("warning").contains(&wallet.as_str()));
    scene.expire(treasurer);
    Report::of(home).assert_has("warning", &wallet, "needs 3 people, and only 2");
}

#[test]
fn a_change_ends_with_the_policy_that_it_was_asked_of_and_the_commands_say_what_waits() {
    let scene = Scene::<EvmMarket>::on_postgres();
    let (grant, wallet) = (scene.grant_the_sentence(), scene.market.wallet());
    let [treasurer, auditor, agent] =
        [&scene.treasurer, &scene.auditor, &scene.agent].map(Shell::new);
    let ask = |command: &str| {
        let error = treasurer.refused(&format!("lockgate {command}"), 11);
        assert_eq!(error["code"], "needs_approval");
        error["details"]["pendingChanges"][0].clone()
    };
    let edit = |options: &str| format!("grants edit {} {options}", grant["id"].text());
    let decide =
        |verb: &str, change: &Value| format!("lockgate changes {verb} {}", change["id"].text());
    let listed = || auditor.json("lockgate changes list")["pendingChanges"].take();

    let wider = ask(&edit("--budget usd=900/1d"));
    assert_eq!(listed(), json!([wider]));
    assert_says(&json!(auditor.run("lockgate changes list").ok()), "$900");
    treasurer.json(&format!("lockgate {}", edit("--max-loss 0.5%")));
    approve_change(&scene.auditor, &wider).refused("not_found");

    let added = ask(&format!("grants create {wallet} --budget usd=1/1d"));
    treasurer.json(&format!("lockgate wallets lock {wallet}"));
    auditor.refused(&decide("approve --yes", &added), 2);
    assert_eq!((listed(), scene.logged("change_outdated").len()), (json!([]), 2));

    let unlock = ask(&format!("wallets unlock {wallet}"));
    treasurer.refused(&decide("approve --yes", &unlock), 3);
    agent.refused(&decide("approve --yes", &unlock), 3);
    auditor.refused(&decide("approve", &unlock), 4);
    assert_eq!(scene.policy()["mode"], "denied");
    assert_eq!(auditor.json(&decide("approve --yes", &unlock))["state"], "made");

    let lower = ask(&format!("wallets approvals {wallet} 1"));
    assert_eq!(auditor.json(&decide("decline", &lower))["state"], "declined");
    approve_change(&scene.director, &lower).refused("not_found");
    treasurer.refused(&format!("lockgate wallets approvals {wallet} 0"), 2);
    assert_eq!(json!([scene.policy()["mode"], scene.policy()["approvals"]]), json!(["auto", 2]));

    let wider = ask(&edit("--budget usd=900/1d"));
    held(scene.pay(Usdc, "600"), OVER_BUDGET);
    approve_change(&scene.director, &wider).ok();
    scene.lands(scene.pay(Usdc, "600"));
    assert_eq!(scene.grants()[0]["maxLossBps"], 50);
}
