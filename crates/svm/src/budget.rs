//! The Compute Budget program's instructions, and what a transaction costs.

use borsh::BorshDeserialize;
use lockgate_core::svm::SvmInstruction;
use solana_address::Address as Key;
use solana_compute_budget_interface::ComputeBudgetInstruction::{
    self, SetComputeUnitLimit, SetComputeUnitPrice,
};
use solana_message::VersionedMessage;

use crate::{address, limits};

pub const PROGRAM: Key = solana_compute_budget_interface::ID;
/// Each signature that one of these checks is charged like one of the transaction's own.
pub const PRECOMPILES: [Key; 3] = [
    Key::from_str_const("Ed25519SigVerify111111111111111111111111111"),
    Key::from_str_const("KeccakSecp256k11111111111111111111111111111"),
    Key::from_str_const("Secp256r1SigVerify1111111111111111111111111"),
];
const LAMPORTS_PER_SIGNATURE: u64 = 5_000;
/// The most that an instruction gets where the transaction sets no limit.
const UNITS_PER_INSTRUCTION: u128 = 200_000;
pub const SET_LIMIT: u8 = 2;
pub const SET_PRICE: u8 = 3;

/// By its tag alone, so that one that is cut short counts too.
pub fn is_setting(instruction: &SvmInstruction, tag: u8) -> bool {
    instruction.program_id == address(PROGRAM) && instruction.data_base64.0.first() == Some(&tag)
}

/// The first with this tag. Like the runtime, this ignores trailing bytes.
fn setting(instructions: &[SvmInstruction], tag: u8) -> Option<ComputeBudgetInstruction> {
    let first = instructions.iter().find(|instruction| is_setting(instruction, tag))?;
    BorshDeserialize::deserialize(&mut first.data_base64.0.as_slice()).ok()
}

/// The compute limit that the transaction sets for itself.
pub fn limit(message: &VersionedMessage, instructions: &[SvmInstruction]) -> Option<u32> {
    if let VersionedMessage::V1(message) = message {
        return message.config.compute_unit_limit;
    }
    let SetComputeUnitLimit(units) = setting(instructions, SET_LIMIT)? else { return None };
    Some(units)
}

pub fn base_fee(message: &VersionedMessage, instructions: &[SvmInstruction]) -> u64 {
    let checks = instructions
        .iter()
        .filter(|instruction| PRECOMPILES.map(address).contains(&instruction.program_id));
    let checked: u64 =
        checks.filter_map(|check| check.data_base64.0.first().copied().map(u64::from)).sum();
    (u64::from(message.header().num_required_signatures) + checked) * LAMPORTS_PER_SIGNATURE
}

/// The most that the transaction can be charged, in lamports.
pub fn most_fee(message: &VersionedMessage, instructions: &[SvmInstruction]) -> u64 {
    let priority = match message {
        VersionedMessage::V1(message) => message.config.priority_fee.unwrap_or(0),
        _ => {
            let price = match setting(instructions, SET_PRICE) {
                Some(SetComputeUnitPrice(price)) => u128::from(price),
                _ => 0,
            };
            let by_default = UNITS_PER_INSTRUCTION * instructions.len() as u128;
            let units = limit(message, instructions).map_or(by_default, u128::from);
            let microlamports = price * units.min(limits::COMPUTE_UNITS.into());
            microlamports.div_ceil(1_000_000).try_into().unwrap_or(u64::MAX)
        }
    };
    base_fee(message, instructions).saturating_add(priority)
}
