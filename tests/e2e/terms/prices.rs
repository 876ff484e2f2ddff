//! Prices are evidence, and losses and a guard's limits are measured with them.

use super::*;
use crate::operations::doctor::Report;

on_both_markets!(
    prices_are_attested_and_shown_and_a_high_loss_is_critical,
    a_guards_limits_read_the_measured_value,
);

#[track_caller]
fn price_of<'a, M: Market>(market: &M, asset: Asset, prices: &'a Value) -> &'a Value {
    let is_it = |price: &&Value| mentions(&price["asset"], market.address(asset));
    prices.items().iter().find(is_it).unwrap_or_else(|| panic!("no {asset:?} in {prices:#}"))
}

fn prices_are_attested_and_shown_and_a_high_loss_is_critical<M: Market>() {
    let scene = Scene::<M>::start();
    let grant =
        scene.grant(&format!("--budget usd=2000/1d --ask --venue {}", scene.market.venue()));
    an_honest_swap_is_quiet_and_its_prices_cannot_be_changed(&scene);

    let (market, (swap, bought)) = (&scene.market, scene.market.swap("500", 5000));
    let build = scene.build(&swap);
    let mut all = build["report"]["findings"].items().iter();
    assert_eq!(all.find(|one| one["code"] == "high_loss").unwrap()["severity"], "critical");
    let action = held(scene.agent.commit(&build), "findings");

    let review = scene.director.get(&format!("{}/review", action_path(&action))).ok();
    let (review, gets) = (&review["review"], M::worth(Usdt, bought));
    assert_eq!(review["prices"], build["report"]["prices"]);
    assert_says(&review["critical"], "high_loss");
    let value = &review["trades"][0]["value"];
    assert_eq!(value["gives"], "500");
    assert_dollars(usd(&value["gets"]), gets, 1);
    let loss = ((ether(500) - gets) * U256::from(10_000)).div_ceil(ether(500));
    assert_eq!(value["lossBps"], loss.to::<u64>());
    let show = format!("lockgate actions show {}", action["id"].text());
    let shown = json!(Shell::new(&scene.director).run(&show).ok());
    for words in ["gives up $500.00", "1 USDC is $1, as the operator set it", "1 USDT is $0.9995"] {
        assert_says(&shown, words);
    }
    assert_says(&shown, format!("is $200.25, from {}", M::ORACLE));

    in_force(scene.edit(&grant, &json!({ "otherwise": "refuse" })));
    assert_says(&denied(scene.commit(&swap), "findings"), "high_loss");
    in_force(scene.edit(&grant, &json!({ "maxLossBps": 5000 })));
    denied(scene.commit(&swap), "maxLossBps");
    in_force(scene.edit(&grant, &json!({ "maxLossBps": 5200 })));
    let before = market.holdings()[Usdt as usize];
    scene.lands(scene.commit(&swap));
    assert_eq!(market.holdings()[Usdt as usize], before + bought);

    // No loss can be bounded where one side's price is unknown.
    let fair = market.swap("10", 0).0;
    market.publish(Usdt, Usdt.price(), long_ago());
    assert_says(&denied(scene.commit(&fair), "maxLossBps"), "was last updated");
    let report = Report::of(&scene.server.home);
    report.assert_has("ok", "prices", "is worth $200.25");
    report.assert_has("fault", "prices", "USDT");
}

fn an_honest_swap_is_quiet_and_its_prices_cannot_be_changed<M: Market>(scene: &Scene<M>) {
    let build = scene.build(&scene.market.swap("500", 0).0);
    let codes = findings(&build);
    assert!(!codes.contains(&"high_loss") && !codes.contains(&"unknown_price"), "{codes:?}");

    let listed = scene.director.get("/v1/prices").ok()["prices"].take();
    for prices in [&build["report"]["prices"], &listed] {
        for (asset, source) in [(Coin, M::ORACLE), (Usdc, "fixed"), (Usdt, M::ORACLE)] {
            let price = price_of(&scene.market, asset, prices);
            assert_eq!(usd(&price["usd"]), M::worth(asset, M::base_units(asset, "1")));
            assert_eq!(price["source"], source);
        }
    }
    for tampered in [
        build.with("/report/prices/0/usd", "0.01"),
        build.with("/report/prices", json!([])),
        build.with("/report/trades/0/value/worstLossBps", 1),
    ] {
        scene.agent.commit(&tampered).refused("build_invalid");
    }
}

