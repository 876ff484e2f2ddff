//! A batch that is one transaction: from an EIP-7702 wallet to itself, or from our key to the Safe whose module it is.
//! Nonces, fees and following are those of a plain key.

use async_trait::async_trait;
use lockgate_core::{
    Address, Amount, Code, Hindrance, Result, Timestamp,
    action::{Baseline, Leg, LegCall, MeasuredBlock, Seen, Sighting},
    build::EvmTransaction,
    evidence::{Carriage, Carrier},
    family::{Observer, Order, Pace, Sender, Watch},
    submission::{Decoded, DecodedBatch, Reception, Signed, Submission},
};

use super::{
    Ordered,
    delegate::{self, Interface},
    safe,
};
use crate::{PlainKey, envelope, network::Network, replace, resolve, send};

pub struct BatchTransaction<'a> {
    pub network: &'a Network,
    pub carriage: Carriage,
}

#[async_trait]
impl Sender for BatchTransaction<'_> {
    async fn pace(&self) -> Result<Pace> {
        send::one_each_block(self.network).await
    }

    async fn prepare(&self, order: Order<'_>) -> Result<Submission, Hindrance> {
        let (network, Ordered { wallet, calls, gas, .. }) = (self.network, Ordered::new(order)?);
        let data = match self.carriage.kind {
            _ if order.plan.delegate.is_some() => Default::default(),
            Carrier::SafeModule => safe::by_module(&calls),
            _ => {
                let head = send::head_for(network, order).await?;
                delegate::interface(network, &head, wallet).await?.wrap(&calls)
            }
        };
        let first =
            order.leg.call.evm().ok_or_else(|| Code::Internal.because("a leg is not of EVM"))?;
        let (from, to, gas) = (self.carriage.key, wallet.into(), Some(gas.into()));
        let transaction =
            EvmTransaction { from, to, data, value: Amount::ZERO, gas, ..first.clone() };
        send::prepare(network, order, &transaction).await
    }

    async fn prepare_cancellation(&self, leg: &Leg) -> Result<Submission, Hindrance> {
        replace::cancellation(self.network, &self.as_sent(leg)).await
    }

    async fn decode(&self, bytes: &[u8]) -> Result<Decoded> {
        if let Some(delegation) = envelope::decode_delegation(bytes) {
            return Ok(Decoded::EvmBatch(delegation));
        }
        let plain = PlainKey(self.network).decode(bytes).await?;
        let Decoded::Evm { chain_id, place, ref call, gas, most_fee } = plain else {
            return Ok(plain);
        };
        let (carrier, account) = (self.carriage.kind, call.to);
        let calls = match carrier {
            _ if !call.value.is_zero() => None,
            Carrier::SafeModule => safe::module_calls_in(&call.data),
            _ => Interface::unwrap(&call.data),
        };
        Ok(calls.map_or(plain, |calls| {
            Decoded::EvmBatch(DecodedBatch {
                carrier,
                chain_id,
                account,
                place,
                calls,
                delegate: None,
                gas,
                most_fee,
            })
        }))
    }

    async fn is_underpriced(&self, _: Address, leg: &Leg, now: Timestamp) -> Result<bool> {
        replace::is_underpriced(self.network, self.carriage.key, &self.as_sent(leg), now).await
    }

    async fn broadcast(&self, signed: &Signed) -> Result<Reception> {
        PlainKey(self.network).broadcast(signed).await
    }
}

impl BatchTransaction<'_> {
    /// The first leg, as the plain transaction of our key that carries them all.
    fn as_sent(&self, leg: &Leg) -> Leg {
        let sent = leg.call.evm().zip(leg.signed.last()).and_then(|(first, signed)| {
            envelope::call_in(signed, &EvmTransaction { from: self.carriage.key, ..first.clone() })
        });
        Leg { call: sent.map_or_else(|| leg.call.clone(), LegCall::Evm), ..leg.clone() }
    }
}

#[async_trait]
impl Observer for BatchTransaction<'_> {
    async fn baseline(&self, wallet: Address, _: bool) -> Result<Baseline> {
        PlainKey(self.network).baseline(wallet, true).await
    }

    async fn observe(&self, watch: Watch<'_>) -> Result<Vec<Sighting>> {
        let legs = &Vec::from_iter(watch.legs.first().map(|first| self.as_sent(first)));
        let mut sightings = PlainKey(self.network)
            .observe(Watch { wallet: self.carriage.key, legs, ..watch })
            .await?;
        let is_wallets_fee = self.carriage.key == watch.wallet;
        let known = legs.iter().flat_map(|leg| &leg.sightings);
        for sighting in &mut sightings {
            let id = sighting.current_id().to_owned();
            if let Some(cancellation) = sighting.cancellation.as_mut().filter(|_| !is_wallets_fee) {
                cancellation.fee = Amount::ZERO;
            }
            let Seen::Included(mined) = &mut sighting.seen else { continue };
            mined.fee = mined.fee.map(|fee| if is_wallets_fee { fee } else { Amount::ZERO });
            // A Safe undoes the batch and only logs that.
            mined.has_reverted = mined.failure.is_some();
            let is_told = known.clone().any(|known| matches!(&known.seen, Seen::Included(told) if told.failure == mined.failure));
            if mined.has_reverted && !is_told {
                mined.failure =
                    Some(resolve::why_batch_reverted(self.network, &id, watch.wallet).await);
            }
        }
        Ok(resolve::for_every_leg(&sightings, watch))
    }

    async fn measure(
        &self,
        watch: Watch<'_>,
        known: &[MeasuredBlock],
        is_ending: bool,
    ) -> Result<Vec<MeasuredBlock>> {
        PlainKey(self.network).measure(watch, known, is_ending).await
    }
}
