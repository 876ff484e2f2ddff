//! Packed transactions, rent and transfer fees.

use super::*;
use crate::harness::solana::{token::Extension, *};

#[test]
fn a_packed_transaction_has_a_line_for_each_payee_and_its_fee_and_rent_once() {
    let svm = Svm::serve("");
    let (me, payees) = (svm.me(), [(); 3].map(|()| fresh_key()));
    let token = Token::issue(&svm.node, me, 5_000_000, Some(Extension::FeeInBps(100)));
    let held = || [svm.node.balance(me), token.balance(&svm.node, me)].map(U256::from);
    let before = held();
    let packed = [
        native::transfer(me, payees[0], SOL),
        native::transfer(me, payees[1], 2 * SOL),
        token.open(me, payees[2]),
        token.transfer(me, payees[2], 1_000_000),
    ];
    let named = json!([{ "reference": "second", "to": payees[1].to_string(), "step": 1 }]);
    let body = instruction_lane(&[&packed, &[native::transfer(me, payees[1], 3 * SOL)]]);
    let action = svm.api.commit_one(&svm.api.build(&body.with("/references", named)).ok());
    let hashes = svm.send(&action);
    svm.api.report_on_latest(&action, &submitted(&hashes)).ok();
    svm.api.wait_for(&action, "completed");

    let all = spending(&svm.api, "");
    let after =
        [balance_after(&all, "native", before[0]), balance_after(&all, token.mint, before[1])];
    assert_eq!(after, held(), "{all:#}");
    let lines = all["lines"].items();
    let paid = |payee: Key| {
        let own = lines.iter().filter(|line| line["payee"] == payee.to_string());
        Value::from_iter(own.map(|line| json!([line["hash"], line["amount"], line["reference"]])))
    };
    let [one, two, three] = [1, 2, 3].map(|sol| (sol * SOL).to_string());
    assert_eq!(paid(payees[0]), json!([[hashes[0], one, null]]));
    assert_eq!(paid(payees[1]), json!([[hashes[0], two, "second"], [hashes[1], three, null]]));
    assert_eq!(paid(payees[2])[0][1].amount(), U256::from(token.balance(&svm.node, payees[2])));
    let rent =
        lines.iter().filter(|line| line["kind"] == "rent").map(|line| line["amount"].amount());
    assert_eq!(Vec::from_iter(rent), [U256::from(svm.node.balance(token.account(payees[2])))]);
    let fees = lines.iter().filter(|line| !line["fee"].is_null());
    let recorded = hashes.iter().map(|hash| svm.node.receipt(hash)["fee"].to_string());
    assert_eq!(
        Vec::from_iter(fees.map(|line| line["fee"]["amount"].text())),
        Vec::from_iter(recorded)
    );
}
