//! Evidence and outcomes, cut down to what a model or a plugin needs in order to decide.

use lockgate_core::{
    action::Action,
    build::Build,
    evidence::{FindingCode, UnmeasuredRight},
    names::Names,
    policy::Authority,
    review::{Review, ReviewDebt, ReviewRight},
};
use lockgate_pipeline::Forecast;
use serde_json::{Map, Value, json};

pub fn of_build(build: &Build, names: &Names) -> Map<String, Value> {
    let Some(evidence) = &build.evidence else { return Map::new() };
    let (simulation, review) = (&evidence.simulation, Review::of_build(build).named(names));
    let lookalikes = review.critical.iter().filter(|finding| {
        matches!(finding.code, FindingCode::LookalikeAddress | FindingCode::LookalikeAsset)
    });
    let warnings = lookalikes.map(|finding| &finding.message).chain(&simulation.warnings);
    let assets = review.names.assets.iter().map(|asset| json!(asset));
    let listed = review.names.contacts.iter().map(|contact| json!(contact)).chain(assets);
    let said = |right: &ReviewRight| format!("{} may take {}", right.spender, right.text);
    let unmeasured = review.unmeasured_rights.iter().map(UnmeasuredRight::shown);
    let owed = |debt: &ReviewDebt| json!({ "kind": debt.kind, "amount": debt.amount.text, "thenOwed": debt.owed.text, "market": debt.market });
    without_blanks([
        ("status", json!(simulation.status)),
        ("engines", evidence.report.chains.iter().map(|chain| chain.engine.as_str()).collect()),
        ("failure", json!(evidence.failure())),
        ("summary", json!(evidence.summary)),
        ("references", json!(review.references)),
        ("approvals", json!(simulation.approvals)),
        ("rights", review.rights.iter().map(said).chain(unmeasured).collect()),
        ("debts", review.debts.iter().map(owed).collect()),
        ("positions", review.positions.iter().map(|one| one.description.as_str()).collect()),
        ("execution", json!(review.execution.map(|execution| execution.line))),
        ("fees", json!(simulation.fees)),
        ("names", listed.collect()),
        ("warnings", warnings.map(String::as_str).collect()),
        ("guards", json!(simulation.guards)),
    ])
}

pub fn of_forecast(Forecast { authority, repeats }: Forecast) -> Map<String, Value> {
    let (would, reason) = match authority {
        Ok(Authority::KeyHolder) => ("ask_wallet", "whoever holds the key must sign".to_owned()),
        Ok(Authority::SafeOwners) => {
            ("ask_wallet", "it is proposed to the Safe's owners".to_owned())
        }
        Ok(Authority::Grant { .. } | Authority::Owner) => {
            ("sign", "a grant covers it, so it is paid at once".to_owned())
        }
        Ok(Authority::Held { reason, .. }) => ("hold_for_owner", reason),
        Err(refusal) => ("refuse", refusal.message),
    };
    let repeats = repeats.map(|repeat| match repeat.has_reference {
        true => format!("{}. Ask the user whether that was this payment", repeat.message),
        false => {
            format!("{}. Commit refuses it unless it is given \"again\": true", repeat.message)
        }
    });
    without_blanks([
        ("policy", json!({ "would": would, "reason": reason })),
        ("repeats", json!(repeats)),
    ])
}

/// Without its request, its signatures or a Build.
pub fn of_action(action: &Action, public_url: &str) -> Map<String, Value> {
    let continuation = action.continuation.as_ref().map(|continuation| {
        without_blanks([
            ("status", json!(continuation.status)),
            ("result", json!(continuation.result)),
            ("error", json!(continuation.error)),
        ])
    });
    let rejection = json!(action.result)["reason"].take();
    without_blanks([
        ("id", json!(action.id)),
        ("revision", json!(action.revision)),
        ("state", json!(action.state)),
        ("reviewUrl", json!(action.review_link(public_url))),
        ("references", json!(action.references.names())),
        ("waitsFor", json!(action.waits_for.as_ref().map(|awaited| &awaited.message))),
        ("repeats", json!(action.repeats.as_ref().map(|repeat| &repeat.message))),
        ("held", json!(action.held)),
        ("sendFailure", json!(action.send_failure)),
        ("rejection", rejection),
        ("outcome", json!(action.outcome)),
        ("continuing", json!(action.continuing.then_some(true))),
        ("continuation", json!(continuation)),
    ])
}

pub fn without_blanks<const N: usize>(fields: [(&str, Value); N]) -> Map<String, Value> {
    let is_blank = |value: &Value| value.is_null() || value.as_array().is_some_and(Vec::is_empty);
    let fields = fields.into_iter().filter(|(_, value)| !is_blank(value));
    fields.map(|(name, value)| (name.to_owned(), value)).collect()
}
