//! What a node has shown of its plan. All of it is forgotten in time, since plans and backends change.

use std::{collections::BTreeMap, time::Instant};

use crate::{
    NodeError,
    limits::{BATCH_CALLS, BATCH_RECOVERY, LACK_FIRST_REMEMBERED, LACK_REMEMBERED},
};

#[derive(Default)]
pub(crate) struct Habits {
    lowered_batch: Option<(Instant, usize)>,
    lacking: BTreeMap<&'static str, Lack>,
    /// Methods over which it has refused a whole batch.
    spoilers: BTreeMap<&'static str, Instant>,
}

struct Lack {
    error: NodeError,
    since: Instant,
    until: Instant,
}

impl Habits {
    pub(crate) fn batch_size(&self, now: Instant) -> usize {
        let Some((since, size)) = self.lowered_batch else { return BATCH_CALLS };
        let doublings = now.duration_since(since).as_secs() / BATCH_RECOVERY.as_secs();
        (size << doublings.min(8)).min(BATCH_CALLS)
    }

    /// Returns whether that is lower than it was.
    pub(crate) fn lower_batch_size(&mut self, size: usize, now: Instant) -> bool {
        let is_lower = size < self.batch_size(now);
        if is_lower {
            self.lowered_batch = Some((now, size.max(1)));
        }
        is_lower
    }

    /// It is believed for as long again as it has lasted, since a first refusal may be one backend's.
    pub(crate) fn note_lack(&mut self, method: &'static str, error: &NodeError, now: Instant) {
        let since = self.lacking.get(method).map_or(now, |lack| lack.since);
        let until = now + (now - since).clamp(LACK_FIRST_REMEMBERED, LACK_REMEMBERED);
        self.lacking.insert(method, Lack { error: error.clone(), since, until });
    }

    pub(crate) fn note_answer(&mut self, method: &str) {
        self.lacking.remove(method);
    }

    pub(crate) fn lack(&self, method: &str, now: Instant) -> Option<NodeError> {
        self.lacking.get(method).filter(|lack| now < lack.until).map(|lack| lack.error.clone())
    }

    pub(crate) fn note_spoiler(&mut self, method: &'static str, now: Instant) {
        self.spoilers.insert(method, now);
    }

    pub(crate) fn spoils_batches(&self, method: &str, now: Instant) -> bool {
        self.spoilers.get(method).is_some_and(|since| now < *since + LACK_REMEMBERED)
    }
}
