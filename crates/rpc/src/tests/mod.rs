//! The client against hosts of our own on loopback, and its pure parts on their own.

mod batches;
mod nodes;
mod optional;
mod pace;
mod rates;
mod responses;
mod wording;

use std::{
    sync::{Arc, atomic::AtomicUsize},
    time::{Duration, Instant},
};

use axum::{Json, Router, http::StatusCode};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::{Call, Identity, Reply, Rpc};

const KEY: &str = "k3yOfTheHost";

#[derive(Default)]
struct Said {
    status: u16,
    retry_after: Option<u64>,
    /// A string is sent as plain text.
    body: Value,
    delay: Duration,
}

fn said(status: u16, body: impl Into<Value>) -> Option<Said> {
    Some(Said { status, body: body.into(), ..Said::default() })
}

fn error(call: &Value, code: i64, message: &str) -> Value {
    json!({ "id": call["id"], "error": { "code": code, "message": message } })
}

/// `chain` gives `0x1`, and every other method its first argument.
fn result(call: &Value) -> Value {
    let result = if call["method"] == "chain" { &json!("0x1") } else { &call["params"][0] };
    json!({ "id": call["id"], "result": result })
}

fn replies(calls: &[Value], reply: impl Fn(&Value) -> Value) -> Value {
    match calls {
        [call] => reply(call),
        calls => calls.iter().map(reply).collect(),
    }
}

type Rule = Arc<dyn Fn(&[Value]) -> Option<Said> + Send + Sync>;

#[derive(Clone)]
struct Host {
    url: String,
    rule: Arc<Mutex<Rule>>,
    requests: Arc<Mutex<Vec<Vec<Value>>>>,
}

impl Host {
    async fn start() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/v2/{KEY}", listener.local_addr().unwrap());
        let rule: Rule = Arc::new(|_| None);
        let host = Self { url, rule: Arc::new(Mutex::new(rule)), requests: Arc::default() };
        let state = host.clone();
        let answer = move |Json(body): Json<Value>| async move {
            let calls = body.as_array().cloned().unwrap_or_else(|| vec![body]);
            state.requests.lock().push(calls.clone());
            let rule = state.rule.lock().clone();
            let said = rule(&calls).or_else(|| said(200, replies(&calls, result))).unwrap();
            tokio::time::sleep(said.delay).await;
            let header = said.retry_after.map(|seconds| [("retry-after", seconds.to_string())]);
            let body = said.body.as_str().map_or_else(|| said.body.to_string(), str::to_owned);
            (StatusCode::from_u16(said.status).unwrap(), header, body)
        };
        tokio::spawn(axum::serve(listener, Router::new().fallback(answer)).into_future());
        host
    }

    /// A request for which `rule` gives nothing is served.
    fn obey(&self, rule: impl Fn(&[Value]) -> Option<Said> + Send + Sync + 'static) {
        *self.rule.lock() = Arc::new(rule);
    }

    /// Answers each call of `method` with this error, and serves the others.
    fn refuse(&self, method: &'static str, code: i64, message: &'static str) {
        let reply = move |call: &Value| match call["method"] == method {
            true => error(call, code, message),
            false => result(call),
        };
        self.obey(move |calls| said(200, replies(calls, reply)));
    }

    /// The methods of each request since this was last asked.
    fn take_requests(&self) -> Vec<Vec<String>> {
        let method = |call: &Value| call["method"].as_str().unwrap().to_owned();
        self.requests.lock().drain(..).map(|calls| calls.iter().map(method).collect()).collect()
    }
}

fn client(hosts: &[Host]) -> Rpc {
    let identity = Identity { method: "chain", expected: "0x1".into(), describe: str::to_owned };
    let urls = Vec::from_iter(hosts.iter().map(|host| host.url.clone()));
    Rpc::new("chain 1".into(), &urls, Some(identity)).unwrap()
}

async fn connected<const N: usize>() -> (Rpc, [Host; N]) {
    let hosts = futures::future::join_all([(); N].map(|()| Host::start())).await;
    let rpc = client(&hosts);
    rpc.check_identity().await.unwrap();
    hosts.iter().for_each(|host| drop(host.take_requests()));
    (rpc, hosts.try_into().ok().unwrap())
}

fn call(method: &'static str, number: usize) -> Call {
    Call::new(method, json!([number]))
}

fn numbers(replies: &[Reply]) -> Vec<usize> {
    replies.iter().map(|reply| reply.read().unwrap()).collect()
}

/// So many calls each get their own answer.
async fn assert_reads(rpc: &Rpc, count: usize) {
    let calls = Vec::from_iter((0..count).map(|number| call("read", number)));
    assert_eq!(numbers(&rpc.batch(&calls).await.unwrap()), Vec::from_iter(0..count));
}

/// Holds for the first so many times that it is asked.
fn first(times: usize) -> impl Fn() -> bool + Send + Sync {
    let asked = AtomicUsize::new(0);
    move || asked.fetch_add(1, std::sync::atomic::Ordering::SeqCst) < times
}
