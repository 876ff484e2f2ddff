//! Builds, evidence, Actions and the rules over them. Nothing here does I/O or runs a VM.
//!
//! A Build reaches a wallet only by passing through these types, in order (see [`stages`]):
//!
//! ```text
//! JSON ──verify──▶ Verified ──reviewed──▶ Reviewed ──recheck──▶ Rechecked ──authorise──▶ Authorised
//!       attestation,        status,                fresh simulation,       the wallet's
//!       digest, owner       expiry                 guards, drift           current policy
//! ```

pub mod action;
mod address;
mod amount;
pub mod app;
pub mod arguments;
pub mod attest;
pub mod audit;
pub mod build;
pub mod call;
mod caller;
mod canonical;
mod chain;
pub mod challenge;
pub mod drift;
mod error;
pub mod evidence;
pub mod family;
pub mod guard;
pub mod json;
pub mod limits;
pub mod policy;
mod quantity;
pub mod review;
pub mod schema;
pub mod signing;
pub mod stages;
pub mod svm;
pub mod text;
pub mod tools;

#[cfg(test)]
mod fixtures;

pub use address::{Address, Asset};
pub use amount::{Amount, Whole};
pub use caller::{Caller, Scope, TurnClaim};
pub use chain::{Chain, ChainName, Cluster, Family};
pub use error::{Code, Error, Result};
pub use quantity::Quantity;

/// Unix seconds.
pub type Timestamp = u64;

/// A fresh identifier such as `act_…`, with 128 random bits.
pub fn random_id(prefix: &str) -> String {
    format!("{prefix}_{:032x}", rand::random::<u128>())
}
