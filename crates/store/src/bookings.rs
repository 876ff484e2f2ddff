//! What ended Actions cost. A booking is written with the change that ends its Action, and outlives it.

use std::collections::BTreeSet;

use lockgate_core::{
    Address, Caller, Millis, Result, Timestamp,
    action::{ActionRecord, ActionState, Event},
    period::Period,
    spending::Booked,
};
use sqlx::{AnyConnection, any::AnyRow};

use crate::{
    Lock, Store, StoredAction, actions, column, document, number, optional_time, restored,
    rows::{self, Cell, text},
    select::Select,
    time, to_document, unavailable, word,
    writes::{Statement, Writes},
};

/// One that has not changed keeps its time, so a correction of one leg moves no other into a later period.
const PUT: Statement = Statement::Any(
    "INSERT INTO bookings (id, position, booked_at, account, wallet, app, action, digest, booking) VALUES ?
     ON CONFLICT (id) DO UPDATE
     SET position = excluded.position, booked_at = excluded.booked_at, booking = excluded.booking
     WHERE bookings.booking <> excluded.booking",
);
const REMOVE: Statement = Statement::Any("DELETE FROM bookings WHERE id IN (VALUES ?)");
/// It replaces one whose approval has lapsed.
const NOTE_APPROVER: Statement = Statement::Any(
    "INSERT INTO approvers (digest, token) VALUES ? ON CONFLICT (digest) DO UPDATE SET token = excluded.token",
);
const MARK_BOOKED: Statement = Statement::Any("DELETE FROM unbooked WHERE sequence IN (VALUES ?)");

#[derive(Debug, Clone, Copy, Default)]
pub struct BookingFilter {
    pub period: Period,
    pub wallet: Option<Address>,
    pub is_newest_first: bool,
}

/// What the bookings that a caller sees may lack.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Gaps {
    /// The latest commit whose Actions an earlier release removed.
    pub pruned_until: Option<Timestamp>,
    pub restored_at: Option<Timestamp>,
    /// Actions of an earlier release that cannot be read.
    pub damaged: u64,
    /// Actions that have sent something, and have not ended.
    pub under_way: u64,
}

/// Adds what follows from a change of an Action. While one is open again, its earlier bookings stand.
pub(crate) fn update(
    writes: &mut Writes,
    stored: &StoredAction,
    (record, events): (&ActionRecord, &[Event]),
    now: Millis,
) -> Result<()> {
    // Ids are random, so the milliseconds are what orders the bookings of one second.
    let position = format!("{}{:03}", position_at(now.timestamp()), now.0 % 1000);
    if let Some(first) = record.approvers().next().filter(|_| events.contains(&Event::Approved)) {
        writes.add(NOTE_APPROVER, [text(record.digest()), text(&first.token)]);
    }
    for (leg, booking) in record.bookings().into_iter().enumerate() {
        let id = format!("{}.{leg:02}", record.id());
        let Some(booking) = booking else {
            writes.add(REMOVE, [text(id)]);
            continue;
        };
        writes.add(
            PUT,
            [
                text(&id),
                Cell::Text(format!("{position}.{id}")),
                now.timestamp().into(),
                text(&stored.account),
                text(record.wallet()),
                text(&stored.app),
                text(record.id()),
                text(record.digest()),
                Cell::Text(to_document(&booking)?),
            ],
        );
    }
    Ok(())
}

/// It sorts after the positions of every earlier second, and before those of this one.
fn position_at(time: Timestamp) -> String {
    format!("{:012}", time.0)
}

fn read(row: &AnyRow) -> Result<Booked> {
    Ok(Booked {
        position: column(row, "position")?,
        time: time(row, "booked_at")?,
        wallet: word(row, "wallet")?,
        action: word(row, "action")?,
        proposer: word(row, "proposer")?,
        approver: column::<Option<String>>(row, "approver")?.map(Into::into),
        booking: document(row, "booking")?,
    })
}

fn visible(table: &'static str, caller: &Caller, wallet: Option<Address>) -> Select {
    let asked = wallet.map(|one| BTreeSet::from_iter(caller.sees_wallet(one).then_some(one)));
    Select::new(table, &caller.account)
        .within("wallet", asked.as_ref().or(caller.wallets.as_ref()))
        .within("app", caller.apps.as_ref())
}

