//! The complete-transaction lane keeps bytes, signatures and blockhashes.

use solana_hash::Hash;

use super::*;

#[test]
fn a_venues_bytes_and_signature_are_kept_exactly() {
    let svm = Svm::serve("");
    let venue = SvmWallet::funded(&svm.node);
    let trade = [pay_someone(&svm), native::transfer(venue.address, svm.me(), SOL / 4)];
    let offer = sign(compile(venue.address, &trade, &[], svm.node.blockhash()), &venue.key);
    // A new blockhash would void the venue's signature, so this wish is not followed.
    let body = complete_lane(&offer).with("/transaction/preserve_blockhash", false);

    let for_venue = svm.api.build(&body.with("/transaction/broadcaster", "venue")).ok();
    let payload = json!({ "kind": "svm_transaction", "transaction_base64": to_base64(&offer) });
    assert_eq!(svm.api.commit_one(&for_venue)["request"]["payloads"], json!([payload]));

    let build = svm.api.build(&body).ok();
    let leg = &svm.api.commit_one(&build)["request"]["transactions"][0];
    assert_eq!(leg["unsigned_transaction_base64"], to_base64(&offer));
    svm.send_and_compare(&build);
    assert_eq!(build["simulation"]["fees"][0]["account"], venue.address.to_string());
    assert_eq!(gain(&build, svm.me(), "native"), -i128::from(SOL / 4 * 3));
    assert_no_findings(&build);
}

#[test]
fn a_venue_that_signs_last_is_assumed_to_and_the_report_says_so() {
    let svm = Svm::serve("");
    let venue = SvmWallet::funded(&svm.node).address;
    let offer = compile(venue, &[pay_someone(&svm)], &[], svm.node.blockhash());
    let build =
        svm.api.build(&complete_lane(&offer).with("/transaction/broadcaster", "venue")).ok();
    assert_passed(&build);
    assert_eq!(findings(&build), ["missing_signature"]);
}

#[test]
fn a_durable_nonce_is_critical_and_kept() {
    let svm = Svm::serve("");
    let nonce = native::open_nonce(&svm.node, &svm.wallet);
    let stored = Hash::new_from_array(svm.node.data(nonce)[40..72].try_into().unwrap());
    let instructions = [native::advance_nonce(nonce, svm.me()), pay_someone(&svm)];
    let body = complete_lane(&compile(svm.me(), &instructions, &[], stored));

    let build = svm.api.build(&body.with("/transaction/preserve_blockhash", false)).ok();
    svm.send_and_compare(&build);

    assert_critical(&build, "durable_nonce");
    assert_eq!(build["actions"][0]["transaction"]["recent_blockhash"], stored.to_string());
}

#[test]
fn an_unknown_blockhash_is_refused_at_commit_unless_it_may_be_replaced() {
    let svm = Svm::serve("");
    let unknown = Hash::new_from_array([7; 32]);
    let body = complete_lane(&compile(svm.me(), &[pay_someone(&svm)], &[], unknown));

    let preserved = svm.api.build(&body.with("/transaction/preserve_blockhash", true)).ok();
    assert_eq!(findings(&preserved), ["stale_blockhash"]);
    let refusal = svm.api.commit(&preserved).refused("simulation_failed");
    assert!(mentions(&refusal, "blockhash"), "{refusal}");

    let renewable = svm.api.build(&body).ok();
    svm.send_and_compare(&renewable);
    assert_no_findings(&renewable);
}

#[test]
fn the_addresses_that_a_table_gave_are_sealed_in_the_build() {
    let svm = Svm::serve("");
    let (payee, thief) = (fresh_key(), fresh_key());
    let table = [native::set_table(&svm.node, fresh_key(), &[payee])];
    let payment = [native::transfer(svm.me(), payee, SOL)];
    let body = complete_lane(&compile(svm.me(), &payment, &table, svm.node.blockhash()));
    let build = svm.api.build(&body).ok();
    assert_passed(&build);

    let recipient = "/actions/0/transaction/instructions/0/accounts/1/pubkey";
    assert_eq!(build.pointer(recipient).unwrap(), &payee.to_string());
    svm.api.commit(&build.with(recipient, thief.to_string())).refused("build_invalid");

    native::set_table(&svm.node, table[0].key, &[thief]);
    let refusal = svm.api.commit(&build).refused("simulation_failed");
    assert!(mentions(&refusal, "lookup table"), "{refusal}");
}
