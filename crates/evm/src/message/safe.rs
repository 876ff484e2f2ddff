//! A Safe's transaction, as one of its owners signs it.

use alloy_primitives::{Address, U256};
use lockgate_core::evidence::{Argument, DecodedCall};

use super::typed_data::TypedData;
use crate::abi::Decoder;

/// Version 1.0 renamed a member that comes after these.
const START: &str = "SafeTx(address to,uint256 value,bytes data,uint8 operation,";

pub struct SafeTx {
    pub safe: Address,
    pub to: Address,
    pub is_delegate_call: bool,
    /// `None` when no known signature fits its data.
    pub call: Option<DecodedCall>,
}

impl SafeTx {
    pub fn recognise(typed: &TypedData) -> Option<Self> {
        let message = Some(&typed.message).filter(|_| typed.encode_type.starts_with(START))?;
        Some(Self {
            safe: typed.verifying_contract()?,
            to: message.address("to")?,
            is_delegate_call: message.uint("operation")? != U256::ZERO,
            call: Decoder::new(&[]).call(message.bytes("data")?),
        })
    }

    /// Its decoded call, to show after the message's own fields.
    pub fn arguments(&self) -> impl Iterator<Item = Argument> {
        self.call.iter().flat_map(|call| {
            let own = call
                .args
                .iter()
                .map(|arg| Argument { name: format!("call.{}", arg.name), ..arg.clone() });
            [Argument { name: "call".into(), value: call.signature.clone() }].into_iter().chain(own)
        })
    }
}
