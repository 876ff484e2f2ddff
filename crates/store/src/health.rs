//! Whether the store can do its work.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use lockgate_core::{Result, random_id};

use crate::{Lock, Store, unavailable};

/// Replicas that probe at once then seldom wait for each other.
const PROBE_ROWS: i64 = 16;
/// Of about 32 random characters each, and together more than a commit writes.
const LARGE_PROBE: usize = 8192;

static HAS_FAILED: AtomicBool = AtomicBool::new(false);

pub(crate) fn note_failure() {
    HAS_FAILED.store(true, Relaxed);
}

impl Store {
    /// Reads, and writes for real. A full disk may still have room for a word, so after any failure it writes more.
    pub async fn ready(&self) -> Result<()> {
        let probe = sqlx::query("SELECT version FROM access_version");
        probe.fetch_one(&self.readers).await.map_err(unavailable)?;
        let words = if HAS_FAILED.swap(false, Relaxed) { LARGE_PROBE } else { 1 };
        let filler = String::from_iter((0..words).map(|_| random_id("")));
        let write = sqlx::query(
            "INSERT INTO probes (id, filler) VALUES ($1, $2) ON CONFLICT (id) DO UPDATE SET filler = $2",
        );
        let write = write.bind(rand::random_range(0..PROBE_ROWS)).bind(filler);
        self.write(Lock::Rows, write).await.map(drop)
    }
}
