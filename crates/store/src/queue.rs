//! Each wallet's queue of hosted Actions on each chain, and the places that they hold. Held Actions wait apart.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use lockgate_core::{
    Code, Millis, RETRY_SECONDS, Result, Timestamp,
    action::{ActionRecord, Leg, LegStatus},
    family::Pace,
    limits,
    policy::{Authority, Mode},
    submission::Place,
};
use serde_json::json;
use sqlx::AnyConnection;

use crate::{
    Store, StoredAction, actions, bigint, column, number,
    rows::{self, Cell, text},
    schedule, unavailable,
    writes::{Statement, Writes},
};

/// The line that an open Action waits in.
#[derive(Clone, Copy, PartialEq)]
enum Line {
    Sending,
    Held,
}

impl Line {
    fn of(record: &ActionRecord) -> Option<Self> {
        match record.authority() {
            _ if !record.state().is_open() => None,
            Authority::Held { .. } => Some(Self::Held),
            _ => record.is_sent_by_us().then_some(Self::Sending),
        }
    }

    fn lane(self, record: &ActionRecord) -> String {
        match self {
            Self::Sending => lane(record),
            Self::Held => format!("held {}", record.wallet()),
        }
    }
}

fn lane(record: &ActionRecord) -> String {
    format!("{} {}", record.chain(), record.wallet())
}

/// How an Action stands that waits for our signer.
#[derive(Debug, Clone, Copy)]
pub struct PlaceInLine {
    /// Every Action ahead of it has had all its legs signed.
    pub is_first: bool,
    /// Its wallet has left `auto`, or its grant has ended. `false` authorises nothing.
    pub has_lost_authority: bool,
}

/// The last few that were mined show how far the chain has come, and a hole where a reorganisation has undone them.
pub(crate) const AHEAD: &str = "SELECT * FROM actions WHERE id IN (
    SELECT action FROM send_queue WHERE lane = $1 AND in_flight > 0 AND in_flight = 1 AND action <> $2
    UNION ALL SELECT action FROM (
        SELECT action FROM send_queue WHERE lane = $1 AND in_flight > 0 AND in_flight = 2 AND action <> $2
        ORDER BY sequence DESC LIMIT 3
    ) AS mined)";

impl Store {
    pub async fn place_in_line(
        &self,
        stored: &StoredAction,
        now: Timestamp,
    ) -> Result<PlaceInLine> {
        let record = &stored.record;
        let grant = if let Authority::Grant { id } = record.authority() { Some(id) } else { None };
        let select = sqlx::query(
            "SELECT (SELECT action FROM send_queue WHERE lane = $1 AND awaits_signer = 1 ORDER BY sequence LIMIT 1) AS first,
                    (SELECT mode FROM wallets WHERE account = $2 AND address = $3) AS mode,
                    (SELECT COUNT(*) FROM grants WHERE id = $4 AND revoked_at IS NULL AND expires_at > $5) AS live",
        );
        let select = select.bind(lane(record)).bind(stored.account.as_str());
        let select = select.bind(record.wallet().to_string()).bind(grant.map(|id| id.to_string()));
        let row = select.bind(bigint(now)).fetch_one(&self.readers).await.map_err(unavailable)?;
        let is = |name, value| column::<Option<String>>(&row, name).map(|read| read == Some(value));
        Ok(PlaceInLine {
            is_first: !record.is_sent_by_us() || is("first", record.id().to_string())?,
            has_lost_authority: !is("mode", Mode::Auto.to_string())?
                || grant.is_some() && number(&row, "live")? == 0,
        })
    }

    /// The other Actions of the record's wallet and chain whose transactions a new one would follow.
    pub async fn others_ahead(&self, record: &ActionRecord) -> Result<Vec<ActionRecord>> {
        let select = sqlx::query(AHEAD).bind(lane(record)).bind(record.id().as_str());
        let rows = select.fetch_all(&self.readers).await.map_err(unavailable)?;
        rows.iter().map(|row| Ok(actions::read(row)?.record)).collect()
    }
}

/// How fast a line moves, and by when a newcomer's turn must come.
#[derive(Debug, Clone, Copy)]
pub struct Admission {
    pub pace: Pace,
    pub deadline: Timestamp,
}

#[derive(Clone, Copy, Default)]
struct Length {
    actions: u64,
    waiting: u32,
    unsigned_legs: u32,
}

/// How long some lines are, with what this transaction has added.
#[derive(Clone)]
pub(crate) struct Lengths(BTreeMap<String, Length>);

pub(crate) const LENGTHS: &str = "SELECT column1, COUNT(*) AS actions,
        CAST(SUM(awaits_signer) AS BIGINT) AS waiting, CAST(SUM(unsigned_legs) AS BIGINT) AS legs
    FROM (VALUES ?) AS asked CROSS JOIN send_queue WHERE lane = column2 GROUP BY column1";

impl Lengths {
    /// Of the lines that these would join.
    pub async fn read(connection: &mut AnyConnection, records: Vec<&ActionRecord>) -> Result<Self> {
        let lanes = records.into_iter().filter_map(|record| Some(Line::of(record)?.lane(record)));
        let lanes = BTreeSet::from_iter(lanes);
        let asked = (0_u64..).zip(&lanes).map(|(place, lane)| [place.into(), text(lane)]).collect();
        let mut lengths = BTreeMap::new();
        for (lane, rows) in lanes.into_iter().zip(rows::look_up(connection, LENGTHS, asked).await?)
        {
            if let Some(row) = rows.first() {
                let (waiting, legs) = (number(row, "waiting")?, number(row, "legs")?);
                let (waiting, unsigned_legs) = (waiting as u32, legs as u32);
                lengths.insert(
                    lane,
                    Length { actions: number(row, "actions")?, waiting, unsigned_legs },
                );
            }
        }
        Ok(Self(lengths))
    }

