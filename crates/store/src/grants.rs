//! Making, editing, listing and revoking grants.

use lockgate_core::{
    Address, Caller, Code, Error, GrantId, Result, Timestamp, limits,
    policy::{Grant, GrantTerms, Policy, PolicyChange},
    random_id,
};
use sqlx::AnyConnection;

use crate::{
    Actor, AuditEvent, Changed, Lock, PendingChange, Store, Subscription, accounts, bigint,
    document, ledgers, people,
    policy_changes::{self, Changer, Outcome},
    to_document, unavailable, wallets, word,
};

impl Changer<'_> {
    /// The terms as they would be stored, if they can be.
    async fn settled(
        &mut self,
        mut terms: GrantTerms,
        earlier: Option<&GrantTerms>,
    ) -> Result<Box<GrantTerms>> {
        // Before and after, as the first keeps the work between them small.
        terms.validate(self.wallet, self.now)?;
        terms.remember_assets_of(earlier.map_or(&[], |earlier| &earlier.budgets));
        terms.validate(self.wallet, self.now)?;
        terms.apps.iter().flatten().try_for_each(|app| accounts::check_name("apps", app))?;
        let known = earlier.and_then(|earlier| earlier.tokens.as_deref()).unwrap_or_default();
        let named = terms.tokens.as_deref_mut().unwrap_or_default();
        people::resolve(self.connection, &self.caller.account, (named, known), self.now).await?;
        Ok(terms.into())
    }

    async fn grant_of(&mut self, outcome: Outcome) -> Result<Changed<Grant>> {
        match outcome {
            Changed::Pending(pending) => Ok(Changed::Pending(pending)),
            Changed::Made(id) => {
                let mut grants = self.policy().await?.grants.into_iter();
                grants
                    .find(|grant| Some(&grant.id) == id.as_ref())
                    .map(Changed::Made)
                    .ok_or_else(no_such_grant)
            }
        }
    }
}

impl Store {
    /// A repeat under the same `key` returns the first grant: a second one would double the budget.
    /// A key is the account's, whichever wallet it was used for.
    pub async fn create_grant(
        &self,
        caller: &Caller,
        wallet: Address,
        terms: GrantTerms,
        key: Option<&str>,
        now: Timestamp,
    ) -> Result<Changed<Grant>> {
        let mut transaction = self.begin(Lock::Account(&caller.account)).await?;
        let mut changer = self.changer(&mut transaction, (caller, wallet), now);
        let policy = changer.policy().await?;
        let terms = changer.settled(terms, None).await;
        if let Some(id) = made_under(&mut changer, key).await? {
            let is_it = |grant: &Grant| grant.id == id && terms.as_deref() == Ok(&grant.terms);
            return policy
                .grants
                .into_iter()
                .find(is_it)
                .map(Changed::Made)
                .ok_or_else(key_is_used);
        }
        let outcome =
            changer.ask(&policy, PolicyChange::CreateGrant { terms: terms? }, key).await?;
        let grant = changer.grant_of(outcome).await?;
        transaction.commit().await.map_err(unavailable).map(|()| grant)
    }

    /// Gives a grant the terms that `edit` makes of its present ones. What it has spent stays charged.
    pub async fn edit_grant(
        &self,
        caller: &Caller,
        id: &str,
        edit: impl FnOnce(Address, &GrantTerms) -> Result<GrantTerms>,
        now: Timestamp,
    ) -> Result<Changed<Grant>> {
        let (wallet, _) = self.grant_terms(&caller.account, id).await?;
        let mut transaction = self.begin(Lock::Account(&caller.account)).await?;
        let mut changer = self.changer(&mut transaction, (caller, wallet), now);
        let policy = changer.policy().await?;
        let earlier =
            policy.grants.iter().find(|grant| *grant.id == *id).ok_or_else(no_such_grant)?;
        let terms = changer.settled(edit(wallet, &earlier.terms)?, Some(&earlier.terms)).await?;
        let outcome = match *terms == earlier.terms {
            true => Changed::Made(Some(id.into())),
            false => {
                changer
                    .ask(&policy, PolicyChange::EditGrant { grant: id.into(), terms }, None)
                    .await?
            }
        };
        let grant = changer.grant_of(outcome).await?;
        transaction.commit().await.map_err(unavailable).map(|()| grant)
    }

