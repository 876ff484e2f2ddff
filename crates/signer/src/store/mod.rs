//! Key stores: whatever holds a private key and signs the bytes that it is given.

mod kms;
mod memory;
mod pkcs11;

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use alloy_primitives::B256;
use alloy_signer::k256::ecdsa::VerifyingKey;
use async_trait::async_trait;
use lockgate_core::{Address, Code, Result, clearance::Signer};

pub use self::{
    kms::KmsKey,
    memory::{evm_key, solana_key},
    pkcs11::Pkcs11Key,
};
use crate::{
    Cause,
    sign::{EvmSigner, Holder, SolanaSigner, WalletSigner},
    signature::Raw,
};

/// After this long an Action says that its store is slow.
const PROMPT: Duration = Duration::from_secs(5);
/// A store that was slow gets this long. Any longer, and the simulation that cleared the leg would be stale.
const PATIENT: Duration = Duration::from_secs(20);

const OTHER_CURVE: &str = "the key is neither secp256k1, for EVM, nor Ed25519, for Solana";

/// One key in a store.
#[async_trait]
pub(crate) trait KeyStore: Send + Sync {
    /// The address of its public half.
    async fn wallet(&self) -> Result<Address, Cause>;

    async fn sign(&self, input: Input) -> Result<Raw, Cause>;
}

pub(crate) enum Input {
    /// For ECDSA on secp256k1, which must not hash it again.
    Digest(B256),
    /// For plain Ed25519.
    Message(Vec<u8>),
}

/// A key in any store. The only way to sign with it is through its [`Signer`].
pub struct Key {
    store: Box<dyn KeyStore>,
    was_slow: AtomicBool,
}

impl From<Pkcs11Key> for Key {
    fn from(key: Pkcs11Key) -> Self {
        Self::new(key)
    }
}

impl From<KmsKey> for Key {
    fn from(key: KmsKey) -> Self {
        Self::new(key)
    }
}

impl Key {
    pub(crate) fn new(store: impl KeyStore + 'static) -> Self {
        Self { store: Box::new(store), was_slow: AtomicBool::new(false) }
    }

    /// Asks the store whose key it is.
    pub async fn wallet(&self) -> Result<Address> {
        patiently(self.store.wallet()).await
    }

    /// The store is not asked. Should the key be another wallet's, every signature is refused.
    pub fn signer(self, wallet: Address) -> Arc<dyn Signer> {
        Arc::new(match wallet {
            Address::Evm(wallet) => {
                WalletSigner::Evm(EvmSigner { wallet, holder: Holder::Store(self) })
            }
            Address::Svm(wallet) => WalletSigner::Solana(SolanaSigner { wallet, key: self }),
        })
    }

    /// One attempt only: before the next, the step is simulated and the policy is asked again.
    pub(crate) async fn sign(&self, input: Input) -> Result<Raw, Cause> {
        let (asked, time) =
            (Instant::now(), if self.was_slow.load(Relaxed) { PATIENT } else { PROMPT });
        let answer = within(time, self.store.sign(input)).await;
        self.was_slow.store(asked.elapsed() >= PROMPT, Relaxed);
        answer
    }
}

/// For what no Action waits on.
pub(crate) async fn patiently<T>(work: impl Future<Output = Result<T, Cause>>) -> Result<T> {
    within(PATIENT, work).await.map_err(|cause| Code::SignerUnavailable.because(cause))
}

async fn within<T>(
    time: Duration,
    work: impl Future<Output = Result<T, Cause>>,
) -> Result<T, Cause> {
    let late = |_| format!("the key store is slow: it gave no answer in {} s", time.as_secs());
    tokio::time::timeout(time, work).await.map_err(late)?
}

fn evm_wallet(point: &[u8]) -> Option<Address> {
    Some(
        alloy_primitives::Address::from_public_key(&VerifyingKey::from_sec1_bytes(point).ok()?)
            .into(),
    )
}

fn solana_wallet(point: &[u8]) -> Option<Address> {
    Some(Address::Svm(ed25519_dalek::VerifyingKey::try_from(point).ok()?.to_bytes()))
}

fn raw(signature: &[u8]) -> Result<Raw, Cause> {
    signature.try_into().map_err(|_| "its answer is not a signature".to_owned())
}
