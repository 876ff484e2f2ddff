//! Verifies what a wallet signed and did not send. A venue needs the exact bytes; where we send, a wallet may add
//! what it may add to a transaction that it sends itself.

use lockgate_core::{
    Amount, Code, Error, Result,
    action::{Leg, LegCall, SignedOutput},
    build::{MessageAction, Payload},
    challenge::Challenge,
    family::Watch,
    svm::{Base64, SvmTransaction},
};
use solana_address::Address as Key;
use solana_signature::Signature;
use solana_transaction::versioned::VersionedTransaction;

use super::matching;
use crate::{accounts, assemble::Assembled, budget, cluster::Network, key, wire};

/// Returns the transaction with the wallet's signature in it, unless the leg is a message.
pub async fn verify_signature(
    network: &Network,
    watch: Watch<'_>,
    leg: &Leg,
    output: &SignedOutput,
) -> Result<Option<VersionedTransaction>> {
    match &leg.call {
        LegCall::Message(MessageAction {
            payload: Payload::SvmMessage { message_base64 }, ..
        }) => signature(output)
            .and_then(|signature| check(signature, key(watch.wallet), &message_base64.0))
            .map(|()| None)
            .map_err(|cause| mismatch(output, cause)),
        _ => signed_transaction(network, watch, leg, output).await.map(Some),
    }
}

fn mismatch(output: &SignedOutput, cause: impl std::fmt::Display) -> Error {
    Code::ResultMismatch.at(format!("result.outputs: {}", output.id), cause)
}

pub fn verify_challenge(challenge: &Challenge, typed: &str) -> Result<()> {
    decode(typed.trim())
        .and_then(|signature| {
            check(signature, key(challenge.address), challenge.message.as_bytes())
        })
        .map_err(|cause| Error::invalid("signature", cause))
}

fn signature(output: &SignedOutput) -> Result<Signature, String> {
    decode(output.signature.as_deref().ok_or("signature is required")?.trim())
}

/// Wallet libraries give base58 or base64, and 64 bytes cannot be read as both.
fn decode(typed: &str) -> Result<Signature, String> {
    let decoded =
        typed.parse().ok().or_else(|| Signature::try_from(typed.parse::<Base64>().ok()?.0).ok());
    decoded.ok_or_else(|| "signature is not 64 bytes in base58 or base64".to_owned())
}

fn check(signature: Signature, wallet: Key, message: &[u8]) -> Result<(), String> {
    signature
        .verify(wallet.as_ref(), message)
        .then_some(())
        .ok_or_else(|| format!("it is not the signature of {wallet} over the requested bytes"))
}

async fn signed_transaction(
    network: &Network,
    watch: Watch<'_>,
    leg: &Leg,
    output: &SignedOutput,
) -> Result<VersionedTransaction> {
    let (wallet, refuse) = (key(watch.wallet), |cause: String| mismatch(output, cause));
    let requested =
        leg.call.svm().ok_or_else(|| mismatch(output, "its payload is not for Solana"))?;
    let mut expected = wire::decode(&requested.unsigned_transaction_base64.0).map_err(refuse)?;
    let place = (wire::signers(&expected.message).iter().position(|signer| *signer == wallet))
        .ok_or_else(|| mismatch(output, "the wallet is no signer of it"))?;
    let signed = match &output.signed_transaction_base64 {
        Some(typed) => {
            typed.parse::<Base64>().and_then(|bytes| wire::decode(&bytes.0)).map_err(refuse)?
        }
        None => {
            expected.signatures[place] = signature(output).map_err(refuse)?;
            expected.clone()
        }
    };
    let own = signed.signatures.get(place).copied().unwrap_or_default();
    if !requested.preserve_blockhash {
        expected.message.set_recent_blockhash(*signed.message.recent_blockhash());
    }
    expected.signatures[place] = own;
    if signed != expected {
        // Any change would void a co-signature.
        if !watch.is_sent_by_us || expected.signatures.len() > 1 {
            let cause = "the signed transaction is not the requested one, byte for byte and with its co-signatures";
            return Err(mismatch(output, cause));
        }
        let tables = accounts::fetch(network, &wire::table_keys(&signed.message)).await?;
        let amended = Assembled::new(signed.clone(), &tables).map_err(refuse)?;
        if let Some(cause) = forbidden_change(requested, &expected, &amended, leg.expected_fee) {
            return Err(mismatch(output, cause));
        }
    }
    if output.signature.is_some() && signature(output).map_err(refuse)? != own {
        return Err(mismatch(output, "signature is not the one in the signed transaction"));
    }
    check(own, wallet, &signed.message.serialize()).map_err(refuse).map(|()| signed)
}

/// Judges before it is sent all that would be judged once it has landed.
fn forbidden_change(
    requested: &SvmTransaction,
    expected: &VersionedTransaction,
    Assembled { transaction, accounts, instructions }: &Assembled,
    simulated_fee: Amount,
) -> Option<String> {
    let lifetime =
        |one: &VersionedTransaction| (*one.message.recent_blockhash(), one.uses_durable_nonce());
    if transaction.signatures.len() > 1 {
        return Some("it needs another signer than the wallet".to_owned());
    }
    if lifetime(transaction) != lifetime(expected) {
        return Some("its preserved blockhash or its nonce was changed".to_owned());
    }
    let fee = budget::most_fee(&transaction.message, instructions);
    matching::difference(requested, accounts, instructions)
        .or_else(|| matching::excessive_fee(fee, simulated_fee))
}
