//! `lockgate doctor`.

use std::os::unix::fs::PermissionsExt;

use super::*;
use crate::harness::solana::{Surfpool, SvmWallet, svm_cluster};

pub struct Report(Value);

impl Report {
    /// Checks the exit code, that all but `ok` has a fix, and that no credential is shown.
    #[track_caller]
    pub fn of(home: &Home) -> Self {
        let ran = home.run("doctor --json");
        assert!(!ran.stdout.contains(API_KEY) && !ran.stderr.contains(API_KEY), "{ran:?}");
        let report = Self(serde_json::from_str(&ran.stdout).unwrap());
        let is_well = report.subjects("fault").is_empty();
        assert_eq!((ran.code, &report.0["ok"]), (Some((!is_well).into()), &json!(is_well)));
        for check in report.0["checks"].items() {
            assert_eq!(check["status"] == "ok", check["fix"].is_null(), "{check}");
        }
        report
    }

    pub fn subjects(&self, status: &str) -> Vec<&str> {
        let checks = self.0["checks"].items().iter().filter(|check| check["status"] == status);
        checks.map(|check| check["subject"].text()).collect()
    }

    #[track_caller]
    pub fn assert_has(&self, status: &str, subject: &str, words: &str) {
        let is_it = |check: &Value| {
            check["status"] == status
                && check["subject"] == subject
                && mentions(&check["message"], words)
        };
        assert!(
            self.0["checks"].items().iter().any(is_it),
            "no {status} of {subject} with `{words}`: {:#}",
            self.0
        );
    }
}

fn chmod(home: &Home, name: &str, mode: u32) {
    std::fs::set_permissions(home.path().join(name), PermissionsExt::from_mode(mode)).unwrap();
}

fn remote_signer(url: &str, wallet: Address) -> String {
    format!("[[signer]]\nkind = 'remote'\nurl = '{url}'\naddress = '{wallet}'\n")
}

fn link_as_auto(home: &Home, wallets: &[String]) {
    home.json("account create app");
    for wallet in wallets {
        home.json(&format!("wallet link --account app {wallet} --mode auto"));
    }
}

#[test]
fn a_sound_installation_passes_and_nothing_is_signed_or_sent() {
    let (node, solana) = (Anvil::start(), Surfpool::start());
    let [to_node, to_solana] = [&node.url, &solana.url].map(|url| Proxy::to(url));
    let wallet = SvmWallet::funded(&solana);
    let home = Home::configured(&format!(
        "{}engine = 'eth_simulateV1'\nfinality = 'finalized'\n{}{}\
         [[signer]]\nkind = 'solana-keypair'\npath = 'id.json'\n{}",
        evm_chain(31337, &[&to_node.url]),
        svm_cluster(&to_solana.url),
        remote_signer(&to_node.url, OPERATOR),
        plugin_table("bystander"),
    ));
    solana_keypair::write_keypair_file(&wallet.key, home.path().join("id.json")).unwrap();

    Report::of(&home).assert_has("warning", "signer[0]", "no account has");
    assert!(!home.data_dir().exists());
    link_as_auto(&home, &[OPERATOR.to_string(), wallet.address.to_string()]);
    let report = Report::of(&home);
    let mut concerns = [report.subjects("fault"), report.subjects("warning")].concat();
    concerns.retain(|subject| cfg!(target_os = "linux") || *subject != "plugin[0]");
    assert!(concerns.is_empty(), "{:#}", report.0);
    report.assert_has("ok", "evm[0].rpc[0]", &format!("head is {}", node.head()));
    report.assert_has("ok", &format!("wallet {OPERATOR}"), "funds on chain 31337");
    report.assert_has("ok", &format!("wallet {}", wallet.address), "funds on cluster localnet");
    report.assert_has("ok", "plugin[0]", "bystander");
    for method in
        [to_node, to_solana].iter().flat_map(|proxy| proxy.take_traffic().calls.into_keys())
    {
        assert!(!method.starts_with("eth_sign") && !method.contains("send"), "{method}");
    }
}

#[test]
fn every_url_is_examined_by_itself() {
    let (node, other) = (Anvil::start(), Anvil::with(&["--chain-id", "4242"]));
    let [down, bare, stale] = [(); 3].map(|()| Proxy::to(&node.url));
    let wrong = Proxy::to(&other.url);
    down.fail_after(0, Fault::Status(401));
    bare.hide("eth_simulateV1");
    bare.hide("debug_");
    // Without its name, anvil is taken for a chain that should move.
    stale.hide("web3_clientVersion");
    stale.rewrite(|call, reply| {
        if call["method"] == "eth_getBlockByNumber" {
            reply["result"]["timestamp"] = json!(format!("{:#x}", now() - 3600));
        }
    });
    let unset = node.url.clone() + "/${UNSET_KEY}";
    let urls = [&node.url, &down.url, &wrong.url, &bare.url, &stale.url, &unset, "ftp://x"];
    let report =
        Report::of(&Home::configured(&(evm_chain(31337, &urls) + "engine = 'eth_simulateV1'")));

    for (index, status, words) in [
        (0, "ok", "serves chain 31337"),
        (1, "fault", "HTTP 401"),
        (2, "fault", "serves chain id 4242"),
        (3, "fault", "eth_simulateV1"),
        (3, "warning", "debug_traceTransaction"),
        (4, "warning", "s old"),
        (5, "fault", "UNSET_KEY"),
        (6, "fault", "not an http"),
    ] {
        report.assert_has(status, &format!("evm[0].rpc[{index}]"), words);
    }
    assert_eq!(report.subjects("fault").len(), 5, "{:#}", report.0);
}

