//! `lockgate serve` with an `auto` wallet on one engine. The test holds the wallet's key too.

use super::assert_warns;
use crate::harness::*;

pub struct Scene {
    _server: Server,
    pub owner: Api,
    pub agent: Api,
    pub proxy: Proxy,
    pub node: EvmPeer,
    pub wallet: Wallet,
    pub me: Address,
}

impl Scene {
    pub fn start(engine: Engine) -> Self {
        Self::on(Anvil::start(), engine)
    }

    pub fn on(node: EvmPeer, engine: Engine) -> Self {
        let (wallet, proxy, mut home) = (Wallet::random(), Proxy::to(&node.url), Home::empty());
        let (me, signer) = (wallet.address, Geth::signer(&mut home, &wallet));
        node.set_balance(me, ether(100));
        let chain = evm_chain(node.chain_id, &[&proxy.url]);
        home.configure(&format!(
            "{signer}{chain}confirmations = 1\nengine = {:?}\n",
            engine.name()
        ));
        let owner = all_scopes_token(&home, "app", &[me.to_string()]);
        let server = home.serve();
        let owner = server.api("evm", &owner);
        let scopes = ["pipeline:execute", "agent:actions:resolve", "custody:delegate"];
        let agent = owner.narrowed(&json!({ "scopes": scopes }));
        let scene = Self { _server: server, owner, agent, proxy, node, wallet, me };
        scene.set_mode("auto");
        scene
    }

    pub fn set_mode(&self, mode: &str) {
        let policy = self.owner.request(Method::PUT, &format!("/v1/wallets/{}/policy", self.me));
        Reply::of(policy.json(&json!({ "mode": mode }))).ok();
    }

    /// A test token, of which the wallet has 1,000.
    pub fn token(&self) -> Address {
        let token = self.node.deploy(compiled("StandardToken"), &[]);
        self.node.transact(&call!(token, "mint(address,uint256)", self.me, ether(1_000)));
        token
    }

    /// The wallet does this itself, without Lockgate.
    #[track_caller]
    pub fn by_hand(&self, calls: &[Call]) {
        for call in calls {
            assert_eq!(
                self.node.receipt(self.wallet.send(&self.node, call))["status"],
                "0x1",
                "{call:?}"
            );
        }
    }

    pub fn let_days_pass(&self, days: u64) {
        self.node.rpc("evm_increaseTime", json!([days * 86_400]));
        self.node.mine(1);
    }

    pub fn budget(&self, asset: impl ToString, amount: U256) -> Value {
        let (chain, asset) = (self.node.chain_id, asset.to_string());
        json!({ "chain": chain, "asset": asset, "perWindow": amount.to_string(), "windowSeconds": 86_400 })
    }

    /// With these budgets, and then one of ten coins.
    pub fn terms(&self, budgets: &[Value]) -> Value {
        let budgets = [budgets, &[self.budget("native", ether(10))]].concat();
        json!({ "expiresAt": now() + 3600, "chains": [self.node.chain_id], "budgets": budgets })
    }

    /// Terms that name these contracts as targets and spenders, with a budget of `amount` for each.
    pub fn naming(&self, contracts: &[Address], amount: U256) -> Value {
        let budgets = Vec::from_iter(contracts.iter().map(|asset| self.budget(asset, amount)));
        self.terms(&budgets).with("/targets", contracts).with("/spenders", contracts)
    }

    /// Makes this the wallet's only grant.
    #[track_caller]
    pub fn grant(&self, terms: &Value) {
        for grant in self.grants() {
            self.owner.delete(&format!("/v1/grants/{}", grant["id"].text())).ok();
        }
        self.owner.post(&format!("/v1/wallets/{}/grants", self.me), terms).ok();
    }

    pub fn grants(&self) -> Vec<Value> {
        self.owner.get(&format!("/v1/wallets/{}/grants", self.me)).ok()["grants"].items().to_vec()
    }

    pub fn left(&self, budget: usize) -> U256 {
        self.grants()[0]["budgets"][budget]["left"].amount()
    }

    #[track_caller]
    pub fn build(&self, calls: &[Call]) -> Value {
        self.build_body(&batch(calls))
    }

    #[track_caller]
    pub fn build_body(&self, body: &Value) -> Value {
        self.agent.build(body).ok()
    }

    #[track_caller]
    pub fn ended(&self, action: &Value) -> Value {
        let is_over = |action: &Value| !["pending", "submitted"].contains(&action["state"].text());
        eventually("an Action to end", || Some(self.agent.refresh(action)).filter(is_over))
    }

    /// The grant signs the Build, and the chain bears it out. Returns the Action.
    #[track_caller]
    pub fn lands(&self, build: &Value) -> Value {
        let action = self.ended(&self.agent.commit_one(build));
        assert_eq!(
            [&action["state"], &action["outcome"]["verdict"]],
            ["completed", "as_simulated"],
            "{:#}",
            action["outcome"]
        );
        action
    }

    /// The same for calls that raise no warning. Returns the Build.
    #[track_caller]
    pub fn lands_quietly(&self, calls: &[Call]) -> Value {
        let build = self.build(calls);
        assert_warns(&build, &[]);
        self.lands(&build);
        build
    }
}
