//! A budget: how much of an asset may leave or be borrowed, or how many dollars' worth of several may leave.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::Value;
use utoipa::{PartialSchema, ToSchema};

use super::Cost;
use crate::{
    Amount, Asset, Chain, ChainName, Error, Family, Result, Whole, evidence::TokenLabel,
    json::or_default, price::Usd, text,
};

/// Its amounts are base units, or those of a [`Usd`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Written", into = "Written")]
pub struct Budget {
    pub counts: Counts,
    pub per_commit: Option<Amount>,
    pub per_window: Option<Amount>,
    pub window_seconds: Option<Whole>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Counts {
    /// For debt, what is owed. A market's or a debt token's address confines it to that one.
    Asset(ChainAsset, BudgetKind),
    /// An edit has taken the `former` assets out. They may not leave, and what they cost still counts.
    Dollars { assets: Vec<ChainAsset>, former: Vec<ChainAsset> },
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ChainAsset {
    pub chain: ChainName,
    pub asset: Asset,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum BudgetKind {
    /// What leaves, and what others are allowed to take.
    #[default]
    Spend,
    /// What is borrowed, and what others are allowed to borrow in the wallet's name.
    Debt,
}

impl BudgetKind {
    pub fn is_spend(&self) -> bool {
        *self == Self::Spend
    }
}

impl ChainAsset {
    pub fn new(chain: Chain, asset: Asset) -> Self {
        Self { chain: chain.into(), asset }
    }
}

impl Budget {
    /// Whether a charge uses it up.
    pub fn covers(&self, chain: Chain, cost: Cost) -> bool {
        let on = |asset| ChainAsset::new(chain, asset);
        match (&self.counts, cost) {
            (Counts::Asset(own, BudgetKind::Spend), Cost::Asset(asset)) => *own == on(asset),
            (Counts::Asset(own, BudgetKind::Debt), Cost::Debt { asset, market }) => {
                [on(asset), on(Asset::Token(market))].contains(own)
            }
            (Counts::Dollars { assets, former }, Cost::Dollars(asset)) => {
                assets.contains(&on(asset)) || former.contains(&on(asset))
            }
            _ => false,
        }
    }

    /// Whether it lets the wallet incur this at all.
    pub fn allows(&self, chain: Chain, cost: Cost) -> bool {
        match cost {
            Cost::Asset(asset) => self.spendable().contains(&ChainAsset::new(chain, asset)),
            _ => self.covers(chain, cost),
        }
    }

    /// The assets that it lets leave.
    pub fn spendable(&self) -> &[ChainAsset] {
        match &self.counts {
            Counts::Asset(_, BudgetKind::Debt) => &[],
            _ => self.assets(),
        }
    }

    pub fn assets(&self) -> &[ChainAsset] {
        match &self.counts {
            Counts::Asset(own, _) => std::slice::from_ref(own),
            Counts::Dollars { assets, .. } => assets,
        }
    }

    /// The one asset that its amounts are in. `None` for dollars.
    pub fn unit(&self) -> Option<ChainAsset> {
        if let Counts::Asset(own, _) = self.counts { Some(own) } else { None }
    }

    /// One of its amounts as people read it. Dollars need no label.
    pub fn show(&self, amount: Amount, label: &TokenLabel) -> String {
        self.unit().map_or_else(|| Usd(amount).shown_as_left(), |own| label.show(amount, own.asset))
    }

    /// One of its amounts as the API writes it.
    pub fn written(&self, amount: Amount) -> Limit {
        if self.unit().is_some() { Limit::Whole(amount) } else { Limit::Decimal(Usd(amount)) }
    }

    /// The other way. `None` for a fraction of a base unit.
    pub fn read(&self, limit: Limit) -> Option<Amount> {
        match (self.unit(), limit) {
            (None, Limit::Whole(dollars)) => Some(Usd::whole(dollars).0),
            (None, Limit::Decimal(Usd(amount))) | (_, Limit::Whole(amount)) => Some(amount),
            (Some(_), Limit::Decimal(_)) => None,
        }
    }

    pub(super) fn validate(
        &self,
        index: usize,
        chains: &[ChainName],
        family: Family,
    ) -> Result<()> {
        let refuse =
            |field: &str, cause| Err(Error::invalid(format!("budgets[{index}].{field}"), cause));
        for (place, one) in self.assets().iter().enumerate() {
            let within = self.unit().map_or_else(|| format!("assets[{place}]."), |_| String::new());
            if !chains.contains(&one.chain) {
                return refuse(&(within + "chain"), "is not among the grant's chains");
            }
            if matches!(one.asset, Asset::Token(token) if token.family() != family) {
                return refuse(&(within + "asset"), "is of another chain family than the wallet");
            }
        }
        match (self.per_commit, self.per_window, self.window_seconds) {
            _ if self.assets().is_empty() => {
                refuse("assets", "is required with usd; name each {chain, asset} that may leave")
            }
            (None, None, _) => refuse("perCommit", "give perCommit, perWindow or both"),
            (_, Some(_), None | Some(Whole(0))) => {
                refuse("windowSeconds", "is required with perWindow, and at least 1")
            }
            (_, None, Some(_)) => refuse("perWindow", "is required with windowSeconds"),
            _ => Ok(()),
        }
    }
}

/// A limit on one asset, or with the asset `usd` one total in dollars over `assets`.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Written {
    /// Required, but not with `usd`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    chain: Option<ChainName>,
    /// For debt, what is owed. A market's or a debt token's address confines it to that one.
    asset: Unit,
    /// With `usd`, what may leave.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    assets: Vec<ChainAsset>,
    /// Set by the server: what an edit took out of `assets`. What was spent of these still counts.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    former_assets: Vec<ChainAsset>,
    #[serde(
        default,
        deserialize_with = "or_default",
        skip_serializing_if = "BudgetKind::is_spend"
    )]
    kind: BudgetKind,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    per_commit: Option<Limit>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    per_window: Option<Limit>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    window_seconds: Option<Whole>,
}

