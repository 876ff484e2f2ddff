//! A store in one file, for the processes of one machine.

use std::{fs::OpenOptions, os::unix::fs::OpenOptionsExt, path::Path, time::Duration};

use lockgate_core::{Code, Error, Result};
use sqlx::{AnyConnection, AnyPool, AssertSqlSafe, Connection, Executor, any::AnyPoolOptions};
use tokio::task::spawn_blocking;
use url::Url;

use super::{Diagnosis, Pools};
use crate::migrations;

pub(crate) const FILE: &str = "lockgate.db";

const READERS: u32 = 4;

const SETTINGS: &str = "PRAGMA busy_timeout = 5000; PRAGMA synchronous = FULL;
    PRAGMA foreign_keys = ON; PRAGMA temp_store = MEMORY";
/// 16 MiB of cache hold the inner index pages of a million commits, so that a new key costs one read. A
/// checkpoint, which syncs twice, comes after 32 MiB of log instead of 4.
const WRITER_SETTINGS: &str = "PRAGMA cache_size = -16384; PRAGMA wal_autocheckpoint = 8192";

pub(crate) async fn connect(path: &Path) -> Result<Pools> {
    // SQLite gives its journal files the mode of the database. Closing a file drops this
    // process's locks on it, so one that exists is left alone.
    match OpenOptions::new().write(true).create_new(true).mode(0o600).open(path) {
        Err(error) if error.kind() != std::io::ErrorKind::AlreadyExists => {
            return Err(cannot_open(path, error));
        }
        _ => {}
    }
    let url = url_of(path)?;
    sqlx::any::install_default_drivers();
    let opened = async {
        let writer = pool(&url, 1, &[SETTINGS, WRITER_SETTINGS]).await?;
        migrate(&writer, path).await?;
        Ok::<_, sqlx::Error>(Pools { readers: pool(&url, READERS, &[SETTINGS]).await?, writer })
    };
    opened.await.map_err(|error| cannot_open(path, error))
}

pub(super) async fn is_behind(path: &Path) -> Result<bool> {
    let url = url_of(path)?;
    sqlx::any::install_default_drivers();
    let asked = async {
        migrations::is_behind(AnyConnection::connect(&url).await?, migrations::SQLITE).await
    };
    asked.await.map_err(|error| cannot_open(path, error))
}

fn url_of(path: &Path) -> Result<String> {
    let absolute = path.canonicalize().map_err(|error| cannot_open(path, error))?;
    let file = Url::from_file_path(absolute).map_err(|()| cannot_open(path, "not a file path"))?;
    Ok(format!("sqlite://{}", file.path()))
}

fn cannot_open(path: &Path, cause: impl std::fmt::Display) -> Error {
    Code::StoreUnavailable.because(format!("cannot open {}: {cause}", path.display()))
}

async fn pool(url: &str, size: u32, settings: &'static [&str]) -> sqlx::Result<AnyPool> {
    AnyPoolOptions::new()
        .max_connections(size)
        .acquire_timeout(Duration::from_secs(10))
        .test_before_acquire(false)
        .after_connect(move |connection, _| {
            Box::pin(async move {
                for pragmas in settings {
                    connection.execute(*pragmas).await?;
                }
                Ok(())
            })
        })
        .connect(url)
        .await
}

/// sqlx takes no migration lock on SQLite, and two processes may start at once.
async fn migrate(writer: &AnyPool, path: &Path) -> sqlx::Result<()> {
    let lock = path.with_added_extension("lock");
    let lock = OpenOptions::new().append(true).create(true).mode(0o600).open(lock)?;
    // Its holder may be a task of this thread, so the wait needs another.
    let locked = spawn_blocking(move || lock.lock().map(|()| lock));
    let _lock = locked.await.map_err(std::io::Error::from)??;
    writer.execute("PRAGMA journal_mode = WAL").await?;
    Ok(migrations::migrator(migrations::SQLITE).run(writer).await?)
}

/// Fails every later write and request of a process that has the file open.
pub(crate) async fn seal(connection: &mut AnyConnection, tables: &[&str]) -> sqlx::Result<()> {
    for table in tables {
        for change in ["INSERT", "UPDATE", "DELETE"] {
            let trigger = format!(
                "CREATE TRIGGER IF NOT EXISTS sealed_{table}_{change} BEFORE {change} ON {table}
                 BEGIN SELECT RAISE(ABORT, 'this store was moved to PostgreSQL'); END"
            );
            connection.execute(AssertSqlSafe(trigger)).await?;
        }
    }
    connection.execute("DELETE FROM access_version").await.map(drop)
}

pub(crate) async fn is_intact(pool: &AnyPool) -> bool {
    let check = sqlx::query_scalar::<_, String>("PRAGMA integrity_check(1)").fetch_one(pool).await;
    check.is_ok_and(|verdict| verdict == "ok")
}

pub(super) async fn diagnose(pool: &AnyPool) -> sqlx::Result<Diagnosis> {
    let engine = sqlx::query_scalar("SELECT 'SQLite ' || sqlite_version()").fetch_one(pool).await?;
    Ok(Diagnosis { engine, clock: None, is_unverified: false, faults: vec![] })
}
