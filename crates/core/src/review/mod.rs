//! One view of a Build's evidence, for the terminal and the page alike.
//!
//! Its text is inert, and its amounts are exact. Only `claims` holds the caller's words.

mod assets;
mod debts;
mod execution;
pub(crate) mod flows;
mod named;
mod outcome;
mod rights;
mod steps;
#[cfg(test)]
mod tests;

use std::{cmp::Reverse, ops::Range};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub use assets::{AssetAmount, Movement, Payee, ReviewFee};
pub use debts::ReviewDebt;
pub use execution::ReviewExecution;
pub use flows::Flow;
pub use outcome::{Comparison, ReviewOutcome};
pub use rights::ReviewRight;
pub use steps::{Claim, ReviewMessage, ReviewStep, StepStatus};

use crate::{
    Address, ChainName, Code, Digest, Family, Result, Timestamp,
    action::Action,
    build::{Build, Plan},
    evidence::{
        BalanceChange, ChainReport, ControlChange, Debt, Direction, Evidence, Finding, FindingCode,
        GuardResult, GuardStatus, Position, Severity, SimulationStatus, UnmeasuredRight, payees,
        step_number,
    },
    limits,
    names::Names,
    price::{Prices, Trade},
    reference::Reference,
    text,
};

#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Review {
    /// From the evidence, never from the caller.
    pub title: String,
    pub status: ReviewStatus,
    /// Why the status is `failed`.
    pub failure: Option<String>,
    pub wallet: Address,
    /// The proposer's own names for its payments.
    pub references: Vec<Reference>,
    pub chain_family: Family,
    pub chains: Vec<ChainName>,
    /// Set when the Action is one of several that its Build made.
    pub part: Option<Part>,
    /// Each needs its own acknowledgement.
    pub critical: Vec<Finding>,
    /// The others, warnings first.
    pub findings: Vec<Finding>,
    /// Net over the steps, without fees.
    pub assets_out: Vec<Movement>,
    pub assets_in: Vec<Movement>,
    /// Those who end up with what the wallet's assets were exchanged for, or with what it borrows.
    pub payees: Vec<Payee>,
    pub debts: Vec<ReviewDebt>,
    pub positions: Vec<Position>,
    pub unmeasured_rights: Vec<UnmeasuredRight>,
    /// What others may take, even if a later step uses it up.
    pub rights: Vec<ReviewRight>,
    /// Rights that only shrink or end.
    pub rights_reduced: Vec<ReviewRight>,
    pub control_changes: Vec<ControlChange>,
    pub fees: Vec<ReviewFee>,
    /// Deposits for new Solana accounts, where no other coin leaves. Otherwise they are in its movement.
    pub rent: Option<AssetAmount>,
    /// Of each asset here that the operator has given a source of prices.
    pub prices: Prices,
    /// What its trades give up and get, where there are prices.
    pub trades: Vec<Trade>,
    /// Of the Action or else of the Build, or of a step that expires before that.
    pub expires_at: Timestamp,
    /// How much worse an amount may be at commit.
    pub tolerance_bps: u16,
    /// Absent unless its simulation passed.
    pub execution: Option<ReviewExecution>,
    pub flows: Vec<Flow>,
    /// The transactions.
    pub steps: Vec<ReviewStep>,
    pub messages: Vec<ReviewMessage>,
    pub guards: Vec<GuardResult>,
    pub simulated_on: Vec<ChainReport>,
    pub origin: ReviewOrigin,
    pub digest: Digest,
    /// What the caller says that the steps do. Nothing has checked it.
    pub claims: Vec<Claim>,
    /// The listed names of its addresses and tokens. Show each beside its address, never in its place.
    pub names: Names,
    /// Set once the Action has more to tell than that it waits.
    pub outcome: Option<ReviewOutcome>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum ReviewStatus {
    /// Only staged: empty lists then mean "unknown", not "nothing".
    Unsimulated,
    Failed,
    Passed,
}

/// An Action's place in its Build.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Part {
    /// Counts from 1.
    pub number: usize,
    pub of: usize,
    /// The review is of every step, because approving a held Action approves its whole Build.
    pub shows_whole_build: bool,
    /// Critical findings of the steps that are not shown.
    pub critical_elsewhere: usize,
}

