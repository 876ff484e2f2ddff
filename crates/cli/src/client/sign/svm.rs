//! A Solana transaction: its check against the Build, and whether it could land.

use lockgate_core::{Code, svm::Base64, text::inert};
use lockgate_rpc::Rpc;
use lockgate_svm::holder;
use serde::Deserialize;
use serde_json::{Value, json};
use solana_transaction::versioned::VersionedTransaction;

use super::{Key, journal::Signed, not_as_built};
use crate::{
    client::{
        committed::Committed,
        failure::{Failure, Result},
    },
    dev::Valued,
};

/// About eight seconds. With less left, waiting for the server's next blockhash is the safer bet.
const SPARE_BLOCKS: u64 = 20;
/// The server renews a blockhash once it has run out, unless the transaction may have landed.
const RENEWAL_BLOCKS: u64 = 75;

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

/// Signs only what the node would take now. `None` while the blockhash is about to be renewed.
pub async fn sign_to_send(
    rpc: &Rpc,
    key: &Key,
    mut transaction: VersionedTransaction,
    last_valid_height: Option<u64>,
) -> Result<Option<Signed>> {
    #[derive(Deserialize)]
    struct Trial {
        err: Option<Value>,
    }
    if let Some(last) = last_valid_height {
        let height: u64 =
            rpc.call("getBlockHeight", json!([{ "commitment": "confirmed" }])).await?;
        if height > last.saturating_add(RENEWAL_BLOCKS) {
            return Err(Failure::not_signed(
                "the server does not renew the blockhash, as when an equal transaction has landed; look at the wallet's history",
            ));
        }
        if height + SPARE_BLOCKS > last {
            return Ok(None);
        }
    }
    let unsigned = Base64(wincode::serialize(&transaction).map_err(anyhow::Error::from)?);
    let options = json!({ "encoding": "base64", "commitment": "confirmed", "sigVerify": false });
    let trial: Valued<Trial> = rpc.call("simulateTransaction", json!([unsigned, options])).await?;
    match trial.value.err {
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
