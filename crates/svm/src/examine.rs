//! Whether a node offers what its cluster needs.

use std::time::SystemTime;

use lockgate_core::{Cluster, Result};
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
    idl,
};

/// Connects as a server would, and then tries the methods that a start does not.
pub async fn examine(config: ClusterConfig) -> Result<Examination> {
    config.idl_dir.as_deref().map(idl::Library::open).transpose()?;
    let network = Network::connect(config).await?;
    let head = network.slot().await?;
    let [time] = network.rpc.each([Call::new("getBlockTime", json!([head]))]).await?;
    let time = time.read::<u64>().ok().filter(|_| network.cluster != Cluster::Localnet);
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    Ok(Examination {
        head,
        head_age_seconds: time.map(|time| now.saturating_sub(time)),
        simulation: Ok(format!("{:?}", network.engine)),
        costs: vec![],
        notices: vec![],
        gaps: network.rpc.gaps(trials(network.engine)).await?,
    })
}

fn trials(engine: EngineKind) -> Vec<Trial> {
    let (nobody, nothing) = (Key::from([1; 32]).to_string(), Signature::from([1; 64]).to_string());
    let [blockhashes, results] = ["blockhashes", "checking results"].map(Required);
    let simulating = match engine {
        EngineKind::Rpc => Required("simulating"),
        EngineKind::Litesvm => Optional("a Build that asks for the node's own simulation"),
    };
    [
        ("getLatestBlockhash", json!([confirmed()]), blockhashes),
        ("getBlockHeight", json!([confirmed()]), blockhashes),
        ("isBlockhashValid", json!([nobody, confirmed()]), blockhashes),
        ("getSignaturesForAddress", json!([nobody, { "limit": 1 }]), results),
        ("getSignatureStatuses", json!([[nothing], { "searchTransactionHistory": true }]), results),
        ("getTransaction", json!([nothing, confirmed()]), results),
        ("simulateTransaction", json!([""]), simulating),
        (
            "getTokenAccountsByOwner",
            json!([nobody, { "mint": nobody }]),
            Optional("listing holdings"),
        ),
    ]
    .map(|(method, params, need)| Trial::is_known(Call::new(method, params), need))
    .into()
}
