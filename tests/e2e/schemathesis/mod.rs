//! Schemathesis on our OpenAPI document. `tests/schemathesis/hooks.py` mixes real requests into what it generates.

mod examples;

use lockgate_test_postgres::Postgres;

use crate::agent::script::{Script, say};
use crate::harness::{solana::*, *};

/// Examples that are older than a Build's life would only be told that they have expired.
const ROUND_SECONDS: u64 = 120;

#[test]
fn on_sqlite_no_answer_is_a_5xx_or_outside_the_document() {
    run("");
}

#[test]
fn on_postgresql_no_answer_is_a_5xx_or_outside_the_document() {
    let database = Postgres::start();
    run(&format!("database = {:?}", database.url()));
}

/// `settings` are top-level ones.
fn run(settings: &str) {
    let (node, cluster, model) = (Anvil::start(), Surfpool::start(), Script::start());
    let mut home = Home::configured(&format!(
        "{settings}\n{}confirmations = 1\n{}{}[model]\nurl = {:?}\nname = \"scripted\"\napi_key = \"${{KEY}}\"",
        evm_chain(node.chain_id, &[&node.url]),
        svm_cluster(&cluster.url),
        plugin_table("wrapper"),
        model.url,
    ));
    home.environment.push(("KEY", API_KEY.to_owned()));
    model.play(vec![say("Hello"); 100_000]);
    let server = home.serve();
    let round = |number: u64, options: &str| {
        let given = examples::prepare(&server, &node, &cluster, &format!("round{number}"));
        judge(&schemathesis(&server, &given, options));
    };
    match std::env::var("LOCKGATE_SCHEMATHESIS_ROUNDS") {
        Ok(rounds) => (0..rounds.parse().unwrap()).for_each(|number| {
            round(number, &format!("--max-time {ROUND_SECONDS} --seed {}", rand::random::<u32>()));
        }),
        Err(_) => round(0, "--phases fuzzing --max-examples 8 --seed 1"),
    }
    assert!(!server.output().contains("panicked"));
}

/// Returns how often each operation answered with each status.
fn schemathesis(server: &Server, given: &Value, options: &str) -> Value {
    let (ours, folder) = (repository().join("tests/schemathesis"), server.home.path());
    std::fs::write(folder.join("examples.json"), given.to_string()).unwrap();
    let url = server.ready["url"].text();
    let mut command = python_tool("st");
    command.current_dir(folder).env("SCHEMATHESIS_HOOKS", ours.join("hooks.py"));
    command.arg("--config-file").arg(ours.join("schemathesis.toml"));
    command.args(["run", &format!("{url}/openapi.json"), "--url", url]).args(options.split(' '));
    command.args(["--header", &format!("Authorization: Bearer {}", given["token"].text())]);
    let ended = command.output().unwrap();
    println!(
        "{}{}",
        String::from_utf8_lossy(&ended.stdout),
        String::from_utf8_lossy(&ended.stderr)
    );
    assert!(ended.status.success(), "Schemathesis found something");
    serde_json::from_slice(&std::fs::read(folder.join("statuses.json")).unwrap()).unwrap()
}

/// A run that was turned away at the door would find nothing too.
fn judge(statuses: &Value) {
    let count = |operation: &str, class: &str| -> u64 {
        let counts = &statuses[operation];
        let of_class = counts.keys().into_iter().filter(|status| status.starts_with(class));
        of_class.map(|status| counts[status].integer()).sum()
    };
    let operations = statuses.keys();
    let total = |class| operations.iter().map(|operation| count(operation, class)).sum::<u64>();
    // This server lists no delegate to upgrade to.
    let servable = operations.iter().filter(|operation| **operation != "upgrade_wallet");
    let never = Vec::from_iter(servable.filter(|operation| count(operation, "2") == 0));
    println!("{} of {} answers were 2xx. Never served: {never:?}", total("2"), total(""));
    assert!(operations.len() > 55 && never.len() <= 6, "{statuses}");
    assert!(total("2") * 8 > total(""), "{statuses}");
    for operation in ["stage", "simulate", "build", "commit"] {
        assert!(count(operation, "2") > 0, "{operation}: {}", statuses[operation]);
    }
}
