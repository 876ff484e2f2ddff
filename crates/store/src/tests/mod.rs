//! The store on a real database file. Two handles on one file stand for two processes.

mod actions;
mod batches;
mod growth;
mod memo;
mod policy;
mod tokens;

use std::os::unix::fs::PermissionsExt;

use lockgate_core::{Address, Caller, Code, Scope, Timestamp};
use tempfile::TempDir;

use crate::{Access, Store};

const NOW: Timestamp = 1_800_000_000;

struct World {
    home: TempDir,
    store: Store,
    /// Has every scope, in an account to which `address(1)` is linked.
    owner: Caller,
}

fn address(byte: u8) -> Address {
    format!("0x{}", format!("{byte:02x}").repeat(20)).parse().unwrap()
}

impl World {
    async fn new() -> Self {
        // The directory's name has to survive being part of a URL.
        let home = TempDir::with_prefix("a b%20?#é").unwrap();
        let store = Store::open(home.path(), None).await.unwrap();
        let owner = new_owner(&store, "shop").await;
        Self { home, store, owner }
    }

    async fn second_process(&self) -> Store {
        Store::open(self.home.path(), None).await.unwrap()
    }
}

async fn new_owner(store: &Store, name: &str) -> Caller {
    let account = store.create_account(name, NOW).await.unwrap().id;
    store.link_wallet(&account, address(1), None, NOW).await.unwrap();
    let issued = store.create_token(&account, Access::unconfined(Scope::ALL), None, NOW).await;
    store.authenticate(&issued.unwrap().token, NOW).await.unwrap()
}

#[tokio::test]
async fn the_files_are_private_and_durable() {
    let world = World::new().await;
    let files: Vec<_> = world.home.path().read_dir().unwrap().map(Result::unwrap).collect();
    assert!(files.iter().any(|file| file.file_name() == "lockgate.db-wal"));
    for file in files {
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600, "{file:?}");
    }
    let synchronous = sqlx::query_scalar("PRAGMA synchronous").fetch_one(&world.store.writer);
    assert_eq!(synchronous.await.ok(), Some(2_i64));
}

#[tokio::test]
async fn failures_show_no_url_and_no_path() {
    let world = World::new().await;
    let opened = Store::open(world.home.path(), Some("postgres://me:hunter2@db/lockgate")).await;
    assert!(!opened.err().unwrap().message.contains("hunter2"));

    world.store.close().await;
    let error = world.store.ready().await.unwrap_err();
    assert_eq!(error.code, Code::StoreUnavailable);
    assert!(!error.message.contains('/'));
}

#[tokio::test]
async fn an_account_name_is_unique_and_printable() {
    let world = World::new().await;
    for name in ["shop", "", "acc_1", "a\x1b[2J", &"x".repeat(65)] {
        let refusal = world.store.create_account(name, NOW).await.unwrap_err();
        assert_eq!(refusal.code, Code::InvalidRequest, "{name:?}");
    }
}
