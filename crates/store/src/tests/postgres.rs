//! What can go wrong only on PostgreSQL.

use futures::future::join_all;
use lockgate_core::limits;
use lockgate_test_postgres::PASSWORD;
use proptest::{prelude::*, test_runner::RngSeed};

use super::{
    actions::{authorised, key, record},
    policy::terms,
    *,
};
use crate::{ActionFilter, actions::listed};

impl World {
    fn server(&self) -> &Postgres {
        self.home.postgres.as_ref().unwrap()
    }
}

#[tokio::test]
async fn a_careless_server_default_weakens_neither_a_limit_nor_durability() {
    let home = Home::postgres();
    home.postgres.as_ref().unwrap().query(
        "ALTER DATABASE postgres SET default_transaction_isolation = 'repeatable read';
         ALTER DATABASE postgres SET synchronous_commit = local",
    );
    // They also migrate at once.
    let stores = join_all([(); 3].map(|()| home.open())).await;
    let owner = new_owner(&stores[0], "shop").await;
    let attempts = stores.iter().cycle().take(limits::GRANTS_PER_WALLET as usize + 20);
    let made =
        attempts.map(|store| store.create_grant(&owner, address(1), terms(NOW + 9), None, NOW));
    let refusals: Vec<_> =
        join_all(made).await.into_iter().filter_map(|made| Some(made.err()?.code)).collect();
    assert_eq!(refusals, [Code::TooLarge; 20]);

    let setting = sqlx::query_scalar::<_, String>("SHOW synchronous_commit");
    assert_eq!(setting.fetch_one(&stores[0].writer).await.unwrap(), "on");
}

/// The crash blocks its thread. A pool that stood still meanwhile would think that it had just used its connections.
#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_crash_of_the_database_loses_no_commit_and_costs_no_request_after_it() {
    let world = World::on(Home::postgres()).await;
    let actions = world.commit().await;
    let digest = actions[0].record.digest();

    world.server().crash();
    world.server().resume();
    assert_eq!(world.store.actions_of(&world.owner, digest).await.unwrap().len(), 2);
    world.commit().await;
    assert_eq!(world.store.ready().await, Ok(()));
}

#[tokio::test]
async fn a_replica_that_freezes_with_the_write_lock_loses_it_and_can_then_write_nothing() {
    let world = World::on(Home::postgres()).await;
    let other = world.second_process().await;
    let mut frozen = other.begin(Lock::Global).await.unwrap();
    frozen.execute("UPDATE wallets SET mode = 'auto'").await.unwrap();

    world.commit().await;
    assert!(frozen.commit().await.is_err());
    assert_eq!(world.server().query("SELECT mode FROM wallets"), "manual");
}

#[tokio::test]
async fn a_nul_is_the_fault_of_its_own_request_alone() {
    let World { store, owner, home: _home } = World::on(Home::postgres()).await;
    let build = authorised(&owner);
    record(&store, &build, "good").await.unwrap();
    let (bad, good) = (key(&build, "a\0b"), key(&build, "good"));
    let (bad, good) = tokio::join!(store.key_use(&bad), store.key_use(&good));
    assert_eq!((bad.unwrap_err().code, good.unwrap().is_some()), (Code::InvalidRequest, true));
    assert_eq!(store.action(&owner, "a\0b").await.unwrap_err().code, Code::InvalidRequest);
}

#[tokio::test]
async fn a_database_that_cannot_serve_is_refused_with_the_cause_and_no_password() {
    let world = World::on(Home::postgres()).await;
    let server = world.server();
    server.query("CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0");
    for (url, cause) in [
        (server.url().replace(PASSWORD, "wrong-hunter2"), "password authentication failed"),
        (server.url_of("missing"), "does not exist"),
        (server.url_of("latin"), "UTF8"),
        (server.url() + "?sslmode=require", "TLS"),
        (server.url() + "?sslpassword=hunter2", "parameter"),
        (server.url().replace(PASSWORD, "12/hunter2"), "%2F"),
    ] {
        let refusal = Store::open(world.home.path(), Some(&url), Clock::system())
            .await
            .err()
            .unwrap()
            .message;
        assert!(refusal.contains(cause) && !refusal.contains("hunter2"), "{refusal}");
    }

    assert_eq!(world.store.diagnose().await.unwrap().faults, [""; 0]);
    server.query("ALTER SYSTEM SET fsync = off");
    server.crash();
    server.resume();
    assert!(world.store.diagnose().await.unwrap().faults[0].contains("fsync"));
}

#[tokio::test]
async fn a_listing_reads_no_more_pages_in_a_larger_store() {
    let world = World::on(Home::postgres()).await;
    let (server, owner) = (world.server(), &world.owner);
    let pages = |select: crate::select::Select| {
        let bound = select.values.iter().enumerate().rev();
        let conditions = bound.fold(select.conditions.clone(), |sql, (index, value)| {
            sql.replace(&format!("${}", index + 1), &format!("'{value}'"))
        });
        let plan = server.query(&format!(
            "EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) SELECT * FROM actions WHERE {conditions}"
        ));
        let plan = &serde_json::from_str::<serde_json::Value>(&plan).unwrap()[0]["Plan"];
        ["Shared Hit Blocks", "Shared Read Blocks"]
            .map(|name| plan[name].as_u64().unwrap())
            .iter()
            .sum::<u64>()
    };
    let pending = Some(lockgate_core::action::ActionState::Pending);
    let mut counts = vec![];
    for (first, last) in [(1, 5_000), (5_001, 50_000)] {
        server.query(&format!(
            "SET session_replication_role = replica;
             INSERT INTO actions (id, account, wallet, app, digest, position, state, changed_at, version, record)
             SELECT 'act_' || n, '{}', CASE WHEN n < 99 THEN '{}' ELSE '{}' END, 'default', n, 0,
                    CASE WHEN n < 99 THEN 'pending' ELSE 'completed' END, 0, 1, repeat('x', 400)
             FROM generate_series({first}, {last}) AS n;
             ANALYZE actions",
            owner.account, address(2), address(1),
        ));
        for (state, wallet) in
            [(None, None), (pending, None), (None, Some(2)), (None, Some(3)), (pending, Some(1))]
        {
            let filter = ActionFilter { state, wallet: wallet.map(address), ..Default::default() };
            counts.push(pages(listed(owner, filter, None).newest(51)));
        }
    }
    let (small, large) = counts.split_at(counts.len() / 2);
    assert!(small.iter().zip(large).all(|(small, large)| *large <= small * 2 + 60), "{counts:?}");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn a_password_that_was_not_escaped_is_refused_unquoted_or_stays_the_password(
        before in "[0-9a-z/?#@:=&]{0,4}",
        after in "[0-9a-z/?#@:=&]{0,4}",
    ) {
        let url = format!("postgres://me:{before}hunter2{after}@db.example/lockgate");
        match crate::dialect::postgres::checked(&url) {
            Err(refusal) => prop_assert!(!refusal.message.contains("hunter2")),
            Ok(_) => prop_assert_eq!(url::Url::parse(&url).unwrap().host_str().map(str::to_owned), Some("db.example".to_owned())),
        }
    }
}
