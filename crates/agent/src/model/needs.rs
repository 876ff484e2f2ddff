//! What some endpoints demand of a request, and others refuse.
//!
//! A model's own reasoning goes back with its message. These fill in for messages that have none: the calls that we
//! make in its name, and what another model wrote.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::items;

/// Google documents this signature for calls that its model did not make.
const NO_SIGNATURE: &str = "skip_thought_signature_validator";
const GEMINI_FORMAT: &str = "google-gemini-v1";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    /// DeepSeek and Kimi: `reasoning_content` on each of the assistant's messages.
    ReasoningContent,
    /// Gemini: a signature in `extra_content` on the first call of each message.
    Signature,
    /// Gemini through OpenRouter: the same in `reasoning_details`.
    RoutedSignature,
    /// OpenRouter: `reasoning_details` on each message that calls, if only an empty list.
    ReasoningDetails,
    /// Mistral and Databricks refuse `stream_options`.
    NoStreamOptions,
}

impl Need {
    /// Those that the model's earlier messages show.
    pub fn shown_by(request: &Value) -> Vec<Self> {
        let of_message = |message: &Value| {
            let is_signed = |part: &Value| part["extra_content"]["google"].is_object();
            let details = items(&message["reasoning_details"]);
            [
                (Self::ReasoningContent, message["reasoning_content"].is_string()),
                (
                    Self::Signature,
                    is_signed(message) || items(&message["tool_calls"]).iter().any(is_signed),
                ),
                (Self::RoutedSignature, details.iter().any(|one| one["format"] == GEMINI_FORMAT)),
                (Self::ReasoningDetails, !details.is_empty()),
            ]
        };
        let signs = items(&request["messages"]).iter().flat_map(of_message);
        signs.filter_map(|(need, is_shown)| is_shown.then_some(need)).collect()
    }

    /// The one that a refusal asks for.
    pub fn named_in(refusal: &str) -> Option<Self> {
        let has = |words| refusal.contains(words);
        if has("stream_options") {
            Some(Self::NoStreamOptions)
        } else if has("thought_signature") || has("thought signature") {
            Some(if has("provider_name") { Self::RoutedSignature } else { Self::Signature })
        } else {
            has("reasoning_content").then_some(Self::ReasoningContent)
        }
    }

    fn meet(self, message: &mut Value) {
        let first_call = message.pointer("/tool_calls/0").cloned().unwrap_or_default();
        let lacks_details = items(&message["reasoning_details"]).is_empty();
        match self {
            // An empty one is refused too.
            Self::ReasoningContent
                if message["reasoning_content"].as_str().is_none_or(str::is_empty) =>
            {
                message["reasoning_content"] = " ".into();
            }
            _ if first_call.is_null() => {}
            Self::Signature if first_call["extra_content"].is_null() => {
                message["tool_calls"][0]["extra_content"] =
                    json!({ "google": { "thought_signature": NO_SIGNATURE } });
            }
            Self::RoutedSignature if lacks_details => {
                message["reasoning_details"] = json!([{
                    "type": "reasoning.encrypted", "data": NO_SIGNATURE, "id": first_call["id"], "format": GEMINI_FORMAT, "index": 0,
                }]);
            }
            Self::ReasoningDetails if lacks_details => message["reasoning_details"] = json!([]),
            _ => {}
        }
    }
}

/// The request as this endpoint needs it.
pub fn met(request: &Value, needs: &BTreeSet<Need>) -> Value {
    let mut request = request.clone();
    if !needs.contains(&Need::NoStreamOptions) {
        // The count of tokens shows whether the prompt was cut.
        request["stream_options"] = json!({ "include_usage": true });
    }
    let messages = request["messages"].as_array_mut().into_iter().flatten();
    for message in messages.filter(|message| message["role"] == "assistant") {
        needs.iter().for_each(|need| need.meet(message));
    }
    request
}
