//! The `[[asset]]` tables of the configuration file.

use anyhow::{Result, bail, ensure};
use lockgate_core::{
    Address, Chain, ChainName, limits,
    names::{ListedAsset, Name, Names},
};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AssetConfig {
    chain: ChainName,
    address: Address,
    name: Name,
}

/// On each chain a name has one address, and an address one name.
pub fn listed(tables: &[AssetConfig], chains: &[Chain]) -> Result<Vec<ListedAsset>> {
    let most = limits::LISTED_ASSETS;
    ensure!(tables.len() <= most, "asset: there may be at most {most} tables");
    let mut listed = Vec::<ListedAsset>::new();
    for (index, AssetConfig { chain, address, name }) in tables.iter().enumerate() {
        let (key, on) = (format!("asset[{index}]"), Chain::from(*chain));
        ensure!(chains.contains(&on), "{key}.chain: {on} is not configured");
        ensure!(address.family() == on.family(), "{key}.address: is no address on {on}");
        for earlier in listed.iter().filter(|earlier| earlier.chain == *chain) {
            ensure!(!earlier.name.is(name.as_str()), "{key}.name: another asset on {on} has it");
            ensure!(earlier.address != *address, "{key}.address: is listed as {}", earlier.name);
        }
        listed.push(ListedAsset { chain: *chain, address: *address, name: name.clone() });
    }
    Ok(listed)
}

/// "1 ETH" must not be able to mean a token.
pub fn require_apart_from_coins(Names { assets, coins, .. }: &Names) -> Result<()> {
    for (index, ListedAsset { chain, name, .. }) in assets.iter().enumerate() {
        if coins.iter().any(|coin| coin.chain == *chain && name.is(&coin.name)) {
            bail!("asset[{index}].name: {name} is the chain's own coin; choose another");
        }
    }
    Ok(())
}
