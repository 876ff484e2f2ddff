//! geth in its development mode, on a genesis of ours: the one judge that does not run revm.

use std::{
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

use alloy_consensus::{SignableTransaction, TxEip1559, TxEip7702, TxEnvelope, TypedTransaction};
use alloy_eips::Encodable2718;
use alloy_primitives::{Address, B256, Bytes, U64, U256, b256};
use alloy_signer::SignerSync;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::peer::{Client, EvmPeer};
use super::process::Process;
use super::{Home, Json, OPERATOR, Wallet, ether, eventually, fresh_address, now};

/// Well known, as anvil's first.
pub const OPERATOR_KEY: B256 =
    b256!("ac0974bec39a17e36ba4a6b4d238ff944bacb478cbed5efcae784d7bf4f2ff80");
/// An id that Lockgate has no profile for, and does not take for a development chain.
const ADDED_CHAIN: u64 = 424_242;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fork {
    Osaka,
    Amsterdam,
    /// Osaka until that time.
    AmsterdamFrom(u64),
    /// What `geth --dev` runs by itself, which is no fork of Ethereum's.
    GethsOwn,
}

/// How to start one.
#[derive(Clone)]
pub struct Geth {
    pub chain_id: u64,
    pub fork: Fork,
    pub gas_limit: u64,
    /// Contracts that are there from the start.
    pub code: Vec<(Address, Bytes)>,
    /// Transactions wait in the pool until `mine`, and no block becomes safe or final.
    pub mines_by_hand: bool,
}

impl Geth {
    /// Under Osaka, mining each transaction as it arrives.
    pub fn start() -> EvmPeer {
        Self::on(Fork::Osaka).run()
    }

    pub fn on(fork: Fork) -> Self {
        Self {
            chain_id: ADDED_CHAIN,
            fork,
            gas_limit: 60_000_000,
            code: vec![],
            mines_by_hand: false,
        }
    }

    pub fn run(self) -> EvmPeer {
        let directory = TempDir::new().unwrap();
        let genesis = directory.path().join("genesis.json");
        std::fs::write(&genesis, self.genesis().to_string()).unwrap();
        Process::spawn(geth(directory.path()).arg("init").arg(genesis)).finish().ok();

        let options = format!(
            "--dev --dev.period {} --miner.gaslimit {} --cache 32 --ipcdisable --http --http.addr 127.0.0.1 \
             --http.port 0 --http.api eth,net,web3,debug,txpool,dev,testing",
            if self.mines_by_hand { 1_000_000 } else { 0 },
            self.gas_limit,
        );
        let mut process = Process::spawn(geth(directory.path()).args(options.split_whitespace()));
        let url = process.wait_for_line(|line| {
            let (_, address) = line.split_once("HTTP server started")?.1.split_once("endpoint=")?;
            Some(format!("http://{}", address.split(' ').next()?))
        });
        let (fork, mines_by_hand) = (self.fork, self.mines_by_hand);
        let node =
            EvmPeer::new(url, process, Client::Geth { fork, mines_by_hand, _directory: directory });
        // With a period, it makes one block of its own at once.
        eventually("geth's first block", || {
            (node.head() >= u64::from(mines_by_hand)).then_some(())
        });
        node.mine(1);
        node
    }

    fn genesis(&self) -> Value {
        static OWN: LazyLock<Value> = LazyLock::new(|| {
            let dump = Process::spawn(Command::new(Geth::binary()).args(["--dev", "dumpgenesis"]));
            serde_json::from_str(&dump.finish().ok()).unwrap()
        });
        let mut genesis = OWN.clone().with("/config/chainId", self.chain_id);
        if self.fork != Fork::GethsOwn {
            genesis["config"]["bogotaTime"] = Value::Null;
        }
        genesis["config"]["amsterdamTime"] = match self.fork {
            Fork::Amsterdam => json!(0),
            Fork::AmsterdamFrom(time) => json!(time),
            _ => Value::Null,
        };
        genesis["gasLimit"] = json!(U64::from(self.gas_limit));
        genesis["alloc"][OPERATOR.to_string()] = json!({ "balance": ether(1_000_000_000) });
        for (address, code) in &self.code {
            genesis["alloc"][address.to_string()] = json!({ "balance": "0x0", "code": code });
        }
        genesis
    }

    /// Has geth write the wallet's keystore into `home`, and returns the `[[signer]]` table for it.
    pub fn signer(home: &mut Home, wallet: &Wallet) -> String {
        let [key, password] = ["key", "password"].map(|name| home.path().join(name));
        std::fs::write(&key, format!("{:x}", wallet.key.to_bytes())).unwrap();
        std::fs::write(&password, "open sesame").unwrap();
        let mut import = geth(home.path());
        import.args(["account", "import", "--lightkdf", "--password"]).arg(password).arg(key);
        Process::spawn(&mut import).finish().ok();
        let file = std::fs::read_dir(home.path().join("keystore")).unwrap().next().unwrap();
        home.environment.push(("WALLET_PASSWORD", "open sesame".into()));
        let path = file.unwrap().path();
        format!(
            "[[signer]]\nkind = 'keystore'\npath = {path:?}\npassword = '${{WALLET_PASSWORD}}'\n"
        )
    }

    pub fn binary() -> PathBuf {
        let built = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("geth/geth");
        let binary = std::env::var_os("LOCKGATE_GETH").map_or(built, PathBuf::from);
        assert!(binary.exists(), "{} is missing: run scripts/test once", binary.display());
        binary
    }
}

fn geth(directory: &Path) -> Command {
    let mut command = Command::new(Geth::binary());
    command.arg("--datadir").arg(directory);
    command
}

/// What only geth needs, or can do.
impl EvmPeer {
    /// geth mines for a withdrawal as it does for a transaction.
    pub(super) fn have_geth_mine(&self) {
        let head = self.head();
        let withdrawal = json!({ "index": "0x0", "validatorIndex": "0x0", "address": OPERATOR, "amount": "0x1" });
        self.rpc("dev_addWithdrawal", json!([withdrawal]));
        eventually("geth to mine", || (self.head() > head).then_some(()));
    }

    /// Mines a block of just these transactions, or of the pool's. It needs `mines_by_hand`.
    pub fn mine_with(&self, transactions: Option<&[Bytes]>) {
        self.mine_after(1, transactions);
    }

    /// The same, with a time at least so many seconds after the head's, even if that is yet to come.
    pub fn mine_after(&self, seconds: u64, transactions: Option<&[Bytes]>) {
        let head = self.rpc("eth_getBlockByNumber", json!(["latest", false]));
        let mut attributes = json!({
            "timestamp": U64::from(now().max(head["timestamp"].amount().to::<u64>() + seconds)),
            "prevRandao": B256::from(rand::random::<[u8; 32]>()),
            "suggestedFeeRecipient": fresh_address(),
            "withdrawals": [],
            "parentBeaconBlockRoot": B256::ZERO,
        });
        if let Some(slot) = head.get("slotNumber") {
            attributes["slotNumber"] = json!(slot.amount() + U256::ONE);
        }
        self.rpc("testing_commitBlockV1", json!([attributes, transactions, null]));
    }

    /// The operator's signature of `request`, which has the keys of `eth_sendTransaction`, with `gas` and `nonce`.
    pub fn signed_by_operator(&self, request: &Value) -> Bytes {
        let call = TxEip1559 {
            chain_id: self.chain_id,
            nonce: request["nonce"].amount().to(),
            gas_limit: request["gas"].amount().to(),
            max_fee_per_gas: 10_000_000_000,
            max_priority_fee_per_gas: 1_000_000,
            to: request.get("to").map(Json::address).into(),
            value: request.get("value").map_or(U256::ZERO, Json::amount),
            input: request.get("data").map_or_else(Bytes::new, |data| data.text().parse().unwrap()),
            ..TxEip1559::default()
        };
        let transaction: TypedTransaction = match request.get("authorizationList") {
            Some(list) => TypedTransaction::from(TxEip7702 {
                chain_id: call.chain_id,
                nonce: call.nonce,
                gas_limit: call.gas_limit,
                max_fee_per_gas: call.max_fee_per_gas,
                max_priority_fee_per_gas: call.max_priority_fee_per_gas,
                to: request["to"].address(),
                authorization_list: serde_json::from_value(list.clone()).unwrap(),
                ..TxEip7702::default()
            }),
            None => call.into(),
        };
        let key = Wallet::from_key(OPERATOR_KEY).key;
        let signature = key.sign_hash_sync(&transaction.signature_hash()).unwrap();
        TxEnvelope::new_unhashed(transaction, signature).encoded_2718().into()
    }
}
