//! A server on either family whose signer holds the wallet's key. The test holds it too.

use std::{fs::OpenOptions, io::Write, os::unix::fs::OpenOptionsExt};

use alloy_signer::SignerSync;
use base64::prelude::{BASE64_STANDARD, Engine as _};

use crate::harness::{solana::*, *};

pub enum Side {
    Evm(EvmPeer, Wallet),
    Svm(Surfpool, SvmWallet),
}

pub struct Scene {
    /// Its one account is `dev`.
    pub server: Server,
    /// Has every scope but `wallet:admin`.
    pub agent: Api,
    pub owner: Api,
    pub side: Side,
    pub wallet: String,
    pub payee: String,
    /// As a grant names it.
    pub chain: Value,
}

pub fn put(api: &Api, path: &str, body: &Value) -> Reply {
    Reply::of(api.request(Method::PUT, path).json(body))
}

impl Scene {
    pub fn evm() -> Self {
        let Evm { server, api, node, wallet } = Evm::dev();
        // So that the operator's commands find the data directory.
        server.home.configure("");
        Self {
            owner: api.with_token(server.ready["ownerToken"].text()),
            agent: api,
            server,
            wallet: wallet.address.to_string(),
            payee: fresh_address().to_string(),
            chain: json!(node.chain_id),
            side: Side::Evm(node, wallet),
        }
    }

    pub fn svm() -> Self {
        let node = Surfpool::start();
        let wallet = SvmWallet::funded(&node);
        let signer = "[[signer]]\nkind = \"solana-keypair\"\npath = \"id.json\"";
        let home = Home::configured(&format!("{}{signer}", svm_cluster(&node.url)));
        let file = OpenOptions::new()
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(home.path().join("id.json"));
        write!(file.unwrap(), "{:?}", wallet.key.to_bytes()).unwrap();
        home.open_account("dev", &wallet.address.to_string());
        let [agent, owner] = ["", ",wallet:admin"].map(|more| {
            let scopes = "pipeline:execute,agent:actions:resolve,custody:delegate,tokens:issue";
            home.json(&format!("token create --account dev --scope {scopes}{more}"))["token"].take()
        });
        let server = home.serve();
        Self {
            agent: server.api("svm", agent.text()),
            owner: server.api("svm", owner.text()),
            server,
            wallet: wallet.address.to_string(),
            payee: fresh_key().to_string(),
            chain: json!("localnet"),
            side: Side::Svm(node, wallet),
        }
    }

    pub fn is_evm(&self) -> bool {
        matches!(self.side, Side::Evm(..))
    }

    pub fn anvil(&self) -> &EvmPeer {
        let Side::Evm(node, _) = &self.side else { panic!("not an EVM scene") };
        node
    }

    /// Whole coins, in base units.
    pub fn coins(&self, count: u64) -> U256 {
        if self.is_evm() { ether(count) } else { U256::from(count * SOL) }
    }

    pub fn fresh_account(&self) -> String {
        if self.is_evm() { fresh_address().to_string() } else { fresh_key().to_string() }
    }

    pub fn balance(&self, account: &str) -> U256 {
        match &self.side {
            Side::Evm(node, _) => node.balance(account.parse().unwrap()),
            Side::Svm(node, _) => U256::from(node.balance(account.parse().unwrap())),
        }
    }

    /// A stage body that pays whole coins.
    pub fn payment(&self, to: &str, coins: u64, broadcaster: Option<&str>) -> Value {
        match &self.side {
            Side::Evm(..) => batch(&[Call::payment(to.parse().unwrap(), ether(coins))])
                .with("/actions/0/broadcaster", broadcaster),
            Side::Svm(_, wallet) => instruction_lane(&[&[native::transfer(
                wallet.address,
                to.parse().unwrap(),
                coins * SOL,
            )]])
            .with("/instructions/0/broadcaster", broadcaster),
        }
    }

    /// The simulated Build, on the node's latest state.
    #[track_caller]
    pub fn build(&self, body: &Value) -> Value {
        let build = eventually("a Build on the latest block", || {
            let build = self.agent.build(body).ok();
            let Side::Evm(node, _) = &self.side else { return Some(build) };
            (simulated_block(&build, node.chain_id) >= node.head()).then_some(build)
        });
        assert_passed(&build);
        build
    }

    #[track_caller]
    pub fn commit(&self, body: &Value) -> Reply {
        self.agent.commit(&self.build(body))
    }

    /// Commits a payment to the payee that names no broadcaster.
    #[track_caller]
    pub fn pay(&self, coins: u64) -> Reply {
        self.commit(&self.payment(&self.payee, coins, None))
    }

