use lockgate_core::{action::ActionState, policy::Mode};

use super::{
    actions::{MILLIS, authorised, record},
    *,
};
use crate::{Actor, AuditEvent, Backlog, Delivery, Subscription, Topic};

const URL: &str = "https://pay.example";
const LATER: Millis = Millis(MILLIS.0 + 1_000_000);

fn webhook(name: &str) -> Subscription {
    Subscription { webhook: name.into(), topics: vec![Topic::Action], ..Subscription::default() }
}

/// The world's store, with these webhooks and the events of one commit, which has two Actions.
async fn committed(world: &World, webhooks: Vec<Subscription>) -> Store {
    let store = world.store.clone().with_subscriptions(webhooks);
    assert_eq!(record(&store, &authorised(&world.owner), "first").await, Ok(true));
    store
}

async fn lease(store: &Store, webhook: &str, now: Millis) -> Vec<Delivery> {
    let mut leased =
        store.outbox(URL).lease_deliveries(webhook, 9, now, now + ms(100)).await.unwrap();
    leased.sort_by_key(|delivery| delivery.id.clone());
    leased
}

async fn only_a_revision_that_is_saved_makes_an_event_and_only_for_those_who_hear_of_it(
    world: World,
) {
    let webhooks = vec![
        webhook("all"),
        Subscription { states: vec![ActionState::Failed], ..webhook("failed") },
        Subscription { accounts: vec!["shop".into()], ..webhook("by-name") },
        Subscription { accounts: vec![world.owner.account.to_string()], ..webhook("by-id") },
        Subscription { accounts: vec!["other".into()], ..webhook("other") },
    ];
    let (store, build) =
        (world.store.clone().with_subscriptions(webhooks), authorised(&world.owner));
    assert_eq!(record(&store, &build, "first").await, Ok(true));
    assert_eq!(record(&store, &build, "again").await, Ok(false));

    let stored = store.actions_of(&world.owner, &build.build().digest).await.unwrap().remove(0);
    let failed = stored.record.transition().abandon("a reason".into(), NOW);
    let unrevised = store.replace_action(&stored, stored.record.transition(), None, MILLIS).await;
    assert!(store.replace_action(&stored, failed.clone(), None, MILLIS).await.unwrap().is_none());
    store
        .replace_action(&unrevised.unwrap().unwrap(), failed, None, MILLIS)
        .await
        .unwrap()
        .unwrap();

    for (name, events) in [("all", 3), ("failed", 1), ("by-name", 3), ("by-id", 3), ("other", 0)] {
        assert_eq!(lease(&store, name, MILLIS).await.len(), events, "{name}");
    }
}

async fn a_lease_passes_on_when_it_ends_and_its_last_holder_cannot_undo_the_next(world: World) {
    let (store, other) =
        (committed(&world, vec![webhook("app")]).await, world.second_process().await);
    let lapsed = lease(&store, "app", MILLIS).await;
    assert!(lease(&other, "app", MILLIS + ms(99)).await.is_empty());
    let taken = lease(&other, "app", MILLIS + ms(100)).await;
    assert_eq!((taken.len(), &taken[0].id, taken[0].attempt), (2, &lapsed[0].id, 2));

    let attempted = [(taken[0].clone(), Some(LATER)), (taken[1].clone(), None)];
    other.outbox(URL).settle_deliveries(&attempted).await.unwrap();
    store.outbox(URL).settle_deliveries(&[(lapsed[0].clone(), Some(MILLIS))]).await.unwrap();
    assert!(lease(&store, "app", LATER - ms(1)).await.is_empty());
    let retried = lease(&store, "app", LATER).await;
    assert_eq!(
        (retried.len(), &retried[0].id, &retried[0].body),
        (1, &lapsed[0].id, &lapsed[0].body)
    );
}

