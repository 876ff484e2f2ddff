//! Whether the chain will enforce what a review shows, in one line.

use serde::Serialize;
use utoipa::ToSchema;

use crate::{
    Asset, Family,
    evidence::{BoundRule, Carrier, ExecutionReport, Report},
};

#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
pub struct ReviewExecution {
    #[serde(flatten)]
    pub report: ExecutionReport,
    pub line: String,
    /// A wallet that can send a batch is offered an enforced one.
    #[serde(skip)]
    pub is_on_offer: bool,
}

impl ReviewExecution {
    pub(super) fn of(family: Family, report: &Report) -> Option<Self> {
        let execution = report.execution?;
        let batches = || report.batches.iter();
        let is_on_offer = batches().any(|batch| batch.carriage.kind == Carrier::Eip5792);
        let mut line = match (execution.enforced, family) {
            (true, Family::Svm) if report.batches.is_empty() => {
                "Enforced by the chain: it calls only standard programs, which do just this"
            }
            (true, Family::Svm) => {
                "Enforced by the chain: a transaction fails if it leaves the wallet less than shown"
            }
            (true, Family::Evm) if execution.atomic => {
                "Enforced by the chain: all of it lands, or none if an amount is worse than shown"
            }
            (true, Family::Evm) => {
                "Enforced by each chain: its steps land together, or none if an amount is worse than shown"
            }
            _ if report.steps.iter().all(|step| step.gas_used.is_none()) => {
                "Nothing is sent now: whoever holds the signature can use it later"
            }
            _ if is_on_offer => {
                "Enforced by the chain only if the wallet sends it as one batch (EIP-5792)"
            }
            _ => "Not enforced by the chain: a contract can change after this is signed",
        }
        .to_owned();
        let bounds = || batches().flat_map(|batch| &batch.bounds);
        let is_bounded = |market| {
            bounds().any(|one| (one.rule, one.asset) == (BoundRule::Ceiling, Asset::Token(market)))
        };
        let leaves_out = !report.positions.is_empty()
            || !report.unmeasured_rights.is_empty()
            || report.debts.iter().any(|debt| !is_bounded(debt.market));
        if leaves_out && !report.batches.is_empty() {
            line += ", but not what it holds or owes inside a contract";
        }
        if batches().any(|batch| batch.may_miss_old_rights) {
            line += match family {
                Family::Evm => ". An old allowance on another token may not be covered",
                Family::Svm => ". A token account that has a delegate is not covered in full",
            };
        }
        Some(Self { report: execution, line, is_on_offer })
    }
}
