//! The key holder's key, from the files that wallets' own tools write.

use std::{io::IsTerminal, path::PathBuf};

use alloy_primitives::{B256, hex};
use alloy_signer::SignerSync;
use alloy_signer_local::PrivateKeySigner;
use anyhow::{Context, anyhow};
use lockgate_core::{Address, Family, build::Payload};
use solana_keypair::Keypair;
use solana_signer::Signer;
use solana_transaction::versioned::VersionedTransaction;
use zeroize::Zeroizing;

use crate::{
    failure::{Failure, Result},
    secret_file,
};

#[derive(clap::Args)]
#[command(next_help_heading = "Signing")]
pub struct KeyArgs {
    /// An EVM keystore
    #[arg(long, value_name = "FILE", env = "LOCKGATE_KEYSTORE")]
    keystore: Option<PathBuf>,
    /// A file with its password
    #[arg(long, value_name = "FILE", env = "LOCKGATE_PASSWORD_FILE")]
    password_file: Option<PathBuf>,
    /// A Solana keypair
    #[arg(long, value_name = "FILE", env = "LOCKGATE_KEYPAIR")]
    keypair: Option<PathBuf>,
    /// The data directory of `lockgate dev`
    #[arg(long, value_name = "DIR", env = "LOCKGATE_DEV_KEYS")]
    dev_keys: Option<PathBuf>,
}

/// It has no `Debug`.
pub enum Key {
    Evm(PrivateKeySigner),
    Svm(Keypair),
}

impl KeyArgs {
    /// Those for which a key was given.
    pub fn families(&self) -> Vec<Family> {
        let files = [(Family::Evm, &self.keystore), (Family::Svm, &self.keypair)].into_iter();
        let given = files.filter(|(_, file)| file.is_some() || self.dev_keys.is_some());
        given.map(|(family, _)| family).collect()
    }

    pub fn required(&self, family: Family) -> Result<Key> {
        let invalid = || anyhow!("the file holds no valid key");
        Ok(match (family, self) {
            (Family::Evm, Self { keystore: Some(file), .. }) => Key::Evm(
                lockgate_signer::read_keystore(file, &self.password()?).map_err(unlabelled)?,
            ),
            (Family::Svm, Self { keypair: Some(file), .. }) => {
                let bytes = lockgate_signer::read_solana_keypair(file).map_err(unlabelled)?;
                Key::Svm(Keypair::try_from(&bytes[..]).map_err(|_| invalid())?)
            }
            (Family::Evm, Self { dev_keys: Some(dir), .. }) => {
                let secret: B256 = secret_file::read(&dir.join("dev-evm-key.json"))?;
                Key::Evm(PrivateKeySigner::from_bytes(&secret).map_err(|_| invalid())?)
            }
            (Family::Svm, Self { dev_keys: Some(dir), .. }) => {
                let secret =
                    Zeroizing::new(secret_file::read::<String>(&dir.join("dev-svm-key.json"))?);
                Key::Svm(Keypair::try_from_base58_string(&secret).map_err(|_| invalid())?)
            }
            (Family::Evm, _) => {
                return Err(Failure::input("give the wallet's key with --keystore"));
            }
            (Family::Svm, _) => return Err(Failure::input("give the wallet's key with --keypair")),
        })
    }

    fn password(&self) -> Result<Zeroizing<String>> {
        if let Some(file) = &self.password_file {
            return lockgate_signer::password_file(file).map_err(unlabelled);
        }
        if let Ok(password) = std::env::var("LOCKGATE_PASSWORD") {
            return Ok(Zeroizing::new(password));
        }
        if !std::io::stderr().is_terminal() {
            let cause =
                "there is no terminal to ask for the keystore's password; give --password-file";
            return Err(Failure::input(cause));
        }
        let prompt = dialoguer::Password::new().with_prompt("The keystore's password");
        let typed = prompt.allow_empty_password(true).report(false).interact();
        Ok(Zeroizing::new(typed.context("cannot read the password")?))
    }
}

/// Without the name of a key of the configuration file.
fn unlabelled(error: lockgate_core::Error) -> Failure {
    Failure::input(error.message.split_once(": ").map_or(&*error.message, |(_, cause)| cause))
}

impl Key {
    pub fn address(&self) -> Address {
        match self {
            Self::Evm(key) => key.address().into(),
            Self::Svm(key) => Address::Svm(key.pubkey().to_bytes()),
        }
    }

    /// In hex on EVM, and in base58 on Solana.
    pub fn sign_message(&self, payload: &Payload) -> Result<String> {
        match (self, payload) {
            (Self::Evm(_), Payload::EvmPersonal { .. } | Payload::EvmTypedData { .. }) => {
                Ok(hex::encode_prefixed(
                    self.sign_hash(lockgate_evm::message_hash(payload)?)?.as_bytes(),
                ))
            }
            (Self::Svm(key), Payload::SvmMessage { message_base64 }) => {
                Ok(key.sign_message(&message_base64.0).to_string())
            }
            _ => Err(other_family()),
        }
    }

    pub(super) fn sign_hash(&self, hash: B256) -> Result<alloy_primitives::Signature> {
        let Self::Evm(key) = self else { return Err(other_family()) };
        Ok(key.sign_hash_sync(&hash).context("cannot sign")?)
    }

    /// Fills the wallet's own slot, and leaves every co-signature as it is.
    pub(super) fn sign_transaction(
        &self,
        transaction: &mut VersionedTransaction,
    ) -> Result<Vec<u8>> {
        let Self::Svm(key) = self else { return Err(other_family()) };
        let message = &transaction.message;
        let mut slots = message.static_account_keys().iter().zip(&mut transaction.signatures);
        let (_, slot) = (slots.find(|(signer, _)| **signer == key.pubkey())).ok_or_else(|| {
            Failure::not_signed("the wallet is not among the transaction's signers")
        })?;
        *slot = key.sign_message(&message.serialize());
        Ok(wincode::serialize(&*transaction).context("cannot encode the transaction")?)
    }
}

fn other_family() -> Failure {
    Failure::not_signed("the key is of another chain family")
}
