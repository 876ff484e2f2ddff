//! Solana evidence, held to what Surfpool does when the transaction is really sent.

mod bids;
mod complete;
mod control;
mod engines;
mod extensions;
mod fees;
mod indirect;
mod judge;
mod nodes;
mod programs;
mod refusals;
mod rent;
mod transfers;
mod wrapped_sol;

use crate::harness::solana::*;
use crate::harness::*;

#[derive(Clone, Copy)]
enum Lane {
    Instructions,
    Complete,
}

const LANES: [Lane; 2] = [Lane::Instructions, Lane::Complete];

impl Lane {
    fn body(self, svm: &Svm, instructions: &[Instruction]) -> Value {
        match self {
            Self::Instructions => instruction_lane(&[instructions]),
            Self::Complete => complete_lane(&unsigned(svm, instructions)),
        }
    }

    #[track_caller]
    fn build(self, svm: &Svm, instructions: &[Instruction]) -> Value {
        svm.api.build(&self.body(svm, instructions)).ok()
    }
}

fn unsigned(svm: &Svm, instructions: &[Instruction]) -> VersionedTransaction {
    compile(svm.me(), instructions, &[], svm.node.blockhash())
}

/// A payment that is enough for a new account to exist.
fn pay_someone(svm: &Svm) -> Instruction {
    native::transfer(svm.me(), fresh_key(), SOL)
}

/// What an account gains of an asset over the whole Build, apart from fees.
fn gain(build: &Value, account: Key, asset: impl ToString) -> i128 {
    let wanted = (account.to_string(), asset.to_string());
    judge::simulated_gains(build, None).get(&wanted).copied().unwrap_or(0)
}

fn fees(build: &Value) -> Vec<(&str, u64)> {
    let lines = build["simulation"]["fees"].items().iter();
    lines.map(|fee| (fee["kind"].text(), fee["amount"].amount().to())).collect()
}

fn engine(build: &Value) -> &str {
    build["report"]["chains"][0]["engine"].text()
}

#[track_caller]
fn assert_critical(build: &Value, code: &str) {
    assert_eq!(findings(build), [code], "{:#}", build["report"]);
    assert_eq!(build["report"]["findings"][0]["severity"], "critical");
}

#[track_caller]
fn assert_no_findings(build: &Value) {
    assert_eq!(build["report"]["findings"], json!([]));
}
