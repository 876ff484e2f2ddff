//! The names that a caller may use and is shown: listed assets, and its account's address book.

use std::collections::BTreeSet;

use lockgate_core::{
    Address, Asset, Caller, Chain, Code, Error, Result, Scope, limits,
    names::{Coin, Contact, ListedAsset, Name, Names},
    period::Period,
};
use lockgate_store::{BookingFilter, PageRequest};

use crate::{Pipeline, READ_SCOPES};

impl Pipeline {
    /// The configuration's tokens on one chain.
    pub fn listed_assets(&self, chain: Chain) -> impl Iterator<Item = &ListedAsset> {
        self.assets.iter().filter(move |asset| Chain::from(asset.chain) == chain)
    }

    /// The listed assets and each chain's coin, which are the same for every account. No node is asked.
    pub async fn asset_names(&self) -> Result<Names> {
        let mut coins = vec![];
        for chain in Vec::from_iter(self.chains()) {
            let label = self.family(chain.family())?.label(chain, Asset::Native).await?;
            coins.extend(label.symbol.map(|name| Coin { chain: chain.into(), name }));
        }
        Ok(Names { assets: self.assets.clone(), coins, ..Names::default() })
    }

    pub async fn contacts(&self, caller: &Caller) -> Result<Vec<Contact>> {
        caller.require_any(&READ_SCOPES)?;
        self.store.contacts(&caller.account).await
    }

    /// All that a review is checked against. Only payments that the caller may see count as recent.
    pub async fn names(&self, caller: &Caller) -> Result<Names> {
        caller.require_any(&READ_SCOPES)?;
        let wallets =
            self.wallets(caller, PageRequest::new(None, Some(limits::PAGE_ITEMS as u64))?);
        let (contacts, recently_paid, wallets) =
            tokio::try_join!(self.contacts(caller), self.recently_paid(caller), wallets)?;
        let wallets = wallets.items.iter().map(|wallet| wallet.address).collect();
        Ok(Names { contacts, recently_paid, wallets, ..self.asset_names().await? })
    }

    async fn recently_paid(&self, caller: &Caller) -> Result<Vec<Address>> {
        let period = Period { from: Some(self.now() - limits::RECENTLY_PAID_SECONDS), until: None };
        let filter = BookingFilter { period, wallet: None, is_newest_first: true };
        let recent = self.store.bookings(caller, filter, None, limits::RECENTLY_PAID).await?;
        let (payees, mut seen) =
            (recent.iter().flat_map(|one| one.booking.payees()), BTreeSet::new());
        Ok(payees.filter(|payee| seen.insert(*payee)).take(limits::RECENTLY_PAID).collect())
    }

    pub async fn put_contact(&self, caller: &Caller, contact: &Contact) -> Result<()> {
        require_unconfined_owner(caller)?;
        if contact.address.is_unspendable() {
            return Err(Error::invalid("address", "nobody can spend from it"));
        }
        self.store.put_contact(caller.into(), contact, self.now()).await
    }

    pub async fn delete_contact(&self, caller: &Caller, name: &Name) -> Result<Contact> {
        require_unconfined_owner(caller)?;
        self.store.delete_contact(caller.into(), name, self.now()).await
    }
}

/// A name decides where every wallet's and every App's payments to it go.
fn require_unconfined_owner(caller: &Caller) -> Result<()> {
    caller.require(Scope::WalletAdmin)?;
    if caller.apps.is_some() || caller.wallets.is_some() {
        let cause = "the address book is the whole account's; use a token that is not confined";
        return Err(Code::InsufficientScope.because(cause));
    }
    Ok(())
}
