//! What the chain shows for a user operation or a Safe's proposal. Someone else puts it in a transaction, so it is found
//! by the event that its contract logs as it uses the nonce. A transaction that succeeds may hold one that failed.

use std::collections::HashMap;

use alloy_primitives::{Address, B256, Log, U64, U256, aliases::U192};
use alloy_sol_types::SolEvent;
use async_trait::async_trait;
use lockgate_core::{
    Amount, Code, Result,
    action::{Baseline, Cancellation, Inclusion, Leg, MeasuredBlock, Seen, Sighting, Taker},
    build::Payload,
    family::{Observer, Watch},
    submission::Place,
};
use lockgate_rpc::Call;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Receipt,
    finality::{Judge, Standing},
    outcome,
};
use crate::{
    abi::interfaces::{EntryPoint, Safe},
    evm_address,
    head::Freshness,
    message,
    network::Network,
    smart::{
        operation::{self, ENTRY_POINT, Operations},
        proposal::{self, Proposals},
        safe::{self, nonceCall},
    },
};

/// A reorganisation may put it into a block below the head that was read before it was signed.
const REORGANISED_BLOCKS: u64 = 128;
/// Some free plans search 10 blocks at once, and few plans more than this.
const FIRST_SPAN: u64 = 8;
const WIDEST_SPAN: u64 = 2_000;
const SPANS_A_LOOK: usize = 24;
const KEPT_SCANS: usize = 1_024;

/// The contract that numbers a wallet's documents.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Book {
    EntryPoint,
    Safe,
}

/// For each document, how far back its search has come. Losing one only starts it over.
#[derive(Default)]
pub struct Scans(Mutex<HashMap<(Book, Address, u64), Scan>>);

#[derive(Clone, Copy)]
struct Scan {
    /// The highest block that has not been searched.
    top: u64,
    /// How many later uses of the nonce there are still to pass. A Safe's events do not name theirs.
    later: u64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Logged {
    transaction_hash: B256,
    block_hash: B256,
    #[serde(flatten)]
    log: Log,
}

/// One use of a nonce.
#[derive(PartialEq)]
struct Used {
    by: B256,
    has_succeeded: bool,
    /// What it cost the wallet.
    fee: U256,
    gas: Option<U256>,
}

struct Lookout<'a> {
    network: &'a Network,
    book: Book,
    watch: Watch<'a>,
    wallet: Address,
    leg: &'a Leg,
    place: Place,
    finality: Judge<'a>,
}

