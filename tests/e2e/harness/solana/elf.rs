//! Just enough of an assembler and a linker to make an sBPF (version 0) program without a toolchain.

use std::collections::HashMap;

/// `_IMM` takes a constant and `_REG` a second register. Loads and stores are of 8 bytes or of one.
pub mod op {
    pub const ADD_IMM: u8 = 0x07;
    pub const ADD_REG: u8 = 0x0f;
    pub const AND_IMM: u8 = 0x57;
    pub const SHIFT_LEFT_IMM: u8 = 0x67;
    pub const MOVE_IMM: u8 = 0xb7;
    pub const MOVE_REG: u8 = 0xbf;
    pub const LOAD: u8 = 0x79;
    pub const LOAD_BYTE: u8 = 0x71;
    pub const STORE: u8 = 0x7b;
    pub const STORE_BYTE: u8 = 0x73;
    pub const JUMP: u8 = 0x05;
    pub const IF_EQUAL_IMM: u8 = 0x15;
    pub const IF_OTHER_IMM: u8 = 0x55;
    pub const IF_OTHER_REG: u8 = 0x5d;
    pub const IF_LESS_REG: u8 = 0xad;
    pub const EXIT: u8 = 0x95;
}

const HEADER_BYTES: usize = 64;

#[derive(Default)]
pub struct Assembler {
    code: Vec<[u8; 8]>,
    labels: HashMap<&'static str, usize>,
    jumps: Vec<(usize, &'static str)>,
    /// The place of the program's one call of the runtime, and the function's name.
    invocation: Option<(usize, &'static str)>,
}

impl Assembler {
    pub fn emit(&mut self, opcode: u8, target: u8, source: u8, offset: i16, constant: i32) {
        let head = [opcode, source << 4 | target];
        let bytes = [&head[..], &offset.to_le_bytes(), &constant.to_le_bytes()].concat();
        self.code.push(bytes.try_into().unwrap());
    }

    pub fn imm(&mut self, opcode: u8, target: u8, constant: i32) {
        self.emit(opcode, target, 0, 0, constant);
    }

    pub fn reg(&mut self, opcode: u8, target: u8, source: u8) {
        self.emit(opcode, target, source, 0, 0);
    }

    pub fn load(&mut self, opcode: u8, target: u8, (base, offset): (u8, i16)) {
        self.emit(opcode, target, base, offset, 0);
    }

    pub fn store(&mut self, opcode: u8, (base, offset): (u8, i16), source: u8) {
        self.emit(opcode, base, source, offset, 0);
    }

    pub fn wide(&mut self, target: u8, constant: u64) {
        self.imm(0x18, target, constant as i32);
        self.imm(0, 0, (constant >> 32) as i32);
    }

    pub fn label(&mut self, name: &'static str) {
        self.labels.insert(name, self.code.len());
    }

    /// `right` is a constant or a register, as the opcode says.
    pub fn jump(&mut self, opcode: u8, left: u8, right: u8, label: &'static str) {
        self.jumps.push((self.code.len(), label));
        match opcode & 0x08 {
            0 => self.imm(opcode, left, right.into()),
            _ => self.reg(opcode, left, right),
        }
    }

    pub fn call(&mut self, function: &'static str) {
        self.invocation = Some((self.code.len(), function));
        self.emit(0x85, 0, 1, 0, -1);
    }

    pub fn link(mut self) -> Vec<u8> {
        for (place, label) in &self.jumps {
            let distance = self.labels[label] as i16 - *place as i16 - 1;
            self.code[*place][2..4].copy_from_slice(&distance.to_le_bytes());
        }
        let mut file = Sections { bytes: vec![0; HEADER_BYTES], ..Sections::default() };
        let entry = file.add(".text", 1, self.code.as_flattened());
        if let Some((place, function)) = self.invocation {
            let (global, symbol_one, call) = (0x10 << 32, 1 << 32, 10);
            file.add(".dynstr", 3, format!("\0{function}\0").as_bytes());
            let symbols = file.add(".dynsym", 11, &words(&[0, 0, 0, global | 1, 0, 0]));
            let relocation = words(&[entry + 8 * place as u64, symbol_one | call]);
            let relocations = file.add(".rel.dyn", 9, &relocation);
            // DT_SYMTAB, DT_REL, DT_RELSZ, DT_RELENT and DT_NULL, each with its value.
            file.add(".dynamic", 6, &words(&[6, symbols, 17, relocations, 18, 16, 19, 16, 0, 0]));
        }
        file.finish(entry)
    }
}

#[derive(Default)]
struct Sections {
    bytes: Vec<u8>,
    headers: Vec<Vec<u8>>,
    names: String,
}

impl Sections {
    /// Returns the section's offset, which is its address too.
    fn add(&mut self, name: &str, kind: u64, content: &[u8]) -> u64 {
        let (offset, name_at) = (self.bytes.len() as u64, self.names.len() as u64 + 1);
        self.names += &format!("\0{name}");
        let size = content.len() as u64;
        self.headers.push(words(&[kind << 32 | name_at, 2, offset, offset, size, 0, 8, 0]));
        self.bytes.extend(content);
        self.bytes.resize(self.bytes.len().next_multiple_of(8), 0);
        offset
    }

    fn finish(mut self, entry: u64) -> Vec<u8> {
        let names = format!("{}\0.shstrtab\0", self.names);
        self.add(".shstrtab", 3, names.as_bytes());
        let (table, last) = (self.bytes.len() as u64, self.headers.len() as u16);
        let (shared_object, bpf) = (3, 247);
        let header = [
            b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0".to_vec(),
            [shared_object, bpf, 1, 0].map(u16::to_le_bytes).concat(),
            words(&[entry, HEADER_BYTES as u64, table]),
            // No flags; the sizes of the three kinds of header; no segments; the sections.
            [0, 0, 64, 56, 0, 64, last + 1, last].map(u16::to_le_bytes).concat(),
        ];
        self.bytes[..HEADER_BYTES].copy_from_slice(&header.concat());
        let null_section = vec![0; 64];
        [self.bytes, null_section, self.headers.concat()].concat()
    }
}

fn words(values: &[u64]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}
