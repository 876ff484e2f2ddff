//! EIP-191 messages, as `personal_sign` takes them.

use alloy_primitives::{Address, B256, Bytes, eip191_hash_message};
use lockgate_core::{
    Code, Error, Result,
    evidence::{DecodedCall, Finding, PlainMessage},
};

use super::limits;

#[derive(Debug)]
pub struct Personal {
    bytes: Bytes,
    is_hex: bool,
}

impl Personal {
    pub fn read(field: &str, message: &str) -> Result<Self> {
        if message.strip_prefix("0X").is_some_and(|digits| is_hex(digits.as_bytes())) {
            return Err(Error::invalid(
                field,
                "some wallets sign 0X hex as text and others as bytes; write 0x",
            ));
        }
        let is_hex = message.strip_prefix("0x").is_some_and(|digits| is_hex(digits.as_bytes()));
        let bytes = match is_hex {
            true => message.parse().map_err(|_| {
                Error::invalid(field, "has an odd number of hex digits; give whole bytes")
            })?,
            false => Bytes::copy_from_slice(message.as_bytes()),
        };
        match (bytes.len(), limits::PERSONAL_BYTES) {
            (0, _) => Err(Error::invalid(field, "is empty; give text or 0x hex")),
            (size, limit) if size > limit => {
                Err(Code::TooLarge.at(field, format!("is {size} bytes long; the limit is {limit}")))
            }
            _ => Ok(Self { bytes, is_hex }),
        }
    }

    pub fn hash(&self) -> B256 {
        eip191_hash_message(&self.bytes)
    }

    pub fn call(&self) -> DecodedCall {
        PlainMessage(&self.bytes).call("personal_sign")
    }

    pub fn findings(&self, step: u32, wallet: Address) -> Vec<Finding> {
        let is_suspect = match self.bytes.len() {
            32 => self.is_hex,
            // Some wallets read hex without its prefix as bytes, and pad it to whole ones.
            63 | 64 => !self.is_hex && is_hex(&self.bytes),
            _ => false,
        };
        PlainMessage(&self.bytes).findings(step, wallet.into(), is_suspect)
    }
}

fn is_hex(digits: &[u8]) -> bool {
    digits.iter().all(u8::is_ascii_hexdigit)
}
