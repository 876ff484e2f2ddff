//! Hosted endpoints, each scripted from what its maker documents and from the refusals that its users have reported.

use super::{
    script::{assert_typed, call_deltas},
    *,
};
use crate::harness::solana::*;

const SIGNATURE: &str = "CiQBjz1rX2signature";
const NO_SIGNATURE: &str = "skip_thought_signature_validator";

type Rule = fn(&Value) -> Option<Line>;

fn bad_request(error: Value) -> Line {
    Line::Refusal(400, json!({ "error": error }), None)
}

fn of_assistant(request: &Value) -> Vec<&Value> {
    request["messages"].items().iter().filter(|message| message["role"] == "assistant").collect()
}

/// The assistant's messages that call tools, since the user last wrote.
fn calling_in_this_turn(request: &Value) -> impl Iterator<Item = &Value> {
    let messages = request["messages"].items().iter().rev();
    messages.take_while(|one| one["role"] != "user").filter(|one| one["tool_calls"].is_array())
}

/// The deltas of a payment, after these.
fn paying_after(mut deltas: Vec<Value>, payee: Address) -> Vec<Value> {
    let Line::Calls(calls) = pay(payee, 1) else { unreachable!() };
    deltas.extend(calls.iter().enumerate().flat_map(call_deltas));
    deltas
}

/// Pays, with a restart while the turn waits. Returns the model's own message and the one made in its name, as sent back.
fn returned_after_paying(rule: Rule, reply: impl Fn(Address) -> Line) -> [Value; 2] {
    let ((mut evm, model), payee) = (serve(""), fresh_address());
    model.imitate(rule);
    let mut chat = Chat::new(&evm.api, "rent");
    model.play([reply(payee), say("Paid.")]);
    chat.ask("Pay the rent");
    let action = chat.awaited();
    evm.restart();
    chat.api = evm.api.clone();
    evm.complete(&action);
    chat.until("complete");
    assert_eq!((evm.node.balance(payee), model.requests().len()), (ether(1), 2));
    assert!(
        !mentions(&json!(chat.events), SIGNATURE) && !mentions(&json!(chat.events), "The rent is")
    );
    let request = model.last_request();
    <[&Value; 2]>::try_from(of_assistant(&request)).unwrap().map(Value::clone)
}

fn openai(request: &Value) -> Option<Line> {
    let message = "Function tools with reasoning_effort are not supported for this model in /v1/chat/completions.";
    (request["reasoning_effort"] != "none").then(|| {
        bad_request(json!({ "message": message, "param": "reasoning_effort", "code": null }))
    })
}

#[test]
fn openai_gets_extra_fields_and_without_them_the_turn_says_what_to_set() {
    let (evm, model) = serve("");
    model.imitate(openai as Rule);
    let mut chat = Chat::new(&evm.api, "plain");
    chat.ask("Hello");
    assert!(chat.failure().contains("model.extra = { reasoning_effort = \"none\" }"));

    let (evm, model) = serve("extra = { reasoning_effort = 'none', metadata = { team = 'ops' } }");
    model.imitate(openai as Rule);
    model.play([say("Hello"), say("Hello")]);
    let mut chat = Chat::new(&evm.api, "set");
    chat.ask("Hello");
    chat.until("complete");
    assert_eq!(model.last_request()["metadata"], json!({ "team": "ops" }));

    let mut home = Home::empty();
    home.environment.push(("LOCKGATE_MODEL_API_KEY", API_KEY.to_owned()));
    let server = home.dev(&format!(
        r#"--model-url {} --model m --model-extra {{"reasoning_effort":"none"}}"#,
        model.url
    ));
    let mut chat = Chat::new(&server.api("evm", server.ready["token"].text()), "dev");
    chat.ask("Hello");
    chat.until("complete");
}

fn gemini(request: &Value) -> Option<Line> {
    let is_signed = |message: &Value| {
        let signature = &message["tool_calls"][0]["extra_content"]["google"]["thought_signature"];
        *signature == SIGNATURE || *signature == NO_SIGNATURE
    };
    let error = json!({ "code": 400, "message": "Function call is missing a thought_signature in functionCall parts." });
    (!calling_in_this_turn(request).all(is_signed))
        .then(|| Line::Refusal(400, json!([{ "error": error }]), None))
}

