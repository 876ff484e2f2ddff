//! Prices from Chainlink's feeds.

use alloy_primitives::{Address, B256, U256};
use alloy_sol_types::SolCall;
use lockgate_core::{
    Amount, Code, Result, Timestamp,
    evidence::ChainReport,
    price::{Feed, Quote, Quotes, Usd},
    text,
};

use crate::{
    abi::interfaces::{Aggregator, Erc20},
    head::Freshness,
    message::read_state,
    network::Network,
    probe::{Moment, Query},
};

/// Of the state before any step, so that no Build can move a price that it is judged by.
pub async fn quotes(network: &Network, at: Option<&ChainReport>, feeds: &[Feed]) -> Result<Quotes> {
    let head = network.head(if at.is_some() { Freshness::Recent } else { Freshness::Now }).await?;
    let block = at.map_or(Some(head.hash), |at| at.block_hash.as_ref()?.parse::<B256>().ok());
    let block = block.ok_or_else(|| Code::Internal.because("a simulation names no block"))?;
    let feeds =
        feeds.iter().map(|feed| crate::evm_address(feed.address)).collect::<Result<Vec<_>>>()?;
    let of_feeds =
        read_state(network, block, |state| feeds.iter().map(|feed| quote(state, *feed)).collect());
    Ok(Quotes { of_feeds: of_feeds.await?, chain_time: Timestamp(head.timestamp) })
}

/// Each cause follows "its feed".
fn quote(state: &dyn Moment, feed: Address) -> Result<Quote, String> {
    let round = state.bytes(&Query::call(feed, &Aggregator::latestRoundDataCall {}));
    let decimals = state.word(&Query::glance(feed, &Erc20::decimalsCall {}));
    let pair = state.bytes(&Query::glance(feed, &Aggregator::descriptionCall {}));

    let round = round.and_then(|round| {
        Aggregator::latestRoundDataCall::abi_decode_returns_validate(&round).ok()
    });
    let decimals = decimals.and_then(|decimals| u8::try_from(decimals).ok());
    let (round, decimals) =
        round.zip(decimals).ok_or("does not answer as a Chainlink feed does")?;
    // Many tokens have a feed in ETH too, and it is an easy one to copy by mistake.
    let pair = pair.and_then(|pair| Aggregator::descriptionCall::abi_decode_returns(&pair).ok());
    if let Some(pair) = pair.filter(|pair| is_in_another_unit(pair)) {
        return Err(format!("is {}, and not in dollars", text::quoted(&pair)));
    }
    if round.updatedAt.is_zero() || round.answeredInRound < round.roundId {
        return Err("has not completed its latest round".into());
    }
    let digits = U256::try_from(round.answer).ok();
    let usd = digits.and_then(|digits| Usd::scaled(Amount(digits), -i32::from(decimals)));
    let usd = usd.ok_or_else(|| format!("answers {}, which is no price", round.answer))?;
    Ok(Quote { usd, updated_at: Timestamp(round.updatedAt.saturating_to()) })
}

/// A description such as `USDC / ETH`. One that names no pair says nothing.
fn is_in_another_unit(description: &str) -> bool {
    let Some((_, rest)) = description.rsplit_once('/') else { return false };
    let unit = rest.split_whitespace().next().unwrap_or_default();
    unit != "USD" && unit.chars().all(|c| c.is_ascii_alphanumeric())
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_pair_in_something_else_is_refused() {
        for (description, is_refused) in [
            ("ETH / USD", false),
            ("CBETH/USD", false),
            ("Calculated stETH / USD", false),
            ("v0.8/tests/MockV3Aggregator.sol", false),
            ("USDC / ETH", true),
            ("wstETH/stETH Exchange Rate", true),
            ("USD / JPY", true),
        ] {
            assert_eq!(super::is_in_another_unit(description), is_refused, "{description}");
        }
    }
}
