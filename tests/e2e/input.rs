//! Input as people and models type it, and the errors for what cannot be read.

use crate::harness::*;

const PAYEE: &str = "0x5aAeb6053F3E94C9b9A09f33669435E7Ef1BeAed";

/// `actions` of the Build that is staged from this one action.
#[track_caller]
fn staged(evm: &Evm, action: &Value) -> Value {
    evm.api.stage(&json!({ "actions": [action] })).ok()["actions"].take()
}

#[test]
fn every_spelling_of_a_payment_stages_the_same_action() {
    let evm = Evm::dev();
    let clean = json!({ "to": PAYEE, "value": "255", "chain_id": 31337 });
    let expected = staged(&evm, &clean);
    assert_eq!([&expected[0]["to"], &expected[0]["value"]], [PAYEE, "255"]);

    for spelling in [
        clean.with("/to", PAYEE.to_lowercase()),
        clean.with("/to", format!("0x{}", PAYEE[2..].to_uppercase())),
        clean.with("/value", 255),
        clean.with("/value", "0xff"),
        clean.with("/value", "0xFF"),
        clean.with("/chain_id", "31337"),
        clean.with("/chain_id", "0x7a69"),
        clean.with("/chain_id", Value::Null),
        clean.with("/data", Value::Null),
        clean.with("/data", "0x"),
        clean.with("/data", json!({ "signature": "", "args": [], "raw": "" })),
        clean.with("/gas_limit", Value::Null).with("/description", Value::Null),
    ] {
        assert_eq!(staged(&evm, &spelling), expected, "{spelling}");
    }
    assert_eq!(staged(&evm, &clean.with("/value", 1u64 << 53))[0]["value"], "9007199254740992");
}

#[test]
fn every_form_of_calldata_stages_the_same_bytes() {
    let evm = Evm::dev();
    let signature = "fill((address,uint256),uint256[],bool)";
    let raw = call!(Address::ZERO, signature, format!("({PAYEE},7)"), "[1,2]", true).data;
    let as_text = json!([format!("[\"{PAYEE}\",\"7\"]"), "[\"1\",\"2\"]", "true"]);
    let as_json = json!([[PAYEE, "7"], [1, "0x2"], "true"]);
    let named = "function fill((address, uint) order, uint[] ids, bool all)";

    for data in [
        json!(raw),
        json!(format!("0x{}", raw.to_string()[2..].to_uppercase())),
        json!({ "raw": raw }),
        json!({ "encode": { "signature": signature, "args": as_text } }),
        json!({ "encode": { "signature": signature, "args": as_json } }),
        json!({ "encode": { "signature": named, "args": as_text } }),
        json!({ "signature": signature, "args": as_text, "raw": "" }),
        json!({ "signature": signature, "args": as_text, "raw": raw }),
        json!({ "signature": "", "args": [], "raw": raw }),
    ] {
        assert_eq!(
            staged(&evm, &json!({ "to": PAYEE, "data": data }))[0]["data"],
            json!(raw),
            "{data}"
        );
    }
}

#[test]
fn a_signature_may_name_the_members_of_its_tuples() {
    let evm = Evm::dev();
    // As viem and ethers print it.
    let signature = "function fill((address to, uint256 amount) order)";
    let data = json!({ "encode": { "signature": signature, "args": [[PAYEE, "7"]] } });

    let raw = call!(Address::ZERO, "fill((address,uint256))", format!("({PAYEE},7)")).data;
    assert_eq!(staged(&evm, &json!({ "to": PAYEE, "data": data }))[0]["data"], json!(raw));
}

#[test]
fn a_body_saved_by_an_editor_or_sent_by_plain_curl_is_read() {
    let evm = Evm::dev();
    let action = json!({ "to": PAYEE, "value": "1" });
    let saved = format!("\u{FEFF}{:#}\n", json!({ "actions": [action] })).replace('\n', "\r\n");
    let request = evm.api.request(Method::POST, &evm.api.route("stage"));
    let request = request.header("content-type", "application/x-www-form-urlencoded").body(saved);

    assert_eq!(Reply::of(request).ok()["actions"], staged(&evm, &action));
}

