//! A payment with a reference is made once, and one without is compared with the recent ones.

use crate::authority::scene::Scene;
use crate::harness::*;

on_every_family!(
    a_reference_is_attested_used_once_and_free_again_only_when_nothing_moved,
    a_repeat_is_pointed_out_or_refused_unless_it_has_a_name,
);

fn ids(listed: &Value) -> Vec<&Value> {
    listed["actions"].items().iter().map(|action| &action["id"]).collect()
}

fn a_reference_is_attested_used_once_and_free_again_only_when_nothing_moved<F: Family>() {
    let chain = F::start("");
    let (api, body) = (chain.api(), chain.payment(2_000_000).with("/reference", " inv 7 "));
    let [first, second, third] = [(); 3].map(|()| chain.build(&body));
    assert_eq!(first["reference"], "inv 7");
    api.commit(&first.with("/reference", "inv 8")).refused("build_invalid");
    api.stage(&body.with("/reference", "")).invalid("reference");

    let declined = api.commit_one(&first);
    let taken = api.commit(&second).refused("duplicate_reference");
    let details = |action: &Value, funds: Option<&str>| json!({ "field": "reference", "reference": "inv 7", "actions": [action["id"]], "funds": funds });
    assert_eq!(taken["details"], details(&declined, None));
    assert_eq!(api.commit_one(&first)["id"], declined["id"]);
    api.report(&declined, &rejected()).ok();

    let paid = api.commit_one(&third);
    api.report_on_latest(&paid, &submitted(&chain.send(&paid))).ok();
    assert_eq!(api.wait_for(&paid, "completed")["reference"], "inv 7");
    for refusal in [api.stage(&body), api.build(&body), api.commit_anew(&second)] {
        assert_eq!(
            refusal.refused("duplicate_reference")["details"],
            details(&paid, Some("moved"))
        );
    }
    assert_eq!(ids(&api.get("/v1/actions?reference=inv%207").ok()), [&paid["id"], &declined["id"]]);
    assert_eq!(ids(&api.get("/v1/actions?reference=inv").ok()).len(), 0);
    assert_eq!(chain.paid(), 2_000_000);
    chain.stranger().stage(&body).ok();
}

fn a_repeat_is_pointed_out_or_refused_unless_it_has_a_name<F: Family>() {
    let chain = F::start("");
    let (api, body) = (chain.api(), chain.payment(2_000_000));
    let strictly = |body: &Value| {
        let build = chain.build(body);
        let request = json!({ "build": build, "repeats": "refuse" });
        api.post_with_key(&api.route("commit"), build["digest"].text(), &request)
    };
    let declined = actions_of(&strictly(&body).ok())[0].clone();
    api.report(&declined, &rejected()).ok();
    let first = actions_of(&strictly(&body).ok())[0].clone();
    api.report_on_latest(&first, &submitted(&chain.send(&first))).ok();
    api.wait_for(&first, "completed");

    assert_eq!(strictly(&body).refused("repeated_payment")["details"]["action"], first["id"]);
    assert!(mentions(
        &strictly(&chain.two_payments(3_000_000, 3_000_000)).refused("repeated_payment"),
        "more than once"
    ));
    let second = api.commit_one(&chain.build(&body));
    assert_eq!(second["repeats"]["action"], first["id"]);
    let review = api.get(&format!("{}/review", action_path(&second))).ok();
    assert_eq!(review["review"]["findings"][0]["code"], "repeated_payment");
    let repeats = |body: &Value| actions_of(&strictly(body).ok())[0].get("repeats").cloned();
    assert_eq!(repeats(&body.with("/reference", "a")).unwrap()["hasReference"], true);
    let other = chain.payment(2_000_001);
    assert_eq!(["b", "c"].map(|name| repeats(&other.with("/reference", name))), [None, None]);
    strictly(&other).refused("repeated_payment");
}

