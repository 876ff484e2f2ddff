//! Drift: how effects differ from the ones that were reviewed, and whether that is worse for the wallet.

use std::{collections::BTreeSet, ops::Range};

use alloy_primitives::{U256, U512};
use serde::Serialize;

use crate::{
    Address, Amount, Asset,
    build::Plan,
    evidence::{
        BalanceChange, Debt, DebtKind, Direction, Effects, Evidence, Holding, Position,
        PositionKind, Severity, Standard, step_number,
    },
};

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Difference {
    pub kind: DifferenceKind,
    pub message: String,
    #[serde(flatten)]
    pub amounts: Option<Amounts>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step: Option<u32>,
}

/// A difference in base units, since a symbol in a message can be anything.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Amounts {
    pub account: Address,
    pub asset: Asset,
    pub reviewed: Amount,
    pub now: Amount,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum DifferenceKind {
    MoreLeaves,
    LessArrives,
    NewRecipient,
    RecipientGetsLess,
    NewSpender,
    HigherApproval,
    ControlChange,
    CriticalFinding,
    MoreGas,
    MoreDebt,
    PositionChange,
    LessDebt,
    LessLeaves,
    MoreArrives,
}

impl DifferenceKind {
    pub fn is_worse(self) -> bool {
        !matches!(self, Self::LessLeaves | Self::MoreArrives | Self::LessDebt)
    }

    fn because(self, message: String) -> Difference {
        Difference { kind: self, message, amounts: None, step: None }
    }

    /// `who` is the start of the sentence, such as "the wallet receives".
    fn of_amount(
        self,
        who: &str,
        like: &BalanceChange,
        reviewed: Amount,
        now: Amount,
    ) -> Difference {
        let shown = |amount| BalanceChange { amount, ..like.clone() }.shown();
        let token = match like.asset {
            Asset::Token(token) if like.label.symbol.is_some() => format!(" ({token})"),
            _ => String::new(),
        };
        let amounts = Some(Amounts { account: like.account, asset: like.asset, reviewed, now });
        Difference {
            amounts,
            ..self.because(format!("{who} {} instead of {}{token}", shown(now), shown(reviewed)))
        }
    }
}

/// What makes `fresh` worse than `reviewed`. Steps are compared one by one, since a later one may never land.
pub fn worse(
    plan: &Plan,
    steps: Range<usize>,
    reviewed: &Evidence,
    fresh: &Evidence,
) -> Vec<Difference> {
    let mut found = vec![];
    for index in steps {
        let step = Some(step_number(index));
        let mut differences = compare(
            plan.wallet,
            &reviewed.effects(index),
            &fresh.effects(index),
            plan.tolerance_bps,
        );
        let critical = |evidence: &Evidence, code| {
            evidence
                .report
                .findings
                .iter()
                .filter(|finding| finding.step == step && finding.code == code)
                .count()
        };
        let new_findings = fresh.report.findings.iter().filter(|finding| {
            finding.step == step
                && finding.severity == Severity::Critical
                && critical(fresh, finding.code) > critical(reviewed, finding.code)
        });
        differences.extend(
            new_findings
                .map(|finding| DifferenceKind::CriticalFinding.because(finding.message.clone())),
        );
        let gas = reviewed
            .step(index)
            .and_then(|step| step.gas_limit)
            .zip(fresh.step(index).and_then(|step| step.gas_used));
        if let Some((limit, used)) =
            gas.filter(|(limit, used)| *used > limit.saturating_add(*limit))
        {
            let message = format!("it uses {used} gas, over twice the reviewed limit of {limit}");
            differences.push(DifferenceKind::MoreGas.because(message));
        }
        let worse = differences.into_iter().filter(|difference| difference.kind.is_worse());
        found.extend(worse.map(|difference| Difference { step, ..difference }));
    }
    found
}

/// Every way in which `actual` departs from `expected` by more than the tolerance, for better or worse.
pub fn compare(
    wallet: Address,
    expected: &Effects,
    actual: &Effects,
    tolerance_bps: u16,
) -> Vec<Difference> {
    let comparison = Comparison {
        wallet,
        expected: comparable(expected),
        actual: comparable(actual),
        tolerance_bps,
    };
    [
        comparison.balances(),
        comparison.recipients(),
        comparison.rights(),
        comparison.controls(),
        comparison.debts(),
        comparison.positions(),
    ]
    .concat()
}

