//! Calls that fail under a receipt that says they succeeded.

use alloy_primitives::Log;
use alloy_sol_types::{SolCall, SolEvent};

use crate::abi::interfaces::{EntryPoint, Erc20, Safe};

pub fn may_return_false(input: &[u8]) -> bool {
    let reports = [
        Erc20::transferCall::SELECTOR,
        Erc20::transferFromCall::SELECTOR,
        Erc20::approveCall::SELECTOR,
    ];
    reports.iter().any(|selector| input.starts_with(selector))
}

/// Why a call that did not revert failed all the same. A token that returns nothing has not failed.
pub fn reason(input: &[u8], output: &[u8], logs: &[Log]) -> Option<String> {
    if may_return_false(input) && output == [0; 32] {
        return Some("the token returned false".to_owned());
    }
    logs.iter().find_map(|log| match *log.topics().first()? {
        Safe::ExecutionFailure::SIGNATURE_HASH
        | Safe::ExecutionFromModuleFailure::SIGNATURE_HASH => {
            Some(format!("the inner call of the Safe {} failed (ExecutionFailure)", log.address))
        }
        _ => None,
    })
}

/// Whether the logs tell of an ERC-4337 operation that failed. A bundle may hold other people's too.
pub fn failed_user_operation(logs: &[Log]) -> Option<String> {
    let mut operations =
        logs.iter().filter_map(|log| EntryPoint::UserOperationEvent::decode_log(log).ok());
    operations
        .find(|operation| !operation.success)
        .map(|operation| format!("the user operation of {} failed", operation.sender))
}
