//! `lockgate dev`: a server with no configuration.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use crate::harness::solana::{self, Key, Keypair, SOL, Signer, Surfpool, SvmWallet, native};
use crate::harness::*;

/// The fresh wallet, as its owner would use it: with cast.
fn cast(server: &Server, arguments: &str) -> String {
    let mut cast = Command::new(repository().join("node_modules/@foundry-rs/cast/bin.mjs"));
    cast.args(arguments.split(' ')).env("ETH_RPC_URL", server.ready["evm"]["rpcUrl"].text());
    Process::spawn(&mut cast).finish().ok().trim().to_owned()
}

fn app(server: &Server) -> Api {
    server.api("evm", server.ready["token"].text())
}

/// Commits a payment and has cast send it. Returns the Action and the transaction's hash.
fn pay(server: &Server, payee: Address, wei: u64) -> (Value, String) {
    let api = app(server);
    let build = api.build(&batch(&[Call::payment(payee, U256::from(wei))])).ok();
    let action = actions_of(&api.commit(&build).ok())[0].clone();
    let key = server.ready["evm"]["privateKey"].text();
    (action, cast(server, &format!("send {payee} --value {wei} --private-key {key} --async")))
}

#[test]
fn a_payment_completes_on_the_embedded_chain() {
    let (server, payee) = (Home::empty().dev(""), fresh_address());
    assert_eq!(server.ready.keys(), ["evm", "ownerToken", "svm", "token", "url"]);
    assert_eq!(server.ready["evm"].keys(), ["address", "chainId", "privateKey", "rpcUrl"]);
    assert_eq!(server.ready["evm"]["chainId"], 31337);
    assert_eq!(cast(&server, "chain-id"), "31337");

    let (action, hash) = pay(&server, payee, 1234);
    app(&server).report(&action, &submitted(&[&hash])).ok();
    app(&server).wait_for(&action, "completed");
    assert_eq!(cast(&server, &format!("balance {payee}")), "1234");
    assert_eq!(cast(&server, &format!("receipt {hash} gasUsed")), "21000");
}

#[test]
fn tokens_wallet_chain_and_actions_outlive_a_crash() {
    let (mut server, payee) = (Home::empty().dev(""), fresh_address());
    let (action, hash) = pay(&server, payee, 1234);
    let (before, head) = (server.ready.clone(), cast(&server, "block latest --field hash"));

    server.restart();
    for pointer in ["/token", "/ownerToken", "/evm/address", "/evm/privateKey", "/svm/secretKey"] {
        assert_eq!(server.ready.pointer(pointer), before.pointer(pointer), "{pointer}");
    }
    assert_eq!(cast(&server, "block latest --field hash"), head);
    app(&server).report(&action, &submitted(&[&hash])).ok();
    app(&server).wait_for(&action, "completed");
}

#[test]
fn files_that_hold_a_secret_are_the_owners_alone() {
    let server = Home::empty().dev("");
    let secrets = [
        &server.ready["ownerToken"],
        &server.ready["evm"]["privateKey"],
        &server.ready["svm"]["secretKey"],
    ];
    for secret in secrets.map(Json::text) {
        let files = std::fs::read_dir(server.home.data_dir()).unwrap().map(|e| e.unwrap().path());
        let modes: Vec<_> = files
            .filter(|file| String::from_utf8_lossy(&std::fs::read(file).unwrap()).contains(secret))
            .map(|file| file.metadata().unwrap().permissions().mode() & 0o777)
            .collect();
        assert_eq!(modes, [0o600]);
    }
}

#[test]
fn anvil_needs_no_other_setting() {
    let node = Anvil::with(&["--chain-id", "1234"]);
    let head = node.head();
    let mut server = Home::empty().dev(&format!("--evm-rpc {}", node.url));
    assert_eq!(server.ready["evm"]["chainId"], 1234);
    assert_eq!(node.head(), head, "funding the wallet mines no block");

    let (action, hash) = pay(&server, fresh_address(), 1234);
    app(&server).report(&action, &submitted(&[&hash])).ok();
    app(&server).wait_for(&action, "completed");

    let wallet = server.ready["evm"]["address"].address();
    let balance = node.balance(wallet);
    server.restart();
    assert_eq!(node.balance(wallet), balance, "a wallet with funds is left alone");
}

