//! A wallet's report is a claim, and the chain settles it.

use alloy_primitives::keccak256;

use crate::harness::*;

on_every_family!(
    an_unrelated_transaction_never_completes_an_action,
    an_older_equal_transaction_never_completes_an_action,
    a_transaction_that_settled_another_action_never_completes_a_second,
    one_transaction_reported_for_many_actions_at_once_completes_one,
    one_payment_never_completes_two_equal_legs,
    legs_that_landed_out_of_order_never_complete_an_action,
);

/// Posts a false claim. It is refused and changes nothing, or else the Action ends badly.
#[track_caller]
fn assert_never_completes(api: &Api, action: &Value, transactions: &[String]) {
    let reply = api.report(action, &submitted(transactions));
    if reply.status == 200 {
        assert_ne!(settled(api, action)["state"], "completed");
    } else {
        reply.refused("result_mismatch");
        assert_eq!(&api.refresh(action), action);
    }
}

/// The Action, once Lockgate has checked what was reported for it.
fn settled(api: &Api, action: &Value) -> Value {
    eventually("a verdict", || Some(api.refresh(action)).filter(|now| now["state"] != "submitted"))
}

fn an_unrelated_transaction_never_completes_an_action<F: Family>() {
    let chain = F::start("");
    let commit = || chain.api().commit_one(&chain.build(&chain.payment(5)));

    assert_never_completes(chain.api(), &commit(), &[chain.send_unrelated()]);
    assert_never_completes(chain.api(), &commit(), &[chain.pay_directly(4)]);
}

fn an_older_equal_transaction_never_completes_an_action<F: Family>() {
    let chain = F::start("");
    let older = chain.pay_directly(5);
    let action = chain.api().commit_one(&chain.build(&chain.payment(5)));

    assert_never_completes(chain.api(), &action, &[older]);
}

fn a_transaction_that_settled_another_action_never_completes_a_second<F: Family>() {
    let chain = F::start("");
    let (api, stranger) = (chain.api(), chain.stranger());
    let [first, second] = [(); 2].map(|()| api.commit_one(&chain.build(&chain.payment(5))));
    let strangers = stranger.commit_one(&stranger.build(&chain.payment(5)).ok());
    let sent = chain.send(&first);
    api.report(&first, &submitted(&sent)).ok();
    api.wait_for(&first, "completed");

    assert_never_completes(api, &second, &sent);
    assert_never_completes(&stranger, &strangers, &sent);
}

fn one_transaction_reported_for_many_actions_at_once_completes_one<F: Family>() {
    let chain = F::start("");
    let api = chain.api();
    let actions = [(); 8].map(|()| api.commit_one(&chain.build(&chain.payment(5))));
    let sent = submitted(&chain.send(&actions[0]));

    at_once(actions.len(), |index| api.report(&actions[index], &sent));

    let completed = actions.iter().filter(|action| settled(api, action)["state"] == "completed");
    assert_eq!(completed.count(), 1);
}

fn one_payment_never_completes_two_equal_legs<F: Family>() {
    let chain = F::start("");
    let action = chain.api().commit_one(&chain.build(&chain.two_payments(5, 5)));
    let once = chain.pay_directly(5);

    assert_never_completes(chain.api(), &action, &[once.clone(), once]);
}

fn legs_that_landed_out_of_order_never_complete_an_action<F: Family>() {
    let chain = F::start("");
    let action = chain.api().commit_one(&chain.build(&chain.two_payments(1, 2)));
    let (second, first) = (chain.pay_directly(2), chain.pay_directly(1));

    assert_never_completes(chain.api(), &action, &[first, second]);
}

#[test]
fn the_same_call_from_another_sender_never_completes_an_action() {
    let evm = Evm::dev();
    let (call, other) = (payment(5), Wallet::random());
    evm.node.set_balance(other.address, ether(1));
    let action = evm.commit(std::slice::from_ref(&call));

    assert_never_completes(&evm.api, &action, &[other.send(&evm.node, &call).to_string()]);
}

#[test]
fn a_hash_that_the_node_has_not_seen_is_followed_until_it_lands() {
    let evm = Evm::dev();
    let action = evm.commit(&[payment(5)]);
    let signed = evm.wallet.sign_leg(&evm.node, &action["request"]["transactions"][0]);

    let reported = evm.api.report(&action, &submitted(&[keccak256(&signed)])).ok();
    assert_eq!(reported["action"]["state"], "submitted");

    broadcast(&evm.node, &signed);
    evm.api.wait_for(&action, "completed");
}

#[test]
fn an_unseen_hash_that_lands_as_something_else_never_completes_an_action() {
    let evm = Evm::dev();
    let action = evm.commit(&[payment(5)]);
    let other = action["request"]["transactions"][0].with("/to", fresh_address());
    let signed = evm.wallet.sign_leg(&evm.node, &other);
    evm.api.report(&action, &submitted(&[keccak256(&signed)])).ok();

    broadcast(&evm.node, &signed);
    assert_ne!(settled(&evm.api, &action)["state"], "completed");
}

#[test]
fn a_transaction_that_reverts_fails_its_action() {
    let evm = Evm::dev();
    let shop = Shop::deploy(&evm.node);
    let action = evm.commit(&[shop.buy()]);
    shop.close(&evm.node);

    evm.api.report(&action, &submitted(&evm.send(&action))).ok();
    evm.api.wait_for(&action, "failed");
}

#[test]
fn a_batch_whose_second_leg_was_declined_is_not_completed() {
    let evm = Evm::dev();
    let action = evm.commit(&[payment(1), payment(2)]);
    let first = evm.wallet.send_leg(&evm.node, &action["request"]["transactions"][0]);
    let legs = json!([sent_leg(1, first), { "id": "leg_2", "status": "rejected", "reason": "No" }]);

    evm.api.report(&action, &json!({ "status": "submitted", "legs": legs })).ok();
    evm.api.wait_for(&action, "failed");
}

#[test]
fn a_result_that_does_not_fit_the_request_changes_nothing() {
    let evm = Evm::dev();
    let action = evm.commit(&[payment(1)]);
    let hash = B256::repeat_byte(7);

    for result in [
        json!({ "status": "signed", "outputs": [{ "id": "payload_1", "signature": "0x00" }] }),
        json!({ "status": "submitted", "legs": [] }),
        json!({ "status": "submitted", "legs": [sent_leg(2, hash)] }),
        json!({ "status": "submitted", "legs": [sent_leg(1, hash), sent_leg(1, B256::ZERO)] }),
        json!({ "status": "submitted", "legs": [sent_leg(1, "0x1234")] }),
        json!({ "status": "submitted", "legs": [{ "id": "leg_1", "status": "submitted" }] }),
        json!({ "status": "completed" }),
    ] {
        let reply = evm.api.report(&action, &result);
        let refused = reply.is_refusal("result_mismatch") || reply.is_refusal("invalid_request");
        assert!(refused, "{result}: {reply:?}");
        assert_eq!(evm.api.refresh(&action), action);
    }
    evm.complete(&action);
}
