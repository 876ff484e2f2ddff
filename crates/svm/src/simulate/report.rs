//! Puts one transaction's execution into the report's terms.

use lockgate_core::{
    Address, Amount, Asset, Result,
    evidence::{
        Fee, FeeKind, Finding, FindingCode, Log, MeasuredStep, Revert, StepReport, step_number,
    },
    text,
};

use super::{Batch, Execution, Planned, load::State};
use crate::{
    accounts::Accounts,
    address,
    assemble::Assembled,
    budget,
    evidence::{Deed, Scene},
    wire,
};

/// 0.01 SOL: two thousand plain transfers.
const HIGH_FEE: u64 = 10_000_000;
const LINE_CHARS: usize = 2000;

pub fn step(
    batch: &Batch,
    step: &Planned,
    assembled: &Assembled,
    execution: Execution,
    state: &State,
    accounts: &Accounts,
) -> Result<MeasuredStep> {
    let (chain, number, message) =
        (batch.network.chain(), step_number(step.index), &assembled.transaction.message);
    let mut report = StepReport::new(number, chain);
    for instruction in step
        .draft
        .instructions()
        .iter()
        .filter(|instruction| instruction.program_id != address(budget::PROGRAM))
    {
        if !report.targets.contains(&instruction.program_id) {
            report.targets.push(instruction.program_id);
        }
    }
    report.gas_used = Some(execution.compute_units.into());
    let logs = logs(&execution.logs, assembled).map(|(program, line)| Log {
        address: program,
        topics: vec![],
        data: text::inert(line, LINE_CHARS),
        chain,
        step: number,
    });
    let logs = logs.collect();
    if let Some(reason) = execution.error {
        return Ok(MeasuredStep {
            logs,
            ..MeasuredStep::new(StepReport {
                success: false,
                revert: Some(Revert { reason, data: None }),
                ..report
            })
        });
    }

    report.gas_limit =
        budget::limit(message, &assembled.instructions).map(|limit| u64::from(limit).into());
    let base = budget::base_fee(message, &assembled.instructions).min(execution.fee);
    let fee = |(kind, lamports): (FeeKind, u64)| Fee {
        asset: Asset::Native,
        amount: lamports.into(),
        account: address(assembled.payer()),
        kind,
        symbol: "SOL".into(),
        decimals: 9,
        chain,
    };
    report.fees = [(FeeKind::Network, base), (FeeKind::Priority, execution.fee - base)]
        .into_iter()
        .filter(|(_, lamports)| *lamports > 0)
        .map(fee)
        .collect();

    let Execution { before, after, fee, .. } = &execution;
    let own = assembled.instructions.iter().enumerate();
    let own =
        own.filter_map(|(index, instruction)| Some((index, Deed::of_instruction(instruction)?)));
    let scene = Scene {
        deeds: &own.chain(execution.inner.iter().cloned()).collect(),
        chain,
        step: number,
        wallet: batch.wallet,
        fee: (assembled.payer(), *fee),
        instructions: &assembled.instructions,
        before,
        after,
        others: accounts,
    };
    let (effects, mut findings) = scene.read()?;
    findings.extend(envelope_findings(batch, assembled, *fee, state, number));
    Ok(MeasuredStep { report, effects, logs, findings })
}

/// Findings about the transaction itself, whatever its instructions do.
fn envelope_findings(
    batch: &Batch,
    assembled: &Assembled,
    fee: u64,
    state: &State,
    step: u32,
) -> Vec<Finding> {
    let (transaction, mut findings) = (&assembled.transaction, vec![]);
    let blockhash = *transaction.message.recent_blockhash();
    if fee > HIGH_FEE && assembled.payer() == batch.wallet {
        findings.push(FindingCode::HighFee.at(
            step,
            format!("The fee is {} SOL, far above the usual.", Amount::from(fee).in_units(9)),
        ));
    }
    if transaction.uses_durable_nonce() && blockhash != Default::default() {
        findings.push(FindingCode::DurableNonce.at(step, "It uses a durable nonce: once signed it never expires, and can be sent when its effects differ."));
    } else if state.stale_blockhashes.contains(&blockhash.to_string()) {
        findings.push(FindingCode::StaleBlockhash.at(step, "The node does not know its blockhash. Unless that is brand new it has expired, and commit will refuse."));
    }
    let signers = wire::signers(&transaction.message).iter().zip(&transaction.signatures);
    for (signer, _) in signers
        .filter(|(signer, signature)| **signer != batch.wallet && **signature == Default::default())
    {
        findings.push(FindingCode::MissingSignature.at(
            step,
            format!("It lands only if {signer} signs too, which the simulation assumes."),
        ));
    }
    findings
}

/// Each line with the program that was running. Only the runtime can begin a line with `Program ADDRESS`.
fn logs<'a>(
    lines: &'a [String],
    assembled: &Assembled,
) -> impl Iterator<Item = (Address, &'a str)> {
    let (mut running, mut last) = (vec![], address(assembled.payer()));
    lines.iter().map(move |line| {
        let words: Vec<_> = line.splitn(4, ' ').collect();
        let event = if let ["Program", program, verb, ..] = words[..] {
            program.parse::<Address>().ok().map(|program| (program, verb))
        } else {
            None
        };
        running.extend(event.filter(|(_, verb)| *verb == "invoke").map(|(program, _)| program));
        last = running.last().copied().unwrap_or(last);
        if matches!(event, Some((_, "success" | "failed:"))) {
            running.pop();
        }
        (last, line.as_str())
    })
}
