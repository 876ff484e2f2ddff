//! A submission is what carries a step's calls to a chain. Each [kind of account](crate::family::AccountKind) has its own.

use alloy_primitives::Bytes;
use serde::{Deserialize, Serialize};

use crate::{
    Address, Amount, Timestamp,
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
    Svm {
        payer: Address,
        instructions: Vec<SvmInstruction>,
        blockhash: String,
        /// The same bytes with a blockhash of zero, as a Build has them.
        without_blockhash: Vec<u8>,
        most_fee: Amount,
    },
}

#[derive(Debug, Clone, PartialEq)]
pub struct EvmCall {
    pub to: Address,
    pub value: Amount,
    pub data: Bytes,
}

/// A submission that we send. It is stored before it is sent, and only these bytes are ever sent again.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Signed {
    /// The hash, or the first signature.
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
