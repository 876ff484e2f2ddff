//! The JSON log.

use super::*;

/// Every line but the first, which is standard output's, must be a JSON object.
fn lines(evm: &Evm) -> Vec<Value> {
    let output = evm.server.output();
    let whole = output.split_inclusive('\n').skip(1).filter(|line| line.ends_with('\n'));
    whole
        .map(|line| serde_json::from_str(line).unwrap_or_else(|_| panic!("not JSON: {line}")))
        .collect()
}

/// The lines of the request that got `reply`.
fn lines_of(evm: &Evm, reply: &Reply) -> Vec<Value> {
    let id = reply.header("x-request-id").unwrap();
    lines(evm).into_iter().filter(|line| line["span"]["id"] == id).collect()
}

#[track_caller]
fn access_line(evm: &Evm, reply: &Reply) -> Value {
    let mut lines = lines_of(evm, reply);
    lines.retain(|line| line["target"] == "lockgate::access");
    assert_eq!(lines.len(), 1, "{lines:?}");
    lines.remove(0)
}

#[test]
fn each_request_has_one_access_line_and_its_work_carries_its_id() {
    let (evm, proxy) = proxied("log_format = 'json'");
    let token_id = evm.api.get("/v1/me").ok()["id"].take();
    let committed = evm.api.commit(&evm.build(&[payment(1)]));
    let line = access_line(&evm, &committed);
    let told = json!([line["method"], line["route"], line["status"], line["span"]["token_id"]]);
    assert_eq!(told, json!(["POST", "/v1/pipeline/{family}/commit", 200, token_id]));
    assert!(line["duration_ms"].as_f64().unwrap() > 0.0);
    let is_commit = |line: &Value| line["message"] == "committed";
    assert!(lines_of(&evm, &committed).iter().any(is_commit));

    let agent = token(&evm, "mcp:pipeline,pipeline:execute");
    let call =
        |name, arguments| agent.post(&format!("{MCP}?session=s"), &tool_call(name, arguments));
    call("evm_transfer", json!({ "to": fresh_address(), "amount": "1" })).ok();
    call("evm_simulate", json!({})).ok();
    assert!(lines_of(&evm, &call("evm_commit_txs", json!({}))).iter().any(is_commit));

    let line = access_line(&evm, &evm.api.get("/nowhere"));
    assert_eq!(
        json!([line["route"], line["status"], line["code"]]),
        json!(["unmatched", 404, "not_found"])
    );

    let build = json!({ "build": evm.build(&[payment(1)]) }).to_string();
    let until_held = slow_down(&proxy, Duration::from_secs(5));
    let caller = Socket::request(&evm.api, "POST /v1/pipeline/evm/commit", &build);
    until_held();
    drop(caller);
    eventually("an abandoned request's line", || {
        lines(&evm).into_iter().find(|line| line["status"] == 499)
    });
}

#[test]
fn a_balancers_id_is_logged_beside_ours_if_it_is_plain() {
    let evm = Evm::serve("log_format = 'json'");
    let long = "a".repeat(129);
    for (sent, is_logged) in [
        ("Root=1-67891233-abcdef012345678912345678", true),
        ("req_00000000000000000000000000000000", true),
        ("\",\"status\":200,\"x\":\"", false),
        ("a\tb c", false),
        ("\u{9b}2J\u{202e}", false),
        (&long, false),
    ] {
        let request = evm.api.anonymous(Method::GET, "/health");
        let reply = Reply::of(request.header("x-request-id", sent.as_bytes()));
        assert_ne!(reply.header("x-request-id"), Some(sent));
        assert_eq!(
            access_line(&evm, &reply)["span"]["upstream_id"],
            json!(is_logged.then_some(sent))
        );
    }
}

fn with_level(level: &str) -> (Evm, Proxy) {
    let node = Anvil::start();
    let proxy = Proxy::to(&node.url);
    let chain = evm_chain(31337, &[&proxy.url]);
    let mut home = Home::configured(&format!("public_url = 'http://127.0.0.1'\n{chain}"));
    home.environment = vec![("LOCKGATE_LOG_FORMAT", "json".into()), ("LOCKGATE_LOG", level.into())];
    (Evm::serve_from(node, home), proxy)
}

#[test]
fn a_log_of_warnings_has_no_access_lines_but_still_names_requests() {
    let (evm, proxy) = with_level("warn");
    let build = evm.build(&[payment(1)]);
    proxy.fail_after(0, Fault::Status(503));
    let lines = lines_of(&evm, &evm.api.commit(&build));
    let [line] = lines.as_slice() else { panic!("{lines:?}") };
    assert_eq!(json!([line["level"], line["code"]]), json!(["WARN", "chain_unavailable"]));
}

#[test]
fn no_secret_is_logged_at_any_level() {
    let (evm, proxy) = with_level("trace");
    let agent = token(&evm, "mcp:pipeline,pipeline:execute");
    let child = evm.api.narrowed(&json!({ "scopes": ["agent:read"] }));
    let link = evm.server.home.json("sign-in --account app")["url"].take();
    let link = evm.api.with_token(link.text().split_once("sign-in=").unwrap().1);
    let page = link.post("/v1/sign-in", &json!({})).ok()["token"].take();
    evm.commit(&[payment(1)]);
    // Callers put secrets in the wrong places.
    let secret = &child.token;
    child.get(&format!("/v1/actions/{secret}"));
    child.get(&format!("/{secret}?token={secret}"));
    child.with_token(&format!("{secret}x")).get("/v1/me").refused("unauthorized");
    agent.post(MCP, &tool_call("evm_transfer", json!({ "to": secret }))).ok();
    proxy.fail_after(0, Fault::RpcError);
    eventually("an outage", || (evm.api.get("/ready").status != 200).then_some(()));

    let log = json!(lines(&evm));
    assert!(mentions(&log, "/v1/sign-in") && mentions(&log, "cannot serve"));
    for secret in [&evm.api.token, &agent.token, secret, &link.token, page.text(), API_KEY] {
        assert!(!mentions(&log, secret), "{secret} is in the log");
    }
}
