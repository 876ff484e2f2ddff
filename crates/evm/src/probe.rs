//! Questions put to the state between steps, all in one call to `contracts/Overrides.sol`'s prober.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
};

use alloy_primitives::{Address, B256, Bytes, U64, U256, address};
use alloy_sol_types::SolCall;
use lockgate_core::{Error, Result};
use lockgate_rpc::Call;
use serde_json::json;

use crate::{
    limits::{self, too_costly},
    trace::{AccountState, Overrides},
};

/// For reads alone. Beside a batch it takes an address that no contract can know.
const PROBER: Address = address!("0x10c46a7e10c46a7e10c46a7e10c46a7e10c46a7e");
pub const PROBER_CODE: &[u8] = &runtime_code!("Prober");

/// Reflection tokens loop over holders in `balanceOf`.
const DEEP_GAS: u32 = 1_000_000;
/// For questions that most contracts do not know: an old one burns all the gas that it is given.
const GLANCE_GAS: u32 = 100_000;
/// The prober cuts longer answers.
pub const ANSWER_BYTES: usize = 2048;
const QUERIES_PER_CALL: usize = 96;
/// Under EIP-7825's cap.
pub const CALL_GAS: u64 = 16_000_000;
/// Addresses mined for leading zeros, such as Permit2's, still have more.
pub const LIKELY_ADDRESS_BITS: usize = 96;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Query {
    Balance(Address),
    CodeSize(Address),
    Call { to: Address, data: Bytes, gas: u32 },
}

/// `None` is a call that reverted.
pub type Answer = Option<Bytes>;

impl Query {
    pub fn call(to: Address, call: &impl SolCall) -> Self {
        Self::Call { to, data: encoded(call), gas: DEEP_GAS }
    }

    pub fn glance(to: Address, call: &impl SolCall) -> Self {
        Self::Call { to, data: encoded(call), gas: GLANCE_GAS }
    }

    fn parts(&self) -> (u8, Address, u32, &[u8]) {
        match self {
            Self::Balance(account) => (0, *account, 0, &[]),
            Self::CodeSize(account) => (1, *account, 0, &[]),
            Self::Call { to, data, gas } => (2, *to, *gas, data),
        }
    }
}

/// Half of all questions have no arguments, and then need no allocation.
fn encoded<C: SolCall>(call: &C) -> Bytes {
    if size_of::<C>() == 0 { Bytes::from_static(&C::SELECTOR) } else { call.abi_encode().into() }
}

/// The calldata and gas of each call to the prober that it takes to ask `queries`.
pub fn calls(queries: &[Query]) -> impl Iterator<Item = (Bytes, u64)> {
    queries.chunks(QUERIES_PER_CALL).map(|chunk| {
        let (mut calldata, mut total) = (vec![], 200_000);
        for (kind, target, gas, data) in chunk.iter().map(Query::parts) {
            let length = (data.len() as u32).to_be_bytes();
            calldata.extend([&[kind][..], &target[..], &gas.to_be_bytes(), &length, data].concat());
            total += u64::from(gas) + 10_000 + 64 * data.len() as u64;
        }
        (calldata.into(), total.min(CALL_GAS))
    })
}

pub fn prober_account() -> AccountState {
    AccountState { code: Some(Bytes::from_static(PROBER_CODE)), ..AccountState::default() }
}

/// The `eth_call`s that ask `queries` of a block's state, with some values put otherwise.
pub fn node_calls(queries: &[Query], block: B256, mut overrides: Overrides) -> Vec<Call> {
    overrides.insert(PROBER, prober_account());
    let call = |(data, gas): (Bytes, u64)| {
        let call = json!({ "to": PROBER, "data": data, "gas": U64::from(gas) });
        Call::new("eth_call", json!([call, { "blockHash": block }, overrides]))
    };
    calls(queries).map(call).collect()
}

