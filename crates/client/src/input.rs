//! Files and standard input, as editors and shells on any system write them, and `name=value` arguments.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use lockgate_core::{arguments::quote_big_integers, json, text};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::failure::{Failure, Result};

/// Room for the largest Build, indented and in UTF-16.
const INPUT_BYTES: u64 = 16 << 20;

pub fn refusal(path: &Path, cause: impl std::fmt::Display) -> Failure {
    let name = if path == "-" { "standard input".into() } else { path.to_string_lossy() };
    Failure::input(format!("{name} {cause}"))
}

/// `-` is standard input.
pub fn bytes(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let mut bytes = vec![];
    let mut read = |source: &mut dyn Read| source.take(limit + 1).read_to_end(&mut bytes);
    let size = match path == "-" {
        true => read(&mut io::stdin()),
        false => File::open(path).and_then(|mut file| read(&mut file)),
    };
    if size.map_err(|error| refusal(path, format!("cannot be read: {error}")))? as u64 > limit {
        return Err(refusal(path, format!("is over the limit of {limit} bytes")));
    }
    Ok(bytes)
}

pub fn text(path: &Path) -> Result<String> {
    let text = text::decode(&bytes(path, INPUT_BYTES)?).map_err(|cause| refusal(path, cause))?;
    if text.trim().is_empty() {
        return Err(refusal(path, "is empty"));
    }
    Ok(text.replace("\r\n", "\n"))
}

/// An object, in JSON or in TOML.
pub fn document(path: &Path) -> Result<Map<String, Value>> {
    let text = text(path)?;
    let is_named_json = path.extension().is_some_and(|end| end.eq_ignore_ascii_case("json"));
    let parsed = match is_named_json || text.trim_start().starts_with('{') {
        true => json_object(&text),
        false => toml_table(&text),
    };
    parsed.map_err(|cause| refusal(path, cause))
}

pub fn typed<T: DeserializeOwned>(path: &Path, what: &str) -> Result<T> {
    json::read(&document(path)?.into()).map_err(|error| {
        refusal(path, format!("is not {what}: {}", error.message.trim_start_matches("body: ")))
    })
}

/// A Build, alone or as the `build` of an answer that carries one.
pub fn build(path: &Path) -> Result<Value> {
    let mut fields = document(path)?;
    if fields.contains_key("attestation") || fields.contains_key("version") {
        return Ok(fields.into());
    }
    let inner = fields.remove("build").filter(Value::is_object);
    inner.ok_or_else(|| refusal(path, "holds no Build; `lockgate build` makes one"))
}

pub fn json_object(text: &str) -> Result<Map<String, Value>, String> {
    match json::parse(text.as_bytes()) {
        Ok(Value::Object(fields)) => Ok(fields),
        Ok(_) => Err("must hold a JSON object".to_owned()),
        Err(error) => Err(match error.message.strip_prefix("body: ") {
            Some(cause) => cause.to_owned(),
            None => format!("is refused: {}", error.message),
        }),
    }
}

fn toml_table(text: &str) -> Result<Map<String, Value>, String> {
    let mut table: Map<_, _> = toml::from_str(text).map_err(|error| {
        let before = text.bytes().take(error.span().map_or(0, |span| span.start));
        let line = 1 + before.filter(|byte| *byte == b'\n').count();
        format!("is neither a JSON object nor TOML: line {line}: {}", error.message())
    })?;
    // TOML's integers are exact, which the API could not know of a JSON number.
    table.values_mut().for_each(quote_big_integers);
    Ok(table)
}

/// Adds each `name=text` and `name:=json` to `fields`.
pub fn add_pairs(fields: &mut Map<String, Value>, pairs: &[String]) -> Result<()> {
    for pair in pairs {
        let refuse = |cause: &str| Failure::input(format!("{} {cause}", text::quoted(pair)));
        let (name, value) = (pair.split_once('=').filter(|(name, _)| !matches!(*name, "" | ":")))
            .ok_or_else(|| refuse("must be name=text or name:=json"))?;
        let (name, value) = match name.strip_suffix(':') {
            Some(name) => {
                (name, json::parse(value.as_bytes()).map_err(|_| refuse("has no JSON after :="))?)
            }
            None => (name, value.into()),
        };
        if fields.insert(name.to_owned(), value).is_some() {
            return Err(refuse("sets what is already set; give it once"));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};
    use serde_json::json;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]
        #[test]
        fn a_pair_gives_its_text_or_its_json_whatever_that_holds(text in "[a-z=:\"{ ]{0,12}") {
            let mut fields = Map::new();
            let pairs = [format!("a={text}"), format!("b:={}", json!([text]))];
            add_pairs(&mut fields, &pairs).unwrap();
            prop_assert_eq!(json!(fields), json!({ "a": text, "b": [text] }));
            prop_assert!(add_pairs(&mut fields, &pairs).is_err());
        }
    }
}
