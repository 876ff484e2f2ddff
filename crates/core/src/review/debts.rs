//! What the wallet borrows and repays, one line for each market.

use serde::Serialize;
use utoipa::ToSchema;

use super::{AssetAmount, assets::worst};
use crate::{
    Address,
    evidence::{Debt, DebtKind, Direction},
};

#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
pub struct ReviewDebt {
    pub kind: DebtKind,
    #[serde(flatten)]
    pub amount: AssetAmount,
    pub market: Address,
    /// The whole debt after the last step.
    pub owed: AssetAmount,
    /// The worst that is still signed, where the tolerance is over 1%.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub worst: Option<AssetAmount>,
}

impl ReviewDebt {
    pub(super) fn of(debt: &Debt, tolerance_bps: u16) -> Self {
        let of = |amount| AssetAmount::new(debt.chain, debt.asset, &debt.label, None, amount);
        let like = if debt.kind == DebtKind::Borrow { Direction::Out } else { Direction::In };
        Self {
            kind: debt.kind,
            amount: of(debt.amount),
            market: debt.market,
            owed: of(debt.owed),
            worst: worst(debt.amount, like, tolerance_bps).map(of),
        }
    }
}
