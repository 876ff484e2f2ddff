//! Actions that our signer signs, and what they cost a grant.

use super::*;
use crate::{
    Asset, Chain,
    policy::{Authority, Cost, Mode, Spend},
    submission::Reception,
};

/// Of token 1 and of the coin.
fn charged(record: &ActionRecord) -> [u64; 2] {
    let spend = record.spend();
    [Asset::Token(address(1)), Asset::Native].map(|asset| spend.of(Chain::Evm(1), asset).0.to())
}

fn first_sent(legs: u64) -> (Scene, ActionRecord) {
    let scene = Scene::hosted(legs);
    let sent = scene.sign(&scene.record(), 0, "a");
    (scene, sent)
}

#[test]
fn a_leg_is_due_once_the_one_before_has_succeeded() {
    let (scene, sent) = first_sent(2);
    let landed = seen(&sent, 0, mined(2, false));
    let both = scene.sign(&landed, 1, "b");
    let standing = |record: &ActionRecord| {
        (
            record.awaits_signer(),
            record.leg_to_sign(),
            Vec::from_iter(record.legs_to_send().map(|(index, _)| index)),
        )
    };
    assert_eq!(standing(&scene.record()), (true, Some(0), vec![]));
    assert_eq!(standing(&sent), (true, None, vec![0]));
    assert_eq!(standing(&landed), (true, Some(1), vec![]));
    assert_eq!(standing(&both), (false, None, vec![1]));
    assert_eq!(standing(&seen(&both, 0, Seen::Unseen)), (false, None, vec![0, 1]));
    assert_eq!(standing(&seen(&sent, 0, reverted(2, false))), (false, None, vec![]));
    assert_eq!(standing(&expired(&scene.record())), (false, None, vec![]));
    let theirs = send(&Scene::manual(2).record(), 0, Seen::Pending, NOW).unwrap();
    assert_eq!(standing(&theirs), (false, None, vec![]));
}

#[test]
fn after_a_failure_that_is_final_the_rest_is_skipped() {
    let (_, sent) = first_sent(2);
    let second = |is_final| seen(&sent, 0, reverted(2, is_final)).legs()[1].status();
    assert_eq!([false, true].map(second), [LegStatus::Waiting, LegStatus::Skipped]);
    let stopped = sent.transition().stop("drift".into(), NOW).finish().record;
    assert_eq!(
        (stopped.state(), stopped.legs()[1].status()),
        (ActionState::Submitted, LegStatus::NotSent)
    );
    let ended = measured(&seen(&stopped, 0, mined(2, true)), Some(swap(100, 200)));
    assert_eq!((ended.state(), &*reason(&ended)), (ActionState::Failed, "leg_2: not sent: drift"));
}

#[test]
fn a_leg_is_signed_anew_only_once_another_action_has_taken_its_place_for_good() {
    let (scene, sent) = first_sent(2);
    let raised = scene.sign(&sent, 0, "b");
    let after = |record: &ActionRecord, taker: &str, ids: &[&str]| {
        let lost = |id: &&str| Sighting {
            replaced_by: Some(taker.into()),
            taker: (taker == "other").then_some(Taker::OtherAction),
            seen: Seen::Cancelled(String::new()),
            ..Sighting::unseen(0, (*id).into())
        };
        record.transition().observe(ids.iter().map(lost).collect(), NOW).finish().record
    };
    assert_eq!(json!(raised.action())["result"]["legs"][0]["transactionId"], "b");
    let anew = after(&raised, "other", &["a", "b"]);
    assert_eq!((anew.leg_to_sign(), anew.action().result), (Some(0), None));
    assert_eq!(
        scene.sign(&after(&sent, "other", &["a"]), 0, "c").action().outcome.unwrap().legs[0]
            .attempts,
        ["a", "c"]
    );
    assert_eq!(anew.legs()[0].outcome(0, false).attempts, ["a", "b"]);

    let second_sent = seen(&scene.sign(&seen(&sent, 0, mined(2, false)), 1, "c"), 0, Seen::Unseen);
    let last_withdrawn = withdrawn(&first_sent(1).1);
    for stays in [
        after(&raised, "other", &["a"]),
        after(&raised, "b", &["a", "b"]),
        after(&second_sent, "other", &["a"]),
        after(&last_withdrawn, "other", &["a"]),
    ] {
        assert!(!stays.legs()[0].signed.is_empty() && stays.leg_to_sign().is_none());
    }
}

fn replaced(sent: &ActionRecord, taker: Option<Taker>) -> ActionRecord {
    let (known, seen) = (sent.legs()[0].sightings[0].clone(), Seen::Cancelled(String::new()));
    let lost = Sighting { replaced_by: Some("b".into()), taker, seen, ..known };
    sent.transition().observe(vec![lost], NOW).finish().record
}

#[test]
fn a_leg_that_the_keys_holder_replaced_is_never_signed_anew() {
    for (taker, funds) in [(None, Funds::Unknown), (Some(Taker::Empty), Funds::NotMoved)] {
        let ended = replaced(&first_sent(1).1, taker);
        assert_eq!((ended.state(), ended.leg_to_sign()), (ActionState::Failed, None));
        assert_eq!(ended.action().outcome.unwrap().funds, Some(funds));
    }
}

