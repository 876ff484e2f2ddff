//! What the signer refuses, with nothing signed.

use super::*;

#[test]
fn nothing_is_signed_but_the_attested_build_with_its_own_key_on_its_own_chain() {
    let (evm, stranger) = (Evm::dev(), Home::empty().dev(""));
    let (shell, leg) = (Shell::of_owner(&evm), payment(5));
    let action = evm.commit(std::slice::from_ref(&leg));
    let sign = format!("lockgate actions sign {} --yes", action["id"].text());
    let assert_refused = |options: &str, exit, cause: &str| {
        let error = shell.refused(&format!("{sign} {options}"), exit);
        assert!(mentions(&error, cause), "{options}: {error}");
        assert_eq!((sent(&evm), evm.api.refresh(&action)), (0, action.clone()));
    };

    let twice = json!([action["request"]["transactions"][0], action["request"]["transactions"][0]]);
    for (pointer, value, exit, cause) in [
        ("/request/transactions/0/to", json!(OPERATOR), 6, "step 1 differs"),
        ("/request/transactions/0/value", json!("6"), 6, "step 1 differs"),
        ("/request/transactions/0/data", json!("0x01"), 6, "step 1 differs"),
        ("/request/transactions/0/chain_id", json!(1), 6, "step 1 differs"),
        ("/request/transactions/0/gas", json!("9000000"), 10, "over the cap"),
        ("/request/transactions", twice, 6, "another number"),
        ("/build/actions/0/to", json!(OPERATOR), 6, "attested digest"),
        ("/build/summary/title", json!("Receive 1 ETH"), 6, "not what was attested"),
    ] {
        let relay = Relay::altering(&evm.api, pointer, value);
        assert_refused(&format!("--url {}", relay.url), exit, cause);
    }
    shell
        .save("other.json", stranger.api("evm", "").get("/.well-known/jwks.json").ok().to_string());
    assert_refused("--jwks other.json", 6, "attestation");
    assert_refused(
        &format!("--dev-keys {}", stranger.home.data_dir().display()),
        3,
        "the key is that of",
    );
    let other_chain = Anvil::with(&["--chain-id=1337"]);
    assert_refused(&format!("--rpc {}", other_chain.url), 2, "chain id 1337");

    shell.json(&format!("lockgate wallets mode {} auto", evm.me()));
    assert_refused("", 3, "is auto");
    shell.json(&format!("lockgate wallets mode {} manual", evm.me()));

    let message =
        json!({ "message": { "payload": { "kind": "evm_personal", "message": "hello" } } });
    let message = evm.commit_build(&evm.build_body(&message));
    let relay = Relay::altering(&evm.api, "/request/payloads/0/message", json!("I owe you"));
    let line = format!("lockgate actions sign {} --yes --url {}", message["id"].text(), relay.url);
    assert!(mentions(&shell.refused(&line, 6), "a message differs"));

    evm.node.set_code(leg.to, &vec![0x5f, 0x5f, 0xfd].into());
    assert_refused("", 5, "would fail now");
    evm.node.set_code(leg.to, &vec![].into());
    evm.node.rpc("anvil_setNextBlockBaseFeePerGas", json!([U256::from(100_000_000_000_u64)]));
    evm.node.mine(1);
    assert_refused("", 10, "--max-fee");
    shell.json(&format!("{sign} --max-fee 0.003"));
    let paid = ether(100) - evm.node.balance(evm.me()) - leg.value;
    assert!(evm.node.balance(leg.to) == leg.value && paid <= ether(3) / U256::from(1000));
}
