//! Puts a reply together from streamed chunks, as the many servers of this protocol send them.

use serde::Deserialize;
use serde_json::Value;

use super::items;
use crate::{
    limits,
    turn::{Call, Reasoning, Reply},
};

/// The reasons to stop that mean that the model was done, in lower case. Any other is not taken to.
const DONE: [&str; 10] = [
    "stop",
    "tool_calls",
    "tool_call",
    "function_call",
    "tool_use",
    "end_turn",
    "stop_sequence",
    "eos",
    "eos_token",
    "complete",
];
const CUT_OFF: [&str; 4] =
    ["length", "model_length", "max_tokens", "model_context_window_exceeded"];
/// Parts of the reasons after which another try may do better.
const FAILED: [&str; 4] = ["error", "insufficient_system_resource", "abort", "malformed"];

#[derive(Deserialize)]
pub struct Chunk {
    choices: Option<Vec<Choice>>,
    usage: Option<Counts>,
    system_fingerprint: Option<String>,
    /// A failure after the stream began.
    pub error: Option<Value>,
}

#[derive(Deserialize)]
struct Counts {
    prompt_tokens: Option<u64>,
    completion_tokens: Option<u64>,
}

#[derive(Deserialize)]
struct Choice {
    delta: Option<Delta>,
    finish_reason: Option<String>,
}

#[derive(Default, Deserialize)]
struct Delta {
    /// Text, or from Mistral's reasoning models a list of parts.
    #[serde(default)]
    content: Value,
    refusal: Option<String>,
    tool_calls: Option<Vec<CallDelta>>,
    reasoning_content: Option<String>,
    reasoning_details: Option<Vec<Value>>,
    extra_content: Option<Value>,
}

#[derive(Deserialize)]
struct CallDelta {
    index: Option<u64>,
    id: Option<String>,
    function: Option<FunctionDelta>,
    extra_content: Option<Value>,
}

#[derive(Default, Deserialize)]
struct FunctionDelta {
    name: Option<String>,
    /// A piece of JSON text, or from some servers the object itself.
    arguments: Option<Value>,
}

/// What the endpoint counted: 0 where it did not say.
#[derive(Default)]
pub struct Usage {
    pub prompt_tokens: u64,
    pub reply_tokens: u64,
    pub is_ollama: bool,
}

/// The model stopped before it was done. Half a call must not be run, nor half an answer taken for one.
#[derive(Debug, PartialEq)]
pub enum Unfinished {
    Length,
    Other,
}

#[derive(Default)]
pub struct PartialReply {
    text: String,
    calls: Vec<(Option<u64>, Call)>,
    reasoning: Reasoning,
    reasoning_bytes: usize,
    /// In lower case.
    finish_reason: String,
    pub usage: Usage,
}

impl PartialReply {
    pub fn add(&mut self, chunk: Chunk) {
        self.usage.is_ollama |= chunk.system_fingerprint.as_deref() == Some("fp_ollama");
        if let Some(Counts { prompt_tokens: Some(prompt), completion_tokens }) = chunk.usage {
            self.usage.prompt_tokens = prompt;
            self.usage.reply_tokens = completion_tokens.unwrap_or(0);
        }
        let Some(choice) = chunk.choices.into_iter().flatten().next() else { return };
        let delta = choice.delta.unwrap_or_default();
        let parts = items(&delta.content).iter().filter(|part| part["type"] == "text");
        let parts = parts.map(|part| &part["text"]).chain([&delta.content]);
        self.text.extend(parts.filter_map(Value::as_str).chain(delta.refusal.as_deref()));
        delta.tool_calls.into_iter().flatten().for_each(|delta| self.add_call(delta));
        if let Some(piece) = delta.reasoning_content {
            self.reasoning_bytes += piece.len();
            self.reasoning.reasoning_content.get_or_insert_default().push_str(&piece);
        }
        delta.reasoning_details.into_iter().flatten().for_each(|piece| self.add_detail(piece));
        if let Some(extra) = self.counted(delta.extra_content) {
            self.reasoning.extra_content = Some(extra);
        }
        // A later "stop" does not undo a cut.
        let may_change =
            self.finish_reason.is_empty() || DONE.contains(&self.finish_reason.as_str());
        if let Some(reason) = choice.finish_reason.filter(|reason| may_change && !reason.is_empty())
        {
            self.finish_reason = reason.to_lowercase();
        }
    }

