//! The background follower: it watches reported transactions, expires Actions and releases queued ones.
//!
//! All of its state is in the store, so any process can take over from any other.

use std::{collections::HashMap, sync::Arc, time::Duration};

use lockgate_core::{
    Code, Error, Result,
    action::{ActionRecord, Seen, Sighting},
    limits,
};
use lockgate_store::{Millis, StoredAction};
use tokio::{
    sync::oneshot,
    task::{self, JoinSet},
    time::timeout,
};

use crate::{Pipeline, RouteRunner, clock, send::Progress};

const AT_ONCE: usize = 32;
/// How soon work that another process left is noticed.
const IDLE: Duration = Duration::from_millis(500);
const CAUSE_STANDS: Millis = 10_000;
const HEARTBEAT: Duration = Duration::from_millis(limits::LEASE_SECONDS * 1000 / 3);

/// The Actions that this process is attending to.
#[derive(Default)]
struct Work {
    tasks: JoinSet<()>,
    attended: HashMap<task::Id, Attended>,
}

struct Attended {
    id: String,
    changed_at: Millis,
    /// The Action as it was when it was woken in the meantime.
    woken: Option<StoredAction>,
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
            tokio::select! {
                biased;
                () = self.stopped() => break,
                Some(ended) = work.tasks.join_next_with_id() => {
                    let task = ended.map_or_else(|panic| panic.id(), |(task, ())| task);
                    if let Some(woken) = work.attended.remove(&task).and_then(|ended| ended.woken) {
                        // Should this fail, the lease runs out.
                        drop(self.store.give_back(&woken, clock::millis()).await);
                    }
                }
                _ = changes.recv() => changes = changes.resubscribe(),
                () = tokio::time::sleep(pause) => {}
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
        // A process that died while it revoked or locked has left these.
        let withdrawals = async {
            loop {
                // The store has logged its error.
                drop(self.store.finish_withdrawals(clock::millis()).await);
                tokio::time::sleep(2 * IDLE).await;
            }
        };
        tokio::join!(withdrawals, self.keep_sealing_audit(), self.keep_announcing_signers());
    }

    /// Returns how long there will be nothing more to start.
    async fn start_due(
        self: &Arc<Self>,
        work: &mut Work,
        routes: &Arc<dyn RouteRunner>,
    ) -> Result<Duration> {
        let (room, now) = (AT_ONCE - work.tasks.len(), clock::millis());
        let Some(due) = self.store.earliest_due().await?.filter(|_| room > 0) else {
            return Ok(IDLE);
        };
        if due > now {
            return Ok(Duration::from_millis(due - now).min(IDLE));
        }
        let shunned = if self.store.is_shared() { self.signers.shunned() } else { vec![] };
        let leased = self.store.lease_due(room, &shunned, now).await?;
        if leased.is_empty() && !shunned.is_empty() {
            return Ok(IDLE / 2);
        }
        for stored in leased {
            let (id, changed_at) = (stored.record.action.id.clone(), stored.changed_at);
            match work.attended.values_mut().find(|attended| attended.id == id) {
                // Slow work is not started over: taking the Action again has renewed its lease.
                Some(attended) if attended.changed_at == changed_at => {}
                Some(attended) => attended.woken = Some(stored),
                None => {
                    let task =
                        work.tasks.spawn(Arc::clone(self).attend(stored, Arc::clone(routes))).id();
                    work.attended.insert(task, Attended { id, changed_at, woken: None });
                }
            }
        }
        Ok(Duration::ZERO)
    }

    /// Another process may take over work whose lease was not kept: only the first to save counts.
    async fn attend(self: Arc<Self>, stored: StoredAction, routes: Arc<dyn RouteRunner>) {
        let work = async {
            match stored.record.due_route() {
                Some(state) => self.attend_route(&stored, state, routes).await,
                None => self.advance(&stored).await,
            }
        };
        if let Err(error) = self.under_lease(&stored, work).await {
            tracing::warn!(%error, action = stored.record.action.id, "will look again");
            if error.code == Code::SignerUnavailable && self.told_of_signer(&stored, error).await {
                return;
            }
            // Should this fail too, the lease runs out.
            drop(self.store.retry_later(&stored, clock::millis()).await);
        }
    }

    /// Puts the signer's failure on the Action, and returns whether that was saved.
    async fn told_of_signer(&self, stored: &StoredAction, error: Error) -> bool {
        let action = &stored.record.action;
        // A saved Action is due again at once, so causes that take turns must not each be saved.
        // And a replica that has the signer knows better what is wrong with it.
        let is_stale = |shown: &String| {
            *shown != error.message
                && clock::millis() > stored.changed_at + CAUSE_STANDS
                && !self.signers.is_elsewhere(action.wallet)
        };
        if !action.signer_failure.as_ref().is_none_or(is_stale) {
            return false;
        }
        let mut next = stored.record.clone();
        next.action.signer_failure = Some(error.message);
        matches!(self.save(stored, next, None).await, Ok(Some(_)))
    }

    /// Once a lease has ended, any replica would start the work over, and ask the signer again.
    async fn under_lease<T>(&self, stored: &StoredAction, work: impl Future<Output = T>) -> T {
        let (working, mut ended) = oneshot::channel::<()>();
        let work = async {
            let _working = working;
            work.await
        };
        let heartbeat = async {
            while timeout(HEARTBEAT, &mut ended).await.is_err() {
                // The store has logged its error.
                drop(self.store.renew_lease(stored, clock::millis()).await);
            }
        };
        tokio::join!(work, heartbeat).0
    }

    async fn advance(&self, stored: &StoredAction) -> Result<()> {
        let mut next = if stored.record.action.queued {
            self.dequeued(stored).await?
        } else if let Some(stopped) = self.stopped_without_authority(stored).await? {
            stopped
        } else {
            self.followed(&stored.record).await?
        };
        if next == stored.record {
            let sent = self.send(stored).await;
            // A node soon forgets a block's state. But a trace is slow, so the next leg goes first.
            if sent != Ok(Progress::Saved) && (next.is_in_flight() || next.leg_to_sign().is_some())
            {
                next = self.measured(next).await;
            }
            if next == stored.record {
                return match sent? {
                    Progress::Saved => Ok(()),
                    Progress::Unchanged => self.store.rest(stored, clock::millis()).await,
                    Progress::InLine => self.store.wait_in_line(stored, clock::millis()).await,
                };
            }
        }
        match self.save(stored, next, None).await? {
            Some(_) => Ok(()),
            None => self.store.retry_later(stored, clock::millis()).await,
        }
    }

    async fn followed(&self, record: &ActionRecord) -> Result<ActionRecord> {
        let mut sightings = vec![];
        if record.is_in_flight() || record.awaits_measurement() {
            let seen = self.family(record.chain.family())?.observe(record).await?;
            sightings = self.unless_claimed(record, seen.clone()).await?;
            if record.is_hosted {
                sightings.iter_mut().zip(&seen).for_each(displace_if_taken);
            }
        }
        Ok(self.measured_if_ending(record.observed(sightings, clock::now())).await)
    }
}

/// A node that lags can give us a nonce that an equal payment has used. That one is then not ours, and ours
/// must take another nonce instead of failing.
fn displace_if_taken((sighting, on_chain): (&mut Sighting, &Sighting)) {
    if let (Seen::Mismatch(_), Seen::Included(inclusion), Some(_)) =
        (&sighting.seen, &on_chain.seen, &on_chain.replaced_by)
    {
        sighting.seen = if inclusion.is_final {
            Seen::Cancelled("another Action used its nonce".to_owned())
        } else {
            Seen::Unseen
        };
    }
}
