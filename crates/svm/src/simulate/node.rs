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
    accounts::{self, Accounts, NodeAccount, Query},
    assemble::{Assembled, Draft},
    blockhash::SLOTS_AHEAD,
    cluster::{InContext, Network, confirmed},
    evidence::Deed,
    snapshot::Snapshot,
    wire,
};

/// Accounts before and after come from different calls, which must be of one state. Some nodes simulate on their
/// newest slot whatever they are asked, so every other try reads the accounts there.
const READS: [Commitment; 2] = [Commitment::Confirmed, Commitment::Processed];
const TRIES: usize = 6;

#[derive(Clone, Copy)]
pub struct Node<'a> {
    pub network: &'a Network,
    /// A verdict from before this slot is a lagging node's, and counts for nothing.
    pub floor: u64,
    /// The slot at which a node passed the transaction for its commit, if it has one.
    pub committed_at: Option<u64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Simulated {
    err: Option<Value>,
    logs: Option<Vec<String>>,
    accounts: Option<Vec<Option<NodeAccount>>>,
    units_consumed: Option<u64>,
    fee: Option<u64>,
    replacement_blockhash: Option<Replacement>,
    inner_instructions: Option<Vec<Inner>>,
}

#[derive(Deserialize)]
struct Inner {
    index: usize,
    instructions: Vec<Value>,
}

#[derive(Deserialize)]
struct Replacement {
    blockhash: String,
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
    fn call(&self, transaction: &Assembled, replace_blockhash: bool, watched: &[Key]) -> Call {
        let addresses: Vec<_> = watched.iter().map(Key::to_string).collect();
        let options = json!({
            "encoding": "base64",
            "commitment": "confirmed",
            "minContextSlot": self.floor,
            "sigVerify": false,
            "innerInstructions": !watched.is_empty(),
            "replaceRecentBlockhash": replace_blockhash,
            "accounts": { "encoding": "base64", "addresses": addresses },
        });
        Call::new(
            "simulateTransaction",
            json!([Base64(wire::encode(&transaction.transaction)), options]),
        )
    }

    /// The verdict, unless it tells of the node and not of the transaction.
    fn read(&self, reply: &Reply, replace_blockhash: bool) -> Result<InContext<Simulated>> {
        // "Invalid params" is about the transaction, such as a version that the node lacks. Asking again would not help,
        // unless a node has passed it before.
        if let Some(error) =
            reply.error().filter(|error| error.code == -32602 && self.committed_at.is_none())
        {
            let cause = format!("the node refuses it: {}", text::inert(&error.message, 200));
            return Err(Code::SimulationFailed.at("transaction", cause));
        }
        let verdict: InContext<Simulated> = reply.read()?;
        self.network.require_reached(verdict.context.slot, self.floor)?;
        let lacks_blockhash = verdict.value.err == Some(json!("BlockhashNotFound"));
        let may_be_too_new =
            self.committed_at.is_some_and(|slot| verdict.context.slot < slot + SLOTS_AHEAD);
        if lacks_blockhash && (replace_blockhash || may_be_too_new) {
            return Err(self.network.rpc.unavailable("it has yet to see the blockhash"));
        }
        match verdict.value.err.as_ref().filter(|error| failure::is_the_nodes(error)) {
            Some(error) => {
                let error = text::inert(&error.to_string(), 100);
                Err(self.network.rpc.unavailable(format!("it answers a simulation with {error}")))
            }
            None => Ok(verdict),
        }
    }

    async fn simulate(&self, transaction: &Assembled) -> Result<Execution> {
        let (network, writable) = (self.network, transaction.writable().collect::<Vec<_>>());
        let replace_blockhash = !transaction.transaction.uses_durable_nonce();
        let simulation = [self.call(transaction, replace_blockhash, &writable)];
        let (mut snapshots, mut verdicts) = (READS.map(|_| Snapshot::default()), vec![]);
        for turn in (0..READS.len()).cycle().take(TRIES) {
            let (before, query) = (&mut snapshots[turn], Query::whole(&writable).at(READS[turn]));
            let ([read], replies) =
                accounts::read(network, self.floor, [query], &simulation).await?;
            before.note(read);
            let Some(reply) = replies.first() else { break };
            let verdict = self.read(reply, replace_blockhash)?;
            if let Some(reason) = verdict.value.failure(transaction) {
                return Ok(Execution {
                    error: Some(reason),
                    logs: verdict.value.logs.unwrap_or_default(),
                    compute_units: verdict.value.units_consumed.unwrap_or(0),
                    ..Execution::default()
                });
            }
            verdicts.push(verdict);
            if let Some(at) = verdicts.iter().rposition(|one| before.holds_at(one.context.slot)) {
                let simulated = verdicts.swap_remove(at).value;
                return self
                    .passed(transaction, std::mem::take(before).into_accounts(), simulated)
                    .await;
            }
        }
        Err(network.rpc.unavailable("it would not simulate at the slot whose accounts it gave"))
    }

    async fn passed(
        &self,
        transaction: &Assembled,
        before: Accounts,
        simulated: Simulated,
    ) -> Result<Execution> {
        let fee = self.fee(transaction, &simulated).await?;
        let after =
            simulated.accounts.filter(|after| after.len() == transaction.writable().count());
        let (after, compute_units) = (after.zip(simulated.units_consumed))
            .ok_or_else(|| self.network.rpc.unavailable("its simulation left out accounts"))?;
        let after = after.into_iter().map(|account| account?.into_account());
        let after = transaction.writable().zip(after).collect();
        let logs = simulated.logs.unwrap_or_default();
        let (keys, mut inner) = (transaction.keys(), vec![]);
        for Inner { index, instructions } in simulated.inner_instructions.unwrap_or_default() {
            inner.extend(
                instructions.iter().filter_map(|one| Some((index, Deed::of_reply(one, &keys)?))),
            );
        }
        Ok(Execution { error: None, logs, compute_units, fee, inner, before, after })
    }

    /// Turns an execution that passed into a failure if the node would fail it, its preserved blockhash included.
    pub fn confirm(
        &self,
        step: &Planned,
        transaction: &Assembled,
        execution: &mut Execution,
    ) -> Result<()> {
        let is_preserved =
            matches!(&step.draft, Draft::Complete(complete) if complete.preserve_blockhash);
        let call = self.call(transaction, !is_preserved, &[]);
        let [reply] = lockgate_rpc::wait(self.network.rpc.each([call]))?;
        let simulated = self.read(&reply, !is_preserved)?.value;
        if let Some(reason) = simulated.failure(transaction) {
            (execution.error, execution.logs) = (Some(reason), simulated.logs.unwrap_or_default());
            (execution.before, execution.after) = Default::default();
        }
        Ok(())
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
            .network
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
    fn run(&mut self, transaction: &Assembled, _: super::Taken) -> Result<Execution> {
        lockgate_rpc::wait(self.simulate(transaction))
    }
}
