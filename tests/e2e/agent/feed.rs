//! The event log: streams, pages, and two processes that share it.

use super::*;

/// A reader of server-sent events.
pub struct Stream {
    response: reqwest::Response,
    unread: String,
}

impl Stream {
    pub fn open(request: reqwest::RequestBuilder) -> Self {
        let response = RUNTIME.block_on(async { request.send().await }).unwrap();
        assert_eq!(response.headers()["content-type"], "text/event-stream");
        Self { response, unread: String::new() }
    }

    /// The events of its pages.
    pub fn events(self) -> impl Iterator<Item = Value> {
        let pages = self.filter(|(name, _)| name == "page");
        pages.flat_map(|(_, page)| page["events"].items().to_vec())
    }
}

impl Iterator for Stream {
    /// A frame's name and its data.
    type Item = (String, Value);

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let Some(end) = self.unread.find("\n\n") else {
                self.unread +=
                    str::from_utf8(&RUNTIME.block_on(self.response.chunk()).unwrap()?).unwrap();
                continue;
            };
            let block: String = self.unread.drain(..end + 2).collect();
            let field = |name: &str| block.lines().find_map(|line| line.strip_prefix(name));
            let data: Value = serde_json::from_str(field("data: ").unwrap()).unwrap();
            assert_eq!(field("id: "), data["cursor"].as_str());
            return Some((field("event: ").unwrap().to_owned(), data));
        }
    }
}

#[test]
fn a_stream_resumes_where_it_broke_and_ends_with_its_token() {
    let (mut evm, model) = serve("");
    let issued = evm.api.issue_token(&json!({ "scopes": ["agent:read"] })).ok();
    let mut chat = Chat::new(&evm.api, "rent");
    let request = |api: &Api, query: &str| {
        api.with_token(issued["token"].text())
            .request(Method::GET, &format!("{START}/rent/stream{query}"))
    };
    Reply::of(request(&evm.api, "")).refused("not_found");
    model.play([pay(fresh_address(), 1), say("Declined.\n\ndata: {}\n\n")]);
    chat.ask("Pay the rent");
    let mut streamed = Vec::from_iter(Stream::open(request(&evm.api, "")).events().take(5));
    let action = chat.awaited();

    evm.restart();
    chat.api = evm.api.clone();
    Reply::of(request(&evm.api, "").header("last-event-id", "soon")).refused("invalid_cursor");
    Reply::of(request(&evm.api, "?cursor=999")).refused("invalid_cursor");
    let mut resumed =
        Stream::open(request(&evm.api, "?cursor=1").header("last-event-id", "5")).events();
    chat.report(&action, &rejected()).ok();
    chat.until("complete");
    streamed.extend(resumed.by_ref().take(chat.events.len() - 5));
    assert_eq!(streamed, chat.events);
    assert_eq!(
        Stream::open(request(&evm.api, "?cursor=3")).events().next().unwrap(),
        chat.events[3]
    );

    evm.api.delete(&format!("/v1/tokens/{}", issued["id"].text())).ok();
    model.play([say("Hello")]);
    chat.ask("Hello");
    assert_eq!(resumed.next(), None);
}

#[test]
fn a_turn_is_answered_from_its_cursor_so_that_no_rejection_is_missed() {
    let (evm, model) = serve("");
    let mut chat = Chat::new(&evm.api, "rent");
    model.play([pay(fresh_address(), 1), say("Hello"), say("Hello")]);
    let turn = chat.ask("Pay the rent");
    let action = chat.awaited();
    let cursor = chat.interrupt(&turn).ok()["cursor"].take();
    chat.until("interrupted");
    evm.api.report(&action, &rejected()).ok();
    let hello = json!({ "message": "Hello", "cursor": cursor });
    assert_eq!(chat.send(hello.clone()).ok()["events"][0]["state"], "rejected");
    chat.until("complete");
    assert_eq!(chat.send(hello.with("/cursor", "999")).ok()["events"][0]["content"], "Hello");
}

#[test]
fn two_processes_start_a_turn_once_and_keep_one_log() {
    let (evm, model) = serve("");
    let home = home_with(&model, &evm.node.url, "");
    std::os::unix::fs::symlink(evm.server.home.data_dir(), home.data_dir()).unwrap();
    let replica = home.serve();
    let apis = [evm.api.clone(), replica.api("evm", &evm.api.token)];

    model.play([say("Hello")]);
    let hello = json!({ "message": "Hello" });
    let twins = at_once(6, |index| apis[index % 2].post_with_key(START, "once", &hello).ok());
    assert!(twins.iter().all(|twin| twin["events"][0] == twins[0]["events"][0]));
    evm.api
        .post_with_key(START, "once", &json!({ "message": "Other" }))
        .refused("idempotency_conflict");
    evm.api.post(START, &hello).invalid("Idempotency-Key");
    let id = twins[0]["session_id"].text();
    let mut chat = Chat::new(&apis[1], id);
    chat.until("complete");

    model.play([pay(fresh_address(), 1), say("Paid")]);
    let rivals =
        at_once(6, |index| Chat::new(&apis[index % 2], id).send(json!({ "message": "Pay" })));
    assert_eq!(rivals.iter().filter(|reply| reply.is_refusal("revision_conflict")).count(), 5);
    let action = chat.awaited();
    let path = format!("/v1/agent/sessions/{id}");
    at_once(8, |worker| {
        for round in 0..12 {
            let title = json!({ "title": format!("{worker} {round}") });
            Reply::of(apis[worker % 2].request(Method::PATCH, &path).json(&title)).ok();
        }
    });
    evm.complete(&action);
    chat.until("complete");
    assert_eq!(chat.of_type("title_changed").len(), 1 + 8 * 12);
    assert_eq!((model.requests().len(), evm.api.actions().len()), (3, 1));

    let page = evm.api.get(&chat.path("")).ok();
    assert_eq!((page["events"].items(), &page["has_more"]), (&chat.events[..100], &json!(true)));
    let idle = evm.api.get(&chat.path(&format!("?cursor={}&wait=50", chat.events.len()))).ok();
    assert_eq!((&idle["events"], &idle["has_more"]), (&json!([]), &json!(false)));
    evm.api.get(&chat.path("?wait=30001")).invalid("wait");
}
