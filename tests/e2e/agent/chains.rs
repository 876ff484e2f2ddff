//! Turns on Solana, and on the one of several chains that the user selected.

use super::*;
use crate::harness::solana::*;

#[test]
fn a_solana_transfer_is_proposed_signed_by_the_wallet_and_told_to_the_model() {
    let (cluster, payee) = (Surfpool::start(), fresh_key());
    let ((evm, model), wallet) = (serve(&svm_cluster(&cluster.url)), SvmWallet::funded(&cluster));
    evm.server.home.json(&format!("wallet link --account app {}", wallet.address));
    let mut chat = Chat::new(&evm.api, "solana");
    model.play([
        tool("svm_transfer", json!({ "to": payee.to_string(), "amount": "1.5" })),
        tools(&[("svm_commit_txs", json!({})), ("svm_simulate", json!({}))]),
        tool("svm_commit_txs", json!({ "ids": [1] })),
        say("It is paid."),
    ]);
    let state = json!({ "svm": { "address": wallet.address.to_string(), "cluster": "localnet" } });
    chat.send(json!({ "message": "Pay", "userState": state })).ok();

    let action = chat.awaited();
    assert_eq!(error_code(&model.results()[1]), "build_not_simulated");
    assert_eq!(model.last_result()["status"], "passed");
    assert_eq!((action["request"]["type"].text(), cluster.balance(payee)), ("execute_svm", 0));
    let signatures = wallet.execute(&cluster, &action["request"]);
    chat.report(&action, &submitted(&signatures)).ok();
    chat.until("complete");

    assert_eq!(cluster.balance(payee), SOL * 3 / 2);
    let told = model.last_result();
    assert_eq!(told["state"], "completed");
    assert_eq!(told["outcome"]["legs"][0]["transactionId"], signatures[0]);
}

#[test]
fn a_selected_chain_holds_for_the_turns_that_follow() {
    let (other, payee) = (Anvil::with(&["--chain-id", "4242"]), fresh_address());
    let (evm, model) = serve(&(evm_chain(4242, &[&other.url]) + "confirmations = 1"));
    other.set_balance(evm.me(), ether(10));
    let mut chat = Chat::new(&evm.api, "abroad");
    model.play([tools(&[transfer_of(payee, 1)]), say("On which chain?")]);
    chat.ask("Pay");
    chat.until("complete");
    assert_eq!(error_code(&model.last_result()), "invalid_request");

    model.play([say("Noted")]);
    chat.send(json!({ "message": "This one", "userState": { "evm": { "chainId": 4242 } } })).ok();
    chat.until("complete");
    model.play([pay(payee, 1), say("Paid")]);
    chat.ask("Pay");
    let action = chat.awaited();
    chat.report(&action, &submitted(&evm.wallet.execute(&other, &action["request"]))).ok();
    chat.until("complete");
    assert_eq!([other.balance(payee), evm.node.balance(payee)], [ether(1), U256::ZERO]);
}

#[test]
fn a_model_names_another_chain_than_the_users_only_where_a_person_will_see_it() {
    let (evm, model) = serve("");
    let transfer = json!({ "to": fresh_address(), "amount": "1", "chain_id": 31337 });
    let on_base = json!({ "message": "Pay", "userState": { "evm": { "chain_id": 8453 } } });
    for (mode, code) in
        [("manual", "none"), ("client_auto", "unsupported_chain"), ("auto", "unsupported_chain")]
    {
        evm.server.home.json(&format!("wallet link --account app --mode {mode} {}", evm.me()));
        let mut chat = Chat::new(&evm.api, mode);
        model.play([tool("evm_transfer", transfer.clone()), say("So much for that.")]);
        chat.send(on_base.clone()).ok();
        chat.until("complete");
        assert_eq!(error_code(&model.last_result()), code, "{mode}");
    }
}

