//! The node's own `simulateTransaction`: the engine for what LiteSVM cannot load, and a second opinion at commit.

use lockgate_core::{
    Code, Result,
    svm::{Base64, Commitment},
    text,
};
use lockgate_rpc::{Call, Reply};
use serde::Deserialize;
use serde_json::{Value, json};
use solana_address::Address as Key;
use solana_transaction_error::TransactionError;

use super::{Engine, Execution, Planned, failure};
use crate::{
    accounts::{self, Accounts, NodeAccount},
    assemble::{Assembled, Draft},
    cluster::{InContext, Network, confirmed},
    wire,
};

/// Accounts before and after come from two calls, which must be of one slot. Some nodes simulate on their newest
/// slot whatever they are asked, so every other try reads the accounts there.
const READS: [Commitment; 2] = [Commitment::Confirmed, Commitment::Processed];
const TRIES: usize = 6;

pub struct Node<'a>(pub &'a Network);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Simulated {
    err: Option<Value>,
    logs: Option<Vec<String>>,
    accounts: Option<Vec<Option<NodeAccount>>>,
    units_consumed: Option<u64>,
    fee: Option<u64>,
    replacement_blockhash: Option<Replacement>,
}

#[derive(Deserialize)]
struct Replacement {
    blockhash: String,
}

fn call(transaction: &Assembled, replace_blockhash: bool, watched: &[Key]) -> Call {
    let addresses: Vec<_> = watched.iter().map(Key::to_string).collect();
    let options = json!({
        "encoding": "base64",
        "commitment": "confirmed",
        "sigVerify": false,
        "replaceRecentBlockhash": replace_blockhash,
        "accounts": { "encoding": "base64", "addresses": addresses },
    });
    Call::new(
        "simulateTransaction",
        json!([Base64(wire::encode(&transaction.transaction)), options]),
    )
}

fn read(reply: &Reply) -> Result<InContext<Simulated>> {
    // "Invalid params" is about the transaction, such as a version that the node lacks. Asking again would not help.
    match reply.error().filter(|error| error.code == -32602) {
        Some(error) => Err(Code::SimulationFailed.at(
            "transaction",
            format!("the node refuses it: {}", text::inert(&error.message, 200)),
        )),
        None => reply.read(),
    }
}

impl Simulated {
    /// An error newer than our library is still a failure.
    fn failure(&self, transaction: &Assembled) -> Option<String> {
        let (error, logs) = (self.err.as_ref()?, self.logs.as_deref().unwrap_or_default());
        Some(match TransactionError::deserialize(error) {
            Ok(error) => {
                failure::describe(&error, &transaction.accounts, &transaction.instructions, logs)
            }
            Err(_) => format!("the node fails it with {}", text::inert(&error.to_string(), 200)),
        })
    }
}

impl Node<'_> {
    async fn simulate(&self, transaction: &Assembled) -> Result<Execution> {
        let (network, writable) = (self.0, transaction.writable().collect::<Vec<_>>());
        let simulation =
            call(transaction, !transaction.transaction.uses_durable_nonce(), &writable);
        for commitment in READS.into_iter().cycle().take(TRIES) {
            let mut calls = accounts::calls_at(commitment, &writable, None);
            calls.push(simulation.clone());
            let mut replies = network.rpc.batch(&calls).await?.into_iter();
            let (before, slots) = accounts::read(network, &writable, &mut replies)?;
            let Some(reply) = replies.next() else { break };
            let InContext { context, value: simulated } = read(&reply)?;
            let (logs, compute_units) =
                (simulated.logs.clone().unwrap_or_default(), simulated.units_consumed.unwrap_or(0));
            if let Some(reason) = simulated.failure(transaction) {
                return Ok(Execution {
                    error: Some(reason),
                    logs,
                    compute_units,
                    fee: 0,
                    before: Accounts::new(),
                    after: Accounts::new(),
                });
            }
            if slots.iter().all(|slot| *slot == context.slot) {
                let fee = self.fee(transaction, &simulated).await?;
                let after = simulated.accounts.filter(|after| {
                    after.len() == writable.len() && simulated.units_consumed.is_some()
                });
                let after = after
                    .ok_or_else(|| network.rpc.unavailable("its simulation left out accounts"))?;
                let after = writable
                    .into_iter()
                    .zip(after.into_iter().map(|account| account?.into_account()))
                    .collect();
                return Ok(Execution { error: None, logs, compute_units, fee, before, after });
            }
        }
        Err(network.rpc.unavailable("it would not simulate at the slot whose accounts it gave"))
    }

    /// Older nodes do not say what a simulation charged.
    async fn fee(&self, transaction: &Assembled, simulated: &Simulated) -> Result<u64> {
        if let Some(fee) = simulated.fee {
            return Ok(fee);
        }
        let mut message = transaction.transaction.message.clone();
        if let Some(blockhash) = simulated
            .replacement_blockhash
            .as_ref()
            .and_then(|replacement| replacement.blockhash.parse().ok())
        {
            message.set_recent_blockhash(blockhash);
        }
        Ok(self
            .0
            .rpc
            .call::<InContext<u64>>(
                "getFeeForMessage",
                json!([Base64(message.serialize()), confirmed()]),
            )
            .await?
            .value)
    }
}

impl Engine for Node<'_> {
    fn run(&mut self, transaction: &Assembled, _keep: bool) -> Result<Execution> {
        lockgate_rpc::wait(self.simulate(transaction))
    }
}

/// Turns an execution that passed into a failure if the node would fail it, its preserved blockhash included.
pub fn confirm(
    network: &Network,
    step: &Planned,
    transaction: &Assembled,
    execution: &mut Execution,
) -> Result<()> {
    let is_preserved =
        matches!(&step.draft, Draft::Complete(complete) if complete.preserve_blockhash);
    let [reply] = lockgate_rpc::wait(network.rpc.each([call(transaction, !is_preserved, &[])]))?;
    let simulated = read(&reply)?.value;
    if let Some(reason) = simulated.failure(transaction) {
        (execution.error, execution.logs) = (Some(reason), simulated.logs.unwrap_or_default());
        (execution.before, execution.after) = Default::default();
    }
    Ok(())
}
