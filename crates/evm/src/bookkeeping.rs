//! What chains and nodes write for their own purposes, and no contract did.

use alloy_primitives::{Address, B256, Log, address, b256};

/// Where Arbitrum keeps its prices and counters. Every transaction writes there, and no call may override it.
pub const ARBOS_STATE: Address = address!("0xA4B05FFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFF");
/// The coinbase of the blocks that Arbitrum's sequencer makes.
pub const BATCH_POSTER: Address = address!("0xA4b000000000000000000073657175656e636572");
/// Where BNB Smart Chain holds a block's fees until its end.
pub const BNB_FEE_HOLDER: Address = address!("0xfffffffffffffffffffffffffffffffffffffffe");
/// EIP-7708 logs movements of the native coin as ERC-20 transfers from here.
pub const NATIVE_LOGGER: Address = address!("0xfffffffffffffffffffffffffffffffffffffffe");
/// `eth_simulateV1` does the same from here, when it is asked to trace transfers.
const TRANSFER_TRACER: Address = address!("0xeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeee");

/// Polygon logs each payment and each tip from here, with both parties' balances. So no two runs log the same.
const BOR_LOGGER: Address = address!("0x0000000000000000000000000000000000001010");
const BOR_PAYMENT: B256 =
    b256!("0xe6497e3ee548a3372136af2fcb0696db31fc6cf20260707645068bd3fe97f3c4");
const BOR_TIP: B256 = b256!("0x4dfe1bbbcf077ddc3e01291eea2d5c70c2b422b415d95645b9adcfd678cb1d63");

/// What a node's own logs said of a transaction.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Noted {
    /// Senders and receivers of the native coin.
    pub paid: Vec<Address>,
    pub tipped: Option<Address>,
}

impl Noted {
    /// Takes those logs out of `logs`.
    pub fn take_from(logs: &mut Vec<Log>) -> Self {
        let mut noted = Self::default();
        let account = |word: &B256| Address::from_word(*word);
        logs.retain(|log| {
            match (log.address, log.topics()) {
                (TRANSFER_TRACER, [_, parties @ ..]) => {
                    noted.paid.extend(parties.iter().map(account))
                }
                (BOR_LOGGER, [event, _, parties @ ..]) if *event == BOR_PAYMENT => {
                    noted.paid.extend(parties.iter().map(account));
                }
                (BOR_LOGGER, [event, _, _, to]) if *event == BOR_TIP => {
                    noted.tipped = Some(account(to))
                }
                _ => return true,
            }
            false
        });
        noted
    }
}
