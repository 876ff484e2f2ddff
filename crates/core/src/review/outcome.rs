//! What the chain showed, beside what was simulated.

use serde::Serialize;
use utoipa::ToSchema;

use super::{Movement, Payee, ReviewDebt, ReviewRight, inert_position, plain, push_new, rights};
use crate::{
    action::{
        Action, ActionResult, ActionState, Funds, LegOutcome, Outcome, Verdict, WalletChanges,
    },
    evidence::{BalanceChange, Position},
};

#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
pub struct ReviewOutcome {
    pub state: ActionState,
    pub verdict: Option<Verdict>,
    /// Once it has ended.
    pub funds: Option<Funds>,
    /// Why it did not complete, and what is in doubt.
    pub reason: Option<String>,
    /// The words of whoever rejected it.
    pub rejection: Option<String>,
    pub differences: Vec<String>,
    /// One for each asset. Empty until the chain's side is measured.
    pub changes: Vec<Comparison>,
    /// On chain.
    pub debts: Vec<ReviewDebt>,
    pub positions: Vec<Position>,
    /// When only some legs were done: what others received, and what they may still take.
    pub paid: Vec<Payee>,
    #[serde(rename = "standingRights")]
    pub standing_rights: Vec<ReviewRight>,
    pub legs: Vec<LegOutcome>,
}

/// A side that is null had no change in that asset.
#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
pub struct Comparison {
    pub simulated: Option<Movement>,
    pub actual: Option<Movement>,
}

impl ReviewOutcome {
    pub(super) fn of(action: &Action) -> Option<Self> {
        if action.state == ActionState::Pending && action.outcome.is_none() {
            return None;
        }
        let Outcome {
            mut legs,
            funds,
            reason,
            verdict,
            differences,
            actual,
            simulated,
            paid,
            standing_rights,
        } = action.outcome.clone().unwrap_or_default();
        for leg in &mut legs {
            leg.note = leg.note.as_deref().map(plain);
            leg.reason = leg.reason.as_deref().map(plain);
        }
        let rejection = match &action.result {
            Some(ActionResult::Rejected { reason }) if !reason.is_empty() => Some(plain(reason)),
            _ => None,
        };
        let is_plain_success =
            action.state == ActionState::Completed && funds == Some(Funds::Moved);
        Some(Self {
            state: action.state,
            verdict,
            funds,
            reason: reason.as_deref().filter(|_| !is_plain_success).map(plain),
            rejection,
            differences: differences.iter().map(|difference| plain(difference)).collect(),
            debts: actual
                .iter()
                .flat_map(|actual| &actual.debts)
                .map(|debt| ReviewDebt::of(debt, 0))
                .collect(),
            positions: actual
                .iter()
                .flat_map(|actual| actual.positions.clone())
                .map(inert_position)
                .collect(),
            paid: paid.iter().map(Payee::of).collect(),
            standing_rights: standing_rights
                .iter()
                .map(|one| rights::line(one, one, one))
                .collect(),
            changes: simulated.zip(actual).map(compared).unwrap_or_default(),
            legs,
        })
    }
}

fn compared((simulated, actual): (WalletChanges, WalletChanges)) -> Vec<Comparison> {
    let (simulated, actual) = (simulated.balance_changes, actual.balance_changes);
    let mut holdings = vec![];
    for change in simulated.iter().chain(&actual) {
        push_new(&mut holdings, change.holding());
    }
    let compare = |holding| {
        let side = |changes: &[BalanceChange]| {
            changes.iter().find(|change| change.holding() == holding).map(Movement::of)
        };
        Comparison { simulated: side(&simulated), actual: side(&actual) }
    };
    holdings.into_iter().map(compare).collect()
}
