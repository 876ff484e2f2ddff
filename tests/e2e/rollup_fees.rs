//! What rollups charge beyond gas. Anvil has no oracle, so a stand-in answers at its address.

use alloy_primitives::address;

use crate::harness::*;

on_both_engines!(
    the_l1_and_operator_fees_are_lines_of_their_own,
    the_wallet_must_afford_the_l1_and_operator_fees_too,
    a_fee_that_cannot_be_read_is_unknown,
);

const ORACLE: Address = address!("420000000000000000000000000000000000000F");
const L1_FEE: u64 = 7_000_000_000_000;
const OPERATOR_FEE: u64 = 300_000;

fn on_base(engine: Engine) -> Evm {
    engine.start_on(Anvil::with(&["--chain-id", "8453"]), "")
}

fn install_oracle(evm: &Evm, operator_fee: u64) {
    let fees = abi_encode!("(uint256,uint256)", L1_FEE, operator_fee);
    evm.node.copy_code(evm.node.deploy(compiled("GasPriceOracleStandIn"), &fees), ORACLE);
}

fn fees(build: &Value) -> Vec<(&str, u64)> {
    let fees = build["simulation"]["fees"].items().iter();
    fees.map(|fee| (fee["kind"].text(), fee["amount"].amount().to())).collect()
}

fn the_l1_and_operator_fees_are_lines_of_their_own(engine: Engine) {
    let evm = on_base(engine);
    let weth = deploy_weth(&evm.node);
    install_oracle(&evm, OPERATOR_FEE);

    for call in [
        payment(5),
        call!(weth, "deposit()").paying(ether(2)),
        call!(weth, "withdraw(uint256)", ether(1)),
    ] {
        let build = evm.build(&[call]);
        assert_eq!(fees(&build)[1..], [("l1_data", L1_FEE), ("operator", OPERATOR_FEE)]);
        assert_eq!(build["simulation"]["warnings"], json!([]));
        evm.send_and_compare(&build);
    }

    install_oracle(&evm, 0);
    assert_eq!(fees(&evm.build(&[payment(5)]))[1..], [("l1_data", L1_FEE)]);
}

#[test]
fn a_rollup_that_is_not_built_in_is_known_by_its_oracle_and_its_coin_is_not_called_ether() {
    let (mut evm, _proxy) = crate::other_chains::on_disguised(&["--chain-id", "130"], "");
    let build = evm.build(&[payment(5)]);
    assert_eq!(
        (fees(&build).len(), build["simulation"]["fees"][0]["symbol"].text()),
        (1, "NATIVE")
    );

    install_oracle(&evm, 0);
    evm.restart();
    assert_eq!(fees(&evm.build(&[payment(5)]))[1..], [("l1_data", L1_FEE)]);
}

fn the_wallet_must_afford_the_l1_and_operator_fees_too(engine: Engine) {
    let evm = on_base(engine);
    install_oracle(&evm, OPERATOR_FEE);
    let l2_fee = fees(&evm.build(&[payment(1)]))[0].1;
    let pay_all_but = |kept: u64| {
        let amount = evm.node.balance(evm.me()) - U256::from(kept);
        evm.build(&[Call::payment(fresh_address(), amount)])
    };

    let extras = L1_FEE + OPERATOR_FEE;
    assert!(failure_reason(&pay_all_but(l2_fee)).contains(&format!("({extras} wei)")));
    assert_passed(&pay_all_but(l2_fee + extras));
}

fn a_fee_that_cannot_be_read_is_unknown(engine: Engine) {
    // Neither the OP stack's oracle nor Arbitrum's node interface exists here.
    // A node of Arbitrum counts the L1 gas itself, so only revm asks.
    for chain in ["8453"].into_iter().chain((engine == Engine::Revm).then_some("42161")) {
        let evm = engine.start_on(Anvil::with(&["--chain-id", chain]), "");
        let build = evm.build(&[payment(1)]);
        assert_passed(&build);
        assert_eq!(findings(&build), ["unknown_fee"], "chain {chain}");
        assert_eq!(fees(&build).iter().map(|fee| fee.0).collect::<Vec<_>>(), ["network"]);
    }
}

#[test]
fn revm_adds_arbitrums_l1_gas_to_the_gas_limit() {
    let node = Anvil::with(&["--chain-id", "42161"]);
    // Returns (500000, 0, 0), as `gasEstimateL1Component` would.
    let stand_in = "0x6207a1205f5260605ff3".parse().unwrap();
    node.set_code(Address::with_last_byte(0xc8), &stand_in);

    let build = Engine::Revm.start_on(node, "").build(&[payment(1)]);
    assert_eq!(build["simulation"]["warnings"], json!([]));
    assert!(build["report"]["steps"][0]["gasLimit"].amount() >= U256::from(521_000));
}

/// Anvil's OP-stack mode takes the L1 fee that `L1Block`'s storage sets, apart from gas.
#[test]
fn an_l1_fee_that_the_node_charges_is_no_part_of_the_payment() {
    let node = Anvil::with(&["--network", "optimism", "--chain-id", "8453"]);
    let l1_block = address!("4200000000000000000000000000000000000015");
    // The L1 base fee, and its scalar in bytes 16 to 19 of slot 3.
    for (slot, value) in [(1, U256::from(10u64.pow(10))), (3, U256::from(2_000) << 96)] {
        node.rpc("anvil_setStorageAt", json!([l1_block, U256::from(slot), B256::from(value)]));
    }
    let evm = Engine::Node.start_on(node, "");
    install_oracle(&evm, 0);
    let (payee, before) = (fresh_address(), evm.node.balance(evm.me()));

    let build = evm.build(&[Call::payment(payee, ether(1))]);
    let receipt = evm.node.receipt(evm.send(&evm.commit_build(&build))[0]);

    assert_eq!(changes(&build), [outflow(1, NATIVE, evm.node.balance(payee))]);
    let l2_fee = receipt["gasUsed"].amount() * receipt["effectiveGasPrice"].amount();
    assert!(before - evm.node.balance(evm.me()) > ether(1) + l2_fee, "anvil took no L1 fee");
}

/// Anvil charges the operator's fee as Isthmus does, and the proxy adds the fields that a real node's receipt has.
/// For Jovian it gives the scalar that comes to the same by that fork's formula.
#[test]
fn the_fee_of_a_leg_includes_the_operators() {
    let node = Anvil::with(&["--network", "optimism"]);
    let slot = B256::from((U256::from(200_000_000) << 64) + U256::from(7));
    node.rpc(
        "anvil_setStorageAt",
        json!([address!("4200000000000000000000000000000000000015"), "0x8", slot]),
    );
    let proxy = Proxy::to(&node.url);
    let home = Home::configured(&(evm_chain(node.chain_id, &[&proxy.url]) + "confirmations = 1"));
    let evm = Evm::serve_from(node, home);

    for (scalar, footprint) in [(200_000_000, None), (2, Some("0x190"))] {
        proxy.rewrite(move |_, reply| {
            if let Some(receipt) =
                reply.get_mut("result").filter(|result| result.get("cumulativeGasUsed").is_some())
            {
                receipt["operatorFeeScalar"] = json!(U256::from(scalar));
                receipt["operatorFeeConstant"] = json!("0x7");
                receipt["daFootprintGasScalar"] = json!(footprint);
            }
        });
        let before = evm.node.balance(evm.me());
        let outcome = evm.complete(&evm.commit(&[payment(5)]))["outcome"].take();
        let paid = before - evm.node.balance(evm.me());
        assert_eq!(outcome["legs"][0]["fee"].amount() + U256::from(5), paid, "{outcome:#}");
    }
}
