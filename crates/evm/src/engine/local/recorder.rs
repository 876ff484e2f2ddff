//! Records a [`Trace`] while revm runs.

use std::sync::Arc;

use alloy_primitives::{
    Address, Bytes, U256,
    map::{AddressSet, HashMap},
};
use revm::{handler::FrameResult, interpreter::CallInputs, state::EvmState};

use crate::{
    insight::Insight,
    limits,
    probe::likely_address,
    simulate::is_native_to_base,
    trace::{HeaderReads, Trace, TracedCall, Write},
};

/// Enough for the arguments that name holders and spenders.
const INPUT_BYTES: usize = 4096;
/// Of what one transaction hashes. A step that hashes more cannot be looked into.
const PREIMAGES_BYTES: usize = 8 << 20;
/// What is kept beside each preimage.
const PREIMAGE_OVERHEAD: usize = 96;
const ARGUMENTS: usize = 1 << 16;

#[derive(Default)]
pub struct Recorder {
    pub trace: Trace,
    pub reads: HeaderReads,
    pub keeps_preimages: bool,
    preimages: HashMap<U256, Bytes>,
    preimage_bytes: usize,
    arguments: AddressSet,
    delegations: Vec<(Address, Address)>,
    pub overflowed: bool,
    frames: Vec<Frame>,
}

struct Frame {
    /// How many calls had been recorded when it began.
    mark: usize,
    /// Who pays the contract that it creates.
    funder: Option<Address>,
}

impl Recorder {
    pub fn finish(mut self, state: &EvmState) -> Trace {
        let is_whole = self.preimage_bytes <= PREIMAGES_BYTES && self.arguments.len() < ARGUMENTS;
        let mut insight = Insight {
            preimages: self.preimages.into_iter().collect(),
            arguments: self.arguments.into_iter().collect(),
            delegations: self.delegations,
            ..Insight::default()
        };
        insight.preimages.sort_unstable_by_key(|(hash, _)| *hash);
        for (&contract, account) in state {
            for (&slot, value) in &account.storage {
                let (before, after) = (value.original_value, value.present_value);
                if before != after {
                    let keys = insight.path(slot).keys;
                    self.trace.writes.push(Write { contract, slot, before, after, keys });
                }
                insight.loaded.extend((!before.is_zero()).then_some((contract, slot, before)));
            }
            let code =
                account.info.code.as_ref().filter(|code| !code.is_empty() && !account.is_created());
            insight.code.extend(code.map(|code| (contract, code.original_bytes())));
        }
        insight.arguments.sort_unstable();
        insight.loaded.sort_unstable();
        insight.code.sort_unstable_by_key(|(contract, _)| *contract);
        // A caller that first looks for code there never makes the call, so being loaded is enough.
        self.trace.precompiles.extend(state.keys().filter(|address| is_native_to_base(**address)));
        self.trace.writes.sort_by_key(|write| (write.contract, write.slot));
        Trace {
            reads: Some(self.reads),
            insight: is_whole.then(|| Arc::new(insight)),
            ..self.trace
        }
    }

    pub fn note_preimage(&mut self, hash: U256, hashed: &[u8]) {
        if self.preimage_bytes <= PREIMAGES_BYTES {
            self.preimages.entry(hash).or_insert_with(|| {
                self.preimage_bytes += hashed.len() + PREIMAGE_OVERHEAD;
                Bytes::copy_from_slice(hashed)
            });
        }
    }

    pub fn open_call(&mut self, call: &CallInputs, input: &[u8]) {
        self.open(None);
        let (from, to, has_code) =
            (call.caller, call.target_address, !call.known_bytecode.1.is_empty());
        if !has_code && !input.is_empty() && call.bytecode_address[..18] == [0; 18] {
            self.trace.precompiles.insert(call.bytecode_address);
        }
        if call.transfers_value() {
            self.trace.paid.extend([from, to]);
        }
        if !call.is_static && self.arguments.len() < ARGUMENTS {
            let words = input
                .get(4..)
                .unwrap_or_default()
                .chunks_exact(32)
                .take(limits::CALLDATA_BYTES / 32);
            self.arguments.extend(words.map(U256::from_be_slice).filter_map(likely_address));
        }
        if !call.is_static && (call.scheme.is_delegate_call() || call.scheme.is_call_code()) {
            self.delegations.push((to, call.bytecode_address));
        }
        if call.scheme.is_call() && !call.is_static {
            self.overflowed |= self.trace.calls.len() == limits::CALLS;
            if !self.overflowed {
                let input = Bytes::copy_from_slice(&input[..input.len().min(INPUT_BYTES)]);
                self.trace.calls.push(TracedCall { from, to, value: call.call_value(), input });
            }
        }
    }

    pub fn open(&mut self, funder: Option<Address>) {
        self.frames.push(Frame { mark: self.trace.calls.len(), funder });
    }

    pub fn close(&mut self, result: &FrameResult) {
        let Some(Frame { mark, funder }) = self.frames.pop() else { return };
        if let (FrameResult::Create(created), Some(funder)) = (result, funder) {
            self.trace.paid.extend(created.address.into_iter().chain([funder]));
        }
        if !result.instruction_result().is_ok() {
            self.trace.failed_calls += 1;
            self.trace.calls.truncate(mark);
        }
    }
}
