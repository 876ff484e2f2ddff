//! Turns a chain family's measurement into the evidence of a Build.

use super::{
    Batch, ChainReport, Effects, Evidence, Fee, Finding, FindingCode, Gas, Log, Multiplier,
    Position, Report, Right, Severity, Simulation, SimulationStatus, StepReport, Summary,
};
use crate::{Address, Amount, Asset, build::Plan, limits};

/// What a chain family measured.
#[derive(Debug, Clone, Default)]
pub struct Measurement {
    pub chains: Vec<ChainReport>,
    /// In order, ending with the first that failed.
    pub steps: Vec<MeasuredStep>,
    pub batches: Vec<Batch>,
}

#[derive(Debug, Clone)]
pub struct MeasuredStep {
    pub report: StepReport,
    pub effects: Effects,
    pub logs: Vec<Log>,
    pub findings: Vec<Finding>,
}

impl MeasuredStep {
    /// A step with a report and nothing else yet.
    pub fn new(report: StepReport) -> Self {
        Self { report, effects: Effects::default(), logs: vec![], findings: vec![] }
    }

    /// The findings that follow from the measurement alone, on any chain.
    fn general_findings(&self, wallet: Address) -> Vec<Finding> {
        let step = self.report.step;
        let unlimited =
            self.effects.rights.iter().filter(|right| right.unlimited && right.is_raised()).map(
                |right| {
                    FindingCode::UnlimitedApproval.at(
                        step,
                        format!("{} may take {}, with no limit.", right.spender, right.shown()),
                    )
                },
            );
        let controls = self.effects.controls.iter().map(|control| {
            let super::ControlChange { account, what, before, after, .. } = control;
            FindingCode::ControlChange
                .at(step, format!("The {what} of {account} changes from {before} to {after}."))
        });
        let failure =
            self.report.failure().map(|failure| FindingCode::StepFailed.at(step, failure));
        let unmeasured = self.effects.unmeasured_rights.iter();
        (failure.into_iter().chain(controls).chain(unlimited))
            .chain(unmeasured.map(|right| FindingCode::UnmeasuredRight.at(step, right.shown())))
            .chain(self.effects.positions.iter().filter_map(Position::finding))
            .chain(self.burnt_by_address(wallet))
            .collect()
    }

    /// Some EVM tokens send a fee there, and a new pool its first few shares. That is not the wallet's doing.
    fn burnt_by_address(&self, wallet: Address) -> impl Iterator<Item = Finding> {
        let effects = &self.effects;
        let is_lost = move |gain: &&super::BalanceChange| {
            let largest = effects.changes.iter().filter(|change| change.asset == gain.asset);
            let largest = largest.map(|change| change.amount).max().unwrap_or(Amount::ZERO);
            let is_evm_token = matches!(gain.asset, Asset::Token(Address::Evm(_)));
            !is_evm_token || gain.amount.saturating_add(gain.amount) >= largest
        };
        let gains = effects.changes.iter().filter(|gain| gain.direction == super::Direction::In);
        let gains =
            gains.filter(move |gain| gain.account != wallet && gain.account.is_unspendable());
        gains.filter(is_lost).map(|gain| {
            let (what, to) = (gain.shown(), gain.account);
            let message = format!("{what} goes to {to}, an address that nobody can spend from.");
            FindingCode::UnspendableRecipient.at(self.report.step, message)
        })
    }
}

