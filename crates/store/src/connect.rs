//! Opening the store, and the one way to write to it.

use std::{path::Path, sync::Arc};

use lockgate_core::{Clock, Code, Result};
use sqlx::{
    Any, Transaction,
    any::{AnyArguments, AnyRow},
    query::Query,
};

use crate::{
    Lock, Store,
    batch::Batcher,
    clock::SharedClock,
    dialect::{self, Pools},
    facts::{self, Fact},
    in_time,
    memo::Memo,
    unavailable,
};

impl Store {
    /// Opens the database at `url`, or else the one in `data_dir`, creating and migrating it as needed.
    pub async fn open(data_dir: &Path, url: Option<&str>, clock: Clock) -> Result<Self> {
        let pools = dialect::connect(data_dir, url).await?;
        let store = Self { clock: SharedClock::new(clock), ..Self::on(pools) };
        let cause = match store.fact(Fact::Closed).await?.as_deref() {
            None => {
                store
                    .clock
                    .follow(async { Ok(((), dialect::time(&store.readers).await?)) })
                    .await?;
                return store.upgrade_actions().await.map(|()| store);
            }
            Some(facts::BACKUP) => "this file is a backup; read it with `lockgate store restore`",
            Some(_) => "this store was moved to PostgreSQL; set `database` to that URL",
        };
        store.close().await;
        Err(Code::StoreUnavailable.at("database", cause))
    }

    pub(crate) fn on(Pools { readers, writer }: Pools) -> Self {
        let access_version = Batcher::new(&readers);
        Self {
            commits: Batcher::new(&writer),
            due_times: Batcher::new(&writer),
            key_uses: Batcher::new(&readers),
            build_actions: Batcher::new(&readers),
            callers: Memo::new(&access_version),
            sealing: Arc::default(),
            linked: Memo::new(&access_version),
            wallet_pages: Memo::new(&access_version),
            shared_keys: Memo::new(&access_version),
            subscriptions: [].into(),
            clock: SharedClock::new(Clock::system()),
            access_version,
            readers,
            writer,
        }
    }

    /// The one that it was opened with, set by the database's where that is shared.
    pub fn clock(&self) -> &Clock {
        &self.clock.shared
    }

    /// Whether it can be read, and written to.
    pub async fn ready(&self) -> Result<()> {
        let probe = sqlx::query("SELECT version FROM access_version");
        probe.fetch_one(&self.readers).await.map_err(unavailable)?;
        if self.is_shared() {
            self.begin(Lock::Global).await?.rollback().await.map_err(unavailable)?;
        }
        Ok(())
    }

    /// Whether replicas on other machines may be using it too.
    pub fn is_shared(&self) -> bool {
        dialect::is_postgres(&self.writer)
    }

    pub async fn close(&self) {
        self.readers.close().await;
        self.key_uses.close().await;
        self.build_actions.close().await;
        self.access_version.close().await;
        self.writer.close().await;
    }

    pub(crate) async fn begin(&self, lock: Lock) -> Result<Transaction<'static, Any>> {
        self.clock.follow(dialect::begin(&self.writer, lock)).await
    }

    /// Returns how many rows the statement changed.
    pub(crate) async fn write(
        &self,
        lock: Lock,
        statement: Query<'_, Any, AnyArguments>,
    ) -> Result<u64> {
        in_time(async {
            let mut transaction = self.begin(lock).await?;
            let done = statement.execute(&mut *transaction).await.map_err(unavailable)?;
            transaction.commit().await.map_err(unavailable)?;
            Ok(done.rows_affected())
        })
        .await
    }

    pub(crate) async fn write_returning(
        &self,
        lock: Lock,
        statement: Query<'_, Any, AnyArguments>,
    ) -> Result<Vec<AnyRow>> {
        in_time(async {
            let mut transaction = self.begin(lock).await?;
            let rows = statement.fetch_all(&mut *transaction).await.map_err(unavailable)?;
            transaction.commit().await.map_err(unavailable)?;
            Ok(rows)
        })
        .await
    }
}
