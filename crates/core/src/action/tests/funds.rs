//! What each way of ending says of the funds.

use super::*;
use crate::{
    action::Funds::{Moved, NotMoved, PartlyMoved, Unknown},
    policy::Mode,
};

#[track_caller]
fn assert_told(record: &ActionRecord, state: ActionState, funds: Funds, words: &str) {
    let told = (record.state(), record.action().outcome.unwrap().funds);
    assert_eq!(told, (state, Some(funds)), "{}", reason(record));
    assert_eq!(reason(record).matches(words).count(), 1, "{}", reason(record));
}

#[test]
fn an_open_action_says_nothing_of_them() {
    let new = Scene::manual(1).record();
    assert_eq!(new.transition().observe(vec![], NOW).action().outcome, None);
    let outcome = send(&new, 0, Seen::Pending, NOW).unwrap().action().outcome.unwrap();
    assert_eq!((outcome.funds, outcome.reason), (None, None));
}

#[test]
fn the_chain_tells_of_legs_that_were_sent() {
    use ActionState::*;
    let (one, two) = (Scene::manual(1).record(), Scene::manual(2).record());
    let ended = |chain, actual| measured(&send(&one, 0, chain, NOW).unwrap(), actual);
    assert_told(&ended(mined(2, true), None), Completed, Moved, "every leg succeeded");
    assert_told(&ended(reverted(2, true), None), Failed, NotMoved, "leg_1: it reverted");
    assert_told(&ended(said_no(), Some(Effects::default())), Failed, NotMoved, "leg_1");
    assert_told(&ended(said_no(), Some(swap(100, 200))), Failed, Moved, "leg_1");
    assert_told(&ended(said_no(), Some(swap(50, 0))), Failed, Unknown, "did not undo");
    assert_told(&ended(said_no(), None), Failed, Unknown, "did not undo");
    let shared = send(&one, 0, said_no(), NOW).unwrap();
    assert_told(
        &shared.transition().measure(block(Some(Effects::default()), true), NOW),
        Failed,
        Unknown,
        "did not undo",
    );

    let sent = send(&one, 0, Seen::Unseen, NOW).unwrap();
    let [cancelled, mistaken] =
        [Seen::Cancelled, Seen::Mismatch].map(|chain| seen(&sent, 0, chain("why".into())));
    assert_told(&cancelled, Failed, NotMoved, "leg_1: why");
    assert_told(&mistaken, Failed, Unknown, "does not show to be it");
    let replaced = |record: &ActionRecord, by: &str, taker| {
        let known = record.legs()[0].sightings[0].clone();
        let (replaced_by, place, seen) =
            (Some(by.into()), Some(crate::submission::Place(1)), Seen::Cancelled("why".into()));
        let sighting = Sighting { replaced_by, taker, place, seen, ..known };
        record.transition().observe(vec![sighting], NOW).finish().record
    };
    assert_told(&replaced(&sent, "b", Some(Taker::Empty)), Failed, NotMoved, "leg_1: why");
    assert_told(&replaced(&sent, "b", None), Failed, Unknown, "the same funds");
    let overtaken =
        send(&send(&two, 0, Seen::Unseen, NOW).unwrap(), 1, mined(3, true), NOW).unwrap();
    let by_leg_2 = replaced(&overtaken, &overtaken.legs()[1].sightings[0].reported_id, None);
    assert_told(&measured(&by_leg_2, None), Failed, PartlyMoved, "leg_1: why");
    let second =
        vec![Sighting { seen: Seen::Cancelled("why".into()), ..Sighting::unseen(0, "b".into()) }];
    let both = post(&mistaken, legs(&[(0, "submitted", Some("b"))]), second, NOW).unwrap().record;
    assert_told(&both, Failed, Unknown, "does not show to be it");

    let first = send(&two, 0, mined(3, true), NOW).unwrap();
    let then = |chain| measured(&send(&first, 1, chain, NOW).unwrap(), None);
    assert_told(&then(reverted(4, true)), Failed, PartlyMoved, "leg_2");
    assert_told(&then(mined(2, true)), Failed, Moved, "out of order");
    assert_told(&measured(&decline(&first, 1, "rejected"), None), Failed, PartlyMoved, "leg_2");
    assert_told(&expired(&measured(&first, None)), Expired, Unknown, "may have sent it");
}

