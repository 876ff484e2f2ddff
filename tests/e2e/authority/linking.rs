//! Linking a wallet by a signed challenge.

use alloy_primitives::{Bytes, eip191_hash_message};
use alloy_signer::SignerSync;

use super::*;

on_both_families!(
    a_signed_challenge_links_once,
    relinking_keeps_the_mode_and_unlinking_ends_the_grants
);

#[track_caller]
fn challenge(api: &Api, address: impl ToString) -> Value {
    api.post("/v1/wallets/challenges", &json!({ "address": address.to_string() })).ok()
}

fn link(api: &Api, challenge: &Value, signature: impl ToString) -> Reply {
    api.post(
        "/v1/wallets",
        &json!({ "challenge": challenge["id"], "signature": signature.to_string() }),
    )
}

fn a_signed_challenge_links_once(scene: Scene) {
    let owner = &scene.owner;
    owner.delete(&scene.path("")).ok();
    let [first, second] = [(); 2].map(|()| challenge(owner, &scene.wallet));
    let signature = scene.sign(first["message"].text());
    for wrong in [&scene.sign(second["message"].text()), "", "é"] {
        link(owner, &first, wrong).invalid("signature");
    }
    let not_ours = challenge(owner, &scene.payee);
    link(owner, &not_ours, scene.sign(not_ours["message"].text())).invalid("signature");

    scene.server.home.json("account create other");
    let outsider = scene.server.home.json("token create --account other --scope wallet:admin");
    link(&owner.with_token(outsider["token"].text()), &first, &signature).refused("not_found");
    let confined = owner.narrowed(&json!({ "scopes": ["wallet:admin"], "wallets": [scene.payee] }));
    link(&confined, &first, &signature).refused("not_found");
    assert!(!mentions(&owner.get("/v1/wallets").ok(), &scene.wallet));

    let (linked, refused): (Vec<_>, Vec<_>) = at_once(8, |_| link(owner, &first, &signature))
        .into_iter()
        .partition(|reply| reply.status == 200);
    assert_eq!(linked.len(), 1);
    assert_eq!([&linked[0].body["address"], &linked[0].body["mode"]], [&scene.wallet, "manual"]);
    assert!(refused.iter().all(|reply| reply.is_refusal("not_found")));
    scene.pay(1).ok();
}

fn relinking_keeps_the_mode_and_unlinking_ends_the_grants(scene: Scene) {
    let relink = || {
        let challenge = challenge(&scene.owner, &scene.wallet);
        link(&scene.owner, &challenge, scene.sign(challenge["message"].text())).ok()["mode"].take()
    };
    scene.grant(&scene.terms(5));
    scene.set_mode("denied");
    assert_eq!((relink(), scene.grants().len()), (json!("denied"), 1));
    scene.owner.delete(&scene.path("")).ok();
    put(&scene.owner, &scene.path("/policy"), &json!({ "mode": "auto" })).refused("not_found");
    assert_eq!(relink(), "manual");
    scene.set_mode("auto");
    scene.denied(scene.pay(1), "grants");
}

#[test]
fn viem_reads_the_message_and_would_have_written_the_same() {
    let evm = Evm::serve("public_url = \"https://pay.example:8443/gate/\"");
    let token = evm.server.home.json("token create --account app --scope wallet:admin");
    let (owner, start) = (evm.api.with_token(token["token"].text()), now());
    let challenge = challenge(&owner, evm.me().to_string().to_lowercase());
    let message = challenge["message"].text();
    let read: Value =
        serde_json::from_slice(&run_script("read-challenge.js", &[], message)).unwrap();
    assert_eq!(read["remade"].text().replace(".000Z", "Z"), message);
    assert_eq!(
        [&read["domain"], &read["uri"]],
        ["pay.example:8443", "https://pay.example:8443/gate"]
    );
    assert_eq!(
        [&read["address"], &read["chainId"]],
        [&json!(evm.me().to_string()), &json!(evm.node.chain_id)]
    );
    assert!(mentions(&read["statement"], token["account"].text()));
    assert!((start..=now()).contains(&read["issuedAt"].integer()));
    assert_eq!(read["expirationTime"], challenge["expiresAt"]);

    let ask = |request| owner.post("/v1/wallets/challenges", &request);
    ask(json!({ "address": evm.me(), "chainId": 5 })).refused("unsupported_chain");
    ask(json!({ "address": evm.me(), "cluster": "devnet" })).invalid("address");
    ask(json!({ "address": "0x12" })).invalid("address");
    owner.delete("/v1/wallets/0x12").invalid("address");
}

