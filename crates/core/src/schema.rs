//! Rewrites JSON Schemas for readers that follow no reference and compose no objects.

use serde_json::{Map, Value, json};

/// What references may add to one schema. Each may name the next twice, so it could double at every level.
const WRITTEN_OUT_BYTES: usize = 256 << 10;
const WRITTEN_OUT_DEPTH: usize = 32;

/// The schemas right inside this one. A property's name and a default value are not looked into.
pub fn subschemas(schema: &mut Value) -> Vec<&mut Value> {
    let mut found = vec![];
    for (keyword, value) in schema.as_object_mut().into_iter().flatten() {
        match (keyword.as_str(), value) {
            ("properties" | "patternProperties" | "dependentSchemas", Value::Object(named)) => {
                found.extend(named.values_mut());
            }
            ("allOf" | "anyOf" | "oneOf" | "prefixItems" | "items", Value::Array(listed)) => {
                found.extend(listed);
            }
            ("items" | "contains" | "unevaluatedItems" | "not" | "if" | "then" | "else", one)
            | ("additionalProperties" | "unevaluatedProperties" | "propertyNames", one) => {
                found.push(one);
            }
            _ => {}
        }
    }
    found
}

/// The schema with each `$ref` replaced by what it points to in `document`.
///
/// One that leads into itself or past a limit keeps only its target's type, and so allows more than it did.
pub fn written_out(schema: &Value, document: &Value) -> Value {
    let mut schema = schema.clone();
    Writer { document, within: vec![], room: WRITTEN_OUT_BYTES }.write_out(&mut schema, 0);
    schema
}

struct Writer<'a> {
    document: &'a Value,
    /// The references that are being followed.
    within: Vec<String>,
    room: usize,
}

impl Writer<'_> {
    fn write_out(&mut self, schema: &mut Value, depth: usize) {
        subschemas(schema).into_iter().for_each(|inner| self.write_out(inner, depth + 1));
        let Some(keywords) = schema.as_object_mut() else { return };
        keywords.retain(|keyword, _| keyword != "$defs" && keyword != "definitions");
        let Some(Value::String(target)) = keywords.remove("$ref") else { return };
        let Some(meant) = target.strip_prefix('#').and_then(|path| self.document.pointer(path))
        else {
            return;
        };
        let may_follow =
            self.room > 0 && depth < WRITTEN_OUT_DEPTH && !self.within.contains(&target);
        if !may_follow {
            keywords.extend(meant.get("type").map(|kind| ("type".to_owned(), kind.clone())));
            return;
        }
        self.room = self.room.saturating_sub(meant.to_string().len());
        let mut meant = meant.clone();
        self.within.push(target);
        self.write_out(&mut meant, depth + 1);
        self.within.pop();
        merge(keywords, &meant);
    }
}

/// Adds what `part` says of the same value. Where both have a keyword or a property, the whole's stays.
pub fn merge(whole: &mut Map<String, Value>, part: &Value) {
    for (keyword, added) in part.as_object().into_iter().flatten() {
        match (keyword.as_str(), whole.entry(keyword).or_insert_with(|| added.clone()), added) {
            ("properties", Value::Object(own), Value::Object(added)) => {
                for (name, property) in added {
                    own.entry(name).or_insert_with(|| property.clone());
                }
            }
            ("required", Value::Array(own), Value::Array(added)) => {
                let new = Vec::from_iter(added.iter().filter(|name| !own.contains(name)).cloned());
                own.extend(new);
            }
            _ => {}
        }
    }
}

/// One object that allows each of these. It requires only what all of them do.
pub fn any_object_of(forms: &[Value]) -> Value {
    let mut kinds = Map::new();
    for (name, property) in forms.iter().filter_map(|form| form["properties"].as_object()).flatten()
    {
        if let Value::Array(known) = kinds.entry(name).or_insert_with(|| json!([]))
            && !known.contains(property)
        {
            known.push(property.clone());
        }
    }
    let is_required = |name: &&String| {
        let name = json!(name);
        forms.iter().all(|form| form["required"].as_array().is_some_and(|all| all.contains(&name)))
    };
    let required = json!(Vec::from_iter(kinds.keys().filter(is_required)));
    for kinds in kinds.values_mut() {
        *kinds = if kinds.get(1).is_some() { json!({ "anyOf": kinds }) } else { kinds[0].take() };
    }
    json!({ "type": "object", "properties": kinds, "required": required })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_reference_gives_way_to_its_target_and_a_loop_to_its_type() {
        let node =
            json!({ "type": "object", "properties": { "next": { "$ref": "#/$defs/Node" } } });
        let named = json!({ "type": "string", "default": { "$ref": "kept" } });
        let schema = json!({
            "properties": { "first": { "$ref": "#/$defs/Node", "description": "Ours" }, "$ref": named },
            "$defs": { "Node": node },
        });
        let first = json!({ "description": "Ours", "type": "object", "properties": { "next": { "type": "object" } } });
        let expected = json!({ "properties": { "first": first, "$ref": named } });
        assert_eq!(written_out(&schema, &schema), expected);
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 16, ..crate::fixtures::seeded() })]
        #[test]
        fn any_web_of_references_comes_out_bounded_and_without_one(
            links in prop::collection::vec(prop::collection::vec(0..40_usize, 0..4), 40),
        ) {
            let link = |to: &usize| json!({ "$ref": format!("#/$defs/{to}") });
            let all = links.iter().map(|to| json!({ "anyOf": Vec::from_iter(to.iter().map(link)) }));
            let schema = json!({ "$ref": "#/$defs/0", "$defs": Vec::from_iter(all) });
            let text = written_out(&schema, &schema).to_string();
            prop_assert!(!text.contains('$') && text.len() <= WRITTEN_OUT_BYTES);
        }
    }
}
