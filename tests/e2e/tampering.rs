//! A Build travels by value, so any change to it must be noticed.

use crate::harness::*;

on_every_family!(
    any_single_change_is_refused,
    a_recomputed_digest_does_not_help,
    another_accounts_build_is_refused,
    a_build_is_refused_at_the_other_familys_route,
    evidence_from_another_build_is_refused,
    a_committed_build_still_cannot_be_changed,
);

fn any_single_change_is_refused<F: Family>() {
    let chain = F::start("");
    let build = chain.build(&chain.trade(&chain.exchange()));

    for (change, tampered) in single_changes(&build) {
        assert_invalid(&change, &chain.api().commit(&tampered));
    }
    let staged = chain.api().stage(&chain.two_payments(1, 2)).ok();
    for (change, tampered) in single_changes(&staged) {
        assert_invalid(&change, &chain.api().simulate(&tampered));
    }
    assert!(chain.api().actions().is_empty());
    chain.api().commit(&build).ok();
}

fn a_recomputed_digest_does_not_help<F: Family>() {
    let chain = F::start("");
    let build = chain.build(&chain.two_payments(1, 2));
    let (changes, builds): (Vec<_>, Vec<_>) = single_changes(&build)
        .into_iter()
        .filter(|(change, _)| !change.starts_with("/digest "))
        .unzip();

    for ((change, tampered), hashes) in
        changes.iter().zip(&builds).zip(inspect_builds(&builds, None))
    {
        assert_invalid(change, &chain.api().commit(&tampered.with("/digest", hashes.digest)));
    }
    assert!(chain.api().actions().is_empty());
    chain.api().commit(&build).ok();
}

fn another_accounts_build_is_refused<F: Family>() {
    let chain = F::start("");
    let (build, stranger) = (chain.build(&chain.payment(1)), chain.stranger());

    stranger.simulate(&build).refused("build_invalid");
    stranger.commit(&build).refused("build_invalid");
    chain.api().commit(&build).ok();
    stranger.commit(&build).refused("build_invalid");
}

fn a_build_is_refused_at_the_other_familys_route<F: Family>() {
    let chain = F::start("");
    let build = chain.build(&chain.payment(1));
    let elsewhere = Api { family: F::OTHER, ..chain.api().clone() };

    elsewhere.simulate(&build).refused("build_invalid");
    elsewhere.commit(&build).refused("build_invalid");
}

fn evidence_from_another_build_is_refused<F: Family>() {
    let chain = F::start("");
    let harmless = chain.build(&chain.payment(1));
    let staged = chain.api().stage(&chain.payment(1_000)).ok();
    let evidence = ["status", "simulation", "report", "summary"];
    let with_attestation = [&evidence[..], &["attestation"]].concat();
    let with_digest = [&with_attestation[..], &["digest"]].concat();

    for victim in [chain.build(&chain.payment(1_000)), chain.build(&chain.failing()), staged] {
        for borrowed in [&["simulation"], &evidence[..], &with_attestation, &with_digest] {
            let mut forged = victim.clone();
            borrowed.iter().for_each(|key| forged[key] = harmless[key].clone());
            chain.api().commit(&forged).refused("build_invalid");
        }
    }
}

fn a_committed_build_still_cannot_be_changed<F: Family>() {
    let chain = F::start("");
    let build = chain.build(&chain.payment(1));
    chain.api().commit_with_key("key", &build).ok();

    let tampered = build.with("/summary/title", "Nothing moves");
    chain.api().commit_with_key("key", &tampered).refused("build_invalid");
}

#[track_caller]
fn assert_invalid(change: &str, reply: &Reply) {
    assert!(reply.is_refusal("build_invalid"), "{change}: HTTP {} {}", reply.status, reply.body);
}

/// Every copy of `value` with one thing changed, added, removed or reordered, each with its place.
fn single_changes(value: &Value) -> Vec<(String, Value)> {
    let here = |what: &str, changed: Value| (format!(" {what}"), changed);
    let mut all = match value {
        Value::Null => vec![here("set", json!(0))],
        Value::Bool(flag) => vec![here("flipped", json!(!flag))],
        Value::Number(number) => vec![
            here("raised", json!(number.as_f64().unwrap() + 1.0)),
            here("quoted", json!(number.to_string())),
        ],
        Value::String(text) => {
            let mut edited = text.clone();
            let last = if edited.pop() == Some('1') { '2' } else { '1' };
            vec![
                here("edited", json!(format!("{edited}{last}"))),
                here("lower-cased", json!(text.to_lowercase())),
            ]
        }
        Value::Array(items) => {
            let longer = [items.clone(), vec![items.first().cloned().unwrap_or_default()]].concat();
            vec![
                here("extended", longer.into()),
                here("reversed", items.iter().rev().cloned().collect()),
            ]
        }
        Value::Object(_) => vec![
            here("given a field", value.with("/extra", 1)),
            here("given a null field", value.with("/extra", Value::Null)),
        ],
    };
    for (key, member, without) in members(value) {
        all.push((format!("/{key} removed"), without));
        for (change, changed) in single_changes(member) {
            all.push((format!("/{key}{change}"), value.with(&format!("/{key}"), changed)));
        }
    }
    all.retain(|(_, changed)| changed != value);
    all
}

/// Each member of an array or object, with its key and a copy of the whole without it.
fn members(value: &Value) -> Vec<(String, &Value, Value)> {
    match value {
        Value::Array(items) => (0..items.len())
            .map(|at| {
                (at.to_string(), &items[at], [&items[..at], &items[at + 1..]].concat().into())
            })
            .collect(),
        Value::Object(object) => object
            .iter()
            .map(|(key, member)| {
                let mut without = object.clone();
                without.remove(key);
                (key.clone(), member, without.into())
            })
            .collect(),
        _ => Vec::new(),
    }
}
