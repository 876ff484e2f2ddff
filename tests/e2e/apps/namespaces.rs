//! Every namespace against every host tool, under each of its names.

use aomi_sdk::RouteStep;

use super::*;
use crate::harness::solana::*;

const EVM_READS: &str = "evm-core common evm-reads";
const EVM_SIM: &str = "evm-core common evm-sim";
const SVM_READS: &str = "svm-core svm-reads";
const SVM_WRITES: &str = "svm-core svm-write-ix svm-write-tx svm-ix-broadcast svm-tx-broadcast";

/// Each tool's names, and the Apps other than `default` that have it.
const TOOLS: &[(&str, &str)] = &[
    ("evm_get_context get_time_and_onchain_context", EVM_READS),
    ("evm_get_account_info get_account_info", EVM_READS),
    ("evm_get_contract get_contract", EVM_READS),
    ("evm_get_token_balance get_erc20_balance", EVM_READS),
    ("evm_get_token_holdings", EVM_READS),
    ("evm_call encode_and_call view_state run_tx", EVM_READS),
    ("evm_sync_chain sync_chain", EVM_READS),
    ("evm_stage_tx stage_tx", EVM_SIM),
    ("evm_simulate simulate_batch", EVM_SIM),
    ("evm_discard_tx", EVM_SIM),
    ("evm_commit_txs commit_txs commit_tx", "evm-core common"),
    ("evm_commit_message commit_eip712", "evm-core common"),
    ("evm_get_balance", ""),
    ("evm_transfer", ""),
    ("evm_approve", ""),
    ("svm_get_context", SVM_READS),
    ("svm_get_account_info", SVM_READS),
    ("svm_get_token_holdings", SVM_READS),
    ("svm_get_program", SVM_READS),
    ("svm_stage_ix", "svm-core svm-write-ix svm-ix-broadcast"),
    ("svm_stage_tx", "svm-core svm-write-tx svm-tx-broadcast"),
    ("svm_simulate svm_simulate_ix svm_simulate_tx", SVM_WRITES),
    ("svm_commit_txs svm_commit_ix svm_commit_tx", SVM_WRITES),
    ("svm_commit_message svm_sign_data", SVM_WRITES),
    ("svm_discard_tx", SVM_WRITES),
    ("svm_transfer", ""),
    ("svm_transfers", ""),
];

/// The last is no namespace of ours.
const NAMESPACES: [&str; 11] = [
    "evm-core",
    "evm-reads",
    "evm-sim",
    "svm-core",
    "svm-reads",
    "svm-write-ix",
    "svm-write-tx",
    "common",
    "svm-ix-broadcast",
    "svm-tx-broadcast",
    "aomi-core",
];

