//! The node's own `eth_simulateV1`, for chains whose rules revm does not have.

use std::time::Instant;

use alloy_primitives::{Address, Bytes, Log, U64, U128, U256};
use lockgate_core::{Code, Error, Result};
use lockgate_rpc::{Call, NodeError, Reply};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Block, Engine, Execution, Replay, Run, Script, Status, TOP_UP, TRANSFER_GAS, Tracing, Tx,
};
use crate::{
    bookkeeping::Noted,
    head::Head,
    limits::{self, too_costly},
    network::Network,
    probe::{self, Query},
    trace::{self, AccountState, NodeTrace, Overrides},
};

/// A call needs room for its limit beside what earlier calls have used. Nearly every batch uses less than this.
const USUAL_GAS: u64 = 15_000_000;
/// By default geth and reth simulate no more, and reth refuses to raise a block's limit past it.
const NODE_GAS_CAP: u64 = 50_000_000;
/// The specification's code for a call that halted.
const HALTED: i64 = -32_015;

pub struct Node<'a> {
    network: &'a Network,
    head: &'a Head,
    wallet: Address,
    balance: U256,
    /// A contract's slot, and the value that it is taken to have.
    pretended: Option<(Address, U256, U256)>,
    deadline: Instant,
}

#[derive(Deserialize)]
struct SimulatedBlock {
    calls: Vec<SimulatedCall>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SimulatedCall {
    status: U64,
    #[serde(default)]
    return_data: Bytes,
    gas_used: U64,
    max_used_gas: Option<U64>,
    #[serde(default)]
    logs: Vec<Log>,
    error: Option<CallError>,
}

#[derive(Deserialize)]
struct CallError {
    #[serde(default)]
    code: i64,
    message: String,
    /// geth puts revert data here and leaves `returnData` empty.
    data: Option<Value>,
}

impl<'a> Node<'a> {
    pub fn new(
        network: &'a Network,
        head: &'a Head,
        wallet: Address,
        pretended: Option<(Address, U256, U256)>,
    ) -> Result<Self> {
        let deadline = Instant::now() + limits::NODE_WAIT;
        let node = Self { network, head, wallet, balance: U256::ZERO, pretended, deadline };
        let call = Call::new("eth_getBalance", json!([wallet, { "blockHash": head.hash }]));
        let [balance] = node.wait(network.rpc.each([call]))?;
        Ok(Self { balance: balance.read()?, ..node })
    }

    fn wait<T>(&self, replies: impl Future<Output = Result<T>>) -> Result<T> {
        let replies = lockgate_rpc::wait(tokio::time::timeout_at(self.deadline.into(), replies));
        replies.map_err(|_| self.network.rpc.unavailable("it did not finish simulating in time"))?
    }

    fn overrides(&self, script: &Script) -> Overrides {
        let balance = Some(self.balance.saturating_add(TOP_UP));
        let topped_up = script
            .topped_up
            .then(|| (self.wallet, AccountState { balance, ..AccountState::default() }));
        let mut overrides = Overrides::from_iter(topped_up);
        if let Some((contract, slot, value)) = self.pretended {
            overrides.entry(contract).or_default().storage.insert(slot.into(), value.into());
        }
        overrides
    }

