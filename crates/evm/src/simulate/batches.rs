//! Turns steps that passed one by one into batches. A batch must then pass as it would be sent, so that the account's
//! own code and the assertions run, and it must do what its steps did.

use std::{ops::Range, sync::Arc};

use alloy_primitives::{Address, Bytes, U256};
use lockgate_core::{
    Amount, Code, Result,
    build::BuildAction,
    drift::{self, BoundedStep},
    evidence::{
        self, Carriage, Carrier, Effects, Fee, FeeKind, FindingCode, MeasuredStep, Revert,
        Severity, StepReport,
    },
    family::SimulationJob,
    limits::DEFAULT_TOLERANCE_BPS,
    submission::EvmCall,
};

use super::{Batch, Funding, Planned, gas::INSUFFICIENT_FUNDS};
use crate::{
    engine::Tx,
    evm_address,
    head::Head,
    network::Network,
    smart::{
        assertions,
        choice::{self, Signs},
        delegate,
        operation::ENTRY_POINT,
        pins::{self, Pins},
        safe::{self, SafeState},
    },
};

/// About what a user operation takes beyond its calls: validation, a new nonce key and its share of the bundle.
const OPERATION_GAS: u64 = 120_000;

/// Makes an account's calldata of a batch's calls.
type Wrap = Box<dyn Fn(&[EvmCall]) -> Bytes + Send>;

pub struct Batching<'a> {
    pub network: &'a Arc<Network>,
    pub head: &'a Arc<Head>,
    pub job: &'a SimulationJob<'a>,
    pub wallet: Address,
    pub is_hosted: bool,
}

fn of_range<'a>(
    steps: &'a [MeasuredStep],
    range: &Range<usize>,
) -> impl Iterator<Item = &'a MeasuredStep> + Clone {
    steps.iter().filter(|step| range.contains(&(step.report.step as usize - 1)))
}

