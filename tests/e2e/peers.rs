//! The contracts that other tests rely on behave on anvil as they are said to, with no Lockgate involved.

use alloy_primitives::keccak256;

use crate::harness::*;

fn funded_wallet(node: &EvmPeer) -> Wallet {
    let wallet = Wallet::random();
    node.set_balance(wallet.address, ether(100));
    wallet
}

#[test]
fn uniswap_v3_swaps_at_its_price_less_the_fee() {
    let node = Anvil::start();
    let wallet = funded_wallet(&node);
    let dex = UniswapV3::deploy(&node, wallet.address);

    for call in dex.approve_and_swap(ether(1_000), wallet.address) {
        wallet.send(&node, &call);
    }

    assert_eq!(node.token_balance(dex.sold, wallet.address), U256::ZERO);
    assert!((ether(996)..ether(997)).contains(&node.token_balance(dex.bought, wallet.address)));
}

#[test]
fn a_safe_pays_hides_an_inner_failure_and_can_be_taken_over() {
    let node = Anvil::start();
    let (owner, payee) = (funded_wallet(&node), fresh_address());
    let safe = Safe::deploy(&node, owner.address);
    node.set_balance(safe.address, ether(3));

    for _ in 0..2 {
        let sent = owner.send(&node, &safe.call(&Call::payment(payee, ether(2))));
        assert_eq!(node.receipt(sent)["status"], "0x1");
    }
    assert_eq!(node.balance(payee), ether(2));

    let writer = node.deploy(compiled("SlotZeroWriter"), &[]);
    owner.send(&node, &safe.delegate_call(&transfer(writer, payee, U256::ZERO)));
    assert_eq!(node.read_address(&call!(safe.address, "masterCopy()")), payee);
}

#[test]
fn permit2_has_this_chains_domain_and_spends_its_allowances() {
    let node = Anvil::with(&["--chain-id", "4242"]);
    let (permit2, token, spender) =
        (install_permit2(&node), deploy_token(&node), funded_wallet(&node));

    let domain = keccak256("EIP712Domain(string name,uint256 chainId,address verifyingContract)");
    let fields = abi_encode!(
        "(bytes32,bytes32,uint256,address)",
        domain,
        keccak256("Permit2"),
        4242,
        permit2
    );
    assert_eq!(B256::from(node.read(&call!(permit2, "DOMAIN_SEPARATOR()"))), keccak256(fields));

    node.transact(&call!(token, "approve(address,uint256)", permit2, U256::MAX));
    node.transact(&call!(
        permit2,
        "approve(address,address,uint160,uint48)",
        token,
        spender.address,
        7,
        DEADLINE
    ));
    let pull = "transferFrom(address,address,uint160,address)";
    spender.send(&node, &call!(permit2, pull, OPERATOR, spender.address, 7, token));
    assert_eq!(node.token_balance(token, spender.address), U256::from(7));
}

#[test]
fn a_smart_account_batches_directly_and_through_the_entry_point() {
    let node = Anvil::start();
    let wallet = funded_wallet(&node);
    let account = SmartAccount::upgrade(&node, &wallet);
    let calls = [payment(1), payment(2)];

    account.send_batch(&calls);
    let bundled = account.send_user_operation(&calls);

    assert_eq!(node.receipt(bundled)["from"].address(), OPERATOR);
    assert_eq!(calls.map(|call| node.balance(call.to)), [U256::from(2), U256::from(4)]);
}

/// Whether the wallet got back the coin that it sent with `call`.
fn refunds(node: &EvmPeer, wallet: &Wallet, call: Call, gas: u64) -> bool {
    let before = node.balance(call.to);
    let sent = broadcast(node, &wallet.sign(node, &call.clone().paying(ether(1)), gas));
    node.receipt(sent)["status"] == "0x1" && node.balance(call.to) == before
}

#[test]
fn anvil_shows_none_of_the_signs_of_a_simulator() {
    let node = Anvil::start();
    let (wallet, detector) =
        (funded_wallet(&node), node.deploy(compiled("SimulationDetector"), &[]));
    let refunded =
        |sign: u8, gas| refunds(&node, &wallet, call!(detector, "deposit(uint8)", sign), gas);

    assert_eq!([0, 1, 2, 3, 4].map(|sign| refunded(sign, 100_000)), [false; 5]);
    assert!(refunded(4, 10_000_000));
}

#[test]
fn each_gas_trap_goes_wrong_with_only_the_gas_that_it_uses() {
    let node = Anvil::start();
    let (wallet, traps) = (funded_wallet(&node), node.deploy(compiled("GasTraps"), &[]));
    node.transact(&call!(traps, "fill(uint256,uint256)", 0, 20));

    for trap in [
        call!(traps, "descend(uint256,address)", 30, wallet.address),
        call!(traps, "clear(uint256,uint256)", 0, 20),
        call!(traps, "tryCostly(uint256)", 60),
    ] {
        let before = node.rpc("evm_snapshot", json!([]));
        let receipt = node.receipt(wallet.send(&node, &trap.clone().paying(ether(1))));
        assert_eq!((receipt["status"].text(), node.balance(traps)), ("0x1", U256::ZERO));
        node.rpc("evm_revert", json!([before]));

        assert!(!refunds(&node, &wallet, trap, receipt["gasUsed"].amount().to()));
    }
}
