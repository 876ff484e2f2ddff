//! `lockgate serve` on geth, with one wallet of some kind and an agent that may use it.

use std::process::Command;

use alloy_primitives::{Bytes, address};

use crate::harness::*;

pub const ASSERTIONS: Address = lockgate_core::enforcement::ASSERTIONS;
pub const MULTI_SEND: Address = address!("0x9641d764fc13c8B624c04430C7356C1C7C8102e2");

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// EIP-7702, with ERC-4337's reference account.
    Delegated,
    /// The same, with OpenZeppelin's ERC-7821.
    Erc7821,
    /// A key holder's wallet, which sends the batch that it is offered.
    OwnWallet,
    Sponsored,
    Unsponsored,
    Module,
    Proposed,
}

/// A script of `tests/js` that serves something, and the line of JSON that it printed.
pub struct Service {
    _process: Process,
    urls: Value,
}

pub struct Smart {
    pub kind: Kind,
    pub server: Server,
    pub owner: Api,
    pub agent: Api,
    pub node: EvmPeer,
    /// In front of the node, and of the bundler and the paymaster or the Safe service.
    pub proxy: Proxy,
    pub service_proxies: Vec<Proxy>,
    service: Option<Service>,
    pub key: Wallet,
    pub safe: Option<Safe>,
    pub delegate: Address,
}

impl Service {
    fn start(script: &str, node: &EvmPeer) -> Self {
        let mut process = Process::spawn(
            Command::new("node").arg(repository().join("tests/js").join(script)).arg(&node.url),
        );
        let urls = process.wait_for_line(|line| {
            serde_json::from_str::<Value>(line).ok().filter(Value::is_object)
        });
        Self { _process: process, urls }
    }
}

impl Kind {
    fn is_of_safe(self) -> bool {
        matches!(self, Self::Module | Self::Proposed)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Delegated | Self::Erc7821 => "eip7702",
            Self::OwnWallet => "plain_key",
            Self::Sponsored | Self::Unsponsored => "erc4337",
            Self::Module => "safe_module",
            Self::Proposed => "safe",
        }
    }
}

pub fn geth_with_multi_send(fork: Fork) -> EvmPeer {
    let artifact = "@safe-global/safe-contracts/build/artifacts/contracts/libraries/MultiSendCallOnly.sol/MultiSendCallOnly.json";
    Geth { code: vec![(MULTI_SEND, published_runtime(artifact))], ..Geth::on(fork) }.run()
}

impl Smart {
    /// The wallet is ready for batches, and has 100 coins.
    pub fn start(kind: Kind) -> Self {
        Self::start_with(kind, Fork::Osaka, "")
    }

    pub fn start_with(kind: Kind, fork: Fork, chain_keys: &str) -> Self {
        let smart = Self::before_upgrade(kind, fork, chain_keys);
        smart.node.set_balance(smart.me(), ether(100));
        match kind {
            Kind::OwnWallet => SmartAccount::delegate(&smart.node, &smart.key, smart.delegate),
            Kind::Module | Kind::Proposed => {}
            _ => drop(smart.complete(&smart.owner.commit_one(&smart.upgrade(json!({})).ok()))),
        }
        smart
    }

    /// The wallet has no coin, and a key is still a plain one.
    pub fn before_upgrade(kind: Kind, fork: Fork, chain_keys: &str) -> Self {
        let (node, key, mut home) = (geth_with_multi_send(fork), Wallet::random(), Home::empty());
        let service = match kind {
            Kind::Sponsored | Kind::Unsponsored => Some(Service::start("bundler.js", &node)),
            Kind::Proposed => Some(Service::start("safe-service.js", &node)),
            _ => None,
        };
        let mut service_proxies = vec![];
        let mut keys = format!("confirmations = 1\n{chain_keys}\n");
        for (key, name, is_wanted) in
            [("bundler", "bundler", true), ("paymaster", "paymaster", kind == Kind::Sponsored)]
        {
            if let Some(url) = service
                .as_ref()
                .and_then(|service| service.urls[name].as_str())
                .filter(|_| is_wanted)
            {
                service_proxies.push(Proxy::to(url));
                keys += &format!("{key} = {:?}\n", service_proxies.last().unwrap().url);
            }
        }
        if let Some(url) = service.as_ref().and_then(|service| service.urls["url"].as_str()) {
            home.environment.push(("SAFE_KEY", "test-key".into()));
            keys += &format!("safe_service = {url:?}\nsafe_service_key = '${{SAFE_KEY}}'\n");
        }
        let delegate = match kind {
            Kind::Erc7821 => node.deploy(compiled("Erc7821Account"), &[]),
            _ => node.deploy(
                published("@account-abstraction/contracts/artifacts/Simple7702Account.json"),
                &[],
            ),
        };
        let safe = kind.is_of_safe().then(|| Safe::with_module(&node, key.address));
        keys += &match &safe {
            Some(safe) => {
                format!("[[evm.safe]]\naddress = '{}'\nkey = '{}'\n", safe.address, key.address)
            }
            None => format!("delegates = ['{delegate}']\n"),
        };
        if kind == Kind::Module {
            node.set_balance(key.address, ether(10));
        }

        let (proxy, signer) = (Proxy::to(&node.url), Geth::signer(&mut home, &key));
        home.configure(&format!("{signer}{}{keys}", evm_chain(node.chain_id, &[&proxy.url])));
        deploy_assertions(&home, &node);
        let me = safe.as_ref().map_or(key.address, |safe| safe.address);
        let owner = all_scopes_token(&home, "app", &[me.to_string()]);
        let server = home.serve();
        let owner = server.api("evm", &owner);
        let agent = owner.narrowed(
            &json!({ "scopes": ["pipeline:execute", "agent:actions:resolve", "custody:delegate"] }),
        );
        let smart = Self {
            kind,
            server,
            owner,
            agent,
            node,
            proxy,
            service_proxies,
            service,
            key,
            safe,
            delegate,
        };
        match kind {
            Kind::OwnWallet => {}
            Kind::Proposed => drop(
                smart
                    .as_safe_owners(json!({ "do": "add-proposer", "proposer": smart.key.address })),
            ),
            _ => smart.set_mode("auto"),
        }
        smart
    }