#[test]
fn a_displaced_leg_that_is_then_stopped_is_in_doubt() {
    let displaced = replaced(&first_sent(1).1, Some(Taker::OtherAction));
    let ended = displaced.transition().stop("no grant".into(), NOW);
    assert_eq!(ended.action().outcome.unwrap().funds, Some(Funds::Unknown));
    let by_unknown = seen(&withdrawn(&first_sent(1).1), 0, Seen::Cancelled(String::new()));
    assert_eq!(by_unknown.action().outcome.unwrap().funds, Some(Funds::Unknown));
}

#[test]
fn a_withdrawal_leaves_an_ended_action_as_it_was_told() {
    let expired = Scene::held(hosted_plan(1))
        .record()
        .transition()
        .observe(vec![], NOW + 86_400)
        .finish()
        .record;
    assert_eq!(
        (expired.state(), withdrawn(&expired).action()),
        (ActionState::Expired, expired.action())
    );
}

#[test]
fn the_versions_that_the_node_lacks_are_sent_again_and_its_first_objection_stands() {
    let (scene, sent) = first_sent(1);
    let raised = scene.sign(&sent, 0, "b");
    let missing = |record: &ActionRecord| {
        Vec::from_iter(record.legs()[0].missing_at_node().map(|one| one.id.clone()))
    };
    assert_eq!(
        [missing(&raised), missing(&seen(&raised, 0, Seen::Pending))],
        [vec!["b", "a"], vec![]]
    );

    let (outage, refused) =
        (Err(Code::ChainUnavailable.because("down; try again")), |why: &str| {
            Ok(Reception::Refused(why.into()))
        });
    let told = |receptions: &[Result<Reception>]| {
        receptions.iter().fold(raised.transition(), Transition::note_sending).finish().record
    };
    let failure = |record: ActionRecord| record.action().send_failure;
    let objected = told(&[outage.clone(), refused("1"), refused("2"), outage.clone()]);
    let shown = Some("the node refused the transaction: 1".to_owned());
    assert_eq!(
        [failure(objected.clone()), failure(told(&[outage]))],
        [shown.clone(), Some("down".into())]
    );
    assert_eq!(failure(told(&[refused("1"), Ok(Reception::Taken)])), None);
    assert_eq!(
        [Seen::Unseen, Seen::Pending].map(|chain| failure(seen(&objected, 0, chain))),
        [shown, None]
    );
    let older_landed = vec![Sighting { seen: mined(2, false), ..Sighting::unseen(0, "a".into()) }];
    assert_eq!(objected.transition().observe(older_landed, NOW).action().send_failure, None);
    assert_eq!(failure(scene.sign(&objected, 0, "c")), None);
}

#[test]
fn a_signers_failure_is_shown_until_it_signs_or_the_action_completes() {
    let (scene, sent) = first_sent(1);
    let failing = |record: &ActionRecord| {
        record.transition().note_signer(Some("slow".into())).finish().record
    };
    let failure = |record: ActionRecord| record.action().signer_failure;
    assert!(
        !sent.transition().note_signer(None).changes_anything()
            && sent.transition().note_signer(Some("slow".into())).changes_anything()
    );
    assert_eq!(failure(seen(&failing(&sent), 0, Seen::Pending)).as_deref(), Some("slow"));
    assert_eq!(failure(scene.sign(&failing(&scene.record()), 0, "a")), None);
    assert_eq!(failure(measured(&seen(&failing(&sent), 0, mined(2, true)), None)), None);
}

#[test]
fn a_grant_is_charged_the_most_while_open_and_what_left_once_ended() {
    let (scene, sent) = first_sent(2);
    let (one, measure) = (first_sent(1).1, |record, chain, actual, is_shared| {
        charged(&seen(record, 0, chain).transition().measure(block(actual, is_shared), NOW))
    });
    let nothing = || Some(Effects::default());
    assert_eq!(
        [&scene.record(), &sent, &seen(&sent, 0, reverted(2, true))].map(charged),
        [[200, 2 * FEE_CAP]; 3]
    );
    assert_eq!(charged(&expired(&scene.record())), [0, 0]);
    assert_eq!(charged(&seen(&withdrawn(&one), 0, Seen::Cancelled(String::new()))), [0, 0]);
    assert_eq!(charged(&seen(&one, 0, Seen::Mismatch(String::new()))), [100, FEE_CAP]);
    for (chain, actual, is_shared, token) in [
        (mined(2, true), Some(swap(90, 200)), false, 90),
        (mined(2, true), Some(swap(120, 200)), false, 120),
        (mined(2, true), Some(swap(90, 200)), true, 100),
        (mined(2, true), None, false, 100),
        (reverted(2, true), None, false, 0),
        (said_no(), nothing(), false, 0),
        (said_no(), nothing(), true, 100),
        (said_no(), None, false, 100),
    ] {
        assert_eq!(
            measure(&one, chain, actual, is_shared),
            [token, FEE_PAID],
            "{token} {is_shared}"
        );
    }
    // The second may have moved funds unmeasured, so the measurement of the first gives nothing back.
    let both = scene.sign(&seen(&sent, 0, mined(2, true)), 1, "b");
    let doubtful = measured(&seen(&both, 1, Seen::Mismatch(String::new())), Some(swap(90, 200)));
    assert_eq!(charged(&doubtful), [200, FEE_PAID + FEE_CAP]);
}

