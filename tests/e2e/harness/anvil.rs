//! anvil, whose state a test can set at will.

use std::process::Command;

use alloy_primitives::{Address, Bytes, address};
use serde_json::json;

use super::Json;
use super::npm::installed;
use super::peer::{Client, EvmPeer};
use super::process::Process;
use super::turnstile::Turnstile;

/// Anvil's own is zero, which no real chain has.
const COINBASE: Address = address!("c01bba5ec01bba5ec01bba5ec01bba5ec01bba5e");

pub struct Anvil;

impl Anvil {
    /// Chain 31337, mining each transaction as it arrives.
    pub fn start() -> EvmPeer {
        Self::with(&[])
    }

    /// With anvil's own options, such as `--chain-id` and `--hardfork`.
    pub fn with(options: &[&str]) -> EvmPeer {
        let system = if cfg!(target_os = "macos") { "darwin" } else { "linux" };
        let cpu = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };
        // The package's launcher is a Node.js parent, and killing it would leave the node running.
        let binary = installed(&format!("@foundry-rs/anvil-{system}-{cpu}/bin/anvil"));
        let mut command = Command::new(binary);
        if !options.iter().any(|option| option.starts_with("--accounts")) {
            command.arg("--accounts=1");
        }
        let mut process = Process::spawn(command.arg("--port=0").args(options));
        let url = process
            .wait_for_line(|line| Some(format!("http://{}", line.strip_prefix("Listening on ")?)));
        let turnstile = Turnstile::before(url);
        let anvil = EvmPeer::new(turnstile.url.clone(), process, Client::Anvil(Some(turnstile)));
        anvil.rpc("anvil_setCoinbase", json!([COINBASE]));
        anvil.mine(1);
        anvil
    }
}

/// What only anvil can do.
impl EvmPeer {
    /// From now on, transactions wait in the pool until `mine`.
    pub fn pause_mining(&self) {
        self.rpc("evm_setAutomine", json!([false]));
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
}
