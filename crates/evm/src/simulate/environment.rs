//! Runs the batch again in other blocks that it could land in, to see whether the wallet's outcome hangs on which.

use std::collections::BTreeSet;

use alloy_primitives::{Address, B256, keccak256};
use lockgate_core::{
    Asset, Awaited, Hindrance, Result,
    drift::{self, DifferenceKind},
    evidence::{Effects, FindingCode, step_number},
    limits::DEFAULT_TOLERANCE_BPS,
};

use super::{
    Simulation,
    gas::{self, Settled},
    measure::{self, Earlier, Measured},
};
use crate::{
    engine::{Block, Script, Tracing, Tx},
    probe::Readings,
    profile::EngineKind,
    trace::HeaderReads,
};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Varied {
    Time,
    Block,
    GasPrice,
    BlobFee,
    GasLimit,
}

impl Varied {
    fn subject(self) -> &'static str {
        match self {
            Self::Time => "the second in which it is mined",
            Self::Block => "the block that it lands in (its number, coinbase, size or randomness)",
            Self::GasPrice => "the gas price",
            Self::BlobFee => "the blob fee",
            Self::GasLimit => "the gas limit",
        }
    }
}

/// An outcome decided by one bit of a hash escapes this many draws once in 256 times.
const DRAWS: u8 = 8;
/// The least but one, and ten thousand gwei.
const BLOB_FEES: [u128; 2] = [2, 10_u128.pow(13)];

fn variants(simulation: &Simulation, settled: &Settled) -> Vec<(Varied, Script)> {
    // What an untraced run looked at is unknown.
    let reads = |part: fn(&HeaderReads) -> bool| {
        settled.executions.iter().zip(&settled.is_bare).any(|(execution, is_bare)| {
            let reads = execution.trace.as_ref().and_then(|trace| trace.reads.as_ref());
            !is_bare && reads.is_none_or(part)
        })
    };
    let real = &settled.script.block;
    let mut blocks = vec![];
    if reads(|reads| reads.time) {
        // An odd number of seconds, and into the very next minute.
        let later = if real.timestamp % 60 == 59 { 59 } else { 61 };
        blocks.push((Varied::Time, Block { timestamp: real.timestamp + later, ..real.clone() }));
    }
    let draws =
        if reads(|reads| reads.chance) { DRAWS } else { u8::from(reads(|reads| reads.number)) };
    for draw in 0..draws {
        let (prevrandao, coinbase) = match draw {
            0 => (
                real.prevrandao ^ B256::with_last_byte(1),
                real.coinbase ^ Address::with_last_byte(1),
            ),
            1 => (B256::ZERO, Address::ZERO),
            _ => {
                let drawn = keccak256([&real.prevrandao[..], &[draw]].concat());
                (drawn, Address::from_word(keccak256(drawn)))
            }
        };
        let later = u64::from(1 - draw % 2);
        // A node gives each block a second of its own.
        let earliest = match simulation.kind {
            EngineKind::Local => 0,
            EngineKind::Node => simulation.batch.head.timestamp + 1 + later,
        };
        blocks.push((
            Varied::Block,
            Block {
                number: real.number + later,
                slot: real.slot + later,
                timestamp: real.timestamp.max(earliest),
                prevrandao,
                coinbase,
                gas_limit: real.gas_limit + later,
                ..real.clone()
            },
        ));
    }
    if reads(|reads| reads.gas_price) {
        blocks.push((
            Varied::GasPrice,
            Block {
                base_fee: real.base_fee.map(|fee| fee.saturating_mul(2).saturating_add(1)),
                tip: real.tip.saturating_mul(2).saturating_add(1),
                ..real.clone()
            },
        ));
    }
    let mut traces = settled.executions.iter().filter_map(|execution| execution.trace.as_ref());
    if traces.any(|trace| trace.reads.is_some_and(|reads| reads.blob_fee)) {
        blocks.extend(
            BLOB_FEES.map(|fee| (Varied::BlobFee, Block { blob_fee: Some(fee), ..real.clone() })),
        );
    }
    let script = |(varied, block)| {
        let topped_up = settled.script.topped_up || varied == Varied::GasPrice;
        (varied, Script { block, topped_up, ..settled.script.clone() })
    };
    blocks
        .into_iter()
        .map(script)
        .chain(settled.unlike_at_cap.clone().map(|script| (Varied::GasLimit, script)))
        .collect()
}

