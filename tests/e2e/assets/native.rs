//! The native coin: inner payments, delegated wallets, and chains that dress it as a token.

use alloy_primitives::address;

use super::{approve, deploy, held_token, judge::Judge};
use crate::harness::*;

on_both_engines!(
    inner_payments_count_once_and_undone_ones_never,
    a_delegated_wallet_runs_its_code,
    an_erc20_face_of_the_coin_is_not_counted_again,
    logs_of_the_coin_are_not_counted_again,
);

fn inner_payments_count_once_and_undone_ones_never(engine: Engine) {
    let (evm, payee) = (engine.start(), fresh_address());
    let payer = deploy(&evm.node, "Payer");
    let proxy = evm.node.deploy(compiled("PaymentProxy"), &abi_encode!("(address)", payer));
    let judge = Judge::new(&evm, &[payer, proxy, payee]);
    let pay = |through, function: &str| [call!(through, function, payee).paying(ether(2))];

    assert_eq!(changes(&judge.check(&pay(payer, "payAndUndo(address)"), &[])), []);
    for calls in [pay(proxy, "pay(address)"), pay(payer, "payAndVanish(address)")] {
        assert_eq!(changes(&judge.check(&calls, &[])), [outflow(1, NATIVE, ether(2))]);
    }
    assert_eq!(changes(&judge.check(&[Call::payment(evm.me(), ether(1))], &[])), []);
}

fn a_delegated_wallet_runs_its_code(engine: Engine) {
    let (evm, sweeper) = (engine.start(), fresh_address());
    let (token, refunder) = (held_token(&evm, "StandardToken"), deploy(&evm.node, "Refunder"));
    let code = evm.node.deploy(compiled("SweepingDelegate"), &abi_encode!("(address)", sweeper));
    evm.node.set_code(evm.me(), &format!("0xef0100{code:x}").parse().unwrap());
    let judge = Judge::new(&evm, &[sweeper, refunder]).erc20(&[token]);

    let build = judge.check(&[call!(refunder, "refund()").paying(ether(4))], &[]);
    assert_eq!(changes(&build), [outflow(1, NATIVE, evm.node.balance(sweeper))]);
    let execute =
        |inner: Call| call!(evm.me(), "execute(address,uint256,bytes)", inner.to, 0, inner.data);
    let calls = [transfer(token, sweeper, ether(5)), approve(token, refunder, ether(6))];
    judge.check(&calls.map(execute), &[]);
}

fn an_erc20_face_of_the_coin_is_not_counted_again(engine: Engine) {
    let (evm, payee) = (engine.start(), fresh_address());
    let (face, spender) = (deploy(&evm.node, "NativeFace"), deploy(&evm.node, "Puller"));
    let judge = Judge::new(&evm, &[face, payee]);
    judge.check(&[call!(face, "send(address)", payee).paying(ether(2))], &[]);

    // This writes to the face's storage while the fee lowers the balance that it shows.
    let build = evm.build(&[approve(face, spender, ether(1))]);
    assert_eq!(changes(&build), []);
    assert_eq!(build["simulation"]["approvals"][0]["amount"].amount(), ether(1));
    super::assert_findings(&build, &[]);
}

/// anvil has no EIP-7708, so a contract at that standard's address logs in its place.
fn logs_of_the_coin_are_not_counted_again(engine: Engine) {
    let (evm, payee) = (engine.start(), fresh_address());
    let logger = address!("fffffffffffffffffffffffffffffffffffffffe");
    evm.node.copy_code(deploy(&evm.node, "NativeFace"), logger);
    let send = call!(logger, "send(address)", payee).paying(ether(2));
    let build = Judge::new(&evm, &[logger, payee]).check(&[send], &[]);
    assert_eq!(build["simulation"]["logs"][0]["address"].address(), logger);
}
