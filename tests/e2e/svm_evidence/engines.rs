//! Which engine runs a transaction, and on which code.

use super::*;

const ED25519: Key = Key::from_str_const("Ed25519SigVerify111111111111111111111111111");

/// The precompile's check of a signature over `signed`, against the message `hello`.
fn signature_check(signed: &[u8]) -> Instruction {
    let (key, here) = (Keypair::new(), u16::MAX);
    let offsets = [48, here, 16, here, 112, 5, here].map(u16::to_le_bytes).concat();
    let (signer, signature) = (key.pubkey(), key.sign_message(signed));
    instruction(ED25519, &[], &[&[1, 0], &offsets, signer.as_ref(), signature.as_ref(), b"hello"])
}

#[test]
fn the_nodes_engine_gives_the_same_evidence() {
    let node = Surfpool::start();
    let home = Home::configured(&format!("{}engine = \"rpc\"", svm_cluster(&node.url)));
    let svm = Svm::serve_from(node, home);
    for lane in LANES {
        let (me, payee) = (svm.me(), fresh_key());
        let coin = Token::issue(&svm.node, me, 5000, None);
        let build = lane.build(
            &svm,
            &[
                native::compute_price(5000),
                coin.open(me, payee),
                coin.transfer(me, payee, 1000),
                coin.hand_over(me, fresh_key()),
            ],
        );
        svm.send_and_compare(&build);
        assert_eq!(engine(&build), "rpc");
        assert_critical(&build, "control_change");
    }

    let failed = svm.build(&[native::transfer(svm.me(), fresh_key(), 101 * SOL)]);
    assert!(failure_reason(&failed).contains("insufficient lamports"));
    let two = instruction_lane(&[&[pay_someone(&svm)], &[pay_someone(&svm)]]);
    let refusal = svm.api.build(&two).refused("unsupported_chain");
    assert!(mentions(&refusal, "one transaction at a time"), "{refusal}");
}

#[test]
fn a_precompile_goes_to_the_node_and_its_signature_is_charged() {
    let svm = Svm::serve("");

    let build = svm.build(&[signature_check(b"hello"), pay_someone(&svm)]);
    svm.send_and_compare(&build);
    assert_eq!((engine(&build), fees(&build)), ("rpc", vec![("network", 10_000)]));

    assert_failed(&svm.build(&[signature_check(b"other"), pay_someone(&svm)]));
}

#[test]
fn an_upgraded_program_is_loaded_again_and_its_failure_goes_to_no_other_engine() {
    let ((svm, proxy), program) = (Svm::proxied(), fresh_key());
    let call = [instruction(program, &[], &[])];
    svm.node.deploy(program, &exiting_with(0));
    let before = svm.build(&call);
    assert_passed(&before);

    svm.node.deploy(program, &exiting_with(0x2a));
    let after = svm.build(&call);
    assert!(failure_reason(&after).contains("0x2a"), "{}", failure_reason(&after));
    assert_eq!(engine(&after), "litesvm");
    assert!(!proxy.take_traffic().calls.contains_key("simulateTransaction"));
    svm.api.commit(&before).refused("simulation_failed");

    svm.node.deploy(program, &exiting_with(0));
    svm.send_and_compare(&svm.build(&call));
}

#[test]
fn a_program_that_does_not_exist_fails_by_name() {
    let (svm, program) = (Svm::serve(""), fresh_key());
    let build = svm.build(&[instruction(program, &[], &[])]);
    assert!(failure_reason(&build).contains(&program.to_string()), "{}", failure_reason(&build));
}

#[test]
fn commit_refuses_what_the_nodes_own_simulation_fails() {
    let (svm, proxy) = Svm::proxied();
    let build = svm.build(&[pay_someone(&svm)]);
    proxy.rewrite(|call, reply| {
        if call["method"] == "simulateTransaction" {
            reply["result"]["value"]["err"] = json!({ "AnErrorOfTomorrow": 7 });
        }
    });
    let refusal = svm.api.commit(&build).refused("simulation_failed");
    assert!(mentions(&refusal, "AnErrorOfTomorrow"), "{refusal}");
    assert!(svm.api.actions().is_empty());
}

#[test]
fn commit_refuses_a_transaction_that_the_node_cannot_read() {
    let (svm, proxy) = Svm::proxied();
    let build = svm.build(&[pay_someone(&svm)]);
    proxy.rewrite(|call, reply| {
        if call["method"] == "simulateTransaction" {
            *reply = rpc_error(call, -32602, &format!("version not supported at /v2/{API_KEY}"));
        }
    });
    let refusal = svm.api.commit(&build).refused("simulation_failed");
    assert!(
        mentions(&refusal, "version not supported") && !mentions(&refusal, API_KEY),
        "{refusal}"
    );
}

#[test]
fn doctor_simulates_a_payment_on_the_clusters_engine_and_tells_what_a_plan_costs() {
    let node = Surfpool::start();
    node.set_balance(node.rpc("getSlotLeader", json!([])).text().parse().unwrap(), SOL);
    let proxy = Proxy::to(&node.url);
    let plan = Plan::quicknode(&proxy.url);
    let doctor = |engine: &str| {
        Home::configured(&format!("{}engine = {engine:?}", svm_cluster(&plan.url))).run("doctor")
    };
    for engine in ["litesvm", "rpc"] {
        let report = doctor(engine).ok();
        assert!(report.contains(&format!("simulates a payment on {engine}")), "{report}");
        assert!(report.contains("it gives 5 accounts a call"), "{report}");
    }

    proxy.rewrite(|call, reply| {
        if call["method"] == "simulateTransaction" && reply["error"].is_null() {
            reply["result"]["value"]["err"] = json!("ClusterMaintenance");
        }
    });
    for engine in ["litesvm", "rpc"] {
        let report = doctor(engine).stdout;
        assert!(
            report.contains("cannot be simulated") && report.contains("Maintenance"),
            "{report}"
        );
    }
}
