//! A provider's plan in front of a node: it refuses whole requests, with the HTTP status that the provider gives.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::http::StatusCode;
use serde_json::{Value, json};
use tokio::task::JoinHandle;

use crate::harness::api::HTTP;
use crate::harness::wait::RUNTIME;
use crate::harness::{Json, rpc_error};

type Refusal = Option<(StatusCode, Value)>;

pub struct Plan {
    pub url: String,
    server: JoinHandle<()>,
}

impl Plan {
    /// QuickNode's free plan: five keys in `getMultipleAccounts`.
    pub fn quicknode(upstream: &str) -> Self {
        Self::refusing(upstream, |body| {
            let calls = body.as_array().map_or(std::slice::from_ref(body), Vec::as_slice);
            let over = calls.iter().find(|call| {
                call["method"] == "getMultipleAccounts" && call["params"][0].items().len() > 5
            })?;
            let words = "getMultipleAccounts is limited to a 5 range, upgrade from discover plan at quicknode.com to increase the limit";
            Some((StatusCode::PAYLOAD_TOO_LARGE, rpc_error(over, -32615, words)))
        })
    }

    /// Helius's free plan: no batches, and in any second ten requests and one send.
    pub fn helius(upstream: &str) -> Self {
        let (reads, sends) = (Mutex::new(vec![]), Mutex::new(vec![]));
        Self::refusing(upstream, move |body| {
            if body.is_array() {
                let words = "Batch requests are only available for paid plans";
                return Some((StatusCode::FORBIDDEN, rpc_error(&json!({}), -32403, words)));
            }
            let is_send = body["method"] == "sendTransaction";
            let is_served = has_room(&reads, 10) && (!is_send || has_room(&sends, 1));
            let refusal = rpc_error(body, -32429, "rate limited");
            (!is_served).then_some((StatusCode::TOO_MANY_REQUESTS, refusal))
        })
    }

    fn refusing(upstream: &str, rule: impl Fn(&Value) -> Refusal + Send + Sync + 'static) -> Self {
        let (upstream, rule) = (upstream.to_owned(), Arc::new(rule));
        let relay = move |axum::Json(body): axum::Json<Value>| async move {
            let (status, reply) = match rule(&body) {
                Some(refusal) => refusal,
                None => match async { HTTP.post(upstream).json(&body).send().await?.json().await }
                    .await
                {
                    Ok(reply) => (StatusCode::OK, reply),
                    Err::<_, reqwest::Error>(_) => (StatusCode::BAD_GATEWAY, Value::Null),
                },
            };
            (status, axum::Json(reply))
        };
        let listener = RUNTIME.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let routes = axum::Router::new().fallback(relay);
        Self { url, server: RUNTIME.spawn(async { axum::serve(listener, routes).await.unwrap() }) }
    }
}

impl Drop for Plan {
    fn drop(&mut self) {
        self.server.abort();
    }
}

/// Counts one more in the last second, unless that would be over `most`.
fn has_room(served: &Mutex<Vec<Instant>>, most: usize) -> bool {
    let mut served = served.lock().unwrap();
    served.retain(|at| at.elapsed() < Duration::from_secs(1));
    let has_room = served.len() < most;
    served.extend(has_room.then(Instant::now));
    has_room
}