impl Evidence {
    pub fn assemble(plan: &Plan, measurement: Measurement) -> Self {
        let Measurement { chains, steps, batches } = measurement;
        let mut report = Report { chains, batches, ..Report::default() };
        let (mut effects, mut logs, mut log_bytes) = (vec![], vec![], 0);
        for step in steps {
            report.findings.extend(step.general_findings(plan.wallet));
            report.findings.extend(step.findings);
            effects.push(step.effects);
            logs.extend(step.logs.into_iter().take_while(|log| {
                log_bytes += log.json_bytes();
                log_bytes <= limits::LOG_BYTES
            }));
            report.steps.push(step.report);
        }
        if log_bytes > limits::LOG_BYTES {
            let message = format!(
                "Only the first {} logs are listed; the evidence was read from all.",
                logs.len()
            );
            report
                .findings
                .push(Finding { step: None, ..FindingCode::LogsTruncated.at(0, message) });
        }
        report.findings.extend(wide_tolerance(plan.tolerance_bps));
        report.execution = Some(report.execution_of(plan));
        let mut balance_changes = vec![];
        effects.iter().for_each(|effects| report.take_in(effects));
        let summary = Summary::of(plan, &effects, &report);
        for mut change in effects.into_iter().flat_map(|effects| effects.changes) {
            if change.account != plan.wallet {
                report.other_changes.push(change);
                continue;
            }
            let (asset, chain) = (change.asset, change.chain);
            let scaled = change.label.multiplier.take();
            let scaled = scaled.map(|multiplier| Multiplier { asset, chain, multiplier });
            report.multipliers.extend(scaled.filter(|one| !report.multipliers.contains(one)));
            balance_changes.push(change);
        }
        let steps: Vec<_> = report.steps.iter().collect();
        let passed = !steps.is_empty() && steps.iter().all(|step| step.success);
        let simulation = Simulation {
            status: if passed { SimulationStatus::Passed } else { SimulationStatus::Failed },
            balance_changes,
            approvals: report
                .rights
                .iter()
                .filter(|right| right.before != right.after)
                .map(Right::approval)
                .collect(),
            fees: total_fees(&steps),
            warnings: warnings(&report.findings),
            guards: vec![],
            gas: total_gas(&steps, &report.chains),
            logs,
        };
        Self { simulation, report, summary }
    }
}

impl Report {
    /// All but the balance changes.
    fn take_in(&mut self, effects: &Effects) {
        self.rights.extend_from_slice(&effects.rights);
        self.control_changes.extend_from_slice(&effects.controls);
        self.rent.extend_from_slice(&effects.rent);
        self.refunds.extend_from_slice(&effects.refunds);
        self.debts.extend_from_slice(&effects.debts);
        self.positions.extend_from_slice(&effects.positions);
        self.unmeasured_rights.extend_from_slice(&effects.unmeasured_rights);
    }
}

fn wide_tolerance(bps: u16) -> Option<Finding> {
    (bps > limits::WIDE_TOLERANCE_BPS).then(|| {
        let share = limits::percent(bps);
        let message = format!(
            "The Build's tolerance is {share}: it is still signed if each amount has by then become that much worse."
        );
        Finding { step: None, ..FindingCode::WideTolerance.at(0, message) }
    })
}

impl Log {
    /// Close to its size in a Build, without serialising it.
    fn json_bytes(&self) -> usize {
        120 + self.data.len() + self.topics.iter().map(|topic| topic.len() + 3).sum::<usize>()
    }
}

pub(super) fn warnings<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> Vec<String> {
    findings
        .into_iter()
        .filter(|finding| finding.severity >= Severity::Warning)
        .map(|finding| finding.message.clone())
        .collect()
}

/// One line for each chain, payer and kind.
pub(super) fn total_fees(steps: &[&StepReport]) -> Vec<Fee> {
    let mut totals = Vec::<Fee>::new();
    for fee in steps.iter().flat_map(|step| &step.fees) {
        match totals.iter_mut().find(|total| {
            (total.chain, total.account, total.kind) == (fee.chain, fee.account, fee.kind)
        }) {
            Some(total) => total.amount = total.amount.saturating_add(fee.amount),
            None => totals.push(fee.clone()),
        }
    }
    totals
}

pub(super) fn total_gas(steps: &[&StepReport], chains: &[ChainReport]) -> Option<Gas> {
    let units =
        steps.iter().filter_map(|step| step.gas_used).reduce(crate::Amount::saturating_add)?;
    let only_chain =
        chains.iter().find(|report| steps.iter().all(|step| step.chain == report.chain));
    Some(Gas {
        units,
        price_wei: only_chain.and_then(|report| report.gas_price),
        native_cost: only_chain
            .map(|_| steps.iter().flat_map(|step| &step.fees).map(|fee| fee.amount).sum()),
    })
}
