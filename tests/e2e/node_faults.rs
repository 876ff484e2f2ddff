//! "We could not find out" is never a pass, a failure or a zero.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use crate::harness::*;

#[test]
fn with_the_node_down_nothing_new_passes_and_what_is_recorded_is_still_served() {
    let mut evm = Evm::dev();
    let (committed, uncommitted) = (evm.build(&[payment(1)]), evm.build(&[payment(2)]));
    let action = evm.commit_build(&committed);

    evm.node.kill();

    evm.api.commit(&uncommitted).refused("chain_unavailable");
    evm.api.build(&batch(&[payment(3)])).refused("chain_unavailable");
    evm.api.simulate(&uncommitted).refused("chain_unavailable");
    assert_eq!(evm.commit_build(&committed), action);
    assert_eq!(evm.api.actions(), [action]);
    evm.api.get("/health").ok();
}

#[test]
fn a_node_that_fails_mid_run_makes_the_chain_unavailable() {
    assert_no_wrong_evidence(Fault::Status(500));
}

#[test]
fn a_429_at_any_point_of_a_run_is_waited_out() {
    let (evm, proxy) = Evm::proxied();
    let body = batch(&evm.uniswap().approve_and_swap(ether(100), evm.me()));
    let expected = evm.build_body(&body);

    for served in 0..4 {
        evm.node.mine(1);
        evm.build(&[payment(1)]);
        let requests = Arc::new(AtomicUsize::new(0));
        let counted = requests.clone();
        proxy.screen(move |_| {
            let is_limited = (served..served + 2).contains(&counted.fetch_add(1, SeqCst));
            is_limited.then(|| Refusal::new(429, "slow down"))
        });
        let build = evm.api.build(&body).ok();
        assert_eq!(changes(&build), changes(&expected), "after {served}");
        assert!(served > 0 || requests.load(SeqCst) > 2);
    }
}

#[test]
fn a_spent_quota_makes_the_chain_unavailable_in_the_nodes_words() {
    let (evm, proxy) = Evm::proxied();
    let build = evm.build(&[payment(1)]);
    let words = format!("Monthly capacity limit exceeded for {}", proxy.url);
    proxy.screen(move |calls| Some(Refusal::new(429, rpc_error(&calls[0], 429, &words))));

    let error = evm.api.commit(&build).refused("chain_unavailable");
    assert!(mentions(&error, "Monthly capacity limit exceeded"), "{error}");
    assert!(!mentions(&error, API_KEY) && !mentions(&error, "127.0.0.1"), "{error}");
}

#[test]
fn a_node_that_answers_errors_mid_run_makes_the_chain_unavailable() {
    assert_no_wrong_evidence(Fault::RpcError);
}

/// Lets the node fail after one round trip, two, and so on, until a cold swap gets through.
fn assert_no_wrong_evidence(fault: Fault) {
    let (evm, proxy) = Evm::proxied();
    proxy.hide("debug_");
    let dex = evm.uniswap();
    let body = batch(&dex.approve_and_swap(ether(100), evm.me()));
    let expected = evm.build_body(&body);

    for served in 0.. {
        // A new block empties the cache, and a small Build moves Lockgate on to it.
        evm.node.mine(1);
        evm.build(&[payment(1)]);
        proxy.fail_after(served, fault);
        let reply = evm.api.build(&body);
        proxy.recover();

        let passed = reply.status == 200;
        let build = if passed {
            reply.ok()
        } else {
            reply.refused("chain_unavailable");
            evm.build_body(&body)
        };
        for evidence in ["status", "balanceChanges", "approvals", "warnings", "logs"] {
            assert_eq!(
                build["simulation"][evidence], expected["simulation"][evidence],
                "after {served}"
            );
        }
        if passed {
            assert!(served > 0, "a cold Build passed without the node");
            return;
        }
    }
}

