//! EVM fees follow the base fee up to the cap that the commit reserved, and no further.

use super::{nodes::*, scene::*};
use crate::harness::*;

const GWEI: u64 = 1_000_000_000;

/// The next block has this base fee.
fn set_base_fee(node: &EvmNode, gwei: u64) {
    node.anvil.rpc("anvil_setNextBlockBaseFeePerGas", json!([U256::from(gwei * GWEI)]));
}

/// A payment that waits in the pool, signed at a base fee of 100 gwei. Also returns the fee cap that it reserved.
fn waiting_payment() -> (Hosted<EvmNode>, Value, Value, U256) {
    let hosted = Hosted::<EvmNode>::granted(100);
    hosted.node.anvil.pause_mining();
    set_base_fee(&hosted.node, 100);
    let action = hosted.pay(10);
    let sent = hosted.node.wait_for_pool(1).remove(0);
    let cap = U256::from(90 * EvmNode::UNIT) - hosted.left();
    (hosted, action, sent, cap)
}

fn wait_for_replacement(node: &EvmNode, sent: &Value) -> Value {
    eventually("a replacement", || node.pool().into_iter().find(|tx| tx["hash"] != sent["hash"]))
}

#[test]
fn a_jump_of_the_base_fee_is_met_within_the_cap_and_every_hash_is_kept() {
    let (hosted, action, first, cap) = waiting_payment();

    set_base_fee(&hosted.node, 170);
    let second = wait_for_replacement(&hosted.node, &first);
    hosted.node.anvil.mine(1);

    let action = hosted.complete(&action);
    assert_eq!(second["nonce"], first["nonce"]);
    assert!(second["maxFeePerGas"].amount() * second["gas"].amount() <= cap);
    assert_eq!(legs(&action)[0]["attempts"], json!([first["hash"], second["hash"]]));
    assert_eq!(legs(&action)[0]["transactionId"], second["hash"]);
    hosted.assert_paid(10, 1);
    assert_eq!(hosted.left(), ether(1) - (ether(100) - hosted.node.funds()));
}

#[test]
fn no_fee_is_raised_behind_a_gap_where_the_node_would_not_show_a_cancellation() {
    let hosted = Hosted::<EvmNode>::granted(100);
    set_base_fee(&hosted.node, 100);
    let sendings = hosted.sendings_are(Fate::Swallowed);
    let (first, second) = (hosted.pay(10), hosted.pay(20));
    eventually("both to be signed", || (sendings.distinct() == 2).then_some(()));

    set_base_fee(&hosted.node, 170);
    let attempts = |action| legs(&hosted.agent.refresh(action))[0].get("attempts").cloned();
    eventually("a higher fee for the first", || attempts(&first));
    sendings.wait_for(sendings.count() + 6);
    assert_eq!(attempts(&second), None);

    hosted.proxy.recover();
    hosted.complete(&first);
    hosted.complete(&second);
    hosted.assert_paid(30, 2);
}

#[test]
fn a_nonce_is_no_longer_called_stuck_once_it_is_mined_and_the_next_payment_waits_for_fees() {
    let (hosted, first, ..) = waiting_payment();
    set_base_fee(&hosted.node, 300);
    let reason = |action| hosted.agent.refresh(action).get("signerFailure").cloned();
    eventually("the first to be priced out", || reason(&first));
    let second = hosted.pay(20);
    assert!(mentions(&hosted.agent.waiting_for(&second, "stuck_nonce"), "nonce 0 is stuck"));

    // The server must not see the moment in which gas is cheap.
    hosted.proxy.meddle(|_| Fate::RequestLost);
    set_base_fee(&hosted.node, 100);
    hosted.node.anvil.mine(1);
    set_base_fee(&hosted.node, 3000);
    hosted.proxy.recover();

    hosted.complete(&first);
    hosted.agent.waiting_for(&second, "lower_fees");
    hosted.agent.assert_stays(&second, "pending");
}

#[test]
fn a_base_fee_past_the_cap_is_waited_out_with_the_budget_reserved() {
    let (hosted, action, first, _) = waiting_payment();
    let (sendings, left) = (hosted.sendings_are(Fate::Served), hosted.left());

    set_base_fee(&hosted.node, 300);
    hosted.node.anvil.mine(1);
    let says_why = || mentions(&hosted.agent.refresh(&action)["signerFailure"], "than the cap");
    eventually("a reason", || says_why().then_some(()));
    hosted.agent.assert_stays(&action, "submitted");
    assert_eq!(hosted.left(), left);
    hosted.assert_paid(0, 0);

    set_base_fee(&hosted.node, 100);
    hosted.node.resume_mining();
    assert_eq!(legs(&hosted.complete(&action))[0]["transactionId"], first["hash"]);
    assert!(sendings.distinct() <= 1);
    hosted.assert_paid(10, 1);
}

