//! Opening the database, and all that is particular to SQLite.

use std::{fs::OpenOptions, os::unix::fs::OpenOptionsExt, path::Path, time::Duration};

use lockgate_core::{Code, Error, Result};
use sqlx::{Any, AnyPool, Executor, Transaction, any::AnyPoolOptions};
use url::Url;

use crate::{Store, batch::Batcher, memo::Memo, migrations, unavailable};

const READERS: u32 = 4;

const SETTINGS: &str = "PRAGMA busy_timeout = 5000; PRAGMA synchronous = FULL;
    PRAGMA foreign_keys = ON; PRAGMA temp_store = MEMORY";
/// 16 MiB of cache hold the inner index pages of a million commits, so that a new key costs one read. A
/// checkpoint, which syncs twice, comes after 32 MiB of log instead of 4.
const WRITER_SETTINGS: &str = "PRAGMA cache_size = -16384; PRAGMA wal_autocheckpoint = 8192";

impl Store {
    /// Opens the database at `url`, or else the one in `data_dir`, creating and migrating it as needed.
    pub async fn open(data_dir: &Path, url: Option<&str>) -> Result<Self> {
        let path = data_dir.join(url.map_or(Ok("lockgate.db"), sqlite_path)?);
        let cannot_open = |cause: &dyn std::fmt::Display| {
            Code::StoreUnavailable.because(format!("cannot open {}: {cause}", path.display()))
        };
        // SQLite gives its journal files the mode of the database. Closing a file drops this
        // process's locks on it, so one that exists is left alone.
        match OpenOptions::new().write(true).create_new(true).mode(0o600).open(&path) {
            Err(error) if error.kind() != std::io::ErrorKind::AlreadyExists => {
                return Err(cannot_open(&error));
            }
            _ => {}
        }
        let absolute = path.canonicalize().map_err(|error| cannot_open(&error))?;
        let file = Url::from_file_path(absolute).map_err(|()| cannot_open(&"not a file path"))?;
        let url = format!("sqlite://{}", file.path());

        sqlx::any::install_default_drivers();
        let writer = pool(&url, 1, &[SETTINGS, WRITER_SETTINGS])
            .await
            .map_err(|error| cannot_open(&error))?;
        migrate(&writer, &path).await.map_err(|error| cannot_open(&error))?;
        let readers =
            pool(&url, READERS, &[SETTINGS]).await.map_err(|error| cannot_open(&error))?;
        let access_version = Batcher::new(&readers);
        Ok(Self {
            commits: Batcher::new(&writer),
            key_uses: Batcher::new(&readers),
            build_actions: Batcher::new(&readers),
            callers: Memo::new(&access_version),
            modes: Memo::new(&access_version),
            wallet_pages: Memo::new(&access_version),
            access_version,
            readers,
            writer,
        })
    }

    pub async fn ready(&self) -> Result<()> {
        let probe = sqlx::query("SELECT 1 FROM accounts LIMIT 1");
        probe.fetch_all(&self.readers).await.map(drop).map_err(unavailable)
    }

    pub async fn close(&self) {
        self.readers.close().await;
        self.key_uses.close().await;
        self.build_actions.close().await;
        self.access_version.close().await;
        self.writer.close().await;
    }

    pub(crate) async fn begin(&self) -> Result<Transaction<'static, Any>> {
        begin(&self.writer).await
    }
}

/// Takes the write lock at once: a transaction that asks for it later can fail without waiting.
pub(crate) async fn begin(writer: &AnyPool) -> Result<Transaction<'static, Any>> {
    writer.begin_with("BEGIN IMMEDIATE").await.map_err(unavailable)
}

fn sqlite_path(url: &str) -> Result<&str> {
    let path = url.strip_prefix("sqlite://").or_else(|| url.strip_prefix("sqlite:"));
    path.filter(|path| !path.is_empty() && !path.contains('?') && *path != ":memory:")
        .ok_or_else(|| Error::invalid("database", "must be sqlite:PATH, a file without options"))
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
    lock.lock()?;
    writer.execute("PRAGMA journal_mode = WAL").await?;
    Ok(migrations::migrator(migrations::SQLITE).run(writer).await?)
}
