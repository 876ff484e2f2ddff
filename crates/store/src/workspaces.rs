//! What each session has staged: a document that is replaced by compare-and-swap and expires.

use lockgate_core::{Caller, Code, Result, Timestamp, limits};
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    Lock, Workspaces, bigint, document, number, restored, to_document, turns, unavailable,
};

/// It outlasts what is staged in it, so that a late id is unknown and does not name something new.
const KEPT_SECONDS: u64 = 4 * limits::STAGED_SECONDS;

impl Workspaces {
    /// The document and its version, which is 0 for one that was never saved.
    pub async fn workspace<T: DeserializeOwned + Default>(
        &self,
        account: &str,
        key: &str,
    ) -> Result<(T, u64)> {
        let select = sqlx::query("SELECT * FROM workspaces WHERE account = $1 AND key = $2");
        match select
            .bind(account)
            .bind(key)
            .fetch_optional(&self.0.readers)
            .await
            .map_err(unavailable)?
        {
            Some(row) => Ok((document(&row, "document")?, number(&row, "version")?)),
            None => Ok((T::default(), 0)),
        }
    }

    /// Returns `false`, having written nothing, if it is no longer at `version`.
    pub async fn save_workspace(
        &self,
        caller: &Caller,
        key: &str,
        version: u64,
        workspace: &(impl Serialize + Sync),
        now: Timestamp,
    ) -> Result<bool> {
        let (account, document) = (caller.account.as_str(), to_document(workspace)?);
        if document.len() > limits::WORKSPACE_BYTES {
            let cause = format!(
                "what is staged would pass {} bytes; discard some",
                limits::WORKSPACE_BYTES
            );
            return Err(Code::TooLarge.at("ids", cause));
        }
        let statement = if version == 0 {
            self.make_room(account, now).await?;
            "INSERT INTO workspaces (account, key, document, expires_at, version)
             VALUES ($1, $2, $3, $4, $5 + 1) ON CONFLICT DO NOTHING"
        } else {
            "UPDATE workspaces SET document = $3, expires_at = $4, version = $5 + 1
             WHERE account = $1 AND key = $2 AND version = $5"
        };
        let write = sqlx::query(statement).bind(account).bind(key).bind(document);
        let write = write.bind(bigint(now + KEPT_SECONDS)).bind(bigint(version));
        let mut transaction = self.0.begin(Lock::Rows).await?;
        if let Some(claim) = &caller.turn {
            // What an interrupted turn staged late would be paid with the next turn's.
            turns::hold(&mut transaction, claim).await?;
        }
        let written = write.execute(&mut *transaction).await.map_err(unavailable)?;
        transaction.commit().await.map_err(unavailable)?;
        Ok(written.rows_affected() == 1)
    }

    /// Why ids that a session no longer finds may have been committed, if a restore has dropped them.
    pub async fn doubt_about_staged(&self, now: Timestamp) -> Result<Option<&'static str>> {
        let restored_at =
            restored::time(&mut *self.0.readers.acquire().await.map_err(unavailable)?).await?;
        Ok(restored_at
            .filter(|restored_at| now <= *restored_at + KEPT_SECONDS)
            .map(|_| lockgate_core::action::RESTORED))
    }

    async fn make_room(&self, account: &str, now: Timestamp) -> Result<()> {
        let sweep = sqlx::query("DELETE FROM workspaces WHERE expires_at <= $1").bind(bigint(now));
        self.0.write(Lock::Chore("workspaces"), sweep).await?;
        let count = sqlx::query("SELECT COUNT(*) AS live FROM workspaces WHERE account = $1");
        let row = count.bind(account).fetch_one(&self.0.readers).await.map_err(unavailable)?;
        if number(&row, "live")? >= limits::WORKSPACES_PER_ACCOUNT {
            return Err(Code::RateLimited.because(format!(
                "{} sessions of this account have staged something within the hour",
                limits::WORKSPACES_PER_ACCOUNT
            )));
        }
        Ok(())
    }
}