#[test]
fn gemini_gets_its_signature_back_and_the_documented_one_for_our_call() {
    let extra = json!({ "google": { "thought_signature": SIGNATURE } });
    let [own, ours] = returned_after_paying(gemini, |payee| {
        let Line::Calls(calls) = pay(payee, 1) else { unreachable!() };
        // Whole calls without an index, of which only the first is signed, and no `tool_calls` as the reason.
        let whole = |(name, arguments): &(String, String)| json!({ "tool_calls": [{ "id": name, "type": "function", "function": { "name": name, "arguments": arguments } }] });
        let mut deltas = Vec::from_iter(calls.iter().map(whole));
        deltas[0]["tool_calls"][0]["extra_content"] = extra.clone();
        Line::Deltas(deltas, "stop")
    });
    let extras = Value::from_iter(
        own["tool_calls"].items().iter().map(|call| call["extra_content"].clone()),
    );
    assert_eq!(extras, json!([extra, null, null]));
    assert!(mentions(&ours, NO_SIGNATURE));
}

fn deepseek(request: &Value) -> Option<Line> {
    let has_reasoning = |message: &&Value| {
        message["reasoning_content"].as_str().is_some_and(|text| !text.is_empty())
    };
    let message = "The `reasoning_content` in the thinking mode must be passed back to the API.";
    (!of_assistant(request).iter().all(has_reasoning))
        .then(|| bad_request(json!({ "message": message })))
}

fn thinking() -> Vec<Value> {
    ["", "The rent is ", "one ether."]
        .map(|piece| json!({ "reasoning_content": piece, "content": null }))
        .to_vec()
}

#[test]
fn deepseek_gets_reasoning_back_on_every_message() {
    let [own, ours] = returned_after_paying(deepseek, |payee| {
        Line::Deltas(paying_after(thinking(), payee), "tool_calls")
    });
    assert_eq!(
        [&own["reasoning_content"], &ours["reasoning_content"]],
        ["The rent is one ether.", " "]
    );
}

#[test]
fn reasoning_is_kept_across_turns_but_never_at_the_cost_of_what_was_said() {
    let (evm, model) = serve("context_bytes = 100000");
    model.imitate(deepseek as Rule);
    let mut chat = Chat::new(&evm.api, "rent");
    let pondering = |bytes: usize| json!({ "reasoning_content": "m".repeat(bytes) });
    let saying = |bytes, text: &str| {
        Line::Deltas(vec![pondering(bytes), json!({ "content": text })], "stop")
    };
    model.play([
        Line::Deltas(paying_after(vec![pondering(130_000)], fresh_address()), "tool_calls"),
        saying(130_000, "Paid."),
    ]);
    chat.ask("Pay the rent");
    evm.complete(&chat.awaited());
    chat.until("complete");
    for _ in 0..50 {
        model.play([saying(6000, "It is.")]);
        chat.ask("Is it paid?");
        chat.until("complete");
    }
    let request = model.last_request();
    let kept = Vec::from_iter(
        of_assistant(&request).iter().map(|said| said["reasoning_content"].text().len()),
    );
    assert_eq!((request["messages"][1]["content"].text(), kept.len()), ("Pay the rent", 52));
    assert_eq!([kept[0], kept[3], kept[51]], [1, 1, 6000]);
}

#[test]
fn openrouter_gets_its_details_back_as_whole_blocks() {
    let piece = |fields: Value| json!({ "reasoning_details": [fields.with("/format", "anthropic-claude-v1").with("/index", 0)] });
    let text =
        |text: &str| piece(json!({ "type": "reasoning.text", "text": text, "signature": "" }));
    let signed = piece(json!({ "type": "reasoning.text", "signature": SIGNATURE }));
    let [own, ours] = returned_after_paying(
        |_| None,
        |payee| {
            Line::Deltas(
                paying_after(vec![text("The rent is "), text("due."), signed.clone()], payee),
                "tool_calls",
            )
        },
    );
    let block = signed["reasoning_details"][0].with("/text", "The rent is due.");
    assert_eq!(
        [&own["reasoning_details"], &ours["reasoning_details"]],
        [&json!([block]), &json!([])]
    );

    let sealed = json!({ "type": "reasoning.encrypted", "data": SIGNATURE, "id": "call_0", "format": "google-gemini-v1", "index": 0 });
    let [own, ours] = returned_after_paying(
        |_| None,
        |payee| {
            Line::Deltas(
                paying_after(vec![json!({ "reasoning_details": [sealed] })], payee),
                "tool_calls",
            )
        },
    );
    assert_eq!(own["reasoning_details"], json!([sealed]));
    let made_up = sealed.with("/data", NO_SIGNATURE).with("/id", &ours["tool_calls"][0]["id"]);
    assert_eq!(ours["reasoning_details"], json!([made_up]));
}

/// Mistral refuses any field that it does not know.
fn mistral(request: &Value) -> Option<Line> {
    let field = ["stream_options", "reasoning_content", "extra_content"]
        .into_iter()
        .find(|field| mentions(request, field))?;
    Some(Line::Refusal(
        422,
        json!({ "message": { "detail": [{ "type": "extra_forbidden", "loc": ["body", field] }] } }),
        None,
    ))
}

