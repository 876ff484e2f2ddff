//! Transfers and approvals, with amounts as people say them.

use alloy_primitives::Address as EvmAddress;
use lockgate_core::{
    Address, Asset, Error, Quantity, Result, Whole,
    evidence::TokenLabel,
    reference::Reference,
    tools::{Figure, ToolOutput},
};
use serde::Deserialize;
use serde_json::json;
use utoipa::ToSchema;

use super::{Scope, address, no_contract};
use crate::{
    evidence::label,
    head::Freshness,
    message::read_state,
    network::Network,
    probe::{Moment, Readings},
};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Transfer {
    /// The recipient's address.
    to: Address,
    /// In whole tokens, as a string such as "1.5". Not in base units.
    amount: Quantity,
    /// An ERC-20 token's address. Leave it out, or give `native`, for the chain's own coin.
    token: Option<Asset>,
    reference: Option<Reference>,
    /// By default the selected chain, or the server's only one.
    chain_id: Option<Whole>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Approve {
    /// An ERC-20 token's address.
    token: Address,
    /// The address that may then take the tokens.
    spender: Address,
    /// In whole tokens, as a string such as "1.5". It replaces the present allowance, so "0" revokes.
    amount: Quantity,
    /// By default the selected chain, or the server's only one.
    chain_id: Option<Whole>,
}

pub async fn transfer(scope: &Scope<'_>, asked: Transfer) -> Result<ToolOutput> {
    let (to, asset) = (address("to", asked.to)?, asked.token.unwrap_or(Asset::Native));
    let network = scope.network(asked.chain_id)?;
    let label = match asset {
        Asset::Native => network.profile().native_label(),
        Asset::Token(token) => token_label(network, address("token", token)?).await?,
    };
    let amount = label.to_send(&asked.amount).map_err(|cause| Error::invalid("amount", cause))?;
    let mut action = match asset {
        Asset::Native => json!({ "to": asked.to, "value": amount }),
        Asset::Token(token) => json!({
            "to": token,
            "data": { "signature": "transfer(address to,uint256 amount)", "args": [to, amount] },
        }),
    };
    action["chain_id"] = network.id.into();
    action["kind"] = "transfer".into();
    action["description"] = format!("Send {} to {to}", label.show(amount, asset)).into();
    let mut step = json!({ "actions": [action] });
    if let Some(reference) = asked.reference {
        step["references"] = json!([{ "reference": reference, "to": asked.to }]);
    }
    Ok(ToolOutput { value: json!(Figure::new(amount, label)), step: Some(step) })
}

pub async fn approve(scope: &Scope<'_>, asked: Approve) -> Result<ToolOutput> {
    let spender = address("spender", asked.spender)?;
    let network = scope.network(asked.chain_id)?;
    let label = token_label(network, address("token", asked.token)?).await?;
    let amount =
        label.base_units(&asked.amount).map_err(|cause| Error::invalid("amount", cause))?;
    let action = json!({
        "to": asked.token,
        "data": { "signature": "approve(address spender,uint256 amount)", "args": [spender, amount] },
        "chain_id": network.id,
        "kind": "approve",
        "description": format!("Let {spender} spend {}", label.show(amount, Asset::Token(asked.token))),
    });
    Ok(ToolOutput {
        value: json!(Figure::new(amount, label)),
        step: Some(json!({ "actions": [action] })),
    })
}

async fn token_label(network: &Network, token: EvmAddress) -> Result<TokenLabel> {
    let head = network.head(Freshness::Now).await?;
    let read =
        |state: &Readings| Some(label::read(state, token)).filter(|_| !state.has_no_code(token));
    let label = read_state(network, head.hash, read).await?;
    let label = label.ok_or_else(|| no_contract("token", token, network))?;
    let cause =
        "gives no decimals, so the amount cannot be converted; use evm_stage_tx with base units";
    Some(label)
        .filter(|label| label.decimals.is_some())
        .ok_or_else(|| Error::invalid("token", cause))
}
