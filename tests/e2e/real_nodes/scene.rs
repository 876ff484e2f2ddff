//! `lockgate serve` on geth, behind a proxy, with an agent that pays under a grant.

use crate::harness::*;

pub struct Granted {
    pub server: Server,
    pub owner: Api,
    pub agent: Api,
    pub proxy: Proxy,
    pub node: EvmPeer,
    pub wallet: Wallet,
    pub dex: UniswapV2,
}

/// The `[[evm]]` key for an engine.
pub fn on(engine: Engine) -> String {
    format!("engine = {:?}\n", engine.name())
}

/// The same, with blocks that are final at once.
pub fn at_once_on(engine: Engine) -> String {
    format!("confirmations = 1\n{}", on(engine))
}

impl Granted {
    pub fn start(node: EvmPeer, chain_keys: &str) -> Self {
        Self::behind(node, |_| {}, chain_keys)
    }

    /// `rules` sets the proxy up before the server starts.
    pub fn behind(node: EvmPeer, rules: impl FnOnce(&Proxy), chain_keys: &str) -> Self {
        let (wallet, proxy, mut home) = (Wallet::random(), Proxy::to(&node.url), Home::empty());
        rules(&proxy);
        let (me, chain) = (wallet.address, node.chain_id);
        let dex = UniswapV2::deploy(&node, me);
        node.set_balance(me, ether(100));
        let signer = Geth::signer(&mut home, &wallet);
        home.configure(&format!("{signer}{}{chain_keys}", evm_chain(chain, &[&proxy.url])));
        let owner = all_scopes_token(&home, "app", &[me.to_string()]);
        let server = home.serve();

        let owner = server.api("evm", &owner);
        let budget = |asset: String, amount| json!({ "chain": chain, "asset": asset, "perWindow": amount, "windowSeconds": 3600 });
        let budgets =
            [budget("native".into(), ether(50)), budget(dex.sold.to_string(), ether(500))];
        let for_payments = json!({
            "expiresAt": now() + 3600, "chains": [chain], "budgets": budgets, "spenders": [dex.router],
        });
        let for_swaps = for_payments.clone().with("/targets", json!([dex.sold, dex.router]));
        for grant in [for_payments, for_swaps] {
            owner.post(&format!("/v1/wallets/{me}/grants"), &grant).ok();
        }
        let scopes = ["pipeline:execute", "agent:actions:resolve", "custody:delegate"];
        let agent = owner.narrowed(&json!({ "scopes": scopes }));
        let granted = Self { server, owner, agent, proxy, node, wallet, dex };
        granted.set_mode("auto");
        granted
    }

    pub fn set_mode(&self, mode: &str) {
        let policy = self.owner.request(Method::PUT, &format!("/v1/wallets/{}/policy", self.me()));
        Reply::of(policy.json(&json!({ "mode": mode }))).ok();
    }

    pub fn restart(&mut self) {
        self.server.restart();
        (self.agent, self.owner) = (self.agent.at(&self.server), self.owner.at(&self.server));
    }

    pub fn me(&self) -> Address {
        self.wallet.address
    }

    pub fn left_of_coin(&self) -> U256 {
        let grants = self.owner.get(&format!("/v1/wallets/{}/grants", self.me())).ok();
        grants["grants"][0]["budgets"][0]["left"].amount()
    }

    /// A Build that passed, on the latest block.
    #[track_caller]
    pub fn build(&self, calls: &[Call]) -> Value {
        let build = self.agent.build(&batch(calls)).ok();
        assert_passed(&build);
        build
    }

    #[track_caller]
    pub fn commit(&self, calls: &[Call]) -> Value {
        self.agent.commit_one(&self.build(calls))
    }

    pub fn approve_and_swap(&self) -> [Call; 2] {
        self.dex.approve_and_swap(ether(100), self.me())
    }

