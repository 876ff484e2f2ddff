//! What happens between Lockgate's request and the cluster's answer, on Solana.

mod additions;
mod blockhashes;
mod finality;
mod signing;

use crate::harness::{solana::*, *};

/// Commits a transaction that pays `payee` one SOL.
fn commit_payment(svm: &Svm, payee: Key) -> Value {
    svm.api.commit_one(&svm.build(&[native::transfer(svm.me(), payee, SOL)]))
}

fn leg(action: &Value, index: usize) -> &Value {
    &action["request"]["transactions"][index]
}

#[test]
fn the_web3_script_drives_both_lanes_from_build_to_outcome() {
    let (svm, payee) = (Svm::serve(""), fresh_key());
    let mut node = std::process::Command::new("node");
    node.arg(repository().join("examples/solana.js")).envs([
        ("LOCKGATE_URL", svm.api.url.clone()),
        ("LOCKGATE_TOKEN", svm.api.token.clone()),
        ("SECRET_KEY", svm.wallet.key.to_base58_string()),
        ("RPC_URL", svm.node.url.clone()),
        ("RECIPIENT", payee.to_string()),
        ("LAMPORTS", SOL.to_string()),
    ]);
    let printed = Process::spawn(&mut node).finish().ok();

    assert_eq!(svm.node.balance(payee), 2 * SOL, "{printed}");
    let actions = svm.api.actions();
    let verdicts: Vec<_> = actions.iter().map(|action| &action["outcome"]["verdict"]).collect();
    assert_eq!(verdicts, ["as_simulated"; 2]);
}
