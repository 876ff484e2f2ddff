//! Price feeds as their makers publish them: Chainlink's mock, and Pyth's account. Both have eight decimals.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{collections::HashMap, fs};

use alloy_primitives::{Address, Bytes};
use serde::Serialize;
use serde_json::{Value, json};

use super::solana::{Key, Surfpool};
use super::{EvmPeer, Process, abi_encode, call, now, repository, run_script};

/// A package without its dependencies, which are large and not all on npm. It is fetched once.
fn unpacked(package: &str, integrity: &str) -> PathBuf {
    let cache = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let directory = cache.join(package.replace('/', "-"));
    if !directory.exists() {
        fs::create_dir_all(cache).unwrap();
        let fresh = tempfile::tempdir_in(cache).unwrap();
        let mut pack = Command::new("npm");
        pack.args(["pack", package, "--json", "--pack-destination"]).arg(fresh.path());
        let packed = Process::spawn(pack.current_dir(repository())).finish().ok();
        let packed: Value = serde_json::from_str(&packed).unwrap();
        assert_eq!(packed[0]["integrity"], integrity, "{package} has changed");
        let mut tar = Command::new("tar");
        tar.args(["xzf", packed[0]["filename"].as_str().unwrap()]).current_dir(fresh.path());
        Process::spawn(&mut tar).finish().ok();
        // Another run of the tests may have been quicker.
        let moved = fs::rename(fresh.path().join("package"), &directory);
        assert!(directory.exists(), "{moved:?}");
    }
    directory
}

/// Chainlink's `MockV3Aggregator`, which anyone may update.
#[derive(Clone, Copy)]
pub struct Chainlink(pub Address);

impl Chainlink {
    pub fn deploy(node: &EvmPeer, answer: i64) -> Self {
        static CODE: LazyLock<Bytes> = LazyLock::new(compile_mock);
        Self(node.deploy(CODE.clone(), &abi_encode!("(uint8,int256)", 8, answer)))
    }

    /// A new round, dated `updated_at`.
    pub fn publish(self, node: &EvmPeer, answer: i64, updated_at: u64) {
        let round = node.read(&call!(self.0, "latestRound()")).to::<u64>() + 1;
        let update = "updateRoundData(uint80,int256,uint256,uint256)";
        node.transact(&call!(self.0, update, round, answer, updated_at, updated_at));
    }
}

fn compile_mock() -> Bytes {
    let package = unpacked(
        "@chainlink/contracts@1.4.0",
        "sha512-SpNCJ0TPOI6pa2l702Wk4WIP8ccw5ARcRP1E/ZTqaFffXNoZeF03WhsVL8f3l3OTRFA9Z40O5KcZzmJmZQkoFA==",
    );
    let mock = package.join("src/v0.8/shared/mocks/MockV3Aggregator.sol");
    // Only a source that is imported by its whole path finds those that it imports in turn.
    let source = tempfile::NamedTempFile::new().unwrap();
    let heir = "contract Feed is MockV3Aggregator { constructor(uint8 d, int256 a) MockV3Aggregator(d, a) {} }";
    fs::write(&source, format!("import {mock:?};\n{heir}")).unwrap();
    let codes = run_script("compile.js", &[source.path().into()], "");
    serde_json::from_slice::<HashMap<String, Bytes>>(&codes).unwrap()["Feed"].clone()
}

/// A `PriceUpdateV2` account.
#[derive(Clone, Serialize)]
pub struct Pyth {
    #[serde(skip)]
    pub account: Key,
    #[serde(skip)]
    pub owner: Key,
    pub writer: String,
    /// `None` if it is fully verified.
    pub signatures: Option<u8>,
    pub feed_id: [u8; 32],
    pub price: i64,
    pub confidence: u64,
    pub published_at: u64,
}

impl Pyth {
    /// As Pyth keeps its own accounts: verified, current and their own writers.
    pub fn at(account: Key, price: i64) -> Self {
        Self {
            account,
            owner: Key::from_str_const("rec5EKMGg6MxZYaMdyBfgwp4d5rB9T1VQH5pJv5LtFJ"),
            writer: account.to_string(),
            signatures: None,
            feed_id: [7; 32],
            price,
            confidence: price.unsigned_abs() / 1000,
            published_at: now(),
        }
    }

    pub fn publish(node: &Surfpool, updates: &[Self]) {
        static IDL: LazyLock<[PathBuf; 1]> = LazyLock::new(|| {
            let package = unpacked(
                "@pythnetwork/pyth-solana-receiver@0.12.0",
                "sha512-wUfhb7q9213hkeknsOU1LTDzANYiiFMjHWjoyPXgfRqkq8Y0RnmbJsUSY7oUE3r8BsOudbmi6P2valerXXfr9w==",
            );
            [package.join("lib/idl/pyth_solana_receiver.json")]
        });
        let encoded = run_script("pyth-updates.js", &*IDL, &json!(updates).to_string());
        let encoded: Vec<Bytes> = serde_json::from_slice(&encoded).unwrap();
        for (update, data) in updates.iter().zip(encoded) {
            node.set_account(update.account, update.owner, &data);
        }
    }
}
