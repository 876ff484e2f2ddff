use serde_json::json;

use super::*;
use crate::{
    Caller,
    attest::{AttestationKey, ListedKey},
    evidence::{Effects, FindingCode},
    fixtures::*,
};

fn verified(build: &Build, caller: &Caller) -> Result<Verified> {
    Verified::new(&keyring(), json!(build), caller, Family::Evm)
}

fn code<T>(result: Result<T>) -> Option<Code> {
    result.err().map(|error| error.code)
}

#[test]
fn a_build_is_verified_only_for_its_owner_its_family_and_a_token_that_sees_it() {
    let build = Scene::manual(1).build;
    for (caller, refusal) in [
        (caller(), None),
        (Caller { account: "other".into(), ..caller() }, Some(Code::BuildInvalid)),
        (Caller { wallets: Some([address(1)].into()), ..caller() }, Some(Code::PolicyDenied)),
        (Caller { apps: Some(["other".into()].into()), ..caller() }, Some(Code::PolicyDenied)),
    ] {
        assert_eq!(code(verified(&build, &caller)), refusal);
    }
    let elsewhere = Verified::new(&keyring(), json!(build), &caller(), Family::Svm);
    assert_eq!(code(elsewhere), Some(Code::BuildInvalid));
}

#[test]
fn only_a_build_that_passed_and_is_still_live_counts_as_reviewed() {
    let build = Scene::manual(1).build;
    let (plan, end) = (build.plan.clone(), build.plan.expires_at);
    let reviewed = |build: &Build, now| code(verified(build, &caller()).unwrap().reviewed(now));
    assert_eq!([end - 1, end].map(|now| reviewed(&build, now)), [None, Some(Code::BuildExpired)]);

    let mut failed = build.evidence.unwrap();
    failed.simulation.status = SimulationStatus::Failed;
    for (evidence, refusal) in
        [(None, Code::BuildNotSimulated), (Some(failed), Code::SimulationFailed)]
    {
        assert_eq!(
            reviewed(&keyring().attest(plan.clone(), evidence).unwrap(), NOW),
            Some(refusal)
        );
    }
}

#[test]
fn two_simulations_with_the_same_evidence_have_attestations_of_their_own() {
    let Build { plan, evidence, attestation, .. } = Scene::manual(1).build;
    assert_ne!(keyring().attest(plan, evidence).unwrap().attestation, attestation);
}

#[test]
fn a_stored_build_is_loaded_only_unchanged_under_a_live_key_and_for_its_own_action() {
    let scene = Scene::hosted(2);
    let (record, stored) = (scene.record(), json!(scene.build));
    let load = |keyring: &Keyring, build: &Value, record| {
        code(Committed::load(keyring, build.clone(), record))
    };
    assert_eq!(load(&keyring(), &stored, &record), None);

    let invalid = Some(Code::BuildInvalid);
    for (pointer, value) in
        [("/actions/0/to", json!(address(3))), ("/simulation/balanceChanges", json!([]))]
    {
        let mut changed = stored.clone();
        *changed.pointer_mut(pointer).unwrap() = value;
        assert_eq!(load(&keyring(), &changed, &record), invalid, "{pointer}");
    }
    assert_eq!(load(&keyring(), &json!(Scene::hosted(2).build), &record), invalid);
    let changed = [
        ("wallet", json!(address(3))),
        ("chain", json!({ "chainId": 2 })),
        ("first_step", json!(1)),
    ]
    .map(|(term, value)| {
        let mut changed = json!(record);
        changed["terms"][term] = value;
        serde_json::from_value::<ActionRecord>(changed).unwrap()
    });
    changed.iter().for_each(|changed| assert_eq!(load(&keyring(), &stored, changed), invalid));

    let new = AttestationKey::generate();
    let after = |r#use| {
        let listed = [(&new, KeyUse::Signs), (keyring().own(), r#use)]
            .map(|(key, r#use)| ListedKey { x: key.public().clone(), r#use });
        load(&Keyring::new(new.clone(), listed.into()).unwrap(), &stored, &record)
    };
    assert_eq!(
        [KeyUse::Verifies, KeyUse::Restored].map(after),
        [None, Some(Code::IdempotencyConflict)]
    );
    assert_eq!(load(&new.into(), &stored, &record), invalid);
}

#[test]
fn a_recheck_refuses_what_fails_drifts_is_missing_or_is_past_its_deadline() {
    let scene = Scene::hosted(2);
    let (record, plan) = (scene.record(), &scene.build.plan);
    let recheck = |evidence: &Evidence| code(scene.fresh(&record, 0..2, evidence));
    let (worse, mut failed, mut short) =
        (with_fees(plan, swap(150, 200)), scene.evidence(), scene.evidence());
    failed.simulation.status = SimulationStatus::Failed;
    short.report.steps.pop();
    assert_eq!(
        [&scene.evidence(), &with_fees(plan, swap(90, 200)), &worse, &failed, &short].map(recheck),
        [
            None,
            None,
            Some(Code::SimulationDrift),
            Some(Code::SimulationFailed),
            Some(Code::Internal)
        ]
    );

    let by = |deadline| {
        let plan =
            edited(hosted_plan(2), |step, call| call.expires_at = (step == 1).then_some(deadline));
        require_before_deadline(&plan, 0..2, NOW).err().map(|error| error.code)
    };
    assert_eq!([NOW + 1, NOW].map(by), [None, Some(Code::BuildExpired)]);
}

#[test]
fn drift_on_a_node_that_has_gone_blind_is_an_outage() {
    let blind = |mut evidence: Evidence| {
        evidence.report.findings.push(FindingCode::Untraced.at(1, ""));
        evidence
    };
    let scene = Scene::manual(1);
    let (record, plan) = (scene.record(), scene.build.plan.clone());
    let worse = blind(with_fees(&plan, swap(150, 200)));
    assert_eq!(code(scene.fresh(&record, 0..1, &worse)), Some(Code::ChainUnavailable));

    let mut reverted = blind(with_fees(&plan, Effects::default()));
    (reverted.simulation.status, reverted.report.steps[0].success) =
        (SimulationStatus::Failed, false);
    assert_eq!(code(scene.fresh(&record, 0..1, &reverted)), Some(Code::SimulationFailed));

    let build = keyring().attest(plan, Some(blind(scene.evidence()))).unwrap();
    let always_blind = Scene { build, ..scene };
    let drifted = code(always_blind.fresh(&always_blind.record(), 0..1, &worse));
    assert_eq!(drifted, Some(Code::SimulationDrift));
}

#[test]
fn a_recheck_tells_the_family_what_was_reviewed_and_what_is_ahead() {
    struct Checks(Evidence);

    #[async_trait]
    impl Examiner for Checks {
        async fn examine(&self, job: SimulationJob<'_>) -> Result<Evidence, Hindrance> {
            let told = (job.reviewed, job.steps, job.ahead.len(), job.released_at);
            assert_eq!(told, (Some(&self.0), 1..2, 2, Some(1)));
            Ok(self.0.clone())
        }
    }
    let scene = Scene::hosted(2);
    let record = scene.record();
    let committed = Committed::load(&keyring(), json!(scene.build), &record).unwrap();
    ready(committed.recheck(1..2, record.legs(), &Checks(scene.evidence()), NOW)).unwrap();
}
