//! Keeps `debug_traceTransaction` apart from mining, and passes all bytes on as they are.
//!
//! Anvil 1.7.1 takes one read lock twice to trace a transaction. If the miner asks for that lock in between, the node
//! hangs for good.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::{Body, Bytes};
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, Method, Response};
use serde_json::{Value, json};
use tokio::{runtime::Runtime, sync::RwLock};

/// After this, what is still in the pool is not about to be mined.
const LONGEST_MINING: Duration = Duration::from_secs(2);

pub struct Turnstile {
    pub url: String,
    /// Its own, since a proxy's rules may block the shared one. Dropping it closes every connection.
    _runtime: Runtime,
}

struct Node {
    url: String,
    client: reqwest::Client,
    /// A trace has it alone.
    turn: RwLock<()>,
}

impl Turnstile {
    pub fn before(url: String) -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .unwrap();
        let client = reqwest::Client::builder().no_proxy().build().unwrap();
        let node = Arc::new(Node { url, client, turn: RwLock::default() });
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let routes = axum::Router::new().fallback(admit).layer(DefaultBodyLimit::disable());
        runtime.spawn(async { axum::serve(listener, routes.with_state(node)).await.unwrap() });
        Self { url, _runtime: runtime }
    }
}

async fn admit(
    State(node): State<Arc<Node>>,
    method: Method,
    headers: HeaderMap,
    body: Bytes,
) -> Response<Body> {
    let is_trace = String::from_utf8_lossy(&body).contains("debug_traceTransaction");
    let request = node.client.request(method, &node.url).headers(headers).body(body);
    // In a task of its own: the node goes on working when the caller hangs up, so the turn must last.
    let in_turn = tokio::spawn(async move {
        if is_trace {
            let _alone = node.turn.write().await;
            node.finish_mining().await?;
            request.send().await
        } else {
            let _with_others = node.turn.read().await;
            request.send().await
        }
    });
    Response::from(in_turn.await.unwrap().expect("anvil did not answer")).map(Body::new)
}

impl Node {
    /// Anvil answers a sending first, and mines it afterwards.
    async fn finish_mining(&self) -> reqwest::Result<()> {
        let deadline = Instant::now() + LONGEST_MINING;
        while self.ask("txpool_status").await?["pending"] != "0x0"
            && self.ask("anvil_getAutomine").await? == true
            && Instant::now() < deadline
        {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        Ok(())
    }

    async fn ask(&self, method: &str) -> reqwest::Result<Value> {
        let call = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": [] });
        let mut reply: Value = self.client.post(&self.url).json(&call).send().await?.json().await?;
        Ok(reply["result"].take())
    }
}

#[test]
fn anvil_keeps_answering_when_transactions_are_traced_while_it_mines() {
    use super::{Anvil, Json, OPERATOR, at_once};

    let anvil = Anvil::start();
    let payment = json!({ "from": OPERATOR, "to": OPERATOR, "gas": "0x5208" });
    let first = anvil.operate(payment.clone());
    let trace = json!([first["transactionHash"], { "tracer": "callTracer" }]);
    at_once(8, |index| {
        for _ in 0..1000 {
            if index == 0 {
                anvil.rpc("eth_sendTransaction", json!([payment]));
            } else {
                let root = anvil.rpc("debug_traceTransaction", trace.clone());
                assert_eq!(root["to"].address(), OPERATOR);
            }
        }
    });
}
