//! Tools that return whatever route the test gives them.

use std::io::{Read, Write};
use std::net::TcpStream;

use aomi_sdk::{DynAomiTool, DynAsyncSink, DynToolCallCtx, RouteStep, ToolReturn};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

#[derive(Clone, Default)]
pub struct App;

pub struct Relay;

impl DynAomiTool for Relay {
    type App = App;
    type Args = Map<String, Value>;
    const NAME: &'static str = "relay";
    const DESCRIPTION: &'static str = "Returns its arguments, and `routes` as its route.";

    fn run_with_routes(
        _: &App,
        mut given: Self::Args,
        _: DynToolCallCtx,
    ) -> Result<ToolReturn, String> {
        if let Some(Value::String(listener)) = given.remove("report_to") {
            // The test counts the connections, and holds one open to keep the tool running.
            let mut stream = TcpStream::connect(listener).unwrap();
            stream.write_all(b"running").unwrap();
            drop(stream.read(&mut [0]));
        }
        match given.get("then").and_then(Value::as_str) {
            Some("fail") => return Err("the venue is closed".to_owned()),
            Some("abort") => std::process::abort(),
            Some("recur") => {
                return Ok(ToolReturn::with_route(0, RouteStep::on_return("relay", given.into())));
            }
            _ => {}
        }
        let routes = given.remove("routes").unwrap_or(json!([]));
        Ok(ToolReturn::with_routes(given, Vec::<RouteStep>::deserialize(routes).unwrap()))
    }
}

pub struct RelayLater;

impl DynAomiTool for RelayLater {
    type App = App;
    type Args = Map<String, Value>;
    const NAME: &'static str = "relay_later";
    const DESCRIPTION: &'static str = "As relay, after an update.";
    const IS_ASYNC: bool = true;

    fn run_async(
        app: &App,
        given: Self::Args,
        context: DynToolCallCtx,
        sink: DynAsyncSink,
    ) -> Result<(), String> {
        sink.emit(json!({ "working": true }))?;
        sink.complete(Relay::run_with_routes(app, given, context)?)
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Order {
    nonce: u64,
    legs: Vec<Leg>,
    #[serde(skip_serializing_if = "Option::is_none")]
    side: Option<Side>,
    #[serde(skip_serializing_if = "Option::is_none")]
    memo: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    then: Option<Box<Order>>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
enum Side {
    /// Go long.
    Buy,
    /// Go short.
    Sell,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Leg {
    to: String,
}

pub struct Typed;

impl DynAomiTool for Typed {
    type App = App;
    type Args = Order;
    const NAME: &'static str = "typed";
    const DESCRIPTION: &'static str = "Returns its order, and what it was told of the wallet.";

    fn run(_: &App, order: Order, context: DynToolCallCtx) -> Result<Value, String> {
        Ok(json!({ "order": order, "domain": context.attribute_path(&["domain"]) }))
    }
}
