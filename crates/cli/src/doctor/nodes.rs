//! Every RPC URL by itself, so that a fallback is not hidden by the node before it.

use std::collections::{BTreeMap, BTreeSet};

use alloy_primitives::{Bytes, U256};
use lockgate_core::{Address, Chain, Error, Result};
use lockgate_evm::ChainConfig;
use lockgate_rpc::{Check, Examination, Gap, Need, Rpc};
use lockgate_svm::ClusterConfig;
use serde::Deserialize;
use serde_json::json;

use super::Report;
use crate::config::{Settings, expand};

/// Ten of Ethereum's blocks.
const STALE_SECONDS: u64 = 120;

/// For each chain that has one, a node that answered.
#[derive(Default)]
pub struct Nodes(BTreeMap<Chain, Rpc>);

#[derive(Clone, Copy)]
enum Table<'a> {
    Evm(&'a ChainConfig),
    Svm(&'a ClusterConfig),
}

pub async fn check(report: &mut Report, settings: &Settings) -> Nodes {
    let evm = settings.evm.iter().map(Table::Evm).enumerate();
    let svm = settings.svm.iter().map(Table::Svm).enumerate();
    let (mut nodes, mut seen) = (Nodes::default(), BTreeSet::new());
    for (place, table) in evm.chain(svm) {
        let (chain, urls) = match table {
            Table::Evm(config) => (Chain::Evm(config.id), &config.rpc),
            Table::Svm(config) => (Chain::Svm(config.cluster), &config.rpc),
        };
        let key = format!("{}[{place}]", chain.family());
        if !seen.insert(chain) {
            let fix = "keep one table, and list all of its URLs in `rpc`";
            report.fault(&key, format!("{chain} is configured twice"), fix);
        }
        if urls.is_empty() {
            report.fault(&key, format!("{chain} has no node"), "give `rpc` at least one URL");
        }
        for (index, url) in urls.iter().enumerate() {
            let subject = format!("{key}.rpc[{index}]");
            match table.examine(url).await {
                Ok((url, examination)) => {
                    tell(report, &subject, chain, examination);
                    if let Ok(rpc) = Rpc::new(chain.to_string(), &[url], None) {
                        nodes.0.entry(chain).or_insert(rpc);
                    }
                }
                Err(error) => tell_failure(report, &subject, error),
            }
        }
    }
    if seen.is_empty() {
        report.fault("chains", "none is configured", "add an [[evm]] or an [[svm]] table");
    }
    nodes
}

impl Table<'_> {
    /// Examines the table as if `url` were its only one, and returns that with its variables filled in.
    async fn examine(self, url: &str) -> anyhow::Result<(String, Examination)> {
        let url = expand("rpc", url)?;
        let rpc = vec![url.clone()];
        let examination = match self {
            Self::Evm(config) => {
                let mut config = ChainConfig { rpc, ..config.clone() };
                for (key, value) in config.secrets() {
                    *value = expand(key, value)?;
                }
                lockgate_evm::examine(config).await?
            }
            Self::Svm(config) => {
                lockgate_svm::examine(ClusterConfig { rpc, ..config.clone() }).await?
            }
        };
        Ok((url, examination))
    }
}

fn tell_failure(report: &mut Report, subject: &str, error: anyhow::Error) {
    let Some(Error { code, message, .. }) = error.downcast_ref() else {
        return report.fault(subject, error, "set it, here and where the server runs");
    };
    // Each URL is the first of its own examination.
    match message.strip_prefix("rpc[0] of ") {
        Some(message) => {
            report.fault(
                subject,
                message,
                "give the URL of a node of this chain, or correct the table's chain",
            );
        }
        None if code.may_pass() => {
            let fix = "check the URL and its API key, and that the node is running and in sync";
            report.fault(subject, message.trim_end_matches("; try again"), fix);
        }
        None => report.fault(subject, message, "correct that key of the chain's table"),
    }
}

fn tell(report: &mut Report, subject: &str, chain: Chain, examination: Examination) {
    let Examination { head, head_age_seconds, simulation, gaps, costs, notices, checks } =
        examination;
    match head_age_seconds {
        Some(age) if age > STALE_SECONDS => report.warning(
            subject,
            format!("it serves {chain}, but its head, {head}, is {age} s old"),
            "let the node catch up or use another, and check this machine's clock",
        ),
        _ => report.ok(subject, format!("it serves {chain}, and its head is {head}")),
    }
    match simulation {
        Ok(engine) => report.ok(subject, format!("it simulates a payment on {engine}")),
        Err(error) => report.fault(
            subject,
            format!("a payment cannot be simulated: {error}"),
            "use a node or a plan that can, or correct the table's `engine`",
        ),
    }
    for Check { outcome, fix } in checks {
        match outcome {
            Ok(found) => report.ok(subject, found),
            Err(error) => report.fault(subject, error.message.trim_end_matches("; try again"), fix),
        }
    }
    for notice in notices {
        let fix = "upgrade Lockgate if the chain has forked, and check the table's `hardfork`";
        report.warning(subject, notice, fix);
    }
    for cost in costs {
        report.warning(
            subject,
            cost,
            "if that matters, add the URL of a node that has it to `rpc`",
        );
    }
    for Gap { method, need, answer } in gaps {
        let message =
            |purpose| format!("it does not serve {method}, which is for {purpose}: {answer}");
        let fix = format!("enable {method} on the node, or use a node or a plan that has it");
        match need {
            Need::Required(purpose) => report.fault(subject, message(purpose), &fix),
            Need::Optional(purpose) => report.warning(subject, message(purpose), &fix),
        }
    }
}

impl Nodes {
    /// For each chain of the wallet's family, whether it has any of the native coin.
    pub async fn funds(&self, wallet: Address) -> Result<Vec<(Chain, bool)>> {
        #[derive(Deserialize)]
        struct Lamports {
            value: u64,
        }
        let mut funds = vec![];
        for (chain, rpc) in self.0.iter().filter(|(chain, _)| chain.family() == wallet.family()) {
            let has_some = match chain {
                Chain::Evm(_) => {
                    !rpc.call::<U256>("eth_getBalance", json!([wallet, "latest"])).await?.is_zero()
                }
                Chain::Svm(_) => {
                    let params = json!([wallet, { "commitment": "confirmed" }]);
                    rpc.call::<Lamports>("getBalance", params).await?.value > 0
                }
            };
            funds.push((*chain, has_some));
        }
        Ok(funds)
    }

    /// By EIP-7702.
    pub async fn delegate_of(&self, wallet: Address, chain_id: u64) -> Option<Address> {
        let (rpc, asked) = (self.0.get(&Chain::Evm(chain_id))?, json!([wallet.evm()?, "latest"]));
        let code: Bytes = rpc.call("eth_getCode", asked).await.ok()?;
        let delegate = lockgate_evm::delegate_named_in(wallet.evm()?, &code).ok()?;
        (!delegate.is_zero()).then(|| delegate.into())
    }
}
