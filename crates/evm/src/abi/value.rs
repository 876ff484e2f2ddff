//! JSON to Solidity values, with one reading each. alloy's own coercion takes `1.5 ether` and wrong checksums.

use alloy_dyn_abi::{DynSolType, DynSolValue};
use alloy_primitives::{B256, Bytes, I256, Sign};
use lockgate_core::{Address, Amount, Code, Error, Result, json, text};
use serde::Deserialize;
use serde_json::Value;

use crate::limits::CALLDATA_BYTES;

/// Refuses arguments that no calldata has room for, before they are copied: in memory each takes a hundred bytes or more.
pub fn check_count(field: &str, given: &Value) -> Result<()> {
    fn leaves(value: &Value) -> usize {
        match value {
            Value::Array(items) => items.iter().map(leaves).sum::<usize>().max(1),
            Value::Object(members) => members.values().map(leaves).sum::<usize>().max(1),
            _ => 1,
        }
    }
    // Each is at least a word. They may be given twice, under `encode` and beside it.
    if leaves(given) > 3 * CALLDATA_BYTES / 32 {
        let cause =
            format!("has more values than fit in the {CALLDATA_BYTES} bytes that nodes take");
        return Err(Code::TooLarge.at(field, cause));
    }
    Ok(())
}

/// Reads the value at `field`. A tuple or an array may come as JSON or as JSON text.
pub fn coerce(field: &str, kind: &DynSolType, value: &Value) -> Result<DynSolValue> {
    let (kinds, wrap): (Vec<&DynSolType>, fn(_) -> _) = match (kind, value) {
        (
            DynSolType::Array(_) | DynSolType::FixedArray(..) | DynSolType::Tuple(_),
            Value::String(text),
        ) => {
            let inner = json::parse(text.as_bytes()).ok().filter(Value::is_array);
            let inner = inner.ok_or_else(|| {
                Error::invalid(field, format!("a {kind} is a JSON array, such as [\"1\",\"2\"]"))
            })?;
            check_count(field, &inner)?;
            return coerce(field, kind, &inner);
        }
        (DynSolType::Array(item), Value::Array(values)) => {
            (vec![item; values.len()], DynSolValue::Array)
        }
        (DynSolType::FixedArray(item, length), Value::Array(values)) if values.len() == *length => {
            (vec![item; *length], DynSolValue::FixedArray)
        }
        (DynSolType::Tuple(parts), Value::Array(values)) if values.len() == parts.len() => {
            (parts.iter().collect(), DynSolValue::Tuple)
        }
        (DynSolType::FixedArray(..) | DynSolType::Tuple(_), Value::Array(values)) => {
            return Err(Error::invalid(
                field,
                format!("{} values do not make a {kind}", values.len()),
            ));
        }
        (DynSolType::String, _) => {
            return scalar(kind, value).map_err(|cause| Error::invalid(field, cause));
        }
        (_, Value::String(typed)) => {
            return scalar(kind, &typed.trim().into())
                .map_err(|cause| Error::invalid(field, cause));
        }
        _ => return scalar(kind, value).map_err(|cause| Error::invalid(field, cause)),
    };
    let values = kinds.into_iter().zip(value.as_array().into_iter().flatten()).enumerate();
    values
        .map(|(index, (kind, value))| coerce(&format!("{field}[{index}]"), kind, value))
        .collect::<Result<_>>()
        .map(wrap)
}

/// Reads a value that is neither an array nor a tuple. Strings are taken exactly, spaces included.
pub fn scalar(kind: &DynSolType, value: &Value) -> Result<DynSolValue, String> {
    let too_big = || format!("does not fit in a {kind}");
    match (kind, value) {
        (DynSolType::String, Value::String(text)) => Ok(DynSolValue::String(text.clone())),
        (DynSolType::Address, Value::String(typed)) => {
            Address::parse_evm(typed).map(DynSolValue::Address)
        }
        (DynSolType::Bool, Value::Bool(flag)) => Ok(DynSolValue::Bool(*flag)),
        (DynSolType::Bool, Value::String(typed)) if typed == "true" || typed == "false" => {
            Ok(DynSolValue::Bool(typed == "true"))
        }
        (DynSolType::Bytes, Value::String(typed)) => {
            hex(typed).map(|bytes| DynSolValue::Bytes(bytes.into()))
        }
        (DynSolType::FixedBytes(size), Value::String(typed)) => match hex(typed)? {
            bytes if bytes.len() == *size => {
                Ok(DynSolValue::FixedBytes(B256::right_padding_from(&bytes), *size))
            }
            bytes => Err(format!("has {} bytes, and a {kind} has {size}", bytes.len())),
        },
        (DynSolType::Uint(bits), Value::String(_) | Value::Number(_)) => {
            let number = magnitude(value)?.0;
            (number.bit_len() <= *bits)
                .then_some(DynSolValue::Uint(number, *bits))
                .ok_or_else(too_big)
        }
        (DynSolType::Int(bits), Value::String(_) | Value::Number(_)) => {
            let negated = match value {
                Value::String(typed) => typed.strip_prefix('-').map(Value::from),
                _ => value
                    .as_i64()
                    .filter(|number| *number < 0)
                    .map(|number| number.unsigned_abs().into()),
            };
            let sign = if negated.is_some() { Sign::Negative } else { Sign::Positive };
            let number = I256::checked_from_sign_and_abs(
                sign,
                magnitude(negated.as_ref().unwrap_or(value))?.0,
            );
            let fits =
                |number: &I256| [I256::ZERO, I256::MINUS_ONE].contains(&number.asr(bits - 1));
            number.filter(fits).map(|number| DynSolValue::Int(number, *bits)).ok_or_else(too_big)
        }
        _ => Err(format!("{} is not a {kind}", text::inert(&value.to_string(), 80))),
    }
}

fn magnitude(value: &Value) -> Result<Amount, String> {
    match value {
        Value::String(digits) => Amount::parse_exact(digits),
        _ => Amount::deserialize(value).map_err(|error| error.to_string()),
    }
}

pub fn hex(typed: &str) -> Result<Bytes, String> {
    let digits = typed.strip_prefix("0x").or_else(|| typed.strip_prefix("0X"));
    let digits = digits.filter(|digits| digits.bytes().all(|digit| digit.is_ascii_hexdigit()));
    let digits = digits
        .ok_or_else(|| format!("{} is not hex: expected 0x and hex digits", text::quoted(typed)))?;
    digits.parse().map_err(|_| "has an odd number of hex digits".to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use serde_json::json;

    fn read(kind: &str, value: Value) -> Result<DynSolValue> {
        coerce("args[0]", &kind.parse().unwrap(), &value)
    }

    #[test]
    fn an_error_names_the_innermost_field() {
        let error = read("(uint8,uint8[])", json!(r#"["1", ["2", "1 ether"]]"#)).unwrap_err();
        assert!(error.message.starts_with("args[0][1][1]: "), "{error}");
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn integers_are_accepted_exactly_within_their_type(number in -300..300_i64, as_text: bool) {
            let value = if as_text { json!(number.to_string()) } else { json!(number) };
            let signed = i8::try_from(number).ok().map(DynSolValue::from);
            prop_assert_eq!(read("int8", value.clone()).ok(), signed);
            prop_assert_eq!(read("uint8", value).ok(), u8::try_from(number).ok().map(DynSolValue::from));
        }

        #[test]
        fn hex_gives_back_its_digits(typed in "(0x){0,2}[0-9a-g]{0,6}") {
            if let Ok(bytes) = hex(&typed) {
                prop_assert_eq!(bytes.to_string(), typed);
            }
        }
    }
}
