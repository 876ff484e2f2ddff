//! One look at an Action that is due: observe, or send, or measure, and then say when to look again.

use std::{sync::Arc, time::Duration};

use lockgate_core::{
    Awaited, Code, Error, Result,
    action::{ActionRecord, Inclusion, Leg, Seen, Sighting, Taker, Transition},
    limits,
};
use lockgate_store::{PlaceInLine, StoredAction};
use tokio::{sync::oneshot, time::timeout};

use crate::{Pipeline, RouteRunner, send::Progress};

const CAUSE_STANDS: Duration = Duration::from_secs(10);
const HEARTBEAT: Duration = Duration::from_millis(limits::LEASE_SECONDS * 1000 / 3);
/// Their landing wakes it, but time alone may end the wait too.
const BEHIND_OWN_TRANSACTIONS: Duration = Duration::from_secs(5);

impl Pipeline {
    /// Another process may take over work whose lease was not kept: only the first to save counts.
    pub(crate) async fn attend(
        self: Arc<Self>,
        stored: StoredAction,
        routes: Arc<dyn RouteRunner>,
    ) {
        let work = async {
            match stored.record.due_route() {
                Some(state) => self.attend_route(&stored, state, routes).await,
                None => Box::pin(self.advance(&stored)).await,
            }
        };
        if let Err(error) = self.under_lease(&stored, work).await {
            tracing::warn!(%error, action = stored.record.id().as_str(), "will look again");
            let told = match error.code {
                Code::SignerUnavailable => self.of_signer(&stored, error),
                Code::ChainUnavailable => stored.record.transition().note_wait(Awaited::Outage),
                _ => stored.record.transition(),
            };
            // A saved Action is due again at once, so causes that take turns must not each be saved.
            let has_cause = stored.record.is_hindered();
            let is_time = !has_cause || self.clock().millis() > stored.changed_at + CAUSE_STANDS;
            if is_time
                && told.changes_anything()
                && matches!(self.save(&stored, told, None).await, Ok(Some(_)))
            {
                return;
            }
            // Should this fail too, the lease runs out.
            drop(self.store.retry_later(&stored, self.clock().millis()).await);
        }
    }

    /// Puts the signer's failure on the Action. A replica that has the signer knows better what is wrong with it.
    fn of_signer<'a>(&self, stored: &'a StoredAction, error: Error) -> Transition<'a> {
        let (record, next) = (&stored.record, stored.record.transition());
        match record.signer_failure().is_some() && self.signers.is_elsewhere(record.wallet()) {
            true => next,
            false => next.note_signer(Some(error.message)),
        }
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
        let record = &stored.record;
        let place = match record.awaits_signer() {
            true => Some(self.store.place_in_line(stored, self.now()).await?),
            false => None,
        };
        let mut next = if record.is_queued() {
            self.dequeue(stored).await?
        } else if let Some(refusal) = self.lost_authority(stored, place).await? {
            record.transition().stop(refusal.message, self.now())
        } else {
            let unobserved = || record.transition().note_unobserved();
            match self.observe(record).await {
                Err(error)
                    if error.code == Code::ChainUnavailable && unobserved().changes_anything() =>
                {
                    unobserved()
                }
                observed => observed?,
            }
        };
        if !next.changes_anything() {
            let sent = Box::pin(self.send(stored, place)).await;
            // A node soon forgets a block's state. But a trace is slow, so the next leg goes first.
            if sent != Ok(Progress::Saved) && (next.is_in_flight() || next.leg_to_sign().is_some())
            {
                next = self.measure(next).await;
            }
            if !next.changes_anything() {
                return self.rest(stored, sent?).await;
            }
        }
        match self.save(stored, next, None).await? {
            Some(_) => Ok(()),
            None => self.store.retry_later(stored, self.clock().millis()).await,
        }
    }

    /// Ends the lease. Whatever will be woken, by its turn or by its chain's watcher, is left alone for long.
    async fn rest(&self, stored: &StoredAction, progress: Progress) -> Result<()> {
        let (record, now) = (&stored.record, self.clock().millis());
        let expiry = record.expires_at().millis();
        let until = match progress {
            Progress::Saved => return Ok(()),
            Progress::Hindered => return self.store.retry_later(stored, now).await,
            _ if record.is_in_flight() => self.watchlist.next_look(record, now),
            Progress::Idle => None,
            Progress::InLine => Some(expiry),
            Progress::BehindOwnTransactions => Some(expiry.min(now + BEHIND_OWN_TRANSACTIONS)),
        };
        match until {
            Some(time) => self.store.rest_until(stored, time).await,
            None => self.store.rest(stored, now).await,
        }
    }

    /// Why our signer may sign no more of it, if its grant has ended or its wallet has left `auto`. It asks no node.
    async fn lost_authority(
        &self,
        stored: &StoredAction,
        place: Option<PlaceInLine>,
    ) -> Result<Option<Error>> {
        if !place.is_some_and(|place| place.has_lost_authority) {
            return Ok(None);
        }
        Ok(self.policy_of(stored).await?.confirm(&stored.record, self.now()).err())
    }

    async fn observe<'a>(&self, record: &'a ActionRecord) -> Result<Transition<'a>> {
        let is_open_on_chain = record.is_in_flight() || record.awaits_measurement();
        let has_news = || !self.watchlist.is_quiet(record, self.clock().millis());
        let Some(watch) = record.watch().filter(|_| is_open_on_chain && has_news()) else {
            return Ok(record.transition().observe(vec![], self.now()));
        };
        let known = self.last_news(record.chain());
        let seen = self.account_kind(record)?.observe(watch).await?;
        let sightings = match record.is_sent_by_us() {
            true => self.displace_if_taken(record, seen).await?,
            false => self.unless_claimed(record, seen).await?,
        };
        let next = record.transition().observe(sightings, self.now());
        if let Some(known) = known {
            self.watchlist.note(&next, known, self.clock().millis());
        }
        Ok(self.measure_if_ending(next).await)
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
