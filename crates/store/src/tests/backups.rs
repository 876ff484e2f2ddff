use std::collections::BTreeSet;

use lockgate_core::{action::ActionState, names::Contact};

use super::{
    actions::{authorised, ids, record},
    policy::{challenge, terms},
    *,
};
use crate::{Prompt, Source, StoredAction, copy::TABLES};

impl World {
    /// Returns the Actions that it leaves open.
    async fn fill(&self) -> Vec<StoredAction> {
        let Self { store, owner, .. } = self;
        let access = || Access::unconfined([Scope::TokensIssue]);
        store.credentials().issue_token(owner, (None, access()), NOW + 9, NOW).await.unwrap();
        store.create_grant(owner, address(1), terms(NOW + 99), None, NOW).await.unwrap();
        store.create_challenge(&owner.account, &challenge(&owner.account), NOW).await.unwrap();
        store.create_sign_in_link(&owner.account, NOW).await.unwrap();
        store.workspaces().save_workspace(owner, "session", 0, &"staged", NOW).await.unwrap();
        // More than one statement takes.
        let builds: Vec<_> = (0..150).map(|_| authorised(owner)).collect();
        let commits = builds.iter().map(|build| record(store, build, &build.build().digest));
        futures::future::try_join_all(commits).await.unwrap();
        let mut open = vec![];
        for build in &builds {
            open.extend(store.actions_of(owner, &build.build().digest).await.unwrap());
        }
        self.complete(&open.split_off(298), NOW).await;
        let prompt = Prompt { leg: "leg_1".into(), attempt: 1, pin: "7".into(), asked_at: NOW };
        store.record_prompt(owner, &open[0].record, &prompt).await.unwrap();
        self.end(&open.pop().unwrap(), ("completed", Some(7)), NOW).await;
        let contact = Contact { name: "Müller".parse().unwrap(), address: address(2) };
        store.put_contact(owner.into(), &contact, NOW).await.unwrap();
        self.converse("chat", &open[0]).await;
        open
    }
}

#[tokio::test]
async fn both_kinds_have_the_same_columns_and_every_table_is_copied() {
    let mut schemas = vec![];
    for (home, select) in [
        (
            Home::sqlite(),
            "SELECT t.name, c.name FROM sqlite_schema AS t, pragma_table_info(t.name) AS c
                          WHERE t.type = 'table' AND t.name <> 'sqlite_sequence'",
        ),
        (
            Home::postgres(),
            "SELECT table_name::text, column_name::text FROM information_schema.columns
                            NATURAL JOIN information_schema.tables WHERE table_schema = 'public' AND table_type = 'BASE TABLE'",
        ),
    ] {
        let columns = sqlx::query_as::<_, (String, String)>(select);
        schemas.push(BTreeSet::from_iter(
            columns.fetch_all(&home.open().await.readers).await.unwrap(),
        ));
    }
    assert_eq!(schemas[0], schemas[1]);
    let tables: BTreeSet<_> = schemas[0].iter().map(|(table, _)| table.as_str()).collect();
    let left: Vec<_> = tables.into_iter().filter(|table| !TABLES.contains(table)).collect();
    assert_eq!(left, ["_sqlx_migrations", "access_version", "facts", "probes", "signers"]);
}

#[tokio::test]
async fn a_move_copies_every_row_and_leaves_one_store_to_run_on() {
    let old = World::on(Home::sqlite()).await;
    let open = old.fill().await;
    let before = World::dump(&old.store).await;
    let home = Home::postgres();
    let new = World { store: home.open().await, home, owner: old.owner.clone() };
    let source = Source::sqlite(&old.home.path().join("lockgate.db")).await.unwrap();

    let copied = new.store.move_in(&source).await.unwrap();
    assert_eq!(World::dump(&new.store).await, before);
    assert_eq!((copied.accounts, copied.actions, copied.rows), (1, 300, before.len() as u64));
    // New rows take numbers after the copied ones.
    new.complete(&[open[..2].to_vec(), new.commit().await].concat(), NOW).await;

    let late = record(&old.store, &authorised(&old.owner), "late").await;
    assert_eq!(late.unwrap_err().code, Code::StoreUnavailable);
    assert!(old.store.ready().await.is_err());
    let refusal = Store::open(old.home.path(), None, Clock::system()).await.err().unwrap();
    assert!(refusal.message.contains("moved to PostgreSQL"), "{refusal}");
    let empty = Home::sqlite();
    assert!(
        empty.open().await.move_in(&source).await.unwrap_err().message.contains("moved before")
    );
}

