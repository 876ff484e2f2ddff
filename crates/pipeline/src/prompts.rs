//! Asking a wallet for a leg once, whichever tab, browser or device does the asking.

use lockgate_core::{
    Caller, Code, Result, Scope, Whole,
    action::{ActionRecord, leg_id},
    limits,
    submission::EvmCall,
};
use lockgate_store::Prompt;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Pipeline, READ_SCOPES, resolve::check_revision};

/// Where an Action stands with the wallet that holds the key.
#[derive(Debug, Clone, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct PromptState {
    /// Of the Action, when this was read.
    pub revision: u64,
    /// False when the server's signer signs.
    pub for_key_holder: bool,
    /// Whether the wallet may be asked now. It may not while the Action is queued or over, or the wallet is locked.
    pub offered: bool,
    /// The first leg that has not been reported. A request to sign has none.
    pub next_leg: Option<String>,
    /// Set when a wallet was asked for that leg, which may then have been sent.
    pub prompt: Option<Prompt>,
}

#[derive(Debug, Clone, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct PromptRequest {
    /// The Action's present revision.
    pub revision: Whole,
    /// 1, or one more than the recorded prompt's.
    pub attempt: Whole,
    /// The nonce or the blockhash that the wallet is given.
    pub pin: String,
}

/// An Action's steps between the assertion contract's two calls, for one `wallet_sendCalls` with `atomicRequired`.
#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct WalletBatch {
    /// Null if there is none on offer. Never send them apart: the funds would move, and only the check would revert.
    pub calls: Option<Vec<EvmCall>>,
}

fn next_leg(record: &ActionRecord) -> Option<String> {
    record.followed_legs().iter().position(|leg| leg.report.is_none()).map(leg_id)
}

impl Pipeline {
    /// It is on offer until a leg is reported, and refused if the chain would no longer enforce it.
    pub async fn wallet_batch(&self, caller: &Caller, id: &str) -> Result<WalletBatch> {
        caller.require_any(&READ_SCOPES)?;
        let stored = self.current(caller, id).await?;
        let record = &stored.record;
        if !self.is_offered(&stored).await? || record.legs().iter().any(|leg| leg.report.is_some())
        {
            return Ok(WalletBatch { calls: None });
        }
        let calls = self.committed(record).await?.wallet_batch();
        if calls.is_some() {
            self.family(record.chain().family())?.require_enforcement(record.chain()).await?;
        }
        Ok(WalletBatch { calls })
    }

    pub async fn prompt_state(&self, caller: &Caller, id: &str) -> Result<PromptState> {
        caller.require_any(&READ_SCOPES)?;
        let stored = self.current(caller, id).await?;
        let next_leg = next_leg(&stored.record);
        Ok(PromptState {
            revision: stored.record.revision(),
            for_key_holder: stored.record.is_for_key_holder(),
            offered: self.is_offered(&stored).await?,
            prompt: match &next_leg {
                Some(leg) => self.store.prompt(id, leg).await?,
                None => None,
            },
            next_leg,
        })
    }

    /// The caller asks its wallet only once this has succeeded.
    pub async fn record_prompt(
        &self,
        caller: &Caller,
        id: &str,
        leg: String,
        request: PromptRequest,
    ) -> Result<Prompt> {
        caller.require(Scope::ActionsResolve)?;
        limits::check_text("pin", &request.pin)?;
        let stored = self.current(caller, id).await?;
        check_revision(&stored.record, request.revision.0)?;
        if !self.is_offered(&stored).await? || next_leg(&stored.record).as_ref() != Some(&leg) {
            return Err(Code::ResultMismatch.at("leg", "it is not on offer to the wallet now"));
        }
        self.committed(&stored.record).await?.require_in_time(self.now())?;
        let PromptRequest { attempt: Whole(attempt), pin, .. } = request;
        let prompt = Prompt { leg, attempt, pin, asked_at: self.now() };
        self.store.record_prompt(caller, &stored.record, &prompt).await?;
        Ok(prompt)
    }

    /// For a wallet that declined, and so has certainly not sent the leg.
    pub async fn withdraw_prompt(&self, caller: &Caller, id: &str, leg: &str) -> Result<()> {
        caller.require(Scope::ActionsResolve)?;
        let stored = self.current(caller, id).await?;
        self.store.withdraw_prompt(caller, &stored.record, leg).await
    }
}
