//! Drift in what the wallet owes, and in what it holds inside contracts.

use std::collections::BTreeSet;

use super::{Amounts, Comparison, Difference, DifferenceKind};
use crate::{
    Amount,
    evidence::{Debt, DebtKind, Position, PositionKind},
};

impl Comparison {
    pub(super) fn debts(&self) -> Vec<Difference> {
        let (expected, actual) = (&self.expected.debts, &self.actual.debts);
        let new = actual.iter().filter(|debt| !expected.iter().any(|known| known.is_same(debt)));
        let mut found = vec![];
        for debt in expected.iter().chain(new) {
            for (kind, verb) in [(DebtKind::Borrow, "borrows"), (DebtKind::Repay, "repays")] {
                let [reviewed, now] = [expected, actual].map(|debts| {
                    let same = debts.iter().find(|one| one.is_same(debt) && one.kind == kind);
                    same.map_or(Amount::ZERO, |one| one.amount)
                });
                if self.beyond(Amount(now.0.abs_diff(reviewed.0)), reviewed) {
                    let owes_more = (now > reviewed) == (kind == DebtKind::Borrow);
                    let kind =
                        if owes_more { DifferenceKind::MoreDebt } else { DifferenceKind::LessDebt };
                    let [was, is] =
                        [reviewed, now].map(|amount| Debt { amount, ..debt.clone() }.shown());
                    let amounts =
                        Amounts { account: self.wallet, asset: debt.asset, reviewed, now };
                    let difference =
                        kind.because(format!("the wallet {verb} {is} instead of {was}"));
                    found.push(Difference { amounts: Some(amounts), ..difference });
                }
            }
        }
        found
    }

    /// Sizes are added up by contract, since a new position's id depends on who opens one first.
    pub(super) fn positions(&self) -> Vec<Difference> {
        let (expected, actual) = (&self.expected.positions, &self.actual.positions);
        let is_new = |position: &&Position| {
            let mut known = expected.iter().filter(|known| known.contract == position.contract);
            let is_reviewed = |known: &Position| {
                known.kind >= position.kind
                    && position.beneficiary.is_none_or(|who| known.beneficiary == Some(who))
            };
            (position.kind == PositionKind::Unmeasured || position.beneficiary.is_some())
                && !known.any(is_reviewed)
        };
        let mut found =
            Vec::from_iter(actual.iter().filter(is_new).map(|new| new.description.clone()));
        let sized = expected.iter().chain(actual).filter(|position| position.size.is_some());
        for contract in BTreeSet::from_iter(sized.map(|position| position.contract)) {
            let totals = |side: fn(&Position) -> Amount| {
                [expected, actual].map(|all| {
                    all.iter().filter(|one| one.contract == contract).map(side).sum::<Amount>()
                })
            };
            let ([gain, gain_now], [loss, loss_now]) =
                (totals(Position::gain), totals(Position::loss));
            if self.beyond(gain.saturating_sub(gain_now), gain)
                || self.beyond(loss_now.saturating_sub(loss), loss)
            {
                found.push(format!(
                    "the wallet's position at {contract} ends smaller than was shown"
                ));
            }
        }
        found.into_iter().map(|message| DifferenceKind::PositionChange.because(message)).collect()
    }
}
