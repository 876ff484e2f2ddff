//! A store of format 2 with Actions in every flow, which `tests/released` holds as they were stored.

use lockgate_core::{action::upgraded, policy::Authority};
use serde_json::Value;

use super::*;
use crate::{ActionFilter, PageRequest, migrations};

const STORED: &str = include_str!("../../../../tests/released/2/records.jsonl");

/// Puts the records in as format 2 had them, and returns them. More than one transaction takes.
async fn fill(World { store, owner, .. }: &World) -> Vec<Value> {
    let (mut transaction, mut records) = (store.begin(Lock::Global).await.unwrap(), vec![]);
    for (number, line) in STORED.lines().cycle().take(300).enumerate() {
        let mut old: Value = serde_json::from_str(line).unwrap();
        let (id, wallet) = (format!("act_{number}"), format!("0x{number:040x}"));
        let state = old["action"]["state"].as_str().unwrap().to_owned();
        (old["action"]["id"], old["action"]["wallet"]) = (id.clone().into(), wallet.clone().into());
        let record = old.to_string().replace('\'', "''");
        let (account, token) = (&owner.account, old["token"].as_str().unwrap());
        let insert = format!(
            "INSERT INTO commits VALUES ('{id}', '{account}', '{token}', '', 0);
             INSERT INTO actions (id, account, wallet, app, digest, position, state, changed_at, version, record)
             VALUES ('{id}', '{account}', '{wallet}', 'default', '{id}', 0, '{state}', 0, 1, '{record}');
             INSERT INTO prompts VALUES ('{id}', 'leg_1', 1, '', 0, '')"
        );
        transaction.execute(AssertSqlSafe(insert)).await.unwrap();
        if old["action"]["held"].is_object() {
            let queue =
                format!("INSERT INTO send_queue VALUES ('{id}', 'sending', {number}, 0, 0, 0)");
            transaction.execute(AssertSqlSafe(queue)).await.unwrap();
        }
        records.push(old);
    }
    transaction.commit().await.unwrap();
    records
}

async fn processes_that_open_at_once_rewrite_every_action_and_pass_over_a_damaged_one(
    world: World,
) {
    let records = fill(&world).await;
    world.store.writer.execute("UPDATE actions SET record = '[' WHERE id = 'act_0'").await.unwrap();
    let (store, _) = tokio::join!(world.second_process(), world.second_process());

    let mut held = 0;
    for old in &records[1..] {
        let id = old["action"]["id"].as_str().unwrap();
        let record = store.action(&world.owner, id).await.unwrap().unwrap().record;
        assert_eq!(
            record,
            upgraded(old.clone(), old["token"].as_str().unwrap(), &["leg_1".into()]).unwrap()
        );
        held += i64::from(
            record.state().is_open() && matches!(record.authority(), Authority::Held { .. }),
        );
    }
    let count = async |lane: &str| {
        let count =
            sqlx::query_scalar::<_, i64>("SELECT COUNT(*) FROM send_queue WHERE lane LIKE $1");
        count.bind(lane).fetch_one(&store.readers).await.unwrap()
    };
    assert!(held > 0);
    assert_eq!((count("held %").await, count("sending").await), (held, 0));
    store
        .actions(&world.owner, ActionFilter::default(), PageRequest::new(None, None).unwrap())
        .await
        .unwrap();
}

async fn an_earlier_release_refuses_the_result_whether_it_starts_or_still_runs(world: World) {
    let of_format_2 =
        if world.store.is_shared() { &migrations::POSTGRES[..2] } else { &migrations::SQLITE[..5] };
    let refusal = migrations::migrator(of_format_2).run(&world.store.writer).await.unwrap_err();
    assert!(matches!(refusal, sqlx::migrate::MigrateError::VersionMissing(_)), "{refusal}");
    assert!(world.store.readers.execute("UPDATE actions SET document = ''").await.is_err());
}

on_both_stores!(
    processes_that_open_at_once_rewrite_every_action_and_pass_over_a_damaged_one,
    an_earlier_release_refuses_the_result_whether_it_starts_or_still_runs,
);