#[test]
fn a_solana_node_is_examined_for_its_cluster_its_head_and_its_history() {
    let node = Surfpool::start();
    let posing = Proxy::to(&node.url);
    posing.hide("getSignaturesForAddress");
    posing.rewrite(|call, reply| {
        let result = match call["method"].text() {
            "getGenesisHash" => json!("EtWTRABZaYq6iMfeYKouRu166VU2xqa1wcaWoxPkrZBG"),
            "getBlockTime" => json!(now() - 3600),
            _ => return,
        };
        *reply = json!({ "jsonrpc": "2.0", "id": call["id"], "result": result });
    });
    let table = format!("[[svm]]\ncluster = 'devnet'\nrpc = {:?}", [&node.url, &posing.url]);
    let report = Report::of(&Home::configured(&table));
    report.assert_has("fault", "svm[0].rpc[0]", "serves localnet");
    report.assert_has("warning", "svm[0].rpc[1]", "s old");
    report.assert_has("fault", "svm[0].rpc[1]", "getSignaturesForAddress");
}

#[test]
fn all_faults_of_files_signers_wallets_and_apps_are_listed_at_once() {
    let node = Anvil::start();
    let (chain, down) = (evm_chain(31337, &[&node.url]), Proxy::to(&node.url));
    down.fail_after(0, Fault::Status(503));
    let [unheld, unreached, unsigned] = [(); 3].map(|()| fresh_address());
    let home = Home::configured(&chain);
    link_as_auto(&home, &[unheld.to_string(), unsigned.to_string()]);
    home.json("key list");
    home.configure(&format!(
        "{chain}{chain}{}{}[[signer]]\nkind = 'keystore'\npath = 'absent'\npassword = '${{UNSET}}'\n\
         [[guard]]\nfiles = ['absent.json']\n[[plugin]]\nfile = 'absent.so'\n\
         [model]\nname = 'm'\nurl = '{}'\napi_key = '{API_KEY}'",
        remote_signer(&node.url, unheld),
        remote_signer(&down.url, unreached),
        node.url,
    ));
    chmod(&home, "data", 0o755);
    chmod(&home, "data/attestation-keys.json", 0o644);

    let report = Report::of(&home);
    for (status, subject, words) in [
        ("warning", "data_dir", "other users"),
        ("fault", "attestation keys", "chmod 600"),
        ("fault", "evm[1]", "twice"),
        ("fault", "signer[0]", "does not list"),
        ("fault", "signer[1]", "no answer"),
        ("fault", "signer[2]", "UNSET"),
        ("warning", &format!("wallet {unheld}"), "cannot pay fees on chain 31337"),
        ("fault", &format!("wallet {unsigned}"), "no signer"),
        ("fault", "guard[0]", "absent.json"),
        ("fault", "plugin[0]", ""),
        ("fault", "model", "api_key"),
    ] {
        report.assert_has(status, subject, words);
    }
    let text = home.run("doctor").stdout;
    assert!(
        text.contains("FAULT    signer[0]: ") && text.contains("fix: run `chmod 700 data`"),
        "{text}"
    );
}

#[test]
fn a_bad_file_or_database_is_a_fault_like_any_other() {
    Report::of(&Home::empty()).assert_has("fault", "configuration", "lockgate init");
    let unclosed = Home::configured(&format!("[[evm]]\nid = 1\nrpc = 'http://127.0.0.1/{API_KEY}"));
    Report::of(&unclosed).assert_has("fault", "configuration", "line 5");

    let home = Home::configured("");
    std::fs::create_dir(home.data_dir()).unwrap();
    std::fs::write(home.data_dir().join("lockgate.db"), "not a database".repeat(100)).unwrap();
    assert_eq!(Report::of(&home).subjects("fault"), ["database", "chains"]);
}

#[test]
fn a_webhook_that_the_server_would_refuse_is_a_fault() {
    let mut home = Home::configured(
        "[[webhook]]\nname = 'ledger'\nurl = 'http://127.0.0.1:9'\nsecret = '${HOOK}'\naccounts = ['shop']",
    );
    Report::of(&home).assert_has("fault", "webhooks", "HOOK");
    home.environment.push(("HOOK", format!("whsec_{}", "A".repeat(44))));
    home.json("account create other");
    Report::of(&home).assert_has("fault", "webhooks", "shop");
    home.json("account create shop");
    Report::of(&home).assert_has("ok", "webhooks", "secret");
}
