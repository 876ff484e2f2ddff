//! One batch over two chains.

use crate::harness::*;

const OTHER_CHAIN: u64 = 4242;

/// The usual scene, and a second node on which the same wallet holds one coin.
fn two_chains() -> (Evm, EvmPeer) {
    let nodes = [Anvil::start(), Anvil::with(&["--chain-id", &OTHER_CHAIN.to_string()])];
    let table = |node: &EvmPeer| evm_chain(node.chain_id, &[&node.url]) + "confirmations = 1\n";
    let home = Home::configured(&nodes.iter().map(table).collect::<String>());
    let [first, second] = nodes;
    let evm = Evm::serve_from(first, home);
    second.set_balance(evm.me(), ether(1));
    (evm, second)
}

fn across(calls: &[(u64, Call)]) -> Value {
    let actions = calls.iter().map(|(chain, call)| call.action().with("/chain_id", chain));
    json!({ "actions": actions.collect::<Vec<_>>() })
}

#[test]
fn each_chains_action_is_released_after_the_one_before_has_completed() {
    let (evm, other) = two_chains();
    let calls = [(31337, payment(1)), (OTHER_CHAIN, payment(2)), (31337, payment(3))];
    let build = evm.build_body(&across(&calls));
    let moved = build["simulation"]["balanceChanges"].items().iter();
    let moved: Vec<_> = moved.map(|c| json!([c["step"], c["chainId"], c["amount"]])).collect();
    assert_eq!(json!(moved), json!([[1, 31337, "1"], [2, OTHER_CHAIN, "2"], [3, 31337, "3"]]));

    for (turn, node) in [&evm.node, &other, &evm.node].into_iter().enumerate() {
        let committed = eventually("the next Action", || {
            Some(evm.api.commit(&build).ok()).filter(|reply| reply["requests"] != json!([]))
        });
        assert_eq!(actions_of(&committed).len(), 3);
        let action = &actions_of(&committed)[turn];
        assert_eq!(committed["requests"], json!([action["request"]]));

        evm.api.report(action, &submitted(&evm.wallet.execute(node, &action["request"]))).ok();
        evm.api.wait_for(action, "completed");
    }
    assert_eq!(other.balance(calls[1].1.to), U256::from(2));
    assert_eq!(evm.api.commit(&build).ok()["requests"], json!([]));
}

#[test]
fn a_later_action_takes_no_result_early_and_ends_when_an_earlier_one_is_rejected() {
    let (evm, _other) = two_chains();
    let build = evm.build_body(&across(&[(31337, payment(1)), (OTHER_CHAIN, payment(2))]));
    let committed = evm.api.commit(&build).ok();
    let [first, second] = actions_of(&committed) else { panic!("not two Actions: {committed:#}") };

    evm.api.report(second, &submitted(&[B256::repeat_byte(1)])).refused("result_mismatch");

    evm.api.report(first, &rejected()).ok();
    assert_eq!(evm.api.commit(&build).ok()["requests"], json!([]));
    let ended =
        eventually("its end", || Some(evm.api.refresh(second)).filter(|a| a["state"] != "pending"));
    assert!(ended["state"] == "rejected" || ended["state"] == "failed", "{ended:#}");
}

#[test]
fn each_chain_has_its_own_state() {
    let (evm, _other) = two_chains();
    let fifty = || Call::payment(fresh_address(), ether(50));

    assert_passed(&evm.build_body(&across(&[(31337, fifty()), (OTHER_CHAIN, payment(1))])));
    assert_failed(&evm.build_body(&across(&[(31337, payment(1)), (OTHER_CHAIN, fifty())])));
    let twice = [(31337, fifty()), (OTHER_CHAIN, payment(1)), (31337, fifty())];
    assert_failed(&evm.build_body(&across(&twice)));
}

#[test]
fn with_two_chains_an_action_must_name_its_own() {
    let (evm, _other) = two_chains();

    evm.api.stage(&batch(&[payment(1)])).invalid("chain_id");
    evm.api.stage(&across(&[(999, payment(1))])).refused("unsupported_chain");
}

#[test]
fn a_selected_chain_serves_the_arguments_that_name_none() {
    let ((evm, other), payee) = (two_chains(), fresh_address());
    let invoke = |tool: &str, query: &str, arguments: &Value| {
        evm.api.post(&format!("/v1/pipeline/apps/default/operations/{tool}{query}"), arguments)
    };
    let (selected, transfer) = ("?chain=4242", json!({ "to": payee, "amount": "0.25" }));
    invoke("evm_transfer", "", &transfer).invalid("chain_id");
    invoke("evm_transfer", "?chain=999", &transfer).refused("unsupported_chain");
    assert_eq!(invoke("evm_get_balance", selected, &json!({})).ok()["balance"]["formatted"], "1");

    let body = json!({ "operation": "evm_transfer", "arguments": transfer, "chain": OTHER_CHAIN });
    let named = evm.api.build(&body.with("/arguments/chain_id", 31337)).ok();
    assert_eq!(named["actions"][0]["chain_id"], 31337);
    assert_eq!(evm.api.build(&body).ok()["actions"][0]["chain_id"], OTHER_CHAIN);

    // A staged id keeps its chain, whatever is selected later.
    invoke("evm_stage_tx", selected, &Call::payment(payee, U256::from(7)).action()).ok();
    invoke("evm_simulate", "?chain=31337", &json!({})).ok();
    let action = evm.commit_build(&invoke("evm_commit_txs", "", &json!({})).ok()["build"]);
    evm.api.report(&action, &submitted(&evm.wallet.execute(&other, &action["request"]))).ok();
    evm.api.wait_for(&action, "completed");
    assert_eq!([other.balance(payee), evm.node.balance(payee)], [U256::from(7), U256::ZERO]);
}
