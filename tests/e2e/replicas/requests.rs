//! Any replica serves any request, and what must happen once does so across them.

use std::collections::BTreeSet;
use std::time::Duration;

use super::*;

fn any_replica_serves_any_stage(cluster: &Cluster, apis: &[Api; 3]) {
    let ([first, second, third], scene) = (apis, &cluster.scene);
    let staged = first.stage(&scene.payment(&scene.payee, 1, None)).ok();
    let action = third.commit_one(&second.simulate(&staged).ok());

    let result = scene.answer(&action);
    let path = format!("{}?wait=30000&revision={}", action_path(&action), action["revision"]);
    let woken = at_once(2, |role| match role {
        0 => first.get(&path).ok(),
        _ => {
            std::thread::sleep(Duration::from_millis(300));
            second.report_with_key("result", &action, &result).ok()
        }
    });
    assert!(woken[0]["revision"].integer() > action["revision"].integer());
    third.report_with_key("result", &action, &result).ok();
    first.report_with_key("result", &action, &rejected()).refused("idempotency_conflict");
    third.wait_for(&action, "completed");
    cluster.assert_paid(1, 1);
}

/// Goes on from one payment of one coin.
fn a_build_a_key_and_a_budget_hold_across_replicas(cluster: &Cluster, apis: &[Api; 3]) {
    let scene = &cluster.scene;
    // Room for six payments of two coins, and their fees.
    scene.grant(&scene.terms(13));
    let before = scene.balance(&scene.wallet);

    let build = cluster.payment(2);
    let twins = at_once(6, |index| apis[index % 3].commit_one(&build));
    assert!(twins.iter().all(|twin| twin["id"] == twins[0]["id"]), "{twins:#?}");

    let rivals = [(); 3].map(|()| cluster.payment(2));
    let keyed = at_once(3, |index| apis[index].commit_with_key("one key", &rivals[index]));
    assert_eq!(keyed.iter().filter(|reply| reply.is_refusal("idempotency_conflict")).count(), 2);

    let builds = [(); 9].map(|()| cluster.payment(2));
    let replies = at_once(9, |index| apis[index % 3].commit(&builds[index]));
    let refused = Vec::from_iter(replies.into_iter().filter(|reply| reply.status != 200));
    assert_eq!(refused.len(), 5);
    refused.into_iter().for_each(|reply| drop(scene.denied(reply, "budgets[0].perWindow")));

    apis[1].actions().iter().for_each(|action| drop(apis[2].wait_for(action, "completed")));
    cluster.assert_paid(13, 7);
    assert_eq!(scene.left(0), scene.coins(13) - (before - scene.balance(&scene.wallet)));
}

fn payments_run_once(cluster: &Cluster) {
    let (_others, apis) = cluster.replicas();
    any_replica_serves_any_stage(cluster, &apis);
    a_build_a_key_and_a_budget_hold_across_replicas(cluster, &apis);
}

#[test]
fn stages_long_polls_keys_budgets_and_nonces_hold_across_replicas_on_evm() {
    payments_run_once(&Cluster::evm());
}

#[test]
fn stages_long_polls_keys_and_budgets_hold_across_replicas_on_solana() {
    payments_run_once(&Cluster::svm());
}

#[test]
fn equal_solana_payments_under_one_blockhash_get_different_bytes_from_each_replica() {
    let cluster = Cluster::svm();
    let (_others, apis) = cluster.replicas();
    let builds = [(); 3].map(|()| cluster.payment(1));

    let actions = at_once(3, |index| apis[index].commit_one(&builds[index]));
    let distinct = |field: &str| {
        let values =
            actions.iter().map(|action| action["request"]["transactions"][0][field].text());
        values.collect::<BTreeSet<_>>().len()
    };
    assert_eq!(["recent_blockhash", "unsigned_transaction_base64"].map(distinct), [1, 3]);

    for (api, action) in apis.iter().zip(&actions) {
        api.report(action, &cluster.scene.answer(action)).ok();
        api.wait_for(action, "completed");
    }
    cluster.assert_paid(3, 3);
}

#[test]
fn a_build_is_never_older_than_a_receipt_that_another_replica_saw() {
    let cluster = Cluster::evm();
    let (scene, (_others, [first, second, _])) = (&cluster.scene, cluster.replicas());
    let (body, node) = (scene.payment(&scene.payee, 1, None), scene.anvil());
    let action = first.commit_one(&cluster.payment(1));
    // A head that was slow to read is the one that a lone server would trust longest.
    cluster.proxy.meddle(|calls| match calls.iter().any(|call| call["method"] == "eth_gasPrice") {
        true => Fate::ReplyLate(Duration::from_millis(60)),
        false => Fate::Served,
    });

    second.build(&body).ok();
    assert_eq!(first.report(&action, &scene.answer(&action)).ok()["action"]["state"], "completed");

    assert_eq!(simulated_block(&second.build(&body).ok(), node.chain_id), node.head());
}
