//! Compute limits, priority fees and version-1 transactions.

use solana_message::{VersionedMessage, v1};

use super::*;

#[test]
fn a_huge_priority_fee_is_counted_once_however_it_is_set() {
    let svm = Svm::serve("");
    let payee = SvmWallet::funded(&svm.node).address;
    let dust = native::transfer(svm.me(), payee, 1);
    let by_fields = instruction_lane(&[std::slice::from_ref(&dust)])
        .with("/instructions/0/compute_units", 1_400_000)
        .with("/instructions/0/priority_microlamports", "1000000000");
    let explicit = [native::compute_limit(1_400_000), native::compute_price(1_000_000_000), dust];
    let assert_counted_once = |build: Value| {
        svm.send_and_compare(&build);
        assert_eq!(fees(&build), [("network", 5000), ("priority", 1_400_000_000)]);
        assert_eq!((gain(&build, svm.me(), "native"), findings(&build)), (-1, vec!["high_fee"]));
    };

    assert_counted_once(svm.api.build(&by_fields).ok());
    for lane in LANES {
        assert_counted_once(lane.build(&svm, &explicit));
    }
}

#[test]
fn the_compute_limit_is_sized_from_the_simulation_and_prices_the_priority_fee() {
    let svm = Svm::serve("");
    let coin = Token::issue(&svm.node, svm.me(), 5, None);
    let body = instruction_lane(&[&[coin.open(svm.me(), fresh_key())]]);

    let build = svm.api.build(&body.with("/instructions/0/priority_microlamports", 1_000_000)).ok();
    svm.send_and_compare(&build);

    let step = &build["report"]["steps"][0];
    let [used, limit] = ["gasUsed", "gasLimit"].map(|field| step[field].amount().to::<u64>());
    assert!(used < limit && limit < used * 3 / 2, "{used} of {limit}");
    assert_eq!(fees(&build), [("network", 5000), ("priority", limit)]);
    assert_no_findings(&build);
}

#[test]
fn a_price_set_by_instruction_is_not_charged_on_the_sizing_run() {
    let svm = Svm::serve("");
    svm.node.set_balance(svm.me(), 2 * SOL);
    svm.send_and_compare(&svm.build(&[native::compute_price(1_000_000_000), pay_someone(&svm)]));
}

#[test]
fn a_callers_limit_that_is_too_low_is_not_raised() {
    let svm = Svm::serve("");
    let body = instruction_lane(&[&[pay_someone(&svm)]]).with("/instructions/0/compute_units", 200);
    let build = svm.api.build(&body).ok();
    assert!(failure_reason(&build).contains("budget exceeded"), "{}", failure_reason(&build));
}

#[test]
fn a_version_1_transaction_pays_the_fee_in_its_config() {
    let svm = Svm::serve("");
    // Too many payees for the 1,232 bytes of the older versions.
    let payments: Vec<_> = (0..30).map(|_| pay_someone(&svm)).collect();
    let config = v1::TransactionConfig {
        priority_fee: Some(70_000),
        compute_unit_limit: Some(20_000),
        loaded_accounts_data_size_limit: Some(1 << 20),
        heap_size: None,
    };
    let message =
        v1::Message::try_compile_with_config(&svm.me(), &payments, svm.node.blockhash(), config);
    let message = VersionedMessage::V1(message.unwrap());
    let transaction = VersionedTransaction { signatures: vec![Default::default()], message };
    let bytes = wincode::serialize(&transaction).unwrap();
    assert!(bytes[0] == 129 && bytes.len() > 1232);

    let build = svm.api.build(&complete_lane(&transaction)).ok();
    svm.send_and_compare(&build);

    assert_eq!(fees(&build), [("network", 5000), ("priority", 70_000)]);
    assert_eq!(build["report"]["steps"][0]["gasLimit"], "20000");
}
