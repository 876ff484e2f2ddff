//! The names that can be trusted: the operator's for assets, and the owner's for payees. What a token calls itself is
//! never one of them.

mod lookalike;
mod name;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub(crate) use lookalike::{Glance, skeleton};
pub use name::{Name, looks_like_address};

use crate::{Address, Asset, Chain, ChainName, Family, text};

/// A refusal lists this many of the names that would do.
const NAMES_OFFERED: usize = 50;

/// An `[[asset]]` of the configuration.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ListedAsset {
    pub chain: ChainName,
    pub address: Address,
    pub name: Name,
}

/// A chain's own coin.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Coin {
    pub chain: ChainName,
    pub name: String,
}

/// An entry of an account's address book.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Contact {
    pub name: Name,
    pub address: Address,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Names {
    pub assets: Vec<ListedAsset>,
    pub coins: Vec<Coin>,
    pub contacts: Vec<Contact>,
    /// Newest first. They have no names, but an address that looks like one of them is suspect.
    pub recently_paid: Vec<Address>,
    /// Up to a page of the caller's wallets, for the same reason.
    #[serde(default)]
    pub wallets: Vec<Address>,
}

impl Names {
    pub fn of_address(&self, address: Address) -> Option<&str> {
        let contact = self.contacts.iter().find(|contact| contact.address == address)?;
        Some(contact.name.as_str())
    }

    pub fn of_asset(&self, chain: Chain, asset: Asset) -> Option<&str> {
        self.assets_on(chain).find(|(listed, _)| *listed == asset).map(|(_, name)| name)
    }

    /// The chain's coin, and then its listed tokens.
    pub fn assets_on(&self, chain: Chain) -> impl Iterator<Item = (Asset, &str)> {
        self.every_asset()
            .filter(move |(on, ..)| *on == chain)
            .map(|(_, asset, name)| (asset, name))
    }

    fn every_asset(&self) -> impl Iterator<Item = (Chain, Asset, &str)> {
        let coins = self.coins.iter().map(|coin| (coin.chain.into(), Asset::Native, &*coin.name));
        let tokens = self.assets.iter();
        coins.chain(
            tokens.map(|one| (one.chain.into(), Asset::Token(one.address), one.name.as_str())),
        )
    }

    /// The address with this name, or why there is none on that family's chains.
    pub fn address_named(&self, typed: &str, family: Family) -> Result<Address, String> {
        let named = self.contacts.iter().find(|contact| contact.name.is(typed));
        let typed = text::quoted(typed);
        match named.map(|contact| contact.address) {
            Some(address) if address.family() == family => Ok(address),
            Some(address) => Err(format!("{typed} is {address}, which is no {family} address")),
            None => {
                let usable = self.contacts.iter().filter(|one| one.address.family() == family);
                let known = offered(usable.map(|contact| contact.name.as_str()));
                Err(format!("{typed} is not an address, and not in the address book. {known}"))
            }
        }
    }

    /// The asset with this name on the chain, or why there is none.
    pub fn asset_named(&self, typed: &str, chain: Chain) -> Result<Asset, String> {
        let named = self.assets_on(chain).find(|(_, name)| name::same(name, typed));
        named.map(|(asset, _)| asset).ok_or_else(|| {
            let known = offered(self.assets_on(chain).map(|(_, name)| name));
            format!("{} is not an address, and not listed on {chain}. {known}", text::quoted(typed))
        })
    }

    /// The asset with this name on each chain that has one, or why none has.
    pub fn assets_named(&self, typed: &str) -> Result<Vec<(Chain, Asset)>, String> {
        let named = self.every_asset().filter(|(.., name)| name::same(name, typed));
        let named = Vec::from_iter(named.map(|(chain, asset, _)| (chain, asset)));
        if named.is_empty() {
            let known = offered(self.every_asset().map(|(.., name)| name));
            return Err(format!(
                "{} is not an address, and not listed. {known}",
                text::quoted(typed)
            ));
        }
        Ok(named)
    }
}

fn offered<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let names = std::collections::BTreeSet::from_iter(names);
    let first = Vec::from_iter(names.iter().copied().take(NAMES_OFFERED)).join(", ");
    match names.len() {
        0 => "No name is known, so give the address".to_owned(),
        count if count <= NAMES_OFFERED => format!("The known names are: {first}"),
        count => format!("The known names are: {first} and {} more", count - NAMES_OFFERED),
    }
}
