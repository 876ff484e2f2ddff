//! A client of Lockgate's HTTP API, as one token on one chain family.

use std::sync::LazyLock;

use reqwest::header::HeaderMap;
use reqwest::{Client, Method, RequestBuilder};
use serde::Serialize;
use serde_json::{Value, json};

use super::wait::{PATIENCE, RUNTIME};
use super::{Json, eventually, now};

/// Keeps no idle connection: tests kill servers, and a later one may get the same port.
pub static HTTP: LazyLock<Client> = LazyLock::new(|| {
    Client::builder().no_proxy().pool_max_idle_per_host(0).timeout(PATIENCE).build().unwrap()
});

#[derive(Clone)]
pub struct Api {
    pub url: String,
    pub token: String,
    /// `evm` or `svm`: where the lifecycle calls go.
    pub family: &'static str,
}

impl Api {
    pub fn with_token(&self, token: &str) -> Self {
        Self { token: token.to_owned(), ..self.clone() }
    }

    /// A request with no token or body yet, for `Reply::of`.
    pub fn anonymous(&self, method: Method, path: &str) -> RequestBuilder {
        HTTP.request(method, format!("{}{path}", self.url))
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.anonymous(method, path).bearer_auth(&self.token)
    }

    pub fn get(&self, path: &str) -> Reply {
        Reply::of(self.request(Method::GET, path))
    }

    pub fn delete(&self, path: &str) -> Reply {
        Reply::of(self.request(Method::DELETE, path))
    }

    pub fn post(&self, path: &str, body: &Value) -> Reply {
        Reply::of(self.request(Method::POST, path).json(body))
    }

    /// Posts exact bytes, under a fresh idempotency key.
    pub fn post_text(&self, path: &str, body: impl Into<reqwest::Body>) -> Reply {
        let request = self.request(Method::POST, path).header("content-type", "application/json");
        Reply::of(request.header("idempotency-key", fresh_key()).body(body))
    }

    pub fn post_with_key(&self, path: &str, key: &str, body: &Value) -> Reply {
        Reply::of(self.request(Method::POST, path).header("idempotency-key", key).json(body))
    }

    /// The path of `stage`, `simulate`, `build` or `commit`.
    pub fn route(&self, stage: &str) -> String {
        format!("/v1/pipeline/{}/{stage}", self.family)
    }

    pub fn stage(&self, body: &Value) -> Reply {
        self.post(&self.route("stage"), body)
    }

    pub fn simulate(&self, build: &Value) -> Reply {
        self.post(&self.route("simulate"), &json!({ "build": build }))
    }

    /// A refusal is final for one simulation of a Build, so this makes another.
    pub fn commit_anew(&self, build: &Value) -> Reply {
        self.commit(&self.simulate(build).ok())
    }

    pub fn build(&self, body: &Value) -> Reply {
        self.post(&self.route("build"), body)
    }

    /// Commits under a fresh idempotency key.
    pub fn commit(&self, build: &Value) -> Reply {
        self.commit_with_key(&fresh_key(), build)
    }

    pub fn commit_with_key(&self, key: &str, build: &Value) -> Reply {
        self.post_with_key(&self.route("commit"), key, &json!({ "build": build }))
    }

    /// Commits a Build that has one Action, and returns that.
    #[track_caller]
    pub fn commit_one(&self, build: &Value) -> Value {
        let committed = self.commit(build).ok();
        let [action] = actions_of(&committed) else { panic!("not one Action: {committed:#}") };
        action.clone()
    }

    /// The Action as it stands now.
    #[track_caller]
    pub fn refresh(&self, action: &Value) -> Value {
        self.get(&action_path(action)).ok()
    }

    /// The Action at its next revision, or after `milliseconds`.
    #[track_caller]
    pub fn poll(&self, action: &Value, milliseconds: u64) -> Value {
        self.get(&format!("{}?wait={milliseconds}", action_path(action))).ok()
    }

    /// The first page of the token's Actions.
    #[track_caller]
    pub fn actions(&self) -> Vec<Value> {
        self.get("/v1/actions").ok()["actions"].items().to_vec()
    }

    /// Posts a result for this revision of the Action, under a fresh idempotency key.
    pub fn report(&self, action: &Value, result: &Value) -> Reply {
        self.report_with_key(&fresh_key(), action, result)
    }

    pub fn report_with_key(&self, key: &str, action: &Value, result: &Value) -> Reply {
        let body = json!({ "revision": action["revision"], "result": result });
        self.post_with_key(&format!("{}/result", action_path(action)), key, &body)
    }

    /// Posts a result for the latest revision, which background work may be raising.
    pub fn report_on_latest(&self, action: &Value, result: &Value) -> Reply {
        eventually("a steady revision", || {
            let reply = self.report(&self.refresh(action), result);
            (!reply.is_refusal("revision_conflict")).then_some(reply)
        })
    }

    /// Posts `cancel`, `speed-up` or `give-up` for the latest revision.
    pub fn intervene(&self, action: &Value, how: &str) -> Reply {
        eventually("a steady revision", || {
            let body = json!({ "revision": self.refresh(action)["revision"] });
            let reply = self.post(&format!("{}/{how}", action_path(action)), &body);
            (!reply.is_refusal("revision_conflict")).then_some(reply)
        })
    }

