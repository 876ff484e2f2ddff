//! A fork, or a header field, that arrives while Lockgate runs.

use std::sync::atomic::{AtomicBool, Ordering};

use super::scene::*;
use crate::{harness::*, other_chains::engine_of};

fn with_new_header_field(proxy: &Proxy) {
    proxy.rewrite(add_header_field);
}

fn add_header_field(call: &Value, reply: &mut Value) {
    if call["method"] == "eth_getBlockByNumber" && reply["result"].is_object() {
        reply["result"]["quorumRoot"] = json!(B256::repeat_byte(1));
    }
}

#[test]
fn revm_follows_ethereum_into_amsterdam() {
    let fork = now() + 100;
    let evm = Engine::Revm
        .start_on(Geth { chain_id: 1, ..Geth::on(Fork::AmsterdamFrom(fork)) }.run(), "");
    for hardfork in ["osaka", "amsterdam"] {
        let build = evm.build(&[payment(1)]);
        assert_eq!(build["report"]["chains"][0]["hardfork"], hardfork);
        evm.send_and_compare(&build);
        // Each block is at least a second after the last.
        evm.node.mine(100);
    }
}

/// It has Amsterdam's instructions and Osaka's transactions, and needs no `confirmations`.
#[test]
fn geths_own_development_chain_is_left_to_its_node_and_the_operator_is_told() {
    let granted = Granted::start(Geth { chain_id: 1_337, ..Geth::on(Fork::GethsOwn) }.run(), "");
    granted.pay_and_swap(Engine::Node);
    granted.agent.wait_for(&granted.commit(&[payment(1)]), "completed");
    assert!(granted.server.output().contains("the node simulates in revm's place"));
}

#[test]
fn a_new_header_field_has_revm_checked_by_the_node_and_takes_no_chain_down() {
    let granted = Granted::start(Geth::start(), &at_once_on(Engine::Revm));
    with_new_header_field(&granted.proxy);
    granted.node.mine(1);
    granted.pay_and_swap(Engine::Revm);
    assert!(granted.server.output().contains("quorumRoot"));

    // A fork that prices calldata otherwise, which the sample of code cannot see.
    granted.proxy.intercept(|call| {
        let step = call.pointer_mut("/params/0/blockStateCalls/0/calls")?.as_array_mut()?;
        for step in step.iter_mut().filter(|step| step["input"].text().starts_with("0xa9059cbb")) {
            step["accessList"] = json!([{ "address": OPERATOR, "storageKeys": [] }]);
        }
        None
    });
    let send = [transfer(granted.dex.sold, fresh_address(), ether(1))];
    assert_eq!(engine_of(&granted.build(&send)), "eth_simulateV1");

    // Once the node has disagreed, its failing does not bring revm's result back.
    let has_answered = AtomicBool::new(false);
    granted.proxy.rewrite(move |call, reply| {
        if call["method"] == "eth_simulateV1" && has_answered.swap(true, Ordering::SeqCst) {
            *reply = rpc_error(call, -32602, "invalid argument");
        }
        add_header_field(call, reply);
    });
    granted.agent.build(&batch(&send)).refused("chain_unavailable");

    granted.proxy.intercept(|call| {
        (call["method"] == "eth_simulateV1").then(|| rpc_error(call, -32602, "invalid argument"))
    });
    assert_eq!(engine_of(&granted.build(&send)), "revm");

    granted.proxy.hide("eth_simulateV1");
    let build = granted.build(&send);
    assert_eq!(engine_of(&build), "revm");
    granted.complete_as_simulated(&granted.agent.commit_one(&build));
}

#[test]
fn a_node_that_will_not_show_its_rules_for_a_while_is_only_unavailable() {
    let rules = |proxy: &Proxy| {
        proxy.hide("eth_simulateV1");
        proxy.intercept(|call| {
            (call["method"] == "eth_call").then(|| rpc_error(call, -32000, "out of workers"))
        });
    };
    let granted = Granted::behind(Geth::start(), rules, &at_once_on(Engine::Revm));
    let build = || granted.agent.build(&batch(&[payment(1)]));
    assert!(mentions(&build().refused("chain_unavailable"), "out of workers"));
    assert!(granted.server.output().contains("it would not show its rules"));

    granted.proxy.intercept(|_| None);
    eventually("revm to run", || (!build().is_refusal("chain_unavailable")).then_some(()));
    granted.pay_and_swap(Engine::Revm);
}

#[test]
fn a_pinned_hardfork_wins_and_the_operator_is_told() {
    let keys = format!("hardfork = 'prague'\n{}", at_once_on(Engine::Revm));
    let granted = Granted::behind(Geth::start(), with_new_header_field, &keys);
    let [paid, _] = granted.pay_and_swap(Engine::Revm);

    assert_eq!(paid["report"]["chains"][0]["hardfork"], "prague");
    assert_eq!(granted.proxy.take_traffic().calls.get("eth_simulateV1"), None);
    let notice = "it runs osaka, and revm runs prague all the same";
    assert_eq!(granted.server.output().matches(notice).count(), 1);
    assert!(granted.server.home.run("doctor").ok().contains(notice));
}
