//! Signing what was cleared, wherever the key is. A holder gives only a signature, which is verified against the wallet
//! and the cleared bytes. So what we send is always those bytes, whatever the holder made of them.

use alloy_consensus::{SignableTransaction, TxEnvelope, TypedTransaction};
use alloy_eips::{Encodable2718, eip7702::Authorization};
use alloy_primitives::{Address, B256, U256, hex, keccak256};
use async_trait::async_trait;
use lockgate_core::{
    Code, Error, Result,
    build::Payload,
    clearance::{Cleared, Signable, Signature, Signer},
    submission::Document,
};
use solana_transaction::versioned::VersionedTransaction;

use crate::{Key, Remote, signature, store::Input};

pub(crate) enum WalletSigner {
    Evm(EvmSigner),
    Solana(SolanaSigner),
}

pub(crate) struct EvmSigner {
    pub wallet: Address,
    pub holder: Holder,
}

pub(crate) enum Holder {
    Store(Key),
    /// It is shown what it signs, and works out the hash itself.
    Remote(Remote),
}

pub(crate) struct SolanaSigner {
    pub wallet: [u8; 32],
    pub key: Key,
}

/// The pipeline handed a signer what it should not have.
fn unsignable(cause: &str) -> Error {
    Code::Internal.because(format!("the signer refuses it: {cause}"))
}

#[async_trait]
impl Signer for WalletSigner {
    fn wallet(&self) -> lockgate_core::Address {
        match self {
            Self::Evm(signer) => signer.wallet.into(),
            Self::Solana(signer) => lockgate_core::Address::Svm(signer.wallet),
        }
    }

    async fn sign(&self, cleared: &Cleared<'_>) -> Result<Vec<Signature>> {
        if cleared.key() != self.wallet() {
            return Err(unsignable("it is another wallet's"));
        }
        let mut signatures = vec![];
        for signable in cleared.signables() {
            signatures.push(match (self, signable) {
                (Self::Evm(signer), Signable::Transaction(submission)) => {
                    signer.sign_transaction(&submission.bytes).await?
                }
                (Self::Evm(signer), Signable::Document(document, hash)) => {
                    signer.sign_document(document, *hash).await?
                }
                (Self::Evm(signer), Signable::Message(payload, Some(hash))) => {
                    let signature = signer.sign_message(payload, *hash).await?;
                    Signature::Message(hex::encode_prefixed(signature.as_bytes()))
                }
                (Self::Solana(signer), Signable::Transaction(submission)) => {
                    signer.sign_transaction(&submission.bytes).await?
                }
                (
                    Self::Solana(signer),
                    Signable::Message(Payload::SvmMessage { message_base64 }, _),
                ) => Signature::Message(signer.sign_message(&message_base64.0).await?.to_string()),
                _ => return Err(unsignable("it is for another chain family")),
            });
        }
        Ok(signatures)
    }
}

impl EvmSigner {
    async fn sign_transaction(&self, unsigned: &[u8]) -> Result<Signature> {
        let mut asked = TypedTransaction::decode_unsigned(&mut &*unsigned)
            .ok()
            .filter(|asked| asked.signature_hash() == keccak256(unsigned))
            .ok_or_else(|| unsignable("it is not a transaction"))?;
        if let TypedTransaction::Eip7702(delegating) = &mut asked {
            for blank in &mut delegating.authorization_list {
                *blank = blank.inner().clone().into_signed(self.authorize(blank).await?);
            }
        }
        let hash = asked.signature_hash();
        let answer = match &self.holder {
            Holder::Store(key) => key.sign(Input::Digest(hash)).await,
            Holder::Remote(remote) => remote.sign_transaction(self.wallet, &asked).await,
        };
        let signed =
            TxEnvelope::new_unhashed(asked, signature::evm(answer, hash, self.wallet.into())?);
        Ok(Signature::Transaction {
            id: signed.tx_hash().to_string(),
            bytes: signed.encoded_2718(),
        })
    }

    async fn authorize(
        &self,
        authorization: &Authorization,
    ) -> Result<alloy_primitives::Signature> {
        let Holder::Store(key) = &self.holder else {
            let cause = "a remote signer has no way to sign an EIP-7702 authorization; upgrade the wallet where its key is";
            return Err(Code::PolicyDenied.because(cause));
        };
        let hash = authorization.signature_hash();
        signature::evm(key.sign(Input::Digest(hash)).await, hash, self.wallet.into())
    }

    async fn sign_document(&self, document: &Document, hash: B256) -> Result<Signature> {
        let payload = Payload::EvmTypedData { typed_data: document.typed_data.clone() };
        let mut signatures = vec![self.sign_message(&payload, hash).await?];
        if let Some(given) = document.authorization {
            let (chain_id, address) = (U256::from(given.chain_id), given.delegate);
            signatures.push(
                self.authorize(&Authorization { chain_id, address, nonce: given.nonce }).await?,
            );
        }
        let signatures = signatures.iter().map(|signature| signature.as_bytes().into()).collect();
        Ok(Signature::Transaction {
            id: hash.to_string(),
            bytes: Document { signatures, ..document.clone() }.bytes(),
        })
    }

    /// `hash` is the one that was reviewed, so a holder that reads `payload` otherwise is refused.
    pub async fn sign_message(
        &self,
        payload: &Payload,
        hash: B256,
    ) -> Result<alloy_primitives::Signature> {
        let answer = match &self.holder {
            Holder::Store(key) => key.sign(Input::Digest(hash)).await,
            Holder::Remote(remote) => remote.sign_message(self.wallet, payload).await,
        };
        signature::evm(answer, hash, self.wallet.into())
    }
}

impl SolanaSigner {
    /// Fills the wallet's own slot, and leaves every co-signature as it is.
    async fn sign_transaction(&self, unsigned: &[u8]) -> Result<Signature> {
        let mut transaction = wincode::deserialize::<VersionedTransaction>(unsigned)
            .ok()
            .filter(|transaction| transaction.sanitize().is_ok())
            .ok_or_else(|| unsignable("it is not a transaction"))?;
        let message = &transaction.message;
        let mut slots = message.static_account_keys().iter().zip(&mut transaction.signatures);
        let (_, slot) = slots
            .find(|(key, _)| key.to_bytes() == self.wallet)
            .ok_or_else(|| unsignable("the wallet is not among its signers"))?;
        *slot = self.sign_message(&message.serialize()).await?;
        let id = transaction.signatures.first().ok_or_else(|| unsignable("it has no signers"))?;
        let bytes =
            wincode::serialize(&transaction).map_err(|_| unsignable("it cannot be encoded"))?;
        Ok(Signature::Transaction { id: id.to_string(), bytes })
    }

    async fn sign_message(&self, message: &[u8]) -> Result<solana_signature::Signature> {
        let answer = self.key.sign(Input::Message(message.to_vec())).await;
        signature::solana(answer, message, self.wallet).map(Into::into)
    }
}
