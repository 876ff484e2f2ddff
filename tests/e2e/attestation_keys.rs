//! Where the attestation keys' secrets are, and who cannot get at them.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use lockgate_core::attest::AttestationKey;
use lockgate_test_postgres::Postgres;

use crate::{harness::*, operations::doctor::Report};

const STORED: &str = "SELECT value FROM facts WHERE name = 'attestation_keys'";
const SECRET: &str = "a secret of more than thirty-two characters";

/// Whether any 32 bytes that `text` spells, in hex or in base64, are the seed of a published key.
fn gives_a_key_away(text: &[u8], home: &Home) -> bool {
    let (text, published) = (String::from_utf8_lossy(text), home.json("key export"));
    let words =
        text.split(|letter: char| !letter.is_ascii_alphanumeric() && !"-_".contains(letter));
    let decoded =
        words.flat_map(|word| [alloy_primitives::hex::decode(word).ok(), BASE64.decode(word).ok()]);
    decoded.flatten().filter(|bytes| bytes.len() < 256).any(|bytes| {
        let mut keys = bytes.array_windows().map(AttestationKey::from_seed);
        keys.any(|key| mentions(&published, key.public().id()))
    })
}

fn backup(home: &Home) -> Vec<u8> {
    let file = home.path().join("backup");
    home.json("store backup backup");
    let bytes = std::fs::read(&file).unwrap();
    std::fs::remove_file(file).unwrap();
    let start = bytes.windows(16).position(|name| name == b"attestation_keys").unwrap();
    bytes[start..start + 1000.min(bytes.len() - start)].to_vec()
}

fn assert_stays_secret(home: &Home, postgres: &Postgres) {
    assert!(!gives_a_key_away(postgres.query(STORED).as_bytes(), home));
    assert!(!gives_a_key_away(&backup(home), home));
}

#[test]
fn a_backup_of_sqlite_holds_no_secret_of_its_keys() {
    let evm = Evm::serve("");
    let home = &evm.server.home;
    assert!(gives_a_key_away(
        &std::fs::read(home.data_dir().join("attestation-keys.json")).unwrap(),
        home
    ));
    assert!(!gives_a_key_away(&backup(home), home));
}

#[test]
fn on_postgresql_each_machine_keeps_its_own_key_and_takes_the_others_builds() {
    let postgres = Postgres::start();
    let mut evm = Evm::serve(&format!("database = '{}'", postgres.url()));
    let others = evm.server.home.replicas();
    let build_at = |server: &Server| evm.api.at(server).build(&batch(&[payment(1)])).ok();
    evm.api.at(&others[1]).commit(&build_at(&others[0])).ok();
    assert_stays_secret(&evm.server.home, &postgres);

    let of_a_lost_machine = build_at(&evm.server);
    evm.restart();
    assert_eq!(evm.server.home.json("key list").items().len(), 3);
    std::fs::remove_dir_all(evm.server.home.data_dir()).unwrap();
    evm.restart();
    evm.api.commit(&of_a_lost_machine).ok();

    let leaked = evm.api.at(&others[0]).build(&batch(&[payment(1)])).ok();
    for key in &evm.server.home.json("key rotate").items()[1..] {
        evm.server.home.json(&format!("key retire {}", key["kid"].text()));
    }
    let api = evm.api.at(&others[0]);
    api.commit(&leaked).refused("build_invalid");
    evm.api.commit(&api.build(&batch(&[payment(1)])).ok()).ok();
}

