//! A change to the audit log shows, whether it was made to an export or to the database.

use lockgate_test_postgres::Postgres;

use crate::harness::*;

const EXPORT: &str = "audit export --account app";

fn toggle(home: &Home, times: usize) {
    for mode in ["denied", "manual"].iter().cycle().take(times) {
        home.json(&format!("wallet link --account app {OPERATOR} --mode {mode}"));
    }
}

fn save(home: &Home, name: &str, content: impl AsRef<[u8]>) {
    std::fs::write(home.path().join(name), content).unwrap();
}

/// As an auditor does: with the public keys, and with no configuration or database.
fn verify(keys: &Value, export: impl AsRef<[u8]>, earlier: Option<&str>) -> Finished {
    let desk = Home::empty();
    save(&desk, "keys.json", keys.to_string());
    save(&desk, "log", export);
    save(&desk, "earlier", earlier.unwrap_or_default());
    desk.run(&format!(
        "audit verify log --jwks keys.json {}",
        earlier.map_or("", |_| "--earlier earlier")
    ))
}

#[track_caller]
fn assert_fails(verified: Finished, cause: &str) {
    let complaint = verified.failed();
    assert!(complaint.contains(cause), "no `{cause}` in: {complaint}");
}

#[test]
fn an_export_verifies_offline_and_in_javascript_and_no_changed_one_does() {
    let evm = Evm::serve("");
    let home = &evm.server.home;
    home.open_account("other", &OPERATOR.to_string());
    evm.complete(&evm.commit(&[payment(1)]));
    let owner = home.json("token create --account app --scope wallet:admin");
    let request =
        evm.api.with_token(owner["token"].text()).request(Method::GET, "/v1/audit/export");
    let export = RUNTIME.block_on(async { request.send().await?.text().await }).unwrap();
    let keys = Reply::of(evm.api.anonymous(Method::GET, "/.well-known/jwks.json")).ok();
    assert_eq!((&keys, &export), (&home.json("key export"), &home.run(EXPORT).ok()));
    let lines = Vec::from_iter(export.lines());

    let said = verify(&keys, &export, None).ok();
    assert!(
        said.starts_with(&format!("Verified {} entries", lines.len())) && !said.contains("older"),
        "{said}"
    );
    let entries =
        Value::from_iter(lines.iter().map(|line| serde_json::from_str::<Value>(line).unwrap()));
    let input = json!({ "entries": entries, "jwks": keys }).to_string();
    let head: Value = serde_json::from_slice(&run_script("verify-audit.js", &[], &input)).unwrap();
    assert_eq!(head["account"], owner["account"]);
    let from_powershell = format!("\u{feff}{}\r\n", export.replace('\n', "\r\n"));
    verify(&keys, Vec::from_iter(from_powershell.encode_utf16().flat_map(u16::to_le_bytes)), None)
        .ok();

    let without = |line: usize| [&lines[..line], &lines[line + 1..]].concat().join("\n");
    for (changed, cause) in [
        (export.replace("\"completed\"", "\"failed\""), "it was changed"),
        (export.replacen("{", "{\"actor\":\"x\",", 1), "line 1"),
        (without(0), "first entries are missing"),
        (without(2), "line 3: it does not follow"),
        (without(lines.len() - 1), "cut off"),
        (String::new(), "no entries"),
    ] {
        assert_fails(verify(&keys, changed, None), cause);
    }
    assert_fails(
        verify(&Home::configured("").json("key export"), &export, None),
        "is none of these",
    );
}

