//! Who is asking, and what their token lets them do.

use std::{collections::BTreeSet, fmt, str::FromStr};

use serde::{Deserialize, Serialize, de::IntoDeserializer};
use utoipa::ToSchema;

use crate::{AccountId, Address, Code, Result, Timestamp, TokenId};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
pub enum Scope {
    #[serde(rename = "pipeline:catalog")]
    PipelineCatalog,
    #[serde(rename = "pipeline:execute")]
    PipelineExecute,
    #[serde(rename = "agent:read")]
    AgentRead,
    #[serde(rename = "agent:write")]
    AgentWrite,
    #[serde(rename = "agent:actions:resolve")]
    ActionsResolve,
    #[serde(rename = "mcp:pipeline")]
    McpPipeline,
    #[serde(rename = "custody:delegate")]
    CustodyDelegate,
    #[serde(rename = "wallet:admin")]
    WalletAdmin,
    #[serde(rename = "tokens:issue")]
    TokensIssue,
}

impl Scope {
    pub const ALL: [Self; 9] = [
        Self::PipelineCatalog,
        Self::PipelineExecute,
        Self::AgentRead,
        Self::AgentWrite,
        Self::ActionsResolve,
        Self::McpPipeline,
        Self::CustodyDelegate,
        Self::WalletAdmin,
        Self::TokensIssue,
    ];
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl FromStr for Scope {
    type Err = serde::de::value::Error;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Self::deserialize(name.into_deserializer())
    }
}

/// An authenticated token.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Caller {
    pub account: AccountId,
    pub token: TokenId,
    /// Of the secret that it showed, which a rotation replaces.
    pub secret_hash: String,
    pub scopes: BTreeSet<Scope>,
    /// `None` is every App.
    pub apps: Option<BTreeSet<String>>,
    /// `None` is every wallet of the account.
    pub wallets: Option<BTreeSet<Address>>,
    pub expires_at: Option<Timestamp>,
    /// The agent turn that is acting as the token. What it commits joins its conversation.
    pub turn: Option<TurnClaim>,
}

/// One process's hold on an agent turn. It ends when the turn changes state or is taken over.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TurnClaim {
    pub account: AccountId,
    pub turn: String,
    pub number: u64,
}

impl Caller {
    /// For a change that reaches every App.
    pub fn require_owner(&self) -> Result<()> {
        self.require(Scope::WalletAdmin)?;
        if self.apps.is_some() {
            let cause =
                "this changes the wallet for every App; use a token that is not confined to Apps";
            return Err(Code::InsufficientScope.because(cause));
        }
        Ok(())
    }

    pub fn require(&self, scope: Scope) -> Result<()> {
        self.require_any(&[scope])
    }

    pub fn require_any(&self, scopes: &[Scope]) -> Result<()> {
        if scopes.iter().any(|scope| self.scopes.contains(scope)) {
            return Ok(());
        }
        let names: Vec<_> = scopes.iter().map(Scope::to_string).collect();
        Err(Code::InsufficientScope
            .because(format!("this needs a token with the scope {}", names.join(" or "))))
    }

    pub fn sees_wallet(&self, wallet: Address) -> bool {
        self.wallets.as_ref().is_none_or(|wallets| wallets.contains(&wallet))
    }

    /// Says nothing of whether the App exists.
    pub fn require_app(&self, app: &str) -> Result<()> {
        if self.sees_app(app) {
            return Ok(());
        }
        Err(Code::PolicyDenied.at("app", "this token is confined to other Apps"))
    }

    pub fn sees_app(&self, app: &str) -> bool {
        self.apps.as_ref().is_none_or(|apps| apps.contains(app))
    }
}
