//! The tokens and collections that a wallet let someone take at an earlier time, as far as the node's logs tell.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use alloy_primitives::{Address, B256, Bytes, Log, U64, U256};
use alloy_sol_types::SolEvent;
use lockgate_core::{Result, call::PERMIT2};
use lockgate_rpc::Call;
use memchr::memmem;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::json;

use super::operation::ENTRY_POINT;
use crate::{
    abi::interfaces::{EntryPoint, Erc20, Erc721, Permit2, Safe},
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
    spender: Address,
    /// Where it is for one NFT.
    id: Option<U256>,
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
struct Sent {
    from: Address,
    to: Option<Address>,
    input: Bytes,
}

#[derive(Deserialize)]
struct Receipt {
    logs: Vec<Log>,
}

impl Approval {
    /// The wallet ran the call that logged it, and named both the token and the spender there.
    fn is_given_in(&self, sent: &Sent, logs: &[Log], wallet: Address) -> bool {
        let names =
            |one: Address| sent.to == Some(one) || memmem::find(&sent.input, &one[..]).is_some();
        let is_executed = |log: &Log| {
            let events = [
                Safe::ExecutionSuccess::SIGNATURE_HASH,
                Safe::ExecutionFromModuleSuccess::SIGNATURE_HASH,
            ];
            log.address == wallet
                && log.topics().first().is_some_and(|event| events.contains(event))
        };
        // An operation's logs end with its event. Those before `BeforeExecution` are of all validations.
        let from_it_on = logs.iter().skip_while(|log| {
            log.address != self.token
                || log.topics().get(1..3)
                    != Some(&[wallet, self.spender].map(|one| one.into_word()))
        });
        let ends = [
            EntryPoint::UserOperationEvent::SIGNATURE_HASH,
            EntryPoint::BeforeExecution::SIGNATURE_HASH,
        ];
        let end = from_it_on
            .filter(|log| log.address == ENTRY_POINT)
            .find(|log| log.topics().first().is_some_and(|event| ends.contains(event)));
        let is_run = sent.from == wallet
            || sent.to == Some(wallet) && logs.iter().any(is_executed)
            || end.is_some_and(|log| log.topics().get(2) == Some(&wallet.into_word()));
        is_run && names(self.token) && names(self.spender)
    }

    fn lets(&self, state: &Readings, wallet: Address, taker: Address) -> bool {
        match self.id {
            None => is_allowed(state, self.token, wallet, taker),
            Some(id) => {
                let approved =
                    state.word(&Query::glance(self.token, &Erc721::getApprovedCall { id }));
                approved == Some(taker.into_word().into())
            }
        }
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
            takers.clone().into_iter().map(move |taker| (*named, at, *one, *taker))
        })
    });
    let places = Vec::from_iter(places.take(APPROVALS + 1));
    let standing = |state: &Readings| {
        let allowed = places.iter().filter(|(.., one, taker)| one.lets(state, wallet, *taker));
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
    logs.retain(|one| one.log.data.data[..] != [0; 32]);
    for (spender, search) in searches {
        match start(search) {
            wanted if wanted < from => search.refused_at = Some(head.number),
            0 => search.refused_at = None,
            _ => {}
        }
        search.next_block = head.number;
        for one in logs.iter().filter(|one| one.log.topics().get(2) == Some(&spender.into_word())) {
            let (token, transaction) = (one.log.address, one.transaction_hash);
            let id = one.log.topics().get(3).map(|id| U256::from_be_bytes(id.0));
            let is_new = |known: &Approval| (known.token, known.id) != (token, id);
            if search.approvals.len() < APPROVALS && search.approvals.iter().all(is_new) {
                search.approvals.push(Approval {
                    token,
                    spender: *spender,
                    id,
                    transaction,
                    is_own: None,
                });
            }
        }
    }
    true
}

async fn trace_origins(network: &Network, wallet: Address, approvals: &mut [&mut Approval]) {
    let open =
        Vec::from_iter(approvals.iter_mut().filter(|one| one.is_own.is_none()).take(RECEIPTS));
    let ask = |one: &&mut &mut Approval| {
        ["eth_getTransactionByHash", "eth_getTransactionReceipt"]
            .map(|method| Call::new(method, json!([one.transaction])))
    };
    let replies =
        network.rpc.batch(&Vec::from_iter(open.iter().flat_map(ask))).await.unwrap_or_default();
    for (approval, [sent, receipt]) in open.into_iter().zip(replies.as_chunks().0) {
        let read = sent.read::<Sent>().ok().zip(receipt.read::<Receipt>().ok());
        approval.is_own =
            read.map(|(sent, receipt)| approval.is_given_in(&sent, &receipt.logs, wallet));
    }
}
