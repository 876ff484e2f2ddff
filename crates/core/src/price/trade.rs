//! What a trade gives up against what it gets. Fees and rent are costs, and on neither side.

use std::collections::BTreeSet;

use alloy_primitives::U512;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Prices, Usd};
use crate::{
    Address, Amount, Asset, Chain, Code, Error,
    build::{BuildAction, Plan},
    evidence::{
        BalanceChange, Debt, DebtKind, Direction, Effects, Evidence, Finding, FindingCode, Report,
        Severity, step_number,
    },
    limits,
};

const WHOLE_BPS: u16 = 10_000;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Trade {
    /// One step, or all that trade taken together.
    pub steps: Vec<u32>,
    /// Null where a side has no price.
    pub value: Option<TradeValue>,
    /// Why it has no value.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unknown: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct TradeValue {
    /// What leaves, and what is borrowed.
    pub gives: Usd,
    /// What arrives, and what is repaid.
    pub gets: Usd,
    /// In hundredths of a percent of what it gives. A gain is 0.
    pub loss_bps: u16,
    /// Were both of the reviewed sides worse by the Build's tolerance.
    pub worst_loss_bps: u16,
}

/// Why the loss that a review shows no longer holds. The later kind is the graver.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Revalued {
    Unknown(String),
    Worse(String),
}

impl From<Revalued> for Error {
    fn from(revalued: Revalued) -> Self {
        let (Revalued::Unknown(cause) | Revalued::Worse(cause)) = revalued;
        Code::SimulationDrift
            .because(format!("{cause}; wait for the price to come back, or have it proposed again"))
    }
}

type Side = Vec<(Chain, Asset, Amount)>;

/// The wallet's net changes over some steps.
#[derive(Default)]
struct Sides {
    gives: Side,
    gets: Side,
    shrinks_position: bool,
}

impl Sides {
    fn of(wallet: Address, evidence: &Evidence, steps: &[usize]) -> Self {
        let effects = Vec::from_iter(steps.iter().map(|index| evidence.effects(*index)));
        let own = effects.iter().flat_map(|step| &step.changes).filter(|one| one.account == wallet);
        let mut sides = Self::default();
        for change in BalanceChange::net(own) {
            let amount = change.amount.saturating_sub(change.rent_part(&effects));
            sides.add(change.direction == Direction::Out, (change.chain, change.asset, amount));
        }
        for debt in Debt::net(effects.iter().flat_map(|step| &step.debts)) {
            sides.add(debt.kind == DebtKind::Borrow, (debt.chain, debt.asset, debt.amount));
        }
        let mut sizes = effects.iter().flat_map(|step| &step.positions).filter_map(|one| one.size);
        Self { shrinks_position: sizes.any(|size| size.after < size.before), ..sides }
    }

    fn add(&mut self, is_given: bool, (chain, asset, amount): (Chain, Asset, Amount)) {
        let side = if is_given { &mut self.gives } else { &mut self.gets };
        side.extend((!amount.is_zero()).then_some((chain, asset, amount)));
    }

    fn values(&self, prices: &Prices) -> Result<[Usd; 2], String> {
        if self.shrinks_position {
            return Err("it gives up a position, which has no price".into());
        }
        let sum = |side: &Side| {
            let each = side
                .iter()
                .map(|(chain, asset, amount)| prices.exact_value(*chain, *asset, *amount));
            each.sum::<Result<Usd, String>>()
        };
        Ok([sum(&self.gives)?, sum(&self.gets)?])
    }
}

/// Rounded up, with each side worse by `tolerance_bps`.
fn loss_bps([gives, gets]: [Usd; 2], tolerance_bps: u16) -> u16 {
    let gives = U512::from(gives.0.0) * U512::from(WHOLE_BPS + tolerance_bps);
    let gets = U512::from(gets.0.0) * U512::from(WHOLE_BPS.saturating_sub(tolerance_bps));
    match gives > gets {
        true => ((gives - gets) * U512::from(WHOLE_BPS)).div_ceil(gives).saturating_to(),
        false => 0,
    }
}

