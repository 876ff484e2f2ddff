//! Races and faults at moments that a real node cannot be made to hit, on a real store.

mod hosted;
mod load;
mod skew;
mod stand_in;
mod waits;

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use lockgate_core::{
    Caller, Clock, Code, Family, Millis, Result, Scope, Whole,
    action::{Action, ActionState, Funds},
    attest::{AttestationKey, Keyring},
    limits,
    policy::Mode,
};
use lockgate_store::{Access, Prompt, Store};
use lockgate_test_postgres::Postgres;
use parking_lot::Mutex;
use serde_json::{Value, from_value, json};
use stand_in::{Faults, Ledger, StandIn};
use tempfile::TempDir;
use tokio::{sync::Barrier, task::JoinHandle};

use crate::{CommitAnswer, KeySource, Lifetimes, Pipeline, Wait};

const WALLET: &str = "0x1111111111111111111111111111111111111111";
const DAY: u64 = 24 * 60 * 60;

type Keys = Arc<Mutex<Arc<Keyring>>>;

#[async_trait::async_trait]
impl KeySource for Keys {
    async fn current(&self) -> Result<Arc<Keyring>> {
        Ok(Arc::clone(&self.lock()))
    }
}

/// What the processes of a test share.
struct Home {
    directory: TempDir,
    postgres: Option<Postgres>,
    /// In milliseconds. It stands still until a test winds it.
    time: Arc<AtomicU64>,
    ledger: Arc<Mutex<Ledger>>,
}

impl Home {
    fn new(postgres: Option<Postgres>) -> Arc<Self> {
        let time = Arc::new(Clock::system().now().millis().0.into());
        Arc::new(Self {
            directory: TempDir::new().unwrap(),
            postgres,
            time,
            ledger: Arc::default(),
        })
    }

    async fn open(&self, seconds_ahead: i64) -> Store {
        let (time, url) = (Arc::clone(&self.time), self.postgres.as_ref().map(Postgres::url));
        let clock = Clock::new(move || {
            Millis(time.load(Relaxed).saturating_add_signed(seconds_ahead * 1000))
        });
        Store::open(self.directory.path(), url.as_deref(), clock).await.unwrap()
    }
}

/// One server process. Its follower runs only once a test starts it.
struct Process {
    home: Arc<Home>,
    chain: Arc<StandIn>,
    keys: Keys,
    pipeline: Arc<Pipeline>,
    caller: Caller,
}

/// What the follower would do by now.
async fn do_due_work(pipeline: Arc<Pipeline>) {
    loop {
        let (store, now) = (&pipeline.store, pipeline.clock().millis());
        let shares = store.earliest_due().await.unwrap();
        let Some((share, _)) = shares.iter().find(|(_, due)| *due <= now) else { return };
        for due in store.lease_due((share, 1), &[], now).await.unwrap() {
            Arc::clone(&pipeline).attend(due, Arc::new(stand_in::NoRoutes)).await;
        }
    }
}

impl Process {
    async fn first() -> Self {
        Self::at(Home::new(None)).await
    }

    async fn at(home: Arc<Home>) -> Self {
        let store = home.open(0).await;
        let now = store.clock().now();
        let account = store.create_account("shop", now).await.unwrap().id;
        store.link_wallet(&account, WALLET.parse().unwrap(), None, now).await.unwrap();
        let issued = store.create_token(&account, Access::unconfined(Scope::ALL).into(), now).await;
        let caller = store.credentials().authenticate(&issued.unwrap().token, now).await.unwrap();
        Self::on(home, store, caller)
    }

    async fn another(&self) -> Self {
        self.skewed(0).await
    }

    async fn skewed(&self, seconds_ahead: i64) -> Self {
        Self::on(Arc::clone(&self.home), self.home.open(seconds_ahead).await, self.caller.clone())
    }

    fn on(home: Arc<Home>, store: Store, caller: Caller) -> Self {
        let keys = Keys::new(Mutex::new(Arc::new(AttestationKey::from_seed(&[7; 32]).into())));
        let chain = Arc::new(StandIn { ledger: Arc::clone(&home.ledger), ..StandIn::default() });
        let lifetimes = Lifetimes { build_seconds: 300, action_seconds: 900 };
        let pipeline = Pipeline::new(
            store,
            Box::new(Arc::clone(&keys)),
            vec![chain.clone()],
            vec![chain.clone()],
            Default::default(),
            Default::default(),
            lifetimes,
        );
        Self { home, chain, keys, pipeline, caller }
    }

