//! That a wallet was asked to send a leg. It outlives the client that asked, which may never hear the answer.

use lockgate_core::{Caller, Code, Result, Scope, Timestamp, action::ActionRecord};
use serde::Serialize;
use sqlx::{AnyConnection, any::AnyRow};
use utoipa::ToSchema;

use crate::{Lock, Store, bigint, column, number, time, unavailable};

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
        asked_at: time(row, "asked_at")?,
    })
}

/// Only the owner may set aside another client's prompt. An agent that could would get its leg paid twice.
fn is_owner(caller: &Caller) -> i64 {
    caller.has(Scope::WalletAdmin).into()
}

/// The legs of an Action that a wallet was asked for.
pub(crate) async fn legs_of(connection: &mut AnyConnection, action: &str) -> Result<Vec<String>> {
    let select = sqlx::query_scalar("SELECT leg FROM prompts WHERE action = $1").bind(action);
    select.fetch_all(connection).await.map_err(unavailable)
}

impl Store {
    pub async fn prompt(&self, action: &str, leg: &str) -> Result<Option<Prompt>> {
        let select = sqlx::query("SELECT * FROM prompts WHERE action = $1 AND leg = $2");
        let row = select.bind(action).bind(leg).fetch_optional(&self.readers).await;
        row.map_err(unavailable)?.as_ref().map(read).transpose()
    }

    /// Only the attempt after the recorded one is taken, so of two clients that read the same, one is refused.
    pub async fn record_prompt(
        &self,
        by: &Caller,
        action: &ActionRecord,
        prompt: &Prompt,
    ) -> Result<()> {
        let write = sqlx::query(if prompt.attempt == 1 {
            "INSERT INTO prompts (action, leg, attempt, pin, asked_at, token)
             SELECT id, $2, $3, $4, $5, $6 FROM actions
             WHERE id = $1 AND state IN ('pending', 'submitted') ON CONFLICT DO NOTHING"
        } else {
            "UPDATE prompts SET attempt = $3, pin = $4, asked_at = $5, token = $6
             WHERE action = $1 AND leg = $2 AND attempt = $3 - 1 AND (token = $6 OR $7 = 1)"
        });
        let write = write.bind(action.id().as_str()).bind(&prompt.leg).bind(bigint(prompt.attempt));
        let write = write.bind(&prompt.pin).bind(bigint(prompt.asked_at)).bind(by.token.as_str());
        let write = if prompt.attempt == 1 { write } else { write.bind(is_owner(by)) };
        if self.write(Lock::Wallet(&by.account, action.wallet()), write).await? == 0 {
            let cause = "another client has asked a wallet for this leg, or it has ended; read the prompt again";
            return Err(Code::RevisionConflict.at("attempt", cause));
        }
        Ok(())
    }

    /// Only the client that asked can have heard the wallet decline.
    /// After a second attempt the record stays: declining that one says nothing of the first.
    pub async fn withdraw_prompt(
        &self,
        by: &Caller,
        action: &ActionRecord,
        leg: &str,
    ) -> Result<()> {
        let delete = sqlx::query(
            "DELETE FROM prompts
             WHERE action = $1 AND leg = $2 AND attempt = 1 AND token = $3",
        );
        self.write(
            Lock::Wallet(&by.account, action.wallet()),
            delete.bind(action.id().as_str()).bind(leg).bind(by.token.as_str()),
        )
        .await
        .map(drop)
    }
}
