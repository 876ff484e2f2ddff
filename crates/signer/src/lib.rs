//! The only code that touches wallet keys.
//!
//! A key goes in and a [`Signer`](lockgate_core::signing::Signer) comes out, which signs nothing but what policy has cleared.
//! No type that holds a key has `Debug` or another way to sign, and each key is zeroed when it is dropped.
//! The `read_` functions only open key files: the command line signs with them as an outside wallet does.

mod evm;
mod keypair_file;
mod keystore_file;
mod private_file;
mod remote;
mod signature;
mod solana;
mod store;
#[cfg(test)]
mod tests;
mod wrap;

pub use evm::enveloped;
pub use keypair_file::{read_solana_keypair, solana_keypair};
pub use keystore_file::{keystore, password_file, read_keystore};
use lockgate_core::{Code, Error};
pub use remote::Remote;
pub use store::{Key, KmsKey, Pkcs11Key, evm_key, solana_key};
pub use wrap::Wrapper;

/// Why a holder of a key gave no signature. Callers read it, so it names no URL, path or credential.
type Cause = String;

/// The pipeline handed a signer what it should not have.
fn unsignable(cause: &str) -> Error {
    Code::Internal.because(format!("the signer refuses it: {cause}"))
}
