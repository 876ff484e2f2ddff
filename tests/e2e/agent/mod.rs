//! Agent turns, on anvil, with a scripted endpoint in place of a model.

mod aomi_client;
mod chains;
mod conversations;
mod endpoints;
mod faults;
mod feed;
mod hostile;
mod limits;
mod replicas;
pub mod script;
mod turns;
mod windows;

use script::{Line, Script, say, tool, tools};

use crate::harness::*;

const START: &str = "/v1/agent/chat";
/// The App of the relaying plugin.
const RELAY: &str = "evm-core";
const SCOPES: &str = "pipeline:catalog,pipeline:execute,agent:read,agent:write,agent:actions:resolve,tokens:issue,wallet:admin";

/// A directory whose server uses `model`. `more` follows the keys of its `[model]` table.
fn home_with(model: &Script, rpc: &str, more: &str) -> Home {
    // Review links must not depend on the port, which a restart or a replica changes.
    let chain = format!("public_url = \"http://127.0.0.1\"\n{}", evm_chain(31337, &[rpc]));
    let table = format!("url = {:?}\nname = \"scripted\"\napi_key = \"${{MODEL_KEY}}\"", model.url);
    let mut home = Home::configured(&format!("{chain}confirmations = 1\n[model]\n{table}\n{more}"));
    home.environment.push(("MODEL_KEY", API_KEY.to_owned()));
    home
}

/// Its `api` has every scope that a `manual` wallet needs.
fn serve_from(node: EvmPeer, home: Home) -> Evm {
    let mut evm = Evm::serve_from(node, home);
    let token = evm.server.home.json(&format!("token create --account app --scope {SCOPES}"));
    evm.api = evm.api.with_token(token["token"].text());
    evm
}

fn serve(more: &str) -> (Evm, Script) {
    let (node, model) = (Anvil::start(), Script::start());
    let home = home_with(&model, &node.url, more);
    (serve_from(node, home), model)
}

fn transfer_of(to: Address, coins: u64) -> (&'static str, Value) {
    ("evm_transfer", json!({ "to": to, "amount": coins.to_string() }))
}

/// Stages, simulates and commits a payment, in one reply.
fn pay(to: Address, coins: u64) -> Line {
    tools(&[transfer_of(to, coins), ("evm_simulate", json!({})), ("evm_commit_txs", json!({}))])
}

fn error_code(result: &Value) -> &str {
    result["error"]["code"].as_str().unwrap_or("none")
}

/// One conversation, as a client that keeps its events.
struct Chat {
    api: Api,
    id: String,
    events: Vec<Value>,
    /// How many of the events a test has waited past.
    seen: usize,
}

impl Chat {
    fn new(api: &Api, id: &str) -> Self {
        Self { api: api.clone(), id: id.to_owned(), events: vec![], seen: 0 }
    }

    fn path(&self, rest: &str) -> String {
        format!("{START}/{}{rest}", self.id)
    }

    fn send(&self, body: Value) -> Reply {
        self.api.post_text(START, body.with("/sessionId", &self.id).to_string())
    }

    /// Starts a turn, and returns its id.
    #[track_caller]
    fn ask(&self, message: &str) -> Value {
        self.send(json!({ "message": message })).ok()["events"][0]["turn_id"].take()
    }

    /// Waits for the next event that `is_wanted`, and checks on the way that the log has no gap.
    #[track_caller]
    fn next(&mut self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        let found = eventually("an event", || {
            let found = self.events[self.seen..].iter().position(&is_wanted);
            if found.is_none() {
                let page = self
                    .api
                    .get(&self.path(&format!("?cursor={}&wait=1000", self.events.len())))
                    .ok();
                for event in page["events"].items() {
                    assert_eq!(event["sequence"], self.events.len() + 1);
                    self.events.push(event.clone());
                }
                assert_eq!(page["cursor"], self.events.len().to_string());
            }
            found
        });
        self.seen += found + 1;
        self.events[self.seen - 1].clone()
    }

    /// Waits until the turn stops working, which must be in `state`.
    #[track_caller]
    fn until(&mut self, state: &str) {
        let stop = self
            .next(|event| event["type"] == "turn_state_changed" && event["state"] != "processing");
        assert_eq!(stop["state"], state, "{:#}", json!(self.events));
    }

    /// Waits until the turn awaits an Action, and returns that.
    #[track_caller]
    fn awaited(&mut self) -> Value {
        self.until("awaiting_action");
        self.of_type("action").pop().unwrap()
    }

    /// Waits until the turn has failed, and returns the cause.
    #[track_caller]
    fn failure(&mut self) -> String {
        self.until("failed");
        self.events[self.seen - 2]["message"].text().to_owned()
    }

    fn of_type(&self, kind: &str) -> Vec<Value> {
        self.events.iter().filter(|event| event["type"] == kind).cloned().collect()
    }

    fn report(&self, action: &Value, result: &Value) -> Reply {
        let body = json!({ "revision": action["revision"], "result": result });
        self.api.post_text(
            &self.path(&format!("/actions/{}/result", action["id"].text())),
            body.to_string(),
        )
    }

    fn interrupt(&self, turn: &Value) -> Reply {
        self.api.post_text(&self.path("/interrupt"), json!({ "turnId": turn }).to_string())
    }
}
