//! Sends a Build for real, and holds its evidence to what the node then did.

use std::collections::{BTreeMap, BTreeSet};

use super::*;

/// By account and asset.
type Holdings = BTreeMap<(String, String), i128>;

impl Svm {
    /// Commits and sends. Each step's fee, compute units, logs, token balances and wallets' SOL
    /// balances must equal the node's.
    #[track_caller]
    pub(super) fn send_and_compare(&self, build: &Value) {
        assert_passed(build);
        let action = self.api.commit_one(build);
        let (legs, steps) = (action["request"]["transactions"].items(), &build["report"]["steps"]);
        assert_eq!(legs.len(), steps.items().len());
        for (leg, step) in legs.iter().zip(steps.items()) {
            let (keys, number) = (accounts_of(leg), step["step"].integer());
            let before = parsed(&self.node, &keys);
            let receipt = self.node.receipt(&self.node.broadcast(&self.wallet.sign_leg(leg)));
            let after = parsed(&self.node, &keys);

            assert!(receipt["err"].is_null(), "{receipt:#}");
            assert_eq!(step["gasUsed"].amount(), receipt["computeUnitsConsumed"].integer());
            let fee: U256 = step["fees"].items().iter().map(|fee| fee["amount"].amount()).sum();
            assert_eq!(fee, receipt["fee"].integer());
            let logs = build["simulation"]["logs"].items().iter();
            let logs = logs.filter(|log| log["step"] == number).map(|log| log["data"].clone());
            assert_eq!(Value::from_iter(logs), receipt["logMessages"]);

            let mut landed = gains(&keys, &before, &after);
            *landed.entry((leg["payer"].text().into(), "native".into())).or_default() +=
                fee.to::<i128>();
            let mut simulated = simulated_gains(build, Some(number));
            // The SOL in an account with data is partly rent, which each scenario checks itself.
            let holds_data = |key: &String| {
                let place = keys.iter().position(|known| known == key).unwrap();
                [&before, &after].iter().any(|side| side[place]["space"].as_u64() > Some(0))
            };
            for holdings in [&mut landed, &mut simulated] {
                holdings.retain(|(key, asset), gain| {
                    *gain != 0 && (asset != "native" || !holds_data(key))
                });
            }
            assert_eq!(simulated, landed);
        }
    }
}

/// Of one step, or of all.
pub fn simulated_gains(build: &Value, step: Option<u64>) -> Holdings {
    let own = build["simulation"]["balanceChanges"].items().iter();
    let changes = own.chain(build["report"]["otherChanges"].items());
    let mut gains = Holdings::new();
    for change in changes.filter(|change| step.is_none_or(|step| change["step"] == step)) {
        let holding = (change["account"].text().into(), change["asset"].text().into());
        let sign = if change["direction"] == "in" { 1 } else { -1 };
        *gains.entry(holding).or_default() += sign * change["amount"].amount().to::<i128>();
    }
    gains
}

fn accounts_of(leg: &Value) -> Vec<String> {
    let metas = leg["instructions"].items().iter().flat_map(|entry| entry["accounts"].items());
    let keys = metas.filter(|meta| meta["is_writable"] == true).map(|meta| &meta["pubkey"]);
    let keys: BTreeSet<_> = keys.chain([&leg["payer"]]).map(|key| key.text().to_owned()).collect();
    keys.into_iter().collect()
}

/// The accounts as the node's own parser reads them.
fn parsed(node: &Surfpool, keys: &[String]) -> Vec<Value> {
    let options = json!({ "encoding": "jsonParsed", "commitment": "confirmed" });
    let read = |key| node.rpc("getAccountInfo", json!([key, options]))["value"].take();
    keys.iter().map(read).collect()
}

fn gains(keys: &[String], before: &[Value], after: &[Value]) -> Holdings {
    let mut gains = Holdings::new();
    for (accounts, sign) in [(before, -1), (after, 1)] {
        for (key, account) in keys.iter().zip(accounts) {
            let lamports = i128::from(account["lamports"].as_u64().unwrap_or(0));
            *gains.entry((key.clone(), "native".into())).or_default() += sign * lamports;
            let held = &account["data"]["parsed"]["info"];
            if let Some(tokens) = held.get("tokenAmount") {
                let holding = (held["owner"].text().into(), held["mint"].text().into());
                *gains.entry(holding).or_default() += sign * tokens["amount"].amount().to::<i128>();
            }
        }
    }
    gains
}
