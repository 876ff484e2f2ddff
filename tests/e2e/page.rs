//! The review page in Chromium, and the routes that it brought.

use std::process::Command;

use crate::harness::solana::Surfpool;
use crate::harness::*;

/// The cases are in `tests/page`. They share one browser, one server and its nodes.
#[test]
fn the_page_works_in_chromium() {
    let mut node = Command::new("node");
    node.arg("--test-reporter=spec").arg(repository().join("tests/page/all.js"));
    node.env("LOCKGATE_BIN", lockgate_binary());
    let output = node.env("LOCKGATE_SURFNET", Surfpool::binary()).output().unwrap();
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success(), "{printed}");
}

#[test]
fn a_review_link_is_an_empty_page_without_a_token_and_the_action_with_one() {
    let evm = Evm::dev();
    let action = evm.commit(&[payment(1)]);
    let path = format!("/review/{}", action["id"].text());
    let read = |path: &str| {
        let response =
            RUNTIME.block_on(async { evm.api.anonymous(Method::GET, path).send().await });
        let response = response.unwrap();
        let policy = response.headers()["content-security-policy"].to_str().unwrap().to_owned();
        (policy, RUNTIME.block_on(response.text()).unwrap())
    };

    let (policy, page) = read(&path);
    assert_eq!(page, read("/review/act_unknown").1);
    assert!(policy.contains("default-src 'none'") && policy.contains("frame-ancestors 'none'"));
    assert!(!policy.contains("unsafe"), "{policy}");
    assert_eq!(evm.api.get(&path).ok(), action);
}

#[test]
fn signing_in_gives_no_more_than_the_owner_has_and_ends_with_the_owners_token() {
    let evm = Evm::dev();
    let owner = evm.api.with_token(evm.server.ready["ownerToken"].text());
    let sign_in = |api: &Api| api.post("/v1/sign-in", &json!({}));
    sign_in(&evm.api).refused("insufficient_scope");

    let whole = sign_in(&owner).ok();
    assert_eq!(whole["scopes"], json!(["agent:actions:resolve", "wallet:admin"]));
    assert_eq!(whole["expiresAt"].integer() - whole["createdAt"].integer(), 12 * 60 * 60);

    let terms = json!({
        "scopes": ["wallet:admin"], "apps": ["default"], "wallets": [evm.me()], "expiresAt": now() + 600,
    });
    let confined = owner.post("/v1/tokens", &terms).ok();
    let page =
        owner.with_token(sign_in(&owner.with_token(confined["token"].text())).ok()["token"].text());
    let me = page.get("/v1/me").ok();
    for field in ["scopes", "apps", "wallets", "expiresAt"] {
        assert_eq!(me[field], confined[field], "{field}");
    }
    owner.delete(&format!("/v1/tokens/{}", confined["id"].text())).ok();
    page.get("/v1/me").refused("unauthorized");
}

#[test]
fn a_sign_in_link_is_no_token_and_signs_in_once() {
    let evm = Evm::serve("public_url = \"https://pay.example/lockgate\"");
    let home = &evm.server.home;
    home.json("account create linked");
    let secret = || {
        let link = home.json("sign-in --account linked");
        let secret =
            link["url"].text().strip_prefix("https://pay.example/lockgate/review/#sign-in=");
        evm.api.with_token(secret.unwrap())
    };

    let (link, too_late) = (secret(), secret());
    assert!(home.files_containing(&link.token).is_empty());
    link.get("/v1/actions").refused("unauthorized");
    let replies = at_once(4, |_| link.post("/v1/sign-in", &json!({})));
    assert_eq!(replies.iter().filter(|reply| reply.status == 200).count(), 1);

    home.json("account revoke linked");
    too_late.post("/v1/sign-in", &json!({})).refused("unauthorized");
}

#[test]
fn only_one_client_may_ask_a_wallet_for_a_leg() {
    let evm = Evm::dev();
    let action = evm.commit(&[payment(1), payment(2)]);
    let path = format!("{}/prompt", action_path(&action));
    let record = |leg: &str, attempt: u64| {
        let body = json!({ "revision": action["revision"], "attempt": attempt, "pin": "0" });
        Reply::of(evm.api.request(Method::PUT, &format!("{path}/{leg}")).json(&body))
    };
    let withdraw = || evm.api.delete(&format!("{path}/leg_1")).ok();

    record("leg_2", 1).refused("result_mismatch");
    record("leg_1", 2).refused("revision_conflict");
    record("leg_1", 1).ok();
    assert!(withdraw()["prompt"].is_null());
    for attempt in [1, 2] {
        let replies = at_once(4, |_| record("leg_1", attempt));
        assert_eq!(replies.iter().filter(|reply| reply.status == 200).count(), 1);
    }
    assert_eq!(withdraw()["prompt"]["attempt"], 2);

    evm.api.report(&action, &rejected()).ok();
    assert_eq!(evm.api.get(&path).ok()["offered"], false);
    let ended = evm.api.get(&action_path(&action)).ok();
    assert!(ended["outcome"]["reason"].text().contains("may have been sent"), "{ended}");
}

#[test]
fn an_agent_cannot_set_aside_the_owners_prompt() {
    let evm = Evm::dev();
    let owner = evm.api.with_token(evm.server.ready["ownerToken"].text());
    let action = evm.commit(&[payment(1)]);
    let path = format!("{}/prompt/leg_1", action_path(&action));
    let record = |api: &Api, attempt: u64| {
        let body = json!({ "revision": action["revision"], "attempt": attempt, "pin": "0" });
        Reply::of(api.request(Method::PUT, &path).json(&body))
    };
    record(&owner, 1).ok();

    assert_eq!(evm.api.delete(&path).ok()["prompt"]["attempt"], 1);
    record(&evm.api, 2).refused("revision_conflict");

    let signed_in = owner.post("/v1/sign-in", &json!({})).ok();
    record(&owner.with_token(signed_in["token"].text()), 2).ok();
}
