//! Lets commits of one Build go one after another, so that all but the first find it recorded.
//!
//! This only saves simulations. The store's constraints are what make a Build execute once.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
    time::Duration,
};

use tokio::sync::{Mutex, OwnedMutexGuard};

/// Behind a stalled node, waiting in line would multiply its timeout.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(crate) struct CommitLines(parking_lot::Mutex<HashMap<String, Weak<Mutex<()>>>>);

impl CommitLines {
    pub async fn wait(&self, digest: &str) -> Option<OwnedMutexGuard<()>> {
        let line = {
            let mut lines = self.0.lock();
            lines.retain(|_, line| line.strong_count() > 0);
            let line = lines.get(digest).and_then(Weak::upgrade).unwrap_or_default();
            lines.insert(digest.to_owned(), Arc::downgrade(&line));
            line
        };
        tokio::time::timeout(PATIENCE, line.lock_owned()).await.ok()
    }
}
