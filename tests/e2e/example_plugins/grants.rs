//! What stands between a venue's quote and the signer.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use super::{quote_venue::Market, *};

/// The same members under a name that means nothing to us.
fn as_order(permit: Value) -> Value {
    serde_json::from_str(&permit.to_string().replace("Permit", "Order")).unwrap()
}

#[test]
fn a_quote_outside_the_grant_is_refused_by_its_rule_and_nothing_is_signed() {
    let (scene, market) = Market::dev();
    let (terms, other) = (market.terms(&scene, 10), fresh_address());
    let build = market.sell(&scene, 6);
    for (pointer, value, rule) in [
        ("/apps", json!(["default"]), "apps"),
        ("/messages", json!([]), "messages"),
        ("/messages/0/primaryType", json!("Order"), "messages"),
        ("/messages/0/verifyingContract", json!(other), "messages"),
        ("/targets", json!([other]), "targets"),
        ("/spenders", json!([other]), "spenders"),
        ("/budgets", json!([]), "budgets"),
        ("/budgets/0/perWindow", json!(ether(5)), "budgets[0].perWindow"),
    ] {
        scene.grant(&terms.with(pointer, value));
        scene.denied(scene.agent.commit(&build), rule);
    }

    // The plugin's own message, under its name, but with no tool to take the signature.
    scene.grant(&terms.with("/otherwise", "ask"));
    let message = json!({ "payload": build["actions"][0]["payload"] });
    scene.denied(scene.commit(&json!({ "app": "quote-venue", "message": message })), "venue");

    scene.grant(&terms.with("/messages/0/unmetered", true));
    scene.denied(scene.agent.commit(&market.sell(&scene, 11)), "budgets[0].perWindow");
    market.quote(|permit| permit.with("/domain/chainId", 1));
    scene.denied(scene.agent.commit(&market.sell(&scene, 1)), "findings");

    market.quote(as_order);
    let orders = terms.with("/messages/0/primaryType", "Order");
    scene.grant(&orders);
    let order = market.sell(&scene, 1000);
    scene.denied(scene.agent.commit(&order), "messages[0].unmetered");
    assert!(scene.agent.actions().is_empty() && market.venue.orders().is_empty());

    scene.grant(&orders.with("/messages/0/unmetered", true));
    scene.continued(&scene.delegate(&scene.agent.simulate(&order).ok()));
    assert_eq!(scene.left(0), ether(10));
}

#[test]
fn a_signature_stays_charged_though_the_venue_refuses_it() {
    let (scene, market) = Market::dev();
    scene.grant(&market.terms(&scene, 10));
    let builds = Vec::from_iter((0..4).map(|_| market.sell(&scene, 4)));
    market.venue.trade(|_| Err("closed".to_owned()), |order| Err(format!("too late: {order}")));

    let commits = at_once(4, |index| scene.agent.commit(&builds[index]));
    let accepted =
        Vec::from_iter(commits.iter().zip(&builds).filter(|(reply, _)| reply.status == 200));
    assert_eq!(accepted.len(), 2, "{commits:#?}");
    for (reply, _) in &accepted {
        let action = &actions_of(&reply.body)[0];
        let continuation = eventually("a continuation", || {
            scene.agent.refresh(action).get("continuation").cloned()
        });
        assert_eq!(continuation["status"], "failed");
        assert!(mentions(&continuation["error"], "too late"), "{continuation}");
    }
    for order in market.venue.orders() {
        scene.assert_withheld(accepted[0].1, order["signature"].text());
    }
    assert_eq!((scene.left(0), market.venue.orders().len()), (ether(2), 2));
}

#[test]
fn a_held_quote_is_signed_once_the_owner_approves_and_uses_no_budget() {
    let (scene, market) = Market::dev();
    scene.grant(&market.terms(&scene, 10).with("/otherwise", "ask"));
    let build = market.sell(&scene, 11);
    let held = scene.delegate(&build);
    assert_eq!(held["held"]["rule"], "budgets[0].perWindow");
    scene.agent.report(&held, &crate::messages::signed(&[1; 65])).refused("result_mismatch");
    scene.agent.assert_stays(&held, "pending");
    assert!(market.venue.orders().is_empty());

    scene.approve(&scene.owner, &held).ok();
    scene.continued(&held);
    assert_eq!([market.settle(scene.anvil()), scene.left(0)], [ether(11), ether(10)]);
    assert_eq!(scene.audited_signatures(&held)[0]["authority"]["by"], "owner");
    scene.assert_withheld(&build, market.venue.orders()[0]["signature"].text());
}

