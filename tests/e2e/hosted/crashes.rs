//! The real server is killed again and again while clients commit through a node that loses and delays its answers.
//!
//! The seed fixes the faults and the points of the kills. How threads interleave is the machine's choice.

use std::sync::{
    Mutex,
    atomic::{AtomicUsize, Ordering::SeqCst},
};
use std::time::{Duration, Instant};

use rand::{Rng, SeedableRng, rngs::StdRng};

use super::{nodes::*, scene::*};
use crate::harness::*;

const SEED: u64 = 0x10c6_6a7e;
const COMMITS: usize = 240;
const CLIENTS: usize = 4;
/// Every payment is of one unit, and the fees of all are less than three.
const BUDGET: u64 = 213;
/// It only decides how long a failing test takes.
const LONGEST_RUN: Duration = Duration::from_secs(900);

fn fate(random: &mut StdRng, is_sending: bool) -> Fate {
    let delay = Duration::from_millis(random.random_range(10..200));
    match random.random_range(0..if is_sending { 10 } else { 200 }) {
        0 => Fate::RequestLost,
        1 => Fate::ReplyLost,
        2 => Fate::RequestLate(delay),
        3 => Fate::ReplyLate(delay),
        _ => Fate::Served,
    }
}

/// The agent's client, which follows the server from port to port.
struct Client {
    api: Mutex<Api>,
    deadline: Instant,
    next: AtomicUsize,
}

impl Client {
    /// Repeats the request under one key until the answer is one that a client would not retry.
    fn insist(&self, stage: &str, key: &str, body: &Value) -> Value {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        loop {
            assert!(Instant::now() < self.deadline, "{stage} got no lasting answer");
            let api = self.api.lock().unwrap().clone();
            let request = api.request(Method::POST, &api.route(stage));
            let exchange = async {
                let reply = request.header("idempotency-key", key).json(body).send().await.ok()?;
                let is_lasting = !matches!(reply.status().as_u16(), 408 | 429 | 500..);
                reply.json().await.ok().filter(|_| is_lasting)
            };
            match runtime.block_on(exchange) {
                Some(answer) => return answer,
                None => std::thread::sleep(Duration::from_millis(50)),
            }
        }
    }

    /// Pays the next payee until there is none. Returns each with its Action, unless the grant refused it.
    fn pay(&self, payees: &[Address]) -> Vec<(Address, Option<Value>)> {
        let pay = |payee: &Address| {
            let body = batch(&[Call::payment(*payee, U256::from(EvmNode::UNIT))]);
            let build = self.insist("build", "build", &body);
            let answer = self.insist("commit", &payee.to_string(), &json!({ "build": build }));
            if answer["error"]["details"]["rule"] == "budgets[0].perWindow" {
                return (*payee, None);
            }
            assert_eq!(answer["status"], "committed", "{answer:#}");
            (*payee, Some(actions_of(&answer)[0].clone()))
        };
        std::iter::from_fn(|| payees.get(self.next.fetch_add(1, SeqCst))).map(pay).collect()
    }
}

#[test]
fn every_acknowledged_commit_is_paid_once_through_seeded_kills_and_a_faulty_node() {
    pays_once_through_kills(Hosted::start());
}

/// A leg that is signed again after a crash is then another transaction.
#[test]
fn the_same_holds_with_an_hsm_whose_signatures_differ_each_time() {
    let (anvil, hsm, wallet) = (Anvil::start(), Hsm::start(), Wallet::random());
    hsm.import_secp256k1("key", wallet.key.to_bytes().as_slice());
    let proxy = Proxy::to(&anvil.url);
    let chain = evm_chain(anvil.chain_id, &[&proxy.url]);
    let mut home =
        Home::configured(&format!("{chain}confirmations = 1\n[[signer]]\n{}", Hsm::table("key")));
    hsm.plug_into(&mut home);
    let owner = all_scopes_token(&home, "app", &[wallet.address.to_string()]);
    pays_once_through_kills(Hosted::new((
        EvmNode::funding(anvil, wallet.address),
        proxy,
        home.serve(),
        owner,
    )));
}

fn pays_once_through_kills(mut hosted: Hosted<EvmNode>) {
    hosted.grant(&hosted.terms(BUDGET));
    // Waits until the server sees the wallet's funds.
    hosted.payments(1, 1);
    let (sendings, faults) = (Sendings::default(), Mutex::new(StdRng::seed_from_u64(SEED)));
    let noted = sendings.clone();
    hosted
        .proxy
        .meddle(move |calls| fate(&mut faults.lock().unwrap(), noted.note::<EvmNode>(calls)));
    let payees: Vec<_> = (0..COMMITS).map(|_| fresh_address()).collect();
    let client = Client {
        api: Mutex::new(hosted.agent.clone()),
        deadline: Instant::now() + LONGEST_RUN,
        next: AtomicUsize::new(0),
    };

    let (mut random, mut kills) = (StdRng::seed_from_u64(SEED + 1), 0);
    let outcomes: Vec<_> = std::thread::scope(|scope| {
        let clients: Vec<_> = (0..CLIENTS).map(|_| scope.spawn(|| client.pay(&payees))).collect();
        let is_over = |hosted: &Hosted<EvmNode>| {
            let has_none = |state| {
                let page = hosted.agent.get(&format!("/v1/actions?state={state}&limit=1")).ok();
                page["actions"].items().is_empty()
            };
            clients.iter().all(|client| client.is_finished())
                && ["pending", "submitted"].into_iter().all(has_none)
        };
        // Kills follow progress instead of the clock, so that a slow machine gets as many.
        let progress = || client.next.load(SeqCst) + sendings.distinct();
        while !is_over(&hosted) {
            let target = progress() + random.random_range(1..24);
            eventually("progress", || (progress() >= target || is_over(&hosted)).then_some(()));
            std::thread::sleep(Duration::from_millis(random.random_range(0..60)));
            let mut api = client.api.lock().unwrap();
            hosted.restart();
            (*api, kills) = (hosted.agent.clone(), kills + 1);
        }
        clients.into_iter().flat_map(|client| client.join().unwrap()).collect()
    });
    hosted.proxy.recover();

    for (payee, action) in &outcomes {
        let owed = action.as_ref().map_or(0, |_| EvmNode::UNIT);
        assert_eq!(hosted.node.anvil.balance(*payee), U256::from(owed), "{action:#?}");
        if let Some(action) = action {
            assert_eq!(hosted.agent.refresh(action)["state"], "completed");
        }
    }
    let acknowledged = outcomes.iter().filter(|(_, action)| action.is_some()).count();
    println!("{kills} kills, {acknowledged} payments, {} sendings", sendings.count());
    assert!((200..COMMITS).contains(&acknowledged) && kills >= 15, "{acknowledged}, {kills}");
    assert_eq!((hosted.node.landed(), hosted.node.pool().len()), (acknowledged, 0));
    let lost = ether(100) - hosted.node.funds();
    assert_eq!(hosted.left() + lost, U256::from(BUDGET * EvmNode::UNIT));

    hosted.grant(&hosted.terms(2));
    hosted.complete(&hosted.pay(1));
    hosted.assert_paid(1, acknowledged + 1);
}
