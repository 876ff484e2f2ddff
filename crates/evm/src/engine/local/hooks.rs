//! The opcodes that the [`Recorder`](super::recorder::Recorder) watches. An inspector would pay on every other too.

use alloy_primitives::{Address, U256};
use revm::{
    bytecode::opcode::{self, CALL, CALLCODE, DELEGATECALL, STATICCALL},
    context::ContextTr,
    handler::instructions::EthInstructions,
    interpreter::{
        Instruction, InstructionContext, InstructionExecResult, InstructionResult,
        instructions::{block_info, host, system, tx_info},
        interpreter::EthInterpreter,
        interpreter_types::Jumps,
    },
};

use super::machine::Context;

type Step<'s, 'a> = InstructionContext<'s, Context<'a>, EthInterpreter>;

pub fn install<'a>(instructions: &mut EthInstructions<EthInterpreter, Context<'a>>) {
    let table = instructions.instruction_table_mut();
    macro_rules! reads {
        ($($code:ident: $part:ident by $instruction:path),*) => {$(
            table[usize::from(opcode::$code)] = Instruction::new(|step: Step<'_, 'a>| {
                step.host.chain.reads.$part = true;
                $instruction(step)
            });
        )*};
    }
    reads!(
        TIMESTAMP: time by block_info::timestamp,
        NUMBER: number by block_info::block_number,
        SLOTNUM: number by block_info::slot_num,
        COINBASE: chance by block_info::coinbase,
        DIFFICULTY: chance by block_info::difficulty,
        BLOCKHASH: chance by host::blockhash,
        GASPRICE: gas_price by tx_info::gasprice,
        BASEFEE: gas_price by block_info::basefee
    );
    table[usize::from(opcode::KECCAK256)] = Instruction::new(keccak256);
    table[usize::from(opcode::GAS)] = Instruction::new(gas);
    table[usize::from(opcode::BALANCE)] = Instruction::new(balance);
    table[usize::from(opcode::SELFDESTRUCT)] = Instruction::new(selfdestruct);
}

fn top_address(step: &Step) -> Option<Address> {
    step.interpreter.stack.peek(0).ok().map(|word| Address::from_word(word.into()))
}

/// Two hashed words may be the key and the slot of a mapping.
fn keccak256(Step { interpreter, host }: Step) -> InstructionExecResult {
    let is_pair = host.chain.keeps_preimages && interpreter.stack.peek(1) == Ok(U256::from(64));
    let offset = interpreter.stack.peek(0).ok().filter(|_| is_pair);
    system::keccak256(Step { interpreter, host })?;
    if let Some(offset) = offset
        && let Ok(hash) = interpreter.stack.peek(0)
    {
        let hashed = interpreter.memory.slice_len(offset.saturating_to(), 64);
        let halves = [U256::from_be_slice(&hashed[..32]), U256::from_be_slice(&hashed[32..])];
        host.chain.preimages.insert(hash, halves);
    }
    Ok(())
}

/// Straight before a call, the value is only that call's allowance, and the code never sees it.
fn gas(step: Step) -> InstructionExecResult {
    let next = step.interpreter.bytecode.opcode();
    step.host.chain.saw_gas_or_funds |=
        !matches!(next, CALL | CALLCODE | DELEGATECALL | STATICCALL);
    system::gas(step)
}

fn balance(step: Step) -> InstructionExecResult {
    step.host.chain.saw_gas_or_funds |= top_address(&step) == Some(step.host.db().wallet);
    host::balance(step)
}

fn selfdestruct(step: Step) -> InstructionExecResult {
    let (contract, heir) = (step.interpreter.input.target_address, top_address(&step));
    let outcome = host::selfdestruct(Step { interpreter: step.interpreter, host: step.host });
    if outcome == Err(InstructionResult::SelfDestruct) {
        step.host.chain.trace.paid.extend(heir.into_iter().chain([contract]));
    }
    outcome
}
