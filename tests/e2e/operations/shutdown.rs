//! Stopping, by real signals.

use rustix::process::Signal;

use super::*;

fn until_draining(api: &Api) -> Reply {
    eventually("the drain", || {
        Some(api.get("/ready?only=store")).filter(|reply| reply.status != 200)
    })
}

#[test]
fn it_fails_readiness_and_serves_on_until_a_second_signal() {
    let mut evm = Evm::serve("drain_seconds = 600");
    let mut kept = Socket::to(&evm.api);
    assert!(kept.is_healthy());
    evm.server.signal(Signal::TERM);

    let reply = until_draining(&evm.api);
    assert_eq!(
        (reply.status, &reply.body["error"]["details"]["failing"]),
        (503, &json!(["server"]))
    );
    evm.complete(&evm.commit(&[payment(1)]));
    // Its next answer sends a kept connection back to the balancer.
    assert!(kept.is_healthy());
    kept.assert_closed();

    evm.server.signal(Signal::TERM);
    assert_eq!(evm.server.wait().code, Some(1));
}

#[test]
fn after_the_drain_long_polls_and_streams_are_answered_and_it_exits_cleanly() {
    let node = Anvil::start();
    // A turn makes a conversation to stream, even if its model is down.
    let model = Proxy::to(&node.url);
    model.fail_after(0, Fault::Status(400));
    let model_table =
        format!("[model]\nname = 'down'\nurl = {:?}", model.url.split('?').next().unwrap());
    let chain = evm_chain(31337, &[&node.url]);
    let mut evm = Evm::serve_from(
        node,
        Home::configured(&format!("drain_seconds = 2\n{chain}{model_table}")),
    );
    let (action, agent) = (evm.commit(&[payment(1)]), token(&evm, "agent:read,agent:write"));
    agent
        .post_text("/v1/agent/chat", json!({ "sessionId": "s", "message": "Hello" }).to_string())
        .ok();
    let mut poll =
        Socket::request(&evm.api, &format!("GET {}?wait=30000", action_path(&action)), "");
    let mut stream = Socket::request(&agent, "GET /v1/agent/chat/s/stream", "");
    stream.read_until("data: ").unwrap();

    evm.server.signal(Signal::TERM);
    assert!(poll.read_until(r#""state":"pending""#).unwrap().starts_with("HTTP/1.1 200"));
    stream.read_until("\r\n0\r\n\r\n").expect("the stream's last chunk");
    assert!(!evm.server.wait().ok().is_empty() && !evm.server.output().contains("unfinished"));
}

#[test]
fn a_commit_in_flight_is_finished_even_if_its_caller_hung_up() {
    let (mut evm, proxy) = proxied("drain_seconds = 600");
    for hangs_up in [true, false] {
        let build = evm.build(&[payment(1)]);
        let until_held = slow_down(&proxy, Duration::from_secs(2));
        let line = format!("POST {}", evm.api.route("commit"));
        let caller = Socket::request(&evm.api, &line, &json!({ "build": build }).to_string());
        until_held();
        let caller = (!hangs_up).then_some(caller);

        // It skips the drain.
        evm.server.signal(Signal::INT);
        if let Some(mut caller) = caller {
            caller.read_until(r#""status":"committed""#).unwrap();
        }
        evm.server.wait().ok();
        evm.restart();
        assert_eq!(evm.api.actions()[0]["digest"], build["digest"]);
    }
}
