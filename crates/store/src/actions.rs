//! Reading Actions, and changing one by compare-and-swap.

use std::collections::BTreeSet;

use lockgate_core::{
    AccountId, ActionId, Address, Caller, Digest, Millis, Result,
    action::{ActionRecord, ActionState, Change, Event, Execution, Leg, Transition},
};
use sqlx::{AnyConnection, any::AnyRow};

use crate::{
    IdempotencyKey, Lock, Page, PageRequest, Store, Subscription, audit,
    batch::{Job, Link},
    bigint, column, conversation_actions, document, keys, number, outbox, policy, prompts, queue,
    rows::{self, text},
    schedule,
    select::{Select, bad_cursor},
    to_document, tokens, unavailable, withdrawals, word,
};

/// An Action as it was read. It can be changed only while the stored one is still the same.
#[derive(Debug, Clone)]
pub struct StoredAction {
    pub record: ActionRecord,
    pub account: AccountId,
    /// Its place among its Build's Actions, from 0.
    pub position: u64,
    pub changed_at: Millis,
    /// Unlike the revision, it also counts changes that callers cannot see.
    pub(crate) version: i64,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct ActionFilter {
    pub state: Option<ActionState>,
    pub wallet: Option<Address>,
}

pub(crate) fn read(row: &AnyRow) -> Result<StoredAction> {
    Ok(StoredAction {
        record: document(row, "record")?,
        account: word(row, "account")?,
        position: number(row, "position")?,
        changed_at: Millis(number(row, "changed_at")?),
        version: column(row, "version")?,
    })
}

/// A match that stops compiling when a state is added, which would otherwise never be listed.
const fn after(state: ActionState) -> Option<ActionState> {
    match state {
        ActionState::Pending => Some(ActionState::Submitted),
        ActionState::Submitted => Some(ActionState::Completed),
        ActionState::Completed => Some(ActionState::Rejected),
        ActionState::Rejected => Some(ActionState::Expired),
        ActionState::Expired => Some(ActionState::Failed),
        ActionState::Failed => None,
    }
}

/// Every state is named even when none is asked for, because each index of a listing has it before `sequence`.
/// The database then reads at most a page from each combination of wallet, App and state.
pub(crate) fn listed(caller: &Caller, filter: ActionFilter, cursor: Option<&str>) -> Select {
    let asked = filter
        .wallet
        .map(|wallet| BTreeSet::from_iter(caller.sees_wallet(wallet).then_some(wallet)));
    let states = std::iter::successors(Some(ActionState::Pending), |state| after(*state))
        .filter(|state| filter.state.is_none_or(|only| only == *state));
    Select::new("actions", &caller.account)
        .within("wallet", asked.as_ref().or(caller.wallets.as_ref()))
        .within("app", caller.apps.as_ref())
        .within("state", Some(&states.map(|state| state.to_string()).collect::<BTreeSet<_>>()))
        .and("sequence < (SELECT sequence FROM actions WHERE id = ?)", cursor)
}

/// The rows of the Actions of the Build with this digest, whoever may see them.
pub(crate) struct OfBuild(Digest);

pub(crate) const OF_BUILDS: &str =
    "SELECT column1, actions.* FROM (VALUES ?) AS asked CROSS JOIN actions WHERE digest = column2";

impl Job for OfBuild {
    type Answer = Vec<AnyRow>;

    async fn run_all(link: &mut Link, builds: &[Self]) -> Result<Vec<Self::Answer>> {
        let question = |(place, build): (u64, &Self)| [place.into(), text(&build.0)];
        let asked = (0..).zip(builds).map(question).collect();
        rows::look_up(link.connection().await?, OF_BUILDS, asked).await
    }
}

impl Store {
    pub async fn action(&self, caller: &Caller, id: &str) -> Result<Option<StoredAction>> {
        let select = Select::new("actions", &caller.account)
            .within("wallet", caller.wallets.as_ref())
            .within("app", caller.apps.as_ref())
            .and("id = ?", Some(id));
        Ok(select.fetch(&self.readers, "id", 1, read).await?.pop())
    }

    /// Newest first. The cursor is the id of the last Action of the page before.
    pub async fn actions(
        &self,
        caller: &Caller,
        filter: ActionFilter,
        request: PageRequest,
    ) -> Result<Page<StoredAction>> {
        if let Some(cursor) = &request.cursor {
            self.action(caller, cursor).await?.ok_or_else(bad_cursor)?;
        }
        let actions = listed(caller, filter, request.cursor.as_deref())
            .newest(request.limit + 1)
            .fetch(&self.readers, "sequence DESC", request.limit + 1, read)
            .await?;
        Ok(request.page(actions, |stored| stored.record.id().to_string()))
    }

    /// A Build's Actions in order: none unless it was committed and the caller may see it.
    pub async fn actions_of(&self, caller: &Caller, digest: &Digest) -> Result<Vec<StoredAction>> {
        let mut actions = vec![];
        for row in self.build_actions.run(OfBuild(digest.clone())).await? {
            let stored = read(&row)?;
            if stored.account == caller.account
                && caller.sees_wallet(stored.record.wallet())
                && caller.sees_app(&column::<String>(&row, "app")?)
            {
                actions.push(stored);
            }
        }
        actions.sort_by_key(|stored| stored.position);
        Ok(actions)
    }

