//! Which `auto` wallets are upgraded, and whether to code that the operator lists.

use std::collections::BTreeSet;

use lockgate_core::Address;

use super::{Report, nodes::Nodes};
use crate::config::Settings;

pub async fn check(
    report: &mut Report,
    settings: &Settings,
    auto: &BTreeSet<Address>,
    nodes: &Nodes,
) {
    for chain in &settings.evm {
        for wallet in auto {
            let Some(delegate) = nodes.delegate_of(*wallet, chain.id).await else { continue };
            let subject = format!("wallet {wallet}");
            let upgraded = format!("on chain {} it is upgraded to {delegate}", chain.id);
            match chain.delegates.contains(&delegate) {
                true => report.ok(&subject, upgraded),
                false => {
                    let fix = "add that to `delegates` if you trust it, or undo the upgrade";
                    report.fault(&subject, format!("{upgraded}, which is not listed"), fix);
                }
            }
        }
    }
}
