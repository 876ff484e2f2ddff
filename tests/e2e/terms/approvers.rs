//! The scope `wallet:approve` approves, and changes nothing.

use super::*;

on_both_markets!(an_approver_and_the_agent_are_refused_at_every_route_that_changes_anything);

/// What an approver may do, beside rejecting.
const OPEN_TO_APPROVERS: [&str; 5] = [
    "POST /v1/sign-in",
    "POST /v1/actions/{id}/approve",
    "POST /v1/actions/{id}/simulate",
    "POST /v1/policy-changes/{id}/approve",
    "DELETE /v1/policy-changes/{id}",
];

fn an_approver_and_the_agent_are_refused_at_every_route_that_changes_anything<M: Market>() {
    let scene = Scene::<M>::start();
    let Scene { treasurer, director, agent, market, .. } = &scene;
    let grant = scene.grant_the_sentence();
    let action = held(scene.pay(Usdc, "501"), OVER_BUDGET);
    let change = waiting(scene.set_policy(&json!({ "approvals": 1 })));
    approve(director, &action).ok();
    let (action, build) = (agent.refresh(&action), scene.build(&market.payment(Usdc, "1")));
    let state = || {
        let read = ["/v1/wallets", "/v1/actions", "/v1/policy-changes", "/v1/address-book"];
        let tokens = treasurer.get("/v1/tokens").ok();
        let names =
            Value::from_iter(tokens["tokens"].items().iter().map(|one| one["name"].clone()));
        (read.map(|path| treasurer.get(path).ok()), scene.grants(), names, market.holdings())
    };
    let (session, before) = (session_of(director), state());

    let ids = [
        ("/actions/{id}", format!("/actions/{}", action["id"].text())),
        ("/grants/{id}", format!("/grants/{}", grant["id"].text())),
        ("/policy-changes/{id}", format!("/policy-changes/{}", change["id"].text())),
        ("/tokens/{id}", format!("/tokens/{}", id_of(&scene.auditor))),
        ("{actionId}", action["id"].text().into()),
        ("{address}", market.wallet()),
        ("{family}", M::FAMILY.into()),
        ("{app}", "default".into()),
        ("{operation}", format!("{}_get_balance", M::FAMILY)),
        ("{read}", "account".into()),
        ("{leg}", "leg_1".into()),
    ];
    let ask = |api: &Api, route: &str| {
        let (method, template) = route.split_once(' ').unwrap();
        let path = ids.iter().fold(template.to_owned(), |path, (name, id)| path.replace(name, id));
        let request = api.request(method.parse().unwrap(), &path.replace(['{', '}'], ""));
        let body = body_for(&scene, route, &action, &build);
        Reply::of(request.header("idempotency-key", "one-key-for-all").json(&body))
    };
    let (routes, mut let_in) = (routes_that_write(director), vec![]);
    assert!(OPEN_TO_APPROVERS.iter().all(|open| routes.iter().any(|route| route == open)));
    for route in &routes {
        let is_of_policy = ["/wallets", "/grants", "/policy-changes", "/approve", "/sign-in"]
            .iter()
            .any(|part| route.contains(part));
        let approvers = [director, &session].into_iter();
        let approvers = approvers.filter(|_| !OPEN_TO_APPROVERS.contains(&route.as_str()));
        for api in approvers.chain(is_of_policy.then_some(agent)) {
            let reply = ask(api, route);
            // Another person's token is not even there for it.
            let is_hidden = route == "DELETE /v1/tokens/{id}" && reply.is_refusal("not_found");
            if !reply.is_refusal("insufficient_scope") && !is_hidden {
                let_in.push(format!("{route}: {} {}", reply.status, reply.body));
            }
        }
    }
    assert!(let_in.is_empty(), "{let_in:#?}");
    for again in [director, &session] {
        denied(approve(again, &action), "approvals");
    }
    assert_eq!(state(), before);

    let ended = director.report_on_latest(&action, &rejected()).ok()["action"].take();
    assert_eq!([&ended["state"], &ended["decisions"][1]["kind"]], ["rejected"; 2]);
    scene.lose_sendings();
    let covered = signable(agent.commit(&build));
    director.report_on_latest(&covered, &rejected()).refused("insufficient_scope");
}

/// Every operation of the server's OpenAPI document but `GET`.
fn routes_that_write(api: &Api) -> Vec<String> {
    let document = api.get("/openapi.json").ok();
    let mut routes = vec![];
    for (path, operations) in document["paths"].as_object().unwrap() {
        let methods = operations.keys().into_iter().filter(|method| *method != "get");
        routes.extend(methods.map(|method| format!("{} {path}", method.to_uppercase())));
    }
    routes
}

/// A well-formed one, so that only the scope can be what refuses it.
fn body_for<M: Market>(scene: &Scene<M>, route: &str, action: &Value, build: &Value) -> Value {
    let (market, revision) = (&scene.market, &action["revision"]);
    match route.rsplit('/').next().unwrap() {
        "approve" | "cancel" | "speed-up" | "give-up" => json!({ "revision": revision }),
        "{leg}" => json!({ "revision": revision, "attempt": 1, "pin": "0" }),
        "interrupt" => json!({ "turnId": "any" }),
        "result" => json!({ "revision": revision, "result": submitted(&[B256::repeat_byte(1)]) }),
        "stage" | "build" => market.payment(Usdc, "1"),
        "simulate" | "commit" => json!({ "build": build }),
        "grants" | "grant-drafts" => scene.terms("5000"),
        "policy" => json!({ "mode": "denied" }),
        "challenges" | "{name}" => json!({ "address": market.payee() }),
        "wallets" => json!({ "challenge": "any", "signature": market.sign("any") }),
        "tokens" => json!({ "scopes": ["wallet:approve"], "expiresAt": now() + 60 }),
        "chat" => json!({ "message": "Pay" }),
        "mcp" => json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/list" }),
        _ if route == "PATCH /v1/tokens/{id}" => json!({ "name": "renamed" }),
        _ if route == "PATCH /v1/grants/{id}" => json!({ "maxLossBps": 1 }),
        _ => json!({}),
    }
}
