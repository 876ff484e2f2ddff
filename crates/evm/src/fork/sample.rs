//! A short program whose result tells the forks apart. A node runs a fork's rules if it gets what revm gets under them.
//!
//! It always succeeds, so no client's wording of an error has to be understood. It returns two words: the gas that a
//! fixed piece of work took, and how many of the forks' new instructions ran before the first that did not.

use std::sync::LazyLock;

use alloy_primitives::{B256, Bytes, TxKind, U64};
use lockgate_rpc::Call;
use revm::{
    ExecuteEvm, MainBuilder, bytecode::opcode::*, context::TxEnv, database_interface::EmptyDB,
    handler::MainnetContext, primitives::hardfork::SpecId,
};
use serde_json::json;

use super::Hardfork;

/// An instruction that does not exist takes all but a 64th of what is left, and that must pay for the result.
const GAS_LIMIT: u64 = 5_000_000;

/// Creation code that succeeds only from Shanghai, Cancun, Prague, Osaka and Amsterdam on.
const NOVELTIES: [&[u8]; 5] = [
    &[PUSH0],
    &[PC, TLOAD],
    // Calls 0x0b with no input, which the BLS precompile refuses and an empty account accepts.
    &[PC, DUP1, DUP1, DUP1, PUSH1, 0x0b, PUSH1, 0xff, STATICCALL, PC, JUMPI],
    &[PC, CLZ],
    &[SLOTNUM],
];

/// One of each kind of work that a fork has repriced, or might.
const WORK: [&[u8]; 9] = [
    &[PUSH1, 1, PUSH1, 0, SSTORE, PUSH1, 2, PUSH1, 0, SSTORE],
    &[PUSH1, 1, SLOAD, POP],
    &[PUSH4, 0x10, 0xc4, 0x6a, 0x7e, BALANCE, POP],
    &[PUSH4, 0x10, 0xc4, 0x6a, 0x7f, EXTCODESIZE, POP],
    &[PUSH2, 0x08, 0, PUSH1, 0, KECCAK256],
    &[DUP1, DUP1, DUP1, MULMOD, DUP2, DIV, DUP2, SWAP1, EXP, POP],
    &[PUSH1, 32, PUSH1, 0, LOG1],
    // The precompiles `ecrecover` and `modexp`.
    &[PUSH1, 0, DUP1, DUP1, DUP1, PUSH1, 1, GAS, STATICCALL, POP],
    &[PUSH1, 0, DUP1, DUP1, DUP1, PUSH1, 5, GAS, STATICCALL, POP],
];

static CODE: LazyLock<Bytes> = LazyLock::new(|| {
    const END: u8 = 3;
    let mut code = vec![PUSH1, 9, JUMP, JUMPDEST, PUSH1, 64, PUSH1, 0, RETURN, JUMPDEST, GAS];
    code.extend(WORK.concat());
    code.extend([GAS, SWAP1, SUB, PUSH1, 0, MSTORE]);
    for (count, novelty) in (1..).zip(NOVELTIES) {
        let length = novelty.len() as u8;
        code.extend([&[PUSH0 + length], novelty, &[PUSH1, 64, MSTORE]].concat());
        code.extend([PUSH1, length, PUSH1, 96 - length, PUSH1, 0, CREATE]);
        code.extend([ISZERO, PUSH1, END, JUMPI, PUSH1, count, PUSH1, 32, MSTORE]);
    }
    code.extend([PUSH1, END, JUMP]);
    code.into()
});

pub fn call(block: B256) -> Call {
    let creation = json!({ "data": *CODE, "gas": U64::from(GAS_LIMIT) });
    Call::new("eth_call", json!([creation, { "blockHash": block }]))
}

/// The forks under which revm returns `result`. Those before Shanghai all return the same.
pub fn forks_returning(result: &Bytes) -> impl Iterator<Item = Hardfork> {
    let returns = move |spec| result_under(spec).as_ref() == Some(result);
    Hardfork::KNOWN.into_iter().filter(move |fork| fork.spec().is_some_and(returns))
}

fn result_under(spec: SpecId) -> Option<Bytes> {
    let creation = TxEnv {
        kind: TxKind::Create,
        data: CODE.clone(),
        gas_limit: GAS_LIMIT,
        ..TxEnv::default()
    };
    let mut evm = MainnetContext::new(EmptyDB::new(), spec).build_mainnet();
    let result = evm.transact_one(creation).ok()?;
    result.is_success().then(|| result.into_output())?
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_fork_from_shanghai_on_has_a_result_of_its_own() {
        for (index, fork) in Hardfork::KNOWN.into_iter().enumerate() {
            let result = result_under(fork.spec().unwrap()).unwrap();
            let alike = if fork < Hardfork::Shanghai { &Hardfork::KNOWN[..3] } else { &[fork] };
            assert_eq!(Vec::from_iter(forks_returning(&result)), alike);
            assert_eq!(usize::from(result[63]), index.saturating_sub(2), "{fork}");
        }
    }
}
