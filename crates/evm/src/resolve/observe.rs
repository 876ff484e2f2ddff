//! What the chain shows now for each reported transaction. A verdict stands while its block does, so a
//! reorganisation simply gives another answer.

use std::collections::BTreeMap;

use alloy_primitives::{Address, B256, Bytes, U64};
use futures::{StreamExt, TryStreamExt, stream};
use lockgate_core::{
    Amount, Code, Result,
    action::{Cancellation, Inclusion, Leg, Seen, Sighting, Taker},
    build::EvmTransaction,
    family::Watch,
    submission::Place,
};
use lockgate_rpc::Call;
use serde_json::json;

use super::{
    Receipt, Transaction,
    finality::{self, Standing},
    matching::{self, Carried},
    replacement::{Replacement, Search},
};
use crate::{
    envelope, evm_address,
    network::Network,
    trace::{self, Frame},
};

const PARALLEL_LOOKUPS: usize = 8;

struct Lookout<'a> {
    network: &'a Network,
    watch: Watch<'a>,
    wallet: Address,
    finality: finality::Judge<'a>,
    /// The highest block that a leg was known to be in, and how it stands now. Those before it stand with it.
    highest: Option<((u64, B256), Standing)>,
}

/// What the node has under a hash.
struct Found {
    tx: Option<Transaction>,
    mined: Option<Mined>,
}

impl Found {
    fn as_cancellation(&self, wallet: Address) -> Option<Cancellation> {
        let (tx, receipt) = (self.tx.as_ref()?, &self.mined.as_ref()?.receipt);
        let is_empty = [tx.from, tx.to] == [Some(wallet); 2]
            && tx.input.as_ref().is_some_and(|input| input.is_empty())
            && tx.authorization_list.as_ref().is_none_or(Vec::is_empty);
        is_empty
            .then(|| Cancellation { block: receipt.block_number.to(), fee: Amount(receipt.fee()) })
    }
}

/// A receipt whose block is on the chain.
struct Mined {
    receipt: Receipt,
    is_final: bool,
}

pub async fn observe(network: &Network, watch: Watch<'_>) -> Result<Vec<Sighting>> {
    let mut by_id = BTreeMap::<&str, Vec<&Sighting>>::new();
    for sighting in watch.legs.iter().flat_map(|leg| &leg.sightings) {
        by_id.entry(&sighting.reported_id).or_default().push(sighting);
    }
    if by_id.is_empty() {
        return Ok(vec![]);
    }
    let (wallet, finality) = (evm_address(watch.wallet)?, finality::Judge::new(network).await?);
    let mined = watch.legs.iter().filter_map(Leg::inclusion);
    let mined =
        mined.filter_map(|mined| Some((mined.block, mined.block_hash.as_ref()?.parse().ok()?)));
    let highest = match mined.max() {
        Some((number, hash)) => Some(((number, hash), finality.standing(number, hash).await?)),
        None => None,
    };
    let lookout = Lookout { network, watch, wallet, finality, highest };
    let lookups: Vec<_> = by_id.values().map(|known| lookout.follow(known)).collect();
    stream::iter(lookups).buffered(PARALLEL_LOOKUPS).try_concat().await
}