#[test]
fn builds_that_race_for_a_reference_pay_once_and_the_log_names_it() {
    let scene = Scene::evm();
    scene.grant(&scene.terms(50));
    let body = scene.payment(&scene.payee, 1, None).with("/reference", "payroll/7");
    let builds = Vec::from_iter((0..12).map(|_| scene.build(&body)));
    let (refused, mut won): (Vec<_>, Vec<_>) =
        at_once(12, |index| scene.agent.commit(&builds[index]))
            .into_iter()
            .partition(|reply| reply.is_refusal("duplicate_reference"));
    assert_eq!((won.len(), refused.len()), (1, 11));
    scene.lands(won.remove(0));
    assert_eq!(scene.balance(&scene.payee), ether(1));

    let named = scene.audit().into_iter().filter(|entry| entry["reference"] == "payroll/7");
    let kinds = std::collections::BTreeSet::from_iter(named.map(|entry| entry["kind"].to_string()));
    assert_eq!(Vec::from_iter(kinds).join(""), r#""commit""outcome""refusal""signature""#);
}

#[test]
fn an_owner_gives_up_on_a_hash_that_does_not_land_and_a_late_landing_corrects_that() {
    let scene = Scene::evm();
    let body = scene.payment(&scene.payee, 1, None).with("/reference", "late");
    let action = scene.agent.commit_one(&scene.build(&body));
    assert_eq!(action["waitsFor"]["kind"], "wallet");
    scene.owner.intervene(&action, "give-up").refused("result_mismatch");
    let node = scene.anvil();
    node.pause_mining();
    let result = scene.answer(&action);
    let hash = &result["legs"][0]["transactionId"];
    let bytes = node.rpc("eth_getRawTransactionByHash", json!([hash]));
    node.rpc("anvil_dropTransaction", json!([hash]));
    assert!(mentions(
        &scene.agent.report(&action, &result).ok()["action"]["waitsFor"],
        "has not seen"
    ));
    assert!(mentions(
        &scene.owner.intervene(&action, "cancel").refused("result_mismatch"),
        "give up"
    ));
    scene.agent.intervene(&action, "give-up").refused("insufficient_scope");

    let ended = scene.owner.intervene(&action, "give-up").ok()["action"].take();
    assert_eq!([&ended["state"], &ended["outcome"]["funds"]], ["failed", "unknown"]);
    scene.agent.assert_stays(&action, "failed");
    assert_eq!(
        scene.agent.stage(&body).refused("duplicate_reference")["details"]["funds"],
        "unknown"
    );

    node.rpc("eth_sendRawTransaction", json!([bytes]));
    node.mine(1);
    eventually("the correction", || {
        (scene.agent.refresh(&action)["state"] == "completed").then_some(())
    });
    assert_eq!(
        scene.agent.stage(&body).refused("duplicate_reference")["details"]["funds"],
        "moved"
    );
    assert_eq!(scene.balance(&scene.payee), ether(1));
}

#[test]
fn a_held_action_is_listed_as_such_and_cancelled_on_solana() {
    let scene = Scene::svm();
    scene.grant(&scene.terms(2).with("/otherwise", "ask"));
    let paid = scene.lands(scene.pay(1));
    let held = actions_of(&scene.pay(3).ok())[0].clone();
    assert_eq!(held["waitsFor"]["kind"], "approval");
    let listed = |query: &str| scene.agent.get(&format!("/v1/actions?{query}")).ok();
    assert_eq!(ids(&listed("held=true")), [&held["id"]]);
    assert_eq!(ids(&listed("held=false")), [&paid["id"]]);
    let time = paid["created_at"].integer();
    assert_eq!(ids(&listed(&format!("from={}&to={}", time - 5, now() + 5))).len(), 2);
    for outside in
        [format!("from={}", now() + 5), format!("to={}", time - 5), "to=2020-01-31".into()]
    {
        assert_eq!(ids(&listed(&outside)).len(), 0);
    }

    let ended = scene.owner.intervene(&held, "cancel").ok()["action"].take();
    assert_eq!([&ended["state"], &ended["outcome"]["funds"]], ["failed", "not_moved"]);
    scene.approve(&scene.owner, &ended).refused("result_mismatch");
    assert_eq!(ids(&listed("held=true")).len(), 0);
}

#[test]
fn a_cancelled_request_keeps_its_reference_until_its_committer_hears_the_wallet_decline() {
    let scene = Scene::evm();
    let body = scene.payment(&scene.payee, 1, None).with("/reference", "rent");
    let action = scene.agent.commit_one(&scene.build(&body));
    scene.owner.intervene(&action, "cancel").ok();
    scene.owner.report_on_latest(&action, &rejected()).refused("result_mismatch");
    scene.agent.stage(&body).refused("duplicate_reference");

    let outcome =
        scene.agent.report_on_latest(&action, &rejected()).ok()["action"]["outcome"].take();
    assert_eq!([&outcome["funds"], &outcome["reason"]], ["not_moved", "the owner cancelled it"]);
    scene.agent.stage(&body).ok();
}

#[test]
fn a_hash_that_is_reported_after_a_cancel_is_heard_whoever_declines_beside_it() {
    let evm = Evm::dev();
    let owner = evm.api.with_token(evm.server.ready["ownerToken"].text());
    let action = evm.commit(&[payment(1), payment(2)]);
    let first = evm.wallet.send_leg(&evm.node, &action["request"]["transactions"][0]);
    owner.intervene(&action, "cancel").ok();

    let legs = [sent_leg(1, first), json!({ "id": "leg_2", "status": "rejected" })];
    let heard =
        owner.report_on_latest(&action, &json!({ "status": "submitted", "legs": legs })).ok();
    assert_eq!(heard["action"]["outcome"]["legs"][0]["transactionId"], json!(first));
    evm.api.report_on_latest(&action, &rejected()).refused("result_mismatch");
}
