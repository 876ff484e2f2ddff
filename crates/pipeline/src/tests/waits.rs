//! What happens only after minutes or days.

use super::*;
use crate::PromptRequest;

#[tokio::test]
async fn a_held_action_waits_a_day_for_its_owner() {
    let process =
        Process::first().await.granted(json!({ "budgets": [], "otherwise": "ask" })).await;
    let [approved, forgotten] =
        [process.actions(&[1]).await.remove(0), process.actions(&[1]).await.remove(0)];
    process.wind(DAY - 20);
    process.pipeline.approve(&process.caller, &approved.id, approved.revision).await.unwrap();
    process.pass(19).await;
    assert!(process.read(&forgotten).await.held.is_some());
    process.pass(1).await;
    assert_eq!(process.told(&approved).await, (ActionState::Completed, Some(Funds::Moved)));
    assert_eq!(process.told(&forgotten).await, (ActionState::Expired, Some(Funds::NotMoved)));
}

#[tokio::test]
async fn an_action_that_waits_for_lower_fees_expires_and_gives_its_budget_back() {
    let process = Process::hosted().await;
    process.set(Faults { has_high_fees: true, ..Faults::default() });
    let action = process.actions(&[1; 10]).await.remove(0);
    process.pass(899).await;
    let denied = process.commit(&process.build(&[1]).await).await.unwrap().unwrap_err();
    assert_eq!(
        (denied.code, process.told(&action).await),
        (Code::PolicyDenied, (ActionState::Pending, None))
    );
    process.pass(1).await;
    assert_eq!(process.told(&action).await, (ActionState::Expired, Some(Funds::NotMoved)));
    process.actions(&[1; 10]).await;
}

#[tokio::test]
async fn what_was_spent_leaves_the_budget_when_its_window_has_passed() {
    let process = Process::hosted().await;
    let action = process.actions(&[1; 10]).await.remove(0);
    while process.read(&action).await.state.is_open() {
        process.pass(1).await;
    }
    process.wind(55);
    assert!(process.commit(&process.build(&[1]).await).await.unwrap().is_err());
    process.wind(6);
    process.actions(&[1]).await;
}

#[tokio::test]
async fn a_queued_action_is_skipped_once_its_node_has_been_down_for_its_whole_time() {
    let process = Process::first().await;
    let actions = process.actions(&[1, 2]).await;
    process.report(&actions[0], "a").await.unwrap();
    process.set(Faults { is_down: true, ..Faults::default() });
    process.pass(890).await;
    assert!(process.read(&actions[1]).await.queued);
    process.pass(50).await;
    assert!(reason(&process.read(&actions[1]).await).contains("could not be checked in time"));
    assert_eq!(process.told(&actions[1]).await.1, Some(Funds::NotMoved));
}

#[tokio::test]
async fn a_signers_new_cause_is_shown_only_after_the_last_has_stood_a_while() {
    let process = Process::hosted().await;
    let action = process.actions(&[1]).await.remove(0);
    for (cause, seconds, shown) in
        [("slow", 1, "slow"), ("locked", 5, "slow"), ("locked", 10, "locked")]
    {
        process.set(Faults { signer_failure: Some(cause), ..Faults::default() });
        process.pass(seconds).await;
        assert_eq!(process.read(&action).await.signer_failure.as_deref(), Some(shown));
    }
}

#[tokio::test]
async fn a_rejection_leaves_the_funds_in_doubt_while_a_wallet_has_not_answered() {
    let process = Process::first().await;
    let Process { pipeline, caller, .. } = &process;
    for (is_asked, funds) in [(false, Funds::NotMoved), (true, Funds::Unknown)] {
        let action = process.actions(&[1]).await.remove(0);
        let stored = pipeline.current(caller, &action.id).await.unwrap();
        if is_asked {
            let request = PromptRequest { revision: Whole(1), attempt: Whole(1), pin: "7".into() };
            pipeline.record_prompt(caller, &action.id, "leg_1".into(), request).await.unwrap();
        }
        let body =
            from_value(json!({ "revision": 1, "result": { "status": "rejected" } })).unwrap();
        pipeline.resolve(caller, &action.id, "key", body).await.unwrap();
        assert_eq!(process.told(&action).await, (ActionState::Rejected, Some(funds)));

        // A client that read it just before must not go on to ask its wallet.
        let prompt =
            Prompt { leg: "leg_1".into(), attempt: 1, pin: "7".into(), asked_at: pipeline.now() };
        assert!(pipeline.store.record_prompt(caller, &stored.record, &prompt).await.is_err());
    }
}

#[tokio::test]
async fn a_refusal_is_kept_until_well_after_its_build_has_expired() {
    let process = Process::first().await;
    let build = process.build(&[1]).await;
    process.set(Faults { takes_more: true, ..Faults::default() });
    process.commit(&build).await.unwrap().unwrap_err();
    process.set(Faults::default());
    // Only a process whose clock is far behind the sweeper's could still take the Build.
    for (seconds, is_refused) in [(900, true), (901, false)] {
        process.pipeline.store.sweep_simulations(process.pipeline.now() + seconds).await.unwrap();
        assert_eq!(process.commit(&build).await.unwrap().is_err(), is_refused);
    }
}
