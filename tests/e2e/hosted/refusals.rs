//! Why a node does not take a transaction shows on its Action, and stops nothing.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use super::{nodes::*, scene::*};
use crate::{client::shell::Shell, harness::*};

on_both_nodes!(
    a_refusal_shows_once_and_goes_when_the_node_takes_the_transaction,
    an_outage_shows_until_a_node_gives_its_reason,
    a_routine_answer_is_no_refusal,
);

/// Each sending is answered with `words` and a number that changes, as a quoted base fee does.
fn refuse<N: Node>(proxy: &Proxy, words: &str) {
    let (words, count) = (words.to_owned(), AtomicUsize::new(0));
    proxy.intercept(move |call| {
        let words = || format!("{words} ({})", count.fetch_add(1, SeqCst));
        (call["method"] == N::SEND).then(|| rpc_error(call, -32000, &words()))
    });
}

#[track_caller]
fn once_failing<N>(hosted: &Hosted<N>, action: &Value, words: &str) -> Value {
    let says = |action: &Value| mentions(&action["sendFailure"], words);
    eventually(words, || Some(hosted.agent.refresh(action)).filter(says))
}

fn a_refusal_shows_once_and_goes_when_the_node_takes_the_transaction<N: Node>() {
    let hosted = Hosted::<N>::granted(100);
    refuse::<N>(&hosted.proxy, &format!("the pool is full\u{1b}[2J at {}", hosted.proxy.url));
    let sendings = hosted.sendings_are(Fate::Served);

    let action =
        once_failing(&hosted, &hosted.pay(10), "refused the transaction: the pool is full");
    let failure = action["sendFailure"].text();
    assert!(![API_KEY, "127.0.0.1", "\u{1b}"].iter().any(|part| failure.contains(part)));
    sendings.wait_for(sendings.count() + 3);
    assert_eq!(hosted.agent.refresh(&action), action);

    let id = action["id"].text();
    let shown = Shell::new(&hosted.owner).run(&format!("lockgate actions show {id}")).ok();
    assert!(shown.contains("refused the transaction"), "{shown}");

    hosted.proxy.intercept(|_| None);
    assert_eq!(hosted.complete(&action).get("sendFailure"), None);
    hosted.assert_paid(10, 1);
}

fn an_outage_shows_until_a_node_gives_its_reason<N: Node>() {
    let hosted = Hosted::<N>::granted(100);
    hosted.sendings_are(Fate::RequestLost);
    let action = once_failing(&hosted, &hosted.pay(10), "HTTP 502");

    refuse::<N>(&hosted.proxy, "the sender is barred");
    hosted.proxy.recover();
    once_failing(&hosted, &action, "the sender is barred");
    hosted.assert_paid(0, 0);
}

fn a_routine_answer_is_no_refusal<N: Node>() {
    let hosted = Hosted::<N>::granted(100);
    let words = match N::FAMILY {
        "evm" => "already known",
        _ => "Transaction simulation failed: This transaction has already been processed",
    };
    refuse::<N>(&hosted.proxy, words);
    let sendings = hosted.sendings_are(Fate::Served);
    let action = hosted.pay(10);

    sendings.wait_for(4);
    assert_eq!(hosted.agent.refresh(&action).get("sendFailure"), None);
}

#[test]
fn the_fee_is_raised_though_the_node_refuses_or_loses_the_first_version() {
    for is_lost in [false, true] {
        let hosted = Hosted::<EvmNode>::granted(100);
        let anvil = &hosted.node.anvil;
        let set_base_fee = |gwei: u64| {
            anvil.rpc("anvil_setNextBlockBaseFeePerGas", json!([U256::from(gwei * 1_000_000_000)]))
        };
        anvil.pause_mining();
        set_base_fee(100);
        let first = std::sync::OnceLock::new();
        hosted.proxy.screen(move |calls| {
            let bytes =
                calls.iter().find(|call| call["method"] == EvmNode::SEND)?["params"].clone();
            (*first.get_or_init(|| bytes.clone()) == bytes).then(|| match is_lost {
                true => Refusal::new(502, "no upstream"),
                false => Refusal::new(200, rpc_error(&calls[0], -32000, "transaction underpriced")),
            })
        });
        let words = if is_lost { "no upstream" } else { "underpriced" };
        let action = once_failing(&hosted, &hosted.pay(10), words);

        set_base_fee(170);
        let second = hosted.node.wait_for_pool(1).remove(0);
        anvil.mine(1);

        let action = hosted.complete(&action);
        assert_eq!(legs(&action)[0]["attempts"][1], second["hash"]);
        assert_eq!(action.get("sendFailure"), None);
        hosted.assert_paid(10, 1);
    }
}

#[test]
fn a_refusal_goes_when_the_transaction_is_mined_by_another_way() {
    let hosted = Hosted::<EvmNode>::granted(100);
    let (offered, bytes) = std::sync::mpsc::channel();
    hosted.proxy.intercept(move |call| {
        (call["method"] == EvmNode::SEND).then(|| {
            drop(offered.send(call["params"].clone()));
            rpc_error(call, -32000, "txpool is full")
        })
    });
    let action = once_failing(&hosted, &hosted.pay(10), "txpool is full");

    let model = hosted.owner.narrowed(&json!({ "scopes": ["mcp:pipeline", "pipeline:execute"] }));
    let calls = [("lockgate_get_action", json!({ "id": action["id"] }))];
    let job = json!({ "url": model.url, "token": model.token, "app": "default", "negotiation": "legacy", "calls": calls });
    let told: Value =
        serde_json::from_slice(&run_script("mcp-client.js", &[], &job.to_string())).unwrap();
    assert_eq!(told["results"][0]["structuredContent"]["sendFailure"], action["sendFailure"]);

    hosted.node.anvil.rpc(EvmNode::SEND, bytes.recv().unwrap());
    assert_eq!(hosted.complete(&action).get("sendFailure"), None);
}
