//! Listed assets and the address book: who may change them, what they resolve to, and what a review makes of them.

mod address_book;
mod reviews;
mod tools;

use crate::{harness::*, spending::labelled_token};

fn asset_table(chain: impl serde::Serialize, address: impl ToString, name: &str) -> String {
    let (chain, address) = (json!(chain), address.to_string());
    format!("[[asset]]\nchain = {chain}\naddress = '{address}'\nname = '{name}'\n")
}

fn put(api: &Api, name: &str, address: impl ToString) -> Reply {
    let request = api.request(Method::PUT, &format!("/v1/address-book/{name}"));
    Reply::of(request.json(&json!({ "address": address.to_string() })))
}

/// A server that lists a token as USDC, with a token that has every scope. `settings` are further tables.
fn with_usdc(settings: &str) -> (Evm, Address) {
    let (node, wallet) = (Anvil::start(), Wallet::random());
    node.set_balance(wallet.address, ether(100));
    let usdc = labelled_token(&node, wallet.address, "USDC");
    let chain = evm_chain(node.chain_id, &[&node.url]);
    let asset = asset_table(node.chain_id, usdc, "USDC");
    let home = Home::configured(&format!("{chain}confirmations = 1\n{asset}{settings}"));
    let token = all_scopes_token(&home, "app", &[wallet.address.to_string()]);
    let server = home.serve();
    (Evm { api: server.api("evm", &token), server, node, wallet }, usdc)
}

/// Makes the calls with the official MCP client, on one connection.
fn over_mcp<const N: usize>(api: &Api, calls: [(&str, Value); N]) -> [Value; N] {
    let job = json!({ "url": api.url, "token": api.token, "app": "default", "negotiation": "legacy", "calls": calls[..] });
    let answer: Value =
        serde_json::from_slice(&run_script("mcp-client.js", &[], &job.to_string())).unwrap();
    std::array::from_fn(|index| answer["results"][index]["structuredContent"].clone())
}