impl Batching<'_> {
    /// Puts each batch's gas and fees on its first step, or fails that step.
    pub async fn run(
        &self,
        steps: &mut [MeasuredStep],
        signs: Signs,
    ) -> Result<Vec<evidence::Batch>> {
        let Self { network, job, wallet, .. } = *self;
        let mut batches = match job.reviewed {
            Some(reviewed) => {
                let is_due = |batch: &&evidence::Batch| {
                    batch.chain == network.chain() && job.steps.contains(&batch.steps().start)
                };
                reviewed.report.batches.iter().filter(is_due).cloned().collect()
            }
            None => {
                match choice::carriage(network, wallet, self.is_hosted, job.plan.execution, signs)?
                {
                    Some(carriage) => self.bounded(carriage, steps).await?,
                    None => vec![],
                }
            }
        };
        let Some(carriage) = batches.first().map(|batch| batch.carriage) else {
            return Ok(batches);
        };
        if carriage.kind == Carrier::Eip5792 {
            return assertions::require(network, self.head).await.map(|()| batches);
        }
        // Drift then refuses it, and tells better what has changed.
        if self.has_drifted(steps) {
            return Ok(vec![]);
        }
        let mut whole = self.as_sent(&batches, steps).await?;
        let is_short = |step: &MeasuredStep| {
            step.report
                .revert
                .as_ref()
                .is_some_and(|revert| revert.reason.starts_with(INSUFFICIENT_FUNDS))
        };
        if (carriage.kind, job.plan.execution) == (Carrier::Eip7702, None)
            && job.reviewed.is_none()
            && whole.iter().any(is_short)
            && let Some(sponsored) = choice::sponsored(network, wallet)
        {
            batches.iter_mut().for_each(|batch| batch.carriage = sponsored);
            whole = self.as_sent(&batches, steps).await?;
        }
        for (batch, whole) in batches.iter().zip(whole) {
            if !self.take_in(batch, whole, steps) {
                return Ok(vec![]);
            }
        }
        Ok(batches)
    }

    fn has_drifted(&self, steps: &[MeasuredStep]) -> bool {
        let (plan, Some(reviewed)) = (self.job.plan, self.job.reviewed) else { return false };
        steps.iter().any(|step| {
            let then = reviewed.effects(step.report.step as usize - 1);
            let differences = drift::compare(plan.wallet, &then, &step.effects, plan.tolerance_bps);
            differences.iter().any(|difference| difference.kind.is_worse())
        })
    }

    /// One batch for each of this chain's Actions.
    async fn bounded(
        &self,
        carriage: Carriage,
        steps: &[MeasuredStep],
    ) -> Result<Vec<evidence::Batch>> {
        let Self { network, head, job, wallet, .. } = *self;
        let (plan, mut batches) = (job.plan, vec![]);
        for (range, _) in
            plan.step_groups().into_iter().filter(|(_, step)| step.chain == network.chain())
        {
            let calls =
                Vec::from_iter(plan.actions[range.clone()].iter().flat_map(BuildAction::calls));
            // Accounts take a call to zero for one to themselves, and a key holder's may have no code until it is sent.
            let is_called = |one: Address| calls.iter().any(|call| call.target.evm() == Some(one));
            match carriage.kind {
                Carrier::Eip5792 if is_called(Address::ZERO) || is_called(wallet) => continue,
                _ if is_called(Address::ZERO) => {
                    let cause = "a batch cannot call the zero address, since some accounts would call themselves instead";
                    return Err(Code::SimulationFailed.at("to", cause));
                }
                _ => {}
            }
            let rights = of_range(steps, &range).flat_map(|step| &step.effects.rights);
            let approved = Vec::from_iter(
                rights
                    .filter(|right| right.borrows.is_none())
                    .map(|right| (right.chain, right.asset)),
            );
            let Pins { assets: pinned, may_miss_old_rights } =
                pins::pinned((network, head), wallet, job.guarded, (&calls, &approved)).await?;
            let bounded = of_range(steps, &range).zip(&calls).map(|(step, call)| BoundedStep {
                effects: &step.effects,
                is_plain: call.plain_asset.is_some(),
            });
            let bounds =
                drift::bounds(plan.wallet, &Vec::from_iter(bounded), &pinned, plan.tolerance_bps);
            let bounds = pins::with_readable_debts(network, head, bounds).await?;
            let batch = evidence::Batch::new(carriage, network.chain(), &range, bounds);
            batches.push(evidence::Batch { may_miss_old_rights, ..batch });
        }
        Ok(batches)
    }

    /// Each batch as one step, up to the first that fails.
    async fn as_sent(
        &self,
        batches: &[evidence::Batch],
        steps: &[MeasuredStep],
    ) -> Result<Vec<MeasuredStep>> {
        let Self { network, head, job, wallet, .. } = *self;
        let Some(Carriage { kind, key, .. }) = batches.first().map(|batch| batch.carriage) else {
            return Ok(vec![]);
        };
        let (key, mut pretended) = (evm_address(key)?, None);
        let (sender, funding, wrap): (_, _, Wrap) = match kind {
            Carrier::SafeModule => {
                SafeState::read(network, head, wallet, key).await?.require_module(wallet, key)?;
                (key, Funding::Sender, Box::new(safe::by_module))
            }
            Carrier::Safe => {
                let state = SafeState::read(network, head, wallet, key).await?;
                state.require_no_owner(wallet, key)?;
                pretended = Some((wallet, safe::THRESHOLD_SLOT, U256::ONE));
                let owner = state.owners.first().copied().unwrap_or_default();
                (owner, Funding::MadeUp, Box::new(move |calls| safe::by_sole_owner(calls, owner)))
            }
            _ => {
                let interface = delegate::interface(network, head, wallet).await?;
                let (sender, funding) = if kind == Carrier::Erc4337 {
                    (ENTRY_POINT, Funding::MadeUp)
                } else {
                    (wallet, Funding::Sender)
                };
                (sender, funding, Box::new(move |calls| interface.wrap(calls)))
            }
        };
        let planned = move |batch: &evidence::Batch| {
            let (index, calls) = (batch.steps().start, batch.calls(job.plan));
            let data = wrap(&calls.ok_or_else(|| Code::Internal.because("a batch is not of EVM"))?);
            crate::limits::require_sendable(&data)?;
            Ok(Planned {
                reviewed_limit: super::reviewed_limit(job, index),
                of_steps: Some(Effects::net(
                    of_range(steps, &batch.steps()).map(|step| &step.effects),
                )),
                ..Planned::new(index, Tx { to: wallet, value: U256::ZERO, data, gas: head.gas_cap })
            })
        };
        let steps = batches.iter().map(planned).collect::<Result<_>>()?;
        let run = Batch {
            sender,
            is_traced: true,
            funding,
            pretended,
            ..Batch::new(network, head, wallet, steps)
        };
        Ok(network.workers.run(job.into(), move || run.run()).await?.steps)
    }

    /// `false` if the batch fails, and with it its first step.
    fn take_in(
        &self,
        batch: &evidence::Batch,
        whole: MeasuredStep,
        steps: &mut [MeasuredStep],
    ) -> bool {
        let range = batch.steps();
        let failure = whole.report.revert.clone().or_else(|| {
            let own = of_range(steps, &range);
            let found =
                Vec::from_iter(own.clone().flat_map(|step| &step.findings).map(|one| one.code));
            let mut critical =
                whole.findings.iter().filter(|one| one.severity == Severity::Critical);
            let reason =
                self.difference(own.map(|step| &step.effects), &whole.effects).or_else(|| {
                    let new = critical.find(|one| !found.contains(&one.code))?;
                    Some(new.message.trim_end_matches('.').to_owned())
                })?;
            Some(Revert {
                reason: format!("{reason}, which is not what its steps do one by one"),
                data: None,
            })
        });
        let mut own =
            steps.iter_mut().filter(|step| range.contains(&(step.report.step as usize - 1)));
        let Some(first) = own.next() else { return false };
        if let Some(Revert { reason, data }) = failure {
            let revert = Some(Revert {
                reason: format!("as one batch ({}), {reason}", batch.carriage.kind),
                data,
            });
            *first = MeasuredStep::new(StepReport {
                success: false,
                revert,
                gas_limit: None,
                fees: vec![],
                ..first.report.clone()
            });
            return false;
        }
        for later in own {
            (later.report.gas_used, later.report.gas_limit, later.report.fees) =
                (None, None, vec![]);
        }
        (first.report.gas_used, first.report.gas_limit) =
            (whole.report.gas_used, whole.report.gas_limit);
        first.report.fees = fees_of(batch.carriage, whole.report.fees, self.head);
        let unknown =
            whole.findings.into_iter().filter(|finding| finding.code == FindingCode::UnknownFee);
        let unknown = Vec::from_iter(unknown.filter(|finding| !first.findings.contains(finding)));
        first.findings.extend(unknown);
        true
    }

    /// For better or worse: an account that does nothing takes nothing either.
    fn difference<'a>(
        &self,
        steps: impl Iterator<Item = &'a Effects> + Clone,
        whole: &Effects,
    ) -> Option<String> {
        // The rest is read by following one call, which a batch is not.
        let measured = |effects: &Effects| Effects {
            changes: effects.changes.clone(),
            rights: effects.rights.clone(),
            debts: effects.debts.clone(),
            controls: effects.controls.clone(),
            ..Effects::default()
        };
        let (plan, steps) = (self.job.plan, Effects::net(steps));
        let tolerance = plan.tolerance_bps.min(DEFAULT_TOLERANCE_BPS);
        let differences =
            drift::compare(plan.wallet, &measured(&steps), &measured(whole), tolerance);
        differences.into_iter().next().map(|difference| difference.message)
    }
}

/// The fees of a transaction, as those of whoever really pays for the batch.
fn fees_of(carriage: Carriage, mut fees: Vec<Fee>, head: &Head) -> Vec<Fee> {
    let Some(payer) = carriage.payer else { return vec![] };
    fees.iter_mut().for_each(|fee| fee.account = payer);
    let bundled = fees.first().filter(|_| carriage.kind == Carrier::Erc4337);
    let bundled = bundled.map(|fee| Fee {
        kind: FeeKind::Bundler,
        amount: Amount(head.next.cost(OPERATION_GAS)),
        ..fee.clone()
    });
    fees.extend(bundled);
    fees
}
