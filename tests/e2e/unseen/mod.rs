//! Nothing is signed unseen: debts, positions and rights, judged by the node's own state.

mod aave;
mod failures;
mod grants;
mod messages;
mod morpho;
mod protocols;
mod random;
mod scene;
mod shown;
mod solana;
mod strangers;

use crate::harness::*;
use scene::Scene;

/// The codes of the findings above `info`.
fn warnings(build: &Value) -> Vec<&str> {
    let grave = build["report"]["findings"].items().iter().filter(|one| one["severity"] != "info");
    grave.map(|finding| finding["code"].text()).collect()
}

#[track_caller]
fn assert_warns(build: &Value, codes: &[&str]) {
    assert_passed(build);
    assert_eq!(warnings(build), codes, "{:#}", build["report"]["findings"]);
}

fn title(build: &Value) -> &str {
    build["summary"]["title"].text()
}

fn approve(token: Address, spender: Address, amount: U256) -> Call {
    call!(token, "approve(address,uint256)", spender, amount)
}

/// The rules that a refusal lists.
#[track_caller]
fn broken(commit: Reply) -> Vec<String> {
    let error = commit.refused("policy_denied");
    error["details"]["broken"].items().iter().map(|one| one["rule"].text().to_owned()).collect()
}