#[test]
fn the_first_version_may_land_in_place_of_its_replacement() {
    let (hosted, action, first, _) = waiting_payment();
    let sendings = hosted.sendings_are(Fate::RequestLost);
    set_base_fee(&hosted.node, 170);
    sendings.wait_for(1);

    set_base_fee(&hosted.node, 100);
    hosted.node.resume_mining();
    hosted.proxy.recover();

    let action = hosted.complete(&action);
    assert_eq!(legs(&action)[0]["transactionId"], first["hash"]);
    assert_eq!(legs(&action)[0]["attempts"].items().len(), 2);
    hosted.assert_paid(10, 1);
}

#[test]
fn an_earlier_version_is_sent_again_when_the_wallet_cannot_afford_the_latest() {
    let (hosted, action, first, _) = waiting_payment();
    set_base_fee(&hosted.node, 170);
    let second = wait_for_replacement(&hosted.node, &first);

    let most = first["maxFeePerGas"].amount() * first["gas"].amount() + first["value"].amount();
    hosted.node.anvil.rpc("anvil_setBalance", json!([hosted.node.me, most]));
    set_base_fee(&hosted.node, 100);
    hosted.node.anvil.rpc("anvil_dropTransaction", json!([second["hash"]]));
    hosted.node.resume_mining();

    assert_eq!(legs(&hosted.complete(&action))[0]["transactionId"], first["hash"]);
    hosted.assert_paid(10, 1);
}

#[test]
fn no_higher_fee_is_signed_for_a_locked_wallet() {
    let (hosted, action, first, _) = waiting_payment();
    hosted.set_mode("denied");

    set_base_fee(&hosted.node, 170);
    hosted.agent.assert_stays(&action, "submitted");

    assert_eq!(hosted.node.wait_for_pool(1)[0]["hash"], first["hash"]);
}

#[test]
fn no_higher_fee_is_signed_for_a_payment_that_would_now_fail() {
    let (hosted, action, first, _) = waiting_payment();
    hosted.node.anvil.rpc("anvil_setCode", json!([first["to"], "0x5f5ffd"]));
    set_base_fee(&hosted.node, 170);
    hosted.node.anvil.mine(1);
    set_base_fee(&hosted.node, 170);

    let told = eventually("a reason", || {
        hosted.agent.refresh(&action)["signerFailure"].as_str().map(str::to_owned)
    });
    assert!(told.starts_with("its fee is not raised"), "{told}");
    assert_eq!(legs(&hosted.agent.refresh(&action))[0]["transactionId"], first["hash"]);
}

#[test]
fn a_transaction_that_could_be_mined_is_underpriced_after_45_seconds() {
    use lockgate_core::{Chain, Timestamp, action::Leg, family::ChainFamily, svm::Base64};
    let (hosted, action, first, cap) = waiting_payment();
    let raw = hosted.node.anvil.rpc("eth_getRawTransactionByHash", json!([first["hash"]]));
    let bytes = Base64(raw.text().parse::<alloy_primitives::Bytes>().unwrap().to_vec());
    let leg: Leg = serde_json::from_value(json!({
        "call": { "evm": action["request"]["transactions"][0] },
        "expected": lockgate_core::evidence::Effects::default(), "expected_fee": "0", "fee_cap": cap.to_string(),
        "signed": [{ "id": first["hash"], "bytes": bytes, "at": 1000, "place": 0 }],
    }))
    .unwrap();

    let config = lockgate_evm::ChainConfig::new(31337, vec![hosted.node.anvil.url.clone()]);
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let evm = lockgate_evm::Evm::connect(vec![config]).await.unwrap();
        let key = evm.account_kind(Chain::Evm(31337), None).unwrap();
        let wallet = first["from"].text().parse().unwrap();
        for (now, is_due) in [(1044, false), (1045, true)] {
            assert_eq!(key.is_underpriced(wallet, &leg, Timestamp(now)).await, Ok(is_due));
        }
    });
}

#[test]
fn no_transaction_offers_more_than_one_coin_in_fees() {
    let hosted = Hosted::<EvmNode>::granted(1000);
    hosted.node.anvil.pause_mining();
    // A payment then costs 0.945 coins, and the usual room for a rise would make that 1.2.
    set_base_fee(&hosted.node, 45_000);
    let action = hosted.pay(10);

    let sent = hosted.node.wait_for_pool(1).remove(0);
    assert!(sent["maxFeePerGas"].amount() * sent["gas"].amount() <= ether(1), "{sent:#}");
    hosted.node.resume_mining();
    hosted.complete(&action);
}
