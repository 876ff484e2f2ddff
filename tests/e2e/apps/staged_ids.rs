//! The stage, simulate, commit and discard tools, invoked one at a time.

use lockgate_store::Store;

use super::*;

fn tool(api: &Api, name: &str, arguments: Value) -> Reply {
    api.post(&href("default", name), &arguments)
}

#[test]
fn ids_belong_to_their_token_and_make_one_build_in_the_simulated_order() {
    let (mut evm, payee) = (start(), fresh_address());
    let ids = [1, 2, 4]
        .map(|wei| tool(&evm.api, "stage_tx", pay(payee, wei)).ok()["pending_tx_id"].take());
    assert_eq!(ids, [1, 2, 3]);
    tool(&evm.api, "stage_tx", json!({ "to": "nobody" })).invalid("to");
    evm.restart();
    let api = &evm.api;
    let other = api.narrowed(&json!({ "scopes": ["pipeline:execute"] }));
    tool(&other, "evm_simulate", json!({ "ids": [1] })).refused("not_found");
    api.post(&href(APP, "evm_simulate"), &json!({ "ids": [1] })).refused("not_found");

    assert_eq!(tool(api, "evm_discard_tx", json!({ "ids": [2] })).ok()["discarded"], json!([2]));
    tool(api, "commit_txs", json!({})).refused("build_not_simulated");
    let simulated = tool(api, "simulate_batch", json!({})).ok();
    assert_eq!((&simulated["ids"], &simulated["status"]), (&json!([1, 3]), &json!("passed")));
    tool(api, "commit_txs", json!({ "tx_ids": [3, 1] })).refused("build_not_simulated");
    tool(api, "commit_txs", json!({ "tx_ids": [1] })).refused("build_not_simulated");

    let builds =
        at_once(4, |_| tool(api, "commit_txs", json!({ "tx_ids": [1, 3] })).ok()["build"].take());
    assert!(api.actions().is_empty(), "invoking never signs");
    tool(api, "simulate_batch", json!({ "ids": [1] })).refused("not_found");
    tool(api, "simulate_batch", json!({ "ids": [1, 3] })).ok();
    let again = tool(api, "commit_txs", json!({ "tx_ids": [1, 3] })).ok()["build"].take();
    assert!(builds.iter().all(|build| build["digest"] == again["digest"]));
    evm.complete(&evm.commit_build(&again));
    assert_eq!(evm.node.balance(payee), U256::from(5));
}

#[test]
fn ids_whose_simulation_failed_yield_no_build() {
    let evm = start();
    tool(&evm.api, "stage_tx", Call::payment(fresh_address(), ether(1_000_000)).action()).ok();
    let simulated = tool(&evm.api, "evm_simulate", json!({})).ok();
    assert!(simulated["failure"].text().starts_with("Step 1 fails"), "{simulated}");
    tool(&evm.api, "evm_commit_txs", json!({})).refused("simulation_failed");
    tool(&evm.api, "evm_discard_tx", json!({})).ok();
    tool(&evm.api, "evm_simulate", json!({})).invalid("nothing is staged");
}

#[test]
fn a_topic_is_ignored_as_the_other_tools_ignore_it() {
    let (evm, captioned) = (start(), json!({ "topic": "Paying the rent" }));
    for _ in 0..2 {
        tool(&evm.api, "stage_tx", pay(fresh_address(), 1).with("/topic", "Rent")).ok();
    }
    let discarded = tool(&evm.api, "evm_discard_tx", captioned.with("/ids", [1])).ok();
    assert_eq!(discarded["discarded"], json!([1]));
    assert_eq!(tool(&evm.api, "evm_simulate", captioned.clone()).ok()["ids"], json!([2]));
    tool(&evm.api, "evm_commit_txs", captioned.with("/topics", "Rent")).invalid("topics");
    assert_passed(&tool(&evm.api, "evm_commit_txs", captioned).ok()["build"]);
}

/// The server's clock cannot be moved, so this ages the first id in the store. Returns when it would have expired.
fn age_first_id(evm: &Evm, seconds: u64) -> u64 {
    RUNTIME.block_on(async {
        let clock = lockgate_core::Clock::system();
        let store = Store::open(&evm.server.home.data_dir(), None, clock.clone()).await.unwrap();
        let caller = store.credentials().authenticate(&evm.api.token, clock.now()).await.unwrap();
        let store = store.workspaces();
        let key = json!([caller.token, "default", null]).to_string();
        let (staged, version): (Value, _) = store.workspace(&caller.account, &key).await.unwrap();
        let expiry = staged["entries"][0]["expires_at"].integer();
        let aged = staged.with("/entries/0/expires_at", expiry - seconds);
        assert!(store.save_workspace(&caller, &key, version, &aged, clock.now()).await.unwrap());
        expiry
    })
}

#[test]
fn an_id_expires_after_fifteen_minutes_even_once_simulated_and_is_not_given_again() {
    let (evm, started) = (start(), now());
    let stage = || tool(&evm.api, "stage_tx", pay(fresh_address(), 1)).ok()["ids"].take();
    assert_eq!([stage(), stage()], [json!([1]), json!([2])]);
    tool(&evm.api, "evm_simulate", json!({ "ids": [1, 2] })).ok();

    assert!((started + 900..=now() + 900).contains(&age_first_id(&evm, 900)));
    for name in ["evm_commit_txs", "evm_simulate", "evm_discard_tx"] {
        let error = tool(&evm.api, name, json!({ "ids": [1, 2] })).refused("not_found");
        assert!(mentions(&error, "1 is not staged here, or has expired"), "{error}");
    }
    assert_eq!(stage(), json!([3]));
    assert_eq!(tool(&evm.api, "evm_simulate", json!({})).ok()["ids"], json!([2, 3]));
}
