//! The conversation routes, and which tokens see and do what.

use super::*;

const SESSIONS: &str = "/v1/agent/sessions";
const AGENT_SCOPES: [&str; 4] =
    ["pipeline:execute", "agent:read", "agent:write", "agent:actions:resolve"];

fn patch(api: &Api, id: &str, body: Value) -> Reply {
    Reply::of(api.request(Method::PATCH, &format!("{SESSIONS}/{id}")).json(&body))
}

fn ids(page: &Value) -> Vec<&str> {
    page["sessions"].items().iter().map(|session| session["id"].text()).collect()
}

fn greeted(api: &Api, model: &Script, id: &str) -> Chat {
    let mut chat = Chat::new(api, id);
    model.play([say("Hello")]);
    chat.ask(&format!(" Hello\n{id}"));
    chat.until("complete");
    chat
}

#[test]
fn conversations_are_listed_edited_and_deleted_and_their_actions_stay() {
    let (evm, model) = serve("");
    let api = &evm.api;
    let [mut first, ..] = ["a", "b", "c"].map(|id| greeted(api, &model, id));
    model.play([pay(fresh_address(), 1)]);
    first.ask("Pay");
    let action = first.awaited();

    let page = api.get(&format!("{SESSIONS}?limit=2")).ok();
    let rest = api.get(&format!("{SESSIONS}?cursor={}", page["nextCursor"].text())).ok();
    assert_eq!(
        (ids(&page), ids(&rest), &rest["nextCursor"]),
        (vec!["a", "c"], vec!["b"], &Value::Null)
    );
    api.get(&format!("{SESSIONS}?cursor=x")).refused("invalid_cursor");
    let session = api.get(&format!("{SESSIONS}/b")).ok();
    assert_eq!(session.keys(), ["archived", "id", "title", "updatedAt"]);
    assert_eq!((&session["title"], &session["archived"]), (&json!("Hello b"), &json!(false)));
    assert_eq!(patch(api, "b", json!({ "archived": true })).ok(), session.with("/archived", true));
    let renamed = patch(api, "b", json!({ "title": "Rent" })).ok();
    assert_eq!((&renamed["title"], &renamed["archived"]), (&json!("Rent"), &json!(true)));
    patch(api, "b", json!({ "title": " " })).invalid("title");
    patch(api, "b", json!({ "name": "Rent" })).invalid("name");

    api.delete(&format!("{SESSIONS}/a")).ok();
    api.get(&first.path("")).refused("not_found");
    evm.complete(&action);
    let again = greeted(api, &model, "a");
    assert_eq!(again.events[0]["sequence"], 1);
    assert!(model.results().is_empty(), "a deleted conversation reached the model");
}

