//! The Action's states, in process.

mod bookings;
mod funds;
mod hosted;
mod upgrade;
mod wallet;

use serde_json::{Value, json};

use super::*;
use crate::{Code, Result, evidence::Effects, fixtures::*};

fn post(
    record: &ActionRecord,
    result: Value,
    sightings: Vec<Sighting>,
    now: Timestamp,
) -> Result<Change> {
    let reported = record.report(serde_json::from_value(result).unwrap(), |id| Ok(id.into()))?;
    Ok(reported.accept(sightings, now)?.finish())
}

fn legs(reports: &[(usize, &str, Option<&str>)]) -> Value {
    let report = |(leg, status, id): &(usize, &str, Option<&str>)| json!({ "id": leg_id(*leg), "status": status, "transactionId": id });
    json!({ "status": "submitted", "legs": Vec::from_iter(reports.iter().map(report)) })
}

/// The wallet reports `tx0` for leg 0, and so on.
fn send(record: &ActionRecord, leg: usize, seen: Seen, now: Timestamp) -> Result<ActionRecord> {
    let id = format!("tx{leg}");
    let sighting = Sighting { seen, ..Sighting::unseen(leg, id.clone()) };
    Ok(post(record, legs(&[(leg, "submitted", Some(&id))]), vec![sighting], now)?.record)
}

fn decline(record: &ActionRecord, leg: usize, status: &str) -> ActionRecord {
    post(record, legs(&[(leg, status, None)]), vec![], NOW).unwrap().record
}

fn rejected(record: &ActionRecord) -> ActionRecord {
    post(record, json!({ "status": "rejected", "reason": "no" }), vec![], NOW).unwrap().record
}

fn block(actual: Option<Effects>, is_shared: bool) -> Vec<MeasuredBlock> {
    let actual = actual.map_or(Actual::Unverifiable, Actual::Measured);
    vec![MeasuredBlock { hash: String::new(), transactions: vec![], actual, is_shared }]
}

fn measured(record: &ActionRecord, actual: Option<Effects>) -> ActionRecord {
    record.transition().measure(block(actual, false), NOW).finish().record
}

fn expired(record: &ActionRecord) -> ActionRecord {
    record.transition().observe(vec![], LATE).finish().record
}

fn withdrawn(record: &ActionRecord) -> ActionRecord {
    record.transition().withdraw("revoked", NOW).finish().record
}

fn reason(record: &ActionRecord) -> String {
    record.action().outcome.and_then(|outcome| outcome.reason).unwrap_or_default()
}

/// A contract said that it failed, and the chain did not undo it.
fn said_no() -> Seen {
    let Seen::Included(mined) = reverted(2, true) else { unreachable!() };
    Seen::Included(Inclusion { has_reverted: false, ..mined })
}

/// Two Actions, of which the second is queued.
fn two_chains(plan: crate::build::Plan) -> crate::build::Plan {
    edited(plan, |step, call| call.chain_id = step as u64 + 1)
}
