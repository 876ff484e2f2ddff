//! A server whose wallet is `auto`, with its owner's client and an agent's.

use std::sync::{Arc, Mutex};

use super::nodes::{EvmNode, Node};
use crate::harness::*;

pub struct Hosted<N> {
    pub server: Server,
    pub agent: Api,
    pub owner: Api,
    pub proxy: Proxy,
    pub node: N,
}

/// The bytes of each transaction that the server tried to send, repeats included.
#[derive(Clone, Default)]
pub struct Sendings(Arc<Mutex<Vec<String>>>);

impl Sendings {
    /// Notes the sendings among `calls`, and tells whether there were any.
    pub fn note<N: Node>(&self, calls: &[Value]) -> bool {
        let sendings = calls.iter().filter(|call| call["method"] == N::SEND);
        let bytes: Vec<_> = sendings.map(|call| call["params"][0].text().to_owned()).collect();
        self.0.lock().unwrap().extend_from_slice(&bytes);
        !bytes.is_empty()
    }

    pub fn count(&self) -> usize {
        self.0.lock().unwrap().len()
    }

    #[track_caller]
    pub fn wait_for(&self, count: usize) {
        eventually("transactions to be sent", || (self.count() >= count).then_some(()));
    }

    pub fn distinct(&self) -> usize {
        self.0.lock().unwrap().iter().collect::<std::collections::BTreeSet<_>>().len()
    }
}

impl<N: Node> Hosted<N> {
    /// With no grant yet.
    pub fn start() -> Self {
        Self::new(N::start())
    }

    pub fn new((node, proxy, server, owner): (N, Proxy, Server, String)) -> Self {
        let owner = server.api(N::FAMILY, &owner);
        let scopes = ["pipeline:execute", "agent:actions:resolve", "custody:delegate"];
        let agent = owner.narrowed(&json!({ "scopes": scopes }));
        let hosted = Self { server, agent, owner, proxy, node };
        hosted.set_mode("auto");
        hosted
    }

    /// With a grant of so many units.
    pub fn granted(units: u64) -> Self {
        let hosted = Self::start();
        hosted.grant(&hosted.terms(units));
        hosted
    }

    pub fn set_mode(&self, mode: &str) {
        let path = format!("/v1/wallets/{}/policy", self.node.wallet());
        Reply::of(self.owner.request(Method::PUT, &path).json(&json!({ "mode": mode }))).ok();
    }

    fn budget(&self, asset: &str, amount: impl ToString) -> Value {
        let (chain, amount) = (self.node.chain(), amount.to_string());
        json!({ "chain": chain, "asset": asset, "perWindow": amount, "windowSeconds": 3600 })
    }

    pub fn terms(&self, units: u64) -> Value {
        let budgets = [self.budget("native", units * N::UNIT)];
        json!({ "expiresAt": now() + 3600, "chains": [self.node.chain()], "budgets": budgets })
    }

    /// One unit for fees, and `amount` of a token.
    pub fn token_terms(&self, token: &str, amount: impl ToString) -> Value {
        self.terms(1).with("/budgets", [self.budget("native", N::UNIT), self.budget(token, amount)])
    }

    /// Returns the grant's path.
    #[track_caller]
    pub fn grant(&self, terms: &Value) -> String {
        let path = format!("/v1/wallets/{}/grants", self.node.wallet());
        format!("/v1/grants/{}", self.owner.post(&path, terms).ok()["id"].text())
    }

    /// A Build that passed, once the server's view of the chain has caught up with the test's set-up.
    #[track_caller]
    pub fn build(&self, body: &Value) -> Value {
        std::thread::sleep(std::time::Duration::from_millis(1000));
        self.build_now(body)
    }

    #[track_caller]
    pub fn build_now(&self, body: &Value) -> Value {
        let build = self.agent.build(body).ok();
        assert_passed(&build);
        build
    }

    /// Builds of payments to the payee, of so many units each.
    #[track_caller]
    pub fn payments(&self, count: usize, units: u64) -> Vec<Value> {
        let body = self.node.payment(units * N::UNIT);
        let passing = || {
            Some(self.agent.build(&body).ok())
                .filter(|build| build["simulation"]["status"] == "passed")
        };
        (0..count).map(|_| eventually("the server to see the wallet's funds", passing)).collect()
    }

    /// Commits a payment to the payee, and returns its Action.
    #[track_caller]
    pub fn pay(&self, units: u64) -> Value {
        self.agent.commit_one(&self.payments(1, units)[0])
    }

    /// The details of the policy's refusal of a Build.
    #[track_caller]
    pub fn denied(&self, build: &Value) -> Value {
        self.agent.commit(build).refused("policy_denied")["details"].take()
    }

    /// What is left of the native budget, as the refusal of too large a payment says.
    #[track_caller]
    pub fn left(&self) -> U256 {
        self.denied(&self.payments(1, 1500)[0])["left"].amount()
    }

    #[track_caller]
    pub fn complete(&self, action: &Value) -> Value {
        self.agent.wait_for(action, "completed")
    }

    /// The Action once it has ended, however that was.
    #[track_caller]
    pub fn ended(&self, action: &Value) -> Value {
        let is_over = |action: &Value| !["pending", "submitted"].contains(&action["state"].text());
        eventually("an Action to end", || Some(self.agent.refresh(action)).filter(is_over))
    }

    /// Every sending meets `fate`, until the proxy recovers.
    pub fn sendings_are(&self, fate: Fate) -> Sendings {
        let sendings = Sendings::default();
        let noted = sendings.clone();
        self.proxy.meddle(move |calls| if noted.note::<N>(calls) { fate } else { Fate::Served });
        sendings
    }

    /// Kills the server and starts it again.
    pub fn restart(&mut self) {
        self.server.restart();
        self.agent = self.server.api(N::FAMILY, &self.agent.token);
        self.owner = self.server.api(N::FAMILY, &self.owner.token);
    }

    /// The payee has so many units, and the wallet has had so many transactions.
    #[track_caller]
    pub fn assert_paid(&self, units: u64, transactions: usize) {
        assert_eq!((self.node.paid(), self.node.landed()), (units * N::UNIT, transactions));
    }
}

impl Hosted<EvmNode> {
    /// The key of the wallet that `dev` made, in other hands.
    pub fn same_key(&self) -> Wallet {
        Wallet::from_key(self.server.ready["evm"]["privateKey"].text().parse().unwrap())
    }
}

/// These terms, with every contract or program that this Build calls as a target.
pub fn calling(terms: &Value, build: &Value) -> Value {
    let steps = build["report"]["steps"].items().iter();
    terms
        .with("/targets", Value::from_iter(steps.flat_map(|step| step["targets"].items().to_vec())))
}

pub fn legs(action: &Value) -> &[Value] {
    action["outcome"]["legs"].items()
}

pub fn statuses(action: &Value) -> Vec<&str> {
    legs(action).iter().map(|leg| leg["status"].text()).collect()
}

pub fn in_state(actions: &[Value], state: &str) -> usize {
    actions.iter().filter(|action| action["state"] == state).count()
}
