//! Solana nodes that lag, prune, sit behind a balancer or limit us. Each rule is Agave's or a provider's, applied in
//! front of Surfpool, which judges what was paid.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use super::{nodes::*, scene::*};
use crate::harness::{solana::*, *};

const UNIT: u64 = SvmNode::UNIT;

/// Starts the server again, on these nodes.
fn move_to(hosted: &mut Hosted<SvmNode>, urls: &[&str], settings: &str) {
    let signer = "[[signer]]\nkind = 'solana-keypair'\npath = 'id.json'\n";
    let table = format!("[[svm]]\ncluster = 'localnet'\nrpc = {urls:?}\ncommitment = 'confirmed'");
    hosted.server.home.configure(&format!("{table}\n{settings}\n{signer}"));
    hosted.restart();
}

/// Pays while `rewrite` hides the landing, until the blockhash has run out. Returns the Action and the budget left.
fn land_unseen(
    hosted: &Hosted<SvmNode>,
    rewrite: impl Fn(&Value, &mut Value) + Send + Sync + 'static,
) -> (Value, U256) {
    let sendings = hosted.sendings_are(Fate::Served);
    let seen = sendings.clone();
    hosted.proxy.rewrite(move |call, reply| {
        if seen.count() > 0 {
            rewrite(call, reply);
        }
    });
    let action = hosted.pay(10);
    eventually("the payment to land", || (hosted.node.paid() > 0).then_some(()));
    let left = hosted.left();
    hosted.node.surfpool.outlive_blockhashes();
    (action, left)
}

#[track_caller]
fn assert_is_unverified_until_history_returns(
    hosted: &Hosted<SvmNode>,
    action: &Value,
    left: U256,
) {
    let shown = eventually("the leg to be unverified", || {
        let action = hosted.agent.refresh(action);
        assert_eq!(action["state"], "submitted", "{action:#}");
        (statuses(&action) == ["unverified"]).then_some(action)
    });
    assert!(mentions(&legs(&shown)[0]["reason"], "history does not reach back"), "{shown:#}");
    assert_eq!(hosted.left(), left);

    hosted.proxy.recover();
    assert_eq!(hosted.complete(action)["outcome"]["verdict"], "as_simulated");
    assert_eq!(hosted.node.paid(), 10 * UNIT);
}

#[track_caller]
fn assert_a_dropped_payment_expires(hosted: &Hosted<SvmNode>) {
    let (sendings, left) = (hosted.sendings_are(Fate::RequestLost), hosted.left());
    let action = hosted.pay(10);
    sendings.wait_for(1);
    hosted.node.surfpool.outlive_blockhashes();

    assert_eq!(statuses(&hosted.agent.wait_for(&action, "failed")), ["cancelled"]);
    assert_eq!(hosted.left(), left);
}

#[test]
fn a_height_from_one_backend_and_a_slot_from_another_expire_nothing() {
    let hosted = Hosted::<SvmNode>::granted(100);
    let slot = hosted.node.surfpool.slot();
    let (action, left) = land_unseen(&hosted, move |call, reply| {
        backends::without_history(Some(slot), call, reply);
        if call["method"] == "getSlot" {
            reply["result"] = slot.into();
        }
    });

    hosted.proxy.take_traffic();
    for _ in 0..2 {
        let has_looked = || hosted.proxy.take_traffic().calls.remove("getFirstAvailableBlock");
        eventually("a look at the history", has_looked);
    }
    assert_eq!(statuses(&hosted.agent.refresh(&action)), ["submitted"]);
    assert_eq!(hosted.left(), left);
    hosted.proxy.recover();
    hosted.complete(&action);
    hosted.assert_paid(10, 1);
}

#[test]
fn a_node_that_has_pruned_a_landed_payment_returns_no_budget() {
    let hosted = Hosted::<SvmNode>::granted(100);
    let first = hosted.node.surfpool.slot() + 10;
    let (action, left) =
        land_unseen(&hosted, move |call, reply| backends::pruned_before(first, call, reply));

    assert_is_unverified_until_history_returns(&hosted, &action, left);
}

