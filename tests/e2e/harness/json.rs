//! Replies stay untyped JSON, so that a test checks the wire and not the product's own types.

use alloy_primitives::{Address, U256};
use serde_json::Value;

/// Accessors that fail the test where the value has another type.
pub trait Json {
    fn text(&self) -> &str;
    fn items(&self) -> &[Value];
    fn integer(&self) -> u64;
    /// A decimal or `0x` string.
    fn amount(&self) -> U256;
    fn address(&self) -> Address;
    /// The keys of an object, sorted.
    fn keys(&self) -> Vec<&str>;
    /// A copy with the value at a JSON pointer replaced, or added to its object.
    fn with(&self, pointer: &str, value: impl serde::Serialize) -> Value;
}

impl Json for Value {
    #[track_caller]
    fn text(&self) -> &str {
        let Value::String(text) = self else { panic!("not a string: {self}") };
        text
    }

    #[track_caller]
    fn items(&self) -> &[Value] {
        let Value::Array(items) = self else { panic!("not an array: {self}") };
        items
    }

    #[track_caller]
    fn integer(&self) -> u64 {
        let Some(integer) = self.as_u64() else { panic!("not an integer: {self}") };
        integer
    }

    #[track_caller]
    fn amount(&self) -> U256 {
        self.text().parse().unwrap()
    }

    #[track_caller]
    fn address(&self) -> Address {
        self.text().parse().unwrap()
    }

    #[track_caller]
    fn keys(&self) -> Vec<&str> {
        let Value::Object(object) = self else { panic!("not an object: {self}") };
        let mut keys: Vec<_> = object.keys().map(String::as_str).collect();
        keys.sort_unstable();
        keys
    }

    #[track_caller]
    fn with(&self, pointer: &str, value: impl serde::Serialize) -> Value {
        let (mut copy, value) = (self.clone(), serde_json::to_value(value).unwrap());
        let (parent, key) = pointer.rsplit_once('/').unwrap();
        match copy.pointer_mut(parent).unwrap() {
            Value::Array(items) => items[key.parse::<usize>().unwrap()] = value,
            object => object[key] = value,
        }
        copy
    }
}

/// Whether `text` occurs anywhere in `value`, in any case.
pub fn mentions(value: &Value, text: impl ToString) -> bool {
    value.to_string().to_lowercase().contains(&text.to_string().to_lowercase())
}
