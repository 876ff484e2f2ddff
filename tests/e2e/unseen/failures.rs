//! A payee's word that a payment failed returns no budget, and half a batch is never "as simulated".

use super::*;

#[test]
fn a_payee_that_logs_a_failure_is_paid_and_charged() {
    let scene = Scene::start(Engine::Revm);
    let payee = scene.node.deploy(compiled("Denier"), &[]);
    scene.node.transact(&call!(payee, "deny()"));
    scene.grant(&scene.terms(&[]).with("/targets", [payee]));
    for call in [Call::payment(payee, ether(1)), call!(payee, "pay(uint256)", 7).paying(ether(1))] {
        scene.lands(&scene.build(&[call]));
    }
    assert_eq!(scene.left(0), ether(10) - (ether(100) - scene.node.balance(scene.me)));
    assert_eq!(scene.node.balance(payee), ether(2));
}

/// The payee is called as a Safe is, so its log counts. The block is shared, and the node can show neither a trace
/// nor the other receipts.
#[test]
fn a_failure_that_cannot_be_measured_stays_charged() {
    let scene = Scene::start(Engine::Revm);
    let (node, payee) = (&scene.node, scene.node.deploy(compiled("Denier"), &[]));
    scene.proxy.hide("debug_");
    scene.grant(&scene.terms(&[]).with("/targets", [payee]));
    let function = "execTransaction(address,uint256,bytes,uint8,uint256,uint256,uint256,address,address,bytes)";
    let as_a_safe =
        call!(payee, function, payee, 0, "0x", 0, 0, 0, 0, payee, payee, "0x").paying(ether(3));
    let body = batch(&[as_a_safe]).with("/actions/0/gas_limit", 100_000);
    let build = scene.build_body(&body);
    node.pause_mining();
    let action = scene.agent.commit_one(&build);
    eventually("the payment in the pool", || {
        (node.rpc("txpool_status", json!([]))["pending"] == "0x1").then_some(())
    });
    let price = U256::from(10_u64.pow(12));
    for call in [call!(payee, "deny()"), Call::payment(scene.me, ether(3))] {
        let sent = json!({ "from": OPERATOR, "to": call.to, "data": call.data, "value": call.value, "gasPrice": price, "gas": "0x20000" });
        node.rpc("eth_sendTransaction", json!([sent]));
    }
    scene.proxy.hide("eth_getBlockReceipts");
    node.mine(1);

    assert_eq!(scene.ended(&action)["state"], "failed");
    assert_eq!(node.balance(payee), ether(3));
    assert!(scene.left(0) < ether(7), "{}", scene.left(0));
}

#[test]
fn a_batch_that_stops_halfway_says_what_was_paid_and_what_may_still_be_taken() {
    let evm = Evm::dev();
    let (dex, payee) = (evm.uniswap(), fresh_address());
    let calls =
        [&[transfer(dex.sold, payee, ether(6))][..], &dex.approve_and_swap(ether(100), evm.me())]
            .concat();
    let action = evm.commit(&calls);
    let legs = action["request"]["transactions"].items();
    let sent = [0, 1].map(|leg| evm.wallet.send_leg(&evm.node, &legs[leg]));
    evm.api.report(&action, &submitted(&sent)).ok();
    let waiting = eventually("the two legs to be measured", || {
        Some(evm.api.refresh(&action)).filter(|action| action["outcome"]["actual"].is_object())
    });
    assert_eq!(waiting["outcome"].get("verdict"), None);

    let declined =
        json!({ "status": "submitted", "legs": [{ "id": "leg_3", "status": "rejected" }] });
    evm.api.report_on_latest(&action, &declined).ok();
    let outcome = evm.api.wait_for(&action, "failed")["outcome"].take();
    assert_eq!(outcome["verdict"], "differs");
    let ([paid], [right]) = (outcome["paid"].items(), outcome["standingRights"].items()) else {
        panic!("{outcome:#}")
    };
    assert_eq!(
        (paid["account"].address(), paid["amount"].amount()),
        (payee, evm.node.token_balance(dex.sold, payee))
    );
    assert_eq!(right["after"].amount(), evm.node.allowance(dex.sold, evm.me(), dex.router));
    assert!(
        mentions(&outcome["differences"], format!("{} may still take 100", dex.router)),
        "{outcome:#}"
    );
}