#[test]
fn a_slot_that_the_node_will_not_give_is_never_taken_as_zero() {
    let (evm, proxy) = Evm::proxied();
    proxy.hide("debug_");
    let body = batch(&evm.uniswap().approve_and_swap(ether(100), evm.me()));
    evm.build(&[payment(1)]);

    let spoilers: [fn(&Value, &Value) -> Value; 4] = [
        |call, _| rpc_error(call, -32000, "missing trie node"),
        |_, reply| reply.with("/result", Value::Null),
        |_, reply| reply.with("/result", "unknown"),
        |_, _| Value::Null,
    ];
    for spoil in spoilers {
        proxy.rewrite(move |call, reply| {
            if call["method"] == "eth_getStorageAt" {
                *reply = spoil(call, reply);
            }
        });
        evm.api.build(&body).refused("chain_unavailable");
    }
    proxy.recover();
    assert_passed(&evm.build_body(&body));
}

#[test]
fn a_commit_refused_for_an_outage_goes_through_afterwards() {
    let (evm, proxy) = Evm::proxied();
    let build = evm.build(&[payment(1)]);

    proxy.fail_after(0, Fault::Status(503));
    evm.api.commit_with_key("key", &build).refused("chain_unavailable");
    assert!(evm.api.actions().is_empty());

    proxy.recover();
    evm.api.commit_with_key("key", &build).ok();
}

#[test]
fn an_outage_after_sending_only_delays_the_outcome() {
    let (evm, proxy) = Evm::proxied();
    let action = evm.commit(&[payment(1)]);
    evm.node.pause_mining();
    evm.api.report(&action, &submitted(&evm.send(&action))).ok();

    proxy.fail_after(0, Fault::Status(500));
    evm.node.mine(1);
    evm.api.assert_stays(&action, "submitted");

    proxy.recover();
    evm.api.wait_for(&action, "completed");
}

#[test]
fn a_fallback_node_serves_while_the_first_is_down() {
    let node = Anvil::start();
    let (first, fallback) = (Proxy::to(&node.url), Proxy::to(&node.url));
    let chain = evm_chain(node.chain_id, &[&first.url, &fallback.url]);
    let evm = Evm::serve_from(node, Home::configured(&format!("{chain}confirmations = 1")));

    fallback.take_traffic();
    evm.build(&[payment(1)]);
    assert_eq!(fallback.take_traffic().round_trips, 0);

    first.fail_after(0, Fault::Status(503));
    evm.complete(&evm.commit(&[payment(2)]));
    assert!(evm.server.output().contains("changed to another node"));

    fallback.fail_after(0, Fault::Status(503));
    evm.api.build(&batch(&[payment(3)])).refused("chain_unavailable");
}

#[test]
fn a_providers_key_appears_in_no_reply_log_or_file() {
    let node = Anvil::start();
    let proxy = Proxy::to(&node.url);
    let mut home = Home::configured(&evm_chain(31337, &[&proxy.url.replace(API_KEY, "${KEY}")]));
    home.environment = vec![("KEY", API_KEY.to_owned()), ("LOCKGATE_LOG", "trace".to_owned())];
    let mut evm = Evm::serve_from(node, home);
    let mut told = vec![evm.commit(&[payment(1)])];
    let mut ask = || {
        told.push(evm.api.build(&batch(&[payment(1)])).refused("chain_unavailable"));
        told.push(evm.api.get("/ready").body);
    };

    for fault in [Fault::Status(401), Fault::RpcError, Fault::NotJson, Fault::Status(429)] {
        proxy.fail_after(0, fault);
        ask();
    }
    drop(proxy);
    ask();

    assert!(!mentions(&json!(told), API_KEY), "{told:?}");
    assert!(!evm.server.output().contains(API_KEY), "the log holds the key");
    evm.restart();
    let at_start = evm.server.output();
    assert!(at_start.contains("a chain is down") && !at_start.contains(API_KEY), "{at_start}");
    assert!(evm.server.home.files_containing(API_KEY).is_empty());
}
