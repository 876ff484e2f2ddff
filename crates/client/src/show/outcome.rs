//! Where an Action stands, and what the chain showed beside what was simulated.

use lockgate_core::{
    Family,
    action::{Action, ActionResult, ActionState, Decision, DecisionKind, Funds, Verdict},
    evidence::Direction,
    review::{Comparison, Movement, Review},
    text::inert,
};
use serde_json::json;

use super::{
    Sheet, Tone,
    review::{EXCERPT_CHARS, owed, signed},
};
use crate::span;

/// What an open Action waits for.
pub fn awaited(action: &Action) -> String {
    let awaited = action.waits_for.as_ref().map_or("its end", |awaited| &awaited.message);
    format!("Waiting for {}", inert(awaited, 400))
}

pub fn standing(sheet: &mut Sheet, action: &Action) {
    let Action { id, state, .. } = action;
    let verdict = action.outcome.as_ref().and_then(|outcome| outcome.verdict);
    let (tone, remark) = match (state, verdict) {
        (ActionState::Completed, Some(Verdict::AsSimulated)) => (Tone::Good, ", as simulated"),
        (ActionState::Completed, Some(Verdict::Differs)) => (Tone::Bad, ", but NOT as simulated"),
        (ActionState::Completed, Some(Verdict::Unverified)) => {
            (Tone::Warn, ", but the node cannot show what it did")
        }
        (ActionState::Completed, None) => (Tone::Good, ""),
        (ActionState::Pending | ActionState::Submitted, _) => (Tone::Strong, ""),
        _ => (Tone::Bad, ""),
    };
    sheet.row("Action", tone, format!("{id} is {state}{remark}"));
    action
        .references
        .names()
        .iter()
        .for_each(|name| sheet.row("Reference", Tone::Plain, name.as_str()));
    if let Some(repeat) = &action.repeats {
        sheet.row("Repeat", Tone::Warn, &repeat.message);
    }
    if let Some(awaited) = &action.waits_for {
        sheet.row("Waits for", Tone::Plain, &awaited.message);
    }
    if let Some(held) = &action.held {
        held.reason.lines().for_each(|reason| sheet.row("Held", Tone::Warn, reason));
    }
    if let Some(failure) = action.send_failure.as_ref().filter(|_| !state.is_open()) {
        sheet.row("Node", Tone::Warn, failure);
    }
    if let Some(url) = action.review_url.as_ref().filter(|_| *state == ActionState::Pending) {
        sheet.whole("Review", Tone::Plain, url);
    }
}

pub fn outcome(sheet: &mut Sheet, action: &Action, review: &Review) {
    standing(sheet, action);
    let Some(outcome) = &review.outcome else { return };
    match outcome.funds.filter(|_| action.state != ActionState::Completed) {
        Some(Funds::NotMoved) => sheet.row("Funds", Tone::Plain, "not moved"),
        Some(Funds::Moved) => sheet.row("Funds", Tone::Warn, "moved"),
        Some(Funds::PartlyMoved) => sheet.row("Funds", Tone::Warn, "partly moved"),
        Some(Funds::Unknown) => sheet.row("Funds", Tone::Bad, "may have moved"),
        None => {}
    }
    if let Some(reason) = &outcome.reason {
        sheet.row("Reason", Tone::Plain, reason);
    }
    if let Some(rejection) = &outcome.rejection {
        sheet.row("Reason", Tone::Dim, "in the words of whoever rejected it:");
        sheet.quote(inert(rejection, EXCERPT_CHARS));
    }
    outcome.differences.iter().for_each(|difference| sheet.row("Differs", Tone::Bad, difference));
    let mut changes: Vec<_> = outcome.changes.iter().collect();
    changes.sort_by_key(|change| {
        change.actual.as_ref().map(|actual| actual.direction == Direction::In)
    });
    for Comparison { simulated, actual } in changes {
        let shown = |side: &Option<Movement>| side.as_ref().map_or("no change".to_owned(), signed);
        let (simulated, actual) = (shown(simulated), shown(actual));
        sheet.row("On chain", Tone::Plain, &actual);
        if simulated != actual {
            sheet.more(Tone::Warn, format!("{simulated} was simulated"));
        }
    }
    outcome.debts.iter().for_each(|debt| sheet.row("On chain", Tone::Plain, owed(debt)));
    outcome.positions.iter().for_each(|one| sheet.row("On chain", Tone::Plain, &one.description));
    for payee in &outcome.paid {
        sheet.row("Paid", Tone::Warn, format!("{} to {}", payee.amount.text, payee.account));
    }
    let unit = if review.chain_family == Family::Svm { "slot" } else { "block" };
    for (leg, step) in outcome.legs.iter().zip(&review.steps) {
        let Some(id) = &leg.transaction_id else { continue };
        let block = leg.block.map(|block| format!(" in {unit} {block}")).unwrap_or_default();
        let status = json!(leg.status).as_str().unwrap_or_default().replace('_', " ");
        sheet.row(&format!("Step {}", step.step), Tone::Plain, format!("{status}{block}"));
        sheet.whole("", Tone::Dim, id);
        leg.note.iter().for_each(|note| sheet.more(Tone::Plain, note));
    }
    if let Some(ActionResult::Signed { outputs }) =
        action.result.as_ref().filter(|_| outcome.legs.is_empty())
    {
        for output in outputs {
            match (&output.signature, &output.signed_transaction_base64) {
                (Some(signature), _) => sheet.whole("Signed", Tone::Plain, signature),
                _ => sheet.row("Signed", Tone::Plain, "a transaction, whose bytes --json gives"),
            }
        }
    }
    if let Some(rest) = &action.continuation {
        let said = rest.error.clone().or(rest.result.as_ref().map(ToString::to_string));
        sheet.row("Route", Tone::Plain, json!(rest.status).as_str().unwrap_or_default());
        said.iter().for_each(|said| sheet.quote(inert(said, EXCERPT_CHARS)));
    }
}

/// Who proposed it, and who has decided on it.
pub fn people(sheet: &mut Sheet, action: &Action) {
    if let Some(proposer) = &action.proposed_by {
        sheet.row("Proposed", Tone::Plain, format!("by {proposer}"));
    }
    for Decision { kind, by, at } in &action.decisions {
        let label = match kind {
            DecisionKind::Approved => "Approved",
            DecisionKind::Lapsed => "Lapsed",
            DecisionKind::Rejected => "Rejected",
            DecisionKind::Cancelled => "Stopped",
        };
        sheet.row(label, Tone::Plain, format!("by {by}, {}", span::relative(*at)));
    }
}
