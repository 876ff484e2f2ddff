//! Revoking a token, or locking a wallet, ends what is left to sign. No node is needed for that.

use super::{nodes::*, scene::*};
use crate::harness::*;

on_both_nodes!(
    revoking_a_token_ends_its_own_and_its_descendants_actions_and_no_others,
    a_lock_ends_them_while_the_node_is_down_and_unlocking_brings_none_back,
);

fn id(api: &Api) -> String {
    api.get("/v1/me").ok()["id"].text().to_owned()
}

fn ids<'a>(actions: impl IntoIterator<Item = &'a Value>) -> Value {
    let mut ids = Vec::from_iter(actions.into_iter().map(|action| action["id"].text()));
    ids.sort_unstable();
    json!(ids)
}

fn issued_by(issuer: &Api, seconds: u64) -> Api {
    let scopes = ["pipeline:execute", "custody:delegate", "tokens:issue"];
    issuer.narrowed(&json!({ "scopes": scopes, "expiresAt": now() + seconds }))
}

/// Every transaction that may be in flight is, and none reaches the node.
fn jammed<N: Node>(payer: impl Fn(&Hosted<N>) -> Api) -> (Hosted<N>, Api, Vec<Value>) {
    let hosted = Hosted::<N>::start();
    hosted.grant(&hosted.terms(100).with("/otherwise", "ask"));
    let (sendings, payer) = (hosted.sendings_are(Fate::Swallowed), payer(&hosted));
    let signed =
        hosted.payments(N::IN_FLIGHT, 1).iter().map(|build| payer.commit_one(build)).collect();
    eventually("a full flight", || (sendings.distinct() == N::IN_FLIGHT).then_some(()));
    (hosted, payer, signed)
}

fn commit<N: Node>(hosted: &Hosted<N>, api: &Api, units: u64) -> Value {
    api.commit_one(&hosted.payments(1, units)[0])
}

fn revoking_a_token_ends_its_own_and_its_descendants_actions_and_no_others<N: Node>() {
    let (hosted, parent, signed) = jammed::<N>(|hosted| issued_by(&hosted.owner, 900));
    let grandchild = issued_by(&issued_by(&parent, 800), 700);
    let (queued, held) = (commit(&hosted, &parent, 2), commit(&hosted, &grandchild, 200));
    assert!(held["held"].is_object());
    let (others, others_held) = (hosted.pay(10), hosted.pay(300));
    hosted.proxy.fail_after(0, Fault::Status(503));

    let parent = id(&parent);
    let revoked = hosted.owner.delete(&format!("/v1/tokens/{parent}")).ok();

    assert_eq!(revoked["endedActions"], ids([&queued, &held]));
    for action in [&queued, &held] {
        let ended = hosted.owner.refresh(action);
        assert_eq!((&ended["state"], ended.get("held")), (&json!("failed"), None));
        assert!(
            mentions(&ended["outcome"]["reason"], format!("{parent} was revoked")),
            "{ended:#}"
        );
        let approval = json!({ "revision": ended["revision"] });
        hosted
            .owner
            .post(&format!("{}/approve", action_path(action)), &approval)
            .refused("result_mismatch");
    }
    hosted.proxy.recover();
    signed.iter().chain([&others]).for_each(|action| drop(hosted.complete(action)));
    assert!(hosted.owner.refresh(&others_held)["held"].is_object());
    hosted.assert_paid(N::IN_FLIGHT as u64 + 10, N::IN_FLIGHT + 1);
}

fn a_lock_ends_them_while_the_node_is_down_and_unlocking_brings_none_back<N: Node>() {
    let (hosted, _, signed) = jammed::<N>(|hosted| hosted.agent.clone());
    let waiting = [hosted.pay(2), hosted.pay(3), hosted.pay(200)];
    hosted.proxy.fail_after(0, Fault::Status(503));

    hosted.set_mode("denied");
    hosted.set_mode("auto");

    for action in &waiting {
        assert_eq!(hosted.agent.refresh(action)["state"], "failed");
    }
    hosted.proxy.recover();
    signed.iter().for_each(|action| drop(hosted.complete(action)));
    hosted.complete(&hosted.pay(50));
    hosted.assert_paid(N::IN_FLIGHT as u64 + 50, N::IN_FLIGHT + 1);
}

