//! Calls and reverts as people read them. Nothing is decided from these.

use std::sync::LazyLock;

use alloy_dyn_abi::{DynSolType, DynSolValue, Specifier};
use alloy_json_abi::{AbiItem, Function, Param};
use alloy_primitives::{Selector, hex};
use alloy_sol_types::{Panic, Revert, SolError};
use lockgate_core::{
    evidence::{Argument, DecodedCall},
    text,
};
use serde_json::Value;

const VALUE_CHARS: usize = 300;
/// Offsets may overlap, so a short input can stand for an enormous value. Past this many words we do not decode.
const DECODED_WORDS: usize = 1 << 20;

static WELL_KNOWN: LazyLock<Vec<Signature>> =
    LazyLock::new(|| include_str!("signatures.txt").lines().filter_map(Signature::parse).collect());

/// The signatures that a caller supplied, before the well-known ones.
pub struct Decoder {
    supplied: Vec<Signature>,
}

struct Signature {
    is_error: bool,
    selector: Selector,
    name: String,
    canonical: String,
    inputs: Vec<Param>,
}

impl Signature {
    fn parse(line: &str) -> Option<Self> {
        let (is_error, selector, name, canonical, inputs) = match AbiItem::parse(line).ok()? {
            AbiItem::Function(item) => {
                (false, item.selector(), item.name.clone(), item.signature(), item.inputs.clone())
            }
            AbiItem::Error(item) => {
                (true, item.selector(), item.name.clone(), item.signature(), item.inputs.clone())
            }
            _ => return None,
        };
        Some(Self { is_error, selector, name, canonical, inputs })
    }

    /// Only bytes that are exactly the encoding of their values are shown as those values.
    fn arguments(&self, data: &[u8]) -> Option<Vec<Argument>> {
        let body = data.strip_prefix(&self.selector[..])?;
        let values = decoded(&self.inputs, body)?;
        let argument = |(input, value): (&Param, _)| Argument {
            name: input.name.clone(),
            value: text::inert(&shown(value), VALUE_CHARS),
        };
        (values.abi_encode_params() == body).then(|| {
            self.inputs.iter().zip(values.as_tuple().unwrap_or_default()).map(argument).collect()
        })
    }
}

/// What a function returned, with integers as decimal strings. Bytes after its outputs are allowed, as in Solidity.
pub fn outputs(function: &Function, returned: &[u8]) -> Option<Vec<Value>> {
    let values = decoded(&function.outputs, returned)?;
    let is_exact = returned.starts_with(&values.abi_encode_params());
    is_exact.then(|| values.as_tuple().unwrap_or_default().iter().map(as_json).collect())
}

fn as_json(value: &DynSolValue) -> Value {
    match (value.as_bool(), value.as_array().or(value.as_fixed_seq())) {
        (Some(flag), _) => flag.into(),
        (_, Some(values)) => values.iter().map(as_json).collect(),
        _ => text::inert(&shown(value), usize::MAX).into(),
    }
}

fn decoded(params: &[Param], body: &[u8]) -> Option<DynSolValue> {
    let kind =
        DynSolType::Tuple(params.iter().map(Specifier::resolve).collect::<Result<_, _>>().ok()?);
    (most_words(&kind, body.len() / 32) <= DECODED_WORDS)
        .then(|| kind.abi_decode_params(body).ok())?
}

fn most_words(kind: &DynSolType, input_words: usize) -> usize {
    match kind {
        DynSolType::Bytes | DynSolType::String => input_words.max(1),
        DynSolType::Array(item) => most_words(item, input_words).saturating_mul(input_words.max(1)),
        DynSolType::FixedArray(item, length) => {
            most_words(item, input_words).saturating_mul(*length)
        }
        DynSolType::Tuple(parts) => {
            parts.iter().map(|part| most_words(part, input_words)).fold(1, usize::saturating_add)
        }
        _ => 1,
    }
}

