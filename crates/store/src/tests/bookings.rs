use lockgate_core::{Millis, action::ActionRecord, period::Period, spending::Booked};
use serde_json::{Value, json};

use super::{actions::edited, *};
use crate::{BookingFilter, Gaps, Source, StoredAction, migrations};

/// The record once its leg has ended like this, having cost `fee` if there is one.
fn ended(stored: &StoredAction, state: &str, fee: Option<u64>) -> ActionRecord {
    let mined = json!({ "included": { "block": 2, "is_final": true, "fee": fee } });
    let sighting =
        json!({ "leg": 0, "reported_id": stored.record.id(), "place": 0, "seen": mined });
    let mut leg = json!(stored.record.legs()[0]);
    leg["sightings"] = Value::from_iter(fee.map(|_| sighting));
    edited(&stored.record, json!({ "legs": [leg], "state": state }))
}

impl World {
    pub async fn end(&self, stored: &StoredAction, end: (&str, Option<u64>), now: Timestamp) {
        self.end_at(stored, end, now.millis()).await;
    }

    async fn end_at(&self, stored: &StoredAction, (state, fee): (&str, Option<u64>), now: Millis) {
        let stored = self.store.action(&self.owner, stored.record.id()).await.unwrap().unwrap();
        let next = ended(&stored, state, fee);
        let saved = self.store.replace_action(&stored, next.transition(), None, now);
        saved.await.unwrap().unwrap();
    }
}

async fn all(store: &Store, caller: &Caller) -> Vec<Booked> {
    store.bookings(caller, BookingFilter::default(), None, 99).await.unwrap()
}

/// The time and the fee of each.
fn brief(bookings: &[Booked]) -> Vec<(Timestamp, String)> {
    let fee = |booked: &Booked| booked.booking.items[0].fee.unwrap().to_string();
    bookings.iter().map(|booked| (booked.time, fee(booked))).collect()
}

async fn a_booking_follows_each_correction_and_keeps_its_time_otherwise(world: World) {
    let action = &world.commit().await[0];
    for (second, end, expected) in [
        (1, ("submitted", Some(7)), None),
        (2, ("failed", Some(7)), Some((2, "7"))),
        (3, ("submitted", None), Some((2, "7"))),
        (4, ("failed", Some(7)), Some((2, "7"))),
        (5, ("completed", Some(9)), Some((5, "9"))),
        (6, ("failed", None), None),
    ] {
        world.end(action, end, NOW + second).await;
        let expected = Vec::from_iter(expected.map(|(time, fee)| (NOW + time, fee.to_owned())));
        assert_eq!(brief(&all(&world.store, &world.owner).await), expected, "at {second}");
    }
}

async fn a_period_and_a_start_bound_the_bookings_in_either_order(world: World) {
    for second in 0..5 {
        world.end(&world.commit().await[0], ("completed", Some(second)), NOW + second).await;
    }
    let every = all(&world.store, &world.owner).await;
    let period = Period { from: Some(NOW + 1), until: Some(NOW + 4) };
    for (is_newest_first, start, expected) in [
        (false, None, vec![1, 2, 3]),
        (false, Some(0), vec![1, 2, 3]),
        (false, Some(2), vec![2, 3]),
        (true, Some(4), vec![3, 2, 1]),
        (true, Some(2), vec![2, 1]),
    ] {
        let filter = BookingFilter { period, wallet: Some(address(1)), is_newest_first };
        let start = start.map(|index: usize| every[index].position.as_str());
        let found = world.store.bookings(&world.owner, filter, start, 9).await.unwrap();
        assert_eq!(
            found,
            Vec::from_iter(expected.into_iter().map(|index: usize| every[index].clone()))
        );
    }
    assert_eq!(all(&world.store, &new_owner(&world.store, "other").await).await, []);
}

