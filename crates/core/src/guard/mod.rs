//! Guards: limits that an App or the operator sets on what a Build may do. They only narrow.
//!
//! A [`Guard`] is a set of [`Table`]s. A step must pass every guard. It passes one when some table lists its chain and
//! every table that does so allows it. A further guard can therefore never admit a step, not even on a new chain.

mod caps;
mod evm;
mod step;
mod svm;
mod table;
#[cfg(test)]
mod tests;

use std::cell::LazyCell;

pub use caps::Caps;
pub use evm::EvmRules;
pub use svm::SvmRules;
pub use table::{Allowed, Table};

use crate::{
    Code, Result,
    build::Plan,
    evidence::{Evidence, FindingCode, GuardResult, GuardStatus, SimulationStatus},
    price::PriceList,
};
use caps::Worth;
use step::PlannedStep;

/// `Err` says why not, as a clause.
type Verdict = Result<(), String>;

#[derive(Debug, Clone)]
pub struct Guard {
    pub tables: Vec<Table>,
    /// The operator's skill that must be active for it to apply. Without one it always applies.
    pub skill: Option<String>,
}

/// Every guard that can bear on one App's Builds.
#[derive(Debug, Clone, Default)]
pub struct Guards(pub Vec<Guard>);

impl Guard {
    /// Why `table`, one of this guard's, refuses these steps.
    fn refusal(
        &self,
        table: &Table,
        steps: &[PlannedStep],
        evidence: Option<&Evidence>,
        sources: &PriceList,
    ) -> Option<String> {
        steps.iter().find_map(|step| {
            let verdict = if table.applies_on(step.chain) {
                table.check_planned(step).and_then(|()| {
                    table.caps.check_hard(|| Worth::of(step, evidence, sources))?;
                    evidence.map_or(Ok(()), |evidence| table.check_measured(step, evidence))
                })
            } else if self.tables.iter().any(|other| other.lists(step.chain)) {
                Ok(())
            } else {
                Err(format!("{} is not among its chains", step.chain))
            };
            verdict.err().map(|cause| format!("in step {}, {cause}", step.number()))
        })
    }
}

impl Guards {
    fn tables<'a>(&'a self, plan: &'a Plan) -> impl Iterator<Item = (&'a Guard, &'a Table)> {
        let is_active = |skill| plan.origin.skills.contains(skill);
        (self.0.iter())
            .filter(move |guard| guard.skill.as_ref().is_none_or(is_active))
            .flat_map(|guard| guard.tables.iter().map(move |table| (guard, table)))
    }

    /// Refuses with `guard_failed` what needs no simulation to refuse.
    pub fn check_plan(&self, plan: &Plan, sources: &PriceList) -> Result<()> {
        let steps = LazyCell::new(|| PlannedStep::all(plan));
        self.tables(plan).try_for_each(|(guard, table)| {
            let Some(cause) = guard.refusal(table, &steps, None, sources) else { return Ok(()) };
            Err(Code::GuardFailed
                .because(format!("the guard {} refuses it: {cause}", table.name))
                .with_details(serde_json::json!({ "guard": table.name })))
        })
    }

    /// Writes each guard's verdict on the simulated steps into the evidence.
    ///
    /// Steps before the first simulated one have been sent already. Those after the last are judged as planned, so
    /// that a Build is not begun when its end will be refused.
    pub fn judge(&self, plan: &Plan, evidence: &mut Evidence, sources: &PriceList) {
        if self.tables(plan).next().is_none() {
            return;
        }
        let steps = PlannedStep::all(plan);
        let first = steps.iter().position(|step| evidence.step(step.index).is_some());
        let steps = &steps[first.unwrap_or(0)..];
        for (guard, table) in self.tables(plan) {
            let (status, message) = match guard.refusal(table, steps, Some(evidence), sources) {
                Some(cause) => {
                    evidence.simulation.status = SimulationStatus::Failed;
                    (GuardStatus::Failed, Some(cause))
                }
                None => match ask_for_confirmation(table, steps, evidence, sources) {
                    Some(cause) => (GuardStatus::Warning, Some(cause)),
                    None => (GuardStatus::Passed, None),
                },
            };
            let name = table.name.clone();
            evidence.simulation.guards.push(GuardResult { name, status, message });
        }
    }
}

/// Gives each step that is over the table's `confirm_cap` a critical finding, which no grant covers.
fn ask_for_confirmation(
    table: &Table,
    steps: &[PlannedStep],
    evidence: &mut Evidence,
    sources: &PriceList,
) -> Option<String> {
    let mut first = None;
    for step in steps.iter().filter(|step| table.applies_on(step.chain)) {
        let worth = || Worth::of(step, Some(evidence), sources);
        let Err(cause) = table.caps.check_confirm(worth) else { continue };
        let cause = format!("in step {}, {cause}", step.number());
        if evidence.step(step.index).is_some() {
            let message = format!("The guard {} asks a person to confirm: {cause}.", table.name);
            evidence.simulation.warnings.push(message.clone());
            evidence
                .report
                .findings
                .push(FindingCode::NeedsConfirmation.at(step.number(), message));
        }
        first.get_or_insert(cause);
    }
    first
}
