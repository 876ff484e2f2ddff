//! What the operator tells a plugin besides its secrets: environment variables and state attributes.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use lockgate_core::text::quoted;
use serde_json::{Map, Value};

/// The host's own attributes are under this key.
const DOMAIN: &str = "domain";

/// It has no `Debug`, since a value may hold a credential.
#[derive(Default)]
pub struct Surroundings {
    /// A worker's whole environment.
    pub env: BTreeMap<String, String>,
    pub state: Map<String, Value>,
    /// Parts of those values that are redacted as secrets are.
    pub private: Vec<String>,
}

impl Surroundings {
    pub(crate) fn check(&self) -> Result<()> {
        for (name, value) in &self.env {
            let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            let shown = quoted(name);
            ensure!(is_plain && !name.is_empty(), "env: {shown} must be letters, digits and _");
            ensure!(!value.contains('\0'), "env: the value of {shown} holds a NUL character");
            ensure!(
                !["LD_", "DYLD_", "MIMALLOC_"].iter().any(|start| name.starts_with(start)),
                "env: {shown} would change the worker before it is confined"
            );
        }
        let is_beside_ours = |domain: &Value| {
            domain
                .as_object()
                .is_some_and(|own| !own.contains_key("evm") && !own.contains_key("svm"))
        };
        ensure!(
            self.state.get(DOMAIN).is_none_or(is_beside_ours),
            "state: domain.evm and domain.svm are the caller's wallets; for a default chain, set `chain`"
        );
        Ok(())
    }

    /// The host's attributes for one call, with the operator's beside them.
    pub(crate) fn state_attributes(&self, hosts: Map<String, Value>) -> Map<String, Value> {
        let mut all = self.state.clone();
        for (key, value) in hosts {
            match (all.get_mut(&key), value) {
                (Some(Value::Object(operators)), Value::Object(hosts)) => operators.extend(hosts),
                (_, value) => drop(all.insert(key, value)),
            }
        }
        all
    }
}
