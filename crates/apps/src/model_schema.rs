//! A tool's schema in the part of JSON Schema that models' endpoints have in common.
//!
//! Every value has one `type`, or an `anyOf` of such. Endpoints refuse a whole request over one keyword that they do
//! not know, or drop it unseen. What is left out here is still checked when the tool is called.

use lockgate_core::schema::{any_object_of, merge};
use serde_json::{Map, Value, json};

/// What to ask a model for where a tool takes any JSON.
#[derive(Clone, Copy)]
pub enum Untyped {
    /// The host's tools all read text there.
    Text,
    AnyJson,
}

/// `schema` has no references.
pub fn for_models(schema: &Value, untyped: Untyped) -> Value {
    let mut forms = untyped.forms(schema);
    forms.retain(|form| form["type"] == "object");
    // Arguments are one object, with `properties` even if there are none.
    let mut arguments = any_object_of(&forms);
    for property in arguments["properties"].as_object_mut().into_iter().flat_map(Map::values_mut) {
        *property = untyped.typed(property);
    }
    arguments
}

impl Untyped {
    fn typed(self, schema: &Value) -> Value {
        let mut typed = match self.forms(schema) {
            forms if forms.len() > 1 => json!({ "anyOf": forms }),
            // Only `null`, or nothing, fits.
            mut forms => forms.pop().unwrap_or_else(|| json!({ "type": "string" })),
        };
        let said = [&schema["description"], &typed["description"]].map(Value::as_str);
        let said = Vec::from_iter(said.into_iter().flatten()).join(" ");
        if !said.is_empty() {
            typed["description"] = said.into();
        }
        if !schema["default"].is_null() {
            typed["default"] = schema["default"].clone();
        }
        typed
    }

    /// Each thing that the value may be, but for `null`.
    fn forms(self, schema: &Value) -> Vec<Value> {
        let mut own = schema.as_object().cloned().unwrap_or_default();
        if let Some(Value::Array(parts)) = own.remove("allOf") {
            parts.iter().for_each(|part| merge(&mut own, part));
            return self.forms(&own.into());
        }
        let Some(Value::Array(choices)) = own.remove("oneOf").or_else(|| own.remove("anyOf"))
        else {
            let kinds = self.kinds(schema).into_iter().filter(|kind| *kind != "null");
            return kinds.map(|kind| self.form(schema, kind)).collect();
        };
        if own.contains_key("properties") {
            // A copy of these fields in each choice would multiply at every level.
            merge(&mut own, &any_object_of(&choices));
            return self.forms(&own.into());
        }
        let mut forms = vec![];
        for choice in &choices {
            let mut whole = choice.as_object().cloned().unwrap_or_default();
            if let Some(kind) = own.get("type") {
                whole.entry("type").or_insert_with(|| kind.clone());
            }
            for mut form in self.forms(&whole.into()) {
                if let Some(said) = choice.get("description") {
                    form["description"] = said.clone();
                }
                add_form(&mut forms, form);
            }
        }
        forms
    }

    fn kinds(self, schema: &Value) -> Vec<&str> {
        match (&schema["type"], listed_values(schema).iter().find(|value| !value.is_null())) {
            (Value::String(kind), _) => vec![kind],
            (Value::Array(kinds), _) => kinds.iter().filter_map(Value::as_str).collect(),
            (_, Some(Value::String(_))) => vec!["string"],
            (_, Some(Value::Number(_))) => vec!["number"],
            (_, Some(Value::Bool(_))) => vec!["boolean"],
            _ if schema["properties"].is_object() => vec!["object"],
            _ if schema.get("items").or(schema.get("prefixItems")).is_some() => vec!["array"],
            _ => match self {
                Self::Text => vec!["string"],
                Self::AnyJson => vec!["string", "number", "boolean", "object", "array"],
            },
        }
    }

    fn form(self, schema: &Value, kind: &str) -> Value {
        let mut form = json!({ "type": kind });
        let bounds: &[&str] = match kind {
            "string" => &["minLength", "maxLength", "pattern"],
            "array" => &["minItems", "maxItems"],
            "integer" | "number" => &["minimum", "maximum"],
            _ => &[],
        };
        for keyword in bounds.iter().filter(|keyword| schema.get(keyword).is_some()) {
            form[keyword] = schema[keyword].clone();
        }
        let values = Vec::from_iter(listed_values(schema).iter().filter(|value| !value.is_null()));
        match (kind, schema["properties"].as_object()) {
            ("array", _) => form["items"] = self.item(schema),
            ("object", Some(properties)) => {
                let typed = properties.iter().map(|(name, inner)| (name, self.typed(inner)));
                let required = schema["required"].as_array().into_iter().flatten();
                let required = required.filter_map(Value::as_str);
                form["required"] = required.filter(|name| properties.contains_key(*name)).collect();
                form["properties"] = typed.collect();
            }
            ("object", None) if schema["additionalProperties"]["type"].is_string() => {
                let kind = &schema["additionalProperties"]["type"];
                form["description"] = format!("Each of its values has the type {kind}.").into();
            }
            _ if values.is_empty() => {}
            ("string", _) if values.iter().all(|value| value.is_string()) => {
                form["enum"] = json!(values);
            }
            // Gemini takes only strings in `enum`.
            _ => form["description"] = format!("One of {}.", json!(values)).into(),
        }
        form
    }

