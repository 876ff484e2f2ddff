//! The life of an Action: revisions, legs, waiting, paging, expiry and restarts.

use std::collections::BTreeSet;

use crate::harness::*;

#[test]
fn a_new_action_waits_fifteen_minutes_for_its_wallet() {
    let evm = Evm::dev();
    let build = evm.build(&[payment(1)]);
    let action = evm.commit_build(&build);

    assert!(action["id"].text().starts_with("act_"));
    assert_eq!([&action["state"], &action["digest"]], [&json!("pending"), &build["digest"]]);
    assert_eq!(action["expires_at"].integer() - action["created_at"].integer(), 900);
    assert!(action["reviewUrl"].text().starts_with(&evm.api.url));
    assert_eq!(evm.api.refresh(&action), action);
    evm.api.get("/v1/actions/act_unknown").refused("not_found");
}

#[test]
fn legs_are_reported_one_at_a_time_and_never_offered_again() {
    let evm = Evm::dev();
    let build = evm.build(&[payment(1), payment(2)]);
    let action = evm.commit_build(&build);
    let legs = action["request"]["transactions"].items();

    let first = evm.wallet.send_leg(&evm.node, &legs[0]);
    let partly = evm.api.report(&action, &submitted(&[first])).ok()["action"].take();
    assert!(partly["revision"].integer() > action["revision"].integer());
    assert_ne!(partly["state"], "completed");
    let repeat = evm.api.commit(&build).ok();
    assert_eq!(repeat["requests"][0]["transactions"].items(), &legs[1..]);

    let second = evm.wallet.send_leg(&evm.node, &legs[1]);
    let result = json!({ "status": "submitted", "legs": [sent_leg(2, second)] });
    evm.api.report_on_latest(&action, &result).ok();
    let completed = evm.api.wait_for(&action, "completed");
    assert!(mentions(&completed, first) && mentions(&completed, second), "{completed:#}");
    assert_eq!(evm.api.commit(&build).ok()["requests"], json!([]));
}

#[test]
fn a_result_needs_the_exact_revision() {
    let evm = Evm::dev();
    let action = evm.commit(&[payment(1)]);
    let ahead = action.with("/revision", action["revision"].integer() + 1);

    evm.api.report(&ahead, &rejected()).refused("revision_conflict");
    assert_eq!(evm.api.report(&action, &rejected()).ok()["action"]["state"], "rejected");
    evm.api.report(&action, &submitted(&[B256::repeat_byte(1)])).refused("revision_conflict");
}

#[test]
fn a_rejected_build_is_not_offered_again() {
    let evm = Evm::dev();
    let build = evm.build(&[payment(1)]);
    evm.api.report(&evm.commit_build(&build), &rejected()).ok();

    let repeat = evm.api.commit(&build).ok();
    assert_eq!(actions_of(&repeat)[0]["state"], "rejected");
    assert_eq!(repeat["requests"], json!([]));
}

#[test]
fn once_a_leg_is_sent_only_the_chain_ends_the_action() {
    let evm = Evm::serve("action_ttl_seconds = 3");
    let action = evm.commit(&[payment(1)]);
    evm.node.pause_mining();
    evm.api.report(&action, &submitted(&evm.send(&action))).ok();

    evm.api.report_on_latest(&action, &rejected()).refused("result_mismatch");
    sleep_past(action["expires_at"].integer() + 1);
    assert_eq!(evm.api.refresh(&action)["state"], "submitted");

    evm.node.mine(1);
    evm.api.wait_for(&action, "completed");
}

#[test]
fn an_unanswered_action_expires_and_a_late_landing_supersedes_that() {
    let evm = Evm::serve("action_ttl_seconds = 2");
    let build = evm.build(&[payment(1)]);
    let action = evm.commit_build(&build);

    let expired = evm.api.wait_for(&action, "expired");
    assert!(now() >= action["expires_at"].integer());
    assert!(expired["revision"].integer() > action["revision"].integer());
    assert_eq!(evm.api.commit(&build).ok()["requests"], json!([]));

    evm.api.report(&expired, &submitted(&evm.send(&action))).ok();
    evm.api.wait_for(&action, "completed");
}

