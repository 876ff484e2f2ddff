//! Calls and reverts as the report shows them, against the node's bytes and `cast`'s reading.

use std::process::Command;

use crate::harness::*;

on_both_engines!(
    standard_reverts_are_decoded,
    a_custom_error_is_decoded_from_the_actions_abi,
    a_reason_is_bounded_and_inert,
);

/// The values that `cast` reads from `data`, without the rounded form that it adds to large numbers.
fn cast(command: &str, arguments: &[&str]) -> Vec<String> {
    let launcher = repository().join("node_modules/.bin/cast");
    let output = Command::new(launcher).arg(command).args(arguments).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let value = |line: &str| match line.rsplit_once(" [") {
        Some((number, _)) if number.parse::<U256>().is_ok() => number.to_owned(),
        _ => line.trim_matches('"').to_owned(),
    };
    String::from_utf8(output.stdout).unwrap().lines().map(value).collect()
}

/// What the call returns when the wallet really sends it.
fn mined_revert(evm: &Evm, call: &Call) -> String {
    let hash = evm.wallet.send(&evm.node, call);
    assert_eq!(evm.node.receipt(hash)["status"], "0x0");
    let trace = evm.node.rpc("debug_traceTransaction", json!([hash, { "tracer": "callTracer" }]));
    trace["output"].text().to_owned()
}

fn standard_reverts_are_decoded(engine: Engine) {
    let evm = engine.start();
    let reverts = evm.node.deploy(compiled("Reverts"), &[]);
    let token = evm.node.deploy(compiled("StandardToken"), &[]);
    let failure = |call: Call, error: &str| {
        let build = evm.build(std::slice::from_ref(&call));
        let data = mined_revert(&evm, &call);
        assert_eq!(build["report"]["steps"][0]["revert"]["data"], data);
        (failure_reason(&build).to_owned(), cast("decode-calldata", &[error, &data]).join(", "))
    };

    let (reason, text) = failure(call!(reverts, "withReason(string)", "closed"), "Error(string)");
    assert_eq!(reason, text);

    let (reason, code) = failure(call!(reverts, "withPanic(uint256)", 0), "Panic(uint256)");
    assert!(
        reason.starts_with(&format!("Panic({:#04x})", code.parse::<u8>().unwrap())),
        "{reason}"
    );
    assert!(reason.contains("division"), "{reason}");

    let (reason, values) = failure(
        transfer(token, fresh_address(), ether(5)),
        "ERC20InsufficientBalance(address,uint256,uint256)",
    );
    assert_eq!(reason, format!("ERC20InsufficientBalance({values})"));

    let silent = evm.build(&[call!(reverts, "withBytes(bytes)", "0x")]);
    assert_eq!(failure_reason(&silent), "it reverted without a reason");
}

fn a_custom_error_is_decoded_from_the_actions_abi(engine: Engine) {
    let evm = engine.start();
    let call = call!(evm.node.deploy(compiled("Reverts"), &[]), "withCustomError(uint256)", 77);
    let data = mined_revert(&evm, &call);
    let values = cast("decode-calldata", &["TooDear(uint256,address)", &data]).join(", ");
    let body = batch(&[call]);

    assert!(failure_reason(&evm.build_body(&body)).contains(&data[..10]));
    let inputs =
        json!([{ "name": "price", "type": "uint256" }, { "name": "seller", "type": "address" }]);
    for item in [
        json!("error TooDear(uint256 price, address seller)"),
        json!({ "type": "error", "name": "TooDear", "inputs": inputs }),
    ] {
        let build = evm.build_body(&body.with("/actions/0/abi", [item]));
        assert_eq!(failure_reason(&build), format!("TooDear({values})"));
    }
}

fn a_reason_is_bounded_and_inert(engine: Engine) {
    let evm = engine.start();
    let reverts = evm.node.deploy(compiled("Reverts"), &[]);
    let text = format!("\u{1b}[2J\u{202e}{}", "a".repeat(10_000));
    let encoded = abi_encode!("(bytes)", alloy_primitives::hex::encode_prefixed(text));
    let data = format!("0x08c379a0{}", alloy_primitives::hex::encode(encoded));

    let build = evm.build(&[call!(reverts, "withBytes(bytes)", data)]);
    let reason = failure_reason(&build);
    assert!(reason.contains("aaaa") && reason.chars().count() <= 300, "{reason}");
    assert!(!reason.contains(['\u{1b}', '\u{202e}']), "{reason}");
}

#[test]
fn a_decoded_call_equals_casts_reading_of_its_bytes() {
    let (evm, to) = (Evm::dev(), fresh_address());
    let path = format!("[{to},{}]", evm.me());
    let swap = "swapExactTokensForTokens(uint256,uint256,address[],address,uint256)";
    let own = "settle((uint8,bool)[],int256,bytes4,bytes,string)";
    for (signature, call) in [
        ("transfer(address,uint256)", transfer(to, evm.me(), U256::MAX)),
        (swap, call!(to, swap, ether(1), 2, path, to, 3)),
        (own, call!(to, own, "[(1,true),(2,false)]", -5, "0x01020304", "0xbeef", "note")),
    ] {
        let body = batch(std::slice::from_ref(&call));
        let build = evm.build_body(&body.with("/actions/0/abi", [format!("function {own}")]));
        let decoded = &build["report"]["steps"][0]["call"];
        assert_eq!(decoded["signature"], signature);
        let values: Vec<_> =
            decoded["args"].items().iter().map(|arg| arg["value"].text()).collect();
        assert_eq!(values, cast("decode-calldata", &[signature, &call.data.to_string()]));
    }
}

#[test]
fn bytes_that_are_not_exactly_a_known_call_are_not_shown_as_one() {
    let evm = Evm::dev();
    let exact = transfer(fresh_address(), fresh_address(), U256::ONE);
    let mut dirty = exact.data.to_vec();
    dirty[4] = 1;
    for data in [dirty, [&exact.data[..], &[0]].concat(), exact.data[..40].to_vec()] {
        let build = evm.build(&[Call { data: data.into(), ..exact.clone() }]);
        assert_eq!(build["report"]["steps"][0].get("call"), None);
    }
}
