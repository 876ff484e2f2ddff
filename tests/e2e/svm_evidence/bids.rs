//! The priority fee that Lockgate bids where the caller names none.

use super::*;

fn serve(settings: &str) -> (Svm, Proxy) {
    let node = Surfpool::start();
    let proxy = Proxy::to(&node.url);
    (Svm::serve_from(node, Home::configured(&(svm_cluster(&proxy.url) + settings))), proxy)
}

/// Agave gives the lowest price that landed in each of its last 150 slots, zeros too.
fn recent_prices_are(proxy: &Proxy, price_in: fn(u64) -> u64) {
    proxy.rewrite(move |call, reply| {
        if call["method"] == "getRecentPrioritizationFees" {
            let paid = |slot| json!({ "slot": slot, "prioritizationFee": price_in(slot) });
            reply["result"] = (0..150).map(paid).collect();
        }
    });
}

fn bid(build: &Value) -> Option<u64> {
    let price = build["actions"][0]["instruction"]["assembly"].get("priority_microlamports");
    price.map(|price| price.amount().to())
}

#[test]
fn a_payment_bids_what_others_paid_for_its_accounts_and_the_build_attests_it() {
    let (svm, payee, price) = (Svm::serve(""), fresh_key(), 700_000);
    let rival = SvmWallet::funded(&svm.node);
    let rush = [native::compute_price(price), native::transfer(rival.address, payee, SOL)];
    rival.send(&svm.node, &rush, &[]);

    let build = svm.build(&[native::transfer(svm.me(), payee, SOL)]);

    let limit: u64 = build["report"]["steps"][0]["gasLimit"].amount().to();
    let priority = (limit * price).div_ceil(1_000_000);
    assert_eq!(fees(&build), [("network", 5000), ("priority", priority)]);
    let place = "/actions/0/instruction/assembly/priority_microlamports";
    svm.api.commit(&build.with(place, "700001")).refused("build_invalid");
    svm.send_and_compare(&build);
}

#[test]
fn the_bid_suffices_in_three_slots_of_four_and_stays_between_a_floor_and_the_cap() {
    let (svm, proxy) = serve("");
    let bid_at = |price_in| {
        recent_prices_are(&proxy, price_in);
        bid(&svm.build(&[pay_someone(&svm)]))
    };
    assert_eq!(bid_at(|slot| (slot * 7 % 150) * 1000), Some(112_000));
    assert_eq!(bid_at(|slot| if slot == 70 { u64::MAX } else { 0 }), Some(10_000));
    assert_eq!(bid_at(|_| u64::MAX), Some(1_000_000));

    proxy.meddle(|calls| match calls[0]["method"] == "getRecentPrioritizationFees" {
        true => Fate::RequestLost,
        false => Fate::Served,
    });
    assert_eq!(bid_at(|_| u64::MAX), Some(10_000));
    proxy.recover();
    proxy.hide("getRecentPrioritizationFees");
    assert_eq!(bid_at(|_| u64::MAX), Some(10_000));
}

#[test]
fn the_operator_sets_the_cap_and_zero_ends_bidding() {
    for (cap, expected) in [(25_000, Some(25_000)), (0, None)] {
        let (svm, proxy) = serve(&format!("max_priority_microlamports = {cap}"));
        recent_prices_are(&proxy, |_| 80_000);
        let build = svm.build(&[pay_someone(&svm)]);
        svm.send_and_compare(&build);
        assert_eq!((bid(&build), fees(&build).len()), (expected, 1 + usize::from(cap > 0)));
    }
}

#[test]
fn a_callers_own_price_is_kept_and_a_full_transaction_gets_none() {
    let (svm, proxy) = serve("");
    recent_prices_are(&proxy, |_| 80_000);
    let priced = |price: u64| {
        let body = instruction_lane(&[&[pay_someone(&svm)]]);
        bid(&svm.api.build(&body.with("/instructions/0/priority_microlamports", price)).ok())
    };
    assert_eq!((priced(0), priced(2_000_000)), (None, Some(2_000_000)));
    assert_eq!(bid(&svm.build(&[native::compute_price(5), pay_someone(&svm)])), None);

    let mut full = pay_someone(&svm);
    let size = |payment: &Instruction| {
        let sized = unsigned(&svm, &[payment.clone(), native::compute_limit(1)]);
        wincode::serialize(&sized).unwrap().len()
    };
    full.data.resize(200, 0);
    full.data.resize(200 + 1232 - size(&full), 0);
    let build = svm.build(&[full]);
    svm.send_and_compare(&build);
    assert_eq!(bid(&build), None);
}
