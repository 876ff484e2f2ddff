//! Routes of an `auto` wallet.

use alloy_signer::SignerSync;
use aomi_sdk::RouteStep;
use base64::prelude::{BASE64_STANDARD, Engine as _};

use super::*;

fn under_grant(apps: &[&str]) -> Evm {
    let node = Anvil::start();
    let options = format!("--evm-rpc {} --plugin {}", node.url, plugin("relay").display());
    let server = Home::empty().dev(&options);
    let wallet = Wallet::from_key(server.ready["evm"]["privateKey"].text().parse().unwrap());
    node.set_balance(wallet.address, ether(100));
    let owner = server.api("evm", server.ready["ownerToken"].text());
    let path = format!("/v1/wallets/{}", wallet.address);
    Reply::of(
        owner.request(Method::PUT, &format!("{path}/policy")).json(&json!({ "mode": "auto" })),
    )
    .ok();
    let terms = json!({
        "expiresAt": now() + 3600,
        "chains": [node.chain_id],
        "apps": apps,
        "budgets": [{ "chain": node.chain_id, "asset": "native", "perCommit": ether(1).to_string() }],
        "messages": [{ "startsWith": "order", "unmetered": true }],
    });
    owner.post(&format!("{path}/grants"), &terms).ok();
    Evm { api: server.api("evm", server.ready["token"].text()), server, node, wallet }
}

#[test]
fn a_signature_that_tools_pass_on_across_builds_reaches_them_and_not_the_caller() {
    let evm = under_grant(&[APP]);
    let sign = |text: &str| RouteStep::on_return("evm_commit_message", json!({ "message": text }));
    let texts = ["order one", "order two"];
    let steps = [
        sign(texts[0]).bind_as("one"),
        RouteStep::on_return("relay", json!({})),
        RouteStep::on_bound_event("relay", json!({}), "one").bind_as("echo"),
        sign(texts[1]).bind_as("two"),
        RouteStep::on_all_bound_events("relay", json!({}), ["echo", "one", "two"]),
    ];
    let first = evm.wallet.key.sign_message_sync(texts[0].as_bytes()).unwrap().to_string();
    let action =
        evm.commit_build(&invoke(&evm.api, ToolReturn::with_routes(0, steps)).ok()["build"]);
    let next = continuation(&evm.api, &action);
    let state = BASE64_STANDARD.decode(next["build"]["route"]["state"].text()).unwrap();
    let state = String::from_utf8(state).unwrap();
    assert!(state.contains("echo") && !format!("{state}{next}").contains(&first[2..]));

    // Only the true signature is scrubbed, so this also shows that the mask came off.
    let last = continuation(&evm.api, &evm.commit_build(&next["build"]));
    let hidden =
        json!({ "echo": { "one": "[withheld]" }, "one": "[withheld]", "two": "[withheld]" });
    assert_eq!(last["result"], hidden);
}

#[test]
fn explicit_actions_under_another_apps_name_do_not_reach_the_grant_of_default() {
    let (evm, explicit) = (under_grant(&["default"]), batch(&[payment(1)]));
    let refusal =
        evm.api.commit(&evm.build_body(&explicit.with("/app", APP))).refused("policy_denied");
    assert_eq!(refusal["details"]["rule"], "apps");
    evm.api.wait_for(&evm.commit_build(&evm.build_body(&explicit)), "completed");
}
