//! Long lines, a silent chain, and what a payment costs the store.

use lockgate_core::{RETRY_SECONDS, family::Pace, submission::Place};

use super::*;

impl Process {
    async fn amply_granted(self) -> Self {
        let budget =
            json!({ "chain": 1, "asset": "native", "perWindow": "1000000", "windowSeconds": DAY });
        self.granted(json!({ "budgets": [budget] })).await
    }

    /// Mines what has been sent, and nothing more for twelve seconds.
    async fn pass_a_block(&self) {
        let sent = self.ledger().1.len() as u64;
        self.chain.ledger.lock().unmined_from = Some(Place(sent));
        self.pass(12).await;
    }

    async fn left_of_budget(&self) -> u64 {
        let grants = self.pipeline.grants(&self.caller, WALLET.parse().unwrap()).await;
        let grant = grants.unwrap().remove(0);
        grant.charged.left(&grant.terms.budgets[0]).unwrap().0.to()
    }
}

#[tokio::test]
async fn of_a_hundred_builds_of_two_legs_those_that_would_expire_are_refused_and_the_rest_complete()
{
    let process = Process::first().await.amply_granted().await;
    let pace = Pace { first_leg: Duration::from_millis(750), further_leg: Duration::from_secs(13) };
    process.set(Faults { pace, ..Faults::default() });
    let (mut taken, mut refused) = (vec![], vec![]);
    for _ in 0..100 {
        let build = process.build(&[1, 1]).await;
        match process.commit(&build).await.unwrap() {
            Ok(answer) => taken.extend(answer.actions),
            Err(refusal) => {
                assert_eq!(refusal.code, Code::RateLimited);
                assert!(refusal.details.unwrap()[RETRY_SECONDS].as_u64() > Some(0));
                refused.push(build);
            }
        }
    }
    assert!((40..75).contains(&taken.len()), "{}", taken.len());
    assert_eq!(process.left_of_budget().await, 1_000_000 - 200 * taken.len() as u64);

    for _ in 0..3 {
        process.pass_a_block().await;
    }
    // The refusal was not final, and there is room again.
    taken.extend(process.commit(&refused[0]).await.unwrap().unwrap().actions);
    for _ in 0..taken.len() {
        process.pass_a_block().await;
    }
    for action in &taken {
        assert_eq!(process.told(action).await, (ActionState::Completed, Some(Funds::Moved)));
    }
    assert_eq!(process.left_of_budget().await, 1_000_000 - 200 * taken.len() as u64);
}

#[tokio::test]
async fn a_build_that_was_begun_at_its_last_moment_has_its_whole_time_for_each_further_leg() {
    for (stuck_for, state) in [(880, ActionState::Completed), (920, ActionState::Expired)] {
        let process = Process::hosted().await;
        let action = process.actions(&[1, 1]).await.remove(0);
        process.set(Faults { mines_nothing: true, ..Faults::default() });
        process.wind(899);
        process.pass(1).await;
        process.wind(stuck_for);
        process.set(Faults::default());
        process.pass(60).await;
        assert_eq!(process.read(&action).await.state, state);
    }
}

#[tokio::test]
async fn actions_that_wait_in_line_are_left_alone_until_their_turn() {
    let process = Process::first().await.amply_granted().await;
    process.set(Faults { has_high_fees: true, ..Faults::default() });
    for _ in 0..20 {
        process.actions(&[1]).await;
    }
    process.pass(60).await;
    process.wind(60);
    let (store, now) = (&process.pipeline.store, process.pipeline.clock().millis());
    let (share, _) = store.earliest_due().await.unwrap().remove(0);
    assert_eq!(store.lease_due((&share, 20), &[], now).await.unwrap().len(), 1);

    process.set(Faults::default());
    process.pass(5).await;
    assert_eq!(process.ledger(), (20, Vec::from_iter(0..20)));
}

#[tokio::test]
async fn a_chain_that_never_answers_holds_up_no_action_of_another() {
    let process = Process::first().await;
    process.set(Faults { mines_nothing: true, ..Faults::default() });
    for id in 0..112 {
        process.report(&process.actions(&[1]).await[0], &id.to_string()).await.unwrap();
    }
    process.wind(1);
    let elsewhere = process.report(&process.actions(&[2]).await[0], "other").await.unwrap();
    process.set(Faults { silent_chain: Some(1), ..Faults::default() });
    process.wind(1);
    process.follow();
    assert_eq!(process.next(&elsewhere).await.state, ActionState::Completed);
}

#[tokio::test]
async fn an_account_has_only_so_many_commits_at_work_on_a_chain_and_none_of_them_holds_up_another_chain()
 {
    let process = Process::first().await;
    let plan = async |chain| {
        from_value::<lockgate_core::build::Build>(process.build(&[chain]).await).unwrap().plan
    };
    let (lines, stalled, at_work) =
        (&process.pipeline.commit_lines, plan(1).await, AtomicU64::new(0));
    let stall = async || {
        at_work.fetch_add(1, Relaxed);
        std::future::pending().await
    };
    let burst = (0..limits::COMMITS_AT_ONCE + limits::COMMITS_WAITING)
        .map(|_| lines.in_turn(&stalled, stall()));
    let beside = async {
        assert!(process.commit(&process.build(&[2]).await).await.unwrap().is_ok());
        process.commit(&process.build(&[1]).await).await.unwrap().unwrap_err()
    };
    let refusal = tokio::select! {
        biased;
        _ = tokio::task::unconstrained(futures::future::join_all(burst)) => unreachable!(),
        refusal = beside => refusal,
    };
    assert_eq!(
        (refusal.code, at_work.load(Relaxed)),
        (Code::RateLimited, limits::COMMITS_AT_ONCE as u64)
    );
}

#[tokio::test]
async fn a_payment_takes_a_few_statements_of_postgres_and_none_under_a_lock_of_the_whole_store() {
    let postgres = Postgres::start();
    postgres.query("ALTER DATABASE postgres SET log_statement = 'all'");
    let process = Process::at(Home::new(Some(postgres))).await.amply_granted().await;
    let log = || process.home.postgres.as_ref().unwrap().log();
    let pay = async || {
        let action = process.actions(&[1]).await.remove(0);
        let before = log().len();
        do_due_work(Arc::clone(&process.pipeline)).await;
        process.wind(1);
        do_due_work(Arc::clone(&process.pipeline)).await;
        (action, before)
    };
    pay().await;
    let start = log().len();
    let (action, committed) = pay().await;
    let log = log();
    assert_eq!(process.read(&action).await.state, ActionState::Completed);

    let statements = |log: &str| {
        let is_ours =
            |line: &&str| line.contains("LOG:  statement: ") || line.contains("LOG:  execute ");
        log.lines().filter(is_ours).filter(|line| !line.contains("statement: SET ")).count()
    };
    let counts = [&log[start..committed], &log[committed..]].map(statements);
    assert!(counts[0] > 5 && counts[0] <= 24 && counts[1] <= 36, "{counts:?}");
    assert!(!log[start..].contains("pg_advisory_xact_lock(5507730182244496485)"));
}
