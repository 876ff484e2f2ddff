//! Bounds on Solana Builds. `docs/configuration.md` lists those that users meet.

/// What fits in a network packet, for legacy and version-0 transactions.
pub const TRANSACTION_BYTES: usize = 1232;
/// SIMD-0385.
pub const V1_TRANSACTION_BYTES: usize = 4096;
pub const COMPUTE_UNITS: u32 = 1_400_000;
/// Different accounts in one Build.
pub const ACCOUNTS: usize = 256;
pub const LOOKUP_TABLES: usize = 32;
pub const MESSAGE_BYTES: usize = 16 << 10;
/// The node keeps 10,000 bytes. More shows why a talkative program failed.
pub const LOG_BYTES: usize = 64 << 10;
/// Token accounts in a tool's answer.
pub const HOLDINGS: usize = 100;
/// Of an account's data in a tool's answer.
pub const SHOWN_DATA_BYTES: usize = 16 << 10;
