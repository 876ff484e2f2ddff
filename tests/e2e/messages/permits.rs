//! A permit's evidence is what the chain shows once its signature is used.

use alloy_primitives::keccak256;

use super::*;

const DETAILS: &str = "PermitDetails(address token,uint160 amount,uint48 expiration,uint48 nonce)";
const PERMISSIONS: &str = "TokenPermissions(address token,uint256 amount)";

fn token(evm: &Evm) -> Address {
    let token = evm.node.deploy(compiled("StandardToken"), &[]);
    evm.node.transact(&call!(token, "mint(address,uint256)", evm.me(), ether(100)));
    token
}

/// Permit2, its domain, and a token that the wallet has approved to it.
fn permit2(evm: &Evm) -> (Address, Value, Address) {
    let (permit2, token) = (install_permit2(&evm.node), token(evm));
    evm.wallet.send(&evm.node, &call!(token, "approve(address,uint256)", permit2, U256::MAX));
    (permit2, json!({ "name": "Permit2", "chainId": CHAIN, "verifyingContract": permit2 }), token)
}

#[track_caller]
fn only_right(build: &Value) -> &Value {
    let [right] = build["report"]["rights"].items() else { panic!("not one right: {build:#}") };
    right
}

#[test]
fn a_token_permit_shows_the_allowance_that_it_sets_and_a_zero_one_revokes_it() {
    let evm = start();
    let (token, spender) = (token(&evm), deploy_weth(&evm.node));
    let redeem = |signature: Bytes, value: U256| {
        let (r, s) = (B256::from_slice(&signature[..32]), B256::from_slice(&signature[32..64]));
        let function = "permit(address,address,uint256,uint256,uint8,bytes32,bytes32)";
        evm.node.transact(&call!(
            token,
            function,
            evm.me(),
            spender,
            value,
            LATER,
            signature[64],
            r,
            s
        ));
        evm.node.allowance(token, evm.me(), spender)
    };
    let nth = |nonce: u64, value| {
        build(
            &evm,
            &permit(token, evm.me(), spender, value).with("/typed_data/message/nonce", nonce),
        )
    };

    let first = nth(0, ether(5));
    let right = only_right(&first);
    assert_eq!((right["asset"].address(), right["spender"].address()), (token, spender));
    assert_eq!((&right["symbol"], &right["decimals"]), (&json!("STD"), &json!(18)));
    assert_eq!(right["deadline"], LATER.to_string());
    assert_eq!(findings(&first), [""; 0]);
    assert_eq!(redeem(complete(&evm, &first), ether(5)), right["after"].amount());

    let smaller = nth(1, ether(1));
    assert_eq!(only_right(&smaller)["before"], "0", "a permit comes on top of what stands");

    let revocation = nth(1, U256::ZERO);
    assert_eq!(only_right(&revocation)["before"].amount(), ether(5));
    assert_eq!(revocation["simulation"]["approvals"][0]["approved"], false);
    assert_eq!(redeem(complete(&evm, &revocation), U256::ZERO), U256::ZERO);
}

#[test]
fn permit2_allowances_are_those_that_permit2_then_holds() {
    let evm = start();
    let (permit2, domain, token) = permit2(&evm);
    let spender = deploy_weth(&evm.node);
    let details = |amount: u64, nonce: u64| {
        let json =
            json!({ "token": token, "amount": amount, "expiration": LATER + 1, "nonce": nonce });
        (json, format!("({token},{amount},{},{nonce})", LATER + 1))
    };
    let [one, two, three] = [details(7, 0), details(90, 1), details(8, 2)];
    let batch = (json!([two.0, three.0]), format!("[{},{}]", two.1, three.1));

    for (name, list, (details, encoded)) in
        [("PermitSingle", "", one), ("PermitBatch", "[]", batch)]
    {
        let types = format!(
            "{name}(PermitDetails{list} details,address spender,uint256 sigDeadline){DETAILS}"
        );
        let message = json!({ "details": details, "spender": spender, "sigDeadline": LATER });
        let built = build(&evm, &typed(&types, domain.clone(), message));
        let function = format!(
            "permit(address,((address,uint160,uint48,uint48){list},address,uint256),bytes)"
        );
        let permit = format!("({encoded},{spender},{LATER})");
        evm.node.transact(&call!(permit2, &function, evm.me(), permit, complete(&evm, &built)));

        let held = call!(permit2, "allowance(address,address,address)", evm.me(), token, spender);
        let right = only_right(&built);
        assert_eq!(right["after"].amount(), evm.node.read(&held));
        assert_eq!(right["via"].address(), permit2);
        assert_eq!(right["deadline"], (LATER + 1).to_string());
        assert_eq!(findings(&built), [""; 0]);
    }
}

