//! Whether a node offers what its cluster needs.

use std::sync::Arc;

use lockgate_core::{Clock, Cluster, Result};
use lockgate_rpc::{
    Call, Examination,
    Need::{Optional, Required},
    Trial,
};
use serde_json::json;
use solana_address::Address as Key;
use solana_signature::Signature;

use crate::{
    ClusterConfig,
    cluster::{EngineKind, Network, confirmed},
    idl, resolve, simulate,
};

/// An hour of 200 ms slots.
const SHORT_HISTORY: u64 = 18_000;

/// Connects as a server would, and then tries the methods that a start does not.
pub async fn examine(config: ClusterConfig) -> Result<Examination> {
    config.idl_dir.as_deref().map(idl::Library::open).transpose()?;
    let network = Arc::new(Network::identified(config).await?);
    network.caches.machine(&network).await?;
    let head = network.slot().await?;
    let [time] = network.rpc.each([Call::new("getBlockTime", json!([head]))]).await?;
    let time = time.read::<u64>().ok().filter(|_| network.cluster != Cluster::Localnet);
    let now = Clock::system().now().0;
    Ok(Examination {
        checks: vec![],
        head,
        head_age_seconds: time.map(|time| now.saturating_sub(time)),
        gaps: network.rpc.gaps(trials(head)).await?,
        simulation: simulate::plain_payment(network.clone()).await,
        costs: costs(&network, head).await?,
        notices: vec![],
    })
}

async fn costs(network: &Network, head: u64) -> Result<Vec<String>> {
    let mut costs = vec![];
    if network.keys_per_call.is_lowered() {
        let keys = network.keys_per_call.get();
        costs.push(format!(
            "it gives {keys} accounts a call, so a Build takes more calls, and one with several accounts that change in every slot may be refused"
        ));
    }
    let [first] = network.rpc.each([resolve::first_block()]).await?;
    let kept = first.read().ok().map(|first: u64| head.saturating_sub(first));
    if let Some(kept) = kept.filter(|kept| *kept < SHORT_HISTORY)
        && network.cluster != Cluster::Localnet
    {
        costs.push(format!(
            "it keeps {kept} slots of history, so a payment that is unseen for longer stays unverified, with its budget reserved"
        ));
    }
    if network.engine == EngineKind::Litesvm && network.caches.cluster_may_be_newer() {
        costs.push("it may run a newer release than LiteSVM, so a Build of several transactions that needs a newer feature is refused".to_owned());
    }
    Ok(costs)
}

fn trials(head: u64) -> Vec<Trial> {
    let (nobody, nothing) = (Key::from([1; 32]).to_string(), Signature::from([1; 64]).to_string());
    let [blockhashes, results] = ["blockhashes", "checking results"].map(Required);
    let signatures = json!({ "commitment": "confirmed", "transactionDetails": "signatures", "maxSupportedTransactionVersion": 1 });
    [
        ("getLatestBlockhash", json!([confirmed()]), blockhashes),
        ("getEpochInfo", json!([confirmed()]), blockhashes),
        ("isBlockhashValid", json!([nobody, confirmed()]), blockhashes),
        ("getBalance", json!([nobody, confirmed()]), results),
        ("getSignaturesForAddress", json!([nobody, { "limit": 1 }]), results),
        ("getSignatureStatuses", json!([[nothing], { "searchTransactionHistory": true }]), results),
        ("getTransaction", json!([nothing, confirmed()]), results),
        ("getFirstAvailableBlock", json!([]), Required("telling that a transaction has expired")),
        (
            "getBlock",
            json!([head, signatures]),
            Optional("proving an expiry, and ordering the legs of one slot"),
        ),
        ("simulateTransaction", json!([""]), Required("the check at each commit")),
        ("getRecentPrioritizationFees", json!([[nobody]]), Optional("bidding a priority fee")),
        (
            "getTokenAccountsByOwner",
            json!([nobody, { "mint": nobody }]),
            Optional("listing holdings"),
        ),
    ]
    .map(|(method, params, need)| Trial::is_known(Call::new(method, params), need))
    .into()
}
