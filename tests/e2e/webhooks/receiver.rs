//! An HTTP server that keeps every request, and answers as a test tells it to.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use tokio::task::JoinHandle;

use crate::harness::*;

#[derive(Clone, Copy)]
pub enum Answer {
    Status(u16),
    Never,
    /// To another path of this server.
    Redirect,
    /// HTTP 200, with a body that never ends.
    Endless,
}

#[derive(Clone, Debug, Serialize)]
pub struct Received {
    pub path: String,
    pub headers: BTreeMap<String, String>,
    pub body: String,
}

impl Received {
    pub fn id(&self) -> &str {
        &self.headers["webhook-id"]
    }

    pub fn event(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }

    /// The Action's id and revision.
    pub fn subject(&self) -> (String, u64) {
        subject(&self.event()["data"])
    }
}

pub fn subject(action: &Value) -> (String, u64) {
    (action["id"].text().to_owned(), action["revision"].integer())
}

struct Shared {
    answers: Vec<Answer>,
    received: Mutex<Vec<Received>>,
}

pub struct Receiver {
    /// It holds `API_KEY`.
    pub url: String,
    shared: Arc<Shared>,
    server: JoinHandle<()>,
}

impl Receiver {
    /// Gives these answers in turn, and the last of them from then on.
    pub fn answering(answers: &[Answer]) -> Self {
        let shared = Arc::new(Shared { answers: answers.to_vec(), received: Mutex::default() });
        let listener = RUNTIME.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}/hooks/{API_KEY}", listener.local_addr().unwrap());
        let routes = axum::Router::new().fallback(receive).with_state(shared.clone());
        let server = RUNTIME.spawn(async { axum::serve(listener, routes).await.unwrap() });
        Self { url, shared, server }
    }

    pub fn healthy() -> Self {
        Self::answering(&[Answer::Status(204)])
    }

    /// Its `[[webhook]]` table. More keys may follow it.
    pub fn table(&self, name: &str) -> String {
        format!("[[webhook]]\nname = '{name}'\nurl = '{}'\nsecret = '${{SECRET}}'\n", self.url)
    }

    pub fn received(&self) -> Vec<Received> {
        self.shared.received.lock().unwrap().clone()
    }

    /// Everything so far, once there are at least `count` requests.
    #[track_caller]
    pub fn wait_for(&self, count: usize) -> Vec<Received> {
        eventually("webhook requests", || Some(self.received()).filter(|all| all.len() >= count))
    }
}

impl Drop for Receiver {
    fn drop(&mut self) {
        self.server.abort();
    }
}

async fn receive(
    State(shared): State<Arc<Shared>>,
    uri: Uri,
    headers: HeaderMap,
    body: String,
) -> Response {
    let headers =
        headers.iter().map(|(name, value)| (name.to_string(), value.to_str().unwrap().to_owned()));
    let count = {
        let mut received = shared.received.lock().unwrap();
        received.push(Received { path: uri.path().to_owned(), headers: headers.collect(), body });
        received.len()
    };
    match shared.answers[count.min(shared.answers.len()) - 1] {
        Answer::Status(status) => StatusCode::from_u16(status).unwrap().into_response(),
        Answer::Never => std::future::pending().await,
        Answer::Redirect => axum::response::Redirect::temporary("/elsewhere").into_response(),
        Answer::Endless => {
            let chunks = futures::stream::repeat_with(|| std::io::Result::Ok(vec![b'x'; 4096]));
            axum::body::Body::from_stream(chunks).into_response()
        }
    }
}

/// For each request, whether the `standardwebhooks` library accepts it under `secret`.
pub fn verified(secret: &str, requests: &[Received]) -> Vec<bool> {
    let input = json!({ "secret": secret, "requests": requests }).to_string();
    serde_json::from_slice(&run_script("verify-webhooks.js", &[], &input)).unwrap()
}
