//! Reads a Build's `simulation` and `report` into values that a test can compare.

use alloy_primitives::{Address, U256};
use serde_json::Value;

use super::Json;

/// One of the wallet's balance changes. `asset` is `None` for the native coin.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Change {
    pub step: u64,
    pub direction: String,
    pub asset: Option<Address>,
    pub amount: U256,
}

pub const NATIVE: Option<Address> = None;

pub fn inflow(step: u64, asset: impl Into<Option<Address>>, amount: U256) -> Change {
    Change { step, direction: "in".to_owned(), asset: asset.into(), amount }
}

pub fn outflow(step: u64, asset: impl Into<Option<Address>>, amount: U256) -> Change {
    Change { step, direction: "out".to_owned(), asset: asset.into(), amount }
}

/// The wallet's balance changes by step, each step's inflows first.
#[track_caller]
pub fn changes(build: &Value) -> Vec<Change> {
    let read = |change: &Value| Change {
        step: change["step"].integer(),
        direction: change["direction"].text().to_owned(),
        asset: (change["asset"] != "native").then(|| change["asset"].address()),
        amount: change["amount"].amount(),
    };
    let mut changes: Vec<_> =
        build["simulation"]["balanceChanges"].items().iter().map(read).collect();
    changes.sort();
    changes
}

/// The codes of the report's findings.
#[track_caller]
pub fn findings(build: &Value) -> Vec<&str> {
    build["report"]["findings"].items().iter().map(|finding| finding["code"].text()).collect()
}

#[track_caller]
pub fn assert_passed(build: &Value) {
    assert_eq!(build["simulation"]["status"], "passed", "{build:#}");
}

#[track_caller]
pub fn assert_failed(build: &Value) {
    assert_eq!(build["simulation"]["status"], "failed", "{build:#}");
}
