//! The `[[plugin]]` tables of the configuration file, and the plugins of `dev`.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use lockgate_apps::Installed;
use lockgate_core::{Chain, ChainName, json, text::quoted};
use lockgate_worker::{Allowed, Config, Host, Limits, Plugin, Reach, Secrets, Surroundings};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::config::{Settings, expand_braces};

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PluginConfig {
    pub file: PathBuf,
    /// Untyped, since the parser's report of a wrong type would quote what may be a secret.
    secrets: Option<toml::Value>,
    env: Option<toml::Value>,
    state: Option<toml::Value>,
    /// A chain id or a cluster, or a list with one of each.
    chain: Option<toml::Value>,
    hosts: Option<toml::Value>,
    #[serde(default)]
    share_user_secrets: bool,
    #[serde(default)]
    pub allow_unconfined: bool,
    timeout_seconds: Option<u32>,
    cpu_seconds: Option<u32>,
    threads: Option<u32>,
    memory_mb: Option<u32>,
    workers: Option<u32>,
    #[serde(skip)]
    is_for_dev: bool,
}

/// The plugins of `dev`. It has no `Debug`, since a value may hold a credential.
#[derive(Default, clap::Args)]
pub struct PluginArgs {
    /// Load this aomi-sdk plugin, with the secrets that it declares from the environment; repeatable
    #[arg(long, value_name = "FILE")]
    plugin: Vec<PathBuf>,
    /// Give plugins this environment variable; repeatable
    #[arg(long, value_name = "NAME=VALUE", requires = "plugin")]
    plugin_env: Vec<String>,
}

impl PluginArgs {
    /// `dev` holds no real keys, and a plugin's author must be able to run it on any system.
    pub fn tables(&self) -> Result<Vec<PluginConfig>> {
        let mut env = toml::Table::new();
        for pair in &self.plugin_env {
            let (name, value) = pair.split_once('=').context("--plugin-env: must be NAME=VALUE")?;
            env.insert(name.to_owned(), value.into());
        }
        let table = |file: &PathBuf| PluginConfig {
            file: file.clone(),
            env: Some(env.clone().into()),
            allow_unconfined: true,
            is_for_dev: true,
            ..PluginConfig::default()
        };
        Ok(self.plugin.iter().map(table).collect())
    }
}

impl PluginConfig {
    pub async fn load(&self, settings: &Settings) -> Result<Installed> {
        let (chains, surroundings) = (self.chains(settings)?, self.surroundings()?);
        let secrets = if self.is_for_dev {
            Secrets::Environment
        } else {
            let share_user_secrets = self.share_user_secrets;
            Secrets::Configured { values: self.secret_values()?, share_user_secrets }
        };
        let usual = Limits::default();
        let timeout_seconds = self.timeout_seconds.unwrap_or(usual.timeout_seconds);
        let limits = Limits {
            timeout_seconds,
            cpu_seconds: self.cpu_seconds.unwrap_or(timeout_seconds),
            threads: self.threads.unwrap_or(usual.threads),
            memory_mb: self.memory_mb.unwrap_or(usual.memory_mb),
            workers: self.workers.unwrap_or(usual.workers),
        };
        let (file, allow_unconfined) = (self.file.clone(), self.allow_unconfined);
        let reach = Reach { allowed: self.allowed()?, services: services(settings) };
        let config = Config { file, secrets, surroundings, limits, reach, allow_unconfined };
        Ok(Installed { plugin: Plugin::load(config).await?, chains })
    }

    fn allowed(&self) -> Result<Allowed> {
        let Some(hosts) = &self.hosts else {
            return Ok(if self.is_for_dev { Allowed::PublicAndLoopback } else { Allowed::Public });
        };
        let hosts = Vec::<String>::deserialize(filled("hosts", hosts, &mut vec![])?).ok();
        let hosts = hosts.context("hosts: must be a list, such as [\"api.venue.example:443\"]")?;
        let read = |(index, host): (usize, &String)| {
            host.parse().with_context(|| format!("hosts[{index}]"))
        };
        hosts.iter().enumerate().map(read).collect::<Result<_>>().map(Allowed::Listed)
    }

