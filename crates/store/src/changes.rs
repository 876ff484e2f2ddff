//! Changing an Action by compare-and-swap, with all that follows from the change.

use std::collections::BTreeSet;

use lockgate_core::{
    Millis, Result,
    action::{ActionRecord, ActionState, Change, Event, Execution, Leg, Transition},
};
use sqlx::AnyConnection;

use crate::{
    IdempotencyKey, Lock, Store, StoredAction, Subscription, audit, bookings, conversation_actions,
    in_time, keys, ledgers, outbox,
    policy::Asked,
    prompts,
    queue::{self, Lengths},
    references, repeats,
    rows::{Cell, text},
    schedule, to_document, tokens, unavailable, withdrawals,
    writes::{Statement, Writes},
};

const SWAP: Statement = Statement::Each(
    "UPDATE actions SET record = $1, state = $2, due_at = $3, changed_at = $4, chain = $5,
                        leased_until = 0, version = version + 1
     WHERE id = $6 AND version = $7",
);
const CLAIM: Statement = Statement::Each(
    "INSERT INTO transaction_claims (chain, transaction_id, wallet, action) VALUES ?
     ON CONFLICT (chain, transaction_id, wallet) DO UPDATE SET action = excluded.action
     WHERE transaction_claims.action = excluded.action",
);

impl StoredAction {
    pub(crate) fn lock(&self) -> Lock<'_> {
        Lock::Wallet(&self.account, self.record.wallet())
    }
}

impl Store {
    /// Saves a transition of `stored`, with the key of the request that made it.
    ///
    /// Returns `None`, having written nothing, if someone else got to the Action, the key or one of
    /// the transactions first. The caller then reads again.
    pub async fn replace_action(
        &self,
        stored: &StoredAction,
        next: Transition<'_>,
        key: Option<&IdempotencyKey>,
        now: Millis,
    ) -> Result<Option<StoredAction>> {
        self.change_action(stored, async |connection| {
            if let Some(key) = key
                && !keys::insert(connection, key, now.timestamp()).await?
            {
                return Ok(None);
            }
            apply(connection, &self.subscriptions, stored, next, now).await
        })
        .await
    }

    /// Runs `change` under the wallet's lock, and keeps what it wrote if it returns the Action.
    pub(crate) async fn change_action(
        &self,
        stored: &StoredAction,
        change: impl AsyncFnOnce(&mut AnyConnection) -> Result<Option<StoredAction>>,
    ) -> Result<Option<StoredAction>> {
        let line = self.changing.get(stored.record.wallet(), Default::default);
        let _turn = in_time(async { Ok(line.lock().await) }).await?;
        let mut transaction = self.begin(stored.lock()).await?;
        let saved = change(&mut transaction).await?;
        if saved.is_some() {
            transaction.commit().await.map_err(unavailable)?;
        }
        Ok(saved)
    }
}

/// Saves a transition of an Action that is [held](crate::actions::hold).
pub(crate) async fn overwrite(
    connection: &mut AnyConnection,
    subscriptions: &[Subscription],
    stored: &StoredAction,
    next: Transition<'_>,
    now: Millis,
) -> Result<()> {
    let saved = apply(connection, subscriptions, stored, next, now).await?;
    let conflict = || unavailable(format!("{} conflicts with another Action", stored.record.id()));
    saved.map(drop).ok_or_else(conflict)
}

async fn apply(
    connection: &mut AnyConnection,
    subscriptions: &[Subscription],
    stored: &StoredAction,
    mut next: Transition<'_>,
    now: Millis,
) -> Result<Option<StoredAction>> {
    let is_cut_short = !next.state().is_open() && next.state() != ActionState::Completed;
    if is_cut_short && matches!(next.execution(), Execution::WalletSends { .. }) {
        let asked = prompts::legs_of(connection, next.id()).await?;
        next = next.note_prompts(&asked);
    }
    let change = next.finish();
    let Change { record, events } = &change;
    if events.contains(&Event::Approved) {
        approve(connection, stored, record, now).await?;
    }
    // A key holder has signed what we would send.
    if record.is_sent_by_us() && events.iter().any(|event| matches!(event, Event::Signed(_))) {
        withdrawals::require_none(connection, record.id()).await?;
    }
    swap(connection, subscriptions, stored, change, now).await
}