    /// The Action that a queued one waits for.
    pub async fn action_before(&self, queued: &StoredAction) -> Result<StoredAction> {
        let select = sqlx::query("SELECT * FROM actions WHERE digest = $1 AND position = $2");
        let select = select.bind(queued.record.digest().as_str()).bind(bigint(queued.position) - 1);
        read(&select.fetch_one(&self.readers).await.map_err(unavailable)?)
    }

    /// The other Action of the record's wallet that has claimed this transaction.
    pub async fn other_claimant(
        &self,
        record: &ActionRecord,
        id: &str,
    ) -> Result<Option<ActionRecord>> {
        let mut connection = self.readers.acquire().await.map_err(unavailable)?;
        other_claimant(&mut connection, record, id).await
    }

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
        let mut transaction = self.begin(Lock::Wallet(stored.record.wallet())).await?;
        if let Some(key) = key
            && !keys::insert(&mut transaction, key, now.timestamp()).await?
        {
            return Ok(None);
        }
        let saved = apply(&mut transaction, &self.subscriptions, stored, next, now).await?;
        if saved.is_some() {
            transaction.commit().await.map_err(unavailable)?;
        }
        Ok(saved)
    }
}

/// An Action that nobody else can change until the transaction ends.
pub(crate) async fn hold(connection: &mut AnyConnection, id: &ActionId) -> Result<StoredAction> {
    let select = sqlx::query("SELECT * FROM actions WHERE id = $1").bind(id.as_str());
    read(&select.fetch_one(connection).await.map_err(unavailable)?)
}

/// Saves a transition of an Action that is [held](hold).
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
    withdrawals::require_none(connection, record.id()).await?;
    tokens::require_live(connection, record.actor()).await?;
    let policy =
        policy::hold(connection, &stored.account, record.wallet(), now.timestamp()).await?;
    policy.confirm(record, now.timestamp())?;
    queue::check_room(connection, record).await?;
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
    let updated = sqlx::query(
        "UPDATE actions
             SET record = $1, state = $2, due_at = $3, changed_at = $4, version = version + 1
             WHERE id = $5 AND version = $6",
    )
    .bind(to_document(&record)?)
    .bind(record.state().to_string())
    .bind(schedule::due_at(&record, now, now).map(bigint))
    .bind(bigint(now))
    .bind(record.id().as_str())
    .bind(stored.version)
    .execute(&mut *connection)
    .await
    .map_err(unavailable)?;
    if updated.rows_affected() == 0
        || !claim(connection, &record).await?
        || !queue::update(connection, &record).await?
    {
        return Ok(None);
    }
    if !record.state().is_open() {
        schedule::wake_next(connection, stored, now).await?;
    }
    if record.is_sent_by_us() {
        queue::wake_first(connection, &record, now).await?;
    }
    if record.revision() != stored.record.revision() {
        let action = &record.action();
        conversation_actions::revised(connection, action, now).await?;
        outbox::append(connection, subscriptions, &stored.account, action, now).await?;
    }
    policy::write_charges(connection, &record, now.timestamp()).await?;
    for event in events {
        let entry = audit::entry_of(&record, event, now.timestamp());
        audit::append(connection, &stored.account, &entry).await?;
    }
    let (account, position, version) =
        (stored.account.clone(), stored.position, stored.version + 1);
    Ok(Some(StoredAction { record, account, position, changed_at: now, version }))
}

/// Whether every transaction that carries one of the record's legs is now its own.
async fn claim(connection: &mut AnyConnection, record: &ActionRecord) -> Result<bool> {
    for id in BTreeSet::from_iter(record.legs().iter().flat_map(Leg::claimed_ids)) {
        sqlx::query(
            "INSERT INTO transaction_claims (chain, transaction_id, wallet, action)
             VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING",
        )
        .bind(to_document(&record.chain())?)
        .bind(id)
        .bind(record.wallet().to_string())
        .bind(record.id().as_str())
        .execute(&mut *connection)
        .await
        .map_err(unavailable)?;
        if other_claimant(connection, record, id).await?.is_some() {
            return Ok(false);
        }
    }
    Ok(true)
}

async fn other_claimant(
    connection: &mut AnyConnection,
    record: &ActionRecord,
    id: &str,
) -> Result<Option<ActionRecord>> {
    let claimant = sqlx::query(
        "SELECT record FROM transaction_claims AS claims JOIN actions ON actions.id = claims.action
         WHERE chain = $1 AND transaction_id = $2 AND claims.wallet = $3 AND claims.action <> $4",
    )
    .bind(to_document(&record.chain())?)
    .bind(id)
    .bind(record.wallet().to_string())
    .bind(record.id().as_str())
    .fetch_optional(connection)
    .await
    .map_err(unavailable)?;
    claimant.map(|row| document(&row, "record")).transpose()
}
