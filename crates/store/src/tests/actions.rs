use futures::FutureExt;
use lockgate_core::{
    Chain, Family, Hindrance, Result,
    action::{ActionRecord, Baseline, Offer, Seen, Sighting},
    attest::{AttestationKey, Keyring},
    build::{Origin, Plan, Staged},
    evidence::{Evidence, MeasuredStep, Measurement, step_number},
    family::SimulationJob,
    limits,
    policy::Mode,
    stages::{Authorised, Examiner, Verified},
};
use serde_json::{from_value, json};

use super::*;
use crate::{ActionFilter, IdempotencyKey, NewCommit, PageRequest, Recording, StoredAction};

pub const MILLIS: Millis = NOW.millis();

struct Shows(Evidence);

#[async_trait::async_trait]
impl Examiner for Shows {
    async fn examine(&self, _: SimulationJob<'_>) -> Result<Evidence, Hindrance> {
        Ok(self.0.clone())
    }
}

/// A payment on each of two chains, which makes two Actions.
pub fn authorised(caller: &Caller) -> Authorised {
    named(caller, address(1), None)
}

pub fn named(caller: &Caller, wallet: Address, reference: Option<&str>) -> Authorised {
    let payment = |chain_id| {
        from_value(json!({
            "chain_id": chain_id, "from": wallet, "to": address(9), "data": "0x", "value": "1",
            "label": "pay", "kind": "call", "broadcaster": "wallet",
        }))
    };
    let step = |index: usize| {
        let report = json!({
            "step": step_number(index), "chainId": index + 1, "success": true, "targets": [], "fees": [],
        });
        MeasuredStep::new(from_value(report).unwrap())
    };
    let staged = Staged { actions: [1, 2].map(|id| payment(id).unwrap()).into(), notes: vec![] };
    let origin = Origin { app: "default".into(), skills: vec![], operations: vec![] };
    let plan = Plan::new(staged, caller.account.clone(), wallet, origin, 50, NOW);
    let plan = Plan { references: from_value(json!({ "reference": reference })).unwrap(), ..plan };
    let measurement =
        Measurement { chains: vec![], batches: vec![], steps: vec![step(0), step(1)] };
    let evidence = Evidence::assemble(&plan, measurement);
    let keyring = Keyring::from(AttestationKey::generate());
    let build = json!(keyring.attest(plan, Some(evidence.clone())).unwrap());
    let reviewed = Verified::new(&keyring, build, caller, Family::Evm).unwrap().reviewed(NOW);
    let fresh = reviewed.unwrap().recheck(&Shows(evidence), NOW).now_or_never().unwrap();
    fresh.unwrap().authorise(&Mode::Manual.into(), caller, NOW).unwrap()
}

pub fn key(authorised: &Authorised, key: &str) -> IdempotencyKey {
    let build = authorised.build();
    let (account, fingerprint) = (build.plan.owner.clone(), build.digest.to_string());
    IdempotencyKey { account, route: "commit".into(), key: key.into(), fingerprint }
}

pub async fn record(store: &Store, authorised: &Authorised, name: &str) -> Result<bool> {
    let plan = &authorised.build().plan;
    let action = |group: (std::ops::Range<usize>, _)| {
        let calls = vec![from_value(json!({ "evm": plan.actions[group.0.start] })).unwrap()];
        let baseline = (group.0.start == 0).then_some(Baseline { block: 1, ..Baseline::default() });
        ActionRecord::new(
            authorised,
            group,
            Offer { calls, baseline, seconds: limits::ACTION_SECONDS },
            NOW,
        )
    };
    let actions: Vec<_> = plan.step_groups().into_iter().map(action).collect();
    let key = &key(authorised, name);
    let (account, token) = (plan.owner.clone(), authorised.proposer().token.clone());
    let caller = &Caller {
        secret_hash: String::new(),
        account,
        token,
        lineage: Default::default(),
        scopes: [].into(),
        apps: None,
        wallets: None,
        expires_at: None,
        turn: None,
    };
    let recording = store.record_commit(
        NewCommit {
            authorised,
            caller,
            key,
            actions,
            repeats: Default::default(),
            admission: None,
        },
        MILLIS,
    );
    Ok(matches!(recording.await?, Recording::Recorded { .. }))
}

