//! A feed that cannot be believed gives an unknown price, on which no dollar rule passes.

use super::*;
use crate::harness::solana::fresh_key;

/// A grant refuses the smallest payment of USDT for this cause, which every list of prices gives too.
#[track_caller]
fn assert_unknown<M: Market>(scene: &Scene<M>, cause: &str) {
    let build = scene.build(&scene.market.payment(Usdt, "0.000001"));
    assert!(findings(&build).contains(&"unknown_price"), "{cause}: {:#}", build["report"]);
    let listed = scene.agent.get("/v1/prices").ok();
    for prices in [&build["report"]["prices"], &listed["prices"]] {
        let unknown = Vec::from_iter(prices.items().iter().filter(|one| one["usd"].is_null()));
        assert_eq!(unknown.len(), 1, "{cause}: {prices:#}");
        assert_says(&unknown[0]["unknown"], cause);
    }
    assert_says(&denied(scene.agent.commit(&build), UNPRICED), cause);
}

fn price_usdt_by<M: Market>(scene: &mut Scene<M>, keys: &str) {
    let market = &scene.market;
    scene.configure(
        &[market.priced(Coin), market.priced(Usdc), market.asset_table(Usdt, keys)].concat(),
    );
    scene.restart();
}

#[test]
fn chainlink() {
    let mut scene = Scene::<EvmMarket>::start();
    scene.grant("--budget usd=500/1d");
    for (answer, at, cause) in [
        (Usdt.price(), long_ago(), "was last updated"),
        (Usdt.price(), now() + 4000, "dated in the future"),
        (Usdt.price(), 0, "has not completed its latest round"),
        (0, now(), "answers 0"),
        (-Usdt.price(), now(), "answers -99950000"),
    ] {
        scene.market.publish(Usdt, answer, at);
        assert_unknown(&scene, cause);
    }
    scene.market.publish(Usdt, Usdt.price(), now());
    scene.lands(scene.pay(Usdt, "1"));

    let EvmMarket { node, usdt_feed, dex, .. } = &scene.market;
    let in_ether = node.deploy(compiled("FeedInEther"), &abi_encode!("(address)", usdt_feed.0));
    for (feed, cause) in [
        (fresh_address(), "does not answer as a Chainlink feed"),
        (dex.bought, "does not answer as a Chainlink feed"),
        (in_ether, "not in dollars"),
    ] {
        price_usdt_by(&mut scene, &feed_keys::<EvmMarket>(feed));
        assert_unknown(&scene, cause);
    }
    scene.assert_paid(Usdt, "1");
}

#[test]
fn pyth() {
    let mut scene = Scene::<SvmMarket>::start();
    scene.grant("--budget usd=500/1d");
    let account = scene.market.feed(Usdt).parse().unwrap();
    let good = || Pyth::at(account, Usdt.price());
    let foreign = Pyth { writer: fresh_key().to_string(), ..good() };
    for (update, cause) in [
        (Pyth { published_at: long_ago(), ..good() }, "was last updated"),
        (Pyth { price: 0, ..good() }, "answers 0"),
        (Pyth { price: -Usdt.price(), ..good() }, "answers -99950000"),
        (Pyth { signatures: Some(5), ..good() }, "partly verified, by 5"),
        (Pyth { owner: fresh_key(), ..good() }, "no price update of Pyth's"),
        (Pyth { confidence: 2_000_000, ..good() }, "unsure of the price"),
        (foreign.clone(), "set pyth_feed_id"),
    ] {
        Pyth::publish(&scene.market.node, &[update]);
        assert_unknown(&scene, cause);
    }

    let keys = feed_keys::<SvmMarket>(account);
    price_usdt_by(&mut scene, &format!("{keys}\npyth_feed_id = '{}'", B256::from(foreign.feed_id)));
    scene.lands(scene.pay(Usdt, "1"));
    Pyth::publish(&scene.market.node, &[Pyth { feed_id: [8; 32], ..foreign }]);
    assert_unknown(&scene, "another feed than pyth_feed_id");

    price_usdt_by(&mut scene, &feed_keys::<SvmMarket>(fresh_key()));
    assert_unknown(&scene, "does not exist");
    scene.assert_paid(Usdt, "1");
}

#[test]
fn a_held_trade_stays_held_once_the_server_has_no_prices_at_all() {
    let mut scene = Scene::<EvmMarket>::start();
    scene.grant_the_sentence();
    let lossy = held(scene.commit(&scene.market.swap("10", 200).0), "maxLossBps");
    scene.configure("");
    scene.restart();
    approve(&scene.auditor, &lossy).refused("simulation_drift");
    scene.assert_still_held(&lossy);
}
