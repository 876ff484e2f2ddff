//! `lockgate run` and `lockgate catalog` on Apps.

use super::*;
use crate::client::Shell;

#[test]
fn run_follows_a_route_through_each_build_that_it_asks_for() {
    let (evm, payee) = (start(), fresh_address());
    let route = ToolReturn::route(0)
        .next(|next| {
            next.add::<host::EvmCommitMessage>(json!({ "message": "order" })).bind_as("signature");
            next.add::<host::StageTx>(pay(payee, 7));
            next.add::<host::CommitTxs>(json!({})).bind_as("hash");
        })
        .after_named("relay", json!({}))
        .awaits_all(["signature", "hash"])
        .build();
    let shell = Shell::new(&evm.api).with("LOCKGATE_RPC", &evm.node.url);
    shell.save("dev-evm-key.json", json!(evm.wallet.key.to_bytes()).to_string());
    shell.save("route.json", relayed(route).to_string());

    let run = format!("lockgate run relay --app {APP} --args route.json --dev-keys . --yes");
    let done = shell.json(&run);
    let signature = evm.wallet.key.sign_message_sync(b"order").unwrap().to_string();
    assert_eq!(done["actions"][1]["continuation"]["result"]["signature"], signature);
    assert_eq!(shell.refused(&run, 3)["code"], "repeated_payment");
    assert_eq!(evm.node.balance(payee), U256::from(7));
}

#[test]
fn catalog_follows_a_directory_to_its_last_page() {
    let evm = start();
    let listed = Shell::new(&evm.api).json("lockgate catalog core limit=3");
    assert_eq!(listed["entries"], evm.api.get("/v1/pipeline/core").ok()["entries"]);
}
