//! Whether the store can do its work.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use lockgate_core::{Result, random_id};

use crate::{Lock, Store, unavailable};

/// Replicas that probe at once then seldom wait for each other.
const PROBE_ROWS: i64 = 16;
/// Of about 32 random characters each, and together more than a commit writes.
const LARGE_PROBE: usize = 8192;

/// A start counts as one, since the process before may have met a full disk.
static FAILURES: AtomicU64 = AtomicU64::new(1);

pub(crate) fn note_failure() {
    FAILURES.fetch_add(1, Relaxed);
}

impl Store {
    /// Reads, and writes for real. A full disk may still have room for a word, so after any failure it writes more.
    pub async fn ready(&self) -> Result<()> {
        let probe = sqlx::query("SELECT version FROM access_version");
        probe.fetch_one(&self.readers).await.map_err(unavailable)?;
        let (row, failures) = (rand::random_range(0..PROBE_ROWS), FAILURES.load(Relaxed));
        if failures > self.failures_outlived.load(Relaxed) {
            self.write_probe(row, LARGE_PROBE).await?;
            self.failures_outlived.fetch_max(failures, Relaxed);
        }
        // This also gives back the room of the large one, which the next would otherwise find.
        self.write_probe(row, 1).await
    }

    async fn write_probe(&self, row: i64, words: usize) -> Result<()> {
        let filler = String::from_iter((0..words).map(|_| random_id("")));
        let write = sqlx::query(
            "INSERT INTO probes (id, filler) VALUES ($1, $2) ON CONFLICT (id) DO UPDATE SET filler = $2",
        );
        self.write(Lock::Rows, write.bind(row).bind(filler)).await.map(drop)
    }
}