#[test]
fn a_node_that_is_down_is_named_without_its_credentials() {
    let mut node = Anvil::start();
    node.kill();
    for option in ["--evm-rpc", "--svm-rpc"] {
        let error = Home::empty().run(&format!("dev {option} {}/{API_KEY}", node.url)).failed();
        assert!(error.contains(option) && !error.contains(API_KEY), "{error}");
    }
}

#[test]
fn viem_sees_the_same_on_the_embedded_chain_as_on_anvil() {
    let (server, anvil) = (Home::empty().dev(""), Anvil::start());
    let embedded = &server.ready["evm"];
    anvil.set_balance(embedded["address"].address(), ether(10_000));
    let probe = |url: &str| -> Value {
        let mut node = Command::new("node");
        node.arg(repository().join("tests/js/probe-chain.js"));
        node.args([url, embedded["privateKey"].text()]);
        serde_json::from_str(&Process::spawn(&mut node).finish().ok()).unwrap()
    };

    let (ours, theirs) = (probe(embedded["rpcUrl"].text()), probe(&anvil.url));
    assert!(theirs["mined"].items().iter().any(|tx| tx["receipt"]["status"] == "reverted"));
    for key in theirs.keys() {
        assert_eq!(ours[key], theirs[key], "{key}");
    }
}

/// The result of a call to the server's Solana node.
fn ask(server: &Server, method: &str, params: Value) -> Value {
    let request = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
    let request = reqwest::Client::builder()
        .no_proxy()
        .build()
        .unwrap()
        .post(server.ready["svm"]["rpcUrl"].text())
        .json(&request);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let reply: Value = runtime.block_on(async { request.send().await?.json().await }).unwrap();
    assert!(reply["error"].is_null(), "{reply}");
    reply["result"].clone()
}

fn lamports(server: &Server, holder: impl ToString) -> u64 {
    ask(server, "getBalance", json!([holder.to_string(), { "commitment": "confirmed" }]))["value"]
        .integer()
}

fn svm_app(server: &Server) -> Api {
    server.api("svm", server.ready["token"].text())
}

/// Commits a payment of 1 SOL, and sends it with the printed key. Returns the Action and the signature.
fn pay_sol(server: &Server, payee: Key) -> (Value, Value) {
    let (api, key) =
        (svm_app(server), Keypair::from_base58_string(server.ready["svm"]["secretKey"].text()));
    let wallet = SvmWallet { address: key.pubkey(), key };
    let payment = native::transfer(wallet.address, payee, SOL);
    let build = api.build(&solana::instruction_lane(&[&[payment]])).ok();
    let action = actions_of(&api.commit(&build).ok())[0].clone();
    let signed = solana::to_base64(&wallet.sign_leg(&action["request"]["transactions"][0]));
    (
        action,
        ask(
            server,
            "sendTransaction",
            json!([signed, { "encoding": "base64", "preflightCommitment": "confirmed" }]),
        ),
    )
}

#[test]
fn a_solana_payment_and_the_embedded_chain_outlive_a_crash() {
    let (mut server, payee) = (Home::empty().dev(""), solana::fresh_key());
    assert_eq!(server.ready["svm"].keys(), ["address", "cluster", "rpcUrl", "secretKey"]);
    assert_eq!(server.ready["svm"]["cluster"], "localnet");
    let (action, signature) = pay_sol(&server, payee);
    let record = |server: &Server| {
        [
            ask(server, "getGenesisHash", json!([])),
            ask(server, "getTransaction", json!([signature])),
        ]
    };
    let before = record(&server);

    server.restart();
    assert_eq!(record(&server), before);
    svm_app(&server).report_on_latest(&action, &submitted(&[&signature])).ok();
    svm_app(&server).wait_for(&action, "completed");
    assert_eq!(lamports(&server, payee), SOL);
    assert_eq!(lamports(&server, server.ready["svm"]["address"].text()), 999 * SOL - 5_000);
}