#[test]
fn a_pruned_backend_cannot_borrow_the_history_of_another_behind_the_same_url() {
    let hosted = Hosted::<SvmNode>::granted(100);
    let node = &hosted.node.surfpool;
    // A cluster's blocks hold strangers' transactions, and Surfpool's are mostly empty.
    let stranger = SvmWallet::funded(node);
    let older = stranger.send(node, &[native::transfer(stranger.address, fresh_key(), SOL)], &[]);
    let (action, left) = land_unseen(&hosted, move |call, reply| {
        backends::without_history(None, call, reply);
        if call["method"] == "getBlock" {
            reply["result"]["signatures"] = json!([older]);
        }
    });

    assert_is_unverified_until_history_returns(&hosted, &action, left);
}

#[test]
fn a_node_whose_archive_ends_before_the_payment_returns_no_budget() {
    for has_blocks in [true, false] {
        let hosted = Hosted::<SvmNode>::granted(100);
        let (node, wallet) = (&hosted.node.surfpool, &hosted.node.wallet);
        let old = wallet.send(node, &[native::transfer(wallet.address, fresh_key(), SOL)], &[]);
        let (action, left) = land_unseen(&hosted, move |call, reply| {
            backends::knowing_only(&old, call, reply);
            if call["method"] == "getBlock" && has_blocks {
                reply["result"]["signatures"] = json!(["1".repeat(64)]);
            }
        });

        assert_is_unverified_until_history_returns(&hosted, &action, left);
    }
}

#[test]
fn a_dropped_payment_expires_on_a_plan_that_forbids_blocks() {
    let hosted = Hosted::<SvmNode>::granted(100);
    hosted.proxy.intercept(|call| {
        (call["method"] == "getBlock").then(|| rpc_error(call, -32000, "Unauthorized"))
    });
    assert_a_dropped_payment_expires(&hosted);
    assert!(hosted.server.home.run("doctor").stdout.contains("it does not serve getBlock"));
}

#[test]
fn a_payment_that_never_landed_expires_once_a_witness_vouches_for_the_history() {
    let hosted = Hosted::<SvmNode>::granted(100);
    hosted.complete(&hosted.pay(1));
    assert_a_dropped_payment_expires(&hosted);
    hosted.assert_paid(1, 1);
}

#[test]
fn a_node_that_has_yet_to_store_a_landed_payment_delays_its_verdict() {
    let hosted = Hosted::<SvmNode>::granted(100);
    let asked = Arc::new(AtomicUsize::new(0));
    let counted = asked.clone();
    hosted.proxy.rewrite(move |call, reply| {
        // The first answer settles the leg, and the next would measure it.
        if call["method"] == "getTransaction" && (1..4).contains(&counted.fetch_add(1, SeqCst)) {
            reply["result"] = Value::Null;
        }
    });

    assert_eq!(hosted.complete(&hosted.pay(10))["outcome"]["verdict"], "as_simulated");
    assert!(asked.load(SeqCst) > 4);
}

#[test]
fn no_answer_of_a_lagging_node_ends_a_committed_payment() {
    let hosted = Hosted::<SvmNode>::granted(100);
    let node = &hosted.node.surfpool;
    let old = node.rpc("getLatestBlockhash", json!([{ "commitment": "confirmed" }]));
    node.outlive_blockhashes();
    let long_ago = &old["context"];
    let present = json!({ "slot": node.slot() + 1_000_000 });
    let fails = |context: &Value, error| json!({ "context": context, "value": { "err": error } });
    let nothing = json!({ "context": long_ago, "value": null });

    // Each with the number of the node's simulations after which it begins. The commit makes the first.
    let faults = [
        ("getMultipleAccounts", 1, nothing),
        ("simulateTransaction", 2, fails(long_ago, "AccountNotFound")),
        ("simulateTransaction", 2, fails(&present, "BlockhashNotFound")),
        ("simulateTransaction", 2, fails(&present, "ProgramCacheHitMaxLimit")),
        ("getLatestBlockhash", 2, old.clone()),
    ];
    for (paid, (method, after, result)) in (1..).zip(faults) {
        let (simulations, faults) = (AtomicUsize::new(0), Arc::new(AtomicUsize::new(0)));
        let counted = faults.clone();
        hosted.proxy.rewrite(move |call, reply| {
            simulations.fetch_add(usize::from(call["method"] == "simulateTransaction"), SeqCst);
            if call["method"] == method && simulations.load(SeqCst) >= after {
                counted.fetch_add(1, SeqCst);
                reply["result"] = result.clone();
                if let Some(keys) = call["params"][0].as_array() {
                    reply["result"]["value"] = vec![Value::Null; keys.len()].into();
                }
            }
        });
        let action = hosted.pay(1);
        eventually("the fault to be met again and again", || {
            assert_eq!(hosted.agent.refresh(&action)["state"], "pending", "{method}");
            (faults.load(SeqCst) > 4).then_some(())
        });
        hosted.proxy.recover();
        hosted.complete(&action);
        hosted.assert_paid(paid, paid as usize);
    }
}

