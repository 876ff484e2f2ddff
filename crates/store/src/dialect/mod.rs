//! Where SQLite and PostgreSQL differ. On both, a transaction first takes its [locks](Lock), and then sees all that was
//! written under them before. So a check and the write that follows it cannot be parted.

pub(crate) mod postgres;
pub(crate) mod sqlite;

use std::path::{Path, PathBuf};

use lockgate_core::{Address, Error, Millis, Result};
use sqlx::{Any, AnyConnection, AnyPool, Transaction};

use crate::{Store, unavailable};

pub(crate) struct Pools {
    pub readers: AnyPool,
    pub writer: AnyPool,
}

/// What an operator should know of the database.
#[derive(Debug, Clone)]
pub struct Diagnosis {
    /// Such as `PostgreSQL 15.4`.
    pub engine: String,
    /// A database server's own time.
    pub clock: Option<Millis>,
    /// It is on another host, and its `sslmode` lets anyone pass for it.
    pub is_unverified: bool,
    /// Settings under which it can lose a commit, each with its remedy.
    pub faults: Vec<String>,
}

enum Location<'a> {
    Sqlite(PathBuf),
    Postgres(&'a str),
}

fn locate<'a>(data_dir: &Path, url: Option<&'a str>) -> Result<Location<'a>> {
    let Some(url) = url else { return Ok(Location::Sqlite(data_dir.join(sqlite::FILE))) };
    if url.starts_with("postgres://") || url.starts_with("postgresql://") {
        return Ok(Location::Postgres(url));
    }
    let path = url.strip_prefix("sqlite://").or_else(|| url.strip_prefix("sqlite:"));
    match path.filter(|path| !path.is_empty() && !path.contains('?') && *path != ":memory:") {
        Some(path) => Ok(Location::Sqlite(data_dir.join(path))),
        None => Err(Error::invalid(
            "database",
            "must be postgres://USER:PASSWORD@HOST/NAME, or sqlite:PATH, a file without options",
        )),
    }
}

pub(crate) async fn connect(data_dir: &Path, url: Option<&str>) -> Result<Pools> {
    match locate(data_dir, url)? {
        Location::Sqlite(path) => sqlite::connect(&path).await,
        Location::Postgres(url) => postgres::connect(url).await,
    }
}

pub(crate) fn is_postgres(pool: &AnyPool) -> bool {
    pool.connect_options().database_url.scheme() != "sqlite"
}

pub(crate) fn is_to_postgres(connection: &AnyConnection) -> bool {
    connection.backend_name() == "PostgreSQL"
}

/// What a transaction depends on, and so must keep from changing. On SQLite each is the one write lock.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Lock<'a> {
    /// Only the rows that it writes. Their keys and conditions keep it right.
    Rows,
    /// A wallet's policy, ledgers and Actions in this account, and its queue, which all accounts share.
    /// Nobody holds the account meanwhile.
    Wallet(&'a str, Address),
    /// Its tokens and conversations, and all of its wallets' policies.
    Account(&'a str),
    /// The account's references, which all of its wallets share.
    References(&'a str),
    /// Work that any process may do and one does at a time, such as a sweep.
    Chore(&'static str),
    Global,
}

/// Takes the locks at once.
pub(crate) async fn begin(
    writer: &AnyPool,
    locks: &[Lock<'_>],
) -> Result<Transaction<'static, Any>> {
    let begun = match is_postgres(writer) {
        true => writer.begin_with(postgres::locks::begin(locks)).await,
        false => writer.begin_with("BEGIN IMMEDIATE").await,
    };
    begun.map_err(unavailable)
}

/// Ends a `SELECT` so that it leaves out the rows that others are writing, and keeps the rest from them.
pub(crate) fn unless_being_written(pool: &AnyPool) -> &'static str {
    if is_postgres(pool) { "FOR NO KEY UPDATE SKIP LOCKED" } else { "" }
}

/// Returns once every transaction that is writing now has ended. A sequence number that is missing then stays so.
pub(crate) async fn outlast_writers(readers: &AnyPool) -> Result<()> {
    match is_postgres(readers) {
        true => postgres::locks::outlast_holders(readers).await.map_err(unavailable),
        false => Ok(()),
    }
}

/// A database server's time, in Unix milliseconds.
pub(crate) async fn time(connection: &mut AnyConnection) -> Result<Option<i64>> {
    match is_to_postgres(connection) {
        true => sqlx::query_scalar(postgres::TIME).fetch_one(connection).await.map_err(unavailable),
        false => Ok(None),
    }
}

/// Reads the store as it is at one moment, for any length of time, and holds up no writer.
pub(crate) async fn snapshot(readers: &AnyPool) -> Result<Transaction<'static, Any>> {
    let begin = if is_postgres(readers) { postgres::SNAPSHOT } else { "BEGIN" };
    readers.begin_with(begin).await.map_err(unavailable)
}

impl Store {
    /// Whether an earlier release wrote the database, which it could not read after [`Self::open`].
    pub async fn needs_migration(data_dir: &Path, url: Option<&str>) -> Result<bool> {
        match locate(data_dir, url)? {
            Location::Sqlite(path) => Ok(path.exists() && sqlite::is_behind(&path).await?),
            Location::Postgres(url) => postgres::is_behind(url).await,
        }
    }

    pub async fn diagnose(&self) -> Result<Diagnosis> {
        let diagnosis = if self.is_shared() {
            postgres::diagnose(&self.readers).await
        } else {
            sqlite::diagnose(&self.readers).await
        };
        diagnosis.map_err(unavailable)
    }
}
