//! The `[model]` table of the configuration file, and the model of `dev`.

use anyhow::{Result, anyhow, ensure};
use lockgate_agent::{Model, ModelConfig};
use lockgate_core::json;
use serde_json::{Map, Value};

use crate::config::{expand, web_url};

const KEY_VARIABLE: &str = "LOCKGATE_MODEL_API_KEY";

/// The key has no flag, since other users can read a command line.
#[derive(Default, clap::Args)]
pub struct ModelArgs {
    /// An OpenAI-compatible endpoint for agent turns; its key is read from LOCKGATE_MODEL_API_KEY
    #[arg(
        long,
        value_name = "URL",
        env = "LOCKGATE_MODEL_URL",
        hide_env_values = true,
        requires = "model"
    )]
    model_url: Option<String>,
    /// The endpoint's name for the model
    #[arg(long, value_name = "NAME", env = "LOCKGATE_MODEL", requires = "model_url")]
    model: Option<String>,
    /// More fields for each request to it, such as '{"reasoning_effort": "none"}'
    #[arg(long, value_name = "JSON", env = "LOCKGATE_MODEL_EXTRA", requires = "model", value_parser = fields)]
    model_extra: Option<Map<String, Value>>,
}

fn fields(typed: &str) -> lockgate_core::Result<Map<String, Value>> {
    json::read(&json::parse(typed.as_bytes())?)
}

impl ModelArgs {
    pub fn config(&self) -> Option<ModelConfig> {
        Some(ModelConfig {
            url: self.model_url.clone()?,
            name: self.model.clone()?,
            api_key: std::env::var_os(KEY_VARIABLE).map(|_| format!("${{{KEY_VARIABLE}}}")),
            extra: self.model_extra.clone().unwrap_or_default(),
            ..ModelConfig::default()
        })
    }
}

pub fn open(mut config: ModelConfig) -> Result<Model> {
    let url = web_url("model.url", &expand("model.url", &config.url)?)?;
    url.as_str()
        .trim_end_matches('/')
        .trim_end_matches("/chat/completions")
        .clone_into(&mut config.url);
    if let Some(key) = &mut config.api_key {
        // Anything else may be the key itself, so it is refused unquoted.
        let is_variable = key.starts_with("${") && key.ends_with('}');
        ensure!(
            is_variable,
            "model.api_key: must be \"${{NAME}}\", naming an environment variable"
        );
        *key = expand("model.api_key", key)?;
    }
    Model::new(config).map_err(|cause| anyhow!("model.{cause}"))
}
