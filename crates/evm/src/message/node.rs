//! A value of typed data, read against its type. Its hash, its JSON and its display all come from here.

use alloy_dyn_abi::DynSolValue;
use alloy_primitives::{Address, B256, U256, hex, keccak256};
use lockgate_core::{Code, Error, Result, evidence::Argument, text};
use serde_json::{Map, Value};

use super::{
    limits,
    schema::{Kind, Schema},
};
use crate::abi;

#[derive(Debug)]
pub enum Node {
    Scalar(DynSolValue),
    Struct { type_hash: B256, members: Vec<(String, Node)> },
    Array(Vec<Node>),
}

pub struct Reader<'a> {
    schema: &'a Schema,
    values: usize,
}

impl<'a> Reader<'a> {
    pub fn new(schema: &'a Schema) -> Self {
        Self { schema, values: 0 }
    }

    pub fn read(&mut self, field: &str, kind: &Kind, value: &Value, depth: usize) -> Result<Node> {
        self.values += 1;
        if self.values > limits::VALUES || depth > limits::DEPTH {
            let (values, depth) = (limits::VALUES, limits::DEPTH);
            let cause = format!("typed data holds at most {values} values, {depth} levels deep");
            return Err(Code::TooLarge.at(field, cause));
        }
        match (kind, value) {
            (Kind::Scalar(kind), _) => abi::scalar(kind, value)
                .map(Node::Scalar)
                .map_err(|cause| Error::invalid(field, cause)),
            (Kind::Array(_, Some(length)), Value::Array(items)) if items.len() != *length => {
                let cause = format!("has {} items, and its type has {length}", items.len());
                Err(Error::invalid(field, cause))
            }
            (Kind::Array(kind, _), Value::Array(items)) => (items.iter().enumerate())
                .map(|(index, item)| self.read(&format!("{field}[{index}]"), kind, item, depth + 1))
                .collect::<Result<_>>()
                .map(Node::Array),
            (Kind::Array(..), _) => Err(Error::invalid(field, "must be a JSON array")),
            (Kind::Struct(name), Value::Object(given)) => self.members(field, name, given, depth),
            (Kind::Struct(name), _) => {
                Err(Error::invalid(field, format!("must be a JSON object: a {name}")))
            }
        }
    }

    fn members(
        &mut self,
        field: &str,
        name: &str,
        given: &Map<String, Value>,
        depth: usize,
    ) -> Result<Node> {
        let definition =
            self.schema.get(name).ok_or_else(|| Code::Internal.because("a type is missing"))?;
        let is_declared = |key: &String| definition.members.iter().any(|(member, _)| member == key);
        if let Some(extra) = given.keys().find(|key| !is_declared(key)) {
            return Err(Error::invalid(
                format!("{field}.{}", text::inert(extra, limits::NAME_CHARS)),
                format!("is not declared in {name}, so it would not be signed; remove it"),
            ));
        }
        let member = |(member, kind): &(String, Kind)| {
            let field = format!("{field}.{member}");
            let value = given.get(member).ok_or_else(|| {
                Error::invalid(&field, format!("is missing, and {name} declares it"))
            })?;
            Ok((member.clone(), self.read(&field, kind, value, depth + 1)?))
        };
        let members = definition.members.iter().map(member).collect::<Result<_>>()?;
        Ok(Node::Struct { type_hash: definition.type_hash, members })
    }
}

impl Node {
    /// Its 32 bytes in EIP-712's `encodeData`. For a struct, that is `hashStruct`.
    pub fn word(&self) -> B256 {
        match self {
            Self::Scalar(value) => {
                value.as_word().unwrap_or_else(|| keccak256(value.abi_encode_packed()))
            }
            Self::Struct { type_hash, members } => {
                let words = members.iter().map(|(_, member)| member.word());
                keccak256([*type_hash].into_iter().chain(words).flatten().collect::<Vec<u8>>())
            }
            Self::Array(items) => keccak256(items.iter().flat_map(Self::word).collect::<Vec<u8>>()),
        }
    }

    /// One spelling for each value. Integers are decimal strings, which no client rounds.
    pub fn json(&self) -> Value {
        match self {
            Self::Scalar(DynSolValue::Bool(flag)) => Value::Bool(*flag),
            Self::Scalar(value) => spelled(value).into(),
            Self::Struct { members, .. } => {
                members.iter().map(|(name, member)| (name.clone(), member.json())).collect()
            }
            Self::Array(items) => items.iter().map(Self::json).collect(),
        }
    }

    /// Every value in full, under its path.
    pub fn arguments(&self, path: &str) -> Vec<Argument> {
        let only = |value| vec![Argument { name: path.to_owned(), value }];
        match self {
            Self::Scalar(value) => only(text::inert(&spelled(value), usize::MAX)),
            Self::Struct { members, .. } => (members.iter())
                .flat_map(|(name, member)| member.arguments(&format!("{path}.{name}")))
                .collect(),
            Self::Array(items) if items.is_empty() => only("[]".to_owned()),
            Self::Array(items) => (items.iter().enumerate())
                .flat_map(|(index, item)| item.arguments(&format!("{path}[{index}]")))
                .collect(),
        }
    }

    pub fn member(&self, name: &str) -> Option<&Self> {
        let Self::Struct { members, .. } = self else { return None };
        members.iter().find(|(member, _)| member == name).map(|(_, member)| member)
    }

    /// The items of an array, or else the value alone.
    pub fn items(&self) -> &[Self] {
        match self {
            Self::Array(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    pub fn address(&self, member: &str) -> Option<Address> {
        self.scalar(member)?.as_address()
    }

    pub fn uint(&self, member: &str) -> Option<U256> {
        Some(self.scalar(member)?.as_uint()?.0)
    }

    pub fn bytes(&self, member: &str) -> Option<&[u8]> {
        self.scalar(member)?.as_bytes()
    }

    pub fn flag(&self, member: &str) -> Option<bool> {
        self.scalar(member)?.as_bool()
    }

    fn scalar(&self, member: &str) -> Option<&DynSolValue> {
        let Self::Scalar(value) = self.member(member)? else { return None };
        Some(value)
    }
}

fn spelled(value: &DynSolValue) -> String {
    match value {
        DynSolValue::String(text) => text.clone(),
        DynSolValue::Bool(flag) => flag.to_string(),
        DynSolValue::Address(address) => address.to_string(),
        DynSolValue::Uint(number, _) => number.to_string(),
        DynSolValue::Int(number, _) => number.to_string(),
        bytes => hex::encode_prefixed(bytes.abi_encode_packed()),
    }
}
