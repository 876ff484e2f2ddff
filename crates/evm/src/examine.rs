//! Whether a node can serve its chain, and what its plan costs in evidence.

use std::sync::Arc;

use alloy_primitives::{Address, B256, U64};
use lockgate_core::{Result, evidence::FindingCode};
use lockgate_rpc::{
    Call, Examination,
    Need::{Optional, Required},
    NodeError, Reply, Trial,
};
use serde_json::{Value, json};

use crate::{
    ChainConfig,
    head::{self, Freshness, Head},
    network::Network,
    profile::{FeeModel, Finality},
    resolve,
    simulate::{self, Rehearsal},
    smart, trace,
};

/// Twice the states that a full node keeps.
const OLD_STATE: u64 = 256;

/// Connects as a server would, simulates, and then tries the methods that neither of those calls.
pub async fn examine(config: ChainConfig) -> Result<Examination> {
    let network = Arc::new(Network::new(&config)?);
    network.reach().await?;
    let head = network.head(Freshness::Recent).await?;
    let rehearsal = simulate::rehearse(Arc::clone(&network)).await;
    Ok(Examination {
        head: head.number,
        head_age_seconds: (!network.is_dev_node())
            .then(|| head::unix_time().saturating_sub(head.timestamp)),
        notices: Vec::from_iter(network.notice().await),
        costs: costs(&network, rehearsal.as_ref().ok()).await?,
        simulation: rehearsal.map(|rehearsal| rehearsal.engine),
        checks: smart::checks::all(&network, &head).await?,
        gaps: network.rpc.gaps(trials(&network, &*network.head(Freshness::Now).await?)).await?,
    })
}

fn trials(network: &Network, head: &Head) -> Vec<Trial> {
    let (nobody, block) = (Address::ZERO, json!({ "blockHash": head.hash }));
    let [state, results] = ["reading state by block hash", "checking results"].map(Required);
    let fees = Optional("closer fees");
    let calls = [
        ("eth_getBalance", json!([nobody, block]), state),
        ("eth_getCode", json!([nobody, block]), state),
        ("eth_getTransactionCount", json!([nobody, block]), state),
        ("eth_getStorageAt", json!([nobody, B256::ZERO, block]), state),
        ("eth_call", json!([{ "to": nobody }, block]), state),
        ("eth_blockNumber", json!([]), results),
        ("eth_getBlockByHash", json!([head.hash, false]), results),
        ("eth_feeHistory", json!(["0x1", "latest", []]), fees),
        ("eth_maxPriorityFeePerGas", json!([]), fees),
    ];
    let mut trials = Vec::from_iter(
        calls.map(|(method, params, need)| Trial::succeeds(Call::new(method, params), need)),
    );
    // geth answers these with an error while it indexes.
    for method in ["eth_getTransactionByHash", "eth_getTransactionReceipt"] {
        trials.push(Trial::is_known(Call::new(method, json!([B256::ZERO])), results));
    }
    if matches!(network.profile().finality, Finality::Tag(_)) {
        let need = Required("finality, unless `confirmations` is set");
        trials.push(Trial::succeeds(resolve::finality_question(network), need));
    }
    if network.profile().fee_model == FeeModel::Linea {
        let call = Call::new("linea_estimateGas", json!([{ "from": nobody, "to": nobody }]));
        trials.push(Trial::is_known(call, Optional("a tip that the sequencer takes")));
    }
    trials
}

async fn costs(network: &Network, rehearsal: Option<&Rehearsal>) -> Result<Vec<String>> {
    let head = network.head(Freshness::Now).await?;
    let is_lacking = |reply: Option<Reply>| {
        reply.is_none_or(|reply| reply.error().is_some_and(NodeError::is_unsupported))
    };
    let lacks = async |method, params: Value| {
        let replies = network.rpc.optional([Call::new(method, params)]).await;
        is_lacking(replies.ok().map(|[reply]| reply))
    };
    let found =
        |code| rehearsal.is_some_and(|run| run.findings.iter().any(|finding| finding.code == code));
    let is_on_revm = rehearsal.is_some_and(|rehearsal| rehearsal.engine == "revm");
    let ([tracer, _], call) = (trace::tracers(), json!({ "to": Address::ZERO }));
    let simulation = json!([{ "blockStateCalls": [{ "calls": [call] }] }, head.hash]);
    // Asked once, since a node that has the method answers as one that lags would.
    let trace = Call::new("debug_traceTransaction", json!([B256::ZERO, tracer]));
    let lacks_traces = is_lacking(network.rpc.attempt(trace).await);
    let old = json!([Address::ZERO, U64::from(head.number.saturating_sub(OLD_STATE))]);
    let [old_state] = network.rpc.each([Call::new("eth_getBalance", old)]).await?;
    let costs = [
        (
            found(FindingCode::Untraced),
            "without debug_traceCall every contract call is `untraced`: a token that logs nothing can be missed, and a grant covers only payments, token transfers and approvals",
        ),
        (
            is_on_revm && lacks("debug_traceCall", json!([call, "latest", tracer])).await,
            "without debug_traceCall the first simulation of a contract is slower, and its evidence is the same",
        ),
        (
            is_on_revm && lacks("eth_simulateV1", simulation).await,
            "without eth_simulateV1 a call to one of the chain's own precompiles is refused, and so is every Build after a fork that this release lacks",
        ),
        (
            found(FindingCode::UnknownFee),
            "the chain's fee oracle gives no answer, so every step has `unknown_fee` and no grant covers it",
        ),
        (
            lacks_traces,
            "without debug_traceTransaction a smart account's batch cannot be confirmed, and outcomes are read from whole blocks, which leaves a few `unverified`",
        ),
        (
            lacks_traces && lacks("eth_getBlockReceipts", json!([head.hash])).await,
            "without eth_getBlockReceipts an outcome is `unverified` whenever another transaction in its block moves the same balances",
        ),
        (
            old_state.error().is_some_and(|error| error.is_pruned()),
            "it keeps only recent state, so a payment that is mined while Lockgate is stopped may end `unverified`",
        ),
    ];
    Ok(costs.into_iter().filter(|(applies, _)| *applies).map(|(_, cost)| cost.to_owned()).collect())
}
