//! A turn that commits waits for its Action, and goes on with the outcome.

use aomi_sdk::{ToolReturn, host};

use super::*;

#[test]
fn a_transfer_is_proposed_signed_by_the_wallet_and_told_to_the_model() {
    let ((evm, model), payee) = (serve(""), fresh_address());
    let (mut chat, mut other) = (Chat::new(&evm.api, "rent"), Chat::new(&evm.api, "other"));
    model.play([say("Hello")]);
    other.ask("Hello");
    other.until("complete");

    model.play([
        tools(&[transfer_of(payee, 2)]),
        tool("evm_simulate", json!({ "ids": [1] })),
        tools(&[("evm_commit_txs", json!({ "ids": [1] })), transfer_of(payee, 2)]),
    ]);
    let turn = chat.ask("Pay the rent");
    let action = chat.awaited();
    assert_eq!(action["request"], evm.api.refresh(&action)["request"]);
    assert_eq!(action["reviewUrl"], evm.api.refresh(&action)["reviewUrl"]);
    assert_eq!(model.last_result()["status"], "passed");
    assert!(mentions(&model.last_request()["messages"][0], evm.me()));
    let busy = chat.send(json!({ "message": "And another" })).refused("revision_conflict");
    assert_eq!(busy["details"]["turnId"], turn);

    let hashes = evm.send(&action);
    other.report(&action, &submitted(&hashes)).refused("not_found");
    chat.report(&action.with("/revision", 7), &submitted(&hashes)).refused("revision_conflict");
    model.play([say("The rent is paid.")]);
    chat.report(&action, &submitted(&hashes)).ok();
    chat.until("complete");

    assert_eq!(evm.node.balance(payee), ether(2));
    let results = model.results();
    assert_eq!(results[3]["status"], "not_run", "a call after a commit waits for its outcome");
    assert_eq!(results[4]["state"], "completed");
    assert_eq!(results[4]["outcome"]["legs"][0]["transactionId"], json!(hashes[0]));
    assert!(!mentions(&model.last_request()["messages"], action["digest"].text()));

    let field = |kind, name: &str| {
        Value::from_iter(chat.of_type(kind).iter().map(|event| event[name].clone()))
    };
    assert_eq!(
        field("action", "revision"),
        Value::from_iter(1..=evm.api.refresh(&action)["revision"].integer())
    );
    assert_eq!(
        field("turn_state_changed", "state"),
        json!(["processing", "awaiting_action", "processing", "complete"])
    );
    assert_eq!(field("message", "content"), json!(["Pay the rent", "The rent is paid."]));
    assert_eq!(field("message", "sender"), json!(["user", "agent"]));
    assert_eq!(
        field("tool_complete", "tool_name"),
        json!(["evm_transfer", "evm_simulate", "evm_commit_txs"])
    );
    assert_eq!(field("tool_complete", "id"), field("tool_update", "id"));
    assert!(
        chat.events.iter().all(|event| event["turn_id"] == turn && event["occurred_at"].is_u64())
    );
}

#[test]
fn a_waiting_turn_outlasts_a_restart_and_resumes_however_its_action_ends() {
    let ((mut evm, model), payee) = (serve(""), fresh_address());
    let mut chat = Chat::new(&evm.api, "rent");
    model.play([pay(payee, 1), pay(payee, 2), pay(payee, 4), say("One of three is paid.")]);
    chat.ask("Pay three times");
    let first = chat.awaited();
    evm.restart();
    chat.api = evm.api.clone();
    assert_eq!(model.requests().len(), 1);
    chat.report(&first, &submitted(&evm.send(&first))).ok();
    let second = chat.awaited();
    assert_eq!(model.last_result()["state"], "completed");

    let file = evm.server.home.path().join("lockgate.toml");
    let settings = std::fs::read_to_string(&file).unwrap();
    std::fs::write(&file, format!("action_ttl_seconds = 1\n{settings}")).unwrap();
    evm.restart();
    chat.api = evm.api.clone();
    evm.api.report(&second, &rejected()).ok();
    chat.next(|event| event["state"] == "expired");
    chat.until("complete");
    let results = model.results();
    assert_eq!(results[7]["rejection"], "The user declined");
    assert_eq!(results[11]["state"], "expired");
    assert_eq!(evm.node.balance(payee), ether(1));
}

#[test]
fn a_plugins_route_goes_on_through_the_turn() {
    let ((evm, model), payee) = (serve(&plugin_table("relay")), fresh_address());
    let paying = |coins, then: Value| {
        let route = ToolReturn::route(json!({})).next(|next| {
            next.add::<host::StageTx>(Call::payment(payee, ether(coins)).action());
            next.add::<host::CommitTxs>(json!({})).bind_as("hash");
        });
        json!({ "routes": route.after_named("relay", then).awaits("hash").build().routes })
    };
    let commit = ("evm_commit_txs", json!({}));
    model.play([
        tools(&[("relay", paying(1, paying(2, json!({})))), ("evm_simulate", json!({})), commit]),
        tool("evm_commit_txs", json!({ "ids": [2] })),
        say("Both are paid."),
    ]);
    let mut chat = Chat::new(&evm.api, "venue");
    chat.send(json!({ "message": "Trade", "app": RELAY })).ok();
    evm.complete(&chat.awaited());
    let second = chat.awaited();
    assert_eq!(model.last_result()["nextBuild"]["ids"], json!([2]));
    let hashes = evm.send(&second);
    chat.report(&second, &submitted(&hashes)).ok();
    chat.until("complete");
    assert_eq!(model.last_result()["continuation"]["result"]["hash"], json!(hashes[0]));
    assert_eq!(evm.node.balance(payee), ether(3));
    chat.send(json!({ "message": "Go on", "app": "default" })).invalid("app");
}

#[test]
fn a_skill_brings_its_instructions_and_its_guard_for_good() {
    let (node, model) = (Anvil::start(), Script::start());
    let home =
        home_with(&model, &node.url, "[[skill]]\nfile = \"SKILL.md\"\nguard = \"guard.json\"");
    let skill = "---\nname: payroll\ndescription: Pays the staff\n---\n\nPay on Fridays only.";
    std::fs::write(home.path().join("SKILL.md"), skill).unwrap();
    std::fs::write(home.path().join("guard.json"), r#"{"evm":{"chain_ids":[1]}}"#).unwrap();
    let evm = serve_from(node, home);
    let mut chat = Chat::new(&evm.api, "staff");
    let activate = |ids: Value| ("activate_skills", json!({ "skill_ids": ids }));
    model
        .play([tools(&[activate(json!(["lottery"])), activate(json!(["payroll"]))]), say("Ready")]);
    chat.ask("Prepare the payroll");
    chat.until("complete");
    let first = &model.requests()[0];
    assert!(mentions(first, "Pays the staff") && !mentions(first, "Fridays"));

    model.play([tools(&[activate(json!([])), transfer_of(fresh_address(), 1)]), say("Refused")]);
    chat.ask("Pay");
    chat.until("complete");
    assert!(mentions(&model.last_request()["messages"][0], "Fridays"));
    let results = model.results();
    assert_eq!(
        Vec::from_iter(results.iter().map(error_code)),
        ["not_found", "none", "none", "guard_failed"]
    );
}
