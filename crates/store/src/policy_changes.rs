//! The one way in which a caller changes a wallet's policy. What tightens it holds at once. What widens it waits until
//! as many people as the policy asks for have agreed, and the one who asked is the first of them.

use std::collections::BTreeMap;

use lockgate_core::{
    Address, Caller, Code, Error, GrantId, Result, Timestamp, TokenId, Who, limits,
    policy::{Policy, PolicyChange, Quorum},
    random_id,
};
use serde::{Deserialize, Serialize};
use sqlx::{AnyConnection, AnyExecutor, any::AnyRow};
use utoipa::ToSchema;

use crate::{
    Actor, AuditEvent, Lock, Page, PageRequest, Store, Subscription, bigint, column, document,
    grants, modes, people, policy::Asked, select::Select, to_document, tokens, unavailable,
    wallets,
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct PendingChange {
    pub id: String,
    pub wallet: Address,
    pub change: PolicyChange,
    /// The fields in which it allows more than the policy does.
    pub widens: Vec<String>,
    /// In a list, the names of the tokens that its terms are for, by id.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schema(value_type = BTreeMap<String, String>)]
    pub token_names: BTreeMap<TokenId, String>,
    /// How many different people it needs.
    pub approvals: Quorum,
    pub asked_by: Who,
    /// Those whose approval counts, in order. To ask for it is to approve it.
    pub approved_by: Vec<Who>,
    /// Those who asked for it or approved it, and whose own token has since ended.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lapsed: Vec<Who>,
    pub created_at: Timestamp,
    pub expires_at: Timestamp,
}

impl PendingChange {
    async fn note_lapses(
        &mut self,
        source: impl AnyExecutor<'_>,
        account: &str,
        now: Timestamp,
    ) -> Result<()> {
        let able = people::standing(source, account, &self.approved_by, now).await?;
        self.lapsed.extend(self.approved_by.extract_if(.., |one| !one.is_among(&able)));
        Ok(())
    }
}

/// What came of asking for a change, or of approving one.
#[derive(Debug, Clone, PartialEq)]
pub enum Changed<T> {
    Made(T),
    Pending(Box<PendingChange>),
}

/// With the id of the grant that was made or edited.
pub(crate) type Outcome = Changed<Option<GrantId>>;

/// A wallet's policy under a lock that keeps it as it is.
pub(crate) struct Changer<'a> {
    pub connection: &'a mut AnyConnection,
    pub subscriptions: &'a [Subscription],
    pub caller: &'a Caller,
    pub wallet: Address,
    pub now: Timestamp,
}

/// With the key of its request.
type Stored = (PendingChange, Option<String>);

fn read(row: &AnyRow) -> Result<Stored> {
    Ok((document(row, "document")?, column(row, "request_key")?))
}

fn no_such_change() -> Error {
    Code::NotFound.at("id", "this token sees no change that waits with that id")
}

