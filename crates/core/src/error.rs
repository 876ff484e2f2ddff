//! Refusals, in the terms that callers see.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The key of an error's details that becomes its `Retry-After`.
pub const RETRY_SECONDS: &str = "retryAfterSeconds";

/// The `code` of an error envelope.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    InvalidRequest,
    InvalidCursor,
    Unauthorized,
    InsufficientScope,
    PolicyDenied,
    ToolNotVisible,
    NotFound,
    IdempotencyConflict,
    DuplicateReference,
    RepeatedPayment,
    RevisionConflict,
    SimulationDrift,
    TooLarge,
    RateLimited,
    BuildInvalid,
    BuildExpired,
    BuildNotSimulated,
    SimulationFailed,
    GuardFailed,
    BroadcasterConflict,
    ResultMismatch,
    UnsupportedChain,
    OperationFailed,
    ChainUnavailable,
    SignerUnavailable,
    StoreUnavailable,
    /// A fault of ours, such as a panic.
    Internal,
}

/// A refusal. Its message names the field and the fix, and never holds a secret.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub code: Code,
    pub message: String,
    pub details: Option<serde_json::Value>,
}

impl Code {
    /// Whether the same request may succeed later, with nothing changed.
    pub fn may_pass(self) -> bool {
        matches!(
            self,
            Self::RateLimited
                | Self::ChainUnavailable
                | Self::SignerUnavailable
                | Self::StoreUnavailable
                | Self::Internal
        )
    }

    pub fn because(self, message: impl Into<String>) -> Error {
        Error { code: self, message: message.into(), details: None }
    }

    /// A refusal that one field of the request caused.
    pub fn at(self, field: impl std::fmt::Display, cause: impl std::fmt::Display) -> Error {
        let field = field.to_string();
        self.because(format!("{field}: {cause}"))
            .with_details(serde_json::json!({ "field": field }))
    }
}

impl std::fmt::Display for Code {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl Error {
    pub fn invalid(field: impl std::fmt::Display, cause: impl std::fmt::Display) -> Self {
        Code::InvalidRequest.at(field, cause)
    }

    pub fn with_details(self, details: serde_json::Value) -> Self {
        Self { details: Some(details), ..self }
    }
}

/// Why work on an Action did not go on.
#[derive(Debug, Clone, PartialEq)]
pub enum Hindrance {
    /// Nothing is wrong, and the work is to be done again later.
    Wait(Awaited),
    Error(Error),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum Awaited {
    #[error("the wallet's transactions in flight must land first")]
    OwnTransactions,
    #[error(
        "the wallet's transaction with the nonce {0} is stuck, and nothing is signed behind it"
    )]
    StuckNonce(u64),
    #[error("the node lags, or has a transaction of the wallet that is not ours")]
    Node,
    #[error("it does not answer")]
    Outage,
    #[error(
        "it does not answer, and the wallet's later Actions wait too, unless the owner cancels this one"
    )]
    Service,
    #[error("the fee is above what the wallet or the cap allows")]
    LowerFees,
}

impl From<Error> for Hindrance {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

/// For a caller, who can only ask again.
impl From<Hindrance> for Error {
    fn from(hindrance: Hindrance) -> Self {
        match hindrance {
            Hindrance::Wait(awaited) => Code::RateLimited.because(awaited.to_string()),
            Hindrance::Error(error) => error,
        }
    }
}
