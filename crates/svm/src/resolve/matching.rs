//! Whether a signed transaction is the one that was requested, allowing for what wallets add.

use lockgate_core::{
    Amount,
    svm::{SvmAccount, SvmInstruction, SvmTransaction},
};
use solana_address::Address as Key;

use super::Landed;
use crate::{address, budget};

/// Wallets add its assertions, which can only make a transaction fail.
const LIGHTHOUSE: Key = Key::from_str_const("L2TExMFKdjpN9kozasaurPirfHy9P8sbXoAN1qA3S95");
/// Lighthouse's one instruction that spends: it pays rent for scratch memory.
const MEMORY_WRITE: u8 = 0;
/// What a wallet may add to the simulated fee: 0.002 SOL, or as much again if that is more.
const ADDED_FEE: u64 = 2_000_000;

pub fn is_addition(instruction: &SvmInstruction) -> bool {
    instruction.program_id == address(budget::PROGRAM)
        || (instruction.program_id == address(LIGHTHOUSE)
            && instruction.data_base64.0.first() != Some(&MEMORY_WRITE))
}

/// Why it is not the requested transaction.
pub fn difference(
    requested: &SvmTransaction,
    accounts: &[SvmAccount],
    instructions: &[SvmInstruction],
) -> Option<String> {
    let is_essential = |instruction: &&SvmInstruction| !is_addition(instruction);
    // The caller's own assertions are part of what was simulated.
    let mut assertions =
        requested.calls().filter(|instruction| instruction.program_id == address(LIGHTHOUSE));
    if accounts.first().map(|payer| payer.pubkey) != Some(requested.payer) {
        Some(format!("its payer is not {}", requested.payer))
    } else if instructions.iter().filter(is_essential).ne(requested.calls().filter(is_essential))
        || !assertions.all(|assertion| instructions.contains(assertion))
    {
        Some("its instructions are not the ones that were simulated".to_owned())
    } else {
        None
    }
}

pub fn excessive_fee(lamports: u64, simulated: Amount) -> Option<String> {
    let fee = Amount::from(lamports);
    let allowed = simulated.saturating_add(simulated.max(ADDED_FEE.into()));
    (fee > allowed).then(|| {
        format!(
            "it has a fee of {} SOL, where {} SOL was simulated",
            fee.in_units(9),
            simulated.in_units(9)
        )
    })
}

/// What the wallet changed within what is allowed.
pub fn additions(requested: &SvmTransaction, landed: &Landed) -> Option<String> {
    let added = |program| {
        landed.instructions.iter().any(|instruction| {
            instruction.program_id == address(program)
                && requested.calls().all(|own| own != instruction)
        })
    };
    let kinds = [(budget::PROGRAM, "compute-budget"), (LIGHTHOUSE, "Lighthouse")];
    let kinds: Vec<_> = kinds
        .into_iter()
        .filter(|(program, _)| added(*program))
        .map(|(program, name)| format!("{name} ({program})"))
        .collect();
    (!kinds.is_empty()).then(|| format!("the wallet added {} instructions", kinds.join(" and ")))
}
