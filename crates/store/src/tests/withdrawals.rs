//! The time between a revocation and the last of its Actions' documents.

use lockgate_core::{Code, action::ActionState};

use super::{
    actions::{MILLIS, sent_as},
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
    let mut transaction = world.store.begin().await.unwrap();
    let (operator, token) = (Actor::operator(&world.owner.account), &world.owner.token);
    let marked = mark(&mut transaction, operator, Whose::Token(token), "revoked").await.unwrap();
    transaction.commit().await.unwrap();
    assert_eq!(marked.len(), 40);

    let mut signed = sent_as(&actions[0], "0x1");
    signed.is_hosted = true;
    let refusal = world.store.replace_action(&actions[0], signed, None, MILLIS).await.unwrap_err();
    assert_eq!((refusal.code, &*refusal.message), (Code::PolicyDenied, "revoked"));

    world.second_process().await.finish_withdrawals(MILLIS).await.unwrap();
    for id in &marked {
        let ended = world.store.action(&world.owner, id).await.unwrap().unwrap();
        assert_eq!(ended.record.action.state, ActionState::Failed);
    }
}

on_both_stores!(what_a_dead_process_marked_is_not_signed_and_another_ends_it);
