//! A blockhash lasts half a minute, an Action fifteen minutes, and equal bytes are one transaction.

use std::collections::BTreeSet;

use super::*;

fn preserving(transaction: &VersionedTransaction) -> Value {
    complete_lane(transaction).with("/transaction/preserve_blockhash", true)
}

#[test]
fn equal_transfers_under_one_blockhash_are_as_many_transactions() {
    let (svm, payee) = (Svm::serve(""), fresh_key());
    // Enough that some of the salted compute limits coincide.
    let actions: Vec<_> = (0..80).map(|_| commit_payment(&svm, payee)).collect();
    let distinct =
        |key| BTreeSet::from_iter(actions.iter().map(|action| leg(action, 0)[key].text()));
    assert_eq!(distinct("recent_blockhash").len(), 1);
    assert_eq!(distinct("unsigned_transaction_base64").len(), actions.len());

    for action in &actions[..2] {
        svm.api.report(action, &submitted(&svm.send(action))).ok();
        svm.api.wait_for(action, "completed");
    }
    assert_eq!(svm.node.balance(payee), 2 * SOL);
}

#[test]
fn equal_transfers_with_the_callers_own_compute_limit_both_land() {
    let node = Surfpool::with(&["100"]);
    let home = Home::configured(&svm_cluster(&node.url));
    let (svm, payee) = (Svm::serve_from(node, home), fresh_key());
    let payment = [native::transfer(svm.me(), payee, SOL), native::compute_limit(1_000)];
    let build = svm.api.build(&instruction_lane(&[&payment, &payment])).ok();
    let action = svm.api.commit_one(&build);

    svm.api.report(&action, &submitted(&svm.send(&action))).ok();
    svm.api.wait_for(&action, "completed");
    assert_eq!(svm.node.balance(payee), 2 * SOL);
}

#[test]
fn a_blockhash_is_kept_while_it_is_valid_and_renewed_when_read_after_that() {
    let (svm, payee) = (Svm::serve(""), fresh_key());
    let build = svm.build(&[native::transfer(svm.me(), payee, SOL)]);
    let action = svm.api.commit_one(&build);
    svm.node.advance();
    assert_ne!(leg(&action, 0)["recent_blockhash"], svm.node.blockhash().to_string());
    assert_eq!(svm.api.refresh(&action), action);
    assert_eq!(svm.api.commit_one(&build), action);

    svm.node.outlive_blockhashes();
    let renewed = svm.api.refresh(&action);
    assert_ne!(leg(&renewed, 0)["recent_blockhash"], leg(&action, 0)["recent_blockhash"]);
    assert_eq!(leg(&renewed, 0)["instructions"], leg(&action, 0)["instructions"]);
    assert_eq!(svm.api.commit(&build).ok()["requests"], json!([renewed["request"]]));

    svm.api.report(&renewed, &submitted(&svm.send(&renewed))).ok();
    svm.api.wait_for(&action, "completed");
    assert_eq!(svm.node.balance(payee), SOL);
}

#[test]
fn a_transaction_that_landed_unreported_is_never_renewed() {
    let svm = Svm::serve("");
    let payee = fresh_key();
    let [as_asked, rewritten] = [fresh_key(), payee].map(|payee| commit_payment(&svm, payee));
    let own_way = [native::compute_price(1_000), native::transfer(svm.me(), payee, SOL)];
    let sent = [svm.send(&as_asked).remove(0), svm.wallet.send(&svm.node, &own_way, &[])];
    svm.node.outlive_blockhashes();

    for (action, signature) in [as_asked, rewritten].iter().zip(sent) {
        assert_eq!(&svm.api.refresh(action), action);
        svm.api.report(action, &submitted(&[signature])).ok();
        svm.api.wait_for(action, "completed");
    }
}

#[test]
fn a_transaction_that_landed_with_the_wallets_own_tip_is_refused_and_never_renewed() {
    let (svm, payee) = (Svm::serve(""), fresh_key());
    let action = commit_payment(&svm, payee);
    let tipped = [payee, fresh_key()].map(|to| native::transfer(svm.me(), to, SOL));
    let signature = svm.wallet.send(&svm.node, &tipped, &[]);
    svm.api.report(&action, &submitted(&[signature])).refused("result_mismatch");

    svm.node.outlive_blockhashes();
    assert_eq!(svm.api.refresh(&action), action);
}

#[test]
fn a_waiting_leg_is_renewed_though_its_reported_twin_has_landed() {
    let (svm, payee) = (Svm::serve(""), fresh_key());
    let payment = [native::transfer(svm.me(), payee, SOL)];
    let action = svm.api.commit_one(&svm.api.build(&instruction_lane(&[&payment, &payment])).ok());
    let send = |action: &Value, index| svm.node.broadcast(&svm.wallet.sign_leg(leg(action, index)));
    let first = send(&action, 0);
    svm.api.report(&action, &submitted(&[&first])).ok();
    svm.node.outlive_blockhashes();

    let renewed = svm.api.refresh(&action);
    assert_eq!(leg(&renewed, 0), leg(&action, 0));
    svm.api.report_on_latest(&action, &submitted(&[first, send(&renewed, 1)])).ok();
    svm.api.wait_for(&action, "completed");
    assert_eq!(svm.node.balance(payee), 2 * SOL);
}

