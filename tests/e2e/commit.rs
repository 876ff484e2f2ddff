//! What commit refuses, and that a Build runs at most once.

use crate::harness::*;

on_every_family!(
    a_staged_build_is_refused,
    a_failed_build_is_refused,
    one_digest_goes_from_stage_to_commit_whose_status_no_outcome_changes,
    an_expired_build_is_refused,
    fifty_commits_under_one_key_make_one_action,
    fifty_commits_under_many_keys_make_one_action,
    a_repeat_after_expiry_is_told_of_the_execution,
    two_equal_payments_are_two_builds,
);

fn a_staged_build_is_refused<F: Family>() {
    let chain = F::start("");
    let staged = chain.api().stage(&chain.payment(1)).ok();

    chain.api().commit(&staged).refused("build_not_simulated");
    assert!(chain.api().actions().is_empty());
}

fn a_failed_build_is_refused<F: Family>() {
    let chain = F::start("");
    let build = chain.build(&chain.failing());
    assert_failed(&build);

    chain.api().commit(&build).refused("simulation_failed");
    assert!(chain.api().actions().is_empty());
}

fn one_digest_goes_from_stage_to_commit_whose_status_no_outcome_changes<F: Family>() {
    let chain = F::start("");
    let api = chain.api();
    // A failure holds nothing against the Build that corrects it.
    api.commit(&chain.build(&chain.failing())).refused("simulation_failed");
    let staged = api.stage(&chain.two_payments(1, 2)).ok();
    let build = api.simulate(&staged).ok();
    assert_eq!([&staged["status"], &build["status"]], ["staged", "simulated"]);
    assert_eq!(build["actions"], staged["actions"]);

    let first = api.commit(&build).ok();
    let action = &actions_of(&first)[0];
    assert_eq!(first["requests"], json!([action["request"]]));
    assert_eq!(action["request"]["type"], format!("execute_{}", api.family));
    api.report(action, &submitted(&chain.send(action))).ok();
    api.wait_for(action, "completed");
    assert_eq!(chain.paid(), 3);

    let declined = chain.build(&chain.payment(4));
    api.report(&api.commit_one(&declined), &rejected()).ok();
    let [sent, refused] = [&build, &declined].map(|build| api.commit(build).ok());
    let actions = if api.family == "evm" { "result" } else { "results" };
    for (committed, made) in [(&first, &staged), (&sent, &staged), (&refused, &declined)] {
        assert_eq!(committed.keys(), ["digest", "requests", actions, "status"]);
        assert_eq!(committed["status"], "committed");
        assert_eq!(committed["digest"], made["digest"]);
        assert!(made["digest"].text().starts_with("sha256:"));
    }
}

fn an_expired_build_is_refused<F: Family>() {
    let chain = F::start("build_ttl_seconds = 3");
    let build = chain.build(&chain.payment(1));
    sleep_past(build["expiresAt"].integer());

    chain.api().commit(&build).refused("build_expired");
    chain.api().simulate(&build).refused("build_expired");
    assert!(chain.api().actions().is_empty());
}

fn fifty_commits_under_one_key_make_one_action<F: Family>() {
    assert_one_execution::<F>(|_| "one key".to_owned());
}

fn fifty_commits_under_many_keys_make_one_action<F: Family>() {
    assert_one_execution::<F>(|caller| format!("key {caller}"));
}

fn assert_one_execution<F: Family>(key: impl Fn(usize) -> String + Sync) {
    let chain = F::start("");
    let build = chain.build(&chain.payment(5));

    let replies = at_once(50, |caller| chain.api().commit_with_key(&key(caller), &build).ok());

    let recorded = chain.api().actions();
    assert_eq!(recorded.len(), 1);
    replies.iter().for_each(|reply| assert_eq!(actions_of(reply), recorded));
}

fn a_repeat_after_expiry_is_told_of_the_execution<F: Family>() {
    let chain = F::start("build_ttl_seconds = 6");
    let (api, build) = (chain.api(), chain.build(&chain.payment(5)));
    let action = &actions_of(&api.commit_with_key("first", &build).ok())[0].clone();
    api.report(action, &submitted(&chain.send(action))).ok();
    let completed = api.wait_for(action, "completed");
    sleep_past(build["expiresAt"].integer());

    for key in ["first", "another"] {
        let repeat = api.commit_with_key(key, &build).ok();
        assert_eq!(actions_of(&repeat), std::slice::from_ref(&completed));
        assert_eq!(repeat["requests"], json!([]));
    }
    assert_eq!(chain.paid(), 5);
}

fn two_equal_payments_are_two_builds<F: Family>() {
    let chain = F::start("");
    let builds = [chain.build(&chain.payment(5)), chain.build(&chain.payment(5))];
    assert_ne!(builds[0]["digest"], builds[1]["digest"]);

    for build in &builds {
        let action = &chain.api().commit_one(build);
        chain.api().report(action, &submitted(&chain.send(action))).ok();
        chain.api().wait_for(action, "completed");
    }
    assert_eq!(chain.paid(), 10);
}

#[test]
fn a_build_lives_five_minutes_or_until_its_earliest_action_expires() {
    let evm = Evm::dev();
    let body = batch(&[payment(1), payment(2)]);
    let started = now();
    let expiry = evm.api.stage(&body).ok()["expiresAt"].integer();
    assert!((started + 300..=now() + 300).contains(&expiry));

    let sooner = body
        .with("/actions/0/expires_at", started + 200)
        .with("/actions/1/expires_at", started + 100);
    assert_eq!(evm.api.stage(&sooner).ok()["expiresAt"], started + 100);
}

#[test]
fn a_failed_build_stays_refused_once_it_would_pass() {
    let evm = Evm::dev();
    let build = evm.build(&[Call::payment(fresh_address(), ether(500))]);
    evm.node.set_balance(evm.me(), ether(1_000));

    evm.api.commit(&build).refused("simulation_failed");
}

#[test]
fn a_repeat_is_answered_after_the_payment_has_emptied_the_wallet() {
    let evm = Evm::dev();
    let build = evm.build(&[Call::payment(fresh_address(), ether(99))]);
    let action = evm.commit_build(&build);
    evm.send(&action);

    assert_eq!(evm.commit_build(&build)["id"], action["id"]);
}

#[test]
fn only_the_wallets_current_policy_lets_a_commit_through() {
    let evm = Evm::serve("");
    let (home, me) = (&evm.server.home, evm.me());
    let build = evm.build(&[payment(1)]);
    let again = evm.api.simulate(&build).ok();

    home.json(&format!("wallet link --account app {me} --mode denied"));
    evm.api.commit(&build).refused("policy_denied");
    home.json(&format!("wallet unlink --account app {me}"));
    evm.api.commit(&again).refused("policy_denied");
    assert!(evm.api.actions().is_empty());

    home.json(&format!("wallet link --account app {me}"));
    evm.api.commit(&build).refused("policy_denied");
    evm.api.commit_anew(&build).ok();
}

#[test]
fn a_manual_wallet_cannot_have_lockgate_broadcast() {
    let evm = Evm::dev();
    for broadcaster in ["hosted", "aomi"] {
        let reply =
            evm.api.build(&batch(&[payment(1)]).with("/actions/0/broadcaster", broadcaster));
        // Stage may already know the answer.
        let reply = if reply.status == 200 { evm.api.commit(&reply.body) } else { reply };
        reply.refused("broadcaster_conflict");
    }
    assert!(evm.api.actions().is_empty());
}
