//! Wallets rewrite transactions before they sign. A program that does nothing stands in for Lighthouse.

use super::*;

const LIGHTHOUSE: Key = Key::from_str_const("L2TExMFKdjpN9kozasaurPirfHy9P8sbXoAN1qA3S95");
const ASSERT_ACCOUNT_INFO: u8 = 5;
const MEMORY_WRITE: u8 = 0;

fn lighthouse(tag: u8, target: Key) -> Instruction {
    instruction(LIGHTHOUSE, &[readonly(target)], &[&[tag]])
}

fn scene() -> (Svm, Instruction) {
    let svm = Svm::serve("");
    svm.node.deploy(LIGHTHOUSE, &exiting_with(0));
    let payment = native::transfer(svm.me(), fresh_key(), SOL);
    (svm, payment)
}

/// Commits `asked`, and has the wallet send and report `sent`.
fn rewritten(svm: &Svm, asked: &[Instruction], sent: &[Instruction]) -> (Value, String, Reply) {
    let action = svm.api.commit_one(&svm.build(asked));
    let signature = svm.wallet.send(&svm.node, sent, &[]);
    let reply = svm.api.report(&action, &submitted(&[&signature]));
    (action, signature, reply)
}

#[test]
fn compute_budget_and_assertions_are_accepted_and_recorded_wherever_they_stand() {
    let (svm, payment) = scene();
    let asked = vec![payment];
    let budget = vec![native::compute_limit(50_000), native::compute_price(1_000_000)];
    let assertion = vec![lighthouse(ASSERT_ACCOUNT_INFO, svm.me())];

    for parts in [[&budget, &asked, &assertion], [&assertion, &asked, &budget]] {
        let sent: Vec<_> = parts.into_iter().flatten().cloned().collect();
        let (action, signature, reply) = rewritten(&svm, &asked, &sent);
        reply.ok();

        let outcome = svm.api.wait_for(&action, "completed")["outcome"].take();
        assert_eq!(outcome["verdict"], "as_simulated", "{outcome:#}");
        let landed = &outcome["legs"][0];
        assert_eq!(landed["fee"], svm.node.receipt(&signature)["fee"].to_string());
        assert!(
            mentions(&landed["note"], "compute-budget") && mentions(&landed["note"], LIGHTHOUSE)
        );
    }
}

#[test]
fn any_other_change_is_a_mismatch() {
    let (svm, payment) = scene();
    let (me, payee) = (svm.me(), payment.accounts[1].pubkey);
    let huge_fee = [native::compute_limit(1_400_000), native::compute_price(1_000_000_000)];

    for (sent, cause) in [
        (vec![native::transfer(me, payee, SOL + 1)], "instructions"),
        (vec![native::transfer(me, fresh_key(), SOL)], "instructions"),
        (vec![payment.clone(), native::transfer(me, fresh_key(), SOL)], "instructions"),
        (vec![payment.clone(), lighthouse(MEMORY_WRITE, me)], "instructions"),
        ([&huge_fee[..], std::slice::from_ref(&payment)].concat(), "a fee of 1.400005 SOL"),
    ] {
        let (action, _, reply) = rewritten(&svm, std::slice::from_ref(&payment), &sent);
        let error = reply.refused("result_mismatch");
        assert!(mentions(&error, cause), "{error}");
        assert_eq!(svm.api.refresh(&action)["state"], "pending");
    }
}

#[test]
fn a_wallet_may_not_drop_the_callers_own_assertion() {
    let (svm, payment) = scene();
    let asked = [payment, lighthouse(ASSERT_ACCOUNT_INFO, svm.me())];

    rewritten(&svm, &asked, &asked[..1]).2.refused("result_mismatch");
}

/// Commits `asked` for `broadcaster`, and has the wallet sign `signed` in its place without sending it.
fn signed_instead(
    svm: &Svm,
    broadcaster: &str,
    asked: &Instruction,
    signed: &[Instruction],
) -> (Value, Reply) {
    let body = instruction_lane(&[std::slice::from_ref(asked)]);
    let build = svm.api.build(&body.with("/instructions/0/broadcaster", broadcaster)).ok();
    let action = svm.api.commit_one(&build);
    let signed = sign(compile(svm.me(), signed, &[], svm.node.blockhash()), &svm.wallet.key);
    let output = json!({ "id": "payload_1", "signedTransactionBase64": to_base64(&signed) });
    let reply = svm.api.report(&action, &json!({ "status": "signed", "outputs": [output] }));
    (action, reply)
}

