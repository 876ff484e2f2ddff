//! Solidity's ABI: calldata from what callers type, and calls and reverts as people read them.

mod decode;
mod encode;
pub mod interfaces;
mod value;

pub use decode::{Decoder, outputs};
pub use encode::{Calldata, encode, function, signatures};
pub use value::{check_count, hex, scalar};
