//! Where SQLite and PostgreSQL differ. On both, one transaction writes at a time and sees all that came before it,
//! so a check and the write that follows it cannot be parted, and sequences appear in their order.

pub(crate) mod postgres;
pub(crate) mod sqlite;

use std::path::{Path, PathBuf};

use lockgate_core::{Address, Error, Millis, Result};
use sqlx::{Any, AnyPool, Transaction};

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

/// What a transaction depends on, and so must keep from changing. For now every scope is the one write lock.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Lock {
    /// Its policy, charges, queue and Actions.
    Wallet(Address),
    /// Its turns and events.
    Conversation,
    /// Its tokens, keys, counts and audit entries.
    Account,
    Global,
}

/// Takes the lock at once. A database server also tells its time then, in Unix milliseconds.
pub(crate) async fn begin(
    writer: &AnyPool,
    lock: Lock,
) -> Result<(Transaction<'static, Any>, Option<i64>)> {
    let begun = match lock {
        Lock::Wallet(_wallet) => begin_alone(writer),
        Lock::Conversation | Lock::Account | Lock::Global => begin_alone(writer),
    };
    begun.await.map_err(unavailable)
}

async fn begin_alone(writer: &AnyPool) -> sqlx::Result<(Transaction<'static, Any>, Option<i64>)> {
    match is_postgres(writer) {
        true => postgres::begin(writer).await,
        false => Ok((writer.begin_with("BEGIN IMMEDIATE").await?, None)),
    }
}

/// A database server's time, in Unix milliseconds.
pub(crate) async fn time(readers: &AnyPool) -> Result<Option<i64>> {
    match is_postgres(readers) {
        true => sqlx::query_scalar(postgres::TIME).fetch_one(readers).await.map_err(unavailable),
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
