//! Staged ids, as the simulate, commit and discard tools take them and the stage tools yield them.

use lockgate_core::{
    Code, Error, Family, Result, Whole,
    action::Repeats,
    arguments::{Flag, given},
    evidence::Preference,
    json, limits,
    reference::Reference,
    text,
};
use serde_json::{Map, Value, json};

use crate::host::{HostTool, Lane, Role};

pub type Id = u64;

const FIELDS: &[&str] = &[
    "ids",
    "id",
    "tx_ids",
    "tx_id",
    "ix_ids",
    "pending_tx_ids",
    "pending_tx_id",
    "pending_ix_ids",
    "transactions",
];
/// Plugins send these. A transaction is simulated and signed as it was staged, so they change nothing.
const IGNORED: &[&str] = &[
    "mode",
    "version",
    "address_lookup_tables",
    "compute_units",
    "priority_microlamports",
    "description",
    "chain_id",
    "replace_recent_blockhash",
    "sig_verify",
    "accounts",
];

/// The ids in order. None stands for all that are staged, so a misspelt field must not read as none.
pub fn read(arguments: &Value) -> Result<Vec<Id>> {
    let mut ids = vec![];
    for (field, value) in &given(arguments)? {
        let field = field.as_str();
        // A route hands a stage tool's whole result on, under an alias of its own choosing.
        let yielded = value.get("ids").filter(|_| !FIELDS.contains(&field));
        if FIELDS.contains(&field) || yielded.is_some() {
            let mut named = vec![];
            collect(&text::inert(field, 96), yielded.unwrap_or(value), &mut named)?;
            if ids.is_empty() {
                ids = named;
            } else if !named.is_empty() && named != ids {
                return Err(Error::invalid(text::inert(field, 96), "give the ids in one field"));
            }
        } else if !IGNORED.contains(&field) && field != "aa_preference" {
            let cause = "is not taken here; give ids, or {} for all that are staged";
            return Err(Error::invalid(text::inert(field, 96), cause));
        }
    }
    match (1..ids.len()).find(|index| ids[..*index].contains(&ids[*index])) {
        Some(index) => Err(Error::invalid("ids", format!("{} is given twice", ids[index]))),
        None => Ok(ids),
    }
}

fn collect(field: &str, value: &Value, ids: &mut Vec<Id>) -> Result<()> {
    match value {
        Value::Null => {}
        Value::Array(items) => items.iter().try_for_each(|item| collect(field, item, ids))?,
        Value::Object(entry) => match FIELDS.iter().find_map(|name| entry.get(*name)) {
            Some(inner) => collect(field, inner, ids)?,
            None => return Err(Error::invalid(field, "an entry has no id")),
        },
        _ if ids.len() == limits::ACTIONS => {
            return Err(Code::TooLarge.at(field, format!("holds over {} ids", limits::ACTIONS)));
        }
        id => ids.push(json::read_at::<Whole>(field, id)?.0),
    }
    Ok(())
}

/// Takes an argument out that only a session's tools have, and a route's do not.
fn take<T: serde::de::DeserializeOwned>(arguments: &mut Value, field: &str) -> Result<Option<T>> {
    let taken = given(arguments)?.remove(field);
    arguments.as_object_mut().and_then(|fields| fields.remove(field));
    taken.map(|value| json::read_at(field, &value)).transpose()
}

/// Of a tool that makes a Build.
pub fn take_reference(arguments: &mut Value) -> Result<Option<Reference>> {
    take(arguments, "reference")
}

/// Of a tool that commits one.
pub fn take_repeats(arguments: &mut Value) -> Result<Repeats> {
    let is_meant = take(arguments, "again")? == Some(Flag(true));
    Ok(if is_meant { Repeats::Allow } else { Repeats::Refuse })
}

/// How a simulate or commit tool was asked to have its steps sent, under the SDK's name for that.
pub fn execution(arguments: &Value) -> Result<Option<Preference>> {
    let asked = given(arguments)?.remove("aa_preference").unwrap_or_else(|| "auto".into());
    let name = asked.as_str().unwrap_or_default().trim().to_lowercase().replace(['-', '_'], "");
    match name.trim_start_matches("eip").trim_start_matches("erc") {
        "auto" => Ok(None),
        "7702" => Ok(Some(Preference::Eip7702)),
        "4337" => Ok(Some(Preference::Erc4337)),
        "sponsored" => Ok(Some(Preference::Sponsored)),
        "none" | "eoa" | "plainkey" => Ok(Some(Preference::PlainKey)),
        _ => Err(Error::invalid(
            "aa_preference",
            "must be auto, eip7702, erc4337, sponsored or none",
        )),
    }
}