#[test]
fn assertions_that_a_wallet_adds_as_it_signs_are_sent_by_the_server_but_not_given_to_a_venue() {
    let (svm, payment) = scene();
    let guarded = [
        native::compute_limit(50_000),
        native::compute_price(1_000_000),
        payment.clone(),
        lighthouse(ASSERT_ACCOUNT_INFO, svm.me()),
    ];
    signed_instead(&svm, "venue", &payment, &guarded).1.refused("result_mismatch");

    let (action, reply) = signed_instead(&svm, "hosted", &payment, &guarded);
    reply.ok();

    let outcome = svm.api.wait_for(&action, "completed")["outcome"].take();
    assert_eq!(outcome["verdict"], "as_simulated", "{outcome:#}");
    assert!(mentions(&outcome["legs"][0]["note"], LIGHTHOUSE));
    assert_eq!(svm.node.balance(payment.accounts[1].pubkey), SOL);
}

#[test]
fn the_server_sends_no_other_change_that_a_wallet_signs() {
    let (svm, payment) = scene();
    let (me, funds) = (svm.me(), svm.node.balance(svm.me()));
    let cosigned = instruction(LIGHTHOUSE, &[authority(fresh_key())], &[&[ASSERT_ACCOUNT_INFO]]);

    for (added, cause) in [
        (vec![native::transfer(me, fresh_key(), SOL)], "instructions"),
        (vec![lighthouse(MEMORY_WRITE, me)], "instructions"),
        (vec![cosigned], "another signer"),
        (vec![native::compute_limit(1_400_000), native::compute_price(2_000_000)], "0.002805 SOL"),
        (vec![native::compute_price(u64::MAX)], "a fee of"),
    ] {
        let signed = [vec![payment.clone()], added].concat();
        let (action, reply) = signed_instead(&svm, "hosted", &payment, &signed);
        let error = reply.refused("result_mismatch");
        assert!(mentions(&error, cause), "{error}");
        assert_eq!(svm.api.refresh(&action)["state"], "pending");
    }
    assert_eq!(svm.node.balance(me), funds);
}

#[test]
fn a_transaction_that_fails_on_the_cluster_fails_its_action_with_the_cause() {
    let svm = Svm::serve("");
    let action = commit_payment(&svm, fresh_key());
    svm.node.set_balance(svm.me(), SOL / 2);

    svm.api.report(&action, &submitted(&svm.send(&action))).ok();
    let failed = svm.api.wait_for(&action, "failed");
    assert!(mentions(&failed["outcome"]["reason"], "insufficient"), "{failed:#}");
}

#[test]
fn rent_and_wrapped_sol_land_as_simulated() {
    let (svm, payee) = (Svm::serve(""), fresh_key());
    let (me, token) = (svm.me(), Token::issue(&svm.node, svm.me(), 1_000, None));

    for instructions in [
        vec![token.open(me, payee), token.transfer(me, payee, 10)],
        token::wrap(me, SOL),
        vec![native::transfer(me, Token::WRAPPED_SOL.account(me), SOL)],
        token::wrap(me, SOL / 2),
        // Surfpool lists only as many token accounts before a transaction as there are after it.
        vec![Token::WRAPPED_SOL.close(me, me), token.open(me, fresh_key())],
    ] {
        let outcome = outcome_of(&svm, &instructions);
        assert_eq!(outcome["verdict"], "as_simulated", "{outcome:#}");
    }
}

#[test]
fn a_closed_token_account_that_the_node_leaves_out_makes_the_outcome_unverified() {
    let svm = Svm::serve("");
    svm.wallet.send(&svm.node, &token::wrap(svm.me(), SOL), &[]);

    let outcome = outcome_of(&svm, &[Token::WRAPPED_SOL.close(svm.me(), svm.me())]);
    let receipt = svm.node.receipt(outcome["legs"][0]["transactionId"].text());
    assert_eq!(receipt["preTokenBalances"], json!([]));
    assert_eq!(outcome["verdict"], "unverified", "{outcome:#}");
}

#[test]
fn so_does_another_account_that_it_leaves_out_in_place_of_the_closed_one() {
    let svm = Svm::serve("");
    let (me, node) = (svm.me(), &svm.node);
    let mut tokens = [(); 2].map(|()| Token::issue(node, me, 5, None));
    // Surfpool drops the last, and a message may order its accounts by address.
    tokens.sort_by_key(|token| token.account(me));
    let [closed, kept] = tokens;
    svm.wallet.send(node, &[closed.burn(me, 5)], &[]);

    let outcome = outcome_of(&svm, &[closed.close(me, me), kept.burn(me, 1)]);
    let receipt = node.receipt(outcome["legs"][0]["transactionId"].text());
    let listed = receipt["preTokenBalances"].items().iter().map(|one| one["mint"].text());
    assert_eq!(Vec::from_iter(listed), [closed.mint.to_string()]);
    assert_eq!(outcome["verdict"], "unverified", "{outcome:#}");
}

fn outcome_of(svm: &Svm, instructions: &[Instruction]) -> Value {
    let action = svm.api.commit_one(&svm.build(instructions));
    svm.api.report(&action, &submitted(&svm.send(&action))).ok();
    svm.api.wait_for(&action, "completed")["outcome"].take()
}
