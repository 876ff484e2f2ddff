//! Commits that share a transaction. On a test's one thread, all that are joined land in one batch.

use futures::future::join_all;
use lockgate_core::{Result, policy::Mode, stages::Authorised};

use super::{
    actions::{authorised, key, record},
    *,
};

impl World {
    async fn record_together(&self, commits: &[(&Authorised, &str)]) -> Vec<Result<bool, Code>> {
        let answers = join_all(commits.iter().map(|(build, key)| record(&self.store, build, key)));
        answers.await.into_iter().map(|answer| answer.map_err(|error| error.code)).collect()
    }

    /// Rows of commits, keys, Actions and audit entries that name the Build, as another process sees them.
    async fn traces(&self, build: &Authorised) -> i64 {
        let count = sqlx::query_scalar(
            "SELECT (SELECT COUNT(*) FROM commits WHERE digest = $1)
                  + (SELECT COUNT(*) FROM idempotency_keys WHERE fingerprint = $1)
                  + (SELECT COUNT(*) FROM actions WHERE digest = $1)
                  + (SELECT COUNT(*) FROM audit WHERE entry LIKE '%' || $1 || '%')",
        );
        let other = self.second_process().await;
        count.bind(build.build().digest.as_str()).fetch_one(&other.readers).await.unwrap()
    }

    /// In the format of SQLite's log, only the last frame of a transaction has the database's size.
    fn transactions_logged(&self) -> usize {
        if let Some(postgres) = &self.home.postgres {
            let count = "SELECT COUNT(DISTINCT pg_xact_commit_timestamp(xmin)) FROM commits";
            return postgres.query(count).parse().unwrap();
        }
        let log = std::fs::read(self.home.path().join("lockgate.db-wal")).unwrap();
        log[32..].chunks(24 + 4096).filter(|frame| frame[4..8] != [0; 4]).count()
    }
}

/// A commit, a key, and two Actions with an entry each.
const WHOLE: i64 = 6;

async fn concurrent_commits_share_one_transaction_and_each_reads_back_its_own(world: World) {
    let builds: Vec<_> = (0..40).map(|_| authorised(&world.owner)).collect();
    let commits: Vec<_> = builds.iter().map(|build| (build, &*build.build().digest)).collect();
    let before = world.transactions_logged();

    assert_eq!(world.record_together(&commits[1..]).await, [Ok(true); 39]);
    assert_eq!(world.transactions_logged(), before + 1);

    let (store, owner) = (&world.store, &world.owner);
    let reads = commits.iter().enumerate().map(async |(index, (build, digest))| {
        let used = store.key_use(&key(build, digest)).await.unwrap();
        let actions = store.actions_of(owner, &build.build().digest).await.unwrap();
        let found: Vec<_> = actions
            .iter()
            .map(|stored| (stored.record.digest().as_str(), stored.position))
            .collect();
        let expected = if index > 0 { vec![(*digest, 0), (*digest, 1)] } else { vec![] };
        assert_eq!((used.as_deref(), found), ((index > 0).then_some(*digest), expected));
    });
    join_all(reads).await;
}

async fn a_commit_in_a_batch_is_refused_alone_and_leaves_nothing(world: World) {
    let stranger = new_owner(&world.store, "stranger").await;
    let [first, same_key, jammed, last] = [(); 4].map(|()| authorised(&world.owner));
    let locked = authorised(&stranger);
    world.store.set_policy(&stranger, address(1), Mode::Denied.into(), NOW).await.unwrap();
    world.jam(&jammed.build().digest, false).await;
    let before = world.transactions_logged();

    let commits = [
        (&first, "a"),
        (&first, "b"),
        (&same_key, "a"),
        (&locked, "c"),
        (&jammed, "d"),
        (&last, "d"),
    ];
    let (denied, failed) = (Err(Code::PolicyDenied), Err(Code::StoreUnavailable));
    let answers = [Ok(true), Ok(false), Ok(false), denied, failed, Ok(true)];
    assert_eq!(world.record_together(&commits).await, answers);
    assert_eq!(world.transactions_logged(), before + 1);
    for (build, traces) in [(first, WHOLE), (same_key, 0), (locked, 0), (jammed, 0), (last, WHOLE)]
    {
        assert_eq!(world.traces(&build).await, traces);
    }
}

async fn no_commit_is_acknowledged_from_a_transaction_that_was_lost(world: World) {
    let [first, fatal, last] = [(); 3].map(|()| authorised(&world.owner));
    world.jam(&fatal.build().digest, true).await;

    let answers = world.record_together(&[(&first, "a"), (&fatal, "b"), (&last, "c")]).await;
    assert_eq!(answers, [Err(Code::StoreUnavailable); 3]);
    assert_eq!((world.traces(&first).await, world.traces(&last).await), (0, 0));
    assert_eq!(world.record_together(&[(&first, "a"), (&last, "c")]).await, [Ok(true); 2]);
}

on_both_stores!(
    concurrent_commits_share_one_transaction_and_each_reads_back_its_own,
    a_commit_in_a_batch_is_refused_alone_and_leaves_nothing,
    no_commit_is_acknowledged_from_a_transaction_that_was_lost,
);