#[test]
fn what_was_staged_is_dropped_when_the_user_leaves_its_wallet_or_chain() {
    let (other, payee) = (Anvil::with(&["--chain-id", "4242"]), fresh_address());
    let (evm, model) = serve(&evm_chain(4242, &[&other.url]));
    other.set_balance(evm.me(), ether(10));
    let mut chat = Chat::new(&evm.api, "rent");
    let here = json!({ "evm": { "address": evm.me(), "chain_id": 31337 } });
    model.play([pay(payee, 1), say("Paid.")]);
    chat.send(json!({ "message": "Pay", "userState": here })).ok();
    evm.complete(&chat.awaited());
    chat.until("complete");
    let mut results_of = |state: &Value, calls: &[(&str, Value)]| {
        model.play([tools(calls), say("Done.")]);
        chat.send(json!({ "message": "Go on", "userState": state })).ok();
        chat.until("complete");
        model.last_result()
    };
    let prepare = [transfer_of(payee, 2), ("evm_simulate", json!({}))];
    for elsewhere in [
        here.with("/evm/address", fresh_address()),
        here.with("/evm/chain_id", 4242),
        here.with("/evm/chain_id", 8453),
    ] {
        assert_eq!(
            results_of(&here, &prepare)["summary"]["actionCount"],
            1,
            "it joined an earlier one"
        );
        let with_solana = here.with("/svm", json!({ "cluster": "devnet" }));
        assert_eq!(results_of(&with_solana, &prepare[1..])["status"], "passed");
        // Nor does the first payment's Action answer for it.
        let refusal = results_of(&elsewhere, &[("evm_commit_txs", json!({}))]);
        assert!(mentions(&refusal["error"], "discarded unsent"), "{refusal}");
    }
    assert_eq!(evm.api.actions().len(), 1);
}

#[test]
fn ids_that_were_refused_are_not_committed_later_from_a_wallet_that_the_user_has_left() {
    let (evm, model) = serve("");
    let set_mode = |mode: &str| {
        evm.server.home.json(&format!("wallet link --account app --mode {mode} {}", evm.me()))
    };
    let mut chat = Chat::new(&evm.api, "rent");
    set_mode("denied");
    model.play([pay(fresh_address(), 1), say("It is locked.")]);
    chat.ask("Pay");
    chat.until("complete");
    set_mode("client_auto");
    let retry = || tool("evm_commit_txs", json!({ "ids": [1] }));
    for (state, code) in [
        (json!({ "address": fresh_address() }), "policy_denied"),
        (json!({ "chain_id": 8453 }), "unsupported_chain"),
    ] {
        model.play([retry(), say("No.")]);
        chat.send(json!({ "message": "Again", "userState": { "evm": state } })).ok();
        chat.until("complete");
        assert_eq!(error_code(&model.last_result()), code);
    }
    assert!(evm.api.actions().is_empty());
    model.play([tool("evm_simulate", json!({ "ids": [1] })), retry()]);
    chat.send(json!({ "message": "Again", "userState": {} })).ok();
    chat.awaited();
}

#[test]
fn a_commit_in_doubt_is_not_repeated_from_a_wallet_that_the_user_has_left() {
    let (node, model) = (Anvil::start(), Script::start());
    let proxy = Proxy::to(&node.url);
    let evm = serve_from(node, home_with(&model, &proxy.url, ""));
    let mut chat = Chat::new(&evm.api, "rent");
    let mut last_result = |state: Value, calls: &[(&str, Value)]| {
        model.play([tools(calls), say("Done.")]);
        chat.send(json!({ "message": "Pay", "userState": { "evm": state } })).ok();
        chat.until("complete");
        model.last_result()
    };
    last_result(json!({}), &[transfer_of(fresh_address(), 1), ("evm_simulate", json!({}))]);
    let commit = [("evm_commit_txs", json!({}))];
    proxy.fail_after(0, Fault::Status(503));
    assert_eq!(error_code(&last_result(json!({}), &commit)), "chain_unavailable");
    proxy.recover();
    let refusal = last_result(json!({ "address": fresh_address() }), &commit);
    assert!(
        error_code(&refusal) == "policy_denied" && mentions(&refusal, "may be paid"),
        "{refusal}"
    );
    assert!(evm.api.actions().is_empty());
}
