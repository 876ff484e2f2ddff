//! Adding up the measured lines.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Booking, Item, LineKind, LineStatus, Sum};
use crate::{Amount, Asset, Chain, evidence::TokenLabel, names::Names, price::Usd};

/// These Actions changed the wallets' balances of the asset by `received`, less `sent` and `fees`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = SpendingTotal)]
pub struct Total {
    #[serde(flatten)]
    pub chain: Chain,
    pub asset: Asset,
    pub asset_name: Option<String>,
    /// What the token calls itself.
    pub symbol: Option<String>,
    /// With rent.
    pub sent: Sum,
    pub received: Sum,
    /// Only a chain's coin has any.
    pub fees: Sum,
    /// Of `sent` and `fees`.
    pub spent: Dollars,
}

/// What was sent and paid in fees, at the prices of when it was signed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = SpentDollars)]
pub struct Dollars {
    pub usd: Usd,
    /// How many amounts had no price or were not measured. With any, more than `usd` was spent.
    pub unpriced: u64,
}

impl Dollars {
    fn add(&mut self, usd: Option<Usd>) {
        self.usd = [self.usd].into_iter().chain(usd).sum();
        self.unpriced += u64::from(usd.is_none());
    }

    fn add_amount(&mut self, item: &Item) {
        if matches!(item.kind, LineKind::Sent | LineKind::Rent) {
            self.add(item.usd);
        }
    }

    pub(super) fn add_item(&mut self, item: &Item) {
        self.add_amount(item);
        if item.fee.is_some() || item.kind == LineKind::Fee {
            self.add(item.fee_usd);
        }
    }
}

#[derive(Default)]
struct Running {
    label: TokenLabel,
    sent: Amount,
    received: Amount,
    fees: Amount,
    spent: Dollars,
}

#[derive(Default)]
pub struct Tally {
    assets: BTreeMap<(Chain, Asset), Running>,
    pub uncounted_lines: u64,
}

impl Tally {
    pub fn add(&mut self, Booking { chain, coin, items, .. }: &Booking) {
        for item in items {
            if item.status != LineStatus::Measured {
                self.uncounted_lines += 1;
                continue;
            }
            let total = self.of(*chain, item.asset, &item.label);
            total.spent.add_amount(item);
            let side =
                if item.kind == LineKind::Received { &mut total.received } else { &mut total.sent };
            *side = side.saturating_add(item.amount);
            if let Some(fee) = item.fee {
                let total = self.of(*chain, Asset::Native, coin);
                total.fees = total.fees.saturating_add(fee);
                total.spent.add(item.fee_usd);
            }
        }
    }

    /// A measurement that could not read the token's decimals must not turn its total into base units.
    fn of(&mut self, chain: Chain, asset: Asset, label: &TokenLabel) -> &mut Running {
        let total = self.assets.entry((chain, asset)).or_default();
        if total.label.decimals.is_none() {
            total.label = label.clone();
        }
        total
    }

    pub fn totals(self, names: &Names) -> Vec<Total> {
        let total = |((chain, asset), Running { label, sent, received, fees, spent })| Total {
            chain,
            asset,
            asset_name: names.of_asset(chain, asset).map(str::to_owned),
            sent: Sum::of(sent, &label),
            received: Sum::of(received, &label),
            fees: Sum::of(fees, &label),
            spent,
            symbol: label.symbol,
        };
        self.assets.into_iter().map(total).collect()
    }
}
