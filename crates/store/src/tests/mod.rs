//! The store on a real SQLite file and a real PostgreSQL server. Two handles on one stand for two processes.

macro_rules! on_both_stores {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            use $crate::tests::{Home, World};

            #[tokio::test]
            async fn sqlite() {
                super::$test(World::on(Home::sqlite()).await).await;
            }

            #[tokio::test]
            async fn postgres() {
                super::$test(World::on(Home::postgres()).await).await;
            }
        }
    )*};
}

mod actions;
mod backups;
mod batches;
mod bookings;
mod contacts;
mod growth;
mod load;
mod memo;
mod outbox;
mod policy;
mod postgres;
mod references;
mod retention;
mod tokens;
mod upgrade;
mod withdrawals;

use std::os::unix::fs::PermissionsExt;

use lockgate_core::{Address, Caller, Clock, Code, Millis, Scope, Timestamp};
use lockgate_test_postgres::Postgres;
use sqlx::{AssertSqlSafe, Executor};
use tempfile::TempDir;

use crate::{Access, Lock, Store};

const NOW: Timestamp = Timestamp(1_800_000_000);

fn ms(millis: u64) -> std::time::Duration {
    std::time::Duration::from_millis(millis)
}

struct Home {
    directory: TempDir,
    postgres: Option<Postgres>,
}

impl Home {
    fn sqlite() -> Self {
        // The directory's name has to survive being part of a URL.
        Self { directory: TempDir::with_prefix("a b%20?#é").unwrap(), postgres: None }
    }

    fn postgres() -> Self {
        Self { postgres: Some(Postgres::start()), ..Self::sqlite() }
    }

    fn path(&self) -> &std::path::Path {
        self.directory.path()
    }

    async fn open(&self) -> Store {
        let url = self.postgres.as_ref().map(Postgres::url);
        Store::open(self.path(), url.as_deref(), Clock::system()).await.unwrap()
    }
}

struct World {
    home: Home,
    store: Store,
    /// Has every scope, in an account to which `address(1)` is linked.
    owner: Caller,
}

fn address(byte: u8) -> Address {
    format!("0x{}", format!("{byte:02x}").repeat(20)).parse().unwrap()
}

impl World {
    async fn on(home: Home) -> Self {
        let store = home.open().await;
        let owner = new_owner(&store, "shop").await;
        Self { home, store, owner }
    }

    async fn second_process(&self) -> Store {
        self.home.open().await
    }

    /// Makes every audit entry fail that holds `text`. A fatal failure, as of a full disk, ends its whole transaction.
    async fn jam(&self, text: &str, is_fatal: bool) {
        let jam = if self.store.is_shared() {
            let failure =
                ["RAISE 'full'", "PERFORM pg_terminate_backend(pg_backend_pid()), pg_sleep(1)"];
            format!(
                "CREATE FUNCTION jam() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {}; END $$;
                 CREATE TRIGGER jam BEFORE INSERT ON audit FOR EACH ROW
                 WHEN (NEW.entry LIKE '%{text}%') EXECUTE FUNCTION jam()",
                failure[usize::from(is_fatal)]
            )
        } else {
            format!(
                "CREATE TRIGGER jam BEFORE INSERT ON audit WHEN NEW.entry LIKE '%{text}%'
                 BEGIN SELECT RAISE({}, 'full'); END",
                ["ABORT", "ROLLBACK"][usize::from(is_fatal)]
            )
        };
        self.store.writer.execute(AssertSqlSafe(jam)).await.unwrap();
    }

    /// Every row of every table that is copied, as text.
    async fn dump(store: &Store) -> Vec<String> {
        use sqlx::{Column, Row};
        let mut dump = vec![];
        for table in crate::copy::TABLES {
            let select = AssertSqlSafe(format!("SELECT * FROM {table}"));
            for row in store.readers.fetch_all(select).await.unwrap() {
                let cells = row.columns().iter().map(|column| {
                    let (text, number) = (row.try_get(column.name()), row.try_get(column.name()));
                    let cell: (Option<String>, Option<i64>) =
                        (text.ok().flatten(), number.ok().flatten());
                    format!("{}={cell:?}", column.name())
                });
                dump.push(format!(
                    "{table} {:?}",
                    cells.collect::<std::collections::BTreeSet<_>>()
                ));
            }
        }
        dump.sort();
        dump
    }
}

async fn new_owner(store: &Store, name: &str) -> Caller {
    let account = store.create_account(name, NOW).await.unwrap().id;
    store.link_wallet(&account, address(1), None, NOW).await.unwrap();
    let issued = store.create_token(&account, Access::unconfined(Scope::ALL).into(), NOW).await;
    store.credentials().authenticate(&issued.unwrap().token, NOW).await.unwrap()
}

#[tokio::test]
async fn the_files_are_private_and_durable() {
    let world = World::on(Home::sqlite()).await;
    let files: Vec<_> = world.home.path().read_dir().unwrap().map(Result::unwrap).collect();
    assert!(files.iter().any(|file| file.file_name() == "lockgate.db-wal"));
    for file in files {
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600, "{file:?}");
    }
    let synchronous = sqlx::query_scalar("PRAGMA synchronous").fetch_one(&world.store.writer);
    assert_eq!(synchronous.await.ok(), Some(2_i64));
}

async fn failures_show_no_url_and_no_path(world: World) {
    let opened =
        Store::open(world.home.path(), Some("mysql://me:hunter2@db/lockgate"), Clock::system())
            .await;
    assert!(!opened.err().unwrap().message.contains("hunter2"));

    world.store.close().await;
    let error = world.store.ready().await.unwrap_err();
    assert_eq!(error.code, Code::StoreUnavailable);
    assert!(!error.message.contains('/'));
}

async fn an_account_name_is_unique_and_printable(world: World) {
    for name in ["shop", "", "acc_1", "a\x1b[2J", &"x".repeat(65)] {
        let refusal = world.store.create_account(name, NOW).await.unwrap_err();
        assert_eq!(refusal.code, Code::InvalidRequest, "{name:?}");
    }
}

on_both_stores!(failures_show_no_url_and_no_path, an_account_name_is_unique_and_printable,);

impl<T> crate::Changed<T> {
    fn made(self) -> T {
        let Self::Made(made) = self else { panic!("it waits for approval") };
        made
    }
}
