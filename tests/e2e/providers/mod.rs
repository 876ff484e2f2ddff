//! Each hosted EVM provider's rules, applied by a proxy in front of geth. No test reaches a provider.

mod scene;
mod window;

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use self::{scene::pays_behind, window::Window};
use crate::harness::*;

fn is_trace(call: &Value) -> bool {
    call["method"].text().starts_with("debug_")
}

/// The same error for each call, in the shape of the request.
fn for_each(calls: &[Value], code: i64, message: &str) -> Value {
    match calls {
        [call] => rpc_error(call, code, message),
        calls => calls.iter().map(|call| rpc_error(call, code, message)).collect(),
    }
}

#[test]
fn drpc_free_takes_batches_of_three_and_has_no_traces() {
    pays_behind(|proxy| {
        let window = Window::new(15, 1);
        proxy.screen(move |calls| {
            if calls.len() > 3 {
                let words = "Batch of more than 3 requests are not allowed on free plan";
                return Some(Refusal::new(500, for_each(calls, 31, words)));
            }
            if calls.iter().any(is_trace) {
                let words = "method is not available on free plan, please upgrade to paid plan";
                return Some(Refusal::new(400, for_each(calls, 35, words)));
            }
            window.refuses(calls.len()).then(|| Refusal::new(429, ""))
        });
    });
}

#[test]
fn quicknode_refuses_each_call_past_fifteen_a_second() {
    pays_behind(|proxy| {
        let window = Window::new(15, 1);
        let words =
            "15/second request limit reached - reduce calls per second or upgrade your account";
        proxy.intercept(move |call| window.refuses(1).then(|| rpc_error(call, -32007, words)));
    });
}

#[test]
fn alchemy_counts_compute_units_and_refuses_a_batch_over_a_trace_in_it() {
    pays_behind(|proxy| {
        proxy.screen(|calls| {
            let method = calls.iter().find(|call| is_trace(call))?["method"].text();
            let words = format!("{method} is not available on the Free tier - upgrade for access.");
            Some(Refusal::new(400, rpc_error(&calls[0], -32600, &words)))
        });
        let window = Window::new(300, 1);
        proxy.intercept(move |call| {
            let units = if call["method"] == "eth_chainId" { 0 } else { 20 };
            let words = "Your app has exceeded its compute units per second capacity.";
            window.refuses(units).then(|| rpc_error(call, 429, words))
        });
    });
}

#[test]
fn infura_refuses_a_whole_batch_and_names_the_wait_in_its_error() {
    pays_behind(|proxy| {
        proxy.hide("debug_");
        let window = Window::new(15, 1);
        proxy.screen(move |calls| {
            let data = json!({ "rate": { "allowed_rps": 15, "backoff_seconds": 1 } });
            let error = json!({ "code": -32005, "message": "project ID request rate exceeded", "data": data });
            window.refuses(calls.len()).then(|| Refusal::new(429, json!({ "error": error })))
        });
    });
}

#[test]
fn a_public_gateway_has_a_window_of_ten_seconds_and_speaks_plain_text() {
    pays_behind(|proxy| {
        let window = Window::new(100, 10);
        proxy.screen(move |calls| match calls {
            _ if calls.len() > 10 => Some(Refusal::new(413, "Request Entity Too Large")),
            _ if calls.iter().any(is_trace) => Some(Refusal::new(403, "<html>Forbidden</html>")),
            _ if window.refuses(calls.len()) => Some(Refusal {
                retry_after: Some(window.seconds_left()),
                ..Refusal::new(429, "error code: 1015")
            }),
            _ => None,
        });
    });
}

#[test]
fn a_plan_without_batches_fails_them_with_no_reason() {
    pays_behind(|proxy| {
        proxy.screen(|calls| (calls.len() > 1).then(|| Refusal::new(500, "Internal Server Error")));
    });
}

#[test]
fn a_balancer_sends_every_third_call_to_a_backend_that_lags() {
    pays_behind(|proxy| {
        let count = AtomicUsize::new(0);
        proxy.intercept(move |call| {
            let turn = count.fetch_add(1, SeqCst);
            let words = ["header for hash not found", "block not found: hash", "Unknown block"];
            match call["method"].text() {
                _ if !turn.is_multiple_of(3) => None,
                "eth_getTransactionReceipt" => Some(json!({ "id": call["id"], "result": null })),
                "debug_traceTransaction" => Some(rpc_error(call, -32000, "transaction not found")),
                _ => call["params"]
                    .to_string()
                    .contains("blockHash")
                    .then(|| rpc_error(call, -32000, words[turn / 3 % words.len()])),
            }
        });
    });
}

#[test]
fn older_nethermind_gives_the_cause_of_a_failed_call_in_data() {
    pays_behind(|proxy| {
        proxy.rewrite(|call, reply| {
            if call["method"] == "eth_call" && reply.get("error").is_some() {
                let cause =
                    if mentions(&reply["error"], "revert") { "revert" } else { "BadInstruction" };
                *reply = rpc_error(call, -32015, "VM execution error.");
                reply["error"]["data"] = json!(cause);
            }
        });
    });
}
