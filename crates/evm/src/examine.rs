//! Whether a node offers what its chain's profile needs.

use std::time::SystemTime;

use alloy_primitives::{Address, B256, U64};
use lockgate_core::Result;
use lockgate_rpc::{
    Call, Examination,
    Need::{Optional, Required},
    Trial,
};
use serde::Deserialize;
use serde_json::json;

use crate::{
    ChainConfig,
    network::Network,
    profile::{EngineKind, Finality, FinalityTag, Profile},
    trace,
};

#[derive(Deserialize)]
struct Latest {
    number: U64,
    hash: B256,
    timestamp: U64,
}

/// Connects as a server would, and then tries the methods that a start does not.
pub async fn examine(config: ChainConfig) -> Result<Examination> {
    let Network { rpc, profile, is_dev_node, .. } = Network::connect(config).await?;
    let latest: Latest = rpc.call("eth_getBlockByNumber", json!(["latest", false])).await?;
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    Ok(Examination {
        head: latest.number.to(),
        head_age_seconds: (!is_dev_node).then(|| now.saturating_sub(latest.timestamp.to())),
        gaps: rpc.gaps(trials(&profile, latest.hash)).await?,
    })
}

fn trials(profile: &Profile, head: B256) -> Vec<Trial> {
    let (nobody, block) = (Address::ZERO, json!({ "blockHash": head }));
    let ([tracer, _], call) = (trace::tracers(), json!({ "to": nobody }));
    let [state, results] = ["reading state by block hash", "checking results"].map(Required);
    let fees = Optional("closer fees");
    let mut calls = vec![
        ("eth_getBalance", json!([nobody, block]), state),
        ("eth_getCode", json!([nobody, block]), state),
        ("eth_getTransactionCount", json!([nobody, block]), state),
        ("eth_call", json!([call, block]), state),
        ("eth_blockNumber", json!([]), results),
        ("eth_getTransactionByHash", json!([B256::ZERO]), results),
        ("eth_getTransactionReceipt", json!([B256::ZERO]), results),
        ("eth_feeHistory", json!(["0x1", "latest", []]), fees),
        ("eth_maxPriorityFeePerGas", json!([]), fees),
    ];
    let tracing = match profile.engine {
        EngineKind::Local => {
            calls.push(("eth_getStorageAt", json!([nobody, B256::ZERO, block]), state));
            Optional("faster first simulations")
        }
        EngineKind::Node => {
            let request = json!({ "blockStateCalls": [{ "calls": [call] }] });
            calls.push(("eth_simulateV1", json!([request, head]), Required("simulating")));
            Optional("finding changes that leave no log")
        }
    };
    if let Finality::Tag(tag) = profile.finality {
        let tag = if tag == FinalityTag::Safe { "safe" } else { "finalized" };
        let need = Required("finality, unless `confirmations` is set");
        calls.push(("eth_getBlockByNumber", json!([tag, false]), need));
    }
    let traces = [
        ("debug_traceCall", json!([call, "latest", tracer]), tracing),
        (
            "debug_traceTransaction",
            json!([B256::ZERO, tracer]),
            Optional("checking smart accounts' batches, and measuring outcomes"),
        ),
    ];
    let calls = calls
        .into_iter()
        .map(|(method, params, need)| Trial::succeeds(Call::new(method, params), need));
    calls
        .chain(
            traces.map(|(method, params, need)| Trial::is_known(Call::new(method, params), need)),
        )
        .collect()
}
