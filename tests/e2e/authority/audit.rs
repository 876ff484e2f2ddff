//! The audit log: what it holds, who sees it, and its export.

use super::*;

on_both_families!(the_log_tells_who_did_what_under_which_rule);

fn kinds(entries: &[Value]) -> Vec<&str> {
    entries.iter().map(|entry| entry["kind"].text()).collect()
}

fn lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn export(api: &Api, query: &str) -> String {
    RUNTIME.block_on(async {
        let response =
            api.request(Method::GET, &format!("/v1/audit/export{query}")).send().await.unwrap();
        assert_eq!(response.headers()["content-type"], "application/x-ndjson");
        response.text().await.unwrap()
    })
}

fn the_log_tells_who_did_what_under_which_rule(scene: Scene) {
    let setup = scene.audit();
    assert!(setup.iter().all(|entry| entry["actor"] == "operator"));
    assert!(kinds(&setup).contains(&"wallet_linked"));
    let owner = &setup.last().unwrap()["token"];

    let issued = scene
        .owner
        .issue_token(&json!({ "scopes": ["pipeline:execute", "custody:delegate"] }))
        .ok();
    let agent = scene.agent.with_token(issued["token"].text());
    let grant = scene.grant(&scene.terms(2));
    let [within, beyond] =
        [1, 5].map(|coins| scene.build(&scene.payment(&scene.payee, coins, None)));
    let action = scene.lands(agent.commit(&within));
    agent.commit(&beyond).refused("policy_denied");
    scene.owner.delete(&format!("/v1/tokens/{}", issued["id"].text())).ok();
    scene.server.home.json(&format!("wallet unlink --account dev {}", scene.wallet));

    let (agent, authority) = (&issued["id"], json!({ "by": "grant", "id": grant["id"] }));
    let sent = &action["outcome"]["legs"][0]["transactionId"];
    let expected = [
        json!({ "kind": "token_issued", "actor": owner, "token": agent }),
        json!({ "kind": "mode_changed", "actor": owner, "wallet": scene.wallet, "from": "manual", "mode": "auto" }),
        json!({ "kind": "grant_created", "actor": owner, "grant": grant["id"] }),
        json!({ "kind": "commit", "actor": agent, "digest": within["digest"], "authority": authority }),
        json!({ "kind": "signature", "action": action["id"], "authority": authority, "transactionId": sent }),
        json!({ "kind": "outcome", "action": action["id"], "state": "completed" }),
        json!({ "kind": "refusal", "actor": agent, "digest": beyond["digest"], "rule": "budgets[0].perWindow" }),
        json!({ "kind": "token_revoked", "actor": owner, "token": agent }),
        json!({ "kind": "grant_revoked", "actor": "operator", "grant": grant["id"] }),
        json!({ "kind": "wallet_unlinked", "actor": "operator", "wallet": scene.wallet }),
    ];
    let mut log = scene.audit().split_off(setup.len());
    // A part of the log comes without its signature.
    log.last_mut().unwrap().as_object_mut().unwrap().remove("head").unwrap();
    assert_eq!(kinds(&log), kinds(&expected));
    for (entry, expected) in log.iter().zip(&expected) {
        assert!(
            expected.keys().iter().all(|key| entry[key] == expected[key]),
            "{entry:#} is not {expected:#}"
        );
    }
    assert_eq!(log[2]["terms"]["budgets"][0]["perWindow"].amount(), scene.coins(2));
    assert!(!mentions(&json!(log), issued["token"].text()));

    let seen_by = |confinement: &str, name: &str| {
        let request = json!({ "scopes": ["wallet:admin"], confinement: [name] });
        lines(&export(&scene.owner.narrowed(&request), &format!("?cursor={}", log[0]["sequence"])))
    };
    assert_eq!(seen_by("apps", "default"), log[3..7]);
    assert_eq!(seen_by("wallets", &scene.wallet), [&log[1..7], &log[8..]].concat());
    assert!(seen_by("apps", "shop").is_empty() && seen_by("wallets", &scene.payee).is_empty());
}

#[test]
fn pages_and_both_exports_hold_the_same_entries() {
    let scene = Scene::evm();
    let before = scene.audit().len();
    ["denied", "manual"].into_iter().cycle().take(130).for_each(|mode| scene.set_mode(mode));
    let (mut paged, mut cursor) = (vec![], json!(""));
    while !cursor.is_null() {
        let mut page = scene.owner.get(&format!("/v1/audit?limit=7&cursor={}", cursor.text())).ok();
        paged.extend_from_slice(page["entries"].items());
        cursor = page["nextCursor"].take();
    }
    assert_eq!(paged.len(), before + 130);
    assert!(paged.is_sorted_by(|one, next| one["sequence"].integer() < next["sequence"].integer()));
    assert_eq!(lines(&export(&scene.owner, "")), paged);
    assert_eq!(lines(&scene.server.home.run("audit export --account dev").ok()), paged);
    let after = format!("audit export --account dev --after {}", paged[99]["sequence"]);
    assert_eq!(lines(&scene.server.home.run(&after).ok()), paged[100..]);
    assert_eq!(export(&scene.owner, &format!("?wallet={}", scene.payee)), "");
    scene.owner.get("/v1/audit/export?cursor=x").refused("invalid_cursor");
}
