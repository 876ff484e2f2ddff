//! The gate is handed wrong transactions, at wrong times and under wrong policies.

mod batches;

use serde_json::json;

use super::*;
use crate::{
    action::{ActionResult, ActionState, Event, LegCall, Seen},
    fixtures::{
        svm::{PAYEE, PAYER, transfer},
        *,
    },
    policy::Mode,
    submission::EvmCall,
};

fn refusal(cleared: Result<Cleared>) -> String {
    cleared.map_or_else(|error| error.message, |_| "cleared".to_owned())
}

#[track_caller]
fn assert_refused(cleared: Result<Cleared>, words: &str) {
    let said = refusal(cleared);
    assert!(said.contains(words), "{said}");
}

#[test]
fn a_faithful_leg_is_cleared_with_its_very_bytes_and_recorded_with_its_place() {
    let scene = Scene::hosted(2);
    let record = scene.record();
    let cleared = scene.clear(&record, 0, Some(scene.decoded(0, 7)), NOW).unwrap();
    assert!(matches!(cleared.signables(), [Signable::Transaction(one)] if one.bytes == UNSIGNED));
    assert_eq!(cleared.wallet(), WALLET);

    let signature = Signature::Transaction { id: "a".into(), bytes: vec![9] };
    let Change { record, events } = cleared.signed(vec![signature], 0, NOW).unwrap().into_change();
    let (place, last_valid_block_height) = (Some(Place(7)), Some(150));
    let signed =
        Signed { id: "a".into(), bytes: Base64(vec![9]), at: NOW, place, last_valid_block_height };
    let leg = &record.legs()[0];
    assert_eq!((&leg.signed[..], events), (&[signed][..], vec![Event::Signed(Some("a".into()))]));
    assert_eq!((leg.sightings[0].place, leg.call.evm().unwrap().gas), (place, Some(21_000.into())));
    assert_eq!((record.state(), record.legs()[1].signed.len()), (ActionState::Submitted, 0));
}

#[test]
fn an_evm_transaction_that_differs_in_anything_is_refused() {
    let scene = Scene::hosted(2);
    let record = scene.record();
    type Edit = fn(&mut u64, &mut EvmCall, &mut Amount, &mut Amount);
    let edits: [(Edit, _); 7] = [
        (|chain, _, _, _| *chain = 2, "not the Build's"),
        (|_, call, _, _| call.to = address(3), "not the Build's"),
        (|_, call, _, _| call.value = 1.into(), "not the Build's"),
        (|_, call, _, _| call.data = [0].into(), "not the Build's"),
        (|_, _, gas, _| *gas = 21_001.into(), "not the Build's"),
        (|_, _, gas, _| *gas = 20_999.into(), "not the Build's"),
        (|_, _, _, fee| *fee = (FEE_CAP + 1).into(), "over the cap"),
    ];
    for (edit, words) in edits {
        let mut decoded = scene.decoded(0, 0);
        let Decoded::Evm { chain_id, call, gas, most_fee, .. } = &mut decoded else {
            unreachable!()
        };
        edit(chain_id, call, gas, most_fee);
        assert_refused(scene.clear(&record, 0, Some(decoded), NOW), words);
    }
    assert_refused(scene.clear(&record, 0, Some(scene.decoded(1, 0)), NOW), "not the Build's");
    assert_refused(scene.clear(&record, 0, Some(compiled(vec![])), NOW), "not the Build's");
    assert_refused(scene.clear(&record, 0, None, NOW), "no submission");
    let part = scene.fresh(&record, 0..1, &scene.evidence()).unwrap();
    assert_refused(clear(&part, Some(scene.decoded(0, 0)), &scene.policy, NOW), "other steps");
}

#[test]
fn a_leg_is_signed_in_its_turn_and_again_only_in_its_own_place() {
    let scene = Scene::hosted(2);
    let clear = |record, step, place, now| {
        refusal(scene.clear(record, step, Some(scene.decoded(step, place)), now))
    };
    let (new, not_due) = (scene.record(), "it cannot be signed: it is not due");
    let sent = scene.sign(&new, 0, "a");
    let [mined, reverted] = [mined(2, false), reverted(2, true)].map(|chain| seen(&sent, 0, chain));
    let withdrawn = mined.transition().withdraw("revoked", NOW).finish().record;

    assert_eq!(
        [&new, &sent, &reverted, &withdrawn].map(|record| clear(record, 1, 1, NOW)),
        [not_due; 4]
    );
    assert_eq!([clear(&mined, 0, 0, NOW), clear(&mined, 1, 1, NOW)], [not_due, "cleared"]);
    assert!(clear(&sent, 0, 1, NOW).contains("would not replace"));
    // A stuck transaction can land at any time, so the Action's expiry does not stop a higher fee.
    assert_eq!([clear(&sent, 0, 0, LATE), clear(&new, 0, 0, LATE - 1)], ["cleared"; 2]);
    assert!(clear(&new, 0, 0, LATE).contains("in time"));
    assert_eq!(scene.sign(&sent, 0, "b").legs()[0].signed.len(), 2);
}

