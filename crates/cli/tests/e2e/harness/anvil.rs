//! A real EVM node: the judge of what a transaction does.

use std::process::Command;

use alloy_primitives::{Address, B256, Bytes, U256, address};
use serde_json::{Value, json};

use super::api::HTTP;
use super::npm::installed;
use super::process::Process;
use super::turnstile::Turnstile;
use super::wait::RUNTIME;
use super::{Call, Json, call, eventually};

/// Anvil's first unlocked account. It deploys and owns every contract.
pub const OPERATOR: Address = address!("f39Fd6e51aad88F6F4ce6aB8827279cffFb92266");
/// Anvil's own is zero, which no real chain has.
const COINBASE: Address = address!("c01bba5ec01bba5ec01bba5ec01bba5ec01bba5e");

pub struct Anvil {
    pub url: String,
    pub chain_id: u64,
    turnstile: Option<Turnstile>,
    process: Process,
}

impl Anvil {
    /// Chain 31337, mining each transaction as it arrives.
    pub fn start() -> Self {
        Self::with(&[])
    }

    /// With anvil's own options, such as `--chain-id` and `--hardfork`.
    pub fn with(options: &[&str]) -> Self {
        let system = if cfg!(target_os = "macos") { "darwin" } else { "linux" };
        let cpu = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };
        // The package's launcher is a Node.js parent, and killing it would leave the node running.
        let binary = installed(&format!("@foundry-rs/anvil-{system}-{cpu}/bin/anvil"));
        let mut command = Command::new(binary);
        let mut process = Process::spawn(command.args(["--port=0", "--accounts=1"]).args(options));
        let url = process
            .wait_for_line(|line| Some(format!("http://{}", line.strip_prefix("Listening on ")?)));
        let turnstile = Turnstile::before(url);
        let url = turnstile.url.clone();
        let mut anvil = Self { url, chain_id: 0, turnstile: Some(turnstile), process };
        anvil.chain_id = anvil.rpc("eth_chainId", json!([])).amount().to();
        anvil.rpc("anvil_setCoinbase", json!([COINBASE]));
        anvil.mine(1);
        anvil
    }

    pub fn kill(&mut self) {
        self.turnstile = None;
        self.process.kill();
    }

    #[track_caller]
    pub fn rpc(&self, method: &str, params: Value) -> Value {
        let request = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
        let exchange = async { HTTP.post(&self.url).json(&request).send().await?.json().await };
        let mut reply: Value = RUNTIME.block_on(exchange).unwrap();
        assert!(reply["error"].is_null(), "anvil refused {method}: {}", reply["error"]);
        reply["result"].take()
    }

    pub fn head(&self) -> u64 {
        self.rpc("eth_blockNumber", json!([])).amount().to()
    }

    pub fn mine(&self, blocks: u64) {
        self.rpc("anvil_mine", json!([blocks]));
    }

    /// From now on, transactions wait in the pool until `mine`.
    pub fn pause_mining(&self) {
        self.rpc("evm_setAutomine", json!([false]));
    }

    /// Mines a block too, since Lockgate rightly takes a block's state never to change.
    pub fn set_balance(&self, account: Address, amount: U256) {
        self.rpc("anvil_setBalance", json!([account, amount]));
        self.mine(1);
    }

    /// Mines a block too.
    pub fn set_code(&self, account: Address, code: &Bytes) {
        self.rpc("anvil_setCode", json!([account, code]));
        self.mine(1);
    }

    /// For a contract that must live at a fixed address.
    pub fn copy_code(&self, from: Address, to: Address) {
        self.set_code(
            to,
            &self.rpc("eth_getCode", json!([from, "latest"])).text().parse().unwrap(),
        );
    }

    pub fn balance(&self, account: Address) -> U256 {
        self.rpc("eth_getBalance", json!([account, "latest"])).amount()
    }

    pub fn token_balance(&self, token: Address, holder: Address) -> U256 {
        self.read(&call!(token, "balanceOf(address)", holder))
    }

    pub fn allowance(&self, token: Address, owner: Address, spender: Address) -> U256 {
        self.read(&call!(token, "allowance(address,address)", owner, spender))
    }

    /// The first word that a view returns.
    pub fn read(&self, call: &Call) -> U256 {
        let request = json!({ "from": OPERATOR, "to": call.to, "data": call.data });
        self.rpc("eth_call", json!([request, "latest"])).text()[..66].parse().unwrap()
    }

    pub fn read_address(&self, call: &Call) -> Address {
        Address::from_word(self.read(call).into())
    }

    /// Waits until the transaction is mined.
    pub fn receipt(&self, hash: B256) -> Value {
        eventually("a receipt", || {
            Some(self.rpc("eth_getTransactionReceipt", json!([hash]))).filter(Value::is_object)
        })
    }

    pub fn deploy(&self, code: Bytes, constructor_arguments: &[u8]) -> Address {
        let data = Bytes::from([&code, constructor_arguments].concat());
        self.operate(json!({ "data": data }))["contractAddress"].address()
    }

    /// Makes a call as the operator, which must succeed.
    #[track_caller]
    pub fn transact(&self, call: &Call) -> B256 {
        let receipt =
            self.operate(json!({ "to": call.to, "data": call.data, "value": call.value }));
        receipt["transactionHash"].text().parse().unwrap()
    }

    /// Sends any transaction as the operator, which must succeed. Returns its receipt.
    #[track_caller]
    pub fn operate(&self, transaction: Value) -> Value {
        // A fixed limit spares anvil an estimate, which is most of the cost of a deployment.
        let transaction = transaction.with("/from", OPERATOR).with("/gas", U256::from(15_000_000));
        let hash = self.rpc("eth_sendTransaction", json!([transaction]));
        if self.rpc("anvil_getAutomine", json!([])) == false {
            self.mine(1);
        }
        let receipt = self.receipt(hash.text().parse().unwrap());
        assert_eq!(receipt["status"], "0x1", "a set-up transaction reverted");
        receipt
    }
}
