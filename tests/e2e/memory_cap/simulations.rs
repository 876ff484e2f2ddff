//! What a small request can make a contract do.

use super::*;

#[test]
fn of_gas_fetches_calls_balances_and_logs() {
    let server = Capped::start();
    let contract = server.node.deploy(compiled("Exhausting"), &[]);
    server.node.transact(&call!(contract, "layChain(uint256)", 100));
    let build = |calls: &[Call]| server.evm.build(&batch(calls));
    eventually("the contract to be seen", || {
        (simulated_block(&build(&[payment(1)]).ok(), 31337) == server.node.head()).then_some(())
    });
    // Memory is the quickest way to burn gas: about 11 million here.
    let burn = call!(contract, "logZeros(uint256,uint256)", 1, 1_000_000);

    for (calls, cause) in [
        (vec![burn.clone(); 13], "more than 120000000 gas"),
        (vec![burn; 64], "more than 120000000 gas"),
        (vec![call!(contract, "callOut(uint256)", 20_001)], "more than 20000 calls"),
        (vec![call!(contract, "callOut(uint256)", 60_000); 64], "more than 20000 calls"),
        (vec![call!(contract, "claimTransfers(uint160)", 4_200)], "8192"),
    ] {
        println!("{cause}");
        server.node_calls();
        let error = build(&calls).refused("too_large");
        assert!(error["details"]["field"] == "actions" && mentions(&error, cause), "{error}");
        let asked = server.node_calls();
        assert!(asked.iter().map(|(_, count)| count).sum::<usize>() < 100, "{asked:?}");
    }

    let talkative = build(&[call!(contract, "logZeros(uint256,uint256)", 1000, 1000)]).ok();
    let listed = talkative["simulation"]["logs"].items().len();
    assert!(
        (1..=192).contains(&listed) && findings(&talkative).contains(&"logs_truncated"),
        "{listed}"
    );

    server.proxies[0].hide("debug_");
    let error = build(&[call!(contract, "followChain()")]).refused("too_large");
    assert!(mentions(&error, "more than 64 times"), "{error}");
    server.assert_still_serves();
}