/// The node's first account signs, through a proxy.
fn with_remote_signer() -> (Scene, Market, Proxy) {
    let (node, venue) = (Anvil::start(), Venue::start());
    let signer = Proxy::to(&node.url);
    let mut home = Home::configured(&format!(
        "{}[[signer]]\nkind = 'remote'\nurl = '{}'\naddress = '{OPERATOR}'\n{}secrets = {{ VENUE_URL = '${{URL}}' }}\nhosts = ['{}']",
        evm_chain(node.chain_id, &[&node.url]),
        signer.url,
        plugin_table("quote_venue"),
        venue.url.trim_start_matches("http://"),
    ));
    home.environment.push(("URL", venue.url.clone()));
    home.open_account("app", &OPERATOR.to_string());
    let scopes = "pipeline:execute,agent:actions:resolve,custody:delegate,wallet:admin";
    let token = home.json(&format!("token create --account app --scope {scopes}"));
    let (server, market) = (home.serve(), Market::open(venue, &node));
    let api = server.api("evm", token["token"].text());
    let scene = Scene {
        agent: api.clone(),
        owner: api,
        wallet: OPERATOR.to_string(),
        payee: String::new(),
        chain: json!(node.chain_id),
        side: Side::Evm(node, Wallet::random()),
        server,
    };
    (scene, market, signer)
}

#[test]
fn a_remote_signers_wrong_answer_reaches_no_venue_and_a_crash_gives_one_order() {
    let (mut scene, market, signer) = with_remote_signer();
    scene.grant(&market.terms(&scene, 10));
    let [stranger] = crate::messages::sign_with_viem(
        &Wallet::random(),
        [&market.sell(&scene, 4)["actions"][0]["payload"]],
    );
    signer.rewrite(move |_, reply| reply["result"] = json!(stranger.signature));
    let [withdrawn, action] = [(); 2].map(|()| scene.delegate(&market.sell(&scene, 4)));
    let failure =
        eventually("a failure", || scene.agent.refresh(&action).get("signerFailure").cloned());
    assert!(mentions(&failure, "another key"), "{failure}");
    assert_eq!(scene.left(0), ether(2));
    scene.agent.report_on_latest(&withdrawn, &rejected()).ok();
    assert_eq!(scene.left(0), ether(6));

    // The signer has signed, and the server dies before it hears.
    let (signed, has_signed) = std::sync::mpsc::channel();
    signer.meddle(move |calls| match calls[0]["params"] == json!([]) {
        true => Fate::Served,
        false => signed.send(()).map_or(Fate::RequestLost, |()| Fate::ReplyLost),
    });
    eventually("a signature", || has_signed.try_recv().ok());
    scene.server.restart();
    assert!(market.venue.orders().is_empty());
    signer.recover();
    scene.agent = scene.server.api("evm", &scene.agent.token);
    scene.owner = scene.agent.clone();

    scene.continued(&action);
    assert_eq!(scene.agent.refresh(&action).get("signerFailure"), None);
    assert_eq!((market.settle(scene.anvil()), market.venue.orders().len()), (ether(4), 1));
    assert_eq!((scene.left(0), scene.audited_signatures(&action).len()), (ether(6), 1));
}

#[test]
fn a_revocation_or_a_lock_while_the_signer_works_discards_its_signature() {
    let (scene, market, signer) = with_remote_signer();
    for is_lock in [false, true] {
        let grant = scene.grant(&market.terms(&scene, 10));
        let (owner, policy) = (scene.owner.clone(), scene.path("/policy"));
        let signatures = Arc::new(AtomicUsize::new(0));
        let counted = signatures.clone();
        signer.meddle(move |calls| {
            if calls[0]["params"] == json!([]) {
                return Fate::Served;
            }
            counted.fetch_add(1, SeqCst);
            tokio::task::block_in_place(|| match is_lock {
                true => put(&owner, &policy, &json!({ "mode": "denied" })).ok(),
                false => owner.delete(&format!("/v1/grants/{}", grant["id"].text())).ok(),
            });
            Fate::Served
        });

        let action = scene.agent.wait_for(&scene.delegate(&market.sell(&scene, 4)), "failed");
        let cause = if is_lock { "denied" } else { "no longer has the grant" };
        assert!(mentions(&action["outcome"]["reason"], cause), "{action:#}");
        assert_eq!(signatures.load(SeqCst), 1);
        assert!(scene.audited_signatures(&action).is_empty());
    }
    assert_eq!((scene.left(0), market.venue.orders().len()), (ether(10), 0));
}
