//! The most that some steps can cost the wallet.

use std::{collections::BTreeMap, fmt, str::FromStr};

use alloy_primitives::U256;

use crate::{
    Address, Amount, Asset, Chain,
    evidence::{ApprovalKind, Debt, DebtKind, Effects, Evidence, Fee, FeeKind, Right, TokenLabel},
    price::Prices,
};

/// What a budget counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cost {
    /// An NFT counts as one unit of its collection.
    Asset(Asset),
    Debt {
        asset: Asset,
        market: Address,
    },
    /// What the same Action's `Asset` was worth, in the units of a [`Usd`](crate::price::Usd).
    Dollars(Asset),
}

impl From<Asset> for Cost {
    fn from(asset: Asset) -> Self {
        Self::Asset(asset)
    }
}

impl From<&Debt> for Cost {
    fn from(debt: &Debt) -> Self {
        Self::Debt { asset: debt.asset, market: debt.market }
    }
}

impl From<&Right> for Cost {
    fn from(right: &Right) -> Self {
        match (right.borrows, right.asset) {
            (Some(asset), Asset::Token(market)) => Self::Debt { asset, market },
            _ => Self::Asset(right.asset),
        }
    }
}

/// As it is stored: the asset, for a debt with `@` and its market, and for its dollars after `usd:`.
impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Asset(asset) => asset.fmt(f),
            Self::Debt { asset, market } => write!(f, "{asset}@{market}"),
            Self::Dollars(asset) => write!(f, "usd:{asset}"),
        }
    }
}

impl FromStr for Cost {
    type Err = String;

    fn from_str(stored: &str) -> Result<Self, String> {
        if let Some(asset) = stored.strip_prefix("usd:") {
            return asset.parse().map(Self::Dollars);
        }
        match stored.split_once('@') {
            Some((asset, market)) => {
                Ok(Self::Debt { asset: asset.parse()?, market: market.parse()? })
            }
            None => stored.parse().map(Self::Asset),
        }
    }
}

impl Cost {
    pub fn asset(self) -> Asset {
        match self {
            Self::Asset(asset) | Self::Debt { asset, .. } | Self::Dollars(asset) => asset,
        }
    }

    /// How these steps, or their fees, label it.
    pub(super) fn label<'a>(
        self,
        chain: Chain,
        steps: impl IntoIterator<Item = &'a Effects>,
        fees: &[Fee],
    ) -> TokenLabel {
        let labels = steps.into_iter().flat_map(|step| {
            (step.changes.iter().map(|one| (one.chain, one.asset.into(), &one.label)))
                .chain(step.rights.iter().map(|one| (one.chain, one.into(), &one.label)))
                .chain(step.debts.iter().map(|one| (one.chain, one.into(), &one.label)))
        });
        let mut labels = labels.filter(|(on, cost, _)| (*on, *cost) == (chain, self));
        let coin = fees.iter().find(|fee| (fee.chain, fee.asset) == (chain, self.asset()));
        (labels.next().map(|(.., label)| label.clone()))
            .or(coin.map(|fee| TokenLabel::of_coin(&fee.symbol, fee.decimals)))
            .unwrap_or_default()
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Spend(pub BTreeMap<(Chain, Cost), Amount>);

impl Spend {
    /// The dollars of an amount that had no price.
    pub const UNKNOWN: Amount = Amount(U256::MAX);

    pub fn add(&mut self, chain: Chain, cost: impl Into<Cost>, amount: Amount) {
        if !amount.is_zero() {
            let total = self.0.entry((chain, cost.into())).or_default();
            *total = total.saturating_add(amount);
        }
    }

    pub fn of(&self, chain: Chain, cost: impl Into<Cost>) -> Amount {
        self.0.get(&(chain, cost.into())).copied().unwrap_or_default()
    }

    /// Adds what each asset is worth, unless nothing has a price. An unknown worth fills any budget that counts it.
    pub fn with_dollars(mut self, prices: &Prices) -> Self {
        let costs = Vec::from_iter(
            self.0.iter().filter(|_| !prices.is_empty()).map(|(key, amount)| (*key, *amount)),
        );
        for ((chain, cost), amount) in costs {
            let Cost::Asset(asset) = cost else { continue };
            let worth = prices.value(chain, asset, amount).map_or(Self::UNKNOWN, |usd| usd.0);
            self.add(chain, Cost::Dollars(asset), worth);
        }
        self
    }

    pub fn raise_to(&mut self, other: &Self) {
        for (&(chain, cost), amount) in &other.0 {
            self.add(chain, cost, amount.saturating_sub(self.of(chain, cost)));
        }
    }

    /// What leaves or is borrowed in each step, added up. What arrives or is repaid in a later step may never be.
    pub fn outflow<'a>(wallet: Address, steps: impl IntoIterator<Item = &'a Effects>) -> Self {
        let mut outflow = Self::default();
        steps.into_iter().for_each(|step| outflow.add_outflow(wallet, step));
        outflow
    }

    fn add_outflow(&mut self, wallet: Address, step: &Effects) {
        step.outflows(wallet)
            .for_each(|change| self.add(change.chain, change.asset, change.amount));
        let loans = step.debts.iter().filter(|debt| debt.kind == DebtKind::Borrow);
        loans.for_each(|debt| self.add(debt.chain, debt, debt.amount));
    }

    /// The peak, over every prefix of the steps, of the outflow plus the allowances that they have given and not
    /// yet used: a later step may never land. One that a later step replaces may be used first, so it counts as gone.
    pub fn peak<'a>(wallet: Address, steps: impl IntoIterator<Item = &'a Effects>) -> Self {
        let (mut peak, mut outflow, mut given) =
            (Self::default(), Self::default(), Vec::<&Right>::new());
        for step in steps {
            outflow.add_outflow(wallet, step);
            for right in &step.rights {
                match given.iter().position(|earlier| earlier.is_same(right)) {
                    Some(index) => {
                        let earlier = std::mem::replace(&mut given[index], right);
                        let paid = Self::outflow(wallet, [step]).of(right.chain, right);
                        let kept_or_used = if right.is_set {
                            Amount::ZERO
                        } else {
                            right.after.saturating_add(paid)
                        };
                        outflow.add(right.chain, right, earlier.after.saturating_sub(kept_or_used));
                    }
                    None if right.is_given() => given.push(right),
                    None => {}
                }
            }
            let mut exposed = outflow.clone();
            for &right in &given {
                let is_all = right.kind == ApprovalKind::Operator && !right.after.is_zero();
                exposed.add(
                    right.chain,
                    right,
                    if is_all { Amount(U256::MAX) } else { right.after },
                );
            }
            peak.raise_to(&exposed);
        }
        peak
    }
}

/// The most that the step at `index` may cost `payer` in fees, bumps included: twice the estimate for its gas limit.
pub fn fee_cap(payer: Address, evidence: &Evidence, index: usize) -> Amount {
    let Some(step) = evidence.step(index) else { return Amount::ZERO };
    let price = evidence
        .report
        .chains
        .iter()
        .find(|report| report.chain == step.chain)
        .and_then(|report| report.gas_price);
    let estimate: Amount = (step.fees.iter().filter(|fee| fee.account == payer))
        .map(|fee| match (fee.kind, price.zip(step.gas_limit)) {
            (FeeKind::Network, Some((price, limit))) => Amount(price.0.saturating_mul(limit.0)),
            _ => fee.amount,
        })
        .sum();
    estimate.saturating_add(estimate)
}