    /// The Action once it has ended, with blocks mined meanwhile.
    #[track_caller]
    pub fn mined_to_its_end(&self, action: &Value) -> Value {
        eventually("an Action to end", || {
            let action = self.agent.refresh(action);
            let is_open = ["pending", "submitted"].contains(&action["state"].text());
            if action["state"] == "submitted" {
                self.node.mine(1);
            }
            (!is_open).then_some(action)
        })
    }

    #[track_caller]
    pub fn complete_as_simulated(&self, action: &Value) -> Value {
        let action = self.mined_to_its_end(action);
        let ending = (&action["state"], &action["outcome"]["verdict"]);
        assert_eq!(ending, (&json!("completed"), &json!("as_simulated")), "{action:#}");
        action
    }

    /// An agent pays the coin, and then approves and swaps. Returns the two Builds.
    #[track_caller]
    pub fn pay_and_swap(&self, engine: Engine) -> [Value; 2] {
        let (node, dex, payee) = (&self.node, &self.dex, fresh_address());
        let builds =
            [&[Call::payment(payee, ether(1))][..], &self.approve_and_swap()].map(|calls| {
                let build = self.build(calls);
                assert_eq!(build["report"]["chains"][0]["engine"], engine.name());
                assert_eq!(build["report"]["findings"], json!([]));
                self.complete_as_simulated(&self.agent.commit_one(&build));
                build
            });
        assert_eq!(changes(&builds[0]), [outflow(1, NATIVE, node.balance(payee))]);
        let gained = node.token_balance(dex.bought, self.me());
        let paid = ether(1_000) - node.token_balance(dex.sold, self.me());
        assert_eq!(
            changes(&builds[1]),
            [inflow(2, dex.bought, gained), outflow(2, dex.sold, paid)]
        );
        builds
    }

    /// The wallet's transactions in the node's pool, once there are so many.
    #[track_caller]
    pub fn pooled(&self, count: usize) -> Vec<Value> {
        eventually("transactions in the pool", || {
            Some(self.pool()).filter(|own| own.len() == count)
        })
    }

    /// Without those that are mined, which geth clears from its pool a moment after the block.
    pub fn pool(&self) -> Vec<Value> {
        let next = self.node.rpc("eth_getTransactionCount", json!([self.me(), "latest"])).amount();
        let pool = self.node.rpc("txpool_contentFrom", json!([self.me()]));
        let own = pool["pending"].as_object().unwrap().values();
        own.filter(|tx| tx["nonce"].amount() >= next).cloned().collect()
    }

    /// Waits until the server has called `method` so many more times.
    pub fn wait_for_calls(&self, method: &str, count: usize) {
        let mut calls = 0;
        self.proxy.take_traffic();
        eventually(method, || {
            calls += self.proxy.take_traffic().calls.get(method).unwrap_or(&0);
            (calls >= count).then_some(())
        });
    }

    /// Raises the base fee by an eighth with each block, which leaves the pool's transactions out.
    pub fn mine_full_blocks(&self, count: usize) {
        let limit =
            self.node.rpc("eth_getBlockByNumber", json!(["latest", false]))["gasLimit"].amount();
        for _ in 0..count {
            let nonce =
                self.node.rpc("eth_getTransactionCount", json!([OPERATOR, "latest"])).amount();
            // The BLS precompile takes all the gas of a call that it refuses.
            let burn = |index: u64| {
                let (nonce, gas) = (nonce + U256::from(index), limit / U256::from(4));
                let call =
                    json!({ "to": Address::with_last_byte(0x0b), "gas": gas, "nonce": nonce });
                self.node.signed_by_operator(&call)
            };
            self.node.mine_with(Some(&[0, 1, 2, 3].map(burn)));
        }
    }
}

pub fn by_hand(fork: Fork) -> EvmPeer {
    Geth { mines_by_hand: true, ..Geth::on(fork) }.run()
}

pub fn legs(action: &Value) -> &[Value] {
    action["outcome"]["legs"].items()
}
