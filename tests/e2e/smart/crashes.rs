//! The server is killed again and again while it signs and sends batches through peers that lose their answers.

use std::{sync::Mutex, time::Duration};

use rand::{Rng, SeedableRng, rngs::StdRng};

use super::scene::*;
use crate::harness::*;

const ROUNDS: usize = 16;

on_kinds!(every_batch_is_paid_once_through_seeded_kills:
    delegated = Delegated, sponsored = Sponsored, unsponsored = Unsponsored, module = Module);

fn lose_some(proxy: &Proxy, seed: u64) {
    let random = Mutex::new(StdRng::seed_from_u64(seed));
    proxy.meddle(move |calls| {
        let is_sending = calls[0]["method"].text().starts_with("eth_send");
        match random.lock().unwrap().random_range(0..if is_sending { 5 } else { 100 }) {
            0 => Fate::RequestLost,
            1 => Fate::ReplyLost,
            _ => Fate::Served,
        }
    });
}

fn every_batch_is_paid_once_through_seeded_kills(kind: Kind) {
    let (mut smart, mut random) = (Smart::start(kind), StdRng::seed_from_u64(21));
    smart.grant(&[], json!({}));
    (0..)
        .zip([&smart.proxy].into_iter().chain(&smart.service_proxies))
        .for_each(|(seed, proxy)| lose_some(proxy, seed));
    let mut paid = vec![];
    for _ in 0..ROUNDS {
        for _ in 0..2 {
            let payees = [fresh_address(), fresh_address()];
            paid.push((payees, smart.commit(&payees.map(|payee| Call::payment(payee, ether(1))))));
        }
        // The kill comes before, at or after the signature.
        if random.random_bool(0.5) {
            let last = &paid.last().unwrap().1;
            eventually("a signature", || {
                (smart.agent.refresh(last)["state"] != "pending").then_some(())
            });
        }
        std::thread::sleep(Duration::from_millis(random.random_range(0..150)));
        smart.restart();
    }
    [&smart.proxy].into_iter().chain(&smart.service_proxies).for_each(Proxy::recover);

    let mut fees = U256::ZERO;
    for (_, action) in &paid {
        fees += fee_of(&smart.complete(action));
    }
    assert!(
        paid.iter()
            .flat_map(|(payees, _)| payees)
            .all(|payee| smart.node.balance(*payee) == ether(1))
    );
    assert_eq!(smart.spent_coin(), ether(4 * ROUNDS as u64) + fees);
}
