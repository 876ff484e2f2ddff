//! Grants, challenges and the audit log.

use lockgate_core::attest::{AttestationKey, Keyring};
use lockgate_core::{
    Chain,
    challenge::Challenge,
    limits,
    policy::{GrantTerms, Mode},
};
use serde_json::json;

use super::*;
use crate::{AuditEvent, AuditFilter, PageRequest};

pub fn terms(expires_at: Timestamp) -> GrantTerms {
    serde_json::from_value(json!({ "expiresAt": expires_at, "chains": [1], "budgets": [] }))
        .unwrap()
}

pub fn challenge(account: &str) -> Challenge {
    Challenge::new("https://pay.example", account, address(2), Chain::Evm(1), NOW)
}

async fn events(World { store, owner, .. }: &World) -> Vec<AuditEvent> {
    let keyring = Box::new(Keyring::from(AttestationKey::from_seed(&[7; 32])));
    store.seal_audit(async { Ok(keyring) }, NOW).await.unwrap();
    let request = PageRequest::new(None, None).unwrap();
    let page = store.audit_log(&owner.account, AuditFilter::default(), request).await.unwrap();
    page.items
        .into_iter()
        .map(|logged| serde_json::from_value(logged.entry.into()).unwrap())
        .collect()
}

async fn the_audit_log_refuses_update_and_delete(world: World) {
    let before = events(&world).await;
    assert!(!before.is_empty());
    for statement in [
        "UPDATE audit SET entry = '{}'",
        "DELETE FROM audit",
        if world.store.is_shared() {
            "TRUNCATE audit"
        } else {
            "REPLACE INTO audit (sequence, account, entry) VALUES (1, 'x', '{}')"
        },
    ] {
        let error = sqlx::query(statement).execute(&world.store.writer).await.unwrap_err();
        assert!(error.to_string().contains("append-only"), "{error}");
    }
    assert_eq!(events(&world).await, before);
}

async fn only_live_grants_count_towards_the_limit(world: World) {
    let World { store, owner, home: _home } = world;
    let create =
        |expires_at, now| store.create_grant(&owner, address(1), terms(expires_at), None, now);
    create(NOW + 10, NOW).await.unwrap();
    let mut last = String::new();
    for _ in 1..limits::GRANTS_PER_WALLET {
        last = create(NOW + 99, NOW).await.unwrap().made().id.0;
    }
    assert_eq!(create(NOW + 99, NOW + 9).await.unwrap_err().code, Code::TooLarge);
    create(NOW + 99, NOW + 10).await.unwrap();
    assert_eq!(create(NOW + 99, NOW + 10).await.unwrap_err().code, Code::TooLarge);
    store.revoke_grant((&owner).into(), &last, |_, _| Ok(()), NOW + 10).await.unwrap();
    create(NOW + 99, NOW + 10).await.unwrap();
}

async fn revoking_an_account_revokes_its_grants(world: World) {
    let World { store, owner, .. } = &world;
    let grant =
        store.create_grant(owner, address(1), terms(NOW + 9), None, NOW).await.unwrap().made().id;
    store.revoke_account(&owner.account, NOW).await.unwrap();
    let ending = [
        AuditEvent::GrantRevoked { grant },
        AuditEvent::WalletUnlinked,
        AuditEvent::AccountRevoked,
    ];
    assert!(events(&world).await.ends_with(&ending));
}

async fn a_change_that_cannot_be_logged_is_not_made(world: World) {
    world.jam("", false).await;
    let World { store, owner, home: _home } = world;
    store.set_policy(&owner, address(1), Mode::Auto.into(), NOW).await.unwrap_err();
    store.create_grant(&owner, address(1), terms(NOW + 9), None, NOW).await.unwrap_err();
    assert_eq!(store.wallet_mode(&owner.account, address(1)).await, Ok(Some(Mode::Manual)));
    assert_eq!(store.grants(&owner.account, address(1), NOW).await, Ok(vec![]));
}

async fn two_processes_redeem_a_challenge_once(world: World) {
    let (other, challenge) = (world.second_process().await, challenge(&world.owner.account));
    world.store.create_challenge(&world.owner.account, &challenge, NOW).await.unwrap();
    let redeem = async |store: &Store, now| {
        store
            .redeem_challenge(
                (&world.owner).into(),
                &challenge,
                lockgate_core::challenge::Proof::Key,
                now,
            )
            .await
    };
    assert_eq!(redeem(&other, challenge.expires_at).await.unwrap_err().code, Code::NotFound);
    let (first, second) = tokio::join!(redeem(&world.store, NOW), redeem(&other, NOW));
    assert_ne!(first.is_ok(), second.is_ok());
}

async fn open_challenges_are_bounded_and_expired_ones_make_room(world: World) {
    let World { store, owner, home: _home } = world;
    let create =
        async |now| store.create_challenge(&owner.account, &challenge(&owner.account), now).await;
    for _ in 0..limits::CHALLENGES_PER_ACCOUNT {
        create(NOW).await.unwrap();
    }
    assert_eq!(create(NOW).await.unwrap_err().code, Code::RateLimited);
    create(NOW + limits::CHALLENGE_SECONDS).await.unwrap();
}

on_both_stores!(
    the_audit_log_refuses_update_and_delete,
    only_live_grants_count_towards_the_limit,
    revoking_an_account_revokes_its_grants,
    a_change_that_cannot_be_logged_is_not_made,
    two_processes_redeem_a_challenge_once,
    open_challenges_are_bounded_and_expired_ones_make_room,
);