impl Changer<'_> {
    pub async fn policy(&mut self) -> Result<Policy> {
        // A request that was under way would otherwise outlive its token's revocation.
        let token = &self.caller.token;
        tokens::live(self.connection, [token].into()).await?.require(token)?;
        let policy =
            Asked::of(&self.caller.account, self.wallet, self.now).read(self.connection).await?;
        policy.mode.map(|_| policy).ok_or_else(|| wallets::not_linked(self.wallet))
    }

    /// To ask for what already waits is to approve it, so a retry adds nothing.
    pub async fn ask(
        &mut self,
        policy: &Policy,
        change: PolicyChange,
        key: Option<&str>,
    ) -> Result<Outcome> {
        let (widens, who) = (policy.widenings(&change), self.caller.who());
        if widens.is_empty() || policy.approvals.is_one() {
            return self.make(change, key).await.map(Changed::Made);
        }
        let waiting =
            waiting(self.connection, &self.caller.account, Some(self.wallet), self.now).await?;
        let count = waiting.len();
        for (mut pending, its_key) in waiting {
            if pending.change == change {
                pending.approvals = policy.approvals;
                pending.note_lapses(&mut *self.connection, &self.caller.account, self.now).await?;
                return match pending.approved_by.iter().any(|one| one.is_same_person(&who)) {
                    true => Ok(Changed::Pending(pending.into())),
                    false => self.approve(policy, (pending, its_key)).await,
                };
            }
            if key.is_some() && its_key.as_deref() == key {
                let cause = "it asked for a grant with other terms; use a new key";
                return Err(Code::IdempotencyConflict.at("Idempotency-Key", cause));
            }
        }
        policy.approvals.require_person(self.wallet, &who)?;
        if count >= limits::CHANGES_PER_WALLET {
            let cause = format!("{count} changes of its policy wait; approve or decline some");
            return Err(Code::TooLarge.at("address", cause));
        }
        let pending = PendingChange {
            id: random_id("chg"),
            wallet: self.wallet,
            change,
            widens: widens.into_iter().map(str::to_owned).collect(),
            token_names: BTreeMap::new(),
            approvals: policy.approvals,
            asked_by: who.clone(),
            approved_by: vec![who],
            lapsed: vec![],
            created_at: self.now,
            expires_at: self.now + limits::HELD_SECONDS,
        };
        let sweep = sqlx::query(
            "DELETE FROM policy_changes WHERE account = $1 AND wallet = $2 AND expires_at <= $3",
        );
        let sweep = sweep.bind(self.caller.account.as_str()).bind(self.wallet.to_string());
        sweep.bind(bigint(self.now)).execute(&mut *self.connection).await.map_err(unavailable)?;
        let (change, asked) = (pending.id.clone(), pending.change.clone());
        self.log(AuditEvent::ChangeRequested { change, asked }).await?;
        self.keep(pending, key).await
    }

    async fn approve(&mut self, policy: &Policy, (mut pending, key): Stored) -> Result<Outcome> {
        let (needed, who) = (policy.approvals, self.caller.who());
        needed.require_person(self.wallet, &who)?;
        if pending.approved_by.iter().any(|one| one.is_same_person(&who)) {
            return Err(needed.repeated(self.wallet));
        }
        pending.approved_by.push(who);
        pending.note_lapses(&mut *self.connection, &self.caller.account, self.now).await?;
        self.log(AuditEvent::ChangeApproved { change: pending.id.clone() }).await?;
        if !needed.is_met_by(&pending.approved_by) {
            return self.keep(pending, key.as_deref()).await;
        }
        delete(self.connection, &pending.id).await?;
        self.make(pending.change, key.as_deref()).await.map(Changed::Made)
    }

    async fn keep(&mut self, pending: PendingChange, key: Option<&str>) -> Result<Outcome> {
        sqlx::query(
            "INSERT INTO policy_changes (id, account, wallet, request_key, expires_at, document)
             VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (id) DO UPDATE SET document = excluded.document",
        )
        .bind(&pending.id)
        .bind(self.caller.account.as_str())
        .bind(self.wallet.to_string())
        .bind(key)
        .bind(bigint(pending.expires_at))
        .bind(to_document(&pending)?)
        .execute(&mut *self.connection)
        .await
        .map_err(unavailable)?;
        Ok(Changed::Pending(pending.into()))
    }

    async fn make(&mut self, change: PolicyChange, key: Option<&str>) -> Result<Option<GrantId>> {
        let (actor, now) = (Actor::from(self.caller), self.now);
        let wallet = wallets::hold_linked(self.connection, actor.account, self.wallet).await?;
        match change {
            PolicyChange::Mode { mode } => {
                modes::change_mode(self.connection, self.subscriptions, actor, wallet, mode, now)
                    .await?;
            }
            PolicyChange::Approvals { approvals } => {
                modes::change_approvals(
                    self.connection,
                    self.subscriptions,
                    actor,
                    wallet,
                    approvals,
                    now,
                )
                .await?;
            }
            PolicyChange::CreateGrant { terms } => {
                return grants::create(self, terms, key).await.map(Some);
            }
            PolicyChange::EditGrant { grant, terms } => {
                return grants::edit(self, grant, terms).await.map(Some);
            }
        }
        Ok(None)
    }

    pub async fn log(&mut self, event: AuditEvent) -> Result<()> {
        wallets::changed(
            self.connection,
            self.subscriptions,
            self.caller.into(),
            self.wallet,
            event,
            self.now,
        )
        .await
    }
}

