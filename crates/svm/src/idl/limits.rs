//! Bounds on IDLs, which anyone can publish. `docs/configuration.md` lists those that users meet.

pub use crate::limits::{ACCOUNTS, TRANSACTION_BYTES};

/// Of one from the chain, unpacked.
pub const IDL_BYTES: usize = 2 << 20;
/// That one Build reads from the chain.
pub const PUBLISHED_IDLS: usize = 8;
/// Types within types.
pub const IDL_DEPTH: usize = 32;
/// An account's name, with those of its groups.
pub const IDL_PATH_BYTES: usize = 256;
/// Of an IDL in a tool's answer.
pub const SHOWN_IDL_BYTES: usize = 128 << 10;
/// Names in a tool's list of a program's instructions.
pub const SHOWN_INSTRUCTIONS: usize = 512;
