//! The budget and the number of people hold through races and crashes.

use super::*;

on_both_markets!(on_one_server, on_three_replicas);

fn on_one_server<M: Market>() {
    race(Scene::<M>::start(), &[]);
}

fn on_three_replicas<M: Market>() {
    let scene = Scene::<M>::on_postgres();
    let replicas = scene.server.home.replicas();
    race(scene, &replicas);
}

/// The same client, of the first server or a replica.
fn spread(api: &Api, replicas: &[Server], turn: usize) -> Api {
    replicas.get(turn % 3).map_or(api.clone(), |replica| api.at(replica))
}

fn race<M: Market>(mut scene: Scene<M>, replicas: &[Server]) {
    let grant = scene.grant_the_sentence();
    let (before, landed) = (scene.market.holdings(), scene.market.landed());
    let bodies = [Usdc, Usdt].map(|asset| scene.market.payment(asset, "120"));
    let builds = Vec::from_iter((0..10).map(|turn| scene.build(&bodies[turn % 2])));

    scene.lose_sendings();
    let actions =
        at_once(10, |turn| spread(&scene.agent, replicas, turn).commit_one(&builds[turn]));
    let (covered, over): (Vec<_>, Vec<_>) = actions.iter().partition(|one| one["held"].is_null());
    assert_eq!((covered.len(), over.len()), (4, 6));

    let [issued, session] = aliases_of(&scene.auditor);
    let one_person = [&scene.auditor, &issued, &session];
    let replies =
        at_once(6, |turn| approve(&spread(one_person[turn / 2], replicas, turn), over[0]));
    assert_eq!(replies.iter().filter(|reply| reply.status == 200).count(), 1, "{replies:#?}");

    let reserved = scene.charged(&grant);
    scene.restart();
    assert_eq!(scene.charged(&grant), reserved);
    held(scene.pay(Usdc, "21"), OVER_BUDGET);
    denied(approve(&scene.auditor, over[0]), "approvals");
    scene.proxy.recover();
    for action in covered {
        scene.complete(action);
    }
    scene.assert_still_held(over[0]);
    let spent = scene.market.lost_since(before);
    assert_dollars(scene.charged(&grant), spent, 8);

    // The first has one approval, and the second none.
    let people = [&scene.treasurer, &scene.director, &scene.auditor];
    for (action, lacking) in [(over[0], 1), (over[1], 2)] {
        let replies = at_once(6, |turn| approve(&spread(people[turn / 2], replicas, turn), action));
        let counted = replies.iter().filter(|reply| reply.status == 200).count();
        assert_eq!(counted, lacking, "{replies:#?}");
        assert_eq!(scene.complete(action)["decisions"].items().len(), 2);
    }
    let paid = scene.market.paid(Usdc) + scene.market.paid(Usdt);
    assert_eq!((paid, scene.market.landed()), (M::base_units(Usdc, "720"), landed + 6));
    assert_dollars(scene.charged(&grant), spent, 8);

    // Two people who agree to one new grant at the same time make one.
    let change = waiting(scene.treasurer.post(&scene.path("/grants"), &scene.terms("5")));
    at_once(4, |turn| approve_change(&spread(people[1 + turn % 2], replicas, turn), &change));
    assert_eq!(scene.grants().len(), 2);
}
