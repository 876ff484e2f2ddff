//! The two ways to run a batch: revm in process, or the node's `eth_simulateV1`. The same evidence code reads both.

mod local;
mod node;
mod replay;

use std::{
    hash::{BuildHasher, RandomState},
    sync::LazyLock,
};

use alloy_primitives::{Address, B256, Bytes, Log, U256, keccak256};
use lockgate_core::{Amount, Result, call};

pub use local::Local;
pub use node::Node;
pub use replay::Replay;

use crate::{
    bookkeeping::Noted,
    head::Head,
    limits::{BATCH_GAS, too_costly},
    probe::{Answer, Moment, Query, Source},
    trace::Trace,
};

/// Added to the wallet's balance so that a run can find the gas it needs before we ask what it can afford.
pub const TOP_UP: U256 = U256::from_limbs([0, 1 << 32, 0, 0]);

/// What a payment to an account without code costs, unless it opens that account under Amsterdam.
pub const TRANSFER_GAS: u64 = 21_000;

/// The block that a batch runs in.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Block {
    pub number: u64,
    /// From Amsterdam on.
    pub slot: u64,
    pub timestamp: u64,
    pub coinbase: Address,
    pub prevrandao: B256,
    pub difficulty: U256,
    pub gas_limit: u64,
    /// `None` on a chain without EIP-1559, where the tip is the whole gas price.
    pub base_fee: Option<u64>,
    pub tip: u128,
    /// `None` is the least that it can be. No header tells the next one without the chain's schedule.
    pub blob_fee: Option<u128>,
}

/// A transaction from the wallet.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Tx {
    pub to: Address,
    pub value: U256,
    pub data: Bytes,
    pub gas: u64,
}

/// Transactions in order, on the head's state.
#[derive(Debug, Clone)]
pub struct Script {
    pub block: Block,
    pub txs: Vec<Tx>,
    pub topped_up: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tracing {
    /// Only where it costs no round trip.
    IfCheap,
    On,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Status {
    Success,
    Revert,
    Halt(String),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Execution {
    pub status: Status,
    pub output: Bytes,
    pub gas_used: u64,
    /// Before refunds: the limit must cover this.
    pub gas_spent: u64,
    pub logs: Vec<Log>,
    pub noted: Noted,
    pub trace: Option<Trace>,
}

#[derive(Debug, Default)]
pub struct Run {
    /// Ends with the first that did not succeed.
    pub executions: Vec<Execution>,
    /// For the moment before each execution, and after the last if it succeeded.
    pub answers: Vec<Vec<Answer>>,
}

pub trait Engine {
    /// `probes[i]` is asked before transaction `i`, and the one past the end after the last.
    fn run(&self, script: &Script, probes: &[Vec<Query>], tracing: Tracing) -> Result<Run>;

    /// `None` from an engine that must run the script again for each round of questions.
    fn witness(&self, _: &Script) -> Result<Option<Box<dyn Witness + '_>>> {
        Ok(None)
    }
}

/// The state between a script's transactions, which answers each question as it is put.
pub trait Witness {
    /// After so many transactions.
    fn at(&self, moment: usize) -> &dyn Moment;

    fn source(&self, moment: usize) -> &dyn Source;

    /// An error means that the questions cost too much, and no answer may be used.
    fn verdict(&self) -> Result<()>;
}

impl Block {
    pub fn gas_price(&self) -> u128 {
        u128::from(self.base_fee.unwrap_or(0)).saturating_add(self.tip)
    }

    pub fn cost(&self, gas: u64) -> U256 {
        U256::from(gas) * U256::from(self.gas_price())
    }
}

impl Tx {
    /// Whether it has the form of a payment, or of a standard transfer or approval.
    pub fn is_plain(&self, wallet: Address) -> bool {
        call::plain_asset(wallet.into(), self.to.into(), Amount(self.value), &self.data).is_some()
    }
}

impl Execution {
    /// Equal gas and equal logs: as far as a receipt shows, the same thing happened.
    pub fn is_like(&self, other: &Self) -> bool {
        (&self.status, self.gas_used, &self.logs) == (&other.status, other.gas_used, &other.logs)
    }
}

/// An address for an account that only simulation has. A contract that could know it in advance
/// could look there, and behave well only while it is watched.
fn unguessable_address(head: &Head, purpose: &str) -> Address {
    static SECRET: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    Address::from_word(keccak256(SECRET.hash_one((head.hash, purpose)).to_be_bytes()))
}

fn check_batch_gas(executions: &[Execution]) -> Result<()> {
    if executions.iter().map(|execution| execution.gas_used).sum::<u64>() > BATCH_GAS {
        return Err(too_costly(format!("it uses more than {BATCH_GAS} gas")));
    }
    Ok(())
}
