//! The usual Solana scene: Surfpool, Lockgate on it, a funded wallet and the app's client.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::{Value, json};

use super::{AccountMeta, Instruction, Key, Surfpool, SvmWallet, VersionedTransaction, to_base64};
use crate::harness::{Api, Home, Proxy, Server};

pub struct Svm {
    pub server: Server,
    pub api: Api,
    pub node: Surfpool,
    pub wallet: SvmWallet,
}

impl Svm {
    /// `lockgate serve` on a new Surfpool, with these top-level settings.
    pub fn serve(settings: &str) -> Self {
        let node = Surfpool::start();
        let home = Home::configured(&format!("{settings}\n{}", svm_cluster(&node.url)));
        Self::serve_from(node, home)
    }

    /// `lockgate serve`, reaching Surfpool through a proxy.
    pub fn proxied() -> (Self, Proxy) {
        let node = Surfpool::start();
        let proxy = Proxy::to(&node.url);
        (Self::serve_from(node, Home::configured(&svm_cluster(&proxy.url))), proxy)
    }

    /// `lockgate serve` as `home` configures it. The wallet belongs to the account `app`.
    pub fn serve_from(node: Surfpool, home: Home) -> Self {
        let wallet = SvmWallet::funded(&node);
        let token = home.open_account("app", &wallet.address.to_string());
        let server = home.serve();
        Self { api: server.api("svm", &token), server, node, wallet }
    }

    pub fn me(&self) -> Key {
        self.wallet.address
    }

    /// The simulated Build of one transaction in the instruction lane.
    #[track_caller]
    pub fn build(&self, instructions: &[Instruction]) -> Value {
        self.api.build(&instruction_lane(&[instructions])).ok()
    }

    /// Has the wallet send what the Action asks for. Lockgate is not told.
    #[track_caller]
    pub fn send(&self, action: &Value) -> Vec<String> {
        self.wallet.execute(&self.node, &action["request"])
    }
}

/// An `[[svm]]` table of the configuration. More of its keys may follow it.
pub fn svm_cluster(url: &str) -> String {
    format!("[[svm]]\ncluster = \"localnet\"\nrpc = {url:?}\ncommitment = \"confirmed\"\n")
}

/// A stage body with one transaction for each list of instructions.
pub fn instruction_lane(transactions: &[&[Instruction]]) -> Value {
    let account = |meta: &AccountMeta| {
        let pubkey = meta.pubkey.to_string();
        json!({ "pubkey": pubkey, "is_signer": meta.is_signer, "is_writable": meta.is_writable })
    };
    let entry = |instruction: &Instruction| {
        json!({
            "program_id": instruction.program_id.to_string(),
            "accounts": Value::from_iter(instruction.accounts.iter().map(account)),
            "data_base64": BASE64_STANDARD.encode(&instruction.data),
        })
    };
    let batches = transactions.iter().map(|instructions| {
        let entries = Value::from_iter(instructions.iter().map(entry));
        json!({ "instructions": entries, "description": "A test" })
    });
    json!({ "kind": "instructions", "instructions": Value::from_iter(batches) })
}

/// A stage body with this transaction's bytes.
pub fn complete_lane(transaction: &VersionedTransaction) -> Value {
    json!({ "kind": "transaction", "transaction": { "tx": to_base64(transaction) } })
}
