//! Keys in SoftHSM2 and in a local KMS. The chains judge every signature.

use alloy_primitives::keccak256;

use super::{Signing, assert_refused, with_evm_signer};
use crate::{
    harness::{solana::*, *},
    operations::doctor::Report,
};

/// Each has a chance of one in four of being right by luck: a low `s`, and the first recovery id.
const PAYMENTS: u64 = 12;

pub fn evm_key_in(kms: &Kms) -> (String, Address) {
    let key = kms.create("ECC_SECG_P256K1");
    let wallet = Address::from_word(keccak256(kms.point::<64>(&key)));
    (key, wallet)
}

fn pays_on_both_families(
    tables: [String; 2],
    wallets: (Address, Key),
    prepare: impl Fn(&mut Home),
    secret: &str,
) {
    let (geth, cluster) = (Geth::start(), Surfpool::start());
    geth.transact(&Call::payment(wallets.0, ether(1)));
    cluster.set_balance(wallets.1, 10 * SOL);
    let mut home = Home::configured(&format!(
        "{}confirmations = 1\n{}[[signer]]\n{}[[signer]]\n{}",
        evm_chain(geth.chain_id, &[&geth.url]),
        svm_cluster(&cluster.url),
        tables[0],
        tables[1]
    ));
    home.environment.push(("LOCKGATE_LOG", "trace".into()));
    prepare(&mut home);
    let report = Report::of(&home);
    report.assert_has("ok", "signer[0]", &wallets.0.to_string());
    report.assert_has("ok", "signer[1]", &wallets.1.to_string());

    let signing = Signing::start(home, &wallets.0.to_string(), json!(geth.chain_id));
    let payee = fresh_address();
    let pay = |_| signing.commit(&batch(&[Call::payment(payee, U256::ONE)]));
    for action in Vec::from_iter((0..PAYMENTS).map(pay)) {
        signing.api.wait_for(&action, "completed");
    }
    assert_eq!(geth.balance(payee), U256::from(PAYMENTS));
    assert!(
        !signing.server.output().contains("is unavailable"),
        "a signature had to be asked for again"
    );

    signing.server.home.json(&format!("wallet link --account app {}", wallets.1));
    let (api, friend) = (signing.server.api("svm", &signing.api.token), fresh_key());
    super::delegate(&api, &wallets.1.to_string(), &json!("localnet"));
    let build = api.build(&instruction_lane(&[&[native::transfer(wallets.1, friend, SOL)]])).ok();
    api.wait_for(&api.commit_one(&build), "completed");
    assert_eq!(cluster.balance(friend), SOL);
    signing.assert_hides(secret);
}

#[test]
fn an_hsm_signs_for_geth_and_for_solana() {
    let (hsm, evm, solana) = (Hsm::start(), Wallet::random(), Keypair::new());
    hsm.import_secp256k1("evm", evm.key.to_bytes().as_slice());
    hsm.import_ed25519("solana", solana.secret_bytes());
    let tables = ["evm", "solana"].map(Hsm::table);
    pays_on_both_families(tables, (evm.address, solana.pubkey()), |home| hsm.plug_into(home), PIN);
}

#[test]
fn a_kms_signs_for_geth_and_for_solana() {
    let kms = Kms::start();
    let ((evm, wallet), solana) = (evm_key_in(&kms), kms.create("ECC_NIST_EDWARDS25519"));
    kms.call("CreateAlias", json!({ "AliasName": "alias/payroll", "TargetKeyId": evm }));
    let tables = [kms.table("alias/payroll"), kms.table(&solana)];
    pays_on_both_families(tables, (wallet, kms.point::<32>(&solana).into()), Kms::admit, API_KEY);
}

#[test]
fn doctor_and_serve_refuse_a_key_that_is_missing_ambiguous_on_another_curve_or_another_wallets() {
    let (node, hsm, kms) = (Anvil::start(), Hsm::start(), Kms::start());
    for label in ["one", "twice", "twice"] {
        hsm.import_secp256k1(label, Wallet::random().key.to_bytes().as_slice());
    }
    hsm.import_p256("p256", &[7; 32]);
    let ((enabled, _), (disabled, _)) = (evm_key_in(&kms), evm_key_in(&kms));
    kms.call("DisableKey", json!({ "KeyId": disabled }));
    let another = format!("address = '{OPERATOR}'");
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let hangs_up = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            stream.shutdown(std::net::Shutdown::Write).unwrap();
            drop(std::io::copy(&mut stream, &mut std::io::sink()));
        }
    });
    for (table, cause) in [
        (kms.table(&enabled).replace(&kms.url, &hangs_up), "KMS was not reached"),
        (Hsm::table("absent"), "no private key with that label"),
        (Hsm::table("twice"), "more than one private key"),
        (Hsm::table("p256"), "neither secp256k1"),
        (Hsm::table("one") + &another, &format!("not of {OPERATOR}")),
        (Hsm::table("one").replace("treasury", "absent"), "no token with that label"),
        (Hsm::table("one").replace("libsofthsm2", "absent"), "`module` is missing"),
        (Hsm::table("one").replace("HSM_PIN", "AWS_SESSION_TOKEN"), "refused the PIN"),
        (kms.table(&enabled).replace("http:", "https:"), "KMS was not reached"),
        (kms.table("alias/absent"), "no such key"),
        (kms.table(&kms.create("ECC_NIST_P256")), "neither secp256k1"),
        (kms.table(&disabled), "is disabled"),
        (kms.table(&enabled) + &another, &format!("not of {OPERATOR}")),
        (kms.table(&enabled).replace("region = 'us-east-1'", ""), "region: give it"),
    ] {
        let mut home = with_evm_signer(&node.url, &table);
        hsm.plug_into(&mut home);
        Kms::admit(&mut home);
        Report::of(&home).assert_has("fault", "signer[0]", cause);
        assert_refused(&home, cause, API_KEY);
    }
}

#[test]
fn doctor_tells_of_a_second_pin_for_one_token_and_of_missing_aws_credentials() {
    let (node, hsm, kms) = (Anvil::start(), Hsm::start(), Kms::start());
    hsm.import_secp256k1("key", Wallet::random().key.to_bytes().as_slice());
    let tables =
        [Hsm::table("key"), Hsm::table("key").replace("HSM_PIN", "HOME"), kms.table("alias/a")];
    let mut home = with_evm_signer(&node.url, &tables.join("[[signer]]\n"));
    hsm.plug_into(&mut home);
    Kms::admit(&mut home);
    home.environment
        .retain(|(name, _)| !["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"].contains(name));
    let report = Report::of(&home);
    report.assert_has("fault", "signer[1]", "another PIN");
    report.assert_has("fault", "signer[2]", "no AWS credentials");
}
