//! The only code that touches wallet keys.
//!
//! A key goes in and a [`Signer`](lockgate_core::signing::Signer) comes out, which signs nothing but what policy has cleared.
//! No type that holds a key is public or has `Debug`, and each key is zeroed when it is dropped.
//! The `read_` functions only open key files: the command line signs with them as an outside wallet does.

mod evm;
mod keystore;
mod private_file;
mod remote;
mod solana;
#[cfg(test)]
mod tests;

pub use evm::{enveloped, evm_key};
pub use keystore::{keystore, password_file, read_keystore};
use lockgate_core::{Code, Error};
pub use remote::remote;
pub use solana::{read_solana_keypair, solana_key, solana_keypair};

/// The pipeline handed a signer what it should not have.
fn unsignable(cause: &str) -> Error {
    Code::Internal.because(format!("the signer refuses it: {cause}"))
}