    /// The terms that a new grant would have, or an edited one. Nothing is written.
    pub async fn settled_terms(
        &self,
        caller: &Caller,
        wallet: Address,
        (terms, earlier): (GrantTerms, Option<&GrantTerms>),
        now: Timestamp,
    ) -> Result<GrantTerms> {
        let mut connection = self.readers.acquire().await.map_err(unavailable)?;
        self.changer(&mut connection, (caller, wallet), now)
            .settled(terms, earlier)
            .await
            .map(|terms| *terms)
    }

    /// With its wallet, whether or not it has ended.
    pub async fn grant_terms(&self, account: &str, id: &str) -> Result<(Address, GrantTerms)> {
        let select = sqlx::query("SELECT wallet, terms FROM grants WHERE account = $1 AND id = $2");
        let row = select.bind(account).bind(id).fetch_optional(&self.readers).await;
        let row = row.map_err(unavailable)?.ok_or_else(no_such_grant)?;
        Ok((word(&row, "wallet")?, document(&row, "terms")?))
    }

    /// The grants of a linked wallet that have neither expired nor been revoked, oldest first.
    pub async fn grants(
        &self,
        account: &str,
        wallet: Address,
        now: Timestamp,
    ) -> Result<Vec<Grant>> {
        let Policy { mode, mut grants, .. } = self.policy(account, wallet, now).await?;
        mode.ok_or_else(|| wallets::not_linked(wallet))?;
        grants.retain(|grant| now < grant.terms.end());
        Ok(grants)
    }

    /// Revokes a grant, unless `check` refuses on seeing its wallet and terms.
    pub async fn revoke_grant(
        &self,
        actor: Actor<'_>,
        id: &str,
        check: impl FnOnce(Address, &GrantTerms) -> Result<()>,
        now: Timestamp,
    ) -> Result<()> {
        let (wallet, terms) = self.grant_terms(actor.account, id).await?;
        check(wallet, &terms)?;
        let mut transaction = self.begin(Lock::Wallet(actor.account, wallet)).await?;
        revoke(&mut transaction, &self.subscriptions, actor, wallet, Some(id), now).await?;
        transaction.commit().await.map_err(unavailable)
    }
}

pub fn no_such_grant() -> Error {
    Code::NotFound.at("id", "this token sees no grant with that id")
}

fn key_is_used() -> Error {
    let cause = "it made a grant that has other terms or has ended; use a new key";
    Code::IdempotencyConflict.at("Idempotency-Key", cause)
}

async fn made_under(changer: &mut Changer<'_>, key: Option<&str>) -> Result<Option<GrantId>> {
    let select =
        sqlx::query_scalar("SELECT id FROM grants WHERE account = $1 AND request_key = $2");
    let select = select.bind(changer.caller.account.as_str()).bind(key);
    Ok(select.fetch_optional(&mut *changer.connection).await.map_err(unavailable)?.map(GrantId))
}

pub(crate) async fn create(
    changer: &mut Changer<'_>,
    terms: Box<GrantTerms>,
    key: Option<&str>,
) -> Result<GrantId> {
    let (account, wallet, now) = (&changer.caller.account, changer.wallet, changer.now);
    // It may have waited for its approvals until its own time was up.
    terms.validate(wallet, now)?;
    made_under(changer, key).await?.map_or(Ok(()), |_| Err(key_is_used()))?;
    make_room(changer.connection, account, wallet, now).await?;
    let id = GrantId(random_id("grt"));
    sqlx::query(
        "INSERT INTO grants (id, account, wallet, terms, request_key, created_at, expires_at)
         VALUES ($1, $2, $3, $4, $5, $6, $7)",
    )
    .bind(id.as_str())
    .bind(account.as_str())
    .bind(wallet.to_string())
    .bind(to_document(&terms)?)
    .bind(key)
    .bind(bigint(now))
    .bind(bigint(terms.end()))
    .execute(&mut *changer.connection)
    .await
    .map_err(unavailable)?;
    changer.log(AuditEvent::GrantCreated { grant: id.clone(), terms }).await.map(|()| id)
}

