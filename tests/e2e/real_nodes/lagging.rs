//! Behind one URL, the next call may reach another node: one that lags, is on a branch that lost, or offers less.

use super::scene::*;
use crate::harness::*;

/// The proxy answers as a node whose head is `block`.
fn lag_at(granted: &Granted, block: u64) {
    let head = json!(U256::from(block));
    granted.proxy.intercept(move |call| {
        let answer = |call: &Value, result: &Value| json!({ "id": call["id"], "result": result });
        let is_later = |param: &Value| {
            let number = param.as_str().filter(|text| text.len() <= 18 && text.starts_with("0x"));
            number.is_some_and(|_| param.amount() > head.amount())
        };
        match call["method"].text() {
            "eth_blockNumber" => Some(answer(call, &head)),
            "eth_getTransactionReceipt" => Some(answer(call, &Value::Null)),
            "eth_getBlockByNumber" if is_later(&call["params"][0]) => {
                Some(answer(call, &Value::Null))
            }
            "eth_getTransactionCount" if is_later(&call["params"][1]) => {
                Some(rpc_error(call, -32000, "header not found"))
            }
            _ => {
                let params = call["params"].as_array_mut()?.iter_mut();
                params.filter(|param| *param == "latest").for_each(|param| *param = head.clone());
                None
            }
        }
    });
}

/// The first leg of approve + swap waits in the pool.
fn swap_under_way(engine: Engine) -> (Granted, Value) {
    let granted = Granted::start(by_hand(Fork::Osaka), &at_once_on(engine));
    let action = granted.commit(&granted.approve_and_swap());
    granted.pooled(1);
    (granted, action)
}

#[track_caller]
fn assert_waits_for_the_node(granted: &Granted, action: &Value, cause: &str) {
    eventually(cause, || granted.server.output().contains(cause).then_some(()));
    assert!(["pending", "submitted"].contains(&granted.agent.refresh(action)["state"].text()));
    granted.proxy.intercept(|_| None);
    granted.complete_as_simulated(action);
}

#[test]
fn a_node_from_before_the_wallet_was_funded_does_not_fail_its_payment() {
    let granted = Granted::start(by_hand(Fork::Osaka), &at_once_on(Engine::Revm));
    let before_funding = granted.node.head() - 1;
    let build = granted.build(&[payment(1)]);

    lag_at(&granted, before_funding);
    granted.agent.commit(&build).refused("chain_unavailable");
    granted.proxy.intercept(|_| None);
    granted.complete_as_simulated(&granted.commit(&[payment(1)]));
}

#[test]
fn a_node_that_lags_takes_back_no_mined_leg() {
    let keys = format!("confirmations = 5\n{}", on(Engine::Revm));
    let mut granted = Granted::start(Geth::start(), &keys);
    let (before, action) = (granted.node.head(), granted.commit(&[payment(1)]));
    let mined = eventually("the leg to be mined", || {
        Some(granted.agent.refresh(&action))
            .filter(|action| action["outcome"]["legs"][0]["status"] == "mined")
    });

    lag_at(&granted, before);
    // A process that has just started observes it, and only then watches the chain.
    granted.restart();
    granted.wait_for_calls("eth_getBlockByNumber", 4);
    assert_eq!(granted.agent.refresh(&action)["revision"], mined["revision"]);
    granted.proxy.intercept(|_| None);
    granted.complete_as_simulated(&action);
}

#[test]
fn a_block_is_not_final_on_the_word_of_two_nodes() {
    let granted = Granted::start(by_hand(Fork::Osaka), &on(Engine::Revm));
    let action = granted.commit(&[payment(1)]);
    granted.pooled(1);
    // Alone, the question reaches a node that has finalized another branch. geth itself finalizes nothing here.
    let is_alone = std::sync::Arc::new(std::sync::atomic::AtomicBool::new(false));
    let (noted, order) = (is_alone.clone(), std::sync::atomic::Ordering::SeqCst);
    granted.proxy.meddle(move |calls| {
        noted.store(calls.len() == 1, order);
        Fate::Served
    });
    granted.proxy.rewrite(move |call, reply| {
        if call["params"][0] == "finalized" && is_alone.load(order) {
            reply["result"]["number"] = json!("0xffff");
        }
    });
    granted.node.mine(1);

    granted.wait_for_calls("eth_getBlockByNumber", 12);
    assert_eq!(legs(&granted.agent.refresh(&action))[0]["status"], "mined");
}

