//! The TOML configuration file.

use std::{
    net::{Ipv4Addr, SocketAddr},
    num::NonZeroU32,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use lockgate_agent::ModelConfig;
use lockgate_apps::skills::{GuardConfig, SkillConfig};
use lockgate_core::{Chain, limits, names::ListedAsset, price::PriceList};
use lockgate_evm::ChainConfig;
use lockgate_server::{ConnectionLimits, RateLimits};
use lockgate_svm::ClusterConfig;
use serde::Deserialize;
use url::Url;

use crate::{
    assets::{self, AssetConfig},
    key_stores::AttestationConfig,
    logging::LogFormat,
    plugins::PluginConfig,
    signers::SignerConfig,
    webhooks::WebhookConfig,
};

/// Everything a server needs to start. It has no `Debug`, since URLs hold credentials.
#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub listen: SocketAddr,
    pub public_url: Option<String>,
    pub data_dir: PathBuf,
    pub database: Option<String>,
    pub retention_days: Option<NonZeroU32>,
    pub cors_origins: Vec<String>,
    pub build_ttl_seconds: u64,
    pub action_ttl_seconds: u64,
    pub log_format: LogFormat,
    pub metrics_listen: Option<SocketAddr>,
    pub drain_seconds: u16,
    pub rate_limit: RateLimits,
    pub connections: ConnectionLimits,
    pub attestation: Option<AttestationConfig>,
    pub model: Option<ModelConfig>,
    pub guard: Vec<GuardConfig>,
    pub skill: Vec<SkillConfig>,
    pub evm: Vec<ChainConfig>,
    pub svm: Vec<ClusterConfig>,
    pub asset: Vec<AssetConfig>,
    pub signer: Vec<SignerConfig>,
    pub plugin: Vec<PluginConfig>,
    pub webhook: Vec<WebhookConfig>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            listen: (Ipv4Addr::LOCALHOST, 8080).into(),
            public_url: None,
            data_dir: "lockgate-data".into(),
            database: None,
            retention_days: None,
            cors_origins: Vec::new(),
            build_ttl_seconds: limits::BUILD_SECONDS,
            action_ttl_seconds: limits::ACTION_SECONDS,
            log_format: LogFormat::default(),
            metrics_listen: None,
            drain_seconds: 0,
            rate_limit: RateLimits::default(),
            connections: ConnectionLimits::default(),
            attestation: None,
            model: None,
            guard: Vec::new(),
            skill: Vec::new(),
            evm: Vec::new(),
            svm: Vec::new(),
            asset: Vec::new(),
            signer: Vec::new(),
            plugin: Vec::new(),
            webhook: Vec::new(),
        }
    }
}

impl Settings {
    /// Reads the file, leaving `${NAME}` in RPC URLs alone: only `serve` needs those variables.
    pub fn load(path: &Path) -> Result<Self> {
        let shown = path.display();
        let bytes = std::fs::read(path).map_err(|error| match error.kind() {
            std::io::ErrorKind::NotFound => {
                anyhow!("{shown} does not exist; run `lockgate init`, or name a file with --config")
            }
            _ => anyhow!("cannot read {shown}: {error}"),
        })?;
        let text =
            lockgate_core::text::decode(&bytes).map_err(|cause| anyhow!("{shown} {cause}"))?;
        let mut settings = Self::parse(&text).with_context(|| shown.to_string())?;
        let beside = path.with_file_name("");
        settings.data_dir = beside.join(&settings.data_dir);
        let abi_dirs = settings.evm.iter_mut().map(|chain| &mut chain.abi_dir);
        let idl_dirs = settings.svm.iter_mut().map(|cluster| &mut cluster.idl_dir);
        for folder in abi_dirs.chain(idl_dirs).flatten() {
            *folder = beside.join(&folder);
        }
        let module = match &mut settings.attestation {
            Some(AttestationConfig::Pkcs11(table)) => Some(&mut table.module),
            _ => None,
        };
        let plugins = settings.plugin.iter_mut().map(|plugin| &mut plugin.file);
        for file in
            settings.signer.iter_mut().flat_map(SignerConfig::paths).chain(plugins).chain(module)
        {
            *file = beside.join(&*shellexpand::tilde(&file.to_string_lossy()));
        }
        let guards = settings.guard.iter_mut().flat_map(|guard| &mut guard.files);
        let skills = settings
            .skill
            .iter_mut()
            .flat_map(|skill| skill.guard.iter_mut().chain([&mut skill.file]));
        for file in guards.chain(skills) {
            *file = beside.join(&file);
        }
        settings.database = settings.database.map(|url| expand("database", &url)).transpose()?;
        Ok(settings)
    }

    pub fn expand_rpc_urls(&mut self) -> Result<()> {
        let evm = self.evm.iter_mut().map(|chain| ("evm", &mut chain.rpc)).enumerate();
        let svm = self.svm.iter_mut().map(|cluster| ("svm", &mut cluster.rpc)).enumerate();
        for (table, (family, urls)) in evm.chain(svm) {
            for (index, url) in urls.iter_mut().enumerate() {
                *url = expand(&format!("{family}[{table}].rpc[{index}]"), url)?;
            }
        }
        for (table, chain) in self.evm.iter_mut().enumerate() {
            for (key, value) in chain.secrets() {
                *value = expand(&format!("evm[{table}].{key}"), value)?;
            }
        }
        Ok(())
    }

