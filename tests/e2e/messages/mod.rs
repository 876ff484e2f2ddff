//! Messages go through stage, simulate and commit. viem signs them, and real contracts judge the signatures.

mod input;
mod permits;
mod signatures;

use std::io::Write;
use std::process::{Command, Stdio};

use alloy_primitives::Bytes;
use serde::Deserialize;

use crate::harness::*;

const CHAIN: u64 = 1337;
const LATER: u64 = 4_000_000_000;
const EIP_2612: &str =
    "Permit(address owner,address spender,uint256 value,uint256 nonce,uint256 deadline)";

/// On a chain where the published Permit2 works.
fn start() -> Evm {
    Evm::dev_on(Anvil::with(&["--chain-id", &CHAIN.to_string()]))
}

/// The payload of typed data whose types are written as in an `encodeType`.
pub fn typed(encode_type: &str, domain: Value, message: Value) -> Value {
    let structs = encode_type.split_terminator(')').map(|part| part.split_once('(').unwrap());
    let members = |list: &str| -> Value {
        let members = list.split(',').map(|member| member.split_once(' ').unwrap());
        members.map(|(kind, name)| json!({ "name": name, "type": kind })).collect()
    };
    let types: Value = structs.map(|(name, list)| (name, members(list))).collect();
    let primary = encode_type.split_once('(').unwrap().0;
    let typed_data =
        json!({ "types": types, "primaryType": primary, "domain": domain, "message": message });
    json!({ "kind": "evm_typed_data", "typed_data": typed_data })
}

pub fn personal(message: &str) -> Value {
    json!({ "kind": "evm_personal", "message": message })
}

pub fn token_domain(token: Address) -> Value {
    json!({ "name": "Standard", "version": "1", "chainId": CHAIN, "verifyingContract": token })
}

pub fn permit(token: Address, owner: Address, spender: Address, value: U256) -> Value {
    let message = json!({ "owner": owner, "spender": spender, "value": value, "nonce": 0, "deadline": LATER });
    typed(EIP_2612, token_domain(token), message)
}

pub fn body(payload: &Value) -> Value {
    json!({ "message": { "payload": payload } })
}

#[track_caller]
fn build(evm: &Evm, payload: &Value) -> Value {
    let build = evm.build_body(&body(payload));
    assert_passed(&build);
    build
}

#[derive(Deserialize)]
pub struct Signed {
    hash: B256,
    pub signature: Bytes,
}

pub fn sign_with_viem<const N: usize>(wallet: &Wallet, payloads: [&Value; N]) -> [Signed; N] {
    let input = json!({ "key": wallet.key.to_bytes(), "payloads": payloads[..] });
    let mut node = Command::new("node")
        .arg(repository().join("tests/js/sign-messages.js"))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    node.stdin.take().unwrap().write_all(input.to_string().as_bytes()).unwrap();
    let signed: Vec<_> = serde_json::from_slice(&node.wait_with_output().unwrap().stdout).unwrap();
    signed.try_into().ok().unwrap()
}

pub fn signed(signature: &[u8]) -> Value {
    let signature = Bytes::copy_from_slice(signature);
    json!({ "status": "signed", "outputs": [{ "id": "payload_1", "signature": signature }] })
}

/// Commits, has viem sign the request, and returns the signature that the completed Action holds.
#[track_caller]
fn complete(evm: &Evm, build: &Value) -> Bytes {
    let action = evm.commit_build(build);
    let [output] = sign_with_viem(&evm.wallet, [&action["request"]["payloads"][0]]);
    let action = evm.api.report(&action, &signed(&output.signature)).ok()["action"].take();
    assert_eq!(action["state"], "completed");
    action["result"]["outputs"][0]["signature"].text().parse().unwrap()
}
