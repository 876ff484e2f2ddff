//! Sends a Build for real, and holds its evidence to what the node then did.

use alloy_primitives::U256;
use serde_json::Value;

use super::{Evm, Json, NATIVE, assert_passed, changes, inflow, outflow};

impl Evm {
    /// Commits and sends a Build of one step. Its gas and its change of the wallet's native balance
    /// must equal the node's. Returns what the wallet lost apart from the fee.
    #[track_caller]
    pub fn send_and_compare(&self, build: &Value) -> U256 {
        assert_passed(build);
        let before = self.node.balance(self.me());
        let receipt = self.node.receipt(self.send(&self.commit_build(build))[0]);
        assert_eq!(receipt["status"], "0x1", "{receipt:#}");
        let used = receipt["gasUsed"].amount();
        assert_eq!(build["report"]["steps"][0]["gasUsed"].amount(), used);

        let after = self.node.balance(self.me()) + used * receipt["effectiveGasPrice"].amount();
        let mined = match before.cmp(&after) {
            std::cmp::Ordering::Equal => vec![],
            std::cmp::Ordering::Greater => vec![outflow(1, NATIVE, before - after)],
            std::cmp::Ordering::Less => vec![inflow(1, NATIVE, after - before)],
        };
        let mut simulated = changes(build);
        simulated.retain(|change| change.asset == NATIVE);
        assert_eq!(simulated, mined);
        before.saturating_sub(after)
    }
}

/// Why the last step of a failed Build failed.
#[track_caller]
pub fn failure_reason(build: &Value) -> &str {
    super::assert_failed(build);
    build["report"]["steps"].items().last().unwrap()["revert"]["reason"].text()
}
