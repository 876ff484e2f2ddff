//! Bounds on one message. `docs/configuration.md` lists those that users meet.

/// Of typed data, as compact JSON.
pub const TYPED_DATA_BYTES: usize = 256 << 10;
pub const PERSONAL_BYTES: usize = 16 << 10;
pub const TYPES: usize = 64;
pub const NAME_CHARS: usize = 64;
/// Structs and arrays inside each other.
pub const DEPTH: usize = 16;
/// Members and array items in all.
pub const VALUES: usize = 8192;
/// A contract wallet's may hold many owners' signatures, or a passkey's.
pub const SIGNATURE_BYTES: usize = 16 << 10;
