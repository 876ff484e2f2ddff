//! A key in AWS KMS.

use alloy_signer::k256::ecdsa::Signature;
use async_trait::async_trait;
use aws_config::{Region, retry::RetryConfig};
use aws_sdk_kms::{
    Client,
    error::{ProvideErrorMetadata, SdkError},
    primitives::Blob,
    types::{KeySpec, MessageType, SigningAlgorithmSpec},
};
use lockgate_core::{Address, Error, Result, text};
use spki::SubjectPublicKeyInfoRef;
use zeroize::Zeroizing;

use super::{Input, KeyStore, OTHER_CURVE, evm_wallet, raw, solana_wallet};
use crate::{Cause, signature::Raw, wrap::Wrap};

/// KMS records it with each use, and decrypts nothing that was encrypted for another purpose.
const PURPOSE: (&str, &str) = ("lockgate", "attestation key");

pub struct KmsKey {
    client: Client,
    id: String,
}

impl KmsKey {
    /// `id` is a key's id, alias or ARN. Credentials, and whatever is left out, come from where AWS's own tools look.
    pub async fn new(id: &str, region: Option<&str>, endpoint: Option<&str>) -> Result<Self> {
        // We try again ourselves, once the Action has said why it waits.
        let mut loader = aws_config::from_env().retry_config(RetryConfig::disabled());
        if let Some(region) = region.or_else(|| id.strip_prefix("arn:")?.split(':').nth(2)) {
            loader = loader.region(Region::new(region.to_owned()));
        }
        let shared = loader.load().await;
        if shared.region().is_none() {
            return Err(Error::invalid(
                "region",
                "give it, set AWS_REGION, or name the key by its ARN",
            ));
        }
        let mut config = aws_sdk_kms::config::Builder::from(&shared);
        if let Some(endpoint) = endpoint {
            config = config.endpoint_url(endpoint);
        }
        Ok(Self { client: Client::from_conf(config.build()), id: id.to_owned() })
    }
}

#[async_trait]
impl KeyStore for KmsKey {
    async fn wallet(&self) -> Result<Address, Cause> {
        let (described, public) = tokio::join!(
            self.client.describe_key().key_id(&self.id).send(),
            self.client.get_public_key().key_id(&self.id).send()
        );
        let public = public.map_err(cause)?;
        // Signing needs no right to describe a key, so a refusal of that is no fault.
        if described.is_ok_and(|answer| answer.key_metadata.is_some_and(|key| !key.enabled)) {
            return Err("the KMS key is disabled".to_owned());
        }
        let wallet = || {
            let info = SubjectPublicKeyInfoRef::try_from(public.public_key()?.as_ref()).ok()?;
            match (public.key_spec()?, info.subject_public_key.as_bytes()?) {
                (KeySpec::EccSecgP256K1, point) => evm_wallet(point),
                (KeySpec::EccNistEdwards25519, point) => solana_wallet(point),
                _ => None,
            }
        };
        wallet().ok_or_else(|| OTHER_CURVE.to_owned())
    }

    async fn sign(&self, input: Input) -> Result<Raw, Cause> {
        let is_ecdsa = matches!(input, Input::Digest(_));
        let (bytes, kind, algorithm) = match input {
            Input::Digest(hash) => {
                (hash.to_vec(), MessageType::Digest, SigningAlgorithmSpec::EcdsaSha256)
            }
            Input::Message(bytes) => (bytes, MessageType::Raw, SigningAlgorithmSpec::Ed25519Sha512),
        };
        let request = self.client.sign().key_id(&self.id).message(Blob::new(bytes));
        let answer = request.message_type(kind).signing_algorithm(algorithm).send().await;
        let signature = bytes_of(answer.map_err(cause)?.signature);
        if !is_ecdsa {
            return raw(&signature);
        }
        raw(&Signature::from_der(&signature).map(|read| read.to_vec()).unwrap_or_default())
    }
}

#[async_trait]
impl Wrap for KmsKey {
    async fn wrap(&self, secret: &[u8]) -> Result<Vec<u8>, Cause> {
        let request = self.client.encrypt().key_id(&self.id).plaintext(Blob::new(secret));
        let answer = request.encryption_context(PURPOSE.0, PURPOSE.1).send().await;
        Ok(bytes_of(answer.map_err(cause)?.ciphertext_blob))
    }

    async fn unwrap(&self, wrapped: &[u8]) -> Result<Zeroizing<Vec<u8>>, Cause> {
        let request = self.client.decrypt().key_id(&self.id).ciphertext_blob(Blob::new(wrapped));
        let answer = request.encryption_context(PURPOSE.0, PURPOSE.1).send().await;
        Ok(bytes_of(answer.map_err(cause)?.plaintext).into())
    }
}

fn bytes_of(blob: Option<Blob>) -> Vec<u8> {
    blob.map(Blob::into_inner).unwrap_or_default()
}

/// Only the error's code is kept. AWS's message names accounts and roles, and can quote a session token.
fn cause<E: ProvideErrorMetadata>(error: SdkError<E>) -> Cause {
    let status = match (&error, error.raw_response()) {
        (_, Some(response)) => response.status().as_u16(),
        (SdkError::DispatchFailure(failure), _)
            if failure.is_io() || failure.is_timeout() || failure.as_other().is_some() =>
        {
            return "KMS was not reached; check the network, the region and the endpoint"
                .to_owned();
        }
        _ => return "no AWS credentials were found, or the region is not valid".to_owned(),
    };
    let code = error.code().map_or_else(|| format!("HTTP {status}"), |code| text::inert(code, 64));
    let meaning = match code.as_str() {
        "ThrottlingException" | "HTTP 429" => "KMS is throttling requests",
        "DisabledException" => "the KMS key is disabled",
        "KMSInvalidStateException" => "the KMS key awaits deletion or import",
        "NotFoundException" => "KMS has no such key in this region",
        "AccessDeniedException" => "the AWS credentials may not use the key",
        _ => "KMS answered with an error",
    };
    format!("{meaning} ({code})")
}
