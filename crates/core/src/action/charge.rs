//! What an Action costs its grant.

use super::{ActionRecord, Actual, Execution, Leg, LegStatus};
use crate::{
    Amount, Asset,
    evidence::Effects,
    policy::{Cost, Spend},
};

impl ActionRecord {
    /// What it reserves while it is open, and what it has spent once it has ended.
    pub fn spend(&self) -> Spend {
        let (wallet, is_open) = (self.wallet(), self.state.is_open());
        // Budget comes back only for a leg that can no longer land. We never learn whether a venue used a signature.
        let counts = |leg: &&Leg| match &self.execution {
            _ if is_open => true,
            Execution::Venue { withheld, .. } => !withheld.is_empty(),
            _ => !leg.sightings.is_empty() && leg.status() != LegStatus::Cancelled,
        };
        let counted = Vec::from_iter(self.legs.iter().filter(counts));
        let is_measured = !is_open && counted.iter().all(|leg| leg.inclusion().is_some());
        let actual = self.actual.as_ref().and_then(Actual::measured).filter(|_| is_measured);
        let is_shared = self.blocks.iter().any(|block| block.is_shared);
        // A contract's word that it failed returns nothing: only a revert does, or a measurement of that alone.
        let did_nothing = |leg: &Leg| {
            leg.status() == LegStatus::Failed
                && (leg.inclusion().is_some_and(|mined| mined.has_reverted)
                    || actual.is_some() && !is_shared)
        };
        let effects =
            || counted.iter().filter(|leg| is_open || !did_nothing(leg)).map(|leg| &leg.expected);
        let mut spend = Spend::peak(wallet, effects());

        if let Some(actual) = actual {
            // The real net outflow takes the simulated one's place. What one leg paid and another received stays
            // charged, and so does an allowance that stood for a while.
            let simulated = Spend::outflow(wallet, [&Effects::net(effects())]);
            let mut settled = Spend::outflow(wallet, [actual]);
            for (&(chain, cost), peak) in &spend.0 {
                settled.add(chain, cost, peak.saturating_sub(simulated.of(chain, cost)));
            }
            settled.raise_to(&Spend::peak(wallet, [actual]));
            if is_shared {
                settled.raise_to(&spend);
            }
            // No price was read for what the simulation did not show, and a budget of dollars may count it.
            for (chain, cost) in Vec::from_iter(settled.0.keys().copied()) {
                if let Cost::Asset(asset @ Asset::Token(_)) = cost
                    && spend.of(chain, cost).is_zero()
                    && self.prices.is_empty()
                {
                    settled.add(chain, Cost::Dollars(asset), Spend::UNKNOWN);
                }
            }
            spend = settled;
        }
        for leg in counted.into_iter().filter(|_| self.payer() == Some(wallet)) {
            // A cap of nothing means that a venue paid, or the first leg of the batch.
            let paid = leg.inclusion().and_then(|inclusion| inclusion.fee);
            let paid = paid.filter(|_| !is_open && !leg.fee_cap.is_zero());
            spend.add(self.chain(), Asset::Native, paid.unwrap_or(leg.fee_cap));
        }
        // Or an agent and one owner could burn the wallet's coin without end, a cancellation at a time.
        for leg in self.legs.iter().filter(|leg| !is_open && !leg.cancellations.is_empty()) {
            let landed = leg.sightings.iter().find_map(|sighting| sighting.cancellation);
            let landed = landed.filter(|_| self.payer() == Some(wallet));
            spend.add(self.chain(), Asset::Native, landed.map_or(Amount::ZERO, |empty| empty.fee));
        }
        spend.with_dollars(&self.prices)
    }
}
