use serde_json::json;

use super::{
    actions::{MILLIS, authorised, edited, key, record, sent},
    *,
};
use crate::{
    Conversation, IdempotencyKey, NewTurn, Pruned, StoredAction, StoredTurn, TurnState, TurnStep,
};

impl World {
    /// Completes each of the Actions, by a transaction of its own.
    pub async fn complete(&self, actions: &[StoredAction], now: Timestamp) {
        for StoredAction { record, .. } in actions {
            let stored = self.store.action(&self.owner, record.id()).await.unwrap().unwrap();
            let ended = json!({ "state": "completed", "revision": stored.record.revision() + 1 });
            let ended = edited(&sent(&stored, record.id()), ended);
            let saved = self.store.replace_action(&stored, ended.transition(), None, now.millis());
            saved.await.unwrap().unwrap();
        }
    }

    /// A conversation whose turn has committed `action`, and is still at work.
    pub async fn converse(&self, id: &str, action: &StoredAction) -> StoredTurn<String> {
        let Self { store, owner: caller, .. } = self;
        let conversation = &Conversation::new(id.into(), "default".into(), "é 😀".into());
        let (account, route) = (caller.account.clone(), "turn".into());
        let key = &IdempotencyKey { account, route, key: id.into(), fingerprint: id.into() };
        let document = &"said".to_owned();
        let turn = NewTurn { caller, key, conversation, position: 0, document, events: vec![] };
        assert_eq!(store.conversations().start_turn(turn, MILLIS).await, Ok(true));
        let turn: StoredTurn<String> =
            store.conversations().lease_turns(1, MILLIS, MILLIS + ms(9)).await.unwrap().remove(0);
        let step =
            TurnStep { committed: vec![action.record.id().to_string()], ..Default::default() };
        store.conversations().save_turn(&turn.claim, document, step, MILLIS).await.unwrap();
        turn
    }

    async fn has(&self, actions: &[StoredAction]) -> bool {
        let digest = actions[0].record.digest();
        let found = self.store.actions_of(&self.owner, digest).await.unwrap();
        assert_eq!(
            self.store.check_unforgotten(&self.owner.account, digest, NOW).await.is_err(),
            found.is_empty()
        );
        !found.is_empty()
    }
}

async fn only_builds_that_ended_long_ago_go_and_none_can_be_committed_again(world: World) {
    let (open, half, lately) = (world.commit().await, world.commit().await, world.commit().await);
    world.complete(&half[..1], NOW).await;
    world.complete(&lately, NOW + 10).await;
    let builds: Vec<_> = (0..20).map(|_| authorised(&world.owner)).collect();
    for build in &builds {
        let digest = &build.build().digest;
        record(&world.store, build, digest).await.unwrap();
        world.complete(&world.store.actions_of(&world.owner, digest).await.unwrap(), NOW).await;
    }

    assert_eq!(world.store.prune(NOW, NOW + 99).await, Ok(Pruned::default()));
    assert_eq!(
        world.store.prune(NOW + 10, NOW + 99).await,
        Ok(Pruned { builds: 20, conversations: 0 })
    );
    assert!(world.has(&open).await && world.has(&half).await && world.has(&lately).await);
    let digest = &builds[0].build().digest;
    assert_eq!(record(&world.store, &builds[0], "another key").await, Ok(false));
    assert_eq!(world.store.key_use(&key(&builds[0], digest)).await, Ok(Some(digest.to_string())));
    assert_eq!(world.store.check_unforgotten(&"stranger".into(), digest, NOW).await, Ok(()));
}

async fn a_charge_stays_for_its_window(world: World) {
    let World { store, owner, .. } = &world;
    let budget = json!({ "chain": 1, "asset": "native", "perWindow": "5", "windowSeconds": 500 });
    let terms = json!({ "expiresAt": NOW + 9999, "chains": [1], "budgets": [budget] });
    let terms = serde_json::from_value(terms).unwrap();
    let grant = store.create_grant(owner, address(1), terms, None, NOW).await.unwrap().made().id;
    let actions = world.commit().await;
    world.complete(&actions, NOW).await;
    let action = &actions[0].record;
    let charge = sqlx::query("INSERT INTO charges VALUES ($1, 'native', $2, $3, $5, '5', $4)");
    store
        .write(
            Lock::Global,
            charge
                .bind(action.id().as_str())
                .bind(grant.0)
                .bind(action.digest().as_str())
                .bind(NOW.0 as i64)
                .bind(json!(actions[0].record.chain()).to_string()),
        )
        .await
        .unwrap();

    store.open_ledgers().await.unwrap();
    store.prune(NOW + 1, NOW + 500).await.unwrap();
    let grant = store.grants(&owner.account, address(1), NOW + 500).await.unwrap().remove(0);
    assert_eq!(grant.charged.left(&grant.terms.budgets[0]), Some(0.into()));
    assert!(world.has(&actions).await);
    store.prune(NOW + 1, NOW + 501).await.unwrap();
    assert!(!world.has(&actions).await);
    assert!(!World::dump(store).await.iter().any(|row| row.starts_with("ledger_marks")));
}

async fn an_action_stays_with_its_conversation_which_stays_while_its_turn_is_open(world: World) {
    let actions = world.commit().await;
    let turn = world.converse("chat", &actions[0]).await;
    world.complete(&actions, NOW).await;
    assert_eq!(world.store.prune(NOW + 1, NOW + 1).await, Ok(Pruned::default()));

    let end = TurnStep { end: Some(TurnState::Failed), ..Default::default() };
    world.store.conversations().save_turn(&turn.claim, &"", end, MILLIS + ms(5000)).await.unwrap();
    assert_eq!(world.store.prune(NOW + 5, NOW + 9).await, Ok(Pruned::default()));
    assert_eq!(
        world.store.prune(NOW + 6, NOW + 9).await,
        Ok(Pruned { builds: 1, conversations: 1 })
    );
}

on_both_stores!(
    only_builds_that_ended_long_ago_go_and_none_can_be_committed_again,
    a_charge_stays_for_its_window,
    an_action_stays_with_its_conversation_which_stays_while_its_turn_is_open,
);