#[test]
fn a_secret_an_hsm_or_a_kms_wraps_the_key_and_a_writer_to_the_database_cannot_add_one() {
    let (hsm, kms, postgres) = (Hsm::start(), Kms::start(), Postgres::start());
    ["right", "wrong"].iter().for_each(|label| hsm.import_aes(label));
    let secret = |name: &str| format!("kind = 'secret'\nsecret = '${{{name}}}'\n");
    let in_kms = || kms.table(&kms.create("SYMMETRIC_DEFAULT"));
    let node = Anvil::start();
    let settings = |table: &str| {
        format!(
            "database = '{}'\n{}[attestation]\n{table}",
            postgres.url(),
            evm_chain(node.chain_id, &[&node.url])
        )
    };
    let mut home = Home::configured(&settings(&secret("RIGHT")));
    home.environment.extend([("RIGHT", SECRET.into()), ("WRONG", SECRET.replace('a', "b"))]);
    hsm.plug_into(&mut home);
    Kms::admit(&mut home);
    let wallet = fresh_address();
    node.set_balance(wallet, ether(1));
    let token = home.open_account("app", &wallet.to_string());
    let assert_refused = |cause: &str| {
        let refusal = home.run("serve").failed();
        assert!(refusal.contains(cause) && !refusal.contains(SECRET), "{refusal}");
        Report::of(&home).assert_has("fault", "attestation keys", cause);
    };

    for [right, wrong] in
        [["RIGHT", "WRONG"].map(secret), ["right", "wrong"].map(Hsm::table), [in_kms(), in_kms()]]
    {
        // A rotation needs nothing of how the key was kept before.
        home.configure(&settings(&right));
        let keys = home.json("key rotate");
        let [one, other] = home.replicas();
        other
            .api("evm", &token)
            .commit(&one.api("evm", &token).build(&batch(&[payment(1)])).ok())
            .ok();
        assert_eq!(home.json("key list"), keys);
        assert_stays_secret(&home, &postgres);
        assert!(std::fs::read_dir(one.home.data_dir()).unwrap().next().is_none());

        let stored: Value = serde_json::from_str(&postgres.query(STORED)).unwrap();
        let store = |keys: &Value| {
            postgres.query(&format!(
                "UPDATE facts SET value = '{keys}' WHERE name = 'attestation_keys'"
            ))
        };
        let intruder = AttestationKey::generate();
        store(&stored.with("/listed/1/x", json!(intruder.public())));
        assert_refused("was changed by someone without its secret");
        for command in ["key export", "store backup backup"] {
            assert!(home.run(command).failed().contains("without its secret"));
        }
        assert_eq!(one.api("evm", &token).build(&batch(&[payment(1)])).status, 500);
        store(&json!({ "signing": B256::from(intruder.seed()), "earlier": [] }));
        assert_refused("are not wrapped");
        store(&stored);
        home.configure(&settings(&wrong));
        assert_refused("attestation: ");
    }
    home.configure(settings("").trim_end_matches("[attestation]\n"));
    assert_refused("add the [attestation] table");
}

#[test]
fn keys_that_format_2_left_in_the_database_work_until_a_rotation_takes_them_out() {
    let (postgres, old) = (Postgres::start(), AttestationKey::generate());
    let settings = format!("database = '{}'", postgres.url());
    Home::configured(&settings).json("account list");
    let keys = json!({ "signing": B256::from(old.seed()), "earlier": [] });
    postgres.query(&format!("INSERT INTO facts VALUES ('attestation_keys', '{keys}')"));
    let evm = Evm::serve(&settings);
    let (home, build) = (&evm.server.home, evm.build(&[payment(1)]));
    assert_eq!(home.json("key list"), json!([{ "kid": old.public().id(), "signing": true }]));
    Report::of(home).assert_has("warning", "attestation keys", "can forge evidence");
    assert!(!gives_a_key_away(&backup(home), home));

    home.json("key rotate");

    assert_stays_secret(home, &postgres);
    assert!(!Report::of(home).subjects("warning").contains(&"attestation keys"));
    evm.api.commit(&build).ok();
}

#[test]
fn a_key_that_came_back_with_a_restore_attests_nothing_new() {
    let mut evm = Evm::serve("");
    let file =
        std::fs::read_to_string(evm.server.home.data_dir().join("attestation-keys.json")).unwrap();
    let seed: B256 =
        serde_json::from_str::<Value>(&file).unwrap()["signing"].text().parse().unwrap();
    let leaked = lockgate_core::attest::Keyring::from(AttestationKey::from_seed(&seed));
    let mut build: lockgate_core::build::Build =
        serde_json::from_value(evm.build(&[payment(1)])).unwrap();
    build.plan.expires_at.0 += 3600;
    let forged = json!(leaked.attest(build.plan, build.evidence).unwrap());
    evm.api.simulate(&forged).ok();

    let home = &evm.server.home;
    home.json("store restore --in-place");
    home.json(&format!("wallet link --account app {} --mode manual", evm.me()));
    evm.api.token =
        home.json("token create --account app --scope pipeline:execute")["token"].text().into();

    evm.api.simulate(&forged).refused("idempotency_conflict");
    evm.api.commit(&forged).refused("idempotency_conflict");
}