#[test]
fn a_build_that_updates_the_feed_is_judged_by_the_price_before_it() {
    let scene = Scene::<EvmMarket>::start();
    let (market, feed) = (&scene.market, scene.market.usdt_feed.0);
    let (usdt, update) = (market.address(Usdt), call!(feed, "updateAnswer(int256)", 1));
    scene.grant(&format!(
        "--budget usd=500/1d --target {usdt} --target {feed}:updateAnswer\\(int256\\)"
    ));

    let build = scene.build(&batch(&[update, market.pay(Usdt, "600")]));

    assert_eq!(price_of(market, Usdt, &build["report"]["prices"])["usd"], "0.9995");
    let needed = denied(scene.agent.commit(&build), OVER_BUDGET)["details"]["needed"].take();
    assert!(usd(&needed) > EvmMarket::worth(Usdt, ether(600)), "{needed}");
    assert_eq!(market.landed(), 0);
}

/// Its guard refuses a step of over 100 dollars, and warns of one over 10.
fn guarded<M: Market>(priced: &[Asset]) -> Scene<M> {
    let mut scene = Scene::<M>::start();
    let table = json!({ "limits": { "hard_cap": 100, "confirm_cap": 10 } });
    std::fs::write(scene.server.home.path().join("house.json"), table.to_string()).unwrap();
    let prices = String::from_iter(priced.iter().map(|one| scene.market.priced(*one)));
    scene.configure(&format!("{prices}[[guard]]\nfiles = ['house.json']\n"));
    scene.restart();
    scene
}

#[test]
fn a_step_that_is_partly_priced_is_held_to_its_measured_part_and_to_its_claim() {
    let scene = guarded::<SvmMarket>(&[Coin, Usdc]);
    let commit = |dollars, claim: Value| {
        let payments = [scene.market.pay(Usdc, dollars), scene.market.pay(Usdt, "1")];
        scene.commit(&solana::instruction_lane(&[&payments]).with(SvmMarket::CLAIM, claim))
    };
    in_force(scene.set_policy(&json!({ "mode": "manual" })));

    for (dollars, claim, cause) in [
        ("101", json!(1), "measured value of $101 is over"),
        ("1", json!(101), "usd_amount 101 is over"),
        ("1", Value::Null, "no usd_amount"),
    ] {
        assert_says(&commit(dollars, claim).refused("guard_failed"), cause);
    }
    commit("1", json!(2)).ok();
}

fn a_guards_limits_read_the_measured_value<M: Market>() {
    let scene = guarded::<M>(&Asset::ALL);
    scene.grant("--budget usd=500/1d");
    let claiming = |tokens, claim: Value| {
        let build = scene.build(&scene.market.payment(Usdt, tokens).with(M::CLAIM, claim));
        (build["simulation"]["guards"][0]["status"].clone(), build)
    };

    for claim in [json!(1), json!(1000), Value::Null] {
        assert_eq!(claiming("10", claim.clone()).0, "passed");
        let (status, large) = claiming("100", claim.clone());
        assert!(status == "warning" && findings(&large).contains(&"needs_confirmation"));
        let refusal = scene.agent.commit(&claiming("101", claim).1).refused("guard_failed");
        assert_says(&refusal, "measured value of $100.9495 is over its hard_cap");
    }

    scene.market.publish(Usdt, Usdt.price(), long_ago());
    let refusal = scene.agent.commit(&claiming("1", json!(1)).1).refused("guard_failed");
    assert_says(&refusal, "was last updated");
    scene.assert_paid(Usdt, "0");
}
