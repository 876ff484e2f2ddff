//! Finding Actions and refusals, and simulating a held Action again.

use super::*;

#[test]
fn on_evm_and_postgres() {
    find_and_simulate(&Scene::<EvmMarket>::on_postgres());
}

#[test]
fn on_solana_and_sqlite() {
    find_and_simulate(&Scene::<SvmMarket>::start());
}

fn find_and_simulate<M: Market>(scene: &Scene<M>) {
    let Scene { treasurer, market, .. } = scene;
    let contact = json!({ "address": market.payee() });
    send(treasurer, Method::PUT, "/v1/address-book/landlord", &contact).ok();
    let grant = scene.grant_the_sentence();
    let payment = |tokens, reference| market.payment(Usdc, tokens).with("/reference", reference);
    let paid = scene.lands(scene.commit(&payment("10", "Invoice_17")));
    let over = held(scene.commit(&payment("9980", "invoice-170")), OVER_BUDGET);
    let bot = treasurer.narrowed(&json!({ "name": "trader", "scopes": AGENT_SCOPES }));
    let swap = held(bot.commit(&scene.build_as(&bot, &market.swap("50", 200).0)), "maxLossBps");

    for (query, expected) in [
        ("open=true".into(), vec![&swap, &over]),
        ("open=false".into(), vec![&paid]),
        ("search=INVOICE".into(), vec![&over, &paid]),
        ("search=invoice&open=true&held=true".into(), vec![&over]),
        ("search=e_17".into(), vec![&paid]),
        ("search=%25".into(), vec![]),
        ("search=landl".into(), vec![&over, &paid]),
        ("search=payroll&state=completed".into(), vec![&paid]),
        ("search=trader".into(), vec![&swap]),
        ("search=treasurer".into(), vec![&swap]),
        (format!("search={}", market.payee()), vec![&over, &paid]),
        (format!("search={}", swap["id"].text()), vec![&swap]),
        (format!("search={}", paid["outcome"]["legs"][0]["transactionId"].text()), vec![&paid]),
        (format!("search=trader&from={}&wallet={}", now() - 3600, market.wallet()), vec![&swap]),
        (format!("to={}", now() - 3600), vec![]),
    ] {
        let found = scene.director.get(&format!("/v1/actions?{query}")).ok();
        let found = Vec::from_iter(found["actions"].items().iter().map(|one| &one["id"]));
        assert_eq!(found, Vec::from_iter(expected.iter().map(|one| &one["id"])), "{query}");
    }
    let first = treasurer.get("/v1/actions?search=invoice&limit=1").ok();
    let next = format!("/v1/actions?search=invoice&limit=1&cursor={}", first["nextCursor"].text());
    assert_eq!(treasurer.get(&next).ok()["actions"][0]["id"], paid["id"]);

    simulating_again_tells_what_has_changed(scene, [&paid, &over, &swap]);
    in_force(scene.edit(&grant, &json!({ "otherwise": "refuse" })));
    refusals_say_what_they_need(scene);
}

fn simulating_again_tells_what_has_changed<M: Market>(scene: &Scene<M>, actions: [&Value; 3]) {
    let [paid, over, swap] = actions;
    let before = scene.treasurer.actions();
    let reaches = |action: &Value, verdict: &str| {
        let path = format!("{}/simulate", action_path(action));
        eventually(verdict, || {
            Some(scene.director.post(&path, &json!({})).ok())
                .filter(|now| now["verdict"] == verdict)
        })
    };
    assert!(reaches(paid, "not_due")["review"].is_null());
    reaches(over, "stands");
    reaches(swap, "stands");
    let bought = scene.market.swap("50", 400).1;
    let worse = reaches(swap, "worse");
    assert_dollars(usd(&worse["review"]["trades"][0]["value"]["gets"]), M::worth(Usdt, bought), 1);
    assert_eq!(scene.treasurer.actions(), before);

    scene.lands(scene.pay(Usdc, "20"));
    assert!(reaches(over, "fails")["reason"].is_string());
}

fn refusals_say_what_they_need<M: Market>(scene: &Scene<M>) {
    let market = &scene.market;
    denied(scene.pay(Usdt, "700"), OVER_BUDGET);
    denied(scene.commit(&market.swap("50", 200).0), "maxLossBps");

    let newest = "order=newest&kind=refusal&limit=1";
    let page = scene.treasurer.get(&format!("/v1/audit?{newest}")).ok();
    let (trade, earlier) = (
        &page["entries"][0],
        scene.audit(&format!("{newest}&cursor={}", page["nextCursor"].text())),
    );
    let payment = &earlier[0];
    assert_eq!([&trade["rule"], &payment["rule"]], ["maxLossBps", OVER_BUDGET]);
    assert_eq!(payment["by"]["name"], "payroll-bot");
    assert_says(&payment["summary"], "700");
    assert_says(&trade["needs"]["targets"], market.venue());
    let needs = &payment["needs"];
    assert_eq!((&needs["chains"], &needs["targets"]), (&json!([market.chain()]), &Value::Null));
    assert_says(&needs["recipients"], market.payee());
    let is_usdt = |cost: &&Value| mentions(&cost["asset"], market.address(Usdt));
    let cost = needs["costs"].items().iter().find(is_usdt).unwrap();
    assert_eq!(
        (cost["amount"].amount(), cost["usd"].text()),
        (M::base_units(Usdt, "700"), "699.65")
    );
}
