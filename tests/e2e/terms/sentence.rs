//! "At most 500 dollars a day, never lose more than 1% on a trade, and above that two of the three of us."

use super::*;

on_both_markets!(one_command_says_it, a_frozen_feed_and_a_rising_price_are_heeded_until_signing);

fn one_command_says_it<M: Market>() {
    holds(&Scene::<M>::start());
}

#[test]
fn one_command_says_it_on_geth() {
    holds(&Scene::on(EvmMarket::on(Geth::start(), Wallet::random())));
}

fn holds<M: Market>(scene: &Scene<M>) {
    let grant = scene.grant_the_sentence();
    assert_eq!(scene.policy()["approvals"], 2);
    assert!(grant["advice"].items().iter().all(|one| one["kind"] != "missing"), "{grant:#}");

    let spent = pays_and_trades_in_one_total(scene, &grant);
    let lossy = held(scene.commit(&scene.market.swap("10", 200).0), "maxLossBps");
    assert_says(&lossy["held"]["reason"], "the grant allows 1%");
    two_others_release_what_is_over_the_budget(scene);

    // The loss that its approvers are shown could be any by now, and is then twice as large.
    scene.market.publish(Usdt, Usdt.price() / 2, long_ago());
    approve(&scene.auditor, &lossy).refused("simulation_drift");
    scene.market.publish(Usdt, Usdt.price() / 100 * 98, now());
    approve(&scene.auditor, &lossy).refused("simulation_drift");
    scene.assert_still_held(&lossy);
    assert_dollars(scene.charged(&grant), spent, 6);

    let spent = spent + pays(scene, Coin, "0.25");
    assert_dollars(scene.charged(&grant), spent, 7);
}

/// Returns the dollars that it cost, with its fee.
fn pays<M: Market>(scene: &Scene<M>, asset: Asset, tokens: &str) -> U256 {
    let before = scene.market.holdings();
    scene.lands(scene.pay(asset, tokens));
    scene.assert_paid(asset, tokens);
    let lost = scene.market.lost_since(before);
    assert!(lost > M::worth(asset, scene.market.paid(asset)), "no fee was paid");
    lost
}

/// Returns the dollars that have left the wallet.
fn pays_and_trades_in_one_total<M: Market>(scene: &Scene<M>, grant: &Value) -> U256 {
    let (market, mut spent) = (&scene.market, U256::ZERO);
    for (asset, tokens) in [(Usdc, "60"), (Usdt, "40.5")] {
        spent += pays(scene, asset, tokens);
        assert_dollars(scene.charged(grant), spent, 4);
    }

    let ((swap, bought), before) = (market.swap("100", 0), market.holdings());
    scene.lands(scene.commit(&swap));
    assert_eq!(market.holdings()[Usdt as usize], before[Usdt as usize] + bought);
    spent += market.lost_since(before);
    assert_dollars(scene.charged(grant), spent, 6);
    spent
}

fn two_others_release_what_is_over_the_budget<M: Market>(scene: &Scene<M>) {
    let Scene { treasurer, auditor, director, market, .. } = scene;
    let (bot, landed) = (treasurer.narrowed(&json!({ "scopes": AGENT_SCOPES })), market.landed());
    let build = scene.build_as(&bot, &market.payment(Usdc, "300"));
    let action = held(bot.commit(&build), OVER_BUDGET);
    assert_eq!(action["held"]["approvals"], 2);

    approve(&scene.agent, &action).refused("insufficient_scope");
    for proposer in aliases_of(treasurer).iter().chain([treasurer]) {
        assert_says(&denied(approve(proposer, &action), "approvals"), "other than the proposer");
    }
    let [issued, session] = aliases_of(auditor);
    approve(&issued, &action).ok();
    for again in [auditor, &issued, &session] {
        assert_says(&denied(approve(again, &action), "approvals"), "you are one of those");
    }
    assert_says(&denied(approve(&scene.link_session(), &action), "approvals"), "sign-in link");
    scene.assert_still_held(&action);
    scene.assert_paid(Usdc, "60");

    approve(&session_of(director), &action).ok();
    scene.complete(&action);
    approve(director, &action).refused("result_mismatch");
    scene.assert_paid(Usdc, "360");
    assert_eq!(market.landed(), landed + 1);
}