pub fn check(simulation: &Simulation, settled: &Settled, measured: &mut Measured) -> Result<()> {
    if settled.failure.is_some() {
        return Ok(());
    }
    // Each step gets its own finding: a later one is checked and signed without those before it.
    let steps = &simulation.batch.steps;
    let mut open =
        BTreeSet::from_iter((0..measured.readings.len()).filter(|at| !steps[*at].is_in_flight()));
    for (index, execution) in settled.executions.iter().enumerate() {
        if execution.trace.as_ref().is_some_and(|trace| trace.reads_blob_fee) && open.remove(&index)
        {
            let message = "The outcome may hang on the blob fee, which it reads and which not every node will vary.";
            measured.readings[index].findings.push(
                FindingCode::EnvironmentDependent.at(step_number(steps[index].index), message),
            );
        }
    }
    for (varied, script) in variants(simulation, settled) {
        if open.is_empty() {
            break;
        }
        for (index, difference) in differences(simulation, varied, script, measured)? {
            if open.remove(&index) {
                let message = format!(
                    "The outcome hangs on {}: in another run, {difference}.",
                    varied.subject()
                );
                let finding =
                    FindingCode::EnvironmentDependent.at(step_number(steps[index].index), message);
                measured.readings[index].findings.push(finding);
            }
        }
    }
    Ok(())
}

/// The steps that end otherwise under this script, and how.
fn differences(
    simulation: &Simulation,
    varied: Varied,
    mut script: Script,
    real: &Measured,
) -> Result<Vec<(usize, String)>> {
    let asked: Vec<_> = real.moments.iter().map(Readings::asked).collect();
    let mut run = simulation.engine.run(&script, &asked, Tracing::IfCheap)?;
    if gas::first_failure(simulation, &script.txs, &run.executions).is_some() {
        // The other path may need more gas than we chose, and a wallet may give it.
        let txs = simulation.batch.steps.iter().map(|step| step.tx.clone()).collect::<Vec<Tx>>();
        script = Script { txs, topped_up: true, ..script };
        run = simulation.engine.run(&script, &asked, Tracing::IfCheap)?;
    }
    let mut found = vec![];
    let real_time = simulation.batch.head.next.timestamp;
    if let Some((index, failure)) = gas::first_failure(simulation, &script.txs, &run.executions) {
        // A deadline that passes costs only the fee. Look once more, inside it.
        if varied == Varied::Time && script.block.timestamp > real_time + 1 {
            script.block.timestamp = real_time + 1;
            return differences(simulation, varied, script, real);
        }
        if simulation.batch.steps[index].is_in_flight() {
            return Err(Hindrance::Wait(Awaited::OwnTransactions).into());
        }
        found.extend(
            (varied != Varied::Time).then(|| (index, format!("it fails ({})", failure.reason))),
        );
        script.txs.truncate(index);
        run.executions.truncate(index);
    }
    let learn = |(queries, answers)| {
        let mut moment = Readings::default();
        moment.learn(queries, answers);
        moment
    };
    let earlier = Earlier {
        readings: &real.readings,
        moments: asked.into_iter().zip(run.answers).map(learn).collect(),
    };
    let other = measure::measure(simulation, &script, &run.executions, Some(earlier))?;

    // Paying whoever mines the block is one outcome, whoever that is.
    let coinbases = [simulation.batch.head.next.coinbase, script.block.coinbase]
        .map(lockgate_core::Address::from);
    let wallet = simulation.batch.wallet.into();
    let without_miner = |effects: &Effects| {
        let mut effects = effects.clone();
        effects
            .changes
            .retain(|change| change.account == wallet || !coinbases.contains(&change.account));
        effects
    };
    found.extend(real.readings.iter().zip(&other.readings).enumerate().filter_map(
        |(index, (real, other))| {
            if real.effects == other.effects {
                return None;
            }
            let differences = drift::compare(
                wallet,
                &without_miner(&real.effects),
                &without_miner(&other.effects),
                DEFAULT_TOLERANCE_BPS,
            );
            // What vests or accrues is simply more a minute later, also beside a stake that goes in or comes out.
            let stake = Asset::Token(script.txs[index].to.into());
            let accrues = |kind| {
                script.block.timestamp > real_time
                    && kind == DifferenceKind::MoreArrives
                    && (real.effects.inflows(wallet).count() > 1
                        || real.effects.outflows(wallet).all(|loss| loss.asset == stake))
            };
            Some((
                index,
                differences.into_iter().find(|difference| !accrues(difference.kind))?.message,
            ))
        },
    ));
    Ok(found)
}
