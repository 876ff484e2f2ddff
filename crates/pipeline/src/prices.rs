//! Reading the prices that the operator has named a source for.

use futures::future::try_join_all;
use lockgate_core::{
    Asset, Caller, Chain, Result,
    evidence::{ChainReport, Evidence},
    price::{Price, Prices, Source},
};

use crate::{Pipeline, READ_SCOPES};

impl Pipeline {
    /// Every one, as its chain has it now. One chain's outage makes only its own unknown.
    pub async fn prices(&self, caller: &Caller) -> Result<Prices> {
        caller.require_any(&READ_SCOPES)?;
        let on = async |chain| {
            let listed = Vec::from_iter(
                self.sources.0.keys().filter(|(on, _)| *on == chain).map(|(_, asset)| *asset),
            );
            let read = self.read_quotes(chain, None, &listed).await;
            let unread = |error: lockgate_core::Error| {
                (
                    listed
                        .iter()
                        .map(|_| Err(format!("cannot be read: {}", error.message)))
                        .collect(),
                    self.now(),
                )
            };
            self.priced(chain, &listed, read.unwrap_or_else(unread))
        };
        Ok(Prices(futures::future::join_all(self.chains().map(on)).await.concat()))
    }

    /// Those of the assets in a simulation and in its review, in the state that it ran on. An outage is an error, since
    /// an unknown price would refuse a payment for good.
    pub(crate) async fn prices_for(
        &self,
        evidence: &Evidence,
        reviewed: Option<&Evidence>,
    ) -> Result<Prices> {
        if self.sources.0.is_empty() {
            return Ok(Prices::default());
        }
        let mut assets = reviewed.map(Evidence::assets).unwrap_or_default();
        assets.extend(evidence.assets());
        assets.retain(|(chain, asset), _| self.sources.source(*chain, *asset).is_some());
        let on = async |at: &ChainReport| {
            let own = assets.iter().filter(|((chain, _), _)| *chain == at.chain);
            let (own, labels): (Vec<_>, Vec<_>) =
                own.map(|((_, asset), label)| (*asset, label)).unzip();
            let prices =
                self.priced(at.chain, &own, self.read_quotes(at.chain, Some(at), &own).await?);
            Result::<Vec<_>>::Ok(
                prices
                    .into_iter()
                    .zip(labels)
                    .map(|(price, label)| price.of_token(label))
                    .collect(),
            )
        };
        Ok(Prices(try_join_all(evidence.report.chains.iter().map(on)).await?.concat()))
    }

    /// One for each of the assets that has a feed, and the time to judge them by.
    async fn read_quotes(
        &self,
        chain: Chain,
        at: Option<&ChainReport>,
        assets: &[Asset],
    ) -> Result<Read> {
        let feed = |asset: &Asset| match self.sources.source(chain, *asset)? {
            Source::Feed(feed) => Some(feed),
            Source::Fixed(_) => None,
        };
        let feeds = Vec::from_iter(assets.iter().filter_map(feed));
        if feeds.is_empty() {
            return Ok((vec![], self.now()));
        }
        let quotes = self.family(chain.family())?.quotes(chain, at, &feeds).await?;
        Ok((quotes.of_feeds, quotes.chain_time.max(self.now())))
    }

    fn priced(&self, chain: Chain, assets: &[Asset], (quotes, now): Read) -> Vec<Price> {
        let mut quotes = quotes.into_iter();
        let price = |asset: &Asset| match self.sources.source(chain, *asset)? {
            Source::Fixed(usd) => Some(Price::fixed(chain, *asset, usd)),
            Source::Feed(feed) => Some(Price::quoted((chain, *asset), feed, quotes.next()?, now)),
        };
        assets.iter().filter_map(price).collect()
    }
}

type Read = (Vec<Result<lockgate_core::price::Quote, String>>, lockgate_core::Timestamp);
