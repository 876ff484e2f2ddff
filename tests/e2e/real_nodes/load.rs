//! What payments cost the node, and what happens to them in a long or stuck line.

use std::collections::BTreeMap;

use super::scene::*;
use crate::harness::*;

/// Its blocks say that they are twelve seconds apart, and come whenever the test mines them.
fn on_slow_blocks(confirmations: u64) -> Granted {
    let keys = format!("confirmations = {confirmations}\n{}", on(Engine::Revm));
    let mut scene = Granted::start(by_hand(Fork::Osaka), &keys);
    (0..3).for_each(|_| scene.node.mine_after(12, None));
    scene.restart();
    scene
}

fn wait_for_status(scene: &Granted, action: &Value, leg: usize, status: &str) {
    eventually(status, || {
        (legs(&scene.agent.refresh(action))[leg]["status"] == status).then_some(())
    });
}

fn total(calls: &BTreeMap<String, usize>) -> usize {
    calls.values().sum()
}

#[test]
fn each_of_ten_payments_takes_at_most_forty_calls_and_one_trace_until_it_is_final() {
    let scene = on_slow_blocks(31);
    scene.proxy.take_traffic();
    let actions = Vec::from_iter((0..10).map(|_| scene.commit(&[payment(1000)])));
    scene.pooled(10);
    scene.node.mine_after(12, None);
    actions.iter().for_each(|action| wait_for_status(&scene, action, 0, "mined"));
    for _ in 0..30 {
        std::thread::sleep(std::time::Duration::from_millis(100));
        scene.node.mine_after(12, None);
    }
    for action in &actions {
        assert_eq!(scene.agent.wait_for(action, "completed")["outcome"]["verdict"], "as_simulated");
    }

    let calls = scene.proxy.take_traffic().calls;
    let traces = calls.iter().filter(|(method, _)| method.starts_with("debug_"));
    assert!(total(&calls) <= 400, "{calls:#?}");
    assert_eq!(traces.map(|(_, count)| count).sum::<usize>(), 10, "{calls:#?}");
    sleep_past(now() + 1);
    assert_eq!(scene.proxy.take_traffic().calls, [].into(), "nothing is open");
}

#[test]
fn three_times_the_legs_take_three_times_the_calls() {
    let scene = Granted::start(Geth::start(), &format!("confirmations = 40\n{}", on(Engine::Revm)));
    let call = payment(1000);
    let [few, many] = [6, 18].map(|count| {
        let build = scene.build(&vec![call.clone(); count]);
        scene.proxy.take_traffic();
        let action = scene.agent.commit_one(&build);
        scene.agent.wait_for(&action, "submitted");
        wait_for_status(&scene, &action, count - 1, "mined");
        scene.node.mine(40);
        scene.agent.wait_for(&action, "completed");
        total(&scene.proxy.take_traffic().calls)
    });
    assert!(many * 10 <= few * 36, "{few} calls, and then {many}");
}

#[test]
fn a_commit_that_the_line_would_not_reach_in_time_is_told_when_to_come_back() {
    let scene = on_slow_blocks(1);
    let call = payment(1000);
    let commit = || scene.agent.commit(&scene.build(&vec![call.clone(); 20]));
    // Each holds the line for 19 blocks, and so the fourth would wait for nearly all of its 15 minutes.
    (0..3).for_each(|_| drop(commit().ok()));
    let refused = commit();
    assert!(refused.header("retry-after").unwrap().parse::<u64>().unwrap() > 12);
    assert!(mentions(&refused.refused("rate_limited"), "nothing was committed"));
    assert_eq!(scene.agent.actions().len(), 3);
}

#[test]
fn nothing_is_signed_behind_a_leg_that_a_fee_spike_has_left_stuck() {
    let scene = Granted::start(by_hand(Fork::Osaka), &at_once_on(Engine::Revm));
    let stuck = scene.commit(&[payment(1000)]);
    scene.pooled(1);
    scene.mine_full_blocks(10);
    let payee = fresh_address();
    let later = scene.commit(&[Call::payment(payee, ether(1))]);
    scene.agent.assert_stays(&later, "pending");
    assert!(mentions(&scene.agent.refresh(&later)["waitsFor"], "nonce 0 is stuck"));

    let grants = scene.owner.get(&format!("/v1/wallets/{}/grants", scene.me())).ok();
    scene.owner.delete(&format!("/v1/grants/{}", grants["grants"][0]["id"].text())).ok();
    let stopped = scene.agent.wait_for(&later, "failed");
    assert_eq!(stopped["outcome"]["funds"], "not_moved");
    assert_eq!(stopped.get("waitsFor"), None, "the revocation is why it ended");
    assert_eq!(scene.mined_to_its_end(&stuck)["state"], "completed");
    assert_eq!(scene.node.balance(payee), U256::ZERO);
}

#[test]
fn nothing_is_signed_behind_a_transaction_that_the_node_refuses_or_never_gets() {
    let scene = Granted::start(Geth::start(), &at_once_on(Engine::Revm));
    let is_sending = |call: &Value| call["method"] == "eth_sendRawTransaction";
    let refuse = || {
        let refusal = |call: &Value| rpc_error(call, -32000, "transaction underpriced");
        scene.proxy.intercept(move |call| is_sending(call).then(|| refusal(call)));
    };
    let lose = || {
        let fate = move |calls: &[Value]| {
            if is_sending(&calls[0]) { Fate::RequestLost } else { Fate::Served }
        };
        scene.proxy.meddle(fate);
    };
    for fault in [&refuse as &dyn Fn(), &lose] {
        fault();
        let actions = [(); 3].map(|()| scene.commit(&[payment(1000)]));
        scene.agent.waiting_for(&actions[1], "stuck_nonce");
        assert_eq!(scene.agent.refresh(&actions[1])["state"], "pending");

        scene.proxy.intercept(|_| None);
        scene.proxy.recover();
        for action in &actions {
            assert_eq!(scene.complete_as_simulated(action).get("signerFailure"), None);
        }
    }
}
