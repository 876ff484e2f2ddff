//! Following a transaction to its commitment, on a node whose clock the test stops and starts.

use super::*;

fn serve(commitment: &str) -> Svm {
    let node = Surfpool::with(&["100"]);
    let home = Home::configured(&format!(
        "[[svm]]\ncluster = \"localnet\"\nrpc = {:?}\n{commitment}",
        node.url
    ));
    Svm::serve_from(node, home)
}

/// Sends a leg and returns without waiting for a block.
fn submit(svm: &Svm, leg: &Value) -> String {
    let signed = to_base64(&svm.wallet.sign_leg(leg));
    let options = json!({ "encoding": "base64", "skipPreflight": true });
    svm.node.rpc("sendTransaction", json!([signed, options])).text().to_owned()
}

fn status(svm: &Svm, signature: &str) -> Value {
    svm.node.rpc("getSignatureStatuses", json!([[signature]]))["value"][0].take()
}

fn wait_until_confirmed(svm: &Svm, signature: &str) {
    let is_confirmed = || status(svm, signature)["confirmationStatus"] == "confirmed";
    eventually("a confirmation", || is_confirmed().then_some(()));
}

fn assert_waits_for_finalized(svm: &Svm, asked: Option<&str>) {
    let body = instruction_lane(&[&[native::transfer(svm.me(), fresh_key(), SOL)]]);
    let build = svm.api.build(&body.with("/instructions/0/commitment", asked)).ok();
    let action = svm.api.commit_one(&build);
    let signature = submit(svm, leg(&action, 0));
    wait_until_confirmed(svm, &signature);
    svm.node.rpc("surfnet_pauseClock", json!([]));

    let reported = svm.api.report(&action, &submitted(&[&signature])).ok();
    assert_eq!(reported["action"]["outcome"]["legs"][0]["status"], "mined", "{reported:#}");
    svm.api.assert_stays(&action, "submitted");

    svm.node.rpc("surfnet_resumeClock", json!([]));
    svm.api.wait_for(&action, "completed");
    assert_eq!(status(svm, &signature)["confirmationStatus"], "finalized");
}

#[test]
fn an_action_waits_for_finalized_by_default_whatever_the_caller_asks() {
    assert_waits_for_finalized(&serve(""), Some("processed"));
}

#[test]
fn a_caller_can_ask_for_more_than_the_servers_commitment() {
    assert_waits_for_finalized(&serve("commitment = \"confirmed\""), Some("finalized"));
}

#[test]
fn legs_in_one_slot_must_be_in_order_too() {
    let svm = serve("commitment = \"confirmed\"");
    for (order, state) in [([0, 1], "completed"), ([1, 0], "failed")] {
        let [first, second] = [(); 2].map(|()| [native::transfer(svm.me(), fresh_key(), SOL)]);
        let build = svm.api.build(&instruction_lane(&[&first, &second])).ok();
        let action = svm.api.commit_one(&build);
        svm.node.rpc("surfnet_pauseClock", json!([]));
        let mut sent = [String::new(), String::new()];
        order.into_iter().for_each(|index| sent[index] = submit(&svm, leg(&action, index)));
        svm.node.rpc("surfnet_resumeClock", json!([]));
        wait_until_confirmed(&svm, &sent[0]);
        assert_eq!(status(&svm, &sent[0])["slot"], status(&svm, &sent[1])["slot"]);

        svm.api.report(&action, &submitted(&sent)).ok();
        svm.api.wait_for(&action, state);
    }
}