#[test]
fn nothing_is_cancelled_in_a_block_that_the_final_one_does_not_descend_from() {
    let node = by_hand(Fork::Osaka);
    let proxy = Proxy::to(&node.url);
    let settings = evm_chain(node.chain_id, &[&proxy.url]) + "confirmations = 4";
    let evm = Evm::serve_from(node, Home::configured(&settings));
    let action = evm.commit(&[payment(1)]);
    let instead = evm.wallet.sign(&evm.node, &payment(2), 21_000);
    evm.api.report(&action, &submitted(&evm.send(&action))).ok();
    // The later blocks come from a node on another branch.
    let fork = json!(U256::from(evm.node.head() + 2));
    let (tell, linked) = std::sync::mpsc::channel();
    proxy.rewrite(move |call, reply| {
        if call["method"] == "eth_getBlockByNumber"
            && call["params"][0] == fork
            && call["params"][1] == false
        {
            reply["result"]["parentHash"] = json!(B256::repeat_byte(7));
            tell.send(()).unwrap();
        }
    });
    evm.node.mine_with(Some(&[instead]));
    evm.node.mine(3);

    (0..2).for_each(|_| linked.recv_timeout(PATIENCE).unwrap());
    assert_eq!(evm.api.refresh(&action)["state"], "submitted");
    proxy.rewrite(|_, _| {});
    assert_eq!(legs(&evm.api.wait_for(&action, "failed"))[0]["status"], "cancelled");
}

#[test]
fn one_backend_without_eth_simulate_v1_takes_no_chain_down() {
    let granted = Granted::start(Geth::start(), &at_once_on(Engine::Node));
    let build = || granted.agent.build(&batch(&[payment(1)]));
    granted.proxy.intercept(|call| {
        (call["method"] == "eth_simulateV1").then(|| rpc_error(call, -32601, "method not found"))
    });
    build().refused("unsupported_chain");
    granted.proxy.intercept(|_| None);
    eventually("the method to be tried again", || {
        (!build().is_refusal("unsupported_chain")).then_some(())
    });
    granted.pay_and_swap(Engine::Node);
}

#[test]
fn a_node_that_will_not_simulate_for_a_while_ends_no_payment() {
    let (granted, action) = swap_under_way(Engine::Node);
    granted.proxy.intercept(|call| {
        (call["method"] == "eth_simulateV1")
            .then(|| rpc_error(call, -38021, "timestamps out of order"))
    });
    granted.node.mine(1);
    assert_waits_for_the_node(&granted, &action, "cannot be simulated again for now");
}

#[test]
fn traces_that_fail_for_a_while_end_no_payment() {
    let (granted, action) = swap_under_way(Engine::Node);
    granted.proxy.intercept(|call| {
        (call["method"] == "debug_traceCall").then(|| rpc_error(call, -32000, "execution timeout"))
    });
    granted.node.mine(1);
    assert_waits_for_the_node(&granted, &action, "the node now shows less than it did");
}

#[test]
fn serve_starts_while_a_chain_is_down_and_checks_its_id_when_it_returns() {
    let (up, node) = (Anvil::start(), Geth::start());
    let (chain, proxy) = (node.chain_id, Proxy::to(&node.url));
    proxy.fail_after(0, Fault::Status(503));
    let tables = evm_chain(up.chain_id, &[&up.url]) + &evm_chain(chain, &[&proxy.url]);
    let evm = Evm::serve_from(up, Home::configured(&tables));
    node.set_balance(evm.me(), ether(1));
    let pay_on = |chain| evm.api.build(&batch(&[payment(1)]).with("/actions/0/chain_id", chain));

    evm.complete(&evm.commit_build(&pay_on(evm.node.chain_id).ok()));
    pay_on(chain).refused("chain_unavailable");
    assert!(evm.server.output().contains("starting while a chain is down"));

    proxy.intercept(|call| {
        (call["method"] == "eth_chainId").then(|| json!({ "id": call["id"], "result": "0x5" }))
    });
    proxy.recover();
    eventually("the wrong chain to be named", || {
        mentions(&pay_on(chain).refused("chain_unavailable"), "chain id 5").then_some(())
    });
    proxy.intercept(|_| None);
    let build = eventually("the chain to return", || {
        Some(pay_on(chain)).filter(|reply| !reply.is_refusal("chain_unavailable"))
    });
    assert_passed(&build.ok());
}
