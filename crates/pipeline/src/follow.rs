//! The background follower: it takes the Actions that are due, each chain's in a share of their own, and does the chores.
//!
//! All that it must not forget is in the store, so any process can take over from any other.

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures::future::join_all;
use lockgate_core::{ActionId, Millis, Result, limits};
use lockgate_store::{Share, StoredAction};
use tokio::{
    task::{self, JoinError, JoinSet},
    time::timeout,
};

use crate::{Pipeline, RouteRunner};

/// For each chain, so that a node that has gone silent holds up no other chain.
pub(crate) const AT_ONCE: usize = 32;
/// How soon work that another process left is noticed.
const IDLE: Duration = Duration::from_millis(500);
/// What was due is being written by someone else, who may leave it due.
const TAKEN_BY_OTHERS: Duration = Duration::from_millis(10);
const SWEEPS: Duration = Duration::from_secs(10);

/// The Actions that this process is attending to.
#[derive(Default)]
struct Work {
    tasks: JoinSet<()>,
    attended: HashMap<task::Id, Attended>,
}

struct Attended {
    id: ActionId,
    share: Share,
    changed_at: Millis,
    /// The Action as it was when it was changed in the meantime.
    woken: Option<StoredAction>,
}

impl Work {
    fn room_in(&self, share: &Share) -> usize {
        AT_ONCE - self.attended.values().filter(|attended| attended.share == *share).count()
    }

    /// Forgets a task, and returns its Action if that needs another look.
    fn end(&mut self, ended: Result<(task::Id, ()), JoinError>) -> Option<StoredAction> {
        self.attended.remove(&ended.map_or_else(|panic| panic.id(), |(task, ())| task))?.woken
    }
}

impl Pipeline {
    /// Runs until [`Self::stop`].
    pub async fn follow(self: Arc<Self>, routes: Arc<dyn RouteRunner>) {
        // In a task of their own, so that a long backlog holds up no Action.
        let chores = tokio::spawn(Arc::clone(&self).do_chores());
        let mut changes = self.changes.subscribe();
        let mut work = Work::default();
        loop {
            // The store has logged its error.
            let pause = self.start_due(&mut work, &routes).await.unwrap_or(IDLE);
            let first = tokio::select! {
                biased;
                () = self.stopped() => break,
                Some(ended) = work.tasks.join_next_with_id() => Some(ended),
                _ = changes.recv() => None,
                () = tokio::time::sleep(pause) => None,
            };
            changes = changes.resubscribe();
            let others = std::iter::from_fn(|| work.tasks.try_join_next_with_id());
            for ended in Vec::from_iter(first.into_iter().chain(others)) {
                if let Some(woken) = work.end(ended) {
                    // Should this fail, the lease runs out.
                    drop(self.store.rest_until(&woken, self.clock().millis()).await);
                }
            }
        }
        chores.abort();
        // Work that is cut short falls due again when its lease ends.
        drop(timeout(Duration::from_secs(2), work.tasks.join_all()).await);
        // A route that is cut short ends as `unknown`, so it is given longer.
        drop(
            timeout(Duration::from_secs(20), self.route_turns.acquire_many(limits::ROUTES_AT_ONCE))
                .await,
        );
    }

    async fn do_chores(self: Arc<Self>) {
        // The store logs its own errors.
        let clock = async {
            loop {
                drop(self.store.set_clock().await);
                tokio::time::sleep(2 * IDLE).await;
            }
        };
        // A process that died while it revoked or locked has left these.
        let withdrawals = async {
            loop {
                drop(self.store.finish_withdrawals(None, self.clock().millis()).await);
                tokio::time::sleep(2 * IDLE).await;
            }
        };
        let sweeps = async {
            loop {
                tokio::time::sleep(SWEEPS).await;
                drop(self.store.sweep_simulations(self.now()).await);
                drop(self.store.sweep_recent_payments(self.now()).await);
                drop(self.store.save_token_uses().await);
            }
        };
        tokio::join!(
            clock,
            withdrawals,
            sweeps,
            join_all(self.chains().map(|chain| self.keep_watching(chain))),
            self.keep_sealing_audit(),
            self.keep_announcing_signers()
        );
    }

    /// Returns how long there will be nothing more to start.
    async fn start_due(
        self: &Arc<Self>,
        work: &mut Work,
        routes: &Arc<dyn RouteRunner>,
    ) -> Result<Duration> {
        let shunned = if self.store.is_shared() { self.signers.shunned() } else { vec![] };
        let mut pause = IDLE;
        for (share, due) in self.store.earliest_due().await? {
            let (room, now) = (work.room_in(&share), self.clock().millis());
            if room == 0 {
                continue;
            }
            if due > now {
                pause = pause.min(due.since(now));
                continue;
            }
            let leased = self.store.lease_due((&share, room), &shunned, now).await?;
            pause = pause.min(match leased.is_empty() {
                true if shunned.is_empty() => TAKEN_BY_OTHERS,
                true => IDLE / 2,
                false => Duration::ZERO,
            });
            for stored in leased {
                self.start(work, &share, stored, routes);
            }
        }
        Ok(pause)
    }

    fn start(
        self: &Arc<Self>,
        work: &mut Work,
        share: &Share,
        stored: StoredAction,
        routes: &Arc<dyn RouteRunner>,
    ) {
        let (id, changed_at) = (stored.record.id().clone(), stored.changed_at);
        match work.attended.values_mut().find(|attended| attended.id == id) {
            // Slow work is not started over: taking the Action again has renewed its lease.
            Some(attended) if attended.changed_at == changed_at => {}
            Some(attended) => attended.woken = Some(stored),
            None => {
                let task = work.tasks.spawn(Arc::clone(self).attend(stored, Arc::clone(routes)));
                let share = share.clone();
                work.attended.insert(task.id(), Attended { id, share, changed_at, woken: None });
            }
        }
    }
}
