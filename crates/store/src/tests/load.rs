//! Writers beside each other, bursts, and a store that is full.

use std::time::Duration;

use futures::future::join_all;
use lockgate_core::{
    attest::{AttestationKey, Keyring},
    policy::Mode,
};
use tokio::time::timeout;

use super::{
    actions::{MILLIS, authorised, ids, lease_all, record},
    *,
};
use crate::{Actor, AuditEvent};

/// Long enough for work that is free to go on to have ended.
const MOMENT: Duration = Duration::from_millis(400);

async fn count(store: &Store, sql: &'static str) -> i64 {
    sqlx::query_scalar(sql).fetch_one(&store.readers).await.unwrap()
}

async fn another_account_locks_its_wallet_in_the_midst_of_a_burst_of_commits(world: World) {
    let (store, other) = (&world.store, new_owner(&world.store, "other").await);
    let builds = Vec::from_iter((0..600).map(|_| authorised(&world.owner)));
    let burst = join_all(builds.iter().map(|build| record(store, build, &build.build().digest)));
    let lock = async {
        while count(store, "SELECT COUNT(*) FROM commits").await == 0 {}
        store.set_policy(&other, address(1), Mode::Denied.into(), NOW).await
    };
    let (recorded, locked) = tokio::join!(burst, lock);
    assert!(recorded.iter().all(|recorded| *recorded == Ok(true)) && locked.is_ok());

    let later = "SELECT COUNT(*) FROM audit
                 WHERE sequence > (SELECT sequence FROM audit WHERE entry LIKE '%mode_changed%')";
    assert!(count(store, later).await >= 600, "more than half of the burst went first");
}

async fn a_woken_action_stays_with_its_lease_and_is_due_when_that_ends(world: World) {
    let (store, first) = (&world.store, world.commit().await.remove(0));
    let id = [first.record.id().clone()];
    store.wake(&id, MILLIS).await.unwrap();
    let leased = lease_all(store, MILLIS).await.remove(0);
    store.wake(&id, MILLIS).await.unwrap();
    assert!(lease_all(store, MILLIS + ms(100)).await.is_empty());

    store.rest_until(&leased, MILLIS + ms(60_000)).await.unwrap();
    let again = lease_all(store, MILLIS + ms(100)).await;
    assert_eq!(ids(&again), ids(&[first]));
    store.rest_until(&again[0], MILLIS + ms(60_000)).await.unwrap();
    assert!(lease_all(store, MILLIS + ms(59_000)).await.is_empty());
}

on_both_stores!(
    another_account_locks_its_wallet_in_the_midst_of_a_burst_of_commits,
    a_woken_action_stays_with_its_lease_and_is_due_when_that_ends,
);

#[tokio::test]
async fn a_wallets_writer_holds_up_only_that_wallet_and_the_revocation_of_its_accounts_tokens() {
    let world = World::on(Home::postgres()).await;
    let World { store, owner, .. } = &world;
    let (replica, other) = (world.second_process().await, new_owner(store, "other").await);
    store.link_wallet(&owner.account, address(2), None, NOW).await.unwrap();
    let mut held = replica.begin(Lock::Wallet(&owner.account, address(2))).await.unwrap();

    world.commit().await;
    store.revoke_token(&other.token, NOW).await.unwrap();
    held.execute("SELECT 1").await.expect("those waited until the lock was lost");

    let same_wallet = store.link_wallet(&other.account, address(2), None, NOW);
    let mut waiting = Box::pin(async {
        tokio::select! {
            done = same_wallet => done.map(drop),
            done = store.revoke_token(&owner.token, NOW) => done.map(drop),
        }
    });
    assert!(timeout(MOMENT, &mut waiting).await.is_err());
    held.commit().await.unwrap();
    assert_eq!(waiting.await, Ok(()));
}

#[tokio::test]
async fn an_audit_entry_that_commits_after_a_later_one_is_sealed_in_its_place() {
    let world = World::on(Home::postgres()).await;
    let World { store, owner, .. } = &world;
    let mut slow = store.begin(Lock::Rows).await.unwrap();
    let event = AuditEvent::TokenRotated { token: owner.token.clone() };
    Actor::operator(&owner.account).log(&mut slow, None, event, NOW).await.unwrap();
    world.commit().await;

    let keyring = Box::new(Keyring::from(AttestationKey::from_seed(&[7; 32])));
    let mut sealing = Box::pin(store.seal_audit(async { Ok(keyring) }, NOW));
    assert!(timeout(MOMENT, &mut sealing).await.is_err());
    slow.commit().await.unwrap();
    sealing.await.unwrap();
    assert_eq!(count(store, "SELECT COUNT(*) FROM linked_audit WHERE hash IS NULL").await, 0);
}

#[tokio::test]
async fn a_store_that_has_room_for_a_word_and_not_for_a_commit_is_not_ready() {
    let world = World::on(Home::sqlite()).await;
    let store = &world.store;
    assert_eq!(store.ready().await, Ok(()));
    // SQLite takes a limit below its size for that size.
    store.writer.execute("PRAGMA max_page_count = 1").await.unwrap();
    let refusal = loop {
        let build = authorised(&world.owner);
        if let Err(refusal) = record(store, &build, &build.build().digest).await {
            break refusal;
        }
    };
    assert_eq!(refusal.code, Code::StoreUnavailable);
    for _ in 0..3 {
        let (first, second) = tokio::join!(store.ready(), store.ready());
        assert!(first.is_err() && second.is_err());
    }
    store.writer.execute("PRAGMA max_page_count = 1000000").await.unwrap();
    assert_eq!(store.ready().await, Ok(()));
}
