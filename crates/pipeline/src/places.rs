//! Taking turns at a few places, without holding a task while one waits.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::{Semaphore, SemaphorePermit};

/// Whoever has not asked again in this time has left the line.
const KEPT: Duration = Duration::from_secs(60);

pub(crate) struct Places<T> {
    free: Semaphore,
    /// Each with when it last asked.
    line: Mutex<Vec<(T, Instant)>>,
}

impl<T: PartialEq> Places<T> {
    pub fn new(places: usize) -> Self {
        Self { free: Semaphore::new(places), line: Mutex::default() }
    }

    /// Whoever is refused keeps a place in the line, ahead of those who have had their turn.
    pub fn take(&self, who: T, now: Instant) -> Option<SemaphorePermit<'_>> {
        let mut line = self.line.lock();
        line.retain(|(_, asked)| now.duration_since(*asked) < KEPT);
        let position = line.iter().position(|(other, _)| *other == who).unwrap_or_else(|| {
            line.push((who, now));
            line.len() - 1
        });
        if position >= self.free.available_permits() {
            line[position].1 = now;
            return None;
        }
        line.remove(position);
        self.free.try_acquire().ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_place_that_comes_free_is_kept_for_the_longest_waiting_until_it_leaves() {
        let (places, now) = (Places::new(1), Instant::now());
        let first = places.take('a', now).unwrap();
        assert!(places.take('b', now).is_none() && places.take('c', now).is_none());
        drop(first);
        assert!(places.take('a', now).is_none() && places.take('c', now).is_none());
        assert!(places.take('b', now).is_some());

        assert!(places.take('a', now + KEPT / 2).is_none());
        assert!(places.take('a', now + KEPT).is_some());
    }
}
