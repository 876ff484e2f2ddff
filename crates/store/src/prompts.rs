//! That a wallet was asked to send a leg. It outlives the client that asked, which may never hear the answer.

use lockgate_core::{Code, Result, Timestamp};
use serde::Serialize;
use sqlx::any::AnyRow;
use utoipa::ToSchema;

use crate::{Store, bigint, column, number, unavailable};

#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Prompt {
    pub leg: String,
    /// Counts from 1.
    pub attempt: u64,
    /// The nonce or the blockhash that the wallet was given.
    pub pin: String,
    pub asked_at: Timestamp,
}

fn read(row: &AnyRow) -> Result<Prompt> {
    Ok(Prompt {
        leg: column(row, "leg")?,
        attempt: number(row, "attempt")?,
        pin: column(row, "pin")?,
        asked_at: number(row, "asked_at")?,
    })
}

impl Store {
    pub async fn prompt(&self, action: &str, leg: &str) -> Result<Option<Prompt>> {
        let select = sqlx::query("SELECT * FROM prompts WHERE action = $1 AND leg = $2");
        let row = select.bind(action).bind(leg).fetch_optional(&self.readers).await;
        row.map_err(unavailable)?.as_ref().map(read).transpose()
    }

    /// Only the attempt after the recorded one is taken, so of two clients that read the same, one is refused.
    pub async fn record_prompt(&self, action: &str, prompt: &Prompt) -> Result<()> {
        let write = sqlx::query(if prompt.attempt == 1 {
            "INSERT INTO prompts (action, leg, attempt, pin, asked_at) VALUES ($1, $2, $3, $4, $5)
             ON CONFLICT DO NOTHING"
        } else {
            "UPDATE prompts SET attempt = $3, pin = $4, asked_at = $5
             WHERE action = $1 AND leg = $2 AND attempt = $3 - 1"
        });
        let write = write.bind(action).bind(&prompt.leg).bind(bigint(prompt.attempt));
        let write = write.bind(&prompt.pin).bind(bigint(prompt.asked_at));
        if write.execute(&self.writer).await.map_err(unavailable)?.rows_affected() == 0 {
            let cause = "another client has asked a wallet for this leg; read the prompt again";
            return Err(Code::RevisionConflict.at("attempt", cause));
        }
        Ok(())
    }

    /// After a second attempt the record stays: declining that one says nothing of the first.
    pub async fn withdraw_prompt(&self, action: &str, leg: &str) -> Result<()> {
        let delete =
            sqlx::query("DELETE FROM prompts WHERE action = $1 AND leg = $2 AND attempt = 1");
        delete.bind(action).bind(leg).execute(&self.writer).await.map(drop).map_err(unavailable)
    }
}
