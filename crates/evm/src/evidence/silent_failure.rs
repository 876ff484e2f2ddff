//! Calls that fail under a receipt that says they succeeded. Any contract can log anything, so a log counts only
//! from the contract that was called, and only for a function that reports its failures that way.

use alloy_primitives::{Address, Log, hex};
use alloy_sol_types::{SolCall, SolEvent};

use crate::abi::interfaces::{CToken, EntryPoint, Erc20, Safe};

const EXEC_TRANSACTION: [u8; 4] = hex!("6a761202");
/// With and without return data.
const EXEC_FROM_MODULE: [[u8; 4]; 2] = [hex!("468721a7"), hex!("5229073f")];
/// `handleOps` and `handleAggregatedOps`, of version 0.6 and of the later ones.
const HANDLE_OPS: [[u8; 4]; 4] =
    [hex!("1fad948c"), hex!("4b1d7cf5"), hex!("765e827f"), hex!("dbed18e0")];
/// Compound's functions that return an error's number.
const RETURN_A_CODE: [[u8; 4]; 8] = [
    CToken::mintCall::SELECTOR,
    CToken::redeemCall::SELECTOR,
    CToken::redeemUnderlyingCall::SELECTOR,
    CToken::borrowCall::SELECTOR,
    CToken::repayBorrowCall::SELECTOR,
    CToken::repayBorrowBehalfCall::SELECTOR,
    CToken::liquidateBorrowCall::SELECTOR,
    CToken::exitMarketCall::SELECTOR,
];

pub fn may_return_false(input: &[u8]) -> bool {
    let reports = [
        Erc20::transferCall::SELECTOR,
        Erc20::transferFromCall::SELECTOR,
        Erc20::approveCall::SELECTOR,
    ];
    reports.iter().any(|selector| input.starts_with(selector))
}

/// Why a call that did not revert failed all the same. A token that returns nothing has not failed.
pub fn reason(to: Address, input: &[u8], output: &[u8], logs: &[Log]) -> Option<String> {
    if may_return_false(input) && output == [0; 32] {
        return Some("the token returned false".to_owned());
    }
    let (selector, mut own) = (input.first_chunk()?, logs.iter().filter(|log| log.address == to));
    // What the inner call made the same contract log comes first.
    let last = own.clone().next_back()?;
    let ends_with = |event| last.topics().first() == Some(&event);
    if *selector == EXEC_TRANSACTION && ends_with(Safe::ExecutionFailure::SIGNATURE_HASH)
        || EXEC_FROM_MODULE.contains(selector)
            && ends_with(Safe::ExecutionFromModuleFailure::SIGNATURE_HASH)
    {
        return Some(format!("the inner call of the Safe {to} failed (ExecutionFailure)"));
    }
    if RETURN_A_CODE.contains(selector) {
        let failure =
            CToken::Failure::decode_log(last).ok().filter(|failure| !failure.error.is_zero())?;
        return Some(format!("the market returned the error {} (Failure)", failure.error));
    }
    let failed = own.find_map(|log| {
        EntryPoint::UserOperationEvent::decode_log(log).ok().filter(|operation| !operation.success)
    });
    let failed = failed.filter(|_| HANDLE_OPS.contains(selector))?;
    Some(format!("the user operation of {} failed", failed.sender))
}
