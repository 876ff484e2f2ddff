//! A provider's rate limit.

use std::{sync::Mutex, time::Instant};

/// So many units in each span of so many seconds.
pub struct Window {
    units: usize,
    seconds: u64,
    began: Instant,
    /// The number of the current span, and what was used in it.
    used: Mutex<(u64, usize)>,
}

impl Window {
    pub fn new(units: usize, seconds: u64) -> Self {
        Self { units, seconds, began: Instant::now(), used: Mutex::default() }
    }

    /// Counts the units if they fit.
    pub fn refuses(&self, units: usize) -> bool {
        let mut used = self.used.lock().unwrap();
        let span = self.began.elapsed().as_secs() / self.seconds;
        let total = units + if used.0 == span { used.1 } else { 0 };
        if total <= self.units {
            *used = (span, total);
        }
        total > self.units
    }

    pub fn seconds_left(&self) -> u64 {
        self.seconds - self.began.elapsed().as_secs() % self.seconds
    }
}
