//! A node's trace shows which slots changed, and not whose they are. revm runs the transaction again, on the state
//! that the node says it read, to find that out. No amount comes from this run.

use std::{collections::BTreeMap, sync::Arc, time::Instant};

use alloy_primitives::Address;
use revm::primitives::hardfork::SpecId;

use super::{Block, Engine, Local, Script, Status, Tracing, Tx};
use crate::{
    head::Head,
    limits,
    probe::Source,
    state::FixedState,
    trace::{Overrides, Trace},
};

pub struct Replay {
    state: FixedState,
    head: Head,
    chain_id: u64,
    wallet: Address,
    script: Script,
}

impl Replay {
    pub fn new(
        (chain_id, head): (u64, &Head),
        block: Block,
        (wallet, tx): (Address, Tx),
        prestate: Overrides,
    ) -> Self {
        let script = Script { block, txs: vec![tx], topped_up: true };
        Self { state: FixedState::new(prestate), head: head.clone(), chain_id, wallet, script }
    }

    fn on_revm<T>(&self, work: impl FnOnce(&Local) -> T) -> T {
        let rules = (self.chain_id, self.head.hardfork.spec().unwrap_or(SpecId::OSAKA));
        let (view, deadline) = (self.state.view(self.wallet), Instant::now() + limits::DEADLINE);
        work(&Local::new(&view, &self.head, rules, self.wallet, deadline))
    }

    /// Adds what revm saw to the node's trace, if it writes the same slots and pays the same accounts.
    pub fn complete(self, trace: &mut Trace) {
        let run = self.on_revm(|engine| engine.run(&self.script, &[], Tracing::On));
        let ran = run.ok().and_then(|mut run| run.executions.pop());
        let Some(ours) = ran.filter(|ran| ran.status == Status::Success).and_then(|ran| ran.trace)
        else {
            return;
        };
        let keys = ours.writes.into_iter().map(|write| ((write.contract, write.slot), write.keys));
        let mut keys = BTreeMap::from_iter(keys);
        let is_alike = trace.paid.is_subset(&ours.paid)
            && trace.writes.iter().all(|write| keys.contains_key(&(write.contract, write.slot)));
        if !is_alike {
            return;
        }
        for write in &mut trace.writes {
            write.keys = keys.remove(&(write.contract, write.slot)).unwrap_or_default();
        }
        trace.reads_blob_fee = ours.reads.is_some_and(|reads| reads.blob_fee);
        (trace.insight, trace.replay) = (ours.insight, Some(Arc::new(self)));
    }

    /// Lends `work` the moments before and after the transaction, to see which slots a question reads.
    pub fn with_sources<T>(
        replay: Option<&Self>,
        work: impl FnOnce(Option<[&dyn Source; 2]>) -> T,
    ) -> T {
        let Some(replay) = replay else { return work(None) };
        replay.on_revm(|engine| match engine.witness(&replay.script) {
            Ok(Some(witness)) => work(Some([witness.source(0), witness.source(1)])),
            _ => work(None),
        })
    }
}

impl std::fmt::Debug for Replay {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Replay").field(&self.script.txs).finish()
    }
}

impl PartialEq for Replay {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}
