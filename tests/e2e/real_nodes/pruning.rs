//! geth keeps the state of its last 128 blocks.

use super::scene::*;
use crate::harness::*;

#[track_caller]
fn mine_until_pruned(node: &EvmPeer) {
    let block = U256::from(node.head());
    node.mine(200);
    let reply = node.ask("eth_getBalance", json!([OPERATOR, block]));
    assert!(reply["error"].is_object(), "geth still has the state: {reply}");
}

#[test]
fn an_outcome_is_measured_when_it_is_mined_and_not_when_it_is_final() {
    let keys = format!("confirmations = 400\n{}", on(Engine::Revm));
    let granted = Granted::start(Geth::start(), &keys);
    let action = granted.commit(&granted.approve_and_swap());
    eventually("both legs to be mined", || {
        let action = granted.agent.refresh(&action);
        (action["outcome"]["legs"][1]["status"] == "mined").then_some(())
    });
    granted.wait_for_calls("eth_getBlockByNumber", 4);

    mine_until_pruned(&granted.node);
    granted.node.mine(200);
    let action = granted.complete_as_simulated(&action);
    let gained = granted.node.token_balance(granted.dex.bought, granted.me());
    assert!(mentions(&action["outcome"]["actual"], gained), "{action:#}");
}

#[test]
fn a_payment_whose_fee_was_raised_completes_after_a_long_pause() {
    let granted = Granted::start(by_hand(Fork::Osaka), &at_once_on(Engine::Revm));
    let payee = fresh_address();
    let action = granted.commit(&[Call::payment(payee, ether(1))]);
    let first = granted.pooled(1).remove(0);
    granted.mine_full_blocks(4);
    eventually("a raised fee", || (granted.pooled(1)[0]["hash"] != first["hash"]).then_some(()));

    granted.proxy.fail_after(0, Fault::Status(503));
    granted.node.mine(10);
    mine_until_pruned(&granted.node);
    granted.proxy.recover();

    let action = granted.agent.wait_for(&action, "completed");
    assert_eq!(action["outcome"]["verdict"], "unverified");
    assert_eq!(granted.node.balance(payee), ether(1));
}

#[test]
fn a_wallets_cancellation_is_found_in_blocks_whose_state_is_gone() {
    let node = by_hand(Fork::Osaka);
    let proxy = Proxy::to(&node.url);
    let evm = Engine::Revm.start_at(node, &proxy.url, "");
    let action = evm.commit(&[payment(1)]);
    let instead = evm.wallet.sign(&evm.node, &payment(2), 21_000);
    evm.api.report(&action, &submitted(&evm.send(&action))).ok();

    proxy.fail_after(0, Fault::Status(503));
    evm.node.mine_with(Some(&[instead]));
    mine_until_pruned(&evm.node);
    proxy.recover();

    assert_eq!(legs(&evm.api.wait_for(&action, "failed"))[0]["status"], "cancelled");
}
