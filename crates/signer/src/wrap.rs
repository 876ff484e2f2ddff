//! Encrypting a small secret, such as an attestation key, so that it can be stored where others may read it.

use async_trait::async_trait;
use aws_lc_rs::{
    aead::{AES_256_GCM, Aad, NONCE_LEN, Nonce, RandomizedNonceKey},
    hkdf::{HKDF_SHA256, Salt},
};
use lockgate_core::{Code, Error, Result};
use zeroize::Zeroizing;

use crate::{Cause, KmsKey, Pkcs11Key, store::patiently};

/// Whoever reads the database can guess at full speed, so no password will do.
const SECRET_CHARS: usize = 32;

#[async_trait]
pub(crate) trait Wrap: Send + Sync {
    async fn wrap(&self, secret: &[u8]) -> Result<Vec<u8>, Cause>;

    /// Refuses what another key wrapped, and what was changed since.
    async fn unwrap(&self, wrapped: &[u8]) -> Result<Zeroizing<Vec<u8>>, Cause>;
}

/// A symmetric key, in a store or made from a secret.
pub struct Wrapper(Box<dyn Wrap>);

impl From<Pkcs11Key> for Wrapper {
    fn from(key: Pkcs11Key) -> Self {
        Self(Box::new(key))
    }
}

impl From<KmsKey> for Wrapper {
    fn from(key: KmsKey) -> Self {
        Self(Box::new(key))
    }
}

impl Wrapper {
    pub fn from_secret(secret: &str) -> Result<Self> {
        if secret.len() < SECRET_CHARS {
            let cause = format!(
                "must have {SECRET_CHARS} characters or more; `openssl rand -hex 32` makes one"
            );
            return Err(Error::invalid("secret", cause));
        }
        let mut key = Zeroizing::new([0; 32]);
        let extracted = Salt::new(HKDF_SHA256, b"lockgate").extract(secret.as_bytes());
        let cipher = (extracted.expand(&[b"attestation key"], &AES_256_GCM))
            .and_then(|expanded| expanded.fill(&mut *key))
            .and_then(|()| RandomizedNonceKey::new(&AES_256_GCM, &*key));
        Ok(Self(Box::new(cipher.map_err(|_| Code::Internal.because("no key could be derived"))?)))
    }

    pub async fn wrap(&self, secret: &[u8]) -> Result<Vec<u8>> {
        patiently(self.0.wrap(secret)).await
    }

    pub async fn unwrap(&self, wrapped: &[u8]) -> Result<Zeroizing<Vec<u8>>> {
        patiently(self.0.unwrap(wrapped)).await
    }
}

#[async_trait]
impl Wrap for RandomizedNonceKey {
    async fn wrap(&self, secret: &[u8]) -> Result<Vec<u8>, Cause> {
        let mut sealed = secret.to_vec();
        let tagged = self.seal_in_place_separate_tag(Aad::empty(), &mut sealed);
        let (nonce, tag) = tagged.map_err(|_| "it could not be encrypted")?;
        Ok([nonce.as_ref(), &sealed[..], tag.as_ref()].concat())
    }

    async fn unwrap(&self, wrapped: &[u8]) -> Result<Zeroizing<Vec<u8>>, Cause> {
        let open = || {
            let (nonce, sealed) = wrapped.split_first_chunk::<NONCE_LEN>()?;
            let mut bytes = Zeroizing::new(sealed.to_vec());
            let length =
                self.open_in_place(Nonce::from(nonce), Aad::empty(), &mut bytes).ok()?.len();
            bytes.truncate(length);
            Some(bytes)
        };
        Ok(open().ok_or("the secret is not the one that wrapped it")?)
    }
}
