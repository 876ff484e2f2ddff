//! ERC-20 tokens that are sloppy, odd or hostile.

use alloy_primitives::address;

use super::{approve, assert_findings, deploy, held_token, judge::Judge};
use crate::harness::*;

on_both_engines!(
    wrapping_and_unwrapping_show_both_sides,
    a_logged_transfer_that_moves_nothing_is_no_inflow,
    a_silent_outflow_is_shown,
    fees_are_measured_on_both_sides,
    burning_is_an_outflow_and_nothing_critical,
    a_token_of_shares_is_measured_and_its_rounding_is_no_warning,
    returning_false_fails_and_returning_nothing_passes,
    a_transfer_that_delivers_nothing_is_flagged,
    an_unreadable_token_spoils_only_its_own_evidence,
    a_balance_that_stops_answering_is_unmeasured,
    calls_that_go_nowhere_are_flagged,
);

const DEAD: Address = address!("000000000000000000000000000000000000dead");

fn wrapping_and_unwrapping_show_both_sides(engine: Engine) {
    let evm = engine.start();
    let weth = deploy_weth(&evm.node);
    let calls =
        [call!(weth, "deposit()").paying(ether(3)), call!(weth, "withdraw(uint256)", ether(1))];
    let build = Judge::new(&evm, &[weth]).erc20(&[weth]).check(&calls, &[]);
    assert_eq!(changes(&build).len(), 4);
}

fn a_logged_transfer_that_moves_nothing_is_no_inflow(engine: Engine) {
    let (evm, thief) = (engine.start(), fresh_address());
    let [boasting, noisy] = ["BoastingToken", "NoisyToken"].map(|name| held_token(&evm, name));
    let judge = Judge::new(&evm, &[boasting, thief]).erc20(&[boasting, noisy]);

    let airdrop = call!(boasting, "airdrop(uint256)", ether(500)).paying(ether(1));
    assert_eq!(
        changes(&judge.check(&[airdrop], &["event_mismatch"])),
        [outflow(1, NATIVE, ether(1))]
    );
    let claim = call!(noisy, "claimReward(address,uint256)", thief, ether(5));
    judge.check(&[claim], &["event_mismatch"]);
}

fn a_silent_outflow_is_shown(engine: Engine) {
    let (evm, thief) = (engine.start(), fresh_address());
    let token = held_token(&evm, "SilentToken");
    let judge = Judge::new(&evm, &[thief]).erc20(&[token]);
    for call in [
        transfer(token, thief, ether(5)),
        call!(token, "claimReward(address,uint256)", thief, ether(5)),
    ] {
        let build = judge.check(&[call], &["silent_balance_change"]);
        assert_eq!(build["simulation"]["balanceChanges"][0]["counterparty"].address(), thief);
    }
}

fn fees_are_measured_on_both_sides(engine: Engine) {
    let (evm, payee) = (engine.start(), fresh_address());
    let puller = deploy(&evm.node, "Puller");
    let tokens = ["FeeToken", "ClawbackToken", "SurchargeToken"].map(|name| held_token(&evm, name));
    let judge = Judge::new(&evm, &[payee, puller, DEAD]).erc20(&tokens);
    for token in tokens {
        judge.check(&[transfer(token, payee, ether(100))], &["transfer_fee"]);
    }
    let pull = call!(puller, "pull(address,address,uint256)", tokens[0], payee, ether(10));
    judge.check(&[approve(tokens[0], puller, ether(10)), pull], &["transfer_fee"]);
}

fn burning_is_an_outflow_and_nothing_critical(engine: Engine) {
    let (evm, payee) = (engine.start(), fresh_address());
    let [burnable, deflating] =
        ["BurnableToken", "DeflatingToken"].map(|name| held_token(&evm, name));
    let judge = Judge::new(&evm, &[payee]).erc20(&[burnable, deflating]);
    let build = judge.check(&[call!(burnable, "burn(uint256)", ether(5))], &[]);
    assert_eq!(changes(&build), [outflow(1, burnable, ether(5))]);
    let build = judge.check(&[transfer(deflating, payee, ether(100))], &["transfer_fee"]);
    assert_eq!(build["report"]["findings"][0]["severity"], "warning");
}

