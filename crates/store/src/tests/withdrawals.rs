//! The time between a revocation and the last of its Actions' documents.

use lockgate_core::{Code, action::ActionState};
use serde_json::{from_value, json};

use super::{
    actions::{MILLIS, edited},
    *,
};
use crate::{
    Actor,
    withdrawals::{Whose, mark},
};

async fn what_a_dead_process_marked_is_not_signed_and_another_ends_it(world: World) {
    let mut actions = vec![];
    for _ in 0..20 {
        actions.extend(world.commit().await);
    }
    let mut transaction = world.store.begin(Lock::Global).await.unwrap();
    let (operator, token) = (Actor::operator(&world.owner.account), &world.owner.token);
    let marked = mark(&mut transaction, operator, Whose::Token(token), "revoked").await.unwrap();
    transaction.commit().await.unwrap();
    assert_eq!(marked.len(), 40);

    let execution = json!({ "wallet_signs": { "is_hosted": true, "outputs": [] } });
    let hosted = edited(&actions[0].record, json!({ "execution": execution }));
    let result = json!({ "status": "signed", "outputs": [{ "id": "payload_1" }] });
    let reported = hosted.report(from_value(result).unwrap(), |id| Ok(id.into())).unwrap();
    let transactions = from_value(json!([{ "id": "0x1", "bytes": "", "at": NOW }])).unwrap();
    let signed = reported.verified(transactions).unwrap().accept(vec![], NOW).unwrap();
    let refusal = world.store.replace_action(&actions[0], signed, None, MILLIS).await.unwrap_err();
    assert_eq!((refusal.code, &*refusal.message), (Code::PolicyDenied, "revoked"));

    world.second_process().await.finish_withdrawals(None, MILLIS).await.unwrap();
    for id in &marked {
        let ended = world.store.action(&world.owner, id).await.unwrap().unwrap();
        assert_eq!(ended.record.state(), ActionState::Failed);
    }
}

on_both_stores!(what_a_dead_process_marked_is_not_signed_and_another_ends_it);