#[test]
fn a_log_verifies_through_rotation_retirement_a_move_and_a_restore() {
    let (postgres, home) = (Postgres::start(), Home::configured(""));
    home.open_account("app", &OPERATOR.to_string());
    let first = home.run(EXPORT).ok();
    let assert_goes_on = || {
        let keys = home.json("key export");
        assert!(!verify(&keys, home.run(EXPORT).ok(), Some(&first)).ok().contains("older"));
        toggle(&home, 2);
        verify(&keys, home.run(&format!("{EXPORT} --after 2")).ok(), Some(&first)).ok();
    };

    let old = home.json("key rotate")[1]["kid"].take();
    home.json(&format!("key retire {}", old.text()));
    assert!(
        verify(&home.json("key export"), home.run(EXPORT).ok(), None).ok().contains(old.text())
    );
    let on_a_quiet_day = |after| {
        let export = home.run(&format!("{EXPORT} --after {after}")).ok();
        verify(&home.json("key export"), export, Some(&first))
    };
    on_a_quiet_day(1).ok();
    assert_fails(on_a_quiet_day(2), "it has no entries");
    assert_goes_on();

    let (file, mislaid) =
        (home.data_dir().join("attestation-keys.json"), home.path().join("mislaid"));
    std::fs::rename(&file, &mislaid).unwrap();
    toggle(&home, 2);
    assert_fails(home.run(EXPORT), "attestation keys");
    std::fs::rename(mislaid, file).unwrap();
    assert_goes_on();
    home.configure(&format!("database = '{}'", postgres.url()));
    home.json("store move");
    assert_goes_on();
    home.json("store backup backup");
    toggle(&home, 2);
    let before_the_restore = home.run(EXPORT).ok();
    home.configure("database = 'sqlite:restored.db'");
    home.json("store restore backup");
    assert_goes_on();

    save(&home, "log", home.run(EXPORT).ok());
    assert_eq!(home.json("audit verify log")["signedLate"], false);
    let put_back =
        verify(&home.json("key export"), home.run(EXPORT).ok(), Some(&before_the_restore));
    assert_fails(put_back, "rewritten or put back");
}

#[test]
fn whoever_drops_the_triggers_and_rewrites_the_database_is_found_out() {
    let postgres = Postgres::start();
    for (database, (change, cause)) in [
        ("UPDATE audit SET entry = replace(entry, 'denied', 'auto')", "it was changed"),
        ("DELETE FROM audit WHERE sequence = 3", "does not follow"),
        ("DELETE FROM audit WHERE sequence = 4", "does not follow"),
        (
            "DELETE FROM audit WHERE sequence = 4; DELETE FROM audit_links WHERE sequence = 4",
            "does not follow",
        ),
        ("UPDATE audit SET entry = 'x' WHERE sequence = 3", "it was changed"),
        ("UPDATE audit_heads SET signed = signed || 'A'", "signature broken"),
        ("DELETE FROM audit_heads", "signature broken"),
        // The log is then signed from its start, which only an earlier export or the date can show.
        (
            "DELETE FROM audit WHERE sequence = 3; TRUNCATE audit_heads, audit_links",
            "rewritten or put back",
        ),
    ]
    .into_iter()
    .enumerate()
    {
        postgres.query(&format!("CREATE DATABASE d{database}"));
        let url = postgres.url_of(&format!("d{database}"));
        let home = Home::configured(&format!("database = '{url}'"));
        home.open_account("app", &OPERATOR.to_string());
        toggle(&home, 2);
        let earlier = change.contains("TRUNCATE").then(|| home.run(EXPORT).ok());
        let sql = format!("DROP TRIGGER audit_is_append_only ON audit; {change}");
        Process::spawn(std::process::Command::new("psql").args([&url, "-Xc", &sql])).finish().ok();

        // Signing what comes later must not make it good.
        toggle(&home, 1);

        assert_fails(
            verify(&home.json("key export"), home.run(EXPORT).ok(), earlier.as_deref()),
            cause,
        );
    }
}

#[test]
fn replicas_sign_one_chain_by_themselves_while_commits_race() {
    let postgres = Postgres::start();
    let evm = Evm::serve(&format!("database = '{}'", postgres.url()));
    let others = evm.server.home.replicas();
    let apis = [evm.api.clone(), evm.api.at(&others[0]), evm.api.at(&others[1])];
    at_once(3, |at| {
        (0..40).for_each(|wei| {
            drop(apis[at].commit_one(&apis[at].build(&batch(&[payment(wei + 1)])).ok()))
        })
    });

    let unsigned = "SELECT (SELECT MAX(sequence) FROM audit) - sequence FROM audit_heads";
    eventually("the log to be signed", || (postgres.query(unsigned) == "0").then_some(()));
    let home = &evm.server.home;
    assert!(
        verify(&home.json("key export"), home.run(EXPORT).ok(), None)
            .ok()
            .starts_with("Verified 122 ")
    );
}
