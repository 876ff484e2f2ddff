//! Reading Actions.

use std::collections::BTreeSet;

use lockgate_core::{
    AccountId, ActionId, Address, Caller, Digest, Millis, Result,
    action::{ActionRecord, ActionState},
    period::Period,
    reference::Reference,
};
use sqlx::{AnyConnection, any::AnyRow};

use crate::{
    Page, PageRequest, Store,
    batch::{Job, Link},
    bigint, column, document, number,
    rows::{self, text},
    search,
    select::{Select, bad_cursor},
    to_document, unavailable, word,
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
    pub app: String,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct ActionFilter<'a> {
    pub state: Option<ActionState>,
    pub wallet: Option<Address>,
    pub reference: Option<&'a Reference>,
    pub is_held: Option<bool>,
    pub is_open: Option<bool>,
    /// A part of a reference, of a payee's or a proposer's name, or a whole address or id.
    pub search: Option<&'a str>,
    /// In which it was committed.
    pub period: Period,
}

pub(crate) fn read(row: &AnyRow) -> Result<StoredAction> {
    Ok(StoredAction {
        record: document(row, "record")?,
        account: word(row, "account")?,
        position: number(row, "position")?,
        changed_at: Millis(number(row, "changed_at")?),
        version: column(row, "version")?,
        app: column(row, "app")?,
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

const IS_HELD: &str = "(position = 0 AND EXISTS (
    SELECT 1 FROM send_queue WHERE action = actions.id AND lane LIKE 'held %')) = (? = 'true')";
/// Actions are numbered in the order of their commits, give or take less than two minutes. So a commit from just outside
/// the span bounds the rows that are read.
const FROM: &str = "sequence > COALESCE((SELECT MAX(sequence) FROM actions WHERE digest = (
        SELECT digest FROM commits WHERE account = $1 AND committed_at < CAST(? AS BIGINT) - 120
        ORDER BY committed_at DESC LIMIT 1)), 0)
    AND (SELECT committed_at FROM commits WHERE digest = actions.digest) >= CAST(? AS BIGINT)";
const UNTIL: &str = "sequence < COALESCE((SELECT MIN(sequence) FROM actions WHERE digest = (
        SELECT digest FROM commits WHERE account = $1 AND committed_at > CAST(? AS BIGINT) + 120
        ORDER BY committed_at LIMIT 1)), 9223372036854775807)
    AND (SELECT committed_at FROM commits WHERE digest = actions.digest) < CAST(? AS BIGINT)";
/// By their numbers, which no index of a listing can be preferred to.
const NAMED: &str =
    "sequence IN (SELECT sequence FROM payment_references AS used CROSS JOIN actions AS named
    WHERE used.account = $1 AND name = ? AND named.id = used.action)";

/// Every state is named even when none is asked for, because each index of a listing has it before `sequence`.
/// The database then reads at most a page from each combination of wallet, App and state.
pub(crate) fn listed(caller: &Caller, filter: ActionFilter, cursor: Option<&str>) -> Select {
    let asked = filter
        .wallet
        .map(|wallet| BTreeSet::from_iter(caller.sees_wallet(wallet).then_some(wallet)));
    let states = std::iter::successors(Some(ActionState::Pending), |state| after(*state))
        .filter(|state| filter.state.is_none_or(|only| only == *state))
        .filter(|state| filter.is_open.is_none_or(|is_open| is_open == state.is_open()))
        .filter(|state| filter.is_held != Some(true) || *state == ActionState::Pending);
    Select::new("actions", &caller.account)
        .within("wallet", asked.as_ref().or(caller.wallets.as_ref()))
        .within("app", caller.apps.as_ref())
        .within("state", Some(&states.map(|state| state.to_string()).collect::<BTreeSet<_>>()))
        .and("sequence < (SELECT sequence FROM actions WHERE id = ?)", cursor)
        .and(NAMED, filter.reference)
        .and(IS_HELD, filter.is_held)
        .and(FROM, filter.period.from)
        .and(UNTIL, filter.period.until)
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
        filter: ActionFilter<'_>,
        request: PageRequest,
    ) -> Result<Page<StoredAction>> {
        if let Some(cursor) = &request.cursor {
            self.action(caller, cursor).await?.ok_or_else(bad_cursor)?;
        }
        let mut listed = listed(caller, filter, request.cursor.as_deref());
        if let Some(typed) = filter.search {
            listed = search::narrow(listed, typed, &self.contacts(&caller.account).await?)?;
        }
        let actions = listed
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
                && caller.sees_app(&stored.app)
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
        let claimant = sqlx::query(
            "SELECT record FROM transaction_claims AS claims JOIN actions ON actions.id = claims.action
             WHERE claims.chain = $1 AND transaction_id = $2 AND claims.wallet = $3 AND claims.action <> $4",
        )
        .bind(to_document(&record.chain())?)
        .bind(id)
        .bind(record.wallet().to_string())
        .bind(record.id().as_str())
        .fetch_optional(&self.readers)
        .await
        .map_err(unavailable)?;
        claimant.map(|row| document(&row, "record")).transpose()
    }
}

/// Under its wallet's lock, nobody else can change it until the transaction ends.
pub(crate) async fn hold(connection: &mut AnyConnection, id: &ActionId) -> Result<StoredAction> {
    let select = sqlx::query("SELECT * FROM actions WHERE id = $1").bind(id.as_str());
    read(&select.fetch_one(connection).await.map_err(unavailable)?)
}
