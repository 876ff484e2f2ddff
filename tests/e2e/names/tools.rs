//! Names in the tools' arguments.

use super::*;
use crate::harness::solana::*;

fn run(api: &Api, tool: &str, arguments: Value) -> Reply {
    api.post(&format!("/v1/pipeline/apps/default/operations/{tool}"), &arguments)
}

#[test]
fn a_model_pays_25_usdc_to_hosting_on_each_family() {
    let cluster = Surfpool::start();
    let (wallet, landlord) = (SvmWallet::funded(&cluster), fresh_key());
    let mint = Token::issue(&cluster, wallet.address, 100 * SOL, None);
    let tables = svm_cluster(&cluster.url) + &asset_table("localnet", mint.mint, "USDC");
    let ((evm, usdc), hosting) = (with_usdc(&tables), fresh_address());
    evm.server.home.json(&format!("wallet link --account app {}", wallet.address));
    put(&evm.api, "hosting", hosting).ok();
    put(&evm.api, "landlord", landlord).ok();

    let [_, simulated, on_evm, staged, _, on_svm] = over_mcp(
        &evm.api,
        [
            ("evm_transfer", json!({ "to": " Hosting", "amount": "25", "token": "usdc" })),
            ("evm_simulate", json!({})),
            ("evm_commit_txs", json!({})),
            ("svm_transfer", json!({ "to": "landlord", "amount": "25", "mint": "USDC" })),
            ("svm_simulate", json!({})),
            ("svm_commit_txs", json!({})),
        ],
    );
    assert_eq!(simulated["names"][0], json!({ "name": "hosting", "address": hosting.to_string() }));
    let [on_evm, on_svm] =
        [on_evm, on_svm].map(|committed| evm.api.refresh(&committed["actions"][0]));
    evm.complete(&on_evm);
    wallet.execute(&cluster, &on_svm["request"]);
    assert_eq!(evm.node.token_balance(usdc, hosting), U256::from(25_000_000));
    assert_eq!(staged["formatted"], "25");
    assert_eq!(U256::from(mint.balance(&cluster, landlord)), staged["amount"].amount());

    let held =
        run(&evm.api, "evm_get_token_holdings", json!({ "address": "hosting", "tokens": "USDC" }));
    assert!(mentions(&held.ok(), "\"25000000\""));
    let line = &evm.api.get("/v1/spending?token=usdc").ok()["lines"][0];
    assert_eq!([&line["payeeName"], &line["assetName"], &line["units"]], ["hosting", "USDC", "25"]);
    let transfers = json!([{ "to": "landlord", "amount": "1", "mint": "usdc" }, { "to": "landlady", "amount": "1" }]);
    run(&evm.api, "svm_transfers", json!({ "transfers": transfers })).invalid("transfers[1].to: ");
    let transfers =
        json!([transfers[0], { "to": fresh_key().to_string(), "amount": "1", "mint": "SOL" }]);
    let packed = run(&evm.api, "svm_transfers", json!({ "transfers": transfers })).ok();
    assert_passed(&packed["build"]);
    assert!(
        [landlord, mint.mint]
            .iter()
            .all(|key| mentions(&packed["build"]["report"]["otherChanges"], key))
    );
    run(&evm.api, "svm_transfer", json!({ "to": "hosting", "amount": "1" }))
        .invalid("no svm address");
}

#[test]
fn only_a_listed_name_resolves_and_a_refusal_lists_those_that_would() {
    let ((evm, usdc), hosting) = (with_usdc(""), fresh_address());
    labelled_token(&evm.node, evm.me(), "DAI");
    put(&evm.api, "hosting", hosting).ok();
    let send = |to: &str, token: &str| {
        run(&evm.api, "evm_transfer", json!({ "to": to, "amount": "1", "token": token }))
    };

    send("hostng", "USDC").invalid("The known names are: hosting");
    send("h\u{43e}sting", "USDC").invalid("to: ");
    send("USDC", "USDC").invalid("to: ");
    send("hosting", "DAI").invalid("The known names are: ETH, USDC");
    send("hosting", "hosting").invalid("token: ");
    send("hosting", "").invalid("token");
    send(&hosting.to_string()[..41], "USDC").invalid("40 hex digits");
    let coin = send("hosting", "eth").ok();
    let sent = &coin["build"]["actions"][0];
    assert_eq!((sent["to"].address(), sent["value"].amount()), (hosting, ether(1)), "{coin:#}");
    let approve = |token| {
        run(&evm.api, "evm_approve", json!({ "spender": "hosting", "amount": "1", "token": token }))
    };
    approve("ETH").invalid("own coin");
    let approval = &approve("USDC").ok()["build"]["simulation"]["approvals"][0];
    assert_eq!([approval["asset"].address(), approval["spender"].address()], [usdc, hosting]);

    let browsing = evm.api.narrowed(&json!({ "scopes": ["pipeline:catalog"] }));
    run(&browsing, "evm_get_balance", json!({ "address": "hosting" }))
        .refused("insufficient_scope");
    let described = browsing.get("/v1/pipeline/apps/default/operations/evm_transfer").ok();
    assert!(mentions(&described, "address book"));
}
