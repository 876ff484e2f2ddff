//! A JSON-RPC proxy that counts calls and misbehaves as hosted nodes do.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use axum::extract::State;
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use tokio::task::JoinHandle;

use super::Json;
use super::api::HTTP;
use super::wait::RUNTIME;

/// Part of the proxy's URL, as a provider's key would be. It must appear in no reply or log.
pub const API_KEY: &str = "k3y0fTheProv1derD0NotLeak";

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    /// An HTTP error whose body quotes the URL, as some providers' do.
    Status(u16),
    /// HTTP 200 with a JSON-RPC error for each call, which also quotes the URL.
    RpcError,
    /// HTTP 200 with a web page.
    NotJson,
}

/// What becomes of one round trip.
#[derive(Clone, Copy, Debug)]
pub enum Fate {
    Served,
    /// The node never gets it.
    RequestLost,
    /// The node never gets it, and the caller is told that all went well.
    Swallowed,
    /// The node gets it, and its reply is lost.
    ReplyLost,
    /// The node gets it after this long, even if the caller has died by then.
    RequestLate(Duration),
    ReplyLate(Duration),
}

/// A host's own answer to a request that it does not pass on.
pub struct Refusal {
    pub status: u16,
    pub retry_after: Option<u64>,
    /// A string is sent as plain text.
    pub body: Value,
}

impl Refusal {
    pub fn new(status: u16, body: impl Into<Value>) -> Self {
        Self { status, retry_after: None, body: body.into() }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let body = self.body.as_str().map_or_else(|| self.body.to_string(), str::to_owned);
        let header = self.retry_after.map(|seconds| [("retry-after", seconds.to_string())]);
        (StatusCode::from_u16(self.status).unwrap(), header, body).into_response()
    }
}

type Screen = Arc<dyn Fn(&[Value]) -> Option<Refusal> + Send + Sync>;
type Meddle = Arc<dyn Fn(&[Value]) -> Fate + Send + Sync>;
type Intercept = Arc<dyn Fn(&mut Value) -> Option<Value> + Send + Sync>;
type Rewrite = Arc<dyn Fn(&Value, &mut Value) + Send + Sync>;

#[derive(Clone, Default)]
struct Rules {
    /// The fault, and how many more requests are served before it starts.
    fault: Option<(Fault, usize)>,
    hidden: Vec<&'static str>,
    batch_cap: Option<usize>,
    reverse_batches: bool,
    screen: Option<Screen>,
    intercept: Option<Intercept>,
    rewrite: Option<Rewrite>,
    meddle: Option<Meddle>,
}

#[derive(Clone, Debug, Default)]
pub struct Traffic {
    /// HTTP requests: a batch is one.
    pub round_trips: usize,
    /// The longest line of requests of which each came after the one before had been answered.
    pub in_a_row: usize,
    pub calls: BTreeMap<String, usize>,
}

struct Shared {
    upstream: String,
    rules: Mutex<Rules>,
    traffic: Mutex<Traffic>,
}

pub struct Proxy {
    pub url: String,
    shared: Arc<Shared>,
    server: JoinHandle<()>,
}

impl Proxy {
    pub fn to(upstream: &str) -> Self {
        let shared = Arc::new(Shared {
            upstream: upstream.to_owned(),
            rules: Mutex::default(),
            traffic: Mutex::default(),
        });
        let listener = RUNTIME.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}/v2/{API_KEY}?key={API_KEY}", listener.local_addr().unwrap());
        let routes = axum::Router::new().fallback(relay).with_state(shared.clone());
        let server = RUNTIME.spawn(async { axum::serve(listener, routes).await.unwrap() });
        Self { url, shared, server }
    }

    /// What has passed since this was last asked.
    pub fn take_traffic(&self) -> Traffic {
        std::mem::take(&mut self.shared.traffic.lock().unwrap())
    }

    /// Serves `round_trips` more requests, then fails every one until `recover`.
    pub fn fail_after(&self, round_trips: usize, fault: Fault) {
        self.rules().fault = Some((fault, round_trips));
    }

    /// Ends a fault, a rewrite or meddling.
    pub fn recover(&self) {
        let mut rules = self.rules();
        (rules.fault, rules.rewrite, rules.meddle) = (None, None, None);
    }

    /// Answers "method not found" to methods that start with `prefix`.
    pub fn hide(&self, prefix: &'static str) {
        self.rules().hidden.push(prefix);
    }

    /// Refuses a larger batch as geth does: with one error, under the first call's id.
    pub fn cap_batches(&self, calls: usize) {
        self.rules().batch_cap = Some(calls);
    }

    pub fn reverse_batches(&self) {
        self.rules().reverse_batches = true;
    }

    /// Passes the calls of each request to `screen`, which may refuse it whole. It stays in force after `recover`.
    pub fn screen(&self, screen: impl Fn(&[Value]) -> Option<Refusal> + Send + Sync + 'static) {
        self.rules().screen = Some(Arc::new(screen));
    }

    /// Passes each call to `intercept` before the node gets it. That may change the call, or give the whole reply in
    /// the node's place. It stays in force after `recover`.
    pub fn intercept(
        &self,
        intercept: impl Fn(&mut Value) -> Option<Value> + Send + Sync + 'static,
    ) {
        self.rules().intercept = Some(Arc::new(intercept));
    }

    /// Passes each call and its reply to `rewrite`. A reply set to null is left out of its batch.
    pub fn rewrite(&self, rewrite: impl Fn(&Value, &mut Value) + Send + Sync + 'static) {
        self.rules().rewrite = Some(Arc::new(rewrite));
    }

    /// Has `meddle` decide the fate of each round trip from its calls.
    pub fn meddle(&self, meddle: impl Fn(&[Value]) -> Fate + Send + Sync + 'static) {
        self.rules().meddle = Some(Arc::new(meddle));
    }

    fn rules(&self) -> MutexGuard<'_, Rules> {
        self.shared.rules.lock().unwrap()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.server.abort();
    }
}

