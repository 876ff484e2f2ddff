//! The `types` of EIP-712 typed data. Names are plain identifiers, a type's with colons too, so an `encodeType` has one reading.

use std::collections::{BTreeMap, BTreeSet};

use alloy_dyn_abi::DynSolType;
use alloy_primitives::{B256, keccak256};
use lockgate_core::{Code, Error, Result, text};
use serde::{Deserialize, Serialize};

use super::limits;

/// The members of each struct, as they are written.
pub type Declarations = BTreeMap<String, Vec<Declared>>;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Declared {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: String,
}

#[derive(Debug)]
pub enum Kind {
    Scalar(DynSolType),
    Struct(String),
    /// With its length, if that is fixed.
    Array(Box<Kind>, Option<usize>),
}

#[derive(Debug)]
pub struct Definition {
    pub members: Vec<(String, Kind)>,
    /// `Name(type member,…)`.
    pub signature: String,
    /// The signature, and then those of the structs that it refers to.
    pub encode_type: String,
    pub type_hash: B256,
    /// Its own name and theirs.
    pub uses: BTreeSet<String>,
}

pub type Schema = BTreeMap<String, Definition>;

pub fn read(field: &str, declarations: &Declarations) -> Result<Schema> {
    if declarations.len() > limits::TYPES {
        return Err(Code::TooLarge.at(field, format!("has more than {} types", limits::TYPES)));
    }
    let mut schema = Schema::new();
    for (name, declared) in declarations {
        check_identifier(name, "_:").map_err(|cause| Error::invalid(field, cause))?;
        if is_reserved(name) {
            return Err(Error::invalid(field, format!("{name} is a Solidity type; rename it")));
        }
        let members = members(&format!("{field}.{name}"), declared, declarations)?;
        let uses = uses(name, declarations);
        let signature = |name: &String| {
            let members = declarations.get(name).into_iter().flatten();
            let members: Vec<_> =
                members.map(|member| format!("{} {}", member.kind, member.name)).collect();
            format!("{name}({})", members.join(","))
        };
        let others = uses.iter().filter(|used| *used != name);
        let encode_type: String = [name].into_iter().chain(others).map(signature).collect();
        let (signature, type_hash) = (signature(name), keccak256(&encode_type));
        schema
            .insert(name.clone(), Definition { members, signature, encode_type, type_hash, uses });
    }
    Ok(schema)
}

fn members(field: &str, declared: &[Declared], all: &Declarations) -> Result<Vec<(String, Kind)>> {
    let mut names = BTreeSet::new();
    let member = |(index, member): (usize, &Declared)| {
        let refuse = |part, cause| Error::invalid(format!("{field}[{index}].{part}"), cause);
        check_identifier(&member.name, "_").map_err(|cause| refuse("name", cause))?;
        if !names.insert(member.name.clone()) {
            return Err(refuse("name", format!("{} is declared twice", member.name)));
        }
        let kind = kind(&member.kind, all, 0).ok_or_else(|| {
            let written = text::quoted(&member.kind);
            refuse("type", format!("{written} is neither an EIP-712 type nor declared in types"))
        })?;
        Ok((member.name.clone(), kind))
    };
    declared.iter().enumerate().map(member).collect()
}

/// Only the canonical spelling: wallets disagree on how `uint` or `uint8[01]` is hashed.
fn kind(written: &str, all: &Declarations, depth: usize) -> Option<Kind> {
    let number = |digits: &str| {
        digits.parse::<usize>().ok().filter(|number| *number > 0 && number.to_string() == digits)
    };
    if let Some(open) = written.strip_suffix(']').filter(|_| depth < limits::DEPTH) {
        let (item, length) = open.rsplit_once('[')?;
        let length = if length.is_empty() { None } else { Some(number(length)?) };
        return Some(Kind::Array(Box::new(kind(item, all, depth + 1)?), length));
    }
    let size = |prefix| written.strip_prefix(prefix).and_then(number);
    let bits = |prefix| size(prefix).filter(|bits| bits.is_multiple_of(8) && *bits <= 256);
    let scalar = match written {
        "address" => Some(DynSolType::Address),
        "bool" => Some(DynSolType::Bool),
        "string" => Some(DynSolType::String),
        "bytes" => Some(DynSolType::Bytes),
        _ => (bits("uint").map(DynSolType::Uint))
            .or_else(|| bits("int").map(DynSolType::Int))
            .or_else(|| size("bytes").filter(|size| *size <= 32).map(DynSolType::FixedBytes)),
    };
    scalar
        .map(Kind::Scalar)
        .or_else(|| all.contains_key(written).then(|| Kind::Struct(written.to_owned())))
}

fn uses(name: &str, all: &Declarations) -> BTreeSet<String> {
    let (mut found, mut open) = (BTreeSet::new(), vec![name]);
    while let Some(name) = open.pop() {
        if let Some(members) = all.get(name).filter(|_| found.insert(name.to_owned())) {
            open.extend(members.iter().filter_map(|member| member.kind.split('[').next()));
        }
    }
    found
}

fn check_identifier(name: &str, marks: &str) -> Result<(), String> {
    let is_plain = (1..=limits::NAME_CHARS).contains(&name.len())
        && !name.starts_with(|c: char| c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c));
    is_plain.then_some(()).ok_or_else(|| {
        let (name, most) = (text::quoted(name), limits::NAME_CHARS);
        format!("{name} is not an identifier: use up to {most} ASCII letters, digits and {marks}")
    })
}

fn is_reserved(name: &str) -> bool {
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
    ["address", "bool", "string"].contains(&name) || ["bytes", "uint", "int"].contains(&stem)
}
