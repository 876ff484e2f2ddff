//! `init`, `serve` and `dev`: what they need, and what they refuse.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use crate::harness::*;

#[test]
fn the_file_that_init_writes_serves_once_it_names_a_node() {
    let (node, home) = (Anvil::start(), Home::empty());
    home.run("init").ok();
    let file = home.path().join("lockgate.toml");
    let written = std::fs::read_to_string(&file).unwrap();
    assert!(written.contains("\nlisten = \"127.0.0.1:8080\""), "{written}");

    // As an editor on Windows would save it.
    let edited = written.replace("http://127.0.0.1:8545", &node.url).replace(":8080", ":0");
    let saved = format!("\u{FEFF}{}", edited.replace('\n', "\r\n"));
    std::fs::write(&file, &saved).unwrap();
    assert!(home.run("init").failed().contains("lockgate.toml"));
    assert_eq!(std::fs::read_to_string(&file).unwrap(), saved);

    let evm = Evm::serve_from(node, home);
    evm.commit(&[payment(1)]);
}

#[test]
fn a_node_of_another_chain_stops_the_start_even_as_a_fallback() {
    let (right, wrong) = (Anvil::with(&["--chain-id", "4242"]), Anvil::start());
    let wrong = Proxy::to(&wrong.url);

    for urls in [&[wrong.url.as_str()][..], &[&right.url, &wrong.url]] {
        let complaint = Home::configured(&evm_chain(4242, urls)).run("serve").failed();
        assert!(complaint.contains("4242") && complaint.contains("31337"), "{complaint}");
        assert!(!complaint.contains(API_KEY), "{complaint}");
    }
}

#[test]
fn one_lost_reply_does_not_stop_the_start() {
    let node = Anvil::start();
    let (proxy, has_lost) = (Proxy::to(&node.url), AtomicBool::new(false));
    proxy.meddle(move |_| if has_lost.swap(true, SeqCst) { Fate::Served } else { Fate::ReplyLost });
    let evm = Evm::serve_from(node, Home::configured(&evm_chain(31337, &[&proxy.url])));
    assert!(evm.server.output().contains("node unavailable"));
    evm.api.get("/ready").ok();
}

#[test]
fn a_bad_configuration_is_refused_by_its_keys_name() {
    let node = Anvil::start();
    let proxy = Proxy::to(&node.url);
    let chain = evm_chain(31337, &[&proxy.url]);

    for (settings, named) in [
        (String::new(), "evm"),
        (format!("cors_origin = []\n{chain}"), "cors_origin"),
        (format!("build_ttl_seconds = 0\n{chain}"), "build_ttl_seconds"),
        (format!("{chain}confirmation = 3"), "confirmation"),
        (format!("{chain}confirmations = 0"), "confirmations"),
        (format!("{chain}hardfork = \"atlantis\""), "hardfork"),
        (format!("{chain}{chain}"), "31337"),
        (chain.replace("http://", "ftp://"), "rpc"),
        (chain.replace("\"]", "]"), "line"),
        (chain.replace("v2", "${UNSET_KEY}"), "UNSET_KEY"),
    ] {
        let complaint = Home::configured(&settings).run("serve").failed();
        assert!(complaint.contains(named), "`{named}` is not named in: {complaint}");
        assert!(!complaint.contains(API_KEY), "{complaint}");
    }
    assert!(Home::empty().run("serve").failed().contains("lockgate init"));
}

#[test]
fn dev_announces_its_wallet_and_two_tokens() {
    let evm = Evm::dev_on(Anvil::with(&["--chain-id", "4242"]));
    let ready = &evm.server.ready;

    assert_eq!(
        serde_json::from_str::<Value>(evm.server.output().lines().next().unwrap()).unwrap(),
        *ready
    );
    assert_eq!(ready["evm"]["chainId"], 4242);
    assert_eq!(ready["evm"]["address"].address(), evm.me());
    let admin = json!({ "scopes": ["wallet:admin"] });
    evm.api.issue_token(&admin).refused("insufficient_scope");
    evm.api.with_token(ready["ownerToken"].text()).issue_token(&admin).ok();
    evm.complete(&evm.commit(&[payment(1)]));
}

#[test]
fn dev_listens_on_loopback_only() {
    let complaint = Home::empty().run("dev --listen 0.0.0.0:0").failed();
    assert!(complaint.contains("loopback"), "{complaint}");
}
