//! The only code that touches wallet keys.
//!
//! A key goes in and a [`Signer`](lockgate_core::clearance::Signer) comes out, which signs nothing but what policy has cleared.
//! No type that holds a key has `Debug` or another way to sign, and each key is zeroed when it is dropped.
//! The `read_` functions only open key files: the command line signs with them as an outside wallet does.

mod keypair_file;
mod keystore_file;
mod private_file;
mod remote;
mod safe;
mod sign;
mod signature;
mod store;
#[cfg(test)]
mod tests;
mod wrap;

pub use keypair_file::{read_solana_keypair, solana_keypair};
pub use keystore_file::{keystore, password_file, read_keystore};
pub use remote::Remote;
pub use safe::for_safe;
pub use store::{Key, KmsKey, Pkcs11Key, evm_key, solana_key};
pub use wrap::Wrapper;

/// Why a holder of a key gave no signature. Callers read it, so it names no URL, path or credential.
type Cause = String;