#[test]
fn a_bad_value_is_refused_by_its_fields_name() {
    let evm = Evm::dev();
    let encode =
        |args: Value| json!({ "encode": { "signature": "f(address,uint8)", "args": args } });

    for (field, value) in [
        ("to", json!(PAYEE.replace("aAeb", "aaeb"))),
        ("to", json!(&PAYEE[..41])),
        ("to", json!("vitalik.eth")),
        ("to", Value::Null),
        ("value", json!("1.5")),
        ("value", json!(1.5)),
        ("value", json!("1e18")),
        ("value", json!(-1)),
        ("value", json!("-1")),
        ("value", json!((1u64 << 53) + 1)),
        ("value", json!(format!("0x1{}", "0".repeat(64)))),
        ("value", json!(true)),
        ("data", json!("0x123")),
        ("data", json!("0xzz")),
        ("data", json!({ "encode": { "signature": "f(", "args": [] } })),
        ("data", encode(json!([PAYEE]))),
        ("data", encode(json!([PAYEE, "256"]))),
        ("data", encode(json!([PAYEE, "1.5"]))),
        ("data", encode(json!([PAYEE, "1e2"]))),
        ("data", encode(json!([PAYEE.replace("aAeb", "aaeb"), "1"]))),
        (
            "data",
            json!({ "signature": "f(address,uint8)", "args": [PAYEE, "1"], "raw": "0x12345678" }),
        ),
        ("gas_limit", json!("lots")),
        ("chain_id", json!("mainnet?")),
        ("broadcaster", json!("pigeon")),
        ("amount", json!("1")),
        ("from", json!(PAYEE)),
    ] {
        let body = batch(&[payment(1), payment(2)]).with(&format!("/actions/1/{field}"), &value);
        let reply = evm.api.stage(&body);
        assert!(reply.is_refusal("invalid_request"), "{field} = {value}: {}", reply.body);
        let message = reply.body["error"]["message"].text();
        assert!(message.contains("actions[1]") && message.contains(field), "{value}: {message}");
    }
}

#[test]
fn a_bad_request_is_refused_by_its_fields_name() {
    let evm = Evm::dev();
    let (api, body) = (&evm.api, batch(&[payment(1)]));
    let text =
        |action: &str| api.post_text(&api.route("stage"), format!("{{\"actions\":[{action}]}}"));

    api.stage(&json!({})).invalid("actions");
    api.stage(&json!({ "actions": [] })).invalid("actions");
    api.stage(&json!({ "actions": "pay" })).invalid("actions");
    api.stage(&body.with("/slippage", 1)).invalid("slippage");
    api.stage(&body.with("/toleranceBps", 10_001)).invalid("toleranceBps");
    api.stage(&body.with("/wallet", "mine")).invalid("wallet");
    api.stage(&body.with("/actions/0/chain_id", 1)).refused("unsupported_chain");
    api.post_text(&api.route("commit"), "{}").invalid("build");
    text(&format!(r#"{{"to":"{PAYEE}","value":"1","value":"2"}}"#)).invalid("value");
    text(&format!(r#"{{"to":"{PAYEE}","value":1e18}}"#)).invalid("value");
    text(&format!(r#"{{"to":"{PAYEE}","value":100000000000000000000000}}"#)).invalid("value");
    for broken in [&b""[..], b"{", b"[]", b"null", b"{} {}", b"{\"actions\":\"\xff\"}"] {
        api.post_text(&api.route("stage"), broken).refused("invalid_request");
    }
}

#[test]
fn a_duplicate_key_inside_a_build_is_refused() {
    let evm = Evm::dev();
    let body = json!({ "build": evm.build(&[payment(1)]) }).to_string();
    // A reader that keeps the first of two keys would see another payment than the attested one.
    let doubled = body.replacen("\"value\":", "\"value\":\"999\",\"value\":", 1);

    let reply = evm.api.post_text(&evm.api.route("commit"), doubled);
    assert!(reply.is_refusal("invalid_request") || reply.is_refusal("build_invalid"), "{reply:?}");
}
