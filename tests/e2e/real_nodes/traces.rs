//! Free plans have no traces, and other plans' are slow or fail.

use std::time::Duration;

use super::scene::*;
use crate::harness::*;

fn untraced(node: EvmPeer) -> Granted {
    Granted::behind(node, |proxy| proxy.hide("debug_"), &at_once_on(Engine::Node))
}

fn traces_are(proxy: &Proxy, fate: Fate) {
    proxy.meddle(move |calls| {
        match calls.iter().any(|call| call["method"].text().starts_with("debug_")) {
            true => fate,
            false => Fate::Served,
        }
    });
}

#[test]
fn a_grant_covers_plain_steps_without_a_trace_and_no_others() {
    let granted = untraced(Geth::start());
    let (dex, payee) = (&granted.dex, fresh_address());
    let plain = [
        transfer(dex.sold, payee, ether(5)),
        dex.approve(ether(100)),
        Call::payment(payee, ether(1)),
    ];
    let build = granted.build(&plain);
    assert_eq!(findings(&build), ["untraced"; 2]);
    granted.complete_as_simulated(&granted.agent.commit_one(&build));
    assert_eq!(granted.node.token_balance(dex.sold, payee), ether(5));

    let padded = Call { data: [&plain[0].data[..], &[0]].concat().into(), ..plain[0].clone() };
    let unbudgeted = transfer(dex.bought, payee, U256::ZERO);
    for call in [dex.swap(ether(100), granted.me()), padded, unbudgeted] {
        let refusal = granted.agent.commit(&granted.build(&[call])).refused("policy_denied");
        assert!(mentions(&refusal, "untraced"), "{refusal}");
    }
}

#[test]
fn traces_that_always_end_in_a_502_hold_up_no_payment() {
    let rules = |proxy: &Proxy| traces_are(proxy, Fate::RequestLost);
    let granted = Granted::behind(Geth::start(), rules, &at_once_on(Engine::Revm));
    granted.pay_and_swap(Engine::Revm);
}

#[test]
fn the_next_leg_is_signed_before_a_slow_trace_is_asked_for() {
    let granted = Granted::start(Geth::start(), &at_once_on(Engine::Revm));
    let build = granted.build(&granted.approve_and_swap());
    let (tell, asked) = std::sync::mpsc::channel();
    granted.proxy.intercept(move |call| {
        tell.send(call["method"].text().to_owned()).unwrap();
        None
    });
    granted.proxy.meddle(|calls| match calls[0]["method"] == "debug_traceTransaction" {
        true => Fate::ReplyLate(Duration::from_secs(7)),
        false => Fate::Served,
    });
    granted.complete_as_simulated(&granted.agent.commit_one(&build));

    let asked: Vec<_> = asked.try_iter().collect();
    let first_trace = asked.iter().position(|method| method == "debug_traceTransaction").unwrap();
    assert_eq!(
        asked[..first_trace].iter().filter(|method| *method == "eth_sendRawTransaction").count(),
        2
    );
}

#[test]
fn a_payee_who_spends_in_the_same_block_changes_no_verdict() {
    let granted = untraced(by_hand(Fork::Osaka));
    let (node, token, payee) = (&granted.node, granted.dex.sold, Wallet::random());
    node.set_balance(payee.address, ether(50));
    node.transact(&transfer(token, payee.address, ether(50)));
    let payments: [&dyn Fn(Address) -> Call; 2] =
        [&|to| transfer(token, to, ether(5)), &|to| Call::payment(to, ether(5))];
    for pay in payments {
        let action = granted.commit(&[pay(payee.address)]);
        granted.pooled(1);
        // The wallet is paid too, which must not pass for a smaller outflow.
        for to in [fresh_address(), granted.me()] {
            payee.send(node, &pay(to));
        }
        node.mine(1);
        let block = node.rpc("eth_getBlockByNumber", json!(["latest", false]));
        assert_eq!(block["transactions"].items().len(), 3);
        let action = granted.complete_as_simulated(&action);
        assert_eq!(action["outcome"]["actual"]["balanceChanges"][0]["amount"].amount(), ether(5));
    }
}

#[test]
fn what_receipts_cannot_explain_is_unverified_and_a_worse_price_still_differs() {
    let granted = Granted::behind(
        by_hand(Fork::Osaka),
        |proxy| proxy.hide("debug_"),
        &at_once_on(Engine::Revm),
    );
    let (node, dex, other) = (&granted.node, &granted.dex, Wallet::random());
    node.set_balance(other.address, ether(50));
    let payer = node.deploy(compiled("Payer"), &[]);
    for paid_back in [4, 5, 6] {
        let left = granted.left_of_coin();
        let action = granted.commit(&[Call::payment(fresh_address(), ether(5))]);
        granted.pooled(1);
        other.send(node, &call!(payer, "pay(address)", granted.me()).paying(ether(paid_back)));
        let action = granted.mined_to_its_end(&action);
        assert_eq!(action["outcome"]["verdict"], "unverified");
        assert_eq!(left - granted.left_of_coin(), ether(5) + legs(&action)[0]["fee"].amount());
    }

    node.transact(&transfer(dex.sold, other.address, ether(100_000)));
    other.send(node, &dex.approve(U256::MAX));
    granted.complete_as_simulated(&granted.commit(&[dex.approve(ether(100))]));
    let action = granted.commit(&[dex.swap(ether(100), granted.me())]);
    let ours = node.rpc("eth_getRawTransactionByHash", json!([granted.pooled(1)[0]["hash"]]));
    let ahead = other.sign(node, &dex.swap(ether(100_000), other.address), 500_000);
    node.mine_with(Some(&[ahead, ours.text().parse().unwrap()]));

    let outcome = granted.mined_to_its_end(&action)["outcome"].take();
    assert_eq!(outcome["verdict"], "differs", "{outcome:#}");
    assert!(mentions(&outcome["actual"], node.token_balance(dex.bought, granted.me())));
}