/// The answers in the outputs of [`calls`]. `None` is a prober that ran out of gas.
pub fn answers(
    queries: &[Query],
    outputs: impl IntoIterator<Item = Option<Bytes>>,
) -> Result<Vec<Answer>> {
    let mut answers = Vec::with_capacity(queries.len());
    for output in outputs.into_iter().flatten() {
        let mut at = 0;
        while let Some(&[high, low]) = output.get(at..at + 2) {
            let size = usize::from(u16::from_be_bytes([high, low])).checked_sub(1);
            let (start, end) = (at + 2, at + 2 + size.unwrap_or(0));
            if end > output.len() {
                break;
            }
            answers.push(size.map(|_| output.slice(start..end)));
            at = end;
        }
    }
    if answers.len() != queries.len() {
        return Err(too_much_gas());
    }
    Ok(answers)
}

fn too_much_gas() -> Error {
    too_costly("its contracts take too much gas to report their balances")
}

/// Refuses so many questions about one moment, or more gas for them than the prober's calls would have.
pub fn check_cost(questions: usize, gas: u64) -> Result<()> {
    if questions > limits::PROBES {
        let cause = format!("a step touches more than {} balances and allowances", limits::PROBES);
        return Err(too_costly(cause));
    }
    if gas > CALL_GAS * questions.div_ceil(QUERIES_PER_CALL) as u64 {
        return Err(too_much_gas());
    }
    Ok(())
}

/// What is known of the state at one moment. A question with no answer yet reads as a failure and is noted,
/// so evidence code is written as if it had every answer, and is run again until it does.
#[derive(Debug, Default)]
pub struct Readings {
    answers: BTreeMap<Query, Answer>,
    wanted: RefCell<BTreeSet<Query>>,
}

/// The state at one moment.
pub trait Moment {
    fn bytes(&self, query: &Query) -> Answer;

    fn word(&self, query: &Query) -> Option<U256> {
        self.bytes(query)?.get(..32).map(U256::from_be_slice)
    }

    fn address(&self, query: &Query) -> Option<Address> {
        self.word(query).and_then(as_address)
    }

    fn is_true(&self, query: &Query) -> bool {
        self.word(query) == Some(U256::ONE)
    }

    fn has_no_code(&self, account: Address) -> bool {
        self.word(&Query::CodeSize(account)) == Some(U256::ZERO)
    }
}

/// A moment that can tell which slots an answer comes from.
pub trait Source {
    fn slots_read(&self, query: &Query) -> Vec<(Address, U256)>;
}

impl Moment for Readings {
    fn bytes(&self, query: &Query) -> Answer {
        let answer = self.answers.get(query);
        if answer.is_none() {
            self.wanted.borrow_mut().insert(query.clone());
        }
        answer?.clone()
    }
}

impl Readings {
    pub fn asked(&self) -> Vec<Query> {
        self.answers.keys().cloned().collect()
    }

    /// The questions that were put since the last call and have no answer.
    pub fn take_wanted(&mut self) -> Result<Vec<Query>> {
        let wanted = self.wanted.take();
        check_cost(self.answers.len() + wanted.len(), 0)?;
        Ok(wanted.into_iter().collect())
    }

    pub fn learn(&mut self, queries: Vec<Query>, answers: Vec<Answer>) {
        self.answers.extend(queries.into_iter().zip(answers));
    }
}

pub fn as_address(word: U256) -> Option<Address> {
    (word.bit_len() <= 160).then(|| Address::from_word(B256::from(word)))
}

/// Amounts are smaller than addresses. Taking one for an address would fetch new state for every new amount.
pub fn likely_address(word: U256) -> Option<Address> {
    as_address(word).filter(|_| word.bit_len() > LIKELY_ADDRESS_BITS)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn a_cut_output_is_an_error_and_never_a_shorter_answer(
            given in prop::collection::vec(prop::option::of(prop::collection::vec(any::<u8>(), 0..40)), 1..6),
            cut: prop::sample::Index,
        ) {
            let queries = vec![Query::Balance(PROBER); given.len()];
            let framed = |answer: &Option<Vec<u8>>| match answer {
                Some(bytes) => [&(bytes.len() as u16 + 1).to_be_bytes()[..], bytes].concat(),
                None => vec![0, 0],
            };
            let output: Bytes = given.iter().flat_map(framed).collect();
            let expected: Vec<_> = given.into_iter().map(|answer| answer.map(Bytes::from)).collect();
            prop_assert_eq!(answers(&queries, [Some(output.clone())]), Ok(expected));
            prop_assert!(answers(&queries, [Some(output.slice(..cut.index(output.len())))]).is_err());
        }
    }
}
