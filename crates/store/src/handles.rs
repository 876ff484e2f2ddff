//! Narrow handles on the store, one for each crate beside the pipeline. None of them can reach a wallet's policy or
//! an Action's record.

use lockgate_core::{Caller, Result, Timestamp, TokenId};

use crate::{IdempotencyKey, Store};

/// For the agent.
#[derive(Clone)]
pub struct Conversations(pub(crate) Store);

/// For the server: who is calling, and the tokens that a caller may issue or revoke.
#[derive(Clone)]
pub struct Credentials(pub(crate) Store);

/// For webhooks.
#[derive(Clone)]
pub struct Outbox {
    pub(crate) store: Store,
    pub(crate) public_url: String,
}

/// For Apps.
#[derive(Clone)]
pub struct Workspaces(pub(crate) Store);

impl Store {
    pub fn conversations(&self) -> Conversations {
        Conversations(self.clone())
    }

    pub fn credentials(&self) -> Credentials {
        Credentials(self.clone())
    }

    /// `public_url` begins the links in its events.
    pub fn outbox(&self, public_url: &str) -> Outbox {
        Outbox { store: self.clone(), public_url: public_url.to_owned() }
    }

    pub fn workspaces(&self) -> Workspaces {
        Workspaces(self.clone())
    }
}

impl Conversations {
    pub async fn key_use(&self, key: &IdempotencyKey) -> Result<Option<String>> {
        self.0.key_use(key).await
    }

    pub async fn use_key(&self, key: &IdempotencyKey, now: Timestamp) -> Result<String> {
        self.0.use_key(key, now).await
    }

    pub async fn live_token(&self, id: &TokenId, now: Timestamp) -> Result<Option<Caller>> {
        self.0.live_token(id, now).await
    }
}

impl Credentials {
    pub async fn account_name(&self, caller: &Caller) -> Result<String> {
        Ok(self.0.account(&caller.account).await?.name)
    }
}
