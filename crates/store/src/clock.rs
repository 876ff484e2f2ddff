//! The time by which replicas decide and lease. On PostgreSQL it is the database's, so their own clocks may differ.

use std::sync::{
    Arc,
    atomic::{AtomicI64, Ordering::Relaxed},
};

use lockgate_core::{Clock, Millis, Result};
use sqlx::AnyConnection;

use crate::dialect;

#[derive(Clone)]
pub(crate) struct SharedClock {
    local: Clock,
    /// How many milliseconds the database is ahead.
    offset: Arc<AtomicI64>,
    pub shared: Clock,
}

impl SharedClock {
    pub fn new(local: Clock) -> Self {
        let offset = Arc::new(AtomicI64::new(0));
        let (own, ahead) = (local.clone(), Arc::clone(&offset));
        let shared =
            Clock::new(move || Millis(own.millis().0.saturating_add_signed(ahead.load(Relaxed))));
        Self { local, offset, shared }
    }

    /// Reads the database's clock. Ours moves as little as will agree with that reading.
    pub async fn follow(&self, connection: &mut AnyConnection) -> Result<()> {
        let asked = self.local.millis().0.cast_signed();
        let reading = dialect::time(connection).await?;
        if let Some(reading) = reading {
            let (least, most) = (reading - self.local.millis().0.cast_signed(), reading - asked);
            self.offset.store(self.offset.load(Relaxed).min(most).max(least), Relaxed);
        }
        Ok(())
    }
}
