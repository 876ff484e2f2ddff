//! Actions that a key holder answers.

use super::*;
use crate::{
    fixtures::svm,
    policy::Mode,
    submission::{Place, Signed},
    svm::SvmAction,
};

fn two_legs() -> ActionRecord {
    Scene::manual(2).record()
}

fn both_mined(blocks: [u64; 2]) -> ActionRecord {
    let first = send(&two_legs(), 0, mined(blocks[0], true), NOW).unwrap();
    send(&first, 1, mined(blocks[1], true), NOW).unwrap()
}

fn refusal(record: &ActionRecord, result: Value) -> String {
    post(record, result, vec![], NOW).map_or_else(|error| error.message, |_| "taken".into())
}

#[test]
fn a_reported_leg_is_not_offered_again_and_cannot_be_rejected() {
    let record = send(&two_legs(), 0, Seen::Unseen, NOW).unwrap();
    assert_eq!((record.state(), record.revision()), (ActionState::Submitted, 2));
    let Some(Request::ExecuteEvm { transactions, .. }) = record.open_request(NOW) else {
        panic!("leg 2 is still open")
    };
    assert_eq!(transactions, [transaction(1)]);
    assert_eq!(
        post(&record, json!({ "status": "rejected" }), vec![], NOW).unwrap_err().code,
        Code::ResultMismatch
    );
    assert_eq!(expired(&record).state(), ActionState::Submitted);
}

#[test]
fn an_action_completes_only_once_measured_and_in_order() {
    assert_eq!(both_mined([2, 3]).state(), ActionState::Submitted);
    let done = measured(&both_mined([2, 3]), Some(swap(200, 400)));
    assert_eq!(
        (done.state(), done.action().outcome.unwrap().verdict),
        (ActionState::Completed, Some(Verdict::AsSimulated))
    );
    assert_eq!(
        measured(&both_mined([2, 3]), Some(swap(200, 300))).action().outcome.unwrap().verdict,
        Some(Verdict::Differs)
    );
    assert_eq!(measured(&both_mined([3, 2]), Some(swap(200, 400))).state(), ActionState::Failed);
    assert!(refusal(&done, legs(&[(0, "submitted", Some("tx0"))])).contains("already completed"));
    assert_eq!((done.artifacts(), done.blocks().len()), (vec!["tx0".into(), "tx1".into()], 1));
}

#[test]
fn a_reorganisation_sends_a_leg_back_to_waiting() {
    let record = seen(&send(&two_legs(), 0, mined(2, false), NOW).unwrap(), 0, Seen::Unseen);
    assert_eq!(record.action().outcome.unwrap().legs[0].status, LegStatus::Submitted);

    let half = measured(&send(&two_legs(), 0, mined(2, true), NOW).unwrap(), Some(swap(100, 200)));
    let is_due = |chain| seen(&half, 0, chain).awaits_measurement();
    assert_eq!([mined(2, true), mined(3, true)].map(is_due), [false, true]);
}

#[test]
fn only_the_chain_reopens_an_expired_action() {
    let expired = expired(&two_legs());
    assert_eq!((expired.state(), expired.open_request(LATE)), (ActionState::Expired, None));
    assert_eq!(send(&expired, 0, Seen::Unseen, LATE).unwrap_err().code, Code::ResultMismatch);
    let late =
        send(&send(&expired, 0, mined(2, true), LATE).unwrap(), 1, mined(3, true), LATE).unwrap();
    assert_eq!(measured(&late, None).state(), ActionState::Completed);
}

#[test]
fn a_late_leg_does_not_put_the_rest_of_a_rejected_action_on_offer() {
    let late = send(&rejected(&two_legs()), 0, Seen::Pending, NOW).unwrap();
    assert_eq!((late.open_request(NOW), late.state()), (None, ActionState::Submitted));
    let declined = decline(&two_legs(), 0, "failed");
    assert_eq!(send(&declined, 0, Seen::Pending, NOW).unwrap().open_request(NOW), None);
}

