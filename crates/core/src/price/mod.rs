//! What assets are worth. A price is read from the chain that was simulated, and one that is in doubt is unknown.

#[cfg(test)]
mod tests;
mod trade;
mod usd;

use std::{borrow::Cow, collections::BTreeMap};

use alloy_primitives::B256;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub use trade::{Revalued, Trade};
pub use usd::Usd;

use crate::{
    Address, Amount, Asset, Chain, Timestamp,
    build::Plan,
    evidence::{Evidence, Finding, FindingCode, TokenLabel},
};

/// By so much may a feed's clock run ahead of ours and the chain's.
const CLOCK_SLACK_SECONDS: u64 = 60;

/// Where the operator says that an asset's price comes from.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Source {
    Fixed(Usd),
    Feed(Feed),
}

/// A Chainlink feed on EVM, and a Pyth account on Solana.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Feed {
    pub address: Address,
    /// Which of Pyth's feeds the account must hold.
    pub id: Option<B256>,
    pub max_age_seconds: u64,
}

#[derive(Debug, Clone, Default)]
pub struct PriceList(pub BTreeMap<(Chain, Asset), Source>);

/// What a feed says.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Quote {
    pub usd: Usd,
    pub updated_at: Timestamp,
}

/// What some feeds of one chain say, in the order asked, or why each cannot be believed.
#[derive(Debug, Clone, Default)]
pub struct Quotes {
    pub of_feeds: Vec<Result<Quote, String>>,
    pub chain_time: Timestamp,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Price {
    #[serde(flatten)]
    pub chain: Chain,
    pub asset: Asset,
    /// Of one whole token. Null where it is unknown.
    pub usd: Option<Usd>,
    /// Why it is unknown.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unknown: Option<String>,
    pub source: PriceSource,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub feed: Option<Address>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub updated_at: Option<Timestamp>,
    /// What the token calls itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub symbol: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub decimals: Option<u8>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum PriceSource {
    Chainlink,
    Pyth,
    /// The operator's own figure.
    Fixed,
}

/// One for each asset that has a source.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Prices(pub Vec<Price>);

impl PriceList {
    /// Wrapped SOL has the coin's price unless it has its own.
    pub fn source(&self, chain: Chain, asset: Asset) -> Option<Source> {
        self.0.get(&(chain, asset)).or_else(|| self.0.get(&(chain, asset.unwrapped()))).copied()
    }

    pub fn has_chain(&self, chain: Chain) -> bool {
        self.0.keys().any(|(on, _)| *on == chain)
    }
}

impl Price {
    pub fn fixed(chain: Chain, asset: Asset, usd: Usd) -> Self {
        let (unknown, feed, updated_at, symbol, decimals) = Default::default();
        let (usd, source) = (Some(usd), PriceSource::Fixed);
        Self { chain, asset, usd, unknown, source, feed, updated_at, symbol, decimals }
    }

    /// `now` is the later of our time and the chain's, so a chain that has stopped has stale prices too.
    pub fn quoted(
        (chain, asset): (Chain, Asset),
        feed: Feed,
        quote: Result<Quote, String>,
        now: Timestamp,
    ) -> Self {
        let source = match chain {
            Chain::Evm(_) => PriceSource::Chainlink,
            Chain::Svm(_) => PriceSource::Pyth,
        };
        let Quote { usd, updated_at } =
            quote.clone().unwrap_or(Quote { usd: Usd::default(), updated_at: now });
        let price = Self {
            source,
            feed: Some(feed.address),
            updated_at: quote.is_ok().then_some(updated_at),
            ..Self::fixed(chain, asset, usd)
        };
        let (age, most) = (now.0.saturating_sub(updated_at.0), feed.max_age_seconds);
        match quote {
            Err(cause) => price.doubted(format!("its feed {cause}")),
            _ if age > most => price.doubted(format!(
                "its feed was last updated {age} seconds ago, and max_age_seconds is {most}"
            )),
            _ if updated_at > now + CLOCK_SLACK_SECONDS => {
                price.doubted("its feed is dated in the future".into())
            }
            _ => price,
        }
    }

    /// With what it takes to turn the token's base units into dollars.
    pub fn of_token(self, label: &TokenLabel) -> Self {
        let price = Self { symbol: label.symbol.clone(), decimals: label.decimals, ..self };
        match label {
            TokenLabel { decimals: None, .. } => price.doubted("it gives no decimals".into()),
            TokenLabel { multiplier: Some(_), .. } => price.doubted(
                "its holders see scaled amounts, and a price does not say which it is for".into(),
            ),
            _ => price,
        }
    }

