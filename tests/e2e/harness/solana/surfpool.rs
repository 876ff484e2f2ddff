//! An offline Surfpool node: the judge of what a Solana transaction does.

use std::path::{Path, PathBuf};
use std::process::Command;

use alloy_primitives::hex;
use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::{Value, json};
use solana_hash::Hash;

use super::{Key, SOL, VersionedTransaction, fresh_key, to_base64};
use crate::harness::api::HTTP;
use crate::harness::wait::RUNTIME;
use crate::harness::{Json, Process, eventually};

pub struct Surfpool {
    pub url: String,
    process: Process,
}

impl Surfpool {
    pub fn binary() -> PathBuf {
        let built = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("surfnet/debug/surfnet");
        let binary = std::env::var_os("LOCKGATE_SURFNET").map_or(built, PathBuf::from);
        assert!(binary.exists(), "{} is missing; scripts/test builds it", binary.display());
        binary
    }

    /// After each transaction it makes blocks until that is final, and then it stands still.
    pub fn start() -> Self {
        Self::with(&[])
    }

    /// With the arguments of `peers/surfnet`: a slot's milliseconds, for a node that keeps moving.
    pub fn with(arguments: &[&str]) -> Self {
        let mut process = Process::spawn(Command::new(Self::binary()).args(arguments));
        let url = process.wait_for_line(|line| Some(line.strip_prefix("Listening on ")?.into()));
        Self { url, process }
    }

    pub fn kill(&mut self) {
        self.process.kill();
    }

    #[track_caller]
    pub fn rpc(&self, method: &str, params: Value) -> Value {
        let request = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
        let exchange = async { HTTP.post(&self.url).json(&request).send().await?.json().await };
        let mut reply: Value = RUNTIME.block_on(exchange).unwrap();
        assert!(reply["error"].is_null(), "Surfpool refused {method}: {:#}", reply["error"]);
        reply["result"].take()
    }

    pub fn blockhash(&self) -> Hash {
        let latest = self.rpc("getLatestBlockhash", json!([{ "commitment": "confirmed" }]));
        latest["value"]["blockhash"].text().parse().unwrap()
    }

    pub fn slot(&self) -> u64 {
        self.rpc("getSlot", json!([{ "commitment": "confirmed" }])).integer()
    }

    /// Makes at least one block.
    pub fn advance(&self) {
        let slot = self.slot();
        self.rpc("requestAirdrop", json!([fresh_key().to_string(), SOL]));
        eventually("a new slot", || (self.slot() > slot).then_some(()));
    }

    /// Makes blocks until every blockhash from before is past, in finalized history too.
    pub fn outlive_blockhashes(&self) {
        let latest = self.rpc("getLatestBlockhash", json!([{ "commitment": "processed" }]));
        let last = latest["value"]["lastValidBlockHeight"].integer();
        while self.rpc("getBlockHeight", json!([{ "commitment": "finalized" }])).integer() <= last {
            self.advance();
        }
    }

    /// Null where there is no such account.
    pub fn account(&self, key: Key) -> Value {
        let options = json!({ "encoding": "base64", "commitment": "confirmed" });
        self.rpc("getAccountInfo", json!([key.to_string(), options]))["value"].take()
    }

    pub fn balance(&self, key: Key) -> u64 {
        self.account(key)["lamports"].as_u64().unwrap_or(0)
    }

    pub fn data(&self, key: Key) -> Vec<u8> {
        BASE64_STANDARD.decode(self.account(key)["data"][0].as_str().unwrap_or("")).unwrap()
    }

    /// The rent-exempt minimum of an account with this much data.
    pub fn rent(&self, bytes: usize) -> u64 {
        self.rpc("getMinimumBalanceForRentExemption", json!([bytes])).integer()
    }

    pub fn set_balance(&self, key: Key, lamports: u64) {
        self.rpc("surfnet_setAccount", json!([key.to_string(), { "lamports": lamports }]));
    }

    /// Writes a rent-exempt account, with no transaction.
    pub fn set_account(&self, key: Key, owner: Key, data: &[u8]) {
        let (lamports, owner) = (self.rent(data.len()), owner.to_string());
        let account = json!({ "lamports": lamports, "owner": owner, "data": hex::encode(data) });
        self.rpc("surfnet_setAccount", json!([key.to_string(), account]));
    }

    /// Deploys or upgrades a program, in a slot of its own as the loader demands.
    pub fn deploy(&self, program: Key, elf: &[u8]) {
        self.rpc("surfnet_writeProgram", json!([program.to_string(), hex::encode(elf), 0]));
        self.advance();
    }

    /// Sends a signed transaction, even one that fails, and returns its signature once it is final.
    #[track_caller]
    pub fn broadcast(&self, signed: &VersionedTransaction) -> String {
        let options = json!({ "encoding": "base64", "skipPreflight": true });
        let signature = self.rpc("sendTransaction", json!([to_base64(signed), options]));
        eventually("a transaction to be final", || {
            let statuses = self.rpc("getSignatureStatuses", json!([[signature]]));
            (statuses["value"][0]["confirmationStatus"] == "finalized").then_some(())
        });
        signature.text().to_owned()
    }

    /// What a landed transaction did: its `err`, `fee`, `computeUnitsConsumed` and `logMessages`.
    #[track_caller]
    pub fn receipt(&self, signature: &str) -> Value {
        let options = json!({
            "encoding": "base64", "commitment": "confirmed", "maxSupportedTransactionVersion": 1,
        });
        let landed = self.rpc("getTransaction", json!([signature, options]));
        assert!(landed["meta"].is_object(), "{signature} has not landed");
        landed["meta"].clone()
    }
}
