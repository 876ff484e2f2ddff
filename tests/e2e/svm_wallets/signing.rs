//! Requests to sign: messages, and transactions that a venue sends.

use base64::prelude::{BASE64_STANDARD, Engine as _};

use super::*;

fn message(bytes: &[u8]) -> Value {
    let payload = json!({ "kind": "svm_message", "message_base64": BASE64_STANDARD.encode(bytes) });
    json!({ "message": { "payload": payload } })
}

fn signed(key: &str, value: impl ToString) -> Value {
    json!({ "status": "signed", "outputs": [{ "id": "payload_1", key: value.to_string() }] })
}

fn signed_bytes(transaction: &VersionedTransaction) -> Value {
    signed("signedTransactionBase64", to_base64(transaction))
}

#[test]
fn a_message_that_is_a_transaction_is_refused() {
    let svm = Svm::serve("");
    let payee = fresh_key();
    let table = native::set_table(&svm.node, fresh_key(), &[payee]);

    for tables in [vec![], vec![table]] {
        let payment = [native::transfer(svm.me(), payee, SOL)];
        let bytes = compile(svm.me(), &payment, &tables, svm.node.blockhash()).message.serialize();
        svm.api.build(&message(&bytes)).invalid("read as a transaction");
    }
}

#[test]
fn only_the_wallets_signature_over_the_message_completes_it() {
    let (svm, text) = (Svm::serve(""), "Sign in to example.com\nNonce: é1".as_bytes());
    let signature = svm.wallet.key.sign_message(text);

    for spelling in [signature.to_string(), BASE64_STANDARD.encode(signature)] {
        let action = svm.api.commit_one(&svm.api.build(&message(text)).ok());
        assert_eq!(action["request"]["payloads"], json!([message(text)["message"]["payload"]]));
        for wrong in [Keypair::new().sign_message(text), svm.wallet.key.sign_message(&text[1..])] {
            svm.api.report(&action, &signed("signature", wrong)).refused("result_mismatch");
        }
        assert_eq!(svm.api.refresh(&action), action);

        let reported = svm.api.report(&action, &signed("signature", spelling)).ok();
        assert_eq!(reported["action"]["state"], "completed");
    }
}

#[test]
fn a_venues_transaction_is_signed_byte_for_byte_and_then_lands() {
    let (svm, payee) = (Svm::serve(""), fresh_key());
    let (venue, blockhash) = (SvmWallet::funded(&svm.node), svm.node.blockhash());
    let payment = native::transfer(svm.me(), payee, SOL);
    let offer = |instructions: &[Instruction], blockhash| {
        sign(compile(venue.address, instructions, &[], blockhash), &venue.key)
    };
    let offered = offer(std::slice::from_ref(&payment), blockhash);
    let body = complete_lane(&offered).with("/transaction/broadcaster", "venue");
    let action = svm.api.commit_one(&svm.api.build(&body).ok());

    let request = &action["request"];
    assert_eq!([&request["type"], &request["broadcaster"]], ["sign", "venue"]);
    assert_eq!(
        request["payloads"],
        json!([{ "kind": "svm_transaction", "transaction_base64": to_base64(&offered) }])
    );

    let right = sign(offered.clone(), &svm.wallet.key);
    let with_signature = |place: usize, signature| {
        let mut changed = right.clone();
        changed.signatures[place] = signature;
        changed
    };
    svm.node.advance();
    for wrong in [
        offered.clone(),
        with_signature(0, Default::default()),
        with_signature(1, Keypair::new().sign_message(&offered.message.serialize())),
        sign(offer(&[payment.clone(), native::compute_price(1)], blockhash), &svm.wallet.key),
        sign(offer(&[payment], svm.node.blockhash()), &svm.wallet.key),
    ] {
        svm.api.report(&action, &signed_bytes(&wrong)).refused("result_mismatch");
    }
    assert_eq!(svm.api.refresh(&action), action);

    let done = svm.api.report(&action, &signed_bytes(&right)).ok()["action"].take();
    assert_eq!(done["state"], "completed");
    svm.node
        .broadcast(&from_base64(done["result"]["outputs"][0]["signedTransactionBase64"].text()));
    assert_eq!(svm.node.balance(payee), SOL);
}

#[test]
fn instructions_for_a_venue_are_renewed_and_take_a_bare_signature() {
    let (svm, payee) = (Svm::serve(""), fresh_key());
    let body = instruction_lane(&[&[native::transfer(svm.me(), payee, SOL)]]);
    let build = svm.api.build(&body.with("/instructions/0/broadcaster", "venue")).ok();
    let action = svm.api.commit_one(&build);
    svm.node.outlive_blockhashes();

    let action = svm.api.refresh(&action);
    let asked = from_base64(action["request"]["payloads"][0]["transaction_base64"].text());
    let transaction = sign(asked, &svm.wallet.key);
    let reported = svm.api.report(&action, &signed("signature", transaction.signatures[0])).ok();
    assert_eq!(reported["action"]["state"], "completed");
    svm.node.broadcast(&transaction);
    assert_eq!(svm.node.balance(payee), SOL);
}

#[test]
fn a_long_message_is_shown_whole_and_a_hash_is_critical() {
    let svm = Svm::serve("");
    let long = format!("Sign in. {}\nI sell everything", "x".repeat(5000));
    let shown = &svm.api.build(&message(long.as_bytes())).ok()["report"]["steps"][0]["call"];
    assert_eq!(shown["args"][1]["value"], "I sell everything");

    let hash = svm.api.build(&message(&Vec::from_iter(1..=32))).ok();
    assert_eq!(findings(&hash), ["opaque_hash"]);
}
