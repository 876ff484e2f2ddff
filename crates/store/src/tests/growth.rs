//! The work of a query, counted in steps of SQLite's machine, as the store grows tenfold.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use lockgate_core::{action::ActionState, period::Period};
use sqlx::{AssertSqlSafe, Connection, SqliteConnection, sqlite::SqliteConnectOptions};

use super::*;
use crate::{
    ActionFilter, BookingFilter, actions, bookings, keys, ledgers, policy, queue, references,
    repeats, schedule,
};

/// Wallets 1 and 2 and the App `default` are busy. Wallet 1 only has `completed` Actions, and 2 `pending` ones.
const GROW: &str = "
    WITH RECURSIVE numbers (n) AS (SELECT $1 UNION ALL SELECT n + 1 FROM numbers WHERE n < $2)
    INSERT INTO actions (id, account, wallet, app, digest, position, state, due_at, changed_at, version, record)
    SELECT 'act_' || n, $3, iif(n % 2, $4, $5), 'default', n, 0, iif(n % 2, 'completed', 'pending'),
           iif(n % 2, NULL, 9000), 0, 1, '' FROM numbers;
    INSERT INTO idempotency_keys SELECT account, 'commit', id, '', 0 FROM actions WHERE sequence >= $1;
    INSERT OR IGNORE INTO grants (id, account, wallet, terms, created_at, expires_at) VALUES ('grt', $3, $4, '', 0, 0);
    INSERT INTO charges SELECT id, 'native', 'grt', digest, '', '1', sequence FROM actions WHERE sequence >= $1;
    INSERT INTO bookings SELECT id, printf('%012d', sequence), 0, account, wallet, app, id, digest, '' FROM actions
    WHERE sequence >= $1;
    INSERT INTO ledger_marks SELECT 'grt', sequence, '' FROM actions WHERE sequence >= $1;
    INSERT INTO send_queue SELECT id, 'mined', sequence, 0, 2, 0 FROM actions WHERE sequence >= $1;
    INSERT INTO commits SELECT digest, account, '', '', sequence FROM actions WHERE sequence >= $1;
    INSERT INTO payment_references SELECT account, id, id, digest, wallet, app, '' FROM actions WHERE sequence >= $1;
    INSERT INTO recent_payments SELECT 'same', id, sequence FROM actions WHERE sequence >= $1;
    INSERT INTO nonces SELECT 'mined', sequence, id FROM actions WHERE sequence >= $1";

