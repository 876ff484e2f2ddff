//! What Actions have been charged to grants. Each charge is a row, and each grant's [`Ledger`] is their running total.
//! Both change in one transaction, under the wallet's lock.

use futures::TryStreamExt;
use lockgate_core::{
    Error, GrantId, Result, Timestamp, Whole,
    action::ActionRecord,
    policy::{Authority, Budget, Charge, Cost, Grant, GrantTerms, Ledger, Mark, Spend},
};
use sqlx::{AnyConnection, Executor, any::AnyRow};

use crate::{
    Lock, Store, bigint, column,
    dialect::{self, postgres},
    document, optional_time,
    policy::Asked,
    rows::{self, text},
    time, to_document, unavailable, word,
    writes::{Statement, Writes},
};

/// The time of a charge that is only reserved.
const RESERVED: Timestamp = Timestamp(i64::MAX.cast_unsigned());

const PUT_CHARGE: Statement = Statement::Any(
    "INSERT INTO charges (action, cost, grant_id, digest, chain, amount, settled_at) VALUES ?
     ON CONFLICT (action, cost) DO UPDATE SET amount = excluded.amount, settled_at = excluded.settled_at",
);
const DROP_CHARGE: Statement =
    Statement::Any("DELETE FROM charges WHERE action = $1 AND cost = $2");
const PUT_LEDGER: Statement = Statement::Any(
    "INSERT INTO ledgers (grant_id, ledger) VALUES ?
     ON CONFLICT (grant_id) DO UPDATE SET ledger = excluded.ledger",
);
const ADD_MARK: Statement = Statement::Any(
    "INSERT INTO ledger_marks (grant_id, settled_at, spent_before) VALUES ? ON CONFLICT DO NOTHING",
);

pub(crate) const FIRST_MARKS: &str = "SELECT column1, (
        SELECT spent_before FROM ledger_marks WHERE grant_id = column2 AND settled_at >= column3
        ORDER BY settled_at LIMIT 1
    ) AS spent_before FROM (VALUES ?) AS asked";
/// The grant is not named, or its index might be taken for the shorter way.
pub(crate) const OF_BUILDS: &str = "SELECT column1, charges.*
    FROM (VALUES ?) AS asked CROSS JOIN actions CROSS JOIN charges
    WHERE actions.digest = column2 AND charges.action = actions.id";

/// A grant that was never charged has none stored.
pub(crate) fn read(row: &AnyRow) -> Result<Ledger> {
    match column::<Option<String>>(row, "ledger")? {
        Some(_) => document(row, "ledger"),
        None => Ok(Ledger::default()),
    }
}

fn cost(row: &AnyRow) -> Result<Cost> {
    column::<String>(row, "cost")?.parse().map_err(unavailable)
}

fn charge(row: &AnyRow) -> Result<Charge> {
    Ok(Charge {
        action: word(row, "action")?,
        chain: document(row, "chain")?,
        cost: cost(row)?,
        amount: word(row, "amount")?,
        is_reserved: time(row, "settled_at")? == RESERVED,
    })
}

/// Gives each grant, which has its ledger, the starts of its windows and the charges of the Build that is asked about.
pub(crate) async fn complete(
    connection: &mut AnyConnection,
    mut grants: Vec<(&mut Grant, &Asked)>,
) -> Result<()> {
    let (mut windows, mut marks, mut builds) = (vec![], vec![], vec![]);
    for (index, (grant, asked)) in grants.iter_mut().enumerate() {
        for seconds in grant.terms.windows() {
            // Times are whole seconds, so a charge counts through its window's last one.
            let start = asked.now - seconds;
            if let Some(all) = grant.charged.ledger.spent_before(start) {
                grant.charged.before_window.insert(seconds, all.clone());
            } else {
                marks.push([(marks.len() as u64).into(), text(&grant.id), start.into()]);
                windows.push((index, seconds));
            }
        }
        builds.extend(asked.build.as_ref().map(|digest| (index, text(digest))));
    }
    for ((index, seconds), rows) in
        windows.into_iter().zip(rows::look_up(connection, FIRST_MARKS, marks).await?)
    {
        for row in rows {
            if column::<Option<String>>(&row, "spent_before")?.is_some() {
                grants[index]
                    .0
                    .charged
                    .before_window
                    .insert(seconds, document(&row, "spent_before")?);
            }
        }
    }
    let asked = (0_u64..).zip(&builds).map(|(place, (_, digest))| [place.into(), digest.clone()]);
    let asked = asked.collect();
    for ((index, _), rows) in
        builds.into_iter().zip(rows::look_up(connection, OF_BUILDS, asked).await?)
    {
        let grant = &mut *grants[index].0;
        for row in rows {
            if word::<GrantId>(&row, "grant_id")? == grant.id {
                grant.charged.of_build.push(charge(&row)?);
            }
        }
    }
    Ok(())
}

