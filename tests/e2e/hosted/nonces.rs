//! EVM nonces, with many in flight, with the key in use elsewhere, and through reorganisations.

use super::{nodes::*, scene::*};
use crate::harness::*;

const UNIT: u64 = EvmNode::UNIT;

#[test]
fn sixteen_payments_wait_in_the_pool_in_the_order_of_their_commits() {
    let hosted = Hosted::<EvmNode>::granted(1000);
    hosted.node.anvil.pause_mining();
    let actions: Vec<_> = (1..=20).map(|units| hosted.pay(units)).collect();

    hosted.node.wait_for_pool(16);
    hosted.agent.assert_stays(&actions[16], "pending");
    for (nonce, tx) in (0..).zip(hosted.node.wait_for_pool(16)) {
        assert_eq!(tx["nonce"].amount(), U256::from(nonce));
        assert_eq!(tx["value"].amount(), U256::from((nonce + 1) * UNIT));
    }

    hosted.node.anvil.mine(1);
    hosted.node.wait_for_pool(4);
    hosted.node.anvil.mine(1);
    for action in &actions {
        assert_eq!(hosted.complete(action)["outcome"]["verdict"], "as_simulated");
    }
    hosted.assert_paid(210, 20);
}

#[test]
fn a_payment_whose_nonce_is_used_elsewhere_ends_in_doubt_and_the_next_goes_on() {
    let hosted = Hosted::<EvmNode>::granted(100);
    let sendings = hosted.sendings_are(Fate::Swallowed);
    let (first, second) = (hosted.pay(10), hosted.pay(20));
    eventually("both to be signed", || (sendings.distinct() == 2).then_some(()));

    let foreign = hosted.same_key().send(&hosted.node.anvil, &payment(1));
    hosted.proxy.recover();

    let first = hosted.agent.wait_for(&first, "failed");
    assert_eq!(first["outcome"]["funds"], "unknown");
    assert_eq!(legs(&first)[0]["transactionId"], json!(foreign));
    hosted.complete(&second);
    hosted.assert_paid(20, 2);
}

#[test]
fn a_transaction_sent_elsewhere_with_the_same_key_is_waited_for_and_not_replaced() {
    let hosted = Hosted::<EvmNode>::granted(100);
    hosted.node.anvil.pause_mining();
    let foreign = hosted.same_key().send(&hosted.node.anvil, &payment(1));
    let action = hosted.pay(10);

    hosted.agent.assert_stays(&action, "pending");
    hosted.node.resume_mining();

    hosted.complete(&action);
    assert_eq!(hosted.node.anvil.receipt(foreign)["status"], "0x1");
    hosted.assert_paid(10, 2);
}

#[test]
fn a_payment_under_a_nonce_that_came_free_after_its_commit_is_known_as_ours() {
    let hosted = Hosted::<EvmNode>::granted(100);
    let anvil = &hosted.node.anvil;
    let before = anvil.rpc("evm_snapshot", json!([]));
    hosted.same_key().send(anvil, &payment(1));
    anvil.pause_mining();
    let foreign = hosted.same_key().send(anvil, &payment(2));
    let action = hosted.pay(10);

    hosted.proxy.fail_after(0, Fault::Status(503));
    anvil.rpc("anvil_dropTransaction", json!([foreign]));
    anvil.rpc("evm_revert", json!([before]));
    hosted.node.resume_mining();
    hosted.proxy.recover();

    hosted.complete(&action);
    hosted.assert_paid(10, 1);
}