macro_rules! observed_in {
    ($kind:ty, $book:expr) => {
        #[async_trait]
        impl Observer for $kind {
            async fn baseline(&self, _: lockgate_core::Address, _: bool) -> Result<Baseline> {
                let block = self.network.head(Freshness::Recent).await?.number;
                Ok(Baseline { block, ..Baseline::default() })
            }

            async fn observe(&self, watch: Watch<'_>) -> Result<Vec<Sighting>> {
                observe(self.network, $book, watch).await
            }

            async fn measure(
                &self,
                watch: Watch<'_>,
                known: &[MeasuredBlock],
                is_ending: bool,
            ) -> Result<Vec<MeasuredBlock>> {
                outcome::measure(self.network, watch, known, is_ending).await
            }
        }
    };
}
observed_in!(Operations<'_>, Book::EntryPoint);
observed_in!(Proposals<'_>, Book::Safe);

async fn observe(network: &Network, book: Book, watch: Watch<'_>) -> Result<Vec<Sighting>> {
    let Some((leg, place)) = watch.legs.first().and_then(|leg| Some((leg, leg.place()?))) else {
        return Ok(vec![]);
    };
    let (wallet, finality) = (evm_address(watch.wallet)?, Judge::new(network).await?);
    let lookout = Lookout { network, book, watch, wallet, leg, place, finality };
    let sightings = match lookout.still_mined().await? {
        Some(sightings) => sightings,
        None => lookout.look().await?,
    };
    Ok(super::for_every_leg(&sightings, watch))
}

impl Lookout<'_> {
    /// The sightings again, if their block stands.
    async fn still_mined(&self) -> Result<Option<Vec<Sighting>>> {
        let mut sightings = self.leg.sightings.clone();
        let mined = sightings.iter_mut().find_map(|sighting| match &mut sighting.seen {
            Seen::Included(mined) => Some((super::hash(mined.block_hash.as_ref()?), mined)),
            _ => None,
        });
        let Some((hash, mined)) = mined else { return Ok(None) };
        let block = (mined.block, hash?);
        match self.finality.standing(block.0, block.1).await? {
            Standing::Unreached if self.network.is_dev_node() => return Ok(None),
            Standing::Lost => return Ok(None),
            standing => mined.is_final = mined.is_final || self.is_final(block, standing).await?,
        }
        Ok(Some(sightings))
    }

    async fn is_final(&self, (number, hash): (u64, B256), standing: Standing) -> Result<bool> {
        Ok(standing == Standing::Final && self.finality.is_linked(number, hash).await?)
    }

    async fn look(&self) -> Result<Vec<Sighting>> {
        let blank = |known: &Sighting| Sighting {
            place: Some(self.place),
            ..Sighting::unseen(0, known.reported_id.clone())
        };
        let mut sightings = Vec::from_iter(self.leg.sightings.iter().map(blank));
        let Some((used, receipt, is_final)) = self.landed().await? else {
            // A bundler does not show what it has pooled, so an operation is sent again until it lands.
            let service =
                self.network.smart.safe_service.as_ref().filter(|_| self.book == Book::Safe);
            for (sighting, known) in sightings.iter_mut().zip(&self.leg.sightings) {
                if known.seen == Seen::Pending
                    || service.is_some_and(|it| it.has_taken(&known.reported_id))
                {
                    sighting.seen = Seen::Pending;
                }
            }
            return Ok(sightings);
        };
        let (by, block, fee) = (used.by.to_string(), receipt.block_number.to(), Amount(used.fee));
        if let Some(ours) = sightings.iter_mut().find(|sighting| sighting.reported_id == by) {
            let within = receipt.transaction_hash.to_string();
            let failure = match used.has_succeeded {
                true => None,
                false => {
                    Some(super::why_batch_reverted(self.network, &within, self.watch.wallet).await)
                }
            };
            ours.seen = Seen::Included(Inclusion {
                block,
                block_hash: Some(receipt.block_hash.to_string()),
                within: Some(within),
                index: Some(receipt.transaction_index.to()),
                is_final,
                has_reverted: failure.is_some(),
                failure,
                gas_used: Some(Amount(used.gas.unwrap_or(U256::from(receipt.gas_used)))),
                fee: Some(fee),
                note: None,
            });
            return Ok(sightings);
        }
        let cancellation = self.is_empty(used.by)?.then_some(Cancellation { block, fee });
        let cause = match (self.book, cancellation) {
            (Book::Safe, Some(_)) => "the Safe's owners rejected it",
            _ => "it was cancelled: the wallet used its nonce for something else",
        };
        for sighting in &mut sightings {
            (sighting.replaced_by, sighting.cancellation) = (Some(by.clone()), cancellation);
            sighting.taker = cancellation.map(|_| Taker::Empty);
            sighting.seen = if is_final { Seen::Cancelled(cause.to_owned()) } else { Seen::Unseen };
        }
        Ok(sightings)
    }

    fn is_empty(&self, hash: B256) -> Result<bool> {
        let typed_data = proposal::rejection(self.network.id, self.wallet, self.place);
        Ok(self.leg.cancellations.iter().any(|ours| ours.id == hash.to_string())
            || self.book == Book::Safe
                && message::hash(&Payload::EvmTypedData { typed_data })? == hash)
    }

    /// What took the place, with its receipt and whether that is final.
    async fn landed(&self) -> Result<Option<(Used, Receipt, bool)>> {
        let (rpc, head) = (&self.network.rpc, self.network.head(Freshness::Now).await?);
        let Some(later) = self.uses_at(head.hash).await?.and_then(|uses| uses.checked_sub(1))
        else {
            return Ok(None);
        };
        let Some((logged, used)) = self.search(Scan { top: head.number, later }).await? else {
            return Ok(None);
        };
        // A node whose logs lag would have left out the newest, and we would have counted back too far.
        if !self.is_ours(&used) && self.uses_at(logged.block_hash).await? == Some(0) {
            return Ok(None);
        }
        let receipt: Option<Receipt> =
            rpc.call("eth_getTransactionReceipt", json!([logged.transaction_hash])).await?;
        let Some(receipt) = receipt.filter(|receipt| receipt.logs.contains(&logged.log)) else {
            return Ok(None);
        };
        let block = (receipt.block_number.to(), receipt.block_hash);
        let standing = self.finality.standing(block.0, block.1).await?;
        if matches!(standing, Standing::Unreached | Standing::Lost) {
            return Ok(None);
        }
        self.network.heads.saw_receipt(block.0);
        Ok(Some((used, receipt, self.is_final(block, standing).await?)))
    }

    fn is_ours(&self, used: &Used) -> bool {
        self.leg.bids().any(|ours| ours.id == used.by.to_string())
    }

    /// How many nonces are used from ours on. `None` where the node no longer has the block's state.
    async fn uses_at(&self, block: B256) -> Result<Option<u64>> {
        let (question, ours) = match self.book {
            Book::Safe => (safe::view(self.wallet, &nonceCall {}, block), U256::from(self.place.0)),
            Book::EntryPoint => {
                let call =
                    EntryPoint::getNonceCall { sender: self.wallet, key: U192::from(self.place.0) };
                (safe::view(ENTRY_POINT, &call, block), operation::nonce_of(self.place))
            }
        };
        let [reply] = self.network.rpc.each([question]).await?;
        if reply.error().is_some_and(|error| error.is_pruned()) {
            return Ok(None);
        }
        let next = safe::returned::<nonceCall>(&reply)?;
        let next = next
            .ok_or_else(|| Code::ChainUnavailable.because("the account does not tell its nonce"))?;
        Ok(Some(next.saturating_sub(ours).saturating_to()))
    }

    /// Back from the head, since what has just landed is near it. `None` while it has not been found.
    async fn search(&self, from_head: Scan) -> Result<Option<(Logged, Used)>> {
        let (scans, key) = (&self.network.scans.0, (self.book, self.wallet, self.place.0));
        let mut scan = scans.lock().remove(&key).unwrap_or(from_head);
        let since = self.watch.baseline.block.saturating_sub(REORGANISED_BLOCKS);
        let (mut span, mut widest) = (FIRST_SPAN, WIDEST_SPAN);
        for _ in 0..SPANS_A_LOOK {
            let bottom = scan.top.saturating_sub(span - 1);
            let [reply] = self
                .network
                .rpc
                .optional([Call::new("eth_getLogs", json!([self.filter(bottom, scan.top)]))])
                .await?;
            if reply.error().is_some() && span > 1 {
                (span, widest) = (span.div_ceil(4), span.div_ceil(4));
                continue;
            }
            let logs = reply.read::<Vec<Logged>>()?.into_iter().rev();
            for (used, logged) in logs.filter_map(|logged| Some((self.read(&logged.log)?, logged)))
            {
                if scan.later == 0 || self.book == Book::EntryPoint || self.is_ours(&used) {
                    return Ok(Some((logged, used)));
                }
                scan.later -= 1;
            }
            if bottom <= since {
                return Ok(None);
            }
            (scan.top, span) = (bottom - 1, (span * 4).min(widest));
        }
        let mut scans = scans.lock();
        if scans.len() >= KEPT_SCANS {
            scans.clear();
        }
        scans.insert(key, scan);
        Ok(None)
    }

    fn filter(&self, bottom: u64, top: u64) -> Value {
        let (address, topics) = match self.book {
            Book::Safe => (
                self.wallet,
                json!([[
                    Safe::ExecutionSuccess::SIGNATURE_HASH,
                    Safe::ExecutionFailure::SIGNATURE_HASH
                ]]),
            ),
            Book::EntryPoint => (
                ENTRY_POINT,
                json!([
                    EntryPoint::UserOperationEvent::SIGNATURE_HASH,
                    null,
                    self.wallet.into_word()
                ]),
            ),
        };
        json!({ "address": address, "topics": topics, "fromBlock": U64::from(bottom), "toBlock": U64::from(top) })
    }

    fn read(&self, log: &Log) -> Option<Used> {
        if self.book == Book::Safe {
            let (event, indexed) =
                log.topics().split_first().filter(|_| log.address == self.wallet)?;
            // Before 1.4 the hash was not indexed.
            let by = indexed
                .first()
                .copied()
                .or_else(|| Some(B256::from_slice(log.data.data.get(..32)?)))?;
            let has_succeeded = *event == Safe::ExecutionSuccess::SIGNATURE_HASH;
            return Some(Used { by, has_succeeded, fee: U256::ZERO, gas: None });
        }
        let event = EntryPoint::UserOperationEvent::decode_log(log).ok()?;
        let is_in_our_place = (log.address, event.sender, event.nonce)
            == (ENTRY_POINT, self.wallet, operation::nonce_of(self.place));
        let fee = if event.paymaster.is_zero() { event.gasCost } else { U256::ZERO };
        is_in_our_place.then_some(Used {
            by: event.hash,
            has_succeeded: event.success,
            fee,
            gas: Some(event.gasUsed),
        })
    }
}
