//! The chain moves between review and commit, or between commit and mining.

use crate::harness::*;

on_every_family!(
    a_contract_that_turns_after_review_is_refused_with_the_difference,
    a_price_worse_by_a_thousandth_commits,
    a_price_worse_by_five_percent_is_refused,
    a_better_price_commits,
    the_builds_own_tolerance_decides,
    a_contract_that_turns_after_commit_shows_in_the_outcome,
);

fn a_contract_that_turns_after_review_is_refused_with_the_difference<F: Family>() {
    let chain = F::start("");
    let shop = chain.shop();
    let build = chain.build(&chain.purchase(&shop));
    chain.stop_delivering(&shop);

    let error = chain.api().commit(&build).refused("simulation_drift");
    let [difference] = error["details"]["differences"].items() else { panic!("{error:#}") };
    assert_eq!([&difference["kind"], &difference["step"]], [&json!("less_arrives"), &json!(1)]);
    assert!(chain.api().actions().is_empty());
}

fn commit_after_price_move<F: Family>(bps: i64, tolerance: Option<u64>) -> Reply {
    let chain = F::start("");
    let exchange = chain.exchange();
    let build = chain.build(&chain.trade(&exchange).with("/toleranceBps", tolerance));
    chain.move_price(&exchange, bps);
    chain.api().commit(&build)
}

fn a_price_worse_by_a_thousandth_commits<F: Family>() {
    commit_after_price_move::<F>(10, None).ok();
}

fn a_price_worse_by_five_percent_is_refused<F: Family>() {
    commit_after_price_move::<F>(500, None).refused("simulation_drift");
}

fn a_better_price_commits<F: Family>() {
    commit_after_price_move::<F>(-500, None).ok();
}

fn the_builds_own_tolerance_decides<F: Family>() {
    commit_after_price_move::<F>(10, Some(0)).refused("simulation_drift");
    commit_after_price_move::<F>(500, Some(600)).ok();
}

fn a_contract_that_turns_after_commit_shows_in_the_outcome<F: Family>() {
    let chain = F::start("");
    let (api, shop) = (chain.api(), chain.shop());
    let [honest, cheated] = [(); 2].map(|()| api.commit_one(&chain.build(&chain.purchase(&shop))));
    let outcome = |action: &Value| {
        api.report(action, &submitted(&chain.send(action))).ok();
        api.wait_for(action, "completed")["outcome"].take()
    };

    let honest = outcome(&honest);
    assert_eq!(honest["verdict"], "as_simulated", "{honest:#}");

    let withheld = chain.stop_delivering(&shop);
    let cheated = outcome(&cheated);
    assert_eq!(cheated["verdict"], "differs", "{cheated:#}");
    assert_eq!(cheated["differences"].items().len(), 1, "{cheated:#}");
    assert!(mentions(&cheated["simulated"], &withheld), "{cheated:#}");
    assert!(!mentions(&cheated["actual"], &withheld), "{cheated:#}");
}

#[test]
fn a_new_recipient_is_refused_though_the_amounts_are_the_same() {
    let evm = Evm::dev();
    let (shop, thief) = (Shop::deploy(&evm.node), fresh_address());
    let build = evm.build(&[shop.buy()]);
    shop.divert_payments(&evm.node, thief);

    let error = evm.api.commit(&build).refused("simulation_drift");
    assert!(mentions(&error["details"], thief), "{error:#}");
}

#[test]
fn a_build_that_now_reverts_is_refused_with_the_reason() {
    let evm = Evm::dev();
    let shop = Shop::deploy(&evm.node);
    let build = evm.build(&[shop.buy()]);
    shop.close(&evm.node);

    let error = evm.api.commit(&build).refused("simulation_failed");
    assert!(mentions(&error, "Shop: closed"), "{error:#}");
    assert!(evm.api.actions().is_empty());
}