#[test]
fn a_reported_transaction_fails_once_its_blockhash_has_run_out() {
    let svm = Svm::serve("");
    svm.node.advance();
    let payment = [native::transfer(svm.me(), fresh_key(), SOL)];
    let complete = compile(svm.me(), &payment, &[], svm.node.blockhash());
    let actions = [instruction_lane(&[&payment]), preserving(&complete)].map(|body| {
        let action = svm.api.commit_one(&svm.api.build(&body).ok());
        let never_sent = svm.wallet.sign_leg(leg(&action, 0)).signatures[0].to_string();
        svm.api.report(&action, &submitted(&[never_sent])).ok();
        svm.api.assert_stays(&action, "submitted");
        action
    });

    svm.node.outlive_blockhashes();
    for action in actions {
        let failed = svm.api.wait_for(&action, "failed");
        assert!(mentions(&failed["outcome"]["reason"], "blockhash expired"), "{failed:#}");
        assert_eq!(failed["request"], action["request"]);
    }
}

#[test]
fn a_signature_over_the_wallets_own_blockhash_outlives_ours() {
    let (svm, payee) = (Svm::serve(""), fresh_key());
    let action = commit_payment(&svm, payee);
    svm.node.outlive_blockhashes();
    let mut transaction = from_base64(leg(&action, 0)["unsigned_transaction_base64"].text());
    transaction.message.set_recent_blockhash(svm.node.blockhash());
    let signed = sign(transaction, &svm.wallet.key);

    svm.api.report(&action, &submitted(&[signed.signatures[0].to_string()])).ok();
    svm.api.assert_stays(&action, "submitted");
    svm.node.broadcast(&signed);
    svm.api.wait_for(&action, "completed");
}

#[test]
fn a_preserved_blockhash_is_never_renewed() {
    let svm = Svm::serve("");
    let payment = [native::transfer(svm.me(), fresh_key(), SOL)];
    let complete = compile(svm.me(), &payment, &[], svm.node.blockhash());
    let action = svm.api.commit_one(&svm.api.build(&preserving(&complete)).ok());
    assert_eq!(leg(&action, 0)["unsigned_transaction_base64"], to_base64(&complete));

    svm.node.outlive_blockhashes();
    assert_eq!(svm.api.refresh(&action), action);
}

#[test]
fn a_complete_transaction_that_nobody_has_signed_outlives_a_long_review() {
    let (svm, payee) = (Svm::serve(""), fresh_key());
    let payment = [native::transfer(svm.me(), payee, SOL)];
    let body = complete_lane(&compile(svm.me(), &payment, &[], svm.node.blockhash()));
    let build = svm.api.build(&body).ok();
    let for_venue = svm.api.build(&body.with("/transaction/broadcaster", "venue")).ok();

    svm.node.outlive_blockhashes();
    svm.api.commit(&for_venue).refused("simulation_failed");
    let action = svm.api.commit_one(&build);
    svm.node.outlive_blockhashes();

    let renewed = svm.api.refresh(&action);
    svm.api.report(&renewed, &submitted(&svm.send(&renewed))).ok();
    svm.api.wait_for(&action, "completed");
    assert_eq!(svm.node.balance(payee), SOL);
}

#[test]
fn a_history_that_lags_or_was_pruned_renews_no_blockhash() {
    let ((svm, proxy), payee) = (Svm::proxied(), fresh_key());
    let first = commit_payment(&svm, payee);
    let older = svm.send(&first).remove(0);
    // Unlike the first, this one has an older transaction of the wallet to go by.
    let second = commit_payment(&svm, fresh_key());
    svm.send(&second);
    let slot = svm.node.slot();
    svm.node.outlive_blockhashes();

    proxy.rewrite(move |call, reply| backends::pruned_before(slot, call, reply));
    assert_eq!(
        [svm.api.refresh(&first), svm.api.refresh(&second)],
        [first.clone(), second.clone()]
    );

    // Behind one URL, one backend has the first block and another answers for the wallet.
    proxy.rewrite(|call, reply| backends::without_history(None, call, reply));
    assert_eq!(svm.api.refresh(&second), second);

    // An index that lags, and does not say so.
    proxy.rewrite(move |call, reply| backends::knowing_only(&older, call, reply));
    assert_eq!(svm.api.refresh(&second), second);

    // A backend from before the first landed gives the slot and, unless asked for a later one, the history.
    proxy.rewrite(move |call, reply| match call["method"].text() {
        "getSlot" => reply["result"] = json!(1),
        "getSignaturesForAddress" if call["params"][1]["minContextSlot"].as_u64() > Some(1) => {
            *reply = rpc_error(call, -32016, "Minimum context slot has not been reached");
        }
        _ => backends::without_history(Some(1), call, reply),
    });
    assert_eq!(svm.api.refresh(&first), first);
    assert_eq!(svm.node.balance(payee), SOL);
}

#[test]
fn actions_that_wait_to_land_share_their_polls() {
    let (svm, proxy) = Svm::proxied();
    for _ in 0..3 {
        let action = commit_payment(&svm, fresh_key());
        let never_sent = svm.wallet.sign_leg(leg(&action, 0)).signatures[0].to_string();
        svm.api.report(&action, &submitted(&[never_sent])).ok();
    }
    let (asked, polls) = std::sync::mpsc::channel();
    proxy.meddle(move |calls| {
        calls.iter().for_each(|call| drop(asked.send(call.clone())));
        // The others fall due while one waits for its answer.
        Fate::ReplyLate(std::time::Duration::from_secs(2))
    });

    eventually("one call for several Actions", || {
        let call = polls.try_recv().ok()?;
        assert!(
            ["getSignatureStatuses", "getEpochInfo"].contains(&call["method"].text()),
            "{call}"
        );
        call["params"][0].as_array().filter(|ids| ids.len() > 1).map(drop)
    });
}
