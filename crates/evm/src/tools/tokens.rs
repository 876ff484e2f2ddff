//! Reads of ERC-20 balances.

use alloy_primitives::{Address as EvmAddress, B256};
use lockgate_core::{Address, Amount, Code, Error, Result, Whole, arguments, json, tools::Figure};
use serde::Deserialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::{Scope, address};
use crate::{
    abi::interfaces::Erc20,
    evidence::label,
    head::Freshness,
    limits,
    message::read_state,
    network::Network,
    probe::{Moment, Query, Readings},
};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct One {
    /// The token's contract.
    token_address: Address,
    /// By default the wallet.
    holder_address: Option<Address>,
    /// By default the selected chain, or the server's only one.
    chain_id: Option<Whole>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Several {
    /// The tokens' contracts.
    #[serde(default, deserialize_with = "arguments::list")]
    #[schema(value_type = Vec<String>, required = true)]
    tokens: Vec<Value>,
    /// By default the wallet.
    address: Option<Address>,
    /// By default the selected chain, or the server's only one.
    chain_id: Option<Whole>,
}

pub async fn one(scope: &Scope<'_>, asked: One) -> Result<Value> {
    let token = address("token_address", asked.token_address)?;
    let holder = scope.or_wallet("holder_address", asked.holder_address)?;
    let network = scope.network(asked.chain_id)?;
    let head = network.head(Freshness::Now).await?;
    let balance = read_state(network, head.hash, |state| balance(state, token, holder)).await?;
    Ok(json!({
        "chain_id": network.id,
        "block_number": head.number,
        "token_address": asked.token_address,
        "holder_address": Address::Evm(holder),
        "balance": balance.map_err(|cause| {
            Error::invalid("token_address", format!("{token} {cause} on {}", network.chain()))
        })?,
    }))
}

pub async fn several(scope: &Scope<'_>, asked: Several) -> Result<Value> {
    let tokens = match (asked.tokens.len(), limits::HOLDINGS) {
        (0, _) => {
            let cause = "is required: a node cannot list the tokens that an address holds, so give their addresses";
            return Err(Error::invalid("tokens", cause));
        }
        (count, limit) if count > limit => {
            return Err(Code::TooLarge.at("tokens", format!("has {count}; the limit is {limit}")));
        }
        _ => asked.tokens.iter().enumerate().map(|(index, token)| {
            let field = format!("tokens[{index}]");
            address(&field, json::read_at(&field, token)?)
        }),
    };
    let tokens: Vec<_> = tokens.collect::<Result<_>>()?;
    let holder = scope.or_wallet("address", asked.address)?;
    let network = scope.network(asked.chain_id)?;
    let head = network.head(Freshness::Now).await?;
    Ok(json!({
        "chain_id": network.id,
        "block_number": head.number,
        "address": Address::Evm(holder),
        "holdings": holdings(network, head.hash, &tokens, holder).await?,
    }))
}

/// One address that is no token does not spoil the others, and never reads as a balance of zero.
async fn holdings(
    network: &Network,
    block: B256,
    tokens: &[EvmAddress],
    holder: EvmAddress,
) -> Result<Vec<Value>> {
    let entry = |state: &Readings, token: EvmAddress| match balance(state, token, holder) {
        Ok(balance) => json!({ "token_address": Address::Evm(token), "balance": balance }),
        Err(cause) => {
            json!({ "token_address": Address::Evm(token), "error": format!("it {cause}") })
        }
    };
    read_state(network, block, |state| tokens.iter().map(|token| entry(state, *token)).collect())
        .await
}

fn balance(
    state: &Readings,
    token: EvmAddress,
    holder: EvmAddress,
) -> Result<Figure, &'static str> {
    let label = label::read(state, token);
    let amount = state.word(&Query::call(token, &Erc20::balanceOfCall { holder }));
    match (state.has_no_code(token), amount) {
        (true, _) => Err("is no contract"),
        (false, None) => Err("does not answer balanceOf"),
        (false, Some(amount)) => Ok(Figure::new(Amount(amount), label)),
    }
}
