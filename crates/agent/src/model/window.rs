//! Finds out whether the endpoint cut a prompt to fit its context window. Ollama does, and does not say so.
//!
//! We cannot count a stranger's tokens, so a count that looks low proves nothing. It is put to a test: the request is
//! sent again with a few words added to the messages that would be dropped. If the count does not rise, they were.

use serde_json::Value;

use super::{Model, fault::Fault, items, name_in, reply::Usage};

/// Prose and JSON have about 4. An endpoint that shortens tools' schemas has more, and is tested once.
const USUAL_BYTES_PER_TOKEN: f64 = 4.5;
const LEEWAY: f64 = 1.05;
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
        let (tokens, prompt_bytes) = (usage.prompt_tokens, prompt_bytes(request));
        if tokens == 0 {
            return Ok(());
        }
        let cut = Fault::PromptCut { tokens_read: tokens, prompt_bytes };
        let bytes_per_token = prompt_bytes as f64 / tokens as f64;
        let known = self.with_habits(request, |habits| habits.bytes_per_token);
        let mut is_doubtful = bytes_per_token > known.max(USUAL_BYTES_PER_TOKEN) * LEEWAY
            || (10..24).any(|power| is_about(tokens, 1 << power));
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
        let recount = self.insist(&padded, &mut |_| {}).await?.usage.prompt_tokens;
        if recount.saturating_sub(tokens).saturating_add(WORDS / 2) < paddings * WORDS {
            return Err(cut);
        }
        self.with_habits(request, |habits| habits.bytes_per_token = known.max(bytes_per_token));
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
fn prompt_bytes(request: &Value) -> usize {
    let of_message = |message: &Value| {
        let calls = items(&message["tool_calls"]).iter();
        let calls: usize = calls.map(|call| call["function"].to_string().len()).sum();
        message["content"].as_str().map_or(0, str::len) + calls
    };
    request["tools"].to_string().len()
        + items(&request["messages"]).iter().map(of_message).sum::<usize>()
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
