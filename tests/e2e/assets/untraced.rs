//! What the node's engine can still show when it is told less than revm sees.

use super::{approve, assert_findings, deploy, held_token, judge::Judge};
use crate::harness::*;

fn on_a_node_without_tracers() -> (Evm, Proxy) {
    let node = Anvil::start();
    let proxy = Proxy::to(&node.url);
    proxy.hide("debug_");
    (Engine::Node.start_at(node, &proxy.url, ""), proxy)
}

#[test]
fn a_swap_is_exact_and_says_what_it_could_not_look_into() {
    let (evm, _proxy) = on_a_node_without_tracers();
    let dex = evm.uniswap();
    let judge = Judge::new(&evm, &[dex.router, dex.pair]).erc20(&[dex.sold, dex.bought]);
    let calls = [dex.approve(ether(150)), dex.swap(ether(100), evm.me())];
    judge.check(&calls, &["untraced", "untraced", "unmeasured_position"]);
}

#[test]
fn silent_tokens_in_the_calldata_and_inner_payments_are_measured() {
    let ((evm, _proxy), payee) = (on_a_node_without_tracers(), fresh_address());
    let [payer, puller] = ["Payer", "Puller"].map(|name| deploy(&evm.node, name));
    let [silent, fee] = ["SilentToken", "FeeToken"].map(|name| held_token(&evm, name));
    let judge = Judge::new(&evm, &[payee, payer, puller]).erc20(&[silent, fee]);
    let silently = ["silent_balance_change", "untraced", "unmeasured_position"];

    judge.check(&[call!(silent, "claimReward(address,uint256)", payee, 5)], &silently);
    judge.check(&[approve(silent, puller, ether(9))], &["untraced"]);
    judge.check(&[call!(puller, "pull(address,address,uint256)", silent, payee, 5)], &silently);
    judge.check(&[transfer(fee, payee, ether(5))], &["transfer_fee", "untraced"]);
    for function in ["pay(address)", "payAndUndo(address)"] {
        judge.check(
            &[call!(payer, function, payee).paying(ether(1))],
            &["untraced", "unmeasured_position"],
        );
    }
}

#[test]
fn a_recipient_that_only_storage_names_is_found_on_both_engines() {
    for engine in [Engine::Revm, Engine::Node] {
        let (evm, thief) = (engine.start(), fresh_address());
        let token = evm.node.deploy(compiled("SkimmingToken"), &abi_encode!("(address)", thief));
        evm.node.transact(&call!(token, "mint(address,uint256)", evm.me(), 100));
        let claim = call!(token, "claimReward()");
        let build = evm.build(std::slice::from_ref(&claim));
        evm.wallet.send(&evm.node, &claim);

        assert_eq!(changes(&build), [outflow(1, token, evm.node.token_balance(token, thief))]);
        assert_eq!(build["report"]["otherChanges"][0]["account"].address(), thief);
        assert_findings(&build, &["silent_balance_change"]);
    }
}
