//! Runs `aomi-sdk` plugins in confined processes.
//!
//! A worker is this same program, started again. It confines itself, loads one plugin and takes one
//! call at a time, so that ending it ends no other call. Only `inside` runs there. The rest runs in
//! the server and trusts nothing that a worker sends.

#![cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "only Linux has a warden"))]

mod c_heap;
mod inside;
pub mod limits;
mod manifest;
mod output;
mod plugin;
mod protocol;
mod reach;
mod redact;
mod secrets;
mod surroundings;
#[cfg(target_os = "linux")]
mod warden;
mod worker;

use serde_json::{Map, Value};

pub use self::{
    c_heap::return_large_blocks_when_freed,
    inside::{plugins_can_read, run_if_worker},
    limits::Limits,
    plugin::{Config, Plugin},
    reach::{Allowed, Host, Reach},
    secrets::Secrets,
    surroundings::Surroundings,
};

#[derive(Debug, Clone)]
pub struct Call {
    pub tool: String,
    pub arguments: Value,
    pub session_id: String,
    pub state_attributes: Map<String, Value>,
}

/// Every text is bounded and has the plugin's secrets taken out.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum CallError {
    /// The tool did not start, so the call may be made again.
    #[error("{0}")]
    NotStarted(String),
    /// The tool answered with an error.
    #[error("{0}")]
    Failed(String),
    /// It crashed, hung or passed a limit after it had started: what it did is unknown.
    #[error("{0}")]
    CutShort(String),
}
