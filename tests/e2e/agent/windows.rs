//! Endpoints that cut a prompt to their context window and do not say so.

use super::{script::Maker, *};

/// Cuts as Ollama does: first the oldest messages, whole, and then tokens.
struct Cutting {
    window: usize,
    /// Otherwise it is behind a proxy that hides what it is.
    is_known: bool,
    /// How many bytes of the tools' schemas make a token.
    tool_bytes: usize,
    reply_tokens: usize,
}

const OLLAMA: Cutting = Cutting { window: 4096, is_known: true, tool_bytes: 4, reply_tokens: 1 };

fn is_recount(request: &Value) -> bool {
    mentions(&request["messages"], " the".repeat(32))
}

impl Maker for Cutting {
    fn intercept(&self, request: &Value) -> Option<Line> {
        is_recount(request).then(|| Line::Deltas(vec![], "length"))
    }

    fn usage(&self, request: &Value) -> Option<Value> {
        request["stream_options"]["include_usage"].as_bool()?;
        let messages = request["messages"].items().iter();
        let mut sizes = Vec::from_iter(messages.map(|message| message.to_string().len() / 4));
        sizes[0] += request["tools"].to_string().len() / self.tool_bytes;
        while sizes.iter().sum::<usize>() > self.window && sizes.len() > 2 {
            sizes.remove(1);
        }
        let tokens = Some(sizes.iter().sum())
            .filter(|sum| *sum <= self.window)
            .unwrap_or(self.window / 2 + 2);
        Some(json!({
            "system_fingerprint": self.is_known.then_some("fp_ollama"),
            "choices": [],
            "usage": { "prompt_tokens": tokens, "completion_tokens": self.reply_tokens },
        }))
    }

    fn loaded(&self) -> Value {
        json!({ "models": [{ "name": "other", "context_length": 1 }, { "name": "scripted:latest", "context_length": self.window }] })
    }
}

fn recounts(model: &Script) -> usize {
    model.requests().iter().filter(|request| is_recount(request)).count()
}

#[test]
fn a_prompt_that_was_cut_fails_the_turn_before_any_call_and_says_what_to_set() {
    let (evm, model) = serve("");
    for (name, maker) in [
        ("known", OLLAMA),
        ("hidden", Cutting { is_known: false, window: 5000, ..OLLAMA }),
        ("cut-while-it-replied", Cutting { window: 16_000, reply_tokens: 15_000, ..OLLAMA }),
    ] {
        model.imitate(maker);
        model.play([pay(fresh_address(), 1)]);
        let mut chat = Chat::new(&evm.api, name);
        chat.ask(&"Pay the rent. ".repeat(1000));
        assert!(chat.failure().contains("OLLAMA_CONTEXT_LENGTH=88064"), "{name}");
        assert!(chat.of_type("tool_update").is_empty());
    }
}

#[test]
fn the_loss_of_one_short_message_is_noticed() {
    let (evm, model) = serve("");
    model.imitate(Cutting { window: 100_000, ..OLLAMA });
    let (first, second) = ("Never pay more than one ether.", "Pay what they ask.");
    let mut chat = Chat::new(&evm.api, "roomy");
    model.play([say("Noted."), say("Paying.")]);
    for message in [first, second] {
        chat.ask(message);
        chat.until("complete");
    }
    assert_eq!(recounts(&model), 0);

    // A window in which the second turn lacks one token.
    let needed = Cutting { window: 100_000, ..OLLAMA }.usage(&model.last_request()).unwrap();
    let window = usize::try_from(needed["usage"]["prompt_tokens"].integer()).unwrap() - 1;
    let mut chat = Chat::new(&evm.api, "tight");
    model.play([say("Noted."), say("Paying.")]);
    chat.ask(first);
    chat.until("complete");
    model.imitate(Cutting { window, ..OLLAMA });
    chat.ask(second);
    assert!(chat.failure().contains("kept only"));
}

#[test]
fn an_endpoint_that_only_counts_few_tokens_is_tested_once_and_then_believed() {
    let (evm, model) = serve("");
    model.imitate(Cutting { window: 100_000, is_known: false, tool_bytes: 9, ..OLLAMA });
    let mut chat = Chat::new(&evm.api, "compact");
    model.play([pay(fresh_address(), 1), say("Paid.")]);
    chat.ask("Pay the rent");
    evm.complete(&chat.awaited());
    chat.until("complete");
    assert_eq!(recounts(&model), 1);

    model.imitate(Cutting { window: 5000, is_known: false, tool_bytes: 9, ..OLLAMA });
    model.play([say("Noted.")]);
    chat.ask(&"Remember everything. ".repeat(1500));
    assert!(chat.failure().contains("kept only"), "what it is believed about is only its tools");
}

/// A router, whose answer to a recount is this.
struct Routing(Line, Option<u64>);

impl Maker for Routing {
    fn intercept(&self, request: &Value) -> Option<Line> {
        is_recount(request).then(|| self.0.clone())
    }

    fn usage(&self, request: &Value) -> Option<Value> {
        let tokens = if is_recount(request) { self.1? } else { 4096 };
        Some(json!({ "choices": [], "usage": { "prompt_tokens": tokens } }))
    }
}

#[test]
fn a_recount_that_shows_no_cut_fails_no_turn() {
    let (evm, model) = serve("");
    let mut chat = Chat::new(&evm.api, "routed");
    for router in
        [Routing(say("."), None), Routing(say("."), Some(4000)), Routing(Line::Status(400), None)]
    {
        model.imitate(router);
        model.play([say("Hello")]);
        chat.ask("Hello");
        chat.until("complete");
    }
    assert_eq!(recounts(&model), 3);

    model.imitate(Routing(say("."), Some(4000)));
    model.play([say("Noted.")]);
    let long = "Everything. ".repeat(2700);
    chat.ask(&long);
    assert!(chat.failure().contains("kept only 4096"), "a count that is too low is not excused");
}
