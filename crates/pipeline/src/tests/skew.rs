//! Replicas whose clocks differ.

use super::*;

#[tokio::test]
async fn a_refusal_is_final_whichever_clock_is_ahead() {
    for seconds in [-200, 200] {
        let refusing = Process::first().await;
        let (other, build) = (refusing.skewed(seconds).await, refusing.build(&[1]).await);
        refusing.set(Faults { takes_more: true, ..Faults::default() });
        assert_eq!(refusing.commit(&build).await.unwrap().unwrap_err().code, Code::SimulationDrift);
        let again = other.commit(&build).await.unwrap().unwrap_err();
        assert!(
            again.code == Code::SimulationDrift
                && again.message.contains("simulate the Build again"),
            "{again}"
        );

        let anew =
            other.pipeline.simulate(&other.caller, Family::Evm, build.clone()).await.unwrap();
        let committed = other.commit(&json!(anew)).await.unwrap().unwrap();
        // The Build has run, so even the refused simulation now finds its Actions.
        assert_eq!(refusing.commit(&build).await.unwrap().unwrap().actions, committed.actions);
    }
}

/// Processes on SQLite share a machine and its clock. That they need not is what keeps a stolen lease harmless.
#[tokio::test]
async fn of_two_processes_that_sign_one_leg_only_one_sends() {
    let slow = Process::hosted().await;
    let (ahead, action) = (slow.skewed(60).await, slow.actions(&[1]).await.remove(0));
    let (stall, work) = slow.begin_signing().await;
    do_due_work(Arc::clone(&ahead.pipeline)).await;
    stall.wait().await;
    work.await.unwrap();
    ahead.pass(10).await;
    assert_eq!(
        (slow.ledger(), slow.read(&action).await.state),
        ((2, vec![0]), ActionState::Completed)
    );
}

#[tokio::test]
async fn on_postgres_a_replica_that_is_days_off_takes_no_lease_and_ends_nothing_early() {
    let first = Process::at(Home::new(Some(Postgres::start()))).await.granted(json!({})).await;
    for days in [-3, 3] {
        let other = first.skewed(days * DAY as i64).await;
        let action = other.actions(&[1]).await.remove(0);
        assert!(action.created_at.0.abs_diff(Clock::system().now().0) < 60);

        let stored = first.pipeline.current(&first.caller, &action.id).await.unwrap();
        let lease_end = first.pipeline.clock().millis() + Duration::from_secs(600);
        first.pipeline.store.renew_lease(&stored, lease_end).await.unwrap();
        do_due_work(Arc::clone(&other.pipeline)).await;
        assert_eq!(other.told(&action).await, (ActionState::Pending, None));
        assert_eq!(other.ledger(), (0, vec![]));
    }
}
