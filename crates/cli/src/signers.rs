//! The `[[signer]]` tables of the configuration file.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, anyhow, bail};
use lockgate_core::{Address, signing::Signer};
use serde::{Deserialize, Deserializer, de::Error as _};
use zeroize::Zeroizing;

use crate::config;

/// It has no `Debug`, since a URL holds credentials.
#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case", deny_unknown_fields)]
pub enum SignerConfig {
    Keystore { path: PathBuf, password: Option<Variable>, password_file: Option<PathBuf> },
    SolanaKeypair { path: PathBuf },
    Remote { url: String, address: Wallet },
}

/// The `NAME` of `${NAME}`. Anything else may be the password itself, so it is refused unquoted.
pub struct Variable(String);

impl<'de> Deserialize<'de> for Variable {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer).unwrap_or_default();
        let name = text.trim().strip_prefix("${").and_then(|rest| rest.strip_suffix('}'));
        let cause =
            "password must be \"${NAME}\", naming an environment variable; or use password_file";
        name.map(|name| Self(name.to_owned())).ok_or_else(|| D::Error::custom(cause))
    }
}

/// Refused unquoted, since a private key looks much like an address.
pub struct Wallet(alloy_primitives::Address);

impl<'de> Deserialize<'de> for Wallet {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer).unwrap_or_default();
        let cause = "address must be 0x and 40 hex digits in quotes, in one case or with a right EIP-55 checksum";
        Address::parse_evm(text.trim()).map(Self).map_err(|_| D::Error::custom(cause))
    }
}

/// Relative paths start at the directory of `config_file`.
pub fn open(tables: &[SignerConfig], config_file: &Path) -> Result<Vec<Arc<dyn Signer>>> {
    let mut signers = Vec::<Arc<dyn Signer>>::new();
    for (index, table) in tables.iter().enumerate() {
        let signer = table.open(config_file).with_context(|| format!("signer[{index}]"))?;
        let wallet = signer.wallet();
        if let Some(first) = signers.iter().position(|other| other.wallet() == wallet) {
            bail!("signer[{index}]: signer[{first}] already signs for {wallet}; remove one");
        }
        tracing::info!(%wallet, "loaded signer[{index}]");
        signers.push(signer);
    }
    Ok(signers)
}

impl SignerConfig {
    pub fn open(&self, config_file: &Path) -> Result<Arc<dyn Signer>> {
        let located = |path: &Path| {
            config_file.with_file_name("").join(&*shellexpand::tilde(&path.to_string_lossy()))
        };
        Ok(match self {
            Self::Keystore { path, password, password_file } => {
                let password = match (password, password_file) {
                    (Some(Variable(name)), None) => {
                        Zeroizing::new(std::env::var(name).map_err(|_| {
                            anyhow!("password: the environment variable {name} is not set")
                        })?)
                    }
                    (None, Some(file)) => lockgate_signer::password_file(&located(file))?,
                    _ => bail!("give exactly one of password and password_file"),
                };
                lockgate_signer::keystore(&located(path), &password)?
            }
            Self::SolanaKeypair { path } => lockgate_signer::solana_keypair(&located(path))?,
            Self::Remote { url, address } => {
                lockgate_signer::remote(&config::expand("url", url)?, address.0)?
            }
        })
    }
}
