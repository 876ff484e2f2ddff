//! Balances, accounts and calls.

use super::*;

#[test]
fn balances_and_accounts_are_the_nodes() {
    let evm = Evm::dev();
    let (api, node, me) = (&evm.api, &evm.node, evm.me());
    let six = node.deploy(compiled("LabelledToken"), &abi_encode!("(bytes,uint8)", "0x551b58", 6));
    let [nameless, unreadable] =
        ["NamelessToken", "UnreadableToken"].map(|name| node.deploy(compiled(name), &[]));
    node.transact(&call!(six, "mint(address,uint256)", me, 1_500_000));
    node.transact(&call!(nameless, "mint(address,uint256)", me, U256::MAX));
    let get = |path: String| api.get(&format!("/v1/pipeline/evm/{path}"));

    let context = get("context".into()).ok();
    let block = node.rpc("eth_getBlockByNumber", json!(["latest", false]));
    assert_eq!((context["wallet"].address(), &context["block_hash"]), (me, &block["hash"]));
    node.mine(1);
    assert_eq!(invoke(api, "evm_sync_chain", json!({})).ok()["block_number"], node.head());

    let own = &get("balance?address=&chain_id=31337".into()).ok()["balance"];
    assert_eq!((own["amount"].amount(), own["formatted"].text()), (node.balance(me), "100"));
    let operator = get(format!("account?address={OPERATOR}")).ok();
    let nonce = node.rpc("eth_getTransactionCount", json!([OPERATOR, "latest"])).amount();
    assert_eq!(operator["balance"]["amount"].amount(), node.balance(OPERATOR));
    assert_eq!(
        (U256::from(operator["nonce"].integer()), &operator["is_contract"]),
        (nonce, &json!(false))
    );
    assert_eq!(get(format!("account?address={six}")).ok()["is_contract"], true);

    let one =
        invoke(api, "evm_get_token_balance", json!({ "token_address": six, "topic": "Balance" }))
            .ok();
    assert_eq!(one["balance"]["amount"].amount(), node.token_balance(six, me));
    assert_eq!(
        (one["balance"]["formatted"].text(), one["balance"]["symbol"].text()),
        ("1.5", "U\u{fffd}X")
    );
    let several = get(format!("token-holdings?tokens={six},{nameless},{unreadable},{me}")).ok();
    let [first, second, third, fourth] = several["holdings"].items() else { panic!("{several}") };
    assert_eq!(first["balance"], one["balance"]);
    assert_eq!(second["balance"], json!({ "amount": U256::MAX.to_string(), "formatted": null }));
    assert_eq!(
        [&third["error"], &fourth["error"]],
        ["it does not answer balanceOf", "it is no contract"]
    );

    assert_refused(get("token-holdings".into()), "tokens", "a node cannot list");
    assert_refused(get(format!("token-holdings?tokens={six},USDC")), "tokens[1]", "not an address");
    let tokens =
        |count| invoke(api, "evm_get_token_holdings", json!({ "tokens": vec![six; count] }));
    assert_eq!(tokens(64).ok()["holdings"].items().len(), 64);
    tokens(65).refused("too_large");
    let no_token = invoke(api, "evm_get_token_balance", json!({ "token_address": me }));
    assert_refused(no_token, "token_address", "is no contract");
    get("balance?chain_id=1".into()).refused("unsupported_chain");
}

