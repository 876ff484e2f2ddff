//! A chat-completions endpoint that answers from a script. It stands in for a model.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use tokio::{sync::watch, task::JoinHandle};

use crate::harness::*;

/// The answer to one request.
#[derive(Clone)]
pub enum Line {
    Say(String),
    /// Names, with arguments as the model would write them.
    Calls(Vec<(String, String)>),
    /// An HTTP error that quotes the key, as some providers' do.
    Status(u16),
    /// A whole tool call, in a stream that ends before the reply does.
    Cut,
    Hang,
    /// This line, once the channel's sender is dropped.
    Held(watch::Receiver<()>, Box<Line>),
}

pub fn say(text: &str) -> Line {
    Line::Say(text.to_owned())
}

pub fn tool(name: &str, arguments: Value) -> Line {
    tools(&[(name, arguments)])
}

pub fn tools(calls: &[(&str, Value)]) -> Line {
    Line::Calls(
        calls.iter().map(|(name, arguments)| (name.to_string(), arguments.to_string())).collect(),
    )
}

#[derive(Default)]
struct Shared {
    lines: VecDeque<Line>,
    requests: Vec<Value>,
}

pub struct Script {
    pub url: String,
    shared: Arc<Mutex<Shared>>,
    server: JoinHandle<()>,
}

impl Script {
    pub fn start() -> Self {
        let shared = Arc::<Mutex<Shared>>::default();
        let listener = RUNTIME.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}/v1", listener.local_addr().unwrap());
        let routes = axum::Router::new()
            .route("/v1/chat/completions", post(answer))
            .with_state(shared.clone());
        let server = RUNTIME.spawn(async { axum::serve(listener, routes).await.unwrap() });
        Self { url, shared, server }
    }

    /// The next lines. Those before must all have been used.
    #[track_caller]
    pub fn play(&self, lines: impl IntoIterator<Item = Line>) {
        let unused =
            std::mem::replace(&mut self.shared.lock().unwrap().lines, lines.into_iter().collect());
        assert_eq!(unused.len(), 0, "lines of the script were not asked for");
    }

    pub fn requests(&self) -> Vec<Value> {
        self.shared.lock().unwrap().requests.clone()
    }

    pub fn last_request(&self) -> Value {
        self.requests().pop().unwrap()
    }

    /// The tool results in the last request, each of which must be marked as data.
    pub fn results(&self) -> Vec<Value> {
        let request = self.last_request();
        let results =
            request["messages"].items().iter().filter(|message| message["role"] == "tool");
        let unmarked = |message: &Value| {
            let mut content: Value = serde_json::from_str(message["content"].text()).unwrap();
            assert_eq!(content.keys(), ["untrusted_data"]);
            content["untrusted_data"].take()
        };
        results.map(unmarked).collect()
    }

    pub fn last_result(&self) -> Value {
        self.results().pop().unwrap()
    }

    /// The names of the tools in the last request.
    pub fn offered(&self) -> Vec<String> {
        let name = |tool: &Value| tool["function"]["name"].text().to_owned();
        self.last_request()["tools"].items().iter().map(name).collect()
    }
}

impl Drop for Script {
    fn drop(&mut self) {
        self.server.abort();
    }
}

/// As hosted endpoints demand: each call has an object of arguments, and its result right after it.
fn is_sound(messages: &[Value]) -> bool {
    let mut open = VecDeque::new();
    let is_paired = messages.iter().all(|message| {
        let is_expected = open.pop_front() == message.get("tool_call_id");
        let calls = message.get("tool_calls").map_or(&[][..], Json::items);
        open.extend(calls.iter().map(|call| &call["id"]));
        let has_object = |call: &Value| {
            serde_json::from_str::<Value>(call["function"]["arguments"].text())
                .is_ok_and(|given| given.is_object())
        };
        is_expected && calls.iter().all(has_object)
    });
    is_paired && open.is_empty()
}

async fn answer(
    State(shared): State<Arc<Mutex<Shared>>>,
    headers: HeaderMap,
    axum::Json(request): axum::Json<Value>,
) -> Response {
    let line = if headers["authorization"] != format!("Bearer {API_KEY}") {
        Line::Status(401)
    } else if request["stream"] != true || !is_sound(request["messages"].items()) {
        Line::Status(400)
    } else {
        let mut shared = shared.lock().unwrap();
        shared.requests.push(request);
        shared.lines.pop_front().unwrap_or(Line::Status(410))
    };
    let line = match line {
        Line::Held(mut gate, line) => gate.changed().await.map_or(*line, |()| Line::Hang),
        line => line,
    };
    let (deltas, finish_reason) = match line {
        Line::Say(text) => {
            (halves(&text).map(|half| json!({ "content": half })).to_vec(), Some("stop"))
        }
        Line::Calls(calls) => {
            (calls.iter().enumerate().flat_map(call_deltas).collect(), Some("tool_calls"))
        }
        Line::Cut => (call_deltas((0, &("evm_get_context".to_owned(), "{}".to_owned()))), None),
        Line::Hang | Line::Held(..) => std::future::pending().await,
        Line::Status(status) => {
            let error =
                json!({ "error": { "message": format!("no luck with the key {API_KEY}") } });
            return (StatusCode::from_u16(status).unwrap(), axum::Json(error)).into_response();
        }
    };
    let event = |delta: Value, finish_reason: Option<&str>| {
        let choice = json!({ "index": 0, "delta": delta, "finish_reason": finish_reason });
        format!("data: {}\n\n", json!({ "object": "chat.completion.chunk", "choices": [choice] }))
    };
    let mut body: String = deltas.into_iter().map(|delta| event(delta, None)).collect();
    if finish_reason.is_some() {
        body += &event(json!({}), finish_reason);
        body += "data: [DONE]\n\n";
    }
    ([("content-type", "text/event-stream")], body).into_response()
}

fn halves(text: &str) -> [&str; 2] {
    text.split_at(text.floor_char_boundary(text.len() / 2)).into()
}

/// Ids start anew in each reply, as those of some local servers do.
fn call_deltas((index, (name, arguments)): (usize, &(String, String))) -> Vec<Value> {
    let function = json!({ "name": name, "arguments": "" });
    let head = json!({ "index": index, "id": format!("call_{index}"), "type": "function", "function": function });
    let rest =
        halves(arguments).map(|half| json!({ "index": index, "function": { "arguments": half } }));
    [head].into_iter().chain(rest).map(|call| json!({ "tool_calls": [call] })).collect()
}
