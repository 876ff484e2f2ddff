//! Each wallet's queue of hosted Actions on each chain, and the places that they hold. Held Actions wait apart.

use lockgate_core::{
    Code, Millis, Result,
    action::{ActionRecord, Leg},
    limits,
    policy::{Authority, Mode},
};
use sqlx::AnyConnection;

use crate::{Store, StoredAction, actions, bigint, unavailable};

/// The line that an open Action waits in.
enum Line {
    Sending,
    Held,
}

impl Line {
    fn of(record: &ActionRecord) -> Option<Self> {
        match record.authority() {
            Authority::Held { .. } => Some(Self::Held),
            _ => record.is_sent_by_us().then_some(Self::Sending),
        }
    }

    fn lane(&self, record: &ActionRecord) -> String {
        match self {
            Self::Sending => lane(record),
            Self::Held => format!("held {}", record.wallet()),
        }
    }
}

fn lane(record: &ActionRecord) -> String {
    format!("{} {}", record.chain(), record.wallet())
}

const FIRST_IN_LINE: &str =
    "SELECT action FROM send_queue WHERE lane = $1 AND awaits_signer = 1 ORDER BY sequence LIMIT 1";

impl Store {
    /// Whether every Action ahead of this one has had all its legs signed.
    pub async fn is_first_in_line(&self, record: &ActionRecord) -> Result<bool> {
        let first: Option<String> = sqlx::query_scalar(FIRST_IN_LINE)
            .bind(lane(record))
            .fetch_optional(&self.readers)
            .await
            .map_err(unavailable)?;
        Ok(first.as_deref() == Some(record.id()))
    }

    /// Whether its wallet has left `auto` or its grant was revoked. `false` authorises nothing.
    pub async fn has_lost_authority(&self, stored: &StoredAction) -> Result<bool> {
        let record = &stored.record;
        if self.wallet_mode(&stored.account, record.wallet()).await? != Some(Mode::Auto) {
            return Ok(true);
        }
        let Authority::Grant { id } = record.authority() else { return Ok(false) };
        let live = sqlx::query("SELECT id FROM grants WHERE id = $1 AND revoked_at IS NULL");
        Ok(live
            .bind(id.as_str())
            .fetch_optional(&self.readers)
            .await
            .map_err(unavailable)?
            .is_none())
    }

    /// The other Actions of the record's wallet and chain that have a transaction in flight.
    pub async fn others_in_flight(&self, record: &ActionRecord) -> Result<Vec<ActionRecord>> {
        let select = sqlx::query(
            "SELECT actions.* FROM send_queue JOIN actions ON actions.id = send_queue.action
             WHERE lane = $1 AND in_flight = 1 AND action <> $2",
        );
        let rows = select
            .bind(lane(record))
            .bind(record.id().as_str())
            .fetch_all(&self.readers)
            .await
            .map_err(unavailable)?;
        rows.iter().map(|row| Ok(actions::read(row)?.record)).collect()
    }
}

pub(crate) async fn check_room(
    connection: &mut AnyConnection,
    record: &ActionRecord,
) -> Result<()> {
    let Some(line) = Line::of(record) else { return Ok(()) };
    let (most, what) = match line {
        Line::Sending => (limits::WALLET_QUEUE, "hosted Actions open; retry when some have ended"),
        Line::Held => {
            (limits::HELD_PER_WALLET, "Actions held; retry when the owner has answered some")
        }
    };
    let count = sqlx::query_scalar::<_, i64>("SELECT COUNT(*) FROM send_queue WHERE lane = $1");
    if count.bind(line.lane(record)).fetch_one(connection).await.map_err(unavailable)?
        >= bigint(most)
    {
        return Err(Code::RateLimited.at("wallet", format!("it has {most} {what}")));
    }
    Ok(())
}

/// Puts the Action's line and places as its record says. `false` means that another Action holds one of those places.
pub(crate) async fn update(connection: &mut AnyConnection, record: &ActionRecord) -> Result<bool> {
    let id = record.id().as_str();
    if record.is_for_key_holder() && !record.is_sent_by_us() {
        return Ok(true);
    }
    for delete in
        ["DELETE FROM send_queue WHERE action = $1", "DELETE FROM nonces WHERE action = $1"]
    {
        sqlx::query(delete).bind(id).execute(&mut *connection).await.map_err(unavailable)?;
    }
    let Some(line) = Line::of(record).filter(|_| record.state().is_open()) else { return Ok(true) };
    let insert = sqlx::query(
        "INSERT INTO send_queue (action, lane, sequence, awaits_signer, in_flight) SELECT id, $2, sequence, $3, $4 FROM actions WHERE id = $1",
    );
    let insert = insert
        .bind(id)
        .bind(line.lane(record))
        .bind(i64::from(record.awaits_signer()))
        .bind(i64::from(record.is_in_flight()));
    insert.execute(&mut *connection).await.map_err(unavailable)?;
    for place in record.legs().iter().filter_map(Leg::place) {
        let insert = sqlx::query(
            "INSERT INTO nonces (lane, nonce, action) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING",
        );
        if insert
            .bind(lane(record))
            .bind(bigint(place.0))
            .bind(id)
            .execute(&mut *connection)
            .await
            .map_err(unavailable)?
            .rows_affected()
            == 0
        {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Makes the first in line due, as one of the wallet's other Actions has moved.
pub(crate) async fn wake_first(
    connection: &mut AnyConnection,
    moved: &ActionRecord,
    now: Millis,
) -> Result<()> {
    let first: Option<String> = sqlx::query_scalar(FIRST_IN_LINE)
        .bind(lane(moved))
        .fetch_optional(&mut *connection)
        .await
        .map_err(unavailable)?;
    let Some(first) = first.filter(|first| first != moved.id().as_str()) else { return Ok(()) };
    let wake = sqlx::query("UPDATE actions SET due_at = $1, changed_at = $1 WHERE id = $2")
        .bind(bigint(now))
        .bind(first);
    wake.execute(connection).await.map(drop).map_err(unavailable)
}