#[test]
fn a_call_is_decoded_changes_nothing_and_tells_a_revert_from_an_outage() {
    let (evm, proxy) = Evm::proxied();
    let (node, me) = (&evm.node, evm.me());
    let [token, reverts] =
        ["StandardToken", "Reverts"].map(|name| node.deploy(compiled(name), &[]));
    node.transact(&call!(token, "mint(address,uint256)", me, ether(7)));
    let arguments = |to: Address, signature: &str, arguments: Value| json!({ "to": to, "function_signature": signature, "arguments": arguments });
    let call =
        |to, signature, values| invoke(&evm.api, "evm_call", arguments(to, signature, values));

    let sent = call(token, "transfer(address,uint256) returns (bool)", json!([OPERATOR, "5"])).ok();
    assert_eq!((&sent["success"], &sent["decoded"]), (&json!(true), &json!([true])));
    assert_eq!(node.token_balance(token, me), ether(7));
    let held = call(token, "balanceOf(address)(uint256)", json!(me)).ok();
    assert_eq!(held["decoded"], json!([ether(7).to_string()]));
    let undecoded = call(token, "balanceOf(address)", json!([me])).ok();
    assert_eq!((undecoded["return_data"].amount(), undecoded.get("decoded")), (ether(7), None));
    let safe = Safe::deploy(node, me).address;
    assert_eq!(
        call(safe, "getOwners()(address[])", json!([])).ok()["decoded"],
        json!([[me.to_string()]])
    );
    assert!(mentions(&call(me, "name()(string)", json!([])).ok()["note"], "returned nothing"));
    assert!(mentions(&call(token, "decimals()(string)", json!([])).ok()["note"], "cannot be read"));

    let revert = |arguments: Value| {
        let answer = invoke(&evm.api, "evm_call", arguments).ok();
        assert_eq!(answer["success"], false, "{answer}");
        answer["revert"].text().to_owned()
    };
    let reason = "Over the rate limit";
    assert_eq!(revert(arguments(reverts, "withReason(string)", json!([reason]))), reason);
    let custom = arguments(reverts, "withCustomError(uint256)", json!([9]));
    assert_eq!(
        revert(custom.with("/abi", ["error TooDear(uint256,address)"])),
        format!("TooDear(9, {reverts})")
    );
    let as_stranger = arguments(token, "transfer(address,uint256)", json!([me, 5]))
        .with("/from", fresh_address());
    assert!(revert(as_stranger).starts_with("ERC20InsufficientBalance"));
    let deposit = arguments(deploy_weth(node), "deposit()", json!([]));
    assert!(revert(deposit.with("/value", ether(101))).to_lowercase().contains("funds"));
    let flooding = fresh_address();
    // RETURN of 128 KiB.
    node.set_code(flooding, &[0x62, 2, 0, 0, 0x60, 0, 0xf3].into());
    let cut = call(flooding, "f()(uint256)", json!([])).ok();
    assert!(cut["truncated"] == true && cut.get("decoded").is_none());
    assert_eq!(cut["return_data"].text().len(), "0x".len() + 2 * (64 << 10));
    let broken = fresh_address();
    node.set_code(broken, &[0xfe].into());
    assert!(revert(arguments(broken, "f()", json!([]))).to_lowercase().contains("opcode"));

    assert_refused(call(token, "balanceOf", json!([])), "function_signature", "not a signature");
    assert_refused(
        call(token, "balanceOf(address)", json!(["me"])),
        "arguments[0]",
        "not an EVM address",
    );
    proxy.rewrite(|call, reply| {
        if call["method"] == "eth_call" {
            *reply = rpc_error(call, -32000, "header not found");
        }
    });
    call(token, "decimals()", json!([])).refused("chain_unavailable");
}

#[test]
fn a_read_needs_a_wallet_or_a_chain_only_where_it_must_choose_one() {
    let nodes = [Anvil::start(), Anvil::with(&["--chain-id", "1337"])];
    let home = Home::configured(
        &nodes.each_ref().map(|node| evm_chain(node.chain_id, &[&node.url])).concat(),
    );
    let token = home.open_account("app", &solana::fresh_key().to_string());
    let server = home.serve();
    let get = |path: &str| server.api("evm", &token).get(&format!("/v1/pipeline/evm/{path}"));
    nodes[1].set_balance(OPERATOR, ether(3));

    let context = get("context").ok();
    assert_eq!([&context["wallet"], &context["chain_id"]], [&Value::Null; 2]);
    assert_eq!(context["chains"], json!([1337, 31337]));
    assert_refused(get(&format!("balance?address={OPERATOR}")), "chain_id", "is required");
    assert_eq!(
        get(&format!("balance?address={OPERATOR}&chain_id=1337")).ok()["balance"]["formatted"],
        "3"
    );
    assert_eq!(get("balance?chain_id=1337").body["error"]["details"]["field"], "address");
}
