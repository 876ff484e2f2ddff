//! When each Action is next looked at, and leases on that work.
//!
//! The due time is written with every change of an Action, so no crash can leave one unattended.

use std::time::{Duration, Instant};

use futures::TryFutureExt;
use lockgate_core::{
    Address, Millis, Result,
    action::{ActionRecord, RouteState},
    limits,
};
use sqlx::AnyConnection;

use crate::{
    Lock, Store, StoredAction, actions,
    batch::{Job, Link},
    bigint, dialect, in_time, optional_number, to_document, unavailable,
};

const FIRST_POLL: Duration = Duration::from_millis(250);
/// An Action is woken by its turn and by a change of policy, so until then it only looks out for an expiry.
const FIRST_POLL_IN_LINE: Duration = Duration::from_secs(10);
/// Longer than any replica sleeps.
const OTHERS_FIRST: Duration = Duration::from_secs(1);
const SLOWEST_POLL: Duration = Duration::from_secs(30);
const LEASE_TIME: Duration = Duration::from_secs(limits::LEASE_SECONDS);

/// The longer nothing has changed, the less often we ask.
fn next_poll(quiet_since: Millis, now: Millis) -> Millis {
    now + (now.since(quiet_since) / 8).clamp(FIRST_POLL, SLOWEST_POLL)
}

/// A queued Action is not due: the end of the one before it makes it so.
pub(crate) fn due_at(record: &ActionRecord, changed_at: Millis, now: Millis) -> Option<Millis> {
    if let Some(route) = record.due_route() {
        match route {
            RouteState::Waiting => Some(now),
            RouteState::Running { alive_until } => Some(alive_until.millis()),
        }
    } else if !record.state().is_open() || record.is_queued() {
        None
    } else if record.leg_to_sign().is_some() && changed_at == now {
        Some(now)
    } else if record.is_in_flight() || record.awaits_measurement() || record.awaits_signer() {
        Some(next_poll(changed_at, now))
    } else {
        Some(record.expires_at().millis())
    }
}

/// Raises the version too, so that a follower that saw `ended` still open cannot undo this.
pub(crate) async fn wake_next(
    connection: &mut AnyConnection,
    ended: &StoredAction,
    now: Millis,
) -> Result<()> {
    let wake = sqlx::query(
        "UPDATE actions SET due_at = $1, changed_at = $1, version = version + 1
         WHERE digest = $2 AND position = $3 AND state = 'pending'",
    );
    let wake = wake.bind(bigint(now)).bind(ended.record.digest().as_str());
    wake.bind(bigint(ended.position + 1)).execute(connection).await.map(drop).map_err(unavailable)
}

pub(crate) const EARLIEST_DUE: &str =
    "SELECT MIN(due_at) AS due FROM actions WHERE due_at IS NOT NULL";
pub(crate) const LEASE: &str = "UPDATE actions SET due_at = $1
    WHERE due_at <= $2
      AND id IN (SELECT id FROM actions WHERE due_at <= $2
                   AND (due_at <= $4 OR $5 NOT LIKE '%' || wallet || '%') ORDER BY due_at LIMIT $3)
    RETURNING *";

impl Store {
    pub async fn earliest_due(&self) -> Result<Option<Millis>> {
        let select = sqlx::query(EARLIEST_DUE);
        optional_number(
            &in_time(select.fetch_one(&self.readers).map_err(unavailable)).await?,
            "due",
        )
        .map(|due| due.map(Millis))
    }

    /// Takes due Actions by moving their due time a lease ahead. If we die, they fall due again.
    ///
    /// Those of the `shunned` wallets are left for a while, in case another replica can sign for them.
    pub async fn lease_due(
        &self,
        most: usize,
        shunned: &[Address],
        now: Millis,
    ) -> Result<Vec<StoredAction>> {
        let asked = Instant::now();
        let rows = in_time(async {
            let mut transaction = self.begin(Lock::Global).await?;
            let end = counted_from_now(now + LEASE_TIME, asked);
            let lease = sqlx::query(LEASE).bind(bigint(end)).bind(bigint(now));
            let rows = lease
                .bind(bigint(most as u64))
                .bind(bigint(now - OTHERS_FIRST))
                .bind(to_document(&shunned)?)
                .fetch_all(&mut *transaction)
                .await
                .map_err(unavailable)?;
            transaction.commit().await.map_err(unavailable)?;
            Ok(rows)
        })
        .await?;
        // One record that cannot be read is logged, and must not hold up the others.
        Ok(rows.iter().flat_map(actions::read).collect())
    }

    /// Keeps the lease on an Action whose work goes on.
    pub async fn renew_lease(&self, stored: &StoredAction, now: Millis) -> Result<()> {
        self.set_due(stored, Some(now + LEASE_TIME)).await
    }

    /// Ends the lease on an Action in which nothing changed.
    pub async fn rest(&self, stored: &StoredAction, now: Millis) -> Result<()> {
        self.set_due(stored, due_at(&stored.record, stored.changed_at, now)).await
    }

    /// Ends the lease on an Action whose work could not be done.
    pub async fn retry_later(&self, stored: &StoredAction, now: Millis) -> Result<()> {
        self.set_due(stored, Some(next_poll(stored.changed_at, now))).await
    }

    /// Ends the lease on a hosted Action that is not first in line.
    pub async fn wait_in_line(&self, stored: &StoredAction, now: Millis) -> Result<()> {
        let due_at = next_poll(stored.changed_at, now).max(now + FIRST_POLL_IN_LINE);
        self.set_due(stored, Some(due_at)).await
    }

    /// Ends the lease on an Action whose work was not begun.
    pub async fn give_back(&self, stored: &StoredAction, now: Millis) -> Result<()> {
        self.set_due(stored, Some(now)).await
    }

    async fn set_due(&self, stored: &StoredAction, at: Option<Millis>) -> Result<()> {
        let (action, read_as) =
            (stored.record.id().to_string(), (stored.version, stored.changed_at));
        self.due_times.run(Due { action, read_as, at, asked: Instant::now() }).await
    }
}

/// A lease that ran out while it waited for the write lock would be taken again at once, and slow the store further.
fn counted_from_now(time: Millis, asked: Instant) -> Millis {
    time + asked.elapsed()
}

/// Most of the follower's writes are these, so they share a transaction.
pub(crate) struct Due {
    action: String,
    /// An Action that was changed or woken since it was read keeps the due time that it got then.
    read_as: (i64, Millis),
    at: Option<Millis>,
    asked: Instant,
}

impl Job for Due {
    type Answer = ();

    async fn run_all(link: &mut Link, jobs: &[Self]) -> Result<Vec<()>> {
        let (mut transaction, _) = dialect::begin(&link.pool, Lock::Global).await?;
        for Self { action, read_as: (version, changed_at), at, asked } in jobs {
            let update = sqlx::query(
                "UPDATE actions SET due_at = $1 WHERE id = $2 AND version = $3 AND changed_at = $4",
            );
            let update = update.bind(at.map(|at| bigint(counted_from_now(at, *asked))));
            let update = update.bind(action).bind(version).bind(bigint(*changed_at));
            update.execute(&mut *transaction).await.map_err(unavailable)?;
        }
        transaction.commit().await.map_err(unavailable)?;
        Ok(vec![(); jobs.len()])
    }
}
