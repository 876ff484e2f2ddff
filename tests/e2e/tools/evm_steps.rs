//! Transfers, approvals, and steps that pass through.

use super::*;

#[test]
fn amounts_as_people_say_them_arrive_in_the_tokens_own_units() {
    let evm = Evm::dev();
    let (api, node, me, payee) = (&evm.api, &evm.node, evm.me(), fresh_address());
    let six = node.deploy(compiled("LabelledToken"), &abi_encode!("(bytes,uint8)", "0x534958", 6));
    let nameless = node.deploy(compiled("NamelessToken"), &[]);
    node.transact(&call!(six, "mint(address,uint256)", me, 9_000_000));
    let land = |tool: &str, arguments: Value| {
        let answer = invoke(api, tool, arguments).ok();
        evm.complete(&evm.commit_build(&answer["build"]));
        answer["amount"].amount()
    };

    let wei = land("evm_transfer", json!({ "to": payee, "amount": "1.000000000000000001" }));
    assert_eq!([wei, node.balance(payee)], [ether(1) + U256::ONE; 2]);
    let payment = json!({ "to": payee, "amount": "1.5", "token": six });
    let units = land("evm_transfer", payment.clone());
    assert_eq!([units, node.token_balance(six, payee)], [U256::from(1_500_000); 2]);
    for (amount, allowed) in [(json!(2), 2_000_000), (json!("0"), 0)] {
        land("evm_approve", json!({ "token": six, "spender": payee, "amount": amount }));
        assert_eq!(node.allowance(six, me, payee), U256::from(allowed));
    }
    assert_failed(&build(api, "evm_transfer", &payment.with("/amount", "8")));

    for (field, value, cause) in [
        ("amount", json!("0.0000001"), "more decimals than the token, which has 6"),
        ("amount", json!("1,5"), "comma"),
        ("amount", json!("-1"), "negative"),
        ("amount", json!("1e3"), "exponent"),
        ("amount", json!(1.5), "send a string"),
        ("amount", json!("0"), "is zero"),
        ("token", json!(""), "not an address"),
        ("token", json!(nameless), "gives no decimals"),
        ("token", json!(payee), "no contract"),
        ("to", json!(solana::fresh_key().to_string()), "not an EVM address"),
    ] {
        assert_refused(
            invoke(api, "evm_transfer", payment.with(&format!("/{field}"), value)),
            field,
            cause,
        );
    }
}

#[test]
fn a_step_is_what_staging_the_same_arguments_gives() {
    let evm = Evm::dev();
    let (api, token) = (&evm.api, deploy_token(&evm.node));
    let encode =
        json!({ "signature": "approve(address,uint256)", "args": [OPERATOR, "9007199254740993"] });
    let action = json!({ "to": token, "data": { "encode": encode }, "value": "0", "gas_limit": null, "kind": "approve", "description": "Approve" });
    let staged = api.stage(&json!({ "actions": [action] })).ok();
    assert_eq!(build(api, "evm_stage_tx", &action)["actions"], staged["actions"]);
    assert_refused(
        invoke(api, "evm_stage_tx", action.with("/data/encode/args/1", "1.5")),
        "data.encode.args[1]",
        "fraction",
    );

    let typed_data = json!({
        "types": { "Order": [{ "name": "salt", "type": "uint256" }, { "name": "size", "type": "int64" }] },
        "primaryType": "Order",
        "domain": { "name": "Venue", "chainId": 31337 },
        "message": { "salt": u64::MAX, "size": i64::MIN + 1 },
    });
    let payload =
        |arguments| build(api, "evm_commit_message", &arguments)["actions"][0]["payload"].take();
    let signed =
        &payload(json!({ "typed_data": typed_data, "message": "" }))["typed_data"]["message"];
    assert_eq!(signed, &json!({ "salt": "18446744073709551615", "size": "-9223372036854775807" }));
    let plain = json!({ "non_typed_data": " Sign in\n", "domain": { "app": "venue", "chain_id": 31337 }, "request_kind": "login" });
    assert_eq!(payload(plain.clone()), json!({ "kind": "evm_personal", "message": " Sign in\n" }));

    let message = |arguments| invoke(api, "evm_commit_message", arguments);
    assert_refused(message(plain.with("/non_typed_data", "0x123")), "non_typed_data", "odd number");
    assert_refused(message(plain.with("/typed_data", &typed_data)), "typed_data", "either");
    assert_refused(
        message(json!({ "typed_data": typed_data.with("/message/salt", "x") })),
        "typed_data.message.salt",
        "not a number",
    );
    message(plain.with("/domain/chain_id", 1)).refused("unsupported_chain");
}
