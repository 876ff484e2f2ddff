//! The chain families' tools, through the `default` App. The nodes give the expected values.

mod contracts;
mod evm_reads;
mod evm_steps;
mod svm_reads;
mod svm_steps;

use crate::harness::*;

const OPERATIONS: &str = "/v1/pipeline/apps/default/operations";

fn invoke(api: &Api, tool: &str, arguments: Value) -> Reply {
    api.post(&format!("{OPERATIONS}/{tool}"), &arguments)
}

#[track_caller]
fn build(api: &Api, tool: &str, arguments: &Value) -> Value {
    api.build(&json!({ "operation": tool, "arguments": arguments })).ok()
}

/// The refusal is of exactly this field, and gives this cause.
#[track_caller]
fn assert_refused(reply: Reply, field: &str, cause: &str) {
    let error = reply.refused("invalid_request");
    assert_eq!(error["details"]["field"], field, "{error}");
    assert!(error["message"].text().contains(cause), "{error}");
}

/// Each of the tool's fields, however deep, is described, and none needs a reference followed.
fn assert_described(api: &Api, tool: &str) {
    fn walk(schema: &Value, place: &str) {
        assert!(schema.get("$ref").is_none(), "{place} is a reference");
        for (name, field) in schema["properties"].as_object().into_iter().flatten() {
            assert!(field["description"].is_string(), "{place}.{name} has no description");
            walk(field, &format!("{place}.{name}"));
        }
        schema.get("items").inspect(|items| walk(items, place));
    }
    let descriptor = api.get(&format!("{OPERATIONS}/{tool}")).ok();
    assert!(!descriptor["inputSchema"]["properties"].keys().is_empty());
    walk(&descriptor["inputSchema"], tool);
}

#[test]
fn on_the_embedded_chains_every_tool_is_described_and_refuses_an_unknown_argument() {
    let server = Home::empty().dev("");
    let api = server.api("svm", server.ready["token"].text());
    let evm = "get_context sync_chain get_account_info get_balance get_token_balance get_token_holdings \
        get_contract call stage_tx commit_message transfer approve";
    let svm = "get_context get_account_info get_token_holdings get_program stage_ix stage_tx commit_message \
        transfer transfers";
    for (family, names) in [("evm", evm), ("svm", svm)] {
        for tool in names.split_whitespace().map(|name| format!("{family}_{name}")) {
            assert_described(&api, &tool);
            assert_refused(invoke(&api, &tool, json!({ "chain": 1 })), "chain", "unknown field");
        }
    }
    assert_eq!(api.get("/v1/pipeline/svm/token-holdings").ok()["total"], 0);
}