    pub fn listed_assets(&self) -> Result<(Vec<ListedAsset>, PriceList)> {
        let evm = self.evm.iter().map(|chain| Chain::Evm(chain.id));
        let svm = self.svm.iter().map(|table| Chain::Svm(table.cluster));
        assets::listed(&self.asset, &Vec::from_iter(evm.chain(svm)))
    }

    fn parse(text: &str) -> Result<Self> {
        let document =
            toml::Deserializer::parse(text).map_err(|error| explain(text, "", &error))?;
        let mut settings: Self = serde_path_to_error::deserialize(document)
            .map_err(|error| explain(text, &format!(", {}", error.path()), error.inner()))?;

        for (key, value, most) in [
            ("build_ttl_seconds", settings.build_ttl_seconds, limits::BUILD_SECONDS),
            ("action_ttl_seconds", settings.action_ttl_seconds, limits::MAX_ACTION_SECONDS),
        ] {
            ensure!((1..=most).contains(&value), "{key}: must be from 1 to {most}");
        }
        if let Some(url) = &mut settings.public_url {
            *url = web_url("public_url", url)?.as_str().trim_end_matches('/').to_owned();
        }
        for (index, origin) in settings.cors_origins.iter_mut().enumerate() {
            let key = format!("cors_origins[{index}]");
            let url = web_url(&key, origin)?;
            ensure!(url.path() == "/", "{key}: an origin has no path; remove it");
            *origin = url.origin().ascii_serialization();
        }
        settings.listed_assets()?;
        Ok(settings)
    }
}

pub fn web_url(key: &str, text: &str) -> Result<Url> {
    match Url::parse(text) {
        Ok(url)
            if matches!(url.scheme(), "http" | "https")
                && !url.authority().contains(['@', '*'])
                && url.query().or(url.fragment()).is_none() =>
        {
            Ok(url)
        }
        _ => bail!("{key}: must be an http or https URL without credentials, query or wildcard"),
    }
}

pub fn expand(key: &str, text: &str) -> Result<String> {
    expand_noting(key, text, &mut vec![])
}

/// Leaves a bare `$` alone: it may be part of a key, the rest of which an error would then name.
/// Adds the value of each variable that it reads to `values`.
pub fn expand_braces(key: &str, text: &str, values: &mut Vec<String>) -> Result<String> {
    expand_noting(key, &text.replace('$', "$$").replace("$${", "${"), values)
}

fn expand_noting(key: &str, text: &str, values: &mut Vec<String>) -> Result<String> {
    let read =
        |name: &str| std::env::var(name).inspect(|value| values.push(value.clone())).map(Some);
    // The lookup error's own text would show a value that is not Unicode.
    let expanded = shellexpand::env_with_context(text, read).map_err(|error| {
        anyhow!("{key}: the environment variable {} is not set", error.var_name)
    })?;
    Ok(expanded.trim().to_owned())
}

/// The parser's own report quotes the line, and its message may quote a value: either can be a
/// URL with an API key in it.
fn explain(text: &str, key: &str, error: &toml::de::Error) -> anyhow::Error {
    let offset = error.span().map_or(0, |span| span.start);
    let line = 1 + text.bytes().take(offset).filter(|byte| *byte == b'\n').count();
    let report = format!("line {line}{key}: {}", error.message());
    let words: Vec<_> = report
        .split_whitespace()
        .map(|word| if word.contains('/') { "(a URL)" } else { word })
        .collect();
    anyhow!(words.join(" ").replace(char::is_control, ""))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::init::TEMPLATE;

    fn refusal(text: &str) -> String {
        format!("{:#}", Settings::parse(text).err().unwrap())
    }

    #[test]
    fn the_template_reads_the_same_when_saved_on_windows() {
        let windows = format!("\u{feff}{}", TEMPLATE.replace('\n', "\r\n"));
        for text in [TEMPLATE, &windows] {
            let settings = Settings::parse(text).unwrap();
            assert_eq!(settings.listen.to_string(), "127.0.0.1:8080");
            assert_eq!(settings.evm[0].rpc, ["http://127.0.0.1:8545"]);
        }
    }

    #[test]
    fn a_refusal_names_the_key() {
        assert!(refusal("\nlisen = 1").contains("line 2, lisen: unknown field `lisen`"));
        assert!(refusal("[[evm]]\nid = 1\nrpc = 'x'\nconfirms = 2").contains("`confirms`"));
        assert!(refusal("build_ttl_seconds = 0").contains("build_ttl_seconds: must be from 1"));
        assert!(refusal("cors_origins = ['*']").contains("cors_origins[0]"));
    }

    #[test]
    fn origins_are_spelled_as_browsers_send_them() {
        let settings = Settings::parse("cors_origins = ['HTTPS://App.Example:443/']").unwrap();
        assert_eq!(settings.cors_origins, ["https://app.example"]);
    }

    #[test]
    fn an_unset_variable_is_named_without_its_url() {
        let error = expand("rpc", "https://node.example/hunter2/${LOCKGATE_UNSET}").unwrap_err();
        assert_eq!(error.to_string(), "rpc: the environment variable LOCKGATE_UNSET is not set");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn no_refusal_shows_a_url(
            key in "(\\[\\[evm\\]\\]\n)?(id|rpc|engine|listen|evm|public_url|cors_origins|)",
            open in "( = )?\\[?[\"']?",
            close in "[\"']?\\]?[ -~]{0,3}",
        ) {
            let text = format!("{key}{open}https://node.example/?key=hunter2{close}");
            if let Err(error) = Settings::parse(&text) {
                let shown = format!("{error:#}");
                prop_assert!(!shown.contains("hunter2"), "{}", shown);
            }
        }
    }
}
