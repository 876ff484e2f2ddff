//! Events of refusals, locks and grants.

use super::*;

#[test]
fn a_webhook_that_asks_hears_of_refusals_locks_and_grants_and_no_other_does() {
    let [watchful, plain] = [(); 2].map(|()| Receiver::healthy());
    let tables = watchful.table("watchful") + "events = ['refusal', 'wallet', 'grant']\n";
    let evm = serve(&(tables + &plain.table("plain")));
    let (home, me, chain) = (&evm.server.home, evm.me(), evm.node.chain_id);
    let token = home.json("token create --account app --scope wallet:admin");
    let owner = evm.api.with_token(token["token"].text());
    let budget =
        json!({ "chain": chain, "asset": "native", "perWindow": "5", "windowSeconds": 60 });
    let terms = json!({ "expiresAt": now() + 600, "chains": [chain], "budgets": [budget] });
    let grant = owner.post(&format!("/v1/wallets/{me}/grants"), &terms).ok();
    owner.delete(&format!("/v1/grants/{}", grant["id"].text())).ok();
    let build = evm.build(&[payment(1)]);
    home.json(&format!("wallet link --account app --mode denied {me}"));
    let refusal = evm.api.commit(&build).refused("policy_denied");
    home.json(&format!("wallet link --account app --mode manual {me}"));
    let action = evm.commit(&[payment(1)]);

    assert_eq!(subjects(&plain.wait_for(1)), [subject(&action)]);
    let requests = watchful.wait_for(6);
    assert_eq!(verified(SECRET, &requests), [true; 6]);
    let events = Value::from_iter(requests.iter().map(|request| {
        let mut event = request.event();
        assert_eq!(event["data"]["wallet"].address(), me);
        (event["type"].text().to_owned(), event["data"].take())
    }));
    let of_policy = ["wallet.linked", "wallet.locked", "wallet.mode_changed"];
    assert_eq!(
        events.keys(),
        [["grant.created", "grant.revoked", "request.refused"], of_policy].concat()
    );
    let (revoked, refused) = (&events["grant.revoked"], &events["request.refused"]);
    assert_eq!([&revoked["grant"], &revoked["actor"]], [&grant["id"], &token["id"]]);
    assert_eq!([&refused["digest"], &refused["message"]], [&build["digest"], &refusal["message"]]);
    assert_eq!(
        [&events["wallet.locked"]["from"], &events["wallet.locked"]["actor"]],
        ["manual", "operator"]
    );
}
