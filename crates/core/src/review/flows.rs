//! Who pays whom in a step. Evidence has only each account's net change, so two accounts are joined only
//! where one of them is the sole payer or the sole payee.

use std::collections::BTreeMap;

use serde::Serialize;
use utoipa::ToSchema;

use super::AssetAmount;
use crate::{
    Address, Amount,
    evidence::{BalanceChange, Direction, Effects},
};

#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
pub struct Flow {
    pub step: u32,
    /// Null when the amount is minted or unwrapped, or its source cannot be told.
    pub from: Option<Address>,
    /// Null when the amount is burned, wrapped or deposited as rent, or its destination cannot be told.
    pub to: Option<Address>,
    #[serde(flatten)]
    pub amount: AssetAmount,
}

pub(crate) fn of(step: u32, effects: &Effects) -> Vec<Flow> {
    let mut by_asset = BTreeMap::<_, Vec<_>>::new();
    for change in &effects.changes {
        by_asset.entry((change.chain, change.asset, change.token_id)).or_default().push(change);
    }
    by_asset.into_values().flat_map(|changes| of_asset(step, changes)).collect()
}

fn of_asset(step: u32, changes: Vec<&BalanceChange>) -> Vec<Flow> {
    let flow = |change: &BalanceChange, other: Option<Address>, amount: Amount| {
        let (from, to) = match change.direction {
            Direction::Out => (Some(change.account), other),
            Direction::In => (other, Some(change.account)),
        };
        Flow { step, from, to, amount: AssetAmount::like(change, amount) }
    };
    let (losses, gains): (Vec<&BalanceChange>, Vec<_>) =
        changes.iter().copied().partition(|change| change.direction == Direction::Out);
    for (side, others) in [(&losses, &gains), (&gains, &losses)] {
        let covered: Amount = others.iter().map(|other| other.amount).sum();
        if let [sole] = side[..]
            && covered <= sole.amount
        {
            let rest = Some(sole.amount.saturating_sub(covered)).filter(|rest| !rest.is_zero());
            let joined = others.iter().map(|other| flow(sole, Some(other.account), other.amount));
            return joined.chain(rest.map(|rest| flow(sole, None, rest))).collect();
        }
    }
    changes.iter().map(|change| flow(change, None, change.amount)).collect()
}
