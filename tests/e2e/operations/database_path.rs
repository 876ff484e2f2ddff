//! What lies between the server and PostgreSQL: TLS, and a pooler.

use lockgate_test_postgres::{PASSWORD, Postgres};

use super::{doctor::Report, *};

#[test]
fn a_database_on_another_host_must_prove_its_name_unless_the_operator_says_otherwise() {
    let (postgres, authority, stranger) =
        (Postgres::start(), Authority::found(), Authority::found());
    // The name is another host's, and the connection stays on loopback.
    let url = |host: &str, more: &str| {
        format!(
            "database = '{}?hostaddr=127.0.0.1{more}'",
            postgres.url().replace("127.0.0.1", host)
        )
    };
    let trusting = |authority: &Authority| format!("&sslrootcert={}", authority.root().display());
    let assert_refused = |settings: String, cause: &str| {
        let home = Home::configured(&settings);
        let refusal = home.run("account list").failed();
        assert!(refusal.contains(cause) && refusal.contains("`sslrootcert`"), "{refusal}");
        assert!(!refusal.contains(PASSWORD));
        Report::of(&home).assert_has("fault", "database", cause);
    };

    assert_refused(url("db.test", ""), "does not support TLS");
    postgres.offer_tls(&authority.issue("DNS:db.test"));
    assert_refused(url("db.test", ""), "UnknownIssuer");
    assert_refused(url("db.test", &trusting(&stranger)), "invalid peer certificate");
    assert_refused(url("other.test", &trusting(&authority)), "not valid for name");

    let evm = Evm::serve(&url("db.test", &trusting(&authority)));
    evm.complete(&evm.commit(&[payment(1)]));
    let encrypted = "SELECT DISTINCT ssl FROM pg_stat_ssl WHERE pid <> pg_backend_pid()";
    assert_eq!(postgres.query(encrypted), "t");
    assert!(!Report::of(&evm.server.home).subjects("warning").contains(&"database"));

    let unverified = Home::configured(&url("other.test", "&sslmode=require"));
    Report::of(&unverified).assert_has("warning", "database", "pass for it");
}

#[test]
fn behind_pgbouncer_it_pays_or_doctor_says_what_to_set() {
    let postgres = Postgres::start();
    let ignoring = "ignore_startup_parameters = extra_float_digits";
    for (settings, advice) in [
        ("", ignoring),
        (&format!("{ignoring}\npool_mode = transaction"), "pool_mode = session"),
        (&format!("{ignoring}\npool_mode = statement"), "pool_mode = session"),
        (&format!("{ignoring}\ndefault_pool_size = 1"), "default_pool_size"),
    ] {
        let pooler = postgres.behind_pooler(settings);
        let home = Home::configured(&format!("database = '{}'", pooler.url));
        Report::of(&home).assert_has("fault", "database", advice);
        assert!(home.run("account create app").failed().contains(advice));
    }

    let pooler = postgres.behind_pooler(&format!("{ignoring}\npool_mode = session"));
    let mut evm = Evm::serve(&format!("database = '{}'", pooler.url));
    let action = evm.commit(&[payment(1)]);
    evm.restart();
    evm.complete(&action);
    Report::of(&evm.server.home).assert_has("ok", "database", "PostgreSQL");
}
