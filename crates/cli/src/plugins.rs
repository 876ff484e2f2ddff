//! The `[[plugin]]` tables of the configuration file, and the plugins of `dev`.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use lockgate_core::text::quoted;
use lockgate_worker::{Config, Limits, Plugin, Secrets};
use serde::Deserialize;

use crate::{config::Settings, signers::SignerConfig};

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PluginConfig {
    pub file: PathBuf,
    /// Untyped, since the parser's report of a wrong type would quote what may be a secret.
    secrets: Option<toml::Value>,
    #[serde(default)]
    share_user_secrets: bool,
    #[serde(default)]
    pub allow_unconfined: bool,
    timeout_seconds: Option<u32>,
    memory_mb: Option<u32>,
    workers: Option<u32>,
    #[serde(skip)]
    secrets_from_environment: bool,
}

impl PluginConfig {
    /// `dev` holds no real keys, and a plugin's author must be able to run it on any system.
    pub fn for_dev(file: &Path) -> Self {
        let file = file.to_owned();
        Self { file, allow_unconfined: true, secrets_from_environment: true, ..Self::default() }
    }

    pub async fn load(&self) -> Result<Plugin> {
        let secrets = if self.secrets_from_environment {
            Secrets::Environment
        } else {
            let share_user_secrets = self.share_user_secrets;
            Secrets::Configured { values: self.secret_values()?, share_user_secrets }
        };
        let usual = Limits::default();
        let limits = Limits {
            timeout_seconds: self.timeout_seconds.unwrap_or(usual.timeout_seconds),
            memory_mb: self.memory_mb.unwrap_or(usual.memory_mb),
            workers: self.workers.unwrap_or(usual.workers),
        };
        let (file, allow_unconfined) = (self.file.clone(), self.allow_unconfined);
        Plugin::load(Config { file, secrets, limits, allow_unconfined }).await
    }

    fn secret_values(&self) -> Result<BTreeMap<String, String>> {
        let table = match &self.secrets {
            None => return Ok(BTreeMap::new()),
            Some(toml::Value::Table(table)) => table,
            Some(_) => bail!("secrets: must be a table, such as {{ API_KEY = \"${{NAME}}\" }}"),
        };
        let read = |(name, value): (&String, &toml::Value)| {
            let value = variable(value).with_context(|| format!("secret {}", quoted(name)))?;
            Ok((name.clone(), value))
        };
        table.iter().map(read).collect()
    }
}

/// Anything but `${NAME}` may be the secret itself, so it is refused unquoted.
pub fn variable(value: &toml::Value) -> Result<String> {
    let name = value.as_str().and_then(|text| text.trim().strip_prefix("${")?.strip_suffix('}'));
    let name = name.context("must be \"${NAME}\", naming an environment variable")?;
    std::env::var(name).map_err(|_| anyhow!("the environment variable {} is not set", quoted(name)))
}

pub async fn load(settings: &Settings) -> Result<Vec<Plugin>> {
    keep_from_plugins(settings, &settings.data_dir)?;
    let mut plugins = Vec::new();
    for table in &settings.plugin {
        let loaded = table.load().await;
        plugins.push(loaded.with_context(|| format!("plugin {}", table.file.display()))?);
    }
    let is_remote = |signer: &SignerConfig| matches!(signer, SignerConfig::Remote { .. });
    if !plugins.is_empty() && settings.signer.iter().any(is_remote) {
        tracing::warn!("plugins can reach the network: a remote signer must require credentials");
    }
    Ok(plugins)
}

/// Refuses a private `path` that confinement would not hide.
pub fn keep_from_plugins(settings: &Settings, path: &Path) -> Result<()> {
    ensure!(
        settings.plugin.is_empty() || !lockgate_worker::plugins_can_read(path),
        "{} is among the system's libraries or certificates, which plugins can read; move it",
        path.display()
    );
    Ok(())
}