impl Trade {
    /// Each step in which the wallet gives something up, unless it is a plain payment. As the next step may never
    /// land, each stands alone. Then the steps that trade, together, since small losses add up.
    pub(crate) fn all(plan: &Plan, evidence: &Evidence, reviewed: Option<&Evidence>) -> Vec<Self> {
        let (wallet, prices) = (plan.wallet, &evidence.report.prices);
        let simulated = plan.actions_by_step().enumerate();
        let simulated = simulated.filter(|(index, _)| evidence.step(*index).is_some());
        let steps = simulated.map(|(index, actions)| (index, actions, evidence.effects(index)));
        let steps: Vec<(usize, &[BuildAction], Effects)> = steps.collect();
        let losses = steps.iter().flat_map(|(.., effects)| effects.losses_of_others(wallet));
        let venues = BTreeSet::from_iter(losses.map(|loss| loss.account));

        let (mut groups, mut together) = (vec![], vec![]);
        for (index, actions, effects) in &steps {
            let mut calls = actions.iter().flat_map(BuildAction::calls);
            let is_exchange = !Sides::of(wallet, evidence, &[*index]).gets.is_empty();
            if is_exchange || calls.any(|call| call.plain_asset.is_none()) {
                groups.push(vec![*index]);
            }
            // Some pools are paid in one step, and asked for the proceeds in the next.
            if is_exchange || effects.recipients(wallet).any(|gain| venues.contains(&gain.account))
            {
                together.push(*index);
            }
        }
        groups.extend(Some(together).filter(|together| together.len() > 1));

        let trade = |steps: Vec<usize>| {
            let sides = Sides::of(wallet, evidence, &steps);
            // The chain holds it only to what was reviewed, however much better it looks now.
            let signed = Sides::of(wallet, reviewed.unwrap_or(evidence), &steps);
            if sides.gives.is_empty() && signed.gives.is_empty() {
                return None;
            }
            let value = sides.values(prices).and_then(|now| {
                let worst = loss_bps(signed.values(prices)?, plan.tolerance_bps);
                let ([gives, gets], loss_bps) = (now.map(Usd::rounded_up), loss_bps(now, 0));
                Ok(TradeValue { gives, gets, loss_bps, worst_loss_bps: worst.max(loss_bps) })
            });
            let steps = steps.into_iter().map(step_number).collect();
            Some(Self { steps, value: value.clone().ok(), unknown: value.err() })
        };
        groups.into_iter().filter_map(trade).collect()
    }

    pub(crate) fn beside(&self, reviewed: &[Self]) -> Option<Revalued> {
        let shown = reviewed.iter().find(|one| one.steps == self.steps)?.value?;
        let Some(now) = self.value else {
            let doubt = self.unknown.as_deref().unwrap_or_default();
            return Some(Revalued::Unknown(format!(
                "the loss that its review shows can no longer be checked, as {doubt}"
            )));
        };
        (now.loss_bps > shown.worst_loss_bps).then(|| {
            let worst = limits::percent(shown.worst_loss_bps);
            Revalued::Worse(format!(
                "at today's prices the wallet {}, and its review shows at worst {worst}",
                now.shown()
            ))
        })
    }

    /// Such as `step 2`, or `steps 2 and 4 together`.
    pub fn place(&self) -> String {
        let steps = Vec::from_iter(self.steps.iter().map(u32::to_string));
        match steps.split_last() {
            Some((last, earlier @ [_, ..])) => {
                format!("steps {} and {last} together", earlier.join(", "))
            }
            _ => format!("step {}", steps.concat()),
        }
    }
}

impl TradeValue {
    /// It follows "the wallet".
    pub fn shown(&self) -> String {
        let (gives, gets) = (self.gives.shown(), self.gets.shown());
        match self.loss_bps {
            0 => format!("gives up {gives} and gets {gets}"),
            bps => format!("gives up {gives} and gets {gets}, a loss of {}", limits::percent(bps)),
        }
    }
}

/// What gets nothing back is a payment or a deposit, and no loss to warn of.
pub(super) fn high_losses(report: &Report) -> Vec<Finding> {
    let mut findings = vec![];
    for trade in &report.trades {
        let is_high =
            |value: &TradeValue| value.loss_bps > limits::HIGH_LOSS_BPS && !value.gets.0.is_zero();
        let Some((value, last)) = trade.value.filter(is_high).zip(trade.steps.last()) else {
            continue;
        };
        if trade.steps.len() > 1 && !findings.is_empty() {
            continue;
        }
        let over =
            if trade.steps.len() > 1 { format!(", over {}", trade.place()) } else { String::new() };
        let said = format!("The wallet {}{over}", value.shown());
        // A deposit that pays out a reward looks just like this.
        findings.push(match report.positions.iter().any(|one| trade.steps.contains(&one.step)) {
            true => Finding {
                severity: Severity::Warning,
                ..FindingCode::HighLoss.at(
                    *last,
                    format!("{said}, unless a position without a price makes up for it."),
                )
            },
            false => FindingCode::HighLoss.at(*last, format!("{said}.")),
        });
    }
    findings
}
