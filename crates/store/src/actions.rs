//! Reading Actions, and changing one by compare-and-swap.

use std::collections::BTreeSet;

use lockgate_core::{
    Address, Caller, Result,
    action::{ActionRecord, ActionState},
    policy::Authority,
};
use sqlx::{AnyConnection, any::AnyRow};

use crate::{
    AuditEntry, AuditEvent, IdempotencyKey, Millis, Page, PageRequest, Store, Subscription, audit,
    batch::{Job, Link},
    bigint, column, conversation_actions, document, keys, number, outbox, policy, queue,
    rows::{self, text},
    schedule,
    select::{Select, bad_cursor},
    to_document, tokens, unavailable, withdrawals,
};

/// An Action as it was read. It can be changed only while the stored one is still the same.
#[derive(Debug, Clone)]
pub struct StoredAction {
    pub record: ActionRecord,
    pub account: String,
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
        record: document(row, "document")?,
        account: column(row, "account")?,
        position: number(row, "position")?,
        changed_at: number(row, "changed_at")?,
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
pub(crate) struct OfBuild(String);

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
        Ok(request.page(actions, |stored| stored.record.action.id.clone()))
    }

    /// A Build's Actions in order: none unless it was committed and the caller may see it.
    pub async fn actions_of(&self, caller: &Caller, digest: &str) -> Result<Vec<StoredAction>> {
        let mut actions = vec![];
        for row in self.build_actions.run(OfBuild(digest.to_owned())).await? {
            let stored = read(&row)?;
            if stored.account == caller.account
                && caller.sees_wallet(stored.record.action.wallet)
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
        let select = select.bind(&queued.record.action.digest).bind(bigint(queued.position) - 1);
        read(&select.fetch_one(&self.readers).await.map_err(unavailable)?)
    }

    /// Whether another Action of the record's wallet has claimed this transaction.
    pub async fn is_claimed_elsewhere(&self, record: &ActionRecord, id: &str) -> Result<bool> {
        let mut connection = self.readers.acquire().await.map_err(unavailable)?;
        claimed_elsewhere(&mut connection, record, id).await
    }

    /// Saves `record` in place of `stored`, with its claims and the key of the request that made it.
    ///
    /// Returns `None`, having written nothing, if someone else got to the Action, the key or one of
    /// the transactions first. The caller then reads again.
    pub async fn replace_action(
        &self,
        stored: &StoredAction,
        record: ActionRecord,
        key: Option<&IdempotencyKey>,
        now: Millis,
    ) -> Result<Option<StoredAction>> {
        let mut transaction = self.begin().await?;
        if !replace(&mut transaction, &self.subscriptions, stored, &record, key, now).await? {
            return Ok(None);
        }
        transaction.commit().await.map_err(unavailable)?;
        let (account, position) = (stored.account.clone(), stored.position);
        let version = stored.version + 1;
        Ok(Some(StoredAction { record, account, position, changed_at: now, version }))
    }
}

/// An Action that nobody else can change until the transaction ends.
pub(crate) async fn hold(connection: &mut AnyConnection, id: &str) -> Result<StoredAction> {
    let select = sqlx::query("SELECT * FROM actions WHERE id = $1").bind(id);
    read(&select.fetch_one(connection).await.map_err(unavailable)?)
}

/// Saves `next` in place of an Action that is [held](hold).
pub(crate) async fn overwrite(
    connection: &mut AnyConnection,
    subscriptions: &[Subscription],
    stored: &StoredAction,
    next: ActionRecord,
    now: Millis,
) -> Result<()> {
    let next = next.revised_from(&stored.record);
    if replace(connection, subscriptions, stored, &next, None, now).await? {
        return Ok(());
    }
    Err(unavailable(format!("{} conflicts with another Action", next.action.id)))
}

