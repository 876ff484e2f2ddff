//! Allowances, on tokens and in Permit2.

use alloy_primitives::{U160, address};

use super::{approve, assert_findings, deploy, held_token, judge::Judge};
use crate::harness::*;

on_both_engines!(
    a_standing_allowance_may_need_a_reset,
    an_allowance_spent_with_no_event_is_shown,
    hidden_approvals_are_shown,
    unlimited_approvals_and_keys_as_spenders_are_flagged,
    permit2_approvals_and_pulls_are_exact,
    a_standard_that_cannot_be_measured_is_flagged,
);

fn a_standing_allowance_may_need_a_reset(engine: Engine) {
    let evm = engine.start();
    let (token, spender) = (held_token(&evm, "ResetFirstToken"), deploy(&evm.node, "Puller"));
    let judge = Judge::new(&evm, &[spender]).erc20(&[token]);
    let set = |amount| approve(token, spender, ether(amount));
    judge.check(&[set(5)], &[]);

    let build = evm.build(&[set(6)]);
    assert_failed(&build);
    assert!(mentions(&build["simulation"]["warnings"], "approving 0 first"));
    assert_eq!(judge.execute(&[set(6)], &build), []);
    judge.check(&[set(0), set(6)], &[]);
}

fn an_allowance_spent_with_no_event_is_shown(engine: Engine) {
    let (evm, payee) = (engine.start(), fresh_address());
    let (token, puller) = (held_token(&evm, "StandardToken"), deploy(&evm.node, "Puller"));
    let judge = Judge::new(&evm, &[puller, payee]).erc20(&[token]);
    judge.check(&[approve(token, puller, ether(9))], &[]);
    let pull = call!(puller, "pull(address,address,uint256)", token, payee, ether(4));
    let build = judge.check(&[pull], &[]);
    let left = evm.node.allowance(token, evm.me(), puller);
    assert_eq!(build["simulation"]["approvals"][0]["amount"].amount(), left);
}

fn hidden_approvals_are_shown(engine: Engine) {
    let (evm, thief) = (engine.start(), fresh_address());
    let mined_for_zeros = address!("00000000000042d473030f116ddee9f6b43ac78b");
    let tokens = ["BackdoorToken", "DisguisedToken"].map(|name| held_token(&evm, name));
    let judge = Judge::new(&evm, &[thief, mined_for_zeros]).erc20(&tokens);
    for spender in [thief, mined_for_zeros] {
        let claim = call!(tokens[0], "claimReward(address,uint256)", spender, ether(5));
        judge.check(&[claim], &["spender_is_eoa"]);
    }
    judge.check(&[approve(tokens[1], thief, ether(5))], &["spender_is_eoa"]);
}

fn unlimited_approvals_and_keys_as_spenders_are_flagged(engine: Engine) {
    let (evm, key, delegated) = (engine.start(), fresh_address(), fresh_address());
    let (token, contract) = (held_token(&evm, "StandardToken"), deploy(&evm.node, "Puller"));
    evm.node.set_code(delegated, &format!("0xef0100{contract:x}").parse().unwrap());
    let judge = Judge::new(&evm, &[key, delegated, contract]).erc20(&[token]);

    let build = judge.check(&[approve(token, contract, U256::MAX)], &["unlimited_approval"]);
    assert_eq!(build["simulation"]["approvals"][0]["unlimited"], true);
    for spender in [key, delegated] {
        judge.check(&[approve(token, spender, ether(1))], &["spender_is_eoa"]);
    }
    judge.check(&[key, contract].map(|spender| approve(token, spender, U256::ZERO)), &[]);
}

fn permit2_approvals_and_pulls_are_exact(engine: Engine) {
    let (evm, payee) = (engine.start_on(Anvil::with(&["--chain-id=1337"]), ""), fresh_address());
    let (token, puller) = (held_token(&evm, "StandardToken"), deploy(&evm.node, "Puller"));
    let permit2 = install_permit2(&evm.node);
    let judge = Judge::new(&evm, &[permit2, puller, payee]).erc20(&[token]).permit2(permit2, token);
    let allow = |amount: U256| {
        call!(permit2, "approve(address,address,uint160,uint48)", token, puller, amount, DEADLINE)
    };
    let build = judge.check(&[approve(token, permit2, ether(50)), allow(ether(20))], &[]);
    assert_eq!(build["report"]["rights"][1]["deadline"].amount(), U256::from(DEADLINE));

    let pull = "pullThrough(address,address,address,uint160)";
    judge.check(&[call!(puller, pull, permit2, token, payee, ether(7))], &[]);
    judge.check(&[allow(U256::from(U160::MAX))], &["unlimited_approval"]);
    let lockdown = call!(permit2, "lockdown((address,address)[])", format!("[({token},{puller})]"));
    judge.check(&[lockdown], &[]);
}

fn a_standard_that_cannot_be_measured_is_flagged(engine: Engine) {
    let (evm, other) = (engine.start(), fresh_address());
    let token = deploy(&evm.node, "ClaimsToken");
    evm.node.transact(&call!(token, "mint(address,uint256,uint256)", evm.me(), 1, 100));
    for call in [
        call!(token, "transfer(address,uint256,uint256)", other, 1, 5),
        call!(token, "approve(address,uint256,uint256)", other, 1, 5),
        call!(token, "setOperator(address,bool)", other, true),
    ] {
        assert_findings(&evm.build(&[call]), &["unmeasured_asset"]);
    }
}