impl Shared {
    /// Counts a request and returns the rules for it.
    fn admit(&self, calls: &[Value]) -> Rules {
        let mut traffic = self.traffic.lock().unwrap();
        traffic.round_trips += 1;
        for call in calls {
            *traffic.calls.entry(call["method"].text().to_owned()).or_default() += 1;
        }
        let mut rules = self.rules.lock().unwrap();
        let current = rules.clone();
        if let Some((_, left)) = &mut rules.fault {
            *left = left.saturating_sub(1);
        }
        current
    }

    /// `None` where the request or its reply is lost.
    async fn deliver(self: Arc<Self>, rules: Rules, calls: Vec<Value>) -> Option<Vec<Value>> {
        let fate = rules.meddle.as_ref().map_or(Fate::Served, |meddle| meddle(&calls));
        match fate {
            Fate::RequestLost => return None,
            Fate::Swallowed => {
                let done =
                    |call: &Value| json!({ "jsonrpc": "2.0", "id": call["id"], "result": "0x" });
                return Some(calls.iter().map(done).collect());
            }
            Fate::RequestLate(delay) => tokio::time::sleep(delay).await,
            _ => {}
        }
        let replies = self.answer(&rules, &calls).await.ok();
        if let Fate::ReplyLate(delay) = fate {
            tokio::time::sleep(delay).await;
        }
        replies.filter(|_| !matches!(fate, Fate::ReplyLost))
    }

    async fn answer(&self, rules: &Rules, calls: &[Value]) -> reqwest::Result<Vec<Value>> {
        let hidden =
            |call: &Value| rules.hidden.iter().any(|h| call["method"].text().starts_with(h));
        let (mut own_replies, mut passed) = (vec![], vec![]);
        for mut call in calls.iter().cloned() {
            let reply = match &rules.intercept {
                _ if hidden(&call) => Some(rpc_error(&call, -32601, "method not found")),
                Some(intercept) => intercept(&mut call),
                None => None,
            };
            match reply {
                Some(reply) => own_replies.push(reply),
                None => passed.push(call),
            }
        }
        let post = HTTP.post(&self.upstream);
        let mut replies: Vec<Value> = match &passed[..] {
            [] => vec![],
            // A paymaster takes no batch.
            [only] => vec![post.json(only).send().await?.json().await?],
            _ => post.json(&passed).send().await?.json().await?,
        };
        if let Some(rewrite) = &rules.rewrite {
            passed.iter().zip(&mut replies).for_each(|(call, reply)| rewrite(call, reply));
            replies.retain(Value::is_object);
        }
        replies.extend(own_replies);
        if rules.reverse_batches {
            replies.reverse();
        }
        Ok(replies)
    }
}

async fn relay(
    State(shared): State<Arc<Shared>>,
    uri: Uri,
    axum::Json(body): axum::Json<Value>,
) -> Response {
    let calls = body.as_array().map_or(std::slice::from_ref(&body), Vec::as_slice);
    let place = shared.traffic.lock().unwrap().in_a_row + 1;
    let rules = shared.admit(calls);
    if let Some(refusal) = rules.screen.as_ref().and_then(|screen| screen(calls)) {
        return refusal.into_response();
    }
    let excuse = format!("cannot serve {uri}");
    let mut replies = match rules.fault {
        Some((Fault::Status(status), 0)) => {
            return (StatusCode::from_u16(status).unwrap(), excuse).into_response();
        }
        Some((Fault::NotJson, 0)) => return format!("<html>{excuse}</html>").into_response(),
        Some((Fault::RpcError, 0)) => calls.iter().map(|c| rpc_error(c, -32603, &excuse)).collect(),
        _ if rules.batch_cap.is_some_and(|cap| calls.len() > cap) => {
            vec![rpc_error(&calls[0], -32600, "batch too large")]
        }
        // In a task of its own, which goes on when the caller hangs up.
        _ => {
            match tokio::spawn(shared.clone().deliver(rules.clone(), calls.to_vec())).await.unwrap()
            {
                Some(replies) => replies,
                None => return StatusCode::BAD_GATEWAY.into_response(),
            }
        }
    };
    let mut traffic = shared.traffic.lock().unwrap();
    traffic.in_a_row = traffic.in_a_row.max(place);
    let reply = if body.is_array() { replies.into() } else { replies.pop().unwrap_or_default() };
    axum::Json::<Value>(reply).into_response()
}

pub fn rpc_error(call: &Value, code: i64, message: &str) -> Value {
    json!({ "jsonrpc": "2.0", "id": call["id"], "error": { "code": code, "message": message } })
}