/// Unless this returns `true`, what it wrote must be rolled back.
async fn replace(
    connection: &mut AnyConnection,
    subscriptions: &[Subscription],
    stored: &StoredAction,
    record: &ActionRecord,
    key: Option<&IdempotencyKey>,
    now: Millis,
) -> Result<bool> {
    let action = &record.action;
    let events = audit::events(&stored.record, record);
    let is_signer_at_work =
        |event: &AuditEvent| matches!(event, AuditEvent::Approval | AuditEvent::Signature { .. });
    // We also send what a key holder has signed for a hosted Action.
    let is_ours = record.authority != Authority::KeyHolder || record.is_hosted;
    if is_ours && events.iter().any(is_signer_at_work) {
        withdrawals::require_none(connection, &action.id).await?;
    }
    if events.contains(&AuditEvent::Approval) {
        tokens::require_live(connection, &record.token).await?;
        // With its ancestors, since signing out deletes the token and its line.
        let insert = sqlx::query(
            "WITH RECURSIVE lineage (id, issuer) AS (
                 SELECT id, issuer FROM tokens WHERE id = $2
                 UNION ALL SELECT tokens.id, tokens.issuer FROM tokens JOIN lineage ON tokens.id = lineage.issuer
             )
             INSERT INTO approvals (digest, token) SELECT $1, id FROM lineage WHERE true ON CONFLICT DO NOTHING",
        );
        let insert = insert.bind(&action.digest).bind(&record.token);
        insert.execute(&mut *connection).await.map_err(unavailable)?;
    }
    if record.authority != Authority::KeyHolder && events.iter().any(is_signer_at_work) {
        // A revocation that came while the signer was at work wins: its bytes are then never sent.
        policy::hold(connection, &stored.account, action.wallet, now / 1000)
            .await?
            .confirm(record, now / 1000)?;
    }
    let updated = sqlx::query(
        "UPDATE actions
             SET document = $1, state = $2, due_at = $3, changed_at = $4, version = version + 1
             WHERE id = $5 AND version = $6",
    )
    .bind(to_document(record)?)
    .bind(action.state.to_string())
    .bind(schedule::due_at(record, now, now).map(bigint))
    .bind(bigint(now))
    .bind(&action.id)
    .bind(stored.version)
    .execute(&mut *connection)
    .await
    .map_err(unavailable)?;
    if updated.rows_affected() == 0
        || !claim(connection, record).await?
        || !queue::update(connection, record).await?
    {
        return Ok(false);
    }
    if let Some(key) = key
        && !keys::insert(connection, key, now / 1000).await?
    {
        return Ok(false);
    }
    if !action.state.is_open() {
        schedule::wake_next(connection, stored, now).await?;
    }
    if record.is_hosted {
        queue::wake_first(connection, record, now).await?;
    }
    if action.revision != stored.record.action.revision {
        conversation_actions::revised(connection, action, now).await?;
        outbox::append(connection, subscriptions, &stored.account, action, now).await?;
    }
    policy::write_charges(connection, record, now / 1000).await?;
    for event in events {
        audit::append(
            connection,
            &stored.account,
            &AuditEntry::about(record, &record.token, event, now / 1000),
        )
        .await?;
    }
    Ok(true)
}

/// Whether every transaction that carries one of the record's legs is now its own.
async fn claim(connection: &mut AnyConnection, record: &ActionRecord) -> Result<bool> {
    for id in record.claimed_ids() {
        sqlx::query(
            "INSERT INTO transaction_claims (chain, transaction_id, wallet, action)
             VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING",
        )
        .bind(to_document(&record.chain)?)
        .bind(id)
        .bind(record.action.wallet.to_string())
        .bind(&record.action.id)
        .execute(&mut *connection)
        .await
        .map_err(unavailable)?;
        if claimed_elsewhere(connection, record, id).await? {
            return Ok(false);
        }
    }
    Ok(true)
}

async fn claimed_elsewhere(
    connection: &mut AnyConnection,
    record: &ActionRecord,
    id: &str,
) -> Result<bool> {
    let claimant: Option<String> = sqlx::query_scalar(
        "SELECT action FROM transaction_claims
         WHERE chain = $1 AND transaction_id = $2 AND wallet = $3",
    )
    .bind(to_document(&record.chain)?)
    .bind(id)
    .bind(record.action.wallet.to_string())
    .fetch_optional(connection)
    .await
    .map_err(unavailable)?;
    Ok(claimant.is_some_and(|claimant| claimant != record.action.id))
}
