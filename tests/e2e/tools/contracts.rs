//! ABIs from a folder and from a stand-in for Sourcify, and proxies.

use axum::{extract::Path, http::StatusCode, routing::get};

use super::*;

fn artifact(name: &str) -> String {
    format!("@openzeppelin/contracts/build/contracts/{name}.json")
}

fn erc20_artifact() -> String {
    std::fs::read_to_string(repository().join("node_modules").join(artifact("ERC20"))).unwrap()
}

fn home_with(node: &EvmPeer, settings: &str, files: &[(String, Vec<u8>)]) -> Home {
    let chain = evm_chain(node.chain_id, &[&node.url]);
    let home = Home::configured(&format!("{chain}abi_dir = \"abis\"\n{settings}"));
    let folder = home.path().join("abis");
    std::fs::create_dir(&folder).unwrap();
    files.iter().for_each(|(name, bytes)| std::fs::write(folder.join(name), bytes).unwrap());
    home
}

fn contract(evm: &Evm, address: Address, query: &str) -> Reply {
    evm.api.get(&format!("/v1/pipeline/evm/contract?address={address}{query}"))
}

#[test]
fn a_local_abi_is_given_in_lines_that_can_be_called_and_is_found_behind_proxies() {
    let node = Anvil::start();
    let [token, reverts] =
        ["StandardToken", "Reverts"].map(|name| node.deploy(compiled(name), &[]));
    let on_windows = format!("\u{feff}{}", erc20_artifact()).replace('\n', "\r\n");
    let too_dear = json!({ "type": "error", "name": "TooDear", "inputs": [{ "name": "", "type": "uint256" }, { "name": "", "type": "address" }] });
    let files = [
        (format!("{token:#x}.JSON"), on_windows.into_bytes()),
        (
            "Reverts.json".into(),
            json!({ "address": reverts, "abi": [too_dear] }).to_string().into_bytes(),
        ),
    ];
    let home = home_with(&node, "", &files);
    let evm = Evm::serve_from(node, home);
    let node = &evm.node;

    let whole = contract(&evm, token, "").ok();
    let published: Value = serde_json::from_str(&erc20_artifact()).unwrap();
    assert_eq!(whole["abi"].items().len(), published["abi"].items().len());
    assert_eq!((whole["name"].text(), &whole["implementation"]), ("ERC20", &Value::Null));
    let narrowed = contract(&evm, token, "&function=SYMBOL").ok();
    let [line] = narrowed["abi"].items() else { panic!("{narrowed}") };
    let symbol =
        invoke(&evm.api, "evm_call", json!({ "to": token, "function_signature": line })).ok();
    assert_eq!(symbol["decoded"], json!(["STD"]));
    let dear = json!({ "to": reverts, "function_signature": "withCustomError(uint256)", "arguments": ["9"] });
    assert_eq!(invoke(&evm.api, "evm_call", dear).ok()["revert"], format!("TooDear(9, {reverts})"));

    let beacon = node.deploy(
        published_code("UpgradeableBeacon"),
        &abi_encode!("(address,address)", token, OPERATOR),
    );
    let with_code = |code: String| {
        let address = fresh_address();
        node.set_code(address, &code.parse().unwrap());
        address
    };
    for proxy in [
        node.deploy(compiled("OpenProxy"), &abi_encode!("(address)", token)),
        node.deploy(published_code("BeaconProxy"), &abi_encode!("(address,bytes)", beacon, "0x")),
        with_code(format!("0x363d3d373d3d3d363d73{token:x}5af43d82803e903d91602b57fd5bf3")),
        with_code(format!("0xef0100{token:x}")),
    ] {
        assert_eq!(node.read(&call!(proxy, "decimals()")), U256::from(18));
        let own = contract(&evm, proxy, "").ok();
        assert_eq!((own["implementation"].address(), &own["abi"]), (token, &Value::Null));
        assert!(mentions(&own["note"], "no sourcify_url"));
        assert_eq!(contract(&evm, proxy, "&auto_resolve_proxy=true").ok()["abi"], whole["abi"]);
    }
    let safe = Safe::deploy(node, evm.me()).address;
    let summary = contract(&evm, safe, "&mode=summary").ok();
    let singleton = node.rpc("eth_getStorageAt", json!([safe, "0x0", "latest"])).amount();
    assert_eq!((summary["implementation"].amount(), summary.get("abi")), (singleton, None));

    assert_refused(contract(&evm, evm.me(), ""), "address", "no contract");
    assert_refused(
        contract(&evm, token, "&auto_resolve_proxy=maybe"),
        "auto_resolve_proxy",
        "true or false",
    );
}