async fn bookings_of_one_second_are_in_the_order_in_which_they_ended(world: World) {
    let moments = [0, 1, 9, 10, 99, 100, 500, 999];
    for moment in moments {
        let now = Millis(NOW.millis().0 + moment);
        world.end_at(&world.commit().await[0], ("completed", Some(moment)), now).await;
    }
    let expected = moments.map(|moment| (NOW, moment.to_string()));
    for (from, expected) in [(NOW - 1, &[][..]), (NOW, &expected), (NOW + 1, &[])] {
        let period = Period { from: Some(from), until: Some(from + 1) };
        let filter = BookingFilter { period, ..BookingFilter::default() };
        let found = world.store.bookings(&world.owner, filter, None, 99).await.unwrap();
        assert_eq!(brief(&found), expected);
    }
}

async fn bookings_outlive_their_actions_and_a_restore_says_what_it_may_lack(world: World) {
    for action in &world.commit().await {
        world.end(action, ("completed", Some(7)), NOW).await;
    }
    let before = all(&world.store, &world.owner).await;
    assert_eq!((before.len(), &before[0].proposer), (2, &world.owner.token));
    assert_eq!(world.store.prune(NOW + 9, NOW + 9).await.unwrap().builds, 1);
    assert_eq!(all(&world.store, &world.owner).await, before);
    assert_eq!(world.store.booking_gaps(&world.owner, None).await, Ok(Gaps::default()));

    let (file, home) = (world.home.path().join("backup"), Home::sqlite());
    world.store.back_up(&file, async { Ok(String::new()) }).await.unwrap();
    let (restored, backup) = (home.open().await, Source::backup(&file, home.path()).await.unwrap());
    restored.restore(&backup, NOW + 20).await.unwrap();
    assert_eq!(all(&restored, &world.owner).await, before);
    assert_eq!(
        restored.booking_gaps(&world.owner, None).await.unwrap().restored_at,
        Some(NOW + 20)
    );
}

async fn an_upgrade_books_what_had_ended_and_tells_of_what_it_cannot(world: World) {
    let [pruned, kept] = [world.commit().await, world.commit().await];
    for (actions, second) in [(&pruned, 0), (&kept, 20)] {
        for action in actions {
            world.end(action, ("completed", Some(7)), NOW + second).await;
        }
    }
    world.store.prune(NOW + 9, NOW + 9).await.unwrap();
    let approval = crate::AuditEntry::about(&kept[0].record, crate::AuditEvent::Approval, NOW);
    world.store.log_refusal(&world.owner.account, None, &approval).await.unwrap();
    let known = if world.store.is_shared() { migrations::POSTGRES } else { migrations::SQLITE };
    let version = 1 + known.iter().position(|(name, _)| *name == "spending").unwrap();
    let undo = format!(
        r#"DROP VIEW attributed_bookings; DROP TABLE bookings; DROP TABLE approvers; DROP TABLE unbooked;
           DROP TABLE booking_gaps; DROP TABLE contacts; DELETE FROM _sqlx_migrations WHERE version = {version};
           UPDATE actions SET record = '{{"format":3' WHERE position = 1"#
    );
    world.store.writer.execute(AssertSqlSafe(undo)).await.unwrap();

    let store = world.second_process().await;
    let booked = all(&store, &world.owner).await;
    assert_eq!(brief(&booked), [(NOW + 20, "7".to_owned())]);
    assert_eq!(booked[0].approver.as_ref(), Some(&world.owner.token));
    let gaps = Gaps { pruned_until: Some(NOW), damaged: 1, ..Gaps::default() };
    assert_eq!(store.booking_gaps(&world.owner, None).await, Ok(gaps));
}

on_both_stores!(
    a_booking_follows_each_correction_and_keeps_its_time_otherwise,
    a_period_and_a_start_bound_the_bookings_in_either_order,
    bookings_of_one_second_are_in_the_order_in_which_they_ended,
    bookings_outlive_their_actions_and_a_restore_says_what_it_may_lack,
    an_upgrade_books_what_had_ended_and_tells_of_what_it_cannot,
);
