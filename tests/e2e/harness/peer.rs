//! A real EVM node: the judge of what a transaction does.

use alloy_primitives::{Address, B256, Bytes, U256, address};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::api::HTTP;
use super::process::Process;
use super::turnstile::Turnstile;
use super::wait::RUNTIME;
use super::{Call, Fork, Json, call, eventually};

/// Anvil's first unlocked account, which geth's genesis funds too. It deploys and owns every contract.
pub const OPERATOR: Address = address!("f39Fd6e51aad88F6F4ce6aB8827279cffFb92266");

/// `Anvil` and `Geth` start one.
pub struct EvmPeer {
    pub url: String,
    pub chain_id: u64,
    /// Declared before `client`, so that the process ends before its directory goes.
    process: Process,
    client: Client,
}

pub(super) enum Client {
    Anvil(Option<Turnstile>),
    Geth { fork: Fork, mines_by_hand: bool, _directory: TempDir },
}

impl EvmPeer {
    pub(super) fn new(url: String, process: Process, client: Client) -> Self {
        let node = Self { url, chain_id: 0, process, client };
        Self { chain_id: node.rpc("eth_chainId", json!([])).amount().to(), ..node }
    }

    pub fn kill(&mut self) {
        if let Client::Anvil(turnstile) = &mut self.client {
            *turnstile = None;
        }
        self.process.kill();
    }

    /// The whole reply, which may be an error.
    pub fn ask(&self, method: &str, params: Value) -> Value {
        let request = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
        let exchange = async { HTTP.post(&self.url).json(&request).send().await?.json().await };
        RUNTIME.block_on(exchange).unwrap()
    }

    #[track_caller]
    pub fn rpc(&self, method: &str, params: Value) -> Value {
        let mut reply = self.ask(method, params);
        assert!(reply["error"].is_null(), "the node refused {method}: {}", reply["error"]);
        reply["result"].take()
    }

    pub fn head(&self) -> u64 {
        self.rpc("eth_blockNumber", json!([])).amount().to()
    }

    pub fn mine(&self, blocks: u64) {
        match self.client {
            Client::Anvil(_) => drop(self.rpc("anvil_mine", json!([blocks]))),
            Client::Geth { mines_by_hand: true, .. } => {
                (0..blocks).for_each(|_| self.mine_with(None))
            }
            Client::Geth { .. } => (0..blocks).for_each(|_| self.have_geth_mine()),
        }
    }

    /// Whether each transaction is mined as it arrives.
    pub fn mines_by_itself(&self) -> bool {
        match self.client {
            Client::Anvil(_) => self.rpc("anvil_getAutomine", json!([])) == true,
            Client::Geth { mines_by_hand, .. } => !mines_by_hand,
        }
    }

    /// Mines a block too, since Lockgate rightly takes a block's state never to change. geth can only raise one.
    pub fn set_balance(&self, account: Address, amount: U256) {
        if let Client::Anvil(_) = self.client {
            self.rpc("anvil_setBalance", json!([account, amount]));
            return self.mine(1);
        }
        self.transact(&Call::payment(account, amount.checked_sub(self.balance(account)).unwrap()));
    }

    /// Makes the next block later than the last. geth's always is.
    pub fn let_a_second_pass(&self) {
        if let Client::Anvil(_) = self.client {
            self.rpc("evm_increaseTime", json!([1]));
        }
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
            // geth answers with an error while it indexes, and gives a receipt just before its block is the latest.
            let receipt = self.ask("eth_getTransactionReceipt", json!([hash]))["result"].take();
            (receipt.get("blockNumber")?.amount() <= U256::from(self.head())).then_some(receipt)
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
        // A fixed limit spares the node an estimate, which is most of the cost of a deployment.
        let gas = match self.client {
            Client::Geth { fork: Fork::Amsterdam, .. } => 50_000_000,
            _ => 15_000_000,
        };
        let transaction = transaction.with("/from", OPERATOR).with("/gas", U256::from(gas));
        let hash = if let Client::Anvil(_) = self.client {
            self.rpc("eth_sendTransaction", json!([transaction]))
        } else {
            let nonce = self.rpc("eth_getTransactionCount", json!([OPERATOR, "latest"]));
            let signed = self.signed_by_operator(&transaction.with("/nonce", nonce));
            match self.mines_by_itself() {
                true => drop(self.rpc("eth_sendRawTransaction", json!([signed]))),
                false => self.mine_with(Some(std::slice::from_ref(&signed))),
            }
            json!(alloy_primitives::keccak256(signed))
        };
        if matches!(self.client, Client::Anvil(_)) && !self.mines_by_itself() {
            self.mine(1);
        }
        let receipt = self.receipt(hash.text().parse().unwrap());
        assert_eq!(receipt["status"], "0x1", "a set-up transaction reverted");
        receipt
    }
}
