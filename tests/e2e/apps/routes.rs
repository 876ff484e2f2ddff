//! What a route's steps come to.

use aomi_sdk::{EnforcementPolicy, RouteStep};
use base64::prelude::{BASE64_STANDARD, Engine as _};

use super::*;

#[test]
fn stage_steps_gather_and_the_awaiting_tool_gets_exact_arguments_and_the_last_hash() {
    let (evm, payee) = (start(), fresh_address());
    let kept = json!({ "quote": 9_007_199_254_740_993_u64, "owed": i64::MIN, "text": "\u{0}é\"" });
    let route = ToolReturn::route(0)
        .next(|next| {
            next.add::<host::StageTx>(json!({ "to": payee, "value": 9_007_199_254_740_993_u64 }));
            next.add::<host::StageTx>(pay(payee, 2)).enforce(EnforcementPolicy::Stop, |enforced| {
                enforced.add::<host::SimulateBatch>(json!({}));
                enforced.add::<host::CommitTxs>(json!({ "aa_preference": "auto" })).bind_as("hash");
            });
        })
        .after_named("relay_later", &kept)
        .awaits("hash")
        .build();
    let answer = evm.api.post(&href(APP, "relay"), &relayed(route).with("/said", "this")).ok();
    assert_eq!((answer.keys(), evm.api.actions().len()), (vec!["build", "said"], 0));

    // JavaScript reads every number as a double.
    let text = answer["build"].to_string();
    assert!(!text.contains(":9007199254740993"));
    evm.api.commit(&answer["build"].with("/route/state", "e30=")).refused("build_invalid");
    let action = evm.commit_build(&answer["build"]);
    let hashes = evm.send(&action);
    evm.api.report(&action, &submitted(&hashes)).ok();
    let expected = json!({ "status": "completed", "result": kept.with("/hash", hashes[1]) });
    assert_eq!(continuation(&evm.api, &action), expected);
    assert_eq!(evm.node.balance(payee), U256::from(9_007_199_254_740_995_u64));
}

#[test]
fn a_failed_simulation_stops_the_commit_under_either_policy() {
    let evm = start();
    let too_much = Call::payment(fresh_address(), ether(1_000_000)).action();
    for policy in [EnforcementPolicy::Stop, EnforcementPolicy::Continue] {
        let route = |staged: &Value, between: Option<Value>| {
            let route = ToolReturn::route(0).next(|next| {
                next.add::<host::StageTx>(staged).enforce(policy, |enforced| {
                    enforced.add::<host::SimulateBatch>(json!({}));
                    if let Some(arguments) = between {
                        enforced.add_named("relay", arguments);
                    }
                    enforced.add::<host::CommitTxs>(json!({}));
                });
            });
            invoke(&evm.api, route.build())
        };
        let build = route(&too_much, None).ok()["build"].take();
        assert_eq!(build["simulation"]["status"], "failed");
        evm.api.commit(&build).refused("simulation_failed");
        route(&too_much, Some(json!({}))).refused("simulation_failed");

        // The policy does decide what another step's failure means.
        let reply = route(&pay(fresh_address(), 1), Some(json!({ "then": "fail" })));
        match policy {
            EnforcementPolicy::Stop => drop(reply.refused("operation_failed")),
            EnforcementPolicy::Continue => assert_passed(&reply.ok()["build"]),
        }
    }
    let another = [
        RouteStep::on_return("stage_tx", too_much),
        RouteStep::on_return("stage_tx", pay(fresh_address(), 1)),
        RouteStep::on_return("simulate_batch", json!({ "ids": [1] })),
        RouteStep::on_return("commit_txs", json!({ "ids": [2] })),
    ];
    invoke(&evm.api, ToolReturn::with_routes(0, another)).refused("simulation_failed");
    assert!(evm.api.actions().is_empty());
}

#[test]
fn consecutive_messages_share_a_request_and_a_returned_route_gives_the_next_build() {
    let (evm, payee) = (start(), fresh_address());
    let route = |arguments: Value| {
        ToolReturn::route(0)
            .next(|next| {
                next.add::<host::EvmCommitMessage>(json!({ "message": "first" })).bind_as("one");
                next.add_named("commit_eip712", json!({ "message": "second" })).bind_as("two");
            })
            .after_named("relay", arguments)
            .awaits_all(["one", "two"])
            .build()
    };
    let then = relayed(pay_then(payee, json!({ "last": true })));
    let action = evm.commit_build(&invoke(&evm.api, route(then)).ok()["build"]);
    let signatures = sign_texts(&evm, &action);
    let first = continuation(&evm.api, &action);
    assert_eq!(first["result"], json!({ "one": signatures[0], "two": signatures[1] }));
    assert_eq!(evm.api.actions().len(), 1, "the next Build is the caller's to commit");

    let action = evm.commit_build(&first["build"]);
    let hashes = evm.send(&action);
    evm.api.report(&action, &submitted(&hashes)).ok();
    assert_eq!(
        continuation(&evm.api, &action)["result"],
        json!({ "last": true, "hash": hashes[0] })
    );
    assert_eq!(evm.node.balance(payee), U256::ONE);
}

#[test]
fn a_signature_that_waits_for_a_later_build_is_not_sealed_into_it() {
    let evm = start();
    let route = ToolReturn::route(0)
        .next(|next| {
            next.add::<host::EvmCommitMessage>(json!({ "message": "order" })).bind_as("signature");
            next.add::<host::StageTx>(pay(fresh_address(), 1));
            next.add::<host::CommitTxs>(json!({})).bind_as("hash");
        })
        .after_named("relay", json!({}))
        .awaits_all(["signature", "hash"])
        .build();
    let action = evm.commit_build(&invoke(&evm.api, route).ok()["build"]);
    let signature = sign_texts(&evm, &action).remove(0);
    let next = continuation(&evm.api, &action)["build"].take();
    let state =
        String::from_utf8(BASE64_STANDARD.decode(next["route"]["state"].text()).unwrap()).unwrap();
    assert!(state.contains("signature") && !state.contains(&signature[2..]));
    let action = evm.complete(&evm.commit_build(&next));
    assert_eq!(continuation(&evm.api, &action)["result"]["signature"], signature);
}

#[test]
fn a_route_that_cannot_run_is_refused_before_anything_is_signed() {
    let evm = start();
    let stage = || RouteStep::on_return("stage_tx", pay(fresh_address(), 1));
    let read = || RouteStep::on_return("relay", json!({}));
    let cases = [
        (vec![stage(), RouteStep::on_return("brave_search", json!({}))], "brave_search"),
        (vec![stage(), RouteStep::on_bound_event("relay", json!({}), "hash")], "no step binds"),
        (vec![read().bind_as("a"), read().bind_as("a")], "twice"),
        (vec![RouteStep::on_return("commit_txs", json!({}))], "nothing is staged"),
        (
            vec![stage(), RouteStep::on_return("commit_txs", json!({ "tx_ids": [7] }))],
            "7 is not staged",
        ),
        (vec![RouteStep::on_return("relay", json!({ "then": "recur" }))], "8 deep"),
        (vec![read(); 257], "256 steps"),
    ];
    for (steps, cause) in cases {
        let error = invoke(&evm.api, ToolReturn::with_routes(0, steps)).refused("operation_failed");
        assert!(error["message"].text().contains(cause), "{error}");
    }
}