/// A second anvil holds the key, as a remote signer.
fn needing_three_confirmations() -> (Hosted<EvmNode>, EvmPeer) {
    let (anvil, signer) = (Anvil::start(), Anvil::with(&["--mnemonic-random"]));
    let (proxy, me) = (Proxy::to(&anvil.url), signer.rpc("eth_accounts", json!([]))[0].address());
    let home = Home::configured(&format!(
        "{}confirmations = 3\n[[signer]]\nkind = \"remote\"\nurl = {:?}\naddress = \"{me}\"\n",
        evm_chain(anvil.chain_id, &[&proxy.url]),
        signer.url,
    ));
    let owner = owner_token(&home, &me.to_string());
    let hosted = Hosted::new((EvmNode::funding(anvil, me), proxy, home.serve(), owner));
    hosted.grant(&hosted.terms(200));
    (hosted, signer)
}

#[track_caller]
fn wait_for_legs(hosted: &Hosted<EvmNode>, action: &Value, expected: &[&str]) -> Value {
    let fits = |action: &Value| action["outcome"].is_object() && statuses(action) == expected;
    eventually(&format!("{expected:?}"), || Some(hosted.agent.refresh(action)).filter(fits))
}

#[test]
fn a_payment_undone_before_its_confirmations_is_sent_again_unchanged() {
    let (hosted, _signer) = needing_three_confirmations();
    let anvil = &hosted.node.anvil;
    let before = anvil.rpc("evm_snapshot", json!([]));
    let action = hosted.pay(10);
    let (mined, left) = (wait_for_legs(&hosted, &action, &["mined"]), hosted.left());

    hosted.sendings_are(Fate::RequestLost);
    anvil.rpc("evm_revert", json!([before]));
    anvil.mine(5);
    wait_for_legs(&hosted, &action, &["submitted"]);
    hosted.assert_paid(0, 0);
    assert_eq!(hosted.left(), left);

    hosted.proxy.recover();
    wait_for_legs(&hosted, &action, &["mined"]);
    anvil.mine(2);
    let action = hosted.complete(&action);
    assert_eq!(legs(&action)[0]["transactionId"], legs(&mined)[0]["transactionId"]);
    hosted.assert_paid(10, 1);
}

#[test]
fn a_payment_keeps_its_nonce_until_the_transaction_that_took_it_is_final() {
    let (hosted, signer) = needing_three_confirmations();
    let EvmNode { anvil, me, .. } = &hosted.node;
    let sendings = hosted.sendings_are(Fate::RequestLost);
    let action = hosted.pay(10);
    sendings.wait_for(1);
    let before = anvil.rpc("evm_snapshot", json!([]));

    let foreign = json!({
        "from": me, "to": fresh_address(), "nonce": "0x0", "gas": "0x5208", "gasPrice": "0xffffffff",
    });
    broadcast(anvil, &signer.rpc("eth_signTransaction", json!([foreign])).text().parse().unwrap());
    anvil.mine(1);
    hosted.agent.assert_stays(&action, "submitted");
    anvil.rpc("evm_revert", json!([before]));
    assert_eq!(sendings.distinct(), 1);
    hosted.proxy.recover();

    wait_for_legs(&hosted, &action, &["mined"]);
    anvil.mine(2);
    hosted.complete(&action);
    hosted.assert_paid(10, 1);
}

#[test]
fn a_signed_second_leg_leaves_no_gap_when_a_reorganisation_makes_the_first_revert() {
    let (hosted, _signer) = needing_three_confirmations();
    let (anvil, shop) = (&hosted.node.anvil, Shop::deploy(&hosted.node.anvil));
    let before = anvil.rpc("evm_snapshot", json!([]));
    let build = hosted.build(&batch(&[shop.buy(), hosted.node.pay(10 * UNIT)]));
    hosted.grant(&calling(&hosted.terms(200), &build));
    let action = hosted.agent.commit_one(&build);
    wait_for_legs(&hosted, &action, &["mined", "mined"]);

    hosted.proxy.fail_after(0, Fault::Status(503));
    anvil.rpc("evm_revert", json!([before]));
    shop.close(anvil);
    let sendings = Sendings::default();
    hosted.proxy.recover();
    // Only the first leg gets through at first.
    let noted = sendings.clone();
    hosted.proxy.meddle(move |calls| match noted.note::<EvmNode>(calls) && noted.count() > 1 {
        true => Fate::RequestLost,
        false => Fate::Served,
    });
    wait_for_legs(&hosted, &action, &["mined", "submitted"]);
    sendings.wait_for(sendings.count() + 3);
    hosted.proxy.recover();

    wait_for_legs(&hosted, &action, &["mined", "mined"]);
    anvil.mine(2);
    assert_eq!(statuses(&hosted.agent.wait_for(&action, "failed")), ["failed", "succeeded"]);
    hosted.assert_paid(10, 2);
}