    fn doubted(self, cause: String) -> Self {
        Self { usd: None, unknown: self.unknown.or(Some(cause)), ..self }
    }

    pub fn called(&self) -> String {
        self.symbol.clone().unwrap_or_else(|| self.asset.to_string())
    }

    fn doubt(&self) -> Option<String> {
        let cause = self.unknown.as_ref()?;
        Some(format!("the price of {} on {} is unknown: {cause}", self.called(), self.chain))
    }
}

impl Prices {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn of(&self, chain: Chain, asset: Asset) -> Option<&Price> {
        self.0.iter().find(|price| (price.chain, price.asset) == (chain, asset))
    }

    /// What so many base units are worth, or why that is unknown.
    pub fn exact_value(&self, chain: Chain, asset: Asset, amount: Amount) -> Result<Usd, String> {
        let price = self.of(chain, asset);
        match price.and_then(|price| price.usd.zip(price.decimals)) {
            Some((usd, decimals)) => Ok(usd.times(amount, decimals)),
            None => Err(price.and_then(Price::doubt).unwrap_or_else(|| {
                format!("{asset} on {chain} has no price; the operator can give it one in an [[asset]] table")
            })),
        }
    }

    /// The same, rounded up to a millionth of a dollar.
    pub fn value(&self, chain: Chain, asset: Asset, amount: Amount) -> Result<Usd, String> {
        self.exact_value(chain, asset, amount).map(Usd::rounded_up)
    }

    /// Keeps the higher of each asset's two prices. One that is known counts as the higher.
    pub fn raise_to(&mut self, later: &Self) {
        for price in &later.0 {
            let is_same = |own: &&mut Price| (own.chain, own.asset) == (price.chain, price.asset);
            match self.0.iter_mut().find(is_same) {
                Some(own) if own.usd < price.usd => own.clone_from(price),
                Some(_) => {}
                None => self.0.push(price.clone()),
            }
        }
    }
}

impl Evidence {
    /// Each asset that it shows an amount of, with its label.
    pub fn assets(&self) -> BTreeMap<(Chain, Asset), TokenLabel> {
        let (simulation, report) = (&self.simulation, &self.report);
        let changes = simulation.balance_changes.iter().chain(&report.other_changes);
        let rights = report.rights.iter();
        let labelled = (changes.map(|one| (one.chain, one.asset, &one.label)))
            .chain(rights.map(|one| (one.chain, one.borrows.unwrap_or(one.asset), &one.label)))
            .chain(report.debts.iter().map(|one| (one.chain, one.asset, &one.label)));
        let mut assets = BTreeMap::new();
        for fee in &simulation.fees {
            assets.insert((fee.chain, fee.asset), TokenLabel::of_coin(&fee.symbol, fee.decimals));
        }
        for (chain, asset, label) in labelled {
            assets.entry((chain, asset)).or_insert_with(|| label.clone());
        }
        for scaled in &report.multipliers {
            let label = assets.entry((scaled.chain, scaled.asset)).or_default();
            label.multiplier = Some(scaled.multiplier);
        }
        assets
    }

    /// Evidence without prices lists no trades, though it may have some.
    pub(crate) fn trades(&self, plan: &Plan) -> Cow<'_, [Trade]> {
        match self.report.prices.is_empty() {
            true => Trade::all(plan, self, None).into(),
            false => self.report.trades.as_slice().into(),
        }
    }

    /// Adds the prices, what its trades come to at them, and the findings on both.
    pub fn take_prices(&mut self, plan: &Plan, prices: Prices, reviewed: Option<&Evidence>) {
        if prices.is_empty() {
            return;
        }
        let unknown = prices.0.iter().filter_map(Price::doubt).map(|doubt| {
            let message = format!("Its worth in dollars cannot be told, as {doubt}.");
            Finding { step: None, ..FindingCode::UnknownPrice.at(0, message) }
        });
        let mut findings = Vec::from_iter(unknown);
        self.report.prices = prices;
        self.report.trades = Trade::all(plan, self, reviewed);
        findings.extend(trade::high_losses(&self.report));
        self.simulation.warnings.extend(findings.iter().map(|finding| finding.message.clone()));
        self.report.findings.extend(findings);
    }
}