#[test]
fn the_second_leg_of_a_payment_in_flight_is_ended_while_the_node_is_down() {
    for is_lock in [true, false] {
        let hosted = Hosted::<EvmNode>::start();
        let grant = hosted.grant(&hosted.terms(100));
        let build =
            hosted.build(&batch(&[1, 2].map(|units| hosted.node.pay(units * EvmNode::UNIT))));
        let sendings = hosted.sendings_are(Fate::RequestLost);
        let action = hosted.agent.commit_one(&build);
        sendings.wait_for(1);
        hosted.proxy.fail_after(0, Fault::Status(503));

        if is_lock {
            hosted.set_mode("denied");
            hosted.set_mode("auto");
        } else {
            hosted.owner.delete(&grant).ok();
        }

        let is_stopped = || statuses(&hosted.agent.refresh(&action)) == ["submitted", "not_sent"];
        eventually("the second leg to be stopped", || is_stopped().then_some(()));
        hosted.proxy.recover();
        assert_eq!(statuses(&hosted.ended(&action)), ["succeeded", "not_sent"]);
        hosted.assert_paid(1, 1);
    }
}

#[test]
fn a_revoked_tokens_leg_that_loses_its_nonce_is_not_signed_again() {
    let hosted = Hosted::<EvmNode>::granted(100);
    let sendings = hosted.sendings_are(Fate::RequestLost);
    let action = hosted.pay(1);
    sendings.wait_for(1);
    let revoked = hosted.owner.delete(&format!("/v1/tokens/{}", id(&hosted.agent))).ok();
    assert_eq!(revoked["endedActions"], json!([]));

    hosted.same_key().send(&hosted.node.anvil, &payment(1));
    hosted.proxy.recover();

    assert_eq!(statuses(&hosted.owner.wait_for(&action, "failed")), ["cancelled"]);
    hosted.assert_paid(0, 1);
}

#[test]
fn the_commands_list_what_ends_and_a_rotation_keeps_it() {
    let (hosted, parent, signed) = jammed::<EvmNode>(|hosted| issued_by(&hosted.owner, 900));
    let (home, parent_id) = (&hosted.server.home, id(&parent));
    home.configure("");
    let build = hosted.payments(1, 200).remove(0);
    let (brief, end) = (issued_by(&parent, 3), now() + 3);
    let (of_brief, queued) = (brief.commit_one(&build), commit(&hosted, &parent, 2));
    // Issuing a token sweeps those that have expired.
    sleep_past(end);
    let child = issued_by(&parent, 60);

    let rotated = home.json(&format!("token rotate {parent_id}"));
    parent.get("/v1/me").refused("unauthorized");
    let parent = parent.with_token(rotated["token"].text());
    assert_eq!(id(&parent), parent_id);
    child.get("/v1/me").ok();
    assert_eq!(
        [&queued, &of_brief].map(|action| parent.refresh(action)["state"].take()),
        ["pending"; 2]
    );

    let said = home.run(&format!("token revoke {parent_id}")).ok();
    assert_eq!(
        json!(Vec::from_iter(said.lines().skip(1).map(str::trim))),
        ids([&queued, &of_brief])
    );
    hosted.proxy.recover();
    signed.iter().for_each(|action| drop(hosted.complete(action)));
    hosted.assert_paid(16, 16);
    let log = home.run("audit export --account dev").ok();
    assert!(log.contains("token_rotated") && !log.contains(rotated["token"].text()));
}