#[test]
fn only_a_key_holders_own_no_shows_that_it_did_not_send() {
    use ActionState::*;
    let new = Scene::manual(1).record();
    assert_told(&rejected(&new), Rejected, NotMoved, "it was rejected");
    assert_told(&decline(&new, 0, "rejected"), Rejected, NotMoved, "did not send it");
    assert_told(&decline(&new, 0, "skipped"), Rejected, NotMoved, "did not send it");
    assert_told(&decline(&new, 0, "failed"), Failed, Unknown, "may have sent it");
    assert_told(&expired(&new), Expired, Unknown, "in time; a wallet that had read");
    assert_told(&withdrawn(&new), Failed, Unknown, "revoked; a wallet that had read");
    let prompted =
        |leg: &str| rejected(&new).transition().note_prompts(&[leg.into()]).finish().record;
    assert_told(&prompted("leg_1"), Rejected, Unknown, "never answered");
    assert_told(&prompted("leg_2"), Rejected, NotMoved, "it was rejected");
    let tell = |record: &ActionRecord, token: &str, result| {
        let next = record
            .report(serde_json::from_value(result).unwrap(), |id| Ok(id.into()))
            .unwrap()
            .accept(vec![], NOW)
            .unwrap();
        next.reported_by(&token.into()).finish().record
    };
    let (no, leg_is) =
        (|| json!({ "status": "rejected", "reason": "no" }), |status| legs(&[(0, status, None)]));
    let (own, other) = (tell(&new, new.actor(), no()), tell(&new, "other", no()));
    assert_told(&tell(&own, "other", no()), Rejected, NotMoved, "it was rejected");
    assert_told(&tell(&other, "other", no()), Rejected, Unknown, "may have sent it");
    let declined = tell(&new, "other", leg_is("rejected"));
    assert_told(&declined, Rejected, Unknown, "may have sent it");
    assert_eq!([other.actor().as_str(), declined.actor()], ["other", "tok"]);
    for later in [no(), leg_is("skipped")] {
        let tidied = tell(&tell(&new, new.actor(), leg_is("failed")), new.actor(), later);
        assert_told(&tidied, Rejected, Unknown, "may have sent it");
    }

    let queued =
        Scene::new(two_chains(plan(2)), swap(1, 2), Mode::Manual.into()).records().remove(1);
    assert_told(&withdrawn(&queued), Failed, NotMoved, "skipped: revoked");
    let message = Scene::new(message_plan(), swap(1, 2), Mode::Manual.into()).record();
    assert_told(&rejected(&message), Rejected, NotMoved, "it was rejected");
    assert_told(&expired(&message), Expired, Unknown, "may have sent it");
}

#[test]
fn what_our_signer_never_signed_did_not_move_unless_a_restore_forgot_it() {
    use ActionState::*;
    let scene = Scene::hosted(2);
    let (new, venue) = (scene.record(), Scene::venue());
    assert_told(&expired(&new), Expired, NotMoved, "in time");
    assert_told(&withdrawn(&new), Failed, NotMoved, "not sent: revoked");
    assert_told(&expired(&venue.record()), Expired, NotMoved, "in time");
    let (record, signatures) =
        (venue.record(), vec![crate::clearance::Signature::Message(String::new()); 2]);
    let signed = venue.clear(&record, 0, None, NOW).unwrap().signed(signatures, 0, NOW).unwrap();
    assert_told(&signed.into_change().record, Completed, Unknown, "what is done with a signature");

    assert_told(&new.transition().restore(NOW), Failed, Unknown, "restored from a backup");
    assert_told(&expired(&new).transition().restore(NOW), Expired, NotMoved, "in time");
    let restored = scene.sign(&new, 0, "a").transition().restore(NOW).finish().record;
    assert_eq!((restored.state(), restored.awaits_signer()), (Submitted, false));
    assert_told(
        &measured(&seen(&restored, 0, mined(2, true)), None),
        Failed,
        Unknown,
        "restored from a backup",
    );
}
