//! Each built-in chain with nothing configured but its URL, on geth under its id and behind its client's rules.

use alloy_primitives::Bytes;

use super::{rules, scene::*};
use crate::harness::*;

fn geth(chain_id: u64) -> Geth {
    Geth { chain_id, ..Geth::on(Fork::Osaka) }
}

fn op_stack(chain_id: u64) -> EvmPeer {
    Geth { gas_limit: 40_000_000, code: vec![rules::op_stack_oracle()], ..geth(chain_id) }.run()
}

fn hardfork(build: &Value) -> &Value {
    &build["report"]["chains"][0]["hardfork"]
}

fn coin(build: &Value) -> &Value {
    &build["simulation"]["balanceChanges"][0]["symbol"]
}

#[test]
fn ethereum() {
    let [paid, _] = Granted::start(geth(1).run(), "").pay_and_swap(Engine::Revm);
    assert_eq!([hardfork(&paid), coin(&paid)], ["osaka", "ETH"]);
}

#[test]
fn ethereum_on_older_nethermind() {
    let [paid, _] =
        Granted::behind(geth(1).run(), rules::nethermind, "").pay_and_swap(Engine::Revm);
    assert_eq!(hardfork(&paid), "osaka");
}

#[test]
fn sepolia() {
    let node = Geth { fork: Fork::Amsterdam, ..geth(11_155_111) }.run();
    let [paid, _] = Granted::start(node, "").pay_and_swap(Engine::Revm);
    assert_eq!(hardfork(&paid), "amsterdam");
}

#[test]
fn op_mainnet() {
    let granted = Granted::behind(op_stack(10), rules::op_reth(40_000_000, false), "");
    let [paid, _] = granted.pay_and_swap(Engine::Revm);
    assert_eq!(paid["simulation"]["fees"][1]["kind"], "l1_data");
}

#[test]
fn base_keeps_revm_on_a_node_that_neither_traces_nor_simulates() {
    let rules = |proxy: &Proxy| {
        rules::op_reth(40_000_000, true)(proxy);
        ["debug_", "eth_simulateV1"].into_iter().for_each(|method| proxy.hide(method));
    };
    let granted = Granted::behind(op_stack(8453), rules, "");
    granted.pay_and_swap(Engine::Revm);
    assert!(!granted.server.output().contains("timestampMs"));
}

#[test]
fn base_runs_many_steps_on_reths_engine() {
    let granted =
        Granted::behind(op_stack(8453), rules::op_reth(40_000_000, true), &on(Engine::Node));
    granted.pay_and_swap(Engine::Node);
    let steps = [(); 6].map(|()| transfer(granted.dex.sold, fresh_address(), ether(1)));
    assert_eq!(changes(&granted.build(&steps)).len(), 6);
}

#[test]
fn base_may_have_transactions_without_a_sender_or_an_input() {
    let node = Geth { mines_by_hand: true, ..geth(8453) }.run();
    let proxy = Proxy::to(&node.url);
    let foreign = json!({ "hash": B256::repeat_byte(0x81), "type": "0x79", "sender": OPERATOR });
    proxy.rewrite(move |call, reply| {
        if call["method"] == "eth_getBlockByNumber" && call["params"][1] == true {
            reply["result"]["transactions"].as_array_mut().unwrap().insert(0, foreign.clone());
        }
    });
    let evm = Engine::Revm.start_at(node, &proxy.url, "");
    let action = evm.commit(&[payment(1)]);
    let instead = evm.wallet.sign(&evm.node, &payment(2), 21_000);
    evm.api.report(&action, &submitted(&evm.send(&action))).ok();

    evm.node.mine_with(Some(&[instead]));
    assert_eq!(legs(&evm.api.wait_for(&action, "failed"))[0]["status"], "cancelled");
}

#[test]
fn arbitrum_one() {
    let granted = Granted::behind(geth(42_161).run(), rules::nitro, "");
    let [paid, _] = granted.pay_and_swap(Engine::Node);
    assert_l1_gas_counts_once(&paid);
}

#[test]
fn an_added_nitro_chain_without_traces() {
    let rules = |proxy: &Proxy| {
        rules::nitro(proxy);
        proxy.hide("debug_");
    };
    let granted = Granted::behind(Geth::start(), rules, "confirmations = 1");
    let build = granted.build(&[transfer(granted.dex.sold, fresh_address(), ether(1))]);
    assert_eq!(findings(&build), ["untraced"]);
    assert_l1_gas_counts_once(&build);
    granted.complete_as_simulated(&granted.agent.commit_one(&build));
}

#[track_caller]
fn assert_l1_gas_counts_once(build: &Value) {
    let gas = |key: &str| build["report"]["steps"][0][key].amount().to::<u64>();
    assert!(gas("gasUsed") > rules::L1_GAS, "{:#}", build["report"]);
    assert!((gas("gasUsed") + 1..gas("gasUsed") * 3 / 2).contains(&gas("gasLimit")));
}

#[test]
fn polygon() {
    let node = Geth { code: vec![rules::pol_token()], ..geth(137) }.run();
    let [paid, _] = Granted::behind(node, rules::bor, "").pay_and_swap(Engine::Node);
    assert_eq!(coin(&paid), "POL");
}

/// geth's blocks here come faster than one a second too, so that its head is never older than this second.
#[test]
fn bnb_smart_chain() {
    let granted = Granted::behind(geth(56).run(), rules::bsc, "");
    granted.node.mine(30);
    let [paid, _] = granted.pay_and_swap(Engine::Node);
    assert_eq!(coin(&paid), "BNB");
}

#[test]
fn linea() {
    let granted = Granted::behind(geth(59_144).run(), rules::linea_besu, "");
    let [_, swap] = granted.pay_and_swap(Engine::Node);
    let data: Bytes = granted.approve_and_swap()[1].data.clone();
    let reviewed = swap["simulation"]["gas"]["priceWei"].amount();
    assert!(reviewed >= U256::from(rules::linea_tip(data.len())));
}