#[test]
fn a_namespace_decides_what_is_listed_called_routed_and_committed() {
    let (node, cluster, home) = (Anvil::start(), Surfpool::start(), Home::empty());
    let plugins =
        NAMESPACES.map(|namespace| relay_in(&home, namespace)).concat() + &plugin_table("bare");
    home.configure(&format!(
        "{}{}{plugins}",
        evm_chain(node.chain_id, &[&node.url]),
        svm_cluster(&cluster.url)
    ));
    let (evm, wallet) = (Evm::serve_from(node, home), SvmWallet::funded(&cluster));
    evm.server.home.json(&format!("wallet link --account app {}", wallet.address));
    let (api, svm) = (&evm.api, Api { family: "svm", ..evm.api.clone() });
    assert!(evm.server.output().contains("no such namespace"));

    for app in NAMESPACES.into_iter().chain(["bare", "default"]) {
        let mut expected =
            if app == "default" { vec![] } else { vec!["relay", "relay_later", "typed"] };
        for (names, holders) in TOOLS {
            let is_held = app == "default" || holders.split(' ').any(|holder| holder == app);
            expected.extend(names.split(' ').next().filter(|_| is_held));
            for name in names.split(' ') {
                let routed =
                    relayed(ToolReturn::with_route(0, RouteStep::on_return(name, json!({}))));
                let mut replies =
                    vec![api.get(&href(app, name)), api.post(&href(app, name), &json!({}))];
                replies.extend((app != "default").then(|| api.post(&href(app, "relay"), &routed)));
                for reply in replies {
                    assert_eq!(
                        reply.is_refusal("tool_not_visible"),
                        !is_held,
                        "{app} {name}: {reply:?}"
                    );
                    assert!(reply.status < 500 && reply.status != 404, "{app} {name}: {reply:?}");
                }
            }
        }
        let listed = api.get(&format!("/v1/pipeline/apps/{app}/operations")).ok();
        assert_eq!(
            Vec::from_iter(listed["entries"].items().iter().map(|entry| entry["name"].text())),
            expected
        );
    }

    // A client sends a plugin's operation to the family that its descriptor names.
    for (app, family) in [
        ("evm-sim", json!("evm")),
        ("common", json!("evm")),
        ("svm-core", json!("svm")),
        ("svm-tx-broadcast", json!("svm")),
        ("svm-reads", json!(null)),
    ] {
        assert_eq!(api.get(&href(app, "typed")).ok()["chainFamily"], family, "{app}");
    }

    // Explicit actions under an App's name get no further than its tools would.
    let transfer = instruction_lane(&[&[native::transfer(wallet.address, fresh_key(), SOL)]]);
    api.build(&batch(&[payment(1)]).with("/app", "evm-reads")).refused("tool_not_visible");
    svm.build(&transfer.with("/app", "svm-write-tx")).refused("tool_not_visible");
    let simulated = api.build(&batch(&[payment(1)]).with("/app", "evm-sim")).ok();
    assert_passed(&simulated);
    api.commit(&simulated).refused("tool_not_visible");

    // The manifest's broadcasters govern Solana transactions.
    let transfer = transfer.with("/app", "svm-write-ix");
    svm.build(&transfer.with("/instructions/0/broadcaster", "hosted"))
        .refused("broadcaster_conflict");

    // A namespace gives no authority.
    evm.server.home.json(&format!("wallet link --account app --mode denied {}", wallet.address));
    svm.commit(&svm.build(&transfer).ok()).refused("policy_denied");
}

#[test]
fn a_solana_route_simulates_where_it_asks_and_gets_the_signature() {
    let (node, home) = (Surfpool::start(), Home::empty());
    home.configure(&format!("{}{}", svm_cluster(&node.url), relay_in(&home, "svm-write-ix")));
    let (svm, payee) = (Svm::serve_from(node, home), fresh_key());
    let batch =
        instruction_lane(&[&[native::transfer(svm.me(), payee, SOL)]])["instructions"][0].take();
    // Every argument that the SDK documents. What is simulated is what was staged, and will be signed.
    let simulate = json!({
        "ix_ids": [1], "version": "v0", "address_lookup_tables": [fresh_key().to_string()], "compute_units": 1,
        "priority_microlamports": 1_000_000, "mode": "rpc", "replace_recent_blockhash": true, "sig_verify": false,
        "accounts": [],
    });
    let route = ToolReturn::route(0)
        .next(|next| {
            next.add::<host::SvmStageIx>(&batch);
            next.add::<host::SvmSimulateIx>(simulate).bind_as("evidence");
            next.add_named("svm_commit_ix", json!({ "ix_ids": [1], "mode": "wallet" }))
                .bind_as("signature");
        })
        .after_named("relay", json!({}))
        .awaits_all(["evidence", "signature"])
        .build();
    let build = svm.api.post(&href("svm-write-ix", "relay"), &relayed(route)).ok()["build"].take();
    assert_eq!(build["report"]["chains"][0]["engine"], "litesvm");
    let action = svm.api.commit_one(&build);
    let signatures = svm.send(&action);
    svm.api.report_on_latest(&action, &submitted(&signatures)).ok();
    let result = continuation(&svm.api, &action)["result"].take();
    assert_eq!(
        (&result["signature"], &result["evidence"]["engines"]),
        (&json!(signatures[0]), &json!(["rpc"]))
    );
    assert_eq!(svm.node.balance(payee), SOL);
}
