//! A wallet speeds a transaction up or cancels it, and the chain reorganises.

use crate::harness::*;

/// An Action whose one leg was reported and waits in the pool, under the wallet's first nonce.
fn stuck(evm: &Evm, call: &Call) -> Value {
    let action = evm.commit(std::slice::from_ref(call));
    evm.node.pause_mining();
    evm.api.report(&action, &submitted(&evm.send(&action))).ok();
    action
}

#[track_caller]
fn wait_for_leg(evm: &Evm, action: &Value, field: &str, value: Value) {
    eventually(&format!("a leg whose {field} is {value}"), || {
        (evm.api.refresh(action)["outcome"]["legs"][0][field] == value).then_some(())
    });
}

#[track_caller]
fn assert_completed_by(evm: &Evm, action: &Value, hash: B256) {
    let outcome = &evm.api.wait_for(action, "completed")["outcome"];
    assert_eq!(outcome["legs"][0]["transactionId"], json!(hash));
    assert_eq!(outcome["verdict"], "as_simulated", "{outcome:#}");
}

#[test]
fn a_speed_up_is_followed_without_a_new_report_even_across_a_restart() {
    let (mut evm, pay) = (Evm::dev(), payment(5));
    let action = stuck(&evm, &pay);
    evm.node.rpc("anvil_dropAllTransactions", json!([]));
    evm.node.mine(4);
    let faster = evm.wallet.replace_first(&evm.node, &pay);
    evm.restart();
    evm.node.mine(9);

    assert_completed_by(&evm, &action, faster);
}

#[test]
fn a_reported_speed_up_completes_its_action_and_no_other() {
    let (evm, pay) = (Evm::dev(), payment(5));
    let twin = evm.commit(std::slice::from_ref(&pay));
    let action = stuck(&evm, &pay);
    let faster = evm.wallet.replace_first(&evm.node, &pay);
    evm.api.report_on_latest(&action, &submitted(&[faster])).ok();
    evm.node.mine(1);

    assert_completed_by(&evm, &action, faster);
    evm.api.report(&twin, &submitted(&[faster])).refused("result_mismatch");
}

#[test]
fn a_cancellation_or_a_replacement_for_another_amount_fails_the_action() {
    for is_cancellation in [true, false] {
        let (evm, pay) = (Evm::dev(), payment(5));
        let action = stuck(&evm, &pay);
        let (to, value) = if is_cancellation { (evm.me(), 0) } else { (pay.to, 4) };
        let other = evm.wallet.replace_first(&evm.node, &Call::payment(to, U256::from(value)));
        evm.api.report_on_latest(&action, &submitted(&[other])).refused("result_mismatch");
        evm.node.mine(1);

        let outcome = &evm.api.wait_for(&action, "failed")["outcome"];
        assert_eq!(outcome["legs"][0]["status"], "cancelled");
        assert_eq!(outcome["funds"], if is_cancellation { "not_moved" } else { "unknown" });
    }
}

#[test]
fn a_cancellation_that_is_reorganised_away_does_not_end_the_action() {
    let (evm, pay) = (Evm::needing_three_confirmations(), payment(5));
    let action = stuck(&evm, &pay);
    let before = evm.node.rpc("evm_snapshot", json!([]));
    let cancellation = evm.wallet.replace_first(&evm.node, &Call::payment(evm.me(), U256::ZERO));
    evm.node.mine(2);
    wait_for_leg(&evm, &action, "transactionId", json!(cancellation));

    evm.node.rpc("evm_revert", json!([before]));
    evm.node.rpc("anvil_dropAllTransactions", json!([]));
    let faster = evm.wallet.replace_first(&evm.node, &pay);
    evm.node.mine(3);
    assert_completed_by(&evm, &action, faster);
}

#[test]
fn a_mined_leg_goes_back_to_waiting_and_its_confirmations_start_again() {
    let (evm, pay) = (Evm::needing_three_confirmations(), payment(5));
    let action = stuck(&evm, &pay);
    let before = evm.node.rpc("evm_snapshot", json!([]));
    evm.node.mine(2);
    wait_for_leg(&evm, &action, "status", json!("mined"));

    evm.node.rpc("evm_revert", json!([before]));
    evm.node.rpc("anvil_dropAllTransactions", json!([]));
    evm.node.mine(5);
    wait_for_leg(&evm, &action, "status", json!("submitted"));

    let again = evm.wallet.replace_first(&evm.node, &pay);
    evm.node.mine(2);
    wait_for_leg(&evm, &action, "status", json!("mined"));
    evm.node.mine(1);
    assert_completed_by(&evm, &action, again);
}