fn a_frozen_feed_and_a_rising_price_are_heeded_until_signing<M: Market>() {
    let scene = Scene::<M>::start();
    let (market, grant) = (&scene.market, scene.grant("--budget usd=500/1d --approvals 2"));
    let (before, landed) = (market.holdings(), market.landed());
    let built_in_time = scene.build(&market.payment(Usdt, "3"));
    let ahead = scene.stall_signing();
    let [dearer, too_dear, frozen] = [(Coin, "0.25"), (Coin, "1.25"), (Usdt, "10")]
        .map(|(asset, tokens)| signable(scene.pay(asset, tokens)));

    market.publish(Coin, 2 * Coin.price(), now());
    market.publish(Usdt, Usdt.price(), long_ago());
    scene.proxy.recover();

    for action in [&ahead, &dearer] {
        scene.complete(action);
    }
    for (action, cause) in [(too_dear, OVER_BUDGET), (frozen, "was last updated")] {
        let outcome = scene.ended(&action)["outcome"].take();
        assert_eq!(outcome["funds"], "not_moved", "{outcome:#}");
        assert_says(&outcome["reason"], cause);
    }
    scene.assert_paid(Coin, "0.25");
    assert_eq!(market.landed(), landed + 3);
    // The fees were paid at one price or the other.
    let coins = M::worth(Coin, before[Coin as usize] - market.holdings()[Coin as usize]);
    let (at_first_price, charged) = (market.lost_since(before), scene.charged(&grant));
    let least = at_first_price + M::worth(Coin, market.paid(Coin));
    assert!(least <= charged && charged < at_first_price + coins + ether(1) / U256::from(1000));

    for commit in [scene.pay(Usdt, "1"), scene.agent.commit(&built_in_time)] {
        assert_says(&held(commit, UNPRICED)["held"]["reason"], "was last updated");
    }
    scene.lands(scene.pay(Usdc, "1"));
    in_force(scene.edit(&grant, &json!({ "otherwise": "refuse" })));
    assert_says(&denied(scene.pay(Usdt, "1"), UNPRICED), "was last updated");
    scene.assert_paid(Usdt, "0");

    market.publish(Usdt, Usdt.price(), now());
    scene.lands(scene.pay(Usdt, "2"));
    scene.assert_paid(Usdt, "2");
}

#[test]
fn one_budget_covers_two_chains() {
    let mut scene = Scene::<EvmMarket>::start();
    let same_key = Wallet::from_key(scene.market.wallet.key.to_bytes());
    let abroad = EvmMarket::on(Anvil::with(&["--chain-id", "4242"]), same_key);
    let tables = [abroad.chain_table(abroad.url()), abroad.priced(Coin), abroad.priced(Usdt)];
    scene.configure(&(tables.concat() + &scene.market.all_priced()));
    scene.restart();
    let (home, grant) = (&scene.market, scene.grant("--budget usd=500/1d"));
    let pay = |on: &EvmMarket, asset, tokens| {
        let body = on.payment(asset, tokens).with("/actions/0/chain_id", on.chain());
        scene.agent.commit(&scene.agent.build(&body).ok())
    };
    let before = [home.holdings(), abroad.holdings()];

    scene.lands(pay(home, Usdc, "200"));
    scene.lands(pay(&abroad, Usdt, "150"));
    denied(pay(&abroad, Coin, "1"), OVER_BUDGET);
    denied(pay(home, Usdt, "151"), OVER_BUDGET);
    // It has USDC's address on the other chain, and no price on this one.
    denied(pay(&abroad, Usdc, "1"), "budgets");

    let spent = home.lost_since(before[0]) + abroad.lost_since(before[1]);
    assert_dollars(scene.charged(&grant), spent, 4);
    assert_eq!([home.paid(Usdc), abroad.paid(Usdt)], [ether(200), ether(150)]);
}