#[test]
fn a_node_that_cannot_read_what_was_passed_at_commit_ends_no_payment() {
    let hosted = Hosted::<SvmNode>::granted(100);
    let simulations = Arc::new(AtomicUsize::new(0));
    let counted = simulations.clone();
    hosted.proxy.intercept(move |call| {
        (call["method"] == "simulateTransaction" && counted.fetch_add(1, SeqCst) > 0).then(|| {
            rpc_error(call, -32602, "it loads an address table account that doesn't exist")
        })
    });
    let action = hosted.pay(10);
    eventually("several refusals", || (simulations.load(SeqCst) > 3).then_some(()));
    hosted.proxy.intercept(|_| None);
    hosted.complete(&action);
    hosted.assert_paid(10, 1);
}

#[test]
fn a_node_that_says_it_is_behind_gives_way_to_the_next() {
    for (code, words) in [
        (-32005, "Node is behind by 412 slots"),
        (-32016, "Minimum context slot has not been reached"),
    ] {
        let mut hosted = Hosted::<SvmNode>::granted(100);
        let urls = [hosted.proxy.url.clone(), hosted.node.surfpool.url.clone()];
        move_to(&mut hosted, &[&urls[0], &urls[1]], "");
        hosted.proxy.intercept(move |call| Some(rpc_error(call, code, words)));
        hosted.proxy.take_traffic();

        assert_eq!(hosted.complete(&hosted.pay(10))["outcome"]["verdict"], "as_simulated");
        hosted.assert_paid(10, 1);
        assert!(hosted.proxy.take_traffic().round_trips > 0);
    }
}

#[test]
fn quicknodes_free_plan_pays_a_token_on_each_engine() {
    for engine in ["litesvm", "rpc"] {
        let mut hosted = Hosted::<SvmNode>::start();
        let plan = Plan::quicknode(&hosted.node.surfpool.url);
        move_to(&mut hosted, &[&plan.url], &format!("engine = '{engine}'"));
        let (node, me) = (&hosted.node.surfpool, hosted.node.wallet.address);
        let (coin, payees) = (Token::issue(node, me, 5000, None), [(); 4].map(|()| fresh_key()));
        hosted.grant(&hosted.token_terms(&coin.mint.to_string(), 5000));
        let pay = |payee| [coin.open(me, payee), coin.transfer(me, payee, 100)];

        let build = hosted.build_now(&instruction_lane(&[payees.map(pay).as_flattened()]));
        let action = hosted.complete(&hosted.agent.commit_one(&build));

        assert_eq!(build["report"]["chains"][0]["engine"], engine);
        assert_eq!(action["outcome"]["verdict"], "as_simulated", "{action:#}");
        assert_eq!(payees.map(|payee| coin.balance(node, payee)), [100; 4]);
    }
}

#[test]
fn heliuss_free_plan_takes_five_payments_in_a_row_and_five_at_once() {
    let mut hosted = Hosted::<SvmNode>::granted(100);
    let plan = Plan::helius(&hosted.node.surfpool.url);
    move_to(&mut hosted, &[&plan.url], "");
    let body = hosted.node.payment(UNIT);
    let pay = |_| hosted.agent.commit_one(&hosted.build_now(&body));

    let in_a_row: Vec<_> = (0..5).map(pay).collect();
    for action in in_a_row.iter().chain(&at_once(5, pay)) {
        assert_eq!(hosted.complete(action)["outcome"]["verdict"], "as_simulated");
    }
    hosted.assert_paid(10, 10);
}

#[test]
fn a_bid_is_charged_to_the_grant() {
    let hosted = Hosted::<SvmNode>::granted(100);
    let price = 900_000;
    hosted.proxy.rewrite(move |call, reply| {
        if call["method"] == "getRecentPrioritizationFees" {
            reply["result"] = json!([{ "slot": 1, "prioritizationFee": price }]);
        }
    });

    let action = hosted.complete(&hosted.pay(10));

    let fee =
        hosted.node.surfpool.receipt(legs(&action)[0]["transactionId"].text())["fee"].integer();
    assert!(fee > 5000, "{fee}");
    assert_eq!(hosted.left(), U256::from(90 * UNIT - fee));
}
