//! Rewriting the Actions that an earlier release stored. Any number of processes may do so at once, and one that is
//! cut short leaves the rest to the next.

use lockgate_core::{Result, action};
use sqlx::AnyConnection;

use crate::{Lock, Store, column, prompts, queue, to_document, unavailable, writes::Writes};

const NEXT: &str = r#"SELECT sequence FROM actions
    WHERE record NOT LIKE '{"format":%' AND sequence > $1 ORDER BY sequence LIMIT 256"#;

impl Store {
    pub(crate) async fn upgrade_actions(&self) -> Result<()> {
        let first = sqlx::query(NEXT).bind(0_i64).fetch_optional(&self.readers).await;
        let mut after = first.map_err(unavailable)?.map(|_| 0);
        while let Some(sequence) = after {
            let mut transaction = self.begin(Lock::Global).await?;
            after = some_actions(&mut transaction, sequence).await?;
            transaction.commit().await.map_err(unavailable)?;
        }
        Ok(())
    }
}

/// For rows that were just copied from an earlier store.
pub(crate) async fn all_actions(connection: &mut AnyConnection) -> Result<()> {
    let mut after = 0;
    while let Some(last) = some_actions(connection, after).await? {
        after = last;
    }
    Ok(())
}

/// Returns the sequence of the last that it looked at.
async fn some_actions(connection: &mut AnyConnection, after: i64) -> Result<Option<i64>> {
    let select = sqlx::query_scalar::<_, i64>(NEXT).bind(after);
    let sequences = select.fetch_all(&mut *connection).await.map_err(unavailable)?;
    for sequence in &sequences {
        let select = sqlx::query(
            "SELECT id, record, token FROM actions JOIN commits USING (digest) WHERE sequence = $1",
        );
        let row = select.bind(sequence).fetch_one(&mut *connection).await.map_err(unavailable)?;
        let (id, old): (String, String) = (column(&row, "id")?, column(&row, "record")?);
        let (committer, asked): (String, _) =
            (column(&row, "token")?, prompts::legs_of(connection, &id).await?);
        let upgraded = |old| action::upgraded(old, &committer, &asked);
        let record = match serde_json::from_str(&old).and_then(upgraded) {
            Ok(record) => record,
            Err(error) => {
                tracing::error!(%error, action = id, "a damaged Action is left as it is");
                continue;
            }
        };
        let update = sqlx::query("UPDATE actions SET record = $1 WHERE sequence = $2");
        let update = update.bind(to_document(&record)?).bind(sequence);
        update.execute(&mut *connection).await.map_err(unavailable)?;
        // Held Actions were in their wallet's send queue.
        let mut writes = Writes::default();
        queue::update(&mut writes, None, &record);
        if writes.send(connection).await?.is_none() {
            return Err(unavailable(format!("{id} has the nonce of another Action")));
        }
    }
    Ok(sequences.last().copied())
}
