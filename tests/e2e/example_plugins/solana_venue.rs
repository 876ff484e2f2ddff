//! The Solana venue example. The venue pays the fee and sends the bytes, and Surfpool checks their signatures.

use super::*;

/// Sells a unit of its token for each thousand lamports. `is_last` makes it sign only after the wallet has.
fn open(scene: &Scene, venue: &Venue, is_last: bool) -> (Key, Token) {
    let Side::Svm(node, wallet) = &scene.side else { unreachable!() };
    let seller = SvmWallet::funded(node);
    let (address, buyer) = (seller.address, wallet.address);
    let token = Token::issue(node, address, 100 * SOL, None);
    let client = Api { url: node.url.clone(), token: String::new(), family: "svm" };
    let rpc = move |method: &str, params: Value| {
        let call = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
        let reply = client.post("", &call).body;
        reply.get("result").cloned().ok_or(reply.to_string())
    };
    let (ask, key) = (rpc.clone(), seller.key.insecure_clone());
    let quote = move |wanted: &Value| {
        assert_eq!(wanted["wallet"], buyer.to_string());
        let lamports = wanted["lamports"].integer();
        let exchange = [
            native::transfer(buyer, address, lamports),
            token.open(address, buyer),
            token.transfer(address, buyer, lamports / 1000),
        ];
        let latest = ask("getLatestBlockhash", json!([{ "commitment": "confirmed" }]))?;
        let blank =
            compile(address, &exchange, &[], latest["value"]["blockhash"].text().parse().unwrap());
        let offer = if is_last { blank } else { sign(blank, &key) };
        Ok(json!({ "transaction": to_base64(&offer) }))
    };
    venue.trade(quote, move |order| {
        let signed = from_base64(order["signed_tx"].text());
        let offer = from_base64(order["quote"]["transaction"].text());
        let is_as_quoted =
            (&signed.message, signed.signatures[0]) == (&offer.message, offer.signatures[0]);
        if !is_as_quoted || !signed.signatures[1].verify(buyer.as_ref(), &offer.message.serialize())
        {
            return Err("this is not the quote, signed by its buyer".to_owned());
        }
        let options = json!({ "encoding": "base64", "preflightCommitment": "confirmed" });
        let bytes = to_base64(&sign(signed, &seller.key));
        Ok(json!({ "sent": rpc("sendTransaction", json!([bytes, options]))? }))
    });
    (address, token)
}

#[test]
fn a_purchase_lands_for_a_manual_wallet_under_a_grant_and_once_approved() {
    let venue = Venue::start();
    let scene = Scene::with_plugin("svm", "solana_venue", Some(&venue));
    let Side::Svm(node, wallet) = &scene.side else { unreachable!() };
    let buy = |sol: u64| scene.operate("solana-venue", "buy", json!({ "lamports": sol * SOL }));
    let assert_bought = |action: &Value, token: Token, units: u64| {
        let sent = scene.continued(action)["sent"].take();
        eventually("the purchase to be final", || {
            let statuses = node.rpc("getSignatureStatuses", json!([[sent]]));
            (statuses["value"][0]["confirmationStatus"] == "finalized").then_some(())
        });
        assert_eq!(token.balance(node, wallet.address), units);
    };

    let (seller, token) = open(&scene, &venue, false);
    let action = scene.agent.commit_one(&buy(1));
    assert_eq!(action["request"]["broadcaster"], "venue");
    scene.agent.report(&action, &scene.answer(&action)).ok();
    assert_bought(&action, token, 1_000_000);

    let terms = scene.terms(5).with("/apps", ["solana-venue"]);
    scene.grant(&terms.with("/recipients", [fresh_key().to_string()]));
    scene.denied(scene.agent.commit(&buy(2)), "recipients");
    scene.grant(&terms.with("/recipients", [seller.to_string()]));
    let build = buy(2);
    let action = scene.delegate(&build);
    assert_bought(&action, token, 3_000_000);
    let bytes = venue.orders()[1]["signed_tx"].take();
    scene.assert_withheld(&build, bytes.text());
    scene.assert_withheld(&build, &from_base64(bytes.text()).signatures[1].to_string());
    assert_eq!((scene.left(0), scene.audited_signatures(&action).len()), (scene.coins(3), 1));
    scene.denied(scene.agent.commit(&buy(4)), "budgets[0].perWindow");

    let (_, token) = open(&scene, &venue, true);
    scene.grant(&scene.terms(1).with("/otherwise", "ask"));
    let held = scene.delegate(&buy(4));
    assert_eq!(held["held"]["rule"], "budgets[0].perWindow");
    scene.approve(&scene.owner, &held).ok();
    assert_bought(&held, token, 4_000_000);
    assert_eq!([scene.balance(&scene.wallet), scene.left(0)], [scene.coins(93), scene.coins(1)]);
}
