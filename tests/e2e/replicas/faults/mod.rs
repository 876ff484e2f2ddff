//! Three replicas pay under load while they, their database and their nodes fail. `docs/testing.md` has the method.
//!
//! The seed fixes the schedule and each client's choices. How threads interleave is the machine's choice.

mod clients;
mod nodes;
mod strikes;
mod verdict;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use rand::{Rng, SeedableRng, rngs::StdRng, seq::SliceRandom};

use self::clients::{Client, Manner, Payment};
use self::strikes::{Strike, Targets};
use super::scene::{Chain, home_of};
use crate::authority::scene::{Scene, Side};
use crate::harness::*;

const CONFIRMATIONS: u64 = 4;
/// In seconds, of the second and the third replica. Each is far more than a Build, an Action or a lease lasts.
const SKEWS: [i64; 2] = [7200, -7200];

/// How often each thing was seen to happen.
#[derive(Clone, Default)]
struct Tally(Arc<Mutex<BTreeMap<&'static str, usize>>>);

impl Tally {
    fn add(&self, what: &'static str, count: usize) {
        *self.0.lock().unwrap().entry(what).or_default() += count;
    }

    fn of(&self, what: &str) -> usize {
        self.0.lock().unwrap().get(what).copied().unwrap_or(0)
    }
}

/// Deals every card once, in a seeded order, before it deals any again. So no seed leaves a fault out.
fn deck<T: Clone>(cards: Vec<T>, random: &mut StdRng) -> impl Iterator<Item = T> + use<T> {
    let mut random = StdRng::from_rng(random);
    std::iter::repeat(cards).flat_map(move |mut cards| {
        cards.shuffle(&mut random);
        cards
    })
}

fn setting(name: &str, default: u64) -> u64 {
    let number = |text: String| text.parse().unwrap_or_else(|_| panic!("{name} is no number"));
    std::env::var(name).map_or(default, number)
}

/// One wallet's part of a run.
struct Plan {
    wallet: String,
    payments: Vec<Payment>,
    /// In coins.
    budget: u64,
    /// What it had before.
    funds: U256,
}

/// Payments of one coin, each to a payee of its own, under a grant that lacks the budget for a quarter of them.
fn planned(scene: &mut Scene, wallet: &str, count: usize, random: &mut StdRng) -> Plan {
    use Manner::*;
    wallet.clone_into(&mut scene.wallet);
    let budget = count as u64 * 3 / 4;
    scene.grant(
        &scene
            .terms(budget)
            .with("/budgets/0/windowSeconds", 86_400)
            .with("/expiresAt", now() + 86_400),
    );
    let manners = deck(vec![Patient, Patient, Patient, Twice, Twice, HangsUp], random);
    let payment = |manner| {
        let payee = scene.fresh_account();
        let body = scene.payment(&payee, 1, None).with("/wallet", &scene.wallet);
        Payment { api: scene.agent.clone(), body, payee, manner }
    };
    let payments = manners.take(count).map(payment).collect();
    Plan { wallet: wallet.to_owned(), payments, budget, funds: scene.balance(wallet) }
}

#[test]
fn nothing_runs_twice_is_lost_or_passes_a_budget_while_replicas_database_and_nodes_fail() {
    let (seed, rounds) = (setting("LOCKGATE_FAULT_SEED", 1), setting("LOCKGATE_FAULT_ROUNDS", 3));
    let (wallets, load) = (setting("LOCKGATE_FAULT_WALLETS", 8), setting("LOCKGATE_FAULT_LOAD", 1));
    println!("seed {seed}, {rounds} rounds, {wallets} EVM wallets, a load of {load}");
    let (random, tally) = (&mut StdRng::seed_from_u64(seed), &Tally::default());
    let strikes = rounds as usize * Strike::ALL.len();

    let (evm, svm, holder) = (Chain::evm(CONFIRMATIONS, wallets), Chain::svm(), Wallet::random());
    let (home, database, token) = home_of(&[&evm, &svm]);
    let holder_token = home.open_account("holder", &holder.address.to_string());
    let mut replicas = home.replicas();
    for (replica, seconds) in replicas.iter_mut().zip(SKEWS) {
        replica.skew(seconds);
        assert!(replica.clock_offset().abs_diff(seconds) < 60);
    }
    let ([second, mut third], others) = (replicas, evm.others.clone());
    let (mut evm, evm_proxy) = evm.seen_from(home.serve(), &token);
    let (mut svm, svm_proxy) = svm.seen_from(second, &token);
    let holder_api = evm.agent.with_token(&holder_token);
    evm.anvil().set_balance(holder.address, ether(100));
    evm.anvil().mine(CONFIRMATIONS);
    evm.anvil().pause_mining();
    let wallets = [vec![evm.wallet.clone()], others].concat();
    let count = strikes * load as usize;
    let on_evm = Vec::from_iter(wallets.iter().map(|one| planned(&mut evm, one, count, random)));
    let on_svm = svm.wallet.clone();
    let on_svm = planned(&mut svm, &on_svm, strikes, random);
    // That begin just before each strike: one on Solana, and the load of each EVM wallet.
    let batch = |step: usize| {
        let of_step = (0..load as usize).map(move |turn| step * load as usize + turn);
        let evm = of_step.flat_map(|at| on_evm.iter().map(move |plan| &plan.payments[at]));
        Vec::from_iter([&on_svm.payments[step]].into_iter().chain(evm))
    };

    let Side::Evm(anvil, _) = &evm.side else { unreachable!() };
    let proxies = [&evm_proxy, &svm_proxy];
    proxies.iter().for_each(|proxy| nodes::meddle(proxy, random, tally));
    let servers = [&mut evm.server, &mut svm.server, &mut third];
    let mut targets = Targets::new(servers, &database, proxies, &evm.agent);
    let urls = targets.urls.clone();
    let (start, waiting) = mpsc::channel::<&Payment>();
    let (waiting, outcomes) = (Mutex::new(waiting), Mutex::new(vec![]));

    let sent_by_holder = std::thread::scope(|scope| {
        // Each thread ends when its sender is dropped, so after a panic too.
        let (start, (_mining, is_mining), (holding, is_holding)) =
            (start, mpsc::channel(), mpsc::channel());
        let miner = StdRng::from_rng(random);
        let wallets = &wallets;
        scope.spawn(move || nodes::mine(anvil, wallets, miner, tally, &is_mining));
        let mut client = || Client::new(&urls, random, tally);
        let (mut own, holder, api) = (client(), &holder, &holder_api);
        let wallet = scope.spawn(move || own.send_as_wallet(api, holder, anvil, &is_holding));
        let (waiting, outcomes) = (&waiting, &outcomes);
        let clients = (0..wallets.len() * (1 + load as usize / 4).min(4) + 2).map(|_| {
            let mut client = client();
            let next = move || waiting.lock().unwrap().recv().ok();
            scope.spawn(move || {
                while let Some(payment) = next() {
                    let outcome = client.pay(payment);
                    outcomes.lock().unwrap().push(outcome);
                }
            })
        });
        let clients = Vec::from_iter(clients);

        for (step, strike) in (0..strikes).zip(deck(Strike::ALL.to_vec(), random)) {
            let batch = batch(step);
            // Strikes follow progress instead of the clock, so that a slow machine gets as many.
            eventually("the clients to catch up", || {
                assert!(!wallet.is_finished() && !clients.iter().any(|one| one.is_finished()));
                (outcomes.lock().unwrap().len() + batch.len() / 2 >= step * batch.len())
                    .then_some(())
            });
            batch.into_iter().for_each(|payment| start.send(payment).unwrap());
            std::thread::sleep(Duration::from_millis(random.random_range(50..600)));
            targets.strike(strike, random, tally);
        }
        drop((start, holding));
        clients.into_iter().for_each(|client| client.join().unwrap());
        let sent = wallet.join().unwrap();
        proxies.iter().for_each(|proxy| proxy.recover());
        targets.settle();
        sent
    });
    (evm.agent, svm.agent) = (evm.agent.at(&evm.server), svm.agent.at(&svm.server));

    let outcomes = outcomes.into_inner().unwrap();
    on_evm.iter().for_each(|plan| verdict::check(&mut evm, plan, &outcomes, tally));
    verdict::check(&mut svm, &on_svm, &outcomes, tally);
    verdict::check_store(&evm.server.home, &database);
    verdict::check_holder(&holder_api.at(&third), evm.anvil(), &holder, &sent_by_holder, tally);
    println!("{:#?}", tally.0.lock().unwrap());
    for fault in nodes::FAULTS.into_iter().chain(Strike::ALL.map(Strike::proof)) {
        assert!(tally.of(fault) > 0, "no {fault}");
    }
    assert!(tally.of(clients::RETRIES) > 0);
}
