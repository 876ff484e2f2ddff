//! The opcodes that the [`Recorder`](super::recorder::Recorder) watches. An inspector would pay on every other too.

use alloy_primitives::Address;
use revm::{
    bytecode::opcode,
    handler::instructions::EthInstructions,
    interpreter::{
        Instruction, InstructionContext, InstructionExecResult, InstructionResult,
        instructions::{block_info, host, system, tx_info},
        interpreter::EthInterpreter,
    },
};

use super::machine::Context;

/// Of a struct whose hash is a key, such as an order.
const PREIMAGE_BYTES: usize = 1024;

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
        GASLIMIT: chance by block_info::gaslimit,
        BLOBBASEFEE: blob_fee by block_info::blob_basefee,
        GASPRICE: gas_price by tx_info::gasprice,
        BASEFEE: gas_price by block_info::basefee
    );
    table[usize::from(opcode::KECCAK256)] = Instruction::new(keccak256);
    table[usize::from(opcode::SELFDESTRUCT)] = Instruction::new(selfdestruct);
}

/// What is hashed may be the key and the slot of a mapping.
fn keccak256(Step { interpreter, host }: Step) -> InstructionExecResult {
    let [offset, length] =
        [0, 1].map(|at| interpreter.stack.peek(at).unwrap_or_default().saturating_to());
    system::keccak256(Step { interpreter, host })?;
    if host.chain.keeps_preimages
        && (1..=PREIMAGE_BYTES).contains(&length)
        && let Ok(hash) = interpreter.stack.peek(0)
    {
        host.chain.note_preimage(hash, &interpreter.memory.slice_len(offset, length));
    }
    Ok(())
}

fn selfdestruct(step: Step) -> InstructionExecResult {
    let contract = step.interpreter.input.target_address;
    let heir = step.interpreter.stack.peek(0).ok().map(|word| Address::from_word(word.into()));
    let outcome = host::selfdestruct(Step { interpreter: step.interpreter, host: step.host });
    if outcome == Err(InstructionResult::SelfDestruct) {
        step.host.chain.trace.paid.extend(heir.into_iter().chain([contract]));
    }
    outcome
}
