//! `lockgate demo`, which a newcomer runs first.

use crate::harness::*;

#[test]
fn the_demo_swaps_transfers_pays_under_a_grant_stops_four_builds_and_leaves_nothing_behind() {
    let mut home = Home::empty();
    home.environment.push(("TMPDIR", home.path().display().to_string()));
    let output = home.run("demo").ok();

    // 500 USD, less 0.3%, into a pool of 2,000,000 USD and 1,000 GOLD.
    let gold = ether(1_000) * U256::from(4_985) / U256::from(20_004_985);
    let gain = format!("+0.{} GOLD", gold.to_string().trim_end_matches('0'));
    let mut rest = output.as_str();
    for expected in [
        &gain,
        "the exchange may take 500 USD",
        "is pending",
        "is completed",
        &gain,
        "Refused with build_invalid",
        "output below the minimum",
        "Refused with simulation_failed",
        "-25 COIN",
        "to the friend",
        "0.000005 SOL",
        "is completed",
        "CRITICAL The owner of the wallet's COIN account changes",
        "a stranger gets 950 COIN",
        "keeps its 975 COIN",
        "is rejected",
        "100 USD a day",
        "is completed: the supplier has 60 USD",
        "Refused with policy_denied: the rule budgets[0].perWindow",
        "40 USD of the day's budget is left",
    ] {
        rest = rest.split_once(expected).unwrap_or_else(|| panic!("no {expected} in:\n{output}")).1;
    }
    assert_eq!(std::fs::read_dir(home.path()).unwrap().count(), 0);
}
