//! The node's own `eth_simulateV1`, for chains whose rules revm does not have.

use std::time::Instant;

use alloy_primitives::{Address, Bytes, Log, U64, U128, U256, address};
use lockgate_core::{Code, Result};
use lockgate_rpc::{Call, Reply};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Block, Engine, Execution, Run, Script, Status, TOP_UP, Tracing, Tx};
use crate::{
    head::Head,
    network::Network,
    probe::{self, PROBER_CODE, Query},
    trace::{self, AccountState, NodeTrace, Overrides},
};

/// Where `traceTransfers` says that movements of the native coin were logged.
const TRANSFER_TRACER: Address = address!("0xeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeee");

pub struct Node<'a> {
    network: &'a Network,
    head: &'a Head,
    wallet: Address,
    balance: U256,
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
    message: String,
    /// geth puts revert data here and leaves `returnData` empty.
    data: Option<Value>,
}

impl<'a> Node<'a> {
    pub fn new(
        network: &'a Network,
        head: &'a Head,
        wallet: Address,
        deadline: Instant,
    ) -> Result<Self> {
        let node = Self { network, head, wallet, balance: U256::ZERO, deadline };
        let [balance] =
            node.ask([Call::new("eth_getBalance", json!([wallet, { "blockHash": head.hash }]))])?;
        Ok(Self { balance: balance.read()?, ..node })
    }

    fn ask<const N: usize>(&self, calls: [Call; N]) -> Result<[Reply; N]> {
        let rpc = &self.network.rpc;
        let replies =
            lockgate_rpc::wait(tokio::time::timeout_at(self.deadline.into(), rpc.each(calls)));
        replies.map_err(|_| rpc.unavailable("it did not finish simulating in time"))?
    }

    fn wallet_override(&self, script: &Script) -> Overrides {
        let balance = Some(self.balance.saturating_add(TOP_UP));
        script
            .topped_up
            .then(|| (self.wallet, AccountState { balance, ..AccountState::default() }))
            .into_iter()
            .collect()
    }

    fn simulate(&self, script: &Script, probes: &[Vec<Query>]) -> Result<Vec<SimulatedCall>> {
        let block = &script.block;
        // The sender pays for the prober's calls, since a node that validates takes none for free.
        let [prober, sender] =
            ["prober", "sender"].map(|purpose| super::unguessable_address(self.head, purpose));
        let (mut calls, mut largest_probe) = (vec![], 0);
        for index in 0..=script.txs.len() {
            for (data, gas) in
                probes.get(index).into_iter().flat_map(|queries| probe::calls(queries))
            {
                calls.push(call(sender, &Tx { to: prober, value: U256::ZERO, data, gas }, block));
                largest_probe = largest_probe.max(gas);
            }
            calls.extend(script.txs.get(index).map(|tx| call(self.wallet, tx, block)));
        }
        // The block's gas limit stays real unless our own calls would not fit in it.
        let probing = largest_probe + 30_000 * probes.iter().map(Vec::len).sum::<usize>() as u64;
        let gas_limit =
            block.gas_limit.max(script.txs.iter().map(|tx| tx.gas).sum::<u64>() + probing);
        let mut state = self.wallet_override(script);
        state.insert(
            prober,
            AccountState { code: Some(Bytes::from_static(PROBER_CODE)), ..AccountState::default() },
        );
        state.insert(sender, AccountState { balance: Some(TOP_UP), ..AccountState::default() });
        let count = calls.len();
        let request = json!({
            // Without validation, nodes run with a base fee of zero.
            "validation": true,
            "traceTransfers": true,
            "blockStateCalls": [{ "blockOverrides": header(&Block { gas_limit, ..block.clone() }), "stateOverrides": state, "calls": calls }],
        });
        let [reply] = self.ask([Call::new("eth_simulateV1", json!([request, self.head.hash]))])?;
        match reply.error() {
            Some(error) if error.is_unsupported() => {
                let chain = self.network.chain();
                return Err(Code::UnsupportedChain.because(format!(
                    "{chain} can only be simulated by its own node, which does not offer eth_simulateV1; configure one that does"
                )));
            }
            // The specification's codes for an invalid transaction or a limit: trying again would not help.
            Some(error)
                if (-38026..=-38010).contains(&error.code)
                    || error.says(&["insufficient funds", "intrinsic gas"]) =>
            {
                return Err(Code::SimulationFailed.at(
                    "actions",
                    format!("the node refuses to run the batch: {}", error.message),
                ));
            }
            _ => {}
        }
        // A node fills a gap in block numbers with empty blocks, so ours is the last.
        let calls = reply
            .read::<Vec<SimulatedBlock>>()?
            .pop()
            .map(|block| block.calls)
            .filter(|calls| calls.len() == count);
        calls.ok_or_else(|| self.network.rpc.unavailable("its simulation left out calls"))
    }

