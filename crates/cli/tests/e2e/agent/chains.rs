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
