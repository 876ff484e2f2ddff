//! Chooses gas limits under which the batch has the same effects as with all the gas in the world,
//! and makes the run that counts: those limits, real fees and the wallet's real balance.

use std::collections::BTreeSet;

use alloy_primitives::{Address, Bytes, U256};
use lockgate_core::{Amount, Asset, Result, enforcement::ASSERTIONS};
use revm::{
    context_interface::cfg::gas_params::{Eip2780TxInfo, GasParams},
    primitives::{eip8037, hardfork::SpecId},
};

use super::{Funding, Simulation, fees};
use crate::{
    engine::{Execution, Script, Status, TOP_UP, Tracing, Tx},
    evidence::silent_failure,
    fork::Hardfork,
    probe::{Answer, Query},
    smart::{assertions, choice::Signs},
};

pub const INSUFFICIENT_FUNDS: &str = "insufficient funds";
/// Of the code of an account that has delegated by EIP-7702.
const DELEGATION_BYTES: usize = 23;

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
    /// For each step, whether it only pays an account without code.
    pub is_bare: Vec<bool>,
    pub signs: Signs,
}

#[derive(Clone)]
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
fn with_headroom(spent: u64, hardfork: Hardfork) -> u64 {
    // A payee who empties a token balance in the meantime makes the payment open a new slot.
    let new_slot = match hardfork {
        Hardfork::Amsterdam | Hardfork::Unknown => {
            eip8037::SSTORE_SET_BYTES * eip8037::CPSB_GLAMSTERDAM
        }
        _ => 10_000,
    };
    spent + spent / 4 + new_slot
}