#[test]
fn a_leg_that_lost_its_place_after_a_withdrawal_is_not_signed_anew() {
    let scene = Scene::hosted(1);
    let sent =
        scene.sign(&scene.record(), 0, "a").transition().withdraw("revoked", NOW).finish().record;
    let lost = seen(&sent, 0, Seen::Cancelled(String::new()));
    assert_refused(scene.clear(&lost, 0, Some(scene.decoded(0, 1)), NOW), "not due");

    // No transition leaves a withdrawn leg unreported, so the gate's own check is shown on a record that was edited.
    let mut edited = json!(scene.record());
    edited["halts"]["withdrawn"] = json!("revoked");
    let edited = serde_json::from_value(edited).unwrap();
    assert_refused(scene.clear(&edited, 0, Some(scene.decoded(0, 0)), NOW), "not due");
}

fn asked(record: &ActionRecord, intervention: Intervention) -> ActionRecord {
    record.intervene(intervention, true, NOW).unwrap().finish().record
}

#[test]
fn a_cancellation_is_cleared_only_on_the_owners_word_as_an_empty_call_in_the_legs_place() {
    let scene = Scene::hosted(2);
    let sent = scene.sign(&scene.record(), 0, "a");
    let (cancelled, locked) = (asked(&sent, Intervention::Cancel), Policy::from(Mode::Denied));
    type Edit = fn(&mut u64, &mut Place, &mut EvmCall);
    let empty = |edit: Edit| {
        let call = EvmCall { to: WALLET, value: Amount::ZERO, data: Default::default() };
        let (mut chain_id, mut place, mut call) = (1, Place(0), call);
        edit(&mut chain_id, &mut place, &mut call);
        Decoded::Evm { chain_id, place, call, gas: 21_000.into(), most_fee: (FEE_CAP * 9).into() }
    };
    let edits: [Edit; 5] = [
        |chain, _, _| *chain = 2,
        |_, place, _| *place = Place(1),
        |_, _, call| call.to = address(3),
        |_, _, call| call.value = 1.into(),
        |_, _, call| call.data = [0].into(),
    ];
    for edit in edits {
        assert_refused(clear_cancellation(&cancelled, empty(edit), &locked), "not an empty");
    }
    let faithful = || empty(|_, _, _| {});
    assert_refused(clear_cancellation(&cancelled, faithful(), &Policy::default()), "not linked");
    assert_refused(scene.clear(&cancelled, 0, Some(scene.decoded(0, 0)), NOW), "not due");

    let signature = Signature::Transaction { id: "b".into(), bytes: vec![2] };
    let cleared = clear_cancellation(&cancelled, faithful(), &locked).unwrap();
    let signed = cleared.signed(vec![signature], 0, NOW).unwrap().into_change().record;
    assert_eq!(Vec::from_iter(signed.legs()[0].to_send().iter().map(|one| &one.id)), ["b"]);
    let (sped_up, landed) =
        (asked(&sent, Intervention::SpeedUp), seen(&cancelled, 0, mined(2, false)));
    for record in [&sent, &sped_up, &signed, &landed] {
        assert_refused(clear_cancellation(record, faithful(), &locked), "nobody asked");
    }
}

#[test]
fn the_owners_word_lifts_the_fee_cap_for_one_version_and_nothing_else() {
    let mut scene = Scene::hosted(1);
    let sped_up = asked(&scene.sign(&scene.record(), 0, "a"), Intervention::SpeedUp);
    let dear = |scene: &Scene, place| {
        let mut decoded = scene.decoded(0, place);
        let Decoded::Evm { most_fee, .. } = &mut decoded else { unreachable!() };
        *most_fee = (FEE_CAP * 9).into();
        Some(decoded)
    };
    assert_refused(scene.clear(&sped_up, 0, dear(&scene, 0), NOW), "cleared");
    assert_refused(scene.clear(&sped_up, 0, dear(&scene, 1), NOW), "would not replace");
    let raised = scene.sign(&sped_up, 0, "b");
    assert_refused(scene.clear(&raised, 0, dear(&scene, 0), NOW), "over the cap");
    scene.policy.grants.clear();
    assert_refused(scene.clear(&sped_up, 0, dear(&scene, 0), NOW), "no longer has the grant");
}

