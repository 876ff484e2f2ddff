//! A store that replicas share.

use std::time::Duration;

use lockgate_core::{Code, Error, Result};
use sqlx::{
    Any, AnyConnection, AnyPool, Connection, Executor, Row, Transaction, any::AnyPoolOptions,
};
use url::Url;

use super::{Diagnosis, Pools};
use crate::migrations;

const READERS: u32 = 8;
/// One waits for the lock while the other writes, and one that hangs does not stop the replica.
const WRITERS: u32 = 2;

/// The driver would pass over any other, and log its value.
const PARAMETERS: [&str; 12] = [
    "application_name",
    "dbname",
    "host",
    "hostaddr",
    "options",
    "password",
    "port",
    "sslcert",
    "sslkey",
    "sslmode",
    "sslrootcert",
    "user",
];

/// A replica that freezes with the write lock loses it after 5 seconds. A plan that was made for any account
/// would read through the whole of a large one.
const SETTINGS: &str = "SET idle_in_transaction_session_timeout = '5s'; SET statement_timeout = '20s';
    SET plan_cache_mode = force_custom_plan;
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') <> 'remote_apply'";

/// At any stricter level, the transaction would see the store as it was before it got the lock. A standby
/// refuses `READ WRITE`.
const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED READ WRITE";
/// The number is "Lockgate" in ASCII.
const LOCK: &str = "SELECT pg_advisory_xact_lock(5507730182244496485)";

pub(super) const SNAPSHOT: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;
    SET LOCAL idle_in_transaction_session_timeout = 0; SET LOCAL statement_timeout = 0";
pub(crate) const UNHURRIED: &str =
    "SET LOCAL idle_in_transaction_session_timeout = 0; SET LOCAL statement_timeout = 0";

/// Rows that came with their own numbers have not moved the counters, and the planner knows nothing of them.
pub(crate) const AFTER_COPY: &str = "
    SELECT setval(pg_get_serial_sequence('actions', 'sequence'), MAX(sequence)) FROM actions;
    SELECT setval(pg_get_serial_sequence('grants', 'sequence'), MAX(sequence)) FROM grants;
    SELECT setval(pg_get_serial_sequence('audit', 'sequence'), MAX(sequence)) FROM audit;
    ANALYZE actions, audit, charges, commits, idempotency_keys";

pub(super) async fn connect(url: &str) -> Result<Pools> {
    let mut first = first_connection(url).await?;
    let migrator = migrations::migrator(migrations::POSTGRES);
    migrator.run_direct(None, &mut first, false).await.map_err(cannot_open)?;
    first.close().await.map_err(cannot_open)?;
    Ok(Pools { readers: pool(url, READERS)?, writer: pool(url, WRITERS)? })
}

pub(super) async fn is_behind(url: &str) -> Result<bool> {
    let connection = first_connection(url).await?;
    migrations::is_behind(connection, migrations::POSTGRES).await.map_err(cannot_open)
}

async fn first_connection(url: &str) -> Result<AnyConnection> {
    check(url)?;
    sqlx::any::install_default_drivers();
    // A pool would go on trying, and then report only that it gave up.
    let opened = tokio::time::timeout(Duration::from_secs(10), AnyConnection::connect(url)).await;
    let mut first = opened.map_err(|_| cannot_open("no answer"))?.map_err(cannot_open)?;
    let encoding = sqlx::query_scalar::<_, String>("SHOW server_encoding").fetch_one(&mut first);
    if encoding.await.map_err(cannot_open)? != "UTF8" {
        return Err(cannot_open("it must be created with ENCODING 'UTF8'"));
    }
    first.execute("SET client_min_messages = warning").await.map_err(cannot_open)?;
    Ok(first)
}

/// No refusal quotes the URL: a password that was not escaped can end up in any part of it.
pub(crate) fn check(url: &str) -> Result<()> {
    let refuse = |cause: &str| Err(Error::invalid("database", cause));
    match Url::parse(url) {
        Ok(url) if url.fragment().is_none() && !url.path().contains('@') => {
            if url.query_pairs().all(|(name, _)| PARAMETERS.contains(&&*name)) {
                return Ok(());
            }
            refuse(&format!("has a parameter that is not one of {}", PARAMETERS.join(", ")))
        }
        _ => refuse("is not a URL; in a password, write / as %2F, ? as %3F and # as %23"),
    }
}

fn cannot_open(cause: impl std::fmt::Display) -> Error {
    Code::StoreUnavailable.because(format!("cannot open the PostgreSQL database: {cause}"))
}

fn pool(url: &str, size: u32) -> Result<AnyPool> {
    AnyPoolOptions::new()
        .max_connections(size)
        .acquire_timeout(Duration::from_secs(10))
        .after_connect(|connection, _| {
            Box::pin(async move { connection.execute(SETTINGS).await.map(drop) })
        })
        .connect_lazy(url)
        .map_err(cannot_open)
}

pub(super) async fn begin(writer: &AnyPool) -> sqlx::Result<Transaction<'static, Any>> {
    let mut transaction = writer.begin_with(BEGIN).await?;
    transaction.execute(LOCK).await?;
    Ok(transaction)
}

/// All that we send is UTF-8, so NUL is the one character that can be out of the repertoire.
pub(crate) fn is_about_nul(error: &sqlx::Error) -> bool {
    error.as_database_error().and_then(|error| error.code()).is_some_and(|code| code == "22021")
}

pub(super) async fn diagnose(pool: &AnyPool) -> sqlx::Result<Diagnosis> {
    let select = sqlx::query(
        "SELECT 'PostgreSQL ' || current_setting('server_version'),
                CAST(EXTRACT(EPOCH FROM clock_timestamp()) * 1000 AS BIGINT),
                current_setting('fsync') = 'off',
                EXISTS (SELECT FROM pg_stat_replication) AND current_setting('synchronous_standby_names') = ''",
    );
    let row = select.fetch_one(pool).await?;
    let faults = [
        (row.try_get(2)?, "a power cut can lose commits; set `fsync = on`"),
        (
            row.try_get(3)?,
            "a failover to its standby can lose commits; set `synchronous_standby_names`",
        ),
    ];
    Ok(Diagnosis {
        engine: row.try_get(0)?,
        clock: Some(row.try_get::<i64, _>(1)?.cast_unsigned()),
        faults: faults.iter().filter(|(holds, _)| *holds).map(|(_, text)| (*text).into()).collect(),
    })
}
