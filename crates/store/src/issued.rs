//! Which Build each unsigned transaction went to, on chains where two with the same bytes would be one.

use lockgate_core::{Result, Timestamp};

use sqlx::AssertSqlSafe;

use crate::{Lock, Store, bigint, dialect, unavailable};

/// The bytes hold a blockhash, which lasts about a minute.
const KEPT_SECONDS: u64 = 10 * 60;

impl Store {
    /// Gives the transaction to `owner` unless it has one, and returns the one that it has now.
    pub async fn issue_transaction(
        &self,
        hash: &str,
        owner: &str,
        now: Timestamp,
    ) -> Result<String> {
        let sweep = sqlx::query(AssertSqlSafe(format!(
            "DELETE FROM issued_transactions WHERE hash IN (
                 SELECT hash FROM issued_transactions WHERE issued_at < $1 {})",
            dialect::unless_being_written(&self.writer)
        )));
        let sweep = sweep.bind(bigint(now - KEPT_SECONDS));
        let upsert = sqlx::query_scalar(
            "INSERT INTO issued_transactions (hash, owner, issued_at) VALUES ($1, $2, $3)
             ON CONFLICT (hash) DO UPDATE SET issued_at = $3 RETURNING owner",
        );
        let upsert = upsert.bind(hash).bind(owner).bind(bigint(now));
        let mut transaction = self.begin(Lock::Rows).await?;
        sweep.execute(&mut *transaction).await.map_err(unavailable)?;
        let first = upsert.fetch_one(&mut *transaction).await.map_err(unavailable)?;
        transaction.commit().await.map_err(unavailable)?;
        Ok(first)
    }
}
