//! A Solana transaction is signed once, and is over only when it has landed or provably expired.

use super::{nodes::*, scene::*};
use crate::harness::{solana::*, *};

const UNIT: u64 = SvmNode::UNIT;

fn final_height(node: &SvmNode) -> u64 {
    node.surfpool.rpc("getBlockHeight", json!([{ "commitment": "finalized" }])).integer()
}

#[test]
fn a_transaction_whose_status_is_hidden_is_sent_again_unchanged_and_lands_once() {
    let hosted = Hosted::<SvmNode>::granted(100);
    let sendings = hosted.sendings_are(Fate::Served);
    hosted.proxy.rewrite(|call, reply| match call["method"].text() {
        "getSignatureStatuses" => reply["result"]["value"] = json!([null]),
        "getTransaction" => reply["result"] = Value::Null,
        _ => {}
    });
    let action = hosted.pay(10);

    sendings.wait_for(2);
    assert_eq!(hosted.agent.refresh(&action)["state"], "submitted");
    hosted.proxy.recover();

    hosted.complete(&action);
    assert_eq!(sendings.distinct(), 1);
    hosted.assert_paid(10, 1);
}

#[test]
fn a_transaction_is_over_only_when_the_finalized_height_has_passed_its_last_valid_one() {
    let hosted = Hosted::<SvmNode>::granted(100);
    let sendings = hosted.sendings_are(Fate::RequestLost);
    let action = hosted.pay(10);
    sendings.wait_for(1);
    let latest =
        hosted.node.surfpool.rpc("getLatestBlockhash", json!([{ "commitment": "confirmed" }]));
    let (last, left) = (latest["value"]["lastValidBlockHeight"].integer(), hosted.left());

    // The chain goes on, while the node says that finality has stopped at the last valid height.
    hosted.proxy.rewrite(move |call, reply| {
        if call["method"] == "getEpochInfo" && call["params"][0]["commitment"] == "finalized" {
            reply["result"]["blockHeight"] = json!(last);
        }
    });
    while final_height(&hosted.node) <= last {
        hosted.node.surfpool.advance();
    }
    hosted.agent.assert_stays(&action, "submitted");
    assert_eq!(hosted.left(), left);

    hosted.proxy.rewrite(|_, _| ());
    assert_eq!(statuses(&hosted.agent.wait_for(&action, "failed")), ["cancelled"]);
    assert_eq!((sendings.distinct(), hosted.left()), (1, U256::from(100 * UNIT)));
    hosted.proxy.recover();
    hosted.complete(&hosted.pay(20));
    hosted.assert_paid(20, 1);
}

#[test]
fn two_equal_transfers_at_once_both_land() {
    let hosted = Hosted::<SvmNode>::granted(100);
    // With the caller's own compute limit, nothing but the blockhash can tell the two apart.
    let body = hosted.node.payment(10 * UNIT).with("/instructions/0/compute_units", 5000);
    let builds = [hosted.build_now(&body), hosted.build_now(&body)];

    for action in at_once(2, |index| hosted.agent.commit_one(&builds[index])) {
        hosted.complete(&action);
    }

    hosted.assert_paid(20, 2);
}

#[test]
fn an_equal_transfer_under_the_same_blockhash_waits_for_another() {
    let mut hosted = Hosted::<SvmNode>::granted(100);
    let latest =
        hosted.node.surfpool.rpc("getLatestBlockhash", json!([{ "commitment": "confirmed" }]));
    hosted.proxy.rewrite(move |call, reply| {
        if call["method"] == "getLatestBlockhash" {
            reply["result"]["value"] = latest["value"].clone();
        }
    });
    let body = hosted.node.payment(10 * UNIT).with("/instructions/0/compute_units", 5000);
    hosted.complete(&hosted.agent.commit_one(&hosted.build_now(&body)));
    // Only the store now knows of the first.
    hosted.restart();

    let second = hosted.agent.commit_one(&hosted.build_now(&body));
    hosted.agent.assert_stays(&second, "pending");
    hosted.proxy.recover();

    hosted.complete(&second);
    hosted.assert_paid(20, 2);
}

#[test]
fn transactions_that_the_key_holder_signed_are_sent_by_the_server_in_order() {
    let hosted = Hosted::<SvmNode>::start();
    hosted.set_mode("manual");
    let body = instruction_lane(&[&[hosted.node.pay(UNIT)], &[hosted.node.pay(2 * UNIT)]])
        .with("/instructions/0/broadcaster", "hosted")
        .with("/instructions/1/broadcaster", "hosted");
    let action = hosted.agent.commit_one(&hosted.build_now(&body));

    let output = |(number, payload): (u64, &Value)| {
        let signed =
            sign(from_base64(payload["transaction_base64"].text()), &hosted.node.wallet.key);
        json!({ "id": format!("payload_{number}"), "signedTransactionBase64": to_base64(&signed) })
    };
    let outputs = Value::from_iter((1..).zip(action["request"]["payloads"].items()).map(output));
    hosted.agent.report(&action, &json!({ "status": "signed", "outputs": outputs })).ok();

    assert_eq!(statuses(&hosted.complete(&action)), ["succeeded", "succeeded"]);
    hosted.assert_paid(3, 2);
}
