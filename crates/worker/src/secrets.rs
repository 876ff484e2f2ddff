//! Fills the secret slots that a plugin declares.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Result, bail, ensure};
use aomi_sdk::SecretSlot;
use lockgate_core::text::quoted;

use crate::limits::SHORTEST_SECRET;

/// How the variables start that hold tokens and passwords, and the credentials of KMS and of the database.
const OURS: [&str; 3] = ["LOCKGATE_", "AWS_", "PGPASS"];

/// Where a plugin's secrets come from.
pub enum Secrets {
    Configured {
        values: BTreeMap<String, String>,
        /// Whether one value may serve every account in a slot that is meant for each user's own.
        share_user_secrets: bool,
    },
    /// The variable of each slot's name. For a server that has a single user.
    Environment,
}

impl Secrets {
    /// Those that are known before the manifest is.
    pub(crate) fn configured(&self) -> Vec<&String> {
        match self {
            Self::Configured { values, .. } => values.values().collect(),
            Self::Environment => Vec::new(),
        }
    }

    pub(crate) fn fill(&self, slots: &[SecretSlot]) -> Result<HashMap<String, String>> {
        if let Self::Configured { values, .. } = self
            && let Some(name) = values.keys().find(|name| slots.iter().all(|s| s.name != **name))
        {
            bail!("it declares no secret {}; remove that from `secrets`", quoted(name));
        }
        let (mut filled, mut missing) = (HashMap::new(), Vec::new());
        for slot in slots {
            match self.value(slot)? {
                Some(value) => drop(filled.insert(slot.name.clone(), value)),
                None if slot.required => missing.push(quoted(&slot.name)),
                None => {}
            }
        }
        let place = match self {
            Self::Configured { .. } => "`secrets`",
            Self::Environment => "the environment",
        };
        ensure!(missing.is_empty(), "it requires the secret {} in {place}", missing.join(" and "));
        Ok(filled)
    }

    fn value(&self, slot: &SecretSlot) -> Result<Option<String>> {
        let (value, may_share) = match self {
            Self::Configured { values, share_user_secrets } => {
                (values.get(&slot.name).cloned(), *share_user_secrets)
            }
            Self::Environment if OURS.iter().any(|start| slot.name.starts_with(start)) => {
                bail!(
                    "it asks for {}, which may hold a credential of Lockgate's own",
                    quoted(&slot.name)
                )
            }
            Self::Environment => (std::env::var(&slot.name).ok(), true),
        };
        // The SDK trims a value too, so this is the form that a plugin would repeat.
        let Some(value) = value.as_deref().map(str::trim).filter(|value| !value.is_empty()) else {
            return Ok(None);
        };
        let name = quoted(&slot.name);
        ensure!(
            may_share || !slot.user_own,
            "it wants each user's own secret {name}, and Lockgate keeps none for a user. \
             Set share_user_secrets = true to let every account act with this one"
        );
        ensure!(
            value.len() >= SHORTEST_SECRET,
            "the secret {name} has fewer than {SHORTEST_SECRET} characters, too few to redact"
        );
        Ok(Some(value.to_owned()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plugin_cannot_declare_its_way_to_our_own_credentials() {
        let fill = |name: &str| {
            let slot = serde_json::json!({ "name": name, "description": "", "required": false });
            Secrets::Environment.fill(&[serde_json::from_value(slot).unwrap()])
        };
        assert!(fill("PATH").unwrap().contains_key("PATH"));
        for name in ["LOCKGATE_TOKEN", "AWS_SECRET_ACCESS_KEY", "PGPASSWORD"] {
            assert!(fill(name).unwrap_err().to_string().contains("Lockgate's own"));
        }
    }
}
