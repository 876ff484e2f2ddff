//! `/ready`.

use std::time::Instant;

use super::*;
use crate::harness::solana::{Surfpool, svm_cluster};

#[track_caller]
fn until_failing(api: &Api, parts: Value) {
    eventually("a failing part", || {
        let reply = api.get("/ready");
        assert!(!mentions(&reply.body, API_KEY) && !mentions(&reply.body, "127.0.0.1"));
        let is_told = reply.body["error"]["details"]["failing"] == parts;
        is_told.then(|| reply.refused("chain_unavailable"))
    });
}

#[test]
fn it_names_each_failing_chain_and_can_be_asked_about_one_part() {
    let (first, second) = (Anvil::start(), Anvil::with(&["--chain-id", "4242"]));
    let solana = Surfpool::start();
    let [to_second, to_solana] = [&second.url, &solana.url].map(|url| Proxy::to(url));
    let chains = evm_chain(31337, &[&first.url]) + &evm_chain(4242, &[&to_second.url]);
    let server = Home::configured(&(chains + &svm_cluster(&to_solana.url))).serve();
    let api = server.api("evm", "");
    let until_ready = |query: &str| {
        let ask = || Some(api.get(&format!("/ready{query}"))).filter(|reply| reply.status == 200);
        assert_eq!(eventually(query, ask).ok(), json!({ "status": "ok" }));
    };
    until_ready("?from=balancer");

    to_second.fail_after(0, Fault::RpcError);
    until_failing(&api, json!(["4242"]));
    to_solana.fail_after(0, Fault::Status(503));
    until_failing(&api, json!(["4242", "localnet"]));
    api.get("/ready?only=4242").refused("chain_unavailable");
    api.get("/ready?only=1").invalid("only");
    until_ready("?only=store");
    until_ready("?only=31337");

    to_second.recover();
    to_solana.recover();
    until_ready("");
}

#[test]
fn a_node_that_hangs_fails_it_and_leaves_the_fallback_to_be_found() {
    let node = Anvil::start();
    let proxy = Proxy::to(&node.url);
    let home = Home::configured(&evm_chain(31337, &[&proxy.url, &node.url]));
    let evm = Evm::serve_from(node, home);

    proxy.meddle(|_| Fate::RequestLate(Duration::from_secs(600)));
    // Only the deadline can fail it, since the fallback would answer in the end.
    until_failing(&evm.api, json!(["31337"]));
    eventually("the fallback", || (evm.api.get("/ready").status == 200).then_some(()));
}

#[test]
fn a_flood_of_it_asks_the_node_at_most_once_a_second() {
    let (svm, proxy) = solana::Svm::proxied();
    proxy.take_traffic();
    let began = Instant::now();
    at_once(4, |_| {
        for _ in 0..25 {
            drop(Socket::request(&svm.api, "GET /ready", ""));
            svm.api.get("/ready");
        }
    });
    let asked = proxy.take_traffic().round_trips as u64;
    assert!((1..=began.elapsed().as_secs() + 1).contains(&asked), "{asked}");
}

/// A limit on the size of its files stands in for a full disk, which only root could make.
#[cfg(target_os = "linux")]
#[test]
fn it_fails_while_the_store_cannot_write() {
    let evm = Evm::dev();
    let (api, build) = (&evm.api, evm.build(&[payment(1)]));
    let log = evm.server.home.data_dir().join("lockgate.db-wal");
    evm.server.process.limit_files(Some(log.metadata().unwrap().len()));

    let ask = || Some(api.get("/ready")).filter(|reply| reply.status != 200);
    let error = eventually("a full store", ask).refused("store_unavailable");
    assert_eq!(error["details"]["failing"], json!(["store"]));
    api.commit(&build).refused("store_unavailable");

    evm.server.process.limit_files(None);
    eventually("room", || (api.get("/ready").status == 200).then_some(()));
    api.commit_one(&build);
}
