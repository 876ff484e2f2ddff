//! What a simulation measured, in the same terms for every chain family.

mod assemble;
mod effects;
mod execution;
mod finding;
mod label;
mod payees;
mod plain_message;
mod positions;
mod summary;

use std::ops::Range;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub use assemble::{MeasuredStep, Measurement};
pub use effects::{
    Approval, ApprovalKind, BalanceChange, ControlChange, Direction, Effects, Holding, Rent, Right,
    Standard,
};
pub use execution::{
    Batch, Bound, BoundRule, Bounded, Carriage, Carrier, ExecutionReport, Preference,
};
pub use finding::{Finding, FindingCode, Severity};
pub use label::{Multiplier, TokenLabel};
pub use payees::{Surplus, payees};
pub use plain_message::PlainMessage;
pub use positions::{Debt, DebtKind, Position, PositionKind, Size, UnmeasuredRight};
pub use summary::Summary;

use crate::{
    Address, Amount, Asset, Chain,
    price::{Prices, Trade},
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Evidence {
    pub simulation: Simulation,
    pub report: Report,
    pub summary: Summary,
}

/// Clients validate this strictly, so it takes no new field: additions go in [`Report`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Simulation {
    pub status: SimulationStatus,
    /// The wallet's own changes, per step, without the network fee.
    pub balance_changes: Vec<BalanceChange>,
    pub approvals: Vec<Approval>,
    pub fees: Vec<Fee>,
    pub warnings: Vec<String>,
    pub guards: Vec<GuardResult>,
    pub gas: Option<Gas>,
    pub logs: Vec<Log>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum SimulationStatus {
    Passed,
    Failed,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Fee {
    pub asset: Asset,
    pub amount: Amount,
    pub account: Address,
    pub kind: FeeKind,
    pub symbol: String,
    pub decimals: u8,
    #[serde(flatten)]
    pub chain: Chain,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum FeeKind {
    Network,
    L1Data,
    Operator,
    Priority,
    /// What a user operation costs beyond its calls.
    Bundler,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct GuardResult {
    pub name: String,
    pub status: GuardStatus,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum GuardStatus {
    Passed,
    Failed,
    Warning,
}

/// The price and cost are left out when the batch spans chains, as their coins differ.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Gas {
    pub units: Amount,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub price_wei: Option<Amount>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub native_cost: Option<Amount>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Log {
    pub address: Address,
    pub topics: Vec<String>,
    pub data: String,
    #[serde(flatten)]
    pub chain: Chain,
    pub step: u32,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    /// The state that each chain was simulated on.
    pub chains: Vec<ChainReport>,
    /// The steps that ran. None runs after one that failed.
    pub steps: Vec<StepReport>,
    /// Balance changes of accounts other than the wallet.
    pub other_changes: Vec<BalanceChange>,
    /// Each approval that a step changed or set again, with what stood before.
    pub rights: Vec<Right>,
    pub control_changes: Vec<ControlChange>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rent: Vec<Rent>,
    /// Rent that the wallet gets back from its token accounts. Its change in SOL is net of this.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub refunds: Vec<Rent>,
    /// What the wallet borrows and repays.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub debts: Vec<Debt>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub positions: Vec<Position>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unmeasured_rights: Vec<UnmeasuredRight>,
    /// For the tokens in `simulation.balanceChanges` whose holders see scaled amounts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub multipliers: Vec<Multiplier>,
    pub findings: Vec<Finding>,
    /// Absent from a Build of an earlier release.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub execution: Option<ExecutionReport>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub batches: Vec<Batch>,
    /// Of each asset here that the operator has given a source of prices.
    #[serde(default, skip_serializing_if = "Prices::is_empty")]
    pub prices: Prices,
    /// Only beside prices.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub trades: Vec<Trade>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ChainReport {
    #[serde(flatten)]
    pub chain: Chain,
    /// `revm`, `eth_simulateV1`, `litesvm` or `rpc`.
    pub engine: String,
    /// The number of the block whose state was used.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub block: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub block_hash: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub slot: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hardfork: Option<String>,
    /// The gas price that the simulation paid.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gas_price: Option<Amount>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct StepReport {
    /// Counts from 1.
    pub step: u32,
    #[serde(flatten)]
    pub chain: Chain,
    pub success: bool,
    /// The contracts or programs that the step addresses.
    pub targets: Vec<Address>,
    /// Absent for a message.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gas_used: Option<Amount>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gas_limit: Option<Amount>,
    pub fees: Vec<Fee>,
    /// Absent when no known signature fits the bytes exactly.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call: Option<DecodedCall>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revert: Option<Revert>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct DecodedCall {
    pub signature: String,
    pub args: Vec<Argument>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Argument {
    pub name: String,
    pub value: String,
}

/// Why a step failed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Revert {
    pub reason: String,
    /// The start of what the contract returned.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub data: Option<String>,
}

/// The number that evidence gives the step at `index`.
pub fn step_number(index: usize) -> u32 {
    u32::try_from(index).map_or(u32::MAX, |index| index.saturating_add(1))
}

impl Evidence {
    pub fn step(&self, index: usize) -> Option<&StepReport> {
        self.report.steps.iter().find(|step| step.step == step_number(index))
    }

    /// What the step at `index` does, to every account.
    pub fn effects(&self, index: usize) -> Effects {
        fn of<T: Clone>(all: &[T], is_of_step: impl Fn(&T) -> bool) -> Vec<T> {
            all.iter().filter(|one| is_of_step(one)).cloned().collect()
        }
        let (step, report) = (step_number(index), &self.report);
        let mut changes = of(&self.simulation.balance_changes, |one| one.step == Some(step));
        for change in &mut changes {
            let mut scaled = report.multipliers.iter();
            let scaled = scaled.find(|one| (one.chain, one.asset) == (change.chain, change.asset));
            change.label.multiplier = scaled.map(|one| one.multiplier);
        }
        changes.extend(of(&report.other_changes, |one| one.step == Some(step)));
        Effects {
            changes,
            rights: of(&report.rights, |one| one.step == step),
            controls: of(&report.control_changes, |one| one.step == step),
            rent: of(&report.rent, |one| one.step == step),
            refunds: of(&report.refunds, |one| one.step == step),
            debts: of(&report.debts, |one| one.step == step),
            positions: of(&report.positions, |one| one.step == step),
            unmeasured_rights: of(&report.unmeasured_rights, |one| one.step == step),
        }
    }

    /// All the fees of the step at `index`.
    pub fn fee_of(&self, index: usize) -> Amount {
        self.step(index).iter().flat_map(|step| &step.fees).map(|fee| fee.amount).sum()
    }

    /// The first failure, as a sentence.
    pub fn failure(&self) -> Option<String> {
        self.report.steps.iter().find_map(StepReport::failure)
    }

    /// The evidence of some steps alone. Steps keep their numbers.
    pub(crate) fn of_steps(&self, plan: &crate::build::Plan, steps: &Range<usize>) -> Self {
        let within = |step: u32| (step_number(steps.start)..step_number(steps.end)).contains(&step);
        let (simulation, mut report) = (self.simulation_of(steps), self.report.clone());
        report.steps.retain(|report| within(report.step));
        report.chains.retain(|on| report.steps.iter().any(|step| step.chain == on.chain));
        report.other_changes.retain(|change| change.step.is_some_and(within));
        report.rights.retain(|right| within(right.step));
        report.control_changes.retain(|change| within(change.step));
        report.rent.retain(|rent| within(rent.step));
        report.refunds.retain(|refund| within(refund.step));
        report.debts.retain(|debt| within(debt.step));
        report.positions.retain(|position| within(position.step));
        report.unmeasured_rights.retain(|right| within(right.step));
        report.findings.retain(|finding| finding.step.is_none_or(within));
        report.batches.retain(|batch| within(batch.first_step));
        report.trades.retain(|trade| trade.steps.iter().copied().any(within));
        report.execution = Some(report.execution_of(plan));
        let effects = Vec::from_iter(steps.clone().map(|index| self.effects(index)));
        Self { summary: Summary::of(plan, &effects, &report), simulation, report }
    }

    /// The simulation of some steps alone, for the request that carries them. Steps keep their numbers.
    pub fn simulation_of(&self, steps: &Range<usize>) -> Simulation {
        let within = |step: u32| (step_number(steps.start)..step_number(steps.end)).contains(&step);
        let reports: Vec<_> =
            self.report.steps.iter().filter(|report| within(report.step)).collect();
        let whole = &self.simulation;
        Simulation {
            status: whole.status,
            balance_changes: whole
                .balance_changes
                .iter()
                .filter(|change| change.step.is_some_and(within))
                .cloned()
                .collect(),
            approvals: whole
                .approvals
                .iter()
                .filter(|approval| within(approval.step))
                .cloned()
                .collect(),
            fees: assemble::total_fees(&reports),
            warnings: assemble::warnings(
                self.report.findings.iter().filter(|finding| finding.step.is_none_or(within)),
            ),
            guards: whole.guards.clone(),
            gas: assemble::total_gas(&reports, &self.report.chains),
            logs: whole.logs.iter().filter(|log| within(log.step)).cloned().collect(),
        }
    }
}

impl ChainReport {
    pub fn of_slot(chain: Chain, engine: &str, slot: u64) -> Self {
        Self {
            chain,
            engine: engine.into(),
            block: None,
            block_hash: None,
            slot: Some(slot),
            hardfork: None,
            gas_price: None,
        }
    }
}

impl StepReport {
    /// A step that passed, with nothing filled in.
    pub fn new(step: u32, chain: Chain) -> Self {
        Self {
            step,
            chain,
            success: true,
            targets: vec![],
            gas_used: None,
            gas_limit: None,
            fees: vec![],
            call: None,
            revert: None,
        }
    }

    fn failure(&self) -> Option<String> {
        let reason = self.revert.as_ref().map_or("no reason was given", |revert| &revert.reason);
        (!self.success).then(|| format!("Step {} fails: {reason}", self.step))
    }
}
