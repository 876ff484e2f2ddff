//! Effects: assets that move, rights over the wallet's assets, and changes of control.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Debt, Position, PositionKind, TokenLabel, UnmeasuredRight};
use crate::{Address, Amount, Asset, Chain};

/// What one or more steps do.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Effects {
    /// Of every measured account, without network fees.
    pub changes: Vec<BalanceChange>,
    pub rights: Vec<Right>,
    pub controls: Vec<ControlChange>,
    pub rent: Vec<Rent>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub refunds: Vec<Rent>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub debts: Vec<Debt>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub positions: Vec<Position>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unmeasured_rights: Vec<UnmeasuredRight>,
}

/// Lamports that let a Solana account exist, as they are deposited or refunded. The wallet's change includes them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Rent {
    pub account: Address,
    pub amount: Amount,
    /// Who can close this token account or mint, and so take the rent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub closer: Option<Address>,
    pub step: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Standard {
    Native,
    Erc20,
    Erc721,
    Erc1155,
    /// Only of a Solana delegate.
    Spl,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Direction {
    In,
    Out,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct BalanceChange {
    pub account: Address,
    pub asset: Asset,
    pub amount: Amount,
    pub direction: Direction,
    pub standard: Option<Standard>,
    #[serde(flatten)]
    pub label: TokenLabel,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub token_id: Option<Amount>,
    /// The other side, when there is exactly one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub counterparty: Option<Address>,
    #[serde(flatten)]
    pub chain: Chain,
    /// Absent from totals over several steps.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub step: Option<u32>,
}

/// One account's stock of one asset.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Holding {
    pub chain: Chain,
    pub account: Address,
    pub asset: Asset,
    pub token_id: Option<Amount>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum ApprovalKind {
    /// An amount of a fungible token.
    Allowance,
    /// One NFT.
    Token,
    /// A whole collection.
    Operator,
}

/// A spender's right over the wallet's assets, before and after a step. For a token or an operator, 1 is approved.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Right {
    pub account: Address,
    pub spender: Address,
    pub asset: Asset,
    pub kind: ApprovalKind,
    pub standard: Standard,
    pub before: Amount,
    pub after: Amount,
    /// The step sets the allowance, or may, so `after` is not merely what is left of `before`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_set: bool,
    pub unlimited: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub token_id: Option<Amount>,
    /// Where the allowance is kept, when it is not the token: Permit2, or a Solana token account.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub via: Option<Address>,
    /// When the right lapses, or for a permit the last moment to use the signature.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deadline: Option<Amount>,
    /// For a credit delegation, what the spender may borrow in the wallet's name. `asset` is then the debt token.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub borrows: Option<Asset>,
    #[serde(flatten)]
    pub label: TokenLabel,
    #[serde(flatten)]
    pub chain: Chain,
    pub step: u32,
}

/// A [`Right`] in the shape of `simulation.approvals`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Approval {
    pub account: Address,
    pub spender: Address,
    pub asset: Asset,
    pub kind: ApprovalKind,
    pub standard: Standard,
    /// The allowance that stands after the step.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub amount: Option<Amount>,
    pub approved: bool,
    pub unlimited: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub token_id: Option<Amount>,
    #[serde(flatten)]
    pub label: TokenLabel,
    /// Absent on Solana: clients refuse a `cluster` here.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub chain_id: Option<u64>,
    pub step: u32,
}

/// A change in who commands a contract or an account.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ControlChange {
    pub account: Address,
    /// What changed, such as `owner` or `implementation`.
    pub what: String,
    pub before: String,
    pub after: String,
    #[serde(flatten)]
    pub chain: Chain,
    pub step: u32,
}

impl BalanceChange {
    pub fn holding(&self) -> Holding {
        Holding {
            chain: self.chain,
            account: self.account,
            asset: self.asset,
            token_id: self.token_id,
        }
    }

    pub fn shown(&self) -> String {
        let amount = self.label.show(self.amount, self.asset);
        match self.token_id {
            Some(id) => format!("{amount} (token {id})"),
            None => amount,
        }
    }

    /// Gives each change the other side's account, where exactly one account moved the other way.
    pub fn name_counterparties(changes: &mut [Self]) {
        let side = |change: &Self, direction| {
            (change.asset, change.token_id, change.direction == direction)
        };
        let mut only = BTreeMap::new();
        for change in changes.iter() {
            only.entry(side(change, Direction::In))
                .and_modify(|account| *account = None)
                .or_insert(Some(change.account));
        }
        for change in changes.iter_mut().filter(|change| change.counterparty.is_none()) {
            change.counterparty = only.get(&side(change, Direction::Out)).copied().flatten();
        }
    }

    /// One change for each holding that ends other than it began.
    pub fn net<'a>(changes: impl IntoIterator<Item = &'a Self>) -> Vec<Self> {
        let mut totals = BTreeMap::<Holding, Self>::new();
        for change in changes {
            let total = totals.entry(change.holding()).or_insert_with(|| Self {
                amount: Amount::ZERO,
                step: None,
                ..change.clone()
            });
            if total.counterparty != change.counterparty {
                total.counterparty = None;
            }
            if total.direction == change.direction {
                total.amount = total.amount.saturating_add(change.amount);
            } else {
                total.direction =
                    if change.amount > total.amount { change.direction } else { total.direction };
                total.amount = Amount(total.amount.0.abs_diff(change.amount.0));
            }
        }
        totals.into_values().filter(|total| !total.amount.is_zero()).collect()
    }
}