#[test]
fn a_late_landing_supersedes_a_rejection() {
    let evm = Evm::dev();
    let action = evm.commit(&[payment(1)]);
    let declined = evm.api.report(&action, &rejected()).ok()["action"].take();

    evm.api.report(&declined, &submitted(&evm.send(&action))).ok();
    evm.api.wait_for(&action, "completed");
}

#[test]
fn a_long_poll_returns_with_the_next_revision() {
    let evm = Evm::dev();
    let action = evm.commit(&[payment(1)]);

    std::thread::scope(|scope| {
        let waiting = scope.spawn(|| evm.api.poll(&action, 30_000));
        assert_eq!(evm.api.poll(&action, 1_000), action);
        assert!(!waiting.is_finished(), "the poll returned though nothing had changed");

        evm.api.report(&action, &rejected()).ok();
        assert_eq!(waiting.join().unwrap()["state"], "rejected");
    });
}

#[test]
fn pages_hold_each_action_once_even_as_more_arrive() {
    let evm = Evm::dev();
    let id = |action: &Value| action["id"].text().to_owned();
    let committed: BTreeSet<_> = (1..=7).map(|wei| id(&evm.commit(&[payment(wei)]))).collect();

    let (mut seen, mut query) = (Vec::new(), String::new());
    loop {
        let page = evm.api.get(&format!("/v1/actions?limit=3{query}")).ok();
        assert!(page["actions"].items().len() <= 3);
        seen.extend(page["actions"].items().iter().map(id));
        let Some(cursor) = page["nextCursor"].as_str() else { break };
        query = format!("&cursor={cursor}");
        evm.commit(&[payment(100)]);
    }

    seen.retain(|id| committed.contains(id));
    seen.sort();
    assert_eq!(seen, Vec::from_iter(committed));
}

#[test]
fn the_list_filters_by_state_and_wallet() {
    let evm = Evm::dev();
    let pending = evm.commit(&[payment(1)]);
    let completed = evm.complete(&evm.commit(&[payment(2)]));
    let list = |query: &str| evm.api.get(&format!("/v1/actions?{query}"));

    assert_eq!(list("state=pending").ok()["actions"], json!([pending]));
    assert_eq!(list("state=completed").ok()["actions"], json!([completed]));
    for spelling in [evm.me().to_string(), evm.me().to_string().to_lowercase()] {
        assert_eq!(list(&format!("wallet={spelling}")).ok()["actions"].items().len(), 2);
    }
    assert_eq!(list(&format!("wallet={}", fresh_address())).ok()["actions"], json!([]));
    list("state=done").invalid("state");
    list("limit=many").invalid("limit");
    list("cursor=%27%20OR%201=1").refused("invalid_cursor");
}

#[test]
fn a_crash_loses_no_action_key_or_build() {
    let mut evm = Evm::dev();
    let (uncommitted, repeated) = (evm.build(&[payment(1)]), evm.build(&[payment(2)]));
    let pending = actions_of(&evm.api.commit_with_key("key", &repeated).ok())[0].clone();
    let in_flight = evm.commit(&[payment(3)]);
    evm.node.pause_mining();
    evm.api.report(&in_flight, &submitted(&evm.send(&in_flight))).ok();

    evm.restart();
    evm.node.mine(1);

    assert_eq!(evm.server.ready["evm"]["address"].address(), evm.me());
    let kept = evm.api.refresh(&pending);
    assert_eq!(kept, pending.with("/reviewUrl", &kept["reviewUrl"]));
    evm.api.wait_for(&in_flight, "completed");
    evm.api.commit_with_key("key", &uncommitted).refused("idempotency_conflict");
    assert_eq!(evm.commit_build(&repeated)["id"], pending["id"]);
    evm.api.commit(&uncommitted).ok();
    assert_eq!(evm.api.actions().len(), 3);
}
