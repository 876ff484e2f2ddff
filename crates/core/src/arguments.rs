//! A tool's arguments, as models, plugins and query strings spell them.

use std::collections::BTreeMap;

use serde::{
    Deserialize, Deserializer,
    de::{self, DeserializeOwned},
};
use serde_json::{Map, Value, json};
use utoipa::ToSchema;

use crate::{Error, Result, json, limits::SAFE_INTEGER, schema};

/// Aomi's clients add it to every call, as a caption.
const TOPIC: &str = "topic";

/// The arguments without those that are `null`. No arguments at all are an empty object.
pub fn given(arguments: &Value) -> Result<Map<String, Value>> {
    let mut members = json::read::<Option<Map<String, Value>>>(arguments)?.unwrap_or_default();
    members.retain(|name, value| name != TOPIC && !value.is_null());
    Ok(members)
}

/// An empty string is a value here: a token that came out empty must not turn into the native coin.
pub fn read<T: DeserializeOwned>(arguments: &Value) -> Result<T> {
    json::read(&given(arguments)?.into())
}

/// An empty string counts as left out, as forms and models mean it.
pub fn read_filled<T: DeserializeOwned>(arguments: &Value) -> Result<T> {
    let mut members = given(arguments)?;
    members.retain(|_, value| value != "");
    json::read(&members.into())
}

/// Turns each integer above 2^53 into a string of the same digits, which staging accepts.
pub fn quote_big_integers(value: &mut Value) {
    match value {
        Value::Number(number)
            if number.as_i128().is_some_and(|whole| whole.unsigned_abs() > SAFE_INTEGER.into()) =>
        {
            *value = number.to_string().into();
        }
        Value::Array(items) => items.iter_mut().for_each(quote_big_integers),
        Value::Object(members) => members.values_mut().for_each(quote_big_integers),
        _ => {}
    }
}

/// Rewrites the start of a refusal's field by the first pair that fits, from a stage body's name to the tool's.
pub fn renamed(error: Error, prefixes: &[(&str, &str)]) -> Error {
    let rewritten = || {
        let field = error.details.as_ref()?["field"].as_str()?;
        let cause = error.message.strip_prefix(field)?.strip_prefix(": ")?;
        let own = |(from, to): &(&str, &str)| Some(format!("{to}{}", field.strip_prefix(from)?));
        Some(error.code.at(prefixes.iter().find_map(own)?, cause))
    };
    rewritten().unwrap_or(error)
}

/// The schema of an argument type, with every reference written out.
pub fn schema<T: ToSchema>() -> Value {
    let mut definitions = vec![];
    T::schemas(&mut definitions);
    let definitions = BTreeMap::from_iter(definitions);
    let document = json!({ "components": { "schemas": definitions } });
    let mut schema = schema::written_out(&json!(T::schema()), &document);
    unwrap_options(&mut schema);
    schema
}

/// Puts what an optional field holds in place of the choice between that and `null`.
fn unwrap_options(schema: &mut Value) {
    schema::subschemas(schema).into_iter().for_each(unwrap_options);
    let held = match schema.get("oneOf").and_then(Value::as_array).map(Vec::as_slice) {
        Some([null, held] | [held, null]) if null["type"] == "null" => held.clone(),
        _ => return,
    };
    if let Some(keywords) = schema.as_object_mut() {
        keywords.remove("oneOf");
        schema::merge(keywords, &held);
    }
}

/// A boolean, also as `"true"`, `"false"`, `1` or `0`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, ToSchema)]
pub struct Flag(pub bool);

impl<'de> Deserialize<'de> for Flag {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = Value::deserialize(deserializer)?;
        let typed =
            value.as_str().map_or_else(|| value.to_string(), |typed| typed.trim().to_lowercase());
        match typed.as_str() {
            "true" | "1" => Ok(Self(true)),
            "false" | "0" => Ok(Self(false)),
            _ => Err(de::Error::custom("must be true or false")),
        }
    }
}

/// Reads an array, its JSON text, or text with commas between the items. For `#[serde(default, deserialize_with)]`.
pub fn list<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Value>, D::Error> {
    let items = match Value::deserialize(deserializer)? {
        Value::String(text) if text.trim_start().starts_with('[') => {
            json::parse(text.as_bytes())
                .map_err(|error| de::Error::custom(error.message.trim_start_matches("body: ")))?
        }
        Value::String(text) => text.split(',').map(str::trim).collect(),
        items => items,
    };
    Vec::deserialize(items).map_err(de::Error::custom)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::fixtures::seeded())]
        #[test]
        fn a_list_reads_the_same_in_each_spelling(items in prop::collection::vec("[0-9a-z]{1,8}", 1..5)) {
            let array = json!(items);
            for spelling in [json!(items.join(",")), json!(items.join(" , ")), json!(format!(" {array:#}")), array.clone()] {
                prop_assert_eq!(&json!(list(spelling).unwrap()), &array);
            }
        }

        #[test]
        fn quoting_keeps_every_digit(signed: i64, unsigned: u64, small: i32) {
            let mut value = json!({ "a": [signed | 1 << 62, { "b": unsigned | 1 << 54 }], "c": small });
            let before = value.to_string().replace('"', "");
            quote_big_integers(&mut value);
            prop_assert_eq!(value.to_string().replace('"', ""), before);
            prop_assert!(value["a"][1]["b"].is_string() && value["c"].is_number());
        }
    }
}