#[test]
fn a_reorganisation_that_mends_the_first_leg_does_not_sign_a_revoked_tokens_second() {
    let (hosted, _signer) = needing_three_confirmations();
    let (anvil, shop) = (&hosted.node.anvil, Shop::deploy(&hosted.node.anvil));
    let build = hosted.build(&batch(&[shop.buy(), hosted.node.pay(10 * UNIT)]));
    hosted.grant(&calling(&hosted.terms(200), &build));
    let sendings = hosted.sendings_are(Fate::RequestLost);
    let action = hosted.agent.commit_one(&build);
    sendings.wait_for(1);
    let while_open = anvil.rpc("evm_snapshot", json!([]));
    shop.close(anvil);
    hosted.proxy.recover();
    wait_for_legs(&hosted, &action, &["mined", "waiting"]);

    let agent = hosted.agent.get("/v1/me").ok()["id"].take();
    let revoked = hosted.owner.delete(&format!("/v1/tokens/{}", agent.text())).ok();
    assert_eq!(revoked["endedActions"], json!([action["id"]]));
    anvil.rpc("evm_revert", json!([while_open]));

    let ended = eventually("the Action to end", || {
        anvil.mine(1);
        Some(hosted.owner.refresh(&action)).filter(|action| action["state"] == "failed")
    });
    assert_eq!(statuses(&ended), ["succeeded", "not_sent"]);
    hosted.assert_paid(0, 1);
}

#[test]
fn a_node_that_lags_does_not_make_one_payment_pass_for_an_equal_one() {
    pay_ten_under_the_nonce_of_a_payment_of(10);
}

#[test]
fn a_node_that_lags_does_not_make_one_payment_pass_for_an_edit_of_another() {
    pay_ten_under_the_nonce_of_a_payment_of(7);
}

fn pay_ten_under_the_nonce_of_a_payment_of(earlier: u64) {
    let hosted = Hosted::<EvmNode>::granted(100);
    hosted.complete(&hosted.pay(earlier));
    hosted.proxy.rewrite(|call, reply| {
        if call["method"] == "eth_getTransactionCount" {
            reply["result"] = json!("0x0");
        }
    });
    let sendings = hosted.sendings_are(Fate::Served);
    let action = hosted.pay(10);
    sendings.wait_for(1);

    hosted.proxy.recover();

    let leg = legs(&hosted.complete(&action))[0].clone();
    assert_eq!((leg["attempts"].items().len(), &leg["attempts"][1]), (2, &leg["transactionId"]));
    hosted.assert_paid(earlier + 10, 2);
}

#[test]
fn two_replicas_share_the_nonces_of_one_wallet() {
    let hosted = Hosted::<EvmNode>::granted(100);
    let home = Home::empty();
    std::os::unix::fs::symlink(hosted.server.home.data_dir(), home.data_dir()).unwrap();
    let replica = home.dev(&format!("--evm-rpc {}", hosted.proxy.url));
    let clients = [hosted.agent.clone(), replica.api("evm", &hosted.agent.token)];
    let builds = hosted.payments(20, 1);

    let actions = at_once(40, |index| clients[index % 2].commit_one(&builds[index / 2]));

    for action in &actions {
        hosted.complete(action);
    }
    hosted.assert_paid(20, 20);
}
