//! The tokens and collections that a wallet let someone take at an earlier time, as far as the node's logs tell.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use alloy_primitives::{Address, B256, Log, U64};
use alloy_sol_types::SolEvent;
use lockgate_core::{Result, call::PERMIT2};
use lockgate_rpc::Call;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::json;

use super::operation::ENTRY_POINT;
use crate::{
    abi::interfaces::{EntryPoint, Erc20, Erc721, Permit2},
    head::Head,
    message::read_state,
    network::Network,
    probe::{Moment, Query, Readings},
};

/// What is searched on a node that refuses to search all blocks, and how long it is then not asked again.
const RECENT_BLOCKS: u64 = 2_000;
const REORGANISED_BLOCKS: u64 = 128;
/// The oldest approvals that are kept for one spender, and looked into for one batch.
const APPROVALS: usize = 256;
const RECEIPTS: usize = 32;
const KEPT_SEARCHES: usize = 4_096;

/// For each wallet and spender.
#[derive(Default)]
pub struct Searches(Mutex<HashMap<(Address, Address), Search>>);

#[derive(Clone, Default)]
struct Search {
    /// Each token's first approval, since later ones may be logged as the spender uses it.
    approvals: Vec<Approval>,
    next_block: u64,
    /// The head at which the node last left blocks unsearched.
    refused_at: Option<u64>,
}

#[derive(Clone, Copy)]
struct Approval {
    token: Address,
    transaction: B256,
    is_own: Option<bool>,
}

