//! A turn as it is stored. A later release must read it, so a new field needs a default.

use std::collections::BTreeSet;

use lockgate_apps::Selection;
use lockgate_core::{Address, Result, TokenId, json, limits::NAME_CHARS, random_id};
use lockgate_store::{EventBody, Sender};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

/// For the last message of a turn that did not complete. Whoever reads it may otherwise ask to pay again.
pub const WHAT_STANDS: &str = "Any Action that it had committed stands.";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Turn {
    /// The id of the token that started it.
    pub token: TokenId,
    /// The wallets of the token that opened the conversation, to which even a wider one is held.
    pub confinement: Option<BTreeSet<Address>>,
    pub selection: Selection,
    /// `None` is the server's default.
    pub model: Option<String>,
    /// The user's.
    pub message: String,
    pub replies: Vec<Reply>,
    /// How often the model has been asked.
    pub steps: u32,
    /// The first call without a result has been started. Whoever takes the turn over must not run it.
    pub is_calling: bool,
    /// Something may be staged that the model does not know of, or that the user no longer wants.
    pub must_discard: bool,
    /// Something may be staged for a wallet or a chain that the user has left.
    #[serde(default)]
    pub is_reselected: bool,
}

/// One answer of the model.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    pub text: String,
    pub calls: Vec<Call>,
    /// The model that wrote it, which alone gets its reasoning back. `None` for one that we made in a model's name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub author: Option<String>,
    #[serde(flatten)]
    pub reasoning: Reasoning,
}

/// What an endpoint sent beside a message and needs back with it, under the endpoint's names. No caller sees it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Reasoning {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reasoning_content: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reasoning_details: Vec<Map<String, Value>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub extra_content: Option<Value>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub id: String,
    pub name: String,
    /// As the model wrote them, so perhaps not JSON.
    pub arguments: String,
    /// As the model reads it.
    pub result: Option<String>,
    /// Part of its reply's [`Reasoning`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub extra_content: Option<Value>,
}

impl Reply {
    pub fn has_reasoning(&self) -> bool {
        self.reasoning != Reasoning::default()
            || self.calls.iter().any(|call| call.extra_content.is_some())
    }

    /// As it is stored, or a little less.
    pub fn reasoning_bytes(&self) -> usize {
        let extras = self.calls.iter().flat_map(|call| &call.extra_content);
        json!(self.reasoning).to_string().len()
            + extras.map(|extra| extra.to_string().len()).sum::<usize>()
    }
}

impl Call {
    pub fn parsed_arguments(&self) -> Result<Value> {
        if self.arguments.trim().is_empty() {
            return Ok(Map::new().into());
        }
        json::parse(self.arguments.as_bytes())
            .map_err(|error| error.code.at("arguments", error.message.trim_start_matches("body: ")))
    }
}

impl Turn {
    /// The key of the agent's next message, which its text so far also has.
    pub fn message_key(&self, id: &str) -> String {
        format!("{id}/{}", self.steps)
    }

    /// The agent's next message. A client waits for one before it takes a turn to have ended.
    pub fn says(&self, id: &str, content: String) -> EventBody {
        EventBody::Message {
            sender: Sender::Agent,
            content,
            message_key: Some(self.message_key(id)),
        }
    }

    /// The calls that have no result yet, in order.
    pub fn open_calls(&mut self) -> impl Iterator<Item = &mut Call> {
        let calls = self.replies.last_mut().into_iter().flat_map(|reply| &mut reply.calls);
        calls.filter(|call| call.result.is_none())
    }

    /// Keeps the latest replies' reasoning that fits in `bytes`. More would crowd out what was said and paid.
    pub fn keep_reasoning(&mut self, bytes: usize) {
        let mut kept = 0;
        for reply in self.replies.iter_mut().rev() {
            kept += reply.reasoning_bytes();
            if kept > bytes {
                reply.reasoning = Reasoning::default();
                reply.calls.iter_mut().for_each(|call| call.extra_content = None);
            }
        }
    }

    /// Endpoints refuse a history with a repeated id or an odd name, even one of their own making.
    pub fn add(&mut self, mut reply: Reply) {
        let earlier = self.replies.iter().flat_map(|reply| &reply.calls);
        let mut ids: BTreeSet<_> = earlier.map(|call| call.id.clone()).collect();
        for call in &mut reply.calls {
            if !is_plain(&call.id, "_-.:") || !ids.insert(call.id.clone()) {
                // Some take only nine letters or digits.
                call.id = random_id("")[1..10].to_owned();
            }
            if !is_plain(&call.name, "_-") {
                "malformed_tool_name".clone_into(&mut call.name);
            }
        }
        self.replies.push(reply);
    }
}

fn is_plain(text: &str, marks: &str) -> bool {
    (1..=NAME_CHARS).contains(&text.len())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
}
