//! The `Idempotency-Key` header.

use crate::harness::*;

#[test]
fn commit_and_result_need_a_key_of_1_to_160_characters() {
    let evm = Evm::dev();
    let build = evm.build(&[payment(1)]);

    evm.api.post(&evm.api.route("commit"), &json!({ "build": build })).invalid("Idempotency-Key");
    evm.api.commit_with_key("", &build).invalid("Idempotency-Key");
    evm.api.commit_with_key(&"k".repeat(161), &build).invalid("Idempotency-Key");
    let action = &actions_of(&evm.api.commit_with_key(&"k".repeat(160), &build).ok())[0].clone();

    let body = json!({ "revision": action["revision"], "result": rejected() });
    evm.api.post(&format!("{}/result", action_path(action)), &body).invalid("Idempotency-Key");
    evm.api.post_with_key(&evm.api.route("build"), "accepted", &batch(&[payment(1)])).ok();
}

#[test]
fn a_used_key_with_another_build_names_the_first() {
    let evm = Evm::dev();
    let (first, second) = (evm.build(&[payment(1)]), evm.build(&[payment(2)]));
    evm.api.commit_with_key("key", &first).ok();

    let error = evm.api.commit_with_key("key", &second).refused("idempotency_conflict");
    assert!(mentions(&error, first["digest"].text()), "{error}");
    assert_eq!(evm.api.actions().len(), 1);
}

#[test]
fn one_key_raced_by_many_builds_commits_one() {
    let evm = Evm::dev();
    let builds: Vec<_> = (1..=10).map(|wei| evm.build(&[payment(wei)])).collect();

    let replies = at_once(builds.len(), |index| evm.api.commit_with_key("key", &builds[index]));

    assert_eq!(replies.iter().filter(|reply| reply.is_refusal("idempotency_conflict")).count(), 9);
    assert_eq!(evm.api.actions().len(), 1);
}

#[test]
fn a_refusal_does_not_use_a_key_up() {
    let evm = Evm::dev();
    let staged = evm.api.stage(&batch(&[payment(1)])).ok();
    evm.api.commit_with_key("key", &staged).refused("build_not_simulated");
    let committed = evm.api.commit_with_key("key", &evm.build(&[payment(2)])).ok();

    let action = &actions_of(&committed)[0];
    let stale = action.with("/revision", 99);
    evm.api.report_with_key("result", &stale, &rejected()).refused("revision_conflict");
    evm.api.report_with_key("result", action, &rejected()).ok();
}

#[test]
fn keys_are_scoped_by_account_and_route() {
    let evm = Evm::serve("");
    let stranger =
        evm.api.with_token(&evm.server.home.open_account("other", &evm.me().to_string()));

    let committed = evm.api.commit_with_key("key", &evm.build(&[payment(1)])).ok();
    evm.api.report_with_key("key", &actions_of(&committed)[0], &rejected()).ok();
    stranger.commit_with_key("key", &stranger.build(&batch(&[payment(1)])).ok()).ok();
}

#[test]
fn a_repeated_result_is_answered_before_its_revision_is_looked_at() {
    let evm = Evm::dev();
    let action = evm.commit(&[payment(1)]);
    let result = submitted(&evm.send(&action));
    evm.api.report_with_key("key", &action, &result).ok();
    let completed = evm.api.wait_for(&action, "completed");

    assert_eq!(evm.api.report_with_key("key", &action, &result).ok()["action"], completed);
    evm.api.report_with_key("key", &action, &rejected()).refused("idempotency_conflict");
    assert_eq!(evm.api.refresh(&action), completed);
}
