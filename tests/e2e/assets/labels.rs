//! What a token says about itself.

use alloy_primitives::hex;

use super::{deploy, held_token};
use crate::harness::*;

on_both_engines!(old_and_missing_metadata_is_read, hostile_labels_are_bounded_and_inert);

fn labelled(node: &EvmPeer, holder: Address, label: &[u8], decimals: u8) -> Address {
    let arguments = abi_encode!("(bytes,uint8)", hex::encode_prefixed(label), decimals);
    let token = node.deploy(compiled("LabelledToken"), &arguments);
    node.transact(&call!(token, "mint(address,uint256)", holder, ether(1)));
    token
}

fn send_some(token: Address) -> Call {
    transfer(token, fresh_address(), U256::from(5))
}

fn old_and_missing_metadata_is_read(engine: Engine) {
    let evm = engine.start();
    let build =
        evm.build(&["Bytes32Token", "NamelessToken"].map(|name| send_some(held_token(&evm, name))));
    let [maker, nameless] = build["simulation"]["balanceChanges"].items() else {
        panic!("{build}")
    };
    assert_eq!(
        json!([maker["symbol"], maker["name"], maker["decimals"]]),
        json!(["MKR", "Maker", 18])
    );
    assert!(["symbol", "name", "decimals"].iter().all(|key| nameless.get(key).is_none()));
    assert!(mentions(&build["summary"], "5 units of"), "{}", build["summary"]);
    super::assert_findings(&build, &[]);
}

fn hostile_labels_are_bounded_and_inert(engine: Engine) {
    let evm = engine.start();
    let spender = deploy(&evm.node, "Puller");
    let labels: [&[u8]; 5] = [
        b"USD<script>alert(1)</script>",
        b"USD\x1b[2J\x07\r\nApproved",
        "USD\u{202e}C\u{2066}\u{200b}\u{9b}".as_bytes(),
        b"USD\xff\xfe\0",
        &b"USD".repeat(3_400),
    ];
    for label in labels {
        let token = labelled(&evm.node, evm.me(), label, u8::MAX);
        let build = evm.build(&[send_some(token), super::approve(token, spender, U256::MAX)]);
        let change = &build["simulation"]["balanceChanges"][0];
        for (text, most) in [
            (&change["symbol"], 32),
            (&change["name"], 64),
            (&build["simulation"]["warnings"][0], 200),
            (&build["summary"]["title"], 400),
        ] {
            let is_inert = |c: char| matches!(c, ' '..='~' | '\u{fffd}' | '…') && !"<>".contains(c);
            let text = text.text();
            assert!(text.contains("USD") && text.chars().all(is_inert), "{text:?}");
            assert!(text.chars().count() <= most, "{text:?}");
        }
    }
}

#[test]
fn one_address_has_its_own_metadata_on_each_chain() {
    for engine in [Engine::Revm, Engine::Node] {
        let other = Anvil::with(&["--chain-id=1337"]);
        let table = format!("{}engine = {:?}", evm_chain(1337, &[&other.url]), engine.name());
        let node = Anvil::start();
        let first =
            format!("{}engine = {:?}", evm_chain(node.chain_id, &[&node.url]), engine.name());
        let evm = Evm::serve_from(node, Home::configured(&format!("{first}\n{table}")));
        other.set_balance(evm.me(), ether(1));
        let token = labelled(&evm.node, evm.me(), b"SIX", 6);
        assert_eq!(labelled(&other, evm.me(), b"EIGHT", 8), token);

        let on = |chain: u64| send_some(token).action().with("/chain_id", chain);
        let body = json!({ "actions": [on(evm.node.chain_id), on(1337)] });
        let build = eventually("both chains' latest blocks", || {
            Some(evm.build_body(&body)).filter(|build| simulated_block(build, 1337) == other.head())
        });
        let label =
            |change: &Value| json!([change["chainId"], change["symbol"], change["decimals"]]);
        let labels: Vec<_> =
            build["simulation"]["balanceChanges"].items().iter().map(label).collect();
        assert_eq!(labels, [json!([31337, "SIX", 6]), json!([1337, "EIGHT", 8])]);
    }
}
