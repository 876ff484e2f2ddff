//! A key that this process holds.

use std::sync::Arc;

use alloy_signer::SignerSync;
use alloy_signer_local::PrivateKeySigner;
use async_trait::async_trait;
use ed25519_dalek::{Signer as _, SigningKey};
use lockgate_core::{Address, Error, Result, clearance::Signer};

use super::{Input, Key, KeyStore, OTHER_CURVE};
use crate::{
    Cause,
    signature::{self, Raw},
};

pub fn evm_key(secret: &[u8; 32]) -> Result<Arc<dyn Signer>> {
    let key = PrivateKeySigner::from_slice(secret)
        .map_err(|_| Error::invalid("key", "is not a secp256k1 private key"))?;
    let wallet = key.address().into();
    Ok(Key::new(key).signer(wallet))
}

/// Its 32 secret bytes, then its 32 public ones.
pub fn solana_key(keypair: &[u8; 64]) -> Result<Arc<dyn Signer>> {
    let key = SigningKey::from_keypair_bytes(keypair)
        .map_err(|_| Error::invalid("key", "its public half is not that of its secret half"))?;
    let wallet = Address::Svm(key.verifying_key().to_bytes());
    Ok(Key::new(key).signer(wallet))
}

#[async_trait]
impl KeyStore for PrivateKeySigner {
    async fn wallet(&self) -> Result<Address, Cause> {
        Ok(self.address().into())
    }

    async fn sign(&self, input: Input) -> Result<Raw, Cause> {
        let Input::Digest(hash) = input else { return Err(OTHER_CURVE.to_owned()) };
        let signed = self.sign_hash_sync(&hash).map_err(|error| error.to_string())?;
        Ok(signature::raw(&signed))
    }
}

#[async_trait]
impl KeyStore for SigningKey {
    async fn wallet(&self) -> Result<Address, Cause> {
        Ok(Address::Svm(self.verifying_key().to_bytes()))
    }

    async fn sign(&self, input: Input) -> Result<Raw, Cause> {
        let Input::Message(message) = input else { return Err(OTHER_CURVE.to_owned()) };
        self.try_sign(&message).map(|signed| signed.to_bytes()).map_err(|error| error.to_string())
    }
}
