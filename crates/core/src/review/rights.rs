//! Rights over the wallet's assets, one line for each spender and asset.

use serde::Serialize;
use utoipa::ToSchema;

use super::{AssetAmount, plain};
use crate::{
    Address, Amount,
    evidence::{ApprovalKind, Right},
};

/// For a `token` or an `operator`, an amount of 1 is approved and 0 is not.
#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
pub struct ReviewRight {
    pub spender: Address,
    pub kind: ApprovalKind,
    /// What the spender may take, such as `5 USDC` or `all of the wallet's USDC`.
    pub text: String,
    pub unlimited: bool,
    /// The spender may borrow this in the wallet's name, and take none of its balance.
    pub borrows: bool,
    pub before: AssetAmount,
    /// The most that any step allows, since a later step may never land.
    pub allowed: AssetAmount,
    /// What stands after the last step.
    pub left: AssetAmount,
    /// Where the allowance is kept, when it is not the token: Permit2, or a Solana token account.
    pub via: Option<Address>,
    /// When the right lapses, or for a permit the last moment to use the signature. It may exceed 2^53.
    pub deadline: Option<Amount>,
}

pub(super) fn gained_and_reduced(rights: &[Right]) -> (Vec<ReviewRight>, Vec<ReviewRight>) {
    let (mut gained, mut reduced) = (vec![], vec![]);
    for (index, first) in rights.iter().enumerate() {
        if rights[..index].iter().any(|earlier| earlier.is_same(first)) {
            continue;
        }
        let history = || rights[index..].iter().filter(|right| right.is_same(first));
        let last = history().next_back().unwrap_or(first);
        match history().filter(|right| right.is_given()).max_by_key(|right| right.after) {
            Some(peak) => gained.push(line(first, peak, last)),
            None if last.after != first.before => reduced.push(line(first, last, last)),
            None => {}
        }
    }
    (gained, reduced)
}

pub(super) fn line(first: &Right, peak: &Right, last: &Right) -> ReviewRight {
    let asset = peak.borrows.unwrap_or(peak.asset);
    let amount = |amount| AssetAmount::new(peak.chain, asset, &peak.label, peak.token_id, amount);
    let name = peak.label.called(asset);
    let text = match peak.token_id {
        _ if !peak.after.is_zero() => peak.shown(),
        Some(id) => format!("nothing of token {id} of {name}"),
        None if peak.borrows.is_some() => format!("no loan of {name}"),
        None => format!("no {name}"),
    };
    ReviewRight {
        spender: peak.spender,
        kind: peak.kind,
        text: plain(&text),
        unlimited: peak.unlimited,
        borrows: peak.borrows.is_some(),
        before: amount(first.before),
        allowed: amount(peak.after),
        left: amount(last.after),
        via: peak.via,
        deadline: peak.deadline,
    }
}
