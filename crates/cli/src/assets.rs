//! The `[[asset]]` tables of the configuration file: tokens' names, and where prices come from.

use alloy_primitives::B256;
use anyhow::{Context, Result, bail, ensure};
use lockgate_core::{
    Address, Asset, Chain, ChainName, Family, limits,
    names::{ListedAsset, Name, Names},
    price::{Feed, PriceList, Source, Usd},
};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AssetConfig {
    chain: ChainName,
    address: Asset,
    name: Option<Name>,
    usd: Option<Usd>,
    chainlink: Option<Address>,
    pyth: Option<Address>,
    pyth_feed_id: Option<B256>,
    max_age_seconds: Option<u64>,
}

/// On each chain a name has one address, and an address one name and one price.
pub fn listed(tables: &[AssetConfig], chains: &[Chain]) -> Result<(Vec<ListedAsset>, PriceList)> {
    let most = limits::LISTED_ASSETS;
    ensure!(tables.len() <= most, "asset: there may be at most {most} tables");
    let (mut listed, mut prices) = (Vec::<ListedAsset>::new(), PriceList::default());
    for (index, table @ AssetConfig { chain, address, name, .. }) in tables.iter().enumerate() {
        let (key, on) = (format!("asset[{index}]"), Chain::from(*chain));
        ensure!(chains.contains(&on), "{key}.chain: {on} is not configured");
        let source = table.source(&key)?;
        if let Asset::Token(address) = *address {
            ensure!(address.family() == on.family(), "{key}.address: is no address on {on}");
            let name = name.clone().with_context(|| format!("{key}: missing field `name`"))?;
            for earlier in listed.iter().filter(|earlier| earlier.chain == *chain) {
                ensure!(
                    !earlier.name.is(name.as_str()),
                    "{key}.name: another asset on {on} has it"
                );
                ensure!(earlier.address != address, "{key}.address: is listed as {}", earlier.name);
            }
            listed.push(ListedAsset { chain: *chain, address, name });
        } else {
            ensure!(
                source.is_some(),
                "{key}: a table for native gives its price; add usd, chainlink or pyth"
            );
            ensure!(
                name.is_none(),
                "{key}.name: the coin has its chain's name for it; leave this out"
            );
        }
        let earlier = source.and_then(|source| prices.0.insert((on, *address), source));
        ensure!(earlier.is_none(), "{key}.address: {address} on {on} has a price already");
    }
    Ok((listed, prices))
}

impl AssetConfig {
    fn source(&self, key: &str) -> Result<Option<Source>> {
        let Self { usd, chainlink, pyth, pyth_feed_id: id, max_age_seconds, .. } = *self;
        ensure!(id.is_none() || pyth.is_some(), "{key}.pyth_feed_id: is only for pyth");
        let (field, address, family, usual_age) = match (usd, chainlink, pyth) {
            (_, None, None) => {
                ensure!(
                    max_age_seconds.is_none(),
                    "{key}.max_age_seconds: is only for chainlink or pyth"
                );
                ensure!(
                    usd != Some(Usd::default()),
                    "{key}.usd: is zero, which would pass every dollar rule; leave it out"
                );
                return Ok(usd.map(Source::Fixed));
            }
            (None, Some(feed), None) => {
                ("chainlink", feed, Family::Evm, limits::CHAINLINK_AGE_SECONDS)
            }
            (None, None, Some(feed)) => ("pyth", feed, Family::Svm, limits::PYTH_AGE_SECONDS),
            _ => bail!("{key}: give only one of usd, chainlink and pyth"),
        };
        let on = Chain::from(self.chain);
        ensure!(
            on.family() == family,
            "{key}.{field}: is not read on {on}; use chainlink on EVM, and pyth on Solana"
        );
        ensure!(address.family() == family, "{key}.{field}: is no address on {on}");
        let (max_age_seconds, most) =
            (max_age_seconds.unwrap_or(usual_age), limits::MAX_PRICE_AGE_SECONDS);
        ensure!(
            (1..=most).contains(&max_age_seconds),
            "{key}.max_age_seconds: must be 1 to {most}"
        );
        Ok(Some(Source::Feed(Feed { address, id, max_age_seconds })))
    }
}

/// "1 ETH" must not be able to mean a token.
pub fn require_apart_from_coins(tables: &[AssetConfig], Names { coins, .. }: &Names) -> Result<()> {
    for (index, AssetConfig { chain, name, .. }) in tables.iter().enumerate() {
        let Some(name) = name else { continue };
        if coins.iter().any(|coin| coin.chain == *chain && name.is(&coin.name)) {
            bail!("asset[{index}].name: {name} is the chain's own coin; choose another");
        }
    }
    Ok(())
}