pub(crate) async fn edit(
    changer: &mut Changer<'_>,
    id: GrantId,
    terms: Box<GrantTerms>,
) -> Result<GrantId> {
    let (actor, wallet, now) = (Actor::from(changer.caller), changer.wallet, changer.now);
    terms.validate(wallet, now)?;
    let earlier = changer
        .policy()
        .await?
        .grants
        .into_iter()
        .find(|grant| grant.id == id)
        .ok_or_else(no_such_grant)?;
    ledgers::require_priced(changer.connection, &earlier, &terms, now).await?;
    // A signature that the earlier terms cleared is then not recorded, whether or not its Action is in a queue.
    let outdate = sqlx::query(
        "UPDATE actions SET leased_until = 0, version = version + 1
         WHERE account = $1 AND wallet = $2 AND state IN ('pending', 'submitted')",
    );
    outdate
        .bind(actor.account)
        .bind(wallet.to_string())
        .execute(&mut *changer.connection)
        .await
        .map_err(unavailable)?;
    let update = sqlx::query(
        "UPDATE grants SET terms = $1, expires_at = $2 WHERE id = $3 AND revoked_at IS NULL",
    );
    let update = update.bind(to_document(&terms)?).bind(bigint(terms.end())).bind(id.as_str());
    if update.execute(&mut *changer.connection).await.map_err(unavailable)?.rows_affected() == 0 {
        return Err(no_such_grant());
    }
    policy_changes::outdate(
        changer.connection,
        actor,
        Some(wallet),
        |pending| edits(pending, &id),
        now,
    )
    .await?;
    changer.log(AuditEvent::GrantEdited { grant: id.clone(), terms }).await.map(|()| id)
}

/// Its terms are whole, so it would undo whatever has happened to the grant since it was asked for.
fn edits(pending: &PendingChange, id: &str) -> bool {
    matches!(&pending.change, PolicyChange::EditGrant { grant, .. } if **grant == *id)
}

/// Revokes one grant of a wallet whose lock is held, or all of them.
pub(crate) async fn revoke(
    connection: &mut AnyConnection,
    subscriptions: &[Subscription],
    actor: Actor<'_>,
    wallet: Address,
    only: Option<&str>,
    now: Timestamp,
) -> Result<()> {
    let revoked: Vec<String> = sqlx::query_scalar(
        "UPDATE grants SET revoked_at = $1
         WHERE account = $2 AND wallet = $3 AND id = COALESCE($4, id) AND revoked_at IS NULL
         RETURNING id",
    )
    .bind(bigint(now))
    .bind(actor.account)
    .bind(wallet.to_string())
    .bind(only)
    .fetch_all(&mut *connection)
    .await
    .map_err(unavailable)?;
    for grant in revoked {
        policy_changes::outdate(
            connection,
            actor,
            Some(wallet),
            |pending| edits(pending, &grant),
            now,
        )
        .await?;
        wallets::changed(
            connection,
            subscriptions,
            actor,
            wallet,
            AuditEvent::GrantRevoked { grant: grant.into() },
            now,
        )
        .await?;
    }
    Ok(())
}

/// Expired grants stay until now, so that a refusal can say that they expired.
async fn make_room(
    connection: &mut AnyConnection,
    account: &str,
    wallet: Address,
    now: Timestamp,
) -> Result<()> {
    let retire = sqlx::query(
        "UPDATE grants SET revoked_at = expires_at
         WHERE account = $1 AND wallet = $2 AND revoked_at IS NULL AND expires_at <= $3",
    );
    let retire = retire.bind(account).bind(wallet.to_string()).bind(bigint(now));
    retire.execute(&mut *connection).await.map_err(unavailable)?;
    let count = sqlx::query_scalar::<_, i64>(
        "SELECT COUNT(*) FROM grants WHERE account = $1 AND wallet = $2 AND revoked_at IS NULL",
    );
    let live = count.bind(account).bind(wallet.to_string()).fetch_one(connection).await;
    if live.map_err(unavailable)? >= bigint(limits::GRANTS_PER_WALLET) {
        let cause = format!("it has {} live grants; revoke one", limits::GRANTS_PER_WALLET);
        return Err(Code::TooLarge.at("address", cause));
    }
    Ok(())
}