    /// A tuple becomes a list of any of its parts.
    fn item(self, list: &Value) -> Value {
        match (list.get("prefixItems").unwrap_or(&list["items"]), self) {
            (Value::Array(parts), _) => self.typed(&json!({ "anyOf": parts })),
            (item @ Value::Object(keywords), _) if !keywords.is_empty() => self.typed(item),
            (_, Self::Text) => json!({ "type": "string" }),
            (_, Self::AnyJson) => {
                self.typed(&json!({ "type": ["string", "number", "boolean", "object"] }))
            }
        }
    }
}

fn listed_values(schema: &Value) -> &[Value] {
    match (schema.get("const"), schema["enum"].as_array()) {
        (Some(only), _) => std::slice::from_ref(only),
        (None, listed) => listed.map_or(&[], Vec::as_slice),
    }
}

/// Choices among words become one `enum`, which says what each word means.
fn add_form(forms: &mut Vec<Value>, mut form: Value) {
    let Some(words) = form["enum"].as_array().cloned() else {
        return forms.extend((!forms.contains(&form)).then_some(form));
    };
    if let ([word], Some(said)) = (words.as_slice(), form["description"].as_str()) {
        form["description"] = format!("{word}: {said}").into();
    }
    let Some(first) = forms.iter_mut().find(|known| known["enum"].is_array()) else {
        return forms.push(form);
    };
    if let Value::Array(known) = &mut first["enum"] {
        known.extend(words);
    }
    if let Some(said) = form["description"].as_str() {
        let before = first["description"].as_str().unwrap_or_default();
        first["description"] = format!("{before} {said}").trim().into();
    }
}

#[cfg(test)]
mod tests {
    use lockgate_core::schema::subschemas;
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn shown(field: Value) -> Value {
        let schema = json!({ "type": "object", "properties": { "field": field } });
        for_models(&schema, Untyped::AnyJson)["properties"]["field"].take()
    }

    #[test]
    fn what_schemars_writes_keeps_its_meaning() {
        let word = |word, said| json!({ "type": "string", "const": word, "description": said });
        let side = json!({ "oneOf": [word("buy", "Go long."), word("sell", "Go short.")] });
        let (text, whole) = (json!({ "type": "string" }), json!({ "type": "integer" }));
        for (field, expected) in [
            (
                json!({ "type": ["integer", "null"], "format": "uint64", "minimum": 0, "default": null }),
                json!({ "type": "integer", "minimum": 0 }),
            ),
            (
                json!({ "description": "The side.", "anyOf": [side, { "type": "null" }] }),
                json!({ "type": "string", "enum": ["buy", "sell"], "description": "The side. \"buy\": Go long. \"sell\": Go short." }),
            ),
            (
                json!({ "type": "array", "prefixItems": [text, whole, text], "maxItems": 3 }),
                json!({ "type": "array", "items": { "anyOf": [text, whole] }, "maxItems": 3 }),
            ),
            (
                json!({ "type": "object", "additionalProperties": whole }),
                json!({ "type": "object", "description": "Each of its values has the type \"integer\"." }),
            ),
            (
                json!({ "allOf": [{ "type": "integer", "enum": [500, 3000] }], "default": 500 }),
                json!({ "type": "integer", "description": "One of [500,3000].", "default": 500 }),
            ),
        ] {
            assert_eq!(shown(field), expected);
        }
    }

    #[test]
    fn a_choice_of_arguments_becomes_one_object() {
        let form = |side, field: &str| json!({ "properties": { "side": { "const": side }, field: { "type": "string" } }, "required": ["side", field] });
        let schema = json!({ "oneOf": [form("buy", "budget"), form("sell", "amount")] });
        let properties = json!({
            "side": { "type": "string", "enum": ["buy", "sell"] },
            "budget": { "type": "string" },
            "amount": { "type": "string" },
        });
        let expected = json!({ "type": "object", "properties": properties, "required": ["side"] });
        assert_eq!(for_models(&schema, Untyped::AnyJson), expected);
    }

    fn any_schema() -> impl Strategy<Value = Value> {
        let leaves = json!([true, false, {}, { "type": "null" }, { "type": ["array", "null"] }, { "enum": [1, "a", null] }, { "const": "a" }]);
        prop::sample::select(leaves.as_array().unwrap().clone()).prop_recursive(5, 40, 3, |inner| {
            let keywords = ["allOf", "anyOf", "oneOf", "prefixItems", "items", "properties"];
            let keyword =
                (prop::sample::select(keywords.to_vec()), prop::collection::vec(inner, 1..4));
            prop::collection::vec(keyword, 1..3).prop_map(|keywords| {
                let entry = |(keyword, mut inner): (&'static str, Vec<Value>)| match keyword {
                    "properties" => (keyword, ["a", "type", "c"].into_iter().zip(inner).collect()),
                    "items" => (keyword, inner.remove(0)),
                    _ => (keyword, inner.into()),
                };
                keywords.into_iter().map(entry).collect()
            })
        })
    }

    fn is_typed(schema: &mut Value) -> bool {
        let has_type = schema["type"].is_string() != schema["anyOf"].is_array();
        let has_items = schema["type"] != "array" || schema["items"].is_object();
        has_type && has_items && subschemas(schema).into_iter().all(is_typed)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), ..Default::default() })]
        #[test]
        fn any_schema_comes_out_typed_throughout(schema in any_schema()) {
            let mut shown = for_models(&schema, Untyped::AnyJson);
            prop_assert!(shown["type"] == "object" && is_typed(&mut shown), "{}", shown);
        }
    }
}