#[test]
fn no_fee_is_raised_past_the_actions_deadline() {
    let plan = edited(hosted_plan(1), |_, call| call.expires_at = Some(NOW + 60));
    let scene = Scene::new(plan, swap(100, 200), granted(json!({})));
    let sent = scene.sign(&scene.record(), 0, "a");
    assert_refused(scene.clear(&sent, 0, Some(scene.decoded(0, 0)), NOW + 59), "cleared");
    assert_refused(scene.clear(&sent, 0, Some(scene.decoded(0, 0)), NOW + 60), "expired at");
}

#[test]
fn nothing_is_cleared_that_is_held_queued_ended_or_the_key_holders() {
    let two_chains = edited(hosted_plan(2), |step, call| call.chain_id = step as u64 + 1);
    let queued = Scene::new(
        two_chains,
        swap(100, 200),
        granted(json!({ "chains": [1, 2], "budgets": [
        { "chain": 1, "asset": address(1), "perCommit": "999" },
        { "chain": 1, "asset": "native", "perCommit": "99" }, { "chain": 2, "asset": "native", "perCommit": "99" },
    ] })),
    );
    for scene in [Scene::held(hosted_plan(1)), Scene::manual(1), queued] {
        let record = scene.records().pop().unwrap();
        let step = record.steps().start;
        assert_refused(scene.clear(&record, step, Some(scene.decoded(step, 0)), NOW), "not due");
    }
    let scene = Scene::hosted(1);
    let expired = scene.record().transition().observe(vec![], LATE).finish().record;
    assert_refused(scene.clear(&expired, 0, Some(scene.decoded(0, 0)), NOW), "not due");
}

#[test]
fn the_policy_is_asked_about_the_fresh_simulation() {
    let scene = Scene::hosted(1);
    let record = scene.record();
    let fresh = scene.fresh(&record, 0..1, &scene.evidence()).unwrap();
    let small = json!([{ "chain": 1, "asset": "native", "perCommit": "999" }, { "chain": 1, "asset": address(1), "perCommit": "99" }]);
    for (policy, words) in [
        (Policy::default(), "not linked"),
        (Mode::Denied.into(), "\"denied\""),
        (Mode::Manual.into(), "no longer auto"),
        (Mode::Auto.into(), "no longer has the grant"),
        (Policy { chains: Some(vec![]), ..granted(json!({})) }, "not linked on"),
        (granted(json!({ "expiresAt": NOW })), "expired"),
        (granted(json!({ "recipients": [] })), "not among its recipients"),
        (granted(json!({ "budgets": small })), "budgets[1].perCommit"),
    ] {
        assert_refused(clear(&fresh, Some(scene.decoded(0, 0)), &policy, NOW), words);
    }
    let cheaper = scene.fresh(&record, 0..1, &with_fees(&scene.build.plan, swap(99, 200))).unwrap();
    let policy = granted(json!({ "budgets": small }));
    assert_refused(clear(&cheaper, Some(scene.decoded(0, 0)), &policy, NOW), "cleared");
}

#[test]
fn a_venue_gets_the_builds_own_messages_all_at_once_and_only_once() {
    let scene = Scene::venue();
    let record = scene.record();
    let cleared = || scene.clear(&record, 0, None, NOW).unwrap();
    let expected = ["Hi; you", "Hi all"].map(|message| {
        let hash = alloy_primitives::eip191_hash_message(message);
        Signable::Message(Payload::EvmPersonal { message: message.into() }, Some(hash))
    });
    assert_eq!(cleared().signables(), expected);
    assert_refused(scene.clear(&record, 1, None, NOW), "not due");

    let signatures = ["0x01", "0x02"].map(|signature| Signature::Message(signature.into()));
    assert!(cleared().signed(signatures[..1].into(), 0, NOW).is_err());
    let Change { record, events } =
        cleared().signed(signatures.into(), 0, NOW).unwrap().into_change();
    assert_eq!(events, [Event::Signed(None), Event::Signed(None), Event::Ended(None)]);
    assert_eq!(
        (record.artifacts(), record.action().result),
        (vec!["0x01".into(), "0x02".into()], None::<ActionResult>)
    );
    assert_refused(scene.clear(&record, 0, None, NOW), "not due");
}

#[test]
fn a_signer_that_answers_something_else_is_not_recorded() {
    let scene = Scene::hosted(1);
    let record = scene.record();
    let cleared = scene.clear(&record, 0, Some(scene.decoded(0, 0)), NOW).unwrap();
    assert!(cleared.signed(vec![Signature::Message("0x".into())], 0, NOW).is_err());
}

