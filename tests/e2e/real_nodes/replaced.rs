//! The key's holder replaces a payment that the server sent, while its grant still stands.

use super::scene::*;
use crate::harness::*;

fn granted() -> Granted {
    Granted::start(by_hand(Fork::Osaka), &at_once_on(Engine::Revm))
}

/// Replaces the Action's transaction with `call`. That must then be all that the wallet ever sends.
#[track_caller]
fn assert_ends_by(granted: &Granted, action: &Value, call: &Call, funds: &str) {
    assert_ends_with(granted, action, granted.wallet.replace_first(&granted.node, call), funds);
}

#[track_caller]
fn assert_ends_with(granted: &Granted, action: &Value, hash: B256, funds: &str) {
    granted.node.mine(1);
    granted.proxy.recover();

    let ended = granted.mined_to_its_end(action);
    let ending = (&ended["state"], &ended["outcome"]["funds"], &legs(&ended)[0]["transactionId"]);
    assert_eq!(ending, (&json!("failed"), &json!(funds), &json!(hash)), "{ended:#}");
    let sent = granted.node.rpc("eth_getTransactionCount", json!([granted.me(), "pending"]));
    assert_eq!(sent, "0x1");
}

fn pooled_payment(granted: &Granted, payee: Address) -> Value {
    let action = granted.commit(&[Call::payment(payee, ether(1))]);
    granted.pooled(1);
    granted.wait_for_calls("eth_getTransactionReceipt", 2);
    action
}

#[test]
fn a_payment_with_another_amount_is_the_only_one() {
    let (granted, payee) = (granted(), fresh_address());
    let action = pooled_payment(&granted, payee);
    assert_ends_by(&granted, &action, &Call::payment(payee, ether(2)), "unknown");
    assert_eq!(granted.node.balance(payee), ether(2));
}

#[test]
fn a_payment_to_a_corrected_address_is_the_only_one() {
    let (granted, payee) = (granted(), fresh_address());
    let action = pooled_payment(&granted, payee);
    assert_ends_by(&granted, &action, &Call::payment(fresh_address(), ether(1)), "unknown");
    assert_eq!(granted.node.balance(payee), U256::ZERO);
}

#[test]
fn a_cancellation_holds_and_gives_the_budget_back() {
    let (granted, payee) = (granted(), fresh_address());
    let action = pooled_payment(&granted, payee);
    assert_ends_by(&granted, &action, &Call::payment(granted.me(), U256::ZERO), "not_moved");
    assert_eq!((granted.node.balance(payee), granted.left_of_coin()), (U256::ZERO, ether(50)));
}

#[test]
fn a_cancellation_that_waits_in_the_pool_is_not_outbid() {
    let (granted, payee) = (granted(), fresh_address());
    let action = pooled_payment(&granted, payee);
    let hash =
        granted.wallet.replace_first(&granted.node, &Call::payment(granted.me(), U256::ZERO));
    eventually("the node's refusal", || granted.agent.refresh(&action).get("sendFailure").cloned());

    granted.mine_full_blocks(4);
    let why =
        eventually("a reason", || granted.agent.refresh(&action).get("signerFailure").cloned());
    assert!(mentions(&why, "shows none of ours"), "{why}");

    assert_ends_with(&granted, &action, hash, "not_moved");
    assert_eq!(legs(&granted.agent.refresh(&action))[0].get("attempts"), None);
}

#[test]
fn a_correction_holds_though_the_server_never_saw_its_own_payment_in_the_pool() {
    let (granted, payee) = (granted(), fresh_address());
    granted.proxy.meddle(|calls| {
        match calls.iter().any(|call| call["method"] == "eth_getTransactionByHash") {
            true => Fate::RequestLost,
            false => Fate::Served,
        }
    });
    let action = granted.commit(&[Call::payment(payee, ether(1))]);
    granted.pooled(1);
    assert_ends_by(&granted, &action, &Call::payment(fresh_address(), ether(1)), "unknown");
    assert_eq!(granted.node.balance(payee), U256::ZERO);
}

#[test]
fn a_replacement_that_is_reported_for_an_action_of_its_own_is_the_only_payment() {
    for coins in [1, 2] {
        let (granted, payee) = (granted(), fresh_address());
        let action = pooled_payment(&granted, payee);
        let by_hand = Call::payment(payee, ether(coins));
        granted.set_mode("manual");
        let own = granted.commit(std::slice::from_ref(&by_hand));
        let hash = granted.wallet.replace_first(&granted.node, &by_hand);
        granted.agent.report(&own, &submitted(&[hash])).ok();
        granted.set_mode("auto");

        assert_ends_with(&granted, &action, hash, "unknown");
        granted.complete_as_simulated(&own);
        assert_eq!(granted.node.balance(payee), ether(coins));
    }
}
