//! Who may name what.

use super::*;

#[test]
fn only_an_unconfined_owner_changes_the_address_book_and_each_change_is_logged() {
    let ((evm, usdc), first, second) = (with_usdc(""), fresh_address(), fresh_address());
    let owner = &evm.api;
    let agent = owner.narrowed(&json!({ "scopes": ["pipeline:execute", "custody:delegate"] }));
    let of_wallet = owner.narrowed(&json!({ "scopes": ["wallet:admin"], "wallets": [evm.me()] }));
    let of_app = owner.narrowed(&json!({ "scopes": ["wallet:admin"], "apps": ["default"] }));
    put(owner, "%20Web%20%20hosting", first).ok();
    for lesser in [&agent, &of_wallet, &of_app] {
        put(lesser, "web hosting", second).refused("insufficient_scope");
        lesser.delete("/v1/address-book/web hosting").refused("insufficient_scope");
        let contact = json!({ "name": "Web hosting", "address": first.to_string() });
        assert_eq!(lesser.get("/v1/address-book").ok()["contacts"], json!([contact]));
    }
    let browsing = owner.narrowed(&json!({ "scopes": ["pipeline:catalog"] }));
    browsing.get("/v1/address-book").refused("insufficient_scope");
    let listed = json!({ "chain": evm.node.chain_id, "address": usdc.to_string(), "name": "USDC" });
    assert_eq!(browsing.get("/v1/assets").ok()["assets"], json!([listed]));
    let stranger = owner.with_token(&all_scopes_token(&evm.server.home, "other", &[]));
    assert_eq!(stranger.get("/v1/address-book").ok()["contacts"], json!([]));

    for name in [&second.to_string(), "h\u{43e}sting", "host\u{200b}ing", "%FF", "%00"] {
        put(owner, name, second).invalid("name");
    }
    put(owner, "another", first).invalid("Web hosting");
    put(owner, "another", Address::ZERO).invalid("address");
    for _ in 0..2 {
        put(owner, "WEB HOSTING", second).ok();
    }
    assert_eq!(owner.delete("/v1/address-book/web hosting").ok()["address"].address(), second);
    owner.delete("/v1/address-book/web hosting").refused("not_found");

    let log = owner.get("/v1/audit").ok();
    let changes = log["entries"].items().iter().filter(|entry| entry["name"].is_string());
    let changes = changes.map(|entry| json!([entry["kind"], entry["address"], entry["replaced"]]));
    let [first, second] = [first, second].map(|address| address.to_string());
    assert_eq!(
        Value::from_iter(changes),
        json!([
            ["contact_set", first, null],
            ["contact_set", second, first],
            ["contact_deleted", second, null]
        ])
    );
}

#[test]
fn an_asset_table_that_could_mislead_stops_the_start_by_its_key() {
    let (node, token) = (Anvil::start(), fresh_address());
    let (id, usdc) = (node.chain_id, asset_table(node.chain_id, token, "USDC"));
    for (tables, cause) in [
        (asset_table(5, token, "USDC"), "asset[0].chain"),
        (asset_table(id, solana::fresh_key(), "USDC"), "asset[0].address"),
        (asset_table(id, token, "USD\u{421}"), "asset[0].name"),
        (asset_table(id, token, "eth"), "asset[0].name: eth is the chain's own coin"),
        (usdc.clone() + &asset_table(id, fresh_address(), "usdc"), "asset[1].name"),
        (usdc.clone() + &asset_table(id, token, "Dollar"), "asset[1].address"),
    ] {
        let complaint =
            Home::configured(&(evm_chain(id, &[&node.url]) + &tables)).run("serve").failed();
        assert!(complaint.contains(cause), "`{cause}` is not in: {complaint}");
    }
}
