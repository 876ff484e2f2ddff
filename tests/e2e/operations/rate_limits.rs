//! Rates are a few a minute here, so that no allowance refills as fast as a test asks.

use super::*;

const RATE: usize = 5;

fn limited() -> Evm {
    Evm::serve(&format!("[rate_limit]\ntoken_per_minute = {RATE}"))
}

/// Asks until a request is refused for its rate. Returns how many were not, and that refusal.
#[track_caller]
fn exhaust(mut ask: impl FnMut() -> Reply) -> (usize, Reply) {
    let replies = (0..100).map(|index| (index, ask()));
    replies.into_iter().find(|(_, reply)| reply.status == 429).expect("a refusal")
}

fn stage(api: &Api) -> Reply {
    api.stage(&batch(&[payment(1)]))
}

#[test]
fn a_token_over_its_rate_is_told_how_long_to_wait_and_others_go_on() {
    let evm = limited();
    let (served, refusal) = exhaust(|| stage(&evm.api));
    assert!((RATE..2 * RATE).contains(&served), "{served}");
    let seconds: u64 = refusal.header("retry-after").unwrap().parse().unwrap();
    assert!((1..=12).contains(&seconds), "{seconds}");
    let details = json!({ "limit": "token", "lane": "work", "retryAfterSeconds": seconds });
    assert_eq!(refusal.refused("rate_limited")["details"], details);
    stage(&token(&evm, "pipeline:execute")).ok();
}

#[test]
fn a_request_is_served_after_the_wait() {
    let evm = Evm::serve("[rate_limit]\ntoken_per_minute = 30");
    let (_, refusal) = exhaust(|| evm.api.get("/v1/me"));
    let seconds = refusal.header("retry-after").unwrap().parse().unwrap();
    std::thread::sleep(Duration::from_secs(seconds));
    evm.api.get("/v1/me").ok();
}

#[test]
fn mcp_draws_on_the_same_allowance() {
    let evm = limited();
    let agent = token(&evm, "mcp:pipeline,pipeline:execute");
    let call = tool_call("evm_transfer", json!({ "to": fresh_address(), "amount": "1" }));
    assert_eq!(agent.post(MCP, &call).ok()["result"]["isError"], false);
    exhaust(|| stage(&agent));

    let (served, refusal) = exhaust(|| agent.post(MCP, &call));
    assert!(served < RATE - 1 && refusal.header("retry-after").is_some(), "{served}");
    refusal.refused("rate_limited");
}

#[test]
fn a_flood_of_builds_leaves_the_token_able_to_report_reject_lock_and_revoke() {
    let evm = Evm::serve("[rate_limit]\ntoken_per_minute = 8");
    let [paid, declined] = [1, 2].map(|wei| evm.commit(&[payment(wei)]));
    let owner = token(&evm, "pipeline:execute,agent:actions:resolve,wallet:admin");
    exhaust(|| owner.build(&batch(&[payment(1)])));

    owner.report(&owner.refresh(&paid), &submitted(&evm.send(&paid))).ok();
    assert_eq!(owner.report(&declined, &rejected()).ok()["action"]["state"], "rejected");
    let id = owner.get("/v1/me").ok()["id"].take();
    exhaust(|| owner.get("/v1/actions"));
    let policy = owner.request(Method::PUT, &format!("/v1/wallets/{}/policy", evm.me()));
    Reply::of(policy.json(&json!({ "mode": "denied" }))).ok();
    owner.delete(&format!("/v1/tokens/{}", id.text())).ok();
}

#[test]
fn issued_tokens_share_an_allowance_that_spares_the_owner_and_other_accounts() {
    let evm = Evm::serve("[rate_limit]\ntoken_per_minute = 4\naccount_per_minute = 6");
    let child = |parent: &Api| parent.narrowed(&json!({ "scopes": ["agent:read"] }));
    let children = [(); 4].map(|()| child(&evm.api));
    let owner = token(&evm, "wallet:admin");
    let page = owner.with_token(owner.post("/v1/sign-in", &json!({})).ok()["token"].text());
    let stranger = evm.server.home.open_account("other", &fresh_address().to_string());
    let stranger = child(&evm.api.with_token(&stranger));

    // What one child is refused costs its siblings nothing.
    for _ in 0..10 {
        children[0].get("/v1/me");
    }
    children[1].get("/v1/me").ok();
    let mut turns = children[1..].iter().cycle();
    let (served, refusal) = exhaust(|| turns.next().unwrap().get("/v1/me"));
    assert!(served < 6, "{served}");
    assert_eq!(refusal.refused("rate_limited")["details"]["limit"], "account");
    for api in [&evm.api, &page, &stranger] {
        api.get("/v1/me").ok();
    }
}

#[test]
fn signing_in_again_gives_no_new_allowance() {
    let evm = Evm::serve("[rate_limit]\ntoken_per_minute = 4\naccount_per_minute = 2");
    let owner = token(&evm, "wallet:admin");
    let sign_in = || owner.post("/v1/sign-in", &json!({}));
    let (_, refusal) = exhaust(|| owner.with_token(sign_in().ok()["token"].text()).get("/v1/me"));
    assert_eq!(refusal.refused("rate_limited")["details"]["limit"], "account");
    assert_eq!(exhaust(sign_in).1.refused("rate_limited")["details"]["lane"], "decide");
}

#[test]
fn a_flood_of_builds_leaves_the_owner_its_say_over_an_action() {
    let evm = Evm::serve("[rate_limit]\ntoken_per_minute = 4");
    let owner = token(&evm, "wallet:admin,pipeline:execute");
    exhaust(|| owner.stage(&batch(&[payment(1)])));
    for how in ["cancel", "speed-up", "give-up"] {
        owner
            .post(&format!("/v1/actions/none/{how}"), &json!({ "revision": 1 }))
            .refused("not_found");
    }
}

#[test]
fn the_limit_can_be_switched_off() {
    let evm = Evm::serve("[rate_limit]\nenabled = false\ntoken_per_minute = 1");
    for _ in 0..RATE {
        evm.api.get("/v1/me").ok();
    }
}
