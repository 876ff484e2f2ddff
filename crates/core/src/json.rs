//! JSON from callers: one reading only, and errors that name the field.

use std::{
    cell::{Cell, RefCell},
    fmt,
};

use serde::de::{self, DeserializeOwned, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use crate::{
    Code, Error, Result,
    limits::{CONTAINERS, NESTING},
    text,
};

/// Parses a document, refusing duplicate keys (two readers could disagree on them), deep nesting and a flood of arrays.
pub fn parse(bytes: &[u8]) -> Result<Value> {
    let mut reader =
        serde_json::Deserializer::from_slice(bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes));
    let refusal = RefCell::new(None);
    let value =
        Strict { depth: 0, containers: &Cell::new(0), refusal: &refusal }.deserialize(&mut reader);
    value.and_then(|value| reader.end().map(|()| value)).map_err(|error| {
        refusal
            .into_inner()
            .unwrap_or_else(|| Error::invalid("body", format!("is not valid JSON: {error}")))
    })
}

/// Reads a request body into its type.
pub fn read<T: DeserializeOwned>(body: &Value) -> Result<T> {
    read_at("", body)
}

/// Reads the value of the field at `path` into its type.
pub fn read_at<T: DeserializeOwned>(path: &str, value: &Value) -> Result<T> {
    serde_path_to_error::deserialize(value).map_err(|error| {
        let inner = error.path().to_string();
        let field = match (path, inner.as_str()) {
            ("", ".") => "body".to_owned(),
            (path, ".") => path.to_owned(),
            (path, inner) if path.is_empty() || inner.starts_with('[') => format!("{path}{inner}"),
            (path, inner) => format!("{path}.{inner}"),
        };
        // A type that checks its fields together names the wrong one as `.field: cause`.
        let said = error.inner().to_string();
        let named = said.split_once(": ").filter(|(name, _)| name.starts_with('.'));
        let (name, cause) = named.unwrap_or(("", &said));
        Error::invalid(text::inert(&(field + name), 200), text::inert(cause, 500))
    })
}

/// Reads `null` as the type's default, for `#[serde(default, deserialize_with)]`.
pub fn or_default<'de, D: de::Deserializer<'de>, T: de::Deserialize<'de> + Default>(
    deserializer: D,
) -> Result<T, D::Error> {
    Ok(<Option<T> as de::Deserialize>::deserialize(deserializer)?.unwrap_or_default())
}

#[derive(Clone, Copy)]
struct Strict<'a> {
    depth: usize,
    containers: &'a Cell<usize>,
    refusal: &'a RefCell<Option<Error>>,
}

impl Strict<'_> {
    fn refuse<E: de::Error>(self, refusal: Error) -> E {
        self.refusal.replace(Some(refusal));
        E::custom("refused")
    }

    fn descend<E: de::Error>(self) -> Result<Self, E> {
        if self.depth == NESTING {
            return Err(self.refuse(
                Code::TooLarge.at("body", format!("has more than {NESTING} levels of nesting")),
            ));
        }
        if self.containers.replace(self.containers.get() + 1) == CONTAINERS {
            let cause = format!("has more than {CONTAINERS} arrays and objects");
            return Err(self.refuse(Code::TooLarge.at("body", cause)));
        }
        Ok(Self { depth: self.depth + 1, ..self })
    }
}

impl<'de> DeserializeSeed<'de> for Strict<'_> {
    type Value = Value;

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! scalars {
    ($($visit:ident($kind:ty)),*) => {
        $(fn $visit<E>(self, scalar: $kind) -> Result<Value, E> { Ok(scalar.into()) })*
    };
}

impl<'de> Visitor<'de> for Strict<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    scalars!(visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str));

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Value, A::Error> {
        let inner = self.descend()?;
        std::iter::from_fn(|| seq.next_element_seed(inner).transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let inner = self.descend()?;
        let mut map = Map::new();
        while let Some(key) = entries.next_key::<String>()? {
            if map.contains_key(&key) {
                return Err(self.refuse(Error::invalid(
                    text::inert(&key, 96),
                    "is a duplicate key; give it once",
                )));
            }
            map.insert(key, entries.next_value_seed(inner)?);
        }
        Ok(Value::Object(map))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn a_duplicate_key_is_named_however_it_is_spelled() {
        assert!(
            parse(br#"{"a":[{"to":1,"t\u006f":2}]}"#)
                .unwrap_err()
                .message
                .starts_with("to: is a duplicate")
        );
    }

    #[test]
    fn nesting_stops_at_the_limit() {
        let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
        assert!(parse(nested(NESTING).as_bytes()).is_ok());
        assert_eq!(parse(nested(NESTING + 1).as_bytes()).unwrap_err().code, Code::TooLarge);
    }

    #[test]
    fn a_type_error_names_its_path() {
        let error =
            read_at::<Vec<crate::Amount>>("args", &serde_json::json!(["1", "1.5"])).unwrap_err();
        assert!(error.message.starts_with("args[1]: "), "{error}");
    }

    fn any_json() -> impl Strategy<Value = Value> {
        let leaf = prop_oneof![
            Just(Value::Null),
            any::<bool>().prop_map(Value::from),
            any::<i64>().prop_map(Value::from),
            any::<f64>().prop_map(Value::from),
            any::<String>().prop_map(Value::from),
        ];
        leaf.prop_recursive(4, 24, 4, |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
                prop::collection::btree_map(any::<String>(), inner, 0..4)
                    .prop_map(Value::from_iter),
            ]
        })
    }

    proptest! {
        #![proptest_config(crate::fixtures::seeded())]
        #[test]
        fn a_document_reads_the_same_however_an_editor_saved_it(value in any_json()) {
            let saved = format!("\u{feff}{value:#}\n").replace('\n', "\r\n");
            prop_assert_eq!(parse(saved.as_bytes()), Ok(value));
        }
    }
}