/// Rights that still stand.
#[derive(Default)]
pub struct OldRights {
    /// In a transaction of the wallet's own.
    pub given: BTreeSet<Address>,
    /// Any contract can log an approval, and one that got a bound could then fail every batch.
    pub claimed: BTreeSet<Address>,
    /// Nothing was left unsearched.
    pub is_whole: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Logged {
    transaction_hash: B256,
    #[serde(flatten)]
    log: Log,
}

#[derive(Deserialize)]
struct Receipt {
    from: Option<Address>,
    logs: Vec<Log>,
}

impl Receipt {
    /// The wallet sent it, or ran in it as a Safe or as the sender of a user operation.
    fn is_of(&self, wallet: Address) -> bool {
        let is_operation = |log: &Log| {
            log.address == ENTRY_POINT
                && EntryPoint::UserOperationEvent::decode_log(log)
                    .is_ok_and(|it| it.sender == wallet)
        };
        self.from == Some(wallet)
            || self.logs.iter().any(|log| log.address == wallet || is_operation(log))
    }
}

pub fn is_allowed(state: &Readings, token: Address, owner: Address, spender: Address) -> bool {
    let direct = Query::glance(token, &Erc20::allowanceCall { owner, spender });
    let relayed = Query::glance(PERMIT2, &Permit2::allowanceCall { owner, token, spender });
    let for_all = Query::glance(token, &Erc721::isApprovedForAllCall { owner, operator: spender });
    [direct, relayed, for_all]
        .map(|query| state.word(&query))
        .iter()
        .flatten()
        .any(|one| !one.is_zero())
}

pub async fn find(
    network: &Network,
    head: &Head,
    wallet: Address,
    spenders: &BTreeSet<Address>,
) -> Result<OldRights> {
    let kept = &network.smart.searches.0;
    let known = |spender: &Address| {
        (*spender, kept.lock().get(&(wallet, *spender)).cloned().unwrap_or_default())
    };
    // Whoever Permit2 allows can take only what Permit2 itself may.
    let mut searches = BTreeMap::from_iter(spenders.iter().chain([&PERMIT2]).map(known));
    let is_current = bring_up_to_date(network, head, wallet, &mut searches).await;

    let places = searches.iter().flat_map(|(named, search)| {
        let takers =
            Vec::from_iter(spenders.iter().filter(|one| named == &PERMIT2 || *one == named));
        let approvals = search.approvals.iter().enumerate();
        approvals.flat_map(move |(at, one)| {
            takers.clone().into_iter().map(move |taker| (*named, at, one.token, *taker))
        })
    });
    let places = Vec::from_iter(places.take(APPROVALS + 1));
    let standing = |state: &Readings| {
        let allowed =
            places.iter().filter(|(.., token, taker)| is_allowed(state, *token, wallet, *taker));
        BTreeSet::from_iter(allowed.map(|(named, at, ..)| (*named, *at)))
    };
    let standing = read_state(network, head.hash, standing).await?;

    let mut approvals = Vec::from_iter(searches.iter_mut().flat_map(|(named, search)| {
        let (standing, approvals) = (&standing, search.approvals.iter_mut().enumerate());
        approvals.filter(move |(at, _)| standing.contains(&(*named, *at))).map(|(_, one)| one)
    }));
    trace_origins(network, wallet, &mut approvals).await;
    let tokens = |is_given: bool| {
        approvals
            .iter()
            .filter(|one| (one.is_own == Some(true)) == is_given)
            .map(|one| one.token)
            .collect()
    };
    let (given, claimed) = (tokens(true), tokens(false));
    let is_whole = is_current
        && places.len() < APPROVALS
        && searches.values().all(|search| search.refused_at.is_none());

    let mut kept = kept.lock();
    if kept.len() >= KEPT_SEARCHES {
        kept.clear();
    }
    kept.extend(searches.into_iter().map(|(spender, search)| ((wallet, spender), search)));
    Ok(OldRights { given, claimed, is_whole })
}

/// With one search for all spenders, or two. `false` if the node will not search at all.
async fn bring_up_to_date(
    network: &Network,
    head: &Head,
    wallet: Address,
    searches: &mut BTreeMap<Address, Search>,
) -> bool {
    let start = |search: &Search| match search.refused_at {
        Some(at) if head.number > at + RECENT_BLOCKS => 0,
        _ => search.next_block.min(head.number).saturating_sub(REORGANISED_BLOCKS),
    };
    let events = [Erc20::Approval::SIGNATURE_HASH, Erc721::ApprovalForAll::SIGNATURE_HASH];
    let topics = json!([
        events,
        wallet.into_word(),
        Vec::from_iter(searches.keys().map(Address::into_word))
    ]);
    let ask = async |from: u64| {
        let filter = json!({ "fromBlock": U64::from(from), "toBlock": U64::from(head.number), "topics": topics });
        let reply = network.rpc.attempt(Call::new("eth_getLogs", json!([filter]))).await?;
        Some((from, reply.read::<Vec<Logged>>().ok()?))
    };
    let wanted = searches.values().map(start).min().unwrap_or_default();
    let recent = head.number.saturating_sub(RECENT_BLOCKS);
    let found = match ask(wanted).await {
        None if recent > wanted => ask(recent).await,
        found => found,
    };
    let Some((from, mut logs)) = found else { return false };
    // A spender can have a token log an approval of nothing, ahead of the wallet's own.
    logs.retain(|one| one.log.data.data.iter().any(|byte| *byte != 0));
    for (spender, search) in searches {
        match start(search) {
            wanted if wanted < from => search.refused_at = Some(head.number),
            0 => search.refused_at = None,
            _ => {}
        }
        search.next_block = head.number;
        for one in logs.iter().filter(|one| one.log.topics().get(2) == Some(&spender.into_word())) {
            let (token, transaction) = (one.log.address, one.transaction_hash);
            let is_new = |known: &Approval| known.token != token;
            if search.approvals.len() < APPROVALS && search.approvals.iter().all(is_new) {
                search.approvals.push(Approval { token, transaction, is_own: None });
            }
        }
    }
    true
}

async fn trace_origins(network: &Network, wallet: Address, approvals: &mut [&mut Approval]) {
    let open =
        Vec::from_iter(approvals.iter_mut().filter(|one| one.is_own.is_none()).take(RECEIPTS));
    let asked =
        open.iter().map(|one| Call::new("eth_getTransactionReceipt", json!([one.transaction])));
    let replies = network.rpc.batch(&Vec::from_iter(asked)).await.unwrap_or_default();
    for (approval, reply) in open.into_iter().zip(replies) {
        approval.is_own = reply.read::<Receipt>().ok().map(|receipt| receipt.is_of(wallet));
    }
}
