use lockgate_core::{Result, limits};

use super::*;

const LATER: Timestamp = Timestamp(NOW.0 + 60);

async fn issue(store: &Store, issuer: &Caller, access: Access) -> Result<(String, Caller)> {
    let secret = store.credentials().issue_token(issuer, (None, access), LATER, NOW).await?.token;
    let caller = store.credentials().authenticate(&secret, NOW).await?;
    Ok((secret, caller))
}

fn issuing() -> Access {
    Access::unconfined([Scope::TokensIssue])
}

async fn a_token_works_until_it_expires_and_its_secret_is_not_on_disk(world: World) {
    let World { home, store, owner } = world;
    let (secret, _) = issue(&store, &owner, issuing()).await.unwrap();
    assert!(store.credentials().authenticate(&secret, LATER - 1).await.is_ok());
    assert_eq!(
        store.credentials().authenticate(&secret, LATER).await.unwrap_err().code,
        Code::Unauthorized
    );

    let mut disk = World::dump(&store).await.concat();
    store.close().await;
    if home.postgres.is_none() {
        disk = String::from_utf8_lossy(&std::fs::read(home.path().join("lockgate.db")).unwrap())
            .into();
    }
    assert!(disk.contains(owner.token.as_str()) && !disk.contains(&secret[3..]));
}

async fn a_token_issues_nothing_wider_and_passes_its_confinement_on(world: World) {
    let World { home: _home, store, owner } = world;
    let wallets = |byte| Some([address(byte)].into());
    let apps = |name: &str| Some([name.to_owned()].into());
    let confined = Access { wallets: wallets(1), apps: apps("default"), ..issuing() };
    let (_, issuer) = issue(&store, &owner, confined).await.unwrap();

    let (_, child) = issue(&store, &issuer, issuing()).await.unwrap();
    assert_eq!((child.wallets, child.apps), (wallets(1), apps("default")));
    for wider in [
        Access::unconfined([Scope::WalletAdmin]),
        Access { wallets: wallets(2), ..issuing() },
        Access { apps: apps("other"), ..issuing() },
    ] {
        assert_eq!(issue(&store, &issuer, wider).await.unwrap_err().code, Code::InsufficientScope);
    }
    let longer = store.credentials().issue_token(&issuer, (None, issuing()), LATER + 1, NOW).await;
    assert_eq!(longer.err().unwrap().code, Code::InsufficientScope);
}

async fn a_line_of_tokens_is_bounded_and_ends_with_its_ancestor(world: World) {
    let World { home: _home, store, owner } = world;
    let mut line = vec![issue(&store, &owner, issuing()).await.unwrap()];
    for _ in 1..limits::TOKEN_DEPTH {
        line.push(issue(&store, &line.last().unwrap().1, issuing()).await.unwrap());
    }
    let (first, last) = (&line[0].1, &line.last().unwrap().1);
    assert_eq!(issue(&store, last, issuing()).await.unwrap_err().code, Code::TooLarge);

    store.credentials().revoke_token_as(first, &line[1].1.token, NOW).await.unwrap();
    for (generation, (secret, _)) in line.iter().enumerate() {
        assert_eq!(store.credentials().authenticate(secret, NOW).await.is_ok(), generation == 0);
    }
    // It was authenticated before the revocation.
    assert_eq!(issue(&store, &line[1].1, issuing()).await.unwrap_err().code, Code::Unauthorized);
}

async fn only_an_ancestor_or_an_unconfined_owner_revokes_a_token(world: World) {
    let World { home: _home, store, owner } = world;
    let admin = Access::unconfined([Scope::WalletAdmin]);
    let confined = Access { wallets: Some([address(1)].into()), ..admin.clone() };
    let (_, target) = issue(&store, &owner, issuing()).await.unwrap();
    let (_, child) = issue(&store, &target, issuing()).await.unwrap();
    let (_, confined) = issue(&store, &owner, confined).await.unwrap();
    for other in [child, confined, new_owner(&store, "stranger").await] {
        let refusal =
            store.credentials().revoke_token_as(&other, &target.token, NOW).await.unwrap_err();
        assert_eq!(refusal.code, Code::NotFound);
    }
    let (_, admin) = issue(&store, &owner, admin).await.unwrap();
    store.credentials().revoke_token_as(&admin, &target.token, NOW).await.unwrap();
}

async fn a_revoked_account_keeps_no_token_or_wallet_and_gets_no_more(world: World) {
    let World { home: _home, store, owner } = world;
    let (secret, _) = issue(&store, &owner, issuing()).await.unwrap();
    store.revoke_account(&owner.account, NOW).await.unwrap();

    assert!(store.credentials().authenticate(&secret, NOW).await.is_err());
    assert_eq!(store.wallet_mode(&owner.account, address(1)).await, Ok(None));
    assert!(store.create_token(&owner.account, issuing().into(), NOW).await.is_err());
    assert!(store.link_wallet(&owner.account, address(1), None, NOW).await.is_err());
}

on_both_stores!(
    a_token_works_until_it_expires_and_its_secret_is_not_on_disk,
    a_token_issues_nothing_wider_and_passes_its_confinement_on,
    a_line_of_tokens_is_bounded_and_ends_with_its_ancestor,
    only_an_ancestor_or_an_unconfined_owner_revokes_a_token,
    a_revoked_account_keeps_no_token_or_wallet_and_gets_no_more,
);
