//! Accounts, scopes, confinement and revocation.

use crate::harness::*;

const EXECUTE: &str = "pipeline:execute";
const RESOLVE: &str = "agent:actions:resolve";
const ISSUE: &str = "tokens:issue";

#[test]
fn without_a_valid_token_nothing_but_the_open_routes_answers() {
    let evm = Evm::dev();
    let body = batch(&[payment(1)]);

    for path in ["/health", "/ready", "/openapi.json", "/.well-known/jwks.json"] {
        Reply::of(evm.api.anonymous(Method::GET, path)).ok();
    }
    for path in ["/v1/actions", "/v1/pipeline/evm/build"] {
        Reply::of(evm.api.anonymous(Method::GET, path)).refused("unauthorized");
    }
    for token in ["", "guess", &evm.api.token[1..], &format!("{}x", evm.api.token)] {
        evm.api.with_token(token).build(&body).refused("unauthorized");
    }
}

#[test]
fn each_route_needs_its_scope() {
    let evm = Evm::dev();
    let body = batch(&[payment(1)]);
    let build = evm.build_body(&body);
    let [reader, builder, resolver] = ["pipeline:catalog", EXECUTE, RESOLVE]
        .map(|scope| evm.api.narrowed(&json!({ "scopes": [scope] })));

    reader.get(&reader.route("build")).ok();
    for api in [&reader, &resolver] {
        for reply in [api.stage(&body), api.simulate(&build), api.build(&body), api.commit(&build)]
        {
            assert!(mentions(&reply.refused("insufficient_scope"), EXECUTE));
        }
    }
    let action = builder.commit_one(&build);
    reader.get("/v1/actions").refused("insufficient_scope");
    reader.get(&action_path(&action)).refused("insufficient_scope");
    builder.report(&action, &rejected()).refused("insufficient_scope");
    builder.issue_token(&json!({ "scopes": [EXECUTE] })).refused("insufficient_scope");
    resolver.report(&action, &rejected()).ok();
}

#[test]
fn an_issued_token_is_no_wider_than_its_issuer() {
    let evm = Evm::dev();
    let limits = json!({
        "scopes": [EXECUTE, ISSUE], "wallets": [evm.me()], "apps": ["default"], "expiresAt": now() + 600,
    });
    let issuer = evm.api.narrowed(&limits);
    issuer.issue_token(&limits).ok();

    evm.api.issue_token(&json!({ "scopes": ["wallet:admin"] })).refused("insufficient_scope");
    for wider in [
        limits.with("/scopes", [EXECUTE, RESOLVE]),
        limits.with("/wallets", [fresh_address()]),
        limits.with("/apps", ["default", "other"]),
        limits.with("/expiresAt", now() + 6_000),
    ] {
        let reply = issuer.issue_token(&wider);
        assert!([400, 403].contains(&reply.status), "{wider}: {reply:?}");
    }
    evm.api.issue_token(&json!({ "scopes": ["everything"] })).invalid("scopes");
    evm.api.issue_token(&json!({ "scopes": [EXECUTE], "expiresAt": 1 })).invalid("expiresAt");
}

#[test]
fn a_confined_token_and_its_offspring_see_nothing_of_other_wallets() {
    let evm = Evm::serve("");
    let other = fresh_address();
    evm.node.set_balance(other, ether(1));
    evm.server.home.json(&format!("wallet link --account app {other}"));
    let body = batch(&[payment(1)]);
    evm.api.stage(&body).invalid("wallet");
    let theirs = evm.build_body(&body.with("/wallet", other));
    let action = evm.commit_build(&theirs);
    let uncommitted = evm.build_body(&body.with("/wallet", other));

    let confined =
        evm.api.narrowed(&json!({ "scopes": [EXECUTE, RESOLVE, ISSUE], "wallets": [evm.me()] }));
    let offspring =
        confined.narrowed(&json!({ "scopes": [EXECUTE, RESOLVE], "expiresAt": now() + 600 }));

    for api in [confined, offspring] {
        assert_eq!(api.stage(&body).ok()["actions"][0]["from"].address(), evm.me());
        for reply in [
            api.stage(&body.with("/wallet", other)),
            api.simulate(&uncommitted),
            api.commit(&uncommitted),
            api.commit(&theirs),
        ] {
            assert!(!mentions(&reply.refused("policy_denied"), action["id"].text()));
        }
        api.get(&action_path(&action)).refused("not_found");
        api.report(&action, &rejected()).refused("not_found");
        assert!(api.actions().is_empty());
        assert!(!mentions(
            &api.get(&format!("/v1/actions?wallet={other}")).body,
            action["id"].text()
        ));
    }
    assert_eq!(evm.api.actions(), [action]);
}

