//! A client that runs a turn by the rules of Aomi's `agent.run()`. It stands in for that client.

use std::collections::BTreeMap;

use tokio::sync::watch;

use super::{feed::Stream, *};
use crate::harness::solana::*;

struct Run {
    chat: Chat,
    stream: Stream,
    /// Text as it comes, by its key, with its revision.
    live: BTreeMap<String, (u64, String)>,
}

impl Run {
    fn start(api: &Api, session: &str, message: &str, user_state: Value) -> Self {
        for profile in
            [Reply::of(api.anonymous(Method::GET, "/api/account")), api.get("/api/account")]
        {
            assert!([400, 401, 403].contains(&profile.status), "{profile:?}");
        }
        let mut chat = Chat::new(api, session);
        let body = json!({ "message": message, "clientId": "test", "mode": "auto", "userState": user_state });
        let page = chat.send(body).ok();
        chat.events = page["events"].items().to_vec();
        let path = chat.path(&format!("/stream?cursor={}", page["cursor"].text()));
        Self { stream: Stream::open(api.request(Method::GET, &path)), chat, live: BTreeMap::new() }
    }

    fn read_frame(&mut self) {
        let (name, data) = self.stream.next().unwrap();
        if name == "message" {
            let message = &data["message"];
            assert_eq!(data["turn_id"], self.chat.events[0]["turn_id"]);
            assert_eq!(
                (message["sender"].text(), &message["is_streaming"]),
                ("agent", &json!(true))
            );
            let text = (data["revision"].integer(), message["content"].text().to_owned());
            let before = self.live.insert(message["message_key"].text().to_owned(), text.clone());
            return assert!(before.is_none_or(|before| before.0 < text.0));
        }
        assert_eq!((name.as_str(), data["session_id"].text()), ("page", self.chat.id.as_str()));
        assert_eq!(data.keys(), ["cursor", "events", "has_more", "session_id"]);
        for event in data["events"].items() {
            self.live.remove(event["message_key"].as_str().unwrap_or_default());
            self.chat.events.push(event.clone());
        }
    }

    fn until_text(&mut self, text: &str) {
        while self.live.values().all(|(_, shown)| shown != text) {
            self.read_frame();
        }
    }

    /// Hands each pending Action to `wallet`. Returns the turn's last state and the agent's last message.
    fn finish(&mut self, wallet: impl Fn(&Value) -> Value) -> (String, String) {
        loop {
            while let Some(event) = self.chat.events.get(self.chat.seen).cloned() {
                self.chat.seen += 1;
                if event["type"] == "action" && event["revision"] == 1 {
                    self.answer(&event, &wallet(&event["request"]));
                }
            }
            let state = self.chat.of_type("turn_state_changed").pop().unwrap()["state"].take();
            if !["processing", "awaiting_action"].contains(&state.text()) {
                // Without this message, Aomi's client would wait for a minute more.
                let said = self.chat.of_type("message").pop().unwrap();
                assert_eq!(
                    (said["sender"].text(), &said["turn_id"]),
                    ("agent", &self.chat.events[0]["turn_id"])
                );
                assert!(self.live.is_empty(), "half a message is left: {:?}", self.live);
                return (state.text().to_owned(), said["content"].text().to_owned());
            }
            self.read_frame();
        }
    }

    /// The answer is the very event that the log has.
    fn answer(&self, action: &Value, result: &Value) {
        let answered = self.chat.report(action, result).ok()["action"].take();
        let before = self.chat.path(&format!("?cursor={}", answered["sequence"].integer() - 1));
        assert_eq!(answered, self.chat.api.get(&before).ok()["events"][0]);
        assert_eq!((answered["type"].text(), &answered["id"]), ("action", &action["id"]));
        assert!(answered["revision"].integer() > 1);
    }
}

fn no_wallet(request: &Value) -> Value {
    panic!("nothing should be signed: {request}")
}

