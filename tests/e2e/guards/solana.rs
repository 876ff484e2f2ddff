//! Solana, in both lanes: clusters, programs, discriminators, delegates and limits.

use super::{HOUSE, assert_measured_refusal, assert_refused, save, verdicts};
use crate::harness::{solana::*, *};

fn guarded(node: Surfpool, table: Value) -> Svm {
    let home = Home::configured(&format!("{}{HOUSE}", svm_cluster(&node.url)));
    save(&home, "house.json", table);
    Svm::serve_from(node, home)
}

fn in_both_lanes(svm: &Svm, instructions: &[Instruction]) -> [Value; 2] {
    let complete = compile(svm.me(), instructions, &[], svm.node.blockhash());
    [instruction_lane(&[instructions]), complete_lane(&complete)]
}

#[test]
fn every_instruction_but_the_compute_budget_keeps_to_the_programs_and_discriminators() {
    let (node, program) = (Surfpool::start(), fresh_key());
    node.deploy(program, &exiting_with(0));
    let rules = json!({
        "clusters": ["localnet"],
        "program_ids": { "VENUE": program.to_string() },
        "discriminators": { "ROUTE": "route" },
    });
    let svm = guarded(node, json!({ "svm": rules }));
    // Jupiter's `route`.
    let route = instruction(program, &[], &[&0xe517cb977ae3ad2a_u64.to_be_bytes(), &[1]]);

    for (bad, cause) in [
        (native::transfer(svm.me(), fresh_key(), SOL), "is not among its programs"),
        (
            instruction(program, &[], &[&[7; 8]]),
            "0x0707070707070707 is not among its discriminators",
        ),
        (instruction(program, &[], &[&[0xe5]]), "too short"),
    ] {
        for body in in_both_lanes(&svm, &[route.clone(), bad]) {
            assert_refused(svm.api.stage(&body), "house", cause);
        }
    }
    let [_, complete] = in_both_lanes(&svm, &[native::compute_price(1), route.clone()]);
    for body in [complete, instruction_lane(&[&[route]])] {
        let build = svm.api.build(&body).ok();
        assert_eq!(verdicts(&build), [("house", "passed")]);
        let action = svm.api.commit_one(&build);
        svm.api.report(&action, &submitted(&svm.send(&action))).ok();
        svm.api.wait_for(&action, "completed");
    }

    let message = |bytes: &str| {
        let payload = json!({ "kind": "svm_message", "message_base64": bytes });
        svm.api.build(&json!({ "message": { "payload": payload } })).ok()
    };
    assert_passed(&message("SGVsbG8="));
    assert_measured_refusal(&svm.api, &message("AAEC"), "not readable text");
}

#[test]
fn a_delegate_is_refused_at_staging_or_when_another_program_sets_it() {
    let (node, friend, thief) = (Surfpool::start(), fresh_key(), fresh_key());
    let forwarder = Forwarder::deploy(&node);
    let svm = guarded(node, json!({ "svm": { "delegates": [friend.to_string()] } }));
    let token = Token::issue(&svm.node, svm.me(), 100, None);
    let [to_friend, to_thief] = [friend, thief].map(|key| token.approve(svm.me(), key, 5));
    let cause = format!("{thief} is not among its delegates");
    let source = writable(token.account(svm.me()));
    let accounts = [source, readonly(token.mint), readonly(thief), authority(svm.me())];
    let checked = instruction(token.program, &accounts, &[&[13], &[5; 9]]);

    for body in in_both_lanes(&svm, &[forwarder.forward(&to_friend), to_friend]) {
        assert_passed(&svm.api.build(&body).ok());
    }
    for body in in_both_lanes(&svm, &[forwarder.forward(&to_thief)]) {
        assert_measured_refusal(&svm.api, &svm.api.build(&body).ok(), &cause);
    }
    for body in [to_thief, checked].into_iter().flat_map(|one| in_both_lanes(&svm, &[one])) {
        assert_refused(svm.api.stage(&body), "house", &cause);
    }
}

#[test]
fn limits_read_each_transactions_claim_and_an_unlisted_cluster_is_refused() {
    let mut svm = guarded(Surfpool::start(), json!({ "limits": { "hard_cap": 100 } }));
    let pay = || native::transfer(svm.me(), fresh_key(), SOL);
    let two = instruction_lane(&[&[pay(), pay()], &[pay()]]).with("/instructions/0/usd_amount", 1);
    let [_, complete] = in_both_lanes(&svm, &[pay()]);
    let payload = json!({ "kind": "svm_message", "message_base64": "SGVsbG8=" });
    let message = json!({ "message": { "payload": payload } });

    for (body, at) in [(&two, "instructions/1"), (&complete, "transaction"), (&message, "message")]
    {
        let worth = |usd: u64| svm.api.stage(&body.with(&format!("/{at}/usd_amount"), usd));
        worth(100).ok();
        assert_refused(worth(101), "house", "is over its hard_cap");
        assert_refused(svm.api.stage(body), "house", "no usd_amount");
    }
    for table in
        [json!({ "svm": { "clusters": ["devnet"] } }), json!({ "evm": { "chain_ids": [1] } })]
    {
        save(&svm.server.home, "house.json", table);
        svm.server.restart();
        let api = svm.server.api("svm", &svm.api.token);
        assert_refused(api.stage(&two), "house", "cluster localnet is not among its chains");
    }
}
