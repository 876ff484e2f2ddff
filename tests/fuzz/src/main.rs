//! libFuzzer on the parser that `LOCKGATE_FUZZ_TARGET` names. `scripts/fuzz` builds and runs it.

#![no_main]

mod apps;
mod evm;
mod svm;
mod values;

use std::{env, process::exit, sync::LazyLock};

/// It gives `None` for input that was refused, and panics where what was accepted breaks a rule.
type Target = fn(&[u8]) -> Option<()>;

const TARGETS: &[(&str, Target)] = &[
    ("abi_decoding", evm::abi_decoding),
    ("address", values::address),
    ("amount", values::amount),
    ("build", values::build),
    ("calldata", evm::calldata),
    ("grant", values::grant),
    ("guard", apps::guard),
    ("idl", svm::idl),
    ("json", values::json),
    ("message", evm::message),
    ("model_reply", apps::model_reply),
    ("node_reply", values::node_reply),
    ("payment_list", values::payment_list),
    ("route", apps::route),
    ("skill", apps::skill),
    ("svm_account", svm::account),
    ("svm_transaction", svm::transaction),
    ("text", values::text),
];

static TARGET: LazyLock<Target> = LazyLock::new(|| {
    let asked = env::var("LOCKGATE_FUZZ_TARGET").unwrap_or_default();
    let Some((_, target)) = TARGETS.iter().find(|(name, _)| *name == asked) else {
        eprintln!("LOCKGATE_FUZZ_TARGET must be one of:");
        TARGETS.iter().for_each(|(name, _)| println!("{name}"));
        exit(2)
    };
    *target
});

/// A seed that is refused would leave the fuzzer outside its parser.
static MUST_ACCEPT: LazyLock<bool> =
    LazyLock::new(|| env::var_os("LOCKGATE_FUZZ_MUST_ACCEPT").is_some());

libfuzzer_sys::fuzz_target!(init: { LazyLock::force(&TARGET); }, |input: &[u8]| {
    assert!(TARGET(input).is_some() || !*MUST_ACCEPT, "the input was refused");
});

/// As a request's body is read.
fn read<T: serde::de::DeserializeOwned>(input: &[u8]) -> Option<T> {
    lockgate_core::json::read(&lockgate_core::json::parse(input).ok()?).ok()
}

/// The first line, and the bytes after it.
fn headed(input: &[u8]) -> Option<(&str, &[u8])> {
    let (line, rest) = input.split_at(input.iter().position(|byte| *byte == b'\n')?);
    Some((str::from_utf8(line).ok()?, &rest[1..]))
}

#[track_caller]
fn assert_inert(shown: &str) {
    assert!(!shown.contains(char::is_control), "{shown:?} could move a cursor");
}