#[test]
fn a_record_survives_the_store() {
    let record = measured(&both_mined([2, 3]), Some(swap(1, 2)));
    let stored = serde_json::to_string(&record).unwrap();
    assert_eq!(serde_json::from_str::<ActionRecord>(&stored).unwrap(), record);
    // The store finds those of earlier formats by how they begin.
    assert!(stored.starts_with(r#"{"format":3,"#));
}

#[test]
fn a_request_is_on_offer_only_in_time_in_order_and_while_nothing_has_gone_wrong() {
    let (new, three) = (two_legs(), Scene::manual(3).record());
    let queued =
        Scene::new(two_chains(plan(2)), swap(1, 2), Mode::Manual.into()).records().remove(1);
    assert_eq!([LATE - 1, LATE].map(|now| new.is_on_offer(now)), [true, false]);
    for record in [
        send(&new, 1, Seen::Pending, NOW).unwrap(),
        send(&new, 0, reverted(2, false), NOW).unwrap(),
        withdrawn(&send(&three, 0, Seen::Pending, NOW).unwrap()),
        both_mined([2, 3]),
        Scene::hosted(1).record(),
        queued.clone(),
    ] {
        assert!(!record.is_on_offer(NOW), "{record:?}");
    }
    assert_eq!((expired(&queued).state(), queued.action().queued), (ActionState::Pending, true));
    assert!(refusal(&queued, legs(&[(0, "submitted", Some("a"))])).contains("not been released"));
}

#[test]
fn a_report_that_does_not_fit_is_refused_with_its_cause() {
    let (new, message) =
        (two_legs(), Scene::new(message_plan(), swap(1, 2), Mode::Manual.into()).record());
    let [pending, landed] =
        [Seen::Pending, mined(2, false)].map(|seen| send(&new, 0, seen, NOW).unwrap());
    let signed = |ids: &[&str]| json!({ "status": "signed", "outputs": Vec::from_iter(ids.iter().map(|id| json!({ "id": id }))) });
    for (record, result, words) in [
        (&new, legs(&[]), "is empty"),
        (&new, legs(&[(2, "rejected", None)]), "not one of leg_1 to leg_2"),
        (&new, legs(&[(0, "rejected", None), (0, "rejected", None)]), "is repeated"),
        (&new, legs(&[(0, "submitted", None)]), "is required"),
        (&new, signed(&[]), "asks to execute"),
        (&pending, legs(&[(0, "failed", None)]), "has been sent"),
        (&landed, legs(&[(0, "submitted", Some("other"))]), "already mined"),
        (&landed, legs(&[(0, "submitted", Some("tx0"))]), "taken"),
        (&Scene::hosted(1).record(), legs(&[(0, "submitted", Some("a"))]), "awaits no result"),
        (&message, legs(&[(0, "submitted", Some("a"))]), "asks for signatures"),
        (&message, signed(&["payload_1", "payload_3"]), "one output for each"),
        (&message, signed(&["payload_1", "payload_2", "payload_2"]), "one output for each"),
        (&withdrawn(&message), signed(&["payload_1", "payload_2"]), "has ended: revoked"),
    ] {
        let said = refusal(record, result);
        assert!(said.contains(words), "{said}, not {words}");
    }
    let report = |record: ActionRecord, id: usize| {
        post(&record, legs(&[(0, "submitted", Some(&id.to_string()))]), vec![], NOW)
    };
    let full =
        (0..crate::limits::IDS_PER_LEG).fold(new, |record, id| report(record, id).unwrap().record);
    assert_eq!(report(full, 99).unwrap_err().code, Code::TooLarge);
}

#[test]
fn the_chain_can_contradict_a_report() {
    let sighting = |leg, id: &str, place, seen| Sighting {
        place: Some(Place(place)),
        seen,
        ..Sighting::unseen(leg, id.into())
    };
    let first = vec![sighting(0, "a", 5, Seen::Pending)];
    let sent = post(&two_legs(), legs(&[(0, "submitted", Some("a"))]), first, NOW).unwrap().record;
    let second = |place, first| {
        let sightings = vec![sighting(0, "a", 5, first), sighting(0, "b", place, Seen::Pending)];
        post(&sent, legs(&[(0, "submitted", Some("b"))]), sightings, NOW)
            .err()
            .map(|error| error.message)
    };
    assert_eq!([second(5, Seen::Pending), second(6, Seen::Cancelled(String::new()))], [None, None]);
    assert!(second(6, Seen::Pending).unwrap().contains("another nonce"));

    let both = legs(&[(0, "submitted", Some("a")), (1, "submitted", Some("b"))]);
    let wrong = vec![sighting(1, "b", 6, Seen::Mismatch("it pays another".into()))];
    let said = post(&two_legs(), both, wrong, NOW).unwrap_err().message;
    assert!(
        said.ends_with(
            "b is not this leg: it pays another. Do not send leg_1 again: report that alone"
        ),
        "{said}"
    );
}

#[test]
fn each_new_transaction_is_one_event() {
    let batch = legs(&[(0, "submitted", Some("a")), (1, "submitted", Some("a"))]);
    assert_eq!(
        post(&two_legs(), batch.clone(), vec![], NOW).unwrap().events,
        [Event::Signed(Some("a".into()))]
    );
    let first =
        post(&two_legs(), legs(&[(0, "submitted", Some("a"))]), vec![], NOW).unwrap().record;
    assert_eq!(post(&first, batch, vec![], NOW).unwrap().events, []);

    // What replaced a transaction is known already.
    let replaced =
        vec![Sighting { replaced_by: Some("b".into()), ..Sighting::unseen(0, "a".into()) }];
    let replaced = first.transition().observe(replaced, NOW).finish().record;
    for id in ["a", "b"] {
        let again = post(&replaced, legs(&[(0, "submitted", Some(id))]), vec![], NOW).unwrap();
        assert_eq!((again.events, again.record.legs()[0].sightings.len()), (vec![], 1));
    }
    let ended = post(&two_legs(), json!({ "status": "rejected" }), vec![], NOW).unwrap();
    assert_eq!(ended.events, [Event::Ended(Some("it was rejected".into()))]);
    assert_eq!(ended.record.transition().observe(vec![], NOW).finish().events, []);
}

#[test]
fn a_client_that_counts_only_the_remaining_legs_is_understood() {
    let record = send(&two_legs(), 0, Seen::Pending, NOW).unwrap();
    let read = |result| serde_json::from_value::<ActionResult>(result).unwrap();
    let renumbered =
        |record: &ActionRecord, id| record.renumbered(&read(legs(&[(0, "submitted", id)])));
    assert_eq!(renumbered(&record, Some("b")), Some(read(legs(&[(1, "submitted", Some("b"))]))));
    assert_eq!([renumbered(&record, None), renumbered(&two_legs(), Some("b"))], [None, None]);
}

#[test]
fn a_withdrawn_action_keeps_a_late_transaction_and_ignores_a_decline() {
    let ended = withdrawn(&two_legs());
    assert_eq!((rejected(&ended), decline(&ended, 0, "rejected")), (ended.clone(), ended.clone()));
    let late = send(&ended, 0, Seen::Pending, NOW).unwrap();
    assert_eq!((late.state(), &*reason(&late)), (ActionState::Submitted, "revoked"));
    assert_eq!(reason(&withdrawn(&both_mined([2, 3])).transition().observe(vec![], NOW)), "");
}

#[test]
fn one_transaction_in_the_place_of_an_equal_leg_does_not_pay_for_both() {
    let outcome = |plan, reported: [&str; 2], replaced: [bool; 2], is_final| {
        let record = Scene::new(plan, swap(1, 2), Mode::Manual.into()).record();
        let sighting = |leg: usize| Sighting {
            replaced_by: replaced[leg].then(|| "b".into()),
            seen: mined(2, is_final),
            ..Sighting::unseen(leg, reported[leg].into())
        };
        let reports = legs(&[0, 1].map(|leg| (leg, "submitted", Some(reported[leg]))));
        let record = post(&record, reports, [0, 1].map(sighting).into(), NOW).unwrap().record;
        [0, 1].map(|leg| record.legs()[leg].status())
    };
    use LegStatus::*;
    let twins = || edited(plan(2), |_, call| call.value = 1.into());
    assert_eq!(outcome(twins(), ["a", "b"], [true, false], true), [Cancelled, Succeeded]);
    assert_eq!(outcome(twins(), ["a", "b"], [true, false], false), [Submitted, Mined]);
    assert_eq!(outcome(twins(), ["a", "c"], [true, true], true), [Succeeded, Cancelled]);
    // A batch, its replacement, another transaction, and two different calls.
    assert_eq!(outcome(twins(), ["a", "a"], [true, true], true), [Succeeded; 2]);
    assert_eq!(outcome(twins(), ["a", "c"], [true, false], true), [Succeeded; 2]);
    assert_eq!(outcome(plan(2), ["a", "b"], [true, false], true), [Succeeded; 2]);
}

#[test]
fn of_a_legs_transactions_the_one_that_may_land_counts() {
    let text = String::new;
    let rising = [
        (Seen::Mismatch(text()), LegStatus::Mismatch, false),
        (Seen::Cancelled(text()), LegStatus::Cancelled, false),
        (Seen::Unseen, LegStatus::Submitted, false),
        (reverted(2, true), LegStatus::Failed, true),
        (Seen::Pending, LegStatus::Submitted, true),
        (Seen::Unverified(text()), LegStatus::Unverified, true),
        (mined(2, true), LegStatus::Succeeded, true),
    ];
    let mut leg = two_legs().legs()[0].clone();
    for (number, (seen, status, is_claimed)) in rising.into_iter().enumerate() {
        let id = number.to_string();
        leg.sightings.insert(0, Sighting { seen, ..Sighting::unseen(0, id.clone()) });
        assert_eq!((leg.status(), leg.claimed_ids().any(|one| one == id)), (status, is_claimed));
        let outcome = leg.outcome(0, false);
        assert_eq!(
            (outcome.transaction_id, outcome.attempts.len()),
            (Some(id), if number == 0 { 0 } else { number + 1 })
        );
    }
}

fn signed<'a>(record: &'a ActionRecord, transactions: Vec<Signed>) -> Result<Transition<'a>> {
    let outputs = (1..=record.legs().len())
        .rev()
        .map(|n| json!({ "id": format!("payload_{n}"), "signature": n.to_string() }));
    let result = json!({ "status": "signed", "outputs": Vec::from_iter(outputs) });
    let reported = record.report(serde_json::from_value(result).unwrap(), |id| Ok(id.into()))?;
    assert_eq!(reported.unverified().len(), record.legs().len());
    reported.verified(transactions)?.accept(vec![], NOW)
}

