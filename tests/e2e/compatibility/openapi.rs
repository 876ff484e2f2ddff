//! Today's OpenAPI document may add to the released one, and may neither remove nor narrow.

use super::released_json;
use crate::harness::*;

const PROSE: [&str; 5] = ["description", "summary", "title", "example", "examples"];
/// Keywords that refuse more requests by appearing.
const NARROWING: [&str; 17] = [
    "additionalProperties",
    "allOf",
    "anyOf",
    "const",
    "enum",
    "exclusiveMaximum",
    "exclusiveMinimum",
    "maxItems",
    "maxLength",
    "maximum",
    "minItems",
    "minLength",
    "minimum",
    "oneOf",
    "pattern",
    "type",
    "uniqueItems",
];

const STREAM: &str = "/paths/~1v1~1agent~1chat~1{sessionId}~1stream/get/responses/200/content/text~1event-stream/schema";

#[derive(Clone)]
struct Comparison<'a> {
    documents: (&'a Value, &'a Value),
    is_request: bool,
    /// The references being followed, since a schema can hold itself.
    within: Vec<&'a str>,
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn resolved<'a>(document: &'a Value, value: &'a Value) -> &'a Value {
    value["$ref"].as_str().map_or(value, |target| document.pointer(&target[1..]).unwrap())
}

impl<'a> Comparison<'a> {
    /// The path to the first thing that a released client would miss.
    fn first_break(mut self, then: &'a Value, now: &'a Value) -> Option<String> {
        if let Some(target) = then["$ref"].as_str() {
            if self.within.contains(&target) {
                return None;
            }
            self.within.push(target);
        }
        let (then, now) = (resolved(self.documents.0, then), resolved(self.documents.1, now));
        match (then, now) {
            // It has become one of several forms.
            _ if then.get("oneOf").is_none() && now["oneOf"].is_array() => {
                let mut breaks =
                    list(&now["oneOf"]).iter().map(|now| self.clone().first_break(then, now));
                breaks.all(|found| found.is_some()).then(|| "/oneOf".to_owned())
            }
            (Value::Object(old), Value::Object(new)) => {
                let is_new = |key: &str| new.contains_key(key) && !old.contains_key(key);
                let restricts =
                    |key: &str| is_new(key) && (key != "additionalProperties" || new[key] != true);
                let narrowing = NARROWING.into_iter().find(|key| self.is_request && restricts(key));
                let kept = old.keys().map(String::as_str).filter(|key| !PROSE.contains(key));
                let added = ["required", "parameters"].into_iter().filter(|key| is_new(key));
                narrowing.map(|key| format!("/{key}")).or_else(|| {
                    kept.chain(added).find_map(|key| {
                        Some(format!("/{key}{}", self.keyword(key, &then[key], &now[key])?))
                    })
                })
            }
            (Value::Array(old), Value::Array(new)) => (0..).zip(old).find_map(|(index, then)| {
                let mut breaks = new.iter().map(|now| self.clone().first_break(then, now));
                breaks.all(|found| found.is_some()).then(|| format!("/{index}"))
            }),
            _ => (then != now).then(String::new),
        }
    }

    fn keyword(&self, key: &str, then: &'a Value, now: &'a Value) -> Option<String> {
        let mut inner = self.clone();
        inner.is_request |= ["requestBody", "parameters"].contains(&key);
        let broken = |is_broken: bool| is_broken.then(String::new);
        let exceeds =
            |more: &Value, less: &Value| list(more).iter().any(|item| !list(less).contains(item));
        match key {
            "required" if self.is_request => {
                broken(exceeds(now, then) || (*now == true && *then != true))
            }
            "required" => broken(exceeds(then, now)),
            // Their keys are names, even `type` or `description`.
            "properties" => then.keys().into_iter().find_map(|name| {
                Some(format!("/{name}{}", self.clone().first_break(&then[name], &now[name])?))
            }),
            "parameters" => {
                let is_known =
                    |new: &Value| list(then).iter().any(|old| old["name"] == new["name"]);
                let demands = list(now).iter().any(|new| new["required"] == true && !is_known(new));
                broken(demands)
                    .or_else(|| then.as_array().and_then(|_| inner.first_break(then, now)))
            }
            _ => inner.first_break(then, now),
        }
    }
}

fn first_break(then: &Value, now: &Value) -> Option<String> {
    let comparison = Comparison { documents: (then, now), is_request: false, within: vec![] };
    comparison.first_break(&then["paths"], &now["paths"])
}

/// A released document, written as today's is and with its mistakes put right.
fn comparable(name: &str) -> Value {
    let mut then = released_json(name);
    let schemas = then["components"]["schemas"].as_object_mut().unwrap();
    // Only a `StandingBudget` ever had it.
    if let Some(budget) = schemas.get_mut("Budget") {
        budget["properties"].as_object_mut().unwrap().remove("left");
        // A budget of dollars has none, as the changelog says.
        budget["required"].as_array_mut().unwrap().retain(|field| field != "chain");
    }
    lockgate_server::flatten::flatten(schemas);
    // That server took a message that fits both families, and refused whatever else these forbid.
    schemas["StageRequest"] = json!({ "anyOf": schemas["StageRequest"]["oneOf"] });
    schemas["EvmStageAction"]["properties"]["abi"]["items"]["type"] = json!(["string", "object"]);
    for route in ["stage", "build"] {
        then["paths"][format!("/v1/pipeline/{{family}}/{route}")]["post"]["requestBody"]["required"] =
            true.into();
    }
    // The changelog has the upgrade step for the stream's frames.
    then.with(STREAM, json!({}))
}

#[test]
fn nothing_in_the_released_api_was_removed_or_narrowed() {
    let now = Evm::dev().api.get("/openapi.json").ok();
    for then in ["openapi.json", "2/openapi.json"] {
        assert_eq!(first_break(&comparable(then), &now), None, "{then}");
    }
}

#[test]
fn the_comparison_tells_a_break_from_an_addition() {
    let then = released_json("openapi.json");
    let (list, approval) = ("/paths/~1v1~1actions/get", "/components/schemas/ApproveRequest");
    let action = "/components/schemas/Action";
    for (pointer, value, is_break) in [
        (list.to_owned(), json!(null), true),
        (format!("{list}/parameters"), json!([]), true),
        (format!("{list}/parameters/0/required"), json!(true), true),
        (format!("{list}/parameters/2/schema/maxLength"), json!(9), true),
        (format!("{approval}/required"), json!(["revision", "reason"]), true),
        (format!("{approval}/additionalProperties"), json!(false), true),
        (format!("{action}/required"), json!(["id"]), true),
        (format!("{action}/properties/id/type"), json!("integer"), true),
        ("/components/schemas/ActionState/enum".to_owned(), json!(["pending"]), true),
        (format!("{list}/summary"), json!("Other words"), false),
        (format!("{approval}/required"), json!([]), false),
        (format!("{approval}/properties/type"), json!({ "type": "string" }), false),
        (format!("{action}/properties/note"), json!({ "type": "string" }), false),
    ] {
        assert_eq!(
            first_break(&then, &then.with(&pointer, value)).is_some(),
            is_break,
            "{pointer}"
        );
    }
}
