//! What an operator is told about PostgreSQL.

use lockgate_test_postgres::Postgres;

use super::{
    doctor::Report,
    metrics::{LISTEN, Scrape},
    *,
};

#[test]
fn an_unsafe_setting_and_an_outage_show_without_the_password() {
    let postgres = Postgres::start();
    let password = url::Url::parse(&postgres.url()).unwrap().password().unwrap().to_owned();
    let evm = Evm::serve(&format!("{LISTEN}\ndatabase = {:?}", postgres.url()));
    Report::of(&evm.server.home).assert_has("ok", "database", "PostgreSQL");
    postgres.query("ALTER SYSTEM SET fsync = off");
    postgres.query("SELECT pg_reload_conf()");
    Report::of(&evm.server.home).assert_has("fault", "database", "power cut");

    postgres.crash();
    let ask = || Some(evm.api.get("/ready?only=store")).filter(|reply| reply.status != 200);
    let error = eventually("an outage", ask).refused("store_unavailable");
    assert_eq!(error["details"]["failing"], json!(["store"]));
    let is_counted = |scrape: &Scrape| scrape.sum("store_errors_total", &[]) > 0.0;
    let scrape = eventually("an error", || Some(Scrape::of(&evm)).filter(is_counted));
    assert_eq!(scrape.sum("ready", &[("part", "store")]), 0.0);
    assert!(scrape.sum("follower_lag_seconds", &[]).is_nan());
    let examined = evm.server.home.run("doctor");
    assert!(examined.stdout.contains("FAULT    database: "), "{examined:?}");
    assert!(!mentions(&json!([examined.stdout, error, evm.server.output()]), password));

    postgres.resume();
    eventually("the store", || (evm.api.get("/ready").status == 200).then_some(()));
}
