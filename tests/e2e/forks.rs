//! Which rules a chain runs: found from its node, with nothing configured.

use alloy_consensus::{SignableTransaction, TxEnvelope, TxLegacy};
use alloy_eips::Encodable2718;
use alloy_signer::SignerSync;

use crate::harness::*;
use crate::other_chains::{engine_of, on_disguised};

on_both_engines!(a_chain_without_a_base_fee_pays_its_gas_price);

#[test]
fn the_hardfork_is_found_and_prices_gas_as_the_node_does() {
    for hardfork in ["london", "paris", "shanghai", "cancun", "prague", "osaka"] {
        let (evm, _proxy) = on_disguised(&["--hardfork", hardfork], "engine = \"revm\"");
        // Prague reprices calldata, and Osaka the `modexp` precompile.
        let heavy = Call { data: vec![0xff; 2_000].into(), ..payment(1) };
        let sizes = abi_encode!("(uint256,uint256,uint256)", 64, 32, 64);
        let data = [sizes, vec![0xff; 160]].concat().into();
        let modexp = Call { to: Address::with_last_byte(5), data, value: U256::ZERO };

        for call in [heavy, modexp] {
            let build = evm.build(&[call]);
            // Anvil's London blocks have no difficulty, and Paris changed nothing else.
            let named = if hardfork == "london" { "paris" } else { hardfork };
            assert_eq!(build["report"]["chains"][0]["hardfork"], named);
            evm.send_and_compare(&build);
        }
    }
}

#[test]
fn a_node_that_prices_the_sample_otherwise_simulates_for_itself() {
    let node = Anvil::start();
    let proxy = Proxy::to(&node.url);
    proxy.rewrite(|call, reply| {
        if call["method"] == "eth_call" && call["params"][0]["to"].is_null() {
            // The first word is the gas that the sample's work took.
            reply["result"] = json!(reply["result"].text().replacen("0x00", "0x01", 1));
        }
    });
    let evm = Evm::dev_at(node, &proxy.url);
    assert_eq!(engine_of(&evm.build(&[payment(1)])), "eth_simulateV1");

    proxy.hide("eth_simulateV1");
    evm.api.build(&batch(&[payment(1)])).refused("unsupported_chain");
}

#[test]
fn a_node_that_runs_no_test_code_is_not_taken_for_an_old_fork() {
    let node = Anvil::start();
    let proxy = Proxy::to(&node.url);
    proxy.rewrite(|call, reply| {
        if call["method"] == "eth_call" && call["params"][0]["to"].is_null() {
            *reply = rpc_error(call, -32602, "invalid params: missing to");
        }
    });
    assert_eq!(engine_of(&Evm::dev_at(node, &proxy.url).build(&[payment(1)])), "eth_simulateV1");
}

fn a_chain_without_a_base_fee_pays_its_gas_price(engine: Engine) {
    let evm = engine.start_on(Anvil::with(&["--hardfork", "berlin"]), "");
    let gas_price = evm.node.rpc("eth_gasPrice", json!([])).amount();
    let creation = json!({ "data": published("@uniswap/v2-periphery/build/WETH9.json"), "gasPrice": gas_price });
    let weth = evm.node.operate(creation)["contractAddress"].address();

    // No slot is cleared: anvil's Berlin refunds London's 4,800 gas for one, not EIP-2200's 15,000.
    let calls =
        [call!(weth, "deposit()").paying(ether(2)), call!(weth, "withdraw(uint256)", ether(1))];
    for (nonce, call) in (0..).zip(calls) {
        let build = evm.build(std::slice::from_ref(&call));
        assert_eq!(build["simulation"]["warnings"], json!([]));
        let action = evm.commit_build(&build);
        let transaction = TxLegacy {
            chain_id: Some(evm.node.chain_id),
            nonce,
            gas_price: gas_price.to(),
            gas_limit: action["request"]["transactions"][0]["gas"].amount().to(),
            to: call.to.into(),
            value: call.value,
            input: call.data,
        };
        let signature = evm.wallet.key.sign_hash_sync(&transaction.signature_hash()).unwrap();
        let signed = TxEnvelope::from(transaction.into_signed(signature)).encoded_2718();
        let holdings = || evm.node.balance(evm.me()) + evm.node.token_balance(weth, evm.me());
        let before = holdings();
        let hash = broadcast(&evm.node, &signed.into());

        assert_eq!(build["simulation"]["fees"][0]["amount"].amount(), before - holdings());
        evm.api.report(&action, &submitted(&[hash])).ok();
        evm.api.wait_for(&action, "completed");
    }
}