    pub fn me(&self) -> Address {
        self.safe.as_ref().map_or(self.key.address, |safe| safe.address)
    }

    pub fn set_mode(&self, mode: &str) {
        let policy = self.owner.request(Method::PUT, &format!("/v1/wallets/{}/policy", self.me()));
        Reply::of(policy.json(&json!({ "mode": mode }))).ok();
    }

    pub fn restart(&mut self) {
        self.server.restart();
        (self.agent, self.owner) = (self.agent.at(&self.server), self.owner.at(&self.server));
    }

    pub fn upgrade(&self, body: Value) -> Reply {
        self.owner.post(&format!("/v1/wallets/{}/upgrade", self.me()), &body)
    }

    pub fn code(&self) -> Bytes {
        self.node.rpc("eth_getCode", json!([self.me(), "latest"])).text().parse().unwrap()
    }

    /// For 90 coins and as many of each token, and these further terms.
    pub fn grant(&self, tokens: &[Address], more: Value) {
        let chain = self.node.chain_id;
        let budget = |asset: String| json!({ "chain": chain, "asset": asset, "perWindow": ether(90), "windowSeconds": 3600 });
        let budgets = Vec::from_iter(
            ["native".to_owned()]
                .into_iter()
                .chain(tokens.iter().map(Address::to_string))
                .map(budget),
        );
        let mut terms = json!({ "expiresAt": now() + 3600, "chains": [chain], "budgets": budgets });
        terms.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        self.owner.post(&format!("/v1/wallets/{}/grants", self.me()), &terms).ok();
    }

    pub fn spent_coin(&self) -> U256 {
        let grants = self.owner.get(&format!("/v1/wallets/{}/grants", self.me())).ok();
        ether(90) - grants["grants"][0]["budgets"][0]["left"].amount()
    }

    /// Has the wallet make a call that Lockgate knows nothing of.
    pub fn behind_its_back(&self, call: &Call) {
        match &self.safe {
            Some(safe) => drop(self.node.transact(&safe.call(call))),
            None => assert_eq!(self.node.receipt(self.key.send(&self.node, call))["status"], "0x1"),
        }
    }

    pub fn body(&self, calls: &[Call]) -> Value {
        let is_operation = matches!(self.kind, Kind::Sponsored | Kind::Unsponsored);
        batch(calls).with("/execution", is_operation.then_some("erc4337"))
    }

    /// A Build that passed, as one enforced batch of the wallet's kind.
    #[track_caller]
    pub fn build(&self, calls: &[Call]) -> Value {
        let build = self.agent.build(&self.body(calls)).ok();
        assert_passed(&build);
        let is_certain = self.kind != Kind::OwnWallet;
        let execution = json!({ "kind": self.kind.name(), "atomic": is_certain || calls.len() == 1, "enforced": is_certain });
        assert_eq!(build["report"]["execution"], execution);
        build
    }

    #[track_caller]
    pub fn commit(&self, calls: &[Call]) -> Value {
        self.agent.commit_one(&self.build(calls))
    }

