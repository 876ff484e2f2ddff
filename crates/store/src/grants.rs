//! Making, listing and revoking grants.

use lockgate_core::{
    Address, Code, Error, GrantId, Result, Timestamp, limits,
    policy::{Grant, GrantTerms, Policy},
    random_id,
};
use sqlx::AnyConnection;

use crate::{
    Actor, AuditEvent, Lock, Store, Subscription, accounts, bigint, document, policy::Asked,
    to_document, unavailable, wallets, word,
};

impl Store {
    /// A repeat under the same `key` returns the first grant: a second one would double the budget.
    /// A key is the account's, whichever wallet it was used for.
    pub async fn create_grant(
        &self,
        actor: Actor<'_>,
        wallet: Address,
        terms: GrantTerms,
        key: Option<&str>,
        now: Timestamp,
    ) -> Result<Grant> {
        let mut transaction = self.begin(Lock::Account(actor.account)).await?;
        wallets::hold_linked(&mut transaction, actor.account, wallet).await?;
        let select = sqlx::query("SELECT id FROM grants WHERE account = $1 AND request_key = $2");
        let first = select.bind(actor.account).bind(key).fetch_optional(&mut *transaction).await;
        if let Some(row) = first.map_err(unavailable)? {
            let id: GrantId = word(&row, "id")?;
            let mut grants =
                Asked::of(actor.account, wallet, now).read(&mut transaction).await?.grants;
            grants.retain(|grant| grant.id == id && grant.terms == terms);
            let cause = "it made a grant that has other terms or has ended; use a new key";
            return grants
                .pop()
                .ok_or_else(|| Code::IdempotencyConflict.at("Idempotency-Key", cause));
        }
        terms.validate(wallet, now)?;
        terms.apps.iter().flatten().try_for_each(|app| accounts::check_name("apps", app))?;
        make_room(&mut transaction, actor.account, wallet, now).await?;

        let id = GrantId(random_id("grt"));
        sqlx::query(
            "INSERT INTO grants (id, account, wallet, terms, request_key, created_at, expires_at)
             VALUES ($1, $2, $3, $4, $5, $6, $7)",
        )
        .bind(id.as_str())
        .bind(actor.account)
        .bind(wallet.to_string())
        .bind(to_document(&terms)?)
        .bind(key)
        .bind(bigint(now))
        .bind(bigint(terms.expires_at.0))
        .execute(&mut *transaction)
        .await
        .map_err(unavailable)?;
        let event = AuditEvent::GrantCreated { grant: id.clone(), terms: terms.clone().into() };
        wallets::changed(&mut transaction, &self.subscriptions, actor, wallet, event, now).await?;
        transaction.commit().await.map_err(unavailable)?;
        Ok(Grant { id, terms, charged: Default::default() })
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
        let select = sqlx::query("SELECT wallet, terms FROM grants WHERE account = $1 AND id = $2");
        let row = select.bind(actor.account).bind(id).fetch_optional(&self.readers).await;
        let row = row.map_err(unavailable)?.ok_or_else(no_such_grant)?;
        let wallet = word(&row, "wallet")?;
        check(wallet, &document(&row, "terms")?)?;
        let mut transaction = self.begin(Lock::Wallet(actor.account, wallet)).await?;
        revoke(&mut transaction, &self.subscriptions, actor, wallet, Some(id), now).await?;
        transaction.commit().await.map_err(unavailable)
    }
}

pub fn no_such_grant() -> Error {
    Code::NotFound.at("id", "this token sees no grant with that id")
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