    /// Waits until the one Action of a commit has completed, with nothing asked of the caller.
    #[track_caller]
    pub fn lands(&self, commit: Reply) -> Value {
        let committed = commit.ok();
        assert_eq!(committed["requests"], json!([]));
        self.agent.wait_for(&actions_of(&committed)[0], "completed")
    }

    /// Has the key holder answer the Action's request.
    pub fn answer(&self, action: &Value) -> Value {
        let request = &action["request"];
        let output = |(index, payload): (usize, &Value)| {
            let id = format!("payload_{}", index + 1);
            match (&self.side, payload["kind"].text()) {
                (Side::Svm(_, wallet), "svm_transaction") => {
                    let signed =
                        sign(from_base64(payload["transaction_base64"].text()), &wallet.key);
                    json!({ "id": id, "signedTransactionBase64": to_base64(&signed) })
                }
                _ => json!({ "id": id, "signature": self.sign("Hello") }),
            }
        };
        match (&self.side, request["payloads"].as_array()) {
            (_, Some(payloads)) => {
                json!({ "status": "signed", "outputs": Value::from_iter(payloads.iter().enumerate().map(output)) })
            }
            (Side::Evm(node, wallet), None) => submitted(&wallet.execute(node, request)),
            (Side::Svm(node, wallet), None) => submitted(&wallet.execute(node, request)),
        }
    }

    /// A stage body that asks for a signature of "Hello".
    pub fn message(&self) -> Value {
        let payload = match self.side {
            Side::Evm(..) => json!({ "kind": "evm_personal", "message": "Hello" }),
            Side::Svm(..) => {
                json!({ "kind": "svm_message", "message_base64": BASE64_STANDARD.encode("Hello") })
            }
        };
        json!({ "message": { "payload": payload } })
    }

    pub fn sign(&self, text: &str) -> String {
        match &self.side {
            Side::Evm(_, wallet) => {
                wallet.key.sign_message_sync(text.as_bytes()).unwrap().to_string()
            }
            Side::Svm(_, wallet) => wallet.key.sign_message(text.as_bytes()).to_string(),
        }
    }

    /// The wallet's path, with `rest` after it.
    pub fn path(&self, rest: &str) -> String {
        format!("/v1/wallets/{}{rest}", self.wallet)
    }

    #[track_caller]
    pub fn set_mode(&self, mode: &str) {
        assert_eq!(
            put(&self.owner, &self.path("/policy"), &json!({ "mode": mode })).ok()["mode"],
            mode
        );
    }

    /// Terms with a budget of this many coins an hour, and no other restriction.
    pub fn terms(&self, coins: u64) -> Value {
        let budget = json!({
            "chain": self.chain, "asset": "native", "perWindow": self.coins(coins).to_string(), "windowSeconds": 3600,
        });
        json!({ "expiresAt": now() + 3600, "chains": [self.chain], "budgets": [budget] })
    }

    /// Terms with ten coins and `amount` of a token an hour.
    pub fn token_terms(&self, token: impl ToString, amount: impl ToString) -> Value {
        let terms = self.terms(10);
        let native = &terms["budgets"][0];
        terms.with(
            "/budgets",
            [
                native,
                &native.with("/asset", token.to_string()).with("/perWindow", amount.to_string()),
            ],
        )
    }

    /// Makes the wallet `auto`, with this grant and no other.
    #[track_caller]
    pub fn grant(&self, terms: &Value) -> Value {
        self.set_mode("auto");
        for grant in self.grants() {
            self.owner.delete(&format!("/v1/grants/{}", grant["id"].text())).ok();
        }
        self.owner.post(&self.path("/grants"), terms).ok()
    }

    #[track_caller]
    pub fn grants(&self) -> Vec<Value> {
        self.agent.get(&self.path("/grants")).ok()["grants"].items().to_vec()
    }

    /// What is left of one budget of the first grant.
    #[track_caller]
    pub fn left(&self, budget: usize) -> U256 {
        self.grants()[0]["budgets"][budget]["left"].amount()
    }

    /// Checks that a commit is refused by `rule`, and returns the details.
    #[track_caller]
    pub fn denied(&self, commit: Reply, rule: &str) -> Value {
        let mut error = commit.refused("policy_denied");
        assert_eq!(error["details"]["rule"], rule, "{error:#}");
        error["details"].take()
    }

    /// The owner's view of the log.
    pub fn audit(&self) -> Vec<Value> {
        self.owner.get("/v1/audit?limit=100").ok()["entries"].items().to_vec()
    }

    pub fn approve(&self, api: &Api, action: &Value) -> Reply {
        api.post(
            &format!("{}/approve", action_path(action)),
            &json!({ "revision": action["revision"] }),
        )
    }
}
