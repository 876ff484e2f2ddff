//! A list's entries as payments: on which chain, of which asset, and how many base units.

use std::collections::{BTreeMap, btree_map};

use lockgate_core::{
    Address, Amount, Asset, Chain, ChainName, Family, Quantity,
    evidence::TokenLabel,
    names::{Names, looks_like_address},
    reference::Reference,
};
use serde_json::{Value, json};

use super::{
    faults::Faults,
    list::{Entry, Payee},
};
use crate::{
    api::Api,
    failure::{Exit, Result},
    funds::{self, Funds},
};

/// What makes two payments the same one.
#[derive(Debug, Clone, PartialEq)]
pub struct Payment {
    pub chain: Chain,
    pub to: Address,
    pub asset: Asset,
    pub quantity: Quantity,
}

#[derive(Debug, Clone)]
pub struct Row {
    pub line: usize,
    pub payment: Payment,
    /// In base units.
    pub amount: Amount,
    pub label: TokenLabel,
    pub memo: Option<String>,
    /// From its own cell.
    pub reference: Option<Reference>,
}

impl Row {
    /// Such as `1.5 USDC`.
    pub fn shown(&self) -> String {
        format!("{} {}", self.payment.quantity, self.label.called(self.payment.asset))
    }
}

pub struct Resolver<'a> {
    pub api: &'a Api,
    pub names: &'a Names,
    pub wallet: Address,
    /// What the options give.
    pub chain: Option<ChainName>,
    pub asset: Option<&'a str>,
    /// What the wallet has of each asset that was asked for, or why that is no asset.
    pub funds: BTreeMap<(Chain, Asset), Result<Funds, String>>,
}

impl Resolver<'_> {
    /// The entries that have no fault.
    pub async fn rows(&mut self, entries: Vec<Entry>, faults: &mut Faults) -> Result<Vec<Row>> {
        let usual = match self.chain {
            Some(chain) => Some(chain),
            None => self.only_chain().await?,
        };
        let mut rows = vec![];
        for Entry { line, to, quantity, asset, reference, memo, chain } in entries {
            let to = faults.take(line, "to", self.payee(&to));
            let Some(chain) = faults.take(line, "chain", self.chain(chain, usual)) else {
                continue;
            };
            // Fees are paid in the coin, so its balance is needed whatever the asset.
            let coin = self.label(chain, Asset::Native).await?;
            let Some(_) = faults.take(line, "chain", coin) else { continue };
            let asset = self.asset(asset.as_deref(), chain);
            let Some(asset) = faults.take(line, "asset", asset) else { continue };
            let label = self.label(chain, asset).await?;
            let Some(label) = faults.take(line, "asset", label) else { continue };
            let amount = faults.take(line, "amount", label.to_send(&quantity));
            if let (Some(to), Some(amount)) = (to, amount) {
                let payment = Payment { chain, to, asset, quantity };
                rows.push(Row { line, payment, amount, label, memo, reference });
            }
        }
        Ok(rows)
    }

    async fn only_chain(&self) -> Result<Option<ChainName>> {
        let family = self.wallet.family();
        let context: Value =
            self.api.read_tool(&format!("{family}_get_context"), &json!({})).await?;
        self.api.read(context[if family == Family::Evm { "chain_id" } else { "cluster" }].clone())
    }

    fn payee(&self, payee: &Payee) -> Result<Address, String> {
        let (wallet, family) = (self.wallet, self.wallet.family());
        let to = match payee {
            Payee::Address(address) => *address,
            Payee::Name(name) => self.names.address_named(name, family)?,
        };
        if to.family() != family {
            return Err(format!(
                "{to} is of another chain family than the wallet; pay it in a list of its own"
            ));
        }
        if to == wallet {
            return Err(format!("{to} is the wallet that pays"));
        }
        Ok(to)
    }

    fn chain(&self, own: Option<ChainName>, usual: Option<ChainName>) -> Result<Chain, String> {
        let chain =
            own.or(usual).ok_or("the server has several; give --chain, or fill this column")?;
        match (Chain::from(chain), self.chain.map(Chain::from)) {
            (chain, Some(chosen)) if chain != chosen => {
                Err(format!("is {chain}, and --chain is {chosen}"))
            }
            (chain, _) if chain.family() != self.wallet.family() => {
                Err(format!("{chain} is of another chain family than the wallet"))
            }
            (chain, _) => Ok(chain),
        }
    }

    /// An empty cell never stands for the coin: a token that came out empty would pay something else.
    fn asset(&self, cell: Option<&str>, chain: Chain) -> Result<Asset, String> {
        let typed = match (cell, self.asset) {
            (None, None) => return Ok(Asset::Native),
            (Some(""), None) => {
                return Err(
                    "is empty; write native for the chain's coin, or give --asset".to_owned()
                );
            }
            (None | Some(""), Some(typed)) | (Some(typed), _) => typed,
        };
        match typed {
            _ if typed.eq_ignore_ascii_case("native") => Ok(Asset::Native),
            _ if looks_like_address(typed) => typed.parse(),
            _ => self.names.asset_named(typed, chain),
        }
    }

    /// The inner error is the row's fault.
    async fn label(&mut self, chain: Chain, asset: Asset) -> Result<Result<TokenLabel, String>> {
        let funds = match self.funds.entry((chain, asset)) {
            btree_map::Entry::Occupied(known) => known.into_mut(),
            btree_map::Entry::Vacant(new) => {
                new.insert(match funds::read(self.api, self.wallet, chain, asset).await {
                    Err(failure) if failure.exit == Exit::Input => Err(failure.message),
                    Ok(funds) if funds.label.decimals.is_none() => {
                        Err(format!("{asset} is no token on {chain}, or gives no decimals"))
                    }
                    read => {
                        let mut funds = read?;
                        let listed = self.names.of_asset(chain, asset).map(str::to_owned);
                        funds.label.symbol = listed.or(funds.label.symbol);
                        Ok(funds)
                    }
                })
            }
        };
        Ok(funds.clone().map(|funds| funds.label))
    }
}
