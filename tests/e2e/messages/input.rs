//! What a message may look like, and what is said about those that are no permit.

use super::*;

fn any_permit(evm: &Evm) -> Value {
    permit(fresh_address(), evm.me(), fresh_address(), U256::MAX)
}

#[test]
fn a_field_that_would_not_be_signed_is_refused() {
    let evm = start();
    let payload = any_permit(&evm);
    let stage = |pointer, value: Value| evm.api.stage(&body(&payload.with(pointer, value)));

    stage("/typed_data/message/allowed", json!(false)).invalid("typed_data.message.allowed");
    stage("/typed_data/domain/chain", json!(1)).invalid("typed_data.domain.chain");
    stage("/typed_data/message/value", json!(1e18)).invalid("typed_data.message.value");
    let twice = payload["typed_data"].to_string().replace("\"nonce\":0", "\"nonce\":0,\"nonce\":1");
    stage("/typed_data", json!(twice)).invalid("nonce");
    evm.api.stage(&body(&payload).with("/actions", [payment(1).action()])).invalid("actions");
}

#[test]
fn a_chain_id_reads_the_same_in_every_spelling_and_another_is_critical() {
    let evm = start();
    let payload = any_permit(&evm);
    let with_chain = |id: Value| payload.with("/typed_data/domain/chainId", id);
    let plain = build(&evm, &payload);
    assert!(!findings(&plain).contains(&"foreign_domain"));

    let as_text = payload.with("/typed_data", payload["typed_data"].to_string());
    for spelled in [with_chain(json!("1337")), with_chain(json!("0x539")), as_text] {
        assert_eq!(build(&evm, &spelled)["actions"], plain["actions"]);
    }
    evm.api.stage(&body(&with_chain(json!(" 1337")))).invalid("domain.chainId");

    let foreign = build(&evm, &with_chain(json!(1)));
    let mut found = foreign["report"]["findings"].items().iter();
    assert_eq!(
        found.find(|found| found["code"] == "foreign_domain").unwrap()["severity"],
        "critical"
    );
    assert_eq!(foreign["simulation"]["approvals"][0]["chainId"], 1);
    complete(&evm, &foreign);
}

#[test]
fn typed_data_of_every_shape_is_hashed_as_viem_hashes_it() {
    let evm = start();
    let types = "Order(Party[] parties,int64 delta,bytes data,bytes4 tag,uint256[2][] grid,string note,bool[] none)\
        Party(address account,Asset asset)Asset(uint256 id)";
    let message = json!({
        "parties": [{ "account": evm.me(), "asset": { "id": U256::MAX } }],
        "delta": -5, "data": "0x00ff", "tag": "0x01020304", "grid": [[1, 2], [3, 4]],
        "note": "é\u{1b}[2J", "none": [],
    });
    let payload = typed(types, json!({ "name": "Venue", "salt": B256::repeat_byte(7) }), message);

    let built = build(&evm, &payload);
    assert_eq!(findings(&built), ["unmetered_message"]);
    assert_eq!(built["simulation"]["warnings"].items().len(), 1);
    let args = built["report"]["steps"][0]["call"]["args"].items();
    let shown = |name: &str, value: String| args.contains(&json!({ "name": name, "value": value }));
    assert!(shown("message.parties[0].asset.id", U256::MAX.to_string()));
    assert!(shown("message.note", "é\u{fffd}[2J".into()));

    let in_javascript = serde_json::from_str(&inspect_builds(&[built], None)[0].text).unwrap();
    let [as_given] = sign_with_viem(&evm.wallet, [&payload]);
    assert_eq!(complete(&evm, &in_javascript), as_given.signature);
}

#[test]
fn a_sign_in_raises_no_warning_and_a_bare_hash_is_critical() {
    let evm = start();
    let sign_in = build(&evm, &personal("example.com wants you to sign in\n\nNonce: 7"));
    assert_eq!(sign_in["simulation"]["warnings"], json!([]));
    assert_eq!(sign_in["report"]["steps"][0]["call"]["args"][2]["value"], "Nonce: 7");
    complete(&evm, &sign_in);

    let hash = build(&evm, &personal(&B256::repeat_byte(0xfe).to_string()));
    assert_eq!(findings(&hash), ["opaque_hash"]);
    complete(&evm, &hash);
}

#[test]
fn the_descriptor_and_the_openapi_document_show_the_message_body() {
    let evm = start();
    let schema = &evm.api.get(&evm.api.route("stage")).ok()["inputSchema"];
    assert!(mentions(&schema["properties"]["message"], "EvmStageMessage"), "{schema:#}");
    assert!(mentions(&schema["$defs"]["Payload"], "evm_typed_data"));
    let document = evm.api.get("/openapi.json").ok();
    assert!(document["components"]["schemas"]["EvmStageMessage"].is_object());
}
