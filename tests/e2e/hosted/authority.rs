//! The signer signs only what a grant covers, and only while the grant stands.

use super::{nodes::Node, scene::*};
use crate::harness::*;

on_both_nodes!(
    dust_to_an_allowed_recipient_does_not_cover_the_rest_through_a_contract,
    an_approval_does_not_pass_for_a_transfer_to_an_allowed_recipient,
    explicit_actions_do_not_pass_for_a_granted_app,
    revoking_the_grant_ends_what_is_queued_and_leaves_no_gap,
    locking_the_wallet_ends_what_is_queued_and_leaves_no_gap,
);

fn dust_to_an_allowed_recipient_does_not_cover_the_rest_through_a_contract<N: Node>() {
    let hosted = Hosted::<N>::start();
    let terms = hosted.terms(100).with("/recipients", [hosted.node.payee()]);

    let diverted = hosted.build(&hosted.node.relayed_payment(false));
    hosted.grant(&calling(&terms, &diverted));
    assert_eq!(hosted.denied(&diverted)["rule"], "recipients");
    hosted.assert_paid(0, 0);

    let honest = hosted.build(&hosted.node.relayed_payment(true));
    hosted.grant(&calling(&terms, &honest));
    hosted.complete(&hosted.agent.commit_one(&honest));
    assert_eq!(hosted.node.paid(), 51 * N::UNIT);
}

fn an_approval_does_not_pass_for_a_transfer_to_an_allowed_recipient<N: Node>() {
    let hosted = Hosted::<N>::start();
    let token = hosted.node.token();
    hosted.grant(&hosted.token_terms(&token, 100).with("/recipients", [hosted.node.payee()]));
    let before = hosted.node.landed();

    let approval = hosted.build(&hosted.node.approvals(&token, &[U256::from(10)]));

    assert_eq!(hosted.denied(&approval)["rule"], "spenders");
    assert_eq!(hosted.node.landed(), before);
}

fn explicit_actions_do_not_pass_for_a_granted_app<N: Node>() {
    let hosted = Hosted::<N>::start();
    hosted.grant(&hosted.terms(100).with("/apps", ["payroll"]));

    let body = hosted.node.payment(N::UNIT);

    hosted.agent.build(&body.with("/app", "payroll")).refused("not_found");
    let build = hosted.build(&body);
    hosted.agent.commit(&build.with("/origin/app", "payroll")).refused("build_invalid");
    assert_eq!(hosted.denied(&build)["rule"], "apps");
    hosted.assert_paid(0, 0);
}

/// Fills the room for transactions in flight and queues three more, before the owner calls `withdraw`.
fn withdrawn_while_queued<N: Node>(withdraw: impl Fn(&Hosted<N>, &str)) {
    let hosted = Hosted::<N>::start();
    let grant = hosted.grant(&hosted.terms(100));
    let sendings = hosted.sendings_are(Fate::Swallowed);
    let actions: Vec<_> = (0..N::IN_FLIGHT + 3).map(|_| hosted.pay(1)).collect();
    let (signed, queued) = actions.split_at(N::IN_FLIGHT);
    eventually("a full flight", || (sendings.distinct() == N::IN_FLIGHT).then_some(()));

    withdraw(&hosted, &grant);

    for action in queued {
        assert_eq!(statuses(&hosted.agent.wait_for(action, "failed")), ["not_sent"]);
    }
    assert_eq!(sendings.distinct(), N::IN_FLIGHT);
    hosted.proxy.recover();
    for action in signed {
        hosted.complete(action);
    }
    hosted.set_mode("auto");
    hosted.grant(&hosted.terms(100));
    hosted.complete(&hosted.pay(50));
    hosted.assert_paid(N::IN_FLIGHT as u64 + 50, N::IN_FLIGHT + 1);
}

fn revoking_the_grant_ends_what_is_queued_and_leaves_no_gap<N: Node>() {
    withdrawn_while_queued::<N>(|hosted, grant| drop(hosted.owner.delete(grant).ok()));
}

fn locking_the_wallet_ends_what_is_queued_and_leaves_no_gap<N: Node>() {
    withdrawn_while_queued::<N>(|hosted, _| hosted.set_mode("denied"));
}