    /// The Action once it waits for this kind of thing.
    #[track_caller]
    pub fn waiting_for(&self, action: &Value, kind: &str) -> Value {
        eventually(kind, || {
            Some(self.refresh(action)).filter(|now| now["waitsFor"]["kind"] == kind)
        })
    }

    /// Watches the Action for long enough that Lockgate has looked at the chain again.
    #[track_caller]
    pub fn assert_stays(&self, action: &Value, state: &str) {
        let until = now() + 3;
        while now() < until {
            let latest = self.poll(action, 500);
            assert_eq!(latest["state"], state, "{latest:#}");
        }
    }

    /// Waits until the Action is in `state`.
    #[track_caller]
    pub fn wait_for(&self, action: &Value, state: &str) -> Value {
        eventually(&format!("an Action to be {state}"), || {
            let action = self.refresh(action);
            let over = action["state"] == "completed" || action["state"] == "failed";
            assert!(!over || action["state"] == state, "expected {state}: {action:#}");
            let has_ended = action["state"] != "pending" && action["state"] != "submitted";
            let is_told =
                ["funds", "reason"].iter().all(|field| action["outcome"][field].is_string());
            assert_eq!(is_told, has_ended, "{action:#}");
            assert!(has_ended || action["waitsFor"]["message"].is_string(), "{action:#}");
            (action["state"] == state).then_some(action)
        })
    }

    /// Issues a token from `request`, which lasts an hour unless it says otherwise.
    pub fn issue_token(&self, request: &Value) -> Reply {
        let expiry = request.get("expiresAt").cloned().unwrap_or(json!(now() + 3600));
        self.post("/v1/tokens", &request.with("/expiresAt", expiry))
    }

    /// A client for a token newly issued from `request`.
    #[track_caller]
    pub fn narrowed(&self, request: &Value) -> Self {
        self.with_token(self.issue_token(request).ok()["token"].text())
    }
}

pub fn action_path(action: &Value) -> String {
    format!("/v1/actions/{}", action["id"].text())
}

/// The Actions in a commit's reply.
#[track_caller]
pub fn actions_of(committed: &Value) -> &[Value] {
    committed.get("results").unwrap_or(&committed["result"]["actions"]).items()
}

/// The result of a wallet that sent the first legs as these transactions.
pub fn submitted(transactions: &[impl Serialize]) -> Value {
    let legs: Vec<_> = (1..).zip(transactions).map(|(leg, id)| sent_leg(leg, id)).collect();
    json!({ "status": "submitted", "legs": legs })
}

/// An entry of a result's `legs`. They count from 1.
pub fn sent_leg(leg: usize, transaction: impl Serialize) -> Value {
    json!({ "id": format!("leg_{leg}"), "status": "submitted", "transactionId": transaction })
}

pub fn rejected() -> Value {
    json!({ "status": "rejected", "reason": "The user declined" })
}

fn fresh_key() -> String {
    format!("{:032x}", rand::random::<u128>())
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    /// Null where the reply has no body.
    pub body: Value,
}

impl Reply {
    pub fn of(request: RequestBuilder) -> Self {
        let (status, headers, text) = RUNTIME.block_on(async {
            let response = request.send().await.unwrap();
            (response.status().as_u16(), response.headers().clone(), response.text().await.unwrap())
        });
        let body = match text.as_str() {
            "" => Value::Null,
            text => {
                serde_json::from_str(text).unwrap_or_else(|_| panic!("{status}, not JSON: {text}"))
            }
        };
        Self { status, headers, body }
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }

    #[track_caller]
    pub fn ok(mut self) -> Value {
        assert!((200..300).contains(&self.status), "HTTP {}: {:#}", self.status, self.body);
        assert!(self.header("x-request-id").is_some(), "a reply without X-Request-Id");
        self.body.take()
    }

    pub fn is_refusal(&self, code: &str) -> bool {
        self.body["error"]["code"] == code && statuses(code).contains(&self.status)
    }

    /// Checks the code, its HTTP status and the envelope. Returns the `error` object.
    #[track_caller]
    pub fn refused(mut self, code: &str) -> Value {
        assert!(
            self.is_refusal(code),
            "expected {code}, got HTTP {}: {:#}",
            self.status,
            self.body
        );
        assert_eq!(self.body.keys(), ["error"]);
        let error = self.body["error"].take();
        assert!(!error["message"].text().is_empty());
        assert_eq!(Some(error["requestId"].text()), self.header("x-request-id"));
        error
    }

    /// An `invalid_request` whose message names `field`.
    #[track_caller]
    pub fn invalid(self, field: &str) {
        let error = self.refused("invalid_request");
        assert!(error["message"].text().contains(field), "`{field}` is not named in {error}");
    }
}

fn statuses(code: &str) -> &'static [u16] {
    match code {
        "invalid_request" | "invalid_cursor" => &[400],
        "unauthorized" => &[401],
        "insufficient_scope" | "policy_denied" | "tool_not_visible" => &[403],
        "not_found" => &[404],
        "idempotency_conflict"
        | "duplicate_reference"
        | "repeated_payment"
        | "revision_conflict"
        | "simulation_drift" => &[409],
        "too_large" => &[413],
        "rate_limited" => &[429],
        "chain_unavailable" | "signer_unavailable" | "store_unavailable" => &[502, 503],
        _ => &[422],
    }
}
