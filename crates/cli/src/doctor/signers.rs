//! The signers, and the wallets that rely on them. No signer is asked to sign.

use std::collections::{BTreeMap, BTreeSet};

use lockgate_core::Address;
use lockgate_signer::{Key, Remote};

use super::{Report, nodes::Nodes};
use crate::{
    config::Settings,
    signers::{Opened, expected},
};

/// The key of the table that signs for each wallet.
pub type Held = BTreeMap<Address, String>;

pub async fn check(report: &mut Report, settings: &Settings) -> Held {
    let mut held = Held::new();
    for (index, table) in settings.signer.iter().enumerate() {
        let key = format!("signer[{index}]");
        let wallet = match table.open().await {
            Ok(Opened::File(signer)) => {
                report.ok(&key, format!("it opens, and holds the key of {}", signer.wallet()));
                Some(signer.wallet())
            }
            Ok(Opened::Remote(remote, wallet)) => {
                check_remote(report, &key, &remote, wallet).await;
                Some(wallet.into())
            }
            Ok(Opened::Stored(stored, named)) => {
                check_stored(report, &key, &stored, named).await.or(named)
            }
            Err(error) => {
                report.fault(
                    &key,
                    error,
                    "correct the table, or the file or variable that it names",
                );
                None
            }
        };
        let Some(wallet) = wallet else { continue };
        let first = held.entry(wallet).or_insert_with(|| key.clone());
        if *first != key {
            report.fault(&key, format!("{first} already signs for {wallet}"), "remove one");
        }
    }
    held
}

async fn check_stored(
    report: &mut Report,
    key: &str,
    stored: &Key,
    named: Option<Address>,
) -> Option<Address> {
    let fix = "mend the key store, or correct the table";
    let held = stored.wallet().await.map_err(Into::into).and_then(|held| expected(held, named));
    let wallet = held.map_err(|error| report.fault(key, error, fix)).ok()?;
    report.ok(key, format!("its store answers, and holds the key of {wallet}"));
    Some(wallet)
}

async fn check_remote(
    report: &mut Report,
    key: &str,
    remote: &Remote,
    wallet: alloy_primitives::Address,
) {
    match remote.wallets().await {
        Ok(Some(listed)) if listed.contains(&wallet) => {
            report.ok(key, format!("it answers, and lists {wallet}"))
        }
        Ok(Some(_)) => {
            let fix = "load the key into the signer, or correct `address`";
            report.fault(key, format!("the remote signer does not list {wallet}"), fix);
        }
        Ok(None) => {
            let message = format!("it answers, but does not say whether it holds {wallet}");
            report.warning(key, message, "allow eth_accounts on the signer");
        }
        Err(_) => {
            let fix = "check its url and credentials, and that it is running";
            report.fault(key, "the remote signer gives no answer", fix);
        }
    }
}

pub async fn check_wallets(
    report: &mut Report,
    auto: &BTreeSet<Address>,
    held: &Held,
    nodes: &Nodes,
) {
    for (wallet, key) in held.iter().filter(|(wallet, _)| !auto.contains(wallet)) {
        let fix = format!(
            "if it is locked, leave that to its owners and `lockgate wallets unlock`; if it is new, run `lockgate wallet link --account ACCOUNT {wallet} --mode auto`; or remove the table"
        );
        report.warning(key, format!("no account has {wallet} in auto mode"), &fix);
    }
    for wallet in auto {
        let subject = format!("wallet {wallet}");
        if held.contains_key(wallet) {
            check_funds(report, &subject, *wallet, nodes).await;
        } else {
            let fix = "add or mend its [[signer]] table, or give the wallet another mode";
            report.fault(&subject, "it is auto, but no signer holds its key", fix);
        }
    }
}

/// A wallet may be meant for one chain of several, or only for messages.
async fn check_funds(report: &mut Report, subject: &str, wallet: Address, nodes: &Nodes) {
    let funds = nodes.funds(wallet).await.unwrap_or_default();
    let names = |are_funded: bool| {
        let chains = funds.iter().filter(|(_, has_some)| *has_some == are_funded);
        Vec::from_iter(chains.map(|(chain, _)| chain.to_string())).join(", ")
    };
    match [true, false].map(names).each_ref().map(String::as_str) {
        ["", ""] => {
            let fix = format!("configure a working {} node", wallet.family());
            report.warning(subject, "it has a signer, but no node told its balance", &fix);
        }
        ["", empty] => {
            let fix = "send it some of the chain's coin";
            report.warning(subject, format!("it cannot pay fees on {empty}"), fix);
        }
        [funded, ""] => report.ok(subject, format!("it has a signer, and funds on {funded}")),
        [funded, empty] => {
            report
                .ok(subject, format!("it has a signer, and funds on {funded} but not on {empty}"));
        }
    }
}
