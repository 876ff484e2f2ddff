//! Puts what was measured into the report's terms.

use alloy_primitives::{Address, U256, hex};
use alloy_sol_types::SolCall;
use lockgate_core::{
    Amount, Asset, Result,
    evidence::{
        Fee, FeeKind, Finding, FindingCode, Log, MeasuredStep, Revert, StepReport, step_number,
    },
};

use super::{
    Planned, Simulation, fees,
    gas::{Failure, Settled},
};
use crate::{
    abi::interfaces::Erc20,
    engine::{Execution, Script, Tracing, Tx},
    evidence::Reading,
    network::Network,
    probe::Query,
};

const REVERT_BYTES: usize = 516;

pub fn steps(
    simulation: &Simulation,
    settled: &Settled,
    readings: Vec<Reading>,
) -> Result<Vec<MeasuredStep>> {
    let Settled { script, executions, failure, l1_gas, is_bare, .. } = settled;
    let batch = simulation.batch;
    let chain = batch.network.chain();
    let extras = fees::extras(
        simulation,
        &script.txs,
        executions.iter().map(|execution| execution.gas_used),
    )?;
    let fee = |kind, amount| fee(&batch.network, batch.sender, kind, amount);

    let mut steps = vec![];
    for (index, ((execution, reading), extras)) in
        executions.iter().zip(readings).zip(extras).enumerate()
    {
        let Reading { effects, mut findings, .. } = reading;
        let mut report = blank_report(simulation, &batch.steps[index]);
        let step = report.step;
        (report.gas_used, report.gas_limit) =
            (Some(execution.gas_used.into()), Some(script.txs[index].gas.into()));
        report.fees.push(fee(FeeKind::Network, script.block.cost(execution.gas_used)));
        let unknown_l1_gas = l1_gas[index].is_none().then_some((FeeKind::L1Data, None));
        for (kind, amount) in extras.0.into_iter().chain(unknown_l1_gas) {
            let name = if kind == FeeKind::L1Data { "L1 data" } else { "operator" };
            match amount {
                Some(amount) => report.fees.push(fee(kind, amount)),
                None => findings.push(FindingCode::UnknownFee.at(
                    step,
                    format!("The {name} fee is unknown: the chain's oracle gave no answer."),
                )),
            }
        }
        if !is_bare[index] {
            findings.extend(blind_spots(step, batch.wallet, &script.txs[index], execution));
        }
        let log = |log: &alloy_primitives::Log| {
            let topics = log.topics().iter().map(ToString::to_string).collect();
            Log {
                address: log.address.into(),
                topics,
                data: log.data.data.to_string(),
                chain,
                step,
            }
        };
        steps.push(MeasuredStep {
            report,
            effects,
            logs: execution.logs.iter().map(log).collect(),
            findings,
        });
    }
    if let Some((failure, step)) = failure.as_ref().zip(batch.steps.get(steps.len())) {
        steps.push(MeasuredStep::new(failed_report(simulation, script, step, failure.clone())?));
    }
    Ok(steps)
}

pub fn fee(network: &Network, payer: Address, kind: FeeKind, wei: U256) -> Fee {
    let (symbol, chain) = (network.profile().native_symbol.clone(), network.chain());
    Fee {
        asset: Asset::Native,
        amount: Amount(wei),
        account: payer.into(),
        kind,
        symbol,
        decimals: 18,
        chain,
    }
}

/// What could not be looked into. A plain step does what its measured balances show, and any other may do more.
fn blind_spots(step: u32, wallet: Address, tx: &Tx, execution: &Execution) -> Vec<Finding> {
    let cause = match &execution.trace {
        None => {
            "The node would not trace this step, so a token or an upgrade that logs nothing may have been missed."
        }
        Some(trace) if trace.insight.is_some() || tx.is_plain(wallet) => return vec![],
        Some(_) => {
            "This step could not be followed closely enough to tell whose records it changes."
        }
    };
    let unmeasured = (!tx.is_plain(wallet)).then(|| {
        let message = format!(
            "Debts, deposits and rights that the call to {} changes may not be shown.",
            tx.to
        );
        FindingCode::UnmeasuredPosition.at(step, message)
    });
    [FindingCode::Untraced.at(step, cause)].into_iter().chain(unmeasured).collect()
}

fn blank_report(simulation: &Simulation, step: &Planned) -> StepReport {
    StepReport {
        targets: vec![step.tx.to.into()],
        call: step.decoder.call(&step.tx.data),
        ..StepReport::new(step_number(step.index), simulation.batch.network.chain())
    }
}

fn failed_report(
    simulation: &Simulation,
    passed: &Script,
    step: &Planned,
    failure: Failure,
) -> Result<StepReport> {
    let Failure { mut reason, output, gas_used } = failure;
    if gas_used.is_some() && changes_a_standing_allowance(simulation, passed, step)? {
        reason += ". The allowance is not zero, and some tokens refuse to change such a one: reset it by approving 0 first";
    }
    let data = (!output.is_empty())
        .then(|| hex::encode_prefixed(&output[..output.len().min(REVERT_BYTES)]));
    Ok(StepReport {
        success: false,
        gas_used: gas_used.map(Amount::from),
        revert: Some(Revert { reason, data }),
        ..blank_report(simulation, step)
    })
}

fn changes_a_standing_allowance(
    simulation: &Simulation,
    passed: &Script,
    step: &Planned,
) -> Result<bool> {
    let Some(approval) = Erc20::approveCall::abi_decode(&step.tx.data)
        .ok()
        .filter(|approval| !approval.amount.is_zero())
    else {
        return Ok(false);
    };
    let mut probes = vec![vec![]; passed.txs.len()];
    probes.push(vec![Query::call(
        step.tx.to,
        &Erc20::allowanceCall { owner: simulation.batch.wallet, spender: approval.spender },
    )]);
    let answer =
        simulation.engine.run(passed, &probes, Tracing::IfCheap)?.answers.concat().pop().flatten();
    Ok(answer
        .and_then(|answer| U256::try_from_be_slice(&answer))
        .is_some_and(|allowance| !allowance.is_zero()))
}
