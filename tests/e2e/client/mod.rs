//! The command line as a client of the API.

mod checks;
mod evm;
mod files;
mod once;
mod owner;
mod pay;
pub mod shell;
mod solana;
mod terminal;

pub use shell::Shell;

use crate::harness::*;

/// How many transactions of the wallet the node has mined or holds.
fn sent(evm: &Evm) -> u64 {
    evm.node.rpc("eth_getTransactionCount", json!([evm.me(), "pending"])).amount().to()
}

fn pay(payee: Address) -> String {
    format!("evm_transfer to={payee} amount=1")
}

/// With each run of spaces and line breaks as one space.
fn unwrapped(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn assert_in_order(text: &str, parts: &[&str]) {
    let whole = unwrapped(text);
    parts.iter().fold(whole.as_str(), |rest, part| {
        rest.split_once(part).unwrap_or_else(|| panic!("no `{part}` at its place in:\n{text}")).1
    });
}
