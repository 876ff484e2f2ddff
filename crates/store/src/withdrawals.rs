//! Ending the Actions of a revoked token or a locked wallet.
//!
//! One statement marks them, in the transaction that revokes or locks, and from then on none is signed. Their documents
//! follow a few at a time, so that no flood of Actions can hold a revocation up.

use std::collections::BTreeSet;

use futures::TryStreamExt;
use lockgate_core::{
    ActionId, Address, Code, Millis, Result, Timestamp, action::ActionRecord, policy::Mode,
};
use sqlx::{Any, AnyConnection, AssertSqlSafe, Transaction};

use crate::{Actor, Lock, Store, actions, changes, column, document, unavailable, word};

const AT_ONCE: i64 = 32;

pub(crate) enum Whose<'a> {
    /// What it or a descendant committed or approved. To sign out, by revoking one's own token, takes no approval back,
    /// unless that token is a person's own.
    Token(&'a str),
    Wallet(Address),
    /// Every wallet of the account that is locked.
    LockedWallets,
}

const OF_TOKEN: &str = "(WITH RECURSIVE family (id) AS (
        SELECT id FROM tokens WHERE id = $4
        UNION ALL SELECT tokens.id FROM tokens JOIN family ON tokens.issuer = family.id
    ) SELECT id FROM family)";

/// Returns the ids of those that had something left to sign. The transaction must end in [`Store::commit_withdrawing`].
pub(crate) async fn mark(
    connection: &mut AnyConnection,
    actor: Actor<'_>,
    whose: Whose<'_>,
    cause: &str,
) -> Result<Vec<String>> {
    let (condition, subject) = match whose {
        Whose::Wallet(wallet) => ("wallet = $4".to_owned(), wallet.to_string()),
        Whose::LockedWallets => (
            "wallet IN (SELECT address FROM wallets WHERE account = $1 AND mode = $4)".to_owned(),
            Mode::Denied.to_string(),
        ),
        Whose::Token(id) => (
            format!(
                "((SELECT token FROM commits WHERE commits.digest = actions.digest) IN {OF_TOKEN}
                  OR EXISTS (SELECT 1 FROM approvals WHERE approvals.digest = actions.digest
                             AND (token <> $2 OR EXISTS (SELECT 1 FROM tokens WHERE id = $2 AND person = id))
                             AND token IN {OF_TOKEN}))"
            ),
            id.to_owned(),
        ),
    };
    let insert = sqlx::query_scalar::<_, String>(AssertSqlSafe(format!(
        "INSERT INTO withdrawals (action, actor, cause) SELECT id, $2, $3 FROM actions
         WHERE account = $1 AND state IN ('pending', 'submitted') AND {condition}
         ON CONFLICT DO NOTHING RETURNING action"
    )));
    let insert = insert.bind(actor.account).bind(actor.name).bind(cause).bind(subject);
    let mut ids =
        BTreeSet::from_iter(insert.fetch_all(&mut *connection).await.map_err(unavailable)?);

    let begun = sqlx::query(
        "SELECT record FROM withdrawals JOIN actions ON actions.id = action
         WHERE account = $1 AND state = 'submitted'",
    );
    let mut rows = begun.bind(actor.account).fetch(connection);
    while let Some(row) = rows.try_next().await.map_err(unavailable)? {
        let record: ActionRecord = document(&row, "record")?;
        if !record.has_something_to_sign() {
            ids.remove(record.id().as_str());
        }
    }
    Ok(Vec::from_iter(ids))
}

/// Refuses to go on with an Action that is marked.
pub(crate) async fn require_none(connection: &mut AnyConnection, action: &ActionId) -> Result<()> {
    let select = sqlx::query_scalar::<_, String>("SELECT cause FROM withdrawals WHERE action = $1");
    let cause =
        select.bind(action.as_str()).fetch_optional(connection).await.map_err(unavailable)?;
    cause.map_or(Ok(()), |cause| Err(Code::PolicyDenied.because(cause)))
}

impl Store {
    /// Should the rest fail, the marks hold and the follower finishes.
    pub(crate) async fn commit_withdrawing(
        &self,
        transaction: Transaction<'static, Any>,
        account: Option<&str>,
        now: Timestamp,
    ) -> Result<()> {
        transaction.commit().await.map_err(unavailable)?;
        // The store has logged its error.
        drop(self.finish_withdrawals(account, now.millis()).await);
        Ok(())
    }

    /// Writes the end of each marked Action of this account, or of all. Any number of processes may do so at once.
    pub async fn finish_withdrawals(&self, account: Option<&str>, now: Millis) -> Result<()> {
        let any = || {
            let select = sqlx::query(
                "SELECT account, wallet FROM withdrawals CROSS JOIN actions
                 WHERE id = action AND account = COALESCE($1, account) LIMIT 1",
            );
            select.bind(account.map(str::to_owned)).fetch_optional(&self.readers)
        };
        while let Some(row) = any().await.map_err(unavailable)? {
            let (account, wallet): (String, Address) =
                (column(&row, "account")?, word(&row, "wallet")?);
            let mut transaction = self.begin(Lock::Wallet(&account, wallet)).await?;
            let take = sqlx::query(
                "DELETE FROM withdrawals WHERE action IN (
                     SELECT action FROM withdrawals CROSS JOIN actions
                     WHERE id = action AND account = $1 AND wallet = $2 LIMIT $3
                 ) RETURNING *, (SELECT conversation FROM conversation_actions
                                 WHERE conversation_actions.action = withdrawals.action) AS conversation",
            );
            let take = take.bind(&account).bind(wallet.to_string()).bind(AT_ONCE);
            let mut taken = take.fetch_all(&mut *transaction).await.map_err(unavailable)?;
            // Whoever ends another wallet's Actions takes the rows of their conversations in the same order.
            taken.sort_by_cached_key(|row| column::<Option<String>>(row, "conversation").ok());
            for row in taken {
                let (actor, cause) = (word(&row, "actor")?, column::<String>(&row, "cause")?);
                let stored = actions::hold(&mut transaction, &word(&row, "action")?).await?;
                let mut next = stored.record.transition().withdraw(&cause, now.timestamp());
                if stored.record.has_something_to_sign() {
                    next = next.by(&actor);
                }
                changes::overwrite(&mut transaction, &self.subscriptions, &stored, next, now)
                    .await?;
            }
            transaction.commit().await.map_err(unavailable)?;
        }
        Ok(())
    }
}
