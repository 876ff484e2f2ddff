//! The keys of an HSM or a KMS in the configuration file, and the `[attestation]` table.

use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};
use lockgate_core::Address;
use lockgate_signer::{KmsKey, Pkcs11Key, Wrapper};
use serde::{Deserialize, Deserializer, de::Error as _};
use zeroize::Zeroizing;

use crate::config::{expand, web_url};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pkcs11Table {
    pub module: PathBuf,
    token: String,
    key: String,
    pin: Variable,
    pub address: Option<Wallet>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KmsTable {
    key: String,
    region: Option<String>,
    endpoint: Option<String>,
    pub address: Option<Wallet>,
}

/// What wraps the attestation keys.
#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case", deny_unknown_fields)]
pub enum AttestationConfig {
    Secret { secret: Variable },
    Pkcs11(Pkcs11Table),
    AwsKms(KmsTable),
}

/// The `NAME` of `${NAME}`. Anything else may be the secret itself, so it is refused unquoted.
pub struct Variable(Option<String>);

impl<'de> Deserialize<'de> for Variable {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer).unwrap_or_default();
        let name = text.trim().strip_prefix("${").and_then(|rest| rest.strip_suffix('}'));
        Ok(Self(name.map(str::to_owned)))
    }
}

impl Variable {
    pub fn read(&self, key: &str) -> Result<Zeroizing<String>> {
        let name = self.0.as_ref();
        let name = name.ok_or_else(|| {
            anyhow!("{key} must be \"${{NAME}}\", naming an environment variable")
        })?;
        let value = std::env::var(name).map(Zeroizing::new);
        value.map_err(|_| anyhow!("{key}: the environment variable {name} is not set"))
    }
}

/// Refused unquoted, since a private key looks much like an address.
#[derive(Clone, Copy)]
pub struct Wallet(pub Address);

impl<'de> Deserialize<'de> for Wallet {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer).unwrap_or_default();
        let cause = "address must be 0x and 40 hex digits in quotes, in one case or with a right EIP-55 checksum; \
                     or a Solana address";
        text.trim().parse().map(Self).map_err(|_| D::Error::custom(cause))
    }
}

impl Pkcs11Table {
    pub fn key(&self) -> Result<Pkcs11Key> {
        let (token, key, pin) =
            (expand("token", &self.token)?, expand("key", &self.key)?, self.pin.read("pin")?);
        // A line break that came with it would use up one of the token's few tries.
        let pin = pin.trim_end_matches(['\r', '\n']);
        ensure!(!pin.is_empty(), "pin: its environment variable is empty");
        Ok(Pkcs11Key::new(&self.module, &token, &key, pin))
    }
}

impl KmsTable {
    pub async fn key(&self) -> Result<KmsKey> {
        let optional =
            |key, text: &Option<String>| text.as_deref().map(|text| expand(key, text)).transpose();
        let (region, endpoint) =
            (optional("region", &self.region)?, optional("endpoint", &self.endpoint)?);
        endpoint.as_deref().map(|url| web_url("endpoint", url)).transpose()?;
        Ok(KmsKey::new(&expand("key", &self.key)?, region.as_deref(), endpoint.as_deref()).await?)
    }
}

impl AttestationConfig {
    pub async fn open(&self) -> Result<Wrapper> {
        match self {
            Self::Secret { secret } => Ok(Wrapper::from_secret(secret.read("secret")?.trim())?),
            Self::Pkcs11(table @ Pkcs11Table { address: None, .. }) => Ok(table.key()?.into()),
            Self::AwsKms(table @ KmsTable { address: None, .. }) => Ok(table.key().await?.into()),
            _ => Err(anyhow!("address: remove it; this key encrypts, and is no wallet's")),
        }
    }
}