#[test]
fn without_tracing_the_outcome_is_measured_over_the_block() {
    let (evm, proxy) = Evm::proxied();
    proxy.hide("debug_");
    let shop = Shop::deploy(&evm.node);
    let [honest, cheated] = [(); 2].map(|()| evm.commit(&[shop.buy()]));

    let outcome = &evm.complete(&honest)["outcome"];
    assert_eq!(outcome["verdict"], "as_simulated", "{outcome:#}");
    let mut actual = outcome["actual"]["balanceChanges"].items().iter();
    let goods = actual.find(|change| change["direction"] == "in").unwrap();
    assert_eq!(goods["amount"].amount(), evm.node.token_balance(shop.goods, evm.me()));

    shop.stop_delivering(&evm.node);
    assert_eq!(evm.complete(&cheated)["outcome"]["verdict"], "differs");
}

#[test]
fn without_tracing_only_receipts_tell_a_leg_from_the_wallets_other_transaction_in_its_block() {
    let (evm, proxy) = Evm::proxied();
    for (hidden, verdict) in [("debug_", "as_simulated"), ("eth_getBlockReceipts", "unverified")] {
        proxy.hide(hidden);
        let action = stuck(&evm, &payment(5));
        evm.wallet.send(&evm.node, &payment(7));
        evm.node.mine(1);

        assert_eq!(evm.api.wait_for(&action, "completed")["outcome"]["verdict"], verdict);
    }
}

#[test]
fn a_leg_may_take_the_place_of_a_transaction_that_was_stuck_before_the_commit() {
    let (evm, pay) = (Evm::dev(), payment(5));
    evm.node.pause_mining();
    evm.wallet.send(&evm.node, &payment(1));
    let action = evm.commit(std::slice::from_ref(&pay));
    let leg = evm.wallet.replace_first(&evm.node, &pay);
    evm.node.mine(1);
    evm.api.report(&action, &submitted(&[leg])).ok();

    assert_completed_by(&evm, &action, leg);
}

#[test]
fn an_equal_transaction_that_was_in_the_pool_before_the_commit_is_not_the_leg() {
    let (evm, pay) = (Evm::dev(), payment(5));
    evm.node.pause_mining();
    let earlier = evm.wallet.send(&evm.node, &pay);
    let action = evm.commit(&[pay]);
    evm.node.mine(1);

    evm.api.report(&action, &submitted(&[earlier])).refused("result_mismatch");
}

#[test]
fn one_transaction_does_not_settle_two_equal_legs_by_replacing_the_first() {
    let (evm, pay) = (Evm::dev(), payment(7));
    let action = evm.commit(&[pay.clone(), pay.clone()]);
    evm.node.pause_mining();
    let first = evm.wallet.send_leg(&evm.node, &action["request"]["transactions"][0]);
    evm.api.report(&action, &submitted(&[first])).ok();
    let second = evm.wallet.replace_first(&evm.node, &pay);
    evm.api.report_on_latest(&action, &submitted(&[first, second])).ok();
    evm.node.mine(1);

    let legs = &evm.api.wait_for(&action, "failed")["outcome"]["legs"];
    assert_eq!([&legs[0]["status"], &legs[1]["status"]], ["cancelled", "succeeded"]);
    assert_eq!(evm.node.balance(pay.to), U256::from(7));
}

#[test]
fn the_leg_that_a_repeated_commit_offers_may_be_reported_by_its_place_there() {
    for is_mining in [true, false] {
        let (evm, pay) = (Evm::dev(), payment(7));
        let build = evm.build(&[pay.clone(), pay.clone()]);
        let action = evm.commit_build(&build);
        evm.node.rpc("evm_setAutomine", json!([is_mining]));
        let first = evm.wallet.send_leg(&evm.node, &action["request"]["transactions"][0]);
        evm.api.report(&action, &submitted(&[first])).ok();

        let rest = evm.wallet.execute(&evm.node, &evm.api.commit(&build).ok()["requests"][0]);
        evm.api.report_on_latest(&action, &submitted(&rest)).ok();
        assert_eq!(evm.api.commit(&build).ok()["requests"], json!([]));
        evm.node.mine(1);
        evm.api.wait_for(&action, "completed");
        assert_eq!(evm.node.balance(pay.to), U256::from(14));
    }
}

#[test]
fn nothing_is_offered_once_a_leg_has_overtaken_another_or_the_wallet_is_locked() {
    let evm = Evm::serve("");
    let (overtaken, locked) = (evm.build(&[payment(1), payment(2)]), evm.build(&[payment(3)]));
    let action = evm.commit_build(&overtaken);
    let second = evm.wallet.send_leg(&evm.node, &action["request"]["transactions"][1]);
    evm.api.report(&action, &json!({ "status": "submitted", "legs": [sent_leg(2, second)] })).ok();
    assert_eq!(evm.api.commit(&overtaken).ok()["requests"], json!([]));

    assert_eq!(evm.api.commit(&locked).ok()["requests"].items().len(), 1);
    let account = evm.server.home.json("account list")[0]["name"].clone();
    evm.server.home.json(&format!(
        "wallet link --account {} --mode denied {}",
        account.text(),
        evm.me()
    ));
    assert_eq!(evm.api.commit(&locked).ok()["requests"], json!([]));
}
