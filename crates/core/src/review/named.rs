//! Putting trusted names beside a review's addresses, and warning of what only looks like one of them.

use std::collections::{BTreeMap, BTreeSet};

use super::{AssetAmount, Review, plain};
use crate::{
    Address, Asset, Chain,
    evidence::{Finding, FindingCode},
    names::{Glance, Names, skeleton},
};

impl Review {
    /// Fills `names` with those that concern it, and adds a critical finding for each look-alike.
    pub fn named(mut self, names: &Names) -> Self {
        let (parties, tokens) = (self.parties(), self.tokens());
        let suspects = lookalike_addresses(self.wallet, &parties, names)
            .chain(lookalike_assets(&tokens, names));
        self.critical.splice(..0, Vec::from_iter(suspects));

        let targets = self.steps.iter().flat_map(|step| step.targets.iter().copied());
        let others = self.flows.iter().flat_map(|flow| flow.from.into_iter().chain(flow.to));
        let reduced = self.rights_reduced.iter().map(|right| right.spender);
        let mut shown = BTreeSet::from_iter(targets.chain(others).chain(reduced).chain(parties));
        shown.extend(tokens.keys().map(|(_, token)| *token).chain([self.wallet]));
        let mut names =
            Names { coins: vec![], recently_paid: vec![], wallets: vec![], ..names.clone() };
        names.contacts.retain(|contact| shown.contains(&contact.address));
        names.assets.retain(|one| shown.contains(&one.address) && self.chains.contains(&one.chain));
        Self { names, ..self }
    }

    /// Those who get anything, or may take anything.
    fn parties(&self) -> BTreeSet<Address> {
        let paid = self.flows.iter().filter_map(|flow| flow.to);
        let paid = paid.chain(self.assets_out.iter().flat_map(|out| out.counterparties.clone()));
        let spenders = self.rights.iter().map(|right| right.spender);
        let spenders = spenders.chain(self.unmeasured_rights.iter().map(|right| right.spender));
        paid.chain(spenders).filter(|party| *party != self.wallet).collect()
    }

    /// Each token that it shows an amount of, with what that calls itself.
    fn tokens(&self) -> BTreeMap<(Chain, Address), Option<String>> {
        let rights = self.rights.iter().chain(&self.rights_reduced).map(|right| &right.allowed);
        let debts = self.debts.iter().map(|debt| &debt.amount);
        let amounts = self.flows.iter().map(|flow| &flow.amount).chain(rights).chain(debts);
        let token = |amount: &AssetAmount| match amount.asset {
            Asset::Token(token) => Some(((amount.chain, token), amount.symbol.clone())),
            Asset::Native => None,
        };
        amounts.filter_map(token).collect()
    }
}

fn finding(code: FindingCode, message: &str) -> Finding {
    Finding { step: None, ..code.at(0, plain(message)) }
}

/// Having been paid clears no address, since that is what its poisoner hoped for. Only a name does, or being one's own.
fn lookalike_addresses(
    wallet: Address,
    parties: &BTreeSet<Address>,
    names: &Names,
) -> impl Iterator<Item = Finding> {
    let contacts = names.contacts.iter().map(|one| (one.address, Some(one.name.as_str())));
    let assets = names.assets.iter().map(|one| (one.address, Some(one.name.as_str())));
    let own =
        names.wallets.iter().copied().chain([wallet]).map(|own| (own, Some("a wallet of yours")));
    let paid = names.recently_paid.iter().map(|address| (*address, None));
    let known = contacts.chain(assets).chain(own).chain(paid);
    let known = Vec::from_iter(known.map(|(address, name)| (Glance::at(address), name)));
    parties.iter().filter_map(move |party| {
        if known.iter().any(|(one, name)| one.address() == *party && name.is_some()) {
            return None;
        }
        let glance = Glance::at(*party);
        let (real, name) = known.iter().find(|(one, _)| glance.passes_for(one))?;
        let which = name.map_or("which was paid lately".to_owned(), |name| format!("which is {name}"));
        let message = format!(
            "{party} begins and ends like {}, {which}, but it is another address. Compare every character.",
            real.address()
        );
        Some(finding(FindingCode::LookalikeAddress, &message))
    })
}

fn lookalike_assets(
    tokens: &BTreeMap<(Chain, Address), Option<String>>,
    names: &Names,
) -> impl Iterator<Item = Finding> {
    tokens.iter().filter_map(|(&(chain, token), symbol)| {
        let symbol =
            symbol.as_ref().filter(|_| names.of_asset(chain, Asset::Token(token)).is_none())?;
        let mut listed = names.assets.iter().filter(|one| Chain::from(one.chain) == chain);
        let real = listed.find(|one| skeleton(one.name.as_str()) == skeleton(symbol))?;
        let message = format!(
            "The token {token} calls itself {symbol}, but it is not {}, which is {}.",
            real.name, real.address
        );
        Some(finding(FindingCode::LookalikeAsset, &message))
    })
}