#[test]
fn a_venues_signatures_are_charged_in_full_or_not_at_all() {
    let scene = Scene::venue();
    let record = scene.record();
    let signatures = vec![crate::clearance::Signature::Message(String::new()); 2];
    let signed = scene.clear(&record, 0, None, NOW).unwrap().signed(signatures, 0, NOW).unwrap();
    let stopped = record.transition().stop("drift".into(), NOW).finish().record;
    assert_eq!(
        [&record, &signed.into_change().record, &stopped].map(charged),
        [[200, 2 * FEE_CAP], [200, 2 * FEE_CAP], [0, 0]]
    );
    assert_eq!(
        (&*reason(&stopped), record.is_sent_by_us(), record.leg_to_sign()),
        ("not signed: drift", false, Some(0))
    );
}

#[test]
fn an_approval_releases_the_whole_build_in_order_at_todays_fees() {
    let scene = Scene::held(two_chains(hosted_plan(2)));
    let [first, second] = <[_; 2]>::try_from(scene.records()).unwrap();
    assert_eq!(
        (first.expires_at(), second.expires_at()),
        (NOW + crate::limits::HELD_SECONDS, LATE)
    );
    assert!(first.held().is_some() && second.held().is_none() && !first.awaits_signer());
    assert_eq!(
        [&first, &second].map(|record| reason(&withdrawn(record))),
        ["not signed: revoked", "skipped: revoked"]
    );
    assert_eq!((rejected(&first).held(), rejected(&second).is_queued()), (None, false));

    let mut today = with_fees(&scene.build.plan, swap(4999, 200));
    today.report.steps.iter_mut().for_each(|step| step.fees[0].amount = 15.into());
    let fresh = scene.fresh(&first, 0..2, &today).unwrap();
    let approved = Transition::approve(&fresh, scene.offer(0..1, true), NOW + 5)
        .decided(
            crate::action::DecisionKind::Approved,
            crate::Who { token: "owner".into(), ..Default::default() },
            NOW,
        )
        .finish();
    let (record, leg) = (&approved.record, &approved.record.legs()[0]);
    assert_eq!((&approved.events[..], record.actor().as_str()), (&[Event::Approved][..], "owner"));
    assert_eq!(
        (record.authority(), record.expires_at(), record.leg_to_sign()),
        (&Authority::Owner, LATE + 5, Some(0))
    );
    assert_eq!((leg.fee_cap, leg.expected_fee), (30.into(), 15.into()));
    assert_eq!(
        (&leg.expected, leg.as_reviewed()),
        (&today.effects(0), &scene.evidence().effects(0))
    );
    assert!(
        scene.policy.confirm(record, NOW).is_ok() && scene.policy.confirm(&first, NOW).is_err()
    );

    let fresh = scene.fresh(&second, 1..2, &today).unwrap();
    let released = Transition::release(&fresh, record, scene.offer(1..2, true), NOW).finish();
    assert_eq!(
        (released.record.authority(), released.record.is_queued(), released.events),
        (&Authority::Owner, false, vec![])
    );
    assert_eq!(released.record.watch().map(|watch| watch.first_step), Some(1));
}

#[test]
fn a_release_keeps_the_fee_caps_of_the_commit_and_only_the_last_action_has_the_route() {
    let plan = crate::build::Plan { route: message_plan().route, ..two_chains(plan(2)) };
    let scene = Scene::new(plan, swap(1, 2), Mode::Manual.into());
    let (records, mut today) = (scene.records(), scene.evidence());
    assert_eq!(
        (records[0].route, records[1].route, Scene::manual(1).record().route),
        (None, Some(RouteState::Waiting), None)
    );
    today.report.steps[1].fees[0].amount = 15.into();
    let fresh = scene.fresh(&records[1], 1..2, &today).unwrap();
    let released = Transition::release(&fresh, &records[0], scene.offer(1..2, true), NOW);
    assert_eq!((released.legs()[0].fee_cap, &released.legs()[0].reviewed), (FEE_CAP.into(), &None));
}

#[test]
fn a_token_that_leaves_unforeseen_has_unknown_dollars_and_not_none() {
    let (_, sent) = first_sent(1);
    let mut actual = swap(5000, 200);
    actual.changes.push(change(WALLET, 3, -7));
    let spend = measured(&seen(&sent, 0, mined(2, true)), Some(actual)).spend();
    let dollars = |token| spend.of(Chain::Evm(1), Cost::Dollars(Asset::Token(address(token))));
    assert_eq!([dollars(1), dollars(3)], [Amount::ZERO, Spend::UNKNOWN]);
}
