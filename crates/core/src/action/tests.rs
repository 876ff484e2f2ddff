use serde_json::json;

use super::*;
use crate::{
    Code, Family, Result,
    fixtures::{self, NOW, swap},
    policy::Mode,
    stages::Verified,
};

const LATE: u64 = NOW + crate::limits::ACTION_SECONDS;

fn two_legs() -> ActionRecord {
    let plan = fixtures::plan(2);
    let evidence = fixtures::evidence(&plan, swap(100, 200));
    let build = fixtures::keyring().attest(plan.clone(), Some(evidence.clone())).unwrap();
    let verified =
        Verified::new(&fixtures::keyring(), json!(build), &fixtures::caller(), Family::Evm)
            .unwrap();
    let request = Request::ExecuteEvm {
        transactions: [0, 1].map(fixtures::transaction).into(),
        simulation: evidence.simulation.clone(),
    };
    let authorised = verified
        .reviewed(NOW)
        .unwrap()
        .recheck(evidence)
        .unwrap()
        .authorise(&Mode::Manual.into(), &fixtures::caller(), NOW)
        .unwrap();
    ActionRecord::new(
        &authorised,
        plan.step_groups().remove(0),
        request,
        Some(Baseline { block: 1, nonce: Some(0), ..Baseline::default() }),
        NOW,
    )
}

fn mined(block: u64, is_final: bool) -> Seen {
    Seen::Included(Inclusion {
        has_reverted: true,
        block_hash: None,
        block,
        index: Some(0),
        is_final,
        failure: None,
        gas_used: None,
        fee: None,
        note: None,
    })
}

fn sighting(leg: usize, seen: Seen) -> Vec<Sighting> {
    vec![Sighting { seen, ..Sighting::unseen(leg, format!("tx{leg}")) }]
}

fn post(
    record: &ActionRecord,
    result: serde_json::Value,
    sightings: Vec<Sighting>,
    now: u64,
) -> Result<ActionRecord> {
    let next = record
        .reported_with(serde_json::from_value(result).unwrap(), |id| Ok(id.into()))?
        .accept(sightings, now)?;
    Ok(next.revised_from(record))
}

fn send(record: &ActionRecord, leg: usize, seen: Seen, now: u64) -> Result<ActionRecord> {
    let legs =
        json!([{ "id": leg_id(leg), "status": "submitted", "transactionId": format!("tx{leg}") }]);
    post(record, json!({ "status": "submitted", "legs": legs }), sighting(leg, seen), now)
}

fn both_mined(blocks: [u64; 2]) -> ActionRecord {
    send(
        &send(&two_legs(), 0, mined(blocks[0], true), NOW).unwrap(),
        1,
        mined(blocks[1], true),
        NOW,
    )
    .unwrap()
}

#[test]
fn a_reported_leg_is_not_offered_again_and_cannot_be_rejected() {
    let record = send(&two_legs(), 0, Seen::Unseen, NOW).unwrap();
    assert_eq!((record.action.state, record.action.revision), (ActionState::Submitted, 2));
    let Some(Request::ExecuteEvm { transactions, .. }) = record.open_request(NOW) else {
        panic!("leg 2 is still open")
    };
    assert_eq!(transactions, [fixtures::transaction(1)]);
    assert_eq!(
        post(&record, json!({ "status": "rejected" }), vec![], NOW).unwrap_err().code,
        Code::ResultMismatch
    );
    assert_eq!(record.observed(vec![], LATE).action.state, ActionState::Submitted);
}

#[test]
fn an_action_completes_only_once_measured_and_in_order() {
    assert_eq!(both_mined([2, 3]).action.state, ActionState::Submitted);
    let done = both_mined([2, 3]).measured(Some(swap(200, 400)), NOW).action;
    assert_eq!(
        (done.state, done.outcome.unwrap().verdict),
        (ActionState::Completed, Some(Verdict::AsSimulated))
    );
    assert_eq!(
        both_mined([2, 3]).measured(Some(swap(200, 300)), NOW).action.outcome.unwrap().verdict,
        Some(Verdict::Differs)
    );
    assert_eq!(
        both_mined([3, 2]).measured(Some(swap(200, 400)), NOW).action.state,
        ActionState::Failed
    );
}

#[test]
fn a_reorganisation_sends_a_leg_back_to_waiting() {
    let record = send(&two_legs(), 0, mined(2, false), NOW)
        .unwrap()
        .observed(sighting(0, Seen::Unseen), NOW);
    assert_eq!(record.action.outcome.unwrap().legs[0].status, LegStatus::Submitted);
}

#[test]
fn only_the_chain_reopens_an_expired_action() {
    let expired = two_legs().observed(vec![], LATE);
    assert_eq!((expired.action.state, expired.open_request(LATE)), (ActionState::Expired, None));
    assert_eq!(send(&expired, 0, Seen::Unseen, LATE).unwrap_err().code, Code::ResultMismatch);
    let late =
        send(&send(&expired, 0, mined(2, true), LATE).unwrap(), 1, mined(3, true), LATE).unwrap();
    assert_eq!(late.measured(None, LATE).action.state, ActionState::Completed);
}

#[test]
fn a_late_leg_does_not_put_the_rest_of_a_rejected_action_on_offer() {
    let rejected =
        post(&two_legs(), json!({ "status": "rejected", "reason": "no" }), vec![], NOW).unwrap();
    assert_eq!(send(&rejected, 0, Seen::Pending, NOW).unwrap().open_request(NOW), None);
}

#[test]
fn a_record_survives_the_store() {
    let record = both_mined([2, 3]).measured(Some(swap(1, 2)), NOW);
    assert_eq!(serde_json::from_str::<ActionRecord>(&json!(record).to_string()).unwrap(), record);
}
