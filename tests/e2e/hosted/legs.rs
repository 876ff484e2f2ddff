//! An EVM leg is signed only after the one before it has succeeded.

use super::{nodes::*, scene::*};
use crate::harness::*;

/// An approval and a swap of 100 tokens, of which the approval waits in the pool. Also returns the grant's path.
fn waiting_swap() -> (Hosted<EvmNode>, UniswapV2, Value, String) {
    let hosted = Hosted::<EvmNode>::start();
    let exchange = UniswapV2::deploy(&hosted.node.anvil, hosted.node.me);
    let terms = hosted.token_terms(&exchange.sold.to_string(), ether(150));
    let grant = hosted.grant(
        &terms
            .with("/spenders", [exchange.router])
            .with("/targets", [exchange.sold, exchange.router]),
    );
    hosted.node.anvil.pause_mining();
    let build = hosted.build(&batch(&exchange.approve_and_swap(ether(100), hosted.node.me)));
    let action = hosted.agent.commit_one(&build);
    assert_eq!(hosted.node.wait_for_pool(1)[0]["to"].address(), exchange.sold);
    (hosted, exchange, action, grant)
}

fn tokens_left(hosted: &Hosted<EvmNode>, exchange: &UniswapV2) -> U256 {
    hosted.denied(&hosted.build(&batch(&[exchange.approve(ether(500))])))["left"].amount()
}

#[test]
fn an_approval_and_a_swap_go_out_leg_by_leg() {
    let (hosted, exchange, action, _) = waiting_swap();
    let EvmNode { anvil, me, .. } = &hosted.node;
    hosted.agent.assert_stays(&action, "submitted");
    assert_eq!(hosted.node.pool().len(), 1);

    anvil.mine(1);
    assert_eq!(hosted.node.wait_for_pool(1)[0]["to"].address(), exchange.router);
    anvil.mine(1);

    let action = hosted.complete(&action);
    assert_eq!(action["outcome"]["verdict"], "as_simulated");
    assert_eq!(anvil.token_balance(exchange.sold, *me), ether(900));
    let bought = anvil.token_balance(exchange.bought, *me);
    assert!(bought > ether(199) && mentions(&action["outcome"]["actual"], bought));
    assert_eq!((hosted.node.landed(), tokens_left(&hosted, &exchange)), (2, ether(50)));
}

#[test]
fn a_swap_whose_price_moved_after_the_approval_is_not_signed() {
    let (hosted, exchange, action, _) = waiting_swap();
    // The server sees the approval only together with the new price.
    hosted.proxy.fail_after(0, Fault::Status(503));
    exchange.move_price(&hosted.node.anvil, 500);
    hosted.proxy.recover();

    let action = hosted.agent.wait_for(&action, "failed");
    assert_eq!(statuses(&action), ["succeeded", "not_sent"]);
    assert!(mentions(&action["outcome"]["reason"], "the chain has changed"), "{action:#}");
    assert_eq!((hosted.node.landed(), hosted.node.pool().len()), (1, 0));
    // The allowance stands, so it stays charged.
    assert_eq!(tokens_left(&hosted, &exchange), ether(50));
}

#[test]
fn a_revocation_between_legs_stops_the_second() {
    let (hosted, _, action, grant) = waiting_swap();

    hosted.owner.delete(&grant).ok();
    hosted.node.resume_mining();

    assert_eq!(statuses(&hosted.agent.wait_for(&action, "failed")), ["succeeded", "not_sent"]);
    assert_eq!(hosted.node.landed(), 1);
}

#[test]
fn when_the_first_leg_reverts_the_second_is_skipped_and_only_the_fee_is_charged() {
    let hosted = Hosted::<EvmNode>::start();
    let (node, shop) = (&hosted.node, Shop::deploy(&hosted.node.anvil));
    let build = hosted.build(&batch(&[shop.buy(), node.pay(10 * EvmNode::UNIT)]));
    hosted.grant(&calling(&hosted.terms(200), &build));
    let sendings = hosted.sendings_are(Fate::RequestLost);
    let action = hosted.agent.commit_one(&build);
    sendings.wait_for(1);

    shop.close(&node.anvil);
    hosted.proxy.recover();

    let action = hosted.agent.wait_for(&action, "failed");
    assert_eq!(statuses(&action), ["failed", "skipped"]);
    assert!(mentions(&action["outcome"]["reason"], "Shop: closed"), "{action:#}");
    hosted.assert_paid(0, 1);
    assert_eq!(hosted.left(), ether(2) - (ether(100) - node.funds()));
    hosted.complete(&hosted.pay(10));
    hosted.assert_paid(10, 2);
}

#[test]
fn an_outflow_larger_than_simulated_is_charged_in_full() {
    let hosted = Hosted::<EvmNode>::start();
    let EvmNode { anvil, me, .. } = &hosted.node;
    let exchange = UniswapV2::deploy(anvil, *me);
    hosted.same_key().send(anvil, &exchange.approve(ether(400)));
    let terms = hosted.token_terms(&exchange.sold.to_string(), ether(150));
    hosted.grant(
        &terms
            .with("/spenders", [exchange.router])
            .with("/targets", [exchange.sold, exchange.router]),
    );
    let signature = "swapTokensForExactTokens(uint256,uint256,address[],address,uint256)";
    let path = format!("[{},{}]", exchange.sold, exchange.bought);
    let swap = call!(exchange.router, signature, ether(200), ether(400), path, me, DEADLINE);
    let sendings = hosted.sendings_are(Fate::RequestLost);
    let action = hosted.agent.commit_one(&hosted.build(&batch(&[swap])));
    sendings.wait_for(1);

    exchange.move_price(anvil, 2000);
    hosted.proxy.recover();

    assert_eq!(hosted.complete(&action)["outcome"]["verdict"], "differs");
    let sold = ether(1000) - anvil.token_balance(exchange.sold, *me);
    assert!(sold > ether(120));
    assert_eq!(tokens_left(&hosted, &exchange), ether(150) - sold);
}
