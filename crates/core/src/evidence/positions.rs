//! What the wallet owes, what it holds inside contracts, and rights that no standard describes.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Finding, FindingCode, Severity, TokenLabel};
use crate::{Address, Amount, Asset, Chain};

/// A change in what the wallet owes to one market. Interest that had already accrued is no part of it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Debt {
    pub kind: DebtKind,
    /// What is owed.
    pub asset: Asset,
    pub amount: Amount,
    /// The whole debt after the step.
    pub owed: Amount,
    /// The contract that keeps the debt: a market, or a debt token.
    pub market: Address,
    #[serde(flatten)]
    pub label: TokenLabel,
    #[serde(flatten)]
    pub chain: Chain,
    pub step: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum DebtKind {
    Borrow,
    Repay,
}

/// A change in something of the wallet's that is no balance of a token.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Position {
    pub kind: PositionKind,
    /// The contract that keeps it, or on Solana the account.
    pub contract: Address,
    /// Its size before and after, where that is measured: liquidity, or lamports.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub size: Option<Size>,
    /// Someone else, who is credited with it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub beneficiary: Option<Address>,
    /// What happens, as a sentence.
    pub description: String,
    #[serde(flatten)]
    pub chain: Chain,
    pub step: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Size {
    pub before: Amount,
    pub after: Amount,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum PositionKind {
    Liquidity,
    Stake,
    /// Not measured, but what the wallet pays in the same step bounds it.
    PaidFor,
    /// Neither measured nor bounded.
    Unmeasured,
}

/// A contract now ties someone to the wallet, or to something of the wallet's. What they may do is unknown.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct UnmeasuredRight {
    /// On Solana, the account.
    pub contract: Address,
    pub spender: Address,
    #[serde(flatten)]
    pub chain: Chain,
    pub step: u32,
}

impl Debt {
    pub fn shown(&self) -> String {
        self.label.show(self.amount, self.asset)
    }

    pub fn is_same(&self, other: &Self) -> bool {
        (self.chain, self.market, self.asset) == (other.chain, other.market, other.asset)
    }

    /// One change for each debt that ends other than it began.
    pub fn net<'a>(debts: impl IntoIterator<Item = &'a Self>) -> Vec<Self> {
        let mut totals = Vec::<Self>::new();
        for debt in debts {
            let Some(total) = totals.iter_mut().find(|total| total.is_same(debt)) else {
                totals.push(debt.clone());
                continue;
            };
            let amount = match total.kind == debt.kind {
                true => total.amount.saturating_add(debt.amount),
                false => Amount(total.amount.0.abs_diff(debt.amount.0)),
            };
            let kind = if debt.amount > total.amount { debt.kind } else { total.kind };
            *total = Self { kind, amount, ..debt.clone() };
        }
        totals.retain(|total| !total.amount.is_zero());
        totals
    }
}

impl Position {
    /// One that has no size and no beneficiary.
    pub fn new(
        kind: PositionKind,
        contract: Address,
        description: String,
        (chain, step): (Chain, u32),
    ) -> Self {
        Self { kind, contract, size: None, beneficiary: None, description, chain, step }
    }

    pub fn gain(&self) -> Amount {
        self.size.map_or(Amount::ZERO, |size| size.after.saturating_sub(size.before))
    }

    pub fn loss(&self) -> Amount {
        self.size.map_or(Amount::ZERO, |size| size.before.saturating_sub(size.after))
    }

    pub(super) fn finding(&self) -> Option<Finding> {
        let finding = || FindingCode::UnmeasuredPosition.at(self.step, &self.description);
        match self.kind {
            PositionKind::Liquidity | PositionKind::Stake => None,
            PositionKind::PaidFor => Some(Finding { severity: Severity::Info, ..finding() }),
            PositionKind::Unmeasured => Some(finding()),
        }
    }
}

impl UnmeasuredRight {
    pub fn shown(&self) -> String {
        let Self { contract, spender, .. } = self;
        format!(
            "{contract} now ties {spender} to the wallet, or to something of the wallet's. What that lets them do or take could not be measured."
        )
    }
}
