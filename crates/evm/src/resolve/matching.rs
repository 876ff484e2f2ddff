//! Whether a transaction carries the legs that it was reported for: directly, or inside a smart account's batch.

use alloy_primitives::{Address, U256};
use lockgate_core::{action::Baseline, build::EvmTransaction, enforcement::ASSERTIONS};

use super::{Receipt, Transaction};
use crate::{abi::Decoder, evidence::silent_failure, smart::assertions, trace::Frame};

/// What a mined transaction did for one leg.
#[derive(Debug, Clone)]
pub enum Carried {
    Succeeded,
    Reverted(String),
    /// It stands, and the contract says that it failed.
    Failed(String),
    No(String),
}

fn is_call(leg: &EvmTransaction, to: Option<Address>, value: U256, input: &[u8]) -> bool {
    to == leg.to.evm() && value == leg.value.0 && input == &leg.data[..]
}

pub fn is_direct(wallet: Address, leg: &EvmTransaction, tx: &Transaction) -> bool {
    tx.from == Some(wallet) && is_call(leg, tx.to, tx.value, tx.input())
}

/// Why the transaction is not the leg itself.
pub fn difference(wallet: Address, leg: &EvmTransaction, tx: &Transaction) -> String {
    match () {
        () if let Some(from) = tx.from.filter(|from| *from != wallet) => {
            format!("it is from {from}, not from the wallet")
        }
        () if tx.to != leg.to.evm() => format!("it is not addressed to {}", leg.to),
        () if tx.value != leg.value.0 => format!("its value is {}, not {}", tx.value, leg.value),
        () if tx.input() != &leg.data[..] => "its calldata is not what was simulated".to_owned(),
        () => "it already stands for another leg".to_owned(),
    }
}

/// Why the transaction is too old to be the answer to the request.
pub fn predates(
    wallet: Address,
    baseline: &Baseline,
    tx: &Transaction,
    receipt: Option<&Receipt>,
) -> Option<String> {
    let is_older = match baseline.place.map(|place| place.0).filter(|_| tx.from == Some(wallet)) {
        Some(nonce) => {
            tx.nonce.to::<u64>() < nonce || baseline.earlier_ids.contains(&tx.hash.to_string())
        }
        None => receipt.is_some_and(|receipt| receipt.block_number.to::<u64>() <= baseline.block),
    };
    is_older.then(|| "it, or its nonce, is older than this Action".to_owned())
}

/// Whether the calldata holds each leg's target and data. That is a reason to wait, never a proof.
pub fn may_hold(legs: &[&EvmTransaction], tx: &Transaction) -> bool {
    let holds = |part: &[u8]| {
        part.is_empty() || tx.input().windows(part.len()).any(|window| window == part)
    };
    legs.iter().all(|leg| leg.to.evm().is_some_and(|to| holds(&to[..])) && holds(&leg.data))
}

fn revert_reason(frame: &Frame) -> String {
    match frame.output.as_ref().filter(|output| !output.is_empty()) {
        Some(output) => format!("it reverted: {}", Decoder::new(&[]).revert(output)),
        None => "it reverted".to_owned(),
    }
}

/// For the reason of a revert, or because a token that logged nothing may have returned false.
pub fn needs_trace(leg: &EvmTransaction, receipt: &Receipt) -> bool {
    let has_logged = receipt.logs.iter().any(|log| Some(log.address) == leg.to.evm());
    receipt.status.is_zero() || silent_failure::may_return_false(&leg.data) && !has_logged
}

pub fn direct(leg: &EvmTransaction, receipt: &Receipt, trace: Option<&Frame>) -> Carried {
    if receipt.status.is_zero() {
        return Carried::Reverted(trace.map_or_else(|| "it reverted".to_owned(), revert_reason));
    }
    let output = trace.and_then(|root| root.output.clone()).unwrap_or_default();
    by_its_word(leg, &output, receipt)
}

fn by_its_word(leg: &EvmTransaction, output: &[u8], receipt: &Receipt) -> Carried {
    let failure =
        leg.to.evm().and_then(|to| silent_failure::reason(to, &leg.data, output, &receipt.logs));
    failure.map_or(Carried::Succeeded, Carried::Failed)
}

/// Finds the legs, in order, among the calls that the wallet made inside the transaction.
pub fn batched(
    wallet: Address,
    legs: &[&EvmTransaction],
    tx: &Transaction,
    receipt: &Receipt,
    root: &Frame,
) -> Vec<Carried> {
    let frames = root.flattened();
    let own: Vec<_> = frames
        .iter()
        .skip(1)
        .filter(|(frame, _)| frame.kind == "CALL" && frame.from == wallet)
        .collect();
    let is_cut_short = may_hold(legs, tx) && frames.iter().any(|(_, stands)| !stands);
    let mut checks =
        own.iter().filter(|(frame, _)| frame.to == Some(ASSERTIONS) && frame.error.is_some());
    let stopped = checks.find_map(|(frame, _)| assertions::refusal_in(frame.output.as_ref()?));
    let mut next = 0;
    let find = |leg: &&EvmTransaction| {
        let is_leg =
            |frame: &Frame| is_call(leg, frame.to, frame.value.unwrap_or_default(), &frame.input);
        let position = |must_stand: bool| {
            own[next..].iter().position(|(frame, stands)| is_leg(frame) && (*stands || !must_stand))
        };
        let Some(found) = position(true).or_else(|| position(false)) else {
            return match is_cut_short {
                true => {
                    Carried::Reverted("the wallet's batch reverted before this call".to_owned())
                }
                false => Carried::No(
                    "the wallet's batch does not make this exact call in this order".to_owned(),
                ),
            };
        };
        let (frame, stands) = own[next + found];
        next += found + 1;
        match frame.output.as_deref().map_or(&[][..], |output| output) {
            _ if frame.error.is_some() => Carried::Reverted(revert_reason(frame)),
            _ if !stands => Carried::Reverted(match &stopped {
                Some(refusal) => format!("the wallet's batch reverted, as {refusal}"),
                None => "the wallet's batch reverted".to_owned(),
            }),
            output => by_its_word(leg, output, receipt),
        }
    };
    legs.iter().map(find).collect()
}
