//! Backing a store up, restoring one, and moving one from SQLite. A backup is a SQLite file, whatever it is of.

use std::{
    fs::{File, OpenOptions},
    os::unix::fs::OpenOptionsExt,
    path::Path,
};

use lockgate_core::{Code, Error, Result, Timestamp};
use sqlx::{AnyConnection, Executor};
use tempfile::TempDir;

use crate::{
    Copied, Lock, Precautions, Store, bookings, copy,
    dialect::{self, sqlite},
    facts::{BACKUP, Fact, MOVED},
    ledgers, restored, unavailable, upgrade,
};

/// A SQLite file that is to be read into an empty store.
pub struct Source {
    pub(crate) store: Store,
    _scratch: Option<TempDir>,
}

fn cannot(what: &str, path: &Path) -> impl Fn(std::io::Error) -> Error {
    let what = format!("cannot {what} {}", path.display());
    move |cause| Code::StoreUnavailable.because(format!("{what}: {cause}"))
}

async fn require_open(connection: &mut AnyConnection) -> Result<()> {
    if Fact::Closed.read(connection).await?.is_some() {
        let cause = "it is a backup, or was moved before; use `lockgate store restore`";
        return Err(Error::invalid("from", cause));
    }
    Ok(())
}

impl Source {
    /// Works on a copy in `scratch`, since a backup by an earlier release has to be migrated.
    pub async fn backup(file: &Path, scratch: &Path) -> Result<Self> {
        let mut original = File::open(file).map_err(cannot("read", file))?;
        let directory = TempDir::new_in(scratch).map_err(cannot("write to", scratch))?;
        let path = directory.path().join(sqlite::FILE);
        OpenOptions::new()
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(&path)
            .and_then(|mut copy| std::io::copy(&mut original, &mut copy))
            .map_err(cannot("copy", file))?;
        let refusal = |cause: &str| Error::invalid("backup", format!("{} {cause}", file.display()));
        let pools = sqlite::connect(&path).await;
        let pools = pools.map_err(|_| refusal("is damaged, of a later release, or no backup"))?;
        if !sqlite::is_intact(&pools.readers).await {
            return Err(refusal("is damaged"));
        }
        let store = Store::on(pools);
        if store.fact(Fact::Closed).await?.is_none() {
            return Err(refusal("was not written by `lockgate store backup`"));
        }
        Ok(Self { store, _scratch: Some(directory) })
    }

    /// A store that servers have run on.
    pub async fn sqlite(file: &Path) -> Result<Self> {
        file.metadata().map_err(cannot("read", file))?;
        let store = Store::on(sqlite::connect(file).await?);
        require_open(&mut *store.readers.acquire().await.map_err(unavailable)?).await?;
        Ok(Self { store, _scratch: None })
    }

    /// A backup has their public halves. One by an earlier release has them whole.
    pub async fn attestation_keys(&self) -> Result<Option<String>> {
        self.store.fact(Fact::AttestationKeys).await
    }
}

impl Store {
    /// Servers may be running. The file appears only when it is whole, and replaces none.
    /// `public_keys` is awaited after the copy, so that it has every key that signed something in it.
    pub async fn back_up(
        &self,
        file: &Path,
        public_keys: impl Future<Output = Result<String>>,
    ) -> Result<Copied> {
        if file.exists() {
            return Err(Error::invalid(
                "backup",
                format!("{} exists; name another", file.display()),
            ));
        }
        let folder = std::path::absolute(file).map_err(cannot("write", file))?.with_file_name("");
        let scratch = TempDir::new_in(&folder).map_err(cannot("write", file))?;
        let draft = scratch.path().join(sqlite::FILE);
        let backup = Self::on(sqlite::connect(&draft).await?);

        let (mut from, mut to) =
            (dialect::snapshot(&self.readers).await?, backup.begin(Lock::Global).await?);
        let copied = copy::all(&mut from, &mut to).await?;
        Fact::AttestationKeys.write(&mut to, &public_keys.await?).await?;
        Fact::Closed.write(&mut to, BACKUP).await?;
        to.commit().await.map_err(unavailable)?;
        backup.readers.close().await;
        // Leaving that mode puts the log into the file, and fails where closing would not tell.
        backup.writer.execute("PRAGMA journal_mode = DELETE").await.map_err(unavailable)?;
        backup.close().await;

        let draft = tempfile::TempPath::try_from_path(draft).map_err(cannot("write", file))?;
        draft.persist_noclobber(file).map_err(|failed| cannot("write", file)(failed.error))?;
        File::open(&folder).and_then(|folder| folder.sync_all()).map_err(cannot("write", file))?;
        Ok(copied)
    }

    pub async fn require_empty(&self) -> Result<()> {
        copy::require_empty(&mut *self.readers.acquire().await.map_err(unavailable)?).await
    }

    pub async fn require_used(&self) -> Result<()> {
        copy::require_used(&mut *self.readers.acquire().await.map_err(unavailable)?).await
    }

    /// Fills this empty store, and [takes precautions](Self::mark_restored) in the same transaction.
    pub async fn restore(&self, backup: &Source, now: Timestamp) -> Result<(Copied, Precautions)> {
        let mut from = dialect::snapshot(&backup.store.readers).await?;
        let mut to = self.begin(Lock::Global).await?;
        let copied = copy::all(&mut from, &mut to).await?;
        upgrade::all_actions(&mut to).await?;
        bookings::book_all(&mut to).await?;
        let precautions = restored::take_precautions(&mut to, &self.subscriptions, now).await?;
        self.commit_withdrawing(to, None, now).await.map(|()| (copied, precautions))
    }

    /// Fills this empty store and seals the source, so that no Action can be sent from both.
    pub async fn move_in(&self, Source { store: source, .. }: &Source) -> Result<Copied> {
        let (mut from, mut to) =
            (source.begin(Lock::Global).await?, self.begin(Lock::Global).await?);
        require_open(&mut from).await?;
        let copied = copy::all(&mut from, &mut to).await?;
        upgrade::all_actions(&mut to).await?;
        bookings::book_all(&mut to).await?;
        ledgers::open_missing(&mut to).await?;
        if let Some(time) = Fact::RestoredAt.read(&mut from).await? {
            Fact::RestoredAt.write(&mut to, &time).await?;
        }
        Fact::Closed.write(&mut from, MOVED).await?;
        sqlite::seal(&mut from, copy::TABLES).await.map_err(unavailable)?;
        // In this order, a failure between the two leaves no store to run on, and never two.
        from.commit().await.map_err(unavailable)?;
        // `restore` reads the one file, and not its log.
        source.writer.execute("PRAGMA wal_checkpoint(TRUNCATE)").await.map_err(unavailable)?;
        to.commit().await.map_err(unavailable)?;
        Ok(copied)
    }
}