pub(crate) fn put(writes: &mut Writes, grant: &GrantId, ledger: &Ledger) -> Result<()> {
    writes.add(PUT_LEDGER, [text(grant), text(to_document(ledger)?)]);
    Ok(())
}

fn add_mark(writes: &mut Writes, grant: &GrantId, mark: &Mark) -> Result<()> {
    writes.add(ADD_MARK, [text(grant), mark.at.into(), text(to_document(&mark.spent_before)?)]);
    Ok(())
}

fn put_charges(
    writes: &mut Writes,
    (grant, record): (&GrantId, &ActionRecord),
    spend: &Spend,
    at: Timestamp,
) -> Result<()> {
    for ((chain, cost), amount) in &spend.0 {
        let (action, digest, chain) = (record.id(), record.digest(), to_document(chain)?);
        let row = [text(action), text(cost), text(grant), text(digest), text(chain), text(amount)];
        writes.add(PUT_CHARGE, [&row[..], &[at.into()]].concat());
    }
    Ok(())
}

/// Adds an open Action's charges. The ledger is then to be [`put`].
pub(crate) fn reserve(
    writes: &mut Writes,
    (grant, ledger): (&GrantId, &mut Ledger),
    record: &ActionRecord,
) -> Result<()> {
    let spend = record.spend();
    ledger.reserve(&spend);
    put_charges(writes, (grant, record), &spend, RESERVED)
}

/// Makes the Action's charges what its record now says. What was once settled never comes back before its window ends.
pub(crate) async fn recharge(
    connection: &mut AnyConnection,
    writes: &mut Writes,
    [before, record]: [&ActionRecord; 2],
    now: Timestamp,
) -> Result<()> {
    let Authority::Grant { id: grant } = record.authority() else { return Ok(()) };
    let (spend, is_open) = (record.spend(), record.state().is_open());
    if (before.authority(), before.state().is_open()) == (record.authority(), is_open)
        && before.spend() == spend
    {
        return Ok(());
    }
    let select = sqlx::query(
        "SELECT (SELECT ledger FROM ledgers WHERE grant_id = $1) AS ledger, charges.*
         FROM actions LEFT JOIN charges ON action = id WHERE id = $2",
    );
    let select = select.bind(grant.as_str()).bind(record.id().as_str());
    let (mut ledger, mut charges) = (Ledger::default(), vec![]);
    for row in select.fetch_all(connection).await.map_err(unavailable)? {
        ledger = read(&row)?;
        if column::<Option<String>>(&row, "cost")?.is_some() {
            charges.push(charge(&row)?);
        }
    }
    // One that was given up on has landed after all. Its end adds what it cost beyond that.
    if is_open && charges.iter().any(|old| !old.is_reserved) {
        return Ok(());
    }
    for gone in charges.iter().filter(|old| spend.of(old.chain, old.cost).is_zero()) {
        writes.add(DROP_CHARGE, [text(record.id()), text(gone.cost)]);
    }
    let (reserved, settled): (Vec<_>, Vec<_>) = charges.iter().partition(|old| old.is_reserved);
    ledger.release(&reserved.into_iter().collect());
    if is_open {
        reserve(writes, (grant, &mut ledger), record)?;
    } else if !spend.0.is_empty() {
        let (settled, mut more) = (Spend::from_iter(settled), Spend::default());
        for (&(chain, cost), amount) in &spend.0 {
            more.add(chain, cost, amount.saturating_sub(settled.of(chain, cost)));
        }
        let mark = ledger.settle(&more, now);
        add_mark(writes, grant, &mark)?;
        put_charges(writes, (grant, record), &spend, mark.at)?;
    }
    put(writes, grant, &ledger)
}

/// Refuses terms with a budget of dollars that would take what the grant has spent without a price for nothing.
pub(crate) async fn require_priced(
    connection: &mut AnyConnection,
    grant: &Grant,
    terms: &GrantTerms,
    now: Timestamp,
) -> Result<()> {
    for (index, budget) in terms.budgets.iter().enumerate() {
        let Some(Whole(window)) = budget.window_seconds.filter(|_| budget.unit().is_none()) else {
            continue;
        };
        let select = sqlx::query(
            "SELECT DISTINCT chain, cost FROM charges WHERE grant_id = $1 AND settled_at >= $2 AND cost NOT LIKE 'usd:%'
               AND NOT EXISTS (SELECT 1 FROM charges AS worth WHERE worth.action = charges.action AND worth.cost = 'usd:' || charges.cost AND worth.amount <> $3)",
        );
        let select = select
            .bind(grant.id.as_str())
            .bind(bigint(now - window))
            .bind(Spend::UNKNOWN.to_string());
        for row in select.fetch_all(&mut *connection).await.map_err(unavailable)? {
            let (chain, Cost::Asset(asset)) = (document(&row, "chain")?, cost(&row)?) else {
                continue;
            };
            let counts = |one: &Budget| {
                one.window_seconds.is_some() && one.covers(chain, Cost::Dollars(asset))
            };
            let was_counted =
                |old: &Budget| counts(old) && old.window_seconds >= budget.window_seconds;
            if counts(budget) && !grant.terms.budgets.iter().any(was_counted) {
                let cause = format!(
                    "within this window the grant has spent {asset} while it had no price, so its dollars cannot be counted; wait until that has left the window, or replace the grant"
                );
                return Err(Error::invalid(format!("budgets[{index}]"), cause));
            }
        }
    }
    Ok(())
}

