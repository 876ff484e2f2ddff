//! Which tokens a batch protects because one of its targets may take them.

use super::scene::*;
use crate::harness::*;

const DOUBT: &str = "An old allowance on another token may not be covered";

/// Whether a payment to `spender` bounds the token, and whether its review has doubts.
fn cover(smart: &Smart, spender: Address, token: Address) -> [bool; 2] {
    smart.grant(&[], json!({}));
    let build = smart.build(&[Call::payment(spender, ether(1))]);
    let bounds = build["report"]["batches"][0]["bounds"].items();
    let review =
        smart.agent.get(&format!("{}/review", action_path(&smart.owner.commit_one(&build)))).ok();
    smart.ended(&smart.agent.actions()[0]);
    [
        bounds.iter().any(|bound| bound["asset"].text().parse() == Ok(token)),
        mentions(&review, DOUBT),
    ]
}

fn approval(token: Address, spender: Address) -> Call {
    call!(token, "approve(address,uint256)", spender, ether(5))
}

#[test]
fn a_right_that_the_wallet_gave_is_covered_and_one_that_a_stranger_logs_is_only_told() {
    let smart = Smart::start(Kind::Delegated);
    let (node, me) = (&smart.node, smart.me());
    let (spender, token) = (fresh_address(), deploy_token(node));
    assert_eq!(cover(&smart, spender, token), [false, false]);

    let loud = node.deploy(compiled("LoudToken"), &[]);
    let log = |token, amount: u8| {
        node.transact(&call!(token, "log(address,address,uint256)", me, spender, amount))
    };
    // As a token does that logs what is left whenever the spender draws on it, even nothing.
    log(loud, 0);
    smart.behind_its_back(&approval(loud, spender));
    log(loud, 4);
    assert_eq!(cover(&smart, spender, loud), [true, false]);

    let junk = node.deploy(compiled("LoudToken"), &[]);
    log(junk, 1);
    assert_eq!(cover(&smart, spender, junk), [false, true]);
    assert_eq!(cover(&smart, spender, loud), [true, true]);
}

#[test]
fn a_right_given_in_a_user_operation_is_covered() {
    let smart = Smart::start(Kind::Sponsored);
    let (spender, token) = (fresh_address(), deploy_token(&smart.node));
    smart.node.transact(&transfer(token, smart.me(), ether(10)));
    smart.grant(&[], json!({ "otherwise": "ask" }));
    let held = smart.commit(&[approval(token, spender)]);
    smart.owner.intervene(&held, "approve").ok();
    smart.complete(&held);
    assert_eq!(cover(&smart, spender, token), [true, false]);
}

#[test]
fn a_review_says_so_when_the_node_searches_no_logs() {
    let smart = Smart::start(Kind::Delegated);
    smart.proxy.intercept(|call| {
        (call["method"] == "eth_getLogs").then(|| rpc_error(call, -32600, "up to a 10 block range"))
    });
    assert_eq!(cover(&smart, fresh_address(), fresh_address()), [false, true]);
}

#[test]
fn a_right_to_one_nft_is_covered() {
    let smart = Smart::start(Kind::Module);
    let (spender, coin) = (fresh_address(), deploy_token(&smart.node));
    let nft =
        smart.node.deploy(compiled("PaidCollectible"), &abi_encode!("(address,uint256)", coin, 0));
    smart.behind_its_back(&call!(nft, "mint(uint256)", 7));
    assert_eq!(cover(&smart, spender, nft), [false, false]);
    smart.behind_its_back(&call!(nft, "approve(address,uint256)", spender, 7));
    assert_eq!(cover(&smart, spender, nft), [true, false]);
}

#[test]
fn a_stranger_who_also_pays_the_safe_gets_no_token_bounded() {
    let smart = Smart::start(Kind::Module);
    let (spender, junk) = (fresh_address(), smart.node.deploy(compiled("LoudToken"), &[]));
    smart.node.transact(
        &call!(junk, "log(address,address,uint256)", smart.me(), spender, 1).paying(U256::ONE),
    );
    assert_eq!(cover(&smart, spender, junk), [false, true]);
}
