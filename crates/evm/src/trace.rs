//! What a transaction touched, from our own recorder or from a node's `debug_*` tracers.
//! A trace only says where to look: amounts are read from state.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use alloy_primitives::{Address, B256, Bytes, U64, U256};
use lockgate_rpc::Reply;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{bookkeeping::ARBOS_STATE, engine::Replay, insight::Insight};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Trace {
    /// The calls that could change state and were not reverted, without delegate calls.
    pub calls: Vec<TracedCall>,
    pub writes: Vec<Write>,
    /// Those who sent or received the native coin.
    pub paid: BTreeSet<Address>,
    pub failed_calls: usize,
    /// `None` when the tracer does not show opcodes.
    pub reads: Option<HeaderReads>,
    /// Low addresses without code that were called with data: precompiles, on this chain or another.
    pub precompiles: BTreeSet<Address>,
    /// `None` where revm did not run it, or ran it otherwise than the node.
    pub insight: Option<Arc<Insight>>,
    /// Of a node's trace, the run that gave the insight.
    pub replay: Option<Arc<Replay>>,
    /// That run looked at the blob fee.
    pub reads_blob_fee: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct TracedCall {
    pub from: Address,
    pub to: Address,
    pub value: U256,
    pub input: Bytes,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Write {
    pub contract: Address,
    pub slot: U256,
    pub before: U256,
    pub after: U256,
    /// The words that were hashed to get the slot: its mapping keys and base slot. Empty when unknown.
    pub keys: Vec<U256>,
}

/// The parts of its block that a run looked at.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct HeaderReads {
    pub time: bool,
    pub number: bool,
    /// Coinbase, prevrandao, gas limit or a block hash.
    pub chance: bool,
    pub gas_price: bool,
    pub blob_fee: bool,
}

/// A frame of the `callTracer`.
#[derive(Debug, Default, Deserialize)]
pub struct Frame {
    #[serde(rename = "type")]
    pub kind: String,
    pub from: Address,
    pub to: Option<Address>,
    pub value: Option<U256>,
    #[serde(default)]
    pub input: Bytes,
    pub output: Option<Bytes>,
    pub error: Option<String>,
    #[serde(default)]
    pub calls: Vec<Frame>,
}

/// An account of the `prestateTracer`, and also a state override.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct AccountState {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub balance: Option<U256>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nonce: Option<U64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code: Option<Bytes>,
    #[serde(default, rename(serialize = "stateDiff"), skip_serializing_if = "BTreeMap::is_empty")]
    pub storage: BTreeMap<B256, B256>,
}

pub type Overrides = BTreeMap<Address, AccountState>;

/// The `prestateTracer` in diff mode. Each side leaves out slots that are zero, and `post` whatever did not change.
#[derive(Debug, Deserialize)]
pub struct Diff {
    pre: Overrides,
    post: Overrides,
}

/// The options of the two tracers, in the order that [`NodeTrace::read`] takes their replies.
pub fn tracers() -> [Value; 2] {
    [
        json!({ "tracer": "callTracer" }),
        json!({ "tracer": "prestateTracer", "tracerConfig": { "diffMode": true } }),
    ]
}

/// The options of a trace of all the state that a transaction reads, for a [`Replay`].
pub fn prestate_tracer() -> Value {
    json!({ "tracer": "prestateTracer" })
}

/// One transaction as a node traced it.
pub struct NodeTrace {
    pub root: Frame,
    pub diff: Diff,
}

impl Frame {
    pub fn call(&self) -> TracedCall {
        let (to, value) = (self.to.unwrap_or_default(), self.value.unwrap_or_default());
        TracedCall { from: self.from, to, value, input: self.input.clone() }
    }

    /// This frame and all below it, in the order they began, each with whether its effects stand.
    pub fn flattened(&self) -> Vec<(&Self, bool)> {
        let (mut frames, mut stack) = (vec![], vec![(self, true)]);
        while let Some((frame, parents_stand)) = stack.pop() {
            let stands = parents_stand && frame.error.is_none();
            frames.push((frame, stands));
            stack.extend(frame.calls.iter().rev().map(|inner| (inner, stands)));
        }
        frames
    }
}

impl Diff {
    /// Overrides that put every changed value as it was before the transaction, and as it was after.
    pub fn sides(&self) -> [Overrides; 2] {
        let (mut before, mut after) = (Overrides::new(), Overrides::new());
        let changed = self.pre.keys().chain(self.post.keys());
        for address in changed.filter(|address| **address != ARBOS_STATE) {
            let [pre, post] =
                [&self.pre, &self.post].map(|side| side.get(address).cloned().unwrap_or_default());
            let slots = |side: &AccountState| {
                pre.storage
                    .keys()
                    .chain(post.storage.keys())
                    .map(|slot| (*slot, side.storage.get(slot).copied().unwrap_or_default()))
                    .collect()
            };
            let balance = pre.balance.unwrap_or_default();
            let code = post.code.as_ref().map(|_| pre.code.clone().unwrap_or_default());
            before.insert(
                *address,
                AccountState { balance: Some(balance), nonce: None, code, storage: slots(&pre) },
            );
            after.insert(
                *address,
                AccountState {
                    balance: post.balance.or(Some(balance)),
                    storage: slots(&post),
                    ..post.clone()
                },
            );
        }
        [before, after]
    }
}

impl NodeTrace {
    /// `None` when the node would not trace.
    pub fn read([calls, diff]: &[Reply; 2]) -> Option<Self> {
        Some(Self { root: calls.read().ok()?, diff: diff.read().ok()? })
    }

    pub fn trace(&self) -> Trace {
        let mut trace = Trace::default();
        for (frame, stands) in self.root.flattened() {
            trace.failed_calls += usize::from(frame.error.is_some());
            let Some(to) = frame.to.filter(|_| {
                stands && !matches!(frame.kind.as_str(), "DELEGATECALL" | "CALLCODE" | "STATICCALL")
            }) else {
                continue;
            };
            if frame.value.is_some_and(|value| !value.is_zero()) {
                trace.paid.extend([frame.from, to]);
            }
            if frame.kind == "CALL" {
                trace.calls.push(frame.call());
            }
        }
        let [before, after] = self.diff.sides();
        for ((contract, before), after) in before.iter().zip(after.values()) {
            let slots = before
                .storage
                .iter()
                .zip(after.storage.values())
                .filter(|((_, before), after)| before != after);
            trace.writes.extend(slots.map(|((slot, before), after)| Write {
                contract: *contract,
                slot: (*slot).into(),
                before: (*before).into(),
                after: (*after).into(),
                keys: vec![],
            }));
        }
        trace
    }
}
