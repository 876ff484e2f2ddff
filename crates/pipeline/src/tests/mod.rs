//! Races and faults at moments that a real node cannot be made to hit, on a real store.

mod stand_in;

use std::sync::Arc;

use lockgate_core::{
    Caller, Code, Family, Result, Scope,
    action::{Action, ActionState},
    attest::{AttestationKey, Keyring},
    policy::Mode,
};
use lockgate_store::{Access, Store};
use serde_json::{Value, from_value, json};
use stand_in::{Faults, StandIn};
use tempfile::TempDir;
use tokio::{sync::Barrier, task::JoinHandle};

use crate::{Committed, KeySource, Lifetimes, Pipeline, Wait, clock};

const WALLET: &str = "0x1111111111111111111111111111111111111111";

#[async_trait::async_trait]
impl KeySource for Arc<Keyring> {
    async fn current(&self) -> lockgate_core::Result<Arc<Keyring>> {
        Ok(Arc::clone(self))
    }
}

/// One server process. Its follower runs only once a test starts it.
struct Process {
    home: Arc<TempDir>,
    chain: Arc<StandIn>,
    pipeline: Arc<Pipeline>,
    caller: Caller,
}

impl Process {
    async fn first() -> Self {
        let home = TempDir::new().unwrap();
        let (store, now) = (Store::open(home.path(), None).await.unwrap(), clock::now());
        let account = store.create_account("shop", now).await.unwrap().id;
        store.link_wallet(&account, WALLET.parse().unwrap(), None, now).await.unwrap();
        let issued = store.create_token(&account, Access::unconfined(Scope::ALL), None, now).await;
        Self::on(Arc::new(home), store.authenticate(&issued.unwrap().token, now).await.unwrap())
            .await
    }

    async fn another(&self) -> Self {
        Self::on(Arc::clone(&self.home), self.caller.clone()).await
    }

    async fn on(home: Arc<TempDir>, caller: Caller) -> Self {
        let store = Store::open(home.path(), None).await.unwrap();
        let keys = Arc::new(Keyring::from(AttestationKey::from_seed(&[7; 32])));
        let chain = Arc::new(StandIn::default());
        let lifetimes = Lifetimes { build_seconds: 300, action_seconds: 900 };
        let pipeline = Pipeline::new(
            store,
            Box::new(keys),
            vec![chain.clone()],
            vec![],
            Default::default(),
            lifetimes,
        );
        Self { home, chain, pipeline, caller }
    }

    fn set(&self, faults: Faults) {
        *self.chain.0.lock() = faults;
    }

    fn follow(&self) {
        tokio::spawn(Arc::clone(&self.pipeline).follow(Arc::new(stand_in::NoRoutes)));
    }

    async fn build(&self, chains: &[u64]) -> Value {
        let body = json!({ "chains": chains });
        json!(self.pipeline.build(&self.caller, Family::Evm, body).await.unwrap())
    }

    fn commit(&self, build: &Value) -> JoinHandle<Result<Committed>> {
        let (pipeline, caller, build) = (self.pipeline.clone(), self.caller.clone(), build.clone());
        let key = lockgate_core::random_id("key");
        tokio::spawn(async move { pipeline.commit(&caller, Family::Evm, &key, build).await })
    }

    async fn actions(&self, chains: &[u64]) -> Vec<Action> {
        self.commit(&self.build(chains).await).await.unwrap().unwrap().actions
    }

    async fn report(&self, action: &Action, id: &str) -> Result<Action> {
        let legs = json!([{ "id": "leg_1", "status": "submitted", "transactionId": id }]);
        let body = json!({ "revision": action.revision, "result": { "status": "submitted", "legs": legs } });
        self.pipeline.resolve(&self.caller, &action.id, id, from_value(body).unwrap()).await
    }

    async fn next(&self, action: &Action) -> Action {
        let wait = Wait { millis: 30_000, past_revision: Some(action.revision) };
        self.pipeline.action(&self.caller, &action.id, wait).await.unwrap()
    }
}

fn reason(action: &Action) -> &str {
    assert_eq!(action.state, ActionState::Failed);
    action.outcome.as_ref().unwrap().reason.as_ref().unwrap()
}

#[tokio::test]
async fn a_commit_that_fails_after_another_process_won_returns_the_winners_actions() {
    let loser = Process::first().await;
    let winner = loser.another().await;
    for faults in [
        Faults { is_down: true, ..Faults::default() },
        Faults { reverts: true, ..Faults::default() },
        Faults { takes_more: true, ..Faults::default() },
        Faults::default(),
    ] {
        let (build, stall) = (winner.build(&[1]).await, Arc::new(Barrier::new(2)));
        loser.set(Faults { stall: Some(Arc::clone(&stall)), ..faults });
        let late = loser.commit(&build);
        stall.wait().await;
        let won = winner.commit(&build).await.unwrap().unwrap();
        stall.wait().await;
        assert_eq!(late.await.unwrap().unwrap().actions, won.actions);
    }
}

