//! A budget is reserved at commit and settles to what the wallet really lost.

use super::{nodes::*, scene::*};
use crate::harness::{
    solana::{Forwarder, Token, instruction_lane},
    *,
};

on_both_nodes!(
    twenty_commits_at_once_get_what_the_budget_holds_and_a_restart_gives_nothing_back,
    twenty_payments_against_a_balance_for_ten_burn_no_fee_on_the_rest,
    a_payment_in_flight_cannot_be_rejected_and_keeps_its_budget,
    a_queued_payment_can_be_rejected_and_gives_its_budget_back,
    an_allowance_is_charged_in_full_though_the_next_leg_resets_it,
    an_allowance_that_is_lowered_or_set_again_is_a_new_one,
);

fn twenty_commits_at_once_get_what_the_budget_holds_and_a_restart_gives_nothing_back<N: Node>() {
    // One unit is for the fees.
    let mut hosted = Hosted::<N>::granted(101);
    let (builds, before) = (hosted.payments(20, 10), hosted.node.funds());

    let replies = at_once(20, |index| hosted.agent.commit(&builds[index]));
    let (refused, passed): (Vec<_>, Vec<_>) =
        replies.into_iter().partition(|reply| reply.is_refusal("policy_denied"));
    assert_eq!((passed.len(), refused.len()), (10, 10));
    hosted.restart();

    assert_eq!(hosted.denied(&hosted.payments(1, 10)[0])["rule"], "budgets[0].perWindow");
    for reply in passed {
        hosted.complete(&actions_of(&reply.ok())[0]);
    }
    hosted.restart();
    hosted.assert_paid(100, 10);
    assert_eq!(hosted.left(), U256::from(101 * N::UNIT) - (before - hosted.node.funds()));
}

fn twenty_payments_against_a_balance_for_ten_burn_no_fee_on_the_rest<N: Node>() {
    let hosted = Hosted::<N>::granted(1000);
    hosted.node.set_funds(105 * N::UNIT);
    let builds = hosted.payments(20, 10);
    // Nothing lands until all are committed, so that every commit passes its own simulation.
    hosted.sendings_are(Fate::RequestLost);
    let actions = at_once(20, |index| hosted.agent.commit_one(&builds[index]));
    hosted.proxy.recover();

    let ended: Vec<_> = actions.iter().map(|action| hosted.ended(action)).collect();
    assert_eq!((in_state(&ended, "completed"), in_state(&ended, "failed")), (10, 10));
    hosted.assert_paid(100, 10);

    let lost = U256::from(105 * N::UNIT) - hosted.node.funds();
    hosted.node.set_funds(1600 * N::UNIT);
    assert_eq!(hosted.left(), U256::from(1000 * N::UNIT) - lost);
}

fn a_payment_in_flight_cannot_be_rejected_and_keeps_its_budget<N: Node>() {
    let hosted = Hosted::<N>::granted(15);
    let (sendings, before) = (hosted.sendings_are(Fate::RequestLost), hosted.node.funds());
    let action = hosted.pay(10);
    sendings.wait_for(1);
    let reserved = hosted.left();

    hosted.agent.report_on_latest(&action, &rejected()).refused("result_mismatch");

    assert_eq!(hosted.denied(&hosted.payments(1, 10)[0])["left"].amount(), reserved);
    hosted.proxy.recover();
    hosted.complete(&action);
    hosted.assert_paid(10, 1);
    let settled = U256::from(15 * N::UNIT) - (before - hosted.node.funds());
    assert_eq!(hosted.left(), settled);
    assert!(reserved < settled, "the fee cap was not reserved");
}

fn a_queued_payment_can_be_rejected_and_gives_its_budget_back<N: Node>() {
    let hosted = Hosted::<N>::granted(100);
    hosted.sendings_are(Fate::RequestLost);
    let ahead: Vec<_> = (0..N::IN_FLIGHT).map(|_| hosted.pay(1)).collect();
    let left = hosted.left();
    let queued = hosted.pay(50);

    hosted.agent.report_on_latest(&queued, &rejected()).ok();

    assert_eq!(hosted.left(), left);
    hosted.proxy.recover();
    for action in ahead.iter().chain([&hosted.pay(1)]) {
        hosted.complete(action);
    }
    hosted.assert_paid(N::IN_FLIGHT as u64 + 1, N::IN_FLIGHT + 1);
}

fn an_allowance_is_charged_in_full_though_the_next_leg_resets_it<N: Node>() {
    let hosted = Hosted::<N>::start();
    let token = hosted.node.token();
    hosted.grant(&hosted.token_terms(&token, 100).with("/spenders", [hosted.node.payee()]));
    let set_and_reset =
        |amount| hosted.build(&hosted.node.approvals(&token, &[amount, U256::ZERO]));
    let before = hosted.node.landed();

    let refusal = hosted.denied(&set_and_reset(N::MAX_ALLOWANCE));
    assert_eq!(refusal["rule"], "budgets[1].perWindow");
    assert_eq!(refusal["needed"].amount(), N::MAX_ALLOWANCE);

    hosted.complete(&hosted.agent.commit_one(&set_and_reset(U256::from(80))));
    assert_eq!(hosted.denied(&set_and_reset(U256::from(21)))["left"], "20");
    assert_eq!(hosted.node.landed(), before + 2);
}

