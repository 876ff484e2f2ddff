//! What is refused before it can be reviewed, each with its cause.

use base64::prelude::{BASE64_STANDARD, Engine as _};

use super::*;

#[track_caller]
fn assert_refused(svm: &Svm, body: &Value, words: &[&str]) {
    let error = svm.api.build(body).refused("invalid_request");
    assert!(words.iter().all(|word| error["message"].text().contains(word)), "{words:?}: {error}");
}

#[test]
fn bytes_that_are_no_transaction_are_refused() {
    let svm = Svm::serve("");
    let transaction = unsigned(&svm, &[pay_someone(&svm)]);
    let (body, bytes) = (complete_lane(&transaction), wincode::serialize(&transaction).unwrap());
    let damaged = [
        vec![],
        b"hello".to_vec(),
        bytes[..bytes.len() - 1].to_vec(),
        [&bytes[..], &[0]].concat(),
        transaction.message.serialize(),
        [&[129], &bytes[1..]].concat(),
        [&[130], &bytes[1..]].concat(),
    ];
    for bytes in damaged {
        let body = body.with("/transaction/tx", BASE64_STANDARD.encode(bytes));
        assert_refused(&svm, &body, &["transaction.tx", "do not decode"]);
    }
    assert_refused(
        &svm,
        &body.with("/transaction/tx", "not base64!"),
        &["transaction.tx", "base64"],
    );
}

#[test]
fn a_cluster_that_is_unknown_or_not_configured_is_refused() {
    let svm = Svm::serve("");
    let body = instruction_lane(&[&[pay_someone(&svm)]]);
    for (name, named) in [("moonnet", "moonnet"), ("mainnet", "mainnet-beta")] {
        let error = svm.api.build(&body.with("/cluster", name)).refused("unsupported_chain");
        assert!(mentions(&error, named) && mentions(&error, "localnet"), "{error}");
    }
    assert_passed(&svm.api.build(&body.with("/cluster", "solana:localnet")).ok());
}

#[test]
fn a_transaction_with_the_wrong_payer_or_signers_is_refused() {
    let svm = Svm::serve("");
    let other = SvmWallet::funded(&svm.node);
    let (theirs, name) = (native::transfer(other.address, svm.me(), 1), other.address.to_string());
    let paid_by_other = |it| compile(other.address, &[it], &[], svm.node.blockhash());
    let mut forged = paid_by_other(pay_someone(&svm));
    forged.signatures[0] = other.key.sign_message(b"something else");
    let cases = [
        (sign(paid_by_other(theirs.clone()), &other.key), ["does not need", &name]),
        (paid_by_other(pay_someone(&svm)), ["payer", &name]),
        (forged, ["not valid", &name]),
        (sign(unsigned(&svm, &[pay_someone(&svm)]), &svm.wallet.key), ["already signed", "wallet"]),
    ];
    for (transaction, words) in cases {
        assert_refused(&svm, &complete_lane(&transaction), &words);
    }
    assert_refused(&svm, &instruction_lane(&[&[theirs]]), &["signer", &name]);
}

#[test]
fn a_transaction_over_1232_bytes_is_refused_and_one_of_just_that_size_lands() {
    let (svm, idle) = (Svm::serve(""), fresh_key());
    svm.node.deploy(idle, &exiting_with(0));
    let padded = |bytes| [instruction(idle, &[], &[&vec![0; bytes]])];
    let overhead = wincode::serialize(&unsigned(&svm, &padded(1000))).unwrap().len() - 1000;

    for lane in LANES {
        assert_refused(&svm, &lane.body(&svm, &padded(1233 - overhead)), &["too large", "1232"]);
    }
    svm.send_and_compare(&Lane::Complete.build(&svm, &padded(1232 - overhead)));
}

#[test]
fn a_lookup_table_that_cannot_be_read_or_is_too_short_is_refused() {
    let svm = Svm::serve("");
    let payee = fresh_key();
    let payment = [native::transfer(svm.me(), payee, SOL)];
    let mut table = native::set_table(&svm.node, fresh_key(), &[fresh_key()]);
    table.addresses.push(payee);
    let through = |key| {
        let table = solana_message::AddressLookupTableAccount { key, ..table.clone() };
        complete_lane(&compile(svm.me(), &payment, &[table], svm.node.blockhash()))
    };

    assert_refused(&svm, &through(table.key), &["past the end", &table.key.to_string()]);
    let wallet = SvmWallet::funded(&svm.node).address;
    for (key, cause) in [(fresh_key(), "does not exist"), (wallet, "not a lookup table")] {
        let name = key.to_string();
        let listed = instruction_lane(&[&payment]);
        for body in [through(key), listed.with("/instructions/0/address_lookup_tables", [&name])] {
            assert_refused(&svm, &body, &[cause, &name]);
        }
    }
}

#[test]
fn tokens_sent_to_a_token_account_as_if_it_were_a_wallet_are_refused() {
    let svm = Svm::serve("");
    let (me, payee) = (svm.me(), fresh_key());
    let coin = Token::issue(&svm.node, me, 5000, None);
    let mistaken = coin.account(payee);
    let transfer = coin.transfer(me, mistaken, 1000);
    let words = ["token account and not a wallet", &payee.to_string()];
    svm.wallet.send(&svm.node, &[coin.open(me, payee)], &[]);

    for lane in LANES {
        let body = lane.body(&svm, &[coin.open(me, mistaken), transfer.clone()]);
        assert_refused(&svm, &body, &words);
    }
    // Once the nested account exists, no instruction names the mistaken address.
    svm.wallet.send(&svm.node, &[coin.open(me, mistaken)], &[]);
    assert_refused(&svm, &instruction_lane(&[&[transfer]]), &words);
}
