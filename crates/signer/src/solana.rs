//! Solana signing, with a key in memory or in the file that `solana-keygen` writes.

use std::{path::Path, sync::Arc};

use async_trait::async_trait;
use ed25519_dalek::{Signer as _, SigningKey};
use lockgate_core::{
    Address, Error, Result,
    build::Payload,
    signing::{Cleared, ClearedForVenue, Signable, SignedBytes, Signer, Unsigned, VenueOutput},
    svm::Base64,
};
use solana_signature::Signature;
use solana_transaction::versioned::VersionedTransaction;
use zeroize::Zeroizing;

use crate::{private_file, unsignable};

/// A signer for a key that is already in memory: its 32 secret bytes, then its 32 public ones.
pub fn solana_key(keypair: &[u8; 64]) -> Result<Arc<dyn Signer>> {
    let key = SigningKey::from_keypair_bytes(keypair)
        .map_err(|_| Error::invalid("key", "its public half is not that of its secret half"))?;
    Ok(Arc::new(SolanaSigner(key)))
}

pub fn solana_keypair(path: &Path) -> Result<Arc<dyn Signer>> {
    solana_key(&*read_solana_keypair(path)?)
}

/// The key itself, for a key holder's own client. The server never calls it.
pub fn read_solana_keypair(path: &Path) -> Result<Zeroizing<[u8; 64]>> {
    let refusal = |cause: &str| Error::invalid("path", format!("{} {cause}", path.display()));
    let text = private_file::read(path).map_err(|cause| Error::invalid("path", cause))?;
    let keypair = parse(&text).ok_or_else(|| {
        refusal("is not a JSON array of 64 numbers from 0 to 255, as `solana-keygen` writes")
    })?;
    solana_key(&keypair).map_err(|_| refusal("is damaged: its halves differ; restore a backup"))?;
    Ok(keypair)
}

/// Straight into place: a growing vector would leave copies of the key behind.
fn parse(text: &str) -> Option<Zeroizing<[u8; 64]>> {
    let mut numbers = text.trim().strip_prefix('[')?.strip_suffix(']')?.split(',');
    let mut keypair = Zeroizing::new([0; 64]);
    for byte in keypair.iter_mut() {
        *byte = numbers.next()?.trim().parse().ok()?;
    }
    numbers.next().is_none().then_some(keypair)
}

struct SolanaSigner(SigningKey);

#[async_trait]
impl Signer for SolanaSigner {
    fn wallet(&self) -> Address {
        Address::Svm(self.0.verifying_key().to_bytes())
    }

    async fn sign(&self, cleared: &Cleared) -> Result<SignedBytes> {
        match cleared.unsigned() {
            Unsigned::Svm(transaction) if cleared.wallet() == self.wallet() => {
                self.sign_bytes(&transaction.unsigned_transaction_base64.0).map_err(unsignable)
            }
            _ => Err(unsignable("it is another wallet's")),
        }
    }

    async fn sign_for_venue(&self, cleared: &ClearedForVenue) -> Result<Vec<VenueOutput>> {
        let sign = |signable: &Signable| match &signable.payload {
            _ if cleared.wallet() != self.wallet() => Err("it is another wallet's"),
            Payload::SvmMessage { message_base64 } => {
                let signature = Signature::from(self.0.sign(&message_base64.0).to_bytes());
                Ok(VenueOutput::Signature(signature.to_string()))
            }
            Payload::SvmTransaction { transaction_base64 } => {
                Ok(VenueOutput::Transaction(Base64(self.sign_bytes(&transaction_base64.0)?.bytes)))
            }
            _ => Err("it is not for Solana"),
        };
        cleared.signables().iter().map(|signable| sign(signable).map_err(unsignable)).collect()
    }
}

impl SolanaSigner {
    /// Fills the wallet's own slot, and leaves every co-signature as it is.
    fn sign_bytes(&self, unsigned: &[u8]) -> Result<SignedBytes, &'static str> {
        let mut transaction = wincode::deserialize::<VersionedTransaction>(unsigned)
            .ok()
            .filter(|transaction| transaction.sanitize().is_ok())
            .ok_or("it is not a transaction")?;
        let (message, wallet) = (&transaction.message, self.0.verifying_key().to_bytes());
        let mut slots = message.static_account_keys().iter().zip(&mut transaction.signatures);
        let (_, slot) = slots
            .find(|(key, _)| key.to_bytes() == wallet)
            .ok_or("the wallet is not among its signers")?;
        *slot = self.0.sign(&message.serialize()).to_bytes().into();
        Ok(SignedBytes {
            id: transaction.signatures.first().ok_or("it has no signers")?.to_string(),
            bytes: wincode::serialize(&transaction).map_err(|_| "it cannot be encoded")?,
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_keypair_is_read_as_a_json_parser_reads_it(
            numbers in prop::collection::vec(0..257u16, 63..66),
            space in "[ \t\r\n]{0,3}",
        ) {
            let text = serde_json::to_string(&numbers).unwrap();
            let text = format!("{space}{}{space}", text.replace(',', &format!("{space},{space}")));
            let expected = serde_json::from_str::<Vec<u8>>(&text).ok().filter(|bytes| bytes.len() == 64);
            prop_assert_eq!(parse(&text).map(|keypair| keypair.to_vec()), expected);
        }
    }
}