    fn add_call(&mut self, CallDelta { index, id, function, extra_content }: CallDelta) {
        let (id, extra_content) = (id.unwrap_or_default(), self.counted(extra_content));
        let FunctionDelta { name, arguments } = function.unwrap_or_default();
        let name = name.unwrap_or_default();
        let is_only_metadata = id.is_empty() && name.is_empty() && arguments.is_none();
        // Some servers give every call one index, or none, so another id or name starts a new call too.
        // The same name does not: others repeat it, and one payment would become two.
        let fits = |given: &str, own: &str| given.is_empty() || given == own;
        let latest =
            (self.calls.iter()).rposition(|(at, call)| *at == index && fits(&id, &call.id));
        let known = latest.filter(|place| {
            let own = &self.calls[*place].1.name;
            own.is_empty() || fits(&name, own)
        });
        let last = self.calls.len().checked_sub(1).filter(|_| is_only_metadata);
        let place = known.or(last).unwrap_or_else(|| {
            self.calls.push((index, Call { id, ..Call::default() }));
            self.calls.len() - 1
        });
        let call = &mut self.calls[place].1;
        if call.name.is_empty() {
            call.name = name;
        }
        call.extra_content = extra_content.or(call.extra_content.take());
        match arguments {
            Some(Value::String(piece)) => call.arguments += &piece,
            Some(whole) => call.arguments = whole.to_string(),
            None => {}
        }
    }

    /// A signature covers a whole block of reasoning, so the pieces of one are joined again.
    fn add_detail(&mut self, piece: Value) {
        let Value::Object(piece) = piece else { return };
        let field = match piece.get("type").and_then(Value::as_str) {
            Some("reasoning.text") => Some("text"),
            Some("reasoning.summary") => Some("summary"),
            _ => None,
        };
        let details = &mut self.reasoning.reasoning_details;
        let open = details.last_mut().filter(|last| {
            let is_signed =
                last.get("signature").and_then(Value::as_str).is_some_and(|it| !it.is_empty());
            !is_signed && ["type", "index"].iter().all(|key| last.get(*key) == piece.get(*key))
        });
        let (Some(field), Some(open)) = (field, open) else {
            self.reasoning_bytes += Value::from(piece.clone()).to_string().len();
            return details.push(piece);
        };
        for (key, value) in piece {
            match (open.entry(&key).or_insert(Value::Null), value) {
                (Value::String(text), Value::String(more)) if key == field => {
                    self.reasoning_bytes += more.len();
                    text.push_str(&more);
                }
                (known, value) if (known.is_null() || *known == "") && *known != value => {
                    self.reasoning_bytes += key.len() + value.to_string().len();
                    *known = value;
                }
                _ => {}
            }
        }
    }

