//! Removes old records while the server runs.

use std::{num::NonZeroU32, sync::Arc, time::Duration};

use lockgate_pipeline::Pipeline;
use lockgate_store::Store;

const EVERY: Duration = Duration::from_secs(60 * 60);

/// Runs until the pipeline stops.
pub async fn enforce(pipeline: Arc<Pipeline>, store: Store, days: NonZeroU32) {
    let sweeps = async {
        loop {
            let now = store.clock().now();
            let before = now - u64::from(days.get()) * 24 * 60 * 60;
            // The store has logged its error.
            if let Ok(pruned) = store.prune(before, now).await {
                tracing::info!(pruned.builds, pruned.conversations, "old records removed");
            }
            tokio::time::sleep(EVERY).await;
        }
    };
    tokio::select! {
        () = pipeline.stopped() => {}
        () = sweeps => {}
    }
}
