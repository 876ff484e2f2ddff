//! One watcher for each chain, which reads the head and finality while an Action waits for them, and wakes it.
//!
//! The list of who waits only spares work. Each Action on it is also due in the store, where any process finds it.

use std::{
    collections::{BTreeMap, HashMap},
    time::Duration,
};

use lockgate_core::{
    ActionId, Chain, Millis, Result,
    action::{ActionRecord, Inclusion, Leg, Seen, Sighting},
    family::{News, Watcher},
};
use parking_lot::Mutex;

use crate::Pipeline;

/// How soon another process takes over a mined Action. While this one lives, that look asks no node.
const TAKEOVER: Duration = Duration::from_secs(30);
/// Then a mined Action is observed, whatever the watcher says.
const LONGEST_QUIET: Duration = Duration::from_secs(10 * 60);
const SLOWEST_READING: Duration = Duration::from_secs(12);
const TICK: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(crate) struct Watchlist(Mutex<BTreeMap<Chain, Waiters>>);

#[derive(Default)]
struct Waiters {
    by_id: HashMap<ActionId, Waiter>,
    last_joined: Millis,
}

struct Waiter {
    /// As they were observed. Any others are news.
    sightings: Vec<Sighting>,
    awaited: Awaited,
    /// Before they were observed.
    known: News,
    quiet_until: Millis,
}

#[derive(Clone, Copy, Default)]
struct Awaited {
    /// A transaction is in the node's pool.
    next_block: bool,
    /// The lowest block that has a leg and is not final.
    finality_of: Option<u64>,
}

fn sightings(record: &ActionRecord) -> impl Iterator<Item = &Sighting> {
    record.legs().iter().flat_map(|leg| &leg.sightings)
}

impl Awaited {
    /// `None` if anything but a block can move it, such as a transaction that the node lacks.
    fn by(record: &ActionRecord) -> Option<Self> {
        let (mut awaited, is_open) = (None, record.state().is_open());
        for leg in record.legs().iter().filter(|leg| is_open && leg.is_in_flight()) {
            let awaited: &mut Self = awaited.get_or_insert_default();
            match leg.best()?.seen {
                Seen::Pending if leg.to_send().is_empty() => awaited.next_block = true,
                Seen::Included(Inclusion { block, block_hash: Some(_), .. }) => {
                    awaited.finality_of =
                        Some(awaited.finality_of.map_or(block, |low| low.min(block)));
                }
                _ => return None,
            }
        }
        awaited
    }
}

impl Waiter {
    fn is_woken_by(&self, news: &News) -> bool {
        self.awaited.next_block && news.heads != self.known.heads
            || news.reorganisations != self.known.reorganisations
            || self.awaited.finality_of.is_some_and(|block| Some(block) <= news.final_block)
    }
}

impl Watchlist {
    /// Takes in what was just observed, with what was `known` of the chain before that.
    pub fn note(&self, record: &ActionRecord, known: News, now: Millis) {
        match Awaited::by(record) {
            Some(awaited) => self.put(record, awaited, known, now),
            None => self.forget(record),
        }
    }

    /// Takes a node's word that it has pooled the Action's one transaction, which spares looking before the next block.
    pub fn note_taken(&self, record: &ActionRecord, known: News, now: Millis) {
        if sightings(record).count() == 1 {
            self.put(record, Awaited { next_block: true, finality_of: None }, known, now);
        }
    }

    fn put(&self, record: &ActionRecord, awaited: Awaited, known: News, now: Millis) {
        // A pool may drop a transaction, and a fee may need raising, with no block to tell of it.
        let quiet = if awaited.next_block { known.block_time * 5 / 4 } else { LONGEST_QUIET };
        let sightings = sightings(record).cloned().collect();
        let mut chains = self.0.lock();
        let waiters = chains.entry(record.chain()).or_default();
        let waiter = Waiter { sightings, awaited, known, quiet_until: now + quiet };
        waiters.by_id.insert(record.id().clone(), waiter);
        waiters.last_joined = now;
    }

