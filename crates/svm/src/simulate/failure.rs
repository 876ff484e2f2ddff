//! A transaction error as a sentence.

use std::collections::BTreeSet;

use lockgate_core::{
    svm::{SvmAccount, SvmInstruction},
    text,
};
use serde_json::Value;
use solana_transaction_error::TransactionError;

use crate::{address, budget};

/// Whether a simulation's error tells of the node's load or state, so that the same transaction may pass next time.
pub fn is_the_nodes(error: &Value) -> bool {
    error.as_str().is_some_and(|name| {
        ["ProgramCacheHitMaxLimit", "ClusterMaintenance", "AccountInUse", "CommitCancelled"]
            .contains(&name)
            || name.starts_with("WouldExceed")
    })
}

pub fn describe(
    error: &TransactionError,
    accounts: &[SvmAccount],
    instructions: &[SvmInstruction],
    logs: &[String],
) -> String {
    let reason = match error {
        TransactionError::InstructionError(index, cause) => {
            let program = instructions
                .get(usize::from(*index))
                .map_or_else(String::new, |failed| format!(" (program {})", failed.program_id));
            let said = last_words(logs).map_or_else(String::new, |words| format!(": {words}"));
            format!("instruction {}{program} fails with {cause}{said}", u16::from(*index) + 1)
        }
        TransactionError::InsufficientFundsForRent { account_index } => {
            let account = accounts
                .get(usize::from(*account_index))
                .map_or_else(|| "an account".to_owned(), |account| account.pubkey.to_string());
            format!("it would leave {account} with less than the rent-exempt minimum")
        }
        TransactionError::InsufficientFundsForFee => {
            "insufficient funds: the payer cannot pay the fee".to_owned()
        }
        TransactionError::AccountNotFound => "insufficient funds: the payer has no SOL".to_owned(),
        TransactionError::ProgramAccountNotFound | TransactionError::InvalidProgramForExecution => {
            let called = instructions.iter().map(|instruction| instruction.program_id);
            let others = called.filter(|program| *program != address(budget::PROGRAM));
            let programs: BTreeSet<_> = others.map(|program| program.to_string()).collect();
            format!(
                "it calls an address that holds no program, among: {}",
                Vec::from_iter(programs).join(", ")
            )
        }
        TransactionError::BlockhashNotFound => {
            "its blockhash has expired, or the node has not seen it".to_owned()
        }
        other => other.to_string(),
    };
    text::inert(&reason, 600)
}

/// What the failing program logged last, which is usually its reason. It is shown, and nothing is decided from it.
fn last_words(logs: &[String]) -> Option<&str> {
    let mut own = logs
        .iter()
        .rev()
        .take_while(|line| !line.contains(" invoke [") && !line.ends_with(" success"));
    own.find_map(|line| match line.strip_prefix("Program log: ") {
        Some(words) => Some(words).filter(|words| !words.starts_with("Instruction: ")),
        None => Some(line.as_str()).filter(|line| !line.starts_with("Program ")),
    })
}
