//! The work of a replica that is dead or frozen goes on elsewhere. That of one that is only slow does not.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::SeqCst},
};
use std::time::Duration;

use super::{scene::is_sending, *};

fn is_signing(calls: &[Value]) -> bool {
    calls.iter().any(|call| call["method"] == "eth_signTransaction")
}

/// Commits a payment on the first server, and returns once a round trip that `is_chosen` has met `fate`.
fn stuck(cluster: &Cluster, is_chosen: fn(&[Value]) -> bool, fate: Fate) -> Value {
    let has_met = Arc::new(AtomicBool::new(false));
    let noted = has_met.clone();
    cluster.proxy.meddle(move |calls| {
        noted.fetch_or(is_chosen(calls), SeqCst);
        if is_chosen(calls) { fate } else { Fate::Served }
    });
    let action = cluster.scene.agent.commit_one(&cluster.payment(1));
    eventually("the server to get that far", || has_met.load(SeqCst).then_some(()));
    action
}

/// The first server is frozen at that moment of one payment, and later killed at that moment of another.
fn is_taken_over(mut cluster: Cluster, is_chosen: fn(&[Value]) -> bool, fate: Fate) {
    cluster.scene.grant(&cluster.scene.terms(10));
    let action = stuck(&cluster, is_chosen, fate);
    cluster.scene.server.freeze();
    cluster.proxy.recover();
    let (others, [first, second, third]) = cluster.replicas();
    second.wait_for(&action, "completed");
    // The wallet moves on, so the frozen server's plans are out of date when it wakes.
    third.wait_for(&third.commit_one(&third.build(&body(&cluster)).ok()), "completed");
    cluster.scene.server.thaw();
    drop(others);
    first.wait_for(&first.commit_one(&cluster.payment(1)), "completed");
    cluster.assert_paid(3, 3);

    let action = stuck(&cluster, is_chosen, fate);
    cluster.scene.server.kill();
    cluster.proxy.recover();
    let (_others, [_, second, _]) = cluster.replicas();
    second.wait_for(&action, "completed");
    cluster.assert_paid(4, 4);
}

fn body(cluster: &Cluster) -> Value {
    cluster.scene.payment(&cluster.scene.payee, 1, None)
}

#[test]
fn a_payment_that_is_being_signed_is_taken_over_and_paid_once() {
    is_taken_over(Cluster::evm(), is_signing, Fate::ReplyLate(Duration::from_secs(1)));
}

#[test]
fn a_payment_that_is_being_sent_is_taken_over_and_paid_once_on_evm() {
    is_taken_over(Cluster::evm(), is_sending, Fate::RequestLost);
}

#[test]
fn a_payment_that_is_being_sent_is_taken_over_and_paid_once_on_solana() {
    is_taken_over(Cluster::svm(), is_sending, Fate::RequestLost);
}

#[test]
fn a_lease_is_renewed_before_another_replica_could_take_it() {
    const LEASE: u64 = 2000;
    let cluster = Cluster::evm();
    cluster.scene.grant(&cluster.scene.terms(10));
    stuck(&cluster, is_signing, Fate::ReplyLate(Duration::from_secs(3600)));
    let lease = || -> (u64, u64) {
        let row = cluster.database.query("SELECT version, due_at FROM actions");
        let (version, due_at) = row.trim().split_once('|').unwrap();
        (version.parse().unwrap(), due_at.parse().unwrap())
    };
    // Taking it again once it has ended would move it by a whole lease or more.
    let mut last = lease();
    eventually("an early renewal", || {
        let (version, due_at) = lease();
        assert_eq!(version, last.0, "the signer timed out first");
        let moved = due_at - std::mem::replace(&mut last.1, due_at);
        (1..LEASE).contains(&moved).then_some(())
    });
}

#[test]
fn a_replica_that_is_frozen_inside_a_database_transaction_holds_up_no_wallet_for_long() {
    let cluster = Cluster::evm();
    let (scene, (_others, [first, second, _])) = (&cluster.scene, cluster.replicas());
    scene.grant(&scene.terms(10));
    let builds = [cluster.payment(1), cluster.payment(2)];
    let sessions = |which: &str| {
        let count = format!("SELECT COUNT(*) FROM pg_stat_activity WHERE {which}");
        eventually(which, || (cluster.database.query(&count).trim() != "0").then_some(()));
    };
    std::thread::scope(|scope| {
        // The commit takes the wallet's lock, and then waits for this one.
        let wait = "DO $$ BEGIN PERFORM pg_sleep(60); EXCEPTION WHEN query_canceled THEN END $$";
        let blocker = format!("BEGIN; LOCK TABLE commits IN SHARE MODE; {wait}; COMMIT");
        let database = &cluster.database;
        scope.spawn(move || database.query(&blocker));
        sessions("wait_event = 'PgSleep'");
        let frozen = scope.spawn(|| first.commit(&builds[0]));
        sessions("wait_event = 'relation'");
        scene.server.freeze();
        let wake =
            "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'PgSleep'";
        cluster.database.query(wake);

        let committed = eventually("a commit on another replica", || {
            Some(second.commit(&builds[1])).filter(|reply| !reply.is_refusal("store_unavailable"))
        });
        second.wait_for(&actions_of(&committed.ok())[0], "completed");
        cluster.assert_paid(2, 1);
        scene.server.thaw();
        // It has lost its transaction, and writes the commit anew.
        scene.lands(frozen.join().unwrap());
    });
    scene.lands(first.commit(&builds[0]));
    cluster.assert_paid(3, 2);
}
