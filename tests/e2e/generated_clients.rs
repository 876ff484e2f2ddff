//! `/openapi.json` before a validator and two client generators, and the examples that use what they make.

use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::harness::{solana::*, *};

/// Reads each answer with the generated model and writes it again. A Build that changed would be refused.
const ROUND_TRIP: &str = "
import json, sys
from lockgate_client import models
for name, answer in json.load(open('answers.json')):
    assert getattr(models, name).from_dict(answer).to_dict() == answer, name
";

/// `lockgate dev`, with its document saved in its folder.
fn serve(options: &str) -> (Server, Api) {
    let server = Home::empty().dev(options);
    let api = server.api("evm", server.ready["token"].text());
    save(server.home.path(), "openapi.json", &api.get("/openapi.json").ok());
    (server, api)
}

fn save(folder: &Path, name: &str, value: &Value) {
    std::fs::write(folder.join(name), value.to_string()).unwrap();
}

/// Returns all that it printed.
#[track_caller]
fn succeed(mut command: Command, folder: &Path, arguments: &[&str]) -> String {
    let ended = command.current_dir(folder).args(arguments).output().unwrap();
    let printed = String::from_utf8_lossy(&[ended.stdout, ended.stderr].concat()).into_owned();
    assert!(ended.status.success(), "{command:?}: {printed}");
    printed
}

/// Runs an example twice for each family, and the answer to its first commit is lost. Each payee gets paid once.
fn pays_once(make: impl Fn(&Path), example: impl Fn(&Path) -> Command) {
    let (node, cluster) = (Anvil::start(), Surfpool::start());
    let (server, api) = serve(&format!("--evm-rpc {} --svm-rpc {}", node.url, cluster.url));
    let (folder, owner) = (server.home.path(), api.with_token(server.ready["ownerToken"].text()));
    let wallet = |family: &str| server.ready[family]["address"].text();
    node.set_balance(wallet("evm").parse().unwrap(), ether(10));
    cluster.set_balance(wallet("svm").parse().unwrap(), 10 * SOL);
    make(folder);

    let commits = AtomicUsize::new(0);
    let relay = Relay::to(&api, move |path, answer| {
        if path.ends_with("/commit") && commits.fetch_add(1, Ordering::Relaxed).is_multiple_of(3) {
            answer.take();
        }
    });
    let (payee, svm_payee) = (fresh_address(), fresh_key());
    for (family, chain, to) in [
        ("evm", json!(node.chain_id), payee.to_string()),
        ("svm", json!("localnet"), svm_payee.to_string()),
    ] {
        let path = format!("/v1/wallets/{}", wallet(family));
        Reply::of(
            owner.request(Method::PUT, &format!("{path}/policy")).json(&json!({ "mode": "auto" })),
        )
        .ok();
        let budget =
            json!({ "chain": chain, "asset": "native", "perCommit": ether(3).to_string() });
        let terms = json!({ "expiresAt": now() + 3600, "chains": [chain], "apps": ["default"], "budgets": [budget] });
        owner.post(&format!("{path}/grants"), &terms).ok();
        let command = || {
            let mut command = example(folder);
            command.env("LOCKGATE_URL", &relay.url).env("LOCKGATE_TOKEN", &api.token);
            command
        };
        for from in [folder, &std::env::temp_dir()] {
            let printed = succeed(command(), from, &[family, &to, "2"]);
            assert!(printed.ends_with("\npaid\n") && printed.lines().count() == 2, "{printed}");
        }
        let refusal = Process::spawn(command().args([family, &to, "1"])).finish().failed();
        assert!(refusal.contains("the name of another payment"), "{refusal}");
    }
    assert_eq!((node.balance(payee), cluster.balance(svm_payee)), (ether(2), 2 * SOL));
    assert_eq!(api.actions().len(), 2);
}

fn generate_python(folder: &Path) {
    let arguments = ["generate", "--path", "openapi.json", "--fail-on-warning"];
    succeed(python_tool("openapi-python-client"), folder, &arguments);
}

