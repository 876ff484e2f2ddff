//! Stand-ins for a host that turns requests away, as one does when an API key lapses.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use axum::{Json, Router, http::StatusCode, routing::post};
use serde_json::json;

use super::*;

#[derive(Default)]
struct Host {
    has_lapsed: AtomicBool,
    requests: AtomicUsize,
}

/// Once it has lapsed it refuses everything with `refusal`. Until then, only the method `paid`.
async fn host(refusal: StatusCode) -> (Arc<Host>, String) {
    let host = Arc::new(Host::default());
    let state = Arc::clone(&host);
    let answer = move |Json(body): Json<Value>| async move {
        state.requests.fetch_add(1, Ordering::Relaxed);
        let result = |call: &Value| json!({ "id": call["id"], "result": "0x1" });
        if state.has_lapsed.load(Ordering::Relaxed) || body["method"] == "paid" {
            let id = if refusal.is_success() { &Value::Null } else { &body["id"] };
            return (refusal, Json(json!({ "id": id, "error": { "message": "upgrade" } })));
        }
        let answer = match &body {
            Value::Array(calls) => calls.iter().map(result).collect(),
            call => result(call),
        };
        (StatusCode::OK, Json(answer))
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, Router::new().route("/", post(answer))).into_future());
    (host, url)
}

async fn connected(urls: &[String]) -> Rpc {
    let identity = Identity { method: "chain", expected: "0x1".into(), describe: str::to_owned };
    let rpc = Rpc::new("chain 1".into(), urls, Some(identity)).unwrap();
    rpc.check_identity().await.unwrap();
    rpc
}

#[tokio::test]
async fn a_host_that_refuses_everything_gives_way_to_the_fallback() {
    for refusal in [StatusCode::FORBIDDEN, StatusCode::OK] {
        let ((first, url), (_, fallback)) = (host(refusal).await, host(refusal).await);
        let rpc = connected(&[url, fallback]).await;
        first.has_lapsed.store(true, Ordering::Relaxed);
        assert_eq!(rpc.call::<String>("free", json!([])).await.unwrap(), "0x1");
    }
}

#[tokio::test]
async fn one_refused_method_is_a_reply_and_no_outage() {
    let (_, url) = host(StatusCode::FORBIDDEN).await;
    let [reply] = connected(&[url]).await.each([Call::new("paid", json!([]))]).await.unwrap();
    assert_eq!(reply.error().unwrap().message, "upgrade");
}

#[tokio::test]
async fn batches_keep_their_size_through_a_time_of_refusals() {
    let (host, url) = host(StatusCode::FORBIDDEN).await;
    let (rpc, calls) =
        (connected(&[url]).await, vec![Call::new("free", json!([])); limits::BATCH_CALLS]);
    host.has_lapsed.store(true, Ordering::Relaxed);
    assert!(rpc.batch(&calls).await.unwrap_err().message.contains("API key"));

    host.has_lapsed.store(false, Ordering::Relaxed);
    rpc.check_identity().await.unwrap();
    host.requests.store(0, Ordering::Relaxed);
    rpc.batch(&calls).await.unwrap();
    assert_eq!(host.requests.load(Ordering::Relaxed), 1);
}
