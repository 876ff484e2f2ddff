//! A table's `limits`. They read what a step was measured to be worth, and the proposer's claim only where that is not all.

use serde::Deserialize;
use serde_json::Value;

use super::{Verdict, step::PlannedStep};
use crate::{
    Error, Result,
    build::{ActionNote, BuildAction},
    evidence::{DebtKind, Effects, Evidence, Finding, FindingCode, Right},
    policy::Spend,
    price::{PriceList, Usd},
};

#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Caps {
    pub hard_cap: Option<u64>,
    pub confirm_cap: Option<u64>,
}

/// What a step is worth.
pub(super) enum Worth {
    /// Nothing measured all of it. This much was measured, and the proposer claims the other figure.
    Claimed(Usd, Option<f64>),
    Measured(Usd),
    /// Its simulation will tell.
    Pending,
    /// A price that the operator relies on is in doubt.
    Unknown(String),
}

impl Worth {
    /// What leaves in it or is borrowed, and what it lets others take.
    pub fn of(step: &PlannedStep, evidence: Option<&Evidence>, sources: &PriceList) -> Self {
        let Some(evidence) = evidence.filter(|evidence| evidence.step(step.index).is_some()) else {
            return match sources.has_chain(step.chain) {
                true => Self::Pending,
                false => Self::Claimed(Usd::default(), step.usd_amount),
            };
        };
        let (effects, prices) = (evidence.effects(step.index), &evidence.report.prices);
        let costs = Spend::peak(step.wallet, [&effects]).0;
        let mut is_whole = is_seen_whole(step, evidence, &effects);
        let mut values = vec![];
        for ((chain, cost), amount) in costs {
            match prices.value(chain, cost.asset(), amount) {
                Ok(value) => values.push(value),
                Err(doubt) if prices.of(chain, cost.asset()).is_some() => {
                    return Self::Unknown(doubt);
                }
                Err(_) => is_whole = false,
            }
        }
        let measured = values.into_iter().sum();
        if is_whole { Self::Measured(measured) } else { Self::Claimed(measured, step.usd_amount) }
    }
}

/// A fee or rent beside an order or a position says nothing of what the step is worth.
fn is_seen_whole(step: &PlannedStep, evidence: &Evidence, effects: &Effects) -> bool {
    use FindingCode::*;
    let is_plain =
        || step.actions.iter().flat_map(BuildAction::calls).all(|call| call.plain_asset.is_some());
    let is_blind = |finding: &Finding| match finding.code {
        Untraced => !is_plain(),
        code => matches!(
            code,
            UnmeasuredAsset | UnmeasuredRight | UnmeteredMessage | ControlledFundsLeave
        ),
    };
    let steps = std::slice::from_ref(effects);
    let costs_anything = effects.outflows(step.wallet).any(|change| !change.is_only_rent(steps))
        || effects.rights.iter().any(Right::is_given)
        || effects.debts.iter().any(|debt| debt.kind == DebtKind::Borrow);
    costs_anything && effects.positions.is_empty() && !step.findings(evidence).any(is_blind)
}

impl Caps {
    pub(super) fn check_hard(&self, worth: impl FnOnce() -> Worth) -> Verdict {
        self.hard_cap.map_or(Ok(()), |cap| check("hard_cap", cap, worth()))
    }

    pub(super) fn check_confirm(&self, worth: impl FnOnce() -> Worth) -> Verdict {
        self.confirm_cap.map_or(Ok(()), |cap| check("confirm_cap", cap, worth()))
    }
}

fn check(name: &str, cap: u64, worth: Worth) -> Verdict {
    match worth {
        Worth::Measured(usd) | Worth::Claimed(usd, _) if usd > Usd::whole(cap.into()) => {
            Err(format!("its measured value of ${usd} is over its {name} of {cap}"))
        }
        Worth::Measured(_) | Worth::Pending => Ok(()),
        Worth::Unknown(doubt) => Err(format!("its {name} of {cap} cannot be checked, as {doubt}")),
        Worth::Claimed(_, Some(amount)) if amount.ceil() as u128 <= cap.into() => Ok(()),
        Worth::Claimed(_, Some(amount)) => {
            Err(format!("usd_amount {amount} is over its {name} of {cap}"))
        }
        Worth::Claimed(_, None) => Err(format!("no usd_amount is given for its {name} of {cap}")),
    }
}

impl ActionNote {
    /// With the `usd_amount` of the object at `field` of a stage body. It is kept as text, since a float may not
    /// survive a client's re-serialisation.
    pub fn claiming(field: &str, usd_amount: Option<&Value>) -> Result<Self> {
        let Some(amount) = usd_amount else { return Ok(Self::default()) };
        match amount.as_f64().or_else(|| amount.as_str()?.trim().parse().ok()) {
            Some(dollars) if dollars.is_finite() && dollars >= 0.0 => {
                Ok(Self { usd_amount: Some(dollars.to_string()), ..Self::default() })
            }
            _ => Err(Error::invalid(
                format!("{field}.usd_amount"),
                "must be a decimal number such as 12.50",
            )),
        }
    }
}
