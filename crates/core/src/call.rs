//! The calls that a step makes, and which of them are plain: a payment, or a standard transfer or approval.

use alloy_primitives::{address, hex};

use crate::{
    Address, Amount, Asset,
    build::{BuildAction, EvmTransaction},
    svm::{self, SvmAction},
};

pub const PERMIT2: alloy_primitives::Address =
    address!("0x000000000022D473030F116dDEE9F6B43aC78BA3");

pub(crate) const APPROVE: [u8; 4] = hex!("095ea7b3");
pub(crate) const TRANSFER: [u8; 4] = hex!("a9059cbb");
const INCREASE_ALLOWANCE: [u8; 4] = hex!("39509351");
const DECREASE_ALLOWANCE: [u8; 4] = hex!("a457c2d7");
const SET_APPROVAL_FOR_ALL: [u8; 4] = hex!("a22cb465");
const TRANSFER_FROM: [u8; 4] = hex!("23b872dd");
const SAFE_TRANSFER_FROM: [u8; 4] = hex!("42842e0e");
const SAFE_TRANSFER_FROM_WITH_DATA: [u8; 4] = hex!("b88d4fde");
const ERC1155_TRANSFER: [u8; 4] = hex!("f242432a");
const ERC1155_BATCH_TRANSFER: [u8; 4] = hex!("2eb2c2d6");
const PERMIT2_APPROVE: [u8; 4] = hex!("87517c45");

/// An EVM transaction, or a top-level Solana instruction.
#[derive(Debug, Clone, Copy)]
pub struct Call<'a> {
    pub target: Address,
    pub data: &'a [u8],
    /// What it acts on, if it has a plain form. A plain Solana instruction counts as acting on the coin.
    pub plain_asset: Option<Asset>,
}

impl BuildAction {
    /// A message makes none.
    pub fn calls(&self) -> Vec<Call<'_>> {
        let instructions = match self {
            Self::Evm(transaction) => return vec![transaction.call()],
            Self::Message(_) => vec![],
            Self::Svm(SvmAction::Instruction { instruction, .. }) => vec![&instruction.instruction],
            Self::Svm(SvmAction::Transaction { transaction, .. }) => transaction.calls().collect(),
        };
        let calls = instructions.into_iter().map(|instruction| {
            let (target, data) = (instruction.program_id, instruction.data_base64.0.as_slice());
            let plain_asset = svm::is_plain_instruction(target, data).then_some(Asset::Native);
            Call { target, data, plain_asset }
        });
        calls.collect()
    }
}

impl EvmTransaction {
    pub fn call(&self) -> Call<'_> {
        let plain_asset = plain_asset(self.from, self.to, self.value, &self.data);
        Call { target: self.to, data: &self.data, plain_asset }
    }
}

/// What an EVM call acts on, if it has a plain form.
pub fn plain_asset(from: Address, to: Address, value: Amount, data: &[u8]) -> Option<Asset> {
    let Some((selector, arguments)) = data.split_first_chunk() else {
        return data.is_empty().then_some(Asset::Native);
    };
    let first = alloy_primitives::Address::from_word(arguments.first_chunk::<32>()?.into());
    let is_own = Address::from(first) == from;
    let token = match (*selector, arguments.len()) {
        (
            TRANSFER | APPROVE | INCREASE_ALLOWANCE | DECREASE_ALLOWANCE | SET_APPROVAL_FOR_ALL,
            64,
        ) => to,
        (TRANSFER_FROM | SAFE_TRANSFER_FROM, 96) if is_own => to,
        (SAFE_TRANSFER_FROM_WITH_DATA | ERC1155_TRANSFER | ERC1155_BATCH_TRANSFER, _) if is_own => {
            to
        }
        (PERMIT2_APPROVE, 128) if to == PERMIT2.into() => first.into(),
        _ => return None,
    };
    value.is_zero().then_some(Asset::Token(token))
}
