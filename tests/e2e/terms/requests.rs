//! Requests that people make, and what their replies must be.

use super::*;

pub const OVER_BUDGET: &str = "budgets[0].perWindow";
pub const UNPRICED: &str = "budgets[0].assets";

pub fn send(api: &Api, method: Method, path: &str, body: &Value) -> Reply {
    Reply::of(api.request(method, path).json(body))
}

pub fn grant_path(grant: &Value) -> String {
    format!("/v1/grants/{}", grant["id"].text())
}

pub fn id_of(api: &Api) -> String {
    api.get("/v1/me").ok()["id"].text().to_owned()
}

#[track_caller]
pub fn session_of(api: &Api) -> Api {
    api.with_token(api.post("/v1/sign-in", &json!({})).ok()["token"].text())
}

/// The person's other tokens that may approve: one that is issued, and a page session.
pub fn aliases_of(person: &Api) -> [Api; 2] {
    [person.narrowed(&json!({ "scopes": ["wallet:approve"] })), session_of(person)]
}

/// Approves the latest revision.
pub fn approve(approver: &Api, action: &Value) -> Reply {
    approver.intervene(action, "approve")
}

pub fn approve_change(approver: &Api, change: &Value) -> Reply {
    approver.post(&format!("/v1/policy-changes/{}/approve", change["id"].text()), &json!({}))
}

/// The one change that a request has left waiting.
#[track_caller]
pub fn waiting(reply: Reply) -> Value {
    assert_eq!(reply.status, 202, "{:#}", reply.body);
    let [change] = reply.body["pendingChanges"].items() else { panic!("{:#}", reply.body) };
    change.clone()
}

/// The answer to a request that holds at once.
#[track_caller]
pub fn in_force(reply: Reply) -> Value {
    assert_eq!(reply.status, 200, "{:#}", reply.body);
    reply.body
}

/// The one Action of a commit that a grant covers.
#[track_caller]
pub fn signable(commit: Reply) -> Value {
    let action = actions_of(&commit.ok())[0].clone();
    assert!(action["held"].is_null(), "it is held: {:#}", action["held"]);
    action
}

/// The one Action of a commit that this rule holds.
#[track_caller]
pub fn held(commit: Reply, rule: &str) -> Value {
    let action = actions_of(&commit.ok())[0].clone();
    assert_eq!(action["held"]["rule"], rule, "{:#}", action["held"]);
    action
}

/// The error of a request that this rule refuses.
#[track_caller]
pub fn denied(reply: Reply, rule: &str) -> Value {
    let error = reply.refused("policy_denied");
    assert_eq!(error["details"]["rule"], rule, "{error:#}");
    error
}

#[track_caller]
pub fn assert_says(value: &Value, words: impl ToString) {
    let words = words.to_string();
    assert!(mentions(value, &words), "`{words}` is not in {value:#}");
}
