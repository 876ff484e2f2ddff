//! Runs a script with probes between its steps until the evidence code has every answer that it asks for.

use alloy_primitives::U256;
use lockgate_core::{Result, evidence::step_number};

use super::Simulation;
use crate::{
    engine::{Execution, Replay, Script, Tracing},
    evidence::{FeePaid, Leads, Reading, Scene, Sight},
    limits::{PROBE_ROUNDS, too_costly},
    probe::{Moment, Readings, Source},
    trace::TracedCall,
};

pub struct Measured {
    /// For each step.
    pub readings: Vec<Reading>,
    /// For each moment between steps, where the engine has no witness.
    pub moments: Vec<Readings>,
}

/// What another run of the same steps found, and what this script answered to the questions that it asked.
pub struct Earlier<'a> {
    pub readings: &'a [Reading],
    pub moments: Vec<Readings>,
}

pub fn measure(
    simulation: &Simulation,
    script: &Script,
    executions: &[Execution],
    earlier: Option<Earlier>,
) -> Result<Measured> {
    let batch = simulation.batch;
    let (wallet, native) = (batch.wallet, batch.network.profile().native_label());
    let lead = |(index, (tx, execution)): (usize, (&crate::engine::Tx, &Execution))| {
        let target =
            TracedCall { from: batch.sender, to: tx.to, value: tx.value, input: tx.data.clone() };
        let mut leads = Leads::new(wallet, Some(target), &execution.logs, execution.trace.as_ref());
        leads.paid.extend(&execution.noted.paid);
        batch.steps[index].of_steps.iter().for_each(|effects| leads.follow_effects(effects));
        earlier.iter().for_each(|earlier| leads.follow_effects(&earlier.readings[index].effects));
        leads
    };
    let leads: Vec<_> = script.txs.iter().zip(executions).enumerate().map(lead).collect();
    let read = |index: usize,
                [before, after]: [&dyn Moment; 2],
                sources: Option<[&dyn Source; 2]>| {
        let gas = executions[index].gas_used;
        let tipped =
            batch.network.profile().tipped(&executions[index].noted, script.block.coinbase);
        let tip = Some((tipped, U256::from(gas) * U256::from(script.block.tip)));
        let is_own = batch.sender == wallet;
        let has_extras = is_own && simulation.may_charge_extra_fees();
        let fee = &FeePaid { paid: vec![(batch.sender, script.block.cost(gas))], tip, has_extras };
        let (chain, step) = (batch.network.chain(), step_number(batch.steps[index].index));
        let leads = &leads[index];
        let trace =
            executions[index].trace.as_ref().filter(|_| batch.steps[index].of_steps.is_none());
        let sight = trace.zip(sources).and_then(|(trace, sources)| {
            Some(Sight {
                call: leads.target.as_ref()?,
                is_plain: script.txs[index].is_plain(wallet),
                now: [script.block.timestamp, script.block.number],
                inner_calls: &trace.calls,
                insight: trace.insight.as_deref()?,
                sources,
            })
        });
        Scene { chain, step, wallet, native: &native, leads, fee, before, after, sight }.read()
    };
    if let Some(witness) = simulation.engine.witness(script)? {
        let read = |index| {
            let around = [index, index + 1];
            read(index, around.map(|at| witness.at(at)), Some(around.map(|at| witness.source(at))))
        };
        let readings = (0..leads.len()).map(read).collect();
        return witness.verdict().map(|()| Measured { readings, moments: vec![] });
    }

    let mut moments = earlier.map(|earlier| earlier.moments).unwrap_or_default();
    moments.resize_with(leads.len() + 1, Readings::default);
    for _ in 0..PROBE_ROUNDS {
        let read = |index: usize| {
            let replay = executions[index].trace.as_ref().and_then(|trace| trace.replay.as_deref());
            Replay::with_sources(replay, |sources| {
                read(index, [&moments[index], &moments[index + 1]], sources)
            })
        };
        let readings = (0..leads.len()).map(read).collect();
        let wanted = moments.iter_mut().map(Readings::take_wanted).collect::<Result<Vec<_>>>()?;
        if wanted.iter().all(Vec::is_empty) {
            return Ok(Measured { readings, moments });
        }
        let run = simulation.engine.run(script, &wanted, Tracing::IfCheap)?;
        if run.answers.len() != wanted.len()
            || !run.executions.iter().zip(executions).all(|(again, first)| again.is_like(first))
        {
            return Err(batch
                .network
                .rpc
                .unavailable("it gave two results for the same batch on the same block"));
        }
        for ((moment, queries), answers) in moments.iter_mut().zip(wanted).zip(run.answers) {
            moment.learn(queries, answers);
        }
    }
    Err(too_costly("its tokens cannot be measured"))
}
