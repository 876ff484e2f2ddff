//! Chooses gas limits under which the batch has the same effects as with all the gas in the world,
//! and makes the run that counts: those limits, real fees and the wallet's real balance.

use std::collections::BTreeSet;

use alloy_primitives::{Address, Bytes, U256};
use lockgate_core::{Amount, Asset, Result};

use super::{Simulation, fees};
use crate::{
    engine::{Execution, Script, Status, TOP_UP, TRANSFER_GAS, Tracing, Tx},
    evidence::silent_failure,
    probe::Query,
};

pub struct Settled {
    /// The steps that passed, with their limits, and how each ran.
    pub script: Script,
    pub executions: Vec<Execution>,
    /// The step after them, if there is one.
    pub failure: Option<Failure>,
    /// The same steps with all the gas that they may have, if any of them then ran differently.
    pub unlike_at_cap: Option<Script>,
    pub precompiles: BTreeSet<Address>,
    /// For each step, the gas that its limit holds for L1 data. `None` is unknown.
    pub l1_gas: Vec<Option<u64>>,
}

pub struct Failure {
    pub reason: String,
    pub output: Bytes,
    pub gas_used: Option<u64>,
}

impl Failure {
    fn unsent(reason: String) -> Self {
        Self { reason, output: Bytes::new(), gas_used: None }
    }
}

/// State can move between simulation and mining, and unused gas costs nothing.
fn with_headroom(spent: u64) -> u64 {
    if spent == TRANSFER_GAS { spent } else { spent + spent / 4 + 10_000 }
}

/// Why nodes would refuse the transaction for its gas alone.
fn unsendable(tx: &Tx, cap: u64, simulation: &Simulation) -> Option<String> {
    let spec =
        simulation.batch.head.hardfork.spec().unwrap_or(revm::primitives::hardfork::SpecId::CANCUN);
    let tokens: u64 = tx.data.iter().map(|byte| if *byte == 0 { 1 } else { 4 }).sum();
    // EIP-7623 raised what a token of calldata costs at least.
    let least = TRANSFER_GAS
        + tokens * if spec >= revm::primitives::hardfork::SpecId::PRAGUE { 10 } else { 4 };
    match tx.gas {
        gas if gas > cap => {
            Some(format!("its gas_limit of {gas} is over this chain's cap of {cap}"))
        }
        gas if gas < least => Some(format!(
            "it runs out of gas: its gas_limit is {gas}, and sending it takes {least}"
        )),
        _ => None,
    }
}

/// The first step that failed, and why.
pub fn first_failure(
    simulation: &Simulation,
    txs: &[Tx],
    executions: &[Execution],
) -> Option<(usize, Failure)> {
    txs.iter().zip(executions).zip(&simulation.batch.steps).enumerate().find_map(
        |(index, ((tx, execution), step))| {
            let reason = match &execution.status {
                Status::Success => {
                    silent_failure::reason(&tx.data, &execution.output, &execution.logs)
                        .or_else(|| silent_failure::failed_user_operation(&execution.logs))?
                }
                Status::Revert => step.decoder.revert(&execution.output),
                Status::Halt(reason) => format!("{reason}, with a gas limit of {}", tx.gas),
            };
            Some((
                index,
                Failure {
                    reason,
                    output: execution.output.clone(),
                    gas_used: Some(execution.gas_used),
                },
            ))
        },
    )
}

