//! Requests and contracts that would exhaust the server get a refusal, and it goes on serving.

use crate::harness::*;

const MIB: usize = 1 << 20;

#[test]
fn a_body_may_hold_one_mebibyte() {
    let evm = Evm::dev();
    let body = batch(&[payment(1)]).to_string();
    let padded = |size: usize| format!("{body}{}", " ".repeat(size - body.len()));

    evm.api.post_text(&evm.api.route("stage"), padded(MIB)).ok();
    for route in ["stage", "simulate", "build", "commit"] {
        evm.api.post_text(&evm.api.route(route), padded(MIB + 1)).refused("too_large");
    }
}

#[test]
fn calldata_leaves_room_for_the_rest_of_a_transaction_of_128_kibibytes() {
    let evm = Evm::dev();
    let call = |bytes| batch(&[Call { data: vec![0; bytes].into(), ..payment(1) }]);

    evm.api.stage(&call(130_560)).ok();
    assert_past_limit(&evm.api.stage(&call(130_561)), "130560");
}

#[test]
fn a_batch_may_hold_64_actions() {
    let evm = Evm::dev();
    let payments: Vec<_> = (1..=65).map(payment).collect();

    assert_past_limit(&evm.api.build(&batch(&payments)), "64");
    let action = evm.commit(&payments[..64]);
    assert_eq!(action["request"]["transactions"].items().len(), 64);
}

#[test]
fn nesting_past_64_levels_is_refused_wherever_it_hides() {
    let evm = Evm::dev();
    let nested = |depth: usize| format!("{}{}", "[".repeat(depth), "]".repeat(depth));

    for depth in [65, 100_000] {
        for (route, field) in [("stage", "actions"), ("commit", "build")] {
            let body = format!("{{\"{field}\":{}}}", nested(depth));
            assert_past_limit(&evm.api.post_text(&evm.api.route(route), body), "64");
        }
    }
    let tuples = format!("f({}uint8{})", "(".repeat(50_000), ")".repeat(50_000));
    let arrays = format!("f(uint8{})", "[]".repeat(50_000));
    for (signature, argument) in
        [("f(uint8[])", nested(100_000)), (&tuples, nested(1)), (&arrays, nested(1))]
    {
        let data = json!({ "encode": { "signature": signature, "args": [argument] } });
        assert_past_limit(
            &evm.api.stage(&batch(&[payment(1)]).with("/actions/0/data", data)),
            "data",
        );
    }
    assert_passed(&evm.build(&[payment(1)]));
}

#[track_caller]
fn assert_past_limit(reply: &Reply, named: &str) {
    assert!(reply.is_refusal("too_large") || reply.is_refusal("invalid_request"), "{reply:?}");
    assert!(reply.body["error"]["message"].text().contains(named), "{}", reply.body);
}

/// Failed evidence, or a permanent refusal: never a pass, and nothing that a client would retry.
#[track_caller]
fn assert_bounded_refusal(reply: &Reply) {
    if reply.status == 200 {
        assert_failed(&reply.body);
    } else {
        assert!([413, 422].contains(&reply.status), "{reply:?}");
    }
}

/// Deploys `Exhausting`, and waits until Lockgate sees it.
fn exhausting(evm: &Evm) -> Address {
    let contract = evm.node.deploy(compiled("Exhausting"), &[]);
    evm.node.transact(&call!(contract, "layChain(uint256)", 500));
    assert_passed(&evm.build(&[call!(contract, "readSlots(uint256)", 3)]));
    contract
}

#[test]
fn an_endless_loop_runs_out_of_gas() {
    let evm = Evm::dev();
    let spin = call!(exhausting(&evm), "loopForever()");

    let build = evm.build(std::slice::from_ref(&spin));
    assert_failed(&build);
    assert!(mentions(&build["report"]["steps"][0]["revert"], "gas"), "{build:#}");
    assert_bounded_refusal(&evm.api.build(&batch(&vec![spin; 64])));
    assert_passed(&evm.build(&[payment(1)]));
}

#[test]
fn reading_100_000_slots_is_refused_without_fetching_them_all() {
    for hidden in ["nothing", "debug_"] {
        let (evm, proxy) = Evm::proxied();
        proxy.hide(hidden);
        let greedy = call!(exhausting(&evm), "readSlots(uint256)", 100_000);
        proxy.take_traffic();

        assert_bounded_refusal(&evm.api.build(&batch(&[greedy])));
        let traffic = proxy.take_traffic();
        assert!(traffic.calls.values().sum::<usize>() < 20_000, "{traffic:?}");
        assert_passed(&evm.build(&[payment(1)]));
    }
}

#[test]
fn slots_that_can_only_be_fetched_one_by_one_are_never_taken_as_zero() {
    let (evm, proxy) = Evm::proxied();
    proxy.hide("debug_");
    let chase = call!(exhausting(&evm), "followChain()");
    proxy.take_traffic();

    let reply = evm.api.build(&batch(std::slice::from_ref(&chase)));
    assert!(proxy.take_traffic().round_trips < 500);
    if reply.body["simulation"]["status"] == "passed" {
        let receipt = evm.node.receipt(evm.wallet.send(&evm.node, &chase));
        assert_eq!(reply.body["simulation"]["gas"]["units"].amount(), receipt["gasUsed"].amount());
    } else {
        assert_bounded_refusal(&reply);
    }
}
