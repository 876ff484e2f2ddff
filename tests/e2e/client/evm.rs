//! From an operation to its outcome, on anvil.

use alloy_primitives::{Signature, utils::format_ether};

use super::*;

#[test]
fn a_swap_is_reviewed_signed_with_a_keystore_and_followed_to_its_outcome() {
    let evm = Evm::serve("");
    let (dex, shell) = (evm.uniswap(), Shell::new(&evm.api));
    let mut cast =
        std::process::Command::new(repository().join("node_modules/@foundry-rs/cast/bin.mjs"));
    cast.args(["wallet", "import", "key", "--unsafe-password", "open sesame", "--private-key"]);
    cast.arg(evm.wallet.key.to_bytes().to_string()).arg("--keystore-dir").arg(shell.path());
    Process::spawn(&mut cast).finish().ok();
    let calls = dex.approve_and_swap(ether(100), evm.me());
    evm.build(&calls);
    shell.save("swap.json", batch(&calls).to_string());

    let mut terminal = shell.terminal(&format!(
        "NO_COLOR=1 lockgate run swap.json --keystore key --rpc {}",
        evm.node.url
    ));
    terminal.answer("password:", "open sesame");
    terminal.answer("[y/N]", "y");
    let screen = terminal.ends_with(0);

    let gained = format_ether(evm.node.token_balance(dex.bought, evm.me()));
    let gained = format!("+{} UNI-V2", gained.trim_end_matches('0'));
    let last =
        evm.node.rpc("eth_getBlockByNumber", json!(["latest", false]))["transactions"][0].take();
    assert_in_order(
        &screen,
        &[
            &format!("Out -100 UNI-V2 to {} token {}", dex.pair, dex.sold),
            &format!("In {gained} from {} token {}", dex.pair, dex.bought),
            &format!("Allows {} may take 100 UNI-V2 none of it is left", dex.router),
            "Fee about 0.0",
            "Step 1 approve(address,uint256)",
            "Commit and sign?",
            "is completed, as simulated",
            &format!("On chain {gained}"),
            last.text(),
        ],
    );
    assert!(!screen.contains("sesame") && sent(&evm) == 2, "{screen}");
}

#[test]
fn the_stages_chain_through_pipes_and_messages_are_signed() {
    let (evm, payee) = (Evm::dev(), fresh_address());
    let shell = Shell::of_owner(&evm);
    for json in ["", "--json"] {
        let stages = format!(
            "lockgate stage to={payee} value=7 {json} | lockgate simulate - {json} \
             | lockgate commit - --yes {json} | lockgate actions sign - --yes"
        );
        assert_eq!(shell.json(&stages)["actions"][0]["state"], "completed");
    }
    assert_eq!(evm.node.balance(payee), U256::from(14));

    let typed = json!({
        "types": { "Mail": [{ "name": "body", "type": "string" }] }, "primaryType": "Mail",
        "domain": { "name": "Post", "chainId": evm.node.chain_id }, "message": { "body": "hello" },
    });
    let typed_hash = serde_json::from_value::<alloy_dyn_abi::TypedData>(typed.clone()).unwrap();
    for (argument, hash) in [
        ("message=hello".to_owned(), alloy_primitives::eip191_hash_message("hello")),
        (format!("'typed_data:={typed}'"), typed_hash.eip712_signing_hash().unwrap()),
    ] {
        let done = shell.json(&format!("lockgate run evm_commit_message {argument} --yes"));
        let signature = done["actions"][0]["result"]["outputs"][0]["signature"].text();
        let signer = signature.parse::<Signature>().unwrap().recover_address_from_prehash(&hash);
        assert_eq!(signer.unwrap(), evm.me());
    }

    let committed = shell.run(&format!("lockgate call {} | lockgate commit - --yes", pay(payee)));
    let id = committed.ok().trim().to_owned();
    assert_in_order(
        &shell.run("lockgate actions list --state pending").ok(),
        &["pending Send 1 ETH", &id],
    );
    shell.json(&format!("lockgate actions reject {id} --reason 'too dear'"));
    assert_in_order(
        &shell.run(&format!("lockgate actions show {id}")).ok(),
        &["is rejected", "too dear"],
    );
    assert_eq!(
        shell.refused(&format!("lockgate actions sign {id} --yes"), 8)["code"],
        "not_completed"
    );
    assert_eq!(sent(&evm), 2);

    assert_in_order(
        &shell.run("lockgate catalog core").ok(),
        &["operation apps/default/operations/evm_transfer"],
    );
    assert_in_order(
        &shell.run("lockgate catalog evm_transfer").ok(),
        &["Needs amount", "Takes token"],
    );
    let balance = shell.json(&format!("lockgate catalog evm/balance address={payee}"));
    assert_eq!(balance["balance"]["amount"], "14");
}

#[test]
fn a_build_on_two_chains_is_signed_on_each_and_each_action_shows_its_own_steps() {
    let (node, other, payee) = (Anvil::start(), Anvil::with(&["--chain-id=1337"]), fresh_address());
    let chains =
        [&node, &other].map(|node| evm_chain(node.chain_id, &[&node.url]) + "confirmations = 1\n");
    let evm = Evm::serve_from(node, Home::configured(&chains.concat()));
    other.set_balance(evm.me(), ether(10));
    let shell =
        Shell::new(&evm.api).with("LOCKGATE_RPC", format!("{},{}", other.url, evm.node.url));
    shell.save("dev-evm-key.json", json!(evm.wallet.key.to_bytes()).to_string());
    let on =
        |chain: u64, amount| Call::payment(payee, ether(amount)).action().with("/chain_id", chain);
    let body = json!({ "actions": [on(31337, 1), on(1337, 2)] });
    eventually("the balance to show", || {
        (evm.api.build(&body).ok()["simulation"]["status"] == "passed").then_some(())
    });

    let done = shell.json(&format!("lockgate run '{body}' --yes --dev-keys ."));
    assert_eq!((evm.node.balance(payee), other.balance(payee)), (ether(1), ether(2)));
    let path = format!("{}/review", action_path(&done["actions"][1]));
    let review = evm.api.get(&path).ok()["review"].take();
    let [out] = review["assetsOut"].items() else { panic!("{review:#}") };
    assert_eq!(
        json!([out["units"], out["chainId"], review["part"]["number"]]),
        json!(["2", 1337, 2])
    );

    let elsewhere =
        json!({ "scopes": ["agent:read"], "apps": ["other"], "expiresAt": now() + 600 });
    evm.api.narrowed(&elsewhere).get(&path).refused("not_found");
    let browser = json!({ "scopes": ["pipeline:catalog"], "expiresAt": now() + 600 });
    evm.api.narrowed(&browser).get(&path).refused("insufficient_scope");
}