#[test]
fn a_token_confined_to_an_app_sees_nothing_of_the_default_app() {
    let evm = Evm::dev();
    let build = evm.build(&[payment(1)]);
    let action = evm.commit(&[payment(2)]);
    let confined = evm.api.narrowed(&json!({ "scopes": [EXECUTE, RESOLVE], "apps": ["shop"] }));

    for reply in [confined.build(&batch(&[payment(1)])), confined.commit(&build)] {
        assert!((400..500).contains(&reply.status), "{reply:?}");
    }
    confined.get(&action_path(&action)).refused("not_found");
    assert!(confined.actions().is_empty());
}

#[test]
fn another_accounts_objects_are_not_found() {
    let evm = Evm::serve("");
    let stranger =
        evm.api.with_token(&evm.server.home.open_account("other", &evm.me().to_string()));
    let action = evm.commit(&[payment(1)]);
    let token = evm.api.issue_token(&json!({ "scopes": [EXECUTE] })).ok();

    stranger.get(&action_path(&action)).refused("not_found");
    stranger.report(&action, &rejected()).refused("not_found");
    stranger.delete(&format!("/v1/tokens/{}", token["id"].text())).refused("not_found");
    assert!(stranger.actions().is_empty());
    evm.api.with_token(token["token"].text()).build(&batch(&[payment(1)])).ok();
}

#[test]
fn revoking_a_token_ends_it_and_those_issued_from_it_at_once() {
    let evm = Evm::dev();
    let issued = evm.api.issue_token(&json!({ "scopes": [EXECUTE, ISSUE] })).ok();
    let child = evm.api.with_token(issued["token"].text());
    let grandchild = child.narrowed(&json!({ "scopes": [EXECUTE], "expiresAt": now() + 600 }));
    let build = grandchild.build(&batch(&[payment(1)])).ok();

    evm.api.delete(&format!("/v1/tokens/{}", issued["id"].text())).ok();

    child.commit(&build).refused("unauthorized");
    grandchild.commit(&build).refused("unauthorized");
    assert!(evm.api.actions().is_empty());
}

#[test]
fn an_end_users_token_cannot_revoke_anothers() {
    let evm = Evm::dev();
    let victim = evm.api.issue_token(&json!({ "scopes": [EXECUTE, RESOLVE] })).ok();
    let user = evm.api.narrowed(&json!({ "scopes": [ISSUE], "wallets": [evm.me()] }));

    let reply = user.delete(&format!("/v1/tokens/{}", victim["id"].text()));
    assert!([403, 404].contains(&reply.status), "{reply:?}");
    evm.api.with_token(victim["token"].text()).get("/v1/actions").ok();
}

#[test]
fn the_operators_revocations_reach_a_running_server() {
    let evm = Evm::serve("");
    let (home, body) = (&evm.server.home, batch(&[payment(1)]));
    let created = home.json(&format!("token create --account app --scope {EXECUTE}"));
    let second = evm.api.with_token(created["token"].text());
    second.stage(&body).ok();

    home.json(&format!("token revoke {}", created["id"].text()));
    second.stage(&body).refused("unauthorized");
    evm.api.stage(&body).ok();

    home.json("account revoke app");
    evm.api.stage(&body).refused("unauthorized");
}

#[test]
fn a_token_ends_at_its_expiry() {
    let evm = Evm::dev();
    let (expiry, body) = (now() + 4, batch(&[payment(1)]));
    let brief = evm.api.narrowed(&json!({ "scopes": [EXECUTE], "expiresAt": expiry }));
    brief.stage(&body).ok();

    sleep_past(expiry);
    brief.stage(&body).refused("unauthorized");
}

#[test]
fn tokens_are_neither_stored_nor_logged() {
    let node = Anvil::start();
    let mut home = Home::configured(&evm_chain(node.chain_id, &[&node.url]));
    home.environment.push(("LOCKGATE_LOG", "trace".to_owned()));
    let evm = Evm::serve_from(node, home);
    let issued = evm.api.issue_token(&json!({ "scopes": [EXECUTE] })).ok();
    evm.commit(&[payment(1)]);

    let home = &evm.server.home;
    assert!(
        !home.files_containing(issued["id"].text()).is_empty(),
        "the search misses the database"
    );
    for token in [&evm.api.token, issued["token"].text()] {
        assert!(home.files_containing(token).is_empty());
        assert!(!evm.server.output().contains(token));
        assert!(!mentions(&home.json("token list --account app"), token));
    }
}
