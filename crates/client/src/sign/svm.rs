//! A Solana transaction: its check against the Build, and whether it could land.

use lockgate_core::{Code, svm::Base64, text::inert};
use lockgate_svm::holder;
use solana_transaction::versioned::VersionedTransaction;

use super::{Key, journal::Signed, not_as_built};
use crate::{
    committed::Committed,
    failure::{Failure, Result},
};

/// Eight seconds of 200 ms slots. With less left, waiting for the server's next blockhash is the safer bet.
const SPARE_BLOCKS: u64 = 40;
/// The server renews a blockhash once it has run out, unless the transaction may have landed.
const RENEWAL_BLOCKS: u64 = 150;

/// One transaction for each of the Action's steps.
pub async fn checked(
    node: Option<&holder::Node>,
    Committed { build, steps, .. }: &Committed,
    offered: Vec<&Base64>,
) -> Result<Vec<VersionedTransaction>> {
    let evidence = (build.evidence.as_ref().filter(|_| offered.len() == steps.len()))
        .ok_or_else(|| not_as_built("it has another number of transactions"))?;
    let mut checked = vec![];
    for (step, bytes) in steps.clone().zip(offered) {
        checked.push(holder::checked(node, &build.plan, evidence, step, &bytes.0).await?);
    }
    Ok(checked)
}

/// Signs only what the node would take now. `None` while the blockhash is about to be renewed, or the node is behind
/// the review or a leg that has landed.
pub async fn sign_to_send(
    node: &holder::Node,
    key: &Key,
    committed: &Committed,
    mut transaction: VersionedTransaction,
    last_valid_height: Option<u64>,
) -> Result<Option<Signed>> {
    let Some(rehearsal) = node.rehearse(&transaction, last_known_slot(committed)).await? else {
        return Ok(None);
    };
    if let Some(last) = last_valid_height {
        if *rehearsal.heights.start() > last.saturating_add(RENEWAL_BLOCKS) {
            return Err(Failure::not_signed(
                "the server does not renew the blockhash, as when an equal transaction has landed; look at the wallet's history",
            ));
        }
        if rehearsal.heights.end().saturating_add(SPARE_BLOCKS) > last {
            return Ok(None);
        }
    }
    match rehearsal.error {
        // Our node may be behind the server's.
        Some(error) if error == "BlockhashNotFound" && last_valid_height.is_some() => {
            return Ok(None);
        }
        // Equal bytes are one transaction, so signing it again only recovers its id.
        Some(error) if error != "AlreadyProcessed" => {
            let cause =
                format!("the transaction would fail now: {}", inert(&error.to_string(), 200));
            return Err(Code::SimulationFailed.because(cause).into());
        }
        _ => {}
    }
    let bytes = Base64(key.sign_transaction(&mut transaction)?);
    Ok(transaction.signatures.first().map(|id| Signed { id: id.to_string(), bytes }))
}

fn last_known_slot(Committed { build, action, .. }: &Committed) -> u64 {
    let reviewed = build.evidence.iter().flat_map(|evidence| &evidence.report.chains);
    let landed = action.outcome.iter().flat_map(|outcome| &outcome.legs);
    let slots = reviewed.map(|chain| chain.slot).chain(landed.map(|leg| leg.block));
    slots.flatten().max().unwrap_or_default()
}
