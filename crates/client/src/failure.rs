//! Why a command stops, and the exit code that tells a script.

use std::{fmt, io, time::Duration};

use lockgate_core::{Code, RETRY_SECONDS};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub type Result<T, E = Failure> = std::result::Result<T, E>;

/// `docs/cli.md` lists these.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Exit {
    #[default]
    Other = 1,
    Input = 2,
    Refused = 3,
    NotApproved = 4,
    NotPassed = 5,
    Tampered = 6,
    Expired = 7,
    NotCompleted = 8,
    Differs = 9,
    Unavailable = 10,
    StillOpen = 11,
    /// As if by SIGPIPE.
    ClosedPipe = 141,
}

/// On the wire, the `error` of the API's envelope.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Failure {
    #[serde(skip)]
    pub exit: Exit,
    /// One of the API's, which a newer server may add to, or one of the client's own.
    pub code: String,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub details: Option<Box<Value>>,
}

impl Exit {
    pub fn because(self, code: &str, message: impl Into<String>) -> Failure {
        let (code, message) = (code.to_owned(), message.into());
        Failure { exit: self, code, message, request_id: None, details: None }
    }

    fn of(code: Code) -> Self {
        match code {
            Code::InvalidRequest
            | Code::InvalidCursor
            | Code::TooLarge
            | Code::NotFound
            | Code::UnsupportedChain => Self::Input,
            Code::BuildNotSimulated | Code::SimulationFailed | Code::GuardFailed => Self::NotPassed,
            Code::BuildInvalid => Self::Tampered,
            Code::BuildExpired => Self::Expired,
            code if code.may_pass() => Self::Unavailable,
            _ => Self::Refused,
        }
    }
}

impl Failure {
    pub fn input(message: impl Into<String>) -> Self {
        Code::InvalidRequest.because(message).into()
    }

    /// One of the signer's own checks says no.
    pub fn not_signed(message: impl Into<String>) -> Self {
        Exit::Refused.because("not_signed", message)
    }

    /// With the exit code that its API code calls for.
    pub fn classified(self) -> Self {
        Self { exit: self.api_code().map_or(Exit::Refused, Exit::of), ..self }
    }

    pub fn api_code(&self) -> Option<Code> {
        Code::deserialize(json!(self.code)).ok()
    }

    /// How long to wait, if the request was over a rate.
    pub fn retry_after(&self) -> Option<Duration> {
        let seconds = self.details.as_ref().and_then(|details| details[RETRY_SECONDS].as_u64());
        (self.api_code() == Some(Code::RateLimited))
            .then(|| Duration::from_secs(seconds.unwrap_or(1).max(1)))
    }

    pub fn advising(self, advice: impl fmt::Display) -> Self {
        Self { message: format!("{}. {advice}", self.message.trim_end_matches('.')), ..self }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.code, self.message)
    }
}

impl std::error::Error for Failure {}

impl From<lockgate_core::Error> for Failure {
    fn from(error: lockgate_core::Error) -> Self {
        let code = json!(error.code);
        let failure =
            Exit::of(error.code).because(code.as_str().unwrap_or_default(), error.message);
        Self { details: error.details.map(Box::new), ..failure }
    }
}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        Exit::Other.because("failed", format!("{error:#}"))
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        let is_closed = error.kind() == io::ErrorKind::BrokenPipe;
        if is_closed { Exit::ClosedPipe } else { Exit::Other }.because("failed", error.to_string())
    }
}
