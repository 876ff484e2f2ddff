//! The tokens that a batch must not take though no step of it moves them: an asset without a bound is not protected.

use std::collections::BTreeSet;

use alloy_primitives::Address;
use lockgate_core::{
    Asset, Chain, Result,
    call::Call,
    evidence::{Bound, Bounded},
    family::Guarded,
};

use super::old_rights::{self, is_allowed};
use crate::{
    abi::interfaces::{Comet, DebtToken, Erc20},
    head::Head,
    limits,
    message::read_state,
    network::Network,
    probe::{Moment, Query, Readings},
};

pub struct Pins {
    pub assets: Vec<Asset>,
    pub may_miss_old_rights: bool,
}

fn tokens(assets: &[(Chain, Asset)], chain: Chain) -> impl Iterator<Item = Address> {
    assets.iter().filter_map(move |asset| match *asset {
        (on, Asset::Token(token)) if on == chain => token.evm(),
        _ => None,
    })
}

/// Those that a grant budgets, that the steps give an allowance in, or that the target of a call is known to be allowed.
pub async fn pinned(
    (network, head): (&Network, &Head),
    wallet: Address,
    guarded: Guarded<'_>,
    (calls, approved): (&[Call<'_>], &[(Chain, Asset)]),
) -> Result<Pins> {
    let chain = network.chain();
    let target = |call: &Call| call.target.evm();
    let old =
        old_rights::find(network, head, wallet, &calls.iter().filter_map(target).collect()).await?;
    let doubtful = BTreeSet::from_iter(
        calls.iter().filter(|call| call.plain_asset.is_none()).filter_map(target),
    );
    let listed = tokens(guarded.listed, chain).take(limits::PROBES / 4 / doubtful.len().max(1));
    let listed = Vec::from_iter(listed);
    let read = |state: &Readings| {
        let mut all =
            BTreeSet::from_iter(tokens(guarded.budgeted, chain).chain(tokens(approved, chain)));
        all.extend(&old.given);
        for target in &doubtful {
            all.extend(listed.iter().filter(|token| is_allowed(state, **token, wallet, *target)));
        }
        // ERC-1155 has no balance for a whole collection.
        all.retain(|token| {
            state.word(&Query::call(*token, &Erc20::balanceOfCall { holder: wallet })).is_some()
        });
        Pins {
            may_miss_old_rights: !old.is_whole
                || !old.given.union(&old.claimed).all(|token| all.contains(token)),
            assets: all.into_iter().map(|token| Asset::Token(token.into())).collect(),
        }
    };
    read_state(network, head.hash, read).await
}

/// Markets tell a debt in different ways. One that leaves out the interest until it is next used gets no bound.
pub async fn with_readable_debts(
    network: &Network,
    head: &Head,
    bounds: Vec<Bound>,
) -> Result<Vec<Bound>> {
    let read = |state: &Readings| {
        let readable = |bound: &Bound| {
            let (Bounded::Debt, Asset::Token(market)) = (bound.value, bound.asset) else {
                return Some(bound.clone());
            };
            let (market, account) = (market.evm()?, bound.account.evm()?);
            let of_comet = Query::call(market, &Comet::borrowBalanceOfCall { account });
            let of_token = Query::glance(
                market,
                &DebtToken::borrowAllowanceCall { owner: account, delegate: account },
            );
            match [of_comet, of_token].map(|query| state.word(&query)) {
                [Some(_), _] => Some(bound.clone()),
                [None, of_token] => {
                    of_token.map(|_| Bound { value: Bounded::Balance, ..bound.clone() })
                }
            }
        };
        bounds.iter().filter_map(readable).collect()
    };
    read_state(network, head.hash, read).await
}
