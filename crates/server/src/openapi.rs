//! The OpenAPI document: the routes' own entries, and what holds for all of them.

use axum::http::StatusCode;
use lockgate_apps::OperationsBody;
use lockgate_core::Family;
use serde_json::{Map, Value, json};
use utoipa::openapi::OpenApi;

use crate::{
    BodySchema, Config,
    envelope::ErrorEnvelope,
    flatten::{REFERENCES, flatten, used_by},
};

pub fn document(routes: &OpenApi, config: &Config, public_url: &str) -> Value {
    let mut document = json!(routes);
    let mut schemas = document["components"]["schemas"].as_object().cloned().unwrap_or_default();
    let mut add = |name: &str, body: BodySchema| {
        schemas.extend(body.definitions);
        schemas.insert(name.to_owned(), body.root);
        reference(name)
    };
    let stage_requests = Vec::from_iter(config.stage_bodies.iter().map(|(family, body)| {
        let name = if *family == Family::Evm { "EvmStageRequest" } else { "SvmStageRequest" };
        add(name, body.with_stage_options())
    }));
    let operations =
        add("OperationsRequest", BodySchema::of::<OperationsBody>().with_stage_options());
    let refusal = json!({
        "description": "A refusal or a failure",
        "content": { "application/json": { "schema": add("ErrorEnvelope", BodySchema::of::<ErrorEnvelope>()) } },
    });
    // A body with only a message fits both families.
    schemas.insert("StageRequest".into(), json!({ "anyOf": stage_requests }));
    schemas.insert(
        "OperationsOrStageRequest".into(),
        json!({ "anyOf": [reference("StageRequest"), operations] }),
    );
    flatten(&mut schemas);
    schemas.values_mut().for_each(open_bare_objects);

    open_bare_objects(&mut document["paths"]);
    for operation in members(&mut document["paths"]).flat_map(members) {
        for (status, response) in operation["responses"].as_object_mut().into_iter().flatten() {
            let reason =
                status.parse::<StatusCode>().ok().and_then(|status| status.canonical_reason());
            if response.get("description").is_none() {
                response["description"] = json!(reason);
            }
        }
        operation["responses"]["default"] = refusal.clone();
        if let Some(body) = operation.get_mut("requestBody") {
            body["required"] = true.into();
        }
    }
    document["info"] = json!({ "title": "Lockgate", "version": env!("CARGO_PKG_VERSION") });
    document["servers"] = json!([{ "url": public_url }]);
    document["security"] = json!([{ "token": [] }]);
    document["components"] = json!({
        "schemas": used_by(&document["paths"], &schemas),
        "securitySchemes": { "token": { "type": "http", "scheme": "bearer" } },
    });
    document
}

/// TypeScript's generator takes an object that names no field for one that can have none.
fn open_bare_objects(value: &mut Value) {
    let is_object = value.get("type").is_some_and(|kind| {
        kind == "object" || kind.as_array().is_some_and(|all| all.contains(&json!("object")))
    });
    if is_object && value.get("properties").or(value.get("additionalProperties")).is_none() {
        value["additionalProperties"] = true.into();
    }
    match value {
        Value::Array(items) => items.iter_mut().for_each(open_bare_objects),
        object => members(object).for_each(open_bare_objects),
    }
}

fn reference(name: &str) -> Value {
    json!({ "$ref": format!("{REFERENCES}{name}") })
}

fn members(object: &mut Value) -> impl Iterator<Item = &mut Value> {
    object.as_object_mut().into_iter().flat_map(Map::values_mut)
}
