//! Lets callers that want the same thing at the same time make one request. Nothing outlives its last caller.

use std::time::Instant;

use lockgate_core::{InUse, Result};
use tokio::sync::Mutex;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Share {
    /// A read that was under way when the caller came.
    UnderWay,
    /// Only a read that began after the caller came, and so is as fresh as its own would be.
    BegunLater,
}

pub struct Flights<K, V>(InUse<K, Line<V>>);

/// Held while reading.
type Line<V> = Mutex<Option<Landed<V>>>;

struct Landed<V> {
    began: Instant,
    ended: Instant,
    outcome: Result<V>,
}

impl<K, V> Default for Flights<K, V> {
    fn default() -> Self {
        Self(InUse::default())
    }
}

impl<K: Ord, V: Clone> Flights<K, V> {
    pub async fn read(
        &self,
        key: K,
        share: Share,
        read: impl Future<Output = Result<V>>,
    ) -> Result<V> {
        let asked = Instant::now();
        let line = self.0.get(key, Line::default);
        let mut last = line.lock().await;
        if let Some(Landed { began, ended, outcome }) = &*last {
            // Behind a node that is down, each would otherwise wait for a failure of its own.
            let takes_under_way = share == Share::UnderWay || outcome.is_err();
            if asked <= *if takes_under_way { ended } else { began } {
                return outcome.clone();
            }
        }
        let began = Instant::now();
        let outcome = read.await;
        last.insert(Landed { began, ended: Instant::now(), outcome }).outcome.clone()
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    /// The number of the read that each of several callers gets, when all come during the first one's read.
    async fn reads_for(callers: &[(&str, Share)]) -> Vec<u32> {
        let (flights, count) = (Flights::default(), Cell::new(0));
        let read = || async {
            let number = count.replace(count.get() + 1);
            tokio::time::sleep(std::time::Duration::from_millis(1)).await;
            Ok(number)
        };
        let calls = callers.iter().map(|(key, share)| flights.read(key, *share, read()));
        let numbers = futures::future::try_join_all(calls).await.unwrap();
        let later = flights.read(&callers[0].0, Share::UnderWay, read()).await.unwrap();
        assert!(!numbers.contains(&later));
        numbers
    }

    #[tokio::test]
    async fn a_read_is_shared_only_as_far_as_each_caller_allows() {
        use Share::*;
        assert_eq!(
            reads_for(&[("a", UnderWay), ("a", UnderWay), ("b", UnderWay)]).await,
            [0, 0, 1]
        );
        assert_eq!(reads_for(&[("a", BegunLater); 3]).await, [0, 1, 1]);
    }
}
