//! Remembered tokens and wallets, against changes by another process.

use std::sync::Arc;

use lockgate_core::{Family, Result, policy::Mode};
use tokio::sync::{Notify, oneshot};

use super::{
    actions::{authorised, record},
    *,
};
use crate::{
    PageRequest,
    batch::{Batcher, Job, Link},
    memo::{ENTRIES, Memo},
};

async fn a_revocation_by_another_process_holds_from_the_next_read(world: World) {
    let (World { store, owner, .. }, other) = (&world, world.second_process().await);
    let access = Access::unconfined([Scope::AgentRead]);
    let child =
        store.credentials().issue_token(owner, (None, access), NOW + 9, NOW).await.unwrap().token;
    store.credentials().authenticate(&child, NOW).await.unwrap();

    other.revoke_token(&owner.token, NOW).await.unwrap();
    assert_eq!(
        store.credentials().authenticate(&child, NOW).await.unwrap_err().code,
        Code::Unauthorized
    );
}

async fn a_link_a_lock_and_an_unlink_by_another_process_hold_from_the_next_read(world: World) {
    let (World { store, owner, .. }, other) = (&world, world.second_process().await);
    let confined = &Caller { wallets: Some([address(2)].into()), ..owner.clone() };
    let modes = async |caller| {
        let request = PageRequest::new(None, Some(2)).unwrap();
        let page = store.visible_wallets(caller, Some(Family::Evm), request).await.unwrap();
        page.items.iter().map(|wallet| wallet.mode).collect::<Vec<_>>()
    };
    let expect = async |mode: Option<Mode>| {
        assert_eq!(store.wallet_mode(&owner.account, address(2)).await, Ok(mode));
        assert_eq!(modes(owner).await, Vec::from_iter([Mode::Manual].into_iter().chain(mode)));
        assert_eq!(modes(confined).await, Vec::from_iter(mode));
    };

    expect(None).await;
    other.link_wallet(&owner.account, address(2), None, NOW).await.unwrap();
    expect(Some(Mode::Manual)).await;
    other.link_wallet(&owner.account, address(2), Some(Mode::Denied), NOW).await.unwrap();
    expect(Some(Mode::Denied)).await;
    other.unlink_wallet(owner.into(), address(2), NOW).await.unwrap();
    expect(None).await;
}

async fn an_answer_outlasts_commits_but_not_a_full_memo_or_a_closed_store(world: World) {
    let World { store, owner, home: _home } = world;
    let memo = Memo::new(&store.access_version);
    let get = |key: usize, stored: &'static str| memo.get(key, async move { Ok(stored) });

    assert_eq!(get(0, "first").await, Ok("first"));
    assert_eq!(record(&store, &authorised(&owner), "key").await, Ok(true));
    assert_eq!(get(0, "second").await, Ok("first"));

    futures::future::try_join_all((1..=ENTRIES).map(|key| get(key, "other"))).await.unwrap();
    assert_eq!(get(0, "third").await, Ok("third"));

    store.close().await;
    assert_eq!(get(0, "fourth").await.unwrap_err().code, Code::StoreUnavailable);
}

/// Says when its batch has begun, holds it up, and answers with the batch's size.
struct Held {
    begun: Arc<Notify>,
    release: tokio::sync::Mutex<Option<oneshot::Receiver<()>>>,
}

impl Job for Held {
    type Answer = usize;

    async fn run_all(_: &mut Link, jobs: &[Self]) -> Result<Vec<usize>> {
        jobs[0].begun.notify_one();
        if let Some(release) = jobs[0].release.lock().await.take() {
            release.await.unwrap();
        }
        Ok(vec![jobs.len(); jobs.len()])
    }
}

async fn a_request_never_joins_a_batch_that_has_begun_and_outlives_the_one_that_began_its_own(
    world: World,
) {
    let (batcher, begun) = (Batcher::new(&world.store.readers), Arc::new(Notify::new()));
    let ask = |release| {
        batcher.run(Held { begun: Arc::clone(&begun), release: tokio::sync::Mutex::new(release) })
    };
    let (release, released) = oneshot::channel();

    let late = async {
        begun.notified().await;
        assert!(futures::poll!(Box::pin(ask(None))).is_pending(), "this one is given up");
        tokio::join!(ask(None), async { release.send(()).unwrap() }).0
    };
    assert_eq!(tokio::join!(ask(Some(released)), late), (Ok(1), Ok(2)));
}

on_both_stores!(
    a_revocation_by_another_process_holds_from_the_next_read,
    a_link_a_lock_and_an_unlink_by_another_process_hold_from_the_next_read,
    an_answer_outlasts_commits_but_not_a_full_memo_or_a_closed_store,
    a_request_never_joins_a_batch_that_has_begun_and_outlives_the_one_that_began_its_own,
);
