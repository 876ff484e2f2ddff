//! Accounts, holdings and programs.

use super::*;
use crate::harness::solana::{token::Extension, *};

const MARKET: &str = include_str!("../../idls/market.json");
const LEGACY_VAULT: &str = include_str!("../../idls/legacy-vault.json");

#[test]
fn accounts_and_holdings_are_the_nodes() {
    let svm = Svm::serve("");
    let (node, me) = (&svm.node, svm.me());
    let plain = Token::issue(node, me, 1_500_000, None);
    let named = Token::issue(node, me, u64::MAX, Some(Extension::Symbol("BIG")));
    let empty = Token::issue(node, me, 0, None);
    let get = |path: String| svm.api.get(&format!("/v1/pipeline/svm/{path}"));
    let account = |key: Key| get(format!("account?pubkey={key}")).ok();

    let (before, context) = (node.slot(), get("context".into()).ok());
    assert_eq!([&context["wallet"], &context["cluster"]], [me.to_string().as_str(), "localnet"]);
    assert!((before..=node.slot()).contains(&context["slot"].integer()));
    assert_eq!(get("account".into()).ok()["balance"]["amount"], node.balance(me).to_string());
    assert_eq!(account(fresh_key())["exists"], false);
    let mint = account(named.mint);
    assert_eq!(
        [&mint["data_base64"], &mint["owner"]],
        [&node.account(named.mint)["data"][0], &node.account(named.mint)["owner"]]
    );
    assert_eq!(
        [&mint["mint"]["supply"]["amount"], &mint["mint"]["supply"]["symbol"]],
        [u64::MAX.to_string().as_str(), "BIG"]
    );
    let long = fresh_key();
    node.set_account(long, fresh_key(), &[7; 20_000]);
    assert_eq!(
        [&account(long)["data_bytes"], &account(long)["truncated"]],
        [&json!(20_000), &json!(true)]
    );

    let all = get("token-holdings".into()).ok();
    assert_eq!(
        (&all["total"], all["holdings"][2]["mint"].text()),
        (&json!(3), &*empty.mint.to_string())
    );
    for held in all["holdings"].items() {
        let told = &node.rpc("getTokenAccountBalance", json!([held["account"]]))["value"];
        assert_eq!(
            [&held["balance"]["amount"], &held["balance"]["formatted"]],
            [&told["amount"], &told["uiAmountString"]]
        );
        assert_eq!(&account(held["account"].text().parse().unwrap())["token_account"], held);
    }
    for (query, total) in [
        ("include_token_2022=false".to_owned(), 2),
        (format!("program_id={}", named.program), 1),
        (format!("mint={}&cluster=solana:localnet", plain.mint), 1),
        (format!("mint={}&program_id={}", plain.mint, named.program), 0),
        (format!("owner={}", fresh_key()), 0),
    ] {
        assert_eq!(get(format!("token-holdings?{query}")).ok()["total"], total, "{query}");
    }
    assert_refused(get(format!("token-holdings?mint={me}")), "mint", "not a token's mint");
    assert_refused(get(format!("account?pubkey={OPERATOR}")), "pubkey", "EVM address");
    get("context?cluster=devnet".into()).refused("unsupported_chain");

    let blank = node.data(empty.account(me));
    (0..100).for_each(|_| node.set_account(fresh_key(), empty.program, &blank));
    let crowded = get("token-holdings".into()).ok();
    assert!(crowded["total"] == 103 && crowded["truncated"] == true);
    assert_eq!(crowded["holdings"].items().len(), 100);
    assert_eq!(crowded["holdings"].items()[..2], all["holdings"].items()[..2]);
}

#[test]
fn a_program_comes_with_its_idl_from_a_file_or_from_the_chain() {
    let (node, [filed, published]) = (Surfpool::start(), [fresh_key(), fresh_key()]);
    let home = Home::configured(&format!("{}idl_dir = \".\"", svm_cluster(&node.url)));
    std::fs::write(home.path().join(format!("{filed}.json")), MARKET).unwrap();
    let svm = Svm::serve_from(node, home);
    [filed, published].into_iter().for_each(|program| svm.node.deploy(program, &exiting_with(0)));
    let get = |program: Key, query: &str| {
        svm.api.get(&format!("/v1/pipeline/svm/program?program_id={program}{query}"))
    };
    let [market, vault] =
        [MARKET, LEGACY_VAULT].map(|text| serde_json::from_str::<Value>(text).unwrap());

    let whole = get(filed, "").ok();
    assert_eq!([&whole["idl"], &whole["loader"]], [&market, &svm.node.account(filed)["owner"]]);
    let parsed = |key: &Value| {
        svm.node.rpc("getAccountInfo", json!([key, { "encoding": "jsonParsed" }]))["value"]["data"]
            ["parsed"]["info"]
            .take()
    };
    let authority = parsed(&parsed(&json!(filed.to_string()))["programData"])["authority"].take();
    assert_eq!(whole["upgrade_authority"], authority.text());
    let one = |name: &str| get(filed, &format!("&instruction={name}")).ok()["idl"].take();
    assert_eq!(
        one("setNumbers"),
        json!({ "instructions": [market["instructions"][0]], "types": [] })
    );
    assert_eq!(one("place_order")["types"].items().len(), market["types"].items().len());
    let summary = get(filed, "&mode=summary").ok();
    assert_eq!(
        [&summary["instructions"], &summary["idl"]],
        [&json!(["set_numbers", "place_order"]), &Value::Null]
    );
    assert_refused(get(filed, "&instruction=cancel"), "instruction", "the IDL has set_numbers");
    assert_refused(get(svm.me(), ""), "program_id", "no program");

    assert!(mentions(&get(published, "").ok()["note"], "does not exist"));
    let input =
        json!({ "idl": vault, "program": published.to_string(), "wallet": svm.me().to_string() });
    let anchor: Value =
        serde_json::from_slice(&run_script("anchor-calls.js", &[], &input.to_string())).unwrap();
    let bytes: Vec<u8> = serde_json::from_value(anchor["published"].clone()).unwrap();
    svm.node.set_account(anchor["idlAccount"].text().parse().unwrap(), published, &bytes);
    let found = get(published, "").ok();
    assert_eq!(
        [&found["idl"]["instructions"], &found["idl_source"]],
        [&vault["instructions"], &json!("chain")]
    );
}
