//! The one place where a signature is taken from whoever made it. It leaves in the form that chains accept, and only
//! if it is the wallet's, over exactly what we asked for.

use alloy_primitives::{B256, Signature};
use ed25519_dalek::VerifyingKey;
use lockgate_core::{Address, Code, Error, Result};

use crate::Cause;

/// `r` and `s`, on either curve.
pub(crate) type Raw = [u8; 64];

const FOREIGN: &str = "it signed with another key, or signed something else";

/// A key store gives no recovery id, and half of the time the high `s` that chains refuse (EIP-2).
pub(crate) fn evm(answer: Result<Raw, Cause>, hash: B256, wallet: Address) -> Result<Signature> {
    let raw = answer.map_err(|cause| unavailable(wallet, &cause))?;
    let candidates =
        [false, true].map(|parity| Signature::from_bytes_and_parity(&raw, parity).normalized_s());
    let is_the_wallets = |signature: &Signature| {
        signature.recover_address_from_prehash(&hash).is_ok_and(|key| wallet == key.into())
    };
    candidates.into_iter().find(is_the_wallets).ok_or_else(|| unavailable(wallet, FOREIGN))
}

/// Strictly, as validators do.
pub(crate) fn solana(answer: Result<Raw, Cause>, message: &[u8], wallet: [u8; 32]) -> Result<Raw> {
    let refuse = |cause: &str| unavailable(Address::Svm(wallet), cause);
    let raw = answer.map_err(|cause| refuse(&cause))?;
    let verified =
        VerifyingKey::from_bytes(&wallet).and_then(|key| key.verify_strict(message, &raw.into()));
    verified.map(|()| raw).map_err(|_| refuse(FOREIGN))
}

pub(crate) fn raw(signature: &Signature) -> Raw {
    let [raw @ .., _parity] = signature.as_bytes();
    raw
}

fn unavailable(wallet: Address, cause: &str) -> Error {
    Code::SignerUnavailable.because(format!("the signer for {wallet} is unavailable: {cause}"))
}

#[cfg(test)]
mod tests {
    use alloy_primitives::U256;
    use alloy_signer::SignerSync;
    use alloy_signer_local::PrivateKeySigner;
    use ed25519_dalek::{Signer, SigningKey};
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    const ORDER: &str = "0xfffffffffffffffffffffffffffffffebaaedce6af48a03bbfd25e8cd0364141";

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 32, ..Default::default() })]

        #[test]
        fn either_twin_gives_the_low_one_and_any_changed_bit_is_refused(
            secret: [u8; 32], hash: [u8; 32], bit in 0..512_usize,
        ) {
            let (key, hash) = (PrivateKeySigner::from_slice(&secret).unwrap(), B256::from(hash));
            let (low, wallet) = (key.sign_hash_sync(&hash).unwrap(), key.address().into());
            let high = Signature::new(low.r(), ORDER.parse::<U256>().unwrap() - low.s(), false);
            for twin in [low, high] {
                prop_assert_eq!(evm(Ok(raw(&twin)), hash, wallet), Ok(low));
            }
            let mut changed = raw(&low);
            changed[bit / 8] ^= 1 << (bit % 8);
            for refused in [changed, [0; 64], [255; 64]] {
                prop_assert_eq!(evm(Ok(refused), hash, wallet).unwrap_err().code, Code::SignerUnavailable);
            }

            let key = SigningKey::from_bytes(&secret);
            let (mut signed, wallet) = (key.sign(&hash.0).to_bytes(), key.verifying_key().to_bytes());
            prop_assert_eq!(solana(Ok(signed), &hash.0, wallet), Ok(signed));
            signed[bit / 8] ^= 1 << (bit % 8);
            prop_assert!(solana(Ok(signed), &hash.0, wallet).is_err());
        }
    }
}
