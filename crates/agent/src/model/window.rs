//! Finds out whether the endpoint cut a prompt to fit its context window. Ollama does, and does not say so.
//!
//! We cannot count a stranger's tokens, so a count that looks low proves nothing. It is put to a test: the request is
//! sent again with a few words added to the messages that would be dropped. If the count does not rise, they were.

use serde_json::Value;

use super::{Model, fault::Fault, items, name_in, reply::Usage};

/// The most that a token usually holds: of text without its spaces, of a schema, and of one that was shortened.
const TEXT_BYTES: usize = 5;
const SCHEMA_BYTES: usize = 5;
const SHORTENED_SCHEMA_BYTES: usize = 16;
/// One token in any vocabulary.
const WORD: &str = " the";
const WORDS: u64 = 32;
/// For what a chat template puts around a message.
const MARKER_TOKENS: u64 = 64;

impl Model {
    /// An endpoint that gives no count passes.
    pub(super) async fn require_whole_prompt(
        &self,
        request: &Value,
        usage: &Usage,
    ) -> Result<(), Fault> {
        let tokens = usage.prompt_tokens;
        if tokens == 0 {
            return Ok(());
        }
        let cut = Fault::PromptCut { tokens_read: tokens };
        let shortens_tools = self.with_habits(request, |habits| habits.shortens_tools);
        let is_low = tokens < fewest_usual_tokens(request, shortens_tools);
        let mut is_doubtful = is_low || (10..24).any(|power| is_about(tokens, 1 << power));
        if usage.is_ollama {
            let window = self.endpoint.ollama_window(name_in(request)).await;
            // It makes room for a long reply by forgetting the prompt's start.
            if window.is_some_and(|window| tokens.saturating_add(usage.reply_tokens) > window) {
                return Err(cut);
            }
            is_doubtful |= window.is_none_or(|window| may_be_cut_to(window, request, tokens));
        }
        if !is_doubtful {
            return Ok(());
        }
        let (mut padded, paddings) = padded(request);
        if usage.is_ollama {
            // Others refuse this field, or so low a limit.
            padded["max_tokens"] = 1.into();
        }
        let recount = match self.insist(&padded, &mut |_| {}).await {
            // It refuses what does not fit, and so cuts nothing.
            Err(Fault::Refused { status: 400 | 413 | 422, .. }) if !is_low => return Ok(()),
            answer => answer?.usage.prompt_tokens,
        };
        let has_risen =
            recount.saturating_sub(tokens).saturating_add(WORDS / 2) >= paddings * WORDS;
        // A router may have asked another provider, which counts otherwise or not at all. That excuses no low count.
        let is_comparable = is_low || usage.is_ollama || recount.saturating_add(WORDS) >= tokens;
        if is_comparable && !has_risen {
            return Err(cut);
        }
        self.with_habits(request, |habits| habits.shortens_tools |= is_low && has_risen);
        Ok(())
    }
}

fn is_about(tokens: u64, mark: u64) -> bool {
    tokens.abs_diff(mark) <= 4
}

/// Ollama drops the oldest messages until the rest fits. If the last alone does not, it keeps half a window of tokens.
fn may_be_cut_to(window: u64, request: &Value, tokens: u64) -> bool {
    let older = items(&request["messages"]).iter().skip(1).rev().skip(1);
    // A token is at least one byte.
    let most_dropped = older.map(|message| message.to_string().len() as u64).max().unwrap_or(0);
    tokens.saturating_add(most_dropped + MARKER_TOKENS) >= window || is_about(tokens, window / 2)
}

/// Without reasoning, which endpoints may or may not count.
fn fewest_usual_tokens(request: &Value, shortens_tools: bool) -> u64 {
    let messages = items(&request["messages"]).iter();
    let texts = messages.flat_map(|message| {
        let calls = items(&message["tool_calls"]).iter().map(|call| &call["function"]["arguments"]);
        calls.chain([&message["content"]]).filter_map(Value::as_str)
    });
    let text_bytes: usize = texts.flat_map(str::split_whitespace).map(str::len).sum();
    let schema_bytes = if shortens_tools { SHORTENED_SCHEMA_BYTES } else { SCHEMA_BYTES };
    (text_bytes / TEXT_BYTES + request["tools"].to_string().len() / schema_bytes) as u64
}

/// Adds words to the oldest message and to one in the middle, which others drop first. Returns to how many.
fn padded(request: &Value) -> (Value, u64) {
    let mut request = request.clone();
    let messages = request["messages"].as_array_mut().into_iter().flatten();
    let mut ours = Vec::from_iter(
        messages.filter(|message| message["role"] == "user" || message["role"] == "tool"),
    );
    let (middle, mut paddings) = (ours.len() / 2, 0);
    for (index, message) in ours.iter_mut().enumerate() {
        if let (true, Value::String(content)) =
            (index == 0 || index == middle, &mut message["content"])
        {
            content.push_str(&WORD.repeat(WORDS as usize));
            paddings += 1;
        }
    }
    (request, paddings)
}