    /// Commits, lets `meanwhile` run once the batch is signed and before it is mined, and returns the ended Action.
    #[track_caller]
    pub fn run_with(&self, build: &Value, meanwhile: impl FnOnce()) -> Value {
        let is_bundled = matches!(self.kind, Kind::Sponsored | Kind::Unsponsored);
        match is_bundled {
            true => drop(self.bundler("debug_bundler_setBundlingMode", json!(["manual"]))),
            false => self.proxy.meddle(|calls| {
                if calls[0]["method"] == "eth_sendRawTransaction" {
                    Fate::RequestLost
                } else {
                    Fate::Served
                }
            }),
        }
        let action = self.agent.commit_one(build);
        if self.kind == Kind::OwnWallet {
            let calls = self.offered_batch(&action);
            meanwhile();
            let hash = self.send_batch(&calls);
            self.agent.report(&action, &submitted(&vec![hash; calls.len() - 2])).ok();
            return self.ended(&action);
        }
        self.agent.wait_for(&action, "submitted");
        if is_bundled {
            eventually("the bundler to have it", || self.pooled_operations().pop());
        }
        meanwhile();
        self.proxy.recover();
        match self.kind {
            _ if is_bundled => {
                self.bundler("debug_bundler_sendBundleNow", json!([]));
                self.bundler("debug_bundler_setBundlingMode", json!(["auto"]));
            }
            Kind::Proposed => drop(self.execute_proposal(
                &self.agent.refresh(&action)["result"]["legs"][0]["transactionId"],
            )),
            _ => {}
        }
        self.ended(&action)
    }

    pub fn offered_batch(&self, action: &Value) -> Vec<Call> {
        let offered = self.agent.get(&format!("{}/batch", action_path(action))).ok();
        let call = |call: &Value| Call {
            to: call["to"].address(),
            value: call["value"].amount(),
            data: call["data"].text().parse().unwrap(),
        };
        offered["calls"].items().iter().map(call).collect()
    }

    /// With gas enough, and no estimate that could refuse it.
    pub fn send_batch(&self, calls: &[Call]) -> B256 {
        let signed =
            self.key.sign(&self.node, &SmartAccount::batch_of(self.me(), calls), 3_000_000);
        self.node.rpc("eth_sendRawTransaction", json!([signed])).text().parse().unwrap()
    }

    #[track_caller]
    pub fn ended(&self, action: &Value) -> Value {
        eventually("an Action to end", || {
            Some(self.agent.refresh(action)).filter(|now| now["outcome"]["funds"].is_string())
        })
    }

    #[track_caller]
    pub fn complete(&self, action: &Value) -> Value {
        assert_as_simulated(self.ended(action))
    }

    /// The bundler's whole reply, past the proxy.
    pub fn bundler(&self, method: &str, params: Value) -> Value {
        let request = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
        let url = self.service.as_ref().unwrap().urls["bundler"].text();
        RUNTIME
            .block_on(async {
                reqwest::Client::new().post(url).json(&request).send().await?.json().await
            })
            .unwrap()
    }

    pub fn pooled_operations(&self) -> Vec<Value> {
        self.bundler("debug_bundler_dumpMempool", json!([SmartAccount::ENTRY_POINT]))["result"]
            .items()
            .to_vec()
    }

    pub fn as_safe_owners(&self, job: Value) -> Value {
        let job = job
            .with("/node", &self.node.url)
            .with("/service", &self.service.as_ref().unwrap().urls["url"]);
        let job = job.with("/safe", self.me()).with("/keys", [OPERATOR_KEY]);
        serde_json::from_slice(&run_script("safe-owners.js", &[], &job.to_string()))
            .unwrap_or_default()
    }

    /// What waits for the owners, once there is so much.
    pub fn proposals(&self, count: usize) -> Vec<Value> {
        eventually("proposals", || {
            Some(self.as_safe_owners(json!({ "do": "pending" })).items().to_vec())
                .filter(|all| all.len() == count)
        })
    }

    pub fn execute_proposal(&self, hash: &Value) -> Value {
        let is_listed = || mentions(&self.as_safe_owners(json!({ "do": "pending" })), hash.text());
        eventually("the proposal to be listed", || is_listed().then_some(()));
        self.as_safe_owners(json!({ "do": "execute", "safeTxHash": hash }))
    }
}

/// As an operator does, with a key that has nothing else to do.
pub fn deploy_assertions(home: &Home, node: &EvmPeer) {
    let payer = Wallet::random();
    node.set_balance(payer.address, ether(1));
    let mut file = tempfile::NamedTempFile::new_in(home.path()).unwrap();
    serde_json::to_writer(&mut file, &payer.key.to_bytes()).unwrap();
    file.persist(home.path().join("dev-evm-key.json")).unwrap();
    let deployed = home.json(&format!("contracts deploy --dev-keys {}", home.path().display()));
    assert_eq!(deployed["address"].address(), ASSERTIONS);
}

#[track_caller]
pub fn assert_as_simulated(action: Value) -> Value {
    let ending = [&action["state"], &action["outcome"]["verdict"], &action["outcome"]["funds"]];
    assert_eq!(ending, ["completed", "as_simulated", "moved"], "{action:#}");
    action
}

/// What the wallet paid for its one batch.
pub fn fee_of(action: &Value) -> U256 {
    action["outcome"]["legs"][0]["fee"].amount()
}
