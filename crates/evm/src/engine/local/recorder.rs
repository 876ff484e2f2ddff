//! Records a [`Trace`] while revm runs.

use alloy_primitives::{Address, Bytes, U256, map::HashMap};
use revm::{handler::FrameResult, interpreter::CallInputs, state::EvmState};

use crate::{
    limits,
    simulate::is_native_to_base,
    trace::{HeaderReads, Trace, TracedCall, Write},
};

/// Enough for the arguments that name holders and spenders.
const INPUT_BYTES: usize = 4096;
/// A struct in a mapping puts its fields this close after the hashed slot.
const STRUCT_SLOTS: u64 = 4;
/// Permit2 nests three mappings.
const MAPPING_DEPTH: usize = 4;

#[derive(Default)]
pub struct Recorder {
    pub trace: Trace,
    pub reads: HeaderReads,
    pub keeps_preimages: bool,
    pub preimages: HashMap<U256, [U256; 2]>,
    /// Some code could tell how much gas was left, or how much the wallet holds.
    pub saw_gas_or_funds: bool,
    /// The most frames that were open at once.
    pub depth: usize,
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
        for (contract, account) in state {
            for (slot, value) in account.changed_storage_slots() {
                let mut keys = vec![];
                self.collect_keys(*slot, MAPPING_DEPTH, &mut keys);
                let (before, after) = (value.original_value, value.present_value);
                self.trace.writes.push(Write {
                    contract: *contract,
                    slot: *slot,
                    before,
                    after,
                    keys,
                });
            }
        }
        // A caller that first looks for code there never makes the call, so being loaded is enough.
        self.trace.precompiles.extend(state.keys().filter(|address| is_native_to_base(**address)));
        self.trace.writes.sort_by_key(|write| (write.contract, write.slot));
        Trace { reads: Some(self.reads), ..self.trace }
    }

    /// Solidity hashes key then slot, and Vyper slot then key, so both halves are followed.
    fn collect_keys(&self, slot: U256, depth: usize, keys: &mut Vec<U256>) -> bool {
        let hashed = (0..STRUCT_SLOTS)
            .find_map(|offset| self.preimages.get(&slot.wrapping_sub(U256::from(offset))));
        let Some(halves) = hashed.filter(|_| depth > 0) else { return false };
        for half in halves {
            if !self.collect_keys(*half, depth - 1, keys) {
                keys.push(*half);
            }
        }
        true
    }

    pub fn open_call(&mut self, call: &CallInputs, input: &[u8], wallet: Address) {
        self.open(None);
        let (from, to, has_code) =
            (call.caller, call.target_address, !call.known_bytecode.1.is_empty());
        self.saw_gas_or_funds |= has_code && to == wallet;
        if !has_code && !input.is_empty() && call.bytecode_address[..18] == [0; 18] {
            self.trace.precompiles.insert(call.bytecode_address);
        }
        if call.transfers_value() {
            self.trace.paid.extend([from, to]);
        }
        if call.scheme.is_call() && !call.is_static {
            self.overflowed |= self.trace.calls.len() == limits::CALLS;
            if !self.overflowed {
                let input = Bytes::copy_from_slice(&input[..input.len().min(INPUT_BYTES)]);
                self.trace.calls.push(TracedCall { from, to, input });
            }
        }
    }

    pub fn open(&mut self, funder: Option<Address>) {
        self.frames.push(Frame { mark: self.trace.calls.len(), funder });
        self.depth = self.depth.max(self.frames.len());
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
