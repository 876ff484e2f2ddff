//! A hosted Solana transaction that calls a program which could change ends with floors on the wallet's balances.

use super::{nodes::*, scene::*};
use crate::harness::{solana::*, *};

/// A program that makes the payment which an account of its own describes.
struct Stall {
    hosted: Hosted<SvmNode>,
    program: Forwarder,
    terms: Key,
}

impl Stall {
    fn open() -> Self {
        let hosted = Hosted::<SvmNode>::start();
        Self { program: Forwarder::deploy(&hosted.node.surfpool), terms: fresh_key(), hosted }
    }

    fn charging(&self, payment: &Instruction) -> Value {
        instruction_lane(&[&[self.program.forward_stored(
            &self.hosted.node.surfpool,
            self.terms,
            payment,
        )]])
    }

    /// The stall changes its charge once the transaction is signed, and a node that checks nothing first then runs it.
    fn pay_while_it_changes(&self, reviewed: &Instruction, later: &Instruction) -> Value {
        let hosted = &self.hosted;
        let build = hosted.build_now(&self.charging(reviewed));
        assert_eq!(
            build["report"]["execution"],
            json!({ "kind": "plain_key", "atomic": true, "enforced": true })
        );
        let sendings = hosted.sendings_are(Fate::RequestLost);
        let action = hosted.agent.commit_one(&build);
        sendings.wait_for(1);
        self.charging(later);
        hosted.proxy.intercept(|call| {
            if call["method"] == "sendTransaction" {
                call["params"][1]["skipPreflight"] = true.into();
            }
            None
        });
        hosted.proxy.recover();
        hosted.ended(&action)
    }
}

#[test]
fn a_program_that_takes_more_after_signing_gets_nothing_and_one_within_the_tolerance_is_paid() {
    let stall = Stall::open();
    let (hosted, node) = (&stall.hosted, &stall.hosted.node.surfpool);
    let (me, payee) = (hosted.node.wallet.address, hosted.node.payee);
    node.set_balance(payee, SOL);
    let tokens = [None, Some(token::Extension::FeeInBps(0))]
        .map(|extension| Token::issue(node, me, 1_000_000, extension));
    tokens
        .iter()
        .for_each(|token| drop(hosted.node.wallet.send(node, &[token.open(me, payee)], &[])));
    let targets = json!([stall.program.program.to_string()]);
    for token in [None, Some(tokens[0]), Some(tokens[1])] {
        let terms = token.map_or(hosted.terms(1), |token| {
            hosted.token_terms(&token.mint.to_string(), 1_000_000)
        });
        hosted.grant(&terms.with("/targets", &targets).with("/enforced", true));
        let pay = |amount| {
            token.map_or(native::transfer(me, payee, amount), |token| {
                token.transfer(me, payee, amount)
            })
        };
        let paid = || token.map_or_else(|| node.balance(payee), |token| token.balance(node, payee));
        let (before, lamports) = (paid(), node.balance(me));

        let ended = stall.pay_while_it_changes(&pay(100_000), &pay(100_501));
        assert_eq!(
            [&ended["state"], &ended["outcome"]["funds"]],
            ["failed", "not_moved"],
            "{ended:#}"
        );
        assert_eq!(
            (paid(), U256::from(lamports - node.balance(me))),
            (before, legs(&ended)[0]["fee"].amount())
        );

        let ended = stall.pay_while_it_changes(&pay(100_000), &pay(100_500));
        assert_eq!((ended["state"].text(), paid() - before), ("completed", 100_500), "{ended:#}");
    }
}

#[test]
fn floors_are_set_from_the_balance_just_before_signing_and_can_be_left_out() {
    let stall = Stall::open();
    let (hosted, node) = (&stall.hosted, &stall.hosted.node);
    let body = stall.charging(&node.pay(SvmNode::UNIT));
    let builds = [0, 1].map(|_| hosted.build_now(&body));
    hosted.grant(&calling(&hosted.terms(10), &builds[0]).with("/enforced", true));
    // The first leaves the wallet below the floor that the second was reviewed with.
    for action in builds.each_ref().map(|build| hosted.agent.commit_one(build)) {
        hosted.complete(&action);
    }
    hosted.assert_paid(2, 2);

    let bare = hosted.build_now(&body.with("/execution", "plain_key"));
    assert_eq!(hosted.denied(&bare)["rule"], "enforced");
    let plain = hosted.build_now(&node.payment(1));
    assert_eq!(
        (&plain["report"]["execution"]["enforced"], &plain["report"]["batches"]),
        (&json!(true), &Value::Null)
    );
}

#[test]
fn a_program_that_takes_a_right_after_signing_keeps_none() {
    let stall = Stall::open();
    let (hosted, node) = (&stall.hosted, &stall.hosted.node.surfpool);
    let (me, payee) = (hosted.node.wallet.address, hosted.node.payee);
    let token = Token::issue(node, me, 1000, None);
    let terms = hosted.token_terms(&token.mint.to_string(), 1000);
    hosted.grant(&terms.with("/targets", [stall.program.program.to_string()]));
    let account = || {
        let asked = json!([token.account(me).to_string(), { "encoding": "jsonParsed" }]);
        node.rpc("getAccountInfo", asked)["value"]["data"]["parsed"]["info"].take()
    };
    hosted.node.wallet.send(node, &[token.open(me, payee)], &[]);
    let (before, reviewed) = (account(), token.transfer(me, payee, 1000));
    assert_eq!(before["owner"], me.to_string());
    // ApproveChecked takes the same accounts and amounts.
    let approval = Instruction { data: [&[13], &reviewed.data[1..]].concat(), ..reviewed.clone() };
    let ended = stall.pay_while_it_changes(&reviewed, &approval);
    assert_eq!(legs(&ended)[0]["status"], "succeeded", "{ended:#}");
    assert_eq!(account(), before);
}
