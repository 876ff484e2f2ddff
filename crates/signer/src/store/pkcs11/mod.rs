//! A key in an HSM, reached through its maker's PKCS#11 library.

mod module;

use std::{path::Path, sync::Arc};

use async_trait::async_trait;
use cryptoki::{
    mechanism::{
        Mechanism,
        aead::GcmParams,
        eddsa::{EddsaParams, EddsaSignatureScheme},
    },
    object::{Attribute, AttributeType, ObjectClass, ObjectHandle},
    session::Session,
};
use lockgate_core::Address;
use spki::der::{Decode, asn1::OctetStringRef};
use zeroize::Zeroizing;

use self::module::{Failure, Login, Module};
use super::{Input, KeyStore, OTHER_CURVE, evm_wallet, raw, solana_wallet};
use crate::{Cause, signature::Raw, wrap::Wrap};

/// `CKA_EC_PARAMS`: a curve's OID in DER. Ed25519 also goes by its name.
const SECP256K1: &[u8] = b"\x06\x05\x2b\x81\x04\x00\x0a";
const ED25519: &[u8] = b"\x06\x03\x2b\x65\x70";
const ED25519_BY_NAME: &[u8] = b"\x13\x0cedwards25519";

const NONCE_BYTES: usize = 12;

pub struct Pkcs11Key {
    module: Module,
    login: Arc<Login>,
    label: String,
}

impl Pkcs11Key {
    /// `token` and `key` are labels. The library is not loaded until it is needed.
    pub fn new(module: &Path, token: &str, key: &str, pin: &str) -> Self {
        let login = Arc::new(Login::new(token, pin));
        Self { module: Module::at(module), login, label: key.to_owned() }
    }

    /// The key is looked up each time, since a handle can come to stand for another object.
    async fn with_key<T: Send + 'static>(
        &self,
        class: ObjectClass,
        work: impl FnOnce(&Session, ObjectHandle) -> Result<T, Failure> + Send + 'static,
    ) -> Result<T, Cause> {
        let label = Attribute::Label(self.label.clone().into_bytes());
        let job = move |session: &Session| work(session, only(session, class, &[label])?);
        self.module.run(Arc::clone(&self.login), job).await
    }
}

/// A label need not be unique, and to pick one of two keys would be a guess.
fn only(
    session: &Session,
    class: ObjectClass,
    like: &[Attribute],
) -> Result<ObjectHandle, Failure> {
    let count = match session.find_objects(&[&[Attribute::Class(class)], like].concat())?[..] {
        [key] => return Ok(key),
        [] => "no",
        _ => "more than one",
    };
    Err(Failure::Refusal(match class {
        ObjectClass::PUBLIC_KEY => {
            format!("the token has {count} public key with that key's label and id")
        }
        ObjectClass::SECRET_KEY => format!("the token has {count} AES key with that label"),
        _ => format!("the token has {count} private key with that label"),
    }))
}

#[async_trait]
impl KeyStore for Pkcs11Key {
    async fn wallet(&self) -> Result<Address, Cause> {
        self.with_key(ObjectClass::PRIVATE_KEY, |session, private| {
            let uses = session.get_attributes(
                private,
                &[AttributeType::Sign, AttributeType::AlwaysAuthenticate],
            )?;
            if uses.contains(&Attribute::Sign(false))
                || uses.contains(&Attribute::AlwaysAuthenticate(true))
            {
                return Err(Failure::Refusal(
                    "the key may not sign, or wants its PIN for each signature".to_owned(),
                ));
            }
            let names =
                session.get_attributes(private, &[AttributeType::Label, AttributeType::Id])?;
            let public = only(session, ObjectClass::PUBLIC_KEY, &names)?;
            let parts = [AttributeType::EcParams, AttributeType::EcPoint];
            let wallet = match &session.get_attributes(public, &parts)?[..] {
                [Attribute::EcParams(curve), Attribute::EcPoint(point)] => wallet_of(curve, point),
                _ => None,
            };
            wallet.ok_or_else(|| Failure::Refusal(OTHER_CURVE.to_owned()))
        })
        .await
    }

    async fn sign(&self, input: Input) -> Result<Raw, Cause> {
        let signed = self.with_key(ObjectClass::PRIVATE_KEY, move |session, key| {
            Ok(match input {
                Input::Digest(hash) => session.sign(&Mechanism::Ecdsa, key, hash.as_slice())?,
                Input::Message(message) => {
                    let plain = Mechanism::Eddsa(EddsaParams::new(EddsaSignatureScheme::Pure));
                    session.sign(&plain, key, &message)?
                }
            })
        });
        raw(&signed.await?)
    }
}

/// Version 2 of the standard puts a DER header before the point, and version 3 leaves it out for Ed25519.
fn wallet_of(curve: &[u8], point: &[u8]) -> Option<Address> {
    let unwrapped = || Some(OctetStringRef::from_der(point).ok()?.as_bytes());
    match curve {
        SECP256K1 => evm_wallet(unwrapped()?),
        ED25519 | ED25519_BY_NAME if point.len() == 32 => solana_wallet(point),
        ED25519 | ED25519_BY_NAME => solana_wallet(unwrapped()?),
        _ => None,
    }
}

fn gcm(nonce: &mut [u8]) -> Result<Mechanism<'_>, Failure> {
    Ok(Mechanism::AesGcm(GcmParams::new(nonce, &[], 128.into())?))
}

#[async_trait]
impl Wrap for Pkcs11Key {
    async fn wrap(&self, secret: &[u8]) -> Result<Vec<u8>, Cause> {
        let secret = Zeroizing::new(secret.to_vec());
        self.with_key(ObjectClass::SECRET_KEY, move |session, key| {
            // Some HSMs write a nonce of their own over ours.
            let mut nonce: [u8; NONCE_BYTES] = rand::random();
            let sealed = session.encrypt(&gcm(&mut nonce)?, key, &secret)?;
            Ok([&nonce[..], &sealed].concat())
        })
        .await
    }

    async fn unwrap(&self, wrapped: &[u8]) -> Result<Zeroizing<Vec<u8>>, Cause> {
        let (nonce, sealed) = wrapped.split_at_checked(NONCE_BYTES).ok_or("it is damaged")?;
        let (mut nonce, sealed) = (nonce.to_vec(), sealed.to_vec());
        self.with_key(ObjectClass::SECRET_KEY, move |session, key| {
            Ok(session.decrypt(&gcm(&mut nonce)?, key, &sealed)?.into())
        })
        .await
    }
}