#[tokio::test]
async fn a_commit_that_is_under_way_is_not_recorded_once_another_process_has_refused_its_build() {
    let slow = Process::first().await;
    let quick = slow.another().await;
    let (build, stall) = (slow.build(&[1]).await, Arc::new(Barrier::new(2)));
    slow.set(Faults { stall: Some(Arc::clone(&stall)), ..Faults::default() });
    quick.set(Faults { takes_more: true, ..Faults::default() });
    let late = slow.commit(&build);
    stall.wait().await;
    // Times are in milliseconds.
    tokio::time::sleep(std::time::Duration::from_millis(2)).await;
    assert_eq!(quick.commit(&build).await.unwrap().unwrap_err().code, Code::SimulationDrift);
    stall.wait().await;

    assert_eq!(late.await.unwrap().unwrap_err().code, Code::RateLimited);
    let digest = build["digest"].as_str().unwrap();
    assert!(slow.pipeline.store().actions_of(&slow.caller, digest).await.unwrap().is_empty());
    // Whoever asks after the refusal means it.
    assert_eq!(slow.commit(&build).await.unwrap().unwrap().actions.len(), 1);
}

#[tokio::test]
async fn a_commit_goes_on_when_its_caller_hangs_up() {
    let process = Process::first().await;
    let (build, stall) = (process.build(&[1]).await, Arc::new(Barrier::new(2)));
    process.set(Faults { stall: Some(Arc::clone(&stall)), ..Faults::default() });
    let request = process.commit(&build);
    stall.wait().await;
    request.abort();
    assert!(request.await.is_err());
    stall.wait().await;

    // Once the first commit has ended, the node goes down, so only a record can answer the second.
    let turn = process.pipeline.commit_turns.wait(build["digest"].as_str().unwrap()).await;
    process.set(Faults { is_down: true, ..Faults::default() });
    drop(turn);
    assert_eq!(process.commit(&build).await.unwrap().unwrap().requests.len(), 1);
}

#[tokio::test]
async fn another_process_releases_the_next_action_after_a_crash() {
    let crashed = Process::first().await;
    let actions = crashed.actions(&[1, 2]).await;
    assert_eq!(crashed.report(&actions[0], "a").await.unwrap().state, ActionState::Completed);
    crashed.pipeline.store().close().await;

    let heir = crashed.another().await;
    heir.follow();
    let released = heir.next(&actions[1]).await;
    assert_eq!((actions[1].queued, released.queued), (true, false));
    assert_eq!(heir.report(&released, "b").await.unwrap().state, ActionState::Completed);
}

#[tokio::test]
async fn a_queued_action_that_now_fails_drifts_or_has_another_mode_is_skipped_with_the_rest() {
    for (faults, mode, cause) in [
        (Faults { reverts: true, ..Faults::default() }, Mode::Manual, "no longer passes"),
        (Faults { takes_more: true, ..Faults::default() }, Mode::Manual, "the chain has changed"),
        (Faults::default(), Mode::Auto, "auto"),
    ] {
        let process = Process::first().await;
        let actions = process.actions(&[1, 2, 3]).await;
        process.set(faults);
        let (store, wallet) = (process.pipeline.store(), actions[0].wallet);
        store.link_wallet(&process.caller.account, wallet, Some(mode), 0).await.unwrap();
        process.follow();
        process.report(&actions[0], "a").await.unwrap();

        assert!(reason(&process.next(&actions[1]).await).contains(cause));
        assert!(reason(&process.next(&actions[2]).await).contains("ended as failed"));
    }
}

#[tokio::test]
async fn one_unseen_transaction_reported_for_two_actions_completes_one() {
    let process = Process::first().await;
    process.set(Faults { mines_nothing: true, ..Faults::default() });
    let first = process.report(&process.actions(&[1]).await[0], "a").await.unwrap();
    let second = process.report(&process.actions(&[1]).await[0], "a").await.unwrap();
    process.set(Faults::default());
    process.follow();

    let mut ended = [process.next(&first).await, process.next(&second).await];
    ended.sort_by_key(|action| action.state != ActionState::Completed);
    assert_eq!(ended[0].state, ActionState::Completed);
    assert!(reason(&ended[1]).contains("another Action"));

    let third = process.actions(&[1]).await.remove(0);
    process.set(Faults { is_down: true, ..Faults::default() });
    assert_eq!(process.report(&third, "a").await.unwrap_err().code, Code::ResultMismatch);
}