#[test]
fn signatures_complete_a_request_to_sign_and_start_its_route() {
    let record = Scene::new(message_plan(), swap(1, 2), Mode::Manual.into()).record();
    let Some(Request::Sign(request)) = record.open_request(NOW) else { unreachable!() };
    assert_eq!(
        (&*request.description, &*request.request_id),
        ("Hi; you; Hi all", record.id().as_str())
    );
    assert_eq!(
        (record.followed_legs(), record.due_route(), record.action().result),
        (&[][..], None, None)
    );

    let Change { record: done, events } = signed(&record, vec![]).unwrap().finish();
    assert_eq!(
        (done.artifacts(), events),
        (vec!["1".into(), "2".into()], vec![Event::Signed(None), Event::Ended(None)])
    );
    assert!(matches!(
        done.action(),
        Action { continuing: true, result: Some(ActionResult::Signed { .. }), .. }
    ));
    assert!(
        done.followed_legs().is_empty()
            && refusal(&done, json!({ "status": "rejected" })).contains("been signed")
    );
    assert_eq!(signed(&rejected(&record), vec![]).unwrap().state(), ActionState::Completed);

    let running = done.transition().run_route(LATE).finish().record;
    assert_eq!(
        (running.due_route(), running.revision()),
        (Some(RouteState::Running { alive_until: LATE }), done.revision())
    );
    let ended = running
        .transition()
        .end_route(Continuation::without_result(ContinuationStatus::Failed, "no"));
    assert_eq!(
        (ended.run_route(LATE).due_route(), done.transition().restore(NOW).due_route()),
        (None, Some(RouteState::Running { alive_until: NOW }))
    );
}

