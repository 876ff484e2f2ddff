//! Accounts: the owners of tokens, wallets and Actions.

use lockgate_core::{Code, Error, Result, Timestamp, limits, random_id, text};
use serde::Serialize;
use sqlx::any::AnyRow;

use crate::{
    Actor, AuditEvent, Lock, Store, bigint, column, optional_time, time, unavailable, wallets, word,
};

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Account {
    pub id: String,
    pub name: String,
    pub created_at: Timestamp,
    pub revoked_at: Option<Timestamp>,
}

fn read(row: &AnyRow) -> Result<Account> {
    Ok(Account {
        id: column(row, "id")?,
        name: column(row, "name")?,
        created_at: time(row, "created_at")?,
        revoked_at: optional_time(row, "revoked_at")?,
    })
}

/// Names are shown in terminals, so they hold nothing that one would act on.
pub(crate) fn check_name(field: &str, name: &str) -> Result<()> {
    if name.trim().is_empty() || text::inert(name, limits::NAME_CHARS) != name {
        let cause = format!("must be 1 to {} printable characters", limits::NAME_CHARS);
        return Err(Error::invalid(field, cause));
    }
    Ok(())
}

impl Store {
    pub async fn create_account(&self, name: &str, now: Timestamp) -> Result<Account> {
        check_name("name", name)?;
        if name.starts_with("acc_") {
            return Err(Error::invalid("name", "must not start with acc_, as ids do"));
        }
        let id = random_id("acc");
        let insert = sqlx::query(
            "INSERT INTO accounts (id, name, created_at) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING",
        );
        let insert = insert.bind(&id).bind(name).bind(bigint(now));
        if self.write(Lock::Rows, insert).await? == 0 {
            let cause = format!("an account named {} exists; choose another", text::quoted(name));
            return Err(Error::invalid("name", cause));
        }
        Ok(Account { id, name: name.to_owned(), created_at: now, revoked_at: None })
    }

    /// The account with this name or id, revoked or not.
    pub async fn account(&self, name_or_id: &str) -> Result<Account> {
        let select = sqlx::query("SELECT * FROM accounts WHERE id = $1 OR name = $1");
        match select.bind(name_or_id).fetch_optional(&self.readers).await.map_err(unavailable)? {
            Some(row) => read(&row),
            None => Err(Code::NotFound
                .at("account", format!("none has the name or id {}", text::quoted(name_or_id)))),
        }
    }

    pub async fn accounts(&self) -> Result<Vec<Account>> {
        let select = sqlx::query("SELECT * FROM accounts ORDER BY name");
        select.fetch_all(&self.readers).await.map_err(unavailable)?.iter().map(read).collect()
    }

    /// Ends the account's tokens and grants and unlinks its wallets, and so ends its Actions.
    pub async fn revoke_account(&self, id: &str, now: Timestamp) -> Result<Account> {
        let mut transaction = self.begin(Lock::Account(id)).await?;
        let revoke =
            sqlx::query("UPDATE accounts SET revoked_at = $2 WHERE id = $1 AND revoked_at IS NULL");
        let revoked = revoke.bind(id).bind(bigint(now)).execute(&mut *transaction).await;
        if revoked.map_err(unavailable)?.rows_affected() > 0 {
            let actor = Actor::operator(id);
            let select =
                sqlx::query("SELECT address FROM wallets WHERE account = $1 ORDER BY address");
            for row in select.bind(id).fetch_all(&mut *transaction).await.map_err(unavailable)? {
                wallets::unlink(
                    &mut transaction,
                    &self.subscriptions,
                    actor,
                    word(&row, "address")?,
                    now,
                )
                .await?;
            }
            for delete in [
                "DELETE FROM tokens WHERE account = $1",
                "DELETE FROM challenges WHERE account = $1",
            ] {
                sqlx::query(delete)
                    .bind(id)
                    .execute(&mut *transaction)
                    .await
                    .map_err(unavailable)?;
            }
            actor.log(&mut transaction, None, AuditEvent::AccountRevoked, now).await?;
        }
        self.commit_withdrawing(transaction, Some(id), now).await?;
        self.account(id).await
    }
}

/// Holds the account's row until the transaction ends, so that it cannot be revoked meanwhile.
pub(crate) async fn hold_live(connection: &mut sqlx::AnyConnection, id: &str) -> Result<()> {
    let hold = sqlx::query(
        "UPDATE accounts SET created_at = created_at WHERE id = $1 AND revoked_at IS NULL",
    );
    match hold.bind(id).execute(connection).await.map_err(unavailable)?.rows_affected() {
        0 => Err(Code::Unauthorized.at("account", "it has been revoked; create another")),
        _ => Ok(()),
    }
}