    /// Counts the Action in, unless its line is full or would not get to it in time. Returns whether it must wait its turn.
    pub fn admit(
        &mut self,
        record: &ActionRecord,
        admission: Option<Admission>,
        now: Timestamp,
    ) -> Result<bool> {
        let Some(line) = Line::of(record) else { return Ok(false) };
        let length = self.0.entry(line.lane(record)).or_default();
        let (most, what) = match line {
            Line::Sending => {
                (limits::WALLET_QUEUE, "hosted Actions open; retry when some have ended")
            }
            Line::Held => {
                (limits::HELD_PER_WALLET, "Actions held; retry when the owner has answered some")
            }
        };
        if length.actions >= most {
            return Err(Code::RateLimited.at("wallet", format!("it has {most} {what}")));
        }
        let is_behind = record.awaits_signer() && length.waiting > 0;
        if let Some(admission) = admission.filter(|_| is_behind) {
            admission.check(*length, now)?;
        }
        length.actions += 1;
        length.waiting += u32::from(record.awaits_signer());
        length.unsigned_legs += record.unsigned_legs() as u32;
        Ok(is_behind)
    }
}

impl Admission {
    /// A quarter of the time is kept for transactions that miss a block.
    fn check(self, ahead: Length, now: Timestamp) -> Result<()> {
        let further_legs = ahead.unsigned_legs.saturating_sub(ahead.waiting);
        let wait = self.pace.first_leg * ahead.waiting + self.pace.further_leg * further_legs;
        let time = Duration::from_secs(self.deadline.0.saturating_sub(now.0));
        let Some(excess) = wait.checked_sub(time * 3 / 4) else { return Ok(()) };
        let (wait, time, retry) = (wait.as_secs() + 1, time.as_secs(), excess.as_secs() + 1);
        let cause = format!(
            "wallet: the {} Actions that wait for its signer will take about {wait} s, and this one would expire \
             in {time} s; nothing was committed, so retry in {retry} s",
            ahead.waiting
        );
        let details = json!({ "field": "wallet", RETRY_SECONDS: retry });
        Err(Code::RateLimited.because(cause).with_details(details))
    }
}

const PUT: Statement = Statement::Each(
    "INSERT INTO send_queue (action, lane, sequence, awaits_signer, in_flight, unsigned_legs)
     SELECT id, column2, sequence, column3, column4, column5 FROM (VALUES ?) AS given CROSS JOIN actions
     WHERE id = column1
     ON CONFLICT (action) DO UPDATE SET lane = excluded.lane, awaits_signer = excluded.awaits_signer,
         in_flight = excluded.in_flight, unsigned_legs = excluded.unsigned_legs",
);
const LEAVE: Statement = Statement::Any("DELETE FROM send_queue WHERE action = $1");
const TAKE_PLACE: Statement = Statement::Each(
    "INSERT INTO nonces (lane, nonce, action) VALUES ?
     ON CONFLICT (lane, nonce) DO UPDATE SET action = excluded.action WHERE nonces.action = excluded.action",
);
pub(crate) const FREE_PLACES: Statement =
    Statement::Any("DELETE FROM nonces WHERE (lane, nonce, action) IN (VALUES ?)");

fn row(record: &ActionRecord) -> Option<[Cell; 5]> {
    let is_unmined = |leg: &Leg| leg.is_in_flight() && leg.status() != LegStatus::Mined;
    let in_flight: u64 = match record.legs().iter().any(is_unmined) {
        true => 1,
        false => 2 * u64::from(record.is_in_flight()),
    };
    Some([
        text(record.id()),
        text(Line::of(record)?.lane(record)),
        u64::from(record.awaits_signer()).into(),
        in_flight.into(),
        (record.unsigned_legs() as u64).into(),
    ])
}

/// A Safe and the EntryPoint count their nonces apart from those of the key that sends the wallet's transactions.
fn numbering(record: &ActionRecord) -> String {
    record.document().map_or_else(|| lane(record), |kind| format!("{} {kind}", lane(record)))
}

fn places(record: &ActionRecord) -> BTreeSet<Place> {
    Line::of(record).iter().flat_map(|_| record.legs()).filter_map(Leg::place).collect()
}

/// Puts the Action's line and places as its record says. No two Actions can hold one place.
/// Returns whether its row has changed, which may matter to those behind it.
pub(crate) fn update(
    writes: &mut Writes,
    before: Option<&ActionRecord>,
    record: &ActionRecord,
) -> bool {
    let new = row(record);
    let has_moved = new != before.and_then(row);
    match new {
        _ if !has_moved => {}
        Some(new) => writes.add(PUT, new),
        None => writes.add(LEAVE, [text(record.id())]),
    }
    let (held, needed) = (before.map(places).unwrap_or_default(), places(record));
    for (statement, places) in [(FREE_PLACES, &held - &needed), (TAKE_PLACE, &needed - &held)] {
        for place in places {
            writes.add(statement, [text(numbering(record)), place.0.into(), text(record.id())]);
        }
    }
    has_moved
}

/// Makes the first in line due, since another of the wallet's Actions has moved.
pub(crate) fn wake_first(writes: &mut Writes, moved: &ActionRecord, now: Millis) {
    let awaits_signer = u64::from(moved.awaits_signer()).into();
    writes.add(
        schedule::WAKE_FIRST,
        [now.into(), text(lane(moved)), text(moved.id()), awaits_signer],
    );
}
