//! The highest block or slot that a payment has relied on. An answer from before it is a lagging node's.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// Longer than a usable node lags. After it, a shorter chain has been reorganised or reset.
const TRUST: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Floor(Mutex<Option<(u64, Instant)>>);

impl Floor {
    /// Zero once it has not been raised for a while.
    pub fn get(&self) -> u64 {
        trusted(*self.0.lock())
    }

    /// Raising it to where it stands makes it last longer.
    pub fn raise(&self, to: u64) {
        let mut floor = self.0.lock();
        if to >= trusted(*floor) {
            *floor = Some((to, Instant::now()));
        }
    }
}

fn trusted(floor: Option<(u64, Instant)>) -> u64 {
    floor.filter(|(_, raised)| raised.elapsed() < TRUST).map_or(0, |(height, _)| height)
}