fn compiled(instructions: Vec<SvmInstruction>) -> Decoded {
    let (blockhash, without_blockhash) = ("hash".into(), b"blank".into());
    Decoded::Svm {
        payer: PAYER,
        instructions,
        blockhash,
        without_blockhash,
        most_fee: FEE_CAP.into(),
    }
}

#[test]
fn solana_instructions_are_cleared_only_as_staged_with_nothing_added_but_compute_settings() {
    use crate::fixtures::svm::{instruction, scene};
    let scene = scene(vec![instruction(1, transfer(1)), instruction(2, transfer(2))], None);
    let record = scene.record();
    let call =
        |program_id| SvmInstruction { program_id, accounts: vec![], data_base64: Base64(vec![2]) };
    let changed = |edit: fn(&mut Vec<SvmAccount>)| {
        let mut second = transfer(2);
        edit(&mut second.accounts);
        vec![transfer(1), second]
    };
    for (instructions, words) in [
        (vec![transfer(1), transfer(2), call(crate::svm::COMPUTE_BUDGET)], "cleared"),
        (
            changed(|accounts| (accounts[0].is_signer, accounts[0].is_writable) = (true, true)),
            "cleared",
        ),
        (vec![transfer(1), transfer(2), call(PAYEE)], "not the Build's"),
        (vec![transfer(1), transfer(2), transfer(2)], "not the Build's"),
        (vec![transfer(2), transfer(1)], "not the Build's"),
        (vec![transfer(1)], "not the Build's"),
        (changed(|accounts| accounts[1].pubkey = PAYER), "not the Build's"),
        (changed(|accounts| accounts[1].is_signer = true), "not the Build's"),
        (changed(|accounts| accounts[2].is_writable = true), "not the Build's"),
    ] {
        assert_refused(scene.clear(&record, 0, Some(compiled(instructions)), NOW), words);
    }
    for (other_payer, fee, words) in
        [(PAYEE, FEE_CAP, "not the Build's"), (PAYER, FEE_CAP + 1, "over the cap")]
    {
        let mut decoded = compiled(vec![transfer(1), transfer(2)]);
        let Decoded::Svm { payer, most_fee, .. } = &mut decoded else { unreachable!() };
        (*payer, *most_fee) = (other_payer, fee.into());
        assert_refused(scene.clear(&record, 0, Some(decoded), NOW), words);
    }

    let cleared =
        scene.clear(&record, 0, Some(compiled(vec![transfer(1), transfer(2)])), NOW).unwrap();
    let signature = Signature::Transaction { id: "a".into(), bytes: vec![1] };
    let sent = cleared.signed(vec![signature], 0, NOW).unwrap().into_change().record;
    let LegCall::Svm(shown) = &sent.legs()[0].call else { unreachable!() };
    assert_eq!((&shown.unsigned_transaction_base64.0[..], shown.calls().count()), (UNSIGNED, 2));
    // It has no place, so a second version could land beside the first.
    assert_refused(
        scene.clear(&sent, 0, Some(compiled(vec![transfer(1), transfer(2)])), NOW),
        "not due",
    );
}

#[test]
fn a_complete_solana_transaction_is_cleared_only_byte_for_byte() {
    use crate::fixtures::svm::{scene, transaction};
    for (bytes, is_preserved, calls, fee, words) in [
        (&b"blank"[..], false, transfer(1), FEE_CAP, "cleared"),
        (UNSIGNED, true, transfer(1), FEE_CAP, "cleared"),
        (b"blank", false, transfer(1), FEE_CAP + 1, "over the cap"),
        (b"blank", true, transfer(1), FEE_CAP, "not the Build's"),
        (b"other", false, transfer(1), FEE_CAP, "not the Build's"),
        // Its lookup table gives other addresses now.
        (b"blank", false, transfer(2), FEE_CAP, "not the Build's"),
    ] {
        let mut transaction = transaction(vec![transfer(1)]);
        (transaction.unsigned_transaction_base64.0, transaction.preserve_blockhash) =
            (bytes.into(), is_preserved);
        let scene = scene(vec![SvmAction::Transaction { id: 1, transaction }], None);
        let (record, mut evidence) = (scene.record(), scene.evidence());
        evidence.report.steps[0].fees[0].amount = fee.into();
        let fresh = scene.fresh(&record, 0..1, &evidence).unwrap();
        assert_refused(clear(&fresh, Some(compiled(vec![calls])), &scene.policy, NOW), words);
    }
}
