//! `[[signer]]`: each kind of key signs under a grant, and no secret is shown.

mod key_stores;
mod keypair;
mod keystore;
mod outages;
mod remote;

use std::os::unix::fs::PermissionsExt;

use crate::harness::{
    solana::{fresh_key, instruction_lane, native},
    *,
};

/// `lockgate serve` with an `auto` wallet, and a grant that covers whatever a test pays.
struct Signing {
    server: Server,
    api: Api,
}

impl Signing {
    /// `chain` is a chain id or a cluster.
    fn start(home: Home, wallet: &str, chain: Value) -> Self {
        home.json("account create app");
        home.json(&format!("wallet link --account app {wallet}"));
        let scopes =
            "pipeline:execute,agent:read,agent:actions:resolve,custody:delegate,wallet:admin";
        let token = home.json(&format!("token create --account app --scope {scopes}"));
        let server = home.serve();
        let api = server.api(if chain.is_number() { "evm" } else { "svm" }, token["token"].text());
        delegate(&api, wallet, &chain);
        Self { server, api }
    }

    #[track_caller]
    fn commit(&self, body: &Value) -> Value {
        self.api.commit_one(&self.api.build(body).ok())
    }

    /// Has the server sign and send a call with data and value. Returns the transaction as the node has it.
    #[track_caller]
    fn pay(&self, node: &EvmPeer) -> Value {
        let call = call!(fresh_address(), "note(uint256)", 7).paying(U256::from(1_000));
        let budget = json!({ "chain": node.chain_id, "asset": "native", "perCommit": ether(1) });
        let grant = json!({ "expiresAt": now() + 3600, "chains": [node.chain_id], "budgets": [budget], "targets": [call.to] });
        let wallet = self.api.get("/v1/wallets").ok()["wallets"][0]["address"].take();
        self.api.post(&format!("/v1/wallets/{}/grants", wallet.text()), &grant).ok();
        let action = self.commit(&batch(std::slice::from_ref(&call)));
        let done = self.api.wait_for(&action, "completed");
        assert_eq!(node.balance(call.to), call.value);
        let hash = &done["result"]["legs"][0]["transactionId"];
        let sent = node.rpc("eth_getTransactionByHash", json!([hash]));
        assert_eq!(sent["input"], json!(call.data));
        sent
    }

    /// In the log, the Actions, the audit log or the data directory.
    #[track_caller]
    fn assert_hides(&self, secret: &str) {
        let shown =
            json!([self.server.output(), self.api.actions(), self.api.get("/v1/audit").ok()]);
        assert!(!mentions(&shown, secret), "{shown:#}");
        assert!(self.server.home.files_containing(secret).is_empty());
    }
}

fn delegate(owner: &Api, wallet: &str, chain: &Value) {
    let budget = json!({ "chain": chain, "asset": "native", "perCommit": ether(1) });
    let grant = json!({ "expiresAt": now() + 3600, "chains": [chain], "budgets": [budget] });
    owner.post(&format!("/v1/wallets/{wallet}/grants"), &grant).ok();
    let policy = owner.request(Method::PUT, &format!("/v1/wallets/{wallet}/policy"));
    Reply::of(policy.json(&json!({ "mode": "auto" }))).ok();
}

/// The tables for one chain at `url`, and one signer.
fn with_evm_signer(url: &str, signer: &str) -> Home {
    let chain = evm_chain(31337, &[url]);
    let mut home = Home::configured(&format!("{chain}confirmations = 1\n[[signer]]\n{signer}"));
    home.environment.push(("LOCKGATE_LOG", "lockgate=trace".into()));
    home
}

fn save(home: &Home, name: &str, text: &str, mode: u32) {
    let path = home.path().join(name);
    std::fs::write(&path, text).unwrap();
    std::fs::set_permissions(path, PermissionsExt::from_mode(mode)).unwrap();
}

#[track_caller]
fn assert_refused(home: &Home, cause: &str, secret: &str) {
    let complaint = home.run("serve").failed();
    assert!(
        complaint.contains("signer[") && complaint.contains(cause),
        "no `{cause}` in: {complaint}"
    );
    assert!(!complaint.contains(secret), "{complaint}");
}

#[test]
fn a_bad_table_is_refused_by_name_without_quoting_a_secret() {
    let (node, secret) = (Anvil::start(), "86753090");
    let keystore = "kind = 'keystore'\npath = 'wallet'";
    let remote = format!("kind = 'remote'\nurl = '{}/{secret}'\naddress = '{OPERATOR}'", node.url);
    for (table, cause) in [
        ("kind = 'ledger'".to_owned(), "solana-keypair"),
        ("path = 'wallet'".to_owned(), "`kind`"),
        (keystore.to_owned(), "one of password and password_file"),
        (format!("{keystore}\npassword = '{secret}'"), "environment variable"),
        (format!("{keystore}\npassword = {secret}"), "environment variable"),
        (format!("{keystore}\npasword = '{secret}'"), "`pasword`"),
        (format!("{keystore}\npassword = '${{UNSET}}'"), "UNSET is not set"),
        (format!("{keystore}\npassword_file = 'absent'"), "password_file: cannot read"),
        (remote.replace("http:", "ws:"), "url: is not an http"),
        (remote.replace(&OPERATOR.to_string(), &format!("0x{}", secret.repeat(8))), "address must"),
        (format!("{remote}\nheaders = '{secret}'"), "headers: must be a table"),
        (format!("{remote}\nheaders = {{ 'Authorization: {secret}' = '' }}"), "no colon"),
        (format!("{remote}\nheaders = {{ A = \"{secret}\\nB: c\" }}"), "control character"),
        (Hsm::table("key").replace("${HSM_PIN}", secret), "pin must be"),
        (
            format!("kind = 'aws-kms'\nkey = 'k'\nendpoint = 'http://{secret}@localhost'"),
            "endpoint: must",
        ),
        (format!("{remote}\n[[signer]]\n{remote}"), "signer[0] already signs for"),
    ] {
        assert_refused(&with_evm_signer(&node.url, &table), cause, secret);
    }
}

#[test]
fn dev_can_sign_for_both_of_its_wallets() {
    let server = Home::empty().dev("");
    let wallet = |family: &str| server.ready[family]["address"].text();
    let transfer = native::transfer(wallet("svm").parse().unwrap(), fresh_key(), 1_000_000);
    for (family, chain, body) in [
        ("evm", json!(31337), batch(&[payment(1)])),
        ("svm", json!("localnet"), instruction_lane(&[&[transfer]])),
    ] {
        let owner = server.api(family, server.ready["ownerToken"].text());
        delegate(&owner, wallet(family), &chain);
        let api = owner.with_token(server.ready["token"].text());
        api.wait_for(&api.commit_one(&api.build(&body).ok()), "completed");
    }
}
