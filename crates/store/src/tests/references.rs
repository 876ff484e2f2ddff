use lockgate_core::action::ActionRecord;
use serde_json::json;

use super::{
    actions::{MILLIS, named, record},
    *,
};

async fn of_two_wallets_in_two_processes_only_one_gets_a_reference(world: World) {
    let (World { store, owner, .. }, other) = (&world, world.second_process().await);
    store.link_wallet(&owner.account, address(2), None, NOW).await.unwrap();
    for round in 0..30 {
        let name = format!("inv-{round}");
        let [one, two] = [1, 2].map(|wallet| named(owner, address(wallet), Some(&name)));
        let (first, second) = tokio::join!(
            record(store, &one, &one.build().digest),
            record(&other, &two, &two.build().digest)
        );
        let mut answers = [first, second].map(|answer| answer.map_err(|refusal| refusal.code));
        answers.sort_by_key(Result::is_err);
        assert_eq!(answers, [Ok(true), Err(Code::DuplicateReference)]);
    }
}

async fn a_reference_outlives_its_actions_unless_none_of_them_moved_funds(world: World) {
    let World { store, owner, .. } = &world;
    let commit = async |name: &str| {
        let build = named(owner, address(1), Some(name));
        record(store, &build, &build.build().digest).await?;
        assert_eq!(record(store, &build, "a retry").await, Ok(false));
        store.actions_of(owner, &build.build().digest).await
    };
    let details = async |name| commit(name).await.unwrap_err().details.unwrap();

    let (paid, declined) = (commit("paid").await.unwrap(), commit("declined").await.unwrap());
    world.complete(&paid, NOW).await;
    for stored in &declined {
        assert_eq!(details("declined").await["funds"], json!(null));
        let rejected = serde_json::from_value(json!({ "status": "rejected" })).unwrap();
        let next = stored.record.report(rejected, |id| Ok(id.to_owned())).unwrap();
        let stored = &store.action(owner, stored.record.id()).await.unwrap().unwrap();
        let saved = store.replace_action(stored, next.accept(vec![], NOW).unwrap(), None, MILLIS);
        saved.await.unwrap().unwrap();
    }
    commit("declined").await.unwrap();

    assert_eq!(store.prune(NOW + 9, NOW + 9).await.unwrap().builds, 2);
    assert_eq!(details("paid").await["actions"].as_array().unwrap().len(), 2);
    let confined = Caller { wallets: Some([address(2)].into()), ..owner.clone() };
    let references = paid[0].record.references();
    let refusal = store.require_free_references(&confined, references, None).await.unwrap_err();
    assert_eq!(refusal.details.unwrap()["actions"], json!([]));
}

async fn a_payment_is_recent_for_ten_minutes_after_its_end(world: World) {
    let (World { store, owner, .. }, stored) = (&world, world.commit().await.remove(0));
    let change = |byte, direction| json!({ "account": address(byte), "asset": "native", "amount": "1", "direction": direction, "chainId": 1 });
    let mut paid = json!(stored.record);
    paid["legs"][0]["expected"]["changes"] = json!([change(1, "out"), change(9, "in")]);
    paid["state"] = json!("completed");
    let paid: ActionRecord = serde_json::from_value(paid).unwrap();
    store.replace_action(&stored, paid.transition(), None, MILLIS).await.unwrap().unwrap();

    let payments = paid.payments();
    let is_repeat = async |account, seconds| {
        store.repeat_among(account, &payments, NOW + seconds).await.unwrap().is_some()
    };
    store.sweep_recent_payments(NOW + 599).await.unwrap();
    assert!(is_repeat(&owner.account, 599).await);
    assert!(!is_repeat(&owner.account, 600).await && !is_repeat("another", 0).await);
    store.sweep_recent_payments(NOW + 601).await.unwrap();
    assert!(!is_repeat(&owner.account, 0).await);
}

on_both_stores!(
    a_payment_is_recent_for_ten_minutes_after_its_end,
    of_two_wallets_in_two_processes_only_one_gets_a_reference,
    a_reference_outlives_its_actions_unless_none_of_them_moved_funds,
);
