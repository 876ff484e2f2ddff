//! An Action completes only at the configured depth.

use crate::harness::*;

#[test]
fn an_action_completes_at_its_last_legs_third_block() {
    let evm = Evm::needing_three_confirmations();
    let action = evm.commit(&[payment(1), payment(2)]);
    evm.api.report(&action, &submitted(&evm.send(&action))).ok();

    evm.node.mine(1);
    evm.api.assert_stays(&action, "submitted");

    evm.node.mine(1);
    evm.api.wait_for(&action, "completed");
}

#[test]
fn a_transaction_dropped_by_a_reorganisation_is_waited_for_again() {
    let evm = Evm::needing_three_confirmations();
    let action = evm.commit(&[payment(1)]);
    let signed = evm.wallet.sign_leg(&evm.node, &action["request"]["transactions"][0]);
    let before = evm.node.rpc("evm_snapshot", json!([]));
    evm.api.report(&action, &submitted(&[broadcast(&evm.node, &signed)])).ok();

    evm.node.rpc("evm_revert", json!([before]));
    evm.node.mine(5);
    evm.api.assert_stays(&action, "submitted");

    broadcast(&evm.node, &signed);
    evm.node.mine(2);
    evm.api.wait_for(&action, "completed");
}
