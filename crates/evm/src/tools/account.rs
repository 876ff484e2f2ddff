//! Reads of a chain's head and of one account.

use alloy_primitives::{Address as EvmAddress, Bytes, U64, U256};
use lockgate_core::{Address, Amount, Result, Whole, tools::Figure};
use lockgate_rpc::Call;
use serde::Deserialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::Scope;
use crate::{head::Freshness, network::Network};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct OnChain {
    /// By default the selected chain, or the server's only one.
    chain_id: Option<Whole>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Account {
    /// By default the wallet.
    address: Option<Address>,
    /// By default the selected chain, or the server's only one.
    chain_id: Option<Whole>,
}

/// It is how a caller learns what there is to choose from, so it needs neither a wallet nor a chain.
pub async fn context(scope: &Scope<'_>, on: OnChain) -> Result<Value> {
    let is_undecided = on.chain_id.is_none() && scope.network(None).is_err();
    let mut value =
        if is_undecided { json!({ "chain_id": null }) } else { sync(scope, on).await? };
    value["time"] = crate::head::unix_time().into();
    value["wallet"] = json!(scope.context.wallet_if_any()?);
    value["chains"] = scope.evm.networks.keys().copied().collect();
    Ok(value)
}

pub async fn sync(scope: &Scope<'_>, on: OnChain) -> Result<Value> {
    let network = scope.network(on.chain_id)?;
    let head = network.head(Freshness::Now).await?;
    Ok(json!({
        "chain_id": network.id,
        "native_symbol": network.profile().native_symbol,
        "block_number": head.number,
        "block_hash": head.hash,
        "next_base_fee": head.next.base_fee.map(Amount::from),
        "priority_fee": head.next.tip.to_string(),
    }))
}

pub async fn info(scope: &Scope<'_>, account: Account) -> Result<Value> {
    let address = scope.or_wallet("address", account.address)?;
    let network = scope.network(account.chain_id)?;
    let head = network.head(Freshness::Now).await?;
    let calls = ["eth_getBalance", "eth_getTransactionCount", "eth_getCode"]
        .map(|method| Call::new(method, json!([address, { "blockHash": head.hash }])));
    let [balance, nonce, code] = network.rpc.each(calls).await?;
    let code: Bytes = code.read()?;
    let delegate = delegate(&code);
    Ok(json!({
        "chain_id": network.id,
        "block_number": head.number,
        "address": Address::Evm(address),
        "balance": native(network, balance.read()?),
        "nonce": nonce.read::<U64>()?.to::<u64>(),
        "is_contract": !code.is_empty() && delegate.is_none(),
        "delegate": delegate.map(Address::Evm),
    }))
}

pub async fn balance(scope: &Scope<'_>, account: Account) -> Result<Value> {
    let address = scope.or_wallet("address", account.address)?;
    let network = scope.network(account.chain_id)?;
    let balance = network.rpc.call("eth_getBalance", json!([address, "latest"])).await?;
    Ok(json!({
        "chain_id": network.id,
        "address": Address::Evm(address),
        "balance": native(network, balance),
    }))
}

fn native(network: &Network, wei: U256) -> Figure {
    Figure::new(Amount(wei), network.profile().native_label())
}

/// The contract whose code an account runs under EIP-7702.
pub fn delegate(code: &[u8]) -> Option<EvmAddress> {
    code.strip_prefix(b"\xef\x01\x00")?.try_into().ok()
}
