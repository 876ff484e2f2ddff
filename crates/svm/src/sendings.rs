//! Spaces out the repeats of a transaction. A node that took one passes it on again every two seconds by itself, and
//! a plan may allow one send a second, which new payments need more.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use lockgate_core::submission::Reception;
use parking_lot::Mutex;

/// A repeat waits this long, and then for a second in which nothing else was sent.
const SOONEST: Duration = Duration::from_secs(2);
const QUIET: Duration = Duration::from_secs(1);
/// By then it goes however busy we are.
const LATEST: Duration = Duration::from_secs(8);

/// By signature, the sendings of the last [`LATEST`] that a node answered.
#[derive(Default)]
pub struct Sendings(Mutex<HashMap<String, (Instant, Reception)>>);

impl Sendings {
    /// What the node last said of the transaction, if it is too soon to send it again.
    pub fn too_soon(&self, id: &str, now: Instant) -> Option<Reception> {
        let sent = self.0.lock();
        let (at, reception) = sent.get(id)?;
        let is_busy = || sent.values().any(|(at, _)| now < *at + QUIET);
        (now < *at + SOONEST || (now < *at + LATEST && is_busy())).then(|| reception.clone())
    }

    pub fn note(&self, id: &str, reception: Reception, now: Instant) {
        let mut sent = self.0.lock();
        sent.retain(|_, (at, _)| now < *at + LATEST);
        sent.insert(id.to_owned(), (now, reception));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repeat_gives_way_to_other_sendings_but_not_for_ever() {
        let (sendings, start) = (Sendings::default(), Instant::now());
        let at = |millis| start + Duration::from_millis(millis);
        let refusal = Reception::Refused("no".into());
        sendings.note("a", refusal.clone(), start);
        assert_eq!(sendings.too_soon("new", start), None);
        assert_eq!(sendings.too_soon("a", at(1_900)), Some(refusal.clone()));
        assert_eq!(sendings.too_soon("a", at(2_000)), None);

        sendings.note("b", Reception::Taken, at(7_500));
        assert_eq!(sendings.too_soon("a", at(7_900)), Some(refusal));
        assert_eq!(sendings.too_soon("a", at(8_000)), None);
    }
}