#[test]
fn the_solana_message_names_the_cluster() {
    let scene = Scene::svm();
    let challenge = challenge(&scene.owner, &scene.wallet);
    let lines: Vec<_> = challenge["message"].text().lines().collect();
    let domain = scene.owner.url.strip_prefix("http://").unwrap();
    assert_eq!(
        lines[..2],
        [&format!("{domain} wants you to sign in with your Solana account:"), &scene.wallet]
    );
    assert_eq!(lines[5..8], [&format!("URI: http://{domain}"), "Version: 1", "Chain ID: localnet"]);
}

/// What a Safe's owner signs for the Safe to accept the challenge.
fn for_safe(node: &EvmPeer, safe: Address, challenge: &Value, owner: &Wallet) -> Bytes {
    let slot = alloy_primitives::keccak256("fallback_manager.handler.address");
    let handler = node.rpc("eth_getStorageAt", json!([safe, slot, "latest"]));
    let handler = Address::from_word(handler.amount().into());
    let hash = eip191_hash_message(challenge["message"].text());
    let wrapped = node.read(&call!(handler, "getMessageHashForSafe(address,bytes)", safe, hash));
    owner.key.sign_hash_sync(&wrapped.into()).unwrap().as_bytes().into()
}

#[test]
fn a_safe_is_linked_by_its_owner_alone() {
    let (scene, owner) = (Scene::evm(), Wallet::random());
    let safe = Safe::deploy(scene.anvil(), owner.address).address;
    let challenge = challenge(&scene.owner, safe);
    let signed_by = |wallet: &Wallet| for_safe(scene.anvil(), safe, &challenge, wallet);
    link(&scene.owner, &challenge, signed_by(&Wallet::random())).invalid("EIP-1271");
    assert_eq!(link(&scene.owner, &challenge, signed_by(&owner)).ok()["address"].address(), safe);
}

#[test]
fn a_safe_is_linked_only_on_the_chains_where_it_was_proved_on_either_store() {
    at_once(2, |store| {
        let nodes = ["31337", "31338"].map(|id| Anvil::with(&["--chain-id", id]));
        let owners = [(); 2].map(|()| Wallet::random());
        // One address, with another owner on each chain.
        let [safe, twin] = [0, 1].map(|at| Safe::deploy(&nodes[at], owners[at].address).address);
        assert_eq!(safe, twin);
        let home = Home::configured(
            &nodes.each_ref().map(|node| evm_chain(node.chain_id, &[&node.url])).concat(),
        );
        let _database = (store == 1).then(|| home.on_postgres());
        let token = all_scopes_token(&home, "app", &[]);
        let server = home.serve();
        let api = server.api("evm", &token);
        let prove = |at: usize, owner: &Wallet| {
            let asked = json!({ "address": safe, "chainId": nodes[at].chain_id });
            let challenge = api.post("/v1/wallets/challenges", &asked).ok();
            link(&api, &challenge, for_safe(&nodes[at], safe, &challenge, owner))
        };
        let build = |at: usize| {
            nodes[at].set_balance(safe, ether(1));
            api.build(&batch(&[payment(1)]).with("/actions/0/chain_id", nodes[at].chain_id))
        };

        assert_eq!(prove(0, &owners[0]).ok()["chains"], json!([31337]));
        api.commit(&build(0).ok()).ok();
        prove(1, &owners[0]).invalid("EIP-1271");
        // To change the mode is not to vouch for it.
        assert_eq!(
            server.home.json(&format!("wallet link --account app {safe} --mode client_auto"))["chains"],
            json!([31337])
        );
        assert_eq!(build(1).refused("policy_denied")["details"]["rule"], "link");

        assert_eq!(prove(1, &owners[1]).ok()["chains"], json!([31337, 31338]));
        let (committed, late) = (build(1).ok(), build(1).ok());
        api.commit(&committed).ok();
        api.delete(&format!("/v1/wallets/{safe}")).ok();
        assert_eq!(prove(0, &owners[0]).ok()["chains"], json!([31337]));
        assert_eq!(api.commit(&late).refused("policy_denied")["details"]["rule"], "link");
    });
}