#[test]
fn a_conversation_is_seen_only_within_its_account_app_and_wallets() {
    let (evm, model) = serve("");
    let (home, second) = (&evm.server.home, fresh_address());
    home.json(&format!("wallet link --account app {second}"));
    home.json("account create stranger");
    let stranger = home.json(&format!("token create --account stranger --scope {SCOPES}"));
    let confined = |field: &str, only: Value| {
        evm.api.narrowed(&json!({ "scopes": AGENT_SCOPES, field: [only] }))
    };
    let (mine, theirs) = (confined("wallets", json!(evm.me())), confined("wallets", json!(second)));
    let (stranger, elsewhere) =
        (evm.api.with_token(stranger["token"].text()), confined("apps", json!("venue")));

    greeted(&evm.api, &model, "wide");
    let mut chat = Chat::new(&mine, "narrow");
    model.play([pay(fresh_address(), 1)]);
    let turn = chat.ask("Pay");
    let action = chat.awaited();
    assert_eq!(ids(&evm.api.get(SESSIONS).ok()), ["narrow", "wide"]);
    assert_eq!(ids(&mine.get(SESSIONS).ok()), ["narrow"]);
    for api in [&theirs, &elsewhere, &stranger] {
        let outsider = Chat::new(api, "narrow");
        assert!(ids(&api.get(SESSIONS).ok()).is_empty());
        for reply in [
            api.get(&outsider.path("")),
            api.get(&outsider.path("/stream")),
            outsider.interrupt(&turn),
            outsider.report(&action, &rejected()),
            patch(api, "narrow", json!({ "archived": true })),
            api.delete(&format!("{SESSIONS}/narrow")),
        ] {
            reply.refused("not_found");
        }
    }
    let hello = json!({ "message": "Hello" });
    Chat::new(&theirs, "narrow").send(hello.clone()).refused("not_found");
    Chat::new(&elsewhere, "new").send(hello.clone()).refused("policy_denied");
    greeted(&stranger, &model, "narrow");

    chat.interrupt(&turn).ok();
    let selecting =
        |state: Value| hello.with("/userState", json!({ "evm": state, "mode": "auto" }));
    let mut wide = Chat::new(&evm.api, "chosen");
    chat.until("interrupted");
    chat.api = evm.api.clone();
    // A chat goes on whatever is connected. Only a tool that needs it is refused, and gets no other in its place.
    let refused = |chat: &mut Chat, state: Value, code: &str| {
        model.play([
            tools(&[("evm_get_context", json!({})), transfer_of(fresh_address(), 1)]),
            say("I cannot."),
        ]);
        chat.send(selecting(state)).ok();
        chat.until("complete");
        let results = model.results();
        assert_eq!(
            Vec::from_iter(results[results.len() - 2..].iter().map(error_code)),
            ["none", code]
        );
    };
    refused(&mut chat, json!({ "address": second }), "policy_denied");
    refused(&mut wide, json!({ "address": fresh_address() }), "policy_denied");
    refused(&mut wide, json!({ "address": evm.me(), "chain_id": 1 }), "unsupported_chain");
    assert!(mentions(&model.last_request()["messages"][0], "chain 1, which it lacks"));
    model.play([pay(fresh_address(), 1)]);
    wide.send(selecting(json!({ "address": evm.me(), "chain_id": "31337" }))).ok();
    assert_eq!(wide.awaited()["wallet"].address(), evm.me());
}

#[test]
fn a_turn_has_its_tokens_scopes_and_ends_with_it() {
    let (evm, model) = serve("");
    let without = |scope: &str| {
        evm.api.narrowed(&json!({ "scopes": Vec::from_iter(AGENT_SCOPES.into_iter().filter(|other| *other != scope)) }))
    };
    let mut weak = Chat::new(&without("pipeline:execute"), "weak");
    model.play([tools(&[transfer_of(fresh_address(), 1)]), say("I may not.")]);
    weak.ask("Pay");
    weak.until("complete");
    assert_eq!(error_code(&model.last_result()), "insufficient_scope");
    assert_eq!(model.offered(), ["lockgate_get_wallet", "lockgate_get_payments", "get_action"]);

    let issued = evm.api.issue_token(&json!({ "scopes": AGENT_SCOPES })).ok();
    model.play([pay(fresh_address(), 1)]);
    let turn = Chat::new(&evm.api.with_token(issued["token"].text()), "rent").ask("Pay");
    let mut chat = Chat::new(&evm.api, "rent");
    let action = chat.awaited();
    let [blind, mute, idle] = ["agent:read", "agent:write", "agent:actions:resolve"]
        .map(|scope| Chat::new(&without(scope), "rent"));
    for reply in [
        blind.api.get(&chat.path("")),
        blind.api.get(&chat.path("/stream")),
        blind.api.get(SESSIONS),
        mute.send(json!({ "message": "Hello" })),
        mute.interrupt(&turn),
        patch(&mute.api, "rent", json!({})),
        mute.api.delete(&format!("{SESSIONS}/rent")),
        idle.report(&action, &rejected()),
    ] {
        reply.refused("insufficient_scope");
    }

    evm.api.delete(&format!("/v1/tokens/{}", issued["id"].text())).ok();
    assert_eq!(evm.api.refresh(&action)["state"], "failed");
    assert!(chat.failure().contains("revoked"));
    assert_eq!(model.requests().len(), 3);
}
