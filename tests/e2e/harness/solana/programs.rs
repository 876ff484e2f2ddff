//! The tests' own on-chain programs.

use super::elf::Assembler;
use super::elf::op::*;
use super::{Instruction, Key, Surfpool, authority, fresh_key, instruction, readonly, writable};

/// A program that does nothing, and fails unless `code` is zero.
pub fn exiting_with(code: i32) -> Vec<u8> {
    let mut program = Assembler::default();
    program.imm(MOVE_IMM, 0, code);
    program.imm(EXIT, 0, 0);
    program.link()
}

/// Fails with the newest slot of the SlotHashes sysvar as its code. It does not name that account.
pub fn telling_the_last_slot() -> Vec<u8> {
    let mut program = Assembler::default();
    let slot_hashes = Key::from_str_const("SysvarS1otHashes111111111111111111111111111");
    program.wide(HEAP, 0x3_0000_0000);
    for (word, offset) in slot_hashes.as_array().chunks(8).zip((0..).step_by(8)) {
        program.wide(WORD, u64::from_le_bytes(word.try_into().unwrap()));
        program.store(STORE, (HEAP, offset), WORD);
    }
    // The sysvar's id, where to put the bytes, their offset and their count.
    program.reg(MOVE_REG, 1, HEAP);
    program.wide(2, 0x3_0000_0020);
    program.imm(MOVE_IMM, 3, 8);
    program.imm(MOVE_IMM, 4, 8);
    program.call("sol_get_sysvar");
    program.load(LOAD, 0, (HEAP, 0x20));
    program.imm(EXIT, 0, 0);
    program.link()
}

/// Invokes its first account as a program, with its other accounts and its own data, and signs for
/// `vault`. Given no data, it passes on that of its last account.
pub struct Forwarder {
    pub program: Key,
    pub vault: Key,
}

impl Forwarder {
    pub fn deploy(node: &Surfpool) -> Self {
        let program = fresh_key();
        let (vault, bump) = Key::find_program_address(&[], &program);
        node.deploy(program, &forwarder(vault, bump));
        Self { program, vault }
    }

    /// The same instruction, through this program.
    pub fn forward(&self, inner: &Instruction) -> Instruction {
        let mut accounts = [&[readonly(inner.program_id)], &inner.accounts[..]].concat();
        accounts.iter_mut().for_each(|meta| meta.is_signer &= meta.pubkey != self.vault);
        Instruction { program_id: self.program, accounts, data: inner.data.clone() }
    }

    /// The same, with its data kept in the account `terms`. Calling this again with other data
    /// changes what an instruction that is already staged does.
    pub fn forward_stored(&self, node: &Surfpool, terms: Key, inner: &Instruction) -> Instruction {
        node.set_account(terms, self.program, &inner.data);
        let mut outer = self.forward(inner);
        outer.accounts.push(readonly(terms));
        Instruction { data: vec![], ..outer }
    }
}

/// Copies its data, after the first byte, into its first account at the offset that this byte gives.
pub struct Scribe(Key);

impl Scribe {
    pub fn deploy(node: &Surfpool, program: Key) -> Self {
        let mut code = Assembler::default();
        let asm = &mut code;
        asm.load(LOAD, COUNT, (INPUT, 0));
        asm.imm(ADD_IMM, INPUT, 8);
        asm.reg(MOVE_REG, ACCOUNT, INPUT);
        asm.label("account");
        pass_account(asm);
        asm.imm(ADD_IMM, COUNT, -1);
        asm.jump(IF_OTHER_IMM, COUNT, 0, "account");
        asm.load(LOAD, COUNT, (INPUT, 0));
        asm.load(LOAD_BYTE, SCRATCH, (INPUT, 8));
        asm.reg(ADD_REG, ACCOUNT, SCRATCH);
        asm.imm(MOVE_IMM, INDEX, 1);
        asm.label("byte");
        asm.load(LOAD_BYTE, SCRATCH, (INPUT, 9));
        asm.store(STORE_BYTE, (ACCOUNT, 88), SCRATCH);
        [INPUT, ACCOUNT, INDEX].into_iter().for_each(|register| asm.imm(ADD_IMM, register, 1));
        asm.jump(IF_LESS_REG, INDEX, COUNT, "byte");
        asm.imm(MOVE_IMM, 0, 0);
        asm.imm(EXIT, 0, 0);
        node.deploy(program, &code.link());
        Self(program)
    }

    pub fn write(&self, account: Key, signer: Key, offset: u8, bytes: &[u8]) -> Instruction {
        instruction(self.0, &[writable(account), authority(signer)], &[&[offset], bytes])
    }
}

// Registers. `INPUT` walks the runtime's serialised accounts, and `ACCOUNT` is the present one.
const INPUT: u8 = 1;
const SCRATCH: u8 = 2;
const ACCOUNT: u8 = 3;
const SLOT: u8 = 4;
const WORD: u8 = 5;
const COUNT: u8 = 6;
const INDEX: u8 = 7;
const HEAP: u8 = 8;
const INFO: u8 = 9;
const STACK: u8 = 10;
// The heap starts with a `SolAccountInfo` for each account. Later come, at 16 bytes an account:
const METAS: i16 = 0x2000;
const SEEN: i16 = 0x3000;

