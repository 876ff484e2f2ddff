//! Walking the tree, invoking, and building from operations.

use super::*;

fn names(directory: &Value) -> Vec<&str> {
    directory["entries"].items().iter().map(|entry| entry["name"].text()).collect()
}

#[test]
fn every_href_of_the_tree_answers_and_pages_join_up() {
    let evm = start();
    let (mut queue, mut operations) = (vec!["/v1/pipeline".to_owned()], 0);
    while let Some(path) = queue.pop() {
        let directory = evm.api.get(&format!("{path}?limit=100")).ok();
        assert_eq!((directory["kind"].text(), directory["path"].text()), ("directory", &*path));
        for entry in directory["entries"].items() {
            if entry["kind"] == "directory" {
                queue.push(entry["href"].text().to_owned());
            } else if entry["kind"] == "operation" {
                let descriptor = evm.api.get(entry["href"].text()).ok();
                assert_eq!(
                    (&descriptor["href"], &descriptor["name"]),
                    (&entry["href"], &entry["name"])
                );
                assert!(jsonschema::meta::is_valid(&descriptor["inputSchema"]), "{descriptor:#}");
                operations += 1;
            }
        }
    }
    assert!(operations > 40, "{operations}");
    assert_eq!(names(&evm.api.get("/v1/pipeline").ok()), ["core", "evm", "apps", "skills"]);

    let path = format!("/v1/pipeline/apps/{APP}/operations");
    let (mut paged, mut next) = (vec![], json!(format!("{path}?limit=4")));
    while let Some(link) = next.as_str() {
        let mut page = evm.api.get(link).ok();
        assert!(names(&page).len() <= 4);
        paged.extend(names(&page).into_iter().map(str::to_owned));
        next = page["next"].take();
    }
    assert_eq!(paged, names(&evm.api.get(&path).ok()));
    assert_eq!(paged[..4], ["relay", "relay_later", "typed", "evm_get_context"]);
    evm.api.get(&format!("{path}?cursor=nothing")).refused("invalid_cursor");
    evm.api.get(&href(APP, "nothing")).refused("not_found");
    evm.api.get("/v1/pipeline/apps/nothing").refused("not_found");
}

#[test]
fn arguments_are_checked_by_path_and_arrive_exactly() {
    let evm = start();
    let typed = href(APP, "typed");
    let order = json!({ "nonce": u64::MAX, "legs": [{ "to": "a" }] });
    let answer = evm.api.post(&typed, &order).ok();
    assert_eq!(answer["order"], order);
    assert_eq!(answer["domain"]["evm"]["address"].address(), evm.me());
    assert_eq!(answer["domain"]["evm"]["chain_id"], evm.node.chain_id);

    evm.api
        .post(&typed, &order.with("/legs", json!([{ "to": "a" }, { "to": 5 }])))
        .invalid("arguments.legs[1].to");
    evm.api
        .post(&typed, &order.with("/legs", json!([{}])))
        .invalid("arguments.legs[0].to: is required");
    evm.api.post(&typed, &order.with("/nonce", -1)).invalid("arguments.nonce");
    evm.api.post_text(&typed, "").invalid("is required");
    evm.api
        .post_text(&href(APP, "relay"), r#"{"n":[18446744073709551617]}"#)
        .invalid("arguments.n[0]");
    let second = json!({ "operation": "typed", "arguments": { "nonce": 1 } });
    let body = json!({ "app": APP, "operations": [{ "operation": "relay" }, second] });
    evm.api.build(&body).invalid("operations[1].arguments.legs");
}

#[test]
fn several_operations_make_one_build_and_each_route_goes_on() {
    let (evm, listener, address) = start_heard();
    let payees = [fresh_address(), fresh_address()];
    let call = |operation: &str, payee, then| {
        let arguments = relayed(pay_then(payee, then)).with("/nonce", u64::MAX);
        json!({ "operation": operation, "arguments": arguments })
    };
    let first = call(&href(APP, "relay"), payees[0], json!({ "report_to": address }));
    let build = evm
        .build_body(&json!({ "operations": [first, call("relay_later", payees[1], json!({}))] }));
    assert_passed(&build);
    assert_eq!((&build["origin"]["app"], &build["madeBy"]), (&json!(APP), &json!(APP)));
    let recorded = build["origin"]["operations"].items();
    assert_eq!([&recorded[0]["operation"], &recorded[1]["operation"]], ["relay", "relay_later"]);
    assert_eq!(recorded[0]["arguments"]["nonce"], u64::MAX.to_string());
    assert_eq!(build["route"]["awaitedSteps"], json!([1, 2]));

    let action = evm.commit_build(&build);
    let hashes = evm.send(&action);
    evm.api.report(&action, &submitted(&hashes)).ok();
    drop(continuations::accept(&listener));
    assert_eq!(continuation(&evm.api, &action)["result"], json!({ "hash": hashes[1] }));
    assert_eq!(payees.map(|payee| evm.node.balance(payee)), [U256::ONE; 2]);

    let explicit = json!({ "operation": "stage_tx", "arguments": pay(payees[0], 1) });
    let mixed =
        json!({ "app": APP, "operations": [call("relay", payees[0], json!({})), explicit] });
    assert_eq!(evm.api.build(&mixed).ok().get("madeBy"), None);
    evm.api.build(&json!({ "app": APP, "operation": "relay" })).refused("operation_failed");
    evm.api
        .build(&json!({ "app": "default", "operation": href(APP, "relay") }))
        .invalid("operation");
}

#[test]
fn a_confined_token_sees_only_its_apps_and_the_catalog_scope_runs_no_plugin() {
    let evm = start();
    let scopes = ["pipeline:catalog", "pipeline:execute"];
    let confined = evm.api.narrowed(&json!({ "scopes": scopes, "apps": [APP] }));
    assert_eq!(names(&confined.get("/v1/pipeline/apps").ok()), [APP]);
    confined.post(&href(APP, "relay"), &json!({})).ok();
    confined.get("/v1/pipeline/apps/default/operations").refused("policy_denied");
    confined.post(&href("default", "evm_get_context"), &json!({})).refused("policy_denied");
    confined.build(&batch(&[payment(1)])).refused("policy_denied");
    confined.get(&format!("/v1/pipeline/evm/context?app={APP}")).ok();

    let reader = evm.api.narrowed(&json!({ "scopes": ["pipeline:catalog"] }));
    reader.get(&href(APP, "relay")).ok();
    reader.get("/v1/pipeline/evm/context").ok();
    reader.post(&href(APP, "relay"), &json!({})).refused("insufficient_scope");
}
