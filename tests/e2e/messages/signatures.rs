//! Only the wallet's signature of the payload completes a `sign` request.

use alloy_primitives::{Signature, uint};

use super::*;

const CURVE_ORDER: U256 =
    uint!(0xFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFEBAAEDCE6AF48A03BBFD25E8CD0364141_U256);

#[test]
fn another_key_other_bytes_and_forms_that_contracts_refuse_are_mismatches() {
    let evm = start();
    let payload = personal("Sign in");
    let action = evm.commit_build(&build(&evm, &payload));
    let [right, other_bytes] = sign_with_viem(&evm.wallet, [&payload, &personal("Sign on")]);
    let [other_key] = sign_with_viem(&Wallet::random(), [&payload]);
    let parts = Signature::from_raw(&right.signature).unwrap();
    let high_s = Signature::new(parts.r(), CURVE_ORDER - parts.s(), !parts.v()).as_bytes();
    let with_v = |v: u8| [&right.signature[..64], &[v + u8::from(parts.v())]].concat();

    let (short, legacy) = (parts.as_erc2098(), with_v(37));
    for wrong in [&other_key.signature[..], &other_bytes.signature, &high_s, &short, &legacy, &[]] {
        evm.api.report(&action, &signed(wrong)).refused("result_mismatch");
    }
    evm.api.report(&action, &submitted(&[B256::ZERO])).refused("result_mismatch");
    assert_eq!(evm.api.refresh(&action), action);

    assert_eq!(evm.api.report(&action, &signed(&with_v(0))).ok()["action"]["state"], "completed");
}

#[test]
fn a_safe_is_asked_and_an_outage_is_no_mismatch() {
    let (node, owner) = (Anvil::start(), Wallet::random());
    let (safe, proxy) = (Safe::deploy(&node, owner.address), Proxy::to(&node.url));
    let home = Home::configured(&evm_chain(node.chain_id, &[&proxy.url]));
    let token = home.open_account("app", &safe.address.to_string());
    let server = home.serve();
    let api = server.api("evm", &token);
    let payload = personal("Sign in");
    let action = api.commit_one(&api.build(&body(&payload)).ok());

    let [bare] = sign_with_viem(&owner, [&payload]);
    let domain = json!({ "chainId": node.chain_id, "verifyingContract": safe.address });
    let wrapped = typed("SafeMessage(bytes message)", domain, json!({ "message": bare.hash }));
    let [owners] = sign_with_viem(&owner, [&wrapped]);
    let [strangers] = sign_with_viem(&Wallet::random(), [&wrapped]);
    for wrong in [bare, strangers] {
        api.report(&action, &signed(&wrong.signature)).refused("result_mismatch");
    }

    proxy.rewrite(|call, reply| {
        if call["method"] == "eth_call" {
            *reply = rpc_error(call, -32000, "header not found");
        }
    });
    api.report(&action, &signed(&owners.signature)).refused("chain_unavailable");
    proxy.recover();
    assert_eq!(
        api.report(&action, &signed(&owners.signature)).ok()["action"]["state"],
        "completed"
    );
}
