//! Large programs, their upgrades, and a cluster that is newer than our LiteSVM.

use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine as _};

use super::*;

const UPGRADEABLE_LOADER: Key = Key::from_str_const("BPFLoaderUpgradeab1e11111111111111111111111");

fn holder_of(program: Key) -> String {
    Key::find_program_address(&[program.as_ref()], &UPGRADEABLE_LOADER).0.to_string()
}

/// From now on, each account that the node gives, with how many bytes of its data.
fn note_downloads(proxy: &Proxy) -> Arc<Mutex<Vec<(String, usize)>>> {
    let downloads = Arc::new(Mutex::new(vec![]));
    let noted = downloads.clone();
    proxy.rewrite(move |call, reply| {
        let keys = call["params"][0].as_array().filter(|_| call["method"] == "getMultipleAccounts");
        for (place, key) in keys.into_iter().flatten().enumerate() {
            let data = reply["result"]["value"][place]["data"][0].as_str().unwrap_or("");
            let bytes = BASE64_STANDARD.decode(data).unwrap().len();
            noted.lock().unwrap().push((key.text().to_owned(), bytes));
        }
    });
    downloads
}

#[test]
fn a_large_program_comes_in_pieces_and_outlives_the_upgrade_of_another() {
    let ((svm, proxy), large, small) = (Svm::proxied(), fresh_key(), fresh_key());
    // A program's account has room for its upgrades, in zeros.
    let mut code = exiting_with(0);
    code.resize(5 << 19, 0);
    for (index, piece) in code.chunks(1 << 19).enumerate() {
        let write = json!([large.to_string(), alloy_primitives::hex::encode(piece), index << 19]);
        svm.node.rpc("surfnet_writeProgram", write);
    }
    svm.node.deploy(small, &exiting_with(0));
    let calls = [large, small].map(|program| instruction(program, &[], &[]));
    let downloads = note_downloads(&proxy);
    let pieces = || {
        let taken = std::mem::take(&mut *downloads.lock().unwrap());
        let own = taken.into_iter().filter(|(key, bytes)| *key == holder_of(large) && *bytes > 100);
        own.map(|(_, bytes)| bytes).collect::<Vec<_>>()
    };

    let build = svm.build(&calls);
    let first = pieces();
    assert_eq!(first.iter().sum::<usize>(), svm.node.data(holder_of(large).parse().unwrap()).len());
    assert!(first.iter().all(|bytes| *bytes <= 1 << 20), "{first:?}");
    assert_eq!(engine(&build), "litesvm");
    svm.send_and_compare(&build);

    svm.node.deploy(small, &exiting_with(0x2a));
    assert!(failure_reason(&svm.build(&calls)).contains("0x2a"));
    assert_eq!(pieces(), [0; 0]);
}

#[test]
fn what_a_newer_cluster_passes_and_litesvm_fails_goes_to_the_node() {
    for (release, is_newer) in [("4.4.1", true), ("4.2.0", false)] {
        let (node, program, broken) = (Surfpool::start(), fresh_key(), fresh_key());
        node.deploy(program, &exiting_with(0));
        node.deploy(broken, &exiting_with(7));
        // No Surfpool is newer than our LiteSVM, so code that only LiteSVM is given stands in for a rule that it lacks.
        let failing = BASE64_STANDARD.encode(node.data(holder_of(broken).parse().unwrap()));
        let proxy = Proxy::to(&node.url);
        proxy.rewrite(move |call, reply| {
            let keys = call["params"][0].as_array().into_iter().flatten();
            if let Some(place) = keys.into_iter().position(|key| *key == holder_of(program)) {
                reply["result"]["value"][place]["data"][0] = json!(failing);
            } else if call["method"] == "getVersion" {
                reply["result"]["solana-core"] = json!(release);
            }
        });
        let svm = Svm::serve_from(node, Home::configured(&svm_cluster(&proxy.url)));
        let call = |program| [instruction(program, &[], &[]), pay_someone(&svm)];

        let build = svm.build(&call(program));
        if !is_newer {
            assert_failed(&build);
            continue;
        }
        assert_eq!(engine(&build), "rpc");
        svm.send_and_compare(&build);
        let two = instruction_lane(&[&call(program), &call(program)]);
        assert!(mentions(&svm.api.build(&two).refused("unsupported_chain"), "newer release"));
        let failed = svm.build(&call(broken));
        assert!(failure_reason(&failed).contains("0x7") && engine(&failed) == "litesvm");
    }
}
