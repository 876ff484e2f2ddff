//! Guards and skills, from the operator's files and from a plugin.

mod calls;
mod files;
mod later;
mod messages;
mod plugin;
mod solana;

use crate::harness::*;

/// A guard of the one table in `house.json`, for every App.
const HOUSE: &str = "[[guard]]\nfiles = ['house.json']\n";

fn save(home: &Home, name: &str, content: impl ToString) {
    std::fs::write(home.path().join(name), content.to_string()).unwrap();
}

/// A home for `node`, with more `settings` and `table` in `house.json`.
fn home_on(node: &EvmPeer, settings: &str, table: &Value) -> Home {
    let chain = evm_chain(node.chain_id, &[&node.url]);
    let home = Home::configured(&format!("{chain}confirmations = 1\n{settings}"));
    save(&home, "house.json", table);
    home
}

/// A server whose guard has these EVM rules, on the chain of `node`.
fn guarded(node: EvmPeer, rules: Value) -> Evm {
    let table = json!({ "evm": rules.with("/chain_ids", [node.chain_id]) });
    let home = home_on(&node, HOUSE, &table);
    Evm::serve_from(node, home)
}

fn approve(token: Address, spender: Address, amount: u64) -> Call {
    call!(token, "approve(address,uint256)", spender, amount)
}

#[track_caller]
fn assert_refused(reply: Reply, guard: &str, cause: impl ToString) {
    let error = reply.refused("guard_failed");
    let message = &error["message"];
    assert!(mentions(message, format!("the guard {guard} refuses")), "{error}");
    assert!(mentions(message, cause), "{error}");
}

/// A Build that could be staged and whose steps all succeed, but whose effects the guard `house` refuses.
#[track_caller]
fn assert_measured_refusal(api: &Api, build: &Value, cause: impl ToString) {
    assert_failed(build);
    assert!(build["report"]["steps"].items().iter().all(|step| step["success"] == true));
    assert_eq!(verdicts(build), [("house", "failed")]);
    assert_refused(api.commit(build), "house", cause);
}

fn verdicts(build: &Value) -> Vec<(&str, &str)> {
    let guards = build["simulation"]["guards"].items().iter();
    guards.map(|guard| (guard["name"].text(), guard["status"].text())).collect()
}
