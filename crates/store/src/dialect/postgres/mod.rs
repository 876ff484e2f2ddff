//! A store that replicas share.

pub(super) mod locks;
mod url;

use std::{io::ErrorKind, time::Duration};

use ::url::Url;
use lockgate_core::{Code, Error, Millis, Result};
use sqlx::{AnyConnection, AnyPool, Connection, Executor, Row, any::AnyPoolOptions};
use tokio::time::timeout;

pub(crate) use self::url::checked;
pub use self::url::server_of;
use super::{Diagnosis, Pools};
use crate::migrations;

/// With the four that batched reads keep, these make 20: PgBouncer's default pool.
const READERS: u32 = 6;
const WRITERS: u32 = 10;
/// A connection that was used this recently is not tested, which would cost every transaction a round trip.
const TRUSTED: Duration = Duration::from_millis(100);

/// A replica that freezes with a lock loses it after 5 seconds. A plan that was made for any account
/// would read through the whole of a large one.
const SETTINGS: &str = "SET idle_in_transaction_session_timeout = '5s'; SET statement_timeout = '20s';
    SET plan_cache_mode = force_custom_plan;
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') <> 'remote_apply'";

pub(super) const TIME: &str = "SELECT CAST(EXTRACT(EPOCH FROM clock_timestamp()) * 1000 AS BIGINT)";

pub(super) const SNAPSHOT: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;
    SET LOCAL idle_in_transaction_session_timeout = 0; SET LOCAL statement_timeout = 0";
pub(crate) const UNHURRIED: &str =
    "SET LOCAL idle_in_transaction_session_timeout = 0; SET LOCAL statement_timeout = 0";

/// Rows that came with their own numbers have not moved the counters, and the planner knows nothing of them.
pub(crate) const AFTER_COPY: &str = "
    SELECT setval(pg_get_serial_sequence('actions', 'sequence'), MAX(sequence)) FROM actions;
    SELECT setval(pg_get_serial_sequence('grants', 'sequence'), MAX(sequence)) FROM grants;
    SELECT setval(pg_get_serial_sequence('audit', 'sequence'), MAX(sequence)) FROM audit;
    SELECT setval(pg_get_serial_sequence('outbox', 'position'), MAX(position)) FROM outbox;
    ANALYZE actions, audit, audit_links, charges, commits, idempotency_keys";

const UNVERIFIED: &str = "; a server on another host must show a certificate for its name: give its authority as \
    `sslrootcert`, or on a network that you trust set `sslmode=disable`";

pub(super) async fn connect(url: &str) -> Result<Pools> {
    let url = checked(url)?;
    let mut first = first_connection(&url).await?;
    let migrator = migrations::migrator(migrations::POSTGRES);
    migrator.run_direct(None, &mut first, false).await.map_err(cannot_open)?;
    first.close().await.map_err(cannot_open)?;
    Ok(Pools { readers: pool(url.as_str(), READERS)?, writer: pool(url.as_str(), WRITERS)? })
}

pub(super) async fn is_behind(url: &str) -> Result<bool> {
    let connection = first_connection(&checked(url)?).await?;
    migrations::is_behind(connection, migrations::POSTGRES).await.map_err(cannot_open)
}

async fn first_connection(url: &Url) -> Result<AnyConnection> {
    sqlx::any::install_default_drivers();
    let mut first = open(url).await?;
    // A pooler takes any number of clients, and then has them wait.
    let is_full = |_| {
        cannot_open(
            "it runs no query; in PgBouncer, set `default_pool_size` to 20 for each process",
        )
    };
    timeout(Duration::from_secs(10), require_own_session(&mut first, url))
        .await
        .map_err(is_full)??;
    let encoding = sqlx::query_scalar::<_, String>("SHOW server_encoding").fetch_one(&mut first);
    if encoding.await.map_err(cannot_open)? != "UTF8" {
        return Err(cannot_open("it must be created with ENCODING 'UTF8'"));
    }
    first.execute("SET client_min_messages = warning").await.map_err(cannot_open)?;
    Ok(first)
}

/// Says what to set, where that is known.
async fn open(url: &Url) -> Result<AnyConnection> {
    // A pool would go on trying, and then report only that it gave up.
    let opened = timeout(Duration::from_secs(10), AnyConnection::connect(url.as_str())).await;
    opened.map_err(|_| cannot_open("no answer"))?.map_err(|error| {
        let advice = match &error {
            sqlx::Error::Database(said) if said.message().contains("unsupported startup parameter") => {
                "; in PgBouncer set `ignore_startup_parameters = extra_float_digits` and `pool_mode = session`, \
                 and leave `options` out of the URL"
            }
            sqlx::Error::Tls(_) => UNVERIFIED,
            // How rustls reports a certificate that it refuses.
            sqlx::Error::Io(cause) if cause.kind() == ErrorKind::InvalidData => UNVERIFIED,
            _ => "",
        };
        cannot_open(format!("{error}{advice}"))
    })
}

/// A pooler that lends a server for each transaction loses our settings, of which one keeps commits from being lost.
/// It shows when two clients meet one server, or one client meets two.
async fn require_own_session(first: &mut AnyConnection, url: &Url) -> Result<()> {
    async fn server(connection: &mut AnyConnection) -> sqlx::Result<i32> {
        connection.fetch_one("SELECT pg_backend_pid()").await?.try_get(0)
    }
    let mut second = open(url).await?;
    let is_own = async {
        let before = server(first).await?;
        let mut transaction = second.begin().await?;
        Ok::<_, sqlx::Error>(
            server(&mut transaction).await? != before && server(first).await? == before,
        )
    };
    let is_own = match is_own.await {
        Err(sqlx::Error::Database(said)) if said.message().contains("statement pooling") => false,
        is_own => is_own.map_err(cannot_open)?,
    };
    if !is_own {
        return Err(cannot_open(
            "a pooler shares its sessions; in PgBouncer set `pool_mode = session`",
        ));
    }
    second.close().await.map_err(cannot_open)
}

fn cannot_open(cause: impl std::fmt::Display) -> Error {
    Code::StoreUnavailable.because(format!("cannot open the PostgreSQL database: {cause}"))
}

fn pool(url: &str, size: u32) -> Result<AnyPool> {
    AnyPoolOptions::new()
        .max_connections(size)
        .acquire_timeout(Duration::from_secs(10))
        .test_before_acquire(false)
        .before_acquire(|connection, known| {
            Box::pin(async move { Ok(known.idle_for < TRUSTED || connection.ping().await.is_ok()) })
        })
        .after_connect(|connection, _| {
            Box::pin(async move { connection.execute(SETTINGS).await.map(drop) })
        })
        .connect_lazy(url)
        .map_err(cannot_open)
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
        clock: Some(Millis(row.try_get::<i64, _>(1)?.cast_unsigned())),
        is_unverified: url::is_unverified(&pool.connect_options().database_url),
        faults: faults.iter().filter(|(holds, _)| *holds).map(|(_, text)| (*text).into()).collect(),
    })
}
