//! The `[[signer]]` tables of the configuration file.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    sync::Arc,
};

use anyhow::{Context, Result, bail, ensure};
use futures::future::join_all;
use lockgate_core::{Address, clearance::Signer, text::quoted};
use lockgate_evm::ChainConfig;
use lockgate_signer::{Key, Remote};
use serde::Deserialize;
use url::Url;

use crate::{
    config::{expand, expand_braces},
    key_stores::{KmsTable, Pkcs11Table, Variable, Wallet},
};

/// It has no `Debug`, since a URL holds credentials.
#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case", deny_unknown_fields)]
pub enum SignerConfig {
    Keystore {
        path: PathBuf,
        password: Option<Variable>,
        password_file: Option<PathBuf>,
    },
    SolanaKeypair {
        path: PathBuf,
    },
    Remote {
        url: String,
        address: Wallet,
        /// Untyped, since the parser's report of a wrong type would quote a secret.
        headers: Option<toml::Value>,
    },
    Pkcs11(Pkcs11Table),
    AwsKms(KmsTable),
}

/// A table whose files and variables have been read. No service has been asked yet.
pub enum Opened {
    File(Arc<dyn Signer>),
    Remote(Remote, alloy_primitives::Address),
    Stored(Key, Option<Address>),
}

/// Side by side, so that a store that is down holds up the start only once.
pub async fn open(tables: &[SignerConfig]) -> Result<Vec<Arc<dyn Signer>>> {
    let mut signers = Vec::<Arc<dyn Signer>>::new();
    for (index, signer) in join_all(tables.iter().map(signer)).await.into_iter().enumerate() {
        let signer = signer.with_context(|| format!("signer[{index}]"))?;
        let wallet = signer.wallet();
        if let Some(first) = signers.iter().position(|other| other.wallet() == wallet) {
            bail!("signer[{index}]: signer[{first}] already signs for {wallet}; remove one");
        }
        tracing::info!(%wallet, "loaded signer[{index}]");
        signers.push(signer);
    }
    Ok(signers)
}

/// Gives each Safe its key, which then signs for nothing else. Two wallets on one key would race for its nonces.
pub fn with_safes(
    mut signers: Vec<Arc<dyn Signer>>,
    chains: &[ChainConfig],
) -> Result<Vec<Arc<dyn Signer>>> {
    let pairs = BTreeSet::from_iter(
        chains.iter().flat_map(|chain| &chain.safe).map(|safe| (safe.address, safe.key)),
    );
    for &(safe, key) in &pairs {
        ensure!(
            pairs.iter().filter(|other| other.0 == safe || other.1 == key).count() == 1,
            "evm.safe: give {safe} one key on every chain, and that key no other Safe"
        );
        // Another replica may have it.
        if let Some(signer) = signers.iter_mut().find(|signer| signer.wallet() == key) {
            *signer = lockgate_signer::for_safe(safe, Arc::clone(signer));
        }
    }
    Ok(signers)
}

async fn signer(table: &SignerConfig) -> Result<Arc<dyn Signer>> {
    let (key, address) = match table.open().await? {
        Opened::File(signer) => return Ok(signer),
        Opened::Remote(remote, wallet) => return Ok(remote.signer(wallet)),
        Opened::Stored(key, address) => (key, address),
    };
    let wallet = match (key.wallet().await, address) {
        (Ok(held), _) => expected(held, address)?,
        (Err(error), Some(wallet)) => {
            tracing::warn!(%wallet, %error, "its payments will wait for its key store");
            wallet
        }
        (Err(error), None) => {
            bail!("{error}. With its `address` in the table, the server starts all the same")
        }
    };
    Ok(key.signer(wallet))
}

/// The wallet whose key a store holds, unless the table names another.
pub fn expected(held: Address, named: Option<Address>) -> Result<Address> {
    let named = named.unwrap_or(held);
    ensure!(named == held, "address: the key is that of {held}, not of {named}");
    Ok(held)
}

impl SignerConfig {
    pub fn paths(&mut self) -> Vec<&mut PathBuf> {
        match self {
            Self::Keystore { path, password_file, .. } => {
                password_file.iter_mut().chain([path]).collect()
            }
            Self::SolanaKeypair { path } | Self::Pkcs11(Pkcs11Table { module: path, .. }) => {
                vec![path]
            }
            Self::Remote { .. } | Self::AwsKms(_) => vec![],
        }
    }

    pub fn key_files(&self) -> Vec<&PathBuf> {
        match self {
            Self::Keystore { path, password_file, .. } => {
                password_file.iter().chain([path]).collect()
            }
            Self::SolanaKeypair { path } => vec![path],
            _ => vec![],
        }
    }

    /// The `host:port` of a remote signer.
    pub fn server(&self) -> Option<String> {
        let Self::Remote { url, .. } = self else { return None };
        let url = Url::parse(&expand("url", url).ok()?).ok()?;
        Some(format!("{}:{}", url.host_str()?, url.port_or_known_default()?))
    }

    pub async fn open(&self) -> Result<Opened> {
        let named = |address: Option<Wallet>| address.map(|Wallet(address)| address);
        Ok(match self {
            Self::Keystore { path, password, password_file } => {
                let password = match (password, password_file) {
                    (Some(variable), None) => variable.read("password")?,
                    (None, Some(file)) => lockgate_signer::password_file(file)?,
                    _ => bail!("give exactly one of password and password_file"),
                };
                Opened::File(lockgate_signer::keystore(path, &password)?)
            }
            Self::SolanaKeypair { path } => Opened::File(lockgate_signer::solana_keypair(path)?),
            Self::Remote { url, address: Wallet(address), headers } => {
                let wallet =
                    address.evm().context("address: a remote signer is for EVM wallets")?;
                Opened::Remote(
                    Remote::new(&expand("url", url)?, &filled(headers.clone())?)?,
                    wallet,
                )
            }
            Self::Pkcs11(table) => Opened::Stored(table.key()?.into(), named(table.address)),
            Self::AwsKms(table) => Opened::Stored(table.key().await?.into(), named(table.address)),
        })
    }
}

fn filled(headers: Option<toml::Value>) -> Result<BTreeMap<String, String>> {
    let headers = headers.map_or(Some(BTreeMap::new()), |table| table.try_into().ok());
    let headers: BTreeMap<String, String> = headers.context(
        "headers: must be a table of text, such as { Authorization = \"Bearer ${NAME}\" }",
    )?;
    let fill = |(name, value): (String, String)| {
        let value = expand_braces(&format!("headers: {}", quoted(&name)), &value, &mut vec![])?;
        Ok((name, value))
    };
    headers.into_iter().map(fill).collect()
}
