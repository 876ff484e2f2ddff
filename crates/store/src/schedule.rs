//! When each Action is next looked at, and leases on that work.
//!
//! The due time is written with every change of an Action, so no crash can leave one unattended.

use std::time::{Duration, Instant};

use futures::TryFutureExt;
use lockgate_core::{
    ActionId, Address, Millis, Result,
    action::{ActionRecord, RouteState},
    limits,
};
use sqlx::AnyPool;

use crate::{
    Lock, Store, StoredAction, actions,
    batch::{Job, Link},
    column, dialect, in_time, number,
    rows::{self, Cell, ROWS_A_STATEMENT, text},
    to_document, unavailable,
    writes::{Statement, Writes},
};

const FIRST_POLL: Duration = Duration::from_millis(250);
/// Longer than any replica sleeps.
const OTHERS_FIRST: Duration = Duration::from_secs(1);
const SLOWEST_POLL: Duration = Duration::from_secs(30);
const SLOWEST_LATE_POLL: Duration = Duration::from_secs(10 * 60);
const WOKEN_AT_ONCE: usize = 64;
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
    } else if record.may_land_late(now.timestamp()) {
        Some(now + (now.since(changed_at) / 8).clamp(FIRST_POLL, SLOWEST_LATE_POLL))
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

/// A lease stands. `changed_at` always rises, which tells the lease's holder that what it read is out of date.
macro_rules! wake {
    ($now:literal) => {
        concat!(
            "UPDATE actions SET due_at = CASE WHEN leased_until > ",
            $now,
            " THEN leased_until ELSE ",
            $now,
            " END,
                 changed_at = CASE WHEN changed_at < ",
            $now,
            " THEN ",
            $now,
            " ELSE changed_at + 1 END "
        )
    };
}

/// Of the lane `$2`, unless it is the Action `$3`, whose own row is being written and may yet say otherwise than `$4`.
pub(crate) const WAKE_FIRST: Statement = Statement::Any(concat!(
    wake!("$1"),
    "WHERE id <> $3 AND id = (
         SELECT action FROM send_queue WHERE lane = $2 AND awaits_signer = 1 AND (action <> $3 OR $4 = 1)
         ORDER BY sequence LIMIT 1)"
));
const WAKE: &str = concat!(wake!("column2"), "FROM (VALUES ?) AS given WHERE due_at IS NOT NULL");

/// Raises the version too, so that a follower that saw the one before it still open cannot undo this.
const WAKE_NEXT: Statement = Statement::Any(
    "UPDATE actions SET due_at = $1, changed_at = $1, leased_until = 0, version = version + 1
     WHERE digest = $2 AND position = $3 AND state = 'pending'",
);

pub(crate) fn wake_next(writes: &mut Writes, ended: &StoredAction, now: Millis) {
    writes.add(WAKE_NEXT, [now.into(), text(ended.record.digest()), (ended.position + 1).into()]);
}

/// It steps from one chain to the next in the index.
pub(crate) const EARLIEST_DUE: &str = "WITH RECURSIVE shares (name) AS (
        SELECT MIN(chain) FROM actions WHERE due_at IS NOT NULL
        UNION ALL SELECT (SELECT MIN(chain) FROM actions WHERE due_at IS NOT NULL AND chain > name)
        FROM shares WHERE name IS NOT NULL
    )
    SELECT name, (SELECT MIN(due_at) FROM actions WHERE due_at IS NOT NULL AND chain = name) AS due
    FROM shares WHERE name IS NOT NULL";
pub(crate) const LEASE: &str = "WITH taken AS MATERIALIZED (
        SELECT sequence FROM actions WHERE chain = $6 AND due_at <= $2
          AND (due_at <= $4 OR $5 NOT LIKE '%' || wallet || '%') ORDER BY due_at LIMIT $3 {free}
    )
    UPDATE actions SET due_at = $1, leased_until = $1 WHERE sequence IN (SELECT sequence FROM taken)
    RETURNING *";

/// The Actions of one chain, which have a part of the follower to themselves.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Share(String);

impl Store {
    /// When each share next has work.
    pub async fn earliest_due(&self) -> Result<Vec<(Share, Millis)>> {
        let select = sqlx::query(EARLIEST_DUE).fetch_all(&self.readers);
        let rows = in_time(select.map_err(unavailable)).await?;
        rows.iter()
            .map(|row| Ok((Share(column(row, "name")?), Millis(number(row, "due")?))))
            .collect()
    }

    /// Takes due Actions by moving their due time a lease ahead. If we die, they fall due again.
    ///
    /// Those of the `shunned` wallets are left for a while, in case another replica can sign for them.
    pub async fn lease_due(
        &self,
        (Share(chain), most): (&Share, usize),
        shunned: &[Address],
        now: Millis,
    ) -> Result<Vec<StoredAction>> {
        let asked = Instant::now();
        let rows = in_time(async {
            let mut transaction = self.begin(Lock::Rows).await?;
            let cells = [
                counted_from_now(now + LEASE_TIME, asked).into(),
                now.into(),
                (most as u64).into(),
                (now - OTHERS_FIRST).into(),
                text(to_document(&shunned)?),
                text(chain),
            ];
            let lease = LEASE.replace("{free}", dialect::unless_being_written(&self.writer));
            let rows = rows::bound(lease, &cells).fetch_all(&mut *transaction).await;
            let rows = rows.map_err(unavailable)?;
            transaction.commit().await.map_err(unavailable)?;
            Ok(rows)
        })
        .await?;
        // One record that cannot be read is logged, and must not hold up the others.
        Ok(rows.iter().flat_map(actions::read).collect())
    }

