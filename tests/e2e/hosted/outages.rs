//! Lost requests, lost replies and crashes lead to the same bytes again, and never to a second payment.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::SeqCst},
};
use std::time::Duration;

use super::{nodes::Node, scene::*};
use crate::harness::*;

on_both_nodes!(
    a_payment_whose_reply_is_lost_lands_once,
    a_payment_that_the_node_never_got_is_sent_again_unchanged_after_a_crash,
    a_crash_at_each_step_between_commit_and_receipt_leaves_one_payment,
    work_that_outlasts_its_lease_is_done_once,
);

const FOR_EVER: Duration = Duration::from_secs(3600);

fn a_payment_whose_reply_is_lost_lands_once<N: Node>() {
    let hosted = Hosted::<N>::granted(100);
    let sendings = hosted.sendings_are(Fate::ReplyLost);

    let committed = hosted.agent.commit(&hosted.payments(1, 10)[0]).ok();
    assert_eq!(committed["requests"], json!([]));
    let action = hosted.complete(&actions_of(&committed)[0]);

    assert_eq!(action["outcome"]["verdict"], "as_simulated");
    assert_eq!(sendings.distinct(), 1);
    hosted.assert_paid(10, 1);
}

fn a_payment_that_the_node_never_got_is_sent_again_unchanged_after_a_crash<N: Node>() {
    let mut hosted = Hosted::<N>::granted(100);
    let sendings = hosted.sendings_are(Fate::RequestLost);
    let action = hosted.pay(10);
    sendings.wait_for(4);
    let first = hosted.agent.refresh(&action);

    hosted.restart();
    sendings.wait_for(sendings.count() + 1);
    hosted.assert_paid(0, 0);
    hosted.proxy.recover();

    let action = hosted.complete(&action);
    assert_eq!(legs(&action)[0]["transactionId"].text(), legs(&first)[0]["transactionId"].text());
    assert_eq!(sendings.distinct(), 1);
    hosted.assert_paid(10, 1);
}

/// Payment n is cut off in its nth round trip after the commit, until one ends before that.
fn a_crash_at_each_step_between_commit_and_receipt_leaves_one_payment<N: Node>() {
    let mut hosted = Hosted::<N>::granted(100);
    for step in 1.. {
        let action = hosted.pay(1);
        let trips = Arc::new(AtomicUsize::new(0));
        let counted = trips.clone();
        hosted.proxy.meddle(move |_| match counted.fetch_add(1, SeqCst) + 1 {
            trip if trip < step => Fate::Served,
            _ => Fate::ReplyLate(FOR_EVER),
        });
        let is_cut_off = eventually("the step, or the end", || {
            let has_ended = hosted.agent.refresh(&action)["state"] == "completed";
            (has_ended || trips.load(SeqCst) >= step).then_some(!has_ended)
        });
        hosted.proxy.recover();
        hosted.restart();

        hosted.complete(&action);
        hosted.assert_paid(step as u64, step);
        if !is_cut_off {
            assert!(step > 4, "a payment takes more round trips than {step}");
            break;
        }
    }
}

fn work_that_outlasts_its_lease_is_done_once<N: Node>() {
    let hosted = Hosted::<N>::granted(100);
    let sendings = hosted.sendings_are(Fate::RequestLate(Duration::from_secs(5)));

    hosted.complete(&hosted.pay(10));

    assert_eq!(sendings.count(), 1);
    hosted.assert_paid(10, 1);
}
