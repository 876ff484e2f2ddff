//! Whether a signature is the wallet's: by recovery, or by asking a contract wallet (EIP-1271).

use alloy_primitives::{Address, B256, Bytes, Signature, eip191_hash_message};
use alloy_sol_types::{SolCall, sol};
use lockgate_core::{
    Code, Error, Result,
    action::{LegCall, SignedOutput},
    build::MessageAction,
    challenge::{Challenge, Proof},
    family::Watch,
};

use super::{limits, read_state};
use crate::{
    abi, evm_address,
    head::Freshness,
    network::Network,
    probe::{Moment, Query, Readings},
};

sol! {
    function isValidSignature(bytes32 hash, bytes signature) returns (bytes4);
}

pub async fn verify(network: &Network, watch: Watch<'_>, outputs: &[SignedOutput]) -> Result<()> {
    let wallet = evm_address(watch.wallet)?;
    for (leg, output) in watch.legs.iter().zip(outputs) {
        let LegCall::Message(MessageAction { payload, .. }) = &leg.call else {
            return Err(Code::ResultMismatch.at("result.outputs", "do not fit the request"));
        };
        let field = format!("result.outputs: {}", output.id);
        let (Some(typed), None) = (&output.signature, &output.signed_transaction_base64) else {
            return Err(
                Code::ResultMismatch.at(field, "a message is answered with a signature alone")
            );
        };
        let hash = super::hash(payload)?;
        if let Judged::Refused(cause) = judge(network, wallet, hash, &field, typed).await? {
            return Err(Code::ResultMismatch.at(field, format!("the signature {cause}")));
        }
    }
    Ok(())
}

pub async fn verify_challenge(
    network: &Network,
    challenge: &Challenge,
    typed: &str,
) -> Result<Proof> {
    let (wallet, hash) = (evm_address(challenge.address)?, eip191_hash_message(&challenge.message));
    match judge(network, wallet, hash, "signature", typed.trim()).await? {
        Judged::Accepted(proof) => Ok(proof),
        Judged::Refused(cause) => Err(Error::invalid("signature", cause)),
    }
}

enum Judged {
    Accepted(Proof),
    Refused(String),
}

/// Whether `typed` is the wallet's signature of `hash`.
async fn judge(
    network: &Network,
    wallet: Address,
    hash: B256,
    field: &str,
    typed: &str,
) -> Result<Judged> {
    if typed.len() > 2 + 2 * limits::SIGNATURE_BYTES {
        let cause = format!("a signature has at most {} bytes", limits::SIGNATURE_BYTES);
        return Err(Code::TooLarge.at(field, cause));
    }
    let signature: Bytes = match abi::hex(typed) {
        Ok(signature) => signature,
        Err(cause) => return Ok(Judged::Refused(cause)),
    };
    let Err(cause) = check_key(wallet, hash, &signature) else {
        return Ok(Judged::Accepted(Proof::Key));
    };
    let head = network.head(Freshness::Now).await?;
    let query = Query::call(wallet, &isValidSignatureCall { hash, signature });
    let magic = B256::right_padding_from(&isValidSignatureCall::SELECTOR);
    let ask =
        |state: &Readings| (state.has_no_code(wallet), state.word(&query) == Some(magic.into()));
    let cause = match read_state(network, head.hash, ask).await? {
        (true, _) => cause,
        (false, true) => return Ok(Judged::Accepted(Proof::Contract)),
        (false, false) => "the wallet's contract does not accept it for this payload (EIP-1271)",
    };
    Ok(Judged::Refused(format!("is refused: {cause}")))
}

/// The signature is passed on as it came, so the forms that OpenZeppelin's `ECDSA` refuses are refused here.
/// A `v` of 0 or 1 is let through, as hardware wallets give it.
fn check_key(wallet: Address, hash: B256, signature: &[u8]) -> Result<(), &'static str> {
    let parity = match signature.split_at_checked(64) {
        Some((_, [0 | 27])) => false,
        Some((_, [1 | 28])) => true,
        _ => return Err("give 65 bytes: r, s, and a v of 27, 28, 0 or 1"),
    };
    let signature = Signature::from_bytes_and_parity(signature, parity);
    if signature.recover_address_from_prehash(&hash).ok() != Some(wallet) {
        return Err("it is by another key, or over other bytes");
    }
    match signature.normalize_s() {
        Some(_) => Err("contracts refuse an s in the upper half of the curve; give the low one"),
        None => Ok(()),
    }
}