#[test]
fn replicas_share_the_embedded_solana_chain() {
    let (anvil, payee) = (Anvil::start(), solana::fresh_key());
    let options = format!("--evm-rpc {}", anvil.url);
    let (first, home) = (Home::empty().dev(&options), Home::empty());
    std::os::unix::fs::symlink(first.home.data_dir(), home.data_dir()).unwrap();
    let second = home.dev(&options);

    let (action, signature) = pay_sol(&first, payee);
    assert_eq!(lamports(&second, payee), SOL);
    svm_app(&second).report_on_latest(&action, &submitted(&[&signature])).ok();
    svm_app(&second).wait_for(&action, "completed");
}

#[test]
fn surfpool_needs_no_other_setting() {
    let (node, payee) = (Surfpool::start(), solana::fresh_key());
    let mut server = Home::empty().dev(&format!("--svm-rpc {}", node.url));
    assert_eq!(server.ready["svm"]["cluster"], "localnet");

    let (action, signature) = pay_sol(&server, payee);
    svm_app(&server).report_on_latest(&action, &submitted(&[&signature])).ok();
    svm_app(&server).wait_for(&action, "completed");
    assert_eq!(node.balance(payee), SOL);

    server.restart();
    let wallet = server.ready["svm"]["address"].text().parse().unwrap();
    assert_eq!(node.balance(wallet), 999 * SOL - 5_000, "a wallet with funds is left alone");
}

/// Surfpool stands in for devnet, behind a proxy that gives devnet's genesis hash.
#[test]
fn a_public_cluster_is_known_by_its_genesis_hash() {
    let node = Surfpool::start();
    let proxy = Proxy::to(&node.url);
    proxy.rewrite(|call, reply| {
        if call["method"] == "getGenesisHash" {
            reply["result"] = json!("EtWTRABZaYq6iMfeYKouRu166VU2xqa1wcaWoxPkrZBG");
        }
    });
    let server = Home::empty().dev(&format!("--svm-rpc {}", proxy.url));
    assert_eq!(server.ready["svm"]["cluster"], "devnet");
}

#[test]
fn web3_js_sees_the_same_on_the_embedded_chain_as_on_surfpool() {
    let (server, surfpool) = (Home::empty().dev(""), Surfpool::start());
    let probe = |url: &str| -> Value {
        let mut node = Command::new("node");
        node.arg(repository().join("tests/js/probe-cluster.js")).arg(url);
        serde_json::from_str(&Process::spawn(&mut node).finish().ok()).unwrap()
    };
    let (ours, theirs) = (probe(server.ready["svm"]["rpcUrl"].text()), probe(&surfpool.url));
    assert_eq!(theirs["held"]["uiAmountString"], "1.25");
    assert_eq!(theirs["refused"], json!([true, true, true]));
    for key in theirs.keys() {
        assert_eq!(ours[key], theirs[key], "{key}");
    }
}

#[test]
fn the_solana_example_pays_twice_on_the_embedded_chain() {
    let (server, payee) = (Home::empty().dev(""), solana::fresh_key());
    let mut node = Command::new("node");
    node.arg(repository().join("examples/solana.js"))
        .env("LOCKGATE_URL", server.ready["url"].text())
        .env("LOCKGATE_TOKEN", server.ready["token"].text())
        .env("RPC_URL", server.ready["svm"]["rpcUrl"].text())
        .env("SECRET_KEY", server.ready["svm"]["secretKey"].text())
        .env("RECIPIENT", payee.to_string())
        .env("LAMPORTS", SOL.to_string());
    Process::spawn(&mut node).finish().ok();
    assert_eq!(lamports(&server, payee), 2 * SOL);
}
