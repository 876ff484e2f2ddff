//! Solana signing, wherever the key is. A store gives only a signature: the bytes that we send are always our own.

use async_trait::async_trait;
use lockgate_core::{
    Address, Result,
    build::Payload,
    signing::{Cleared, ClearedForVenue, SignedBytes, Signer, Unsigned, VenueOutput},
    svm::Base64,
};
use solana_signature::Signature;
use solana_transaction::versioned::VersionedTransaction;

use crate::{Key, signature, store::Input, unsignable};

pub(crate) struct SolanaSigner {
    pub wallet: [u8; 32],
    pub key: Key,
}

#[async_trait]
impl Signer for SolanaSigner {
    fn wallet(&self) -> Address {
        Address::Svm(self.wallet)
    }

    async fn sign(&self, cleared: &Cleared) -> Result<SignedBytes> {
        match cleared.unsigned() {
            Unsigned::Svm(transaction) if cleared.wallet() == self.wallet() => {
                self.sign_transaction(&transaction.unsigned_transaction_base64.0).await
            }
            _ => Err(unsignable("it is another wallet's")),
        }
    }

    async fn sign_for_venue(&self, cleared: &ClearedForVenue) -> Result<Vec<VenueOutput>> {
        if cleared.wallet() != self.wallet() {
            return Err(unsignable("it is another wallet's"));
        }
        let mut outputs = vec![];
        for signable in cleared.signables() {
            outputs.push(match &signable.payload {
                Payload::SvmMessage { message_base64 } => {
                    VenueOutput::Signature(self.sign_message(&message_base64.0).await?.to_string())
                }
                Payload::SvmTransaction { transaction_base64 } => {
                    let signed = self.sign_transaction(&transaction_base64.0).await?;
                    VenueOutput::Transaction(Base64(signed.bytes))
                }
                _ => return Err(unsignable("it is not for Solana")),
            });
        }
        Ok(outputs)
    }
}

impl SolanaSigner {
    async fn sign_message(&self, message: &[u8]) -> Result<Signature> {
        let answer = self.key.sign(Input::Message(message.to_vec())).await;
        signature::solana(answer, message, self.wallet).map(Signature::from)
    }

    /// Fills the wallet's own slot, and leaves every co-signature as it is.
    async fn sign_transaction(&self, unsigned: &[u8]) -> Result<SignedBytes> {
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
        Ok(SignedBytes { id: id.to_string(), bytes })
    }
}
