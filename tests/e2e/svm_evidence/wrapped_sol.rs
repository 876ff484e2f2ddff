//! Closing a wrapped-SOL account moves its SOL with no transfer instruction.

use super::*;

const WSOL: Token = Token::WRAPPED_SOL;

/// Wraps 3 SOL, and returns what closing the account to `heir` shows.
fn close_to(svm: &Svm, heir: Key) -> Value {
    svm.wallet.send(&svm.node, &token::wrap(svm.me(), 3 * SOL), &[]);
    let build = svm.build(&[WSOL.close(svm.me(), heir)]);
    svm.send_and_compare(&build);
    assert_eq!(gain(&build, svm.me(), WSOL.mint), -i128::from(3 * SOL));
    assert_eq!(gain(&build, heir, "native"), (3 * SOL + svm.node.rent(165)).into());
    build
}

#[test]
fn closing_to_a_stranger_shows_the_funds_leave() {
    let svm = Svm::serve("");
    let build = close_to(&svm, fresh_key());
    assert_eq!(build["summary"]["assetsIn"], json!([]));
    assert_critical(&build, "controlled_funds_leave");
}

#[test]
fn closing_to_oneself_only_unwraps() {
    let svm = Svm::serve("");
    assert_no_findings(&close_to(&svm, svm.me()));
}

#[test]
fn wrapping_gives_nobody_anything() {
    let svm = Svm::serve("");
    let build = svm.build(&token::wrap(svm.me(), 3 * SOL));
    svm.send_and_compare(&build);
    assert_eq!(gain(&build, svm.me(), WSOL.mint), (3 * SOL).into());
    assert_eq!(build["report"]["otherChanges"], json!([]));
    assert_no_findings(&build);
}

#[test]
fn opening_and_closing_in_one_transaction_moves_only_what_goes_to_another() {
    let svm = Svm::serve("");
    let me = svm.me();
    let round_trip = |heir| svm.build(&[token::wrap(me, SOL), vec![WSOL.close(me, heir)]].concat());

    let own = round_trip(me);
    svm.send_and_compare(&own);
    assert_eq!(own["simulation"]["balanceChanges"], json!([]));
    assert_no_findings(&own);

    let diverted = round_trip(fresh_key());
    svm.send_and_compare(&diverted);
    assert_eq!(gain(&diverted, me, "native"), -i128::from(SOL + svm.node.rent(165)));
}

#[test]
fn rent_that_comes_back_during_a_payment_raises_nothing() {
    let svm = Svm::serve("");
    svm.wallet.send(&svm.node, &token::wrap(svm.me(), 0), &[]);
    let build = svm.build(&[pay_someone(&svm), WSOL.close(svm.me(), svm.me())]);
    svm.send_and_compare(&build);
    assert_no_findings(&build);
}
