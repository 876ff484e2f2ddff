//! What one replica grants or takes away holds on the others from their next request.

use super::*;
use crate::authority::scene::put;

#[test]
fn a_revocation_or_a_lock_on_one_replica_holds_at_once_on_the_others() {
    let cluster = Cluster::evm();
    let (scene, (_others, [_, others @ ..])) = (&cluster.scene, cluster.replicas());
    let issued = scene.owner.issue_token(&json!({ "scopes": ["pipeline:execute"] })).ok();
    let holders = others.each_ref().map(|api| api.with_token(issued["token"].text()));
    let grant = scene.grant(&scene.terms(10));
    let build = cluster.payment(1);
    // Each replica now remembers the token and the wallet's mode.
    for (api, holder) in others.iter().zip(&holders) {
        holder.get("/v1/me").ok();
        scene.lands(api.commit(&cluster.payment(1)));
    }

    scene.owner.delete(&format!("/v1/tokens/{}", issued["id"].text())).ok();
    holders.iter().for_each(|holder| drop(holder.get("/v1/me").refused("unauthorized")));
    scene.set_mode("denied");
    others.iter().for_each(|api| drop(scene.denied(api.commit(&build), "mode")));
    scene.set_mode("auto");
    scene.owner.delete(&format!("/v1/grants/{}", grant["id"].text())).ok();
    others.iter().for_each(|api| drop(scene.denied(api.commit(&build), "grants")));
    cluster.assert_paid(2, 2);
}

#[test]
fn keys_sign_in_links_and_prompts_are_the_same_on_every_replica() {
    let cluster = Cluster::evm();
    let (scene, (others, apis)) = (&cluster.scene, cluster.replicas());
    let (kept, lost) = (cluster.payment(1), cluster.payment(2));
    let old_keys = others[0].home.json("key list");

    others[1].home.json("key rotate");
    let newer = apis[1].build(&scene.payment(&scene.payee, 3, None)).ok();
    let orphan = apis[0].commit_one(&kept);
    for key in old_keys.items() {
        scene.server.home.json(&format!("key retire {}", key["kid"].text()));
    }
    for api in &apis {
        api.commit(&lost).refused("build_invalid");
        api.commit(&newer).ok();
    }

    let link = scene.server.home.json("sign-in --account dev");
    let secret = link["url"].text().split_once("#sign-in=").unwrap().1;
    let uses = at_once(3, |index| apis[index].with_token(secret).post("/v1/sign-in", &json!({})));
    let ask = |index: usize, action: &Value| {
        let prompt = json!({ "revision": action["revision"], "attempt": 1, "pin": "0" });
        put(&apis[index], &format!("{}/prompt/leg_1", action_path(action)), &prompt)
    };
    // No wallet is asked to sign what only a retired key vouches for.
    ask(2, &orphan).refused("build_invalid");
    apis[0].report(&orphan, &rejected()).ok();
    let action = apis[0].commit_one(&newer);
    let prompts = at_once(3, |index| ask(index, &action));
    for (replies, refusal) in [(uses, 401), (prompts, 409)] {
        let mut statuses = Vec::from_iter(replies.iter().map(|reply| reply.status));
        statuses.sort_unstable();
        assert_eq!(statuses, [200, refusal, refusal]);
    }
}