async fn a_backup_holds_every_row_and_its_restore_can_pay_nothing_again(world: World) {
    let open = world.fill().await;
    let file = world.home.path().join("backup.db");
    world.store.back_up(&file, keys()).await.unwrap();
    assert!(world.store.back_up(&file, keys()).await.unwrap_err().message.contains("exists"));
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let backup = Source::backup(&file, world.home.path()).await.unwrap();
    let copy = backup.store.readers.connect_options().database_url.to_file_path().unwrap();
    assert_eq!(copy.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(World::dump(&backup.store).await, World::dump(&world.store).await);
    assert_eq!(backup.attestation_keys().await.unwrap().as_deref(), Some("keys"));
    let refusal = world.store.restore(&backup, NOW).await.unwrap_err();
    assert!(refusal.message.contains("accounts already"), "{refusal}");

    let forgotten = authorised(&world.owner);
    record(&world.store, &forgotten, "forgotten").await.unwrap();
    let home = if world.store.is_shared() { Home::sqlite() } else { Home::postgres() };
    // This one stands for a server that was running all along.
    let (store, owner) = (home.open().await, &world.owner);
    let (_, precautions) = home.open().await.restore(&backup, NOW).await.unwrap();

    assert_eq!(BTreeSet::from_iter(precautions.stopped_actions), BTreeSet::from_iter(ids(&open)));
    for id in ids(&open[..4]) {
        let action = store.action(owner, &id).await.unwrap().unwrap().record.action();
        assert_eq!(action.state, ActionState::Failed);
        assert_eq!(
            action.outcome.as_ref().unwrap().funds,
            Some(lockgate_core::action::Funds::Unknown)
        );
        assert!(action.outcome.unwrap().reason.unwrap().contains("may have been sent"));
    }
    assert_eq!((precautions.revoked_grants.len(), precautions.interrupted_turns), (1, 1));
    assert_eq!(store.grants(&owner.account, address(1), NOW).await, Ok(vec![]));
    assert_eq!(
        store.workspaces().workspace(&owner.account, "session").await,
        Ok((String::new(), 0))
    );
    assert_eq!(
        record(&store, &forgotten, "forgotten").await.unwrap_err().code,
        Code::IdempotencyConflict
    );
}

#[tokio::test]
async fn only_a_whole_backup_is_restored_and_no_server_runs_on_one() {
    let World { home, store, .. } = World::on(Home::sqlite()).await;
    let file = home.path().join("backup.db");
    store.back_up(&file, keys()).await.unwrap();
    let whole = std::fs::read(&file).unwrap();
    let mut scribbled = whole.clone();
    scribbled[4096 * 3..4096 * 4].fill(0xff);
    for bytes in [&whole[..whole.len() / 2], &scribbled, b"", b"not a database"] {
        let broken = home.path().join("broken.db");
        std::fs::write(&broken, bytes).unwrap();
        let refusal = Source::backup(&broken, home.path()).await.err().unwrap();
        assert_eq!(refusal.code, Code::InvalidRequest, "{refusal}");
    }
    let refusal =
        Store::open(home.path(), Some("sqlite:backup.db"), Clock::system()).await.err().unwrap();
    assert!(refusal.message.contains("is a backup"), "{refusal}");
}

on_both_stores!(a_backup_holds_every_row_and_its_restore_can_pay_nothing_again);

async fn keys() -> lockgate_core::Result<String> {
    Ok("keys".into())
}
