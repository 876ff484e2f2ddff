//! Turns on three servers that share one PostgreSQL.

use lockgate_test_postgres::Postgres;

use super::{feed::Stream, *};

fn serve_on_postgres() -> (Postgres, Evm, Script) {
    let (node, model) = (Anvil::start(), Script::start());
    let home = home_with(&model, &node.url, "");
    (home.on_postgres(), serve_from(node, home), model)
}

fn asked(model: &Script, times: usize) {
    eventually("the model to be asked", || (model.requests().len() == times).then_some(()));
}

#[test]
fn a_turn_that_runs_on_one_replica_is_streamed_from_a_second_and_interrupted_on_a_third() {
    let ((_database, evm, model), payee) = (serve_on_postgres(), fresh_address());
    model.play([tools(&[transfer_of(payee, 8)]), Line::Hang]);
    let turn = Chat::new(&evm.api, "rent").ask("Pay 8");
    asked(&model, 2);

    let others = evm.server.home.replicas();
    let stream = evm.api.at(&others[0]).request(Method::GET, &format!("{START}/rent/stream"));
    let stream = Stream::open(stream).events();
    Chat::new(&evm.api.at(&others[1]), "rent").interrupt(&turn).ok();

    let balancer = Balancer::before(&evm.server, &others);
    let mut chat = Chat::new(&balancer.for_client(&evm.api), "rent");
    chat.until("interrupted");
    model.play([pay(payee, 1), say("Paid.")]);
    chat.ask("No, pay 1");
    let action = chat.awaited();
    chat.report(&action, &submitted(&evm.send(&action))).ok();
    chat.until("complete");
    assert_eq!(Vec::from_iter(stream.take(chat.events.len())), chat.events);
    assert_eq!((evm.node.balance(payee), model.requests().len()), (ether(1), 4));
}

/// The first server loses its turn while the model is about to have it commit a payment.
fn a_turn_is_taken_over(lose: fn(&mut Server), regain: fn(&mut Server)) {
    let ((_database, mut evm, model), payee) = (serve_on_postgres(), fresh_address());
    let (staging, commit) = (
        tools(&[transfer_of(payee, 1), ("evm_simulate", json!({}))]),
        tool("evm_commit_txs", json!({})),
    );
    let (release, held) = tokio::sync::watch::channel(());
    model.play([staging, Line::Held(held, Box::new(pay(payee, 8))), commit, say("Paid.")]);
    Chat::new(&evm.api, "rent").ask("Pay the rent");
    asked(&model, 2);
    lose(&mut evm.server);
    drop(release);

    let others = evm.server.home.replicas();
    let mut chat = Chat::new(&evm.api.at(&others[0]), "rent");
    let action = chat.awaited();
    regain(&mut evm.server);
    chat.api = evm.api.at(&evm.server);
    chat.report(&action, &submitted(&evm.send(&action))).ok();
    chat.until("complete");
    assert_eq!((chat.api.actions().len(), evm.node.balance(payee)), (1, ether(1)));
    assert_eq!((chat.of_type("tool_complete").len(), model.requests().len()), (3, 4));
}

#[test]
fn a_killed_replicas_turn_is_taken_over() {
    a_turn_is_taken_over(Server::kill, Server::restart);
}

#[test]
fn a_frozen_replicas_turn_is_taken_over_and_the_reply_that_it_wakes_to_pays_nothing() {
    a_turn_is_taken_over(|server| server.freeze(), |server| server.thaw());
}