async fn events_are_given_up_by_backlog_and_by_age_even_when_their_webhook_is_gone(world: World) {
    let store = committed(&world, vec![webhook("kept"), webhook("gone")]).await;
    let store = store.with_subscriptions(vec![webhook("kept")]);
    let give_up = async |oldest, others| {
        let backlog = Backlog { refusals: 0, others };
        Vec::from_iter(store.outbox(URL).give_up_deliveries(oldest, backlog).await.unwrap())
    };

    assert_eq!(give_up(MILLIS, 2).await, []);
    assert_eq!(give_up(MILLIS, 1).await, [("kept".into(), 1)]);
    let newest = lease(&store, "kept", MILLIS).await.remove(0);
    assert!(newest.body.contains(r#""queued":true"#), "{}", newest.body);
    assert_eq!(give_up(MILLIS + ms(1), 1).await, [("gone".into(), 2), ("kept".into(), 1)]);
    assert!(lease(&store, "kept", LATER).await.is_empty());
}

async fn the_actions_that_a_restore_stops_are_told_of(world: World) {
    world.commit().await;
    let store = world.store.clone().with_subscriptions(vec![webhook("app")]);
    store.mark_restored(NOW).await.unwrap();
    let events = lease(&store, "app", MILLIS).await;
    assert_eq!(events.iter().filter(|event| event.body.contains("action.failed")).count(), 2);
}

async fn a_flood_of_refusals_neither_delays_nor_pushes_out_another_event(world: World) {
    let topics = vec![Topic::Action, Topic::Refusal];
    let store =
        world.store.clone().with_subscriptions(vec![Subscription { topics, ..webhook("app") }]);
    let event = AuditEvent::Refusal {
        code: Code::PolicyDenied,
        rule: None,
        message: "no".into(),
        grant: None,
        summary: None,
        needs: None,
    };
    let entry = Actor::from(&world.owner).entry(None, event, NOW - 1);
    let flood = async || {
        let refusals = (0..20).map(|_| store.log_refusal(&world.owner.account, None, &entry));
        futures::future::try_join_all(refusals).await.unwrap()
    };
    flood().await;
    assert_eq!(record(&store, &authorised(&world.owner), "first").await, Ok(true));
    flood().await;

    let (outbox, backlog) = (store.outbox(URL), Backlog { refusals: 12, others: 2 });
    let lost = outbox.give_up_deliveries(Millis(0), backlog).await.unwrap();
    assert_eq!(Vec::from_iter(lost), [("app/refusals".into(), 28)]);
    let leased = lease(&store, "app", MILLIS).await;
    let of_actions = leased.iter().filter(|event| event.body.contains("action.pending"));
    assert_eq!((leased.len(), of_actions.count()), (9, 2));
    let arrived = Vec::from_iter(leased.into_iter().map(|event| (event, None)));
    outbox.settle_deliveries(&arrived).await.unwrap();
    assert_eq!(lease(&store, "app", LATER).await.len(), 5);
}

async fn a_lock_makes_an_event_only_if_it_is_saved(world: World) {
    let topics = vec![Topic::Wallet];
    let store =
        world.store.clone().with_subscriptions(vec![Subscription { topics, ..webhook("app") }]);
    let set = |mode| store.set_policy(&world.owner, address(1), Mode::into(mode), NOW);
    world.jam("auto", false).await;
    set(Mode::Auto).await.unwrap_err();
    set(Mode::Denied).await.unwrap();
    let events = lease(&store, "app", MILLIS).await;
    assert!(events.len() == 1 && events[0].body.contains("wallet.locked"), "{events:?}");
}

on_both_stores!(
    a_flood_of_refusals_neither_delays_nor_pushes_out_another_event,
    a_lock_makes_an_event_only_if_it_is_saved,
    the_actions_that_a_restore_stops_are_told_of,
    only_a_revision_that_is_saved_makes_an_event_and_only_for_those_who_hear_of_it,
    a_lease_passes_on_when_it_ends_and_its_last_holder_cannot_undo_the_next,
    events_are_given_up_by_backlog_and_by_age_even_when_their_webhook_is_gone,
);
