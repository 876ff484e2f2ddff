//! An encrypted Ethereum keystore (Web3 Secret Storage, version 3).

use std::{path::Path, sync::Arc};

use alloy_primitives::{Address, FixedBytes};
use alloy_signer_local::{LocalSignerError, PrivateKeySigner};
use lockgate_core::{Error, Result, clearance::Signer};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tempfile::NamedTempFile;
use zeroize::Zeroizing;

use crate::{Key, private_file};

/// The parts that the library would misread or panic on. The rest passes through.
#[derive(Serialize, Deserialize)]
struct Keystore {
    address: Option<Address>,
    /// ethers writes it with a capital.
    #[serde(alias = "Crypto")]
    crypto: Crypto,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

#[derive(Serialize, Deserialize)]
struct Crypto {
    cipher: String,
    cipherparams: Map<String, Value>,
    kdfparams: Map<String, Value>,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

impl Crypto {
    fn is_supported(&self) -> bool {
        self.cipher == "aes-128-ctr"
            && self
                .cipherparams
                .get("iv")
                .is_some_and(|iv| FixedBytes::<16>::deserialize(iv).is_ok())
            && self.kdfparams.get("dklen").and_then(Value::as_u64) >= Some(32)
    }
}

/// The first line of a file that only its owner can read.
pub fn password_file(path: &Path) -> Result<Zeroizing<String>> {
    let text = private_file::read(path).map_err(|cause| Error::invalid("password_file", cause))?;
    Ok(Zeroizing::new(text.lines().next().unwrap_or_default().to_owned()))
}

/// Decrypts the key once, which is slow by design.
pub fn keystore(path: &Path, password: &str) -> Result<Arc<dyn Signer>> {
    let key = read_keystore(path, password)?;
    let wallet = key.address().into();
    Ok(Key::new(key).signer(wallet))
}

/// The key itself, for a key holder's own client. The server never calls it.
pub fn read_keystore(path: &Path, password: &str) -> Result<PrivateKeySigner> {
    let refusal = |cause: &str| Error::invalid("path", format!("{} {cause}", path.display()));
    let malformed = || refusal("is not a version-3 keystore, such as `cast wallet import` writes");
    let text = private_file::read_shared(path).map_err(|cause| Error::invalid("path", cause))?;
    let keystore = serde_json::from_str::<Keystore>(&text).ok();
    let keystore = keystore.filter(|file| file.crypto.is_supported()).ok_or_else(malformed)?;

    // The library reads only from a path. The copy is as encrypted as the original.
    let copy = NamedTempFile::new()
        .and_then(|mut copy| Ok(serde_json::to_writer(&mut copy, &keystore).map(|()| copy)?))
        .map_err(|error| refusal(&format!("needs a writable temporary directory: {error}")))?;
    let key = PrivateKeySigner::decrypt_keystore(copy.path(), password).map_err(|error| {
        match error {
            // The inner error's type is not exported.
            LocalSignerError::EthKeystoreError(cause) if cause.to_string() == "Mac Mismatch" => {
                refusal("does not open with this password")
            }
            _ => malformed(),
        }
    })?;
    // The checksum does not cover the IV, so damage there decrypts to some other key.
    if keystore.address.is_some_and(|address| address != key.address()) {
        return Err(refusal("does not hold the key of the address in it; restore a backup"));
    }
    Ok(key)
}