impl Store {
    pub(crate) fn changer<'a>(
        &'a self,
        connection: &'a mut AnyConnection,
        (caller, wallet): (&'a Caller, Address),
        now: Timestamp,
    ) -> Changer<'a> {
        Changer { connection, subscriptions: &self.subscriptions, caller, wallet, now }
    }

    /// Those of the wallets that the caller sees, by id.
    pub async fn pending_changes(
        &self,
        caller: &Caller,
        wallet: Option<Address>,
        request: PageRequest,
        now: Timestamp,
    ) -> Result<Page<PendingChange>> {
        let rows =
            visible(caller, now).and("wallet = ?", wallet).and("id > ?", request.cursor.as_ref());
        let mut changes = vec![];
        for (mut pending, _) in rows.fetch(&self.readers, "id", request.limit + 1, read).await? {
            pending.note_lapses(&self.readers, &caller.account, now).await?;
            let linked = self.wallet(&caller.account, pending.wallet).await?;
            let tokens = match &pending.change {
                PolicyChange::CreateGrant { terms } | PolicyChange::EditGrant { terms, .. } => {
                    terms.tokens.as_deref()
                }
                _ => None,
            };
            changes.push(PendingChange {
                token_names: self.token_names(&caller.account, tokens.unwrap_or_default()).await?,
                approvals: linked.map_or(pending.approvals, |wallet| wallet.approvals),
                ..pending
            });
        }
        Ok(request.page(changes, |change| change.id.clone()))
    }

    /// Adds the caller's word to a change that waits, or with `approves` false ends it. One no is enough.
    pub async fn decide_change(
        &self,
        caller: &Caller,
        id: &str,
        approves: bool,
        now: Timestamp,
    ) -> Result<(PendingChange, Changed<Option<GrantId>>)> {
        let mut seen = visible(caller, now)
            .and("id = ?", Some(id))
            .fetch(&self.readers, "id", 1, read)
            .await?;
        let wallet = seen.pop().ok_or_else(no_such_change)?.0.wallet;
        let mut transaction = self.begin(Lock::Account(&caller.account)).await?;
        let waiting = waiting(&mut transaction, &caller.account, Some(wallet), now).await?;
        let mut stored =
            waiting.into_iter().find(|(pending, _)| pending.id == id).ok_or_else(no_such_change)?;
        stored.0.note_lapses(&mut *transaction, &caller.account, now).await?;
        let mut changer = self.changer(&mut transaction, (caller, wallet), now);
        let policy = changer.policy().await?;
        stored.0.approvals = policy.approvals;
        let before = stored.0.clone();
        let outcome = if approves {
            changer.approve(&policy, stored).await?
        } else {
            changer.log(AuditEvent::ChangeDeclined { change: id.to_owned() }).await?;
            delete(&mut transaction, id).await.map(|()| Changed::Made(None))?
        };
        transaction.commit().await.map_err(unavailable).map(|()| (before, outcome))
    }
}

fn visible(caller: &Caller, now: Timestamp) -> Select {
    let select =
        Select::new("policy_changes", &caller.account).within("wallet", caller.wallets.as_ref());
    select.and("expires_at > CAST(? AS BIGINT)", Some(now))
}

async fn waiting(
    connection: &mut AnyConnection,
    account: &str,
    wallet: Option<Address>,
    now: Timestamp,
) -> Result<Vec<Stored>> {
    let select = sqlx::query(match wallet {
        Some(_) => {
            "SELECT * FROM policy_changes WHERE account = $1 AND expires_at > $2 AND wallet = $3"
        }
        None => "SELECT * FROM policy_changes WHERE account = $1 AND expires_at > $2",
    });
    let select = select.bind(account).bind(bigint(now));
    let select = wallet.into_iter().fold(select, |select, wallet| select.bind(wallet.to_string()));
    select.fetch_all(connection).await.map_err(unavailable)?.iter().map(read).collect()
}

async fn delete(connection: &mut AnyConnection, id: &str) -> Result<()> {
    let delete = sqlx::query("DELETE FROM policy_changes WHERE id = $1").bind(id);
    delete.execute(connection).await.map(drop).map_err(unavailable)
}

/// Ends the changes that were agreed to for a policy, or by a token, that no longer stands.
pub(crate) async fn outdate(
    connection: &mut AnyConnection,
    actor: Actor<'_>,
    wallet: Option<Address>,
    is_outdated: impl Fn(&PendingChange) -> bool,
    now: Timestamp,
) -> Result<()> {
    for (pending, _) in waiting(connection, actor.account, wallet, now).await? {
        if is_outdated(&pending) {
            delete(connection, &pending.id).await?;
            let event = AuditEvent::ChangeOutdated { change: pending.id };
            actor.log(connection, Some(pending.wallet), event, now).await?;
        }
    }
    Ok(())
}
