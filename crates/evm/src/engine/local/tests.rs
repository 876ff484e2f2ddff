//! An answer that carries over between moments is held against asking again.

use std::time::Duration;

use alloy_primitives::{B256, Bytes, U256};
use revm::bytecode::opcode::*;

use super::*;
use crate::{
    engine::{Block, Tx},
    fork::Hardfork,
    state::FixedState,
    trace::AccountState,
};

const WALLET: Address = Address::repeat_byte(0xaa);
const AMPLE: u64 = 16_000_000;

fn contract(index: u8) -> Address {
    Address::repeat_byte(0x10 + index)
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
