//! Token-2022 mints that do more than move the amount.

use super::*;
use crate::harness::solana::token::Extension;

/// Sends 1000 units to a new holder. Returns the Build and what each side gains.
fn send_1000(svm: &Svm, extension: Extension) -> (Value, [i128; 2]) {
    let (me, payee) = (svm.me(), fresh_key());
    let hook = if let Extension::Hook(program) = extension { Some(program) } else { None };
    let coin = Token::issue(&svm.node, me, 5000, Some(extension));
    let mut transfer = coin.transfer(me, payee, 1000);
    transfer.accounts.extend(hook.map(readonly));

    let build = svm.build(&[coin.open(me, payee), transfer]);
    svm.send_and_compare(&build);
    let gains = [me, payee].map(|owner| gain(&build, owner, coin.mint));
    (build, gains)
}

#[test]
fn a_transfer_fee_is_measured_on_both_sides() {
    let (build, gains) = send_1000(&Svm::serve(""), Extension::FeeInBps(100));
    assert_eq!((gains, findings(&build)), ([-1000, 990], vec!["transfer_fee"]));
}

#[test]
fn a_permanent_delegate_is_named() {
    let delegate = fresh_key();
    let (build, gains) = send_1000(&Svm::serve(""), Extension::PermanentDelegate(delegate));
    assert_eq!((gains, findings(&build)), ([-1000, 1000], vec!["permanent_delegate"]));
    assert!(mentions(&build["simulation"]["warnings"], delegate));
}

#[test]
fn a_transfer_hook_is_run_and_named() {
    let (svm, hook) = (Svm::serve(""), fresh_key());
    svm.node.deploy(hook, &exiting_with(0));
    let (build, gains) = send_1000(&svm, Extension::Hook(hook));
    assert_eq!((gains, findings(&build)), ([-1000, 1000], vec!["transfer_hook"]));
    assert!(mentions(&build["simulation"]["warnings"], hook));
    assert!(
        build["simulation"]["logs"].items().iter().any(|log| log["address"] == hook.to_string())
    );
}

#[test]
fn a_mints_own_symbol_is_shown_inert() {
    let (build, _) = send_1000(&Svm::serve(""), Extension::Symbol("US\u{1b}DC"));
    assert_eq!(build["simulation"]["balanceChanges"][1]["symbol"], "US\u{FFFD}DC");
    assert_no_findings(&build);
}
