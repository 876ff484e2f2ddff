//! A key that another service holds, reached over JSON-RPC. Its answers are claims.

use std::{collections::BTreeMap, sync::Arc};

use alloy_consensus::{Transaction, TxEnvelope, TypedTransaction};
use alloy_eips::Decodable2718;
use alloy_primitives::{Address, Bytes, Signature, U64, U128};
use lockgate_core::{Result, build::Payload, clearance::Signer};
use lockgate_rpc::{Call, NodeError, Reply, Rpc};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{
    Cause,
    sign::{EvmSigner, Holder, WalletSigner},
    signature::{self, Raw},
};

pub struct Remote(Rpc);

/// Web3Signer and anvil answer with the bytes, and geth with an object around them.
#[derive(Deserialize)]
#[serde(untagged)]
enum Answer {
    Bare(Bytes),
    Wrapped { raw: Bytes },
}

/// The names under which services sign one kind of message. Those that begin with `account_` are Clef's.
struct Methods {
    web3signer: &'static str,
    by_preference: &'static [&'static str],
}

const TYPED_DATA: Methods = Methods {
    web3signer: "eth_signTypedData",
    // Where both exist, the name without a version may stand for an older format.
    by_preference: &["eth_signTypedData_v4", "eth_signTypedData", "account_signTypedData"],
};

const PLAIN: Methods =
    Methods { web3signer: "eth_sign", by_preference: &["eth_sign", "account_signData"] };

impl Remote {
    /// Each request carries `headers`.
    pub fn new(url: &str, headers: &BTreeMap<String, String>) -> Result<Self> {
        Rpc::of_service("the signer", url, headers).map(Self)
    }

    /// Nothing is asked of the service until there is something to sign.
    pub fn signer(self, wallet: Address) -> Arc<dyn Signer> {
        Arc::new(WalletSigner::Evm(EvmSigner { wallet, holder: Holder::Remote(self) }))
    }

    /// The wallets whose keys it holds, or `None` if it answers and does not say.
    pub async fn wallets(&self) -> Result<Option<Vec<Address>>, Cause> {
        Ok(self.ask("eth_accounts", json!([])).await?.read().ok())
    }

    pub(crate) async fn sign_transaction(
        &self,
        from: Address,
        asked: &TypedTransaction,
    ) -> Result<Raw, Cause> {
        let params = json!([request(from, asked)]);
        let mut reply = self.ask("eth_signTransaction", params.clone()).await?;
        if reply.error().is_some_and(NodeError::is_unsupported)
            && self.ask("account_version", json!([])).await?.error().is_none()
        {
            reply = self.ask("account_signTransaction", params).await?;
        }
        let (Answer::Bare(raw) | Answer::Wrapped { raw }) = read(&reply)?;
        let signed = TxEnvelope::decode_2718_exact(&raw)
            .map_err(|_| "its answer is not a signed transaction")?;
        match first_difference(asked, &signed) {
            Some(field) => Err(format!("it signed a transaction with another {field}")),
            None => Ok(signature::raw(signed.signature())),
        }
    }

    pub(crate) async fn sign_message(
        &self,
        from: Address,
        payload: &Payload,
    ) -> Result<Raw, Cause> {
        let (methods, message) = match payload {
            Payload::EvmTypedData { typed_data } => (&TYPED_DATA, typed_data.clone()),
            _ => (&PLAIN, json!(payload.plain_bytes().map(Bytes::from))),
        };
        let (method, from) = (self.own_method(methods).await?, from.to_checksum(None));
        let params = match method {
            "account_signData" => json!(["text/plain", from, message]),
            _ => json!([from, message]),
        };
        let bytes: Bytes = read(&self.ask(method, params).await?)?;
        Ok(signature::raw(
            &Signature::from_raw(&bytes).map_err(|_| "its answer is not a signature")?,
        ))
    }

    /// The method that the service answers itself. Some pass every other on to a node, which must not get the message.
    /// So it is found with calls that have no arguments, and each time, since the service may have been replaced.
    async fn own_method(&self, methods: &Methods) -> Result<&'static str, Cause> {
        let refusal = |method| async move {
            Ok::<_, Cause>(self.ask(method, json!([])).await?.error().cloned())
        };
        // Only Web3Signer has this method. Any other service shows here how it answers one that it lacks.
        let Some(unknown) = refusal("health_status").await? else { return Ok(methods.web3signer) };
        let is_own = |error: &NodeError| !error.is_unsupported() && error.code != unknown.code;
        // Its releases from before that method are told by their words.
        let words = refusal(methods.web3signer).await?;
        if words.is_some_and(|error| is_own(&error) && error.message == "Invalid params") {
            return Ok(methods.web3signer);
        }
        for method in methods.by_preference {
            if refusal(method).await?.is_some_and(|error| is_own(&error)) {
                return Ok(method);
            }
        }
        tracing::warn!(unknown.code, unknown.message, "the signer answered with an error");
        Err(format!("it offers none of {}", methods.by_preference.join(", ")))
    }

    /// One attempt only: before the next, the step is simulated and the policy is asked again.
    async fn ask(&self, method: &'static str, params: Value) -> Result<Reply, Cause> {
        let reply = self.0.attempt(Call::new(method, params)).await;
        reply.ok_or_else(|| {
            "it gave no answer; check its url and credentials, and that it is running".to_owned()
        })
    }
}

fn read<T: DeserializeOwned>(reply: &Reply) -> Result<T, Cause> {
    if let Some(error) = reply.error() {
        // Callers read the cause, and the service's own words are for the operator.
        tracing::warn!(error.code, error.message, "the signer answered with an error");
        return Err(format!("it answered with error {}", error.code));
    }
    reply.read().map_err(|_| "its answer has the wrong shape".to_owned())
}

/// Every field is given, so that the service has none to choose.
fn request(from: Address, asked: &TypedTransaction) -> Value {
    let mut request = json!({
        // Clef refuses an address without its checksum.
        "from": from.to_checksum(None),
        "to": asked.to().map(|to| to.to_checksum(None)),
        "value": asked.value(),
        "data": asked.input(),
        "gas": U64::from(asked.gas_limit()),
        "nonce": U64::from(asked.nonce()),
        "chainId": asked.chain_id().map(U64::from),
    });
    let max_fee = json!(U128::from(asked.max_fee_per_gas()));
    match asked.max_priority_fee_per_gas() {
        Some(tip) => {
            request["maxFeePerGas"] = max_fee;
            request["maxPriorityFeePerGas"] = json!(U128::from(tip));
        }
        None => request["gasPrice"] = max_fee,
    }
    request
}

fn first_difference(asked: &TypedTransaction, signed: &TxEnvelope) -> Option<&'static str> {
    let fields = [
        ("type", asked.tx_type() == signed.tx_type()),
        ("chain", asked.chain_id() == signed.chain_id()),
        ("nonce", asked.nonce() == signed.nonce()),
        ("recipient", asked.kind() == signed.kind()),
        ("value", asked.value() == signed.value()),
        ("calldata", asked.input() == signed.input()),
        ("gas limit", asked.gas_limit() == signed.gas_limit()),
        ("fee", asked.max_fee_per_gas() == signed.max_fee_per_gas()),
        ("tip", asked.max_priority_fee_per_gas() == signed.max_priority_fee_per_gas()),
        ("access list", asked.access_list() == signed.access_list()),
    ];
    fields.into_iter().find(|(_, is_same)| !is_same).map(|(field, _)| field)
}
