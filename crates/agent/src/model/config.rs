//! The `[model]` table.

use serde::Deserialize;
use serde_json::{Map, Value};

/// Fields of a request that `extra` may not set.
const OURS: [&str; 6] = ["model", "messages", "tools", "stream", "stream_options", "n"];

/// It has no `Debug`, since it may hold a key.
#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ModelConfig {
    /// Up to `/chat/completions`, without a final slash.
    pub url: String,
    pub name: String,
    /// Other models of the endpoint that a turn may ask for.
    pub alternatives: Vec<String>,
    pub api_key: Option<String>,
    /// More fields for every request, such as `reasoning_effort`.
    pub extra: Map<String, Value>,
    /// For the first chunk of a reply, and for each after it.
    pub timeout_seconds: u64,
    pub max_steps: u32,
    /// Of work without a pause. Waiting for an Action starts it anew.
    pub turn_seconds: u64,
    pub context_bytes: usize,
}

impl Default for ModelConfig {
    fn default() -> Self {
        Self {
            url: String::new(),
            name: String::new(),
            alternatives: vec![],
            api_key: None,
            extra: Map::new(),
            timeout_seconds: 120,
            max_steps: 32,
            turn_seconds: 600,
            context_bytes: 256 << 10,
        }
    }
}

impl ModelConfig {
    /// The error starts with the key that is wrong.
    pub(super) fn check(&self) -> Result<(), String> {
        if self.name.trim().is_empty() {
            return Err("name: is required; give the endpoint's name for the model".to_owned());
        }
        for (key, value, most) in [
            ("timeout_seconds", self.timeout_seconds, 3600),
            ("max_steps", self.max_steps.into(), 1000),
            ("turn_seconds", self.turn_seconds, 86_400),
            ("context_bytes", self.context_bytes as u64, 16 << 20),
        ] {
            if !(1..=most).contains(&value) {
                return Err(format!("{key}: must be from 1 to {most}"));
            }
        }
        if self.api_key.iter().flat_map(|key| key.chars()).any(|c| !c.is_ascii_graphic()) {
            return Err("api_key: holds a character that a header cannot carry".to_owned());
        }
        match OURS.into_iter().find(|field| self.extra.contains_key(*field)) {
            Some(field) => Err(format!("extra.{field}: is Lockgate's to set; remove it")),
            None => Ok(()),
        }
    }
}
