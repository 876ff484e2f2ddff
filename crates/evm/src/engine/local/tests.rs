//! What is not run again is held against running it, on random programs.

use std::time::Duration;

use alloy_primitives::{B256, Bytes, U256};
use proptest::prelude::*;
use revm::bytecode::opcode::*;

use super::*;
use crate::{
    engine::{Block, Tx},
    fork::Hardfork,
    state::FixedState,
    trace::AccountState,
};

const WALLET: Address = Address::repeat_byte(0xaa);
const CONTRACTS: u8 = 6;
const AMPLE: u64 = 16_000_000;

fn contract(index: u8) -> Address {
    Address::repeat_byte(0x10 + index)
}

fn push(address: Address) -> Vec<u8> {
    [&[PUSH20], &address[..]].concat()
}

/// A piece of the code of contract `index`, which calls only later ones. Whatever it learns, it stores.
fn piece(index: u8) -> impl Strategy<Value = Vec<u8>> {
    let learnt = |code: Vec<u8>, slot: u8| [code, vec![PUSH1, slot, SSTORE]].concat();
    let callee = prop_oneof![4 => (index + 1..=CONTRACTS).prop_map(contract), 1 => Just(WALLET)];
    let allowance = prop_oneof![
        4 => Just(vec![GAS]),
        1 => (0..3_u8).prop_map(|high| vec![PUSH3, high, 0x10, 0])
    ];
    let call = (callee, 0..2_u8, allowance).prop_map(|(callee, value, allowance)| {
        [vec![PUSH0, PUSH0, PUSH0, PUSH0, PUSH1, value], push(callee), allowance, vec![CALL]]
            .concat()
    });
    let value = prop_oneof![
        12 => call,
        6 => (0..2_u8).prop_map(|value| vec![PUSH1, value]),
        2 => Just(vec![PUSH0, SLOAD, PUSH1, 1, ADD]),
        2 => Just(vec![PUSH0, PUSH0, PUSH0, CREATE]),
        1 => Just(vec![GAS]),
        1 => Just([push(WALLET), vec![BALANCE]].concat()),
    ];
    (value, 0..2_u8).prop_map(move |(code, slot)| learnt(code, slot))
}

fn programs() -> impl Strategy<Value = Vec<Vec<u8>>> {
    let program = |index| prop::collection::vec(piece(index), 0..3).prop_map(|code| code.concat());
    Vec::from_iter((0..CONTRACTS).map(program))
}

fn head() -> Head {
    let next = Block {
        number: 2,
        slot: 0,
        timestamp: 100,
        coinbase: Address::repeat_byte(0xcb),
        prevrandao: B256::ZERO,
        difficulty: U256::ZERO,
        gas_limit: 30_000_000,
        base_fee: Some(7),
        tip: 1,
        blob_fee: None,
    };
    Head {
        number: 1,
        hash: B256::ZERO,
        timestamp: 99,
        next,
        hardfork: Hardfork::Prague,
        rules_withheld: None,
        is_strange: false,
        is_nitro: false,
        gas_cap: AMPLE,
    }
}

fn on_programs<T>(programs: &[Vec<u8>], funds: u64, work: impl FnOnce(&Local) -> T) -> T {
    let funded = |code: &Vec<u8>, funds: u64| AccountState {
        code: Some(code.clone().into()),
        balance: Some(U256::from(funds)),
        ..AccountState::default()
    };
    let accounts = (0..).map(contract).zip(programs.iter().map(|code| funded(code, 100)));
    let state = FixedState::new(accounts.chain([(WALLET, funded(&vec![], funds))]).collect());
    let (head, deadline) = (head(), Instant::now() + Duration::from_secs(3600));
    work(&Local::new(&state.view(WALLET), &head, (1, SpecId::PRAGUE), WALLET, deadline))
}

fn script(targets: &[u8], topped_up: bool) -> Script {
    let tx = |to: &u8| Tx { to: contract(*to), value: U256::ONE, data: Bytes::new(), gas: AMPLE };
    Script { block: head().next, txs: targets.iter().map(tx).collect(), topped_up }
}

#[test]
fn a_run_that_is_implied_is_the_real_one_at_the_least_gas_that_implies_it() {
    let (implied_runs, real_runs) = (Cell::new(0), Cell::new(0));
    let targets = prop::collection::vec(0..=CONTRACTS, 1..4);
    proptest!(crate::seeded(), |(programs in programs(), targets in targets, funds in 0..6_000_000_u64)| {
        on_programs(&programs, funds, |local| {
            let ample = local.timeline(&script(&targets, true)).unwrap();
            let mut tight = script(&targets[..ample.executions.len()], false);
            let machine = &mut local.machine.borrow_mut();
            for index in 0..tight.txs.len() {
                let (mut refused, mut accepted) = (0, ample.executions[index].gas_spent * 2 + 50_000);
                while accepted - refused > 1 {
                    tight.txs[index].gas = refused.midpoint(accepted);
                    let so_far = Script { txs: tight.txs[..=index].to_vec(), ..tight.clone() };
                    let is_implied = ample.implied(&so_far, machine).is_some();
                    *(if is_implied { &mut accepted } else { &mut refused }) = tight.txs[index].gas;
                }
                tight.txs[index].gas = accepted;
            }
            let implied = ample.implied(&tight, machine);
            let count = if implied.is_some() { &implied_runs } else { &real_runs };
            count.set(count.get() + 1);
            assert!(implied.is_none_or(|implied| implied.is_borne_out(machine, local.deadline)));
        });
    });
    assert!(implied_runs.get() > 50 && real_runs.get() > 50, "{implied_runs:?} {real_runs:?}");
}

#[test]
fn an_answer_follows_the_state_and_the_block_that_it_reads() {
    // Counts the calls that pay it. To others it gives the count, plus the time if they send data.
    let counter = vec![
        CALLVALUE,
        PUSH1,
        17,
        JUMPI,
        PUSH0,
        SLOAD,
        CALLDATASIZE,
        TIMESTAMP,
        MUL,
        ADD,
        PUSH0,
        MSTORE,
        PUSH1,
        32,
        PUSH0,
        RETURN,
        INVALID,
        JUMPDEST,
        PUSH0,
        SLOAD,
        PUSH1,
        1,
        ADD,
        PUSH0,
        SSTORE,
    ];
    on_programs(&[counter], u64::MAX, |local| {
        let ask = Query::Call { to: contract(0), data: [0].into(), gas: 100_000 };
        let mut script = script(&[0, 1, 0], false);
        for time in [100_u64, 161] {
            script.block.timestamp = time;
            let witness = local.witness(&script).unwrap().unwrap();
            let answers = [0, 1, 2, 3].map(|moment| witness.at(moment).word(&ask).unwrap());
            assert_eq!(answers, [0, 1, 1, 2].map(|count| U256::from(count + time)));
        }
    });
}

#[test]
fn many_questions_that_read_the_same_slots_cost_no_more_than_on_a_node() {
    let reads = (0..100).flat_map(|slot| [PUSH1, slot, SLOAD, POP]);
    on_programs(&[reads.collect()], 0, |local| {
        let witness = local.witness(&script(&[], false)).unwrap().unwrap();
        for holder in 0..96 {
            let ask = Query::Call { to: contract(0), data: [holder].into(), gas: 1_000_000 };
            assert_eq!(witness.at(0).bytes(&ask), Some(Bytes::new()));
        }
        assert_eq!(witness.verdict(), Ok(()));
    });
}
