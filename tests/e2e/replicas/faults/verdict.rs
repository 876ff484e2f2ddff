//! What the clients were told and what the store holds, against what the chains show.

use super::{clients::Outcome, *};
use crate::replicas::scene::landed;

fn all_actions(api: &Api, wallet: &str) -> Vec<Value> {
    let path = format!("/v1/actions?wallet={wallet}");
    let pages = std::iter::successors(Some(api.get(&path).ok()), |page| {
        Some(api.get(&format!("{path}&cursor={}", page["nextCursor"].as_str()?)).ok())
    });
    pages.flat_map(|page| page["actions"].items().to_vec()).collect()
}

/// The Action has completed, by a transaction that the chain has in the block that it names. Returns the receipt.
#[track_caller]
fn receipt_of(node: &EvmPeer, action: &Value) -> Value {
    assert_eq!(action["state"], "completed", "{action:#}");
    let leg = &action["outcome"]["legs"][0];
    let receipt = node.rpc("eth_getTransactionReceipt", json!([leg["transactionId"]]));
    assert_eq!(receipt["status"], "0x1", "{action:#}");
    assert_eq!(receipt["blockNumber"].amount(), U256::from(leg["block"].integer()), "{action:#}");
    receipt
}

pub fn check(scene: &mut Scene, plan: &Plan, outcomes: &[Outcome], tally: &Tally) {
    let Plan { ref wallet, budget, funds, .. } = *plan;
    scene.wallet.clone_from(wallet);
    let actions = all_actions(&scene.agent, &scene.wallet);
    let (mut paid, mut refused) = (0, 0);
    for outcome in outcomes.iter().filter(|outcome| outcome.wallet == *wallet) {
        let own = Vec::from_iter(actions.iter().filter(|one| one["digest"] == outcome.digest));
        assert!(own.len() <= 1, "a Build has two Actions: {own:#?}");
        let owed = scene.coins(own.len() as u64);
        assert_eq!(scene.balance(&outcome.payee), owed, "a payee has the wrong amount: {own:#?}");
        let is_found = |id: &Value| own.iter().any(|action| action["id"] == *id);
        assert!(outcome.acknowledged.iter().all(is_found), "an acknowledged commit is lost");
        refused += usize::from(outcome.was_refused);
        let Some(action) = own.first() else { continue };

        assert!(!outcome.was_refused, "a refused Build ran: {action:#}");
        assert_eq!(action["state"], "completed", "{action:#}");
        match &scene.side {
            Side::Evm(node, _) => {
                assert_eq!(receipt_of(node, action)["to"].address().to_string(), outcome.payee);
            }
            Side::Svm(node, _) => {
                let receipt = node.receipt(action["outcome"]["legs"][0]["transactionId"].text());
                assert!(receipt["err"].is_null(), "{receipt:#}");
            }
        }
        tally.add("payments that were never acknowledged", outcome.acknowledged.is_empty().into());
        paid += 1;
    }
    assert_eq!((actions.len(), landed(scene)), (paid, paid), "Actions and transactions");
    if let Side::Evm(node, _) = &scene.side {
        let pool = node.rpc("txpool_status", json!([]));
        assert_eq!(pool, json!({ "pending": "0x0", "queued": "0x0" }), "a nonce is stuck");
    }

    let lost = funds - scene.balance(&scene.wallet);
    assert!(lost <= scene.coins(budget), "the budget was passed: {paid} payments of {budget}");
    assert_eq!(scene.left(0) + lost, scene.coins(budget));
    // The last coin of the budget went to fees.
    assert_eq!((paid as u64, refused > 0), (budget - 1, true), "the budget did not run out");
    tally.add(
        if scene.is_evm() { "hosted payments on EVM" } else { "hosted payments on Solana" },
        paid,
    );
    tally.add("payments refused by a budget", refused);
}

/// Writers went side by side, yet none waited for another in a circle, and the audit log's chain has every entry.
pub fn check_store(home: &Home, database: &lockgate_test_postgres::Postgres) {
    assert!(!database.log().contains("deadlock detected"), "{}", database.log());
    let unsealed = "SELECT COUNT(*) FROM linked_audit WHERE hash IS NULL";
    eventually("the audit log to be sealed", || (database.query(unsealed) == "0").then_some(()));
    std::fs::write(home.path().join("log"), home.run("audit export --account dev").ok()).unwrap();
    home.run("audit verify log").ok();
}

pub fn check_holder(
    api: &Api,
    node: &EvmPeer,
    wallet: &Wallet,
    sent: &[(Value, B256)],
    tally: &Tally,
) {
    for (action, hash) in sent {
        assert_eq!(receipt_of(node, &api.refresh(action))["transactionHash"], json!(hash));
    }
    assert_eq!(all_actions(api, &wallet.address.to_string()).len(), sent.len());
    assert!(!sent.is_empty());
    tally.add("payments that a wallet sent", sent.len());
}
