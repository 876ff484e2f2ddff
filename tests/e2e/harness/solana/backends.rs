//! How Agave answers when it lags or has pruned its history, for a proxy to put in place of Surfpool's replies.

use serde_json::{Value, json};

use crate::harness::{Json, rpc_error};

/// The replies about transactions of a node that knows of none and has got to `slot`, or else to the head.
pub fn without_history(slot: Option<u64>, call: &Value, reply: &mut Value) {
    match call["method"].text() {
        "getSignatureStatuses" => {
            reply["result"]["value"] = vec![Value::Null; call["params"][0].items().len()].into();
            if let Some(slot) = slot {
                reply["result"]["context"]["slot"] = slot.into();
            }
        }
        "getTransaction" => reply["result"] = Value::Null,
        "getSignaturesForAddress" if reply["error"].is_null() => reply["result"] = json!([]),
        _ => {}
    }
}

/// The replies of a node at the head whose index of transactions ends with `last`.
pub fn knowing_only(last: &str, call: &Value, reply: &mut Value) {
    match call["method"].text() {
        "getSignatureStatuses" => {
            let statuses = reply["result"]["value"].as_array_mut().unwrap().iter_mut();
            let others = statuses.zip(call["params"][0].items()).filter(|(_, id)| *id != last);
            others.for_each(|(status, _)| *status = Value::Null);
        }
        "getTransaction" if call["params"][0] != last => reply["result"] = Value::Null,
        "getSignaturesForAddress" => {
            reply["result"].as_array_mut().unwrap().retain(|listed| listed["signature"] == last);
        }
        _ => {}
    }
}

/// The replies of a node that has cleaned up every block before `first`.
pub fn pruned_before(first: u64, call: &Value, reply: &mut Value) {
    without_history(None, call, reply);
    match call["method"].text() {
        "getFirstAvailableBlock" => reply["result"] = first.into(),
        "getBlock" => {
            let slot = &call["params"][0];
            let words = format!(
                "Block {slot} cleaned up, does not exist on node. First available block: {first}"
            );
            *reply = rpc_error(call, -32001, &words);
        }
        _ => {}
    }
}