impl PartialSchema for Budget {
    fn schema() -> utoipa::openapi::RefOr<utoipa::openapi::Schema> {
        Written::schema()
    }
}

impl ToSchema for Budget {
    fn schemas(all: &mut Vec<(String, utoipa::openapi::RefOr<utoipa::openapi::Schema>)>) {
        Written::schemas(all);
    }
}

impl TryFrom<Written> for Budget {
    type Error = String;

    fn try_from(written: Written) -> Result<Self, Self::Error> {
        let Written { chain, asset, assets, former_assets: former, kind, .. } = written;
        let counts = match (asset, chain) {
            (Unit::Usd, Some(_)) => {
                return Err(".chain: is not for usd; give each asset's chain in assets".into());
            }
            (Unit::Usd, None) if !kind.is_spend() => {
                return Err(
                    ".kind: usd counts only what leaves; give each debt a budget in its own asset"
                        .into(),
                );
            }
            (Unit::Usd, None) => Counts::Dollars { assets, former },
            (Unit::Asset(_), None) => return Err("missing field `chain`".into()),
            _ if !assets.is_empty() || !former.is_empty() => {
                return Err(".assets: is only for the asset usd".into());
            }
            (Unit::Asset(asset), Some(chain)) => Counts::Asset(ChainAsset { chain, asset }, kind),
        };
        let bare = Self {
            counts,
            per_commit: None,
            per_window: None,
            window_seconds: written.window_seconds,
        };
        let read = |field, limit: Option<Limit>| {
            let cause = || format!(".{field}: has a fraction; give a whole number of base units");
            limit.map(|limit| bare.read(limit).ok_or_else(cause)).transpose()
        };
        let (per_commit, per_window) =
            (read("perCommit", written.per_commit)?, read("perWindow", written.per_window)?);
        Ok(Self { per_commit, per_window, ..bare })
    }
}

impl From<Budget> for Written {
    fn from(budget: Budget) -> Self {
        let [per_commit, per_window] = [budget.per_commit, budget.per_window]
            .map(|most| most.map(|most| budget.written(most)));
        let (chain, asset, kind, assets, former_assets) = match budget.counts {
            Counts::Asset(own, kind) => {
                (Some(own.chain), Unit::Asset(own.asset), kind, vec![], vec![])
            }
            Counts::Dollars { assets, former } => {
                (None, Unit::Usd, BudgetKind::Spend, assets, former)
            }
        };
        let window_seconds = budget.window_seconds;
        Self { chain, asset, assets, former_assets, kind, per_commit, per_window, window_seconds }
    }
}

/// What a budget's amounts are in.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Unit {
    Asset(Asset),
    Usd,
}

text::string_on_the_wire!(Unit, "`native`, a token's address, a mint, or `usd`.");

impl fmt::Display for Unit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Self::Asset(asset) = self { asset.fmt(f) } else { f.write_str("usd") }
    }
}

impl FromStr for Unit {
    type Err = String;

    fn from_str(typed: &str) -> Result<Self, String> {
        match typed.trim().eq_ignore_ascii_case("usd") {
            true => Ok(Self::Usd),
            false => typed.parse().map(Self::Asset),
        }
    }
}

/// A budget's amount as it is written. Only its budget knows the unit.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Limit {
    Whole(Amount),
    Decimal(Usd),
}

text::string_on_the_wire!(@out Limit, "A whole number of base units, or in a budget of `usd` dollars such as \"12.5\".");

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Whole(amount) => amount.fmt(f),
            Self::Decimal(dollars) => dollars.fmt(f),
        }
    }
}

impl<'de> Deserialize<'de> for Limit {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let limit = match Value::deserialize(deserializer)? {
            Value::String(typed) if typed.contains('.') => typed.parse().map(Self::Decimal),
            whole => Amount::deserialize(whole).map(Self::Whole).map_err(|cause| cause.to_string()),
        };
        limit.map_err(de::Error::custom)
    }
}
