//! Signing the audit log as it grows.

use std::time::Duration;

use lockgate_core::Result;
use lockgate_store::Store;

use crate::{KeySource, Pipeline};

const EVERY: Duration = Duration::from_secs(1);

/// Seals every entry that has been written by now.
pub async fn seal_audit(store: &Store, keys: &dyn KeySource) -> Result<()> {
    let mut progress = store.audit_progress().await?;
    let end = progress.written;
    while progress.linked < end.min(progress.written) {
        store.seal_audit(keys.current(), store.clock().now()).await?;
        progress = store.audit_progress().await?;
    }
    Ok(())
}

impl Pipeline {
    pub async fn seal_audit(&self) -> Result<()> {
        seal_audit(&self.store, &*self.keys).await
    }

    pub(crate) async fn keep_sealing_audit(&self) {
        loop {
            if let Err(error) = self.seal_audit().await {
                tracing::warn!(%error, "the audit log cannot be signed yet");
            }
            tokio::time::sleep(EVERY).await;
        }
    }
}
