//! Why a node gave no answer. reqwest's own errors print the URL, so none is kept.

use std::{fmt, time::Duration};

use crate::limits::REPLY_BYTES;

#[derive(Debug, Clone, thiserror::Error)]
pub(crate) enum Fault {
    #[error("it cannot be reached")]
    Unreachable,
    #[error("it closed the connection")]
    HungUp,
    #[error("it did not answer in time")]
    TimedOut,
    #[error("it is limiting our rate{reason}")]
    RateLimited { reason: Reason, retry_after: Option<Duration> },
    /// A rate limit that is not worth waiting for.
    #[error("it keeps limiting our rate{0}")]
    Throttled(Reason),
    #[error("it answered HTTP {0}{1}")]
    Status(u16, Reason),
    #[error("it refuses every call (check its API key and quota){0}")]
    Refusing(Reason),
    #[error("it lags behind the chain{0}")]
    Lagging(Reason),
    #[error("it could not answer{0}")]
    Busy(Reason),
    #[error("its answer is not JSON-RPC")]
    Malformed,
    #[error("its answer is over {REPLY_BYTES} bytes")]
    Oversized,
    #[error("{0}")]
    WrongChain(String),
}

/// The node's own words, cleared of credentials. It may have given none.
#[derive(Debug, Clone, Default)]
pub(crate) struct Reason(pub String);

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_empty() { Ok(()) } else { write!(f, ": {}", self.0) }
    }
}

impl Fault {
    /// The `cause` label of the metrics.
    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::Unreachable | Self::HungUp => "unreachable",
            Self::TimedOut => "timeout",
            Self::RateLimited { .. } | Self::Throttled(_) => "rate_limited",
            Self::Status(..) | Self::Refusing(_) => "refused",
            Self::Lagging(_) | Self::Busy(_) => "error_reply",
            Self::Malformed | Self::Oversized => "malformed",
            Self::WrongChain(_) => "wrong_chain",
        }
    }

    pub(crate) fn is_about_rate(&self) -> bool {
        matches!(self, Self::RateLimited { .. } | Self::Throttled(_))
    }
}
