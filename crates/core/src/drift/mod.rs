//! Drift: how effects differ from the ones that were reviewed, and whether that is worse for the wallet.

mod bounds;
mod positions;
#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use alloy_primitives::U256;
use serde::Serialize;

pub use bounds::{BoundedStep, bounds};

use crate::{
    Address, Amount, Asset,
    build::Plan,
    evidence::{
        BalanceChange, Direction, Effects, Evidence, Holding, Severity, Standard, step_number,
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

/// The gains of others that must not shrink. A wallet that only pays is paying for what they get, in whatever asset.
fn payees(wallet: Address, effects: &Effects) -> Vec<&BalanceChange> {
    match effects.outflows(wallet).next().is_some() && effects.inflows(wallet).next().is_none() {
        true => effects.changes.iter().filter(|change| change.direction == Direction::In).collect(),
        false => effects.receivers(wallet).collect(),
    }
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
        gap > reviewed.share(self.tolerance_bps)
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
            .receivers(self.wallet)
            .filter(|gain| moved(&self.expected, gain.holding(), Direction::In).is_zero());
        let mut found: Vec<_> = new
            .map(|gain| {
                let who = format!("{}, a new recipient, receives", gain.account);
                DifferenceKind::NewRecipient.of_amount(&who, gain, Amount::ZERO, gain.amount)
            })
            .collect();

        // When the wallet pays less, its payees together may get less by as much.
        let mut savings = BTreeMap::new();
        for gain in payees(self.wallet, &self.expected) {
            let now = moved(&self.actual, gain.holding(), Direction::In);
            let paid = Holding { account: self.wallet, ..gain.holding() };
            let saved = savings.entry(paid).or_insert_with(|| {
                let [then, now] =
                    [&self.expected, &self.actual].map(|it| moved(it, paid, Direction::Out));
                then.saturating_sub(now)
            });
            let least = gain.amount.saturating_sub(gain.amount.share(self.tolerance_bps));
            let short = least.saturating_sub(now);
            if short <= *saved {
                *saved = saved.saturating_sub(short);
            } else {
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