impl World {
    pub async fn commit(&self) -> Vec<StoredAction> {
        let build = authorised(&self.owner);
        let digest = &build.build().digest;
        assert_eq!(record(&self.store, &build, digest).await, Ok(true));
        self.store.actions_of(&self.owner, digest).await.unwrap()
    }

    async fn page(&self, caller: &Caller, cursor: Option<String>) -> (Vec<String>, Option<String>) {
        let request = PageRequest::new(cursor, Some(3)).unwrap();
        let page = self.store.actions(caller, ActionFilter::default(), request).await.unwrap();
        (ids(&page.items), page.next_cursor)
    }
}

pub async fn lease_all(store: &Store, now: Millis) -> Vec<StoredAction> {
    let mut leased = vec![];
    for (share, _) in store.earliest_due().await.unwrap() {
        leased.extend(store.lease_due((&share, 99), &[], now).await.unwrap());
    }
    leased
}

pub fn ids(actions: &[StoredAction]) -> Vec<String> {
    actions.iter().map(|stored| stored.record.id().to_string()).collect()
}

/// The record with these fields of its stored form put otherwise.
pub fn edited(record: &ActionRecord, fields: serde_json::Value) -> ActionRecord {
    let mut stored = json!(record);
    stored.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    from_value(stored).unwrap()
}

/// The wallet has sent it as `id`, whether or not it was queued.
pub fn sent(stored: &StoredAction, id: &str) -> ActionRecord {
    let mut leg = stored.record.legs()[0].clone();
    leg.sightings.push(Sighting { seen: Seen::Pending, ..Sighting::unseen(0, id.into()) });
    edited(&stored.record, json!({ "legs": [leg] }))
}

async fn processes_that_race_record_a_build_once(world: World) {
    let stores = [world.store.clone(), world.second_process().await];
    let build = authorised(&world.owner);
    let names: Vec<_> = (0..20).map(|number| format!("key {number}")).collect();
    let attempts = names.iter().zip(stores.iter().cycle());
    let won =
        futures::future::try_join_all(attempts.map(|(name, store)| record(store, &build, name)));
    let won = won.await.unwrap();

    assert_eq!(won.iter().filter(|won| **won).count(), 1);
    assert_eq!(world.page(&world.owner, None).await.0.len(), 2);
    assert_eq!(
        &world
            .store
            .stored_build::<lockgate_core::build::Build>(&build.build().digest)
            .await
            .unwrap(),
        build.build()
    );
    for (name, won) in names.iter().zip(won) {
        assert_eq!(world.store.key_use(&key(&build, name)).await.unwrap().is_some(), won);
    }
}

async fn a_commit_that_meets_a_used_key_or_a_changed_wallet_leaves_nothing(world: World) {
    let World { home: _home, store, owner } = world;
    let (first, second) = (authorised(&owner), authorised(&owner));
    assert_eq!(record(&store, &first, "used").await, Ok(true));
    assert_eq!(record(&store, &second, "used").await, Ok(false));
    assert_eq!(store.use_key(&key(&second, "used"), NOW).await.unwrap(), first.build().digest.0);

    store.link_wallet(&owner.account, address(1), Some(Mode::Denied), NOW).await.unwrap();
    // Linking again, with no mode, must not unlock it.
    store.link_wallet(&owner.account, address(1), None, NOW).await.unwrap();
    assert_eq!(record(&store, &second, "new").await.unwrap_err().code, Code::PolicyDenied);
    store.unlink_wallet((&owner).into(), address(1), NOW).await.unwrap();
    assert_eq!(record(&store, &second, "new").await.unwrap_err().code, Code::PolicyDenied);

    store.link_wallet(&owner.account, address(1), None, NOW).await.unwrap();
    assert_eq!(record(&store, &second, "new").await, Ok(true));
}

async fn a_change_needs_the_latest_version_and_transactions_of_its_own(world: World) {
    let (ours, theirs) = (world.commit().await, world.commit().await);
    let saves = async |stored, id| {
        let sent = sent(stored, id);
        let saved = world.store.replace_action(stored, sent.transition(), None, MILLIS);
        saved.await.unwrap().is_some()
    };
    assert!(saves(&ours[0], "0xaa").await);
    assert!(!saves(&ours[0], "0xbb").await, "its version is stale");
    assert!(!saves(&theirs[0], "0xaa").await, "the transaction is claimed");
    assert!(saves(&theirs[0], "0xbb").await, "neither refusal left a trace");
    assert_eq!(theirs[1].record.chain(), Chain::Evm(2));
    assert!(saves(&theirs[1], "0xaa").await, "ids are per chain");
}

