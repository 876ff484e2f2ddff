//! The part of a review that says what is signed.

use lockgate_core::{
    Family,
    review::{Flow, Review, ReviewStep, StepStatus},
    text::inert,
};

use super::{
    Sheet, Tone,
    review::{EXCERPT_CHARS, party},
};

/// Of a step's arguments, programs or payments. `--json` has them all.
const LISTED: usize = 12;

pub fn add(sheet: &mut Sheet, review: &Review) {
    let is_told = |flow: &Flow| [flow.from, flow.to].contains(&Some(review.wallet));
    let movements = review.assets_out.len() + review.assets_in.len();
    let totals_tell_all = review.flows.len() == movements && review.flows.iter().all(is_told);
    for step in &review.steps {
        call(sheet, review, step);
        let flows = review.flows.iter().filter(|flow| flow.step == step.step && !totals_tell_all);
        some(sheet, flows.map(|flow| payment(flow, review)));
    }
    for message in &review.messages {
        let label = format!("Step {}", message.step);
        let Some(content) = &message.content else {
            sheet.row(&label, Tone::Plain, "sign typed data");
            continue;
        };
        let is_typed = content.signature.contains('(');
        let what = if is_typed { &content.signature } else { "this message:" };
        sheet.row(&label, Tone::Plain, format!("sign {what}"));
        for part in &content.args {
            match !is_typed && part.name.starts_with("line ") {
                true => sheet.quote(&part.value),
                false => sheet.quote(format!("{}: {}", part.name, part.value)),
            }
        }
    }
}

fn call(sheet: &mut Sheet, review: &Review, step: &ReviewStep) {
    let is_solana = review.chain_family == Family::Svm;
    let what = match (&step.call, step.targets.len()) {
        (Some(call), _) => inert(&call.signature, EXCERPT_CHARS),
        (None, 1) if is_solana => "a transaction of 1 instruction".to_owned(),
        (None, count) if is_solana => format!("a transaction of {count} instructions"),
        _ if step.data_bytes == 0 => "a plain payment".to_owned(),
        _ => format!("a call of {} bytes, not decoded", step.data_bytes),
    };
    let (tone, fate) = match step.status {
        StepStatus::Passed => (Tone::Plain, ""),
        StepStatus::Failed => (Tone::Bad, " fails"),
        StepStatus::NotRun => (Tone::Plain, ", not run"),
    };
    sheet.row(&format!("Step {}", step.step), tone, format!("{what}{fate}"));
    if review.chains.len() > 1 {
        sheet.more(Tone::Dim, format!("on {}", step.chain));
    }
    let role = if is_solana { "program" } else { "to" };
    some(sheet, step.targets.iter().map(|target| format!("{role} {target}")));
    some(sheet, step.value.iter().map(|value| format!("with {}", value.text)));
    let arguments = step.call.iter().flat_map(|call| &call.args).enumerate();
    some(
        sheet,
        arguments.map(|(index, argument)| match argument.name.as_str() {
            "" => format!("argument {}: {}", index + 1, argument.value),
            name => format!("{name}: {}", argument.value),
        }),
    );
}

fn payment(flow: &Flow, review: &Review) -> String {
    let name = |account| {
        if account == review.wallet {
            "the wallet".to_owned()
        } else {
            party(&review.names, account)
        }
    };
    let amount = &flow.amount.text;
    match (flow.from.map(name), flow.to.map(name)) {
        (Some(from), Some(to)) => format!("{to} gets {amount} from {from}"),
        (None, Some(to)) => format!("{to} gets {amount}"),
        (from, None) => format!("{} loses {amount}", from.unwrap_or_default()),
    }
}

fn some(sheet: &mut Sheet, mut lines: impl Iterator<Item = String>) {
    lines.by_ref().take(LISTED).for_each(|line| sheet.more(Tone::Dim, inert(&line, EXCERPT_CHARS)));
    if let rest @ 1.. = lines.count() {
        sheet.more(Tone::Dim, format!("and {rest} more"));
    }
}
