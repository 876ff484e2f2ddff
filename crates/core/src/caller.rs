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
    /// `wallet:admin` includes it.
    #[serde(rename = "wallet:approve")]
    WalletApprove,
    #[serde(rename = "tokens:issue")]
    TokensIssue,
}

impl Scope {
    pub const ALL: [Self; 10] = [
        Self::PipelineCatalog,
        Self::PipelineExecute,
        Self::AgentRead,
        Self::AgentWrite,
        Self::ActionsResolve,
        Self::McpPipeline,
        Self::CustodyDelegate,
        Self::WalletAdmin,
        Self::WalletApprove,
        Self::TokensIssue,
    ];

    /// A token with either may approve.
    pub const APPROVING: [Self; 2] = [Self::WalletAdmin, Self::WalletApprove];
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
    pub lineage: Lineage,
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

/// A token that the operator made, with all that were issued from it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Person {
    pub id: TokenId,
    pub name: Option<String>,
}

/// What a token is called, and where it comes from.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Lineage {
    /// Its issuer chose it, so only `person` says whose it is.
    pub name: Option<String>,
    /// Null for a token from a sign-in link, which could be anyone's.
    pub person: Option<Person>,
    /// From its own issuer up.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub issuers: Vec<TokenId>,
}

/// A token, with the names that it had when it acted.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Who {
    pub token: TokenId,
    #[serde(flatten)]
    pub lineage: Lineage,
}

impl std::ops::Deref for Who {
    type Target = Lineage;

    fn deref(&self) -> &Lineage {
        &self.lineage
    }
}

impl Who {
    pub fn person_id(&self) -> Option<&TokenId> {
        self.person.as_ref().map(|person| &person.id)
    }

    pub fn is_same_person(&self, other: &Self) -> bool {
        self.token == other.token || self.person.is_some() && self.person_id() == other.person_id()
    }

    pub fn is_among(&self, people: &[Person]) -> bool {
        people.iter().any(|person| Some(&person.id) == self.person_id())
    }

    /// Whether it is that token, or was issued from it.
    pub fn descends_from(&self, token: &str) -> bool {
        self.issuers.iter().chain([&self.token]).any(|own| **own == *token)
    }
}

/// The person comes first, since anyone who may issue tokens may name them.
impl fmt::Display for Who {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(Person { id, name }) = &self.person else {
            return write!(f, "a sign-in link ({})", self.token);
        };
        f.write_str(name.as_deref().unwrap_or(id))?;
        match self.name.as_ref().filter(|_| *id != self.token) {
            Some(own) => write!(f, " (as {own})"),
            None => Ok(()),
        }
    }
}

/// One process's hold on an agent turn. It ends when the turn changes state or is taken over.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TurnClaim {
    pub account: AccountId,
    pub turn: String,
    pub number: u64,
}

impl Caller {
    pub fn who(&self) -> Who {
        Who { token: self.token.clone(), lineage: self.lineage.clone() }
    }

    pub fn has(&self, scope: Scope) -> bool {
        self.scopes.contains(&scope)
            || scope == Scope::WalletApprove && self.scopes.contains(&Scope::WalletAdmin)
    }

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