fn published_code(name: &str) -> alloy_primitives::Bytes {
    published(&artifact(name))
}

#[test]
fn a_file_that_cannot_serve_as_an_abi_stops_the_start_by_name() {
    let (node, named) = (Anvil::start(), format!("{OPERATOR}.json"));
    for (name, bytes, cause) in [
        (named.clone(), b"{\"abi\": 1}".to_vec(), "is not an ABI"),
        (named.clone(), b"[\"caf\xe9\"]".to_vec(), "save it as UTF-8"),
        (named.replace("f39F", "F39F"), b"[]".to_vec(), "checksum"),
        ("Token.json".into(), b"[]".to_vec(), "ADDRESS.json"),
    ] {
        let printed = home_with(&node, "", &[(name.clone(), bytes)]).run("serve").failed();
        assert!(printed.contains(&name) && printed.contains(cause), "{printed}");
    }
}

/// Answers by the last byte of the address.
async fn sourcify(Path((chain, address)): Path<(u64, Address)>) -> (StatusCode, String) {
    let verified = |abi: Value| {
        let answer = json!({ "match": "exact_match", "chainId": chain.to_string(), "address": address, "abi": abi, "compilation": { "name": "Vault" } });
        (StatusCode::OK, answer.to_string())
    };
    let function = |name: String| json!({ "type": "function", "name": name, "inputs": [], "outputs": [], "stateMutability": "view" });
    match address[19] {
        1 if chain == 31337 => verified(json!([function("harvest".into())])),
        2 => verified((0..5000).map(|number| function(format!("f{number}"))).collect()),
        3 => (StatusCode::BAD_GATEWAY, API_KEY.into()),
        4 => (StatusCode::OK, format!("<html>{API_KEY}</html>")),
        5 => (StatusCode::OK, " ".repeat(3 << 20) + "[]"),
        _ => (StatusCode::NOT_FOUND, json!({ "match": null }).to_string()),
    }
}

#[test]
fn sourcify_fills_in_within_bounds_and_its_outage_is_not_an_absence() {
    let listener = RUNTIME.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let setting = format!("sourcify_url = \"http://{}/${{KEY}}/\"", listener.local_addr().unwrap());
    let routes = axum::Router::new()
        .route(&format!("/{API_KEY}/v2/contract/{{chain}}/{{address}}"), get(sourcify));
    let stand_in = RUNTIME.spawn(async { axum::serve(listener, routes).await.unwrap() });
    let node = Anvil::start();
    let mut home = home_with(&node, &setting, &[]);
    home.environment.push(("KEY", API_KEY.into()));
    let evm = Evm::serve_from(node, home);
    let ask = |last_byte| {
        let mut address = fresh_address();
        address[19] = last_byte;
        evm.node.set_code(address, &[0].into());
        let reply = contract(&evm, address, "");
        assert!(!mentions(&reply.body, API_KEY));
        reply
    };

    let found = ask(1).ok();
    assert_eq!(
        [&found["abi"][0], &found["name"], &found["abi_source"]],
        ["function harvest() view", "Vault", "sourcify"]
    );
    let long = ask(2).ok();
    assert!(long["truncated"] == true && long["abi"].items().len() < 5000);
    assert!(mentions(&ask(0).ok()["note"], "not verified"));
    ask(3).refused("chain_unavailable");
    assert!(mentions(&ask(4).refused("operation_failed"), "without an ABI"));
    assert!(mentions(&ask(5).refused("operation_failed"), "bytes"));
    assert!(!evm.server.output().contains(API_KEY));
    stand_in.abort();
}
