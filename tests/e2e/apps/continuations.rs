//! An awaiting tool runs at most once, whatever becomes of the Action, the token or the server.

use std::io::Read;
use std::net::{TcpListener, TcpStream};

use super::*;

/// Waits for the tool to start. It runs until the connection is dropped.
pub fn accept(listener: &TcpListener) -> TcpStream {
    let (mut stream, _) = eventually("the tool to start", || listener.accept().ok());
    stream.set_nonblocking(false).unwrap();
    stream.read_exact(&mut [0; 7]).unwrap();
    stream
}

pub fn pending(evm: &Evm, api: &Api, arguments: Value) -> Value {
    evm.commit_build(&invoke(api, pay_then(fresh_address(), arguments)).ok()["build"])
}

#[test]
fn a_pending_route_survives_a_restart_and_one_that_was_running_is_unknown() {
    let (mut evm, listener, address) = start_heard();
    let [first, second] =
        [(); 2].map(|()| pending(&evm, &evm.api, json!({ "report_to": address })));
    evm.restart();
    evm.complete(&first);
    drop(accept(&listener));
    assert_eq!(continuation(&evm.api, &first)["status"], "completed");

    evm.complete(&second);
    let _running = accept(&listener);
    assert_eq!(evm.api.refresh(&second)["continuing"], true);
    evm.restart();
    assert_eq!(continuation(&evm.api, &second)["status"], "unknown");
    evm.api.assert_stays(&second, "completed");
    assert_eq!(evm.api.refresh(&second).get("continuing"), None);
    assert!(listener.accept().is_err(), "a tool ran again");
}

#[test]
fn a_slow_tool_is_not_taken_for_dead() {
    let (evm, listener, address) = start_heard();
    let action = evm.complete(&pending(&evm, &evm.api, json!({ "report_to": address })));
    let running = accept(&listener);
    sleep_past(now() + 12);
    assert_eq!(evm.api.refresh(&action).get("continuation"), None);
    drop(running);
    assert_eq!(continuation(&evm.api, &action)["status"], "completed");
}

#[test]
fn a_rejection_ends_the_route_and_a_tools_end_is_told_as_it_was() {
    let (evm, listener, address) = start_heard();
    let refused = pending(&evm, &evm.api, json!({ "report_to": address }));
    evm.api.report(&refused, &rejected()).ok();
    for (then, status) in [("fail", "failed"), ("abort", "unknown")] {
        let action = evm.complete(&pending(&evm, &evm.api, json!({ "then": then })));
        let ended = continuation(&evm.api, &action);
        assert_eq!(ended["status"], status, "{ended}");
        assert!(ended["error"].text().starts_with("relay: "));
    }
    assert_eq!(evm.api.refresh(&refused).get("continuation"), None);
    assert!(listener.accept().is_err(), "the tool of a rejected Action ran");
}

#[test]
fn a_route_ends_with_the_token_that_started_it() {
    let (evm, listener, address) = start_heard();
    let issued = evm.api.issue_token(&json!({ "scopes": ["pipeline:execute"] })).ok();
    let agent = evm.api.with_token(issued["token"].text());
    let action = pending(&evm, &agent, json!({ "report_to": address }));
    let build = invoke(&agent, pay_then(fresh_address(), json!({}))).ok()["build"].take();
    evm.api.delete(&format!("/v1/tokens/{}", issued["id"].text())).ok();

    evm.api.commit(&build).refused("policy_denied");
    assert_eq!(continuation(&evm.api, &evm.complete(&action))["status"], "failed");
    assert!(listener.accept().is_err(), "a revoked token's tool ran");
}

#[test]
fn one_routes_failure_does_not_stop_anothers() {
    let evm = start();
    let call = |then: &str| json!({ "operation": "relay", "arguments": relayed(pay_then(fresh_address(), json!({ "then": then }))) });
    let build = evm.build_body(&json!({ "app": APP, "operations": [call("fail"), call("go on")] }));
    let ended = continuation(&evm.api, &evm.complete(&evm.commit_build(&build)));
    assert_eq!((&ended["status"], &ended["result"]["then"]), (&json!("failed"), &json!("go on")));
}

#[test]
fn a_lock_keeps_a_signature_from_its_tool() {
    let (evm, listener, address) = start_heard();
    let route = ToolReturn::route(0)
        .next(|next| {
            next.add::<host::EvmCommitMessage>(json!({ "message": "order" })).bind_as("signature");
        })
        .after_named("relay", json!({ "report_to": address }))
        .awaits("signature");
    let action = evm.commit_build(&invoke(&evm.api, route.build()).ok()["build"]);
    evm.server.home.json(&format!("wallet link --account app --mode denied {}", evm.me()));
    let signature = evm.wallet.key.sign_message_sync(b"order").unwrap().to_string();
    let signed =
        json!({ "status": "signed", "outputs": [{ "id": "payload_1", "signature": signature }] });
    assert!(mentions(
        &evm.api.report_on_latest(&action, &signed).refused("result_mismatch"),
        "locked"
    ));
    evm.api.assert_stays(&action, "failed");
    assert!(listener.accept().is_err(), "a locked wallet's signature was handed over");
}

#[test]
fn a_route_does_not_go_on_after_the_owner_has_cancelled_a_payment_that_lands() {
    let (evm, payee) = (start(), fresh_address());
    let owner = evm.server.home.json("token create --account app --scope wallet:admin");
    let owner = evm.api.with_token(owner["token"].text());
    let action = evm.commit_build(&invoke(&evm.api, pay_then(payee, json!({}))).ok()["build"]);
    evm.node.pause_mining();
    evm.api.report(&action, &submitted(&evm.send(&action))).ok();
    owner.intervene(&action, "cancel").ok();
    evm.node.mine(1);

    let rest = continuation(&evm.api, &action);
    assert!(rest["status"] == "failed" && mentions(&rest["error"], "the owner"), "{rest}");
    assert_eq!(evm.api.refresh(&action)["outcome"]["funds"], "moved");
}
