//! The server's record of who was asked for a leg, which keeps a terminal and a browser wallet from both sending it.

use lockgate_core::{
    Code,
    action::{Action, leg_id},
};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    api::{Api, action_path},
    failure::{Exit, Result},
};

/// Terminals report before they send, which already keeps them apart. So they share one prompt, and it outlasts a crash.
const TERMINAL_PIN: &str = "command line";

#[derive(Deserialize)]
pub struct Standing {
    revision: u64,
    prompt: Option<Prompt>,
}

#[derive(Deserialize)]
struct Prompt {
    pin: String,
}

impl Standing {
    pub async fn read(api: &Api, action: &Action) -> Result<Self> {
        api.get(&format!("{}/prompt", action_path(&action.id)?), &Value::Null).await
    }

    pub fn require_no_wallet_asked(&self) -> Result<()> {
        match &self.prompt {
            Some(prompt) if prompt.pin != TERMINAL_PIN => Err(Exit::Refused.because(
                "wallet_asked",
                "another wallet has been asked for the next transaction, and may have sent it; answer that wallet, or settle it on the review page",
            )),
            _ => Ok(()),
        }
    }
}

pub async fn has_moved_on(api: &Api, action: &Action) -> Result<bool> {
    Ok(Standing::read(api, action).await?.revision != action.revision)
}

/// Keeps other wallets from the leg. False if something has changed since the Action was read.
pub async fn claim(api: &Api, action: &Action, leg: usize) -> Result<bool> {
    let standing = Standing::read(api, action).await?;
    if standing.revision != action.revision {
        return Ok(false);
    }
    standing.require_no_wallet_asked()?;
    if standing.prompt.is_some() {
        return Ok(true);
    }
    let path = format!("{}/prompt/{}", action_path(&action.id)?, leg_id(leg));
    let body = json!({ "revision": action.revision, "attempt": 1, "pin": TERMINAL_PIN });
    match api.put(&path, &body).await {
        Err(failure) if failure.api_code() == Some(Code::RevisionConflict) => Ok(false),
        recorded => recorded.map(|_| true),
    }
}
