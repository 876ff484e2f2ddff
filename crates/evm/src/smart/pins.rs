//! The tokens that a batch must not take though no step of it moves them: an asset without a bound is not protected.

use std::collections::{BTreeSet, HashMap};

use alloy_primitives::{Address, B256, U64};
use alloy_sol_types::SolEvent;
use lockgate_core::{
    Asset, Chain, Result,
    call::PERMIT2,
    evidence::{Bound, Bounded},
    family::Guarded,
};
use lockgate_rpc::Call;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::json;

use crate::{
    abi::interfaces::{Comet, DebtToken, Erc20, Permit2},
    head::Head,
    limits,
    message::read_state,
    network::Network,
    probe::{Moment, Query, Readings},
};

/// What is searched on a node that refuses to search all blocks.
const RECENT_BLOCKS: u64 = 2_000;
/// The newest that one search looks into.
const APPROVALS: usize = 32;
const KEPT_SEARCHES: usize = 4_096;

/// For a wallet and a spender, the tokens with an approval in the logs, and the block to search from next.
#[derive(Default)]
pub struct Approvals(Mutex<HashMap<(Address, Address), (BTreeSet<Address>, u64)>>);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Logged {
    address: Address,
    transaction_hash: B256,
}

#[derive(Deserialize)]
struct Parties {
    from: Option<Address>,
    to: Option<Address>,
}

fn tokens(assets: &[(Chain, Asset)], chain: Chain) -> impl Iterator<Item = Address> {
    assets.iter().filter_map(move |asset| match *asset {
        (on, Asset::Token(token)) if on == chain => token.evm(),
        _ => None,
    })
}

/// Those that a grant budgets, that the steps give an allowance in, or that one of their `targets` is known to be allowed.
pub async fn pinned(
    (network, head): (&Network, &Head),
    wallet: Address,
    guarded: Guarded<'_>,
    (targets, approved): (&BTreeSet<Address>, &[(Chain, Asset)]),
) -> Result<Vec<Asset>> {
    let chain = network.chain();
    let searches = targets.iter().map(|target| logged(network, head, wallet, *target));
    let logged = futures::future::join_all(searches).await;
    let listed = tokens(guarded.listed, chain).take(limits::PROBES / 4 / targets.len().max(1));
    let listed = Vec::from_iter(listed);
    let read = |state: &Readings| {
        let is_allowed = |token: &Address, spender: Address| {
            let (owner, token) = (wallet, *token);
            let direct = Query::glance(token, &Erc20::allowanceCall { owner, spender });
            let relayed = Query::glance(PERMIT2, &Permit2::allowanceCall { owner, token, spender });
            [direct, relayed]
                .map(|query| state.word(&query))
                .iter()
                .flatten()
                .any(|one| !one.is_zero())
        };
        let mut all =
            BTreeSet::from_iter(tokens(guarded.budgeted, chain).chain(tokens(approved, chain)));
        for (target, logged) in targets.iter().zip(&logged) {
            all.extend(logged.iter().chain(&listed).filter(|token| is_allowed(token, *target)));
        }
        all.retain(|token| {
            state.word(&Query::call(*token, &Erc20::balanceOfCall { holder: wallet })).is_some()
        });
        all.into_iter().map(|token| Asset::Token(token.into())).collect()
    };
    read_state(network, head.hash, read).await
}

/// As far as the node will search. Any contract can log an approval, and one that got pinned could then fail every
/// batch. So only those count that were logged in a transaction from the wallet, or to it.
async fn logged(
    network: &Network,
    head: &Head,
    wallet: Address,
    spender: Address,
) -> BTreeSet<Address> {
    let (rpc, searches) = (&network.rpc, &network.smart.approvals.0);
    let (mut known, from) = searches.lock().get(&(wallet, spender)).cloned().unwrap_or_default();
    let search = async |from: u64| {
        let topics = [Erc20::Approval::SIGNATURE_HASH, wallet.into_word(), spender.into_word()];
        let filter = json!({ "fromBlock": U64::from(from.min(head.number)), "toBlock": U64::from(head.number), "topics": topics });
        rpc.attempt(Call::new("eth_getLogs", json!([filter]))).await?.read::<Vec<Logged>>().ok()
    };
    let recent = from.max(head.number.saturating_sub(RECENT_BLOCKS));
    let found = match search(from).await {
        None if recent > from => search(recent).await,
        found => found,
    };
    let Some(mut found) = found else { return known };
    let mut seen = known.clone();
    found.reverse();
    found.retain(|log| seen.insert(log.address));
    found.truncate(APPROVALS);
    let ask = |log: &Logged| Call::new("eth_getTransactionByHash", json!([log.transaction_hash]));
    let Ok(replies) = rpc.batch(&Vec::from_iter(found.iter().map(ask))).await else { return known };
    for (log, reply) in found.iter().zip(replies) {
        let is_own =
            reply.read().is_ok_and(|Parties { from, to }| [from, to].contains(&Some(wallet)));
        known.extend(is_own.then_some(log.address));
    }
    let mut searches = searches.lock();
    if searches.len() >= KEPT_SEARCHES {
        searches.clear();
    }
    searches.insert((wallet, spender), (known.clone(), head.number));
    known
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
