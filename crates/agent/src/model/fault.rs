//! Why there was no reply, and how long to keep trying.

use std::time::Duration;

use serde_json::Value;

use super::{ModelConfig, items, needs::Need, reply::Unfinished};
use crate::limits;

const OUTAGE_PAUSES: [Duration; 3] =
    [Duration::from_millis(500), Duration::from_secs(1), Duration::from_secs(2)];
const SHORTEST_WAIT: Duration = Duration::from_secs(1);
const LONGEST_UNASKED_WAIT: Duration = Duration::from_secs(15);

const SEE_LOG: &str = "see the server's log";
/// Words in a refusal, and what to do about it.
const ADVICE: [(&str, &str); 4] = [
    (
        "reasoning_effort",
        "with tools it needs another reasoning_effort: set model.extra = { reasoning_effort = \"none\" }",
    ),
    ("insufficient_quota", "the account's quota is used up"),
    ("context_length_exceeded", OVER_WINDOW),
    ("exceed_context_size", OVER_WINDOW),
];
const OVER_WINDOW: &str =
    "the prompt is over its context window: enlarge that, or lower model.context_bytes";

/// It holds none of the endpoint's own words, which may quote the key.
pub enum Fault {
    Unreachable,
    /// With how long the endpoint wants us to wait.
    RateLimited(Option<Duration>),
    Refused {
        status: u16,
        advice: &'static str,
        lacks: Option<Need>,
    },
    Silent,
    Broken,
    TooLarge,
    Unfinished(Unfinished),
    PromptCut {
        tokens_read: u64,
    },
}

impl From<Unfinished> for Fault {
    fn from(cause: Unfinished) -> Self {
        Self::Unfinished(cause)
    }
}

impl Fault {
    pub fn of_refusal(status: u16, error: &Value, asked_wait: Option<Duration>) -> Self {
        let said = error.to_string();
        if status == 429 && !said.contains("insufficient_quota") {
            return Self::RateLimited(asked_wait.or_else(|| retry_delay(error)));
        }
        let advice = match ADVICE.iter().find(|(words, _)| said.contains(words)) {
            _ if [401, 403].contains(&status) => "check model.api_key",
            found => found.map_or(SEE_LOG, |(_, advice)| advice),
        };
        let lacks = Need::named_in(&said).filter(|_| [400, 422].contains(&status));
        Self::Refused { status, advice, lacks }
    }

    /// A router has answered 200 before it hears from the model.
    pub fn in_stream(error: &Value) -> Self {
        match error["code"].as_u64().and_then(|code| u16::try_from(code).ok()) {
            Some(status @ 400..500) => Self::of_refusal(status, error, None),
            _ => Self::Broken,
        }
    }

    /// Follows "the model".
    pub fn explain(self, config: &ModelConfig) -> String {
        match self {
            Self::Unreachable => "cannot be reached; check model.url".to_owned(),
            Self::RateLimited(_) => format!(
                "answered HTTP 429, and its rate limit lasts over {} s; try again later",
                limits::RATE_LIMIT_WAIT.as_secs()
            ),
            Self::Refused { status, advice, .. } => format!("answered HTTP {status}; {advice}"),
            Self::Silent => {
                format!("was silent for {} s (model.timeout_seconds)", config.timeout_seconds)
            }
            Self::Broken => "broke its reply off, or does not stream chat completions".to_owned(),
            Self::TooLarge => format!(
                "sent over {} bytes, {} tool calls or {} bytes of reasoning in one reply",
                limits::REPLY_BYTES,
                limits::CALLS_PER_REPLY,
                limits::REASONING_BYTES
            ),
            Self::Unfinished(Unfinished::Length) => {
                "was cut off at its length limit; allow more tokens in model.extra (max_tokens, or \
                 max_completion_tokens for OpenAI), or enlarge its context window"
                    .to_owned()
            }
            Self::Unfinished(Unfinished::Other) => {
                "was stopped before its reply was complete, perhaps by a content filter".to_owned()
            }
            Self::PromptCut { tokens_read } => format!(
                "kept only {tokens_read} tokens of its prompt, so its reply was not used. \
                 Give it a context window of {tokens} tokens: for Ollama, set OLLAMA_CONTEXT_LENGTH={tokens} or \
                 num_ctx in its Modelfile. For a smaller window, set model.context_bytes to 3 for each token",
                tokens = config.context_bytes.div_ceil(3).next_multiple_of(1024)
            ),
        }
    }
}

/// Gemini says it in the body, as `"45.8s"`.
fn retry_delay(error: &Value) -> Option<Duration> {
    let delay = items(&error["details"]).iter().find_map(|detail| detail["retryDelay"].as_str())?;
    Duration::try_from_secs_f64(delay.strip_suffix('s')?.parse().ok()?).ok()
}

/// What one request has used of its further tries.
#[derive(Default)]
pub struct Patience {
    outages: usize,
    has_broken: bool,
    waited: Duration,
}

impl Patience {
    /// The pause before the next try, or `None` to give up.
    pub fn pause_after(&mut self, fault: &Fault) -> Option<Duration> {
        match fault {
            Fault::RateLimited(asked) => {
                let left = limits::RATE_LIMIT_WAIT - self.waited;
                let unasked = self.waited.min(LONGEST_UNASKED_WAIT).min(left);
                let pause = asked.unwrap_or(unasked).max(SHORTEST_WAIT);
                self.waited += Some(pause).filter(|pause| *pause <= left)?;
                Some(pause)
            }
            Fault::Unreachable | Fault::Refused { status: 408 | 500.., .. } => {
                self.outages += 1;
                OUTAGE_PAUSES.get(self.outages - 1).copied()
            }
            Fault::Silent | Fault::Broken => {
                (!std::mem::replace(&mut self.has_broken, true)).then_some(Duration::ZERO)
            }
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn pauses(error: Value, header: Option<u64>) -> Vec<u64> {
        let fault = Fault::of_refusal(429, &error, header.map(Duration::from_secs));
        let mut patience = Patience::default();
        std::iter::from_fn(|| Some(patience.pause_after(&fault)?.as_secs())).collect()
    }

    #[test]
    fn a_rate_limit_is_waited_out_for_a_minute_and_no_longer() {
        assert_eq!(pauses(json!({}), None), [1, 1, 2, 4, 8, 15, 15, 14]);
        assert_eq!(pauses(json!({}), Some(25)), [25, 25]);
        assert_eq!(pauses(json!({}), Some(60)), [60]);
        assert_eq!(pauses(json!({}), Some(0)), [1; 60]);
        assert_eq!(pauses(json!({ "details": [{}, { "retryDelay": "45.83s" }] }), None), [45]);
        assert!(pauses(json!({}), Some(61)).is_empty());
        assert!(pauses(json!({ "code": "insufficient_quota" }), Some(1)).is_empty());
    }
}
