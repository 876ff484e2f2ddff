//! A chat-completions endpoint that answers from a script. It stands in for a model.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use futures::{StreamExt, stream};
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
    /// An HTTP error with this body, and perhaps a `Retry-After` in seconds.
    Refusal(u16, Value, Option<u64>),
    /// These deltas, and then this `finish_reason`.
    Deltas(Vec<Value>, &'static str),
    /// The first text, and the second once the channel's sender is dropped.
    Paused(&'static str, watch::Receiver<()>, &'static str),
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

/// What one maker's endpoint does besides following the script.
pub trait Maker: Send {
    /// A refusal of the request, or an answer that uses no line.
    fn intercept(&self, _request: &Value) -> Option<Line> {
        None
    }

    /// The chunk that ends a reply, if any.
    fn usage(&self, _request: &Value) -> Option<Value> {
        None
    }

    /// Its answer to `GET /api/ps`.
    fn loaded(&self) -> Value {
        Value::Null
    }
}

impl Maker for fn(&Value) -> Option<Line> {
    fn intercept(&self, request: &Value) -> Option<Line> {
        self(request)
    }
}

#[derive(Default)]
struct Shared {
    lines: VecDeque<Line>,
    requests: Vec<Value>,
    maker: Option<Box<dyn Maker>>,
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
            .route("/api/ps", get(loaded))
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

    pub fn imitate(&self, maker: impl Maker + 'static) {
        self.shared.lock().unwrap().maker = Some(Box::new(maker));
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

/// As Gemini demands: one type for each value, `items` for each list, and no keyword that it does not know.
#[track_caller]
pub fn assert_typed(schema: &Value) {
    let known = "type anyOf description default enum properties required items \
                 minimum maximum minItems maxItems minLength maxLength pattern";
    assert!(
        schema.keys().iter().all(|keyword| known.split(' ').any(|one| one == *keyword)),
        "{schema}"
    );
    assert_ne!(schema["type"].is_string(), schema["anyOf"].is_array(), "{schema}");
    assert_eq!(schema["type"] == "array", schema["items"].is_object(), "{schema}");
    let properties = schema["properties"].as_object().into_iter().flat_map(|named| named.values());
    let choices = schema["anyOf"].as_array().into_iter().flatten();
    properties.chain(choices).chain(schema.get("items")).for_each(assert_typed);
}

async fn loaded(State(shared): State<Arc<Mutex<Shared>>>) -> axum::Json<Value> {
    axum::Json(shared.lock().unwrap().maker.as_ref().unwrap().loaded())
}

async fn answer(
    State(shared): State<Arc<Mutex<Shared>>>,
    headers: HeaderMap,
    axum::Json(request): axum::Json<Value>,
) -> Response {
    let (line, usage) = if headers["authorization"] != format!("Bearer {API_KEY}") {
        (Line::Status(401), None)
    } else if request["stream"] != true || !is_sound(request["messages"].items()) {
        (Line::Status(400), None)
    } else {
        let mut shared = shared.lock().unwrap();
        shared.requests.push(request.clone());
        let maker = shared.maker.as_ref();
        let usage = maker.and_then(|maker| maker.usage(&request));
        let line = maker.and_then(|maker| maker.intercept(&request));
        (line.or_else(|| shared.lines.pop_front()).unwrap_or(Line::Status(410)), usage)
    };
    let line = match line {
        Line::Held(mut gate, line) => gate.changed().await.map_or(*line, |()| Line::Hang),
        line => line,
    };
    let mut pause = None;
    let (deltas, finish_reason) = match line {
        Line::Say(text) => {
            (halves(&text).map(|half| json!({ "content": half })).to_vec(), Some("stop"))
        }
        Line::Calls(calls) => {
            (calls.iter().enumerate().flat_map(call_deltas).collect(), Some("tool_calls"))
        }
        Line::Deltas(deltas, finish_reason) => (deltas, Some(finish_reason)),
        Line::Paused(first, gate, second) => {
            pause = Some(gate);
            (vec![json!({ "content": first }), json!({ "content": second })], Some("stop"))
        }
        Line::Cut => (call_deltas((0, &("evm_get_context".to_owned(), "{}".to_owned()))), None),
        Line::Hang | Line::Held(..) => std::future::pending().await,
        Line::Status(status) => {
            let error =
                json!({ "error": { "message": format!("no luck with the key {API_KEY}") } });
            return (StatusCode::from_u16(status).unwrap(), axum::Json(error)).into_response();
        }
        Line::Refusal(status, body, wait) => {
            let wait = wait.map(|seconds| [("retry-after", seconds.to_string())]);
            return (StatusCode::from_u16(status).unwrap(), wait, axum::Json(body)).into_response();
        }
    };
    let chunk = |delta: Value, finish_reason: Option<&str>| {
        let choice = json!({ "index": 0, "delta": delta, "finish_reason": finish_reason });
        json!({ "object": "chat.completion.chunk", "choices": [choice] }).to_string()
    };
    let mut events = Vec::from_iter(deltas.into_iter().map(|delta| chunk(delta, None)));
    if finish_reason.is_some() {
        events.push(chunk(json!({}), finish_reason));
        events.extend(usage.map(|usage| usage.to_string()));
        events.push("[DONE]".to_owned());
    }
    let body = stream::iter(events).enumerate().then(move |(index, data)| {
        let gate = pause.clone().filter(|_| index == 1);
        async move {
            if let Some(mut gate) = gate {
                gate.changed().await.unwrap_err();
            }
            Ok::<_, std::convert::Infallible>(format!("data: {data}\n\n"))
        }
    });
    ([("content-type", "text/event-stream")], Body::from_stream(body)).into_response()
}

fn halves(text: &str) -> [&str; 2] {
    text.split_at(text.floor_char_boundary(text.len() / 2)).into()
}

/// Ids start anew in each reply, as those of some local servers do.
pub fn call_deltas((index, (name, arguments)): (usize, &(String, String))) -> Vec<Value> {
    let function = json!({ "name": name, "arguments": "" });
    let head = json!({ "index": index, "id": format!("call_{index}"), "type": "function", "function": function });
    let rest =
        halves(arguments).map(|half| json!({ "index": index, "function": { "arguments": half } }));
    [head].into_iter().chain(rest).map(|call| json!({ "tool_calls": [call] })).collect()
}