fn forwarder(vault: Key, bump: u8) -> Vec<u8> {
    let mut program = Assembler::default();
    let asm = &mut program;
    asm.load(LOAD, COUNT, (INPUT, 0));
    asm.imm(ADD_IMM, INPUT, 8);
    asm.imm(MOVE_IMM, INDEX, 0);
    asm.wide(HEAP, 0x3_0000_0000);
    asm.reg(MOVE_REG, INFO, HEAP);
    asm.label("account");
    take_account(asm);
    describe_account(asm, vault);
    asm.imm(ADD_IMM, INFO, 56);
    asm.imm(ADD_IMM, INDEX, 1);
    asm.jump(IF_LESS_REG, INDEX, COUNT, "account");
    invoke(asm, bump);
    asm.imm(EXIT, 0, 0);
    program.link()
}

/// A repeated account is serialised as the index of its first occurrence.
fn take_account(asm: &mut Assembler) {
    asm.load(LOAD_BYTE, SCRATCH, (INPUT, 0));
    asm.jump(IF_EQUAL_IMM, SCRATCH, 0xff, "first occurrence");
    slot_of(asm, SCRATCH);
    asm.load(LOAD, ACCOUNT, (SLOT, SEEN));
    asm.imm(ADD_IMM, INPUT, 8);
    asm.jump(JUMP, 0, 0, "taken");
    asm.label("first occurrence");
    asm.reg(MOVE_REG, ACCOUNT, INPUT);
    pass_account(asm);
    asm.label("taken");
    slot_of(asm, INDEX);
    asm.store(STORE, (SLOT, SEEN), ACCOUNT);
}

fn pass_account(asm: &mut Assembler) {
    asm.load(LOAD, SCRATCH, (INPUT, 80));
    asm.reg(ADD_REG, INPUT, SCRATCH);
    // The header, room to grow, the rent epoch and alignment.
    asm.imm(ADD_IMM, INPUT, 88 + 10_240 + 8 + 7);
    asm.imm(AND_IMM, INPUT, -8);
}

fn describe_account(asm: &mut Assembler, vault: Key) {
    let (key, lamports, data, owner) = ((0, 8), (8, 72), (24, 88), (32, 40));
    for (field, offset) in [key, lamports, data, owner] {
        store_sum(asm, (INFO, field), ACCOUNT, offset);
    }
    asm.load(LOAD, SCRATCH, (ACCOUNT, 80));
    asm.store(STORE, (INFO, 16), SCRATCH);
    store_sum(asm, (SLOT, METAS), ACCOUNT, 8);
    let signer = [((INFO, 48), 1), ((SLOT, METAS + 9), 1)];
    let writable = [((INFO, 49), 2), ((SLOT, METAS + 8), 2)];
    for (place, flag) in [signer, writable].concat() {
        asm.load(LOAD_BYTE, SCRATCH, (ACCOUNT, flag));
        asm.store(STORE_BYTE, place, SCRATCH);
    }
    asm.load(LOAD, SCRATCH, (ACCOUNT, 8));
    asm.wide(WORD, u64::from_le_bytes(*vault.to_bytes().first_chunk().unwrap()));
    asm.jump(IF_OTHER_REG, SCRATCH, WORD, "described");
    asm.imm(MOVE_IMM, SCRATCH, 1);
    asm.store(STORE_BYTE, (SLOT, METAS + 9), SCRATCH);
    asm.label("described");
}

fn invoke(asm: &mut Assembler, bump: u8) {
    asm.load(LOAD, WORD, (INPUT, 0));
    asm.imm(ADD_IMM, INPUT, 8);
    asm.jump(IF_OTHER_IMM, WORD, 0, "has data");
    asm.load(LOAD, WORD, (ACCOUNT, 80));
    asm.load(LOAD, INPUT, (INFO, 24 - 56));
    asm.label("has data");
    // A `SolInstruction`: the program, the accounts and their count, the data and its length.
    asm.load(LOAD, SCRATCH, (HEAP, 0));
    asm.store(STORE, (STACK, -40), SCRATCH);
    store_sum(asm, (STACK, -32), HEAP, i32::from(METAS) + 16);
    store_sum(asm, (STACK, -24), COUNT, -1);
    asm.store(STORE, (STACK, -16), INPUT);
    asm.store(STORE, (STACK, -8), WORD);
    // One signer with one seed of one byte.
    asm.imm(MOVE_IMM, SCRATCH, bump.into());
    asm.store(STORE, (STACK, -48), SCRATCH);
    asm.imm(MOVE_IMM, 5, 1);
    for slice in [-64, -80] {
        store_sum(asm, (STACK, slice), STACK, i32::from(slice) + 16);
        asm.store(STORE, (STACK, slice + 8), 5);
    }
    let arguments = [(STACK, -40), (HEAP, 0), (COUNT, 0), (STACK, -80)];
    for (argument, (base, offset)) in (1..).zip(arguments) {
        asm.reg(MOVE_REG, argument, base);
        asm.imm(ADD_IMM, argument, offset);
    }
    asm.call("sol_invoke_signed_c");
}

fn slot_of(asm: &mut Assembler, index: u8) {
    asm.reg(MOVE_REG, SLOT, index);
    asm.imm(SHIFT_LEFT_IMM, SLOT, 4);
    asm.reg(ADD_REG, SLOT, HEAP);
}

fn store_sum(asm: &mut Assembler, place: (u8, i16), base: u8, offset: i32) {
    asm.reg(MOVE_REG, SCRATCH, base);
    asm.imm(ADD_IMM, SCRATCH, offset);
    asm.store(STORE, place, SCRATCH);
}