#[test]
fn what_a_key_holder_signs_for_us_to_send_is_followed_one_leg_at_a_time() {
    let action = |id| SvmAction::Transaction {
        id,
        transaction: svm::transaction(vec![svm::transfer(id as u8)]),
    };
    let record = svm::scene(vec![action(1), action(2)], Some(Mode::Manual.into())).record();
    let transactions = || {
        let sendable = |id: &str| Signed {
            id: id.into(),
            bytes: Default::default(),
            at: NOW,
            place: None,
            last_valid_block_height: None,
        };
        vec![sendable("a"), sendable("b")]
    };
    assert!(record.is_sent_by_us() && record.followed_legs().is_empty());
    assert!(
        signed(&expired(&record), transactions()).unwrap_err().message.contains("will not send it")
    );

    let sent = signed(&record, transactions()).unwrap().finish().record;
    let due = |record: &ActionRecord| Vec::from_iter(record.legs_to_send().map(|(index, _)| index));
    assert_eq!((sent.state(), sent.followed_legs().len()), (ActionState::Submitted, 2));
    assert_eq!(
        [
            due(&sent),
            due(&seen(&sent, 0, mined(2, false))),
            due(&seen(&sent, 0, reverted(2, true)))
        ],
        [vec![0], vec![1], vec![]]
    );
    assert!(signed(&sent, transactions()).unwrap_err().message.contains("awaits no result"));
}