#[test]
fn a_run_completes_with_a_payment_on_each_family() {
    let (cluster, payee, svm_payee) = (Surfpool::start(), fresh_address(), fresh_key());
    let ((evm, model), wallet) = (serve(&svm_cluster(&cluster.url)), SvmWallet::funded(&cluster));
    evm.server.home.json(&format!("wallet link --account app {}", wallet.address));
    let on_solana = [
        ("svm_transfer", json!({ "to": svm_payee.to_string(), "amount": "2" })),
        ("svm_simulate", json!({})),
        ("svm_commit_txs", json!({})),
    ];
    model.play([pay(payee, 1), tools(&on_solana), say("Both are paid.")]);
    let state = json!({
        "connection": { "is_connected": true },
        "evm": { "address": evm.me(), "chain_id": 31337, "ens_name": null },
        "svm": { "address": wallet.address.to_string(), "cluster": "solana:localnet", "capabilities": [] },
    });
    let mut run = Run::start(&evm.api, &"s".repeat(160), &"é".repeat(32_000), state);
    let ended = run.finish(|request| match request["type"].text() {
        "execute_evm" => submitted(&evm.wallet.execute(&evm.node, request)),
        _ => submitted(&wallet.execute(&cluster, request)),
    });
    assert_eq!(ended, ("complete".to_owned(), "Both are paid.".to_owned()));
    assert_eq!((evm.node.balance(payee), cluster.balance(svm_payee)), (ether(1), 2 * SOL));
}

#[test]
fn text_comes_as_it_is_written_and_gives_way_to_the_whole_message() {
    let (evm, model) = serve("");
    let elsewhere = json!({ "evm": { "address": fresh_address(), "chain_id": 1 }, "svm": { "cluster": "devnet" } });
    let (gate, held) = watch::channel(());
    model.play([Line::Paused("Good", held, " morning.")]);
    let mut run = Run::start(&evm.api, "first", "Hello", elsewhere.clone());
    run.until_text("Good");
    let late = Stream::open(evm.api.request(Method::GET, &run.chat.path("/stream")));
    let names = Vec::from_iter(late.take(2).map(|(name, _)| name));
    assert_eq!(names, ["page", "message"], "a reader who comes late gets the text so far");
    drop(gate);
    assert_eq!(run.finish(no_wallet), ("complete".to_owned(), "Good morning.".to_owned()));

    let (_gate, held) = watch::channel(());
    model.play([Line::Paused("I will pay", held, "")]);
    let mut run = Run::start(&evm.api, "first", "Pay", elsewhere);
    run.until_text("I will pay");
    run.chat.interrupt(&run.chat.events[0]["turn_id"]).ok();
    let (state, said) = run.finish(no_wallet);
    assert!(state == "interrupted" && said.contains("was interrupted"), "{state}: {said}");
}

#[test]
fn a_failed_run_ends_says_why_and_is_followed_by_empty_pages() {
    let (evm, model) = serve("");
    let state = json!({ "evm": { "address": evm.me() } });
    model.play([
        pay(fresh_address(), 1),
        Line::Deltas(vec![json!({ "content": "It is pa" })], "length"),
    ]);
    let mut run = Run::start(&evm.api, "rent", "Pay", state);
    let (state, said) = run.finish(|request| submitted(&evm.wallet.execute(&evm.node, request)));
    assert_eq!(state, "failed");
    assert!(
        said.contains("length limit") && said.contains("Action that it had committed stands"),
        "{said}"
    );
    for _ in 0..2 {
        let (name, page) = run.stream.next().unwrap();
        assert_eq!(
            (name.as_str(), &page["events"], &page["has_more"]),
            ("page", &json!([]), &json!(false))
        );
    }
    for cursor in ["999", "cur_from_elsewhere"] {
        evm.api.get(&run.chat.path(&format!("?cursor={cursor}"))).refused("invalid_cursor");
    }
}