fn shown(value: &DynSolValue) -> String {
    let list = |values: &[DynSolValue]| {
        values.iter().take(VALUE_CHARS).map(shown).collect::<Vec<_>>().join(", ")
    };
    match value {
        DynSolValue::Bool(flag) => flag.to_string(),
        DynSolValue::Int(number, _) => number.to_string(),
        DynSolValue::Uint(number, _) => number.to_string(),
        DynSolValue::Address(address) => lockgate_core::Address::from(*address).to_string(),
        DynSolValue::Function(function) => function.to_string(),
        DynSolValue::FixedBytes(word, size) => hex::encode_prefixed(&word[..*size]),
        DynSolValue::Bytes(bytes) => hex::encode_prefixed(bytes),
        DynSolValue::String(text) => text.clone(),
        DynSolValue::Array(values) | DynSolValue::FixedArray(values) => {
            format!("[{}]", list(values))
        }
        DynSolValue::Tuple(values) | DynSolValue::CustomStruct { tuple: values, .. } => {
            format!("({})", list(values))
        }
    }
}

impl Decoder {
    pub fn new(supplied: &[String]) -> Self {
        Self { supplied: supplied.iter().filter_map(|line| Signature::parse(line)).collect() }
    }

    fn find(&self, is_error: bool, data: &[u8]) -> Option<(&Signature, Vec<Argument>)> {
        let mut signatures = self
            .supplied
            .iter()
            .chain(WELL_KNOWN.iter())
            .filter(|signature| signature.is_error == is_error);
        signatures.find_map(|signature| Some((signature, signature.arguments(data)?)))
    }

    pub fn call(&self, calldata: &[u8]) -> Option<DecodedCall> {
        self.find(false, calldata)
            .map(|(signature, args)| DecodedCall { signature: signature.canonical.clone(), args })
    }

    pub fn revert(&self, output: &[u8]) -> String {
        if let Ok(revert) = Revert::abi_decode(output) {
            return text::inert(&revert.reason, VALUE_CHARS);
        }
        if let Ok(panic) = Panic::abi_decode(output) {
            return format!(
                "Panic({:#04x}): {}",
                panic.code,
                panic.kind().map_or("unknown code", |kind| kind.as_str())
            );
        }
        match (self.find(true, output), output.get(..4)) {
            (Some((signature, args)), _) => {
                let args: Vec<_> = args.into_iter().map(|arg| arg.value).collect();
                text::inert(&format!("{}({})", signature.name, args.join(", ")), 2 * VALUE_CHARS)
            }
            (_, Some(selector)) => format!(
                "custom error {}; give the action an abi to decode it",
                hex::encode_prefixed(selector)
            ),
            _ => "it reverted without a reason".to_owned(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn every_well_known_line_parses() {
        assert_eq!(WELL_KNOWN.len(), include_str!("signatures.txt").lines().count());
    }

    #[test]
    fn overlapping_offsets_are_not_expanded() {
        let line = "function f(uint256[][][][][][] a)".to_owned();
        let word = |number: usize| alloy_primitives::U256::from(number).to_be_bytes::<32>();
        let level = [vec![word(100)], vec![word(3200); 100]].concat();
        let body = [vec![word(32)], level.repeat(6)].concat().concat();
        assert_eq!(
            Decoder::new(std::slice::from_ref(&line))
                .call(&[&Signature::parse(&line).unwrap().selector[..], &body].concat()),
            None
        );
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn any_revert_is_bounded_and_inert(reason in prop::collection::vec(any::<char>(), 0..400), noise: Vec<u8>, known: prop::sample::Index) {
            let selector = known.get(&WELL_KNOWN).selector;
            for output in [Revert::from(String::from_iter(reason)).abi_encode(), [&selector[..], &noise].concat()] {
                let shown = Decoder::new(&[]).revert(&output);
                prop_assert!(shown.chars().count() <= 2 * VALUE_CHARS && !shown.contains(char::is_control));
            }
        }
    }
}
