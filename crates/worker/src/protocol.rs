//! What the server and a worker say to each other: one line of JSON for each message.

use aomi_sdk::DynToolCallCtx;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A worker's command line is this word, its [`Setup`] and the plugin's file.
pub const SUBCOMMAND: &str = "plugin-worker";
/// Unless this variable is 0, our allocator starts by reserving more address space than a worker may have.
#[cfg(target_os = "linux")]
pub const ARENA_RESERVE: &str = "MIMALLOC_ARENA_RESERVE";

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Setup {
    pub memory_mb: u32,
    pub allow_unconfined: bool,
}

/// The worker's first message, sent before any code of the plugin has run.
#[derive(Serialize, Deserialize)]
pub struct Confinement {
    /// What could not be applied, and why.
    pub gaps: Vec<String>,
}

/// The worker's second message: the manifest, or why there is none.
pub type Loaded = Result<Value, String>;

#[derive(Serialize, Deserialize)]
pub struct Request {
    pub arguments: Value,
    pub context: DynToolCallCtx,
}

#[derive(Serialize, Deserialize)]
pub enum Reply {
    Value(Value),
    Failed(String),
    /// The tool gave no answer of its own, and the plugin's state cannot be relied on.
    Broken(String),
}

pub fn line(message: &impl Serialize) -> serde_json::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    Ok(line)
}
