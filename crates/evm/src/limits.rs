//! Bounds on what one EVM simulation or tool call may cost. `docs/configuration.md` lists those that users meet.

use std::time::Duration;

use lockgate_core::{Code, Error};

/// geth's pool takes a signed transaction of 128 KiB, and its other fields need room.
pub const CALLDATA_BYTES: usize = (128 << 10) - 512;
/// The gas limit times the highest fee of a transaction that we send: one coin, geth's default `rpc.txfeecap`.
pub const FEE_WEI: u64 = 10_u64.pow(18);
/// Functions and errors in one action's `abi`.
pub const ABI_ITEMS: usize = 512;
/// Gas that the steps on one chain may use together.
pub const BATCH_GAS: u64 = 120_000_000;
/// Accounts and slots that one simulation may fetch.
pub const FETCHES: usize = 10_000;
/// Each read that depends on the one before can cost a round trip.
pub const FETCH_ROUNDS: usize = 64;
/// State-changing calls in one step.
pub const CALLS: usize = 20_000;
/// Balances, allowances and the like that are read before or after one step.
pub const PROBES: usize = 8_192;
/// Each answer can raise new questions: a standard, then its ids, then their labels.
pub const PROBE_ROUNDS: usize = 8;
/// A wallet's transactions that may wait to be mined before another is signed. geth guarantees room for 16.
pub const UNMINED: usize = 15;
/// Of one simulation's own computing.
pub const DEADLINE: Duration = Duration::from_secs(20);
/// Of one simulation's waiting for a node that keeps answering, as a free plan slowly does.
pub const NODE_WAIT: Duration = Duration::from_secs(120);

/// Tokens in one read of holdings.
pub const HOLDINGS: usize = 64;
/// Of a call's result, or of an ABI, in a tool's answer.
pub const RETURN_BYTES: usize = 64 << 10;
/// Of an answer from Sourcify or from Safe's service.
pub const SERVICE_BYTES: usize = 2 << 20;
pub const SERVICE_TIMEOUT: Duration = Duration::from_secs(10);

/// For the calldata that carries a whole batch.
pub fn require_sendable(calldata: &[u8]) -> Result<(), Error> {
    let cause = format!(
        "as one batch they have {} bytes, and a node takes {CALLDATA_BYTES}; split them",
        calldata.len()
    );
    (calldata.len() <= CALLDATA_BYTES)
        .then_some(())
        .ok_or_else(|| Code::TooLarge.at("actions", cause))
}

/// The refusal of a batch that we could not find out about. It is not a failed simulation.
pub fn too_costly(cause: impl std::fmt::Display) -> Error {
    Code::TooLarge.at(
        "actions",
        format!("the batch cannot be simulated: {cause}; split it into smaller ones"),
    )
}