    /// Makes these due, unless they have ended.
    pub async fn wake(&self, ids: &[ActionId], now: Millis) -> Result<()> {
        for ids in ids.chunks(WOKEN_AT_ONCE) {
            let rows = || ids.iter().map(|id| [text(id), now.into()]).collect();
            in_time(update_each(&self.writer, WAKE, rows)).await?;
        }
        Ok(())
    }

    /// Keeps the lease on an Action whose work goes on.
    pub async fn renew_lease(&self, stored: &StoredAction, now: Millis) -> Result<()> {
        self.set_due(stored, Then::Leased(now + LEASE_TIME)).await
    }

    /// Ends the lease on an Action in which nothing changed.
    pub async fn rest(&self, stored: &StoredAction, now: Millis) -> Result<()> {
        self.set_due(stored, Then::Rests(due_at(&stored.record, stored.changed_at, now))).await
    }

    /// Ends the lease on an Action whose work could not be done.
    pub async fn retry_later(&self, stored: &StoredAction, now: Millis) -> Result<()> {
        self.rest_until(stored, next_poll(stored.changed_at, now)).await
    }

    /// Ends the lease on an Action that has nothing to do before `time`, unless it is woken.
    pub async fn rest_until(&self, stored: &StoredAction, time: Millis) -> Result<()> {
        self.set_due(stored, Then::Rests(Some(time))).await
    }

    async fn set_due(&self, stored: &StoredAction, then: Then) -> Result<()> {
        let (action, version) = (stored.record.id().clone(), stored.version.cast_unsigned());
        let (changed_at, asked) = (stored.changed_at, Instant::now());
        self.due_times.run(Due { action, version, changed_at, then, asked }).await
    }
}

/// A lease that ran out while it waited for the write lock would be taken again at once, and slow the store further.
fn counted_from_now(time: Millis, asked: Instant) -> Millis {
    time + asked.elapsed()
}

#[derive(Clone, Copy)]
enum Then {
    Leased(Millis),
    Rests(Option<Millis>),
}

/// Most of the follower's writes are these, so they share a transaction.
pub(crate) struct Due {
    action: ActionId,
    /// An Action that was changed since it was read keeps the due time that it got then.
    version: u64,
    /// One that was woken since is due at once.
    changed_at: Millis,
    then: Then,
    asked: Instant,
}

pub(crate) const SET_DUE: &str = "UPDATE actions SET leased_until = column5,
        due_at = CASE WHEN changed_at = column3 OR column5 > 0 THEN column4 ELSE changed_at END
    FROM (VALUES ?) AS given WHERE version = column2";

impl Job for Due {
    type Answer = ();

    async fn run_all(link: &mut Link, jobs: &[Self]) -> Result<Vec<()>> {
        let row = |job: &Self| {
            let (due_at, leased_until) = match job.then {
                Then::Rests(time) => (time, Millis(0)),
                Then::Leased(end) => {
                    let end = counted_from_now(end, job.asked);
                    (Some(end), end)
                }
            };
            let due_at = Cell::Number(due_at.map(u64::from));
            [
                text(&job.action),
                job.version.into(),
                job.changed_at.into(),
                due_at,
                leased_until.into(),
            ]
        };
        update_each(&link.pool, SET_DUE, || jobs.iter().map(row).collect()).await?;
        Ok(vec![(); jobs.len()])
    }
}

/// Runs `update` for each row, whose first cell is an Action's id.
///
/// It holds no wallet's lock, so it must not wait for one Action while it has another: that could be a deadlock. Those
/// that are being written are therefore left out at first, and then waited for one by one.
async fn update_each<const N: usize>(
    pool: &AnyPool,
    update: &str,
    rows: impl FnOnce() -> Vec<[Cell; N]>,
) -> Result<()> {
    let (alone, free) = (format!("{update} AND id = column1"), dialect::unless_being_written(pool));
    let together = format!(
        "{alone} AND EXISTS (SELECT 1 FROM actions AS free WHERE free.id = column1 {free}) RETURNING id"
    );
    let mut transaction = dialect::begin(pool, &[Lock::Rows]).await?;
    let (mut rows, mut done) = (rows(), vec![]);
    for rows in rows.chunks(ROWS_A_STATEMENT) {
        let updated = rows::statement(&together, rows).fetch_all(&mut *transaction).await;
        for row in updated.map_err(unavailable)? {
            done.push(Cell::Text(column(&row, "id")?));
        }
    }
    transaction.commit().await.map_err(unavailable)?;
    rows.retain(|row| !free.is_empty() && !done.contains(&row[0]));
    for row in rows.chunks(1) {
        let mut transaction = dialect::begin(pool, &[Lock::Rows]).await?;
        rows::statement(&alone, row).execute(&mut *transaction).await.map_err(unavailable)?;
        transaction.commit().await.map_err(unavailable)?;
    }
    Ok(())
}
