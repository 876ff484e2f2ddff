//! The released configuration, keys, database and Builds. Expected values are that release's own answers.

use std::os::unix::fs::PermissionsExt;

use super::{released, released_json};
use crate::{
    harness::{solana::Surfpool, *},
    operations::doctor::Report,
};

/// Objects may have gained fields, and nothing else may differ.
#[track_caller]
fn assert_holds(now: &Value, then: &Value, at: &str) {
    match (now, then) {
        (Value::Object(now), Value::Object(then)) => {
            for (key, then) in then {
                let Some(now) = now.get(key) else { panic!("{at}/{key} is gone") };
                assert_holds(now, then, &format!("{at}/{key}"));
            }
        }
        (Value::Array(now), Value::Array(then)) if now.len() == then.len() => {
            for (index, (now, then)) in now.iter().zip(then).enumerate() {
                assert_holds(now, then, &format!("{at}/{index}"));
            }
        }
        _ => assert_eq!(now, then, "{at}"),
    }
}

#[test]
fn a_released_installation_opens_whole_and_goes_on() {
    goes_on_after(|_| {});
}

#[test]
fn a_released_installation_moves_whole_to_postgresql_and_goes_on() {
    let postgres = lockgate_test_postgres::Postgres::start();
    goes_on_after(|home| {
        let config = home.path().join("lockgate.toml");
        let released = std::fs::read_to_string(&config).unwrap();
        std::fs::write(config, released.replace("sqlite:lockgate.db", &postgres.url())).unwrap();
        assert_eq!(home.json("store move")["actions"], 10);
        std::fs::remove_file(home.data_dir().join("lockgate.db")).unwrap();
    });
}

fn configure_as_format_2(home: &mut Home, database: String) {
    std::fs::copy(released("2/lockgate.toml"), home.path().join("lockgate.toml")).unwrap();
    let secret = format!("whsec_{}", "A".repeat(44));
    home.environment.extend([("DATABASE", database), ("WEBHOOK_SECRET", secret)]);
}

#[test]
fn a_sqlite_store_of_format_2_opens_whole_and_goes_on() {
    goes_on_after(|home| {
        configure_as_format_2(home, "sqlite:lockgate.db".into());
        std::fs::copy(released("2/lockgate.db"), home.data_dir().join("lockgate.db")).unwrap();
    });
}

#[test]
fn a_postgresql_store_of_format_2_opens_whole_and_goes_on() {
    let postgres = lockgate_test_postgres::Postgres::start();
    postgres.query(&format!("\\i '{}'", released("2/postgres.sql").display()));
    goes_on_after(|home| {
        configure_as_format_2(home, postgres.url());
        std::fs::remove_dir_all(home.data_dir()).unwrap();
    });
}

#[test]
fn a_backup_of_format_2_is_restored() {
    let (home, then) = (Home::configured(""), released_json("answers.json"));
    std::fs::copy(released("2/store.backup"), home.path().join("backup")).unwrap();
    let restored = home.json("store restore backup");
    assert_eq!(restored["actions"], 10);
    // The first is `submitted`.
    assert_eq!(restored["stoppedActions"].items()[1..], [then["pending"]["id"].clone()]);
}

fn assert_is_left_unread(home: &Home) {
    Report::of(home).assert_has("warning", "database", "an earlier release");
    let refused = home.run("store backup backup");
    assert!(refused.code == Some(1) && refused.stderr.contains("earlier release"), "{refused:?}");
    assert!(!home.path().join("backup").exists());
}

#[test]
fn doctor_and_backup_leave_an_earlier_database_as_it_is() {
    let node = Anvil::start();
    let home = released_installation(&node.url, &node.url);
    assert_is_left_unread(&home);
    let left = std::fs::read(home.data_dir().join("lockgate.db")).unwrap();
    assert!(left == std::fs::read(released("data/lockgate.db")).unwrap());
    assert!(!home.data_dir().join("lockgate.db-wal").exists());

    home.json("account list");
    assert_eq!(home.json("store backup backup")["actions"], 10);
}