#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
pub struct ReviewOrigin {
    pub app: String,
    pub skills: Vec<String>,
    pub operations: Vec<ReviewOperation>,
}

#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
pub struct ReviewOperation {
    pub operation: String,
    /// JSON text, cut short if it is long.
    pub arguments: String,
}

impl Review {
    pub fn of_build(build: &Build) -> Self {
        Self::of_steps(build, &build.plan.all_steps())
    }

    /// `position` is the Action's place among those of its Build, from 0.
    pub fn of_action(build: &Build, action: &Action, position: usize) -> Result<Self> {
        let groups = build.plan.step_groups();
        let (own, _) = (groups.get(position))
            .filter(|_| action.digest == build.digest)
            .ok_or_else(|| Code::BuildInvalid.because("the Action is not one of this Build's"))?;
        let shows_whole_build = action.held.is_some();
        let mut review =
            if shows_whole_build { Self::of_build(build) } else { Self::of_steps(build, own) };
        let all = build.evidence.iter().flat_map(|evidence| &evidence.report.findings);
        let critical = all.filter(|finding| finding.severity == Severity::Critical).count();
        let part = (groups.len() > 1).then(|| Part {
            number: position + 1,
            of: groups.len(),
            shows_whole_build,
            critical_elsewhere: critical - review.critical.len(),
        });
        if let Some(repeat) = &action.repeats {
            let message = format!("{}.", plain(&repeat.message));
            let finding = FindingCode::RepeatedPayment.at(0, message);
            review.findings.insert(0, Finding { step: None, ..finding });
        }
        let outcome = ReviewOutcome::of(action);
        let shown = if shows_whole_build { build.plan.all_steps() } else { own.clone() };
        let expires_at = build.plan.deadline(shown).into_iter().fold(action.expires_at, Ord::min);
        Ok(Self { part, expires_at, outcome, ..review })
    }

    /// What some of a Build's steps do in a later simulation, which nothing attests.
    pub fn afresh(build: &Build, evidence: Evidence, steps: &Range<usize>) -> Self {
        Self::of_steps(&Build { evidence: Some(evidence), ..build.clone() }, steps)
    }

    fn of_steps(build: &Build, range: &Range<usize>) -> Self {
        let plan = &build.plan;
        let evidence = build.evidence.as_ref().map(|evidence| evidence.of_steps(plan, range));
        let mut chains = vec![];
        for step in &plan.steps()[range.clone()] {
            push_new(&mut chains, step.chain.into());
        }
        let (steps, messages) = steps::of(plan, range, evidence.as_ref());
        let unsimulated = Self {
            title: "Not simulated".to_owned(),
            status: ReviewStatus::Unsimulated,
            failure: None,
            wallet: plan.wallet,
            references: plan.references.names().into_iter().cloned().collect(),
            chain_family: plan.chain_family,
            chains,
            part: None,
            critical: vec![],
            findings: vec![],
            assets_out: vec![],
            assets_in: vec![],
            payees: vec![],
            debts: vec![],
            positions: vec![],
            unmeasured_rights: vec![],
            rent: None,
            rights: vec![],
            rights_reduced: vec![],
            control_changes: vec![],
            fees: vec![],
            prices: Prices::default(),
            trades: vec![],
            expires_at: plan.expires_at,
            tolerance_bps: plan.tolerance_bps,
            execution: None,
            flows: vec![],
            steps,
            messages,
            guards: vec![],
            simulated_on: vec![],
            origin: ReviewOrigin::of(plan),
            digest: build.digest.clone(),
            claims: steps::claims(plan, range),
            names: Names::default(),
            outcome: None,
        };
        match evidence {
            Some(evidence) => unsimulated.with(evidence, range).valued(),
            None => unsimulated,
        }
    }

