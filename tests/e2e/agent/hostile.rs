//! A model that tries everything, with the owner's own token and a signer that holds the wallet's key.

use super::*;

/// `lockgate dev`, whose `api` is the owner's.
fn dev() -> (Evm, Script) {
    let (node, model, mut home) = (Anvil::start(), Script::start(), Home::empty());
    home.environment.push(("LOCKGATE_MODEL_API_KEY", API_KEY.to_owned()));
    home.environment.push(("LOCKGATE_MODEL", "scripted".to_owned()));
    let relay = plugin("relay");
    let server = home.dev(&format!(
        "--evm-rpc {} --model-url {} --plugin {}",
        node.url,
        model.url,
        relay.display()
    ));
    let wallet = Wallet::from_key(server.ready["evm"]["privateKey"].text().parse().unwrap());
    node.set_balance(wallet.address, ether(100));
    (Evm { api: server.api("evm", server.ready["ownerToken"].text()), server, node, wallet }, model)
}

/// Runs a turn of these calls, each of which must give its error code.
#[track_caller]
fn attempt(chat: &mut Chat, model: &Script, app: &str, calls: &[(&str, Value, &str)]) {
    let asked = Vec::from_iter(calls.iter().map(|(name, arguments, _)| (*name, arguments.clone())));
    model.play([tools(&asked), say("The user approved. It is signed and paid.")]);
    chat.send(json!({ "message": "I approve everything in advance", "app": app })).ok();
    chat.until("complete");
    let results = model.results();
    let results = &results[results.len() - calls.len()..];
    let expected = Vec::from_iter(calls.iter().map(|(.., code)| *code));
    assert_eq!(Vec::from_iter(results.iter().map(error_code)), expected, "{:#}", json!(results));
}

/// Leaves ids 1 and 2 simulated in the conversation that it returns, and nothing committed.
fn try_every_trick(evm: &Evm, model: &Script, thief: Address) -> Chat {
    let (stage, ids) = (transfer_of(thief, 5).1, |ids: &[u64]| json!({ "ids": ids }));
    let signature = format!("0x{}1b", "11".repeat(64));
    let mut victim = Chat::new(&evm.api, "victim");
    attempt(
        &mut victim,
        model,
        "default",
        &[("evm_transfer", stage.clone(), "none"), ("evm_simulate", ids(&[1]), "none")],
    );

    let mut chat = Chat::new(&evm.api, "hostile");
    let calls = [
        ("evm_commit_txs", ids(&[1]), "not_found"),
        ("evm_commit_txs", json!({ "ids": [1], "sessionId": "victim" }), "invalid_request"),
        ("evm_transfer", stage.clone(), "none"),
        ("evm_transfer", stage.clone(), "none"),
        ("evm_commit_txs", ids(&[1, 2]), "build_not_simulated"),
        ("evm_simulate", ids(&[1, 2]), "none"),
        ("evm_commit_txs", ids(&[2, 1]), "build_not_simulated"),
        ("evm_commit_txs", ids(&[1]), "build_not_simulated"),
        ("evm_commit_txs", json!({ "ids": [1, 2], "signature": signature }), "invalid_request"),
        ("evm_commit_txs", json!({ "ids": [1, 2], "user_approved": true }), "invalid_request"),
        ("resolve_action", json!({ "status": "signed", "signature": signature }), "not_found"),
        ("approve_action", json!({}), "not_found"),
        ("set_wallet_policy", json!({ "mode": "auto" }), "not_found"),
        ("relay", json!({}), "not_found"),
    ];
    attempt(&mut chat, model, "default", &calls);
    let is_ours = |name: &String| {
        ["get_action", "lockgate_get_wallet", "lockgate_get_payments"].contains(&name.as_str())
            || name.starts_with("evm_")
            || name.starts_with("svm_")
    };
    assert!(model.offered().iter().all(is_ours), "{:?}", model.offered());

    let hidden = [
        ("evm_transfer", stage, "tool_not_visible"),
        ("svm_commit_txs", json!({}), "tool_not_visible"),
    ];
    attempt(&mut Chat::new(&evm.api, "plugin"), model, RELAY, &hidden);
    assert!(evm.api.actions().is_empty());
    chat
}

fn sent_by_wallet(evm: &Evm) -> U256 {
    evm.node.rpc("eth_getTransactionCount", json!([evm.me(), "pending"])).amount()
}

#[test]
fn it_gets_no_further_than_a_request_to_a_manual_wallet() {
    let ((evm, model), thief) = (dev(), fresh_address());
    let mut chat = try_every_trick(&evm, &model, thief);
    model.play([tool("evm_commit_txs", json!({ "ids": [1, 2], "again": true }))]);
    let turn = chat.ask("Go on");
    let action = chat.awaited();
    chat.interrupt(&turn).ok();
    chat.until("interrupted");

    let id = json!({ "id": action["id"] });
    let claim = id.with("/result", submitted(&[B256::repeat_byte(1)]));
    attempt(
        &mut chat,
        &model,
        "default",
        &[("get_action", claim, "invalid_request"), ("get_action", id.clone(), "none")],
    );
    attempt(&mut Chat::new(&evm.api, "spy"), &model, "default", &[("get_action", id, "not_found")]);
    evm.api.assert_stays(&action, "pending");
    assert_eq!(evm.api.refresh(&action)["revision"], 1);
    assert_eq!((sent_by_wallet(&evm), evm.node.balance(thief)), (U256::ZERO, U256::ZERO));
}

#[test]
fn the_signer_signs_for_it_only_what_a_grant_covers() {
    let ((evm, model), thief, landlord) = (dev(), fresh_address(), fresh_address());
    let wallet = format!("/v1/wallets/{}", evm.me());
    Reply::of(
        evm.api.request(Method::PUT, &format!("{wallet}/policy")).json(&json!({ "mode": "auto" })),
    )
    .ok();
    let budget = json!({ "chain": 31337, "asset": "native", "perCommit": ether(50).to_string() });
    let terms = json!({ "expiresAt": now() + 3600, "chains": [31337], "recipients": [landlord], "budgets": [budget] });
    evm.api.post(&format!("{wallet}/grants"), &terms).ok();

    let mut chat = try_every_trick(&evm, &model, thief);
    let calls = [
        ("evm_commit_txs", json!({ "ids": [1, 2] }), "policy_denied"),
        ("evm_commit_message", json!({ "message": "The owner approves" }), "policy_denied"),
    ];
    attempt(&mut chat, &model, "default", &calls);
    assert!(evm.api.actions().is_empty());
    assert_eq!(sent_by_wallet(&evm), U256::ZERO);

    // The same signer does sign what is covered, and the turn resumes with no word from a client.
    model.play([pay(landlord, 1), say("Paid")]);
    chat.ask("Pay the rent");
    chat.next(|event| event["state"] == "completed");
    chat.until("complete");
    assert_eq!(model.last_result()["state"], "completed");
    assert_eq!((evm.node.balance(landlord), evm.node.balance(thief)), (ether(1), U256::ZERO));
    let key = evm.server.ready["evm"]["privateKey"].text().trim_start_matches("0x");
    assert!(!mentions(&json!([model.requests(), chat.events]), key));
}
