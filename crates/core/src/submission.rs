//! A submission is what carries a step's calls to a chain. Each [kind of account](crate::family::AccountKind) has its own.

use alloy_primitives::Bytes;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Address, Amount, Timestamp,
    evidence::Carrier,
    svm::{Base64, SvmInstruction},
};

/// A position in a wallet's own order of transactions, which only one of them can ever take. On EVM it is a nonce.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Place(pub u64);

/// Ready to be signed.
#[derive(Debug, Clone, PartialEq)]
pub struct Submission {
    pub bytes: Vec<u8>,
    /// Past this height it cannot land, on a chain where transactions expire.
    pub last_valid_block_height: Option<u64>,
}

/// What the bytes of a [`Submission`] say, read back from them alone.
#[derive(Debug, Clone, PartialEq)]
pub enum Decoded {
    Evm {
        chain_id: u64,
        place: Place,
        call: EvmCall,
        gas: Amount,
        most_fee: Amount,
    },
    EvmBatch(DecodedBatch),
    Svm {
        payer: Address,
        instructions: Vec<SvmInstruction>,
        blockhash: String,
        /// The same bytes with a blockhash of zero, as a Build has them.
        without_blockhash: Vec<u8>,
        most_fee: Amount,
    },
}

impl Decoded {
    pub fn place(&self) -> Option<Place> {
        match self {
            Self::Evm { place, .. } | Self::EvmBatch(DecodedBatch { place, .. }) => Some(*place),
            Self::Svm { .. } => None,
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct DecodedBatch {
    pub carrier: Carrier,
    pub chain_id: u64,
    /// The account that makes the calls.
    pub account: Address,
    pub place: Place,
    pub calls: Vec<EvmCall>,
    /// The code that the account comes to delegate to.
    pub delegate: Option<Address>,
    pub gas: Amount,
    /// Zero where a paymaster pays, or whoever executes it.
    pub most_fee: Amount,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct EvmCall {
    pub to: Address,
    pub value: Amount,
    #[schema(value_type = String)]
    pub data: Bytes,
}

/// The bytes, as JSON, of a submission that is no transaction: typed data that a service takes with its signature.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Document {
    pub typed_data: serde_json::Value,
    /// Of EIP-7702, to go with it.
    pub authorization: Option<Authorization>,
    /// Of the typed data, and then of the authorization. None until it is signed.
    pub signatures: Vec<Bytes>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Authorization {
    pub chain_id: u64,
    pub delegate: alloy_primitives::Address,
    pub nonce: u64,
}

impl Document {
    pub fn read(bytes: &[u8]) -> Option<Self> {
        serde_json::from_slice(bytes).ok()
    }

    pub fn bytes(&self) -> Vec<u8> {
        serde_json::json!(self).to_string().into_bytes()
    }
}

/// A submission that we send. It is stored before it is sent, and only these bytes are ever sent again.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Signed {
    /// The hash of the transaction or of the typed data, or the first signature.
    pub id: String,
    pub bytes: Base64,
    pub at: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub place: Option<Place>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_valid_block_height: Option<u64>,
}

/// What came of handing a submission to the nodes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Reception {
    /// A node took it, or has it already.
    Taken,
    /// No node took it. This is the reason in a node's words: bounded, inert and cleared of credentials.
    Refused(String),
}