    fn with(self, evidence: Evidence, range: &Range<usize>) -> Self {
        let effects: Vec<_> = range.clone().map(|index| evidence.effects(index)).collect();
        let own = effects.iter().flat_map(|step| &step.changes);
        let mut own = BalanceChange::net(own.filter(|change| change.account == self.wallet));
        let rent = own.extract_if(.., |change| change.is_only_rent(&effects)).next();
        let (assets_out, assets_in) = (own.iter())
            .map(|total| Movement::over(&effects, total, self.tolerance_bps))
            .partition(|movement| movement.direction == Direction::Out);
        let (rights, rights_reduced) = rights::gained_and_reduced(&evidence.report.rights);
        let step_failure = evidence.failure();
        let Evidence { simulation, mut report, summary } = evidence;
        let mut guards = simulation.guards;
        for guard in &mut guards {
            guard.name = plain(&guard.name);
            guard.message = guard.message.as_deref().map(plain);
        }
        let failed_guard = guards.iter().find(|guard| guard.status == GuardStatus::Failed);
        let failure = step_failure.as_deref().map(plain).or_else(|| {
            let GuardResult { name, message, .. } = failed_guard?;
            Some(format!("Guard {name} fails: {}", message.as_deref().unwrap_or("no reason")))
        });
        let has_failed = failure.is_some() || simulation.status == SimulationStatus::Failed;
        let execution = ReviewExecution::of(self.chain_family, &report).filter(|_| !has_failed);
        report.findings.iter_mut().for_each(|finding| finding.message = plain(&finding.message));
        report.findings.sort_by_key(|finding| Reverse(finding.severity));
        let (critical, findings) =
            report.findings.into_iter().partition(|finding| finding.severity == Severity::Critical);
        for change in &mut report.control_changes {
            for words in [&mut change.what, &mut change.before, &mut change.after] {
                *words = plain(words);
            }
        }
        Self {
            title: plain(&summary.title),
            status: if has_failed { ReviewStatus::Failed } else { ReviewStatus::Passed },
            failure,
            critical,
            findings,
            assets_out,
            assets_in,
            payees: payees(self.wallet, &effects).iter().map(Payee::of).collect(),
            debts: (Debt::net(&report.debts).iter())
                .map(|debt| ReviewDebt::of(debt, self.tolerance_bps))
                .collect(),
            positions: report.positions.into_iter().map(inert_position).collect(),
            unmeasured_rights: report.unmeasured_rights,
            rent: rent.map(|rent| AssetAmount::like(&rent, rent.amount)),
            rights,
            rights_reduced,
            control_changes: report.control_changes,
            fees: simulation.fees.iter().map(ReviewFee::of).collect(),
            flows: (range.clone().zip(&effects))
                .flat_map(|(index, effects)| flows::of(step_number(index), effects))
                .collect(),
            execution,
            guards,
            simulated_on: report.chains,
            prices: report.prices,
            trades: report.trades,
            ..self
        }
    }

    fn valued(mut self) -> Self {
        if self.prices.is_empty() {
            return self;
        }
        let movements = self.assets_out.iter_mut().chain(&mut self.assets_in);
        let limited = self.rights.iter_mut().filter(|right| !right.unlimited);
        (movements.flat_map(|one| [&mut one.amount].into_iter().chain(&mut one.worst)))
            .chain(self.payees.iter_mut().map(|payee| &mut payee.amount))
            .chain(self.debts.iter_mut().map(|debt| &mut debt.amount))
            .chain(limited.map(|right| &mut right.allowed))
            .chain(self.fees.iter_mut().map(|fee| &mut fee.amount))
            .chain(&mut self.rent)
            .for_each(|amount| amount.value(&self.prices));
        self
    }
}

impl ReviewOrigin {
    fn of(plan: &Plan) -> Self {
        let origin = &plan.origin;
        let operations = origin.operations.iter().map(|call| ReviewOperation {
            operation: plain(&call.operation),
            arguments: plain(&call.arguments.to_string()),
        });
        Self {
            app: plain(&origin.app),
            skills: origin.skills.iter().map(|skill| plain(skill)).collect(),
            operations: operations.collect(),
        }
    }
}

fn inert_position(position: Position) -> Position {
    Position { description: plain(&position.description), ..position }
}

fn plain(words: &str) -> String {
    text::inert(words, limits::TEXT_BYTES)
}

fn push_new<T: PartialEq>(items: &mut Vec<T>, item: T) {
    if !items.contains(&item) {
        items.push(item);
    }
}
