//! How many connections there may be, and how long one may say nothing.

use super::*;

#[test]
fn a_first_request_must_come_soon_but_a_used_connection_may_rest() {
    let evm = Evm::serve("[connections]\nheader_seconds = 2\nidle_seconds = 600");
    let mut used = Socket::to(&evm.api);
    assert!(used.is_healthy());

    let (silent, mut halting) = (Socket::to(&evm.api), Socket::to(&evm.api));
    halting.send("GET /health HTTP/1.1\r\nhost: te");
    silent.assert_closed();
    halting.assert_closed();
    assert!(used.is_healthy());
}

#[test]
fn an_idle_connection_is_closed_but_a_long_poll_is_not_idle() {
    let evm = Evm::serve("[connections]\nheader_seconds = 2\nidle_seconds = 2");
    let action = evm.commit(&[payment(1)]);
    let (mut idle, mut halting) = (Socket::to(&evm.api), Socket::to(&evm.api));
    assert!(idle.is_healthy() && halting.is_healthy());
    halting.send("GET /health HTTP/1.1\r\nhost: te");

    assert_eq!(evm.api.poll(&action, 3000)["state"], "pending");
    idle.assert_closed();
    halting.assert_closed();
}

#[test]
fn a_connection_over_the_cap_is_closed_until_another_ends() {
    let evm = Evm::serve("[connections]\nmax = 2\nheader_seconds = 600");
    let mut open = [(); 2].map(|()| Socket::to(&evm.api));
    assert!(open.iter_mut().all(Socket::is_healthy));

    Socket::to(&evm.api).assert_closed();
    let [ended, mut kept] = open;
    drop(ended);
    eventually("room", || Socket::to(&evm.api).is_healthy().then_some(()));
    assert!(kept.is_healthy());
}

#[test]
fn a_commit_whose_body_is_late_cannot_run_a_build_that_was_refused_meanwhile() {
    let evm = Evm::serve("");
    let build = evm.build(&[payment(1)]);
    let body = json!({ "build": build }).to_string();
    let mut late = Socket::to(&evm.api);
    late.send(&format!(
        "POST /v1/pipeline/evm/commit HTTP/1.1\r\nhost: test\r\nauthorization: Bearer {}\r\n\
         idempotency-key: late\r\nexpect: 100-continue\r\ncontent-length: {}\r\n\r\n",
        evm.api.token,
        body.len()
    ));
    late.read_until("100 Continue").unwrap();

    let link = format!("wallet link --account app {}", evm.me());
    evm.server.home.json(&format!("{link} --mode denied"));
    evm.api.commit(&build).refused("policy_denied");
    evm.server.home.json(&format!("{link} --mode manual"));
    late.send(&body);
    let answer = late.read_until("}}").unwrap();
    assert!(answer.contains("was refused, and that is final"), "{answer}");
    assert!(evm.api.actions().is_empty());
}

#[test]
fn a_bad_limit_is_refused_by_its_key() {
    for (settings, key) in [
        ("[connections]\nmax = 0", "connections.max"),
        ("[connections]\nidle_seconds = -1", "connections.idle_seconds"),
        ("[rate_limit]\ntoken_per_minute = 0", "rate_limit.token_per_minute"),
        ("[rate_limit]\nper_second = 5", "per_second"),
        ("log_format = 'xml'", "log_format"),
        ("metrics_listen = 'localhost'", "metrics_listen"),
    ] {
        let complaint = Home::configured(settings).run("serve").failed();
        assert!(complaint.contains(key), "{complaint}");
    }
}