/// Which id a mint gets depends on who mints first, so freshly minted NFTs are compared by count.
fn comparable(effects: &Effects) -> Effects {
    let mut effects = effects.clone();
    for change in &mut effects.changes {
        let from_nobody =
            change.counterparty.and_then(Address::evm).is_some_and(|source| source.is_zero());
        if change.standard == Some(Standard::Erc721)
            && change.direction == Direction::In
            && from_nobody
        {
            change.token_id = None;
        }
    }
    Effects::net([&effects])
}

struct Comparison {
    wallet: Address,
    expected: Effects,
    actual: Effects,
    tolerance_bps: u16,
}

/// How much of a holding moves one way. Changes are netted, so they are sorted and there is one at most.
fn moved(effects: &Effects, holding: Holding, direction: Direction) -> Amount {
    let change = effects
        .changes
        .binary_search_by_key(&holding, BalanceChange::holding)
        .ok()
        .map(|at| &effects.changes[at]);
    change
        .filter(|change| change.direction == direction)
        .map_or(Amount::ZERO, |change| change.amount)
}

impl Comparison {
    /// Whether `gap` is more than the tolerated share of `reviewed`.
    fn beyond(&self, gap: Amount, reviewed: Amount) -> bool {
        U512::from(gap.0) * U512::from(10_000)
            > U512::from(reviewed.0) * U512::from(self.tolerance_bps)
    }

    fn balances(&self) -> Vec<Difference> {
        let (mut found, mut seen) = (vec![], BTreeSet::new());
        let own = self
            .expected
            .changes
            .iter()
            .chain(&self.actual.changes)
            .filter(|change| change.account == self.wallet);
        for change in own.filter(|change| seen.insert(change.holding())) {
            for (direction, verb, more, less) in [
                (
                    Direction::Out,
                    "gives up",
                    DifferenceKind::MoreLeaves,
                    DifferenceKind::LessLeaves,
                ),
                (
                    Direction::In,
                    "receives",
                    DifferenceKind::MoreArrives,
                    DifferenceKind::LessArrives,
                ),
            ] {
                let (was, now) = (
                    moved(&self.expected, change.holding(), direction),
                    moved(&self.actual, change.holding(), direction),
                );
                if self.beyond(Amount(now.0.abs_diff(was.0)), was) {
                    let kind = if now > was { more } else { less };
                    found.push(kind.of_amount(&format!("the wallet {verb}"), change, was, now));
                }
            }
        }
        found
    }

    fn recipients(&self) -> Vec<Difference> {
        let new = self
            .actual
            .recipients(self.wallet)
            .filter(|gain| moved(&self.expected, gain.holding(), Direction::In).is_zero());
        let mut found: Vec<_> = new
            .map(|gain| {
                let who = format!("{}, a new recipient, receives", gain.account);
                DifferenceKind::NewRecipient.of_amount(&who, gain, Amount::ZERO, gain.amount)
            })
            .collect();

        // A wallet that only pays is paying for what the others get, in whatever asset.
        let is_gain = |change: &&BalanceChange| change.direction == Direction::In;
        let only_pays = self.expected.outflows(self.wallet).next().is_some()
            && !self
                .expected
                .changes
                .iter()
                .filter(is_gain)
                .any(|gain| gain.account == self.wallet);
        let payees: Vec<_> = if only_pays {
            self.expected.changes.iter().filter(is_gain).collect()
        } else {
            self.expected.recipients(self.wallet).collect()
        };
        for gain in payees {
            let now = moved(&self.actual, gain.holding(), Direction::In);
            let paid = Holding { account: self.wallet, ..gain.holding() };
            // When the wallet pays less, its payees may get less by as much.
            let saved = moved(&self.expected, paid, Direction::Out).saturating_sub(moved(
                &self.actual,
                paid,
                Direction::Out,
            ));
            if self.beyond(gain.amount.saturating_sub(now).saturating_sub(saved), gain.amount) {
                let who = format!("{} receives", gain.account);
                found.push(DifferenceKind::RecipientGetsLess.of_amount(
                    &who,
                    gain,
                    gain.amount,
                    now,
                ));
            }
        }
        found
    }

