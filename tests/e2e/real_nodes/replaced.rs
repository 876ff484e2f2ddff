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

/// A call that the server has signed, and that never reached the node.
fn lost(granted: &Granted, call: Call) -> Value {
    granted.proxy.meddle(|calls| {
        match calls.iter().any(|call| call["method"] == "eth_sendRawTransaction") {
            true => Fate::RequestLost,
            false => Fate::Served,
        }
    });
    granted.agent.wait_for(&granted.commit(&[call]), "submitted")
}

fn at_the_same_fee(granted: &Granted, call: &Call) -> B256 {
    granted.wallet.send(&granted.node, call)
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
fn a_payee_who_is_paid_by_hand_in_a_token_gets_no_coin_as_well() {
    let (granted, payee) = (granted(), fresh_address());
    let action = lost(&granted, Call::payment(payee, ether(1)));
    let in_a_token = call!(granted.dex.sold, "transfer(address,uint256)", payee, ether(1));
    assert_ends_with(&granted, &action, at_the_same_fee(&granted, &in_a_token), "unknown");
    assert_eq!(granted.node.balance(payee), U256::ZERO);
}

#[test]
fn a_payee_who_is_paid_by_hand_in_the_coin_gets_no_token_as_well() {
    let (granted, payee) = (granted(), fresh_address());
    let token = granted.dex.sold;
    let action = lost(&granted, call!(token, "transfer(address,uint256)", payee, ether(1)));
    let in_the_coin = Call::payment(payee, ether(1));
    assert_ends_with(&granted, &action, at_the_same_fee(&granted, &in_the_coin), "unknown");
    assert_eq!(granted.node.token_balance(token, payee), U256::ZERO);
}

#[test]
fn a_payment_to_another_at_the_same_fee_only_takes_the_nonce() {
    let (granted, payee) = (granted(), fresh_address());
    let action = lost(&granted, Call::payment(payee, ether(1)));
    at_the_same_fee(&granted, &payment(1));
    granted.node.mine(1);
    granted.proxy.recover();

    assert_eq!(legs(&granted.complete_as_simulated(&action))[0]["attempts"].items().len(), 2);
    assert_eq!(granted.node.balance(payee), ether(1));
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
