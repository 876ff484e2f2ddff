//! The plugins of `examples/plugins` from start to end, and the signer's signatures for a venue.

mod grants;
mod messages;
mod quote_venue;
mod solana_venue;
mod tutorial;
mod uniswap;
mod venue;

use crate::authority::scene::{Scene, Side, put};
use crate::harness::{solana::*, *};
use venue::Venue;

impl Scene {
    /// `lockgate dev` with one plugin, whose secret is the venue's URL.
    fn with_plugin(family: &'static str, name: &str, venue: Option<&Venue>) -> Self {
        let dev = |url: &str| {
            let mut home = Home::empty();
            home.environment.push(("LOCKGATE_LOG", "lockgate=trace".into()));
            home.environment.extend(venue.map(|venue| ("VENUE_URL", venue.url.clone())));
            std::os::unix::fs::symlink(plugin(name), home.path().join("plugin")).unwrap();
            home.dev(&format!("--{family}-rpc {url} --plugin plugin"))
        };
        let (server, side, chain) = if family == "evm" {
            let node = Anvil::start();
            let (server, chain) = (dev(&node.url), json!(node.chain_id));
            let wallet =
                Wallet::from_key(server.ready["evm"]["privateKey"].text().parse().unwrap());
            node.set_balance(wallet.address, ether(100));
            (server, Side::Evm(node, wallet), chain)
        } else {
            let node = Surfpool::start();
            let server = dev(&node.url);
            let key = Keypair::from_base58_string(server.ready["svm"]["secretKey"].text());
            let address = key.pubkey();
            node.set_balance(address, 100 * SOL);
            (server, Side::Svm(node, SvmWallet { address, key }), json!("localnet"))
        };
        Self {
            agent: server.api(family, server.ready["token"].text()),
            owner: server.api(family, server.ready["ownerToken"].text()),
            wallet: server.ready[family]["address"].text().to_owned(),
            payee: String::new(),
            server,
            side,
            chain,
        }
    }

    /// The Build that a tool's route leads to, on the node's latest state.
    #[track_caller]
    fn operate(&self, app: &str, operation: &str, arguments: Value) -> Value {
        self.build(&json!({ "app": app, "operation": operation, "arguments": arguments }))
    }

    /// Commits a Build that asks nothing of the caller.
    #[track_caller]
    fn delegate(&self, build: &Value) -> Value {
        let committed = self.agent.commit(build).ok();
        assert_eq!(committed["requests"], json!([]));
        actions_of(&committed)[0].clone()
    }

    /// Waits for the result of the Action's awaiting tool.
    #[track_caller]
    fn continued(&self, action: &Value) -> Value {
        self.agent.wait_for(action, "completed");
        let mut continuation = eventually("a continuation", || {
            self.agent.poll(action, 1000).get("continuation").cloned()
        });
        assert_eq!(continuation["status"], "completed", "{continuation:#}");
        continuation["result"].take()
    }

    /// In the Actions, a repeat of the commit, the audit log or the server's own.
    #[track_caller]
    fn assert_withheld(&self, build: &Value, signed: &str) {
        let committed = self.agent.commit(build).ok();
        let action = self.owner.refresh(&actions_of(&committed)[0]);
        let shown =
            json!([committed, action, self.owner.actions(), self.audit(), self.server.output()]);
        assert!(!mentions(&shown, signed.trim_start_matches("0x")), "{shown:#}");
    }

    /// The log's `signature` entries for an Action.
    fn audited_signatures(&self, action: &Value) -> Vec<Value> {
        let mut log = self.audit();
        log.retain(|entry| entry["kind"] == "signature" && entry["action"] == action["id"]);
        log
    }
}