/// Why nodes would refuse the transaction for its gas alone. Under unknown rules only the node can tell the least.
fn unsendable(tx: &Tx, cap: u64, simulation: &Simulation) -> Option<String> {
    let least = simulation.batch.head.hardfork.spec().map_or(0, |spec| {
        let is_self_transfer = tx.to == simulation.batch.sender;
        let payment = Eip2780TxInfo { value: tx.value, is_self_transfer };
        let payment = (spec >= SpecId::AMSTERDAM).then_some(payment);
        let gas = GasParams::new_spec(spec).initial_tx_gas(&tx.data, false, 0, 0, 0, payment);
        gas.initial_total_gas().max(gas.floor_gas())
    });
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
                    silent_failure::reason(tx.to, &tx.data, &execution.output, &execution.logs)?
                }
                Status::Revert
                    if step.of_steps.is_some()
                        && let Some(refusal) = assertions::refusal_in(&execution.output) =>
                {
                    refusal
                }
                Status::Revert => step.decoder.revert(&execution.output),
                Status::Halt(reason) => format!("{reason}, with a gas limit of {}", tx.gas),
            };
            let (output, gas_used) = (execution.output.clone(), Some(execution.gas_used));
            Some((index, Failure { reason, output, gas_used }))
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
            format!("{INSUFFICIENT_FUNDS}: the wallet is far short of the {} wei to send", tx.value)
        });
        Some((index, Failure::unsent(unsendable(tx, cap, simulation).or(absurd)?)))
    });
    stop(&mut generous, refused);

    let questions = |tx: &Tx| {
        let payee = tx.data.is_empty().then_some(Query::CodeSize(tx.to));
        [Query::Balance(batch.sender)].into_iter().chain(payee).collect()
    };
    let mut questions: Vec<Vec<_>> = generous.txs.iter().map(questions).collect();
    let sized = [batch.sender].into_iter().chain(batch.looks_for_assertions.then_some(ASSERTIONS));
    let own_questions = questions.first().map_or(0, Vec::len);
    questions
        .first_mut()
        .into_iter()
        .for_each(|first| first.extend(sized.clone().map(Query::CodeSize)));
    let mut reference = engine.run(&generous, &questions, Tracing::IfCheap)?;
    let sizes = reference
        .answers
        .first_mut()
        .map(|first| first.split_off(own_questions))
        .unwrap_or_default();
    let failed = first_failure(simulation, &generous.txs, &reference.executions);
    stop(&mut generous, failed);
    let word = |answers: &[Answer], at: usize| U256::try_from_be_slice(answers.get(at)?.as_ref()?);
    let [wallet_code_size, assertions_size] =
        [0, 1].map(|at| word(&sizes, at).unwrap_or_default().saturating_to());
    let signs = Signs { wallet_code_size, assertions_size };
    let pays_gas = matches!(
        (batch.funding, wallet_code_size),
        (Funding::Sender | Funding::Batch, 0) | (Funding::Sender, DELEGATION_BYTES)
    );
    let (made_up, mut lent) =
        (if batch.funding == Funding::MadeUp { U256::ZERO } else { TOP_UP }, U256::ZERO);
    let (funds, is_bare): (Vec<_>, Vec<_>) =
        (reference.answers.iter().zip(&reference.executions).take(generous.txs.len()))
            .map(|(answers, execution)| {
                let held = word(answers, 0)
                    .unwrap_or_default()
                    .saturating_add(lent)
                    .saturating_sub(made_up);
                lent += generous.block.cost(if pays_gas { 0 } else { execution.gas_used });
                (held, word(answers, 1) == Some(U256::ZERO))
            })
            .unzip();
    let tracing = if is_bare.contains(&false) { Tracing::On } else { Tracing::IfCheap };

    let mut script = Script { topped_up: !pays_gas, ..generous.clone() };
    let mut is_fixed: Vec<_> = batch.steps.iter().map(|step| step.has_own_limit).collect();
    let l1_gas = fees::l1_gas(simulation, &script.txs)?;
    for (index, (tx, step)) in script.txs.iter_mut().zip(&batch.steps).enumerate() {
        let spent =
            reference.executions[index].gas_spent.saturating_add(l1_gas[index].unwrap_or(0));
        tx.gas = match step.reviewed_limit {
            _ if step.has_own_limit => continue,
            Some(reviewed) if (spent..=cap).contains(&reviewed) => reviewed,
            _ if is_bare[index] && !batch.head.is_nitro => spent.min(cap),
            _ => with_headroom(spent, batch.head.hardfork).min(cap),
        };
    }

    let executions = loop {
        let short = match pays_gas {
            true => {
                fit_to_funds(simulation, &mut script, &mut is_fixed, &reference.executions, &funds)?
            }
            false => (script.txs.iter().zip(&funds).enumerate())
                .find(|(_, (tx, held))| tx.value > **held)
                .map(|(index, (tx, held))| {
                    (index, shortfall(simulation, *held, tx.value, U256::ZERO))
                }),
        };
        stop(&mut script, short);
        let executions = engine.run(&script, &[], tracing)?.executions;
        let needs_more = |index: &usize| {
            !is_fixed[*index]
                && script.txs[*index].gas < cap
                && is_starved(simulation, &executions[*index], &reference.executions[*index])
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
        is_bare,
        signs,
    })
}

/// A step that differs without any call failing chose to, by looking at its gas: more would only hide that.
fn is_starved(simulation: &Simulation, counted: &Execution, reference: &Execution) -> bool {
    if simulation.counts_l1_gas() && counted.trace.is_none() {
        return (&counted.status, &counted.logs) != (&reference.status, &reference.logs);
    }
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
            return Ok(Some((index, shortfall(simulation, held, tx.value, fee))));
        }
        // A node may have taken them already. Counting them twice errs towards a refusal.
        extras_so_far = extras_so_far.saturating_add(extra.known());
    }
    Ok(None)
}

fn shortfall(simulation: &Simulation, held: U256, value: U256, fee: U256) -> Failure {
    let (batch, short) = (simulation.batch, value.saturating_add(fee).saturating_sub(held));
    let show = |wei| batch.network.profile().native_label().show(Amount(wei), Asset::Native);
    let who = match batch.sender == batch.wallet {
        true => "the wallet".to_owned(),
        false => format!("the key {}, which pays the gas,", batch.sender),
    };
    Failure::unsent(format!(
        "{INSUFFICIENT_FUNDS}: {who} is short by {} ({short} wei); it holds {}, sends {} and needs {} for fees",
        show(short),
        show(held),
        show(value),
        show(fee)
    ))
}