async fn the_end_of_an_action_makes_the_next_due_and_a_lease_outlives_no_crash(world: World) {
    let (store, actions) = (&world.store, world.commit().await);
    let due = Vec::from_iter(store.earliest_due().await.unwrap().into_iter().map(|(_, due)| due));
    assert_eq!(due, [MILLIS + ms(limits::ACTION_SECONDS * 1000)]);

    let ended = edited(&actions[0].record, json!({ "state": "completed" }));
    store.replace_action(&actions[0], ended.transition(), None, MILLIS).await.unwrap().unwrap();
    // A follower that read the queued Action earlier must not put it back to sleep.
    store.rest(&actions[1], MILLIS).await.unwrap();

    let (other, lease_end) =
        (world.second_process().await, MILLIS + ms(limits::LEASE_SECONDS * 1000));
    assert_eq!(ids(&lease_all(store, MILLIS).await), ids(&actions[1..]));
    assert!(lease_all(&other, lease_end - ms(1)).await.is_empty());
    assert_eq!(ids(&lease_all(&other, lease_end + ms(30_000)).await), ids(&actions[1..]));
}

async fn pages_hold_steady_under_new_commits_and_show_only_what_the_token_sees(world: World) {
    let mut newest_first = ids(&[world.commit().await, world.commit().await].concat());
    newest_first.reverse();

    let (first, cursor) = world.page(&world.owner, None).await;
    let digest = world.commit().await.remove(0).record.digest().clone();
    let (second, end) = world.page(&world.owner, cursor).await;
    assert_eq!(([first, second].concat(), end), (newest_first.clone(), None));

    for other in [
        Caller { wallets: Some([address(2)].into()), ..world.owner.clone() },
        Caller { apps: Some([].into()), ..world.owner.clone() },
        new_owner(&world.store, "stranger").await,
    ] {
        assert_eq!(world.page(&other, None).await, (vec![], None));
        let filter = ActionFilter { wallet: Some(address(1)), ..Default::default() };
        let page = world.store.actions(&other, filter, PageRequest::new(None, None).unwrap());
        assert!(page.await.unwrap().items.is_empty());
        assert!(world.store.actions_of(&other, &digest).await.unwrap().is_empty());
        assert!(world.store.action(&other, &newest_first[0]).await.unwrap().is_none());
    }
}

async fn a_policy_change_makes_what_waits_for_the_signer_due(world: World) {
    let World { store, owner, .. } = &world;
    let stored = world.commit().await.remove(0);
    let simulation = &json!(stored.record.execution())["wallet_sends"]["simulation"];
    let execution =
        json!({ "hosted": { "authority": { "by": "owner" }, "simulation": simulation } });
    let hosted = edited(&stored.record, json!({ "execution": execution }));
    store.replace_action(&stored, hosted.transition(), None, MILLIS).await.unwrap().unwrap();
    let leased = lease_all(store, MILLIS).await.remove(0);
    store.link_wallet(&owner.account, address(2), None, NOW).await.unwrap();
    assert!(lease_all(store, MILLIS).await.is_empty());

    store.set_policy(owner, address(1), Mode::ClientAuto.into(), NOW).await.unwrap();
    // The follower that holds the lease saw the old policy.
    store.retry_later(&leased, MILLIS).await.unwrap();
    assert_eq!(ids(&lease_all(store, MILLIS).await), ids(&[stored]));
}

on_both_stores!(
    processes_that_race_record_a_build_once,
    a_commit_that_meets_a_used_key_or_a_changed_wallet_leaves_nothing,
    a_change_needs_the_latest_version_and_transactions_of_its_own,
    the_end_of_an_action_makes_the_next_due_and_a_lease_outlives_no_crash,
    pages_hold_steady_under_new_commits_and_show_only_what_the_token_sees,
    a_policy_change_makes_what_waits_for_the_signer_due,
);