    fn counted(&mut self, extra: Option<Value>) -> Option<Value> {
        extra.inspect(|extra| self.reasoning_bytes += extra.to_string().len())
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn is_too_large(&self) -> bool {
        let size = |call: &Call| call.id.len() + call.name.len() + call.arguments.len();
        let calls: usize = self.calls.iter().map(|(_, call)| size(call)).sum();
        self.calls.len() > limits::CALLS_PER_REPLY
            || self.text.len() + calls > limits::REPLY_BYTES
            || self.reasoning_bytes > limits::REASONING_BYTES
    }

    /// Whether the stream ended as the endpoint meant it to.
    pub fn has_stopped(&self) -> bool {
        !self.finish_reason.is_empty()
            && !FAILED.iter().any(|part| self.finish_reason.contains(part))
    }

    pub fn finish(self, author: String) -> Result<Reply, Unfinished> {
        match self.finish_reason.as_str() {
            reason if DONE.contains(&reason) => {
                let calls = self.calls.into_iter().map(|(_, call)| call).collect();
                Ok(Reply {
                    text: self.text,
                    calls,
                    author: Some(author),
                    reasoning: self.reasoning,
                })
            }
            reason if CUT_OFF.contains(&reason) => Err(Unfinished::Length),
            _ => Err(Unfinished::Other),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};
    use serde_json::json;

    use super::*;

    fn assembled(calls: Vec<Value>, finish_reason: Option<&str>) -> Option<Vec<(String, String)>> {
        let mut reply = PartialReply::default();
        let choices = calls.into_iter().map(|call| json!([{ "delta": { "tool_calls": [call] } }]));
        for choices in choices.chain([json!([{ "finish_reason": finish_reason }]), json!([])]) {
            reply.add(serde_json::from_value(json!({ "choices": choices })).unwrap());
        }
        let calls = reply.finish(String::new()).ok()?.calls;
        Some(calls.into_iter().map(|call| (call.name, call.arguments)).collect())
    }

    #[test]
    fn whole_calls_are_told_apart_by_their_ids_and_need_an_end() {
        let call = |id| json!({ "id": id, "function": { "name": id, "arguments": { "to": id } } });
        let calls = vec![call("a"), call("b")];
        let expected = ["a", "b"].map(|id| (id.to_owned(), json!({ "to": id }).to_string()));
        assert_eq!(assembled(calls.clone(), Some("stop")).unwrap(), expected);
        for reason in [None, Some("length"), Some("content_filter"), Some("error")] {
            assert_eq!(assembled(calls.clone(), reason), None);
        }
    }

    #[test]
    fn neither_a_signature_nor_a_repeated_name_is_another_call() {
        let piece = |arguments| json!({ "function": { "name": "pay", "arguments": arguments } });
        let signature = json!({ "index": 0, "extra_content": { "google": {} } });
        let pieces = vec![piece("{}"), signature, piece(""), piece("{}")];
        assert_eq!(
            assembled(pieces, Some("STOP")).unwrap(),
            [("pay".to_owned(), "{}{}".to_owned())]
        );
    }

    #[test]
    fn another_name_is_another_call() {
        let call = |name, arguments| json!({ "index": 0, "function": { "name": name, "arguments": arguments } });
        assert_eq!(
            assembled(vec![call("pay", ""), call("read", "{}"), call("pay", "{}")], Some("stop"))
                .unwrap()
                .len(),
            3
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), ..Default::default() })]
        #[test]
        fn blocks_of_reasoning_are_joined_again_however_they_were_split(
            blocks in prop::collection::vec(prop::collection::vec(".{0,6}", 1..4), 1..4),
        ) {
            let (mut reply, mut expected) = (PartialReply::default(), vec![]);
            for (number, pieces) in blocks.iter().enumerate() {
                let piece = |text: &str, signature: &str| {
                    json!({ "type": "reasoning.text", "index": 0, "text": text, "signature": signature })
                };
                pieces.iter().for_each(|text| reply.add_detail(piece(text, "")));
                reply.add_detail(piece("", &number.to_string()));
                expected.push(piece(&pieces.concat(), &number.to_string()));
            }
            prop_assert_eq!(json!(reply.reasoning.reasoning_details), json!(expected));
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), ..Default::default() })]
        #[test]
        fn pieces_reach_their_own_call_however_they_interleave(
            pieces in prop::collection::vec((0..3_usize, any::<String>()), 0..20),
        ) {
            let names = ["a", "b", "c"];
            let mut expected = names.map(|name| (name.to_owned(), String::new()));
            let open = |index: usize| json!({ "index": index, "id": names[index], "function": { "name": names[index] } });
            let mut deltas = Vec::from_iter((0..3).map(open));
            for (index, piece) in pieces {
                expected[index].1 += &piece;
                deltas.push(json!({ "index": index, "function": { "arguments": piece } }));
            }
            prop_assert_eq!(assembled(deltas, Some("tool_calls")).unwrap(), expected);
        }
    }
}