#[test]
fn doctor_and_backup_apply_no_migration_to_postgresql() {
    let home = Home::configured("");
    let postgres = home.on_postgres();
    home.json("account list");
    // No release has an earlier PostgreSQL schema, so this stands in for one.
    postgres.query("DELETE FROM _sqlx_migrations WHERE version > 1");
    assert_is_left_unread(&home);
}

fn released_installation(evm_rpc: &str, svm_rpc: &str) -> Home {
    let mut home = Home::empty();
    home.environment = vec![("EVM_RPC", evm_rpc.into()), ("SVM_RPC", svm_rpc.into())];
    std::fs::create_dir(home.data_dir()).unwrap();
    for name in ["lockgate.toml", "data/attestation-keys.json", "data/lockgate.db"] {
        let copy = home.path().join(name);
        std::fs::copy(released(name), &copy).unwrap();
        std::fs::set_permissions(copy, PermissionsExt::from_mode(0o600)).unwrap();
    }
    home
}

/// Each released Action that moved coin has lines that add up to what its outcome says, on either family.
fn assert_spending_covers(owner: &Api) {
    let (spending, mut covered) = (owner.get("/v1/spending?token=native").ok(), 0);
    for action in owner.actions().iter().filter(|action| action["state"] == "completed") {
        let moved = &action["outcome"]["actual"]["balanceChanges"][0];
        let lines = spending["lines"].items().iter().filter(|line| line["action"] == action["id"]);
        if moved["asset"] == "native" {
            let sum = |of: fn(&Value) -> &Value| -> U256 {
                lines.clone().map(|line| of(line).amount()).sum()
            };
            let fees = action["outcome"]["legs"].items().iter().map(|leg| leg["fee"].amount());
            assert_eq!(sum(|line| &line["amount"]), moved["amount"].amount(), "{spending:#}");
            assert_eq!(sum(|line| &line["fee"]["amount"]), fees.sum::<U256>());
            covered += 1;
        }
    }
    assert!(covered >= 2, "{spending:#}");
}

fn goes_on_after(upgrade: impl FnOnce(&mut Home)) {
    let (node, cluster) = (Anvil::start(), Surfpool::start());
    let mut home = released_installation(&node.url, &cluster.url);
    upgrade(&mut home);
    let (then, builds) = (released_json("answers.json"), released_json("builds.json"));
    let server = home.serve();
    let api = |family, token: &str| server.api(family, then["tokens"][token].text());
    let owner = api("evm", "owner");

    // It was pending when the release was stopped.
    owner.wait_for(&then["pending"], "expired");
    for answer in then["answers"].items() {
        let path = answer["path"].text();
        let mut now = api("evm", answer["token"].text()).get(path).ok();
        if let Some(Value::Array(entries)) = now.get_mut("entries") {
            assert_eq!(entries.pop().unwrap()["action"], then["pending"]["id"]);
        }
        assert_holds(&now, &answer["body"], path);
    }
    assert_spending_covers(&owner);
    for run in then["commands"].items() {
        let command = run["command"].text();
        assert_holds(&server.home.json(command), &run["output"], command);
    }
    let export = server.home.run("audit export --account shop").ok();
    std::fs::write(server.home.path().join("log"), export).unwrap();
    assert_eq!(server.home.json("audit verify log")["signedLate"], true);
    api("evm", "revoked").get("/v1/actions").refused("unauthorized");

    // A key that has been rotated since signed these.
    for family in ["evm", "svm"] {
        let action = api(family, "owner").commit_one(&builds["committed"][family]);
        assert_eq!(action["state"], "completed");
    }
    owner.commit(&builds["uncommitted"]).refused("build_expired");

    let payment = Call::payment(
        "0x00000000000000000000000000000000000bee01".parse().unwrap(),
        U256::from(1_000),
    );
    let build = owner.build(&batch(std::slice::from_ref(&payment)).with("/wallet", OPERATOR)).ok();
    let used_key = builds["committed"]["evm"]["digest"].text();
    owner.commit_with_key(used_key, &build).refused("idempotency_conflict");
    // Under the released grant.
    owner.wait_for(&owner.commit_one(&build), "completed");
    assert_eq!(node.balance(payment.to), payment.value);
}