    fn simulate(&self, script: &Script, probes: &[Vec<Query>]) -> Result<Vec<SimulatedCall>> {
        // The sender pays for the prober's calls, since a node that validates takes none for free.
        let [prober, sender] =
            ["prober", "sender"].map(|purpose| super::unguessable_address(self.head, purpose));
        let mut state = self.overrides(script);
        state.insert(prober, probe::prober_account());
        state.insert(sender, AccountState { balance: Some(TOP_UP), ..AccountState::default() });
        // A tip would move a balance that is being measured.
        let untipped = Block { tip: 0, ..script.block.clone() };
        // Arbitrum takes its L1 charge out of a call's gas first.
        let least_gas = if self.head.is_nitro { probe::CALL_GAS } else { 0 };
        let (mut calls, mut limits) = (vec![], vec![]);
        for index in 0..=script.txs.len() {
            let questions = probes.get(index).into_iter().flat_map(|queries| probe::calls(queries));
            for (data, gas) in questions {
                let tx = Tx { to: prober, value: U256::ZERO, data, gas: gas.max(least_gas) };
                calls.push(call(sender, &tx, &untipped));
                limits.push(tx.gas);
            }
            if let Some(tx) = script.txs.get(index) {
                calls.push(call(self.wallet, tx, &script.block));
                limits.push(tx.gas);
            }
        }
        let run = |gas_limit| {
            let header = self.header(&Block { gas_limit, ..script.block.clone() });
            let ours = json!({ "blockOverrides": header, "stateOverrides": state, "calls": calls });
            self.ask_to_simulate(&script.block, ours)
        };
        // The block's gas limit stays real unless our calls would not fit in it.
        let (all, largest) =
            (limits.iter().sum::<u64>(), limits.iter().max().map_or(0, |gas| *gas));
        let usual = script.block.gas_limit.max(all.min(largest + USUAL_GAS).min(NODE_GAS_CAP));
        let mut reply = run(usual)?;
        if usual < all && reply.error().is_some_and(is_about_gas_limits) {
            reply = run(all)?;
        }
        if let Some(refusal) = reply.error().and_then(|error| self.refusal(error)) {
            return Err(refusal);
        }
        let results = reply.read::<Vec<SimulatedBlock>>()?.pop().map(|block| block.calls);
        let results = results.filter(|results| results.len() == calls.len());
        let results =
            results.ok_or_else(|| self.network.rpc.unavailable("its simulation left out calls"))?;
        // geth lowers a call's gas to what is left of its own cap, and the step is not to blame.
        let first_error = results.iter().find_map(|result| result.error.as_ref());
        if first_error
            .is_some_and(|error| error.code == HALTED && error.message.contains("gas cap"))
        {
            return Err(too_much_for_the_node());
        }
        Ok(results)
    }

    /// A node would fill a gap in block numbers with blocks 12 seconds apart, and then find ours too early.
    fn ask_to_simulate(&self, block: &Block, ours: Value) -> Result<Reply> {
        let empty = |number: u64| {
            let time = block.timestamp - (block.number - number);
            let header = json!({ "number": U64::from(number), "time": U64::from(time) });
            json!({ "blockOverrides": header, "calls": [] })
        };
        let blocks = Vec::from_iter((self.head.next.number..block.number).map(empty).chain([ours]));
        // Without validation, nodes run with a base fee of zero.
        let request =
            json!({ "validation": true, "traceTransfers": true, "blockStateCalls": blocks });
        let call = Call::new("eth_simulateV1", json!([request, self.head.hash]));
        self.wait(self.network.rpc.optional([call])).map(|[reply]| reply)
    }

    /// The errors for which trying again would not help.
    fn refusal(&self, error: &NodeError) -> Option<Error> {
        if error.is_unsupported() {
            return Some(Code::UnsupportedChain.because(format!(
                "{} can only be simulated by its own node, which does not offer eth_simulateV1 ({}); configure one that does",
                self.network.chain(),
                error.message
            )));
        }
        if is_about_gas_limits(error) {
            return Some(too_much_for_the_node());
        }
        // The specification's codes for an invalid transaction or a limit.
        let is_invalid = (-38026..=-38010).contains(&error.code)
            || error.says(&["insufficient funds", "intrinsic gas", "floor data gas"]);
        is_invalid.then(|| {
            Code::SimulationFailed
                .at("actions", format!("the node refuses to run the batch: {}", error.message))
        })
    }

    /// Traces each step on top of the changes of those before it. A node that will not leaves the rest untraced.
    fn trace(&self, script: &Script, executions: &mut [Execution]) {
        let mut state = self.overrides(script);
        for (tx, execution) in script.txs.iter().zip(executions) {
            let [calls, diff] = trace::tracers();
            let calls = [calls, diff, trace::prestate_tracer()].map(|mut options| {
                options["stateOverrides"] = json!(state);
                options["blockOverrides"] = self.header(&script.block);
                // Besu takes no block hash here.
                let (call, block) = (call(self.wallet, tx, &script.block), self.head.number);
                Call::new("debug_traceCall", json!([call, U64::from(block), options]))
            });
            let Ok([calls, diff, prestate]) = self.wait(self.network.rpc.optional(calls)) else {
                return;
            };
            // Nor does it apply the block's overrides, and the trace of another outcome would mislead.
            let ends_alike = |traced: &NodeTrace| {
                traced.root.error.is_none() == (execution.status == Status::Success)
            };
            let Some(traced) = NodeTrace::read(&[calls, diff]).filter(ends_alike) else {
                return;
            };
            let trace = execution.trace.insert(traced.trace());
            if let Ok(prestate) = prestate.read() {
                let (chain, sent) = ((self.network.id, self.head), (self.wallet, tx.clone()));
                Replay::new(chain, script.block.clone(), sent, prestate).complete(trace);
            }
            let [_, after] = traced.diff.sides();
            for (address, changed) in after {
                let account = state.entry(address).or_default();
                account.storage.extend(changed.storage);
                (account.balance, account.nonce) =
                    (changed.balance, changed.nonce.or(account.nonce));
                account.code = changed.code.or(account.code.take());
            }
        }
    }

