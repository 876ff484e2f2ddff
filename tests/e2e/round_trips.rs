//! How often a Build waits for a distant node. The proxy delays each reply, so that requests made together overlap.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::harness::solana::{SOL, Svm, fresh_key, instruction_lane, native};
use crate::harness::*;

const DISTANCE: Duration = Duration::from_millis(300);
const CALLERS: u64 = 6;

fn move_away(proxy: &Proxy) {
    proxy.meddle(|_| Fate::ReplyLate(DISTANCE));
}

fn waits_for(proxy: &Proxy, work: impl FnOnce()) -> usize {
    proxy.take_traffic();
    work();
    proxy.take_traffic().in_a_row
}

#[test]
fn a_swap_waits_twice_at_first_and_twice_after_a_block_that_changed_its_pool() {
    for (hidden, at_first) in [("nothing", 2), ("debug_", 6)] {
        let (evm, proxy) = Evm::proxied();
        let dex = evm.uniswap();
        let swap = |amount| dex.approve_and_swap(ether(amount), evm.me());
        proxy.hide(hidden);
        move_away(&proxy);
        let waits = waits_for(&proxy, || assert_passed(&evm.build(&swap(100))));
        assert!(waits <= at_first, "hiding {hidden}: {waits}");

        for call in swap(50) {
            evm.wallet.send(&evm.node, &call);
        }
        assert_eq!(waits_for(&proxy, || assert_passed(&evm.build(&swap(7)))), 2);
        assert_eq!(waits_for(&proxy, || assert_passed(&evm.build(&swap(8)))), 1);
    }
}

#[test]
fn a_build_sees_the_block_that_its_caller_saw_however_slow_the_node() {
    let (evm, proxy) = Evm::proxied();
    move_away(&proxy);
    for _ in 0..3 {
        evm.wallet.send(&evm.node, &payment(1));
        assert_eq!(simulated_block(&evm.build(&[payment(2)]), evm.node.chain_id), evm.node.head());
    }
}

#[test]
fn builds_that_miss_the_same_state_together_fetch_it_once() {
    let (evm, proxy) = Evm::proxied();
    let dex = evm.uniswap();
    let (asked, repeats) = (Mutex::new(BTreeSet::new()), Arc::new(Mutex::new(vec![])));
    let found = repeats.clone();
    proxy.meddle(move |calls| {
        let of_state = |call: &&Value| call["params"].to_string().contains("blockHash");
        for call in calls.iter().filter(of_state) {
            let question = format!("{} {}", call["method"], call["params"]);
            if !asked.lock().unwrap().insert(question.clone()) {
                found.lock().unwrap().push(question);
            }
        }
        Fate::ReplyLate(DISTANCE * 5)
    });
    proxy.take_traffic();

    std::thread::scope(|scope| {
        for amount in 1..=CALLERS {
            let (api, body) = (&evm.api, batch(&dex.approve_and_swap(ether(amount), evm.me())));
            scope.spawn(move || assert_passed(&api.build(&body).ok()));
        }
    });

    let calls = proxy.take_traffic().calls;
    assert!(calls["eth_getStorageAt"] >= 11 && calls["debug_traceCall"] == 1, "{calls:?}");
    assert_eq!(*repeats.lock().unwrap(), [""; 0]);
}

#[test]
fn solana_builds_share_a_read_that_is_under_way_and_a_commit_does_not() {
    let (svm, proxy) = Svm::proxied();
    let payee = fresh_key();
    let payment = |sol| instruction_lane(&[&[native::transfer(svm.me(), payee, sol * SOL)]]);
    let build = svm.api.build(&payment(1)).ok();
    proxy.meddle(|_| Fate::ReplyLate(DISTANCE * 10));
    proxy.take_traffic();

    std::thread::scope(|scope| {
        for sol in 1..=CALLERS {
            let (api, body) = (&svm.api, payment(sol));
            scope.spawn(move || assert_passed(&api.build(&body).ok()));
        }
    });
    assert_eq!(proxy.take_traffic().round_trips, 1);

    std::thread::scope(|scope| {
        let (api, body) = (&svm.api, payment(2));
        scope.spawn(move || api.build(&body).ok());
        eventually("a read", || (proxy.take_traffic().round_trips > 0).then_some(()));
        proxy.recover();
        svm.api.commit(&build).ok();
    });
    assert!(proxy.take_traffic().calls.contains_key("getMultipleAccounts"));
}
