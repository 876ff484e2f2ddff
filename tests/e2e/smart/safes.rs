//! A Safe as the wallet: proposed to its owners, or run by our key as its module.

use super::scene::*;
use crate::harness::*;

fn hash_of(smart: &Smart, action: &Value) -> Value {
    smart.agent.waiting_for(action, "safe_owners")["result"]["legs"][0]["transactionId"].take()
}

#[test]
fn proposals_queue_and_are_followed_past_their_expiry_a_restart_and_many_blocks() {
    let mut smart = Smart::start(Kind::Proposed);
    let file = smart.server.home.path().join("lockgate.toml");
    std::fs::write(
        &file,
        "action_ttl_seconds = 10\n".to_owned() + &std::fs::read_to_string(&file).unwrap(),
    )
    .unwrap();
    smart.restart();
    let payees = [fresh_address(), fresh_address()];
    let actions = payees.map(|payee| smart.commit(&[Call::payment(payee, ether(1))]));
    let hashes = actions.each_ref().map(|action| hash_of(&smart, action));
    let mut listed = smart.proposals(2);
    listed.sort_by_key(|proposal| proposal["nonce"].amount());
    assert_eq!([&listed[0]["safeTxHash"], &listed[1]["safeTxHash"]], hashes.each_ref());
    assert!(listed.iter().all(|proposal| proposal["confirmations"] == json!([])), "{listed:#?}");
    smart.owner.intervene(&actions[0], "speed-up").refused("result_mismatch");
    sleep_past(actions[1]["expires_at"].integer());
    smart.agent.assert_stays(&actions[1], "submitted");

    // The server hears of neither execution until both are well behind the head, on a plan that searches 10 blocks.
    smart.proxy.meddle(|_| Fate::RequestLost);
    let executed = hashes.map(|hash| smart.execute_proposal(&hash)["hash"].take());
    smart.node.mine(60);
    smart.proxy.intercept(|call| {
        let [from, to] =
            ["fromBlock", "toBlock"].map(|end| call["params"][0].get(end).map(Json::amount));
        (to? - from? >= U256::from(10)).then(|| rpc_error(call, -32600, "up to a 10 block range"))
    });
    smart.proxy.recover();
    smart.restart();
    for ((action, hash), payee) in actions.iter().zip(executed).zip(payees) {
        assert_eq!(smart.complete(action)["outcome"]["legs"][0]["transactionId"], hash);
        assert_eq!(smart.node.balance(payee), ether(1));
    }
    assert_eq!(smart.node.balance(smart.key.address), U256::ZERO);
}

#[test]
fn a_rejection_moves_nothing_and_another_transaction_in_its_place_may_have() {
    let smart = Smart::start(Kind::Proposed);
    let action = smart.commit(&[payment(1)]);
    let proposed = hash_of(&smart, &action);
    smart.owner.intervene(&action, "cancel").ok();
    let rejection =
        smart.proposals(2).into_iter().find(|one| one["safeTxHash"] != proposed).unwrap();
    smart.agent.assert_stays(&action, "submitted");
    smart.execute_proposal(&rejection["safeTxHash"]);
    assert_eq!(smart.ended(&action)["outcome"]["funds"], "not_moved");

    let action = smart.commit(&[payment(2)]);
    hash_of(&smart, &action);
    smart.behind_its_back(&payment(3));
    let ended = smart.ended(&action);
    assert_eq!([&ended["state"], &ended["outcome"]["funds"]], ["failed", "unknown"]);
}

#[test]
fn a_safes_guard_runs_and_an_owners_key_proposes_nothing() {
    let smart = Smart::start(Kind::Proposed);
    let (me, reviewed) = (smart.me(), smart.build(&[payment(1)]));
    smart.behind_its_back(&call!(
        me,
        "addOwnerWithThreshold(address,uint256)",
        smart.key.address,
        1
    ));
    assert!(mentions(&smart.agent.commit(&reviewed).refused("simulation_failed"), "as an owner"));

    smart.behind_its_back(&call!(
        me,
        "removeOwner(address,address,uint256)",
        Address::with_last_byte(1),
        smart.key.address,
        1
    ));
    smart.behind_its_back(&call!(
        me,
        "setGuard(address)",
        smart.node.deploy(compiled("StrictGuard"), &[])
    ));
    assert!(failure_reason(&smart.agent.build(&batch(&[payment(1)])).ok()).contains("Guard: no"));
    smart.proposals(0);
}

