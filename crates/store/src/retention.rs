//! Removing old conversations, Builds and Actions, a few in each transaction so that commits go on.
//!
//! What stops a second payment stays: each Build's digest, every reference and every idempotency key. So do the audit log
//! and what each Action cost.

use std::collections::BTreeSet;

use lockgate_core::{Millis, Result, Timestamp, policy::GrantTerms};
use sqlx::AnyConnection;

use crate::{
    Lock, Store, bigint, column, dialect, document, number,
    rows::{self, Cell, ROWS_A_STATEMENT, text},
    time, turns, unavailable, word,
};

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Pruned {
    pub conversations: u64,
    pub builds: u64,
}

const NEXT_BUILDS: &str = "SELECT sequence, actions.digest, actions.account, wallet, committed_at
    FROM actions JOIN commits ON commits.digest = actions.digest
    WHERE sequence > $1 AND position = 0 ORDER BY sequence LIMIT $2";

/// A model that lost sight of a payment would repeat it, so an Action stays with its conversation.
const IN_USE: &str = "SELECT digest FROM actions WHERE digest IN (VALUES ?)
    AND (state IN ('pending', 'submitted') OR due_at IS NOT NULL
         OR EXISTS (SELECT 1 FROM conversation_actions WHERE action = actions.id))";
const LAST_CHANGES: &str = "SELECT digest, changed_at FROM actions WHERE digest IN (VALUES ?)";
const LIVE_CHARGES: &str = "SELECT actions.digest, settled_at, terms
    FROM actions JOIN charges ON charges.action = actions.id JOIN grants ON grants.id = grant_id
    WHERE actions.digest IN (VALUES ?) AND revoked_at IS NULL";

const REMOVE: [&str; 6] = [
    "DELETE FROM ledger_marks WHERE (grant_id, settled_at) IN (
         SELECT grant_id, settled_at FROM actions JOIN charges ON action = id WHERE actions.digest IN (VALUES ?))",
    "DELETE FROM charges WHERE action IN (SELECT id FROM actions WHERE digest IN (VALUES ?))",
    "DELETE FROM prompts WHERE action IN (SELECT id FROM actions WHERE digest IN (VALUES ?))",
    "DELETE FROM transaction_claims WHERE action IN (SELECT id FROM actions WHERE digest IN (VALUES ?))",
    "DELETE FROM actions WHERE digest IN (VALUES ?)",
    "UPDATE commits SET build = '' WHERE digest IN (VALUES ?)",
];

impl Store {
    /// Removes what has ended and has not changed since `before`. Any number of replicas may do so at once.
    pub async fn prune(&self, before: Timestamp, now: Timestamp) -> Result<Pruned> {
        let conversations = self.prune_conversations(before).await?;
        Ok(Pruned { conversations, builds: self.prune_builds(before, now).await? })
    }

    async fn prune_conversations(&self, before: Timestamp) -> Result<u64> {
        let mut pruned = 0;
        loop {
            let delete = sqlx::query(
                "DELETE FROM conversations WHERE updated_at < $1 AND key IN (
                     SELECT key FROM conversations WHERE updated_at < $1
                       AND NOT EXISTS (SELECT 1 FROM turns
                                       WHERE conversation = conversations.key AND state IN ($2, $3))
                       AND NOT EXISTS (SELECT 1 FROM conversation_actions
                                       WHERE conversation = conversations.key AND has_ended = 0)
                     ORDER BY updated_at LIMIT 4)",
            );
            let [processing, waiting] = turns::OPEN.map(|state| state.to_string());
            match self
                .write(
                    Lock::Chore("conversations"),
                    delete.bind(bigint(before)).bind(processing).bind(waiting),
                )
                .await?
            {
                0 => return Ok(pruned),
                count => pruned += count,
            }
        }
    }

    async fn prune_builds(&self, before: Timestamp, now: Timestamp) -> Result<u64> {
        let (mut pruned, mut after) = (0, 0);
        loop {
            let select = sqlx::query(NEXT_BUILDS).bind(bigint(after)).bind(ROWS_A_STATEMENT as i64);
            let (mut old, mut wallets) = (BTreeSet::new(), vec![]);
            for row in select.fetch_all(&self.readers).await.map_err(unavailable)? {
                after = number(&row, "sequence")?;
                if time(&row, "committed_at")? < before {
                    old.insert(column::<String>(&row, "digest")?);
                    wallets.push((column::<String>(&row, "account")?, word(&row, "wallet")?));
                }
            }
            if old.is_empty() {
                return Ok(pruned);
            }
            let locks = wallets.iter().map(|(account, wallet)| Lock::Wallet(account, *wallet));
            let locks = Vec::from_iter(locks);
            let mut transaction = dialect::begin(&self.writer, &locks).await?;
            let unneeded = &old - &needed(&mut transaction, &old, before, now).await?;
            for statement in REMOVE {
                about(&mut transaction, statement, &unneeded).await?;
            }
            transaction.commit().await.map_err(unavailable)?;
            pruned += unneeded.len() as u64;
        }
    }
}

async fn needed(
    connection: &mut AnyConnection,
    digests: &BTreeSet<String>,
    before: Timestamp,
    now: Timestamp,
) -> Result<BTreeSet<String>> {
    let mut needed = about(connection, IN_USE, digests).await?;
    for action in about(connection, LAST_CHANGES, digests).await? {
        if Millis(number(&action, "changed_at")?).timestamp() >= before {
            needed.push(action);
        }
    }
    // Removing a charge that is still in its window would give the budget back.
    for charge in about(connection, LIVE_CHARGES, digests).await? {
        let window = document::<GrantTerms>(&charge, "terms")?.windows().pop_last().unwrap_or(0);
        if time(&charge, "settled_at")? >= now - window {
            needed.push(charge);
        }
    }
    needed.iter().map(|row| column(row, "digest")).collect()
}

async fn about(
    connection: &mut AnyConnection,
    sql: &'static str,
    digests: &BTreeSet<String>,
) -> Result<Vec<sqlx::any::AnyRow>> {
    if digests.is_empty() {
        return Ok(vec![]);
    }
    let cells: Vec<[Cell; 1]> = digests.iter().map(|digest| [text(digest)]).collect();
    let statement = rows::statement(sql, &cells);
    statement.fetch_all(connection).await.map_err(unavailable)
}
