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

/// Transactions of commits that are under way at a time on PostgreSQL. The other writers have the rest of the pool.
const COMMIT_LINES: usize = 4;

impl Store {
    /// Opens the database at `url`, or else the one in `data_dir`, creating and migrating it as needed.
    pub async fn open(data_dir: &Path, url: Option<&str>, clock: Clock) -> Result<Self> {
        let pools = dialect::connect(data_dir, url).await?;
        let store = Self { clock: SharedClock::new(clock), ..Self::on(pools) };
        let cause = match store.fact(Fact::Closed).await?.as_deref() {
            None => {
                store.set_clock().await?;
                store.upgrade_actions().await?;
                store.book_earlier_actions().await?;
                return store.open_ledgers().await.map(|()| store);
            }
            Some(facts::BACKUP) => "this file is a backup; read it with `lockgate store restore`",
            Some(_) => "this store was moved to PostgreSQL; set `database` to that URL",
        };
        store.close().await;
        Err(Code::StoreUnavailable.at("database", cause))
    }

    pub(crate) fn on(Pools { readers, writer }: Pools) -> Self {
        let lines = if dialect::is_postgres(&writer) { COMMIT_LINES } else { 1 };
        let access_version = Batcher::new(&readers);
        Self {
            commits: (0..lines).map(|_| Batcher::new(&writer)).collect(),
            refusals: Batcher::new(&writer),
            policies: Batcher::new(&readers),
            changing: Arc::default(),
            failures_outlived: Arc::default(),
            due_times: Batcher::new(&writer),
            key_uses: Batcher::new(&readers),
            build_actions: Batcher::new(&readers),
            callers: Memo::new(&access_version),
            sealing: Arc::default(),
            uses: Arc::default(),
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

    /// Makes up for what this machine's clock has gained or lost.
    pub async fn set_clock(&self) -> Result<()> {
        if !self.is_shared() {
            return Ok(());
        }
        in_time(async {
            self.clock.follow(&mut *self.readers.acquire().await.map_err(unavailable)?).await
        })
        .await
    }

    /// Whether replicas on other machines may be using it too.
    pub fn is_shared(&self) -> bool {
        dialect::is_postgres(&self.writer)
    }

    pub async fn close(&self) {
        self.readers.close().await;
        self.key_uses.close().await;
        self.policies.close().await;
        self.build_actions.close().await;
        self.access_version.close().await;
        self.writer.close().await;
    }

    pub(crate) async fn begin(&self, lock: Lock<'_>) -> Result<Transaction<'static, Any>> {
        dialect::begin(&self.writer, &[lock]).await
    }

    /// Returns how many rows the statement changed.
    pub(crate) async fn write(
        &self,
        lock: Lock<'_>,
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
        lock: Lock<'_>,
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
