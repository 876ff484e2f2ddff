//! A node's answer to one call.

use lockgate_core::Result;
use serde::de::DeserializeOwned;
use serde_json::{Value, value::RawValue};

use crate::{
    fault::Reason,
    secrets::{Secrets, beginning},
    wording::{self, Kind},
};

pub(crate) type Answer = Result<Box<RawValue>, NodeError>;

#[derive(Debug, Clone)]
pub struct Reply {
    pub(crate) chain: String,
    pub(crate) method: &'static str,
    pub(crate) answer: Answer,
}

/// An error that the node gave.
#[derive(Debug, Clone)]
pub struct NodeError {
    pub code: i64,
    /// With the cause that some nodes put in `data`. It is bounded, inert and cleared of credentials.
    pub message: String,
    /// What a reverted EVM call returned, in `0x` hex.
    pub output: Option<String>,
    pub(crate) kind: Kind,
}

impl Reply {
    /// The result of a call that must succeed.
    pub fn read<T: DeserializeOwned>(&self) -> Result<T> {
        let cause = match &self.answer {
            Ok(raw) => match serde_json::from_str(raw.get()) {
                Ok(value) => return Ok(value),
                Err(_) => "with a result of the wrong shape".to_owned(),
            },
            Err(error) => format!("with error {}: {}", error.code, error.message),
        };
        Err(crate::unavailable(&self.chain, format!("it answered {} {cause}", self.method)))
    }

    pub fn error(&self) -> Option<&NodeError> {
        self.answer.as_ref().err()
    }
}

impl NodeError {
    /// Reads the `error` of a reply to `method`, which some hosts give as bare text.
    pub(crate) fn new(method: &str, error: &Value, secrets: &Secrets) -> Self {
        let code = error["code"].as_i64().unwrap_or(0);
        let message = beginning(error.as_str().or(error["message"].as_str()).unwrap_or_default());
        let data = &error["data"];
        // Hardhat nests the output, and Nethermind puts a word before it.
        let output = data.as_str().or(data["data"].as_str()).unwrap_or_default();
        let output = Some(output.trim_start_matches("Reverted ")).filter(|text| is_hex(text));
        let cause = data.as_str().or(data["message"].as_str()).filter(|text| !is_hex(text));
        let words = match cause.map(beginning).filter(|cause| !message.contains(cause)) {
            Some(cause) if message.is_empty() => cause.to_owned(),
            Some(cause) => format!("{}: {cause}", message.trim_end_matches('.')),
            None => message.to_owned(),
        };
        Self {
            code,
            kind: wording::kind(method, code, words.trim().to_lowercase().as_str()),
            message: secrets.cleared(&words),
            output: output.map(str::to_owned),
        }
    }

    /// The node does not offer the method, or not for such arguments, so asking again is useless.
    pub fn is_unsupported(&self) -> bool {
        matches!(self.kind, Kind::NoMethod | Kind::Unsupported)
    }

    /// It lacks the call, or turns it away.
    pub(crate) fn is_refusal(&self) -> bool {
        self.is_unsupported() || self.kind == Kind::Forbidden
    }

    /// The node no longer has the state or the history that was asked for.
    pub fn is_pruned(&self) -> bool {
        self.kind == Kind::Pruned
    }

    /// Its message then quotes the contract, and says nothing of the node.
    pub fn is_revert(&self) -> bool {
        self.kind == Kind::Reverted
    }

    /// Whether the node's own words hold one of these lower-case phrases. A revert's reason is not among them.
    pub fn says(&self, phrases: &[&str]) -> bool {
        let words = if self.is_revert() { "execution reverted" } else { &self.message };
        let words = words.to_lowercase();
        phrases.iter().any(|phrase| words.contains(phrase))
    }

    pub(crate) fn reason(&self) -> Reason {
        Reason(self.message.clone())
    }
}

fn is_hex(text: &str) -> bool {
    text.strip_prefix("0x").is_some_and(|digits| digits.bytes().all(|it| it.is_ascii_hexdigit()))
}
