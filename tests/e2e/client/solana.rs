//! Each kind of Solana request, on Surfpool.

use base64::prelude::{BASE64_STANDARD, Engine as _};

use super::*;
use crate::harness::solana::*;

#[test]
fn transactions_and_messages_are_signed_with_a_keypair_and_altered_bytes_are_not() {
    let (svm, payee) = (Svm::serve(""), fresh_key());
    let shell = Shell::new(&svm.api)
        .with("LOCKGATE_KEYPAIR", "id.json")
        .with("LOCKGATE_RPC", &svm.node.url);
    let mut keypair = vec![];
    solana_keypair::write_keypair(&svm.wallet.key, &mut keypair).unwrap();
    shell.save("id.json", files::in_utf16(str::from_utf8(&keypair).unwrap()));
    let pay = |lamports| native::transfer(svm.me(), payee, lamports);

    let ran = shell.run(&format!("lockgate run svm_transfer to={payee} amount=1.5 --yes"));
    let fee = 100 * SOL - svm.node.balance(svm.me()) - svm.node.balance(payee);
    assert_in_order(
        &ran.stderr,
        &[format!("Out -1.5 SOL to {payee} Fee about 0.{fee:09}").trim_end_matches('0')],
    );
    assert_in_order(&ran.ok(), &["is completed, as simulated"]);
    assert_eq!(svm.node.balance(payee), 3 * SOL / 2);

    // Two transactions, of which the first loads the payee from a lookup table.
    let table = native::set_table(&svm.node, fresh_key(), &[payee]);
    svm.node.advance();
    let body = instruction_lane(&[&[pay(SOL)], &[pay(SOL / 2)]]);
    let body = body.with("/instructions/0/address_lookup_tables", [table.key.to_string()]);
    let action = svm.api.commit_one(&svm.api.build(&body).ok());
    let sign = format!("lockgate actions sign {} --yes", action["id"].text());
    let theft = compile(svm.me(), &[pay(9 * SOL)], &[], svm.node.blockhash());
    let place = "/request/transactions/0/unsigned_transaction_base64";
    let relay = Relay::altering(&svm.api, place, to_base64(&theft).into());
    assert!(mentions(&shell.refused(&format!("{sign} --url {}", relay.url), 6), "not the one"));
    at_once(2, |signer| shell.json(&format!("{sign} --state-dir {signer}")));
    assert_eq!(svm.node.balance(payee), 3 * SOL);

    // A venue pays the fee, has signed already, and sends.
    let venue = SvmWallet::funded(&svm.node);
    let quote = compile(venue.address, &[pay(SOL)], &[], svm.node.blockhash());
    let quote = complete_lane(&crate::harness::solana::sign(quote, &venue.key));
    shell.save("quote.json", quote.with("/transaction/broadcaster", "venue").to_string());
    let output =
        shell.json("lockgate run quote.json --yes --again")["actions"][0]["result"]["outputs"][0]
            .take();
    let id = svm.node.broadcast(&from_base64(output["signedTransactionBase64"].text()));
    assert_eq!(
        (svm.node.receipt(&id)["err"].take(), svm.node.balance(payee)),
        (Value::Null, 4 * SOL)
    );

    // The key holder signs, and the server sends.
    let hosted = instruction_lane(&[&[pay(SOL)]]).with("/instructions/0/broadcaster", "hosted");
    shell.json(&format!("lockgate run '{hosted}' --yes --again"));
    assert_eq!(svm.node.balance(payee), 5 * SOL);

    let hello = BASE64_STANDARD.encode("hello");
    let done = shell.json(&format!("lockgate run svm_commit_message message_base64={hello} --yes"));
    let expected = svm.wallet.key.sign_message(b"hello").to_string();
    assert_eq!(done["actions"][0]["result"]["outputs"][0]["signature"], expected);
}

#[test]
fn a_signer_whose_node_is_behind_the_review_waits_for_it() {
    let (svm, payee) = (Svm::serve(""), fresh_key());
    let (own, slot) = (Proxy::to(&svm.node.url), svm.node.slot());
    let shell =
        Shell::new(&svm.api).with("LOCKGATE_KEYPAIR", "id.json").with("LOCKGATE_RPC", &own.url);
    shell.save("id.json", format!("{:?}", svm.wallet.key.to_bytes()));
    svm.node.advance();
    let action = svm.api.commit_one(&svm.build(&[native::transfer(svm.me(), payee, SOL)]));
    own.rewrite(move |call, reply| {
        if call["method"] == "simulateTransaction" {
            let value = json!({ "err": "AccountNotFound" });
            reply["result"] = json!({ "context": { "slot": slot }, "value": value });
        }
    });

    let signer = shell.start(&format!("actions sign {} --yes", action["id"].text()));
    for _ in 0..2 {
        eventually("a rehearsal", || own.take_traffic().calls.remove("simulateTransaction"));
    }
    assert_eq!(svm.api.refresh(&action)["state"], "pending");
    own.recover();

    signer.finish().ok();
    assert_eq!(svm.node.balance(payee), SOL);
}
