//! The background follower: it watches reported transactions, expires Actions and releases queued ones.
//!
//! All of its state is in the store, so any process can take over from any other.

use std::{collections::HashMap, sync::Arc, time::Duration};

use lockgate_core::{
    ActionId, Code, Error, Millis, Result,
    action::{ActionRecord, Inclusion, Leg, Seen, Sighting, Taker, Transition},
    limits,
};
use lockgate_store::StoredAction;
use tokio::{
    sync::oneshot,
    task::{self, JoinSet},
    time::timeout,
};

use crate::{Pipeline, RouteRunner, send::Progress};

const AT_ONCE: usize = 32;
/// How soon work that another process left is noticed.
const IDLE: Duration = Duration::from_millis(500);
const CAUSE_STANDS: Duration = Duration::from_secs(10);
const SWEEPS: Duration = Duration::from_secs(10);
const HEARTBEAT: Duration = Duration::from_millis(limits::LEASE_SECONDS * 1000 / 3);

/// The Actions that this process is attending to.
#[derive(Default)]
struct Work {
    tasks: JoinSet<()>,
    attended: HashMap<task::Id, Attended>,
}

struct Attended {
    id: ActionId,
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
                        drop(self.store.give_back(&woken, self.clock().millis()).await);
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
                drop(self.store.finish_withdrawals(self.clock().millis()).await);
                tokio::time::sleep(2 * IDLE).await;
            }
        };
        let sweeps = async {
            loop {
                tokio::time::sleep(SWEEPS).await;
                drop(self.store.sweep_simulations(self.now()).await);
            }
        };
        tokio::join!(
            withdrawals,
            sweeps,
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
        let (room, now) = (AT_ONCE - work.tasks.len(), self.clock().millis());
        let Some(due) = self.store.earliest_due().await?.filter(|_| room > 0) else {
            return Ok(IDLE);
        };
        if due > now {
            return Ok(due.since(now).min(IDLE));
        }
        let shunned = if self.store.is_shared() { self.signers.shunned() } else { vec![] };
        let leased = self.store.lease_due(room, &shunned, now).await?;
        if leased.is_empty() && !shunned.is_empty() {
            return Ok(IDLE / 2);
        }
        for stored in leased {
            let (id, changed_at) = (stored.record.id().clone(), stored.changed_at);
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
    pub(crate) async fn attend(
        self: Arc<Self>,
        stored: StoredAction,
        routes: Arc<dyn RouteRunner>,
    ) {
        let work = async {
            match stored.record.due_route() {
                Some(state) => self.attend_route(&stored, state, routes).await,
                None => self.advance(&stored).await,
            }
        };
        if let Err(error) = self.under_lease(&stored, work).await {
            tracing::warn!(%error, action = stored.record.id().as_str(), "will look again");
            if error.code == Code::SignerUnavailable && self.told_of_signer(&stored, error).await {
                return;
            }
            // Should this fail too, the lease runs out.
            drop(self.store.retry_later(&stored, self.clock().millis()).await);
        }
    }

    /// Puts the signer's failure on the Action, and returns whether that was saved.
    async fn told_of_signer(&self, stored: &StoredAction, error: Error) -> bool {
        let action = stored.record.action();
        // A saved Action is due again at once, so causes that take turns must not each be saved.
        // And a replica that has the signer knows better what is wrong with it.
        let is_stale = |shown: &String| {
            *shown != error.message
                && self.clock().millis() > stored.changed_at + CAUSE_STANDS
                && !self.signers.is_elsewhere(action.wallet)
        };
        if !action.signer_failure.as_ref().is_none_or(is_stale) {
            return false;
        }
        let next = stored.record.transition().note_signer(Some(error.message));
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
                drop(self.store.renew_lease(stored, self.clock().millis()).await);
            }
        };
        tokio::join!(work, heartbeat).0
    }

    async fn advance(&self, stored: &StoredAction) -> Result<()> {
        let mut next = if stored.record.is_queued() {
            self.dequeue(stored).await?
        } else if let Some(refusal) = self.lost_authority(stored).await? {
            stored.record.transition().stop(refusal.message, self.now())
        } else {
            self.observe(&stored.record).await?
        };
        if !next.changes_anything() {
            let sent = self.send(stored).await;
            // A node soon forgets a block's state. But a trace is slow, so the next leg goes first.
            if sent != Ok(Progress::Saved) && (next.is_in_flight() || next.leg_to_sign().is_some())
            {
                next = self.measure(next).await;
            }
            if !next.changes_anything() {
                return match sent? {
                    Progress::Saved => Ok(()),
                    Progress::Unchanged => self.store.rest(stored, self.clock().millis()).await,
                    Progress::InLine => {
                        self.store.wait_in_line(stored, self.clock().millis()).await
                    }
                };
            }
        }
        match self.save(stored, next, None).await? {
            Some(_) => Ok(()),
            None => self.store.retry_later(stored, self.clock().millis()).await,
        }
    }

    /// Why our signer may sign no more of it, if its grant was revoked or its wallet has left `auto`. It asks no node.
    async fn lost_authority(&self, stored: &StoredAction) -> Result<Option<Error>> {
        if !stored.record.awaits_signer() || !self.store.has_lost_authority(stored).await? {
            return Ok(None);
        }
        Ok(self.policy_of(stored).await?.confirm(&stored.record, self.now()).err())
    }

    async fn observe<'a>(&self, record: &'a ActionRecord) -> Result<Transition<'a>> {
        let mut sightings = vec![];
        if let Some(watch) = record.watch()
            && (record.is_in_flight() || record.awaits_measurement())
        {
            let seen = self.account_kind(record.chain())?.observe(watch).await?;
            sightings = match record.is_sent_by_us() {
                true => self.displace_if_taken(record, seen).await?,
                false => self.unless_claimed(record, seen).await?,
            };
        }
        Ok(self.measure_if_ending(record.transition().observe(sightings, self.now())).await)
    }

    /// Another Action's transaction is not ours, even for an equal payment. If we sent that one too, a node that lagged
    /// gave us its nonce, and ours must take another instead of failing. If the key's holder did, it replaced ours.
    async fn displace_if_taken(
        &self,
        record: &ActionRecord,
        mut sightings: Vec<Sighting>,
    ) -> Result<Vec<Sighting>> {
        for sighting in &mut sightings {
            let Some(taker) = &sighting.replaced_by else { continue };
            if let Some(other) = self.store.other_claimant(record, taker).await? {
                let is_sent = |leg: &Leg| leg.signed.iter().any(|signed| signed.id == *taker);
                if other.legs().iter().any(is_sent) {
                    sighting.taker = Some(Taker::OtherAction);
                }
                sighting.seen = match &sighting.seen {
                    Seen::Cancelled(_) | Seen::Included(Inclusion { is_final: true, .. }) => {
                        Seen::Cancelled("another Action used its nonce".to_owned())
                    }
                    _ => Seen::Unseen,
                };
            }
        }
        Ok(sightings)
    }
}