#[test]
fn permit2_transfers_show_all_that_the_spender_can_take() {
    let evm = start();
    let (permit2, domain, token) = permit2(&evm);
    let forms = [("", ""), ("Batch", ""), ("", "Witness"), ("Batch", "Witness")];
    for (nonce, (batch, witness)) in forms.into_iter().enumerate() {
        let payee = fresh_address();
        let list = if batch.is_empty() { "" } else { "[]" };
        let listed =
            |item: String| if batch.is_empty() { item } else { format!("[{item},{item}]") };
        let permitted = listed(json!({ "token": token, "amount": 6 }).to_string());
        let permitted: Value = serde_json::from_str(&permitted).unwrap();
        let mut message = json!({ "permitted": permitted, "spender": OPERATOR, "nonce": nonce, "deadline": LATER });
        let mut arguments = vec![
            format!("({},{nonce},{LATER})", listed(format!("({token},6)"))),
            listed(format!("({payee},6)")),
            evm.me().to_string(),
        ];
        let (mut rest, mut extra) = (format!("){PERMISSIONS}"), "");
        if !witness.is_empty() {
            let ending = format!("Order witness)Order(uint256 id){PERMISSIONS}");
            message["witness"] = json!({ "id": 3 });
            let order = abi_encode!("(bytes32,uint256)", keccak256("Order(uint256 id)"), 3);
            arguments.extend([keccak256(order).to_string(), format!("\"{ending}\"")]);
            (rest, extra) = (format!(",{ending}"), "bytes32,string,");
        }
        let types = format!(
            "Permit{batch}{witness}TransferFrom(TokenPermissions{list} permitted,address spender,uint256 nonce,uint256 deadline{rest}"
        );

        let built = build(&evm, &typed(&types, domain.clone(), message));
        arguments.push(complete(&evm, &built).to_string());
        let function = format!(
            "permit{witness}TransferFrom(((address,uint256){list},uint256,uint256),(address,uint256){list},address,{extra}bytes)"
        );
        evm.node.transact(&Call::new(permit2, &function, &arguments));

        assert_eq!(only_right(&built)["after"].amount(), evm.node.token_balance(token, payee));
        assert_eq!(findings(&built), ["spender_is_eoa"]);
    }
}

#[test]
fn a_dai_permit_is_unlimited_and_a_transfer_authorisation_is_an_outflow() {
    let evm = start();
    let (token, other) = (token(&evm), fresh_address());
    let dai = "Permit(address holder,address spender,uint256 nonce,uint256 expiry,bool allowed)";
    let message =
        json!({ "holder": evm.me(), "spender": other, "nonce": 0, "expiry": 0, "allowed": true });
    let built = build(&evm, &typed(dai, token_domain(token), message));
    assert_eq!(findings(&built), ["unlimited_approval", "spender_is_eoa"]);
    assert!(only_right(&built)["deadline"].is_null());

    for name in ["Transfer", "Receive"] {
        let types = format!(
            "{name}WithAuthorization(address from,address to,uint256 value,uint256 validAfter,uint256 validBefore,bytes32 nonce)"
        );
        let message = json!({
            "from": evm.me(), "to": other, "value": ether(2), "validAfter": 0, "validBefore": LATER, "nonce": B256::ZERO,
        });
        let built = build(&evm, &typed(&types, token_domain(token), message));
        assert_eq!(changes(&built), [outflow(1, token, ether(2))]);
        assert_eq!(built["report"]["otherChanges"][0]["account"].address(), other);
        assert_eq!(built["summary"]["title"], "Send 2 STD");
    }
}

#[test]
fn what_only_looks_like_a_permit_is_never_shown_as_harmless() {
    let evm = start();
    let (token, spender) = (token(&evm), deploy_weth(&evm.node));
    let zero = permit(token, evm.me(), spender, U256::ZERO);
    let narrower = zero.with("/typed_data/types/Permit/2/type", "uint128");
    let anothers = zero.with("/typed_data/message/owner", fresh_address());
    for payload in [narrower, anothers] {
        let built = build(&evm, &payload);
        assert_eq!(findings(&built), ["unmetered_message"]);
        assert_eq!(built["simulation"]["warnings"].items().len(), 1);
    }

    let types =
        format!("PermitSingle(PermitDetails details,address spender,uint256 sigDeadline){DETAILS}");
    let details = json!({ "token": token, "amount": 7, "expiration": 0, "nonce": 0 });
    let message = json!({ "details": details, "spender": spender, "sigDeadline": LATER });
    let elsewhere = build(&evm, &typed(&types, token_domain(spender), message));
    assert_eq!(only_right(&elsewhere)["via"].address(), spender);
    assert_eq!(findings(&elsewhere), ["unmetered_message"]);
}

#[test]
fn a_permit_is_not_shown_while_the_node_cannot_be_asked() {
    let (evm, proxy) = Evm::proxied();
    let payload = permit(token(&evm), evm.me(), fresh_address(), ether(1));
    let payload = payload.with("/typed_data/domain/chainId", evm.node.chain_id);
    proxy.hide("eth_call");
    evm.api.build(&body(&payload)).refused("chain_unavailable");
    proxy.fail_after(0, Fault::Status(503));
    evm.api.build(&body(&payload)).refused("chain_unavailable");
}
