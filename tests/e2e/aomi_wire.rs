//! Shapes that Aomi's client and plugins send and expect, outside a turn.

use crate::harness::{solana::*, *};

#[test]
fn each_read_alias_answers_a_post_as_it_does_a_get() {
    let server = Home::empty().dev("");
    let api = server.api("evm", server.ready["token"].text());
    let (me, system) = (server.ready["evm"]["address"].text(), "11111111111111111111111111111111");
    for (alias, arguments) in [
        ("evm/account", json!({ "address": me })),
        ("evm/balance", json!({ "address": me })),
        ("evm/contract", json!({ "address": me })),
        ("evm/token-holdings", json!({ "tokens": me })),
        ("evm/context", json!({ "wallet": me })),
        ("svm/account", json!({ "pubkey": system })),
        ("svm/program", json!({ "program_id": system })),
        ("svm/token-holdings", json!({ "cluster": "localnet" })),
        ("svm/context", json!({ "app": "default" })),
    ] {
        let (path, name) = (format!("/v1/pipeline/{alias}"), arguments.keys()[0]);
        let in_query = format!("{path}?{name}={}", arguments[name].text());
        let [got, posted] = [api.get(&in_query), api.post(&path, &arguments)].map(|reply| {
            let said = reply.body["error"]["message"].clone();
            (reply.status, json!(reply.body.keys()), said)
        });
        assert_eq!(got, posted, "{alias}");
        api.post(&in_query, &arguments).invalid("give it once");
    }
    let balance = api.get("/v1/pipeline/evm/balance").ok();
    assert_eq!(api.post_text("/v1/pipeline/evm/balance", "").ok(), balance);
    api.post("/v1/pipeline/evm/nothing", &json!({})).refused("not_found");
}

#[test]
fn a_safety_mode_loosens_nothing() {
    let evm = Evm::dev();
    let transfer = json!({ "operation": "evm_transfer", "arguments": { "to": fresh_address(), "amount": "1" } });
    assert_passed(&evm.api.build(&transfer.with("/transactionSafetyMode", "balanced")).ok());
    let too_much = batch(&[Call::payment(fresh_address(), ether(1000))]);
    let staged = evm.api.stage(&too_much.with("/transactionSafetyMode", "unrestricted")).ok();
    evm.api.commit(&staged).refused("build_not_simulated");
    evm.api.commit(&evm.api.simulate(&staged).ok()).refused("simulation_failed");
}

#[test]
fn a_gas_of_zero_is_no_limit() {
    let evm = Evm::dev();
    let with = |fields: Value| {
        let mut body = batch(&[payment(1)]);
        body["actions"][0].as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        evm.api.build(&body)
    };
    for (fields, limit) in [
        (json!({ "gas": 0 }), json!(null)),
        (json!({ "gas_limit": "0x0" }), json!(null)),
        (json!({ "gas": "30000" }), json!("30000")),
        (json!({ "gas": 0, "gas_limit": 30000 }), json!("30000")),
    ] {
        let build = with(fields).ok();
        assert_passed(&build);
        assert_eq!(build["actions"][0]["gas"], limit);
    }
    with(json!({ "gas": 40000, "gas_limit": 30000 })).invalid("actions[0].gas");
}

#[test]
fn each_listed_solana_instruction_stands_alone() {
    let svm = Svm::serve("");
    let transfer = [native::transfer(svm.me(), fresh_key(), SOL)];
    let complete = complete_lane(&compile(svm.me(), &transfer, &[], svm.node.blockhash()));
    let complete = svm.api.build(&complete.with("/transaction/description", "A test")).ok();
    let mut listed = vec![complete["actions"][0]["transaction"].clone()];
    for build in [complete, svm.build(&transfer)] {
        let action = svm.api.commit_one(&build);
        listed.push(action["request"]["transactions"][0].clone());
        svm.api.report_on_latest(&action, &submitted(&svm.send(&action))).ok();
        svm.api.wait_for(&action, "completed");
    }
    for transaction in &listed {
        let expected =
            json!([svm.me().to_string(), "localnet", "A test", transaction["kind"].text()]);
        assert!(!transaction["instructions"].items().is_empty());
        for one in transaction["instructions"].items() {
            assert_eq!(
                json!([one["payer"], one["cluster"], one["description"], one["kind"]]),
                expected
            );
        }
    }
}

#[test]
fn a_plugins_schema_has_no_reference_and_its_own_checks_still_hold() {
    let node = Anvil::start();
    let home = Home::configured(&(evm_chain(node.chain_id, &[&node.url]) + &plugin_table("relay")));
    let (evm, href) = (Evm::serve_from(node, home), "/v1/pipeline/apps/evm-core/operations/typed");
    let schema = evm.api.get(href).ok()["inputSchema"].take();
    assert!(!mentions(&schema, "$ref") && !mentions(&schema, "$defs"), "{schema}");
    assert_eq!(schema["properties"]["legs"]["items"]["properties"]["to"]["type"], "string");
    let order = json!({ "nonce": 1, "legs": [] });
    let nested = |inner: &Value| order.with("/then", order.with("/then", inner));
    evm.api.post(href, &nested(&order)).ok();
    evm.api.post(href, &nested(&order.with("/nonce", "x"))).invalid("arguments.then");
}