    pub fn forget(&self, record: &ActionRecord) {
        if let Some(waiters) = self.0.lock().get_mut(&record.chain()) {
            waiters.by_id.remove(record.id());
        }
    }

    fn quiet_until(&self, record: &ActionRecord) -> Option<Millis> {
        let chains = self.0.lock();
        let waiter = chains.get(&record.chain())?.by_id.get(record.id())?;
        sightings(record).eq(&waiter.sightings).then_some(waiter.quiet_until)
    }

    /// Whether observing it now would most likely show the same.
    pub fn is_quiet(&self, record: &ActionRecord, now: Millis) -> bool {
        self.quiet_until(record).is_some_and(|until| now < until)
    }

    /// When to look at it unless it is woken. `None` if it is not watched, or has a block that is yet to be measured.
    pub fn next_look(&self, record: &ActionRecord, now: Millis) -> Option<Millis> {
        let is_measured = |mined: &Inclusion| {
            record.blocks().iter().any(|block| Some(&block.hash) == mined.block_hash.as_ref())
        };
        let mut mined = record.legs().iter().filter_map(Leg::inclusion);
        let until = self.quiet_until(record).filter(|_| mined.all(is_measured))?;
        Some(until.min(now + TAKEOVER))
    }

    /// Whether finality is wanted, if a reading is due at all. The longer nothing happens, the rarer they are.
    fn reading_due(
        &self,
        chain: Chain,
        block_time: Duration,
        [last, now]: [Millis; 2],
    ) -> Option<bool> {
        let chains = self.0.lock();
        let waiters = chains.get(&chain).filter(|waiters| !waiters.by_id.is_empty())?;
        let mut awaited = waiters.by_id.values().map(|waiter| waiter.awaited);
        let waited = now.since(waiters.last_joined);
        let pause = match awaited.clone().any(|awaited| awaited.next_block) {
            // A chain that mines on demand does so at once, however long its last block took.
            true => (waited / 2).max(2 * TICK).min(block_time / 4),
            false => (waited / 8).clamp(block_time, SLOWEST_READING),
        };
        (now >= last + pause || now < last)
            .then(|| awaited.any(|awaited| awaited.finality_of.is_some()))
    }

    /// Takes off the list those for whom this is news, and those that some other process has taken over.
    fn take_woken(&self, chain: Chain, news: &News, now: Millis) -> Vec<ActionId> {
        let mut chains = self.0.lock();
        let waiters = &mut chains.entry(chain).or_default().by_id;
        waiters.retain(|_, waiter| now < waiter.quiet_until + TAKEOVER);
        waiters.extract_if(|_, waiter| waiter.is_woken_by(news)).map(|(id, _)| id).collect()
    }
}

impl Pipeline {
    /// `None` for a chain without a watcher.
    pub(crate) fn last_news(&self, chain: Chain) -> Option<News> {
        Some(self.watcher(chain)?.last_news())
    }

    fn watcher(&self, chain: Chain) -> Option<&dyn Watcher> {
        self.family(chain.family()).ok()?.watcher(chain)
    }

    pub(crate) async fn keep_watching(&self, chain: Chain) {
        let Some(watcher) = self.watcher(chain) else { return };
        let mut last = Millis(0);
        loop {
            tokio::time::sleep(TICK).await;
            let (block_time, now) = (watcher.last_news().block_time, self.clock().millis());
            if let Some(is_finality_wanted) =
                self.watchlist.reading_due(chain, block_time, [last, now])
            {
                if let Err(error) = self.wake_on_news(chain, watcher, is_finality_wanted).await {
                    tracing::warn!(%error, "will watch the chain again");
                }
                last = now;
            }
        }
    }

    async fn wake_on_news(
        &self,
        chain: Chain,
        watcher: &dyn Watcher,
        is_finality_wanted: bool,
    ) -> Result<()> {
        let news = watcher.read_news(is_finality_wanted).await?;
        let woken = self.watchlist.take_woken(chain, &news, self.clock().millis());
        self.store.wake(&woken, self.clock().millis()).await?;
        woken.first().into_iter().for_each(|id| self.announce(id));
        Ok(())
    }
}
