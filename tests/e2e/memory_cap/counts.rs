//! What a caller can pile up, one request at a time.

use super::*;
use crate::agent::script::Line;

/// `add` succeeds `most` times, and is refused from then on.
#[track_caller]
fn fill(most: usize, code: &str, cause: &str, mut add: impl FnMut(usize) -> Reply) {
    (0..most).for_each(|number| drop(add(number).ok()));
    for number in most..most + 3 {
        let error = add(number).refused(code);
        assert!(mentions(&error, cause), "{error}");
    }
}

#[test]
fn of_staged_ids_tokens_grants_transaction_ids_and_turns() {
    let server = Capped::start();
    let api = &server.evm;
    let stage = |api: &Api, call: Call| api.post(&format!("{TOOLS}/stage_tx"), &call.action());
    fill(64, "too_large", "ids: at most 64", |_| stage(api, payment(1)));
    let session = api.narrowed(&json!({ "scopes": ["pipeline:execute"] }));
    // Each is kept as a step and as its origin, and so takes an eighth of a session's 8 MiB, less a little.
    let padded = json!({ "to": fresh_address(), "abi": [{ "type": "fallback", "stateMutability": "payable", "note": "x".repeat(500_000) }] });
    fill(8, "too_large", "ids: what is staged", |_| {
        session.post(&format!("{TOOLS}/stage_tx"), &padded)
    });

    let mut issuer = api.clone();
    let request = json!({ "scopes": ["tokens:issue"], "expiresAt": now() + 600 });
    fill(4, "too_large", "at most 4 deep", |_| {
        let reply = issuer.issue_token(&request);
        issuer = issuer.with_token(reply.body["token"].as_str().unwrap_or(&issuer.token));
        reply
    });
    let grants = format!("/v1/wallets/{}/grants", server.me);
    fill(64, "too_large", "address: it has 64", |_| api.post(&grants, &server.grant_terms()));
    let wallet = json!({ "address": fresh_address() });
    fill(1024, "rate_limited", "1024 open", |_| api.post("/v1/wallets/challenges", &wallet));

    server.model.play(vec![Line::Hang; 128]);
    fill(128, "rate_limited", "128 turns", |_| {
        api.post_text("/v1/agent/chat", json!({ "message": "Think" }).to_string())
    });
    let action = api.commit_one(&api.build(&batch(&[payment(1)])).ok());
    fill(16, "too_large", "transactionId: a leg takes at most 16", |number| {
        api.report_on_latest(&action, &submitted(&[B256::repeat_byte(number as u8 + 1)]))
    });
    server.assert_still_serves();
}