    /// Traces each step on top of the changes of those before it. A node that will not leaves the rest untraced.
    fn trace(&self, script: &Script, executions: &mut [Execution]) -> Result<()> {
        let mut state = self.wallet_override(script);
        for (tx, execution) in script.txs.iter().zip(executions) {
            let calls = trace::tracers().map(|mut options| {
                options["stateOverrides"] = json!(state);
                options["blockOverrides"] = header(&script.block);
                Call::new(
                    "debug_traceCall",
                    json!([call(self.wallet, tx, &script.block), self.head.hash, options]),
                )
            });
            let Some(traced) = NodeTrace::read(&self.ask(calls)?) else { break };
            execution.trace = Some(traced.trace());
            let [_, after] = traced.diff.sides();
            for (address, changed) in after {
                let account = state.entry(address).or_default();
                account.storage.extend(changed.storage);
                (account.balance, account.nonce) =
                    (changed.balance, changed.nonce.or(account.nonce));
                account.code = changed.code.or(account.code.take());
            }
        }
        Ok(())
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
            self.trace(script, &mut run.executions)?;
        }
        Ok(run)
    }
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

/// Nodes zero whatever is left out.
fn header(block: &Block) -> Value {
    let mut header = json!({
        "number": U64::from(block.number),
        "time": U64::from(block.timestamp),
        "gasLimit": U64::from(block.gas_limit),
        "feeRecipient": block.coinbase,
        "prevRandao": block.prevrandao,
    });
    if let Some(base_fee) = block.base_fee {
        header["baseFeePerGas"] = json!(U64::from(base_fee));
    }
    header
}

fn execution(tx: &Tx, result: SimulatedCall) -> Execution {
    let gas_used = result.gas_used.to::<u64>();
    let revert_data =
        result.error.as_ref().and_then(|error| Bytes::deserialize(error.data.as_ref()?).ok());
    let output =
        revert_data.filter(|_| result.return_data.is_empty()).unwrap_or(result.return_data);
    let status = match result.error {
        _ if result.status == U64::ONE => Status::Success,
        // Only a halt uses all of its gas, and anvil words every failure alike.
        Some(error) if gas_used >= tx.gas && output.is_empty() => Status::Halt(format!(
            "it used all of its gas ({})",
            lockgate_core::text::inert(&error.message, 100)
        )),
        _ => Status::Revert,
    };
    let (transfers, logs): (Vec<_>, _) =
        result.logs.into_iter().partition(|log| log.address == TRANSFER_TRACER);
    let paid = transfers
        .iter()
        .flat_map(|log| log.topics().iter().skip(1))
        .map(|party| Address::from_word(*party))
        .collect();
    // A refund is at most a fifth of the gas spent, and a plain transfer gets none.
    let most_spent =
        if gas_used == 21_000 { gas_used } else { gas_used.saturating_add(gas_used / 4) };
    let gas_spent = result.max_used_gas.map_or(most_spent, |spent| spent.to());
    Execution { status, output, gas_used, gas_spent, logs, paid, trace: None }
}