pub(crate) fn listed(caller: &Caller, filter: BookingFilter, start: Option<&str>) -> Select {
    // With two bounds on one side, SQLite may seek by the weaker and read every page before this one.
    let (mut first, mut last) =
        (filter.period.from.map(position_at), filter.period.until.map(position_at));
    let start = start.map(str::to_owned);
    match filter.is_newest_first {
        true => last = last.into_iter().chain(start).min(),
        false => first = first.max(start),
    }
    let mut select = visible("attributed_bookings", caller, filter.wallet);
    if filter.wallet.is_none() && caller.wallets.is_none() {
        // It lets SQLite use `bookings_by_time`.
        select.conditions += " AND booked_at >= 0";
    }
    select.and("position >= ?", first).and("position <= ?", last)
}

impl Store {
    /// Up to `count` of those that the caller may see, from the position `start` on, which is included.
    pub async fn bookings(
        &self,
        caller: &Caller,
        filter: BookingFilter,
        start: Option<&str>,
        count: usize,
    ) -> Result<Vec<Booked>> {
        let order = if filter.is_newest_first { "position DESC" } else { "position" };
        listed(caller, filter, start).fetch(&self.readers, order, count, read).await
    }

    pub async fn booking_gaps(&self, caller: &Caller, wallet: Option<Address>) -> Result<Gaps> {
        let Select { conditions, values, .. } =
            visible("actions", caller, wallet).and("state = ?", Some(ActionState::Submitted));
        let select = format!(
            "SELECT (SELECT committed_at FROM booking_gaps WHERE account = $1) AS pruned_until,
                    (SELECT COUNT(*) FROM unbooked WHERE account = $1) AS damaged,
                    (SELECT COUNT(*) FROM actions WHERE {conditions}) AS under_way"
        );
        let select = rows::bound(select, &Vec::from_iter(values.into_iter().map(Cell::Text)));
        let mut connection = self.readers.acquire().await.map_err(unavailable)?;
        let row = select.fetch_one(&mut *connection).await.map_err(unavailable)?;
        Ok(Gaps {
            pruned_until: optional_time(&row, "pruned_until")?,
            restored_at: restored::time(&mut connection).await?,
            damaged: number(&row, "damaged")?,
            under_way: number(&row, "under_way")?,
        })
    }

    /// Books the Actions that ended under an earlier release. Any number of processes may do so at once.
    pub(crate) async fn book_earlier_actions(&self) -> Result<()> {
        let any =
            sqlx::query("SELECT sequence FROM unbooked LIMIT 1").fetch_optional(&self.readers);
        let mut after = any.await.map_err(unavailable)?.map(|_| 0);
        while let Some(sequence) = after {
            let mut transaction = self.begin(Lock::Global).await?;
            after = book_some(&mut transaction, sequence).await?;
            transaction.commit().await.map_err(unavailable)?;
        }
        Ok(())
    }
}

/// For rows that were just copied from an earlier store.
pub(crate) async fn book_all(connection: &mut AnyConnection) -> Result<()> {
    let mut after = 0;
    while let Some(last) = book_some(connection, after).await? {
        after = last;
    }
    Ok(())
}

/// Returns the sequence of the last that it looked at. A damaged one stays unbooked, and so is told of.
async fn book_some(connection: &mut AnyConnection, after: i64) -> Result<Option<i64>> {
    let select = sqlx::query(
        "SELECT actions.* FROM unbooked CROSS JOIN actions
         WHERE unbooked.sequence > $1 AND actions.sequence = unbooked.sequence
         ORDER BY unbooked.sequence LIMIT 256",
    );
    let rows = select.bind(after).fetch_all(&mut *connection).await.map_err(unavailable)?;
    let mut writes = Writes::default();
    for row in &rows {
        let Ok(stored) = actions::read(row) else { continue };
        update(&mut writes, &stored, (&stored.record, &[]), stored.changed_at)?;
        writes.add(MARK_BOOKED, [number(row, "sequence")?.into()]);
    }
    writes.send(connection).await?;
    rows.last().map(|row| column(row, "sequence")).transpose()
}
