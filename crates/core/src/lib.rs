//! Builds, evidence, Actions and the rules over them. Nothing here does I/O or runs a VM.
//!
//! [`stages`] and [`clearance`] hold the way from a Build to a signature.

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
pub mod clearance;
pub mod drift;
pub mod enforcement;
mod error;
pub mod evidence;
pub mod family;
pub mod guard;
pub mod href;
mod id;
mod in_use;
pub mod json;
pub mod limits;
pub mod names;
pub mod period;
pub mod policy;
pub mod price;
mod quantity;
pub mod reference;
pub mod review;
pub mod schema;
pub mod spending;
pub mod spreadsheet;
pub mod stages;
pub mod submission;
pub mod svm;
pub mod text;
mod time;
pub mod tools;

#[cfg(test)]
mod fixtures;

pub use address::{Address, Asset};
pub use amount::{Amount, Whole};
pub use caller::{Caller, Lineage, Person, Scope, TurnClaim, Who};
pub use chain::{Chain, ChainName, Cluster, Family};
pub use error::{Awaited, Code, Error, Hindrance, RETRY_SECONDS, Result};
pub use id::{AccountId, ActionId, Digest, GrantId, TokenId, random_id};
pub use in_use::InUse;
pub use quantity::Quantity;
pub use time::{Clock, Millis, Timestamp};
