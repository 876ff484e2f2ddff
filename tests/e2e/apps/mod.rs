//! The catalog, namespaces and routes. Routes are written with the SDK's builder, and a plugin relays them.

mod catalog;
mod command_line;
mod continuations;
mod grants;
mod namespaces;
mod replicas;
mod routes;
mod settings;
mod staged_ids;

use alloy_signer::SignerSync;
use aomi_sdk::{ToolReturn, host};

use crate::harness::*;

/// The name of the relaying App, unless a test gives it another namespace.
const APP: &str = "evm-core";

/// A `[[plugin]]` table for a copy of the relaying plugin, whose name and only namespace is `namespace`.
pub fn relay_in(home: &Home, namespace: &str) -> String {
    let slot = |name: &str| format!("{name:31}!").into_bytes();
    let (mut library, built) = (std::fs::read(plugin("relay")).unwrap(), slot(APP));
    let place = library.windows(built.len()).position(|bytes| bytes == built).unwrap();
    library[place..][..built.len()].copy_from_slice(&slot(namespace));
    let copy = home.path().join(format!("{namespace}.so"));
    std::fs::write(&copy, library).unwrap();
    plugin_table("relay").replace(plugin("relay").to_str().unwrap(), copy.to_str().unwrap())
}

fn start() -> Evm {
    start_with(&plugin_table("relay"))
}

fn start_heard() -> (Evm, std::net::TcpListener, String) {
    let (listener, address, table) = heard_relay();
    (start_with(&table), listener, address)
}

fn start_with(plugin: &str) -> Evm {
    let node = Anvil::start();
    let chain = evm_chain(node.chain_id, &[&node.url]);
    let home = Home::configured(&format!("{chain}confirmations = 1\n{plugin}"));
    Evm::serve_from(node, home)
}

fn href(app: &str, operation: &str) -> String {
    format!("/v1/pipeline/apps/{app}/operations/{operation}")
}

/// The arguments that make `relay` return this route.
fn relayed(route: ToolReturn) -> Value {
    json!({ "routes": route.routes })
}

fn invoke(api: &Api, route: ToolReturn) -> Reply {
    api.post(&href(APP, "relay"), &relayed(route))
}

fn pay(to: Address, wei: u64) -> Value {
    Call::payment(to, U256::from(wei)).action()
}

/// Pays, and then calls `relay` with `arguments` and the transaction's `hash`.
fn pay_then(to: Address, arguments: Value) -> ToolReturn {
    ToolReturn::route(json!({}))
        .next(|next| {
            next.add::<host::StageTx>(pay(to, 1));
            next.add::<host::CommitTxs>(json!({})).bind_as("hash");
        })
        .after_named("relay", arguments)
        .awaits("hash")
        .build()
}

/// Signs each text of a request, and returns the signatures.
fn sign_texts(evm: &Evm, action: &Value) -> Vec<String> {
    let sign = |payload: &Value| {
        evm.wallet.key.sign_message_sync(payload["message"].text().as_bytes()).unwrap().to_string()
    };
    let signatures: Vec<_> = action["request"]["payloads"].items().iter().map(sign).collect();
    let output =
        |(number, signature)| json!({ "id": format!("payload_{number}"), "signature": signature });
    let outputs = Value::from_iter((1..).zip(&signatures).map(output));
    evm.api.report(action, &json!({ "status": "signed", "outputs": outputs })).ok();
    signatures
}

fn continuation(api: &Api, action: &Value) -> Value {
    eventually("a continuation", || api.poll(action, 1000).get("continuation").cloned())
}