#[test]
fn a_conversation_goes_on_with_models_that_each_need_something_else() {
    let (evm, model) = serve("alternatives = ['mistral', 'deepseek', 'gemini']");
    let by_name: Rule = |request| match request["model"].text() {
        "mistral" => mistral(request),
        "gemini" => gemini(request),
        _ => deepseek(request),
    };
    model.imitate(by_name);
    let mut chat = Chat::new(&evm.api, "rent");
    model.play([Line::Deltas(paying_after(thinking(), fresh_address()), "tool_calls")]);
    let turn = chat.ask("Pay the rent");
    let action = chat.awaited();
    chat.interrupt(&turn).ok();
    chat.until("interrupted");
    evm.complete(&action);

    // Gemini's first sight of the conversation ends in a call of ours. Each refusal is needed only once.
    let parts =
        json!([{ "type": "thinking", "thinking": [] }, { "type": "text", "text": "It is paid." }]);
    for (name, requests) in
        [("gemini", 2), ("mistral", 2), ("deepseek", 2), ("mistral", 1), ("deepseek", 1)]
    {
        let before = model.requests().len();
        model.play([Line::Deltas(vec![json!({ "content": parts })], "stop")]);
        chat.send(json!({ "message": "Is it paid?", "model": name })).ok();
        chat.until("complete");
        assert_eq!(chat.of_type("message").pop().unwrap()["content"], "It is paid.");
        assert_eq!(model.requests().len() - before, requests, "{name}");
    }
}

#[test]
fn a_rate_limit_is_waited_out_unless_it_lasts_over_a_minute() {
    let (evm, model) = serve("timeout_seconds = 2");
    let limited = |seconds| {
        Line::Refusal(429, json!({ "error": { "code": "rate_limit_exceeded" } }), Some(seconds))
    };
    let of_gemini = |delay: &str| {
        let retry =
            json!({ "@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": delay });
        Line::Refusal(429, json!([{ "error": { "code": 429, "details": [retry] } }]), None)
    };
    let mut chat = Chat::new(&evm.api, "busy");
    model.play([
        Line::Status(429),
        limited(3),
        of_gemini("0.5s"),
        limited(1),
        limited(0),
        say("Hello"),
    ]);
    chat.ask("Hello");
    chat.until("complete");

    let no_quota = Line::Refusal(429, json!({ "error": { "code": "insufficient_quota" } }), None);
    for (line, cause) in
        [(limited(61), "over 60 s"), (of_gemini("3600s"), "over 60 s"), (no_quota, "quota")]
    {
        model.play([line]);
        chat.ask("Hello");
        assert!(chat.failure().contains(cause), "{cause}");
    }
}

#[test]
fn no_call_of_a_reply_that_was_cut_off_or_filtered_is_run() {
    let (evm, model) = serve("");
    let mut chat = Chat::new(&evm.api, "rent");
    for (reason, tries, cause) in [
        ("length", 1, "max_tokens"),
        ("model_length", 1, "max_tokens"),
        ("content_filter", 1, "before its reply was complete"),
        ("insufficient_system_resource", 2, "broke its reply off"),
        ("function_call_filter: MALFORMED_FUNCTION_CALL", 2, "broke its reply off"),
    ] {
        model.play(vec![Line::Deltas(paying_after(vec![], fresh_address()), reason); tries]);
        chat.ask("Pay the rent");
        assert!(chat.failure().contains(cause), "{reason}");
    }
    assert!(chat.of_type("tool_update").is_empty() && evm.api.actions().is_empty());
}

#[test]
fn every_tool_has_types_throughout() {
    let cluster = Surfpool::start();
    let (evm, model) = serve(&(svm_cluster(&cluster.url) + &plugin_table("relay")));
    for (app, least) in [("default", 27), (RELAY, 16)] {
        let mut chat = Chat::new(&evm.api, app);
        model.play([say("Hello")]);
        chat.send(json!({ "message": "Hello", "app": app })).ok();
        chat.until("complete");
        assert!(model.offered().len() >= least, "{:?}", model.offered());
        for tool in model.last_request()["tools"].items() {
            let parameters = &tool["function"]["parameters"];
            assert!(
                parameters["type"] == "object" && parameters["properties"].is_object(),
                "{tool}"
            );
            assert_typed(parameters);
        }
    }
    let typed = model.offered().iter().position(|name| name == "typed").unwrap();
    let order = model.last_request()["tools"][typed]["function"]["parameters"]["properties"].take();
    assert_eq!(order["side"]["enum"], json!(["Buy", "Sell"]));
    assert_eq!(order["legs"]["items"]["required"], json!(["to"]));
}