/// A warning is an error.
fn python(folder: &Path) -> Command {
    let mut python = python_tool("python");
    python.env("PYTHONPATH", folder.join("lockgate-client")).args(["-W", "error"]);
    python
}

#[test]
fn the_document_is_valid_openapi_3_1() {
    let (server, api) = serve("");
    let (folder, document) = (server.home.path(), api.get("/openapi.json").ok());
    assert!(document["openapi"].text().starts_with("3.1."));
    succeed(python_tool("openapi-spec-validator"), folder, &["openapi.json"]);
    let export =
        api.with_token(server.ready["ownerToken"].text()).request(Method::GET, "/v1/audit/export");
    let export =
        RUNTIME.block_on(async { export.header("accept", "text/plain").send().await }).unwrap();
    assert_eq!(export.headers()["content-type"], "text/plain; charset=utf-8");
}

#[test]
fn the_python_client_type_checks_and_pays_once() {
    let example = repository().join("examples/python/pay.py");
    let make = |folder: &Path| {
        generate_python(folder);
        let import_all = "import importlib, pkgutil, lockgate_client as all\n\
            for one in pkgutil.walk_packages(all.__path__, 'lockgate_client.'): importlib.import_module(one.name)";
        assert_eq!(succeed(python(folder), folder, &["-c", import_all]), "");
        let checked = ["--strict", "lockgate-client/lockgate_client", example.to_str().unwrap()];
        succeed(python_tool("mypy"), folder, &checked);
    };
    pays_once(make, |folder| {
        let mut python = python(folder);
        python.arg(&example);
        python
    });
}

#[test]
fn the_python_client_keeps_every_kind_of_build_as_it_came() {
    let evm = Evm::dev();
    let (folder, dex) = (evm.server.home.path(), evm.uniswap());
    save(folder, "openapi.json", &evm.api.get("/openapi.json").ok());
    generate_python(folder);
    let me: Key = evm.server.ready["svm"]["address"].text().parse().unwrap();
    let (svm, transfer) =
        (Api { family: "svm", ..evm.api.clone() }, [native::transfer(me, fresh_key(), SOL)]);
    let message =
        json!({ "message": { "payload": { "kind": "evm_personal", "message": "Hello" } } });
    let mut answers = vec![("Build", evm.build(&[Call::payment(fresh_address(), ether(1000))]))];
    for (api, body) in [
        (&evm.api, batch(&dex.approve_and_swap(ether(100), evm.me()))),
        (&evm.api, message),
        (&svm, instruction_lane(&[&transfer])),
        (&svm, complete_lane(&compile(me, &transfer, &[], Default::default()))),
    ] {
        let build = api.build(&body).ok();
        let committed = api.commit(&build).ok();
        let review = api.get(&format!("{}/review", action_path(&actions_of(&committed)[0]))).ok();
        answers.extend([("Build", api.stage(&body).ok()), ("Build", build)]);
        answers.extend([("CommitResponse", committed), ("ReviewResponse", review)]);
    }
    save(folder, "answers.json", &json!(answers));
    succeed(python(folder), folder, &["-c", ROUND_TRIP]);
}

#[test]
fn the_typescript_client_type_checks_and_pays_once() {
    let node = |script: &Path| {
        let mut node = Command::new("node");
        node.arg(script);
        node
    };
    let make = |folder: &Path| {
        let modules = repository().join("node_modules");
        std::os::unix::fs::symlink(&modules, folder.join("node_modules")).unwrap();
        save(folder, "package.json", &json!({ "type": "module" }));
        for file in ["pay.ts", "tsconfig.json"] {
            std::fs::copy(repository().join("examples/typescript").join(file), folder.join(file))
                .unwrap();
        }
        let generator = node(&modules.join(".bin/openapi-typescript"));
        let printed = succeed(generator, folder, &["openapi.json", "--output", "lockgate.d.ts"]);
        assert!(printed.lines().count() == 2 && !printed.contains('⚠'), "{printed}");
        assert_eq!(succeed(node(&modules.join(".bin/tsc")), folder, &[]), "");
    };
    pays_once(make, |folder| node(&folder.join("pay.js")));
}