const WITHOUT_LEDGER: &str = "SELECT id FROM grants WHERE revoked_at IS NULL
    AND NOT EXISTS (SELECT 1 FROM ledgers WHERE grant_id = grants.id)
    AND EXISTS (SELECT 1 FROM charges WHERE grant_id = grants.id)";

/// Each end is the first row of a walk along an index, however many charges lie between them.
const ENDS: &str = "SELECT column1,
    (SELECT settled_at FROM charges WHERE grant_id = column2 AND settled_at >= column3 AND settled_at < column4
       AND chain = column5 AND cost = column6 ORDER BY settled_at LIMIT 1) AS oldest,
    (SELECT settled_at FROM charges WHERE grant_id = column2 AND settled_at >= column3 AND settled_at < column4
       AND chain = column5 AND cost = column6 ORDER BY settled_at DESC LIMIT 1) AS newest
    FROM (VALUES ?) AS asked";

impl Store {
    /// For each of the grant's budgets, when the oldest and the newest of its settled charges leave its window.
    pub async fn budget_returns(
        &self,
        grant: &Grant,
        now: Timestamp,
    ) -> Result<Vec<Option<[Timestamp; 2]>>> {
        let mut returns = vec![None::<[Timestamp; 2]>; grant.terms.budgets.len()];
        let (mut asked, mut whose) = (vec![], vec![]);
        for (index, budget) in grant.terms.budgets.iter().enumerate() {
            let Some(Whole(window)) = budget.window_seconds else { continue };
            for (chain, cost) in grant.charged.spent_within(budget) {
                let (place, chain) = ((asked.len() as u64).into(), text(to_document(&chain)?));
                asked.push([
                    place,
                    text(&grant.id),
                    (now - window).into(),
                    RESERVED.into(),
                    chain,
                    text(cost),
                ]);
                whose.push((index, window));
            }
        }
        let mut connection = self.readers.acquire().await.map_err(unavailable)?;
        for ((index, window), rows) in
            whose.into_iter().zip(rows::look_up(&mut connection, ENDS, asked).await?)
        {
            for row in rows {
                let ends = optional_time(&row, "oldest")?.zip(optional_time(&row, "newest")?);
                // A charge counts through its window's last second.
                let Some([first, last]) =
                    ends.map(|(oldest, newest)| [oldest, newest].map(|at| at + window + 1))
                else {
                    continue;
                };
                let [earlier, later] = returns[index].unwrap_or([first, last]);
                returns[index] = Some([earlier.min(first), later.max(last)]);
            }
        }
        Ok(returns)
    }

    pub(crate) async fn open_ledgers(&self) -> Result<()> {
        let any = sqlx::query(WITHOUT_LEDGER).fetch_optional(&self.readers).await;
        if any.map_err(unavailable)?.is_none() {
            return Ok(());
        }
        let mut transaction = self.begin(Lock::Global).await?;
        open_missing(&mut transaction).await?;
        transaction.commit().await.map_err(unavailable)
    }
}

/// Adds up the charges that an earlier release made.
pub(crate) async fn open_missing(connection: &mut AnyConnection) -> Result<()> {
    if dialect::is_to_postgres(connection) {
        connection.execute(postgres::UNHURRIED).await.map_err(unavailable)?;
    }
    let grants = sqlx::query(WITHOUT_LEDGER).fetch_all(&mut *connection).await;
    for row in grants.map_err(unavailable)? {
        let grant: GrantId = word(&row, "id")?;
        let (mut ledger, mut writes, mut marked) = (Ledger::default(), Writes::default(), None);
        let select = sqlx::query("SELECT * FROM charges WHERE grant_id = $1 ORDER BY settled_at");
        let mut rows = select.bind(grant.as_str()).fetch(&mut *connection);
        while let Some(row) = rows.try_next().await.map_err(unavailable)? {
            let (spend, at) = (Spend::from_iter([&charge(&row)?]), time(&row, "settled_at")?);
            if at == RESERVED {
                ledger.reserve(&spend);
                continue;
            }
            let mark = ledger.settle(&spend, at);
            if marked.replace(at) != Some(at) {
                add_mark(&mut writes, &grant, &mark)?;
            }
        }
        drop(rows);
        put(&mut writes, &grant, &ledger)?;
        writes.send(connection).await?;
    }
    Ok(())
}
