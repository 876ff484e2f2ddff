//! A key store that cannot sign delays a payment and says why. The chain counts what was paid.

use std::time::Duration;

use super::{Signing, key_stores::evm_key_in, with_evm_signer};
use crate::harness::*;

struct Payer {
    node: EvmPeer,
    wallet: Address,
    payee: Address,
}

impl Payer {
    fn of(wallet: Address) -> Self {
        let node = Anvil::start();
        node.set_balance(wallet, ether(1));
        Self { node, wallet, payee: fresh_address() }
    }

    fn serve(&self, home: Home) -> Signing {
        Signing::start(home, &self.wallet.to_string(), json!(self.node.chain_id))
    }

    #[track_caller]
    fn commit(&self, api: &Api) -> Value {
        api.commit_one(&api.build(&batch(&[Call::payment(self.payee, U256::ONE)])).ok())
    }

    #[track_caller]
    fn assert_paid(&self, count: u64) {
        let sent =
            self.node.rpc("eth_getTransactionCount", json!([self.wallet, "pending"])).amount();
        assert_eq!([self.node.balance(self.payee), sent], [U256::from(count); 2]);
    }
}

#[track_caller]
fn assert_waits(api: &Api, action: &Value, cause: &str) {
    let says_why = |action: &Value| mentions(&action["signerFailure"], cause);
    assert_eq!(
        eventually(cause, || Some(api.refresh(action)).filter(says_why))["state"],
        "pending"
    );
}

#[track_caller]
fn assert_completes(api: &Api, action: &Value) {
    assert!(api.wait_for(action, "completed")["signerFailure"].is_null());
}

#[test]
fn a_kms_that_is_throttled_disabled_repointed_or_slow_delays_a_payment() {
    let kms = Kms::start();
    let ((key, wallet), (other, _)) = (evm_key_in(&kms), evm_key_in(&kms));
    let alias =
        |call, key: &str| kms.call(call, json!({ "AliasName": "alias/a", "TargetKeyId": key }));
    alias("CreateAlias", &key);
    let payer = Payer::of(wallet);
    let mut home = with_evm_signer(&payer.node.url, &kms.table("alias/a"));
    Kms::admit(&mut home);
    let signing = payer.serve(home);
    let api = &signing.api;

    kms.suffer(Some(KmsFault::Throttled));
    let action = payer.commit(api);
    assert_waits(api, &action, "KMS is throttling requests");
    kms.call("DisableKey", json!({ "KeyId": key }));
    kms.suffer(None);
    assert_waits(api, &action, "the KMS key is disabled");
    payer.assert_paid(0);
    kms.call("EnableKey", json!({ "KeyId": key }));
    assert_completes(api, &action);

    alias("UpdateAlias", &other);
    let action = payer.commit(api);
    assert_waits(api, &action, "it signed with another key");
    alias("UpdateAlias", &key);
    assert_completes(api, &action);

    // It stays this slow, and the payment is made all the same.
    kms.suffer(Some(KmsFault::Slow(Duration::from_secs(7))));
    let action = payer.commit(api);
    assert_waits(api, &action, "the key store is slow");
    assert_completes(api, &action);
    payer.assert_paid(3);
    signing.assert_hides(API_KEY);
}

fn hsm_payer() -> (Hsm, Payer, Home) {
    let (hsm, wallet) = (Hsm::start(), Wallet::random());
    hsm.import_secp256k1("key", wallet.key.to_bytes().as_slice());
    let payer = Payer::of(wallet.address);
    let table = format!("{}address = '{}'", Hsm::table("key"), wallet.address);
    let mut home = with_evm_signer(&payer.node.url, &table);
    hsm.plug_into(&mut home);
    (hsm, payer, home)
}

#[test]
fn a_server_starts_without_its_token_and_pays_once_that_is_back() {
    let (hsm, payer, home) = hsm_payer();
    let (signing, action) = hsm.without_token(|| {
        let signing = payer.serve(home);
        let action = payer.commit(&signing.api);
        assert_waits(&signing.api, &action, "no token with that label");
        (signing, action)
    });
    assert_completes(&signing.api, &action);
    payer.assert_paid(1);
}

#[test]
fn a_replica_that_lacks_the_hsm_or_the_table_leaves_the_payment_to_one_that_has_them() {
    let (_hsm, payer, home) = hsm_payer();
    let _database = home.on_postgres();
    let mut signing = payer.serve(home);
    let settings =
        std::fs::read_to_string(signing.server.home.path().join("lockgate.toml")).unwrap();
    let (without_table, _) = settings.split_once("[[signer]]").unwrap();
    let without_module = settings.replace("libsofthsm2", "absent");

    for (paid, settings, cause) in
        [(0, without_table, "no [[signer]] table"), (4, &without_module, "`module` is missing")]
    {
        let mut home = Home::empty();
        home.environment.clone_from(&signing.server.home.environment);
        std::fs::write(home.path().join("lockgate.toml"), settings).unwrap();
        let lacking = home.serve();
        let api = signing.api.at(&lacking);

        signing.server.kill();
        let actions = [(); 4].map(|()| payer.commit(&api));
        assert_waits(&api, &actions[0], cause);
        payer.assert_paid(paid);
        signing.server.restart();
        actions.iter().for_each(|action| assert_completes(&api, action));
        payer.assert_paid(paid + 4);
    }
}