    fn chains(&self, settings: &Settings) -> Result<Vec<Chain>> {
        let named =
            self.chain.as_ref().map(|chain| filled("chain", chain, &mut vec![])).transpose()?;
        let names = match &named {
            Some(Value::Array(names)) => names.as_slice(),
            one => one.as_slice(),
        };
        let mut chains = Vec::<Chain>::new();
        for name in names {
            let chain = json::read_at::<ChainName>("chain", name)?.into();
            let is_served = match chain {
                Chain::Evm(id) => settings.evm.iter().any(|served| served.id == id),
                Chain::Svm(cluster) => settings.svm.iter().any(|served| served.cluster == cluster),
            };
            ensure!(is_served, "chain: this server has no {chain}");
            ensure!(
                chains.iter().all(|other| other.family() != chain.family()),
                "chain: give at most one chain id and one cluster"
            );
            chains.push(chain);
        }
        Ok(chains)
    }

    fn surroundings(&self) -> Result<Surroundings> {
        let (mut env, mut private) = (BTreeMap::new(), vec![]);
        for (name, value) in filled_table("env", self.env.as_ref(), &mut private)? {
            let text = match value {
                Value::String(text) => text,
                Value::Number(_) | Value::Bool(_) => value.to_string(),
                _ => bail!("env: {} must be text or a number", quoted(&name)),
            };
            env.insert(name, text);
        }
        let state = filled_table("state", self.state.as_ref(), &mut private)?;
        Ok(Surroundings { env, state, private })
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

/// Where the database and the remote signers are, which may be at public addresses.
fn services(settings: &Settings) -> Vec<Host> {
    let database = settings.database.as_deref().and_then(lockgate_store::server_of);
    let signers = settings.signer.iter().filter_map(|signer| signer.server());
    database.into_iter().chain(signers).filter_map(|host| host.parse().ok()).collect()
}

/// The table with each `${NAME}` filled in. What those stood for is added to `private`.
fn filled_table(
    key: &str,
    table: Option<&toml::Value>,
    private: &mut Vec<String>,
) -> Result<Map<String, Value>> {
    match table.map(|table| filled(key, table, private)).transpose()? {
        None => Ok(Map::new()),
        Some(Value::Object(entries)) => Ok(entries),
        Some(_) => bail!("{key}: must be a table, such as {{ NAME = \"value\" }}"),
    }
}

fn filled(key: &str, value: &toml::Value, private: &mut Vec<String>) -> Result<Value> {
    match value {
        toml::Value::String(text) => expand_braces(key, text, private).map(Value::from),
        toml::Value::Datetime(time) => Ok(time.to_string().into()),
        toml::Value::Array(items) => items.iter().map(|item| filled(key, item, private)).collect(),
        toml::Value::Table(entries) => {
            entries.iter().map(|(name, item)| Ok((name, filled(key, item, private)?))).collect()
        }
        plain => Ok(serde_json::to_value(plain)?),
    }
}

/// Anything but `${NAME}` may be the secret itself, so it is refused unquoted.
pub fn variable(value: &toml::Value) -> Result<String> {
    let name = value.as_str().and_then(|text| text.trim().strip_prefix("${")?.strip_suffix('}'));
    let name = name.context("must be \"${NAME}\", naming an environment variable")?;
    std::env::var(name).map_err(|_| anyhow!("the environment variable {} is not set", quoted(name)))
}

pub async fn load(settings: &Settings) -> Result<Vec<Installed>> {
    keep_from_plugins(settings, &settings.data_dir)?;
    for file in settings.signer.iter().flat_map(|signer| signer.key_files()) {
        keep_from_plugins(settings, file)?;
    }
    let mut plugins = Vec::new();
    for table in &settings.plugin {
        let loaded = table.load(settings).await;
        plugins.push(loaded.with_context(|| format!("plugin {}", table.file.display()))?);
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
