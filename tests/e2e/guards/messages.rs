//! A signature gets no further than a transaction would.

use super::*;
use crate::messages::{body, permit, personal, token_domain, typed};

const ORDER: &str = "Order(uint256 amount)";

fn on_the_messages_chain() -> EvmPeer {
    Anvil::with(&["--chain-id", "1337"])
}

#[test]
fn typed_data_keeps_to_the_contracts_the_chain_and_the_spenders() {
    let (node, thief) = (on_the_messages_chain(), fresh_address());
    let [token, other] = [(); 2].map(|()| node.deploy(compiled("StandardToken"), &[]));
    let (venue, permit2) = (deploy_weth(&node), install_permit2(&node));
    let contracts = json!({ "TOKEN": token, "VENUE": venue, "PERMIT2": permit2 });
    let evm = guarded(node, json!({ "contracts": contracts, "approve_spenders": ["VENUE"] }));
    let build = |payload: &Value| evm.build_body(&body(payload));
    let order = |domain| typed(ORDER, domain, json!({ "amount": 1 }));
    let through_permit2 = |spender: Address| {
        let types = "PermitTransferFrom(TokenPermissions permitted,address spender,uint256 nonce,uint256 deadline)TokenPermissions(address token,uint256 amount)";
        let permitted = json!({ "token": token, "amount": 6 });
        let message =
            json!({ "permitted": permitted, "spender": spender, "nonce": 0, "deadline": 9 });
        typed(types, token_domain(permit2), message)
    };
    let allowed = permit(token, evm.me(), venue, ether(1));

    for payload in [
        &allowed,
        &through_permit2(venue),
        &permit(token, evm.me(), thief, U256::ZERO),
        &order(token_domain(venue)),
        &personal("Sign in to example.com"),
    ] {
        evm.commit_build(&build(payload));
    }
    for (payload, cause) in [
        (permit(other, evm.me(), venue, ether(1)), "is not among its contracts"),
        (allowed.with("/typed_data/domain/chainId", 1), "is for chain 1, not for chain 1337"),
        (order(json!({ "name": "Venue" })), "names no verifyingContract"),
    ] {
        assert_refused(evm.api.stage(&body(&payload)), "house", cause);
    }
    let disguised =
        permit(token, evm.me(), thief, ether(1)).with("/typed_data/types/Permit/2/type", "uint128");
    for (payload, cause) in [
        (permit(token, evm.me(), thief, ether(1)), "is not among its spenders"),
        (through_permit2(thief), "is not among its spenders"),
        (disguised, "its spenders cannot be checked"),
        (personal(&B256::repeat_byte(0xab).to_string()), "not readable text"),
    ] {
        assert_measured_refusal(&evm.api, &build(&payload), cause);
    }
}

#[test]
fn a_permit_counts_as_approve_and_an_authorisation_as_transfer() {
    let (node, other) = (on_the_messages_chain(), fresh_address());
    let token = node.deploy(compiled("StandardToken"), &[]);
    let mut evm = guarded(node, json!({ "selectors": { "A": "approve(address,uint256)" } }));
    let types = "TransferWithAuthorization(address from,address to,uint256 value,uint256 validAfter,uint256 validBefore,bytes32 nonce)";
    let message = json!({
        "from": evm.me(), "to": other, "value": 2, "validAfter": 0, "validBefore": 9, "nonce": B256::ZERO,
    });
    let sending = body(&typed(types, token_domain(token), message));
    let allowing = body(&permit(token, evm.me(), other, ether(1)));

    assert_passed(&evm.build_body(&allowing));
    assert_measured_refusal(&evm.api, &evm.build_body(&sending), "counts as transfer");

    let rules = json!({ "chain_ids": [1337], "selectors": { "T": "transfer(address,uint256)" } });
    save(&evm.server.home, "house.json", json!({ "evm": rules, "limits": { "hard_cap": 5 } }));
    evm.restart();
    assert_refused(evm.api.stage(&sending), "house", "no usd_amount");
    let [sending, allowing] = [sending, allowing].map(|body| body.with("/message/usd_amount", 5));
    assert_passed(&evm.build_body(&sending));
    assert_measured_refusal(&evm.api, &evm.build_body(&allowing), "counts as approve");
}
