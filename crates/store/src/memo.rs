//! Tokens and wallets, which every request reads, remembered for as long as none of them has changed.
//!
//! Every use first asks the database for `access_version`, which triggers raise with each change. So a
//! revocation by any process holds from the next request, and no answer is trusted for a length of time.

use std::{collections::HashMap, hash::Hash, sync::Arc};

use lockgate_core::Result;
use parking_lot::Mutex;

use crate::{
    batch::{Batcher, Job, Link},
    unavailable,
};

pub(crate) const ENTRIES: usize = 1024;

pub(crate) struct AccessVersion;

impl Job for AccessVersion {
    type Answer = i64;

    async fn run_all(link: &mut Link, jobs: &[Self]) -> Result<Vec<i64>> {
        let select = sqlx::query_scalar("SELECT version FROM access_version");
        let version = select.fetch_one(link.connection().await?).await.map_err(unavailable)?;
        Ok(vec![version; jobs.len()])
    }
}

/// Only for what is read from `tokens`, `wallets` or the shared keys alone.
pub(crate) struct Memo<Key, Value> {
    version: Arc<Batcher<AccessVersion>>,
    /// Each with a version that was read before it was.
    entries: Mutex<HashMap<Key, (i64, Value)>>,
}

impl<Key: Eq + Hash, Value: Clone> Memo<Key, Value> {
    pub fn new(version: &Arc<Batcher<AccessVersion>>) -> Arc<Self> {
        Arc::new(Self { version: Arc::clone(version), entries: Mutex::default() })
    }

    /// What `read` would return now. An error is not remembered.
    pub async fn get(&self, key: Key, read: impl Future<Output = Result<Value>>) -> Result<Value> {
        let version = self.version.run(AccessVersion).await?;
        if let Some((_, value)) = self.entries.lock().get(&key).filter(|(of, _)| *of == version) {
            return Ok(value.clone());
        }
        let value = read.await?;
        let mut entries = self.entries.lock();
        if entries.len() >= ENTRIES {
            entries.clear();
        }
        entries.insert(key, (version, value.clone()));
        Ok(value)
    }
}
