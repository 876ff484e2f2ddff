use std::path::Path;

use lockgate_test_postgres::Postgres;

use super::*;

async fn keys(home: &Path, database: Option<String>) -> Keys {
    let settings = Settings { data_dir: home.into(), database, ..Settings::default() };
    Keys::of(&crate::wiring::open_store(&settings).await.unwrap(), &settings).await.unwrap()
}

async fn kids(live: &LiveKeys) -> Vec<String> {
    live.current().await.unwrap().jwks().keys.into_iter().map(|key| key.kid).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn rotations_at_once_lose_no_key_and_reach_a_running_server() {
    let home = tempfile::tempdir().unwrap();
    let live = LiveKeys::open(keys(home.path(), None).await).await.unwrap();
    let (first, keys) = (kids(&live).await.remove(0), Arc::new(keys(home.path(), None).await));
    let rotate = |keys: Arc<Keys>| async move { keys.rotate().await.unwrap() };
    tokio::task::JoinSet::from_iter(std::iter::repeat_n(keys.clone(), 8).map(rotate))
        .join_all()
        .await;
    let listed = kids(&live).await;
    assert_eq!((listed.len(), &listed[8]), (9, &first));

    assert!(keys.retire(&listed[0]).await.is_err());
    keys.retire(&first).await.unwrap();
    assert_eq!(kids(&live).await, listed[..8]);
}

#[tokio::test]
async fn on_postgres_replicas_that_keep_no_files_do_not_grow_the_list_for_good() {
    let (database, home) = (Postgres::start(), tempfile::tempdir().unwrap());
    let keys = keys(home.path(), Some(database.url())).await;
    let gone = Vec::from_iter(
        (0..MOST_KEYS + 3).map(|_| entry(&AttestationKey::generate(), KeyUse::Signs)),
    );
    assert!(keys.place.replace(None, &KeyList::public(gone.clone())).await.unwrap());

    keys.trim().await.unwrap();
    let uses = Vec::from_iter(keys.listed().await.unwrap().iter().map(|key| key.r#use));
    assert_eq!(uses[MOST_KEYS - 1..], [&[KeyUse::Signs][..], &[KeyUse::Verifies; 4]].concat());
    keys.trim().await.unwrap();

    let listed = keys.listed().await.unwrap();
    assert_eq!(listed[0].x, *keys.keyring().await.unwrap().own().public());
    assert_eq!(listed[1..], gone[..MOST_KEYS - 1]);
}