fn an_allowance_that_is_lowered_or_set_again_is_a_new_one<N: Node>() {
    let hosted = Hosted::<N>::start();
    let token = hosted.node.token();
    let set = |amounts: &[u64]| {
        let amounts: Vec<_> = amounts.iter().map(|amount| U256::from(*amount)).collect();
        hosted.build(&hosted.node.approvals(&token, &amounts))
    };
    let terms = hosted.token_terms(&token, 100);
    let grant = hosted.grant(&terms.with("/spenders", [hosted.node.payee()]));
    hosted.complete(&hosted.agent.commit_one(&set(&[80])));

    // The spender may take each allowance just before the next one lands.
    for (amounts, needed) in [(&[79][..], "79"), (&[80], "80"), (&[15, 0, 14, 13], "42")] {
        let refusal = hosted.denied(&set(amounts));
        assert_eq!([&refusal["needed"], &refusal["left"]], [needed, "20"]);
    }

    hosted.owner.delete(&grant).ok();
    hosted.grant(&terms);
    assert_eq!(hosted.denied(&set(&[79]))["rule"], "spenders");
    hosted.complete(&hosted.agent.commit_one(&set(&[0])));
}

#[test]
fn what_is_left_of_an_older_allowance_is_free_until_it_is_set() {
    let node = Anvil::with(&["--chain-id=1337"]);
    let permit2 = install_permit2(&node);
    let hosted = Hosted::new(EvmNode::on(node));
    let (node, me, payee) = (&hosted.node.anvil, hosted.node.me, hosted.node.payee);
    let [token, puller] = ["TalkativeToken", "Puller"].map(|name| node.deploy(compiled(name), &[]));
    node.transact(&call!(token, "mint(address,uint256)", me, 1000));
    let approve = |spender: Address| call!(token, "approve(address,uint256)", spender, 500);
    let allow = |amount: u64| {
        call!(permit2, "approve(address,address,uint160,uint48)", token, puller, amount, DEADLINE)
    };
    let terms = hosted.token_terms(&token.to_string(), 1500);
    let grant = hosted.grant(&terms.with("/spenders", [puller, permit2]));
    let commit = |calls: &[Call]| hosted.agent.commit_one(&hosted.build(&batch(calls)));
    hosted.complete(&commit(&[approve(puller), approve(permit2), allow(500)]));
    hosted.owner.delete(&grant).ok();
    hosted.grant(
        &hosted.token_terms(&token.to_string(), 70).with("/targets", [token, puller, permit2]),
    );

    hosted.complete(&commit(&[
        call!(puller, "pull(address,address,uint256)", token, payee, 30),
        call!(puller, "pullThrough(address,address,address,uint160)", permit2, token, payee, 40),
    ]));
    assert_eq!(node.token_balance(token, payee), U256::from(70));

    let approve_and_pay = call!(token, "approveAndPay(address,uint256)", puller, 400);
    for lower in [allow(400), approve_and_pay] {
        assert_eq!(hosted.denied(&hosted.build(&batch(&[lower])))["rule"], "spenders");
    }
}

#[test]
fn a_delegation_is_free_beside_a_transfer_but_not_when_a_program_sets_it_again() {
    let hosted = Hosted::<SvmNode>::start();
    let SvmNode { surfpool, wallet, payee } = &hosted.node;
    let (me, payee) = (wallet.address, *payee);
    let token = Token::issue(surfpool, me, 1000, None);
    let approve = token.approve(me, payee, 500);
    let forwarded = Forwarder::deploy(surfpool).forward(&approve);
    wallet.send(surfpool, &[approve], &[]);
    let terms = hosted.token_terms(&token.mint.to_string(), 30);

    let again = hosted.build(&instruction_lane(&[&[forwarded]]));
    hosted.grant(&calling(&terms, &again));
    assert_eq!(hosted.denied(&again)["rule"], "spenders");

    hosted.grant(&terms);
    let pay = instruction_lane(&[&[token.open(me, payee), token.transfer(me, payee, 30)]]);
    hosted.complete(&hosted.agent.commit_one(&hosted.build(&pay)));
    assert_eq!(token.balance(surfpool, payee), 30);
}

#[test]
fn a_withdrawal_from_a_vault_goes_only_to_the_wallet() {
    let hosted = Hosted::<EvmNode>::start();
    let (node, me, payee) = (&hosted.node.anvil, hosted.node.me, hosted.node.payee);
    let (vault, unit) = (node.deploy(compiled("DepositBox"), &[]), U256::from(EvmNode::UNIT));
    node.transact(&call!(vault, "deposit(address)", me).paying(ether(1)));
    let named = json!([{ "address": vault, "functions": ["withdraw(address,uint256)"] }]);
    hosted.grant(&hosted.terms(1).with("/targets", named));
    let withdrawal =
        |to: Address| hosted.build(&batch(&[call!(vault, "withdraw(address,uint256)", to, unit)]));

    assert_eq!(hosted.denied(&withdrawal(payee))["rule"], "findings");
    hosted.complete(&hosted.agent.commit_one(&withdrawal(me)));
    hosted.assert_paid(0, 1);
}
