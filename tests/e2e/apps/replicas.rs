//! Routes on three servers that share one PostgreSQL.

use super::{continuations::*, *};

#[test]
fn a_route_begun_on_one_replica_goes_on_once_on_another() {
    let (node, (listener, address, table)) = (Anvil::start(), heard_relay());
    let chain = evm_chain(node.chain_id, &[&node.url]);
    let home = Home::configured(&format!("{chain}confirmations = 1\n{table}"));
    let _database = home.on_postgres();
    let mut evm = Evm::serve_from(node, home);
    let action = pending(&evm, &evm.api, json!({ "report_to": address }));
    evm.server.kill();

    let others = evm.server.home.replicas();
    let balancer = Balancer::before(&others[0], &others[1..]);
    evm.api = balancer.for_client(&evm.api);
    let hash = evm.complete(&action)["outcome"]["legs"][0]["transactionId"].take();
    drop(accept(&listener));

    let ended = continuation(&evm.api, &action);
    assert_eq!((&ended["status"], &ended["result"]["hash"]), (&json!("completed"), &hash));
    assert!(listener.accept().is_err(), "the tool ran on both");
}
