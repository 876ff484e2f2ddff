//! The gate is handed batches and floors that are not the reviewed ones.

use super::*;
use crate::{
    Asset, drift,
    evidence::{Carriage, Evidence},
    svm::Floor,
};

fn with_batch(scene: Scene, kind: Carrier, floors: Vec<Floor>) -> Scene {
    let (plan, mut evidence): (_, Evidence) = (scene.build.plan.clone(), scene.evidence());
    let carriage = Carriage { kind, key: plan.wallet, payer: Some(plan.wallet) };
    let bounds = drift::bounds(plan.wallet, &[], &[Asset::Native], 0);
    let batch = Batch::new(carriage, evidence.report.steps[0].chain, &plan.all_steps(), bounds);
    evidence.report.batches = vec![Batch { floors, ..batch }];
    Scene { build: keyring().attest(plan, Some(evidence)).unwrap(), ..scene }
}

fn faithful(scene: &Scene) -> DecodedBatch {
    let batch = scene.evidence().report.batches.remove(0);
    DecodedBatch {
        carrier: batch.carriage.kind,
        chain_id: 1,
        account: WALLET,
        place: Place(0),
        calls: batch.calls(&scene.build.plan).unwrap(),
        delegate: None,
        gas: 21_000.into(),
        most_fee: FEE_CAP.into(),
    }
}

#[test]
fn a_batch_is_cleared_only_whole_with_its_assertions() {
    let scene = with_batch(Scene::hosted(2), Carrier::Eip7702, vec![]);
    let record = scene.record();
    let edits: [fn(&mut DecodedBatch); 10] = [
        |batch| batch.carrier = Carrier::SafeModule,
        |batch| batch.chain_id = 2,
        |batch| batch.account = address(3),
        |batch| batch.delegate = Some(address(3)),
        |batch| batch.gas = 21_001.into(),
        |batch| drop(batch.calls.pop()),
        |batch| drop(batch.calls.remove(1)),
        |batch| batch.calls.swap(2, 3),
        |batch| batch.calls.push(batch.calls[1].clone()),
        |batch| batch.calls[3].data = batch.calls[0].data.clone(),
    ];
    let clear = |decoded| scene.clear(&record, 0, Some(decoded), NOW);
    for edit in edits {
        let mut batch = faithful(&scene);
        edit(&mut batch);
        assert_refused(clear(Decoded::EvmBatch(batch)), "not the Build's");
    }
    assert_refused(clear(scene.decoded(0, 0)), "not the Build's");
    let costly = DecodedBatch { most_fee: (FEE_CAP * 9).into(), ..faithful(&scene) };
    assert_refused(clear(Decoded::EvmBatch(costly)), "over the cap");
    assert_refused(clear(Decoded::EvmBatch(faithful(&scene))), "cleared");
}

#[test]
fn a_proposal_is_not_signed_under_a_grant() {
    let scene = with_batch(Scene::hosted(1), Carrier::Safe, vec![]);
    let decoded = Decoded::EvmBatch(faithful(&scene));
    assert_refused(scene.clear(&scene.record(), 0, Some(decoded), NOW), "not due");
}

#[test]
fn a_solana_transaction_is_cleared_only_if_it_ends_with_its_floors() {
    use crate::fixtures::svm::{instruction, scene};
    let floor = |amount: u64| Floor { account: PAYER, amount: amount.into(), token: None };
    let scene = scene(vec![instruction(1, transfer(1))], None);
    let scene = with_batch(scene, Carrier::PlainKey, vec![floor(9)]);
    let [own, floored, lower] =
        [vec![transfer(1)], floor(9).instructions(PAYER), floor(8).instructions(PAYER)];
    for (parts, words) in [
        ([&own[..], &floored], "cleared"),
        ([&own, &[]], "not the Build's"),
        ([&own, &lower], "not the Build's"),
        ([&floored, &own], "not the Build's"),
    ] {
        assert_refused(scene.clear(&scene.record(), 0, Some(compiled(parts.concat())), NOW), words);
    }
}