pub fn settle(simulation: &Simulation) -> Result<Settled> {
    let Simulation { batch, engine, .. } = simulation;
    let cap = batch.head.gas_cap;
    let mut generous = Script {
        block: batch.head.next.clone(),
        txs: batch.steps.iter().map(|step| step.tx.clone()).collect(),
        topped_up: true,
    };
    let mut failure = None;
    let mut stop = |script: &mut Script, found: Option<(usize, Failure)>| {
        if let Some((index, found)) = found {
            script.txs.truncate(index);
            failure = Some(found);
        }
    };
    let refused = generous.txs.iter().enumerate().find_map(|(index, tx)| {
        // No wallet has this much, and the top-up would not cover it.
        let absurd = (tx.value.bit_len() > 95).then(|| {
            format!("insufficient funds: the wallet is far short of the {} wei to send", tx.value)
        });
        Some((index, Failure::unsent(unsendable(tx, cap, simulation).or(absurd)?)))
    });
    stop(&mut generous, refused);

    let reference = engine.run(
        &generous,
        &vec![vec![Query::Balance(batch.wallet)]; generous.txs.len()],
        Tracing::IfCheap,
    )?;
    let failed = first_failure(simulation, &generous.txs, &reference.executions);
    stop(&mut generous, failed);
    let balance =
        |answers: &Vec<Option<Bytes>>| U256::try_from_be_slice(answers.first()?.as_ref()?);
    let funds: Vec<_> = reference
        .answers
        .iter()
        .map(|answers| balance(answers).unwrap_or_default().saturating_sub(TOP_UP))
        .collect();

    let mut script = Script { topped_up: false, ..generous.clone() };
    let mut is_fixed: Vec<_> = batch.steps.iter().map(|step| step.has_own_limit).collect();
    let l1_gas = fees::l1_gas(simulation, &script.txs)?;
    for (((tx, step), execution), l1_gas) in
        script.txs.iter_mut().zip(&batch.steps).zip(&reference.executions).zip(&l1_gas)
    {
        if !step.has_own_limit {
            tx.gas = step.reviewed_limit.unwrap_or(0).max(execution.gas_spent).min(cap);
            if step.reviewed_limit != Some(tx.gas) {
                tx.gas =
                    with_headroom(execution.gas_spent.saturating_add(l1_gas.unwrap_or(0))).min(cap);
            }
        }
    }

    let executions = loop {
        let short =
            fit_to_funds(simulation, &mut script, &mut is_fixed, &reference.executions, &funds)?;
        stop(&mut script, short);
        let executions = engine.run(&script, &[], Tracing::On)?.executions;
        let needs_more = |index: &usize| {
            !is_fixed[*index]
                && script.txs[*index].gas < cap
                && is_starved(&executions[*index], &reference.executions[*index])
        };
        match (0..executions.len()).find(needs_more) {
            Some(index) => script.txs[index].gas = (script.txs[index].gas * 2).min(cap),
            None => break executions,
        }
    };
    let failed = first_failure(simulation, &script.txs, &executions);
    stop(&mut script, failed);

    let traces = reference
        .executions
        .iter()
        .chain(&executions)
        .filter_map(|execution| execution.trace.as_ref());
    let precompiles = traces.flat_map(|trace| trace.precompiles.clone()).collect();
    let executions: Vec<_> = executions.into_iter().take(script.txs.len()).collect();
    generous.txs.truncate(script.txs.len());
    let is_alike = executions
        .iter()
        .zip(&reference.executions)
        .all(|(counted, reference)| counted.is_like(reference));
    Ok(Settled {
        script,
        executions,
        failure,
        unlike_at_cap: (!is_alike).then_some(generous),
        precompiles,
        l1_gas,
    })
}

/// A step that differs without any call failing chose to, by looking at its gas: more would only hide that.
fn is_starved(counted: &Execution, reference: &Execution) -> bool {
    let failed_calls =
        |execution: &Execution| execution.trace.as_ref().map(|trace| trace.failed_calls);
    let lost_a_call =
        failed_calls(counted).is_none_or(|failed| failed > failed_calls(reference).unwrap_or(0));
    !counted.is_like(reference) && (counted.status != Status::Success || lost_a_call)
}

/// Gives up headroom that the wallet cannot pay for, and finds the first step that it cannot pay for at all.
fn fit_to_funds(
    simulation: &Simulation,
    script: &mut Script,
    is_fixed: &mut [bool],
    reference: &[Execution],
    funds: &[U256],
) -> Result<Option<(usize, Failure)>> {
    let extras = fees::extras(simulation, &script.txs, script.txs.iter().map(|tx| tx.gas))?;
    let mut extras_so_far = U256::ZERO;
    for (index, (tx, extra)) in script.txs.iter_mut().zip(extras).enumerate() {
        let held = funds[index].saturating_sub(extras_so_far);
        let for_gas = held.checked_sub(tx.value.saturating_add(extra.known()));
        let affordable = for_gas.map_or(0, |funds| {
            funds.checked_div(script.block.cost(1)).map_or(u64::MAX, |gas| gas.saturating_to())
        });
        if affordable < tx.gas && !is_fixed[index] && affordable >= reference[index].gas_spent {
            (tx.gas, is_fixed[index]) = (affordable, true);
        }
        if affordable < tx.gas {
            let fee = script.block.cost(tx.gas).saturating_add(extra.known());
            let shortfall = tx.value.saturating_add(fee).saturating_sub(held);
            let show = |wei| {
                simulation.batch.network.profile.native_label().show(Amount(wei), Asset::Native)
            };
            let reason = format!(
                "insufficient funds: the wallet is short by {} ({shortfall} wei); it holds {}, sends {} and needs {} for fees",
                show(shortfall),
                show(held),
                show(tx.value),
                show(fee)
            );
            return Ok(Some((index, Failure::unsent(reason))));
        }
        if !simulation.charges_extra_fees() {
            extras_so_far = extras_so_far.saturating_add(extra.known());
        }
    }
    Ok(None)
}