impl Lookout<'_> {
    /// `known` holds one sighting for each leg that one id was reported for, in order.
    async fn follow(&self, known: &[&Sighting]) -> Result<Vec<Sighting>> {
        let mut sightings = self.look(known).await?;
        for (sighting, known) in sightings.iter_mut().zip(known).filter(|(new, old)| new != *old) {
            let mut versions =
                self.watch.legs.iter().skip(known.leg).take(1).flat_map(|leg| &leg.sightings);
            let is_a_version = versions.any(|version| version.reported_id == sighting.current_id());
            // A failure gives budget back, and so may a transaction that turns out to be another Action's.
            if let Seen::Included(inclusion) = &mut sighting.seen
                && let Some(hash) = inclusion.block_hash.as_ref().filter(|_| inclusion.is_final)
                && (inclusion.failure.is_some() || !is_a_version)
            {
                inclusion.is_final =
                    self.finality.is_linked(inclusion.block, super::hash(hash)?).await?;
            }
        }
        Ok(sightings)
    }

    async fn look(&self, known: &[&Sighting]) -> Result<Vec<Sighting>> {
        let legs: Option<Vec<_>> =
            known.iter().map(|sighting| self.watch.legs.get(sighting.leg)?.call.evm()).collect();
        let (Some(legs), Some(first)) = (legs, known.first()) else {
            return Err(Code::Internal.because("a sighting has no leg"));
        };
        if let Some(sightings) = self.still_mined(known).await? {
            return Ok(sightings);
        }
        let hash = super::hash(&first.reported_id)?;
        let found = self.look_up(hash).await?;
        let own = found.tx.as_ref().filter(|tx| tx.from == Some(self.wallet));
        let mut nonce =
            own.map(|tx| tx.nonce.to()).or(known.iter().find_map(|known| Some(known.place?.0)));
        let mut seen = self.judge(&legs, &found).await?;
        // A transaction that never was this leg says nothing about the one that takes its nonce.
        if seen.iter().all(|seen| matches!(seen, Seen::Mismatch(_))) {
            nonce = None;
        }

        // Some nodes go on showing a transaction that was replaced. One that has only just been sent is not yet doubted.
        let is_new_in_pool = self.watch.is_sent_by_us
            && found.tx.is_some()
            && (&first.seen, &first.replaced_by) == (&Seen::Unseen, &None);
        let (mut replaced_by, mut cancellation) = (None, None);
        if let Some(nonce) = nonce.filter(|_| found.mined.is_none() && !is_new_in_pool)
            && let Some(replacement) = self.replacement(first, nonce).await?
            && replacement.hash != Some(hash)
        {
            replaced_by = replacement.hash.map(|hash| hash.to_string());
            (seen, cancellation) = self.judge_replacement(&legs, &replacement).await?;
        }
        let sighting = |(known, seen): (&&Sighting, _)| Sighting {
            replaced_by: replaced_by.clone(),
            taker: cancellation.map(|_| Taker::Empty),
            cancellation,
            place: nonce.map(Place),
            seen,
            ..(*known).clone()
        };
        Ok(known.iter().zip(seen).map(sighting).collect())
    }

    /// The sightings again, if their block stands. By the time that it is final, its state may be gone.
    async fn still_mined(&self, known: &[&Sighting]) -> Result<Option<Vec<Sighting>>> {
        let inclusion = |sighting: &&Sighting| match &sighting.seen {
            Seen::Included(inclusion) => Some(inclusion.clone()),
            _ => None,
        };
        let inclusions =
            known.iter().map(inclusion).collect::<Option<Vec<_>>>().unwrap_or_default();
        let Some(Inclusion { block, block_hash: Some(hash), is_final, .. }) = inclusions.first()
        else {
            return Ok(None);
        };
        let standing = match (super::hash(hash)?, self.highest) {
            (hash, Some((highest, standing))) if highest == (*block, hash) => standing,
            (_, Some(((highest, _), Standing::Mined | Standing::Final)))
                if *block < highest
                    && (*is_final || !self.finality.may_be_final(*block).await?) =>
            {
                Standing::Mined
            }
            (hash, _) => self.finality.standing(*block, hash).await?,
        };
        let is_final = match standing {
            Standing::Lost => return Ok(None),
            // A development node may be rewound. Any other lags, and takes back nothing.
            Standing::Unreached | Standing::Mined if !self.network.is_dev_node() => *is_final,
            Standing::Unreached => return Ok(None),
            Standing::Mined => *is_final && self.finality.may_be_final(*block).await?,
            Standing::Final => true,
        };
        let again = |(known, inclusion): (&&Sighting, _)| Sighting {
            seen: Seen::Included(Inclusion { is_final, ..inclusion }),
            ..(*known).clone()
        };
        Ok(Some(known.iter().zip(inclusions).map(again).collect()))
    }

    async fn look_up(&self, hash: B256) -> Result<Found> {
        let calls = ["eth_getTransactionByHash", "eth_getTransactionReceipt"];
        let [tx, receipt] =
            self.network.rpc.each(calls.map(|method| Call::new(method, json!([hash])))).await?;
        let tx = tx.read::<Option<Transaction>>()?;
        // A receipt without a block is some nodes' way of saying "pending".
        let is_mined = receipt.read::<serde_json::Value>()?["blockHash"]
            .as_str()
            .is_some_and(|hash| hash != B256::ZERO.to_string());
        if !is_mined {
            return Ok(Found { tx, mined: None });
        }
        let receipt: Receipt = receipt.read()?;
        let number = receipt.block_number.to();
        let is_final = match self.finality.standing(number, receipt.block_hash).await? {
            Standing::Unreached | Standing::Lost => return Ok(Found { tx, mined: None }),
            standing => standing == Standing::Final,
        };
        self.network.heads.saw_receipt(number);
        Ok(Found { tx, mined: Some(Mined { receipt, is_final }) })
    }

    /// What took the nonce. The leg's other versions are the likeliest, and finding them takes no old state.
    async fn replacement(&self, sighting: &Sighting, nonce: u64) -> Result<Option<Replacement>> {
        let (network, wallet) = (self.network, self.wallet);
        let since = (self.watch.baseline.block, self.watch.created_at);
        let search = Search { network, wallet, nonce, since };
        let Some(used_at) = search.head_if_used().await? else { return Ok(None) };
        let versions = self.watch.legs.get(sighting.leg).into_iter().flat_map(|leg| &leg.sightings);
        let others =
            versions.map(|other| &other.reported_id).filter(|id| **id != sighting.reported_id);
        let cancellations =
            self.watch.legs.get(sighting.leg).into_iter().flat_map(|leg| &leg.cancellations);
        let ours = others.chain(cancellations.map(|signed| &signed.id));
        let likely: Vec<_> = sighting.replaced_by.iter().chain(ours.rev()).collect();
        for id in likely {
            if let Found { tx: Some(tx), mined: Some(Mined { receipt, .. }) } =
                self.look_up(super::hash(id)?).await?
                && tx.has_nonce(wallet, nonce)
            {
                let block = (receipt.block_number.to(), receipt.block_hash);
                return Ok(Some(Replacement { block, hash: Some(tx.hash) }));
            }
        }
        search.back_from(used_at).await
    }

    /// Also tells what it cost, if it is empty, as a cancellation is.
    async fn judge_replacement(
        &self,
        legs: &[&EvmTransaction],
        replacement: &Replacement,
    ) -> Result<(Vec<Seen>, Option<Cancellation>)> {
        let (seen, cancellation) = match replacement.hash {
            Some(hash) => {
                let found = self.look_up(hash).await?;
                // Without its receipt, a cancellation would pass for another payment.
                if found.mined.is_none() {
                    return Ok((vec![Seen::Unseen; legs.len()], None));
                }
                (self.judge(legs, &found).await?, found.as_cancellation(self.wallet))
            }
            None => (vec![Seen::Mismatch(String::new()); legs.len()], None),
        };
        let (number, hash) = replacement.block;
        let is_final = seen.iter().any(|seen| matches!(seen, Seen::Mismatch(_)))
            && self.finality.standing(number, hash).await? == Standing::Final
            && self.finality.is_linked(number, hash).await?;
        let cancelled = |seen| match seen {
            Seen::Mismatch(_) if is_final => Seen::Cancelled(
                "it was cancelled: the wallet used its nonce for something else".to_owned(),
            ),
            Seen::Mismatch(_) => Seen::Unseen,
            seen => seen,
        };
        Ok((seen.into_iter().map(cancelled).collect(), cancellation))
    }

    /// One verdict for each leg.
    async fn judge(&self, legs: &[&EvmTransaction], found: &Found) -> Result<Vec<Seen>> {
        let (wallet, for_all) = (self.wallet, |seen| Ok(vec![seen; legs.len()]));
        let (Some(tx), mined) = (&found.tx, found.mined.as_ref()) else {
            return for_all(Seen::Unseen);
        };
        if tx.from.is_none() || tx.input.is_none() {
            let reason = "unverified: it was mined, but it is of a type that Lockgate cannot read";
            return for_all(mined.map_or(Seen::Pending, |_| Seen::Unverified(reason.into())));
        }
        let mismatch =
            |leg: &&EvmTransaction| Seen::Mismatch(matching::difference(wallet, leg, tx));
        let receipt = mined.map(|mined| &mined.receipt);
        // A change of delegate makes an empty call, as a cancellation does. Only its hash tells it.
        let ours = || self.watch.legs.iter().flat_map(|leg| &leg.signed);
        if ours().any(envelope::is_delegation) && ours().all(|ours| ours.id != tx.hash.to_string())
        {
            return Ok(legs.iter().map(mismatch).collect());
        }
        let direct = legs.iter().position(|leg| matching::is_direct(wallet, leg, tx));
        let may_batch = direct.is_none() && self.may_batch(tx, receipt).await?;
        // A wallet without code may get it from this very transaction, or may have dropped it since.
        if direct.is_none() && !may_batch && !matching::may_hold(legs, tx) {
            return Ok(legs.iter().map(mismatch).collect());
        }
        if let Some(cause) = matching::predates(wallet, self.watch.baseline, tx, receipt) {
            return for_all(Seen::Mismatch(cause));
        }
        if let Some(direct) = direct {
            let mut seen: Vec<_> = legs.iter().map(mismatch).collect();
            seen[direct] = match mined {
                Some(mined) => self.judge_direct(legs[direct], tx, mined).await,
                None => Seen::Pending,
            };
            return Ok(seen);
        }
        let root = match mined {
            Some(_) => self.trace(tx.hash).await?,
            None => None,
        };
        match (mined, root) {
            (Some(mined), Some(root)) => {
                let carried = matching::batched(wallet, legs, tx, &mined.receipt, &root);
                Ok(carried.into_iter().map(|carried| mined.seen(carried)).collect())
            }
            _ if !matching::may_hold(legs, tx) => Ok(legs.iter().map(mismatch).collect()),
            (None, _) => for_all(Seen::Pending),
            (Some(_), None) if !may_batch => Ok(legs.iter().map(mismatch).collect()),
            (Some(mined), None) if mined.receipt.status.is_zero() => {
                for_all(mined.seen(Carried::Reverted("it reverted".into())))
            }
            (Some(_), None) => for_all(Seen::Unverified(
                "unverified: it was mined, but the node will not trace the wallet's batch".into(),
            )),
        }
    }

    /// The receipt mostly tells all, and a trace that fails holds up nothing.
    async fn judge_direct(&self, leg: &EvmTransaction, tx: &Transaction, mined: &Mined) -> Seen {
        let root = match matching::needs_trace(leg, &mined.receipt) {
            true => self.trace(tx.hash).await,
            false => Ok(None),
        };
        let traced = root.as_ref().ok().and_then(Option::as_ref);
        match mined.seen(matching::direct(leg, &mined.receipt, traced)) {
            // Without its block's hash the verdict is not kept, and the next look asks again.
            Seen::Included(seen) if root.is_err() && seen.failure.is_none() => {
                Seen::Included(Inclusion { block_hash: None, ..seen })
            }
            seen => seen,
        }
    }

    /// Only an account with code can make calls inside another transaction.
    async fn may_batch(&self, tx: &Transaction, receipt: Option<&Receipt>) -> Result<bool> {
        if tx.has_authorisations() {
            return Ok(true);
        }
        let (rpc, code) =
            (&self.network.rpc, Call::new("eth_getCode", json!([self.wallet, "latest"])));
        let [height, code] = rpc.together([Call::new("eth_blockNumber", json!([])), code]).await?;
        if Some(height.read::<U64>()?) < receipt.map(|receipt| receipt.block_number) {
            return Err(rpc.unavailable("it is behind a receipt that it gave"));
        }
        Ok(!code.read::<Bytes>()?.is_empty())
    }

    /// `None` from a node that will not trace it. An error may pass.
    async fn trace(&self, hash: B256) -> Result<Option<Frame>> {
        let [call_tracer, _] = trace::tracers();
        let call = Call::new("debug_traceTransaction", json!([hash, call_tracer]));
        let [reply] = self.network.rpc.optional([call]).await?;
        Ok(reply.read().ok())
    }
}

impl Mined {
    fn seen(&self, carried: Carried) -> Seen {
        let has_reverted = matches!(carried, Carried::Reverted(_));
        let failure = match carried {
            Carried::Succeeded => None,
            Carried::Reverted(reason) | Carried::Failed(reason) => Some(reason),
            Carried::No(cause) => return Seen::Mismatch(cause),
        };
        let receipt = &self.receipt;
        Seen::Included(Inclusion {
            block: receipt.block_number.to(),
            block_hash: Some(receipt.block_hash.to_string()),
            within: None,
            index: Some(receipt.transaction_index.to()),
            is_final: self.is_final,
            failure,
            has_reverted,
            gas_used: Some(receipt.gas_used.to::<u64>().into()),
            fee: Some(Amount(receipt.fee())),
            note: None,
        })
    }
}
