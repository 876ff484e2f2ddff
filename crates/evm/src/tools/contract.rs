//! `evm_get_contract`: an ABI as signatures, and what a proxy points to.

use alloy_json_abi::JsonAbi;
use alloy_primitives::{Address as EvmAddress, B256, Bytes, U256, hex};
use lockgate_core::{Address, Result, Whole, arguments::Flag, limits::TEXT_BYTES, text};
use lockgate_rpc::Call;
use serde::Deserialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::{Scope, account, address, no_contract};
use crate::{
    abi::interfaces::{Governed, Safe},
    evidence::PROXY_SLOTS,
    head::Freshness,
    limits::RETURN_BYTES,
    message::read_state,
    network::Network,
    probe::{Moment, Query, as_address},
};

/// What stands before and after the target in an EIP-1167 clone.
const CLONE: (&[u8], &[u8]) =
    (&hex!("363d3d373d3d3d363d73"), &hex!("5af43d82803e903d91602b57fd5bf3"));

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Contract {
    /// The contract.
    address: Address,
    /// By default the selected chain, or the server's only one.
    chain_id: Option<Whole>,
    /// `abi` by default; `summary` leaves the ABI out.
    mode: Option<Mode>,
    /// For a proxy, give its implementation's ABI in place of its own. Calls still go to the proxy.
    auto_resolve_proxy: Option<Flag>,
    /// Only the functions, errors and events whose name contains this.
    function: Option<String>,
}

#[derive(PartialEq, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum Mode {
    Abi,
    Summary,
}

pub async fn describe(scope: &Scope<'_>, asked: Contract) -> Result<Value> {
    let contract = address("address", asked.address)?;
    let network = scope.network(asked.chain_id)?;
    let head = network.head(Freshness::Now).await?;
    let code: Bytes =
        network.rpc.call("eth_getCode", json!([contract, { "blockHash": head.hash }])).await?;
    if code.is_empty() {
        return Err(no_contract("address", contract, network));
    }
    let implementation = implementation(network, head.hash, contract, &code).await?;
    let mut value = json!({
        "chain_id": network.id,
        "address": asked.address,
        "code_bytes": code.len(),
        "implementation": implementation.map(Address::Evm),
    });
    if asked.mode == Some(Mode::Summary) {
        return Ok(value);
    }
    let described =
        implementation.filter(|_| asked.auto_resolve_proxy == Some(Flag(true))).unwrap_or(contract);
    value["abi_of"] = json!(Address::Evm(described));
    match network.abis.find(described).await? {
        Some(abi) => {
            let (lines, truncated) = lines(&abi.items, &asked.function.unwrap_or_default());
            value["name"] = json!(abi.name);
            value["abi_source"] = abi.source.into();
            value["abi"] = lines.into();
            value["truncated"] = truncated.into();
        }
        None => {
            value["abi"] = Value::Null;
            value["note"] = network.abis.explain_absence(described).into();
        }
    }
    Ok(value)
}

/// One hop. Slots and answers are the contract's own word, so nothing is decided from this.
async fn implementation(
    network: &Network,
    block: B256,
    proxy: EvmAddress,
    code: &[u8],
) -> Result<Option<EvmAddress>> {
    let cloned = || code.strip_prefix(CLONE.0)?.strip_suffix(CLONE.1)?.try_into().ok();
    if let Some(target) = account::delegate(code).or_else(cloned) {
        return Ok(Some(target));
    }
    let calls = PROXY_SLOTS.map(|(slot, _)| {
        Call::new("eth_getStorageAt", json!([proxy, slot, { "blockHash": block }]))
    });
    let mut query = Query::glance(proxy, &Safe::masterCopyCall {});
    for ((_, role), reply) in PROXY_SLOTS.iter().zip(network.rpc.each(calls).await?) {
        match (*role, as_address(reply.read::<U256>()?).filter(|held| !held.is_zero())) {
            ("implementation", Some(target)) => return Ok(Some(target)),
            ("beacon", Some(beacon)) => {
                query = Query::glance(beacon, &Governed::implementationCall {})
            }
            _ => {}
        }
    }
    let target = read_state(network, block, |state| state.address(&query)).await?;
    Ok(target.filter(|target| !target.is_zero()))
}

/// The signatures that fit in an answer, and whether any were left out.
fn lines(abi: &JsonAbi, wanted: &str) -> (Vec<String>, bool) {
    let wanted = wanted.trim().to_lowercase();
    let functions = abi.functions().map(|item| (&item.name, item.full_signature()));
    let errors = abi.errors().map(|item| (&item.name, format!("error {}", item.signature())));
    let events = abi.events().map(|item| (&item.name, item.full_signature()));
    let mut size = 0;
    let lines = (functions.chain(errors).chain(events))
        .filter(|(name, _)| name.to_lowercase().contains(&wanted))
        .map(|(_, line)| text::inert(&line, TEXT_BYTES))
        .take_while(|line| {
            size += line.len();
            size <= RETURN_BYTES
        })
        .collect();
    (lines, size > RETURN_BYTES)
}
