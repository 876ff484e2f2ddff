//! What `lockgate doctor` says of geth, and of a plan that offers less.

use super::scene::on;
use crate::{harness::*, operations::doctor::Report};

on_both_forks_and_engines!(geth_passes_with_a_real_simulation);

const NODE: &str = "evm[0].rpc[0]";

fn report(node: &EvmPeer, url: &str, engine: Engine) -> Report {
    Report::of(&Home::configured(&(evm_chain(node.chain_id, &[url]) + &on(engine))))
}

fn geth_passes_with_a_real_simulation(fork: Fork, engine: Engine) {
    let node = Geth::on(fork).run();
    let report = report(&node, &node.url, engine);
    report.assert_has("ok", NODE, &format!("simulates a payment on {}", engine.name()));
    assert_eq!([report.subjects("fault"), report.subjects("warning")].concat(), [""; 0]);
}

#[test]
fn a_free_plans_cost_is_told_for_the_engine_in_use() {
    let node = Geth::start();
    node.mine(300);
    let proxy = Proxy::to(&node.url);
    proxy.hide("debug_");
    for (engine, cost) in
        [(Engine::Node, "a grant covers only payments"), (Engine::Revm, "evidence is the same")]
    {
        let report = report(&node, &proxy.url, engine);
        for words in [cost, "smart account's batch", "only recent state"] {
            report.assert_has("warning", NODE, words);
        }
        assert_eq!(report.subjects("fault"), [""; 0]);
    }
}

#[test]
fn a_node_that_has_the_method_and_refuses_our_blocks_is_a_fault() {
    let node = Geth::start();
    let proxy = Proxy::to(&node.url);
    proxy.intercept(|call| {
        let has_two = call["params"][0]["blockStateCalls"].get(1).is_some();
        has_two.then(|| rpc_error(call, -38026, "too many blocks"))
    });
    report(&node, &proxy.url, Engine::Node).assert_has("fault", NODE, "too many blocks");
}
