//! Chains that are not Ethereum. The proxy hides that the node is anvil, where that matters.

use alloy_primitives::address;

use crate::harness::*;

const UNKNOWN_CHAIN: &str = "424242";

/// Lockgate with no engine configured, on an anvil that passes for a production node.
pub fn on_disguised(options: &[&str], chain_keys: &str) -> (Evm, Proxy) {
    let node = Anvil::with(options);
    let proxy = Proxy::to(&node.url);
    proxy.rewrite(|call, reply| {
        if call["method"] == "web3_clientVersion" {
            reply["result"] = json!("Geth/v1.17.0-stable/linux-amd64/go1.25");
        }
    });
    let chain = evm_chain(node.chain_id, &[&proxy.url]);
    let home = Home::configured(&format!("{chain}confirmations = 1\n{chain_keys}"));
    (Evm::serve_from(node, home), proxy)
}

pub fn engine_of(build: &Value) -> &str {
    build["report"]["chains"][0]["engine"].text()
}

#[test]
fn an_unknown_chain_runs_on_its_node() {
    let (evm, _proxy) = on_disguised(&["--chain-id", UNKNOWN_CHAIN], "");
    let build = evm.build(&[payment(5)]);
    assert_eq!(engine_of(&build), "eth_simulateV1");
    assert_eq!(evm.send_and_compare(&build), U256::from(5));
}

#[test]
fn a_chain_that_needs_its_nodes_engine_is_refused_when_the_node_lacks_it() {
    let (evm, proxy) = on_disguised(&["--chain-id", UNKNOWN_CHAIN], "");
    proxy.hide("eth_simulateV1");
    let error = evm.api.build(&batch(&[payment(1)])).refused("unsupported_chain");
    assert!(mentions(&error, "eth_simulateV1"));
}

#[test]
fn a_call_to_a_chains_own_precompile_runs_on_its_node() {
    // Celo's precompile moves the native coin. To revm it is an empty account.
    let evm = Engine::Revm.start_on(Anvil::with(&["--celo", "--chain-id", "42220"]), "");
    let data = abi_encode!("(address,address,uint256)", evm.me(), fresh_address(), ether(3));
    let call = Call { to: Address::with_last_byte(0xfd), data: data.into(), value: U256::ZERO };

    let build = evm.build(&[call]);
    assert_eq!(engine_of(&build), "eth_simulateV1");
    assert_eq!(evm.send_and_compare(&build), ether(3));
}

#[test]
fn what_base_runs_natively_is_never_left_to_revm() {
    let (evm, proxy) = on_disguised(&["--chain-id", "8453"], "");
    let token = address!("b200000000000000000000111111111111111111");
    let factory = address!("b20f000000000000000000000000000000000000");
    let nonces = address!("813000000000000000000000000000000000aa01");
    let pairing = Call { to: Address::with_last_byte(8), data: vec![0; 192].into(), ..payment(0) };
    let calls = [
        transfer(token, fresh_address(), U256::ONE),
        call!(factory, "f()"),
        call!(nonces, "f()"),
        pairing,
    ];

    for call in &calls {
        assert_eq!(engine_of(&evm.build(std::slice::from_ref(call))), "eth_simulateV1");
    }
    proxy.hide("eth_simulateV1");
    evm.api.build(&batch(&calls[..1])).refused("unsupported_chain");
    assert_eq!(engine_of(&evm.build(&[payment(1)])), "revm");
}
