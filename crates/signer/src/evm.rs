//! EVM signing, wherever the key is. A holder gives only a signature: the bytes that we send are always our own.

use alloy_consensus::{SignableTransaction, TxEip1559, TxEnvelope, TxLegacy, TypedTransaction};
use alloy_eips::Encodable2718;
use alloy_primitives::{Address, B256, Signature, hex};
use async_trait::async_trait;
use lockgate_core::{
    Result,
    build::{EvmTransaction, Payload},
    signing::{Cleared, ClearedForVenue, Envelope, SignedBytes, Signer, Unsigned, VenueOutput},
};

use crate::{Key, Remote, signature, store::Input, unsignable};

pub(crate) struct EvmSigner {
    pub wallet: Address,
    pub holder: Holder,
}

pub(crate) enum Holder {
    Store(Key),
    /// It is shown what it signs, and works out the hash itself.
    Remote(Remote),
}

#[async_trait]
impl Signer for EvmSigner {
    fn wallet(&self) -> lockgate_core::Address {
        self.wallet.into()
    }

    async fn sign(&self, cleared: &Cleared) -> Result<SignedBytes> {
        match cleared.unsigned() {
            Unsigned::Evm { transaction, envelope } if transaction.from == self.wallet() => {
                let asked = enveloped(transaction, envelope);
                self.sign_transaction(asked.ok_or_else(|| unsignable("a field is out of range"))?)
                    .await
            }
            _ => Err(unsignable("it is another wallet's")),
        }
    }

    async fn sign_for_venue(&self, cleared: &ClearedForVenue) -> Result<Vec<VenueOutput>> {
        let mut outputs = vec![];
        for signable in cleared.signables() {
            let hash = signable.hash.filter(|_| cleared.wallet() == self.wallet());
            let hash = hash.ok_or_else(|| unsignable("it is no message of this wallet"))?;
            let signature = self.sign_message(&signable.payload, hash).await?;
            outputs.push(VenueOutput::Signature(hex::encode_prefixed(signature.as_bytes())));
        }
        Ok(outputs)
    }
}

impl EvmSigner {
    pub async fn sign_transaction(&self, asked: TypedTransaction) -> Result<SignedBytes> {
        let hash = asked.signature_hash();
        let answer = match &self.holder {
            Holder::Store(key) => key.sign(Input::Digest(hash)).await,
            Holder::Remote(remote) => remote.sign_transaction(self.wallet, &asked).await,
        };
        let signed = TxEnvelope::new_unhashed(asked, signature::evm(answer, hash, self.wallet())?);
        Ok(SignedBytes { id: signed.tx_hash().to_string(), bytes: signed.encoded_2718() })
    }

    /// `hash` is the one that was reviewed, so a holder that reads `payload` otherwise is refused.
    pub async fn sign_message(&self, payload: &Payload, hash: B256) -> Result<Signature> {
        let answer = match &self.holder {
            Holder::Store(key) => key.sign(Input::Digest(hash)).await,
            Holder::Remote(remote) => remote.sign_message(self.wallet, payload).await,
        };
        signature::evm(answer, hash, self.wallet())
    }
}

/// EIP-1559 when there is a tip, and otherwise legacy with EIP-155's replay protection.
pub fn enveloped(call: &EvmTransaction, envelope: &Envelope) -> Option<TypedTransaction> {
    let (chain_id, nonce, value) = (call.chain_id, envelope.nonce, call.value.0);
    let (to, input) = (call.to.evm()?.into(), call.data.clone());
    let gas_limit = call.gas?.0.try_into().ok()?;
    let max_fee = envelope.max_fee.0.try_into().ok()?;
    Some(match envelope.tip {
        Some(tip) => TypedTransaction::Eip1559(TxEip1559 {
            chain_id,
            nonce,
            gas_limit,
            max_fee_per_gas: max_fee,
            max_priority_fee_per_gas: tip.0.try_into().ok()?,
            to,
            value,
            access_list: Default::default(),
            input,
        }),
        None => TypedTransaction::Legacy(TxLegacy {
            chain_id: Some(chain_id),
            nonce,
            gas_price: max_fee,
            gas_limit,
            to,
            value,
            input,
        }),
    })
}
