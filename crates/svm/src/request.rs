//! Transactions for the wallet, and their renewal: a blockhash lasts 150 blocks, which can be half a minute.

use std::{collections::BTreeSet, ops::Range};

use lockgate_core::{
    Code, Result,
    action::LegCall,
    build::Plan,
    evidence::Evidence,
    family::Watch,
    svm::{Commitment, SvmTransaction},
};

use crate::{
    accounts,
    assemble::{Compute, Draft},
    blockhash::{Blockhash, Issued},
    budget,
    cluster::Network,
    limits,
    progress::Head,
    resolve,
};

/// How far a compute limit may be raised to tell equal transactions apart.
pub const SPARE_UNITS: u32 = 256;

pub async fn transactions(
    network: &Network,
    issued: &Issued,
    plan: &Plan,
    steps: Range<usize>,
    evidence: &Evidence,
) -> Result<Vec<SvmTransaction>> {
    let drafts = Draft::of(plan, steps.clone())?;
    let table_keys = Vec::from_iter(drafts.iter().flat_map(Draft::tables).collect::<BTreeSet<_>>());
    let (tables, latest) =
        tokio::try_join!(accounts::fetch(network, &table_keys), Blockhash::latest(network))?;
    let mut transactions = vec![];
    for (step, draft) in steps.zip(drafts) {
        let floors = evidence.report.batch_of(step).map_or(&[][..], |batch| &batch.floors);
        let draft = draft.ending_with(plan.wallet, floors);
        let limit = evidence.step(step).and_then(|step| step.gas_limit);
        let limit = limit.map_or(limits::COMPUTE_UNITS, |limit| limit.0.saturating_to());
        let with_limit = |limit| {
            let assembled = draft.assemble(Compute::Limit(limit), &tables);
            assembled
                .map(|assembled| draft.described(assembled))
                .map_err(|cause| Code::SimulationFailed.at("build", cause))
        };
        let mut transaction = with_limit(limit)?;
        // With a price, another limit would be another fee than the one reviewed.
        let is_priced = transaction.calls().any(|one| budget::is_setting(one, budget::SET_PRICE));
        let spare = if draft.needs_sizing() && !is_priced { SPARE_UNITS } else { 0 };
        let mut limits = limit..=limit.saturating_add(spare).min(limits::COMPUTE_UNITS);
        while !transaction.preserve_blockhash {
            let Some(limit) = limits.next() else {
                issued.stamp(network, &plan.id, vec![(step, &mut transaction)]).await?;
                break;
            };
            transaction = with_limit(limit)?;
            latest.stamp(network, &mut transaction)?;
            if issued.claim(&transaction, &plan.id, step).await? {
                break;
            }
        }
        transactions.push(transaction);
    }
    Ok(transactions)
}

/// The calls, with a new blockhash on each waiting transaction whose own has run out.
///
/// While a blockhash is valid, sending twice is harmless. With a new one it would be a second payment, so a
/// transaction that may have landed and was never reported keeps its old one.
pub async fn renewed(
    network: &Network,
    issued: &Issued,
    watch: Watch<'_>,
) -> Result<Option<Vec<LegCall>>> {
    let mut transactions =
        Vec::from_iter(watch.legs.iter().filter_map(|leg| leg.call.svm()).cloned());
    let is_waiting = |leg: usize| watch.legs.get(leg).is_none_or(|leg| leg.report.is_none());
    let mut waiting: Vec<_> = transactions.iter_mut().enumerate().collect();
    waiting.retain(|(leg, transaction)| is_waiting(*leg) && !transaction.preserve_blockhash);
    if waiting.is_empty() {
        return Ok(None);
    }
    let head = Head::read(network, Commitment::Confirmed).await?;
    let run_out_by = |last_height: Option<u64>| head.slot_past(last_height?);
    waiting.retain(|(_, transaction)| run_out_by(transaction.last_valid_block_height).is_some());
    let ends = waiting.iter().map(|(_, transaction)| transaction.last_valid_block_height);
    let Some(until) = run_out_by(ends.max().flatten()) else { return Ok(None) };
    let Some(landed) = resolve::unreported(network, watch, until).await? else { return Ok(None) };
    waiting.retain(|(_, transaction)| !landed.iter().any(|landed| landed.may_be(transaction)));
    if waiting.is_empty() {
        return Ok(None);
    }
    issued.stamp(network, watch.action, waiting).await?;
    Ok(Some(transactions.into_iter().map(LegCall::Svm).collect()))
}
