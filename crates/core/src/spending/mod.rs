//! What an account has spent, as the chain showed it.
//!
//! An ended Action gives a [`Booking`] for each leg that cost anything. The store keeps those for good, and callers get
//! each of their [`Item`]s as a [`Line`].

mod csv;
mod summary;
mod totals;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub use summary::{Summariser, Summary};
pub use totals::{Tally, Total};

use crate::{
    ActionId, Address, Amount, Asset, Chain, GrantId, Timestamp, TokenId, Who,
    evidence::TokenLabel,
    names::Names,
    policy::Authority,
    price::{Prices, Usd},
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Spending {
    pub lines: Vec<Line>,
    /// Of the measured lines of every page. Only the first page has them.
    pub totals: Option<Vec<Total>>,
    /// How many lines of every page are not in the totals. Only the first page tells.
    pub uncounted_lines: Option<u64>,
    /// Why lines may be missing. Only the first page tells.
    pub warnings: Vec<String>,
    pub next_cursor: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = SpendingLine)]
pub struct Line {
    /// When its Action ended, or when the chain later corrected it.
    pub time: Timestamp,
    pub wallet: Address,
    #[serde(flatten)]
    pub chain: Chain,
    pub kind: LineKind,
    pub status: LineStatus,
    /// Null where nobody got it, as when it is burnt, or where that cannot be told.
    pub payee: Option<Address>,
    /// From the address book, as it is now.
    pub payee_name: Option<String>,
    /// Of what was received.
    pub payer: Option<Address>,
    pub asset: Asset,
    /// The coin's symbol, or the name that the server lists.
    pub asset_name: Option<String>,
    /// What the token calls itself.
    pub symbol: Option<String>,
    pub token_id: Option<Amount>,
    /// In base units. Null unless it was measured.
    pub amount: Option<Amount>,
    /// The same in token units, such as `1.5`, or in base units if the token gives no decimals.
    pub units: Option<String>,
    /// What that was worth when it was signed. Null unless it was measured and had a price.
    pub usd: Option<Usd>,
    /// What the simulation showed, where nothing was measured.
    pub simulated: Option<Sum>,
    /// In the chain's coin. One line of each transaction has it.
    pub fee: Option<Sum>,
    pub fee_usd: Option<Usd>,
    pub hash: Option<String>,
    pub reference: Option<String>,
    pub action: ActionId,
    /// The token that committed it.
    pub proposed_by: TokenId,
    pub approved_by: Approver,
    /// With its names. Null from an earlier release.
    pub proposer: Option<Who>,
    /// Those who approved it after it was held.
    pub approvers: Vec<Who>,
    pub note: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Sum {
    /// In base units.
    pub amount: Amount,
    /// In token units.
    pub units: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum LineKind {
    Sent,
    /// As in a swap. What others send on their own is not listed.
    Received,
    /// Deposited so that a Solana account can exist.
    Rent,
    /// Nothing but a fee, as of an approval or a transaction that failed.
    Fee,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum LineStatus {
    /// Only these are in the totals.
    Measured,
    /// It is on chain, but the node could not show its amount.
    Unmeasured,
    /// It may or may not have happened.
    Unknown,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "by", rename_all = "snake_case")]
pub enum Approver {
    KeyHolder,
    Grant {
        id: GrantId,
    },
    /// `id` is the token that approved it after it was held.
    Owner {
        id: Option<TokenId>,
    },
}

/// What one leg cost, as it is stored.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Booking {
    pub chain: Chain,
    pub authority: Authority,
    /// What its fees are paid in.
    pub coin: TokenLabel,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proposer: Option<Who>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub approvers: Vec<Who>,
    pub items: Vec<Item>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Item {
    pub kind: LineKind,
    pub status: LineStatus,
    /// The other side.
    pub party: Option<Address>,
    pub asset: Asset,
    pub token_id: Option<Amount>,
    pub label: TokenLabel,
    pub amount: Amount,
    pub fee: Option<Amount>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usd: Option<Usd>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fee_usd: Option<Usd>,
    pub hash: Option<String>,
    pub reference: Option<String>,
    pub note: Option<String>,
}

/// A booking as the store gives it back.
#[derive(Debug, Clone, PartialEq)]
pub struct Booked {
    /// It sorts by time, and no other has it.
    pub position: String,
    pub time: Timestamp,
    pub wallet: Address,
    pub action: ActionId,
    pub proposer: TokenId,
    /// Of a Build that was held.
    pub approver: Option<TokenId>,
    pub booking: Booking,
}

impl Sum {
    fn of(amount: Amount, label: &TokenLabel) -> Self {
        Self { amount, units: label.units(amount) }
    }
}

impl Booking {
    /// Keeps what is in one asset. A fee is in the coin, so for the coin it stays even where its line goes.
    pub fn keep_only(&mut self, is_wanted: impl Fn(Asset) -> bool) {
        for item in &mut self.items {
            if !is_wanted(item.asset) && item.fee.is_some() {
                let (fee, hash, reference) = (item.fee, item.hash.take(), item.reference.take());
                *item = Item {
                    reference,
                    fee_usd: item.fee_usd,
                    ..Item::of_fee(fee, hash, &self.coin)
                };
            }
        }
        self.items.retain(|item| is_wanted(item.asset));
    }

    pub fn payees(&self) -> impl Iterator<Item = Address> {
        let paid =
            |item: &&Item| (item.kind, item.status) == (LineKind::Sent, LineStatus::Measured);
        self.items.iter().filter(paid).filter_map(|item| item.party)
    }
}

impl Item {
    /// With `None`, a fee was paid whose amount is not known.
    pub(crate) fn of_fee(fee: Option<Amount>, hash: Option<String>, coin: &TokenLabel) -> Self {
        Self {
            kind: LineKind::Fee,
            status: if fee.is_some() { LineStatus::Measured } else { LineStatus::Unmeasured },
            party: None,
            asset: Asset::Native,
            token_id: None,
            label: coin.clone(),
            amount: Amount::ZERO,
            fee,
            usd: None,
            fee_usd: None,
            hash,
            reference: None,
            note: None,
        }
    }

    pub(crate) fn valued(self, chain: Chain, prices: &Prices) -> Self {
        let value = |asset, amount| {
            prices.of(chain, asset).and_then(|_| prices.value(chain, asset, amount).ok())
        };
        let is_known = self.status == LineStatus::Measured && self.kind != LineKind::Fee;
        let usd = value(self.asset, self.amount).filter(|_| is_known);
        Self { usd, fee_usd: self.fee.and_then(|fee| value(Asset::Native, fee)), ..self }
    }
}

impl Booked {
    pub fn line(&self, item: &Item, names: &Names) -> Line {
        let Booking { chain, authority, coin, .. } = &self.booking;
        let sum = Some(Sum::of(item.amount, &item.label));
        let (measured, simulated) = match item.status {
            LineStatus::Measured => (sum, None),
            _ => (None, sum.filter(|_| item.kind != LineKind::Fee)),
        };
        let (payee, payer) =
            if item.kind == LineKind::Received { (None, item.party) } else { (item.party, None) };
        Line {
            time: self.time,
            wallet: self.wallet,
            chain: *chain,
            kind: item.kind,
            status: item.status,
            payee,
            payee_name: payee.and_then(|payee| names.of_address(payee)).map(str::to_owned),
            payer,
            asset: item.asset,
            asset_name: names.of_asset(*chain, item.asset).map(str::to_owned),
            symbol: item.label.symbol.clone(),
            token_id: item.token_id,
            amount: measured.as_ref().map(|sum| sum.amount),
            units: measured.map(|sum| sum.units),
            usd: item.usd,
            fee_usd: item.fee_usd,
            simulated,
            fee: item.fee.map(|fee| Sum::of(fee, coin)),
            hash: item.hash.clone(),
            reference: item.reference.clone(),
            action: self.action.clone(),
            proposed_by: self.proposer.clone(),
            approved_by: match authority {
                Authority::KeyHolder | Authority::SafeOwners => Approver::KeyHolder,
                Authority::Grant { id } => Approver::Grant { id: id.clone() },
                Authority::Owner | Authority::Held { .. } => {
                    Approver::Owner { id: self.approver.clone() }
                }
            },
            proposer: self.booking.proposer.clone(),
            approvers: self.booking.approvers.clone(),
            note: item.note.clone(),
        }
    }
}

impl std::fmt::Display for LineKind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl std::fmt::Display for LineStatus {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl std::fmt::Display for Approver {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::KeyHolder => f.write_str("key holder"),
            Self::Grant { id } => id.fmt(f),
            Self::Owner { id } => f.write_str(id.as_deref().unwrap_or("owner")),
        }
    }
}