async fn approve(
    connection: &mut AnyConnection,
    stored: &StoredAction,
    record: &ActionRecord,
    now: Millis,
) -> Result<()> {
    let now = now.timestamp();
    withdrawals::require_none(connection, record.id()).await?;
    tokens::live(connection, [record.actor()].into()).await?.require(record.actor())?;
    if record.held().is_none() {
        Asked::for_action(stored, now).read(connection).await?.confirm(record, now)?;
        Lengths::read(connection, vec![record]).await?.admit(record, None, now)?;
    }
    // With its ancestors, since signing out deletes the token and its line.
    let insert = sqlx::query(
        "WITH RECURSIVE lineage (id, issuer) AS (
             SELECT id, issuer FROM tokens WHERE id = $2
             UNION ALL SELECT tokens.id, tokens.issuer FROM tokens JOIN lineage ON tokens.id = lineage.issuer
         )
         INSERT INTO approvals (digest, token) SELECT $1, id FROM lineage WHERE true ON CONFLICT DO NOTHING",
    );
    let insert = insert.bind(record.digest().as_str()).bind(record.actor().as_str());
    insert.execute(connection).await.map(drop).map_err(unavailable)
}

/// Writes the record and all that follows from it, if the stored one is still at the version that was read and no
/// other Action has its transactions or its places. Otherwise what this wrote must be rolled back.
pub(crate) async fn swap(
    connection: &mut AnyConnection,
    subscriptions: &[Subscription],
    stored: &StoredAction,
    Change { record, events }: Change,
    now: Millis,
) -> Result<Option<StoredAction>> {
    let (before, mut writes) = (&stored.record, Writes::default());
    writes.add(
        SWAP,
        [
            Cell::Text(to_document(&record)?),
            text(record.state()),
            Cell::Number(schedule::due_at(&record, now, now).map(u64::from)),
            now.into(),
            text(record.chain().name()),
            text(record.id()),
            stored.version.cast_unsigned().into(),
        ],
    );
    for id in &claimed(&record) - &claimed(before) {
        let chain = Cell::Text(to_document(&record.chain())?);
        writes.add(CLAIM, [chain, text(id), text(record.wallet()), text(record.id())]);
    }
    let has_moved = queue::update(&mut writes, Some(before), &record);
    if record.is_sent_by_us() && (has_moved || !events.is_empty()) {
        queue::wake_first(&mut writes, &record, now);
    }
    if !record.state().is_open() {
        schedule::wake_next(&mut writes, stored, now);
    }
    if record.ended_with() != before.ended_with() {
        references::put(&mut writes, (&stored.account, &stored.app), &record);
        repeats::put(&mut writes, &stored.account, &record, now.timestamp());
    }
    ledgers::recharge(connection, &mut writes, [before, &record], now.timestamp()).await?;
    bookings::update(&mut writes, stored, (&record, &events), now)?;
    for event in events {
        let entry = audit::entry_of(&record, event, now.timestamp());
        writes.add(audit::APPEND, entry.row(&stored.account, Some(&stored.app))?);
    }
    let revised = (record.revision() != before.revision()).then(|| record.action());
    if let Some(action) = &revised {
        conversation_actions::note_phase(&mut writes, action);
        outbox::append(connection, &mut writes, subscriptions, (&stored.account, action), now)
            .await?;
    }

    let Some(changed) = writes.send(connection).await? else { return Ok(None) };
    if let Some(action) = &revised {
        conversation_actions::log_revision(connection, &changed, action, now).await?;
    }
    let (account, app) = (stored.account.clone(), stored.app.clone());
    let (position, version) = (stored.position, stored.version + 1);
    Ok(Some(StoredAction { record, account, position, changed_at: now, version, app }))
}

/// The transactions that carry its legs, and so can carry no other Action's.
fn claimed(record: &ActionRecord) -> BTreeSet<&str> {
    record.legs().iter().flat_map(Leg::claimed_ids).collect()
}