#[test]
fn revoking_an_approver_ends_what_it_approved_but_signing_out_does_not() {
    let (hosted, _, _) = jammed::<EvmNode>(|hosted| hosted.agent.clone());
    let approved_by_a_new_token = |units| {
        let (approver, held) =
            (hosted.owner.narrowed(&json!({ "scopes": ["wallet:admin"] })), hosted.pay(units));
        approver
            .post(
                &format!("{}/approve", action_path(&held)),
                &json!({ "revision": held["revision"] }),
            )
            .ok();
        (format!("/v1/tokens/{}", id(&approver)), approver, held)
    };
    let (stolen, _, ended) = approved_by_a_new_token(200);
    let (own, approver, kept) = approved_by_a_new_token(300);

    assert_eq!(hosted.owner.delete(&stolen).ok()["endedActions"], ids([&ended]));
    assert_eq!(approver.delete(&own).ok()["endedActions"], json!([]));

    let leaked = hosted.owner.narrowed(&json!({ "scopes": ["wallet:admin"] }));
    let page = leaked.with_token(leaked.post("/v1/sign-in", &json!({})).ok()["token"].text());
    let held = hosted.pay(400);
    page.post(&format!("{}/approve", action_path(&held)), &json!({ "revision": held["revision"] }))
        .ok();
    page.delete(&format!("/v1/tokens/{}", id(&page))).ok();
    let revoked = hosted.owner.delete(&format!("/v1/tokens/{}", id(&leaked))).ok();
    assert_eq!(revoked["endedActions"], ids([&held]));

    hosted.proxy.recover();
    hosted.complete(&kept);
    hosted.assert_paid(316, 17);
}

#[test]
fn a_commit_that_is_under_way_does_not_outlive_its_token() {
    let hosted = Hosted::<EvmNode>::granted(100);
    let (build, agent) = (hosted.payments(1, 1).remove(0), id(&hosted.agent));
    let (owner, once) = (hosted.owner.clone(), std::sync::Once::new());
    hosted.node.anvil.mine(1);
    // The commit has been authenticated by the time that it asks the node.
    hosted.proxy.meddle(move |_| {
        let revoke = || drop(owner.delete(&format!("/v1/tokens/{agent}")).ok());
        once.call_once(|| {
            tokio::task::block_in_place(|| std::thread::scope(|scope| drop(scope.spawn(revoke))))
        });
        Fate::Served
    });
    hosted.agent.commit(&build).refused("unauthorized");
    assert!(hosted.owner.actions().is_empty());
}

#[test]
fn a_wallet_that_had_read_a_withdrawn_request_can_still_report_it_and_is_offered_no_more() {
    let evm = Evm::serve("");
    let agent = evm.api.narrowed(&json!({ "scopes": ["pipeline:execute"] }));
    let build = evm.build(&[payment(1), payment(2)]);
    let action = agent.commit_one(&build);
    let prompt = json!({ "revision": action["revision"], "attempt": 1, "pin": "0" });
    let path = format!("{}/prompt", action_path(&action));
    Reply::of(evm.api.request(Method::PUT, &format!("{path}/leg_1")).json(&prompt)).ok();
    let revoked = evm.api.delete(&format!("/v1/tokens/{}", id(&agent))).ok();
    assert_eq!(revoked["endedActions"], ids([&action]));

    evm.api.report_on_latest(&action, &leg_1_is("rejected")).ok();
    let ended = evm.api.report_on_latest(&action, &rejected()).ok()["action"].take();
    assert!(
        ended["state"] == "failed" && mentions(&ended["outcome"]["reason"], "may have sent it")
    );
    assert_eq!(statuses(&ended), ["waiting", "waiting"]);
    let asked = evm.api.get(&path).ok();
    assert_eq!([&asked["offered"], &asked["prompt"]["leg"]], [&json!(false), &json!("leg_1")]);

    evm.api.report_on_latest(&action, &submitted(&evm.send(&action)[..1])).ok();
    assert_eq!(statuses(&evm.api.wait_for(&action, "failed")), ["succeeded", "waiting"]);
    assert_eq!(evm.api.commit(&build).ok()["requests"], json!([]));
}

fn leg_1_is(status: &str) -> Value {
    json!({ "status": "submitted", "legs": [{ "id": "leg_1", "status": status }] })
}

#[test]
fn a_late_report_does_not_put_the_rest_of_an_ended_action_back_on_offer() {
    let evm = Evm::serve("");
    for state in ["failed", "rejected"] {
        let build = evm.build(&[payment(1), payment(2)]);
        let action = evm.commit_build(&build);
        assert_eq!(evm.api.report(&action, &leg_1_is(state)).ok()["action"]["state"], state);

        evm.api.report_on_latest(&action, &submitted(&evm.send(&action)[..1])).ok();

        assert_eq!(evm.api.commit(&build).ok()["requests"], json!([]));
        assert_eq!(statuses(&evm.api.wait_for(&action, "failed")), ["succeeded", "waiting"]);
    }
}