impl Right {
    /// Whether both speak of one spender's right over one asset.
    pub fn is_same(&self, other: &Self) -> bool {
        let identity = |right: &Self| {
            (right.chain, right.spender, right.asset, right.kind, right.token_id, right.via)
        };
        identity(self) == identity(other)
    }

    pub fn is_raised(&self) -> bool {
        self.after > self.before
    }

    /// Raised, or set again, even lower: a spender that is quick can use the old allowance and then the new one.
    pub fn is_given(&self) -> bool {
        !self.after.is_zero() && (self.is_set || self.after >= self.before)
    }

    /// What the spender may take after the step.
    pub fn shown(&self) -> String {
        let name = self.label.called(self.borrows.unwrap_or(self.asset));
        match (self.kind, self.token_id) {
            _ if let Some(asset) = self.borrows => match self.unlimited {
                true => format!("any loan of {name} in the wallet's name"),
                false => {
                    format!("a loan of {} in the wallet's name", self.label.show(self.after, asset))
                }
            },
            (ApprovalKind::Allowance, _) if !self.unlimited => {
                self.label.show(self.after, self.asset)
            }
            (ApprovalKind::Token, Some(id)) => format!("token {id} of {name}"),
            _ => format!("all of the wallet's {name}"),
        }
    }

    pub fn approval(&self) -> Approval {
        Approval {
            account: self.account,
            spender: self.spender,
            asset: self.asset,
            kind: self.kind,
            standard: self.standard,
            amount: (self.kind == ApprovalKind::Allowance).then_some(self.after),
            approved: !self.after.is_zero(),
            unlimited: self.unlimited,
            token_id: self.token_id,
            label: TokenLabel { multiplier: None, ..self.label.clone() },
            chain_id: match self.chain {
                Chain::Evm(id) => Some(id),
                Chain::Svm(_) => None,
            },
            step: self.step,
        }
    }
}

impl Effects {
    /// The effects of several steps taken as one.
    pub fn net<'a>(steps: impl IntoIterator<Item = &'a Self> + Clone) -> Self {
        let each = || steps.clone().into_iter();
        Self {
            changes: BalanceChange::net(each().flat_map(|step| &step.changes)),
            rights: Self::net_rights(each()),
            controls: each().flat_map(|step| step.controls.clone()).collect(),
            rent: each().flat_map(|step| step.rent.clone()).collect(),
            refunds: each().flat_map(|step| step.refunds.clone()).collect(),
            debts: Debt::net(each().flat_map(|step| &step.debts)),
            positions: each().flat_map(|step| step.positions.clone()).collect(),
            unmeasured_rights: each().flat_map(|step| step.unmeasured_rights.clone()).collect(),
        }
    }

    /// Each right from before the first of these steps to after the last.
    pub fn net_rights<'a>(steps: impl IntoIterator<Item = &'a Self>) -> Vec<Right> {
        let mut rights = Vec::<Right>::new();
        for right in steps.into_iter().flat_map(|step| &step.rights) {
            match rights.iter_mut().find(|earlier| earlier.is_same(right)) {
                Some(earlier) => {
                    let is_set = earlier.is_set || right.is_set;
                    *earlier = Right { before: earlier.before, is_set, ..right.clone() };
                }
                None => rights.push(right.clone()),
            }
        }
        rights
    }

    pub fn outflows(&self, wallet: Address) -> impl Iterator<Item = &BalanceChange> {
        self.changes
            .iter()
            .filter(move |change| change.account == wallet && change.direction == Direction::Out)
    }

    pub fn inflows(&self, wallet: Address) -> impl Iterator<Item = &BalanceChange> {
        self.changes
            .iter()
            .filter(move |change| change.account == wallet && change.direction == Direction::In)
    }

    pub fn gained(&self, account: Address, asset: Asset) -> Amount {
        self.inflows(account).filter(|gain| gain.asset == asset).map(|gain| gain.amount).sum()
    }

    /// Whether the token's own contract pays out the coin, as a wrapped coin does.
    pub fn unwraps(&self, token: Address) -> bool {
        self.outflows(token).any(|loss| loss.asset == Asset::Native)
    }

    /// Whether it is left as a stake account that the wallet alone commands.
    pub fn is_own_stake(&self, account: Address) -> bool {
        let last = self
            .positions
            .iter()
            .rfind(|one| one.kind == PositionKind::Stake && one.contract == account);
        last.and_then(|stake| stake.size).is_some_and(|size| !size.after.is_zero())
    }

    /// Every gain, unless the wallet has one. What it holds inside a contract leaves with no loss in its own balances.
    pub fn unreturned_gains(&self, wallet: Address) -> impl Iterator<Item = &BalanceChange> {
        let is_exchange = self.inflows(wallet).next().is_some();
        self.gains_of_others(wallet).filter(move |_| !is_exchange)
    }

    pub fn gains_of_others(&self, wallet: Address) -> impl Iterator<Item = &BalanceChange> {
        let gains = self.changes.iter().filter(|change| change.direction == Direction::In);
        gains.filter(move |gain| gain.account != wallet)
    }

    /// The gains of those who gain an asset that the wallet loses.
    pub fn recipients(&self, wallet: Address) -> impl Iterator<Item = &BalanceChange> {
        let lost: Vec<_> =
            self.outflows(wallet).map(|change| (change.chain, change.asset.unwrapped())).collect();
        self.changes.iter().filter(move |gain| {
            gain.account != wallet
                && gain.direction == Direction::In
                && lost.contains(&(gain.chain, gain.asset.unwrapped()))
        })
    }
}