#[test]
fn a_module_spends_the_safes_budget_and_its_own_gas_and_cannot_change_the_safe() {
    let smart = Smart::start(Kind::Module);
    let (me, key, node) = (smart.me(), smart.key.address, &smart.node);
    smart.grant(&[], json!({ "targets": [me] }));
    let takeover =
        smart.build(&[call!(me, "addOwnerWithThreshold(address,uint256)", fresh_address(), 1)]);
    assert_eq!(
        smart.agent.commit(&takeover).refused("policy_denied")["details"]["rule"],
        "findings"
    );
    smart
        .agent
        .build(&batch(&[payment(1)]).with("/execution", "plain_key"))
        .refused("broadcaster_conflict");

    smart.grant(&[], json!({}));
    let (build, before) =
        (smart.build(&[Call::payment(fresh_address(), ether(60))]), node.balance(key));
    assert_eq!(build["simulation"]["fees"][0]["account"].address(), key);
    smart.complete(&smart.agent.commit_one(&build));
    assert!(node.balance(me) == ether(40) && node.balance(key) < before);
    let more = smart.agent.commit(&smart.build(&[Call::payment(fresh_address(), ether(31))]));
    more.refused("policy_denied");

    smart.behind_its_back(&call!(
        me,
        "disableModule(address,address)",
        Address::with_last_byte(1),
        key
    ));
    assert!(mentions(
        &smart.agent.build(&batch(&[payment(1)])).refused("simulation_failed"),
        "enableModule"
    ));
}

#[test]
fn a_safe_with_no_coin_is_simulated_though_no_table_names_it() {
    let node = Geth::start();
    let (safe, token) = (Safe::deploy(&node, OPERATOR), deploy_token(&node));
    node.transact(&transfer(token, safe.address, ether(5)));
    for engine in [Engine::Revm, Engine::Node] {
        let home = Home::configured(&format!(
            "{}engine = {:?}",
            evm_chain(node.chain_id, &[&node.url]),
            engine.name()
        ));
        let token_of_app = home.open_account("app", &safe.address.to_string());
        let server = home.serve();
        let api = server.api("evm", &token_of_app);
        let build = api.build(&batch(&[transfer(token, fresh_address(), ether(5))])).ok();
        assert_passed(&build);
        assert_eq!(changes(&build), [outflow(1, token, ether(5))]);
        assert!(failure_reason(&api.build(&batch(&[payment(1)])).ok()).contains("short by"));
    }
}

#[test]
fn a_proposal_fills_a_gap_and_leaves_the_module_its_own_nonces() {
    let smart = Smart::start(Kind::Proposed);
    let next = smart.node.read(&call!(smart.me(), "nonce()"));
    smart.as_safe_owners(json!({ "do": "propose", "nonce": 1000 }));
    let action = smart.commit(&[payment(1)]);
    let hash = hash_of(&smart, &action);
    let ours = smart.proposals(2).into_iter().find(|one| one["safeTxHash"] == hash).unwrap();
    assert_eq!(ours["nonce"].amount(), next);

    // The module's key passes the number that the proposal holds.
    smart.node.set_balance(smart.key.address, ether(1));
    smart.set_mode("auto");
    smart.grant(&[], json!({}));
    for amount in 0..=next.to() {
        let build = smart.agent.build(&batch(&[payment(2 + amount)])).ok();
        smart.complete(&smart.owner.commit_one(&build));
    }
    smart.owner.intervene(&action, "give-up").ok();
    assert_eq!(smart.ended(&action)["outcome"]["funds"], "unknown");
}

on_kinds!(a_safe_pays_whoever_sends_its_batch: module = Module, proposed = Proposed);

fn a_safe_pays_whoever_sends_its_batch(kind: Kind) {
    let smart = Smart::start(kind);
    smart.grant(&[], json!({}));
    let sender = if kind == Kind::Module { smart.key.address } else { OPERATOR };
    assert_as_simulated(
        smart.run_with(&smart.build(&[Call::payment(sender, U256::from(1000))]), || {}),
    );
}