    /// Nodes zero whatever is left out.
    fn header(&self, block: &Block) -> Value {
        let mut header = json!({
            "number": U64::from(block.number),
            "time": U64::from(block.timestamp),
            "gasLimit": U64::from(block.gas_limit),
            "feeRecipient": block.coinbase,
        });
        // A chain with a difficulty keeps other things in that field: Arbitrum its version, BNB the milliseconds.
        if block.difficulty.is_zero() && !self.head.is_nitro {
            header["prevRandao"] = json!(block.prevrandao);
        }
        if let Some(base_fee) = block.base_fee {
            header["baseFeePerGas"] = json!(U64::from(base_fee));
        }
        header
    }
}

impl Engine for Node<'_> {
    fn run(&self, script: &Script, probes: &[Vec<Query>], tracing: Tracing) -> Result<Run> {
        let is_empty = script.txs.is_empty() && probes.iter().all(Vec::is_empty);
        let mut results =
            if is_empty { vec![] } else { self.simulate(script, probes)? }.into_iter();
        let mut run = Run::default();
        for index in 0..=script.txs.len() {
            let queries = probes.get(index).map_or(&[][..], Vec::as_slice);
            let outputs = results.by_ref().take(probe::calls(queries).count());
            run.answers.push(probe::answers(
                queries,
                outputs.map(|call| (call.status == U64::ONE).then_some(call.return_data)),
            )?);
            let Some((tx, result)) = script.txs.get(index).zip(results.next()) else { break };
            let succeeded = result.status == U64::ONE;
            run.executions.push(execution(tx, result));
            if !succeeded {
                break;
            }
        }
        super::check_batch_gas(&run.executions)?;
        if tracing == Tracing::On {
            self.trace(script, &mut run.executions);
        }
        Ok(run)
    }
}

fn is_about_gas_limits(error: &NodeError) -> bool {
    error.code == -38_015
        || error.says(&["block gas limit", "gas limit reached", "gas cap exhausted"])
}

fn too_much_for_the_node() -> Error {
    too_costly("it needs more gas than the node will simulate at once")
}

fn call(from: Address, tx: &Tx, block: &Block) -> Value {
    let mut call = json!({ "from": from, "to": tx.to, "value": tx.value, "input": tx.data, "gas": U64::from(tx.gas) });
    let price = U128::from(block.gas_price());
    if block.base_fee.is_some() {
        (call["maxFeePerGas"], call["maxPriorityFeePerGas"]) =
            (json!(price), json!(U128::from(block.tip)));
    } else {
        call["gasPrice"] = json!(price);
    }
    call
}

fn execution(tx: &Tx, result: SimulatedCall) -> Execution {
    let gas_used = result.gas_used.to::<u64>();
    let revert_data =
        result.error.as_ref().and_then(|error| Bytes::deserialize(error.data.as_ref()?).ok());
    let output =
        revert_data.filter(|_| result.return_data.is_empty()).unwrap_or(result.return_data);
    // anvil words every failure alike, and a halt takes all the gas that code may use.
    let has_halted = gas_used >= tx.gas.min(crate::profile::OSAKA_GAS_CAP) && output.is_empty();
    let status = match result.error {
        _ if result.status == U64::ONE => Status::Success,
        Some(error) if has_halted => Status::Halt(format!(
            "it used all of its gas ({})",
            lockgate_core::text::inert(&error.message, 100)
        )),
        _ => Status::Revert,
    };
    let mut logs = result.logs;
    let noted = Noted::take_from(&mut logs);
    // A refund is at most a fifth of the gas spent, and a plain transfer gets none.
    let most_spent =
        if gas_used == TRANSFER_GAS { gas_used } else { gas_used.saturating_add(gas_used / 4) };
    let gas_spent = result.max_used_gas.map_or(most_spent, |spent| spent.to());
    Execution { status, output, gas_used, gas_spent, logs, noted, trace: None }
}