/// Whether a simulate tool was asked for the node's own simulation.
pub fn on_node(family: Family, arguments: &Value) -> Result<bool> {
    match (family, &arguments["mode"]) {
        (Family::Evm, _) | (_, Value::Null) => Ok(false),
        (_, mode) if mode == "litesvm" || mode == "rpc" => Ok(mode == "rpc"),
        _ => Err(Error::invalid("mode", "must be litesvm or rpc")),
    }
}

pub fn not_staged(id: Id) -> Error {
    Code::NotFound.at("ids", format!("{id} is not staged here, or has expired"))
}

pub fn nothing_staged() -> Error {
    Error::invalid("ids", "nothing is staged; stage something first")
}

/// `ids`, and the same under the name that the SDK gives them in this lane.
pub fn yielded(lane: Lane, ids: &[Id]) -> Map<String, Value> {
    let (name, value) = match lane {
        Lane::Instructions => ("ix_ids", json!(ids)),
        Lane::Transaction => ("tx_id", json!(ids.last())),
        Lane::Evm | Lane::Message => ("pending_tx_id", json!(ids.last())),
    };
    Map::from_iter([("ids".to_owned(), json!(ids)), (name.to_owned(), value)])
}

pub fn description(role: Role) -> &'static str {
    match role {
        Role::Simulate => {
            "Simulates staged ids in the order given, and shows what would leave, arrive and be approved, \
             and what the wallet's policy would say. It must pass before they can be committed."
        }
        Role::Commit => {
            "Commits exactly the ids that were last simulated, in the same order. \
             The wallet's policy then decides who signs."
        }
        _ => "Forgets staged ids.",
    }
}

pub fn schema(tool: &HostTool) -> Value {
    let mut schema = json!({
        "type": "object",
        "properties": { "ids": {
            "type": "array",
            "items": { "type": "integer", "minimum": 1 },
            "maxItems": limits::ACTIONS,
            "description": "Staged ids, in order. Left out, all that are staged.",
        } },
    });
    if (tool.family, tool.role) == (Family::Svm, Role::Simulate) {
        let description =
            "litesvm, in process, by default. The node simulates one transaction at most.";
        schema["properties"]["mode"] =
            json!({ "type": "string", "enum": ["litesvm", "rpc"], "description": description });
    }
    schema
}

/// Adds what [`take_reference`] and [`take_repeats`] read.
pub fn describe_guards(role: Role, schema: &mut Value) {
    if matches!(role, Role::Simulate | Role::Stage(Lane::Message)) {
        let description = "The user's own name for the whole, such as an invoice's number. It can be paid only once.";
        schema["properties"]["reference"] = json!({ "type": "string", "description": description });
    }
    if matches!(role, Role::Commit | Role::Stage(Lane::Message)) {
        let description =
            "True only if the user knows of an equal, recent payment, and wants this one as well.";
        schema["properties"]["again"] = json!({ "type": "boolean", "description": description });
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn a_misspelt_field_does_not_mean_all() {
        assert!(read(&json!({ "txids": [1] })).unwrap_err().message.starts_with("txids: "));
        assert_eq!(
            execution(&json!({ "aa_preference": "EIP-4337" })),
            Ok(Some(Preference::Erc4337))
        );
        assert!(execution(&json!({ "aa_preference": 4337 })).is_err());
        assert!(read(&json!({ "tx_ids": [1], "ix_ids": [2] })).is_err());
        assert!(read(&json!({ "ids": [1, 2, 1] })).is_err());
        assert_eq!(read(&json!({ "aa_preference": "auto", "tx_ids": [] })), Ok(vec![]));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), ..Default::default() })]
        #[test]
        fn every_spelling_keeps_the_order(
            ids in prop::sample::subsequence(Vec::from_iter(1..40_u64), 1..9).prop_shuffle(),
            field in prop::sample::select(FIELDS),
        ) {
            let texts = Vec::from_iter(ids.iter().map(Id::to_string));
            let entries = Vec::from_iter(ids.iter().map(|id| json!({ "id": id })));
            let handed_on = json!({ "alias": yielded(Lane::Evm, &ids) });
            for arguments in [json!({ field: ids }), json!({ field: texts }), json!({ field: entries }), handed_on] {
                prop_assert_eq!(read(&arguments), Ok(ids.clone()));
            }
        }
    }
}
