//! Bounds on a turn's input, steps, time and context.

use super::*;

#[test]
fn a_turn_is_bounded_in_steps_calls_and_context() {
    let settings = "max_steps = 3\ncontext_bytes = 70000\nalternatives = [\"larger\"]";
    let (evm, model) = serve(&format!("{settings}\n{}", plugin_table("relay")));
    let mut chat = Chat::new(&evm.api, "long");
    chat.send(json!({ "message": "x".repeat((32 << 10) + 1) })).refused("too_large");
    chat.send(json!({ "message": " " })).invalid("message");
    chat.send(json!({ "message": "Hello", "model": "dearest" })).invalid("model");
    Chat::new(&evm.api, "a/b").send(json!({ "message": "Hello" })).invalid("sessionId");

    Chat::new(&evm.api, &"a".repeat(161)).send(json!({ "message": "Hello" })).invalid("sessionId");

    let echo = |bytes| ("relay", json!({ "id": 7, "list": "x".repeat(bytes) }));
    model.play(vec![tools(&[echo(1)]); 3]);
    chat.send(json!({ "message": "Loop", "app": RELAY, "model": "larger" })).ok();
    assert!(chat.failure().contains("model.max_steps"));
    assert_eq!(model.last_request()["model"], "larger");
    model.play([tools(&vec![echo(1); 33])]);
    chat.ask("All at once");
    assert!(chat.failure().contains("32 tool calls"));

    model.play([tools(&[echo(40_000)]), say("That was long.")]);
    chat.ask("Oldest");
    chat.until("complete");
    let result = model.last_result();
    assert_eq!((&result["id"], &result["list"]["truncated"]), (&json!(7), &json!(true)));
    model.play([say("Noted"), say("Noted")]);
    for message in ["Middle", &"y".repeat(30_000)] {
        chat.ask(message);
        chat.until("complete");
    }
    let request = model.last_request();
    let contents =
        Vec::from_iter(request["messages"].items().iter().map(|message| &message["content"]));
    assert_eq!(contents[1..3], ["Middle", "Noted"]);
    assert_eq!((contents.len(), &request["model"]), (4, &json!("scripted")));

    model.play([tools(&[echo(30_000), echo(30_000)])]);
    chat.ask("Too much");
    assert!(chat.failure().contains("model.context_bytes"));
}

#[test]
fn a_turn_is_bounded_in_time() {
    for (key, tries) in [("timeout_seconds", 2), ("turn_seconds", 1)] {
        let (evm, model) = serve(&format!("{key} = 1"));
        let mut chat = Chat::new(&evm.api, "slow");
        model.play(vec![Line::Hang; tries]);
        chat.ask("Think");
        assert!(chat.failure().contains(key));
    }
}
