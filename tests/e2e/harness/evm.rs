//! The usual scene: anvil, Lockgate on it, a funded wallet and the app's client.

use alloy_primitives::{Address, B256, U256};
use serde_json::Value;

use super::{
    Anvil, Api, Call, EvmPeer, Home, Json, Proxy, Server, UniswapV2, Wallet, batch, ether,
    evm_chain, fresh_address, submitted,
};

pub struct Evm {
    pub server: Server,
    pub api: Api,
    pub node: EvmPeer,
    pub wallet: Wallet,
}

impl Evm {
    /// `lockgate dev` on a new anvil.
    pub fn dev() -> Self {
        Self::dev_on(Anvil::start())
    }

    pub fn dev_on(node: EvmPeer) -> Self {
        let url = node.url.clone();
        Self::dev_at(node, &url)
    }

    /// `lockgate dev`, reaching anvil through a proxy.
    pub fn proxied() -> (Self, Proxy) {
        let node = Anvil::start();
        let proxy = Proxy::to(&node.url);
        (Self::dev_at(node, &proxy.url), proxy)
    }

    /// `lockgate dev`, reaching `node` at `url`.
    pub fn dev_at(node: EvmPeer, url: &str) -> Self {
        let server = Home::empty().dev(&format!("--evm-rpc {url}"));
        let wallet = Wallet::from_key(server.ready["evm"]["privateKey"].text().parse().unwrap());
        let api = server.api("evm", server.ready["token"].text());
        node.set_balance(wallet.address, ether(100));
        Self { server, api, node, wallet }
    }

    /// `lockgate serve` on a new anvil, with these top-level settings and one confirmation.
    pub fn serve(settings: &str) -> Self {
        let node = Anvil::start();
        let chain = evm_chain(node.chain_id, &[&node.url]);
        Self::serve_from(node, Home::configured(&format!("{settings}\n{chain}confirmations = 1")))
    }

    pub fn needing_three_confirmations() -> Self {
        let node = Anvil::start();
        let chain = evm_chain(node.chain_id, &[&node.url]);
        Self::serve_from(node, Home::configured(&format!("{chain}confirmations = 3")))
    }

    /// `lockgate serve` as `home` configures it. The wallet belongs to the account `app`.
    pub fn serve_from(node: EvmPeer, home: Home) -> Self {
        let wallet = Wallet::random();
        node.set_balance(wallet.address, ether(100));
        let token = home.open_account("app", &wallet.address.to_string());
        let server = home.serve();
        Self { api: server.api("evm", &token), server, node, wallet }
    }

    /// Kills Lockgate, starts it again and points `api` at it.
    pub fn restart(&mut self) {
        self.server.restart();
        self.api = self.server.api("evm", &self.api.token);
    }

    pub fn me(&self) -> Address {
        self.wallet.address
    }

    pub fn uniswap(&self) -> UniswapV2 {
        UniswapV2::deploy(&self.node, self.me())
    }

    /// The simulated Build of these calls, on the node's latest block.
    #[track_caller]
    pub fn build(&self, calls: &[Call]) -> Value {
        self.build_body(&batch(calls))
    }

    #[track_caller]
    pub fn build_body(&self, body: &Value) -> Value {
        self.api.build(body).ok()
    }

    /// Builds and commits these calls, and returns their one Action.
    #[track_caller]
    pub fn commit(&self, calls: &[Call]) -> Value {
        self.commit_build(&self.build(calls))
    }

    #[track_caller]
    pub fn commit_build(&self, build: &Value) -> Value {
        self.api.commit_one(build)
    }

    /// Has the wallet send what the Action asks for. Lockgate is not told.
    pub fn send(&self, action: &Value) -> Vec<B256> {
        self.wallet.execute(&self.node, &action["request"])
    }

    /// Sends, reports, and returns the Action once it is `completed`.
    #[track_caller]
    pub fn complete(&self, action: &Value) -> Value {
        self.api.report(action, &submitted(&self.send(action))).ok();
        self.api.wait_for(action, "completed")
    }
}

/// A payment of `wei` to a new address.
pub fn payment(wei: u64) -> Call {
    Call::payment(fresh_address(), U256::from(wei))
}

/// The number of the block on which a Build was simulated.
#[track_caller]
pub fn simulated_block(build: &Value, chain_id: u64) -> u64 {
    let mut runs = build["report"]["chains"].items().iter();
    runs.find(|run| run["chainId"] == chain_id).unwrap()["block"].integer()
}