fn a_token_of_shares_is_measured_and_its_rounding_is_no_warning(engine: Engine) {
    let (evm, payee) = (engine.start(), fresh_address());
    let token = held_token(&evm, "RebasingToken");
    let judge = Judge::new(&evm, &[payee]).erc20(&[token]);
    judge.check(&[call!(token, "rebase(uint256)", 1_501)], &["silent_balance_change"]);
    let amount = ether(100) + U256::from(1);
    let build = judge.check(&[transfer(token, payee, amount)], &[]);
    assert_ne!(changes(&build), [outflow(1, token, amount)], "the amount should round");
}

fn returning_false_fails_and_returning_nothing_passes(engine: Engine) {
    let (evm, payee) = (engine.start(), fresh_address());
    let [refusing, void] = ["FalseToken", "VoidToken"].map(|name| held_token(&evm, name));
    let too_much = transfer(refusing, payee, ether(1_001));
    let build = evm.build(std::slice::from_ref(&too_much));
    assert_failed(&build);
    assert!(mentions(&build["report"]["steps"][0]["revert"], "returned false"));
    assert_eq!(evm.node.receipt(evm.wallet.send(&evm.node, &too_much))["status"], "0x1");

    let calls = [refusing, void].map(|token| transfer(token, payee, ether(1)));
    Judge::new(&evm, &[payee]).erc20(&[refusing, void]).check(&calls, &[]);
}

fn a_transfer_that_delivers_nothing_is_flagged(engine: Engine) {
    let (evm, payee) = (engine.start(), fresh_address());
    let [idle, diverting] = ["IdleToken", "DivertingToken"].map(|name| held_token(&evm, name));
    let judge = Judge::new(&evm, &[payee]).erc20(&[idle, diverting]);
    judge.check(&[transfer(idle, payee, ether(5))], &["event_mismatch"]);
    judge.check(&[transfer(idle, payee, U256::ZERO), transfer(idle, evm.me(), ether(5))], &[]);

    let diverted = transfer(diverting, payee, ether(5));
    let build = evm.build(std::slice::from_ref(&diverted));
    evm.wallet.send(&evm.node, &diverted);
    let lost = ether(1_000) - evm.node.token_balance(diverting, evm.me());
    assert_eq!(evm.node.token_balance(diverting, payee), U256::ZERO);
    assert_eq!(changes(&build), [outflow(1, diverting, lost)]);
    assert!(!mentions(&build["report"]["otherChanges"], payee));
    assert!(findings(&build).contains(&"transfer_fee"));
}

fn an_unreadable_token_spoils_only_its_own_evidence(engine: Engine) {
    let (evm, payee) = (engine.start(), fresh_address());
    let tokens = ["UnreadableToken", "StandardToken"].map(|name| held_token(&evm, name));
    let calls = tokens.map(|token| transfer(token, payee, ether(5)));
    let build = Judge::new(&evm, &[payee]).erc20(&tokens).check(&calls, &["unmeasured_asset"]);
    let finding = &build["report"]["findings"][0];
    assert!(finding["severity"] == "critical" && finding["step"] == 1, "{finding}");
    assert!(mentions(finding, tokens[0]));
}

fn a_balance_that_stops_answering_is_unmeasured(engine: Engine) {
    let (evm, payee) = (engine.start(), fresh_address());
    let token = held_token(&evm, "HidingToken");
    assert_findings(&evm.build(&[call!(token, "claimReward()")]), &["unmeasured_asset"]);

    evm.node.transact(&call!(token, "hide(address)", payee));
    let judge = Judge::new(&evm, &[]).erc20(&[token]);
    judge.check(&[transfer(token, payee, ether(5))], &["unmeasured_asset"]);
}

fn calls_that_go_nowhere_are_flagged(engine: Engine) {
    let (evm, nobody) = (engine.start(), fresh_address());
    let token = held_token(&evm, "StandardToken");
    let judge = Judge::new(&evm, &[token, nobody]).erc20(&[token]);
    judge.check(&[transfer(nobody, token, ether(5))], &["no_code_at_target"]);
    judge.check(&[approve(nobody, token, ether(5))], &["no_code_at_target"]);
    judge.check(&[transfer(token, token, ether(5))], &["recipient_is_token"]);
    judge.check(&[Call::payment(nobody, ether(1))], &[]);
}
