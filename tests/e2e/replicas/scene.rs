//! The scene of `authority`, on PostgreSQL and behind a proxy, so that replicas can join it.

use std::{fs::OpenOptions, io::Write, os::unix::fs::OpenOptionsExt};

use alloy_primitives::b256;
use lockgate_test_postgres::Postgres;

use crate::authority::scene::{Scene, Side};
use crate::harness::{solana::*, *};

/// Of [`OPERATOR`], so that anvil can be the remote signer while the test holds the key too.
const OPERATOR_KEY: B256 =
    b256!("ac0974bec39a17e36ba4a6b4d238ff944bacb478cbed5efcae784d7bf4f2ff80");
const SCOPES: &str =
    "pipeline:execute,agent:actions:resolve,custody:delegate,tokens:issue,wallet:admin";

/// A node with a wallet of 10,000 coins, and the proxy through which the servers reach it.
pub struct Chain {
    side: Side,
    pub proxy: Proxy,
    /// More wallets of the same account.
    pub others: Vec<String>,
    tables: String,
}

impl Chain {
    pub fn evm(confirmations: u64, wallets: u64) -> Self {
        let node = Anvil::with(&[&format!("--accounts={wallets}")]);
        let (proxy, accounts) = (Proxy::to(&node.url), node.rpc("eth_accounts", json!([])));
        let wallets = Vec::from_iter(accounts.items().iter().map(|one| one.address().to_string()));
        let signer = |wallet| {
            format!("[[signer]]\nkind = 'remote'\nurl = '{}'\naddress = '{wallet}'\n", proxy.url)
        };
        let tables = format!(
            "{}confirmations = {confirmations}\n{}",
            evm_chain(node.chain_id, &[&proxy.url]),
            String::from_iter(wallets.iter().map(signer)),
        );
        let (side, others) = (Side::Evm(node, Wallet::from_key(OPERATOR_KEY)), wallets[1..].into());
        Self { side, proxy, others, tables }
    }

    pub fn svm() -> Self {
        let node = Surfpool::start();
        let (proxy, wallet) = (Proxy::to(&node.url), SvmWallet::funded(&node));
        node.set_balance(wallet.address, 10_000 * SOL);
        let signer = "[[signer]]\nkind = 'solana-keypair'\npath = 'id.json'\n";
        let tables = svm_cluster(&proxy.url) + signer;
        Self { tables, side: Side::Svm(node, wallet), proxy, others: vec![] }
    }

    fn wallet(&self) -> String {
        match &self.side {
            Side::Evm(_, wallet) => wallet.address.to_string(),
            Side::Svm(_, wallet) => wallet.address.to_string(),
        }
    }

    pub fn seen_from(self, server: Server, token: &str) -> (Scene, Proxy) {
        let (family, chain, payee) = match &self.side {
            Side::Evm(node, _) => ("evm", json!(node.chain_id), fresh_address().to_string()),
            Side::Svm(..) => ("svm", json!("localnet"), fresh_key().to_string()),
        };
        let (owner, wallet) = (server.api(family, token), self.wallet());
        let scopes = ["pipeline:execute", "agent:actions:resolve", "custody:delegate"];
        let agent = owner.narrowed(&json!({ "scopes": scopes }));
        (Scene { server, agent, owner, side: self.side, wallet, payee, chain }, self.proxy)
    }
}

/// A directory on a new database, in which the account `dev` has each chain's wallet. Returns the owner's token too.
pub fn home_of(chains: &[&Chain]) -> (Home, Postgres, String) {
    let tables = String::from_iter(chains.iter().map(|chain| chain.tables.as_str()));
    let home = Home::configured(&format!("public_url = 'http://127.0.0.1'\n{tables}"));
    let database = home.on_postgres();
    home.json("account create dev");
    for chain in chains {
        for wallet in [&chain.wallet()].into_iter().chain(&chain.others) {
            home.json(&format!("wallet link --account dev {wallet}"));
        }
        if let Side::Svm(_, wallet) = &chain.side {
            let path = home.path().join("id.json");
            let file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(path);
            write!(file.unwrap(), "{:?}", wallet.key.to_bytes()).unwrap();
        }
    }
    let token = home.json(&format!("token create --account dev --scope {SCOPES}"));
    (home, database, token["token"].text().to_owned())
}

/// The first server. A test starts the others, so it knows who holds the work until then.
pub struct Cluster {
    pub scene: Scene,
    pub proxy: Proxy,
    pub database: Postgres,
}

impl Cluster {
    pub fn evm() -> Self {
        Self::on(Chain::evm(1, 1))
    }

    pub fn svm() -> Self {
        Self::on(Chain::svm())
    }

    fn on(chain: Chain) -> Self {
        let (home, database, token) = home_of(&[&chain]);
        let (scene, proxy) = chain.seen_from(home.serve(), &token);
        Self { scene, proxy, database }
    }

    /// The other two servers, and the agent's client of each of the three.
    pub fn replicas(&self) -> ([Server; 2], [Api; 3]) {
        let (others, agent) = (self.scene.server.home.replicas(), &self.scene.agent);
        let apis = [agent.clone(), agent.at(&others[0]), agent.at(&others[1])];
        (others, apis)
    }

    /// The Build of a payment to the payee.
    #[track_caller]
    pub fn payment(&self, coins: u64) -> Value {
        self.scene.build(&self.scene.payment(&self.scene.payee, coins, None))
    }

    /// The payee has so many coins, and the wallet has had so many transactions.
    #[track_caller]
    pub fn assert_paid(&self, coins: u64, transactions: usize) {
        let scene = &self.scene;
        assert_eq!(
            (scene.balance(&scene.payee), landed(scene)),
            (scene.coins(coins), transactions)
        );
    }
}

/// How many of the wallet's transactions the node has run, failed ones included.
pub fn landed(scene: &Scene) -> usize {
    match &scene.side {
        Side::Evm(node, _) => {
            node.rpc("eth_getTransactionCount", json!([scene.wallet, "latest"])).amount().to()
        }
        Side::Svm(node, _) => {
            let query = json!([scene.wallet, { "commitment": "confirmed" }]);
            node.rpc("getSignaturesForAddress", query).items().len()
        }
    }
}

pub fn is_sending(calls: &[Value]) -> bool {
    let sends = ["eth_sendRawTransaction", "sendTransaction"];
    calls.iter().any(|call| sends.contains(&call["method"].text()))
}