    fn rights(&self) -> Vec<Difference> {
        let mut found = vec![];
        for right in &self.actual.rights {
            let reviewed = self.expected.rights.iter().find(|reviewed| reviewed.is_same(right));
            let allowed = reviewed.map_or(Amount::ZERO, |reviewed| reviewed.after);
            // What is left of an allowance after a cheaper swap is no new right; a revocation that did nothing is.
            let not_revoked =
                reviewed.is_some() && allowed.0 == U256::ZERO && right.after == right.before;
            if (right.is_raised() || not_revoked)
                && self.beyond(right.after.saturating_sub(allowed), allowed)
            {
                let kind = if allowed.is_zero() {
                    DifferenceKind::NewSpender
                } else {
                    DifferenceKind::HigherApproval
                };
                found.push(kind.because(format!(
                    "{} may take {}, which is more than was shown",
                    right.spender,
                    right.shown()
                )));
            }
        }
        for right in &self.actual.unmeasured_rights {
            let mut reviewed = self.expected.unmeasured_rights.iter();
            if !reviewed
                .any(|known| (known.contract, known.spender) == (right.contract, right.spender))
            {
                found.push(DifferenceKind::NewSpender.because(right.shown()));
            }
        }
        found
    }

    fn debts(&self) -> Vec<Difference> {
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
    fn positions(&self) -> Vec<Difference> {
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

    fn controls(&self) -> Vec<Difference> {
        let new =
            self.actual.controls.iter().filter(|control| {
                let identity = (control.chain, control.account, &control.what, &control.after);
                !self.expected.controls.iter().any(|known| {
                    (known.chain, known.account, &known.what, &known.after) == identity
                })
            });
        new.map(|control| {
            DifferenceKind::ControlChange.because(format!(
                "the {} of {} becomes {}",
                control.what, control.account, control.after
            ))
        })
        .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::{DifferenceKind::*, *};
    use crate::fixtures::{self, WALLET, address, allowance, change, swap};
    use proptest::prelude::*;

    fn worse_kinds(expected: &Effects, actual: &Effects) -> Vec<DifferenceKind> {
        compare(WALLET, expected, actual, 50)
            .iter()
            .map(|difference| difference.kind)
            .filter(|kind| kind.is_worse())
            .collect()
    }

    fn payment(shares: &[(u8, i64)]) -> Effects {
        let mut changes =
            vec![change(WALLET, 1, -shares.iter().map(|(_, share)| share).sum::<i64>())];
        changes.extend(shares.iter().map(|(payee, share)| change(address(*payee), 1, *share)));
        Effects { changes, ..Default::default() }
    }

    #[test]
    fn a_payment_may_not_change_hands() {
        assert_eq!(
            worse_kinds(&payment(&[(7, 1000)]), &payment(&[(7, 999), (8, 1)])),
            [NewRecipient]
        );
        assert_eq!(
            worse_kinds(&payment(&[(7, 990), (8, 10)]), &payment(&[(7, 10), (8, 990)])),
            [RecipientGetsLess]
        );
        assert_eq!(worse_kinds(&payment(&[(7, 1000)]), &payment(&[(7, 900)])), []);
    }

    #[test]
    fn only_a_raised_or_unrevoked_allowance_is_drift() {
        let rights = |before, after| Effects {
            rights: vec![allowance(before, after)],
            ..Default::default()
        };
        assert_eq!(worse_kinds(&Effects::default(), &rights(0, 1)), [NewSpender]);
        assert_eq!(worse_kinds(&rights(0, 100), &rights(0, 200)), [HigherApproval]);
        assert_eq!(worse_kinds(&rights(100, 0), &rights(100, 100)), [NewSpender]);
        assert_eq!(worse_kinds(&rights(100, 0), &rights(100, 20)), []);
        assert_eq!(worse_kinds(&rights(100, 100), &rights(0, 100)), []);
    }

    #[test]
    fn a_mint_may_get_another_id_but_a_purchase_may_not() {
        let nft = |id: u64, source| {
            let (standard, token_id) = (Some(Standard::Erc721), Some(id.into()));
            let gain = BalanceChange {
                standard,
                token_id,
                counterparty: Some(address(source)),
                ..change(WALLET, 1, 1)
            };
            Effects { changes: vec![gain], ..Default::default() }
        };
        assert_eq!(worse_kinds(&nft(5, 0), &nft(6, 0)), []);
        assert_eq!(worse_kinds(&nft(5, 9), &nft(6, 9)), [LessArrives]);
    }

    proptest! {
        #![proptest_config(fixtures::seeded())]
        #[test]
        fn a_swap_drifts_exactly_when_a_side_is_worse_by_over_the_tolerance(
            paid in 990..1010_i64, got in 990..1010_i64, now_paid in 990..1010_i64, now_got in 990..1010_i64,
        ) {
            let is_worse = now_paid * 10_000 > paid * 10_050 || now_got * 10_000 < got * 9_950;
            prop_assert_eq!(!worse_kinds(&swap(paid, got), &swap(now_paid, now_got)).is_empty(), is_worse);
        }
    }
}