    fn set(&self, faults: Faults) {
        *self.chain.faults.lock() = faults;
    }

    fn wind(&self, seconds: u64) {
        self.home.time.fetch_add(seconds * 1000, Relaxed);
    }

    /// Lets this much time go by, with the follower at work.
    async fn pass(&self, seconds: u64) {
        let end = self.pipeline.now() + seconds;
        loop {
            do_due_work(Arc::clone(&self.pipeline)).await;
            let (now, shares) =
                (self.pipeline.now(), self.pipeline.store.earliest_due().await.unwrap());
            let due = shares.into_iter().map(|(_, due)| due).min();
            if now == end {
                return;
            }
            self.wind(due.map_or(end, Millis::timestamp).clamp(now + 1, end).0 - now.0);
        }
    }

    async fn read(&self, action: &Action) -> Action {
        self.pipeline.action(&self.caller, &action.id, Wait::default()).await.unwrap()
    }

    async fn told(&self, action: &Action) -> (ActionState, Option<Funds>) {
        let Action { state, outcome, .. } = self.read(action).await;
        (state, outcome.and_then(|outcome| outcome.funds))
    }

    fn follow(&self) {
        tokio::spawn(Arc::clone(&self.pipeline).follow(Arc::new(stand_in::NoRoutes)));
    }

    async fn build(&self, chains: &[u64]) -> Value {
        let body = json!({ "chains": chains });
        json!(self.pipeline.build(&self.caller, Family::Evm, body).await.unwrap())
    }

    fn commit(&self, build: &Value) -> JoinHandle<Result<CommitAnswer>> {
        let (pipeline, caller, build) = (self.pipeline.clone(), self.caller.clone(), build.clone());
        let key = lockgate_core::random_id("key");
        tokio::spawn(async move {
            pipeline.commit(&caller, Family::Evm, &key, build, Default::default()).await
        })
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
    assert_eq!(quick.commit(&build).await.unwrap().unwrap_err().code, Code::SimulationDrift);
    stall.wait().await;

    assert_eq!(late.await.unwrap().unwrap_err().code, Code::SimulationDrift);
    let digest = &build["digest"].as_str().unwrap().into();
    assert!(slow.pipeline.store.actions_of(&slow.caller, digest).await.unwrap().is_empty());
    // Whoever simulates again after the refusal means it.
    let again = slow.pipeline.simulate(&slow.caller, Family::Evm, build).await.unwrap();
    assert_eq!(slow.commit(&json!(again)).await.unwrap().unwrap().actions.len(), 1);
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
    let turn = process.pipeline.commit_lines.wait(&build["digest"].as_str().unwrap().into()).await;
    process.set(Faults { is_down: true, ..Faults::default() });
    drop(turn);
    assert_eq!(process.commit(&build).await.unwrap().unwrap().requests.len(), 1);
}

#[tokio::test]
async fn another_process_releases_the_next_action_after_a_crash() {
    let crashed = Process::first().await;
    let actions = crashed.actions(&[1, 2]).await;
    assert_eq!(crashed.report(&actions[0], "a").await.unwrap().state, ActionState::Completed);
    crashed.pipeline.store.close().await;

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
        let (store, wallet) = (&process.pipeline.store, actions[0].wallet);
        store
            .link_wallet(&process.caller.account, wallet, Some(mode), process.pipeline.now())
            .await
            .unwrap();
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
    process.wind(1);
    process.follow();
    // The loser of a race to save looks again a little later.
    tokio::select! { _ = process.next(&first) => {} _ = process.next(&second) => {} }
    process.pass(5).await;

    let mut ended = [process.next(&first).await, process.next(&second).await];
    ended.sort_by_key(|action| action.state != ActionState::Completed);
    assert_eq!(ended[0].state, ActionState::Completed);
    assert!(reason(&ended[1]).contains("another Action"));

    let third = process.actions(&[1]).await.remove(0);
    process.set(Faults { is_down: true, ..Faults::default() });
    assert_eq!(process.report(&third, "a").await.unwrap_err().code, Code::ResultMismatch);
}
