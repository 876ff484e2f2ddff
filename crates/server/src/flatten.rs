//! Turns derived schemas into plain objects and named unions, which every client generator can read.
//!
//! A `#[serde(flatten)]` field is derived as an `allOf` that may hold a `oneOf`, or even `null`. Generators drop such a
//! type, and every route that returns it.

use lockgate_core::schema::{any_object_of, merge};
use serde_json::{Map, Value, json};

pub const REFERENCES: &str = "#/components/schemas/";

/// A union with a tag keeps its choices, each under a name of its own. Any other flattened one becomes optional fields.
pub fn flatten(schemas: &mut Map<String, Value>) {
    let derived = schemas.clone();
    for (name, schema) in &derived {
        let mut forms = forms(schema, &derived);
        let mut plain = match tag_of(&forms) {
            Some(tag) => {
                let mut mapping = Map::new();
                for form in forms {
                    let word = form["properties"][&tag]["enum"][0].as_str().unwrap_or_default();
                    let form_name = format!("{name}{}", pascal_case(word));
                    mapping.insert(word.to_owned(), format!("{REFERENCES}{form_name}").into());
                    schemas.insert(form_name, form);
                }
                let choices = Vec::from_iter(mapping.values().map(|to| json!({ "$ref": to })));
                json!({ "oneOf": choices, "discriminator": { "propertyName": tag, "mapping": mapping } })
            }
            None if schema.get("allOf").is_some() => forms.swap_remove(0),
            None => continue,
        };
        if let Some(description) = schema.get("description") {
            plain["description"] = description.clone();
        }
        schemas.insert(name.clone(), plain);
    }
}

/// Each object that a value of this schema may be.
fn forms(schema: &Value, schemas: &Map<String, Value>) -> Vec<Value> {
    if let Some(target) = named_by(schema).and_then(|name| schemas.get(name)) {
        let mut target = target.clone();
        target.as_object_mut().map(|keywords| keywords.remove("description"));
        return forms(&target, schemas);
    }
    if let Some(choices) = schema["oneOf"].as_array() {
        return choices.iter().flat_map(|choice| forms(choice, schemas)).collect();
    }
    let Some(parts) = schema["allOf"].as_array() else { return vec![schema.clone()] };
    let mut wholes = vec![Map::new()];
    for part in parts {
        let mut choices = forms(part, schemas);
        if choices.len() > 1 && tag_of(&choices).is_none() {
            choices = vec![any_object_of(&choices)];
        }
        let with = |whole: &Map<_, _>, choice| {
            let mut whole = whole.clone();
            merge(&mut whole, choice);
            whole
        };
        wholes = wholes
            .iter()
            .flat_map(|whole| choices.iter().map(|choice| with(whole, choice)))
            .collect();
    }
    wholes.into_iter().map(Value::from).collect()
}

/// The field that has one word of its own in each of several forms.
fn tag_of(forms: &[Value]) -> Option<String> {
    let is_word = |field: &Value| field["enum"].as_array().is_some_and(|words| words.len() == 1);
    let mut fields = forms.get(1)?["properties"].as_object()?.keys();
    fields.find(|field| forms.iter().all(|form| is_word(&form["properties"][field]))).cloned()
}

fn pascal_case(word: &str) -> String {
    let capitalised = |part: &str| {
        let (first, rest) = part.split_at_checked(1).unwrap_or_default();
        first.to_uppercase() + rest
    };
    word.split('_').map(capitalised).collect()
}

fn named_by(schema: &Value) -> Option<&str> {
    schema["$ref"].as_str()?.strip_prefix(REFERENCES)
}

/// Those of `schemas` that `user` leads to. The parts that were flattened into others are not among them.
pub fn used_by(user: &Value, schemas: &Map<String, Value>) -> Map<String, Value> {
    let (mut used, mut unread) = (Map::new(), vec![user]);
    while let Some(value) = unread.pop() {
        if let Some((name, target)) = named_by(value).and_then(|name| schemas.get_key_value(name))
            && used.insert(name.clone(), target.clone()).is_none()
        {
            unread.push(target);
        }
        unread.extend(value.as_array().into_iter().flatten());
        unread.extend(value.as_object().into_iter().flat_map(Map::values));
    }
    used.sort_keys();
    used
}