fn queries(owner: &Caller) -> Vec<(String, Vec<String>)> {
    let wallets = |bytes: [u8; 2]| Some(bytes.map(address).into());
    let apps = |name: &str| Some([name.to_owned(), "other".to_owned()].into());
    let mut queries = vec![];
    for wallets in [None, wallets([1, 2]), wallets([3, 4])] {
        for apps in [None, apps("default"), apps("unused")] {
            let caller = Caller { wallets: wallets.clone(), apps, ..owner.clone() };
            for state in [None, Some(ActionState::Pending), Some(ActionState::Failed)] {
                for wallet in [None, Some(address(1)), Some(address(3))] {
                    for cursor in [None, Some("act_400")] {
                        let select = actions::listed(
                            &caller,
                            ActionFilter { state, wallet, ..Default::default() },
                            cursor,
                        )
                        .newest(51);
                        queries.push((
                            format!("SELECT * FROM actions WHERE {}", select.conditions),
                            select.values,
                        ));
                    }
                }
            }
        }
    }
    let (reference, any) = ("act_7".parse().unwrap(), ActionFilter::default());
    for filter in [
        ActionFilter { reference: Some(&reference), ..any },
        ActionFilter {
            period: Period { from: Some(Timestamp(200)), until: Some(Timestamp(210)) },
            ..any
        },
    ] {
        let select = actions::listed(owner, filter, None).newest(51);
        queries.push((format!("SELECT * FROM actions WHERE {}", select.conditions), select.values));
    }
    for (wallets, wallet, start) in [
        (None, None, None),
        (None, Some(1), Some("000000000400")),
        (None, Some(3), None),
        (wallets([1, 2]), None, None),
        (wallets([3, 4]), None, None),
    ] {
        let filter = BookingFilter { wallet: wallet.map(address), ..Default::default() };
        let caller = &Caller { wallets, ..owner.clone() };
        let crate::select::Select { conditions, values, .. } =
            bookings::listed(caller, filter, start);
        let select = format!(
            "SELECT * FROM attributed_bookings WHERE {conditions} ORDER BY position LIMIT 20"
        );
        queries.push((select, values));
    }
    let account = || vec![owner.account.to_string()];
    queries.extend([
        (
            keys::USES.replace('?', "(0, $1, 'commit', 'act_7'), (1, $1, 'commit', 'new')"),
            account(),
        ),
        (actions::OF_BUILDS.replace('?', "(0, '7'), (1, 'new')"), vec![]),
        (references::HELD.replace('?', "(0, $1, 'act_7'), (1, $1, 'new')"), account()),
        (repeats::LATEST.replace('?', "(0, 'same', 7), (1, 'new', 7)"), vec![]),
        (schedule::EARLIEST_DUE.to_owned(), vec![]),
        (
            policy::POLICIES.replace('?', &format!("(0, $1, '{}'), (1, $1, '')", address(1))),
            account(),
        ),
        (ledgers::FIRST_MARKS.replace('?', "(0, 'grt', 7), (1, 'grt', 9999)"), vec![]),
        (ledgers::OF_BUILDS.replace('?', "(0, '7'), (1, 'new')"), vec![]),
        (queue::AHEAD.to_owned(), vec!["mined".into(), "act_1".into()]),
        (queue::LENGTHS.replace('?', "(0, 'short'), (1, 'other')"), vec![]),
        (
            queue::FREE_PLACES.text().replace('?', "('mined', 0, 'act_0'), ('mined', 0, 'new')"),
            vec![],
        ),
        (
            schedule::SET_DUE.replace('?', "('act_7', 1, 0, 5, 0), ('new', 1, 0, 5, 0)")
                + " AND id = column1",
            vec![],
        ),
    ]);
    // With nothing due, and with every pending Action due.
    for now in ["1", "9000"] {
        let values = ["9000", now, "32", "0", "[]", ""];
        queries.push((schedule::LEASE.replace("{free}", ""), values.map(String::from).into()));
    }
    queries
}

#[tokio::test]
async fn listing_following_and_the_reads_of_a_commit_take_no_more_steps_in_a_larger_store() {
    let World { home, owner, store: _store } = World::on(Home::sqlite()).await;
    let file = SqliteConnectOptions::new().filename(home.path().join("lockgate.db"));
    let mut connection = SqliteConnection::connect_with(&file.foreign_keys(false)).await.unwrap();
    let steps = Arc::new(AtomicU64::new(0));
    let counter = Arc::clone(&steps);
    connection.lock_handle().await.unwrap().set_progress_handler(1, move || {
        counter.fetch_add(1, Relaxed);
        true
    });

    let mut counts = vec![];
    for (first, last) in [(1, 500), (501, 5000)] {
        let grow = sqlx::query(GROW).bind(first).bind(last).bind(owner.account.as_str());
        let grow = grow.bind(address(1).to_string()).bind(address(2).to_string());
        grow.execute(&mut connection).await.unwrap();
        for (sql, values) in queries(&owner) {
            let query = sqlx::query(AssertSqlSafe(sql)).persistent(false);
            steps.store(0, Relaxed);
            let query = values.into_iter().fold(query, |query, value| query.bind(value));
            query.execute(&mut connection).await.unwrap();
            counts.push(steps.load(Relaxed));
        }
    }
    let (small, large) = counts.split_at(counts.len() / 2);
    for ((query, small), large) in queries(&owner).iter().zip(small).zip(large) {
        assert!(*small > 0 && large * 10 <= small * 12, "{small} steps, then {large}: {query:?}");
    }
}
